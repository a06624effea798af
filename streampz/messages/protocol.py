"""What passes between a transport, the worker and a message format."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from streampz.errors import InputError, StreampzError

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from streampz.estimates import Estimates
    from streampz.model import Model
    from streampz.photometry import Photometry

Headers = list[tuple[str, bytes | None]]

MAX_INFLATED_BYTES = 64 << 20  # of one of Kafka's compressed record batches
PACKED_BATCH = ("streampz.record-batch", b"")  # the header of a message that stands for a batch past that limit


class BadMessage(InputError):
    """A message that can never be served. It becomes a dead letter with this text.

    `reason` labels the metric, so it comes from a small fixed set of words.
    """

    def __init__(self, text: str, reason: str = "malformed") -> None:
        super().__init__(text)
        self.reason = reason


class Disconnected(StreampzError):
    """The transport failed. The worker reconnects and resumes from its last commit."""


class Message(NamedTuple):
    """An input. Kafka's own records have these fields too, and are used as they come."""

    value: bytes | None
    key: bytes | None = None
    topic: str = "memory"
    partition: int = 0
    offset: int = 0
    timestamp: int = -1
    headers: Sequence[tuple[str, bytes | None]] = ()


class Outgoing(NamedTuple):
    """A result or a dead letter. Those with no key and the same `partition_hint` stay in order."""

    value: bytes | None
    key: bytes | None
    headers: Headers
    partition_hint: int = 0
    dead: bool = False


@dataclass(frozen=True)
class Batch:
    """A decoded message of many galaxies. Any other decoded value is one galaxy.

    Only batches of one `kind` are gathered together. A `typed` one is answered in typed arrays.
    """

    data: Any
    size: int
    typed: bool
    kind: Hashable


@dataclass(frozen=True)
class Rows:
    """Galaxies ready for the model, in the order of their messages.

    A galaxy with nothing to estimate from has a row of NaN. `flags` are added to the model's own.
    `extra` columns join the result, where NaN, None and masked values become nulls.
    """

    ids: NDArray[Any]
    photometry: Photometry
    flags: NDArray[Any] | None = None
    extra: dict[str, NDArray[Any]] = field(default_factory=dict)

    def __getitem__(self, rows: slice) -> Rows:
        flags = None if self.flags is None else self.flags[rows]
        extra = {name: column[rows] for name, column in self.extra.items()}
        return Rows(self.ids[rows], self.photometry[rows], flags, extra)

    def predict(self, model: Model, combine: str | None, threads: int, rows: slice = slice(None)) -> Estimates:
        """The model's estimates of some of the rows."""
        return model.predict(self.photometry[rows], combine=combine, threads=threads)


class Decoder(Protocol):
    """A message format. Either step may raise `BadMessage` or `TryLater`."""

    keeps_key: bool
    has_doubles: bool  # whether its `extra` columns need double precision

    def decode(self, message: Message) -> Any:
        """Parse one message, whose value is neither empty nor over the size limit."""

    def gather(self, decoded: Sequence[Any], model: Model) -> Rows:
        """Turn many parsed messages into rows of the model's bands.

        If this fails, the worker calls it again on halves to find the message at fault.
        """


Encoder = Callable[[dict[str, Any]], bytes]
"""Serialises a result of plain Python values: None for null, and lists for a batch."""


class Transport(Protocol):
    """Where messages come from and results go. Its methods may raise `Disconnected`."""

    def poll(self) -> Sequence[Message] | None:
        """The next messages, if any come soon; None once there will be no more."""

    def healthy(self) -> bool:
        """Whether messages can come and go. Called from other threads."""

    def lag(self) -> dict[tuple[str, int], int | None]:
        """Messages still to read in each topic and partition held, where that is known."""

    def limit(self, dead: bool) -> int:
        """The most bytes that a result, or a dead letter, may have with its key and headers."""

    def topic_id(self, topic: str) -> str:
        """What tells an input topic from an earlier one of its name; empty if nothing does."""

    def deliver(self, outgoing: Iterable[Outgoing]) -> None:
        """Send the answers to the last poll, confirm each, and only then commit it."""

    def close(self) -> None: ...
