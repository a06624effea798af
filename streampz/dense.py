"""Matrix products whose rounding, unlike a BLAS's, is the same for a row in a batch of any size."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from streampz.lanes import WIDTH, Array, aligned, fma, kernel, load, maximum, minimum, pad, store

COLUMNS = 2 * WIDTH  # a matrix's width is a multiple of this


@kernel
def affine(rows: Array, matrix: Array, offset: Array, out: Array) -> None:
    """out = rows[:, :len(matrix)] @ matrix + offset, in tiles of four rows that stay in registers."""
    last = len(rows) - 1
    for a in range(0, len(rows), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        for left in range(0, matrix.shape[1], COLUMNS):
            right = left + WIDTH
            a0 = b0 = c0 = d0 = load(offset, left)
            a1 = b1 = c1 = d1 = load(offset, right)
            for k in range(len(matrix)):
                m0, m1 = load(matrix, (k, left)), load(matrix, (k, right))
                a0, a1 = fma(rows[a, k], m0, a0), fma(rows[a, k], m1, a1)
                b0, b1 = fma(rows[b, k], m0, b0), fma(rows[b, k], m1, b1)
                c0, c1 = fma(rows[c, k], m0, c0), fma(rows[c, k], m1, c1)
                d0, d1 = fma(rows[d, k], m0, d0), fma(rows[d, k], m1, d1)
            for row, first, second in (a, a0, a1), (b, b0, b1), (c, c0, c1), (d, d0, d1):
                store(out, (row, left), first)
                store(out, (row, right), second)


@kernel
def _project(rows: Array, matrix: Array, offset: Array, low: Array, high: Array, out: Array) -> None:
    affine(rows, matrix, offset, out)
    for i in range(len(rows)):
        for j in range(0, out.shape[1], WIDTH):
            store(out, (i, j), minimum(maximum(load(out, (i, j)), load(low, j)), load(high, j)))


@dataclass(frozen=True)
class Projection:
    """Linear features of a galaxy's attributes, held within the range that training saw."""

    count: int
    matrix: Array
    offset: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, attributes: Array, matrix: Array, margin: float = 0) -> Self:
        """Centre `attributes @ matrix`, and allow `margin` standard deviations past its range."""
        features = attributes @ matrix
        mean, room = features.mean(0), margin * features.std(0)
        parts = matrix, -mean, features.min(0) - mean - room, features.max(0) - mean + room
        return cls(matrix.shape[1], *(pad(np.asarray(part), COLUMNS) for part in parts))

    def __call__(self, attributes: Array) -> Array:
        """(n_galaxies, count), and then columns of zeros."""
        out = aligned(len(attributes), len(self.offset))
        _project(attributes, self.matrix, self.offset, self.low, self.high, out)
        return out
