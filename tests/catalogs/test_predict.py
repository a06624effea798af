import io
import json
import os
import pty
import select
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import qp
from astropy.table import Table

from streampz._util.threads import in_order
from streampz.catalogs import predicting
from streampz.data import sample
from streampz.errors import InputError
from tests.catalogs.common import IDS, command, native

SAMPLE = sample("sdss", "test")


@pytest.fixture
def predict(model_path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(predicting, "MOST_CHUNK_ROWS", 300)
    pd.DataFrame(native() | {"flags": IDS % 5, "RA": [1.5, 2.5, 3.5, 4.5]}).to_csv("few.csv", index=False)
    return lambda *arguments, **options: command("predict", "--model", model_path, *arguments, **options)


@pytest.mark.parametrize("pdf", ["none", "quantiles", "grid"])
@pytest.mark.parametrize("threads", [1, 4])
def test_the_command_gives_the_python_apis_results_in_order(predict, model, sdss_test, pdf, threads):
    result = predict(SAMPLE, "-o", "out.parquet", "--pdf", pdf, "--threads", threads)
    assert pq.read_table("out.parquet") == model.predict(sdss_test).to_arrow(pdf)
    assert "u: u, error u_err (mag)" in result.stderr and "wrote 5,000 results" in result.stderr


def test_every_output_format_holds_the_same_results(predict, model, sdss_test):
    expected = model.predict(sdss_test, combine="forest")
    for extension in "fits", "csv", "jsonl", "hdf5":
        predict(SAMPLE, "-o", f"out.{extension}", "--combine", "forest")
    csv, ensemble = pd.read_csv("out.csv"), qp.read("out.hdf5")
    for table in Table.read("out.fits", hdu=1), pd.read_json("out.jsonl", lines=True, precise_float=True):
        np.testing.assert_array_equal(np.array(table["quantiles"].tolist(), np.float32), expected.quantiles)
        np.testing.assert_array_equal(table["id"], expected.id)
    np.testing.assert_array_equal(csv.filter(like="quantile_").astype(np.float32), expected.quantiles)
    np.testing.assert_array_equal(ensemble.ancil["zmode"], expected.z_mode)
    np.testing.assert_allclose(ensemble.objdata["yvals"], expected.pdf, rtol=1e-2, atol=1e-6)
    predict(SAMPLE, "-o", "out.hdf5", "--combine", "forest", "--pdf", "quantiles")
    np.testing.assert_allclose(qp.read("out.hdf5").ppf(0.5).ravel(), expected.z_median, atol=1e-5)


def test_standard_input_to_standard_output(predict, model):
    text = pd.DataFrame(native()).to_csv(index=False)
    assert pd.read_csv(io.StringIO(predict("-", "-o", "-", input=text).stdout))["id"].tolist() == IDS.tolist()
    lines = predict("-", "-o", "-", "--output-format", "jsonl", input=text).stdout.splitlines()
    assert [np.float32(json.loads(line)["z_mode"]) for line in lines] == list(model.predict(native()).z_mode)


def test_kept_columns_and_deciles(predict, model):
    predict("few.csv", "-o", "out.parquet", "--keep", "ra,flags,z", "--deciles")
    frame, expected = pd.read_parquet("out.parquet"), model.predict(native())
    assert frame["ra"].tolist() == [1.5, 2.5, 3.5, 4.5] and frame["z"].tolist() == native()["z"].tolist()
    assert frame["input_flags"].tolist() == (IDS % 5).tolist() and frame["flags"].tolist() == expected.flags.tolist()
    np.testing.assert_allclose(frame["hostgal_zphot_q050"], expected.z_median, rtol=1e-6)


def test_the_stacked_n_of_z(predict, model, sdss_test):
    predict(SAMPLE, "-o", "out.parquet", "--nz", "nz.csv", "--bins", "0,0.1,0.2")
    nz, expected = pd.read_csv("nz.csv"), model.predict(sdss_test)
    assert list(nz) == ["z", "n_z", "n_z_0_0.1", "n_z_0.1_0.2"]
    np.testing.assert_allclose(nz.T, [model.grid.z, expected.stack(), *expected.stack([0, 0.1, 0.2])], atol=1e-6)


@pytest.mark.parametrize("extension", ["parquet", "fits", "csv", "jsonl", "hdf5"])
def test_a_catalogue_of_no_rows_gives_an_empty_result(predict, tmp_path, extension):
    pq.write_table(pa.table(native()).slice(0, 0), "none.parquet")
    assert "wrote 0 results" in predict("none.parquet", "-o", f"out.{extension}").stderr
    assert (tmp_path / f"out.{extension}").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("few.csv -o few.csv", "would overwrite few.csv"),
        ("few.csv -o link.csv", "would overwrite few.csv"),
        ("link.csv -o out.csv --nz ./few.csv", "would overwrite link.csv"),
        ("few.csv -o out.csv --nz out.csv", "would overwrite out.csv"),
        (". -o out.parquet", "would become a part of the folder"),
        ("absent.csv -o out.csv", "absent.csv: there is no such file"),
        ("few.csv -o out.txt", "cannot tell the format of out.txt"),
        ("few.csv -o out.hdf5 --pdf none", "a qp file holds PDFs"),
        ("few.csv -o out.csv --keep dec", "no column dec to keep"),
        ("few.csv -o out.csv --combine best", "cannot combine by best"),
        ("few.csv -o out.csv --bins 0,1", "name a file for it with --nz"),
        ("few.csv -o out.csv --nz nz.csv --bins 1,0", "rising edges"),
        ("few.csv -o out.csv --nz nz.csv --bins low,high", "--bins takes redshifts"),
        ("few.csv -o - --nz -", "cannot both go to standard output"),
        ("few.csv -o out.csv --nz nz.hdf5", "--nz writes a table"),
        ("few.csv -o out.csv --table 2", "--table is for"),
        ("few.csv -o out.csv --hosts index", "--hosts is for alerts"),
        ("few.csv -o out.csv --format ztf --unit nJy", "--unit is for catalogues"),
    ],
)
def test_a_mistake_is_named_and_changes_no_file(predict, tmp_path, arguments, message):
    os.link("few.csv", "link.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match=message):
        predict(*arguments.split())
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_fault_late_in_the_file_leaves_no_output(predict, tmp_path, sdss_test, monkeypatch):
    monkeypatch.setattr("streampz.catalogs.readers.blocks.BLOCK_CHARACTERS", 50_000)
    frame = pd.DataFrame(sdss_test).astype({"g": object})
    frame.loc[4990, "g"] = "bright"
    frame.to_csv("few.csv", index=False)
    with pytest.raises(InputError, match="line 4992: column g holds 'bright'"):
        predict("few.csv", "-o", "out.parquet", "--nz", "nz.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["few.csv"]


def test_work_is_shared_between_threads_and_reading_stays_just_ahead():
    fetched, together = [], threading.Barrier(3, timeout=30)

    def work(item):
        together.wait()
        return item

    for item in in_order(work, (fetched.append(item) or item for item in range(99)), threads=3):
        assert item < len(fetched) <= item + 8
    assert item == 98


def test_on_a_terminal_it_shows_progress_and_imports_nothing_heavy(model_path, tmp_path):
    ours, theirs = pty.openpty()
    script = "import sys, atexit, streampz.cli; atexit.register(lambda: print(*sys.modules)); streampz.cli.main()"
    arguments = ["predict", SAMPLE, "--model", model_path, "-o", tmp_path / "out.parquet"]
    environment = os.environ | {"TERM": "xterm"}
    command_line, shown = [sys.executable, "-c", script, *arguments], b""
    with subprocess.Popen(command_line, stdout=subprocess.PIPE, stderr=theirs, env=environment) as run:
        while run.poll() is None or select.select([ours], [], [], 0)[0]:
            shown += os.read(ours, 2**16) if select.select([ours], [], [], 0.1)[0] else b""
        modules = set(run.stdout.read().split())
    os.close(ours), os.close(theirs)
    assert run.returncode == 0 and b"5000/5000" in shown
    assert not {b"pandas", b"astropy", b"h5py", b"sklearn", b"matplotlib", b"fsspec"} & modules


def test_being_terminated_leaves_no_partial_file(model_path, tmp_path):
    pq.write_table(pa.concat_tables([pq.read_table(SAMPLE)] * 200), tmp_path / "many.parquet")
    arguments = ["predict", "many.parquet", "--model", model_path, "-o", "out.csv", "--threads", "1"]
    with subprocess.Popen([sys.executable, "-m", "streampz", *arguments], cwd=tmp_path) as process:
        while not any(path.stat().st_size for path in tmp_path.glob(".*out.csv")):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
    assert process.returncode and [path.name for path in tmp_path.iterdir()] == ["many.parquet"]
