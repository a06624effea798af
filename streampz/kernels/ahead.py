"""Compiling on several cores at once. numba takes one kernel at a time, as each is first called."""

import multiprocessing
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from numba.core.caching import FunctionCache
from numba.core.registry import CPUDispatcher, cpu_target

from streampz._util.threads import cores

MOST_PROCESSES = 8  # more would only wait for the largest kernel


class Call(NamedTuple):
    kernel: Any
    types: tuple[Any, ...]

    def awaits_caching(self) -> bool:
        """False too where there is no cache, since another process could not hand its code over."""
        cache = self.kernel._cache
        if not isinstance(cache, FunctionCache):
            return False
        key = cache._index_key(self.types, self.kernel.targetctx.codegen())
        return key not in cache._cache_file._load_index()


def compile_ahead(rehearsal: Callable[[], object]) -> None:
    """Fill the cache with the kernels that `rehearsal` calls. Call this before starting threads."""
    if sys.platform != "linux" or cores() == 1:  # elsewhere a fork is not safe
        return
    missing = [call for call in calls(rehearsal) if call.awaits_caching()]
    if len(missing) > 1:
        cpu_target.target_context.refresh()  # numba's late imports, once for all the processes
        with suppress(OSError):  # with no processes to be had, each is compiled when it is called
            _share_among_processes(missing)


def calls(rehearsal: Callable[[], object]) -> list[Call]:
    """The kernels that it needs and that are not loaded yet. They are not run, so give them no galaxies."""
    noted: dict[Call, None] = {}

    def note(kernel: Any, *arguments: Any) -> Callable[..., None]:
        noted[Call(kernel, tuple(map(kernel.typeof_pyval, arguments)))] = None
        return lambda *_: None

    dispatcher: Any = CPUDispatcher
    dispatcher._compile_for_args = note  # in front of the method that it inherits
    try:
        rehearsal()
    finally:
        del dispatcher._compile_for_args
    return list(noted)


def _share_among_processes(missing: list[Call]) -> None:
    """The processes end by themselves, where a pool's would outlive a killed parent."""
    context = multiprocessing.get_context("fork")
    # A kernel's versions share an index in the cache, so one process takes them all.
    kernels = sorted(dict.fromkeys(call.kernel for call in missing), key=_size, reverse=True)
    claims = {kernel: context.Lock() for kernel in kernels}

    def compile_some() -> None:
        claimed = (kernel for kernel in kernels if claims[kernel].acquire(block=False))
        # The parent meets the same error when it calls that kernel, and reports it.
        with suppress(Exception, KeyboardInterrupt):
            for kernel in claimed:
                for call in missing:
                    if call.kernel is kernel:
                        kernel.compile(call.types)

    count = min(cores(), MOST_PROCESSES, len(kernels))
    processes = [context.Process(target=compile_some, daemon=True) for _ in range(count)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()


def _size(kernel: Any) -> int:
    return len(kernel.py_func.__code__.co_code)
