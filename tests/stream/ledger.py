"""A load of numbered messages, and an audit of what became of each. Both use librdkafka, not our client."""

import signal
import threading
import time
from collections import Counter

import confluent_kafka
import msgpack
from confluent_kafka import Consumer, Producer, TopicPartition
from kafka import KafkaConsumer
from kafka import TopicPartition as Partition

from tests.brokers import WorkerProcess, committed, wait_until
from tests.stream.support import batch, galaxy

POISON = b"\xc1"
QUIET = {"log_level": 0, "reconnect.backoff.max.ms": 500}


def contents(number):
    """Mostly single galaxies, with some batches and some poison."""
    if number % 50 == 49:
        return POISON
    return batch(3, id=[number] * 3) if number % 10 == 0 else galaxy(id=number)


def read_committed(address, topics):
    """Yield every committed record now on the topics."""
    config = {"bootstrap.servers": address, "group.id": "audit", "enable.auto.commit": False, "fetch.wait.max.ms": 50}
    consumer = Consumer(config | QUIET | {"enable.partition.eof": True, "isolation.level": "read_committed"})
    try:
        known = consumer.list_topics(timeout=60).topics
        unread = {(topic, number) for topic in topics for number in known[topic].partitions}
        consumer.assign([TopicPartition(*partition, confluent_kafka.OFFSET_BEGINNING) for partition in unread])
        deadline = time.monotonic() + 600
        while unread:
            assert time.monotonic() < deadline, f"could not finish reading {unread}"
            for record in consumer.consume(500, 0.1):
                if record.error() is None:
                    yield record
                elif record.error().code() == confluent_kafka.KafkaError._PARTITION_EOF:
                    unread.discard((record.topic(), record.partition()))
    finally:
        consumer.close()


class Pipeline:
    """Fresh topics, a steady load on the input, and workers in one group. Use it in a `with` block."""

    def __init__(
        self, source, model_path, exactly_once=False, sink=None, replicas=1, rate=200, messages=200_000, **options
    ):
        self.source, self.sink, self.exactly_once, self.rate = source, sink or source, exactly_once, rate
        self.messages = messages
        self._input_shape = 4, replicas
        self.input = source.topic(*self._input_shape)
        self.output, self.letters = self.sink.topic(3, replicas), self.sink.topic(1, replicas)
        self.options = {"model": model_path, "brokers": source.bootstrap, "session_timeout": 4, "connect_timeout": 20}
        self.options |= {"input": self.input, "output": self.output, "dead_letter": self.letters} | options
        self.options |= {"exactly_once": True} if exactly_once else {}
        self.options |= {"output_brokers": sink.bootstrap} if sink else {}
        self.workers, self.sent, self._failures = [], 0, []
        self._done = threading.Event()
        self._in_former_topics = 0

    def __enter__(self):
        self._start_load()
        return self

    def _start_load(self):
        self._done.clear()
        self._loader = threading.Thread(target=self._load, daemon=True)
        self._loader.start()

    def __exit__(self, *failure):
        self._done.set()
        for worker in self.workers:
            worker.__exit__(*failure)

    def contents(self, number):
        return contents(number)

    def _load(self):
        producer = Producer(
            {"bootstrap.servers": self.source.bootstrap, "enable.idempotence": True, "message.timeout.ms": 600_000}
            | QUIET
        )
        started = time.monotonic() - self.sent / self.rate
        while self.sent < self.messages and not self._done.wait(started + self.sent / self.rate - time.monotonic()):
            for _ in range(10):
                producer.produce(self.input, self.contents(self.sent), b"%d" % self.sent, on_delivery=self._delivered)
                self.sent += 1
            producer.poll(0)
        self._failures += ["unsent"] * producer.flush(120)

    def _delivered(self, error, _):
        self._failures += [error] if error else []

    def add_worker(self, **options):
        self.workers.append(WorkerProcess(**self.options | options))
        return self.workers[-1]

    @staticmethod
    def serving(worker, messages=20):
        """Wait until a worker has answered more messages."""
        before = worker.metric("streampz_messages_total")
        wait_until(lambda: worker.metric("streampz_messages_total") >= before + messages, "more answers", 180)
        return worker

    def catch_up(self):
        """Wait until, in every partition, a message that is sent from now on has been committed."""
        group = f"streampz.{self.output}"
        with KafkaConsumer(bootstrap_servers=self.source.bootstrap) as consumer:
            ends = consumer.end_offsets([Partition(self.input, n) for n in consumer.partitions_for_topic(self.input)])

        def passed():
            commits = admin.list_group_offsets(group)[group]
            return all(part in commits and commits[part].offset > end for part, end in ends.items())

        with self.source.admin() as admin:
            wait_until(passed, "every partition's commit", 180)

    def _answers(self):
        counts = Counter()
        for record in read_committed(self.sink.bootstrap, [self.output, self.letters]):
            number = int(record.key())
            counts[number] += 1
            if record.topic() == self.letters:
                assert record.value() == self.contents(number) == POISON
            else:
                assert msgpack.unpackb(record.value())["id"] == msgpack.unpackb(self.contents(number))["id"]
        return counts

    def _drain(self):
        self._done.set()
        self._loader.join()
        assert not self._failures and self.sent > 0

        def finished():
            with self.source.admin() as admin:
                return committed(admin, f"streampz.{self.output}") == self.sent - self._in_former_topics

        wait_until(finished, "every message to be committed", 240)

    def recreate_input(self, worker):
        """Once all is answered, replace the input with a longer topic while the worker is stopped."""
        self._drain()
        worker.process.send_signal(signal.SIGSTOP)
        self.source.recreate(self.input, *self._input_shape)
        self._in_former_topics = self.sent
        self._start_load()
        wait_until(lambda: self.sent >= 3 * self._in_former_topics, "the new topic to outgrow the old", 240)
        worker.process.send_signal(signal.SIGCONT)

    def settle(self):
        """Stop the load, let the workers finish, and count the answers to each message."""
        self._drain()
        for worker in self.workers:
            assert worker.process.poll() is not None or worker.stop() == 0
        wait_until(self._stable, "a killed worker's transaction to be aborted")
        return self._answers()

    def _stable(self):
        """Whether no open transaction hides the answers behind it from a reader."""
        ends = []
        for level in ("read_committed", "read_uncommitted"):
            with KafkaConsumer(bootstrap_servers=self.sink.bootstrap, isolation_level=level) as consumer:
                topics = (self.output, self.letters)
                ends.append(
                    consumer.end_offsets([Partition(t, n) for t in topics for n in consumer.partitions_for_topic(t)])
                )
        return ends[0] == ends[1]

    def audit(self):
        """Check that every message is answered, and return the number of repeats."""
        counts = self.settle()
        assert sorted(counts) == list(range(self.sent)), f"lost {sorted(set(range(self.sent)) - set(counts))[:20]}"
        repeats = counts.total() - self.sent
        assert not (self.exactly_once and repeats), f"{repeats} repeats"
        return repeats
