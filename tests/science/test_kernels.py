"""Each kernel against its plain version."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numba
import numpy as np
import pytest
from scipy.signal import find_peaks
from scipy.special import expit, logit
from scipy.stats import norm
from sklearn.tree import DecisionTreeRegressor

import streampz
from streampz import pdf
from streampz.grid import Grid
from streampz.kernels import lanes
from streampz.kernels.buffers import aligned, pad
from streampz.kernels.dense import affine
from streampz.kernels.lanes import load, store
from streampz.kernels.maths import exp2, log2
from streampz.kernels.solving import solve
from streampz.model import outliers, summaries
from streampz.model.cells import CELLS
from streampz.model.fallback import Fallback
from streampz.model.inputs import MAGNITUDE, MISSING
from streampz.model.sharpening import sharpen
from streampz.training import calibration
from streampz.training.members import perceptron
from streampz.training.members.forest import flatten
from tests.science import reference


@pytest.fixture
def votes(ensemble, inputs):
    pdfs = aligned(len(ensemble.voters), len(inputs.pattern), ensemble.grid.width)
    for voter, own in zip(ensemble.voters, pdfs, strict=True):
        voter.member.fill(inputs, own)
    return ensemble.votes(pdfs, inputs.pattern, ensemble.locate(inputs)[0])


def distance(ours, theirs, z):
    """The largest total variation between two sets of PDFs."""
    return np.trapezoid(abs(reference.normalised(ours, z) - reference.normalised(theirs, z)), z).max() / 2


def test_exp2_and_log2_keep_their_stated_errors():
    @numba.njit
    def both(x, powers, logs):
        for j in range(0, len(x), lanes.WIDTH):
            store(powers, j, exp2(load(x, j)))
            store(logs, j, log2(load(powers, j)))

    x = np.linspace(-70, 70, 16000, dtype=np.float32)
    powers, logs = np.empty_like(x), np.empty_like(x)
    both(x, powers, logs)
    np.testing.assert_allclose(powers, 2 ** x.astype(float).clip(-60, 60), rtol=4e-6)
    np.testing.assert_allclose(logs, np.log2(powers.astype(float)), atol=5e-6, rtol=0)


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5, 130])
def test_affine_is_a_matrix_product(count, rng):
    rows, matrix, offset = (rng.standard_normal(shape, np.float32) for shape in ((count, 19), (19, 64), 64))
    out = aligned(count, 64)
    affine(rows, matrix, offset, out)
    np.testing.assert_allclose(out, rows @ matrix + offset, atol=1e-5)


@pytest.mark.parametrize("count", [1, 2, 15, 16, 17, 60])
def test_solve_is_numpys(count, rng):
    root, wanted = rng.standard_normal((count, 2 * count + 2)), rng.standard_normal(count)
    system = pad(np.c_[np.triu(root @ root.T), wanted])
    numba.njit(lambda system, count: solve(system, count))(system, count)
    np.testing.assert_allclose(system[:, count], np.linalg.solve(root @ root.T, wanted), atol=1e-5)


def test_attributes_are_asinh_magnitudes_with_gaussian_imputation(ensemble, inputs):
    survey, observed = ensemble.survey, np.isfinite(inputs.err_njy)
    soft = np.maximum(survey.depth_njy, 1).astype(float)
    magnitudes = 31.4 - 2.5 / np.log(10) * (np.arcsinh(inputs.flux_njy / (2 * soft)) + np.log(soft))
    np.testing.assert_allclose(inputs.attributes[:, MAGNITUDE][observed], magnitudes[observed], atol=1e-4)
    np.testing.assert_array_equal(inputs.attributes[:, MISSING], ~observed)
    covariance = np.linalg.inv(survey.precision)
    assert (~observed).sum(1).max() == 2
    for row, known in zip(inputs.flat[:, :12] - survey.mean, np.tile(observed, 2), strict=True):
        expected = covariance[~known][:, known] @ np.linalg.solve(covariance[known][:, known], row[known])
        np.testing.assert_allclose(row[~known], expected, atol=1e-3)


def test_a_noisy_band_moves_to_its_gaussian_posterior_mean(ensemble, inputs):
    survey, complete = ensemble.survey, inputs.take(np.isfinite(inputs.err_njy).all(1) & (inputs.flux_njy[:, 2] > 0))
    flux, err = complete.flux_njy, complete.err_njy.copy()
    err[:, 2] = np.hypot(err[:, 2], 0.2 * flux[:, 2])
    found = survey.inputs(flux, err)
    # With no covariance to go by, each band keeps its own value.
    own = replace(survey, precision=1e-12 * np.eye(12)).inputs(flux, err)
    missing = found.attributes[:, MISSING].astype(float)
    assert missing[:, 2].max() > 0.5
    excess = survey.limits.half_missing * missing / (1 - missing)
    covariance = np.linalg.inv(survey.precision)
    sigmas = np.c_[excess, survey.limits.log_error_slack * excess]
    for ours, measured, sigma in zip(found.flat, own.flat, sigmas, strict=True):
        expected = covariance @ np.linalg.solve(covariance + np.diag(sigma**2), measured[:12] - survey.mean)
        np.testing.assert_allclose(ours[:12] - survey.mean, expected, atol=1e-3)


def test_a_flattened_tree_parts_galaxies_as_scikit_learn_does(rng):
    x, others = rng.standard_normal((2, 500, 4), np.float32)
    grown = DecisionTreeRegressor(min_samples_leaf=3, random_state=0).fit(x, np.sin(x).sum(1))
    ours, theirs = flatten(grown.tree_).descend(others)[0], grown.apply(others)
    np.testing.assert_array_equal(ours[:, None] == ours, theirs[:, None] == theirs)


@pytest.mark.parametrize("place", range(4))
def test_a_member_gives_its_plain_pdfs(place, ensemble, inputs):
    member, grid = ensemble.voters[place].member, ensemble.grid
    out = aligned(len(inputs.pattern), grid.width)
    member.fill(inputs, out)
    assert distance(out, getattr(reference, member.name)(member, inputs, grid.width), grid.z) < 1e-3


def test_the_template_is_the_posteriors_peak(lsst_model, ensemble, inputs, galaxies):
    posterior = reference.template_posterior(ensemble.voters[2].member, inputs)
    np.testing.assert_array_equal(lsst_model.predict(galaxies).template, posterior.max(2).argmax(1))


def test_the_cell_is_the_nearest(ensemble, inputs):
    cells = ensemble.cells
    features = reference.project(cells.features, inputs.flat)[:, : cells.features.n_features]
    distances = np.linalg.norm(features[:, None] - cells.extent.centres, axis=2)
    cell, extrapolation = cells.locate(inputs)
    np.testing.assert_array_equal(cell, distances.argmin(1))
    magnitudes = np.where(np.isfinite(inputs.err_njy), inputs.attributes[:, MAGNITUDE], np.nan)
    excess = np.nanmax(np.c_[cells.extent.brightest - magnitudes, magnitudes - cells.extent.faintest], axis=1)
    np.testing.assert_allclose(
        extrapolation, np.maximum(distances.min(1) / cells.extent.radii[cell] - 1, excess), atol=1e-4
    )


@pytest.mark.parametrize("name", ["bmc", "bma", "hb", "wa-flat", "wa-shape", "wa-fit", "wa-oracle"])
def test_a_combination_follows_its_equation(name, lsst_model, votes):
    combiner, z = lsst_model._contents.combinations[name].combiner, lsst_model.grid.z
    out, pdfs = np.empty_like(votes.pdfs[0]), votes.pdfs.astype(float)
    combiner.fill(votes, out)
    weights = votes.shapes[:, summaries.SHAPE_CONF_MODE] if name == "wa-shape" else combiner.weights[votes.group].T
    if name == "hb":
        gammas = combiner.gammas[votes.group].T[..., None]
        expected = ((gammas * combiner.defaults[votes.group] + (1 - gammas) * pdfs) ** weights[..., None]).prod(0)
    else:
        expected = (weights[..., None] * pdfs).sum(0).clip(0)
    assert distance(out, expected, z) < 1e-4


def test_galaxies_short_of_bands_have_combinations_of_their_own(votes, inputs):
    missing = ~np.isfinite(inputs.err_njy)
    assert (votes.group[~missing.any(1)] < CELLS).all()
    assert set(votes.group[missing.any(1)]) == {CELLS + 1, CELLS + 5, CELLS + 6}


def test_sharpening_is_a_power_and_a_tilt(ensemble, votes, rng):
    grid, pdfs = ensemble.grid, votes.pdfs[3].copy()
    powers, tilt = rng.uniform(0.5, 2, len(pdfs)).astype(np.float32), grid.widen(1 + grid.z)
    sharpen(pdfs, grid, powers, tilt)
    expected = reference.normalised(votes.pdfs[3] ** powers[:, None] * tilt, grid.z)
    np.testing.assert_allclose(pdfs, grid.widen(expected), atol=1e-6, rtol=1e-4)


def test_outside_the_training_set_the_templates_take_over(ensemble, votes):
    grid, pdfs = ensemble.grid, votes.pdfs[3].copy()
    extrapolation = np.linspace(-1, 3, len(pdfs), dtype=np.float32)
    Fallback(2, 0.8, 0.3).apply(pdfs, votes.pdfs, extrapolation, grid.nodes)
    past = extrapolation.clip(0)[:, None]
    widened = reference.normalised(votes.pdfs[3] ** (1 / (1 + 0.3 * past)), grid.z)
    assert distance(pdfs, widened + 0.8 * past**2 * votes.pdfs[2, :, : grid.points], grid.z) < 1e-4


def test_shapes_are_the_papers_six_features(ensemble, votes):
    z, sigma = ensemble.grid.z, ensemble.voters[0].tuning.sigma
    for own, shape in zip(votes.pdfs[0, :, : len(z)].astype(float), votes.shapes[0].T, strict=True):
        mean, mode = np.trapezoid(own * z, z), z[own.argmax()]
        heights = np.sort(find_peaks(np.pad(own, 1), height=0.02 * own.max())[1]["peak_heights"])
        fine, below = reference.fine_cdf(own, z)
        near = [np.ptp(np.interp(at + sigma * (1 + at) * np.array([-1, 1]), fine, below)) for at in (mean, mode)]
        ratio = np.log(heights[-1] / heights[-2]) if len(heights) > 1 else 4
        np.testing.assert_allclose(shape[[0, 1, 4, 5]], [mean, mode, len(heights), ratio], atol=1e-4)
        np.testing.assert_allclose(shape[2:4], near, atol=0.02)  # members' zConf treats the PDF as a histogram


def test_summaries_are_exact_for_piecewise_linear_pdfs(ensemble, votes):
    z, (results, tails) = ensemble.grid.z, calibration.summaries(votes.pdfs[3], ensemble.grid, 0.03)
    for own, row, own_tail in zip(votes.pdfs[3, :, : len(z)].astype(float), results, tails, strict=True):
        fine, below = reference.fine_cdf(own, z)
        mode, masses = row["z_mode"], np.gradient(below)
        assert abs(mode - z[own.argmax()]) <= ensemble.grid.step / 2 + 1e-6
        mean = masses @ fine
        median, *limits = np.interp([0.5, 0.16, 0.84, 0.025, 0.975], below, fine)
        conf = np.ptp(np.interp([mode - 0.03 * (1 + mode), mode + 0.03 * (1 + mode)], fine, below))
        tail = masses @ (abs(mode - fine) / (1 + fine) > 0.1)
        expected = [mean, median, np.sqrt(masses @ (fine - mean) ** 2), *limits, conf, tail]
        np.testing.assert_allclose([*row.tolist()[1:9], own_tail], expected, atol=4e-4)


def test_p_outlier_is_calibrated_naive_bayes(lsst_model, ensemble, votes, inputs):
    classifier = lsst_model._contents.combinations["hb"].outliers
    features = outliers.features(votes.shapes, inputs.attributes)
    rows = []
    for k, own in enumerate(votes.shapes):
        rows += [*own, *(np.sqrt(abs(own[j] - other[j])) for other in votes.shapes[:k] for j in (0, 1))]
    magnitudes = inputs.attributes[:, MAGNITUDE].T
    rows += [row for b in range(6) for row in (magnitudes[b - 1] - magnitudes[b], magnitudes[b])][1:]
    np.testing.assert_allclose(features, rows, atol=1e-6)
    assert len(outliers.features(votes.shapes[:3], inputs.attributes)) == 24 + 11

    (results, tail), (_, extrapolation) = (
        calibration.summaries(votes.pdfs[3], ensemble.grid, 0.03),
        ensemble.locate(inputs),
    )
    bins = ((features - classifier.lowest[:, None]) * classifier.bins_per_unit[:, None]).clip(0, classifier.bins - 1)
    score = np.take_along_axis(classifier.log_ratios, bins.astype(int), axis=1).sum(0)
    classifier.classify(features, results, tail, extrapolation)
    mode, std, conf, tail = np.array([results["z_mode"], results["z_std"], results["z_conf"], tail], float)
    terms = [
        mode**0,
        logit((tail + 1e-4) / 1.0002),
        score / 10,
        np.log(std / (1 + mode)),
        conf,
        extrapolation.clip(max=0),
    ]
    expected = expit(classifier.coefficients @ terms)
    np.testing.assert_allclose(results["p_outlier"], expected, rtol=1e-3)


def test_a_gaussian_has_its_known_percentiles():
    grid = Grid(0.2, 2.2, 401)
    pdfs = norm.pdf(grid.z, 1.0123, 0.1)[None]
    levels = np.array([0.001, 0.025, 0.16, 0.5, 0.84, 0.999])
    np.testing.assert_allclose(pdf.quantiles(pdfs, grid, levels)[0], norm.ppf(levels, 1.0123, 0.1), atol=2e-4)
    assert pdf.cdf(pdfs, grid, 1.1) == pytest.approx(norm.cdf(1.1, 1.0123, 0.1), abs=2e-4)
    assert pdf.density(pdfs, grid, 1.1) == pytest.approx(norm.pdf(1.1, 1.0123, 0.1), rel=1e-3)
    assert pdf.cde_losses(pdfs, grid, 3.0) == pytest.approx(1 / (2 * np.sqrt(np.pi) * 0.1))
    assert calibration.summaries(grid.widen(pdfs), grid, 0.03)[0]["z_mode"] == pytest.approx(1.0123, abs=1e-5)


def test_quantiles_rise_and_invert_the_cdf_on_ragged_pdfs(rng):
    grid, levels = Grid(0, 1, 48), np.linspace(0, 1, 41)
    pdfs = rng.exponential(size=(300, 48)) ** 4 * (rng.random((300, 48)) < 0.3)
    found = pdf.quantiles(pdfs, grid, levels)
    assert (np.diff(found) >= 0).all() and (found > 0).all() and (found <= 1).all()
    for level, z in zip(levels, found.T, strict=True):
        np.testing.assert_allclose(pdf.cdf(pdfs, grid, z), level, atol=5e-5)


def test_gradient_descent_finds_a_known_conditional_density(rng):
    def batches():
        while True:
            x = rng.uniform(-1, 1, (128, 2)).astype(np.float32)
            yield x, rng.normal(rng.choice([-1, 1], 128) * x[:, 0], 0.2)[:, None].astype(np.float32)

    layers = perceptron.fit(batches(), 1500, (2, 32, 32), 0.0, rng)
    weights, means, widths = reference.mixture(layers, np.array([[0.7, 0.0]]))
    y = np.linspace(-2, 2, 400)
    truth = norm.pdf(y, 0.7, 0.2) + norm.pdf(y, -0.7, 0.2)
    assert distance((weights * norm.pdf(y, means, widths)).sum(1), truth, y) < 0.06


def test_a_cached_kernel_is_compiled_again_when_a_function_that_it_calls_changes(tmp_path):
    shutil.copytree(Path(streampz.__file__).parent, tmp_path / "streampz", ignore=shutil.ignore_patterns("*.pyc"))
    code = """
import numpy as np
from streampz.grid import Grid
from streampz.model.sharpening import sharpen
grid = Grid(0, 1, 16)
sharpen(pdfs := grid.widen(grid.z[None]), grid, np.float32([2]))
print(round(float(pdfs[0, 15])))
"""

    def height_of_z_squared():
        return int(subprocess.check_output([sys.executable, "-B", "-c", code], cwd=tmp_path))

    assert height_of_z_squared() == 3
    maths = tmp_path / "streampz" / "kernels" / "maths.py"
    maths.write_text(maths.read_text().replace("return series * ", "return 0 * "))
    assert height_of_z_squared() == 1
