"""Each output is read back by the library that its users would use."""

import csv
import datetime
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import qp
from astropy.io import fits
from astropy.table import Table

from streampz import catalogs
from streampz.catalogs.writers.qp_quantiles import LEVELS
from streampz.errors import InputError

GRID = np.array([0.0, 0.5, 1.0])
PDF = np.array([[0, 2, 0], [np.nan] * 3, [1, 1, 1]], np.float32)
IDS = {
    "signed": np.array([-(2**62), 2**53 + 1, 2**63 - 1]),
    "unsigned": np.array([0, 2**63, 2**64 - 1], np.uint64),
    "text": np.array(["a", "007", 'the "long, one"'], object),
}


def results(ids=IDS["signed"], **more):
    z_mode, cell = np.array([0.5, np.nan, 1e-7], np.float32), np.array([3, -1, 0], np.int32)
    return {"id": ids, "z_mode": z_mode, "cell": cell, "model": "3f9a", "pdf": PDF, **more}


def write(path, columns):
    """In two parts, the first of them a single row."""
    with catalogs.writer(path, grid=GRID) as output:
        for rows in slice(0, 1), slice(1, 1), slice(1, None):
            output.write(
                {name: values if isinstance(values, str) else values[rows] for name, values in columns.items()}
            )
    return output


def read_csv(path):
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t" if path.suffix == ".tsv" else ","))
    return {name: [row[name] or None for row in rows] for name in rows[0]}


def read_json_lines(path):
    rows = [json.loads(line, parse_constant=pytest.fail) for line in path.read_text().splitlines()]
    return {name: [row[name] for row in rows] for name in rows[0]}


READERS = {
    "parquet": lambda path: pq.read_table(path).to_pydict(),
    "fits": lambda path: {name: column.tolist() for name, column in Table.read(path, hdu="PHOTOZ").items()},
    "csv": read_csv,
    "tsv": read_csv,
    "jsonl": read_json_lines,
}


@pytest.mark.parametrize("ids", IDS)
@pytest.mark.parametrize("format", READERS)
def test_ids_are_exact_and_no_estimate_is_null(tmp_path, format, ids):
    path = tmp_path / f"results.{format}"
    write(path, results(IDS[ids]))
    table = READERS[format](path)
    assert list(map(str, table["id"])) == list(map(str, IDS[ids]))
    assert [value and np.float32(value) for value in table["z_mode"]] == [0.5, None, np.float32(1e-7)]
    assert [value and int(value) for value in table["cell"]] == [3, None, 0]
    assert table["model"] == ["3f9a"] * 3
    pdf = table.get("pdf") or zip(table["pdf_0"], table["pdf_0.5"], table["pdf_1"], strict=True)
    np.testing.assert_array_equal(np.array([row or [None] * 3 for row in pdf], float), PDF)


def test_parquet_and_fits_say_where_the_pdf_is_given(tmp_path):
    write(tmp_path / "results.parquet", results())
    assert json.loads(pq.read_schema(tmp_path / "results.parquet").metadata[b"streampz.grid"]) == GRID.tolist()
    write(tmp_path / "results.fits", results())
    with fits.open(tmp_path / "results.fits") as file:
        file.verify("exception")
        assert file["GRID"].data["z"].tolist() == GRID.tolist()


@pytest.mark.parametrize("ids", IDS)
def test_qp_reads_gridded_pdfs_and_no_row_spoils_their_stack(tmp_path, ids):
    output = write(tmp_path / "results.hdf5", results(IDS[ids]))
    ensemble = qp.read(str(tmp_path / "results.hdf5"))
    assert ensemble.metadata["pdf_name"][0] == b"interp"
    np.testing.assert_allclose(ensemble.pdf(GRID), PDF[::2])
    np.testing.assert_array_equal(ensemble.ancil["zmode"], results()["z_mode"][::2])
    np.testing.assert_array_equal(ensemble.ancil["cell"], [3, 0])
    assert ensemble.ancil["object_id"].astype(str).tolist() == list(map(str, IDS[ids][::2]))
    assert "1 galaxies with no estimate are left out" in output.notes[0]


def test_qp_reads_quantiles_and_the_rows_it_cannot_hold_are_reported(tmp_path):
    quantiles = (LEVELS * np.array([[1], [np.nan], [2]])).astype(np.float32)
    output = write(tmp_path / "results.hdf5", {"id": IDS["signed"], "quantiles": quantiles})
    ensemble = qp.read(str(tmp_path / "results.hdf5"))
    assert ensemble.metadata["pdf_name"][0] == b"quant"
    np.testing.assert_allclose(ensemble.ppf(0.33).ravel(), [0.33, 0.66], rtol=1e-5)
    assert ensemble.ancil["object_id"].tolist() == IDS["signed"][[0, 2]].tolist()
    assert "1 galaxies with no estimate are left out" in output.notes[0]


