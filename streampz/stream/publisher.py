"""Sending with a bound on what is in flight, and proof of each delivery."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from kafka import KafkaProducer, errors

from streampz.stream import envelope
from streampz.stream.cluster import Link, connect, failing_as
from streampz.stream.protocol import Disconnected, Outgoing
from streampz.stream.settings import Compression

DELIVERY_TIMEOUT_S = 20
MAX_MESSAGE_BYTES = 16 << 20
MAX_IN_FLIGHT_BYTES = 8 << 20
BATCH_BYTES = 256 << 10
# Kafka's framing of a record, and the worst growth of incompressible bytes under compression.
FRAMING_BYTES = 128
# What kafka-python holds for each pending record, so that tiny ones are bounded too.
PENDING_BYTES = 1024


class Publisher:
    """A producer for some topics. `ceilings` remembers sizes that brokers refused, across connections."""

    def __init__(
        self,
        link: Link,
        topics: Sequence[str],
        compression: Compression = "none",
        transactional_id: str | None = None,
        ceilings: dict[str, int] | None = None,
    ) -> None:
        self._link, self._ceilings = link, {} if ceilings is None else ceilings
        self._pending: list[tuple[Any, str, Outgoing]] = []
        self._pending_bytes = 0
        self.producer = connect(
            KafkaProducer,
            link.cluster,
            acks="all",
            enable_idempotence=True,
            transactional_id=transactional_id,
            transaction_timeout_ms=DELIVERY_TIMEOUT_S * 1000,
            compression_type=None if compression == "none" else compression,
            delivery_timeout_ms=DELIVERY_TIMEOUT_S * 1000,
            max_block_ms=int(link.cluster.connect_timeout * 1000),
            max_request_size=MAX_MESSAGE_BYTES + FRAMING_BYTES,
            batch_size=min([BATCH_BYTES, *self._ceilings.values(), *map(link.message_limit, topics)]),
            linger_ms=1000,  # `confirm` sends at once; until then, records gather into few requests
            metrics_enabled=False,
        )
        try:
            self._partitions = {topic: self._count_partitions(topic) for topic in topics}
            self.limits = {
                topic: min(link.message_limit(topic), self._ceilings.get(topic, MAX_MESSAGE_BYTES)) - FRAMING_BYTES
                for topic in topics
            }
        except BaseException:
            self.close()
            raise

    def _count_partitions(self, topic: str) -> int:
        brokers = self._link.cluster.brokers
        try:
            return len(self.producer.partitions_for(topic))
        except errors.KafkaTimeoutError:
            raise Disconnected(f"topic {topic} does not exist at {brokers}; check the name, or create it") from None
        except errors.KafkaError as error:
            raise Disconnected(f"cannot write to topic {topic} at {brokers}: {error}") from None

    def send(self, topic: str, outgoing: Outgoing) -> None:
        value, key, headers, lane, _ = outgoing
        partition = lane % self._partitions[topic] if key is None else None
        try:
            self._pending.append((self.producer.send(topic, value, key, headers, partition), topic, outgoing))
        except errors.KafkaError as error:
            raise Disconnected(f"cannot write to topic {topic}: {error}") from error
        self._pending_bytes += len(value or b"") + PENDING_BYTES
        if self._pending_bytes > MAX_IN_FLIGHT_BYTES:  # kafka-python itself would queue without limit
            self.confirm()

    def confirm(self) -> None:
        """Return only when the brokers hold everything sent: flush() alone returns normally after a failure."""
        deadline = time.monotonic() + DELIVERY_TIMEOUT_S
        while not self._flushed():
            if time.monotonic() > deadline or not self._link.up():
                raise Disconnected(f"Kafka at {self._link.cluster.brokers} did not confirm a delivery")
        pending, self._pending, self._pending_bytes = self._pending, [], 0
        for future, topic, outgoing in pending:
            if not future.succeeded():
                self._await(future, topic, outgoing)

    def _flushed(self) -> bool:
        with suppress(errors.KafkaTimeoutError):
            self.producer.flush(0.5)
            return True
        return False

    def _await(self, future: Any, topic: str, outgoing: Outgoing) -> None:
        with failing_as(f"write to topic {topic}"):
            try:
                future.get(DELIVERY_TIMEOUT_S)
            except errors.MessageSizeTooLargeError:
                self._ceilings[topic] = envelope.size(*outgoing[:3]) // 2 + FRAMING_BYTES
                raise

    def close(self) -> None:
        """Drop whatever is unconfirmed: it was never committed, so it will be made again."""
        # close() gives up before stopping its thread if its own flush times out.
        self.producer._sender.force_close()
        with suppress(errors.KafkaError):
            self.producer.close(timeout=1)
