"""Matrix products whose rounding, unlike a BLAS's, is the same for a row in a batch of any size."""

from typing import NamedTuple, Self

from streampz.kernels.buffers import Array, aligned, pad
from streampz.kernels.compiling import gil_kernel, inline, kernel
from streampz.kernels.lanes import HAS_WIDE_REGISTERS, WIDTH, Lanes, fma, load, maximum, minimum, store

COLUMNS = 2 * WIDTH  # a matrix's width is a multiple of this


@inline
def four_rows(first: int, count: int) -> tuple[int, int, int, int]:
    """Past the end, the last row is repeated."""
    return first, min(first + 1, count - 1), min(first + 2, count - 1), min(first + 3, count - 1)


@inline
def tile(
    values: Array,
    rows: tuple[int, ...],
    matrix: Array,
    offset: Array,
    left: int,
) -> tuple[Lanes, ...]:
    """Four rows and COLUMNS columns of values @ matrix + offset, summed in registers.

    Narrow registers hold only half the sums. Then there are two passes, and the compiler drops
    what each leaves unused.
    """
    first = _sums(values, rows, matrix, offset, left)
    second = first if HAS_WIDE_REGISTERS else _sums(values, rows, matrix, offset, left)
    (a0, _), (b0, _), (c0, _), (d0, _) = first
    (_, a1), (_, b1), (_, c1), (_, d1) = second
    return (a0, a1), (b0, b1), (c0, c1), (d0, d1)


@inline
def _sums(
    values: Array,
    rows: tuple[int, ...],
    matrix: Array,
    offset: Array,
    left: int,
) -> tuple[Lanes, ...]:
    a, b, c, d = rows
    a0 = b0 = c0 = d0 = load(offset, left)
    a1 = b1 = c1 = d1 = load(offset, left + WIDTH)
    for k in range(len(matrix)):
        m0, m1 = load(matrix, (k, left)), load(matrix, (k, left + WIDTH))
        a0, a1 = fma(values[a, k], m0, a0), fma(values[a, k], m1, a1)
        b0, b1 = fma(values[b, k], m0, b0), fma(values[b, k], m1, b1)
        c0, c1 = fma(values[c, k], m0, c0), fma(values[c, k], m1, c1)
        d0, d1 = fma(values[d, k], m0, d0), fma(values[d, k], m1, d1)
    return (a0, a1), (b0, b1), (c0, c1), (d0, d1)


@kernel
def affine(values: Array, matrix: Array, offset: Array, out: Array) -> None:
    """out = values[:, :k] @ matrix + offset, for a matrix (k, n_columns) in whole COLUMNS."""
    for first in range(0, len(values), 4):
        rows = four_rows(first, len(values))
        for left in range(0, matrix.shape[1], COLUMNS):
            sums = tile(values, rows, matrix, offset, left)
            for r in range(4):
                first_half, second_half = sums[r]
                store(out, (rows[r], left), first_half)
                store(out, (rows[r], left + WIDTH), second_half)


class Projection(NamedTuple):
    """Linear features of a galaxy's attributes, held within the range that training saw."""

    n_features: int
    matrix: Array  # (n_attributes, n_features), and then columns of zeros
    offset: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, attributes: Array, matrix: Array, margin: float = 0) -> Self:
        """Centre `attributes @ matrix`, and allow `margin` standard deviations past its range."""
        features = attributes @ matrix
        mean, slack = features.mean(0), margin * features.std(0)
        low, high = features.min(0) - mean - slack, features.max(0) - mean + slack
        return cls(matrix.shape[1], *(pad(part, COLUMNS) for part in (matrix, -mean, low, high)))

    def __call__(self, attributes: Array) -> Array:
        """(n_galaxies, n_features), and then columns of zeros."""
        out = aligned(len(attributes), len(self.offset))
        _project(attributes, self.matrix, self.offset, self.low, self.high, out)
        return out


@gil_kernel
def _project(
    rows: Array,
    matrix: Array,
    offset: Array,
    low: Array,
    high: Array,
    out: Array,
) -> None:
    """out = clip(rows @ matrix + offset, low, high)."""
    affine(rows, matrix, offset, out)
    for i in range(len(rows)):
        for j in range(0, out.shape[1], WIDTH):
            store(out, (i, j), minimum(maximum(load(out, (i, j)), load(low, j)), load(high, j)))
