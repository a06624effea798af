"""Finding a galaxy's best-matching cell on self-organising maps."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from streampz.kernels.buffers import Array, pad
from streampz.kernels.compiling import inline, kernel
from streampz.kernels.dense import COLUMNS, four_rows, tile
from streampz.kernels.lanes import WIDTH, Lanes, counting, minimum, smallest, spread, where

UNREACHABLE = 1e30


@dataclass(frozen=True)
class Maps:
    """The nearest cell to x has the least |cell|^2 - 2 cell.x.

    A feature that a map does not see is 0 in its cells.
    """

    matrices: Array  # (n_maps, n_features, size): -2 cell
    offsets: Array  # (n_maps, size): |cell|^2

    @classmethod
    def of(cls, cells: Array, allowed: Array | bool = True) -> Self:
        """From `cells`, (n_maps, n_cells, n_features), of which only the `allowed` can match."""
        squares = np.where(allowed, (cells**2).sum(-1), UNREACHABLE)
        matrices = pad(-2 * cells.transpose(0, 2, 1), COLUMNS)
        return cls(matrices, pad(squares, COLUMNS, UNREACHABLE))

    @property
    def size(self) -> int:
        """The cells on each map, with its padding."""
        return self.offsets.shape[1]

    def match(self, features: Array) -> Array:
        """The nearest cell on each map, (n_maps, n_galaxies), numbered on through the maps."""
        out = np.empty((len(self.offsets), len(features)), np.uint32)
        _match(features, self.matrices, self.offsets, out)
        return out


@inline
def _closer(
    scores: tuple[Lanes, Lanes],
    cell: int,
    best: tuple[Lanes, Lanes],
) -> tuple[Lanes, Lanes]:
    """Each lane's least score so far, and the first cell of the lanes where it was found."""
    (first, second), (least, place) = scores, best
    score = minimum(first, second)
    return minimum(score, least), where(score < least, where(second < first, cell + WIDTH, cell), place)


@kernel
def _match(features: Array, matrices: Array, offsets: Array, out: Array) -> None:
    """Kohonen's best-matching units, (n_maps, n_galaxies), for four galaxies at a time.

    Ties go to the first.
    """
    size = offsets.shape[1]
    for m in range(len(offsets)):
        for first in range(0, len(features), 4):
            rows = four_rows(first, len(features))
            a = b = c = d = spread(UNREACHABLE), spread(0)
            for j in range(0, size, COLUMNS):
                at_a, at_b, at_c, at_d = tile(features, rows, matrices[m], offsets[m], j)
                a, b, c, d = _closer(at_a, j, a), _closer(at_b, j, b), _closer(at_c, j, c), _closer(at_d, j, d)
            for i, (score, place) in (rows[0], a), (rows[1], b), (rows[2], c), (rows[3], d):
                out[m, i] = m * size + int(smallest(where(score > smallest(score), size, place + counting(0))))


def nearest(points: Array, cells: Array) -> Array:
    """The nearest of `cells`, (n_cells, n_features), to each of the float32 `points`."""
    return Maps.of(cells[None]).match(points)[0]


def cluster(points: Array, count: int, rng: np.random.Generator, rounds: int = 8) -> Array:
    """The centres that k-means finds among float32 `points`, (n, n_features).

    Empty clusters are dropped.
    """
    centres = points[rng.permutation(len(points))[:count]]
    for _ in range(rounds):
        best = nearest(points, centres)
        sizes = np.bincount(best)
        sums = np.transpose([np.bincount(best, feature) for feature in points.T])
        centres = (sums[sizes > 0] / sizes[sizes > 0, None]).astype(np.float32)
    return centres
