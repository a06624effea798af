"""Real Apache Kafka brokers and workers for tests and benchmarks. Also a pytest plugin."""

import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
import uuid
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import KafkaError, TopicAlreadyExistsError
from kafka.protocol.admin.client_quotas import AlterClientQuotasRequest
from prometheus_client.parser import text_string_to_metric_families

from tests.relay import Relay
from tests.support import require

LOCAL_KAFKA = Path(__file__).parents[1] / "deploy" / "local-kafka"
STREAMPZ = [sys.executable, "-m", "streampz"]
# Below those that the system gives to outgoing connections, one of which could take a port before its server binds.
UNUSED_PORTS = iter(random.sample(range(10_000, 32_000), 22_000))


def free_port():
    for port in UNUSED_PORTS:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("no port is free")


def wait_until(condition, what, timeout=120):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.1)
    return value


def command_line(**options):
    """`a_b=1, c=True, d=False, e=[2, 3]` as `--a-b 1 --c --e 2 --e 3`."""
    words = []
    for name, value in options.items():
        for each in value if isinstance(value, list) else [value] * (value is not False):
            words += ["--" + name.replace("_", "-")] + ([] if each is True else [str(each)])
    return words


def committed(admin, group):
    """The sum of a group's committed offsets; 0 while its coordinator cannot say."""
    with suppress(KafkaError):
        return sum(max(0, at.offset) for at in admin.list_group_offsets(group)[group].values())
    return 0


class Broker:
    """One node, run by deploy/local-kafka. Its topics survive `stop` and `start`."""

    def __init__(self, folder, port=None, properties=None, arguments=()):
        self.folder, self.port = Path(folder), port or free_port()
        self.address = self.bootstrap = f"127.0.0.1:{self.port}"
        self.arguments = [f"--set={k}={v}" for k, v in (properties or {}).items()] + [*arguments]
        self.process = None

    def start(self, wait=True):
        self.folder.mkdir(parents=True, exist_ok=True)
        command = [sys.executable, LOCAL_KAFKA, str(self.port), "--data", self.folder]
        with (self.folder / "output").open("w") as log:
            self.process = subprocess.Popen(command + self.arguments, stdout=log, stderr=log, start_new_session=True)
        return self.wait() if wait else self

    def wait(self):
        def listening():
            output = (self.folder / "output").read_text()
            assert self.process.poll() is None, output
            return "is listening" in output

        wait_until(listening, "Kafka to start", 300)
        return self

    def stop(self, how=signal.SIGKILL):
        if self.process is not None and self.process.poll() is None:
            os.killpg(self.process.pid, how)
            self.process.wait()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.stop()
            raise

    def __exit__(self, *_):
        self.stop()

    def admin(self):
        return closing(KafkaAdminClient(bootstrap_servers=self.bootstrap))

    def topic(self, partitions=1, replicas=1, name=None, **configs):
        """Create a topic and return its name. `max_message_bytes=1` sets max.message.bytes."""
        name = name or f"t-{uuid.uuid4().hex[:12]}"
        spec = {
            "num_partitions": partitions,
            "replication_factor": replicas,
            "configs": {key.replace("_", "."): str(value) for key, value in configs.items()},
        }
        with self.admin() as admin:
            admin.create_topics({name: spec}, wait_for_metadata=True)
        return name

    def recreate(self, topic, *shape):
        """Delete a topic and make another of its name."""

        def created():
            with suppress(TopicAlreadyExistsError):
                return self.topic(*shape, name=topic)

        with self.admin() as admin:
            admin.delete_topics([topic])
        wait_until(created, "the topic to go")

    def limit_writes(self, bytes_per_s):
        """Set the produce quota that all streampz clients share, or with None lift it."""
        entry = AlterClientQuotasRequest.EntryData
        who = entry.EntityData(entity_type="client-id", entity_name="streampz")
        quota = entry.OpData(key="producer_byte_rate", value=float(bytes_per_s or 0), remove=not bytes_per_s)
        request = AlterClientQuotasRequest(entries=[entry(entity=[who], ops=[quota])], validate_only=False)
        with self.admin() as admin:  # it has no method for this
            (answer,) = admin._manager.run(admin._manager.send, request).entries
        assert answer.error_code == 0, answer

    def relay(self, down=None, up=None):
        """A link to a node from `cluster`. Clients of its address are told to come back by it."""
        return Relay(*self.relayed_ports, down, up)

    def produce(self, topic, messages, **config):
        """Send values, or (key, value) pairs, and confirm each."""
        config = {"max_request_size": 64 << 20, "linger_ms": 5} | config
        with KafkaProducer(bootstrap_servers=self.address, **config) as producer:
            pairs = (m if isinstance(m, tuple) else (None, m) for m in messages)
            for future in [producer.send(topic, value, key) for key, value in pairs]:
                future.get(60)

    def consume(self, topic, count=0, timeout=120):
        """Every committed record now on a topic, after waiting for at least `count`."""
        with KafkaConsumer(
            bootstrap_servers=self.address,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            fetch_max_wait_ms=50,
        ) as consumer:
            numbers = wait_until(lambda: consumer.partitions_for_topic(topic), topic, timeout)
            partitions = [TopicPartition(topic, number) for number in numbers]
            consumer.assign(partitions)
            ends, records = consumer.end_offsets(partitions), []
            deadline = time.monotonic() + timeout
            while len(records) < count or any(consumer.position(p) < ends[p] for p in partitions):
                assert time.monotonic() < deadline, f"{topic} has {len(records)} of {count} records"
                for batch in consumer.poll(100, 10_000).values():
                    records += batch
            return records


