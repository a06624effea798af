"""Section 3.1: raising PDFs, (n_galaxies, grid.width), to a power that sets their width."""

import numpy as np

from streampz.grid import Grid, Nodes
from streampz.kernels.buffers import Array
from streampz.kernels.compiling import inline, kernel
from streampz.kernels.lanes import WIDTH, fma, load, spread, store, total
from streampz.kernels.maths import exp2, log2


def sharpen(pdfs: Array, grid: Grid, powers: Array, tilt: Array | None = None) -> None:
    """In place, raise each PDF to its own power, multiply it by `tilt`, and normalise it."""
    sharpen_rows(pdfs, grid.nodes, powers, grid.nodes.inside if tilt is None else tilt)


def normalise(pdfs: Array, grid: Grid) -> Array:
    sharpen(pdfs, grid, np.ones(len(pdfs), np.float32))
    return pdfs


@inline
def raise_to(pdfs: Array, i: int, power: float, tilt: Array, nodes: Nodes) -> float:
    """Replace PDF `i` by its power times `tilt`, and give the area under that."""
    area = spread(0)
    for j in range(0, pdfs.shape[1], WIDTH):
        values = load(pdfs, (i, j))
        values = (values if power == 1 else exp2(log2(values) * power)) * load(tilt, j)
        store(pdfs, (i, j), values)
        area = fma(values, load(nodes.weights, j), area)
    return total(area)


@kernel
def sharpen_rows(pdfs: Array, nodes: Nodes, powers: Array, tilt: Array) -> None:
    """`sharpen`, for other kernels.

    A PDF with no mass on the grid, a member's silence, comes out flat.
    """
    for i in range(len(pdfs)):
        area = raise_to(pdfs, i, powers[i], tilt, nodes)
        scale, lift = (1 / area, 0.0) if area > 0 else (0.0, 1 / (nodes.step * (nodes.points - 1)))
        for j in range(0, pdfs.shape[1], WIDTH):
            store(pdfs, (i, j), fma(load(pdfs, (i, j)), scale, load(nodes.inside, j) * lift))
