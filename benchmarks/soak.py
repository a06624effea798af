"""Ten million galaxies through a three-node cluster, with one fault after another. Reports losses and memory."""

import signal
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import msgpack
import numpy as np
import psutil

from benchmarks import common
from streampz import profiles
from streampz.messages import wire
from tests.brokers import Broker, WorkerProcess, cluster, wait_until
from tests.relay import Wire
from tests.stream.ledger import POISON, Pipeline, contents

SURVEY, BATCH, BATCH_EVERY = "sdss_lrg", 1000, 4
LINK_BITS_PER_S, LINK_DELAY_S, QUOTA_BYTES_PER_S = 4_000_000, 0.2, 100_000


class Soak(Pipeline):
    """The tests' load of single galaxies, small batches and poison, with a large batch as every fourth message."""

    def __init__(self, nodes: list[Broker], model: Path, exactly_once: bool, galaxies: int, seconds: float) -> None:
        self.enough = galaxies // BATCH * BATCH_EVERY
        # The load outlasts the faults, however slow the machine, up to a bound.
        super().__init__(
            nodes[0], model, exactly_once, replicas=3, rate=self.enough / seconds, messages=6 * self.enough
        )
        self.nodes, self.options["pdf"] = nodes, "none"
        self.galaxies = profiles.extract(common.table(SURVEY, rows=10 * BATCH))

    def contents(self, number: int) -> bytes:
        if number % BATCH_EVERY:
            return contents(number)
        first = number // BATCH_EVERY % 10 * BATCH
        columns = self.galaxies[first : first + BATCH].columns() | {"id": number * BATCH + np.arange(BATCH)}
        return msgpack.packb({name: wire.to_typed(name, column) for name, column in columns.items()})

    def galaxies_in(self, number: int) -> int:
        if number % BATCH_EVERY == 0:
            return BATCH
        return 0 if (value := contents(number)) == POISON else np.size(msgpack.unpackb(value)["id"])

    def disturb(self, steady: WorkerProcess, outage_s: float) -> int:
        """Cause each fault once, and return how many that is. `steady` is stalled, but never restarted."""
        faults = [
            lambda: self.end_another_worker(signal.SIGKILL),
            lambda: self.end_another_worker(signal.SIGTERM),
            lambda: self.end_another_worker(signal.SIGKILL),
            lambda: self.stall(steady),
            lambda: self.lose_leader(steady),
            lambda: self.lose_cluster(steady, outage_s),
            self.slow_link,
            lambda: self.quota(steady, outage_s / 2),
        ]
        for fault in faults:
            fault()
        return len(faults)

    def end_another_worker(self, how: signal.Signals) -> None:
        self.progress(self.add_worker()).stop(how)

    def stall(self, steady: WorkerProcess) -> None:
        """The worker that took its partitions is then killed."""
        self.progress(steady).process.send_signal(signal.SIGSTOP)
        other = self.progress(self.add_worker())
        steady.process.send_signal(signal.SIGCONT)
        self.progress(steady)
        other.stop(signal.SIGKILL)

    def lose_leader(self, steady: WorkerProcess) -> None:
        with self.nodes[0].admin() as admin:
            (output,) = admin.describe_topics([self.output])
        leader = self.nodes[output["partitions"][0]["leader_id"] - 1]
        leader.stop()
        self.progress(steady, 300)
        leader.start()
        self.progress(steady, 600)

    def lose_cluster(self, steady: WorkerProcess, seconds: float) -> None:
        *others, last = self.nodes
        for node in others:
            node.stop(signal.SIGTERM)
        last.stop(signal.SIGKILL)  # with no quorum left, a clean stop would wait five minutes for one
        time.sleep(seconds)
        for node in [node.start(wait=False) for node in self.nodes]:
            node.wait()
        self.progress(steady)

    def slow_link(self) -> None:
        """Another worker shares the input for a while, from the far end of one slow link to all the nodes."""
        down, up = (Wire(LINK_BITS_PER_S, LINK_DELAY_S) for _ in range(2))
        with ExitStack() as stack:
            brokers = ",".join(stack.enter_context(node.relay(down, up)).address for node in self.nodes)
            distant = self.progress(self.add_worker(brokers=brokers, session_timeout=30), 300)
            assert distant.stop() == 0

    def quota(self, steady: WorkerProcess, seconds: float) -> None:
        """The worker must go on committing while the brokers let it write far less than the load needs."""
        self.nodes[0].limit_writes(QUOTA_BYTES_PER_S)
        time.sleep(seconds)
        self.progress(steady, 50)
        self.nodes[0].limit_writes(None)

    def progress(self, worker: WorkerProcess, messages: int = 100) -> WorkerProcess:
        return self.serving(worker.ready(), messages)


def soak(exactly_once: bool, galaxies: int, seconds: float, outage_s: float) -> list[common.Row]:
    model, memory = common.model(SURVEY), []
    with (
        tempfile.TemporaryDirectory() as folder,
        cluster(folder, 3) as nodes,
        Soak(nodes, model, exactly_once, galaxies, seconds) as load,
    ):
        steady = load.progress(load.add_worker())
        process = psutil.Process(steady.process.pid)

        def watch() -> None:
            with suppress(psutil.NoSuchProcess):
                while True:
                    memory.append(process.memory_info().rss / 1e6)
                    time.sleep(1)

        threading.Thread(target=watch, daemon=True).start()
        load.recreate_input(steady)
        steady.reaches("recreated_topics_total", 1)
        faults = 1 + load.disturb(steady, outage_s)
        # Memory peaks with the largest backlog, so both halves get the same faults, and only growth tells them apart.
        halfway = len(memory)
        faults += load.disturb(steady, outage_s)
        wait_until(lambda: load.sent >= load.enough, "the rest of the load", 2 * seconds)
        assert load.sent < load.messages, "the load ended before the faults did"
        counts = load.settle()
    sent = sum(map(load.galaxies_in, range(load.sent)))
    lost = [number for number in range(load.sent) if not counts[number]]
    early, late = max(memory[:halfway]), max(memory[halfway:])
    mode = "exactly once" if exactly_once else "at least once"
    return [
        common.row(f"{mode}: galaxies sent", sent, at_least=galaxies),
        common.row(f"{mode}: faults, all under load", faults),
        common.row(f"{mode}: messages lost", len(lost), at_most=0),
        common.row(f"{mode}: messages repeated", counts.total() - len(counts), at_most=0 if exactly_once else None),
        common.row(f"{mode}: peak memory", max(early, late), "MB", at_most=400),
        common.row(f"{mode}: peak memory, second half", late, "MB", peer="first half", ratio=late / early, at_most=1.1),
    ]


def run(quick: bool = False) -> list[common.Row]:
    if quick:
        return soak(True, 1_000_000, 120, 5)
    return [row for exactly_once in (False, True) for row in soak(exactly_once, 10_000_000, 420, 60)]


if __name__ == "__main__":
    common.main(run)
