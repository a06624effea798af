"""The allocator's settings, for a process that goes through one batch after another."""

import ctypes
import platform
from functools import cache

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # mallopt's numbers for them
LARGEST_KEPT_BYTES, MOST_KEPT_BYTES = 32 << 20, 128 << 20


def keep_freed_memory() -> None:
    """glibc would hand each large buffer back to the kernel, and fault it in again for the next batch."""
    if glibc := _glibc():
        mallopt = glibc.mallopt
        mallopt(M_MMAP_THRESHOLD, LARGEST_KEPT_BYTES)
        mallopt(M_TRIM_THRESHOLD, MOST_KEPT_BYTES)
        mallopt(M_ARENA_MAX, 1)  # or each new thread might keep as much again


def release_freed_memory() -> None:
    """Buffers of many sizes leave holes in the heap, which glibc hands back only when it is asked."""
    if glibc := _glibc():
        glibc.malloc_trim(0)


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
