"""The manual's examples, run straight from its pages."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import qp

import streampz
from streampz import profiles
from streampz.fields import ESTIMATED

FIELDS = ["id", *(field.name for field in ESTIMATED)]

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S))


def run(folder, *command):
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "MPLBACKEND": "agg",
    }
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_the_tutorial_leads_to_an_n_of_z_that_matches_the_truth(tmp_path):
    run(tmp_path, "sh", "-ec", examples("tutorial.md", "sh"))
    printed = run(tmp_path, "python", "-c", examples("tutorial.md", "python"))
    stacked, error, true = np.array(re.findall(r"stacked (\S+) \+- (\S+), true (\S+)", printed), float).T
    assert len(true) == 4 and (np.abs(stacked - true) < 2 * error).all() and error.max() < 0.02
    assert (tmp_path / "nz.png").exists() and (tmp_path / "report.html").exists()


def test_the_python_page_runs_and_a_dask_cluster_gives_the_same_results(tmp_path, sdss_test):
    # With -c there is no script for Dask's workers to import, so only one process trains.
    assert "MISSING_BAND" in run(tmp_path, "python", "-c", examples("python.md", "python"))
    expected = streampz.load(tmp_path / "sdss.spz").predict(sdss_test)
    assert len(list((tmp_path / "photoz").iterdir())) == 4
    assert (
        pq.read_table(tmp_path / "photoz").select([*FIELDS, "model", "quantiles"]).to_pydict()
        == expected.to_arrow().to_pydict()
    )
    np.testing.assert_array_equal(qp.read(str(tmp_path / "photoz.hdf5")).ancil["zmode"], expected.z_mode)


def test_the_example_profile_reads_the_table_it_describes(tmp_path):
    (tmp_path / "mine.toml").write_text(examples("catalogs.md", "toml"))
    names = ["NAME", "Z_BEST", "EBV", "APER_ustar", "APERERR_ustar", "APER_g", "APERERR_g", "JFLUX", "JERR"]
    galaxies = profiles.extract(
        pd.DataFrame([["a", 0.3, 0.1, 1, 0.1, -1, 0.1, 1, 0.1]], columns=names), profile=tmp_path / "mine.toml"
    )
    assert galaxies.photometry.bands == ("u", "g", "J") and galaxies.z_spec == [0.3]
    np.testing.assert_allclose(
        31.4 - 2.5 * np.log10(galaxies.photometry.flux_njy[0]), [23.9 - 0.416, np.nan, 23.9 + 0.91 - 0.071], atol=1e-5
    )


def test_every_field_flag_and_built_in_column_is_documented():
    results, catalogs = (DOCS / "results.md").read_text(), (DOCS / "catalogs.md").read_text()
    assert [name for name in (*FIELDS, *streampz.Flag.__members__) if f"`{name}`" not in results] == []
    patterns = [value for name in profiles.BUILT_IN for scheme in profiles.load(name).schemes for value in scheme.value]
    assert [pattern for pattern in patterns if f"`{pattern}`" not in catalogs] == []
