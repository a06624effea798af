"""Verdicts and errors on Gaussian PDFs, whose faults are put in on purpose."""

import numpy as np
import pytest
from scipy import stats

from streampz.evaluation import tomography, verdict
from streampz.evaluation.breakdown import occupied_bins
from streampz.evaluation.metrics import Outcomes, standard_errors, summarise

SIGMA = 0.05
MAGNITUDE = np.linspace(20, 25.999, 12_000)


def outcomes(count=MAGNITUDE.size, scatter=1.0, shift=0.0, seed=0, weight=None):
    """The true redshifts' scatter and shift are in units of the PDFs' width."""
    rng = np.random.default_rng(seed)
    centre, pull = rng.uniform(0.2, 0.6, count), shift + scatter * rng.standard_normal(count)
    density = stats.norm.pdf(pull) / SIGMA
    return Outcomes(centre + SIGMA * pull, centre, centre, -2 * density, density, stats.norm.cdf(pull), weight)


def on_calibration(found, magnitude=MAGNITUDE):
    return verdict.on_calibration(found, {"i": occupied_bins(magnitude)})


@pytest.mark.parametrize("count", [400, 3000, 100_000])
def test_calibrated_pdfs_seldom_get_a_false_alarm(count):
    magnitude = np.linspace(20, 25.999, count)
    statuses = [on_calibration(outcomes(count, seed=seed), magnitude)[0].status for seed in range(20)]
    assert statuses.count("pass") >= 18


def test_a_fault_of_the_faintest_is_named_though_the_whole_looks_well():
    (finding,) = on_calibration(outcomes(scatter=np.where(MAGNITUDE > 25, 1.32, 1)))
    assert finding[:2] == ("fail", "The PDFs are overconfident at i > 25.")
    assert "That is 17% of the galaxies" in finding.evidence and "hold 5" in finding.evidence


def test_neighbouring_bins_are_joined_and_the_worst_is_named():
    scatter = np.select([MAGNITUDE < 21, MAGNITUDE < 22, MAGNITUDE < 23, MAGNITUDE < 24], [0.6, 1, 1.8, 1.4], 1)
    findings = {finding.claim: finding for finding in on_calibration(outcomes(scatter=scatter))}
    assert "At worst, for 22 < i < 23," in findings["The PDFs are overconfident at 22 < i < 24."].evidence
    assert findings["The PDFs are wider than they need be at i < 21."].status == "caution"


@pytest.mark.parametrize(("shift", "word"), [(0.35, "low"), (-0.35, "high")])
def test_a_shift_is_named_with_its_direction(shift, word):
    claims = [finding.claim for finding in on_calibration(outcomes(shift=shift))]
    assert claims == [f"The PDFs lie too {word} overall.", f"The PDFs lie too {word} at every i."]


def test_a_few_galaxies_do_not_pass():
    assert on_calibration(outcomes(50), MAGNITUDE[::240])[0].status == "caution"


@pytest.mark.parametrize(
    ("count", "shift", "judged", "status"),
    [(50_000, 0, "met", "pass"), (50_000, 0.1, "missed", "fail"), (100, 0, "undecided", "caution")],
)
def test_a_bin_meets_or_misses_the_requirement_only_beyond_its_noise(count, shift, judged, status):
    found = outcomes(count, shift=shift)
    row = {"low": 0.2, "high": 0.6} | tomography._against_truth(found.z_mean.mean(), 0.001, found)
    assert (row["requirement"], verdict.on_tomography([row]).status) == (judged, status)


@pytest.mark.parametrize("top", [0.5, 1, 2, 3, 3.2, 4])
def test_the_default_bins_hold_the_galaxies_at_the_ends_of_the_grid(top):
    z_mode = np.linspace(0, top, 50, dtype=np.float32)
    edges = np.float32(tomography.equal_edges(z_mode, None))
    assert len(edges) == 6 and edges[0] <= z_mode.min() and z_mode.max() < edges[-1]


@pytest.mark.parametrize(("factor", "status"), [(1, "pass"), (0.4, "fail"), (3, "caution")])
def test_p_outlier_is_held_to_the_rate_of_outliers(factor, status):
    found = outcomes(scatter=1.5)
    p_outlier = np.full(MAGNITUDE.size, factor * found.is_outlier.mean())
    assert verdict.on_outliers(found, p_outlier).status == status


@pytest.mark.parametrize("weight", [None, np.random.default_rng(0).exponential(size=1000)])
def test_the_errors_are_the_scatter_between_samples(weight):
    samples = [outcomes(1000, scatter=2, seed=seed, weight=weight) for seed in range(200)]
    scores, errors = list(map(summarise, samples)), list(map(standard_errors, samples))
    for name in errors[0]:
        ratio = np.mean([own[name] for own in errors]) / np.std([own[name] for own in scores])
        assert 0.8 < ratio < (1.8 if name == "pit_ks" else 1.25), name
