import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tables_io
from rail.core.data import TableHandle
from rail.estimation.algos.naive_stack import NaiveStackSummarizer
from rail.estimation.algos.uniform_binning import UniformBinningClassifier

from streampz import Flag, InputError
from streampz.rail import StreampzEstimator, StreampzInformer
from tests.conftest import bundled
from tests.rail.conftest import in_rail_columns


@pytest.fixture
def estimate(lsst_model_path):
    def ensemble(table, model=str(lsst_model_path), **parameters):
        return StreampzEstimator.make_stage(model=model, **parameters).estimate(table).data

    return ensemble


def as_file(table, name):
    return TableHandle("galaxies", path=tables_io.write(table, name))


INPUTS = {
    "group": lambda table: {"photometry": table},
    "dict": dict,
    "pandas": pd.DataFrame,
    "hdf5": lambda table: as_file({"photometry": table}, "galaxies.hdf5"),
    "parquet": lambda table: as_file(pd.DataFrame(table), "galaxies.pq"),
}


@pytest.mark.parametrize("output_mode", ["default", "return"])
@pytest.mark.parametrize("form", INPUTS)
def test_the_estimator_gives_what_predict_gives(estimate, lsst_model, galaxies, form, output_mode):
    ensemble = estimate(INPUTS[form](galaxies), chunk_size=300, output_mode=output_mode)
    expected = lsst_model.predict(galaxies)
    for theirs, ours in {"zmode": "z_mode", "zmedian": "z_median", "flags": "flags", "p_outlier": "p_outlier"}.items():
        np.testing.assert_array_equal(ensemble.ancil[theirs].ravel(), expected.results[ours])
    np.testing.assert_array_equal(ensemble.ancil["object_id"].ravel(), galaxies["object_id"])
    np.testing.assert_array_equal(ensemble.ancil["redshift"].ravel(), galaxies["redshift"])
    np.testing.assert_allclose(ensemble.pdf(expected.grid), expected.pdf, rtol=0.02, atol=1e-6)


def test_a_galaxy_with_no_estimate_keeps_its_row_and_spoils_no_later_stage(estimate, galaxies, caplog):
    for band in "ugrizy":
        galaxies[f"mag_{band}_lsst"][3] = -99
    ensemble = estimate(galaxies)
    assert ensemble.npdf == len(galaxies["redshift"]) and "1 galaxies have no estimate" in caplog.text
    assert ensemble.ancil["zmode"][3] == -99 and ensemble.ancil["flags"][3] & Flag.NO_ESTIMATE.value
    stacks = NaiveStackSummarizer.make_stage(n_samples=2).summarize(ensemble).data
    assert np.isfinite(stacks.objdata["yvals"]).all()
    bins = UniformBinningClassifier.make_stage().classify(ensemble).data["tomo_bin_index"]
    assert bins[3] == -99 and bins[4] != -99


def test_ids_of_text_are_left_out(estimate, galaxies):
    galaxies["object_id"] = galaxies["object_id"].astype(str)
    ensemble = estimate(galaxies)
    assert ensemble.npdf == len(galaxies["redshift"]) and "object_id" not in ensemble.ancil


def test_other_columns_and_marks_are_read_as_the_shared_parameters_say(estimate, galaxies):
    galaxies["mag_u_lsst"][:5], galaxies["mag_err_u_lsst"][:5] = 99, 26.5
    galaxies["mag_y_lsst"][5:9] = -99
    renamed = {}
    for band in "ugrizy":
        values = galaxies[f"mag_{band}_lsst"]
        renamed[f"{band}_gaap"] = np.select([values == 99, values == -99], [-1, np.inf], values)
        renamed[f"{band}_gaapErr"] = galaxies[f"mag_err_{band}_lsst"].copy()
    renamed["u_gaapErr"][:5] = np.nan
    parameters = {
        "bands": [f"{band}_gaap" for band in "yzirgu"],
        "err_bands": [f"{band}_gaapErr" for band in "yzirgu"],
        "nondetect_val": -1,
        "nonobserved_val": np.inf,
    }
    expected = estimate(galaxies).ancil
    found = estimate(renamed, mag_limits={"u_gaap": 26.5}, **parameters).ancil
    np.testing.assert_allclose(found["zmean"], expected["zmean"], atol=1e-4)
    np.testing.assert_array_equal(found["flags"], expected["flags"])
    assert np.abs(estimate(renamed, **parameters).ancil["zmean"] - expected["zmean"])[:5].max() > 1e-3


