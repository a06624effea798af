"""The manual's LSDB recipe, on a Dask cluster."""

import re
import shutil

import lsdb
import numpy as np
import pandas as pd
import pyarrow as pa
from astropy.coordinates import angular_separation

from tests.catalogs.test_docs import DOCS, run


def test_a_hats_catalogue_becomes_a_hats_catalogue_of_redshifts_and_an_n_of_z(
    tmp_path, monkeypatch, model_path, model, sdss_test
):
    monkeypatch.chdir(tmp_path)
    rng, count = np.random.default_rng(0), len(sdss_test["id"])
    galaxies = pd.DataFrame(sdss_test).assign(
        id=2**62 + np.arange(count), coord_ra=rng.uniform(145, 155, count), coord_dec=rng.uniform(-3, 7, count)
    )
    galaxies.loc[3, list("ugriz")] = np.nan
    galaxies.loc[5:6, ["coord_ra", "coord_dec"]] = 150, 2  # Both get the same spatial index.
    source = lsdb.from_dataframe(galaxies, ra_column="coord_ra", dec_column="coord_dec", partition_rows=2000)
    source.write_catalog("galaxies", default_columns=list(galaxies.columns.drop("z_spec")))
    shutil.copy(model_path, "sdss.spz")
    recipe, search = re.findall(r"^```python\n(.*?)^```", (DOCS / "lsdb.md").read_text(), re.M | re.S)
    (tmp_path / "recipe.py").write_text(recipe)

    printed = run(tmp_path, "python", "recipe.py")

    expected, photoz = model.predict(galaxies), lsdb.open_catalog("photoz")
    assert photoz.npartitions == source.npartitions > 2 and photoz.margin is not None
    rows = photoz.compute().sort_values("id")
    fields = expected.to_arrow().to_pydict()
    assert {name: pa.array(rows[name]).to_pylist() for name in fields} == fields
    np.testing.assert_array_equal(rows["coord_ra"], galaxies["coord_ra"])

    exec(search, searched := {})
    distance = angular_separation(*np.radians([galaxies["coord_ra"], galaxies["coord_dec"]]), *np.radians([150, 2]))
    assert set(searched["cone"].compute()["id"]) == set(galaxies["id"][np.degrees(distance) < 2])

    whole = expected.stack([0, 0.1, 0.2], cut="p_outlier < 0.1")
    means, errors = (np.array(found.split(), float) for found in re.findall(r"\[(.*?)\]", printed))
    np.testing.assert_allclose([means, errors], [whole.z_mean, whole.z_mean_err], atol=1e-7)