@contextmanager
def cluster(folder, size):
    """Nodes, each a broker and a controller, that keep every topic on all of them."""
    ports = [[free_port() for _ in range(4)] for _ in range(size)]
    shared = {
        "controller.quorum.voters": ",".join(f"{n}@127.0.0.1:{port}" for n, (_, port, _, _) in enumerate(ports, 1)),
        "offsets.topic.replication.factor": size,
        "transaction.state.log.replication.factor": size,
        "transaction.state.log.min.isr": min(2, size),
        "min.insync.replicas": min(2, size),
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,RELAYED:PLAINTEXT",
    }
    with ExitStack() as stack:
        nodes = []
        for number, (port, controller, relay, relayed) in enumerate(ports, 1):
            direct = f"PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}"
            own = {
                "node.id": number,
                "listeners": f"{direct},RELAYED://127.0.0.1:{relayed}",
                "advertised.listeners": f"{direct},RELAYED://127.0.0.1:{relay}",
            }
            nodes.append(Broker(Path(folder) / str(number), port, shared | own).start(wait=False))
            nodes[-1].relayed_ports = relay, relayed
            stack.callback(nodes[-1].stop)
        for node in nodes:
            node.wait().bootstrap = ",".join(other.address for other in nodes)
        with nodes[0].admin() as admin:
            wait_until(
                lambda: len([b for b in admin.describe_cluster()["brokers"] if not b.get("is_fenced")]) == size,
                "all nodes",
            )
        yield nodes


class WorkerProcess:
    """`streampz serve` with the given options, as a process with its probes on a free port."""

    def __init__(self, env=None, program=STREAMPZ, **options):
        self.port = free_port()
        self._log = tempfile.NamedTemporaryFile(suffix=".log")  # noqa: SIM115
        arguments = command_line(http_port=self.port, **options)
        self.process = subprocess.Popen(
            [*program, "serve", *arguments],
            stderr=self._log,
            env=os.environ | (env or {}),
        )

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def events(self, name):
        lines = (json.loads(line) for line in self.log.splitlines() if line.endswith("}"))
        return [line for line in lines if line["event"] == name]

    def get(self, path):
        """The status and body of a probe; status 0 if nothing listens yet."""
        assert self.process.poll() is None, self.log
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(f"http://127.0.0.1:{self.port}{path}", timeout=30) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return 0, ""

    def ready(self):
        wait_until(lambda: self.get("/readyz")[0] == 200, "the worker to be ready", 300)
        return self

    def samples(self, name, **labels):
        """The values of a metric's samples that have these labels."""
        return [
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]

    def metric(self, name, **labels):
        return sum(self.samples(name, **labels))

    def reaches(self, name, value, timeout=120):
        """Wait until `streampz_NAME` is at least `value`."""
        wait_until(lambda: self.metric(f"streampz_{name}") >= value, f"{name} to reach {value}", timeout)
        return self

    def stop(self, how=signal.SIGTERM):
        """Signal the worker and return its exit status."""
        with suppress(ProcessLookupError):
            self.process.send_signal(how)
        return self.process.wait(60)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.stop(signal.SIGKILL)
        if failure:
            print(self.log[-4000:], file=sys.stderr)


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """A one-node cluster shared by the whole run. Tests that break a broker start their own."""
    require(shutil.which("java") is not None, "Apache Kafka needs Java 17 or later")
    require(shutil.which("mvn") is not None, "fetching Apache Kafka needs Maven")
    with Broker(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


@pytest.fixture
def serve(kafka):
    """Start workers on the shared broker: `serve(model=..., input=..., output=...)`."""
    with ExitStack() as stack:

        def start(**options):
            worker = stack.enter_context(WorkerProcess(**{"brokers": kafka.address} | options))
            stack.callback(lambda: print(worker.log[-4000:], file=sys.stderr))
            return worker

        yield start
