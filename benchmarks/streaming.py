"""One worker on Apache Kafka: its rate per CPU second, latency, start and memory."""

import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

import msgpack
import numpy as np
import psutil
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition
from kafka import KafkaProducer

import streampz
from benchmarks import common
from streampz import profiles
from streampz.messages import wire
from streampz.stream.settings import Cluster
from streampz.stream.tools.feed import Parcel, feed, parcels
from tests.brokers import Broker, WorkerProcess, committed, wait_until

SURVEY, PARTITIONS, BATCH = "sdss_lrg", 4, 1000
MESSAGES_PER_S = 1000


def singles(rows: int) -> list[Parcel]:
    """One galaxy a message, in magnitudes and double precision, as a simple client sends them."""
    records = wire.to_records(common.table(SURVEY, rows=rows))
    return [(b"%d" % number, msgpack.packb(record), 1) for number, record in enumerate(records)]


def filled(kafka: Broker, messages: Iterable[Parcel]) -> tuple[str, int]:
    topic, messages = kafka.topic(PARTITIONS), list(messages)
    feed(messages, Cluster(kafka.address), topic, None, "none")
    return topic, len(messages)


def drain(kafka: Broker, pid: int, group: str, messages: int) -> tuple[float, float]:
    """A process's messages per CPU second from its first commit to its last, and its peak memory in MB."""
    process, samples = psutil.Process(pid), []
    deadline = time.monotonic() + 300
    with kafka.admin() as admin:
        while not samples or samples[-1][0] < messages:
            assert time.monotonic() < deadline, f"{group} did not finish"
            time.sleep(0.02)
            if done := committed(admin, group):
                samples.append((done, sum(process.cpu_times()[:2]), process.memory_info().rss))
    done, seconds, memory = np.array(samples).T
    return (done[-1] - done[0]) / (seconds[-1] - seconds[0]), memory.max() / 1e6


def worker_rate(kafka: Broker, model: Path, topic: str, messages: int) -> tuple[float, float]:
    output = kafka.topic(PARTITIONS)
    with WorkerProcess(model=model, brokers=kafka.address, input=topic, output=output, group=output) as worker:
        measured = drain(kafka, worker.process.pid, output, messages)
        assert worker.metric("streampz_dead_letters_total") == 0
        return measured


def relay_rate(kafka: Broker, client: str, topic: str, messages: int) -> float:
    output = kafka.topic(PARTITIONS)
    command = [sys.executable, "-m", "benchmarks.streaming_relay", client, kafka.address, topic, output, output]
    with subprocess.Popen(command, cwd=common.ROOT) as relay:
        try:
            return drain(kafka, relay.pid, output, messages)[0]
        finally:
            relay.kill()


def latencies_ms(kafka: Broker, model: Path, seconds: int, warm_up_s: int = 5) -> np.ndarray:
    """From the moment that each message was due to be produced until its result was read."""
    source, output, messages = (
        kafka.topic(PARTITIONS),
        kafka.topic(PARTITIONS),
        singles((warm_up_s + seconds) * MESSAGES_PER_S),
    )
    # librdkafka would send a request for each partition, and so measure the broker's backlog instead.
    producer = KafkaProducer(bootstrap_servers=kafka.address, linger_ms=2, metrics_enabled=False)
    consumer = Consumer({"bootstrap.servers": kafka.address, "group.id": "latency", "enable.auto.commit": False})
    consumer.assign([TopicPartition(output, number, OFFSET_BEGINNING) for number in range(PARTITIONS)])
    with WorkerProcess(model=model, brokers=kafka.address, input=source, output=output) as worker:
        wait_until(lambda: worker.ready().metric("streampz_assigned_partitions"), "partitions")
        due, read = time.monotonic() + np.arange(len(messages)) / MESSAGES_PER_S, np.zeros(len(messages))

        def produce() -> None:
            for (key, value, _), moment in zip(messages, due.tolist(), strict=True):
                time.sleep(max(0, moment - time.monotonic()))
                producer.send(source, value, key)
            producer.close()

        threading.Thread(target=produce, daemon=True).start()
        for _ in messages:
            number = int(consumer.poll(60).key())
            read[number] = time.monotonic()
    consumer.close()
    assert read.all()
    return 1000 * (read - due)[warm_up_s * MESSAGES_PER_S :]


def start_seconds(kafka: Broker, model: Path) -> tuple[float, float]:
    """From launch until the model is warm, and until the worker is connected too."""
    options = {"model": model, "brokers": kafka.address, "input": kafka.topic(), "output": kafka.topic()}
    launched = time.time()
    with WorkerProcess(**options) as worker:
        wait_until(lambda: worker.events("ready"), "the worker")
        warm, ready = (datetime.fromisoformat(worker.events(name)[0]["time"]) for name in ("serving model", "ready"))
        return warm.timestamp() - launched, ready.timestamp() - launched


def run(quick: bool = False) -> list[common.Row]:
    path = common.model(SURVEY)
    model, table = streampz.load(path), common.table(SURVEY, rows=100_000)
    galaxies, rows, peaks = profiles.extract(table, model.bands), [], []
    rounds = range(1 if quick else 3)  # each side of a ratio is the mean of as many runs, taken in turn
    copies = 5 if quick else 20

    def in_memory_rate() -> float:
        seconds = common.seconds(lambda: [len(model.predict(table)) for _ in range(copies)], repeats=1)
        return copies * len(galaxies) / seconds

    model.warm()
    with tempfile.TemporaryDirectory() as folder, Broker(folder) as kafka:
        for form, target in ("typed", 0.7), ("lists", 0.75):
            topic = filled(kafka, parcels([galaxies] * copies, BATCH, form == "typed"))
            measured = [(*worker_rate(kafka, path, *topic), in_memory_rate()) for _ in rounds]
            rate, _, peer = np.mean(measured, axis=0)
            name, rate = f"batches of {BATCH}, {form}", rate * BATCH
            rows.append(common.row(name, rate, "galaxies/CPU s", peer="in memory", ratio=rate / peer, at_least=target))
            peaks += [peak for _, peak, _ in measured]

        topic = filled(kafka, singles(40_000 if quick else 150_000))
        measured = [(*worker_rate(kafka, path, *topic), relay_rate(kafka, "kafka-python", *topic)) for _ in rounds]
        rate, _, relay = np.mean(measured, axis=0)
        peaks += [peak for _, peak, _ in measured]
        native = relay_rate(kafka, "confluent-kafka", *topic)
        name, unit = "one galaxy a message", "galaxies/CPU s"
        rows += [
            common.row(name, rate, unit, peer="kafka-python relay", ratio=rate / relay, at_least=0.7),
            common.row(name, rate, unit, peer="confluent-kafka relay", ratio=rate / native),
            common.row("kafka-python relay", relay, "messages/CPU s"),
            common.row("confluent-kafka relay", native, "messages/CPU s"),
        ]

        median, slow = np.percentile(latencies_ms(kafka, path, 3 if quick else 20), [50, 99])
        warm, ready = np.median([start_seconds(kafka, path) for _ in range(1 if quick else 3)], axis=0)
    return [
        *rows,
        common.row(f"latency at {MESSAGES_PER_S} messages/s, median", median, "ms"),
        common.row(f"latency at {MESSAGES_PER_S} messages/s, p99", slow, "ms", at_most=25),
        common.row("start to a warm model", warm, "s", at_most=2),
        common.row("start to ready", ready, "s"),
        common.row("peak memory under load", max(peaks), "MB", at_most=400),
    ]


if __name__ == "__main__":
    common.main(run)
