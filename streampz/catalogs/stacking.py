"""N(z) as the commands make it: from estimates to tables."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from streampz._util.files import writable
from streampz.catalogs.source import STDIO, Location
from streampz.catalogs.writers import format_of, writer
from streampz.errors import InputError
from streampz.estimates import Estimates
from streampz.kernels.buffers import Array
from streampz.model import Model
from streampz.nz import Stack
from streampz.photometry import Photometry
from streampz.profiles.names import Names
from streampz.profiles.selection import Selection

REALISATIONS = 100


@dataclass(frozen=True)
class Stacking:
    """Which N(z) is wanted, and the files that it, its means and its realisations go to."""

    path: Location
    means_path: Location | None = None
    realisations_path: Location | None = None
    bins: Sequence[float] | None = None
    by: str = "z_mode"
    cut: str | None = None

    def __post_init__(self) -> None:
        if "hdf5" in map(format_of, self.paths):
            raise InputError("--nz writes a table, not a qp file; use .csv, .parquet or .fits")
        if len(set(self.paths)) < len(self.paths):
            raise InputError("the N(z), its means and its realisations each need a file of their own")
        for path in self.paths:
            if path != STDIO:
                writable(path)

    @property
    def paths(self) -> list[Location]:
        return [path for path in (self.path, self.means_path, self.realisations_path) if path]

    def cut_columns(self, names: Names) -> tuple[str, ...]:
        return () if self.cut is None else Selection(self.cut, names, "--cut").columns

    def passing(self, columns: Mapping[str, Any]) -> Array | None:
        """Which rows pass the cut, if there is one."""
        if self.cut is None:
            return None
        return Selection(self.cut, Names(tuple(columns)), "--cut").rows(dict(columns))

    def stack(self, estimates: Estimates, weights: Array | None, cut: Array | None) -> Stack:
        return estimates.stack(self.bins, by=self.by, weights=weights, cut=cut)

    def of_nothing(self, model: Model) -> Stack:
        """The stack that others are added to."""
        none = np.empty((0, len(model.bands)))
        return self.stack(model.predict(Photometry(model.bands, none, none)), None, None)

    def write(self, stack: Stack) -> list[str]:
        """Write the files, and give the bins' means in words."""
        grid, means = stack.sums.grid, stack.table()
        with ExitStack() as files:
            files.enter_context(writer(self.path)).write(self._columns(grid, stack.overall, stack))
            if self.means_path:
                files.enter_context(writer(self.means_path)).write(means)
            if self.realisations_path:
                output = files.enter_context(writer(self.realisations_path))
                overall, binned = (own.realisations(REALISATIONS, seed=0) for own in (stack.overall, stack))
                for number in range(REALISATIONS):
                    columns = self._columns(grid, overall[number], binned[number])
                    output.write({"realisation": np.full(len(grid), number)} | columns)
        rows = (dict(zip(means, row, strict=True)) for row in zip(*means.values(), strict=True))
        return [self._sentence(row) for row in rows]

    def _columns(self, grid: Array, overall: Array, binned: Array) -> dict[str, Array]:
        names = (f"n_z_{low:g}_{high:g}" for low, high in pairwise(self.bins or ()))
        return {"z": grid.round(12), "n_z": np.asarray(overall), **dict(zip(names, binned, strict=False))}

    def _sentence(self, row: dict[str, Any]) -> str:
        name = f"{self.by} {row['low']:g} to {row['high']:g}" if self.bins else "N(z)"
        if not row["galaxies"]:
            return f"{name}: no galaxies"
        return (
            f"{name}: mean redshift {row['z_mean']:.4f} +- {row['z_mean_err']:.4f}, from {row['galaxies']:,} galaxies, "
            f"{row['outside_training']:.0%} of them outside the training set"
        )