@pytest.mark.filterwarnings("ignore:There are non-finite", "ignore:Column 'star' contains NULL")
@pytest.mark.parametrize("format", [*READERS, "hdf5"])
def test_kept_columns_of_any_type_are_written(tmp_path, format):
    kept = {
        "ra": np.array([359.123456789012, np.inf, 0]),
        "star": pa.array([True, None, False]),
        "small": np.ma.array([-5, 0, 1], np.int8, mask=[0, 1, 0]),
        "tile": pa.array(["a", None, "b"]).dictionary_encode(),
        "night": pa.array([datetime.date(2025, 6, 23)] * 3),
        "aperture": pa.array([[1.5, 2.0], None, [3.0, None]]),
        "bits": pa.array([[1, 2]] * 3, pa.list_(pa.int8(), 2)),
        "nested": pa.array([{"x": 1}, None, {"x": 2}]),
    }
    path = tmp_path / f"results.{format}"
    write(path, results(**kept))
    table = qp.read(str(path)).ancil if format == "hdf5" else READERS[format](path)
    first = {name: table[name][0] for name in kept}
    first = {name: value.decode() if isinstance(value, bytes) else value for name, value in first.items()}
    assert (float(first["ra"]), int(first["small"]), first["tile"]) == (359.123456789012, -5, "a")
    assert str(first["night"]) == "2025-06-23" and first["star"] in (True, "true")
    assert list(json.loads(first["aperture"]) if "sv" in format else first["aperture"]) == [1.5, 2]
    assert first["nested"] in ({"x": 1}, '{"x": 1}')
    assert format == "hdf5" or table["small"][1] is None


def test_text_in_a_csv_stays_text_in_a_spreadsheet(tmp_path):
    texts = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "a;=1", "a=1", "two\nlines"]
    write(tmp_path / "results.csv", {"=name": np.array(texts, object), "z": np.full(9, -0.5)})
    frame = pd.read_csv(tmp_path / "results.csv")
    assert frame.to_dict("list") == {"'=name": [f"'{text}" for text in texts[:6]] + texts[6:], "z": [-0.5] * 9}
    assert '"a;=1"' in (tmp_path / "results.csv").read_text()


def test_signed_numbers_and_declinations_are_no_formulas(tmp_path):
    plain = ["-30:15:12.1", "+05 15 12", "-00d15m12s", "-30°15'12\"", "+41:16", "-007", "-1.5e-3", "-", "--"]
    formulas = ["-30:15+A1", "-1-1", "+1+cmd|' /C calc'!A0", "-30:15:12\n=1", "-A1", "--1", "-1d1m1s()", "-SUM(1)"]
    write(tmp_path / "results.csv", {"dec": np.array(plain + formulas, object)})
    assert pd.read_csv(tmp_path / "results.csv")["dec"].tolist() == plain + [f"'{text}" for text in formulas]


def test_every_float_reads_back_exactly(tmp_path):
    bits = np.random.default_rng(0).integers(2**32, size=200_000, dtype=np.uint32).view(np.float32)
    tens = 10 ** np.arange(-45, 39.0)
    tens = np.concatenate([np.nextafter(tens.astype(np.float32), np.float32(side)) for side in (0, np.inf)] + [tens])
    values = np.concatenate([bits[np.isfinite(bits)], tens, [0, 0.1, 120, -2.5e-5, np.nan]]).astype(np.float32)
    with catalogs.writer(tmp_path / "floats.jsonl") as output:
        output.write({"values": values[None]})
    written = json.loads((tmp_path / "floats.jsonl").read_text())["values"]
    np.testing.assert_array_equal(np.array(written, float).astype(np.float32), values)
    assert written[-5:] == [0, 0.1, 120, -2.5e-5, None]


@pytest.mark.parametrize("format", [*READERS, "hdf5"])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, format):
    path = tmp_path / f"results.{format}"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), catalogs.writer(path, grid=GRID) as output:
        output.write(results())
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


@pytest.mark.parametrize(
    ("name", "columns", "message"),
    [
        ("results.xlsx", results(), "cannot tell the format"),
        ("absent/results.csv", results(), "does not exist"),
        ("results.hdf5", {"id": IDS["signed"]}, "a qp file holds PDFs"),
        ("results.fits", results(np.array(["é"] * 3)), "only ASCII"),
        ("results.fits", results(list=pa.array([[1, 2], [1], [1, 2, 3]])), "different lengths"),
        ("results.parquet", results([1, "a", "b"]), "columns change"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(tmp_path, name, columns, message):
    with pytest.raises(InputError, match=message):
        write(tmp_path / name, columns)
    assert not list(tmp_path.iterdir())
