"""PDFs from the training redshifts that share a galaxy's leaves, or its cells in an atlas."""

from dataclasses import dataclass

import numpy as np

from streampz.kernels.buffers import Array, aligned, padded
from streampz.kernels.compiling import inline, kernel
from streampz.kernels.dense import four_rows
from streampz.kernels.lanes import WIDTH, fma, load, spread, store

DRAWS = 8  # a group keeps a multiple of this many


@dataclass(frozen=True)
class Pool:
    # (n_groups, n_draws) uint16: grid points at even quantiles of each group's redshifts.
    draws: Array
    taps: Array  # (2 * reach + 1, grid.width): the smoothing kernel at each grid point

    def fill(self, groups: Array, out: Array) -> None:
        """Pool `groups`, (n_voters, n_galaxies).

        A voter abstains by naming a group past the last.
        """
        size = padded(out.shape[1] + len(self.taps))
        counts = np.empty((len(out), size), np.uint16)
        fetched = np.empty((len(out), 2), np.uint64)
        _pool(groups, self.draws.view(np.uint64), self.taps, out, counts, fetched, aligned(4, size))


@kernel
def _pool(
    groups: Array,
    words: Array,
    taps: Array,
    out: Array,
    counts: Array,
    fetched: Array,
    rows: Array,
) -> None:
    """Histogram each galaxy's draws, of which a word holds four, and smooth that into `out`."""
    counts[:] = 0
    _count(groups, words, len(taps) // 2, counts, fetched)
    _smooth(counts, taps, out, rows)


@inline
def _count(groups: Array, words: Array, margin: int, counts: Array, fetched: Array) -> None:
    """A voter's draws are all fetched before any is counted, so that their cache misses overlap."""
    last, bits, mask = np.uint32(len(words) - 1), np.uint64(16), np.uint64(0xFFFF)
    for voter in groups:
        for column in range(0, words.shape[1], 2):
            for i in range(len(counts)):
                group = min(voter[i], last)
                fetched[i, 0], fetched[i, 1] = words[group, column], words[group, column + 1]
            for i in range(len(counts)):
                own, vote = counts[i, margin:], np.uint16(voter[i] <= last)
                for word in fetched[i, 0], fetched[i, 1]:
                    for _ in range(4):
                        own[word & mask] += vote
                        word >>= bits


@inline
def _smooth(counts: Array, taps: Array, out: Array, rows: Array) -> None:
    """Four galaxies at a time share each load of the taps."""
    for first in range(0, len(out), 4):
        four = four_rows(first, len(out))
        for r in range(4):
            source = counts[four[r]]
            for j in range(len(source)):
                rows[r, j] = source[j]
        for j in range(0, out.shape[1], WIDTH):
            a = b = c = d = spread(0)
            for k in range(len(taps)):
                tap = load(taps, (k, j))
                a, b = fma(load(rows, (0, j + k)), tap, a), fma(load(rows, (1, j + k)), tap, b)
                c, d = fma(load(rows, (2, j + k)), tap, c), fma(load(rows, (3, j + k)), tap, d)
            for r, smooth in (0, a), (1, b), (2, c), (3, d):
                store(out, (four[r], j), smooth)
