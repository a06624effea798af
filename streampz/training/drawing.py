"""Random draws that several steps of training share."""

import zlib

import numpy as np
from numpy.random import Generator

from streampz.kernels.buffers import Array


def generator(seed: int, purpose: str, *numbers: int) -> Generator:
    """A generator of its own for each task, so that threads cannot change what is drawn."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), *numbers])


def resample(weights: Array, count: int, rng: Generator) -> Array:
    """`count` rows in proportion to `weights`, shuffled.

    This is systematic resampling: unlike independent draws, equal weights give equal counts.
    """
    below = np.cumsum(weights)
    levels = (np.arange(count) + rng.random()) * below[-1] / count
    rows = np.searchsorted(below, levels, "right").clip(max=len(below) - 1)
    return rng.permutation(rows)


def log_uniform(limits: tuple[float, float], shape: tuple[int, ...], rng: Generator) -> Array:
    return np.exp(rng.uniform(np.log(limits[0]), np.log(limits[1]), shape))


def ranks(values: Array) -> Array:
    """Each value's place in its row, from 0.

    Those of random values pick columns without replacement.
    """
    return values.argsort(1).argsort(1)
