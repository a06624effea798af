"""N(z): its sums, its errors, and the commands that write it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import streampz
from streampz import InputError
from streampz.cli import app
from streampz.data import sample
from streampz.nz import Stack
from streampz.nz.footing import measure_clustering
from streampz.pdf import from_quantiles
from tests.conftest import bundled

BINS = [0.2, 0.6, 0.9, 1.3, 3]
TABLE = bundled("dc2", "test")


@pytest.fixture(scope="module")
def estimates(lsst_model):
    return lsst_model.predict(TABLE)


def command(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize("by", ["z_mode", "z_mean", "z_median"])
def test_a_stack_is_the_weighted_sum_of_the_pdfs_that_pass_the_cut(estimates, by):
    weights = np.random.default_rng(0).random(len(estimates))
    stack = estimates.stack(BINS, by=by, weights=weights, cut="p_outlier < 0.1 and flags & 28 == 0")
    counted = weights * ((estimates.p_outlier < 0.1) & (estimates.flags & 28 == 0))
    chosen = counted * (np.digitize(getattr(estimates, by), BINS) == [[1], [2], [3], [4]])
    np.testing.assert_allclose(stack, chosen @ estimates.pdf, atol=1e-9)
    np.testing.assert_allclose(stack.overall, counted @ estimates.pdf, atol=1e-9)
    np.testing.assert_allclose(stack.z_mean, chosen @ estimates.z_mean / chosen.sum(1), rtol=1e-4)
    assert stack.table()["galaxies"].tolist() == np.count_nonzero(chosen, axis=1).tolist()


def test_stacks_of_parts_add_up_to_that_of_the_whole_after_pickling(estimates):
    parts = [pickle.dumps(estimates[start : start + 700].stack(BINS)) for start in range(0, 6000, 700)]
    total, whole = sum(map(pickle.loads, parts)), estimates.stack(BINS)
    assert len(set(map(len, parts))) == 1
    np.testing.assert_allclose(total, whole, atol=1e-9)
    np.testing.assert_allclose(total.z_mean_err, whole.z_mean_err, rtol=1e-6)
    with pytest.raises(InputError, match="same model, bins and point estimate"):
        whole + estimates.stack(BINS, by="z_mean")


def test_whatever_else_is_made_of_a_stack_is_a_plain_array(estimates):
    stack = estimates.stack(BINS)
    for made in stack / 2, stack + 1, stack[0], stack.sum(axis=1), np.log1p(stack), stack - stack:
        assert type(made) is np.ndarray
    assert isinstance(stack, Stack) and isinstance(stack.max(), float)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(stack.T + stack.T)), 2 * np.asarray(stack).T)


def test_true_means_lie_within_the_errors_and_shifted_ones_do_not(estimates):
    stack, bins = estimates.stack(BINS), np.digitize(estimates.z_mode, BINS)
    true = np.array([TABLE["z_spec"][bins == number].mean() for number in (1, 2, 3, 4)])
    assert (abs(stack.z_mean - true) < 2 * stack.z_mean_err).all()
    assert (abs(stack.z_mean - 1.15 * true) > 2 * stack.z_mean_err).all()


def test_each_part_of_the_error_answers_to_its_cause(estimates):
    whole, few = estimates.stack(), estimates[::100].stack()
    assert few.error_budget["finite"] > 2 * whole.error_budget["finite"]
    assert estimates.stack(cut="flags & 4 == 0").error_budget["uncovered"] == 0 < whole.error_budget["uncovered"]

    def budget(**changes):
        sums = whole.sums
        return Stack(type(sums)(**vars(sums) | {"footing": sums.footing._replace(**changes)})).error_budget

    assert budget(clustering=0.0)["field"] < 1e-9 < budget(clustering=0.3)["field"]
    assert budget(is_adapted=True)["calibration"] < whole.error_budget["calibration"]
    assert budget(spectra=100 * whole.sums.footing.spectra)["finite"] < 0.7 * whole.error_budget["finite"]


def test_realisations_keep_the_counts_and_scatter_as_the_errors_say(estimates):
    stack, grid = estimates.stack(BINS), estimates.grid
    drawn = stack.realisations(300, seed=1)
    counts = np.trapezoid(drawn, grid)
    np.testing.assert_allclose(counts, np.broadcast_to(stack.table()["galaxies"], counts.shape), rtol=1e-4)
    means = np.trapezoid(drawn * grid, grid) / counts
    np.testing.assert_allclose(means.std(0), stack.z_mean_err, rtol=0.25)
    assert drawn.min() >= 0 and (abs(means.mean(0) - stack.z_mean) < stack.z_mean_err / 2).all()


def test_clustering_is_what_poisson_noise_does_not_explain():
    rng = np.random.default_rng(0)
    z = rng.gamma(4, 0.2, 20_000)
    walls = rng.random(len(z)) < 0.7 + 0.3 * np.sin(np.log1p(z) * 80)
    assert measure_clustering(z) < 0.08 and measure_clustering(z[walls]) == pytest.approx(0.28, abs=0.06)


def test_an_empty_bin_has_no_mean_and_a_stored_model_has_errors(estimates):
    assert np.isnan(estimates.stack([5, 6]).z_mean_err).all() and np.isnan(estimates[:0].stack().z_mean)
    assert 0 < streampz.train(recipe="lsst", preset="paper").predict(TABLE).stack().z_mean_err < 0.2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "z_std"}, "bins can be of z_mode"),
        ({"weights": [1, 2]}, "weights must have a value for each"),
        ({"weights": -1}, "finite and not negative"),
        ({"cut": np.arange(len(TABLE["id"]))}, "mask of booleans"),
        ({"cut": "purity > 1"}, "purity"),
    ],
)
def test_a_bad_request_is_named(estimates, options, message):
    with pytest.raises(InputError, match=message):
        estimates.stack(BINS, **options)


def test_pdfs_rebuilt_from_quantiles_have_those_quantiles(estimates):
    rebuilt = from_quantiles(estimates.quantiles, streampz.estimates.QUANTILE_LEVELS, estimates.grid)
    np.testing.assert_allclose(np.trapezoid(rebuilt, estimates.grid), 1, atol=1e-4)
    found = streampz.pdf.quantiles(rebuilt, estimates.grid, 0.5)
    assert np.median(abs(found - estimates.z_median)) < 1e-3


@pytest.mark.parametrize(
    ("name", "pdf", "tolerance"),
    [("r.parquet", "grid", 1e-6), ("r.fits", "grid", 1e-6), ("r.csv", "grid", 1e-5), ("r.jsonl", "quantiles", 0.01)],
)
def test_written_results_stack_as_predict_does(name, pdf, tolerance, lsst_model_path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shared = "--model", lsst_model_path, "--bins", "0.2,0.6,1.3", "--bin-by", "z_median", "--weight-column", "r_err"
    shared += "--cut", "p_outlier < 0.3 and i < 25"
    arguments = sample("dc2", "test"), "-o", name, "--pdf", pdf, "--keep", "i,r_err", "--nz", "a.csv"
    said = command("predict", *arguments, *shared, "--means", "a-means.csv", "--realisations", "drawn.parquet").stderr
    command("stack", name, "-o", "b.csv", *shared, "--means", "b-means.csv")
    first, second = pd.read_csv("a-means.csv"), pd.read_csv("b-means.csv")
    assert f"z_median 0.2 to 0.6: mean redshift {first.z_mean[0]:.4f} +- {first.z_mean_err[0]:.4f}" in said
    assert first.galaxies.tolist() == second.galaxies.tolist()
    np.testing.assert_allclose(second.z_mean, first.z_mean, atol=tolerance)
    drawn = pd.read_parquet("drawn.parquet")
    assert list(drawn) == ["realisation", *pd.read_csv("b.csv")] and drawn.realisation.nunique() == 100


def test_results_of_another_model_or_with_no_pdfs_are_refused(lsst_model_path, model_path, tmp_path):
    for pdf, model, message in ("quantiles", model_path, "has results of model"), ("none", lsst_model_path, "no PDFs"):
        command(
            "predict", sample("dc2", "test"), "--model", lsst_model_path, "-o", tmp_path / "r.parquet", "--pdf", pdf
        )
        with pytest.raises(InputError, match=message):
            command("stack", tmp_path / "r.parquet", "--model", model, "-o", tmp_path / "nz.csv")
