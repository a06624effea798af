"""A galaxy of weight 2 counts as that galaxy listed twice."""

from dataclasses import replace

import numpy as np
import pytest

from streampz.errors import InputError
from streampz.evaluation import evaluate
from streampz.evaluation.metrics import score
from streampz.evaluation.report import render

COUNTS = {"n", "cde_loss_se"}


def figures(scores):
    return {name: value for name, value in scores.items() if name not in COUNTS and isinstance(value, float)}


@pytest.fixture(scope="module")
def weight(galaxies):
    """Faint galaxies count most, so that the weights matter."""
    faint = galaxies.photometry.flux_njy[:, 2] < np.median(galaxies.photometry.flux_njy[:, 2])
    return np.random.default_rng(0).integers(0, 2 + 3 * faint)


@pytest.fixture(scope="module")
def repeated(galaxies, weight):
    return galaxies[np.repeat(np.arange(len(galaxies)), weight)]


@pytest.mark.parametrize("scale", [1, 2.0**-30])
def test_scores_are_those_of_repeated_galaxies(model, galaxies, weight, repeated, scale):
    def scored(some, **options):
        estimates = model.predict(some)
        return score(model.grid, estimates.pdf, some.z_spec, estimates.z_mode, **options)

    found, expected, unweighted = scored(galaxies, weight=scale * weight), scored(repeated), scored(galaxies)
    assert figures(found) == pytest.approx(figures(expected), rel=1e-5)
    assert found["cde_loss"] != pytest.approx(unweighted["cde_loss"], rel=0.01)
    assert found["cde_loss_se"] > unweighted["cde_loss_se"]


def test_an_evaluation_is_that_of_repeated_galaxies(model, galaxies, weight, repeated):
    evaluation = evaluate(model, replace(galaxies, weight=weight.astype(float)))
    found, expected = evaluation.summary, evaluate(model, repeated).summary
    assert (found["counts"]["no_weight"], expected["counts"]["placeholder"]) == (np.sum(weight == 0), 0)
    for name, scores in found["methods"].items():
        twin = expected["methods"][name]
        assert figures(scores | {"i_score": None}) == pytest.approx(figures(twin | {"i_score": None}), rel=1e-4)
        assert scores["paper"] == pytest.approx(twin["paper"], rel=0.01)  # Unweighted percentiles are interpolated.
    for row, twin in zip(found["tomography"], expected["tomography"], strict=True):
        keys = "low", "true_mean", "z_mean"
        assert [row[key] for key in keys] == pytest.approx([twin[key] for key in keys], abs=0.002)
    assert figures(found["outliers"]) == pytest.approx(figures(expected["outliers"]))
    for key, tolerance in ("reliability", 1e-6), ("cuts", 0.02):
        for row, twin in zip(found["outliers"][key], expected["outliers"][key], strict=True):
            assert figures(row) == pytest.approx(figures(twin), rel=tolerance, abs=tolerance / 10)
    assert "by their weights" in render(evaluation, "galaxies")


@pytest.mark.parametrize("weight", [[1, -1], [1, np.nan], [1, np.inf], [0, 0], [1]])
def test_weights_that_cannot_be_used_are_refused(model, weight):
    with pytest.raises(ValueError, match="weight"):
        score(model.grid, np.ones((2, model.grid.points)), [0.1, 0.2], weight=weight)


def test_a_catalogue_of_no_weight_is_refused(model, galaxies):
    with pytest.raises(InputError, match="weight of 0"):
        evaluate(model, replace(galaxies, weight=np.zeros(len(galaxies))))
