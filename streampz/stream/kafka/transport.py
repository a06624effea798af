"""The worker's transport on Kafka. An offset is committed only after every answer before it is confirmed."""

import logging
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from kafka import TopicPartition
from kafka.errors import CommitFailedError, RebalanceInProgressError

from streampz.messages.protocol import Disconnected, Message, Outgoing
from streampz.stream.kafka.backlog import Backlog
from streampz.stream.kafka.cluster import REQUEST_TIMEOUT_S, failing_as
from streampz.stream.kafka.continuity import Continuity, refuse_namesakes
from streampz.stream.kafka.internals.consumer import ResumingConsumer
from streampz.stream.kafka.link import Link
from streampz.stream.kafka.membership import Membership
from streampz.stream.kafka.pace import Pace
from streampz.stream.kafka.publisher import TRANSACTION_S, Experience, Publisher
from streampz.stream.settings import Cluster, Route

log = logging.getLogger(__name__)

POLL_MS = 250
MAX_POLL_MESSAGES = 4096
FETCH_BYTES = 8 << 20
ALERT_FETCH_BYTES = 16 << 20  # Rubin's alerts are so large that a commit would otherwise follow every few dozen
FIRST_POLL_BYTES = 4 << 10
POLL_FETCHES = 2  # the next fetch is sent only when a poll has drained the last
POLL_BYTES = POLL_FETCHES * FETCH_BYTES
POLL_S = TRANSACTION_S / 4  # for answering and committing one poll
READER_CONFIG = {
    "enable_auto_commit": False,
    "auto_offset_reset": "earliest",
    "isolation_level": "read_committed",
    "fetch_max_wait_ms": POLL_MS,
    "fetch_max_bytes": FETCH_BYTES,
    "max_partition_fetch_bytes": FETCH_BYTES,
    "metadata_max_age_ms": 10_000,
    "metrics_enabled": False,
}


def reader_config(fetch_bytes: int) -> dict[str, Any]:
    return READER_CONFIG | {"fetch_max_bytes": fetch_bytes, "max_partition_fetch_bytes": fetch_bytes}


class History:
    """What a worker keeps from one connection to the next."""

    def __init__(self, source: Cluster, route: Route, fetch_bytes: int) -> None:
        self.experience = Experience()
        self.continuity = Continuity()
        self.backlog = Backlog(source, route)
        self.pace = Pace(FIRST_POLL_BYTES, POLL_S, 1, POLL_FETCHES * fetch_bytes)


class KafkaTransport:
    def __init__(
        self,
        route: Route,
        history: History,
        consumer: ResumingConsumer,
        publisher: Publisher,
        source: Link,
        sink: Link,
        stack: ExitStack,
    ) -> None:
        self._route, self._history = route, history
        self._consumer, self._publisher = consumer, publisher
        self._source, self._sink = source, sink
        self._stack = stack
        self._topics = {False: route.output, True: route.letters}  # by whether an answer is dead
        self._membership = Membership(consumer, source.cluster, route)
        self._offsets: dict[TopicPartition, int] = {}
        self._polled_messages = self._polled_bytes = 0

    def healthy(self) -> bool:
        return self._answering() and self._membership.held() and not self._history.backlog.missing

    def _answering(self) -> bool:
        return self._source.up() and self._sink.up()

    def limit(self, dead: bool) -> int:
        return self._publisher.limits[self._topics[dead]]

    def topic_id(self, topic: str) -> str:
        return self._consumer.topic_ids.get(topic, "")

    def lag(self) -> dict[tuple[str, int], int | None]:
        with failing_as("measure lag"):
            return {partition: self._lag(partition) for partition in self._consumer.assignment()}

    def _lag(self, partition: TopicPartition) -> int | None:
        """The end that a fetch reported goes stale once fetches fail, so the backlog's is needed."""
        end = self._history.backlog.end(partition)
        offset = self._consumer.offset(partition)
        if end is None or offset is None:
            return None
        return max(end, offset, self._consumer.highwater(partition) or 0) - offset

    def poll(self) -> Sequence[Message]:
        consumer, history = self._consumer, self._history
        refuse_namesakes(consumer)
        with failing_as(f"read the input as group {self._route.consumer_group}"):
            messages, size = consumer.read(POLL_MS, MAX_POLL_MESSAGES, history.pace.size)
            self._polled_messages, self._polled_bytes = len(messages), size
            self._offsets = consumer.uncommitted()
            history.continuity.check(consumer)
            if not messages and not self._answering():
                raise Disconnected("Kafka has stopped answering")
            self._membership.check(busy=bool(messages))
            if not messages:
                self._commit_gaps()
        return messages

    def _commit_gaps(self) -> None:
        """Offsets also move past transactions' markers and lost input, which would look like a backlog."""
        if self._offsets and self._membership.stable:
            refuse_namesakes(self._consumer)
            # Nothing was answered, so a rebalance that refuses this repeats nothing.
            with suppress(CommitFailedError, RebalanceInProgressError):
                self._commit()

    def deliver(self, outgoing: Iterable[Outgoing]) -> None:
        started = time.monotonic()
        try:
            with failing_as("commit"):
                self._deliver(outgoing)
        except Disconnected:
            self._ease()
            raise
        self._history.pace.learn(self._polled_bytes, time.monotonic() - started)

    def _deliver(self, outgoing: Iterable[Outgoing]) -> None:
        publisher, topics = self._publisher, self._topics
        if self._route.exactly_once:
            publisher.begin_transaction()
        for answer in outgoing:
            publisher.send(topics[answer.dead], answer)
        publisher.confirm()
        if self._route.exactly_once:
            commits = self._consumer.stamped(self._offsets)
            publisher.commit_transaction(commits, self._membership.current)
            self._consumer.note_commit(self._offsets)
        else:
            self._commit()

    def _commit(self) -> None:
        commits = self._consumer.stamped(self._offsets)
        self._consumer.commit(commits, timeout_ms=REQUEST_TIMEOUT_S * 1000)
        self._consumer.note_commit(self._offsets)

    def _ease(self) -> None:
        """After a failure take less at once. A lone message gets a longer transaction instead."""
        self._history.pace.failed(self._polled_bytes)
        if self._polled_messages == 1 and self._publisher.outgrew_transaction():
            seconds = self._history.experience.lengthen_transactions()
            advice = "one message is slow to answer; send smaller batches, or a smaller --pdf"
            log.warning("longer transactions", extra={"seconds": seconds, "advice": advice})

    def close(self) -> None:
        with suppress(Exception):
            self._stack.close()
