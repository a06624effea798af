"""Scores of Gaussian PDFs, whose right values are known in closed form."""

import numpy as np
import pytest
from scipy import stats

from streampz.evaluation import metrics
from streampz.evaluation.metrics import score
from streampz.grid import Grid

GRID = Grid(0.1, 2.1, 201)
SIGMA = 0.05


def gaussians(centres, sigma=SIGMA):
    return stats.norm.pdf(GRID.z, np.asarray(centres)[:, None], sigma)


@pytest.fixture(scope="module")
def galaxies():
    rng = np.random.default_rng(0)
    centres = rng.uniform(0.6, 1.6, 20_000)
    return centres, rng.normal(centres, SIGMA)


def test_calibrated_gaussians_get_their_known_scores(galaxies):
    centres, z_spec = galaxies
    found = score(GRID, gaussians(centres), z_spec)
    assert (found["n"], found["n_empty"]) == (20_000, 0)
    assert found["cde_loss"] == pytest.approx(-1 / (2 * SIGMA * np.sqrt(np.pi)), abs=3 * found["cde_loss_se"])
    assert found["log_likelihood"] == pytest.approx(-stats.norm(0, SIGMA).entropy(), abs=0.02)
    assert (found["coverage68"], found["coverage95"]) == pytest.approx((0.68, 0.95), abs=0.01)
    assert max(found["pit_ks"], found["nz_ks"]) < 0.012


@pytest.mark.parametrize(("shift", "sigma"), [(0, SIGMA / 2), (0, SIGMA * 2), (SIGMA, SIGMA)])
def test_narrow_wide_or_shifted_gaussians_score_worse(galaxies, shift, sigma):
    centres, z_spec = galaxies
    right, wrong = score(GRID, gaussians(centres), z_spec), score(GRID, gaussians(centres + shift, sigma), z_spec)
    assert wrong["cde_loss"] > right["cde_loss"] + 0.5
    assert wrong["log_likelihood"] < right["log_likelihood"] - 0.2
    assert wrong["pit_ks"] > 0.1


def test_point_metrics_are_signed_and_use_the_given_mode():
    dz = np.array([-0.12, 0.01, 0.02, 0.04, 0.2])
    found = score(GRID, gaussians([1.0] * 5), np.ones(5), 1 + 2 * dz)
    assert (found["bias"], found["nmad"]) == pytest.approx((0.02, 1.4826 * 0.02))
    assert (found["outlier_rate"], found["outlier_rate_15"]) == (0.4, 0.2)


def test_the_mode_defaults_to_the_highest_grid_point():
    assert score(GRID, gaussians([0.803]), [1.0])["bias"] == pytest.approx(-0.1)
    assert score(GRID, gaussians([0.803]), [1.0], [np.nan])["bias"] == pytest.approx(-0.1)


@pytest.mark.parametrize("value", [0, -1, np.nan, np.inf])
def test_a_pdf_with_no_mass_is_scored_as_flat(value):
    found = score(GRID, np.full((1, GRID.points), value), [0.6])
    assert (found["n_empty"], found["cde_loss"], found["pit_ks"]) == pytest.approx((1, -0.5, 0.75))


def test_a_redshift_off_the_grid_has_zero_density_and_a_finite_score():
    found = score(GRID, np.ones((2, GRID.points)), [0.05, 3.0])
    assert (found["cde_loss"], found["coverage95"], found["nz_ks"]) == pytest.approx((0.5, 0, 0.5))
    assert found["log_likelihood"] == pytest.approx(np.log(metrics.DENSITY_FLOOR))


def test_neither_scale_nor_block_size_matters_and_the_input_is_unchanged(galaxies, monkeypatch):
    pdfs, z_spec = gaussians(galaxies[0][:500]), galaxies[1][:500]
    expected, scaled = score(GRID, pdfs, z_spec), pdfs * np.arange(1, 501)[:, None]
    before = scaled.copy()
    monkeypatch.setattr(metrics, "BLOCK", 77)
    assert score(GRID, scaled, z_spec) == pytest.approx(expected, abs=1e-5)
    assert np.array_equal(scaled, before)


@pytest.mark.parametrize("n", [1, 2, 50])
def test_ks_distances_match_scipy(n):
    values = np.random.default_rng(n).beta(2, 3, n)
    assert metrics.uniform_ks(values) == pytest.approx(stats.kstest(values, "uniform").statistic)
    ramp = stats.triang(1, GRID.z_min, 2)
    z_spec = GRID.z_min + 2 * values
    assert metrics.stacked_ks(GRID, GRID.z - GRID.z_min, z_spec) == pytest.approx(stats.kstest(z_spec, ramp.cdf)[0])


@pytest.mark.parametrize(("shape", "z_spec"), [((0, 201), []), ((2, 201), [1]), ((1, 200), [1]), ((1, 201), [np.nan])])
def test_mismatched_or_unknown_redshifts_are_refused(shape, z_spec):
    with pytest.raises(ValueError, match="redshift"):
        score(GRID, np.ones(shape), z_spec)
