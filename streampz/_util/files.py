"""Writing a file so that readers see the old one or the whole new one."""

import os
import shutil
import signal
import tempfile
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from streampz.errors import InputError

FATAL_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
MOST_LINKS = 40
_drafts: set[Path] = set()


def writable(path: str | os.PathLike[str]) -> Path:
    """Refuse a path that cannot become a file, before work is spent on its content."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder; name a file")
    folder = Path(os.path.realpath(path)).parent if path.is_symlink() and not path.exists() else path.parent
    if not folder.is_dir():
        raise InputError(f"cannot write {path}: the folder {folder} does not exist")
    return path


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path, whose content `path` gets only if the block succeeds.

    A link stays, and the file that it leads to is replaced. A pipe or a device is written to.
    """
    path = writable(path)
    streamed = is_stream(path)
    target = path if streamed else Path(os.path.realpath(path))
    folder = Path(tempfile.gettempdir()) if streamed else target.parent
    with _draft(folder / f".{uuid.uuid4().hex[:8]}.{path.name}") as draft:
        yield draft
        with draft.open("rb") as file:
            if streamed:
                with target.open("ab") as stream:
                    shutil.copyfileobj(file, stream)
                return
            os.fsync(file.fileno())
        with suppress(OSError):  # There may be no older file, or no permissions on its filesystem.
            shutil.copymode(target, draft)
        draft.replace(target)


def write_behind(file: IO[bytes]) -> None:
    """Start the file on its way to the disk, and free the cached pages that have got there.

    Otherwise a long output takes fresh memory for every page, and leaves them all to the last fsync.
    """
    with suppress(OSError, AttributeError):  # a pipe has no pages, and macOS has no such call
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def is_stream(path: Path) -> bool:
    """Whether it is a pipe or a device, or names an open descriptor as /dev/stdout does."""
    if path.exists() and not path.is_file():
        return True
    for _ in range(MOST_LINKS):
        if path.parent.resolve().match("/proc/*/fd") or path.parent == Path("/dev/fd"):
            return True
        if not path.is_symlink():
            return False
        path = path.parent / path.readlink()
    raise InputError(f"cannot write {path}: its links go round in a circle")


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    """A path that is removed when the block ends, or when a signal that has no other handler ends the process."""
    with ExitStack() as stack:
        for number in FATAL_SIGNALS if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, _die_without_drafts)
                stack.callback(signal.signal, number, signal.SIG_DFL)
        _drafts.add(path)
        stack.callback(_drafts.discard, path)
        stack.callback(path.unlink, missing_ok=True)
        yield path


def _die_without_drafts(number: int, _frame: object) -> None:
    for draft in list(_drafts):
        draft.unlink(missing_ok=True)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    raise SystemExit(128 + number)  # A container's first process survives the signal.
