"""What the members say of a block of galaxies."""

from typing import NamedTuple

import numpy as np

from streampz.kernels.buffers import Array
from streampz.model.cells import CELLS
from streampz.model.inputs import count_patterns


class Votes(NamedTuple):
    pdfs: Array  # (n_members, n_galaxies, grid.width), normalised
    shapes: Array  # (n_members, SHAPES, n_galaxies)
    group: Array  # (n_galaxies,): the row of a combiner's tables


def groups(cell: Array, pattern: Array) -> Array:
    """A galaxy's group is its cell or, if it lacks bands, its pattern, numbered after the cells."""
    return np.where(pattern, pattern + (CELLS - 1), cell)


def count_groups(bands: int) -> int:
    """The cells, and every pattern but the complete one."""
    return CELLS + count_patterns(bands) - 1
