"""From trained members to the contents of a model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from streampz.evaluation.metrics import score
from streampz.grid import Grid
from streampz.kernels.buffers import Array
from streampz.model import outliers
from streampz.model.cells import CELLS
from streampz.model.classifier import Classifier
from streampz.model.combine.average import Average
from streampz.model.contents import Contents
from streampz.model.ensemble import Combination, Ensemble, Tuning, Voter
from streampz.model.fallback import Fallback
from streampz.model.members import Member
from streampz.model.members.templates import Templates
from streampz.model.model import Model
from streampz.model.storage.artifact import encode_model
from streampz.model.summaries import Thresholds
from streampz.training.calibration import OWN_TAIL, fit_outliers, summaries, tune, untuned
from streampz.training.combiners import FITTERS, MemberScores
from streampz.training.members.maps import train_cells
from streampz.training.sample import TrainingSet
from streampz.training.survey import unknown_survey

GATE_GALAXIES = 3000
UNFITTED_SIGMA = 0.06
# Outside the spectra. These were chosen by training on bright galaxies and scoring on faint ones.
NETWORK_ODDS, SIMULATED_WIDENING, WIDENING = 1.0, 0.13, 0.3


class Calibrated(NamedTuple):
    """A combination, and how it did out of bag."""

    combination: Combination
    scores: dict[str, float]
    gate_pdfs: Array


def assemble(
    sample: TrainingSet, members: Sequence[Member], pdfs: Array, classifier: Classifier | None
) -> tuple[Ensemble, dict[str, Calibrated]]:
    """Tune and combine the members on their out-of-bag `pdfs`, (n_members, n_validation, grid.width)."""
    validation, grid, observed = sample.validation, sample.grid, sample.validation.observed
    fit_tuning = tune if sample.preset.sharpened_members else untuned
    voters = tuple(map(Voter, members, sample.map(lambda own: fit_tuning(sample, own.copy()), pdfs)))
    ensemble = Ensemble(grid, sample.survey, voters, train_cells(sample), Thresholds(), classifier)
    cell, extrapolation = ensemble.locate(validation.inputs)
    trial = MemberScores(sample, ensemble.votes(pdfs, validation.inputs.pattern, cell))
    features = outliers.features(trial.votes.shapes, validation.inputs.attributes)
    combiners = {name: fit(trial) for name, fit in FITTERS.items()}
    fallback = fit_fallback(sample, members) if sample.preset.adjusted else None
    for member, weights in zip(members, np.eye(len(members)), strict=True):
        combiners[member.name] = Average(trial.everywhere(weights))

    def calibrate(name: str) -> Calibrated:
        combined, own_fallback = sample.empty_pdfs(), fallback if name in FITTERS else None
        combiners[name].fill(trial.votes, combined)
        tuning = tune(sample, combined, sample.recipe.follow_nz and sample.preset.adjusted)
        if own_fallback:
            own_fallback.apply(combined, trial.votes.pdfs, extrapolation, grid.nodes)
        results, tails = summaries(combined, grid, tuning.sigma)
        screen = fit_outliers(sample, features, results, tails, extrapolation)
        plain, weight = combined[observed, : grid.points], validation.weight[observed]
        scores = score(grid, plain, validation.z[observed], results["z_mode"][observed], weight)
        combination = Combination(combiners[name], tuning, own_fallback, screen)
        return Calibrated(combination, scores, plain[:GATE_GALAXIES].astype(np.float16))

    return ensemble, dict(zip(combiners, sample.map(calibrate, combiners), strict=True))


def fit_fallback(sample: TrainingSet, members: Sequence[Member]) -> Fallback:
    """Far from the spectra the network is the best guide, if simulated galaxies taught it there."""
    names = [member.name for member in members]
    if sample.simulator:
        return Fallback(names.index("network"), NETWORK_ODDS, SIMULATED_WIDENING)
    return Fallback(0, 0.0, WIDENING)


def templates_only(bands: tuple[str, ...], grid: Grid, templates: Templates, manifest: dict[str, Any]) -> Model:
    """With nothing to calibrate on, p_outlier is the PDF's own tail."""
    tuning = Tuning(np.ones(len(bands) + 2, np.float32), UNFITTED_SIGMA)
    zeros = np.zeros(outliers.count_features(1, len(bands)), np.float32)
    classifier = outliers.Outliers(zeros, zeros, zeros[:, None], OWN_TAIL, bins=1)
    alone = Combination(Average(np.ones((CELLS + len(bands) + 1, 1), np.float32)), tuning, None, classifier)
    ensemble = Ensemble(grid, unknown_survey(len(bands)), (Voter(templates, tuning),), None, Thresholds())
    manifest = manifest | {"default_combination": templates.name, "oob": {}, "importance": {}, "n_train": 0}
    return Model(encode_model(Contents(manifest, bands, ensemble, {templates.name: alone}, templates.name, None)))
