"""What released versions stored opens whole, and gives the answers that `record.py` wrote down then."""

import json
import shutil
from io import BytesIO
from pathlib import Path

import fastavro
import numpy as np
import pyarrow.parquet as pq
import pytest

import streampz
from streampz.avro.container import wrap
from streampz.fields import ESTIMATED
from streampz.messages import encodings, envelope
from streampz.messages.protocol import Message
from streampz.model.storage import migrations
from streampz.stream.tools.tail import Repeats, read_results
from tests.stored import record

FOLDER = Path(__file__).parent
TOLERANCE = {"rtol": 1e-4, "atol": 1e-4}


@pytest.fixture(params=sorted(path.name for path in FOLDER.glob("format-*")))
def release(request):
    return FOLDER / request.param


def assert_recorded_answers(release, name):
    found = record.answers(streampz.load(release / record.MODELS[name]), pq.read_table(release / "galaxies.parquet"))
    for key, recorded in np.load(release / f"{name}.npz").items():
        np.testing.assert_allclose(found[key], recorded, **TOLERANCE if recorded.dtype.kind == "f" else {}, err_msg=key)


@pytest.mark.parametrize("name", record.MODELS)
def test_a_model_gives_its_recorded_answers(release, name):
    assert_recorded_answers(release, name)


@pytest.mark.parametrize(("constant", "value"), [("WIDENING", 0.31), ("NARROWEST", 0.006), ("BLUR", 0.31)])
def test_another_constant_fails_the_same_check(constant, value, monkeypatch):
    monkeypatch.setattr(migrations, constant, value)
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        assert_recorded_answers(FOLDER / "format-1", "default")


def test_a_released_avro_schema_never_changes_and_tail_reads_its_results(release):
    schema = json.loads((release / "result.avsc").read_text())
    [version] = [
        number for number in range(1, encodings.SCHEMA_VERSION + 1) if encodings.result_schema(number) == schema
    ]
    headers = [(envelope.SCHEMA, b"%d" % version)] if version > 1 else []  # the first version had none
    bare = BytesIO()
    fastavro.schemaless_writer(bare, schema, {"id": 7, "z_mode": 0.5, "flags": 1, "model": "ab"})
    schema["fields"] = [{key: field[key] for key in field if key != "doc"} for field in schema["fields"]]
    container = wrap(json.dumps(schema, separators=(",", ":")).encode(), 1, bare.getvalue())
    for name, message in ("avro", Message(container)), ("avro-bare", Message(bare.getvalue(), headers=headers)):
        [result] = read_results([message], Repeats(), encodings.READERS[name])
        assert (result["id"], result["z_mode"]) == ([7], [0.5]) and result.keys() >= {field.name for field in ESTIMATED}


def test_a_host_index_gives_its_recorded_matches(release, tmp_path):
    record.command("hosts", "show", release / "hosts.index")
    record.match_alerts(release, tmp_path / "matches.parquet")
    recorded, found = (pq.read_table(folder / "matches.parquet") for folder in (release, tmp_path))
    for name in set(recorded.column_names) - {"quantiles"}:
        if recorded[name].type == "float":
            np.testing.assert_allclose(found[name], recorded[name], **TOLERANCE, err_msg=name)
        else:
            assert found[name] == recorded[name], name


def test_a_registry_keeps_its_history_and_gates_the_next_model(release, lsst_model_path, tmp_path):
    registry = ["--registry", shutil.copytree(release / "registry", tmp_path / "registry")]
    history = json.loads(record.command("model", "list", *registry, "--json"))
    assert history == json.loads((release / "history.json").read_text())
    published = record.command("model", "publish", lsst_model_path, *registry, "--channel", "live")
    assert b"the current model's out-of-bag sample" in published and b"(release 4)" in published
    assert history["live"][0]["digest"].encode() in record.command("model", "rollback", *registry, "--channel", "live")
