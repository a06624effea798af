import pickle

import matplotlib
import numpy as np
import pytest
from scipy import stats

from streampz.errors import InputError
from streampz.estimates import Estimates
from streampz.fields import ESTIMATED
from tests.catalogs.common import IDS, assert_same_results, native

FIELDS = ["id", *(field.name for field in ESTIMATED)]

GRID = np.linspace(0, 1, 1001)


def gaussians(means, sigma):
    pdf = stats.norm.pdf(GRID, np.array(means)[:, None], sigma)
    pdf /= np.trapezoid(pdf, GRID)[:, None]
    fields = dict.fromkeys(FIELDS, np.array(means, np.float32))
    fields |= dict.fromkeys(["flags", "cell"], np.zeros(len(means), np.int32))
    return Estimates(fields.pop("id"), fields, model="3f9a", grid=GRID, pdf=pdf.astype(np.float32))


@pytest.fixture
def estimates(model):
    """The second galaxy has no photometry."""
    table = {name: np.where(IDS[1] == IDS, np.nan, values) for name, values in native().items()}
    return model.predict(table | {"id": IDS}, members=True)


def test_a_gaussian_gives_its_percentiles_and_finite_ends():
    estimates, levels = gaussians([0.5], 0.05), np.array([0.025, 0.16, 0.5, 0.84, 0.975])
    np.testing.assert_allclose(estimates.ppf(levels)[0], stats.norm.ppf(levels, 0.5, 0.05), atol=2e-5)
    np.testing.assert_allclose(estimates.cdf(0.55), stats.norm.cdf(1), atol=2e-5)
    low, high = estimates.ppf([0, 1])[0]
    assert 0.2 < low < 0.35 and 0.65 < high < 0.8


def test_deciles_rise_from_above_zero_for_the_nearest_galaxies():
    deciles = gaussians([0.002, 0.0], 0.01).deciles()
    assert list(deciles) == [f"hostgal_zphot_q{percent:03}" for percent in range(0, 101, 10)]
    assert (np.diff([np.zeros(2), *deciles.values()], axis=0) > 0).all()


@pytest.mark.parametrize("mean", [0.0, 0.5, 1.0])
def test_samples_follow_the_pdf_even_at_the_grids_edges(mean):
    estimates = gaussians([0.3, mean, np.nan], 0.002)
    draws = estimates.sample(5000, seed=1)
    assert np.isnan(draws[2]).all() and np.array_equal(draws[:2], estimates.sample(5000, seed=1)[:2])
    repeated = estimates[np.ones(5000, int)]
    assert stats.kstest(repeated.cdf(draws[1]), "uniform").statistic < 0.025
    assert stats.kstest(repeated.cdf(draws[1] + 0.0005), "uniform").statistic > 0.05


def test_the_stack_counts_each_galaxy_once_in_its_bin():
    estimates = gaussians([0.125, 0.25, 0.375, np.nan, 0.75], 0.01)
    np.testing.assert_allclose(np.trapezoid(estimates.stack(), GRID), 4, rtol=1e-5)
    np.testing.assert_allclose(np.trapezoid(estimates.stack([0, 0.25, 0.5, 0.6]), GRID), [1, 2, 0], rtol=1e-5)
    with pytest.raises(InputError, match="rising edges"):
        estimates.stack([0.5, 0.2])


def test_tables_have_nulls_where_there_is_no_estimate(estimates):
    arrow, frame, astropy = estimates.to_arrow("grid"), estimates.to_pandas("grid"), estimates.to_astropy("grid")
    assert arrow.column_names == list(frame) == [*FIELDS, "model", "pdf"]
    for name in {*FIELDS, "pdf"} - {"id", "flags"}:
        nulls = (
            arrow[name].is_null().to_pylist(),
            frame[name].isna().tolist(),
            astropy[name].mask.reshape(4, -1)[:, 0].tolist(),
        )
        assert nulls == ([False, True, False, False],) * 3
    assert arrow["id"].to_pylist() == frame["id"].tolist() == astropy["id"].tolist() == IDS.tolist()
    assert (
        arrow["pdf"][3].as_py() == frame["pdf"][3].tolist() == astropy["pdf"][3].tolist() == estimates.pdf[3].tolist()
    )
    with pytest.raises(InputError, match="none, quantiles, grid"):
        estimates.to_arrow("full")


def test_qp_agrees_on_the_pdfs_that_there_are(estimates):
    ensemble, estimated = estimates.to_qp(), [0, 2, 3]
    np.testing.assert_allclose(ensemble.pdf(estimates.grid), estimates.pdf[estimated], rtol=1e-3, atol=1e-6)
    assert ensemble.ancil["object_id"].tolist() == IDS[estimated].tolist()


def test_the_plot_shows_one_galaxy_with_its_members(estimates, model):
    matplotlib.use("agg")
    lines = {line.get_label(): line.get_ydata() for line in estimates.plot(2).lines}
    assert list(lines) == [*model.members, "combined"]
    np.testing.assert_array_equal(lines["combined"], estimates.pdf[2])
    with pytest.raises(InputError, match="no estimate"):
        estimates.plot(1)


def test_a_model_pickles_as_little_more_than_its_file(model, model_path):
    pickled = pickle.dumps(model)
    assert len(pickled) < model_path.stat().st_size + 1000
    assert_same_results(pickle.loads(pickled).predict(native()), model.predict(native()))
