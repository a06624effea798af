"""Sending with a bound on what is in flight, and proof of each delivery."""

import re
import threading
import time
from collections.abc import Callable, Sequence
from concurrent import futures
from dataclasses import dataclass, field
from typing import Any

from kafka import OffsetAndMetadata, TopicPartition, errors

from streampz.messages import envelope
from streampz.messages.protocol import Disconnected, Outgoing
from streampz.stream.kafka.cluster import connect, failing_as
from streampz.stream.kafka.internals.batches import BatchProducer, Delivery, key_hash, record
from streampz.stream.kafka.link import Link
from streampz.stream.kafka.pace import Pace
from streampz.stream.settings import Compression

DELIVERY_TIMEOUT_S = 20  # of silence, beside the time that a batch needs on the slowest link
SLOWEST_BYTES_PER_S = 62_500
CLIENT_TIMEOUT_S = 500  # kafka-python's, which allows for no slow link and so must not come first
TRANSACTION_S, MAX_TRANSACTION_S = 20, 900  # the most that a broker allows by default
TRANSACTION_GROWTH = 4
MAX_MESSAGE_BYTES = 16 << 20
LEAST_IN_FLIGHT_BYTES, FIRST_IN_FLIGHT_BYTES, MAX_IN_FLIGHT_BYTES = 64 << 10, 256 << 10, 8 << 20
IN_FLIGHT_S = 5
BATCH_BYTES = 1 << 20
FRAMING_BYTES = 128  # of a batch, and of its one record
TICK_S = 0.5
NEEDS_KEYS = re.compile(r"Compacted topic .*? partition ([\w.-]+)-[0-9]+")  # the broker's words


@dataclass
class Experience:
    """What failed deliveries have shown, kept for the next connection."""

    ceilings: dict[str, int] = field(default_factory=dict)
    compacted: set[str] = field(default_factory=set)
    transaction_s: int = TRANSACTION_S

    def lengthen_transactions(self) -> int:
        self.transaction_s = min(TRANSACTION_GROWTH * self.transaction_s, MAX_TRANSACTION_S)
        return self.transaction_s


class Draft:
    """The records so far of a partition's next batch."""

    def __init__(self) -> None:
        self.records: list[bytes] = []
        self.size = 0


