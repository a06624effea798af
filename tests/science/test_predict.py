"""What a model says of real galaxies, and of broken ones."""

import numpy as np
import pytest
from scipy.stats import kstest
from sklearn.metrics import roc_auc_score

import streampz
from streampz import Flag, InputError
from streampz.fields import ESTIMATED
from streampz.photometry import Photometry
from tests.science.scores import coverage, loss

SUMMARIES = [field.name for field in ESTIMATED if field.kind == "float"]


def same(a, b, rows=slice(None)):
    for name in (*SUMMARIES, "cell", "template", "flags", "pdf"):
        np.testing.assert_array_equal(getattr(a, name)[rows], getattr(b, name))


def test_true_redshifts_are_uniform_in_pit(lsst_model, dc2_test):
    assert kstest(lsst_model.predict(dc2_test).cdf(dc2_test["z_spec"]), "uniform").statistic < 0.04


def test_shuffled_redshifts_fail_the_same_check(lsst_model, dc2_test, rng):
    assert kstest(lsst_model.predict(dc2_test).cdf(rng.permutation(dc2_test["z_spec"])), "uniform").statistic > 0.1


def test_bmc_and_hb_beat_every_member_on_the_sky_that_they_were_fitted_for(following, dc2_test):
    losses = {
        name: loss(following.predict(dc2_test, combine=name), dc2_test["z_spec"]) for name in following.combinations
    }
    assert len(set(losses.values())) == 11
    assert max(losses["bmc"], losses["hb"]) < min(losses[name] for name in following.members)


def test_p_outlier_is_a_probability_and_ranks_better_than_z_conf(lsst_model, dc2_test):
    estimates, z = lsst_model.predict(dc2_test), dc2_test["z_spec"]
    outlier = abs(estimates.z_mode - z) / (1 + z) > 0.1
    assert estimates.p_outlier.mean() == pytest.approx(outlier.mean(), rel=0.2)
    assert roc_auc_score(outlier, estimates.p_outlier) > max(0.9, roc_auc_score(outlier, -estimates.z_conf))


@pytest.mark.parametrize("missing", ["u", "r", "i", "u,y", "g,r,z"])
def test_missing_bands_widen_pdfs_honestly(missing, lsst_model, dc2_test):
    whole, short = lsst_model.predict(dc2_test), lsst_model.predict(dc2_test, missing=missing.split(","))
    assert (short.flags & Flag.MISSING_BAND).all()
    short_widths, whole_widths = (own.ppf([0.84, 0.975]) - own.ppf([0.16, 0.025]) for own in (short, whole))
    assert (np.median(short_widths / whole_widths, axis=0) > 1).all()
    # u adds so little that the farthest tails decide z_std, and each pattern of bands has its own power for those.
    assert missing == "u" or np.median(short.z_std / whole.z_std) > 1
    assert 0.6 < coverage(short, dc2_test["z_spec"]) < 0.77
    assert np.mean(abs(short.cdf(dc2_test["z_spec"]) - 0.5) < 0.475) > 0.9


def test_shallower_photometry_widens_pdfs_honestly(lsst_model, dc2_test, rng):
    deep = streampz.profiles.extract(dc2_test, lsst_model.bands).photometry
    flux = deep.flux_njy + np.sqrt(8) * deep.err_njy * rng.standard_normal(deep.flux_njy.shape)
    assert (
        0.58 < coverage(lsst_model.predict(Photometry(deep.bands, flux, 3 * deep.err_njy)), dc2_test["z_spec"]) < 0.78
    )


def test_galaxies_far_from_the_training_set_are_flagged_and_doubted(model, sdss_test):
    fainter = sdss_test | {band: sdss_test[band] + 4 for band in model.bands}
    inside, outside = model.predict(sdss_test), model.predict(fainter)
    assert (inside.flags & Flag.OUTSIDE_TRAINING > 0).mean() < 0.05
    assert (outside.flags & Flag.OUTSIDE_TRAINING > 0).mean() > 0.95
    assert np.median(outside.z_std) > 2 * np.median(inside.z_std)
    assert outside.p_outlier.mean() > 0.05


