"""Training self-organising maps, by Kohonen's batch algorithm."""

import numpy as np
from numpy.random import Generator

from streampz.kernels.buffers import Array
from streampz.kernels.som import nearest

EPOCHS = 12
WIDEST = 0.25  # the first neighbourhood, as a share of the greatest distance on the map
LEAST_EXPONENT = -40  # so that a cell far from every point still has a mean


def neighbourhoods(distances: Array, narrowest: float) -> list[Array]:
    """For each epoch, a narrower Gaussian in the `distances`, (n_cells, n_cells)."""
    widths = np.geomspace(WIDEST * distances.max(), narrowest, EPOCHS)
    exponents = (-0.5 * (distances / width) ** 2 for width in widths)
    return [np.exp(np.maximum(own, LEAST_EXPONENT)).astype(np.float32) for own in exponents]


def organise(points: Array, epochs: list[Array], rng: Generator) -> Array:
    """The cells, (n_cells, n_features), given the neighbourhoods of each of the `epochs`.

    Each cell moves to the mean of the points that match it and its neighbours.
    """
    cells = points[rng.integers(len(points), size=len(epochs[0]))]
    for neighbourhood in epochs:
        best = nearest(points, cells)
        counts = np.bincount(best, minlength=len(cells))
        sums = [np.bincount(best, feature, len(cells)) for feature in points.T]
        pooled = neighbourhood @ np.column_stack([counts, *sums]).astype(np.float32)
        cells = pooled[:, 1:] / pooled[:, :1]
    return cells