class Publisher:
    """A producer for some topics. It calls `waiting` often as it waits; that may raise to give up."""

    def __init__(
        self,
        link: Link,
        topics: Sequence[str],
        compression: Compression = "none",
        transactional_id: str | None = None,
        experience: Experience | None = None,
        waiting: Callable[[], None] = lambda: None,
    ) -> None:
        self._link, self._experience, self._waiting = link, experience or Experience(), waiting
        self._pending: list[tuple[Delivery, str, int]] = []
        self._pending_bytes = 0
        self._in_flight = Pace(FIRST_IN_FLIGHT_BYTES, IN_FLIGHT_S, LEAST_IN_FLIGHT_BYTES, MAX_IN_FLIGHT_BYTES)
        self._transactional_id = transactional_id
        self._transaction_ends: float | None = None
        self._transaction_bytes = 0
        self.producer: BatchProducer = connect(
            BatchProducer,
            link.cluster,
            acks="all",
            enable_idempotence=True,
            transactional_id=transactional_id,
            transaction_timeout_ms=self._experience.transaction_s * 1000,
            compression_type=None if compression == "none" else compression,
            request_timeout_ms=CLIENT_TIMEOUT_S * 1000,
            delivery_timeout_ms=10 * CLIENT_TIMEOUT_S * 1000,
            max_block_ms=int(link.cluster.connect_timeout * 1000),
            max_request_size=MAX_IN_FLIGHT_BYTES,
            metrics_enabled=False,
        )
        try:
            self._drafts = {topic: [Draft() for _ in range(self._count_partitions(topic))] for topic in topics}
            link.require(topics, "write")
            self._compacted: set[str] = set()
            self.limits = {topic: self._study(topic) for topic in topics}
            self._batch_bytes = min(BATCH_BYTES, *self.limits.values())
        except BaseException:
            self.close()
            raise

    def _study(self, topic: str) -> int:
        """Note whether the topic is compacted, and return the bytes that it leaves for a message."""
        ceiling = self._experience.ceilings.get(topic, MAX_MESSAGE_BYTES)
        limit = min(self._link.message_limit(topic), ceiling)
        if topic in self._experience.compacted or self._link.is_compacted(topic):
            self._compacted.add(topic)
            limit -= envelope.MAX_ADDED_KEY_BYTES
        return limit - FRAMING_BYTES

    def _count_partitions(self, topic: str) -> int:
        brokers = self._link.cluster.brokers
        try:
            return len(self.producer.partitions_for(topic))
        except errors.KafkaTimeoutError:
            raise Disconnected(f"topic {topic} does not exist at {brokers}; check the name, or create it") from None
        except errors.KafkaError as error:
            raise Disconnected(f"cannot write to topic {topic} at {brokers}: {error}") from None

    def send(self, topic: str, outgoing: Outgoing) -> None:
        value, key, headers, partition_hint, _ = outgoing
        drafts = self._drafts[topic]
        partition = (partition_hint if key is None else key_hash(key)) % len(drafts)
        draft = drafts[partition]
        if topic in self._compacted:
            key = envelope.compaction_key(key, headers)
        encoded = record(len(draft.records), key, value, headers)
        if draft.records and draft.size + len(encoded) > self._batch_bytes:
            self._enqueue(topic, partition)
            self.producer.wake()
            self.send(topic, outgoing)
            return
        draft.records.append(encoded)
        draft.size += len(encoded)
        self._pending_bytes += len(encoded)
        if self._pending_bytes > self._in_flight.size:  # kafka-python has no limit
            self.confirm()

    def _enqueue(self, topic: str, partition: int) -> None:
        draft, self._drafts[topic][partition] = self._drafts[topic][partition], Draft()
        # The broker times a transaction from its first batch.
        if self._transactional_id and self._transaction_ends is None:
            self._transaction_ends = time.monotonic() + self._experience.transaction_s
        self._transaction_bytes += draft.size
        with failing_as(f"write to topic {topic}"):
            delivery = self.producer.enqueue(TopicPartition(topic, partition), draft.records)
        self._pending.append((delivery, topic, draft.size))

    def confirm(self) -> None:
        """Return only when the brokers hold everything sent. flush() would return normally after a failure."""
        started = time.monotonic()
        for topic, drafts in self._drafts.items():
            for partition, draft in enumerate(drafts):
                if draft.records:
                    self._enqueue(topic, partition)
            drafts += [Draft() for _ in range(len(drafts), self._count_partitions(topic))]
        self.producer.wake()
        largest = max((size for _, _, size in self._pending), default=0)
        for delivery, topic, size in self._pending:
            self._wait(delivery.wait, DELIVERY_TIMEOUT_S + largest / SLOWEST_BYTES_PER_S)
            if delivery.error:
                self._learn(topic, size, delivery.error)
                raise Disconnected(f"cannot write to topic {topic}: {delivery.error}")
        self._in_flight.learn(self._pending_bytes, time.monotonic() - started)
        self._pending, self._pending_bytes = [], 0

    def _learn(self, topic: str, size: int, error: Exception) -> None:
        """A topic's settings can change, and this user may not be allowed to see them."""
        if isinstance(error, errors.MessageSizeTooLargeError):
            self._experience.ceilings[topic] = size // 2 + FRAMING_BYTES
        # One batch's error fails all in its transaction, so the topic is taken from the text.
        self._experience.compacted.update(NEEDS_KEYS.findall(str(error)))

    def start_transactions(self) -> None:
        try:
            with failing_as(f"start transactions as {self._transactional_id}"):
                self.producer.init_transactions()
        except Disconnected:
            self._experience.transaction_s = TRANSACTION_S  # this broker may not allow a longer one
            raise

    def begin_transaction(self) -> None:
        self.producer.begin_transaction()

    def commit_transaction(self, offsets: dict[TopicPartition, OffsetAndMetadata], membership: Any) -> None:
        """The group refuses it if `membership` is that of a worker that has since been replaced."""
        outcome: futures.Future[None] = futures.Future()

        def commit() -> None:  # on a thread, since these calls have no timeout
            try:
                self.producer.send_offsets_to_transaction(offsets, membership)
                outcome.set_result(self.producer.commit_transaction())
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=commit, daemon=True).start()
        self._wait(lambda seconds: bool(futures.wait([outcome], seconds).done), DELIVERY_TIMEOUT_S)
        outcome.result()
        self._transaction_ends, self._transaction_bytes = None, 0

    def outgrew_transaction(self) -> bool:
        """Whether the open transaction ran out of time, with enough in it to account for that."""
        return self._overdue() and self._transaction_bytes > LEAST_IN_FLIGHT_BYTES

    def _overdue(self) -> bool:
        """Whether the open transaction has lasted so long that the broker aborts it."""
        return self._transaction_ends is not None and time.monotonic() > self._transaction_ends

    def _wait(self, finished: Callable[[float], bool], patience_s: float) -> None:
        """Time under a quota's throttle is not counted: starting again would only repeat work."""
        deadline = time.monotonic() + patience_s
        self._waiting()
        while not finished(TICK_S):
            self._waiting()
            deadline = max(deadline, self.producer.throttled_until() + patience_s)
            if time.monotonic() > deadline or not self._link.up():
                raise Disconnected(f"Kafka at {self._link.cluster.brokers} did not confirm a delivery")
            if self._overdue():
                raise Disconnected(f"a transaction took over {self._experience.transaction_s} seconds")

    def close(self) -> None:
        """Drop whatever is unconfirmed: it was never committed, so it will be made again."""
        self.producer.abandon()
