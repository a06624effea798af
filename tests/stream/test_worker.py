"""Answers too large to send, repeats, outages and metrics, on the in-memory transport."""

import gc
import math
import random
import weakref
from functools import partial

import msgpack
import numpy as np
import pytest

from streampz import profiles
from streampz.errors import StreampzError, TryLater
from streampz.messages import envelope
from streampz.messages.native import NativeDecoder
from streampz.messages.protocol import Disconnected, Message
from streampz.stream import estimating, worker
from streampz.stream.faults import Fault
from streampz.stream.settings import Answers
from streampz.stream.tools.columns import to_columns
from streampz.stream.tools.feed import parcels
from streampz.stream.tools.memory import MemoryTransport, memory_worker
from streampz.stream.tools.tail import Repeats, read_results
from tests.stream.support import batch, galaxy, header, run_in_memory


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(worker, "RETRY_S", 0)


def metric(running, name, **labels):
    return running.telemetry.registry.get_sample_value(f"streampz_{name}", labels)


def read(messages):
    return to_columns(list(read_results(messages, Repeats(), msgpack.unpackb)))


def test_a_result_too_large_comes_in_parts_that_fit(model):
    transport, running = run_in_memory(model, [batch(300)], max_bytes=5000)
    assert len(transport.results) > 10 and metric(running, "split_results_total") == 1
    assert all(envelope.size(part.value, part.key, part.headers) <= 5000 for part in transport.results)
    assert read(transport.results)["id"].tolist() == list(range(300))


@pytest.mark.parametrize("value", [galaxy(), batch(2)], ids=["single", "batch"])
def test_a_galaxy_whose_result_can_never_fit_is_a_dead_letter(model, value):
    transport, _ = run_in_memory(model, [value], max_bytes=1000, pdf="grid")
    assert not transport.results and header(transport.letters[0], "reason") == "result_too_large"


@pytest.mark.parametrize("seed", range(5))
def test_repeats_are_dropped_in_any_order_however_they_were_split(model, seed):
    inputs = [batch(100), *(galaxy(id=id) for id in range(100, 110))]
    delivered = [r for limit in (3000, 9000, 10**6) for r in run_in_memory(model, inputs, max_bytes=limit)[0].results]
    random.Random(seed).shuffle(delivered)
    assert sorted(read(delivered)["id"]) == list(range(110))


def test_equal_ids_from_different_inputs_are_not_repeats(model):
    places = [("a", 0, 1), ("a", 1, 1), ("b", 0, 1), ("a", 0, 4097)]
    transport, _ = run_in_memory(model, [Message(galaxy(), None, *place) for place in places])
    assert len(read(transport.results)["id"]) == 4


@pytest.mark.parametrize(("key", "value"), [(b"k", b"\xc1" * 9000), (b"k" * 5000, b"\xc1"), (None, b"\xc1" * 1990)])
def test_a_dead_letter_too_large_comes_in_pieces_that_rejoin(model, key, value):
    transport, _ = run_in_memory(model, [Message(value, key, headers=[("trace", b"1")])], max_bytes=2000)
    assert all(envelope.size(piece.value, piece.key, piece.headers) <= 2000 for piece in transport.letters)
    originals = envelope.Originals()
    *early, last = map(originals.add, [transport.letters[0], *transport.letters])
    assert set(early) == {None} and last[:3] == (value, key, [("trace", b"1")])


def test_the_smallest_limit_has_room_for_the_longest_headers_and_a_smaller_one_is_refused():
    message, limit = Message(bytes(5000), bytes(199), "t" * 249, 2**31, 2**63), envelope.MIN_LIMIT
    originals = envelope.Originals()
    pieces = list(envelope.dead_letter(message, "result_too_large", "é" * 500, limit))
    assert max(envelope.size(*piece[:3]) for piece in pieces) <= limit
    assert [originals.add(Message(p.value, headers=p.headers)) for p in pieces][-1].value == message.value
    with pytest.raises(StreampzError, match="raise its max"):
        next(envelope.dead_letter(message, "limit", "", limit - 1))


