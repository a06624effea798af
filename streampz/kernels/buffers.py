"""Arrays laid out for kernels: float32, in whole lanes."""

import ctypes
import math

import numpy as np

from streampz.kernels.lanes import WIDTH

Array = np.ndarray
WORTH_ALIGNING = 4096  # values; for fewer, finding the cache line costs more than it saves


def padded(count: int, multiple: int = WIDTH) -> int:
    return -(-count // multiple) * multiple


def pad(values: Array, multiple: int = WIDTH, fill: float = 0) -> Array:
    """`values` in float32, with the last axis filled out to whole lanes."""
    out = _on_cache_line((*values.shape[:-1], padded(values.shape[-1], multiple)))
    out[..., : values.shape[-1]], out[..., values.shape[-1] :] = values, fill
    return out


def aligned(*shape: int) -> Array:
    """An empty float32 array.

    A large one starts on a cache line, so that no load of lanes straddles two.
    """
    return np.empty(shape, np.float32) if math.prod(shape) < WORTH_ALIGNING else _on_cache_line(shape)


def _on_cache_line(shape: tuple[int, ...]) -> Array:
    size = math.prod(shape)
    spare = np.empty(size + WIDTH, np.float32)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(spare.data)) // 4 % WIDTH
    return spare[start : start + size].reshape(shape)
