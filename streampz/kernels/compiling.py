"""The decorators that make a function a kernel, and the cache of their compiled code."""

import hashlib
import pickle
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import IndexDataCacheFile

from streampz.kernels.pipeline import HelperCompiler, KernelCompiler

ROOT = Path(__file__).parents[2]
# Kernels allocate nothing, so they need no reference counts, which threads would contend for.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
INLINED: dict[str, Any] = OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
inline: Callable[[Callable[..., Any]], Any] = numba.njit(pipeline_class=HelperCompiler, **INLINED)


class CheckedFiles(IndexDataCacheFile):
    """A kernel's cache, in which what is damaged counts as absent, and so is compiled again.

    numba would hand damaged code to LLVM, which aborts the process or runs it.
    """

    def save(self, key: Any, data: Any) -> None:
        code = self._dump(data)
        with suppress(OSError):  # a full disk costs only the next start's time
            super().save(key, (self._seal(key, code), code))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # a damaged pickle can raise anything
            seal, code = super().load(key)
            if seal == self._seal(key, code):
                return pickle.loads(code)
        return None

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):
            return super()._load_index()
        return {}

    def _seal(self, key: Any, code: bytes) -> bytes:
        """It covers the source and the key too, since the index may name another entry's file."""
        return hashlib.sha256(self._source_stamp + repr(key).encode() + code).digest()


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile at first use, and keep the code on disk if there is anywhere to write it."""
    compiled = numba.njit(pipeline_class=KernelCompiler, **OPTIONS | options)(function)
    with suppress(RuntimeError):
        compiled.enable_caching()
        # numba watches only the kernel's own file, and would go on running the old code of what that imports.
        stamp, stored = _stamp(Path(function.__code__.co_filename)), compiled._cache
        stored._cache_file = CheckedFiles(stored.cache_path, stored._impl.filename_base, stamp)
    return compiled


def gil_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that keeps the GIL, because it is over sooner than another thread could take its turn."""
    return kernel(function, nogil=False)


@cache
def _stamp(path: Path) -> bytes:
    """A digest of a source file, and of every module of streampz that it imports from, at any remove."""
    sources = [path]
    for source in sources:
        sources += [module for module in _read(source)[1] if module not in sources]
    return hashlib.sha256(b"".join(_read(source)[0] for source in sources)).digest()


@cache
def _read(path: Path) -> tuple[bytes, list[Path]]:
    """A file's text, and the files that it imports. Those names may be modules themselves, or come from one."""
    text = path.read_text("utf-8")
    imports = re.findall(r"^from (streampz[\w.]*) import (\([^)]*\)|.*)", text, re.MULTILINE)
    names = [f"{module}.{name}" for module, listed in imports for name in ("", *re.findall(r"\b[a-z_]+", listed))]
    files = (ROOT.joinpath(*name.split(".")).with_suffix(".py") for name in names)
    return text.encode(), [file for file in files if file.is_file()]