class Troubled(NativeDecoder):
    """Fails on galaxy 13, and needs `outages` more tries before it works at all."""

    outages = 0

    def gather(self, decoded, model):
        if self.outages:
            self.outages -= 1
            raise TryLater("the registry is down")
        rows = super().gather(decoded, model)
        if 13 in rows.ids:
            raise ZeroDivisionError
        return rows


def test_a_fault_of_ours_costs_only_the_message_that_meets_it(model):
    decoder = Troubled(model.bands, None, 10)
    transport, _ = run_in_memory(model, [galaxy(id=id) for id in range(40)], decoder=decoder)
    assert read(transport.results)["id"].tolist() == [id for id in range(40) if id != 13]
    assert [header(letter, "reason") for letter in transport.letters] == ["internal"]


class Broken(NativeDecoder):
    """Runs out of memory in `step` for the next `failures` calls."""

    step, failures = "", 0

    def fail(self, step):
        if step == self.step and self.failures:
            self.failures -= 1
            raise MemoryError

    def decode(self, message):
        self.fail("decode")
        return super().decode(message)

    def gather(self, decoded, model):
        self.fail("gather")
        return super().gather(decoded, model)


@pytest.mark.parametrize("step", ["decode", "gather"])
@pytest.mark.parametrize(("before", "during"), [(1, 1), (0, 40)])
def test_a_fault_that_every_message_meets_stops_the_worker_and_refuses_nothing(model, caplog, step, before, during):
    decoder = Broken(model.bands, None, 10)
    _, running = run_in_memory(model, [galaxy()] * before, decoder=decoder)
    decoder.step, decoder.failures = step, math.inf
    transport = MemoryTransport([Message(galaxy(), offset=n) for n in range(during)])
    with pytest.raises(Fault, match=r"MemoryError.*uncommitted"):
        running.run(lambda: transport)
    assert not transport.letters and metric(running, "messages_total") == before
    assert "format mismatch" not in caplog.messages


def test_a_fault_that_passes_refuses_nothing(model):
    decoder = Broken(model.bands, None, 10)
    decoder.step, decoder.failures = "gather", 1
    transport, _ = run_in_memory(model, [galaxy()], decoder=decoder)
    assert (len(transport.results), len(transport.letters)) == (1, 0)


def test_messages_that_fail_alone_are_refused_until_three_come_in_a_row(model):
    running = memory_worker(model, Answers(), Troubled(model.bands, None, 10))
    with pytest.raises(Fault, match="3 messages in a row"):
        for offset, id in enumerate([13, 13, 1, 13, 13, 13]):
            running.run(partial(MemoryTransport, [Message(galaxy(id=id), offset=offset)]))
    assert (metric(running, "messages_total"), metric(running, "dead_letters_total", reason="internal")) == (5, 4)


def test_a_tombstone_is_counted_and_needs_no_answer(model):
    transport, running = run_in_memory(model, [None, galaxy(), None])
    assert (len(transport.results), len(transport.letters)) == (1, 0)
    assert (metric(running, "messages_total"), metric(running, "tombstones_total")) == (3, 2)


@pytest.mark.parametrize("pdf", ["quantiles", "grid"])
def test_a_batch_that_is_estimated_in_blocks_has_the_same_results(model, monkeypatch, pdf):
    inputs = [batch(100, g=[*np.linspace(17, 19, 99).tolist(), "bad"]), batch(5)]
    whole = read(run_in_memory(model, inputs, pdf=pdf)[0].results)
    monkeypatch.setattr(estimating, "MAX_BLOCK_ROWS", 30)
    transport, running = run_in_memory(model, inputs, pdf=pdf)
    np.testing.assert_equal(read(transport.results), whole)
    assert (len(transport.results), metric(running, "split_results_total")) == ((5, 1) if pdf == "grid" else (2, 0))


def test_an_unknown_lag_has_no_sample(model):
    running = memory_worker(model, Answers())
    for lag in (7, None):
        running.telemetry.holding({("in", 0): lag})
        assert metric(running, "lag_messages", topic="in", partition="0") == lag
        assert metric(running, "assigned_partitions") == 1