def test_a_result_depends_on_neither_batch_nor_threads(lsst_model, galaxies, rng):
    whole = lsst_model.predict(galaxies)
    rows = rng.integers(len(galaxies), size=1001)
    same(whole, lsst_model.predict(galaxies[rows], threads=3), rows)
    for row in range(0, len(galaxies), 9):
        same(whole, lsst_model.predict(galaxies[row : row + 1]), slice(row, row + 1))


def test_no_galaxies_give_no_results(lsst_model, galaxies):
    assert lsst_model.predict(galaxies[:0]).pdf.shape == (0, 301)


def test_a_dropout_and_an_unobserved_band_differ(lsst_model):
    galaxy = {"g": 25.6, "r": 24.9, "i": 24.7, "z": 24.6, "y": 24.6} | {f"{band}_err": 0.06 for band in "grizy"}
    dropout, unobserved = (lsst_model.predict(galaxy | {"u": u, "u_err": 27.8}) for u in (99, -99))
    assert dropout.flags[0] & (Flag.NON_DETECTION | Flag.MISSING_BAND) == Flag.NON_DETECTION
    assert unobserved.flags[0] & (Flag.NON_DETECTION | Flag.MISSING_BAND) == Flag.MISSING_BAND
    assert np.trapezoid(abs(dropout.pdf - unobserved.pdf), dropout.grid) > 0.1


@pytest.mark.parametrize("kind", ["trained", "templates only"])
def test_any_fluxes_give_a_normalised_pdf_or_null_and_a_flag(kind, lsst_model, rng):
    model = lsst_model if kind == "trained" else streampz.train(recipe="lsst", preset="paper")
    odd = [np.nan, np.inf, -np.inf, 0, -1, 1e-38, 1e-20, -1e9, 1e12, 3e38]
    flux, err = 10 ** rng.uniform(-2, 9, (2, 4000, 6))
    flux, err = (np.where(rng.random(part.shape) < 0.3, rng.choice(odd, part.shape), part) for part in (flux, err))
    for name in model.combinations:
        estimates = model.predict(Photometry(model.bands, flux, err), combine=name)
        null = estimates.flags & Flag.NO_ESTIMATE > 0
        filled = [field for field in SUMMARIES if kind == "trained" or field not in ("p_star", "p_quasar")]
        values = np.array([getattr(estimates, field) for field in filled])
        chances = values[[field.startswith(("p_", "z_conf")) for field in filled]][:, ~null]
        assert 0 < null.mean() < 0.7
        assert np.isnan(values[:, null]).all() and np.isnan(estimates.pdf[null]).all()
        assert np.isfinite(values[:, ~null]).all() and (estimates.pdf[~null] >= 0).all()
        assert ((chances >= 0) & (chances <= 1)).all()
        np.testing.assert_allclose(np.trapezoid(estimates.pdf[~null], estimates.grid), 1, atol=1e-4)


def test_templates_alone_follow_the_true_redshifts(dc2_test, sdss_test):
    for recipe, table, scatter in ("lsst", dc2_test, 0.07), ("sdss", sdss_test, 0.04):
        estimates = streampz.train(recipe=recipe, preset="paper").predict(table)
        assert np.median(abs(estimates.z_mode - table["z_spec"]) / (1 + table["z_spec"])) < scatter
        assert (estimates.cell == -1).all()


def test_a_pdf_that_the_grid_cuts_off_is_flagged(dc2_test):
    flagged = (
        streampz.train(recipe="lsst", preset="paper", grid=(0, 1, 101)).predict(dc2_test).flags & Flag.GRID_EDGE > 0
    )
    z = dc2_test["z_spec"]
    assert flagged[(z > 1) & (z < 1.3)].mean() > 0.8
    assert flagged[(z > 0.3) & (z < 0.6)].mean() < 0.1


def test_wrong_arguments_are_named(lsst_model, model, galaxies):
    with pytest.raises(InputError, match=r"cannot combine by best; it has bmc, bma, hb"):
        lsst_model.predict(galaxies, combine="best")
    with pytest.raises(InputError, match="needs bands u,g,r,i,z, not u,g,r,i,z,y"):
        model.predict(galaxies)
    with pytest.raises(InputError, match="threads"):
        lsst_model.predict(galaxies, threads=0)
