import json
from dataclasses import replace

import numpy as np
import pytest

from streampz import catalogs
from streampz.data import sample
from streampz.errors import InputError
from streampz.evaluation import evaluate, tables, trial
from streampz.evaluation.metrics import score


def altered(galaxies, unobserved=slice(0), z_spec=None):
    copy = galaxies[np.arange(len(galaxies))]
    copy.photometry.flux_njy[unobserved] = np.nan
    for row, z in (z_spec or {}).items():
        copy.z_spec[row] = z
    return copy


def test_every_member_and_combination_gets_the_scores_of_its_own_predictions(model, galaxies, evaluation):
    methods = evaluation.summary["methods"]
    assert list(methods)[:4] == list(model.members)
    assert len(methods) == 11
    for name, found in methods.items():
        estimates = model.predict(galaxies, combine=name)
        expected = score(model.grid, estimates.pdf, galaxies.z_spec, estimates.z_mode)
        assert expected.pop("n_empty") == 0
        assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-4)
        absolute = np.abs(estimates.z_mean - galaxies.z_spec) / (1 + galaxies.z_spec)
        assert found["paper"]["mean_abs"] == pytest.approx(absolute.mean(), rel=1e-3)
    assert sum(found["i_score"] for found in methods.values()) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("key", ["by_magnitude", "by_z_spec", "by_z_mode"])
def test_the_bins_add_up_to_the_whole(evaluation, key):
    for found in evaluation.summary["methods"].values():
        assert len(found[key]) > 3
        assert sum(part["n"] * part["cde_loss"] for part in found[key]) == pytest.approx(found["n"] * found["cde_loss"])


@pytest.mark.parametrize(("asked", "band"), [(None, "i"), ("g", "g")])
def test_magnitudes_are_the_catalogues(model, galaxies, sdss_test, asked, band):
    found = evaluate(model, galaxies[:20], magnitude_band=asked)
    assert found.magnitudes == pytest.approx(sdss_test[band][:100:5], abs=1e-4)


@pytest.mark.parametrize("bins", [None, [0.05, 0.1, 0.15]])
def test_each_tomographic_bin_has_the_stacks_mean_and_the_true_one(model, galaxies, bins):
    rows = evaluate(model, galaxies, bins=bins).summary["tomography"]
    edges = [rows[0]["low"], *(row["high"] for row in rows)]
    estimates = model.predict(galaxies)
    stack = estimates.stack(edges)
    for row, z_mean, error in zip(rows, stack.z_mean, stack.z_mean_err, strict=True):
        z_spec = galaxies.z_spec[(estimates.z_mode >= row["low"]) & (estimates.z_mode < row["high"])]
        assert (row["n"], row["z_mean"], row["z_mean_err"]) == pytest.approx((len(z_spec), z_mean, error))
        assert row["bias"] == pytest.approx((z_mean - z_spec.mean()) / (1 + z_spec.mean()), abs=1e-6)
    if bins is None:
        counts = [row["n"] for row in rows]
        assert counts == pytest.approx([len(galaxies) / 5] * 5, rel=0.1) and sum(counts) == len(galaxies)


def test_bins_that_hold_no_galaxy_are_said_to_be_empty(model, galaxies):
    summary = evaluate(model, galaxies[:20], bins=[5, 6]).summary
    assert summary["tomography"] == [] and "No galaxy lies in the tomographic bins" in tables.overview(summary)


def test_combine_chooses_whose_outliers_are_examined(model, galaxies):
    found = evaluate(model, galaxies[:100], combine="templates").summary
    expected = model.predict(galaxies[:100], combine="templates").p_outlier.mean()
    assert (found["method"], found["outliers"]["mean_p_outlier"]) == ("templates", pytest.approx(expected))


def test_chunks_blocks_and_threads_change_nothing(model, galaxies, evaluation, monkeypatch):
    monkeypatch.setattr(trial, "BLOCK_VALUES", 300 * model.grid.points)
    again = evaluate(model, (galaxies[start : start + 70] for start in range(0, len(galaxies), 70)), threads=2)
    assert tables.overview(again.summary) == tables.overview(evaluation.summary)


def test_every_row_is_accounted_for_and_bad_rows_leave_the_rest_alone(model, galaxies):
    dirty = altered(galaxies[:100], unobserved=[0, 1], z_spec={2: np.nan, 3: -1, 4: -99, 5: 6.0})
    found, clean = evaluate(model, dirty).summary, evaluate(model, dirty[5:]).summary
    expected = {"rows": 100, "no_redshift": 3, "not_sampled": 0, "no_estimate": 2, "scored": 95, "off_grid": 1}
    assert expected.items() <= found["counts"].items()
    assert tables.overview(found) == tables.overview(clean)
    counts = evaluate(model, galaxies, max_galaxies=40).counts
    assert (counts["scored"], counts["not_sampled"]) == (40, len(galaxies) - 40)


def test_training_galaxies_bring_a_warning(model, evaluation):
    training = catalogs.read(sample("sdss", "train"), model.bands)[:90]
    assert tables.notes(evaluate(model, training).summary)["seen_in_training"].startswith("30 in the model's training")
    assert evaluate(model, training).summary["verdict"][0]["claim"] == "These scores are too good."
    assert "seen_in_training" not in tables.notes(evaluation.summary)


def test_one_galaxy_without_the_binning_band_gives_valid_json(model, galaxies):
    summary = evaluate(model, altered(galaxies[:1], unobserved=(0, 3))).summary
    assert json.loads(json.dumps(summary, allow_nan=False)) == summary
    assert summary["outliers"]["auc"] is None
    assert [part["low"] for part in summary["methods"]["bmc"]["by_magnitude"]] == [None]


def test_a_templates_only_model_has_one_method_and_no_i_score(templates_only, galaxies):
    summary = evaluate(templates_only, galaxies).summary
    assert list(summary["methods"]) == ["templates"]
    assert summary["methods"]["templates"]["i_score"] is None
    assert 0 < summary["methods"]["templates"]["nmad"] < 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [({"combine": "best"}, "bmc"), ({"magnitude_band": "K"}, "u, g, r, i, z"), ({"max_galaxies": 0}, "1 or more")],
)
def test_a_wrong_option_is_refused_with_the_right_ones(model, galaxies, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(model, galaxies, **options)


def test_galaxies_with_no_redshifts_or_no_photometry_are_refused(model, galaxies):
    with pytest.raises(InputError, match="z_spec"):
        evaluate(model, replace(galaxies, z_spec=None))
    with pytest.raises(InputError, match="got an estimate"):
        evaluate(model, altered(galaxies[:5], unobserved=slice(None)))