def test_a_slow_delivery_counts_as_progress_but_does_not_hold_up_a_stop(model, monkeypatch):
    running = memory_worker(model, Answers())
    monkeypatch.setattr(worker, "STOP_S", -1)
    running.last_progress = 0
    running.waiting()
    assert running.last_progress > 0
    running.stopping = True
    with pytest.raises(Disconnected, match="stopped before"):
        running.waiting()


def test_an_outage_behind_the_decoder_pauses_and_refuses_nothing(model, caplog):
    decoder = Troubled(model.bands, None, 10)
    decoder.outages = 3
    transport, _ = run_in_memory(model, [galaxy()], decoder=decoder)
    assert (len(transport.results), len(transport.letters), caplog.messages.count("paused")) == (1, 0, 3)


def test_what_was_not_delivered_is_not_counted_and_is_served_again(model):
    class Failing(MemoryTransport):
        def deliver(self, outgoing):
            list(outgoing)
            raise Disconnected("gone")

    transports = [Failing([Message(galaxy())]), MemoryTransport([Message(galaxy())])]
    running = memory_worker(model, Answers())
    running.run(iter(transports).__next__)
    assert len(transports[1].results) == metric(running, "galaxies_total") == metric(running, "reconnects_total") == 1


def test_a_dropped_connection_is_freed_before_the_next_is_opened(model, request):
    class Failing(MemoryTransport):
        def deliver(self, outgoing):
            self.cycle = self
            raise Disconnected("gone")

    def connect():
        still_held.append(len(opened))
        opened.add(transport := Failing([Message(galaxy())] * (len(still_held) < 3)))
        return transport

    opened, still_held = weakref.WeakSet(), []
    gc.disable()  # the command all but does
    request.addfinalizer(gc.enable)
    memory_worker(model, Answers()).run(connect)
    assert still_held == [0, 0, 0]


def test_metrics_count_what_happened(model):
    _, running = run_in_memory(model, [galaxy(), galaxy(u=None), batch(3, g=[18, "x", 18]), b"\xc1"])
    assert (metric(running, "messages_total"), metric(running, "galaxies_total")) == (4, 5)
    assert (
        metric(running, "dead_letters_total", reason="malformed")
        == metric(running, "flags_total", flag="bad_input")
        == 1
    )
    assert metric(running, "model_info", digest=model.digest) == 1
    assert metric(running, "format_mismatch") == 0 and math.isnan(metric(running, "drift_cell_distance"))


def test_a_stream_of_dead_letters_is_called_a_wrong_format_until_it_mends(model, caplog):
    assert metric(run_in_memory(model, [b"{}"] * 3)[1], "format_mismatch") == 0
    _, running = run_in_memory(model, [galaxy()] + [b"{}"] * 50)
    assert metric(running, "format_mismatch") == 1 and "format mismatch" in caplog.messages
    running.run(lambda: MemoryTransport([Message(galaxy())] * 50))
    assert metric(running, "format_mismatch") == 0


def test_drift_is_small_on_like_galaxies_and_large_on_others(model, sdss_test):
    def drift(table):
        _, running = run_in_memory(model, [value for _, value, _ in parcels([profiles.extract(table)], 500)])
        return np.array([metric(running, f"drift_{name}") for name in ("cell_distance", "outside_share", "p_outlier")])

    alike, unlike = drift(sdss_test), drift(sdss_test | {"g": sdss_test["g"] + 2, "i": sdss_test["i"] + 1})
    assert (np.abs(alike) < [0.3, 0.1, 0.02]).all(), alike
    assert (unlike > [0.6, 0.5, alike[2]]).all(), unlike


def test_each_bands_offset_is_exported_once_there_are_galaxies_enough(model, sdss_test, caplog):
    def offsets(galaxies):
        _, running = run_in_memory(model, [value for _, value, _ in parcels([galaxies], 500)])
        registry = running.telemetry.registry
        return [registry.get_sample_value("streampz_band_offset_magnitudes", {"band": band}) for band in "ugriz"]

    galaxies = profiles.extract(sdss_test | {"r": sdss_test["r"] + 0.05})
    assert offsets(galaxies[:500]) == [None] * 5 and "band offset" not in caplog.text
    assert offsets(galaxies) == pytest.approx([0, 0, 0.05, 0, 0], abs=0.01) and "band offset" in caplog.text
