"""serve, feed, tail and replay against Apache Kafka."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import closing

import msgpack
import numpy as np
import pyarrow.parquet as pq
import pytest
from confluent_kafka import Producer
from kafka import KafkaConsumer, KafkaProducer
from kafka.admin import ConfigResource
from kafka.record.default_records import DefaultRecordBatch

import streampz
from streampz.data import sample
from streampz.messages.encodings import ENCODERS
from streampz.messages.protocol import Disconnected, Message, Outgoing
from streampz.stream.kafka import publisher
from streampz.stream.kafka.cluster import connect
from streampz.stream.kafka.link import Link
from streampz.stream.settings import Answers, Cluster
from streampz.stream.tools.memory import MemoryTransport, memory_worker
from tests.brokers import LOCAL_KAFKA, STREAMPZ, Broker, WorkerProcess, committed, free_port, wait_until
from tests.stream.ledger import read_committed
from tests.stream.support import (
    GALAXY,
    POISON,
    answers,
    batch,
    failure,
    galaxy,
    header,
    in_both_modes,
    patched,
    result_ids,
    succeeds,
    typed,
)


def send(kafka, topic, *values, config=None, **record):
    producer = Producer({"bootstrap.servers": kafka.address, "message.max.bytes": 10**8} | (config or {}))
    errors = []
    for value in values:
        producer.produce(topic, value, on_delivery=lambda error, _: errors.append(error), **record)
    assert producer.flush(60) == 0 and not any(errors), errors


def tailed(kafka, topic, **options):
    return list(map(json.loads, succeeds("tail", brokers=kafka.address, topic=topic, **options).stdout.splitlines()))


def test_sdss_lrg_through_kafka_equals_predict(kafka, serve, model_path, test_data, tmp_path):
    catalog, inputs, output = (
        test_data / "catalogs/sdss_lrg/test.parquet",
        [kafka.topic(3), kafka.topic(2)],
        kafka.topic(3),
    )
    worker = serve(model=model_path, input=",".join(inputs), output=output)
    succeeds("predict", catalog, "-o", tmp_path / "expected.parquet", model=model_path, pdf="quantiles")
    expected = pq.read_table(tmp_path / "expected.parquet")
    succeeds("feed", catalog, brokers=kafka.address, topic=inputs[0])
    succeeds("feed", catalog, brokers=kafka.address, topic=inputs[1], batch=1000, compression="zstd")
    succeeds("tail", "-o", tmp_path / "both.parquet", brokers=kafka.address, topic=output, count=2 * len(expected))
    streamed, expected = pq.read_table(tmp_path / "both.parquet").sort_by("id"), expected.sort_by("id")
    assert len(expected) == 15_935 and len(streamed) == 2 * len(expected)
    for name in expected.column_names:
        assert streamed[name].to_pylist()[::2] == streamed[name].to_pylist()[1::2] == expected[name].to_pylist(), name
    assert worker.stop() == 0
    with kafka.admin() as admin:
        assert committed(admin, f"streampz.{output}") == len(expected) + 16


def test_a_client_written_from_the_docs_works(kafka, serve, model, model_path):
    source, output = kafka.topic(), kafka.topic()
    serve(model=model_path, input=source, output=output)
    page = (LOCAL_KAFKA.parents[1] / "docs/messages.md").read_text()
    (client,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    client = (
        client.replace("127.0.0.1:9092", kafka.address)
        .replace('"galaxies"', repr(source))
        .replace('"redshifts"', repr(output))
    )
    done = subprocess.run([sys.executable, "-c", client], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0 and "kafka-python" not in client, done.stderr
    z = f"{model.predict(GALAXY).z_mode[0]:.3f}"
    assert done.stdout.splitlines() == [f"{source}:0:0 7 {z}", f"{source}:0:1 8 {z}", f"{source}:0:1 9 {z}"]


def test_poison_of_every_kind_is_kept_and_can_be_replayed(kafka, serve, model_path):
    source, again = (kafka.topic(max_message_bytes=20 << 20) for _ in range(2))
    output, huge = kafka.topic(), galaxy(cutout=os.urandom(9 << 20))
    poison = [value for value, _ in POISON.values()] + [huge]
    send(kafka, source, *poison, key=b"k", headers=[("trace", b"1"), ("null", None)])
    send(kafka, source, None, galaxy())
    worker = serve(model=model_path, input=source, output=output, exactly_once=True)
    (result,) = kafka.consume(output, 1)
    assert header(result, "source") == f"{source}:0:{len(poison) + 1}"
    letters = kafka.consume(f"{output}.dead-letter")
    reasons = [reason for _, reason in POISON.values()] + ["limit"]
    assert {header(one, "source"): header(one, "reason") for one in letters} == {
        f"{source}:0:{offset}": reason for offset, reason in enumerate(reasons)
    }
    wait_until(lambda: worker.metric("streampz_dead_letters_total") == len(reasons), "the metric")
    assert worker.reaches("tombstones_total", 1).metric("streampz_format_mismatch") == 1 and worker.events(
        "format mismatch"
    )

    for count in (len(reasons), 0):
        done = succeeds("replay", brokers=kafka.address, topic=f"{output}.dead-letter", to=again)
        assert f"replayed {count} messages" in done.stderr
    replayed = [record for record in kafka.consume(again) if record.key]
    assert [record.value for record in replayed] == poison
    assert all(record.headers == [("trace", b"1"), ("null", None)] for record in replayed)


def test_a_header_name_that_is_not_utf8_does_not_stop_the_stream(kafka, serve, model_path):
    class Name(str):
        def encode(self, *_):
            return b"\xff\xfe"

    source, output = kafka.topic(), kafka.topic()
    with KafkaProducer(bootstrap_servers=kafka.address) as producer:
        for value in (b"\xc1", galaxy()):
            producer.send(source, value, headers=[(Name("xx"), b"1")]).get(60)
    serve(model=model_path, input=source, output=output)
    assert msgpack.unpackb(kafka.consume(output, 1)[0].value)["id"] == 7
    assert kafka.consume(f"{output}.dead-letter", 1)[0].headers[0] == ("\ufffd\ufffd", b"1")


def test_replay_returns_letters_to_their_own_topic_for_a_mended_worker(kafka, serve, model_path):
    source, output, letters = kafka.topic(), kafka.topic(), kafka.topic()
    kafka.produce(source, [batch(5)])
    strict = serve(model=model_path, input=source, output=output, dead_letter=letters, max_batch=2)
    kafka.consume(letters, 1)
    assert strict.stop() == 0
    serve(model=model_path, input=source, output=output, dead_letter=letters)
    succeeds("replay", brokers=kafka.address, topic=letters)
    assert [result["id"] for result in tailed(kafka, output, count=5)] == list(range(5))
    assert "not a dead letter" in failure("replay", brokers=kafka.address, topic=output)
    assert "not a result" in failure("tail", brokers=kafka.address, topic=source)


def test_results_too_large_are_split_even_if_the_limit_falls_and_tail_drops_repeats(kafka, serve, model_path, tmp_path):
    source, output = kafka.topic(), kafka.topic(max_message_bytes=200_000)
    kafka.produce(source, [batch(300)])
    worker = serve(model=model_path, input=source, output=output, pdf="grid")
    wait_until(lambda: worker.metric("streampz_galaxies_total") == 300, "the first batch")
    assert worker.metric("streampz_split_results_total") == 1 and worker.metric("streampz_reconnects_total") == 0
    with kafka.admin() as admin:
        admin.alter_configs([ConfigResource("topic", output, {"max.message.bytes": "20000"})])
    serve(model=model_path, input=source, output=output, pdf="grid", group="again").ready()
    kafka.produce(source, [batch(300, id=[f"n{id}" for id in range(300)])])
    wait_until(lambda: worker.metric("streampz_galaxies_total") == 600, "the second batch")
    wait_until(lambda: sum(len(msgpack.unpackb(r.value)["id"]) for r in kafka.consume(output)) >= 1200, "repeats")
    succeeds("tail", "-o", tmp_path / "out.parquet", brokers=kafka.address, topic=output, idle=0)
    table, model = pq.read_table(tmp_path / "out.parquet"), streampz.load(model_path)
    assert sorted(table["id"].to_pylist()) == sorted(f"{n}{id}" for n in ("", "n") for id in range(300))
    np.testing.assert_array_equal(table["pdf"][599].as_py(), model.predict(GALAXY).pdf[0])


def test_tail_refuses_to_mix_forms_in_one_table_and_leaves_no_file(kafka, model, tmp_path):
    topic, path = kafka.topic(), tmp_path / "out.csv"
    assert "no results yet" in failure("tail", "-o", path, brokers=kafka.address, topic=topic, idle=0)
    kafka.produce(topic, [msgpack.packb(answers(model, galaxy(), pdf=pdf)[0]) for pdf in ("none", "grid")])
    assert "different fields" in failure("tail", "-o", path, brokers=kafka.address, topic=topic)
    assert not list(tmp_path.iterdir())


def test_tail_waits_for_results_behind_an_unfinished_transaction(kafka, model):
    topic, (aborted, kept) = kafka.topic(), map(msgpack.packb, answers(model, galaxy(id=1), galaxy(id=2)))
    killed = Producer({"bootstrap.servers": kafka.address, "transactional.id": topic, "transaction.timeout.ms": 5000})
    killed.init_transactions(60)
    killed.begin_transaction()
    killed.produce(topic, aborted)
    assert killed.flush(60) == 0
    kafka.produce(topic, [kept])
    assert [result["id"] for result in tailed(kafka, topic, idle=0.5)] == [2]


def test_tail_follows_partitions_that_are_added_later(kafka, model, tmp_path):
    topic, path = kafka.topic(), tmp_path / "lines"
    results = list(map(msgpack.packb, answers(model, *(galaxy(id=id) for id in range(3)))))
    command = [*STREAMPZ, "tail", "--follow", "--brokers", kafka.address, "--topic", topic]
    with path.open("w") as lines, subprocess.Popen(command, stdout=lines) as following:
        try:
            send(kafka, topic, results[0], None)
            wait_until(path.read_text, "the first result")
            with kafka.admin() as admin:
                admin.create_partitions({topic: 3})
            for partition in (1, 2):
                send(kafka, topic, results[partition], partition=partition)
            wait_until(lambda: path.read_text().count("\n") == 3, "the new partitions' results", 60)
        finally:
            following.terminate()
    assert following.returncode == 0
    assert sorted(json.loads(line)["id"] for line in path.read_text().splitlines()) == [0, 1, 2]


@pytest.mark.parametrize("encoding", ["msgpack", "json", "avro", "avro-bare"])
def test_tail_writes_a_table_with_empty_batches_among_the_results(kafka, model, tmp_path, encoding):
    empty_typed = msgpack.packb({name: typed([], "<i8") for name in GALAXY})
    inputs = [Message(value, offset=n) for n, value in enumerate([batch(0), batch(2), empty_typed, galaxy()])]
    transport, topic = MemoryTransport(inputs), kafka.topic()
    memory_worker(model, Answers(result_format=encoding), encode=ENCODERS.get(encoding)).run(lambda: transport)
    assert len(transport.results) == 4
    for result in transport.results:
        send(kafka, topic, result.value, headers=result.headers)
    succeeds("tail", "-o", tmp_path / "out.parquet", brokers=kafka.address, topic=topic, result_format=encoding, idle=0)
    assert pq.read_table(tmp_path / "out.parquet")["id"].to_pylist() == [0, 1, 7]


def test_a_compacted_topic_gets_a_key_of_its_own_for_every_message(kafka, serve, model_path):
    def scenario(exactly_once):
        source = kafka.topic()
        output, letters = (kafka.topic(2, cleanup_policy="compact", max_message_bytes=20_000) for _ in range(2))
        poison = [(None, b"\xc1"), (b"long", b"\xc1" * 50_000)]
        kafka.produce(
            source, [(b"k", galaxy(id=1000)), galaxy(id=1001), batch(2, id=[1002, 1003]), (b"k", batch(200)), *poison]
        )
        worker = serve(model=model_path, input=source, output=output, dead_letter=letters, exactly_once=exactly_once)
        worker.reaches("messages_total", 6, timeout=60)
        results = list(read_committed(kafka.address, [output]))
        assert result_ids(results) == [*range(200), 1000, 1001, 1002, 1003]
        keys = {result.key() for result in results}
        assert len(keys) == len(results) > 4 and b"k" in keys
        assert len({letter.key for letter in kafka.consume(letters)}) == 4
        assert worker.metric("streampz_reconnects_total") == 0
        succeeds("replay", brokers=kafka.address, topic=letters, to=(again := kafka.topic()))
        assert {(record.key, record.value) for record in kafka.consume(again)} == set(poison)

    def compacted_later(exactly_once):
        source, output = kafka.topic(), kafka.topic()
        worker = serve(model=model_path, input=source, output=output, exactly_once=exactly_once).ready()
        with kafka.admin() as admin:
            admin.alter_configs([ConfigResource("topic", output, {"cleanup.policy": "compact"})])
        kafka.produce(source, [(b"k", galaxy(id=1)), galaxy(id=2)])
        worker.reaches("messages_total", 2, timeout=60)
        assert result_ids(read_committed(kafka.address, [output])) == [1, 2]

    in_both_modes(scenario)
    in_both_modes(compacted_later)


def test_a_publisher_learns_of_compaction_from_the_broker_when_it_cannot_see_the_setting(kafka, monkeypatch):
    monkeypatch.setattr(Link, "is_compacted", lambda *_: False)
    topic, experience = kafka.topic(cleanup_policy="compact"), publisher.Experience()

    def publish():
        with closing(publisher.Publisher(link, [topic], experience=experience)) as sink:
            for key in (b"k", None):
                sink.send(topic, Outgoing(b"value", key, []))
            sink.confirm()

    with closing(Link(Cluster(kafka.address))) as link:
        with pytest.raises(Disconnected, match="without key"):
            publish()
        publish()
    assert len(kafka.consume(topic)) == 2


def test_a_fault_in_every_prediction_stops_the_worker_and_commits_nothing(kafka, serve, model_path):
    source, output = kafka.topic(), kafka.topic()
    kafka.produce(source, [galaxy(id=id) for id in range(50)])
    program = patched(
        "from streampz.model import Model; warm = Model.warm\n"
        "def fail(*_, **__): raise MemoryError\n"
        "Model.warm = lambda self: (warm(self), setattr(Model, 'predict', fail))"
    )
    broken = serve(program=program, model=model_path, input=source, output=output)
    assert broken.process.wait(60) == 1
    assert "MemoryError" in broken.log.splitlines()[-1] and "format" not in broken.log
    assert "in fail" in broken.events("fault")[0]["traceback"]
    serve(model=model_path, input=source, output=output).reaches("messages_total", 50)
    assert result_ids(read_committed(kafka.address, [output])) == list(range(50))
    assert kafka.consume(f"{output}.dead-letter") == []


def test_a_worker_with_no_group_coordinator_is_never_ready_and_says_why(model_path, tmp_path):
    with Broker(tmp_path, properties={"offsets.topic.replication.factor": 3}) as broker:
        options = {"input": broker.topic(), "output": broker.topic(), "dead_letter": broker.topic()}
        with WorkerProcess(model=model_path, brokers=broker.address, connect_timeout=4, **options) as worker:
            assert worker.process.wait(60) == 1 and not worker.events("ready")
            assert re.search("no coordinator.*offsets.topic.replication.factor", worker.log.splitlines()[-1])


def test_a_pattern_reads_every_compression_and_finds_new_topics(kafka, serve, model_path):
    codecs, output = ["gzip", "snappy", "lz4", "zstd"], kafka.topic()
    kafka.produce(kafka.topic(name=f"{output}-in-other"), [galaxy()])
    worker = serve(model=model_path, input_pattern=f"{output}-in-[0-9]", output=output, compression="lz4").ready()
    assert worker.metric("streampz_assigned_partitions") == 0
    for number, codec in enumerate(codecs):
        topic = kafka.topic(name=f"{output}-in-{number}")
        send(kafka, topic, batch(50), key=codec, config={"compression.type": codec})
    kafka.consume(output, len(codecs))
    assert sorted(record.key().decode() for record in read_committed(kafka.address, [output])) == sorted(codecs)
    wait_until(lambda: worker.metric("streampz_assigned_partitions") == 4, "partitions to be reported")
    wait_until(lambda: worker.samples("streampz_lag_messages") == [0] * 4, "their lags")
    assert worker.metric("streampz_latency_seconds_count") > 0
    assert worker.get("/other")[0] == 404
    assert worker.stop() == 0
    assert [json.loads(line)["event"] for line in worker.log.splitlines()] == ["serving model", "ready", "stopped"]


def test_a_rejoin_for_new_topics_finishes_however_short_the_polls(kafka):
    topics = [kafka.topic(), kafka.topic()]
    with connect(KafkaConsumer, Cluster(kafka.address), group_id=topics[0]) as consumer:
        consumer.subscribe(topics[:1])
        wait_until(lambda: consumer.poll(1000) or consumer.assignment(), "the first topic")
        consumer.subscribe(topics)
        consumer.topics()
        consumer.poll(0)
        time.sleep(1)
        wait_until(lambda: consumer.poll(1000) or len(consumer.assignment()) == 2, "both topics", 30)


def test_the_worker_imports_no_training_or_plotting_library(kafka, model_path):
    source, output = kafka.topic(), kafka.topic()
    kafka.produce(source, [galaxy(), batch(2)])
    options = {"model": model_path, "brokers": kafka.address, "input": source, "output": output}
    with WorkerProcess(env={"PYTHONPROFILEIMPORTTIME": "1"}, **options) as worker:
        kafka.consume(output, 2)
        imported = {line.split()[-1].partition(".")[0] for line in worker.log.splitlines()}
    assert "numba" in imported
    assert not imported & {"sklearn", "healpy", "speclite", "matplotlib", "astropy", "pandas", "h5py", "pyarrow"}


def test_a_wrong_address_or_topic_is_named_in_one_line(kafka, model_path):
    quick, nowhere = {"connect_timeout": 2}, f"127.0.0.1:{free_port()}"
    line = failure("serve", model=model_path, brokers=nowhere, input="a", output="b", **quick)
    assert nowhere in line and "Kafka is running" in line
    line = failure("serve", model=model_path, brokers=kafka.address, input="galaxes", output="b", **quick)
    assert "topic galaxes does not exist" in line
    same, other = kafka.topic(), f"localhost:{kafka.port}"
    line = failure("serve", model=model_path, brokers=kafka.address, output_brokers=other, input=same, output=same)
    assert f"read its own topic {same}" in line
    small = kafka.topic(max_message_bytes=5000)
    assert "lower --batch" in failure("feed", sample("sdss", "test"), brokers=kafka.address, topic=small, batch=1000)


@pytest.mark.parametrize(("present", "missing"), [([], "Java"), (["java"], "Maven")])
def test_local_kafka_names_what_is_missing(kafka, tmp_path, present, missing):
    for name in present:
        (tmp_path / name).symlink_to(shutil.which(name))
    env = {"PATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, LOCAL_KAFKA, "9092"], env=env, capture_output=True, text=True)
    assert done.returncode == 1 and f"{missing} is missing" in done.stderr


def test_local_kafka_does_not_say_that_it_listens_when_its_broker_cannot_bind(kafka, tmp_path):
    port = free_port()
    command = [sys.executable, LOCAL_KAFKA, str(port), "--data", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        wait_until((tmp_path / "server.properties").exists, "the script to find its port free")
        with socket.create_server(("127.0.0.1", port)):
            output, _ = process.communicate(timeout=240)
    assert process.returncode != 0 and "Address already in use" in output and "is listening" not in output


def test_a_compression_bomb_is_a_dead_letter_and_the_next_message_is_served(kafka, serve, model_path):
    source, output, codecs = kafka.topic(), kafka.topic(), ["gzip", "lz4", "zstd"]
    for codec in codecs:
        send(kafka, source, bytes(90 << 20), config={"compression.type": codec})
    send(kafka, source, galaxy())
    worker = serve(model=model_path, input=source, output=output)
    assert len(kafka.consume(output, 1)) == 1
    letters = kafka.consume(f"{output}.dead-letter", len(codecs))
    for offset, letter in enumerate(letters):
        assert b"inflates to over" in dict(letter.headers)["streampz.error"]
        stored = DefaultRecordBatch(letter.value)
        assert stored.validate_crc() and [(r.offset, len(r.value)) for r in stored] == [(offset, 90 << 20)]
    assert worker.stop() == 0 and len(letters) == len(codecs)
