"""What is waiting for a group, by the brokers' own offsets and apart from the worker's loop."""

import logging
import math
import threading
import time
from collections import Counter
from contextlib import closing
from typing import Any

from kafka import KafkaAdminClient, TopicPartition
from kafka.errors import UnknownTopicOrPartitionError
from kafka.protocol.consumer import OffsetSpec

from streampz.stream.kafka.cluster import connect
from streampz.stream.kafka.internals.consumer import Offsets, other_topic
from streampz.stream.kafka.internals.fetcher import id_text
from streampz.stream.settings import Cluster, Route

log = logging.getLogger(__name__)

INTERVAL_S, STALE_S = 5, 30
RETRY_S, WARNING_INTERVAL_S = 1, 300
NO_LEADER, NO_SUCH_TOPIC = -1, UnknownTopicOrPartitionError.errno


class Backlog:
    """Measured in the background. `missing` holds the named inputs that do not exist."""

    def __init__(self, cluster: Cluster, route: Route) -> None:
        self._cluster, self._route = cluster, route
        self.missing: set[str] = set()
        self._ends: Offsets = {}
        self._commits: Offsets = {}
        self._waiting: dict[TopicPartition, int] = {}
        self._complete = False
        self._measured = -math.inf
        self._waiting_since: float | None = None
        self._closed = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._watch, name="backlog", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def end(self, partition: TopicPartition) -> int | None:
        return self._ends.get(partition) if self._fresh() else None

    def messages(self) -> float:
        """The messages past the group's commits, or NaN if that is not known."""
        return sum(self._waiting.values()) if self._complete and self._fresh() else math.nan

    def stalled_seconds(self) -> float:
        """How long input has waited with nothing committed, counting on through an outage."""
        if (since := self._waiting_since) is not None:
            return time.monotonic() - since
        return 0 if self._complete and self._fresh() else math.nan

    def _fresh(self) -> bool:
        return time.monotonic() - self._measured < STALE_S

    def _watch(self) -> None:
        quiet_until = time.monotonic() + STALE_S
        while not self._closed.is_set():
            try:
                with closing(connect(KafkaAdminClient, self._cluster)) as admin:
                    self._measure(admin)
                    while not self._closed.wait(INTERVAL_S):
                        self._measure(admin)
            except Exception as error:  # whatever it was, a new client may mend it
                if not self._fresh() and time.monotonic() > quiet_until:
                    quiet_until = time.monotonic() + WARNING_INTERVAL_S
                    log.warning("backlog unknown", extra={"error": str(error)})
                self._closed.wait(RETRY_S)

    def _measure(self, admin: KafkaAdminClient) -> None:
        topics = self._input_topics(admin)
        led, leaderless = _partitions(topics)
        commits = self._group_commits(admin, topics)  # first, so that none is ahead of its end
        ends = _offsets(admin, led, OffsetSpec.LATEST)
        unread = [part for part, end in ends.items() if not 0 <= commits.get(part, -1) <= end]
        places = commits | _offsets(admin, unread, OffsetSpec.EARLIEST)
        waiting = {part: max(0, end - places[part]) for part, end in ends.items()}
        # These cannot be asked, and keep what was last known to wait there.
        waiting |= {part: self._waiting.get(part, 0) for part in leaderless}
        self._time_stall(any(waiting.values()), commits)
        self._commits, self._ends, self._waiting = commits, ends, waiting
        self._complete = not leaderless and not any(topic["error_code"] for topic in topics)
        self._measured = time.monotonic()

    def _time_stall(self, input_waits: bool, commits: Offsets) -> None:
        new_commits = commits.items() - self._commits.items()
        if not input_waits:
            self._waiting_since = None
        elif new_commits or self._waiting_since is None:
            self._waiting_since = time.monotonic()

    def _input_topics(self, admin: KafkaAdminClient) -> list[dict[str, Any]]:
        described = admin.describe_topics(self._route.inputs or None)
        topics = [topic for topic in described if self._route.reads(topic["name"])]
        existing = {topic["name"] for topic in topics if topic["error_code"] != NO_SUCH_TOPIC}
        self._notice_deletions(existing)
        return [topic for topic in topics if not topic.get("is_internal")]

    def _group_commits(self, admin: KafkaAdminClient, topics: list[dict[str, Any]]) -> Offsets:
        ids = {topic["name"]: id_text(topic.get("topic_id")) for topic in topics}
        group = self._route.consumer_group
        return {
            partition: commit.offset
            for partition, commit in admin.list_group_offsets(group)[group].items()
            if partition.topic in ids and not other_topic(commit, ids[partition.topic])
        }

    def _notice_deletions(self, existing: set[str]) -> None:
        """A pattern's topics come and go, and matter only if they go unread."""
        missing = set(self._route.inputs) - existing
        unread: Counter[str] = Counter()
        for partition, messages in self._waiting.items():
            if messages and partition.topic not in existing:
                unread[partition.topic] += messages
        for topic in (missing - self.missing) | unread.keys():
            log.error("input topic deleted", extra={"topic": topic, "last_backlog": unread[topic]})
        self.missing = missing


def _partitions(topics: list[dict[str, Any]]) -> tuple[list[TopicPartition], list[TopicPartition]]:
    """Those that have a leader, and those that have none."""
    led: list[TopicPartition] = []
    leaderless: list[TopicPartition] = []
    for topic in topics:
        for partition in topic["partitions"]:
            kind = leaderless if partition["leader_id"] == NO_LEADER else led
            kind.append(TopicPartition(topic["name"], partition["partition_index"]))
    return led, leaderless


def _offsets(admin: KafkaAdminClient, partitions: list[TopicPartition], which: OffsetSpec) -> Offsets:
    found = admin.list_partition_offsets(dict.fromkeys(partitions, which), "read_committed")
    return {partition: answer.offset for partition, answer in found.items()}
