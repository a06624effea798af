"""One worker on full-size Rubin alerts and a large host index, beside a consumer that only fetches them."""

import json
import struct
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from io import BytesIO
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

import fastavro
import msgpack
import numpy as np
from kafka import KafkaConsumer

from benchmarks import common
from benchmarks.common import Row, row
from streampz import hosts, profiles
from streampz._util.memory import keep_freed_memory
from streampz.alerts import AlertDecoder
from streampz.hosts.shapes import Ellipses
from streampz.messages.protocol import Message
from streampz.photometry import Galaxies
from streampz.stream.kafka.transport import ALERT_FETCH_BYTES, reader_config
from tests.brokers import Broker, WorkerProcess

GALAXIES_PER_DEG2 = 50 * 3600  # About what ten years of Rubin detect.
CHUNK_ROWS = 200_000
PARTITIONS = 8
SCHEMA_ID = 1101
WARM_SHARE = 0.1


def positions(rng: np.random.Generator, count: int, index_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Uniform over a square field that straddles RA 0."""
    ra, dec = np.sqrt(index_rows / GALAXIES_PER_DEG2) * rng.uniform(-0.5, 0.5, (2, count))
    return ra % 360, dec


def catalogue(rows: int) -> Iterator[hosts.Sources]:
    """DC2's photometry, repeated, at random positions with log-normal sizes."""
    rng = np.random.default_rng(0)
    photometry = profiles.extract(common.table("dc2", rows=CHUNK_ROWS), tuple("ugrizy")).photometry
    for start in range(0, rows, CHUNK_ROWS):
        major = rng.lognormal(np.log(0.5), 0.7, CHUNK_ROWS)
        ellipses = Ellipses(major, major * rng.uniform(0.2, 1, CHUNK_ROWS), rng.uniform(0, 180, CHUNK_ROWS))
        galaxies = Galaxies(start + np.arange(CHUNK_ROWS), photometry)
        yield hosts.Sources(galaxies, *positions(rng, CHUNK_ROWS, rows), ellipses)


def real_alerts() -> tuple[str, list[tuple[bytes, bytes, bytes]]]:
    """The samples' schema, and each message with the bytes of its right ascension and declination."""
    with next((common.data() / "alerts" / "rubin").glob("*.avro")).open("rb") as file:
        reader, found = fastavro.reader(file), []
        for alert in reader:
            fastavro.schemaless_writer(stream := BytesIO(), reader.writer_schema, alert)
            ra, dec = (struct.pack("<d", alert["diaSource"][name]) for name in ("ra", "dec"))
            found.append((SCHEMA_ID.to_bytes(5) + stream.getvalue(), ra, dec))
        return reader.metadata["avro.schema"], found


def moved(samples: list[tuple[bytes, bytes, bytes]], count: int, index_rows: int) -> Iterator[bytes]:
    """The samples in turn, each at a new place in the index's field."""
    for n, (to_ra, to_dec) in enumerate(zip(*positions(np.random.default_rng(1), count, index_rows), strict=True)):
        value, ra, dec = samples[n % len(samples)]
        yield value.replace(ra, struct.pack("<d", to_ra), 1).replace(dec, struct.pack("<d", to_dec), 1)


def rate(seconds: list[float]) -> float:
    """Messages a second, from when each was done. The first tenth covers joining the group."""
    timed = sorted(seconds)[int(WARM_SHARE * len(seconds)) :]
    return (len(timed) - 1) / (timed[-1] - timed[0])


def fetch_rate(address: str, topic: str, count: int, tuned: bool) -> float:
    """A consumer with kafka-python's defaults, or `tuned` with the worker's own fetch and allocator settings."""
    config = reader_config(ALERT_FETCH_BYTES) if tuned else {"auto_offset_reset": "earliest"}
    if tuned:
        keep_freed_memory()
    done: list[float] = []
    deadline = time.monotonic() + 120
    with KafkaConsumer(topic, bootstrap_servers=address, group_id=uuid.uuid4().hex, **config) as consumer:
        while len(done) < count:
            assert time.monotonic() < deadline, "the consumer stalled"
            polled = sum(map(len, consumer.poll(250).values()))
            done += [time.monotonic()] * polled
    return rate(done)


def apart(work: Callable[..., float], *arguments: object) -> float:
    """Run in a fresh process, as the worker is."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def worker_rate(kafka: Broker, count: int, **options: Any) -> tuple[float, float, float, float]:
    """Alerts a second and a CPU second, the peak of its own memory in MB, and the share given a redshift."""
    output, own_kb, deadline = kafka.topic(), 0, time.monotonic() + 180
    with WorkerProcess(brokers=kafka.address, output=output, format="rubin", **options) as worker:
        worker.ready()
        cpu_s, answered = worker.metric("process_cpu_seconds_total"), worker.metric("streampz_galaxies_total")
        while True:
            assert time.monotonic() < deadline, "the worker stalled"
            # Anonymous pages only: the index's belong to the page cache, which the kernel reclaims.
            status = Path(f"/proc/{worker.process.pid}/status").read_text()
            own_kb = max(own_kb, int(status.partition("RssAnon:")[2].split()[0]))
            if worker.metric("streampz_galaxies_total") >= count:
                break
            time.sleep(0.5)
        per_cpu_s = (count - answered) / (worker.metric("process_cpu_seconds_total") - cpu_s)
        results = kafka.consume(output, count)
    assert len(results) == count
    estimated = np.mean([msgpack.unpackb(result.value)["z_mode"] is not None for result in results])
    return rate([result.timestamp / 1000 for result in results]), per_cpu_s, own_kb / 1000, float(estimated)


def decoding(schema: str, values: list[bytes], options: dict[str, str]) -> Row:
    decoder, parsed = AlertDecoder("rubin", **options), fastavro.parse_schema(json.loads(schema))
    ours = common.seconds(lambda: [decoder.decode(Message(value)) for value in values * 1000], 1) / 1000
    whole = common.seconds(lambda: [fastavro.schemaless_reader(BytesIO(value[5:]), parsed) for value in values], 3)
    return row("decode Rubin alerts", len(values) / ours, "alerts/s", peer="fastavro, whole", ratio=whole / ours)


def run(quick: bool = False) -> list[Row]:
    index_rows, count, rounds = (CHUNK_ROWS, 700, 1) if quick else (10_000_000, 10_000, 3)
    model, (schema, samples) = common.model("dc2"), real_alerts()
    with tempfile.TemporaryDirectory() as name, Broker(Path(name, "kafka")) as kafka:
        (schema_file := Path(name, f"{SCHEMA_ID}.avsc")).write_text(schema)
        options = {"schema": str(schema_file), "hosts": str(Path(name, "field.hosts"))}
        building = common.seconds(lambda: hosts.build(catalogue(index_rows), options["hosts"]), 1)
        index, places = hosts.HostIndex(options["hosts"]), positions(np.random.default_rng(2), count, index_rows)
        matching = common.seconds(lambda: hosts.match(index, *places), 3)
        decoded = decoding(schema, [value for value, _, _ in samples], options)

        topic, alerts = kafka.topic(PARTITIONS), moved(samples, count, index_rows)
        for _ in range(0, count, 500):  # kafka-python would queue them all.
            kafka.produce(topic, [alert for _, alert in zip(range(500), alerts, strict=False)])
        fetched, served = [], []
        for _ in range(rounds):
            fetched.append([apart(fetch_rate, kafka.address, topic, count, tuned) for tuned in (False, True)])
            served.append(worker_rate(kafka, count, model=model, input=topic, **options))
    peer, tuned = map(median, zip(*fetched, strict=True))
    rates, cpu_rates, memory, estimated = zip(*served, strict=True)
    ours = median(rates)
    return [
        row("host index", index_rows, "rows"),
        row("build the index", index_rows / building, "rows/s"),
        row("match positions", count / matching, "alerts/s"),
        row("mean alert", np.mean([len(value) for value, _, _ in samples]) / 1000, "kB"),
        decoded,
        row("fetch only", peer, "alerts/s"),
        row("one worker", ours, "alerts/s", at_least=1500),
        row("one worker, by its CPU time", median(cpu_rates), "alerts/s"),
        row("one worker, relative", ours, "alerts/s", peer="kafka-python, fetch only", ratio=ours / peer, at_least=0.7),
        row(
            "one worker, relative to tuned", ours, "alerts/s", peer="the same, tuned as the worker", ratio=ours / tuned
        ),
        row("worker's own memory", max(memory), "MB", at_most=1000),
        row("alerts given a redshift", 100 * median(estimated), "%"),
    ]


if __name__ == "__main__":
    common.main(run)
