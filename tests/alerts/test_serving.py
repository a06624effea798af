"""A host index under a running worker: verified, replaced, damaged and fetched. And the fields that a worker keeps."""

import os
import shutil
from pathlib import Path

import msgpack
import numpy as np
import pytest

from streampz.alerts import AlertDecoder
from streampz.errors import ArtifactError, InputError
from streampz.hosts.fetching import Unfetched
from streampz.hosts.watching import IndexWatch
from streampz.messages import encodings, wire
from streampz.messages.native import KeepingDecoder, NativeDecoder
from streampz.messages.protocol import Message
from streampz.stream.settings import Answers
from streampz.stream.tools.memory import MemoryTransport, memory_worker
from tests.alerts.samples import at, framed, rubin_alert, rubin_schema, run, sources
from tests.brokers import wait_until


def field(host_id):
    """An index of many pages, with this galaxy under a made-up alert."""
    return sources(150 + np.arange(999) / 100, 2, ids=host_id + np.arange(999))


def zeroed(path):
    data = bytearray(path.read_bytes())
    data[4096:8192] = bytes(4096)
    return data


def test_a_worker_outlives_a_copy_over_its_index_refuses_a_damaged_one_and_takes_a_sound_one(
    kafka, serve, lsst_model_path, build, tmp_path
):
    first, second, served = build(field(1000)), build(field(2000)), tmp_path / "served.hosts"
    shutil.copy(first.path, served)
    topics = {name: kafka.topic() for name in ("input", "output", "dead_letter")}
    (scratch := tmp_path / "scratch").mkdir()
    options = {"format": "rubin", "framing": "json", "hosts": served, "hosts_scratch": scratch, "model_interval": 0.1}
    worker = serve(model=lsst_model_path, **options, **topics)
    answers = []

    def ask():
        kafka.produce(topics["input"], [framed("json", None, rubin_alert()).value])
        answers.append(msgpack.unpackb(kafka.consume(topics["output"], len(answers) + 1)[-1].value))
        return answers[-1]["host_id"], answers[-1]["host_index"]

    assert ask() == (1000, first.digest)
    for damaged, cause in (b"", "not a host index"), (zeroed(second.path), "does not match its digest"):
        served.write_bytes(damaged)
        wait_until(lambda cause=cause: cause in str(worker.events("host index refused")), "the refusal")
        assert ask() == (1000, first.digest) and worker.metric("streampz_host_index_stale") == 1
    shutil.copy(second.path, served)
    wait_until(lambda: worker.samples("streampz_host_index_info", digest=second.digest), "the new index")
    assert ask() == (2000, second.digest) and worker.metric("streampz_host_index_stale") == 0
    assert Path(f"/proc/{worker.process.pid}/maps").read_text().count(str(scratch)) == 1
    assert [event["digest"] for event in worker.events("serving hosts")] == [first.digest, second.digest]
    assert (
        worker.samples("streampz_host_index_info") == [1] and worker.metric("streampz_host_index_failures_total") >= 2
    )


def test_a_damaged_index_stops_a_worker_at_its_start_and_predict_too(lsst_model_path, build, tmp_path):
    (damaged := tmp_path / "damaged.hosts").write_bytes(zeroed(build(field(0)).path))
    (alerts := tmp_path / "alerts.jsonl").write_bytes(framed("json", None, rubin_alert()).value)
    with pytest.raises(ArtifactError, match="does not match its digest"):
        IndexWatch([str(damaged)])
    with pytest.raises(ArtifactError, match="does not match its digest"):
        run("predict", alerts, model=lsst_model_path, format="rubin", hosts=damaged, output=tmp_path / "out.csv")


@pytest.mark.parametrize("copy", [True, False])
def test_a_file_moved_into_place_is_served_unless_it_is_refused_which_is_tried_once(build, tmp_path, copy):
    def refuse(_):
        raise InputError("other bands")

    path = build(sources(10, 0, ids=[1])).path
    watch = IndexWatch([str(path)], copy)
    build(sources(10, 0, ids=[2])).path.replace(path)
    for _ in range(3):
        watch.look(refuse)
    assert (at(watch.layers, (0, 0)).ids[0], watch.failures, watch.stale) == (1, 1, True)
    build(sources(10, 0, ids=[3])).path.replace(path)
    watch.look(lambda _: None)
    assert (at(watch.layers, (0, 0)).ids[0], watch.stale) == (3, False)


