"""What qp rebuilds from our quantile files."""

import numpy as np
import pytest
import qp

from streampz import catalogs, pdf
from streampz.catalogs.predicting import Outputs, predict_batches
from streampz.catalogs.writers.qp_quantiles import LEVELS, at_qp_levels
from streampz.estimates import QUANTILE_LEVELS
from tests.conftest import bundled

Z = np.linspace(-0.5, 4, 9001)


@pytest.fixture(scope="module")
def galaxies():
    return bundled("dc2", "test", every=10)


@pytest.fixture(scope="module")
def estimates(lsst_model, galaxies):
    return lsst_model.predict(galaxies)


def rebuilt(ensemble, estimates):
    """Each PDF's integral, and its probability outside the true 95% interval as a share of 0.05."""
    densities = ensemble.pdf(Z)
    in_tails = (estimates.z_err95_low[:, None] > Z) | (estimates.z_err95_high[:, None] < Z)
    return np.trapezoid(densities, Z), np.trapezoid(densities * in_tails, Z) / 0.05


def assert_within_one_percent(path, estimates):
    integrals, tails = rebuilt(qp.read(str(path)), estimates)
    assert abs(integrals.mean() - 1) < 0.002 and np.mean(np.abs(integrals - 1) < 0.01) > 0.95
    assert abs(tails.mean() - 1) < 0.01 and abs(np.median(tails) - 1) < 0.01


def test_qp_rebuilds_what_predict_writes(tmp_path, lsst_model, galaxies, estimates):
    with catalogs.writer(tmp_path / "galaxies.parquet") as output:
        output.write(galaxies)
    with catalogs.Catalog(tmp_path / "galaxies.parquet", lsst_model.bands) as catalog:
        predict_batches(lsst_model, catalog.chunks(), Outputs(tmp_path / "photoz.hdf5", pdf="quantiles"))
    assert_within_one_percent(tmp_path / "photoz.hdf5", estimates)
    np.testing.assert_allclose(
        qp.read(str(tmp_path / "photoz.hdf5")).ppf(0.16).ravel(), estimates.z_err68_low, atol=0.05
    )


def test_qp_rebuilds_a_file_made_from_the_standard_levels(tmp_path, estimates):
    with catalogs.writer(tmp_path / "photoz.hdf5") as output:
        output.write(estimates.to_arrow("quantiles"))
    assert_within_one_percent(tmp_path / "photoz.hdf5", estimates)


def test_the_standard_levels_themselves_fail_the_same_check(estimates):
    ensemble = qp.Ensemble(qp.quant, {"quants": QUANTILE_LEVELS, "locs": estimates.quantiles})
    integrals, tails = rebuilt(ensemble, estimates)
    assert np.median(integrals) > 1.03 and np.median(tails) > 1.5


@pytest.mark.parametrize("levels", [LEVELS, QUANTILE_LEVELS])
def test_pdfs_piled_at_the_ends_of_the_grid_give_qp_no_empty_interval(levels):
    grid = np.linspace(0, 20, 4001)
    quantiles = at_qp_levels(pdf.quantiles(np.eye(len(grid), dtype=np.float32)[[0, -1]], grid, levels))
    assert (np.diff(quantiles) > 0).all() and quantiles.min() >= 0
    assert np.isfinite(qp.Ensemble(qp.quant, {"quants": LEVELS, "locs": quantiles}).cdf([0.001, 19.999])).all()
