"""How RAIL reads and writes a model."""

from pathlib import Path
from typing import Any

from rail.core.data import ModelHandle

from streampz.model import Model


class StreampzHandle(ModelHandle):
    """The file that every streampz command takes, in place of RAIL's pickle."""

    suffix = "spz"

    @classmethod
    def _read(cls, path: str, **kwargs: Any) -> Model:
        return Model.load(path)

    @classmethod
    def _open(cls, path: str, **kwargs: Any) -> Model:
        return cls._read(path)

    @classmethod
    def _write(cls, data: Model, path: str, **kwargs: Any) -> None:
        """Without the gate sample, which ceci would leave behind under the draft's name."""
        Path(path).write_bytes(data.stored)
