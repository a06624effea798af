"""What a model's N(z) rests on."""

from typing import NamedTuple

import numpy as np

from streampz.kernels.buffers import Array

STRUCTURE_WIDTH = 0.02  # in log(1 + z): the scale on which walls and voids are measured and drawn
SMOOTH_WIDTH = 0.08  # what varies more slowly than this is the true N(z)
USUAL_CLUSTERING = 0.25  # of a field of about a square degree


class Footing(NamedTuple):
    spectra: Array | None = None  # (n_cells,): how many lie in each cell. None if the model has no spectra
    clustering: float = USUAL_CLUSTERING  # the rms of their N(z) about a smooth one, as a share
    is_adapted: bool = False  # whether its zero points were fitted to a target


def measure_clustering(z: Array) -> float:
    """The scatter of counts in thin slices of redshift, beyond their Poisson noise."""
    counts = np.bincount((np.log1p(z) / STRUCTURE_WIDTH).astype(int))
    apart = (np.arange(len(counts))[:, None] - np.arange(len(counts))) * STRUCTURE_WIDTH
    # A shallow survey's whole N(z) is narrow, and is not to be taken for a wall.
    width = np.clip(np.log1p(z).std() / 3, STRUCTURE_WIDTH / 2, SMOOTH_WIDTH)
    weights = np.exp(-0.5 * (apart / width) ** 2)
    smooth = weights @ counts / weights.sum(1)
    excess = np.sum((counts - smooth) ** 2 - smooth) / np.sum(smooth**2)
    return float(np.sqrt(max(excess, 0)))
