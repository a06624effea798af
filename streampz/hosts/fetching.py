"""Opening host indexes wherever they lie, verified, and in copies that nothing else can change."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from streampz._util.urls import redacted
from streampz.errors import ArtifactError, StreampzError
from streampz.hosts.index import HostIndex
from streampz.hosts.layers import Layers

SILENCE_S = 60  # A download may take any time, but not stall for longer.
COPY_BYTES = 1 << 20
VERSION_KEYS = ("size", "mtime", "created", "ino", "ETag", "etag", "Last-Modified", "LastModified", "generation")

Location = str | os.PathLike[str]


class Unfetched(StreampzError):
    """An index could not be read or copied, which may be so only for now."""


@dataclass(frozen=True)
class Origin:
    """A host index's path or URL."""

    location: str

    def __str__(self) -> str:
        return redacted(self.location)

    __repr__ = __str__

    @property
    def is_remote(self) -> bool:
        return "://" in self.location

    def version(self) -> tuple[Any, ...]:
        """Something that changes when the file does, and is cheap to ask for."""
        with self._reaching() as (filesystem, path):
            info = filesystem.info(path)
        return tuple(info.get(key) for key in VERSION_KEYS)

    def open(self, copy: bool = False, scratch: Path | None = None) -> HostIndex:
        """The index, verified. A remote one is always copied, to a file in `scratch` that has no name."""
        index = self._copied(scratch) if copy or self.is_remote else HostIndex(self.location)
        index.verify()
        return index

    def _copied(self, scratch: Path | None) -> HostIndex:
        streamed = {"block_size": 0} if self.location.startswith("http") else {}
        with self._reaching() as (filesystem, path), tempfile.TemporaryFile(dir=scratch) as copy:
            with filesystem.open(path, "rb", **streamed) as file:
                shutil.copyfileobj(file, copy, COPY_BYTES)
            return HostIndex(str(self), copy)

    @contextmanager
    def _reaching(self) -> Iterator[tuple[Any, str]]:
        import fsspec

        options: dict[str, Any] = {"use_listings_cache": False}
        if self.location.startswith(("http://", "https://")):
            from aiohttp import ClientTimeout

            timeout = ClientTimeout(sock_connect=SILENCE_S, sock_read=SILENCE_S)
            options["client_kwargs"] = {"timeout": timeout, "trust_env": True}
        try:
            yield (
                fsspec.url_to_fs(self.location, **options)
                if self.is_remote
                else (fsspec.filesystem("file"), self.location)
            )
        except StreampzError:
            raise
        except Exception as error:  # Each filesystem has errors of its own, and they quote the URL.
            raise Unfetched(f"cannot fetch the host index {self}: {_cause(error)}") from None


def _cause(error: Exception) -> str:
    if getattr(error, "errno", None) == errno.ENOSPC:
        return "there is no room for a copy; name a folder with --hosts-scratch or TMPDIR"
    if isinstance(error, FileNotFoundError):
        return "there is no such file, or its server cannot be reached"
    return redacted(str(error)) or "it does not answer"


class LoadedHosts(Layers):
    """Verified layers that pickle as their locations and digest, so that each process of a cluster opens them once."""

    def __init__(self, locations: Sequence[Location]) -> None:
        names = [os.fspath(location) for location in locations]
        self._locations = tuple(name if "://" in name else str(Path(name).absolute()) for name in names)
        super().__init__([Origin(name).open() for name in names])

    def __reduce__(self) -> tuple[Any, tuple[tuple[str, ...], str]]:
        return _reopened, (self._locations, self.digest)

    def __repr__(self) -> str:
        return f"<Hosts in {', '.join(str(index.path) for index in self.indexes)}>"


@lru_cache(2)
def _reopened(locations: tuple[str, ...], digest: str) -> LoadedHosts:
    hosts = LoadedHosts(locations)
    if hosts.digest != digest:
        raise ArtifactError(f"{hosts!r} are not the indexes that were loaded; give every machine the same files")
    return hosts
