"""Solving one small system of linear equations."""

from streampz.kernels.buffers import Array
from streampz.kernels.compiling import inline
from streampz.kernels.lanes import WIDTH, fma, load, store


@inline
def solve(system: Array, count: int) -> None:
    """Replace the right-hand side, in column `count`, by the solution.

    The first `count` rows and columns are symmetric and positive definite. So Gaussian
    elimination needs no pivoting, and only the upper triangle counts. Rows are whole lanes.
    """
    for pivot in range(count):
        for row in range(pivot + 1, count):
            factor = -system[pivot, row] / system[pivot, pivot]
            for j in range(row - row % WIDTH, count + 1, WIDTH):
                store(system, (row, j), fma(load(system, (pivot, j)), factor, load(system, (row, j))))
    for pivot in range(count - 1, -1, -1):
        value = system[pivot, count] / system[pivot, pivot]
        system[pivot, count] = value
        for row in range(pivot):
            system[row, count] -= system[row, pivot] * value
