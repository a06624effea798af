"""One method of a model, run on galaxies of known redshift a block at a time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from streampz.estimates import Estimates
from streampz.evaluation import metrics, weighted
from streampz.evaluation.metrics import Outcomes
from streampz.flags import Flag
from streampz.kernels.buffers import Array
from streampz.photometry import Galaxies

if TYPE_CHECKING:
    from streampz.model import Model

BLOCK_VALUES = 2**21  # PDF values held at a time
KEPT_FIELDS = ("p_outlier", "z_conf", "cell", "flags")


class Trial(NamedTuple):
    outcomes: Outcomes
    stacked: Array  # the mean PDF of the galaxies that got an estimate
    p_outlier: Array
    z_conf: Array
    cell: Array
    flags: Array

    def select(self, rows: Array) -> Trial:
        fields = {name: getattr(self, name)[rows] for name in KEPT_FIELDS}
        return Trial(self.outcomes.select(rows), self.stacked, **fields)


def predicted(model: Model, galaxies: Galaxies, method: str, threads: int) -> Iterator[tuple[Galaxies, Estimates]]:
    rows = BLOCK_VALUES // model.grid.points
    for start in range(0, len(galaxies), rows):
        block = galaxies[start : start + rows]
        yield block, model.predict(block, combine=method, threads=threads)


def run(model: Model, galaxies: Galaxies, method: str, threads: int) -> Trial:
    outcomes, stacked = [], np.zeros(model.grid.points)
    parts: dict[str, list[Array]] = {name: [] for name in KEPT_FIELDS}
    for block, found in predicted(model, galaxies, method, threads):
        z_spec = np.asarray(block.z_spec, np.float64)
        outcomes.append(metrics.measure(model.grid, found.pdf, z_spec, found.z_mode))
        estimated = (found.flags & Flag.NO_ESTIMATE) == 0
        stacked += metrics.stack(found.pdf[estimated], weighted.of_rows(block.weight, estimated))
        for name, columns in parts.items():
            columns.append(found.results[name])
    # One copy of the redshifts and weights serves every method.
    z_spec = np.asarray(galaxies.z_spec, np.float64)
    joined = Outcomes.concatenate(outcomes)._replace(z_spec=z_spec, weight=galaxies.weight)
    area = np.trapezoid(stacked, dx=model.grid.step)
    fields = {name: np.concatenate(columns) for name, columns in parts.items()}
    return Trial(joined, stacked / (area or 1), **fields)