@pytest.mark.parametrize("points", [31, 301, 1201])
def test_another_grid_keeps_each_pdfs_mass_and_mean(estimate, lsst_model, galaxies, points):
    ensemble = estimate(galaxies, zmax=4.0, nzbins=points, output_mode="return")
    z, pdfs = ensemble.dist.xvals, ensemble.dist.yvals
    assert (z[-1], len(z)) == (4, points)
    np.testing.assert_allclose(np.trapezoid(pdfs, z), 1, atol=1e-4)
    np.testing.assert_allclose(np.trapezoid(z * pdfs, z), lsst_model.predict(galaxies).z_mean, atol=0.002)


def test_a_pdf_that_a_shorter_grid_cuts_off_is_flagged(estimate, lsst_model, galaxies):
    at_edge = estimate(galaxies, zmax=1.0, nzbins=101).ancil["flags"] & Flag.GRID_EDGE.value > 0
    below = lsst_model.predict(galaxies).cdf(1.0)
    assert at_edge[below < 0.98].all() and at_edge[below > 0.995].mean() < 0.05


def test_rails_own_point_estimates_and_statistics_can_be_added(estimate, galaxies):
    few = {name: column[::100] for name, column in galaxies.items()}
    ancil = estimate(few, calculated_point_estimates=["zbest"], calc_summary_stats=True).ancil
    assert np.median(np.abs(ancil["zbest"] - ancil["zmedian"])) < 0.03
    assert (np.ravel(ancil["z_q16"]) < ancil["zmedian"]).all()


def test_the_informers_handle_is_a_model_for_the_estimator(estimate, galaxies):
    spectra = in_rail_columns(bundled("dc2", "train", every=30))
    columns = {"bands": [f"mag_{b}_lsst" for b in "gri"], "err_bands": [f"mag_err_{b}_lsst" for b in "gri"]}
    informer = StreampzInformer.make_stage(preset="paper", zmax=2.0, nzbins=41, where="redshift < 2", **columns)
    handle = informer.inform(spectra)
    model = handle.data
    assert (model.bands, model.grid.z_max, model.grid.points) == (("g", "r", "i"), 2, 41)
    assert model.manifest["n_train"] == np.sum(spectra["redshift"] < 2) and "templates" in model.members
    np.testing.assert_array_equal(estimate(galaxies, handle).ancil["zmode"], model.predict(galaxies).z_mode)


def test_a_catalogue_tag_sets_the_columns_and_filters():
    script = """
from rail.utils import catalog_utils
catalog_utils.apply_defaults("com_cam_gaap")
from streampz.rail import StreampzInformer, parameters
config = StreampzInformer.make_stage().config
print(parameters.RailColumns.of(config).profile.columns["g"], parameters.filters(config)[1])
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "('g_gaap1p0Mag', 'g_gaap1p0MagErr')" in printed and printed.endswith("comcam_g.res\n")


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"err_bands": ["mag_err_u_lsst"]}, "bands has 6 columns, but err_bands has 1"),
        ({"bands": ["blue", "red"], "err_bands": ["e1", "e2"]}, "list a column for each"),
        ({"model": {"trees": []}}, "model must be a streampz model"),
        ({"combine": "best"}, "cannot combine by best"),
    ],
)
def test_a_wrong_parameter_is_named(estimate, galaxies, parameters, message):
    with pytest.raises(InputError, match=message):
        estimate(galaxies, **parameters)


def test_a_band_with_no_column_is_refused_unless_it_is_missing(estimate, galaxies):
    del galaxies["mag_u_lsst"], galaxies["mag_err_u_lsst"]
    with pytest.raises(InputError, match="mag_u_lsst"):
        estimate(galaxies)
    assert (estimate(galaxies, missing=["u"]).ancil["flags"] & Flag.MISSING_BAND.value).all()
