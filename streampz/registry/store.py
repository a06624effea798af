"""Whole files in a folder or an object store: the four operations that a registry needs."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from streampz._util.files import atomic
from streampz._util.urls import redacted
from streampz.errors import StreampzError

LISTING_TIMEOUT_S = 30


class RegistryError(StreampzError):
    """A registry that cannot be reached, or that does not hold what was asked for."""


class Folder:
    """A local or network folder. Its file system must support hard links."""

    def __init__(self, root: str) -> None:
        self.root = Path(root).expanduser()

    def read(self, name: str) -> bytes:
        return (self.root / name).read_bytes()

    def names(self, folder: str) -> list[str]:
        try:
            return sorted(path.name for path in (self.root / folder).iterdir())
        except FileNotFoundError:
            return []

    def write(self, name: str, data: bytes) -> None:
        with self._entering(name) as path, atomic(path) as draft:
            draft.write_bytes(data)

    def create(self, name: str, data: bytes) -> bool:
        """Write a file only if there is none of that name, and say whether this call wrote it."""
        with self._entering(name) as path, tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as drafts:
            with (draft := Path(drafts, path.name)).open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            try:
                path.hardlink_to(draft)  # Unlike a rename, a link never replaces a rival's file.
            except FileExistsError:
                return False
        return True

    @contextmanager
    def _entering(self, name: str) -> Iterator[Path]:
        """Yield a path to write, then make its name durable.

        No later write can then outlive it in a power cut.
        """
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        yield path
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


class ObjectStore:
    """Any fsspec URL. Credentials and endpoints come from the driver's own variables and files."""

    def __init__(self, url: str) -> None:
        import fsspec

        self.url = redacted(url)
        with self._reaching():
            self.fs, self.root = fsspec.url_to_fs(url, use_listings_cache=False, skip_instance_cache=True)

    def read(self, name: str) -> bytes:
        with self._reaching(FileNotFoundError):
            return self.fs.cat_file(self._path(name))

    def names(self, folder: str) -> list[str]:
        # Every use of a registry starts here, and s3fs alone would wait minutes for a
        # server that says nothing.
        deadline = {"timeout": LISTING_TIMEOUT_S} if self.fs.async_impl else {}
        try:
            with self._reaching(FileNotFoundError):
                paths = self.fs.ls(self._path(folder), detail=False, **deadline)
        except FileNotFoundError:
            return []
        return sorted(path.rstrip("/").rpartition("/")[2] for path in paths)

    def write(self, name: str, data: bytes) -> None:
        with self._reaching():
            self.fs.pipe_file(self._path(name), data)

    def create(self, name: str, data: bytes) -> bool:
        """Write an object only if there is none of that name, and say whether this call did."""
        with self._reaching():
            try:
                self.fs.pipe_file(self._path(name), data, mode="create")
            except OSError as error:
                # Servers word a failed condition variously, and s3fs knows only
                # Amazon's as FileExistsError.
                if not isinstance(error, PermissionError) and self.fs.exists(self._path(name)):
                    return False
                raise
        return True

    def _path(self, name: str) -> str:
        return f"{self.root.rstrip('/')}/{name}"

    @contextmanager
    def _reaching(self, *expected: type[Exception]) -> Iterator[None]:
        try:
            yield
        except expected:
            raise
        except Exception as error:  # Each driver has exceptions of its own.
            raise RegistryError(
                f"cannot use {self.url}: {redacted(str(error)) or 'it does not answer'}; "
                "check the URL, the endpoint and the credentials"
            ) from None


Store = Folder | ObjectStore


def open_store(url: str) -> Store:
    url = url.removeprefix("file://")
    if not url:
        raise RegistryError("the registry's URL is empty; name a folder, or a URL such as s3://bucket/models")
    return ObjectStore(url) if "://" in url else Folder(url)