def test_an_index_at_a_url_is_followed_through_an_outage_and_its_secrets_are_not_shown(build, web, caplog, tmp_path):
    caplog.set_level("INFO")
    url, path = web.url.replace("//", "//me:hunter2@") + "/deep.hosts?signature=hunter2", web.folder / "deep.hosts"
    with pytest.raises(Unfetched, match="no such file") as absent:
        IndexWatch([url])
    build(sources(10, 0, ids=[1])).path.replace(path)
    (scratch := tmp_path / "scratch").mkdir()
    watch = IndexWatch([url], scratch=scratch)
    path.unlink()
    watch.look(lambda _: None)
    assert (at(watch.layers, (0, 0)).ids[0], watch.stale) == (1, True)
    build(sources(10, 0, ids=[2])).path.replace(path)
    os.utime(path, (0, 1e9))  # HTTP tells the time only to the second.
    watch.look(lambda _: None)
    assert (at(watch.layers, (0, 0)).ids[0], watch.stale) == (2, False) and not list(scratch.iterdir())
    assert "hunter2" not in f"{absent.value}{[vars(record) for record in caplog.records]}{run('hosts', 'show', url)}"


def served(model, decoder, messages, encoding="msgpack"):
    transport = MemoryTransport(message._replace(offset=n) for n, message in enumerate(messages))
    memory_worker(model, Answers(), decoder, encodings.ENCODERS.get(encoding)).run(lambda: transport)
    return [encodings.READERS[encoding](result.value) for result in transport.results], transport


@pytest.mark.parametrize("encoding", ["msgpack", "json", "avro"])
def test_kept_fields_and_positions_keep_every_digit_in_each_encoding(lsst_model, index_path, encoding):
    schema = rubin_schema(mjd="double", real="boolean", diaObjectId="long")
    keep = ["diaSource.mjd", "diaSource.real", "reason", "diaSourceId"]
    decoder = AlertDecoder("rubin", framing="container", hosts=index_path, keep=keep)
    source = {"ra": 150.000012345678, "real": True, "diaObjectId": 2**62 + 1}
    alerts = [rubin_alert(mjd=mjd, **source) | {"reason": "deep"} for mjd in (61000.123456789, np.nan)]
    (first, second), _ = served(lsst_model, decoder, [framed("container", schema, own) for own in alerts], encoding)
    assert [first[name] for name in keep] == [61000.123456789, True, "deep", 2**60 + 1]
    assert (first["alert_ra"], first["alert_object_id"], second[keep[0]]) == (source["ra"], 2**62 + 1, None)


def test_a_kept_field_that_is_absent_from_the_schema_or_is_an_image_is_refused_by_name(index_path, schema_file):
    with pytest.raises(InputError, match=r"no number or text at diaSource\.snr.*--keep"):
        AlertDecoder("rubin", framing="bare", schema=str(schema_file), hosts=index_path, keep=["diaSource.snr"])
    decoder = AlertDecoder("rubin", framing="container", hosts=index_path, keep=["cutout"])
    with pytest.raises(InputError, match="but cutout is"):
        decoder.decode(framed("container", rubin_schema(), rubin_alert()))


def test_native_messages_keep_keys_of_single_galaxies_and_of_batches(lsst_model):
    one = {name: value for band in "ugrizy" for name, value in ((band, 22.0), (f"{band}_err", 0.1))}
    two = {name: [value] * 2 for name, value in one.items()}
    ra = np.array([10.123456789012, 20.0])
    records = [
        one | {"ra": ra[0], "flags": 5},
        one,
        two | {"ra": wire.to_typed("ra", ra), "flags": 3},
        two | {"ra": [1]},
    ]
    decoder = KeepingDecoder(NativeDecoder(lsst_model.bands, None, 10), ["ra", "flags"])
    results, transport = served(lsst_model, decoder, [Message(msgpack.packb(record)) for record in records])
    assert [(own["ra"], own["input_flags"]) for own in results] == [(ra[0], 5), (None, None), (ra.tolist(), [3, 3])]
    assert b"ra has 1 values" in dict(transport.letters[0].headers)["streampz.error"]
