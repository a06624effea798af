"""`predict`, `hosts` and the messages of `feed`, on files."""

import gzip
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.table import Table

from streampz import hosts
from streampz.alerts import AlertDecoder, files
from streampz.alerts.feeding import messages
from streampz.alerts.framings import FRAMINGS
from streampz.errors import InputError
from streampz.flags import Flag
from streampz.messages.protocol import Message
from tests.alerts.samples import ARCSEC, LSST, container, framed, predicted, record, rubin_alert, rubin_schema, run

ALERTS = [rubin_alert(2**60 + 1), rubin_alert(2, ssObjectId=5), rubin_alert(3, ra=9.0), rubin_alert(4, dec=np.nan)]
ALERTS += [rubin_alert(5) | {"reason": "deep"}]
LINES = b"".join(framed("json", None, alert).value + b"\n" for alert in ALERTS)


def saved(folder, kind):
    path = folder / f"alerts.{kind}"
    if kind == "parquet":
        pq.write_table(pa.Table.from_pylist(ALERTS), path)
    elif kind == "folder":
        path.mkdir()
        for number, alert in enumerate(ALERTS, 8):
            (path / f"{number}.avro").write_bytes(container(rubin_schema(), alert))
    else:
        avro = container(rubin_schema(), *ALERTS, codec="deflate", sync_interval=400)
        path.write_bytes({"avro": avro, "avro.gz": gzip.compress(avro), "jsonl": LINES}[kind])
    return path


def read(path, index_path):
    return list(files.read_alerts(path, "rubin", LSST.bands, hosts=[index_path]))


@pytest.mark.parametrize("kind", ["avro", "avro.gz", "parquet", "jsonl", "folder"])
def test_predict_gives_one_row_for_each_alert(tmp_path, lsst_model_path, index_path, monkeypatch, kind):
    monkeypatch.setattr(files, "CHUNK_ROWS", 2)
    options = {"format": "rubin", "hosts": index_path, "keep": "diaSource.ra,reason"}
    rows = predicted(saved(tmp_path, kind), tmp_path, model=lsst_model_path, **options)
    assert [row["id"] for row in rows] == [2**60 + 1, 2, 3, 4, 5]
    assert [row["host_id"] for row in rows] == [42, None, None, None, 42]
    assert [row["z_mode"] is None for row in rows] == [False, True, True, True, False]
    reasons = Flag.ASTEROID | Flag.NO_HOST | Flag.BAD_INPUT
    assert [row["flags"] & reasons for row in rows] == [0, Flag.ASTEROID, Flag.NO_HOST, Flag.BAD_INPUT, 0]
    assert [row["diaSource.ra"] for row in rows] == [150, 150, 9, 150, 150]
    assert [row["reason"] for row in rows] == [None] * 4 + ["deep"]


def test_a_file_of_no_alerts_gives_no_rows(tmp_path, lsst_model_path, index_path):
    (path := tmp_path / "none.avro").write_bytes(container(rubin_schema()))
    assert predicted(path, tmp_path, model=lsst_model_path, format="rubin", hosts=index_path) == []


def test_parquet_in_which_no_alert_has_an_object_is_all_hostless(tmp_path):
    pq.write_table(pa.table({"alertId": [1, 2], "diaObject": pa.nulls(2)}), tmp_path / "alerts.parquet")
    (chunk,) = files.read_alerts(tmp_path / "alerts.parquet", "elasticc", LSST.bands)
    assert chunk.rows.flags.tolist() == [Flag.NO_HOST] * 2


@pytest.mark.parametrize("kind", ["avro", "avro.gz", "parquet", "jsonl"])
def test_a_file_cut_short_or_of_another_survey_is_refused_by_name(tmp_path, index_path, kind):
    path = saved(tmp_path, kind)
    with pytest.raises(InputError, match=rf"{path.name}: .*Check --format"):
        list(files.read_alerts(path, "ztf", "griz"))
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match=path.name):
        read(path, index_path)


def test_the_damaged_file_in_a_folder_is_named(tmp_path, index_path):
    (damaged := saved(tmp_path, "folder") / "10.avro").write_bytes(b"Obj\1")
    with pytest.raises(InputError, match=r"10\.avro: the Avro container is truncated"):
        read(damaged.parent, index_path)


@pytest.mark.parametrize("kind", ["avro", "parquet"])
@pytest.mark.parametrize("framing", FRAMINGS)
def test_what_feed_sends_is_what_serve_reads(tmp_path, index_path, schema_file, kind, framing):
    schema_file.write_text(json.dumps(rubin_schema(visit="int") if kind == "parquet" else rubin_schema()))
    schema = str(schema_file) if framing in ("bare", "header") else None
    written_in = str(schema_file) if kind == "parquet" and framing != "json" else schema
    sent = list(messages(saved(tmp_path, kind), "rubin", framing=framing, schema=written_in))
    decoder = AlertDecoder("rubin", framing=framing, schema=schema, hosts=index_path)
    assert len(sent) == len(ALERTS)
    assert [decoder.decode(Message(value, key))[0] for key, value in sent[:3]] == [2**60 + 1, 2, 3]


