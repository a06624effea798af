"""Eq. 7: weighted averages. BMA and BMC also reduce to one weight vector a cell."""

from dataclasses import dataclass

import numpy as np

from streampz.kernels.buffers import Array
from streampz.kernels.compiling import kernel
from streampz.kernels.lanes import WIDTH, fma, load, maximum, spread, store
from streampz.model.combine.votes import Votes
from streampz.model.summaries import SHAPE_CONF_MODE


@dataclass(frozen=True)
class Average:
    weights: Array  # (n_groups, n_members)

    def fill(self, votes: Votes, out: Array) -> None:
        _average(votes.pdfs, self.weights.take(votes.group, axis=0), out)


@dataclass(frozen=True)
class ShapeAverage:
    """Each member is weighted by its own zConf for the galaxy."""

    def fill(self, votes: Votes, out: Array) -> None:
        _average(votes.pdfs, np.ascontiguousarray(votes.shapes[:, SHAPE_CONF_MODE].T), out)


@kernel
def _average(pdfs: Array, weights: Array, out: Array) -> None:
    """Eq. 7, of `pdfs`, (n_members, n_galaxies, grid.width).

    `weights` is (n_galaxies, n_members).
    """
    for i in range(len(out)):
        for j in range(0, out.shape[1], WIDTH):
            summed = spread(0)
            for k in range(len(pdfs)):
                summed = fma(load(pdfs, (k, i, j)), weights[i, k], summed)
            store(out, (i, j), maximum(summed, 0))  # best-fit weights may be negative
