"""From messages to their answers. All but tombstones end as a result or as a dead letter."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from streampz.errors import InputError, TryLater
from streampz.messages import encodings, envelope, wire
from streampz.messages.protocol import (
    MAX_INFLATED_BYTES,
    PACKED_BATCH,
    BadMessage,
    Batch,
    Decoder,
    Encoder,
    Headers,
    Message,
    Outgoing,
    Rows,
    Transport,
)
from streampz.messages.results import Results, too_large
from streampz.model import Model
from streampz.photometry import Photometry
from streampz.stream.estimating import block_rows, estimate
from streampz.stream.faults import Faults, describe
from streampz.stream.monitoring.tally import Tally
from streampz.stream.settings import Answers

RESULT_HEADER_BYTES = 192  # beside the topic's name
SOUND_FLUX_NJY = 1e4


class Answered(NamedTuple):
    """One block of galaxies: its results, its messages, and the inputs first split in it."""

    results: Results
    outgoing: list[Outgoing]
    split: int = 0


class Responder:
    """Answers one poll with one model. `pause` waits out a `TryLater`, or raises to give up."""

    def __init__(
        self,
        model: Model,
        decoder: Decoder,
        encode: Encoder | None,
        options: Answers,
        transport: Transport,
        pause: Callable[[TryLater], None],
        faults: Faults,
    ) -> None:
        self.model, self.decoder, self.options = model, decoder, options
        self.pause, self.faults = pause, faults
        self.encode = encode or wire.packer(decoder.has_doubles)
        self.letter_limit = transport.limit(True)
        self.block_rows = block_rows(model)
        self.tally = Tally()
        self._labelling = partial(_labelling, transport, options)
        self._failed: list[tuple[Message, str]] = []
        self._last_error = Exception()
        self._blocks_sent: Counter[int] = Counter()

    def answer(self, messages: Sequence[Message]) -> Iterator[Outgoing]:
        """Lazily, so that memory holds one block of galaxies however many the poll has."""
        yield from self._answer(messages)
        if self._failed:  # once more, in case the fault has passed
            again, self._failed = [message for message, _ in self._failed], []
            yield from self._answer(again)
        if self._failed:
            failed = [message for message, _ in self._failed]
            self.faults.judge(failed, self._last_error, bool(self.tally.flags), self._control)
            for message, text in self._failed:
                yield from self._refuse(message, "internal", text)

    def _answer(self, messages: Sequence[Message]) -> Iterator[Outgoing]:
        group: list[Message] = []
        items: list[Any] = []
        rows, kind, most_rows = 0, None, self.block_rows
        for message in messages:
            if message.value is None:
                self.tally.tombstones += 1
                continue
            try:
                item = self._decode(message)
            except TryLater:
                raise
            except Exception as error:
                yield from self._fail(message, error)
                continue
            size, item_kind = (item.size, item.kind) if type(item) is Batch else (1, None)
            if group and (item_kind != kind or rows + size > most_rows):
                yield from self._serve(group, items)
                group, items, rows = [], [], 0
            group.append(message)
            items.append(item)
            rows, kind = rows + size, item_kind
        if group:
            yield from self._serve(group, items)

    def _decode(self, message: Message) -> Any:
        if not message.value:
            raise BadMessage("the message's value is empty", "empty")
        if PACKED_BATCH in message.headers:
            raise BadMessage(f"this Kafka record batch inflates to over {MAX_INFLATED_BYTES} bytes", "limit")
        if len(message.value) > self.options.max_message_bytes:
            limit = self.options.max_message_bytes
            raise BadMessage(
                f"{len(message.value)} bytes is over the limit of {limit}; see --max-message-bytes", "limit"
            )
        return self._patiently(self.decoder.decode, message)

    def _patiently(self, step: Callable[..., Any], *arguments: Any) -> Any:
        while True:
            try:
                return step(*arguments)
            except TryLater as error:
                self.pause(error)

    def _serve(self, group: list[Message], items: list[Any]) -> Iterator[Outgoing]:
        """A group that fails is served in halves. A lone message goes on after its last block sent."""
        first = id(group[0])
        try:
            blocks = islice(self._blocks(group, items), self._blocks_sent[first], None)
            for results, outgoing, split in blocks:
                self._blocks_sent[first] += 1
                self.tally.count(results.columns, split)
                yield from outgoing
            del self._blocks_sent[first]
            self.faults.answered(group[-1])
            return
        except TryLater:
            raise
        except Exception as error:
            if len(group) == 1:
                yield from self._fail(group[0], error)
                return
        half = len(group) // 2
        yield from self._serve(group[:half], items[:half])
        yield from self._serve(group[half:], items[half:])

    def _blocks(self, group: list[Message], items: list[Any]) -> Iterator[Answered]:
        rows = self._patiently(self.decoder.gather, items, self.model)
        self.tally.photometry = rows.photometry
        if type(items[0]) is not Batch:
            yield self._singles(group, self._estimate(rows))
        elif self.options.pdf != "grid" or len(rows.ids) <= self.block_rows:
            yield self._batches(group, items, self._estimate(rows))
        else:
            for start in range(0, len(rows.ids), self.block_rows):
                block = rows[start : start + self.block_rows]
                yield self._batches(group, items, self._estimate(block), start)

    def _estimate(self, rows: Rows) -> Results:
        return estimate(self.model, rows, self.options, self.encode)

    def _control(self) -> None:
        """Answer the witness again, or if there is none yet a made-up galaxy, and send nothing."""
        if witness := self.faults.witness:
            next(self._blocks([witness], [self._decode(witness)]))
        else:
            flux = np.full((1, len(self.model.bands)), SOUND_FLUX_NJY, np.float32)
            self.decoder.gather([], self.model)
            photometry = Photometry(self.model.bands, flux, flux / 10)
            self._estimate(Rows(np.zeros(1, int), photometry)).singles()

    def _singles(self, group: list[Message], results: Results) -> Answered:
        keeps_key, source_header = self.decoder.keeps_key, envelope.source_header
        outgoing, topic = [], None
        for message, value in zip(group, results.singles(), strict=True):
            if message.topic != topic:
                labels, limit = self._labelling(topic := message.topic)
            key = message.key if keeps_key else None
            if len(value) + len(key or b"") > limit:
                raise too_large(limit - len(key or b""))
            outgoing.append(Outgoing(value, key, [source_header(message), *labels], message.partition))
        return Answered(results, outgoing)

    def _batches(self, group: list[Message], batches: list[Batch], results: Results, skipped: int = 0) -> Answered:
        """`results` are for all the batches, or for a block of a lone one after `skipped` rows."""
        outgoing, first, split = [], 0, 0
        for message, batch in zip(group, batches, strict=True):
            labels, limit = self._labelling(message.topic)
            key = message.key if self.decoder.keeps_key else None
            headers, max_bytes = [envelope.source_header(message), *labels], limit - len(key or b"")
            size = min(batch.size, len(results.columns["id"]))
            for value, start, stop in results.parts(first, size, batch.typed, max_bytes):
                span = []
                if stop - start < batch.size:
                    rows = skipped + start, skipped + stop, batch.size
                    span = [envelope.span_header(envelope.ROWS, *rows)]
                    split += skipped + start == 0
                outgoing.append(Outgoing(value, key, headers + span, message.partition))
            first += size
        return Answered(results, outgoing, split)

    def _fail(self, message: Message, error: Exception) -> Iterator[Outgoing]:
        """Bad input is refused at once. Other errors may be ours, and are judged after the poll."""
        if isinstance(error, InputError):
            yield from self._refuse(message, getattr(error, "reason", "malformed"), str(error))
        else:
            self._failed.append((message, describe(error)))
            self._last_error = error

    def _refuse(self, message: Message, reason: str, text: str) -> Iterator[Outgoing]:
        self.tally.refuse(message, reason, text)
        return envelope.dead_letter(message, reason, text, self.letter_limit)


def _labelling(transport: Transport, options: Answers, topic: str) -> tuple[Headers, int]:
    """The headers that a topic's results share, and the bytes left for a key and value."""
    labels = envelope.topic_id_headers(transport.topic_id(topic))
    labels += encodings.schema_headers(options.result_format)
    return labels, transport.limit(False) - RESULT_HEADER_BYTES - len(topic)
