"""PDFs from the training redshifts that share a galaxy's leaves in a forest, or its cells in an atlas."""

from dataclasses import dataclass

import numpy as np

from streampz.lanes import WIDTH, Array, aligned, fma, kernel, load, spread, store


@dataclass(frozen=True)
class Pool:
    draws: Array  # (n_groups, n_draws) uint16: grid points at even quantiles of each group's redshifts
    taps: Array  # (2 * reach + 1, grid.width): the smoothing kernel at each grid point

    def __post_init__(self) -> None:
        if self.draws.max() >= self.taps.shape[1]:
            raise ValueError("a pooled redshift lies off the grid")

    def fill(self, groups: Array, out: Array) -> None:
        """Pool `groups`, (n_voters, n_galaxies). A voter abstains by naming a group past the last."""
        size = out.shape[1] + len(self.taps)
        _pool(groups, self.draws, self.taps, out, np.empty(size, np.int32), aligned(2, size))


@kernel
def _pool(groups: Array, draws: Array, taps: Array, out: Array, counts: Array, histograms: Array) -> None:
    reach = np.uint64(len(taps) // 2)
    for i in range(len(out) + 1):
        if i < len(out):
            counts[:] = 0
            for voter in range(len(groups)):
                group = groups[voter, i]
                if group < len(draws):
                    for k in range(draws.shape[1]):
                        counts[reach + draws[group, k]] += 1
            for j in range(len(counts)):
                histograms[i & 1, j] = counts[j]
        if i:  # smoothing runs a galaxy behind, by when the stores that it reads have landed
            for j in range(0, out.shape[1], WIDTH):
                smooth = spread(0)
                for k in range(len(taps)):
                    smooth = fma(load(histograms, (~i & 1, j + k)), load(taps, (k, j)), smooth)
                store(out, (i - 1, j), smooth)
