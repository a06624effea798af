"""What a cluster says of itself and its topics, and whether it still answers."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource

from streampz.messages.protocol import Disconnected
from streampz.stream.kafka.cluster import connect, failing_as
from streampz.stream.settings import Cluster

PING_INTERVAL_S, SILENCE_S = 1, 8
LOOK_AGAIN_S = 0.2
KAFKA_DEFAULT_MESSAGE_BYTES = 1_048_588


class Link:
    """Asks a cluster about its topics, and keeps asking in the background whether it is there."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._admin = connect(KafkaAdminClient, cluster)
        self._closed = threading.Event()
        try:
            self._admin.describe_topics([])
        except errors.KafkaError as error:
            self._admin.close()
            raise Disconnected(
                f"Kafka answers at {cluster.brokers}, but not at the address that it advertises ({error}); "
                "check the broker's advertised.listeners"
            ) from None
        self._answered = time.monotonic()
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        while not self._closed.wait(PING_INTERVAL_S):
            with suppress(Exception):
                self._admin.describe_topics([])
                self._answered = time.monotonic()

    def up(self) -> bool:
        return time.monotonic() - self._answered < SILENCE_S

    def same_cluster(self, other: "Link") -> bool:
        """By the clusters' ids, since one cluster has many addresses."""
        with failing_as("ask for a cluster's id"):
            own, others = (link._admin.describe_cluster()["cluster_id"] for link in (self, other))
        return bool(own) and own == others

    def require(self, topics: Sequence[str], use: Literal["read", "write"]) -> None:
        """Wait briefly for topics to exist. Creating one would hide a typing error."""
        brokers, deadline = self.cluster.brokers, time.monotonic() + self.cluster.connect_timeout
        while True:
            with failing_as(f"look up topics at {brokers}"):
                described = self._admin.describe_topics(topics)
            forbidden = ", ".join(topic["name"] for topic in described if _forbids(topic, use))
            names = ", ".join(topic["name"] for topic in described if topic["error_code"])
            if forbidden:
                raise Disconnected(f"this user may not {use} topic {forbidden} at {brokers}; check its ACLs")
            if not names:
                return
            if time.monotonic() > deadline:
                raise Disconnected(f"topic {names} does not exist at {brokers}; check the name, or create it")
            time.sleep(LOOK_AGAIN_S)

    def message_limit(self, topic: str) -> int:
        """The topic's max.message.bytes, or Kafka's default where this user may not see it."""
        return int(self._setting(topic, "max.message.bytes") or KAFKA_DEFAULT_MESSAGE_BYTES)

    def is_compacted(self, topic: str) -> bool:
        return "compact" in self._setting(topic, "cleanup.policy")

    def _setting(self, topic: str, name: str) -> str:
        with failing_as(f"read the settings of topic {topic}"):
            described = self._admin.describe_configs([ConfigResource("topic", topic, [name])], config_filter="all")
        return described["topic"][topic].get(name, {}).get("value") or ""

    def close(self) -> None:
        self._closed.set()
        self._admin.close()


def _forbids(topic: dict[str, Any], use: str) -> bool:
    """Some brokers do not say what a user may do, and then it is found out by trying."""
    if topic["error_code"]:
        return bool(topic["error_code"] == errors.TopicAuthorizationFailedError.errno)
    allowed = topic.get("authorized_operations") or []
    return bool(allowed) and use.upper() not in allowed
