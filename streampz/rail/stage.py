"""What both stages share."""

import os
from typing import Any

from ceci.config import StageConfig

from streampz._util.threads import cores
from streampz.profiles.tables import column_names


class StreampzStage:
    """To be listed before RAIL's base class."""

    config: StageConfig

    @classmethod
    def generate_command(cls, *arguments: Any, **options: Any) -> str:
        """ceci would start a stage with `python3 -m streampz`, which is our own command line."""
        command = super().generate_command(*arguments, **options)  # type: ignore[misc]
        return command.replace("-m streampz ", "-m ceci streampz.rail.", 1)

    @property
    def threads(self) -> int:
        if self.config.threads is not None:
            return self.config.threads
        allowed = os.environ.get("OMP_NUM_THREADS", "")
        return int(allowed) if allowed.isdecimal() else cores()

    def photometry_table(self, data: Any) -> Any:
        """The table under `hdf5_groupname`. One from Parquet, for instance, has no groups."""
        group = self.config.hdf5_groupname
        return data[group] if group in column_names(data) else data