def test_feed_picks_the_id_of_the_files_own_schema_and_keeps_its_bytes(tmp_path, schema_file):
    (tmp_path / "1200.avsc").write_text(json.dumps(rubin_schema(visit="int")))
    sent = [value for _, value in messages(saved(tmp_path, "avro"), "rubin", schema=str(tmp_path))]
    assert sent == [framed("header", rubin_schema(), alert).value for alert in ALERTS]


def test_feed_says_when_it_needs_a_schema_or_the_alerts_do_not_fit_it(tmp_path, schema_file):
    schema_file.write_text(json.dumps(rubin_schema(detector="int")))
    with pytest.raises(InputError, match="give the --schema"):
        list(messages(saved(tmp_path, "parquet"), "rubin", framing="bare"))
    with pytest.raises(InputError, match="does not fit the --schema"):
        list(messages(saved(tmp_path, "avro"), "rubin", schema=str(schema_file)))


def legacy_catalogue():
    """An edge-on galaxy that lies east to west, a star, and a row with no position."""
    table = Table(
        {"id": [2**62 + 1, 7, 8], "RA": [150, 151, np.nan], "DEC": [2.0, 2, 2], "TYPE": ["SER", "PSF", "REX"]}
    )
    table.update({"SHAPE_R": [10.0, 0, 1], "SHAPE_E1": [-0.8, 0, 0], "SHAPE_E2": [0.0, 0, 0]})
    for band in "GRZ":
        table.update({f"FLUX_{band}": [1.0] * 3, f"FLUX_IVAR_{band}": [100.0] * 3})
    return table


@pytest.mark.parametrize("kind", ["fits", "csv", "parquet"])
def test_hosts_build_finds_a_surveys_columns_and_show_describes_them(tmp_path, kind):
    legacy_catalogue().write(catalogue := tmp_path / f"legacy.{kind}")
    run("hosts", "build", catalogue, output=(index := tmp_path / "legacy.hosts"), stars="type=psf")
    found = hosts.match(
        hosts.HostIndex(index), np.array([150 + 20 * ARCSEC, 150, 151]), 2 + ARCSEC * np.array([0, 20, 0])
    )
    assert (found.ids.tolist(), found.flags.tolist()) == ([2**62 + 1, None, None], [0, Flag.NO_HOST, Flag.STAR])
    np.testing.assert_allclose(found.photometry.flux_njy[0], [3630.78] * 3, rtol=1e-5)
    shown = run("hosts", "show", index)
    assert all(part in shown for part in ("2 sources", "bands: g,r,z", "stars: 1", "want of a position: 1"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"ra": "alpha"}, "no column alpha for right ascension"),
        ({"dec": "TYPE"}, "TYPE must hold numbers"),
        ({"ra": "RA_RAD"}, "RA_RAD is in rad"),
        ({"shape": "sersic"}, "none of axes"),
        ({"shape": "axes:SHAPE_R"}, "stand for a_arcsec,b_arcsec,pa_deg"),
        ({"stars": "TYPE"}, "COLUMN=VALUE"),
        ({"radius": 0}, "--radius must be"),
        ({"output": "legacy.fits"}, "would overwrite"),
    ],
)
def test_hosts_build_names_a_mistaken_option(tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    table = legacy_catalogue()
    table["RA_RAD"] = Table.Column(np.radians(table["RA"]), unit="rad")
    table.write("legacy.fits")
    with pytest.raises(InputError, match=cause):
        run("hosts", "build", "legacy.fits", **{"output": "legacy.hosts"} | options)


def test_the_formats_and_the_result_schema_can_be_printed():
    assert 'id = "candid"' in run("alerts", "format", "ztf")
    assert json.loads(run("alerts", "result-schema"))["name"] == "Result"


def test_feed_takes_a_record_of_nulls_for_an_absent_one_and_names_a_field_that_does_not_fit(tmp_path, schema_file):
    schema = rubin_schema()
    schema["fields"].append({"name": "ssSource", "type": ["null", record("ssSource", diaSourceId="long")]})
    schema_file.write_text(json.dumps(schema))

    def sent(alert):
        path = tmp_path / "alerts.parquet"
        pq.write_table(pa.Table.from_pylist([alert]), path)
        return [value for _, value in messages(path, "rubin", schema=str(schema_file))]

    as_spark_writes = rubin_alert() | {"ssSource": {"diaSourceId": None}}
    assert sent(as_spark_writes) == [framed("header", schema, rubin_alert()).value]
    with pytest.raises(InputError, match=r"prvDiaSources\[0\]\.ra is null or absent, where the schema wants double"):
        sent(rubin_alert() | {"prvDiaSources": [rubin_alert(ra=None)["diaSource"]]})
