"""Reading a whole topic, outside any group's rebalances."""

from collections.abc import Callable
from contextlib import ExitStack, closing

from kafka import TopicPartition

from streampz.messages.protocol import Disconnected, Message
from streampz.stream.kafka.cluster import connect, failing_as
from streampz.stream.kafka.continuity import refuse_namesakes
from streampz.stream.kafka.internals.consumer import ResumingConsumer
from streampz.stream.kafka.link import Link
from streampz.stream.kafka.transport import MAX_POLL_MESSAGES, POLL_BYTES, POLL_MS, READER_CONFIG
from streampz.stream.settings import Cluster, check_topic

# A new partition must be found before a reader is taken to be idle.
CONFIG = READER_CONFIG | {"metadata_max_age_ms": 1000}


class TopicReader:
    """Starts from the beginning, or from `group`'s commit. `note` hears of messages lost unread."""

    def __init__(self, cluster: Cluster, topic: str, note: Callable[[str], None], group: str | None = None) -> None:
        check_topic(topic)
        self._topic, self._note = topic, note
        self._task = f"read topic {topic}" + (f" as group {group}" if group else "")
        with ExitStack() as stack, failing_as(self._task):
            self._link = stack.enter_context(closing(Link(cluster)))
            self._link.require([topic], "read")
            self._consumer = stack.enter_context(connect(ResumingConsumer, cluster, group_id=group, **CONFIG))
            partitions = [TopicPartition(topic, number) for number in self._consumer.partitions_for_topic(topic)]
            self._consumer.assign(partitions)
            self.ends: dict[TopicPartition, int] = self._consumer.end_offsets(partitions)
            self.close = stack.pop_all().close

    def caught_up(self) -> bool:
        """Whether all that the topic held when this reader began has been read."""
        return all((self._consumer.offset(partition) or 0) >= end for partition, end in self.ends.items())

    def drained(self) -> bool:
        """Whether nothing is left, even in a new partition or behind an unfinished transaction."""
        for partition in self._consumer.assignment():
            highwater = self._consumer.highwater(partition)
            if highwater is None:
                return False
            self.ends[partition] = max(highwater, self.ends.get(partition, 0))
        return self.caught_up()

    def poll(self) -> list[Message]:
        consumer = self._consumer
        refuse_namesakes(consumer)
        with failing_as(self._task):
            if added := consumer.known_partitions(self._topic) - consumer.assignment():
                consumer.assign([*consumer.assignment(), *added])
            messages, _ = consumer.read(POLL_MS, MAX_POLL_MESSAGES, POLL_BYTES)
        for partition, wanted, found in consumer.jumps():
            if found > wanted:
                self._note(f"Kafka deleted {found - wanted} unread messages of {self._topic}:{partition.partition}")
        if not messages:
            if not self._link.up():
                raise Disconnected(f"Kafka at {self._link.cluster.brokers} has stopped answering")
            if not consumer.known_partitions(self._topic):
                self._link.require([self._topic], "read")
        return messages

    def commit(self, offsets: dict[TopicPartition, int]) -> None:
        with failing_as("commit"):
            self._consumer.commit(self._consumer.stamped(offsets))
