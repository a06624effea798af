"""A channel: a numbered list of releases that only grows, of which the last is current.

Each release is a file that is created once, whole, and only if its number is free. So a crash
leaves nothing half done, and of two writers who saw the same release, exactly one adds the next.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError

from streampz.registry.store import RegistryError, Store
from streampz.registry.verdict import Verdict

CHANNEL_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,62}")
RELEASE_FILE = re.compile(r"([0-9]{8})\.json")

Action = Literal["publish", "promote", "rollback"]
Stored = TypeVar("Stored", bound=BaseModel)


class Superseded(RegistryError):
    """Another writer added a release first."""


class Damaged(RegistryError):
    """A release's file is missing or cannot be read."""


class LaterRelease(BaseModel):
    """All that is known of a release in a later format."""

    format_version: int = Field(gt=1)


class Release(BaseModel, frozen=True):
    """One change of a channel's model."""

    format_version: Literal[1] = 1
    number: int
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))
    action: Action
    digest: str = Field(pattern=r"^[0-9a-f]{64}$")
    fingerprint: str
    """Identifies the model's training data and recipe."""
    previous: int | None = None
    """The release that a rollback returns to."""
    forced: bool = False
    gate: Verdict | None = None
    note: str = ""


def _parsed(kind: type[Stored], data: bytes) -> Stored | None:
    try:
        return kind.model_validate_json(data)
    except ValidationError:
        return None


class Channel:
    def __init__(self, store: Store, url: str, name: str) -> None:
        if not CHANNEL_NAME.fullmatch(name):
            raise RegistryError(
                f"{name[:80]!r} is not a channel name; use up to 63 lower-case letters, digits, '.', '_' and '-'"
            )
        self.store, self.url, self.name = store, url, name

    def __str__(self) -> str:
        return f"{self.url}#{self.name}"

    def numbers(self) -> list[int]:
        names = self.store.names(f"channels/{self.name}")
        return [int(match[1]) for match in map(RELEASE_FILE.fullmatch, names) if match]

    def release(self, number: int) -> Release:
        path = self._path(number)
        try:
            data = self.store.read(path)
        except FileNotFoundError:
            data = b""
        release = _parsed(Release, data)
        if release and release.number == number and (release.previous or 0) < number:
            return release
        if _parsed(LaterRelease, data):
            raise RegistryError(f"{path} in {self.url} is damaged or from a later streampz; restore it, or upgrade")
        raise Damaged(
            f"{path} in {self.url} is missing, damaged or from a later streampz; restore it, "
            "or go past it with `streampz model rollback --to` or `streampz model publish --force`"
        )

    def newest_first(self) -> Iterator[Release]:
        """The releases that are not damaged, each read only when it is reached."""
        for number in reversed(self.numbers()):
            with suppress(Damaged):
                yield self.release(number)

    def history(self) -> list[Release]:
        """Every release that is not damaged, oldest first."""
        return list(self.newest_first())[::-1]

    def latest(self) -> Release | None:
        numbers = self.numbers()
        return self.release(numbers[-1]) if numbers else None

    def current(self) -> Release:
        """The latest release of a channel that must have one."""
        return self.release(self.last_number())

    def last_number(self) -> int:
        if numbers := self.numbers():
            return numbers[-1]
        others = [name for name in self.store.names("channels") if name != self.name]
        listed = ", ".join(others) or "none"
        raise RegistryError(
            f"{self} has no model (other channels there: {listed}); check the name, or run `streampz model publish`"
        )

    def append(self, release: Release) -> Release:
        path, data = self._path(release.number), release.model_dump_json(indent=1).encode()
        # A client that retries after a lost reply is refused because of its own write.
        if not self.store.create(path, data) and self.store.read(path) != data:
            raise Superseded(f"someone else changed {self} first, so this changed nothing; see `streampz model list`")
        return release

    def _path(self, number: int) -> str:
        return f"channels/{self.name}/{number:08}.json"
