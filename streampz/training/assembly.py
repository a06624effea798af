"""From trained members to the contents of a model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from streampz.evaluation.metrics import score
from streampz.grid import Grid
from streampz.kernels.buffers import Array
from streampz.model import outliers
from streampz.model.classifier import Classifier
from streampz.model.combine import Combiner, Votes
from streampz.model.combine.average import Average
from streampz.model.combine.votes import count_groups
from streampz.model.contents import Contents
from streampz.model.ensemble import Combination, Ensemble, Tuning, Voter
from streampz.model.fallback import Fallback
from streampz.model.inputs import count_patterns
from streampz.model.members import Member
from streampz.model.model import Model
from streampz.model.storage.artifact import encode_model
from streampz.model.summaries import Thresholds
from streampz.training.bands import Bands
from streampz.training.calibration import summaries, tune, untuned
from streampz.training.cells import train_cells
from streampz.training.combiners import FITTERS, MemberScores
from streampz.training.members.templates import Library
from streampz.training.outliers import OWN_TAIL, fit_outliers
from streampz.training.presets import PAPER
from streampz.training.sample import Trained, TrainingSet
from streampz.training.survey import unknown_survey

GATE_GALAXIES = 3000
UNFITTED_SIGMA = 0.06  # zConf's, where there is nothing to calibrate on
# Outside the spectra. These were chosen by training on bright galaxies and scoring on faint ones.
NETWORK_ODDS, SIMULATED_WIDENING, WIDENING = 1.0, 0.13, 0.3


class Calibrated(NamedTuple):
    """A combination, and how it did out of bag."""

    combination: Combination
    scores: dict[str, float]
    gate_pdfs: Array


def assemble(
    sample: TrainingSet, trained: Sequence[Trained], classifier: Classifier | None
) -> tuple[Ensemble, dict[str, Calibrated]]:
    """Tune the members on their out-of-bag PDFs, then fit and calibrate each combination."""
    inputs = sample.validation.inputs
    members = [own.member for own in trained]
    pdfs = np.array([own.out_of_bag for own in trained])
    fit_tuning = tune if sample.preset.sharpened_members else untuned
    tunings = sample.map(lambda own: fit_tuning(sample, own.copy()), pdfs)
    voters = tuple(map(Voter, members, tunings))
    cells = train_cells(sample)
    ensemble = Ensemble(sample.grid, sample.survey, voters, cells, Thresholds(), classifier)

    cell, extrapolation = ensemble.locate(inputs)
    votes = ensemble.votes(pdfs, inputs.pattern, cell)
    scores = MemberScores(sample, votes)
    combiners = {name: fit(scores) for name, fit in FITTERS.items()}
    for member, weights in zip(members, np.eye(len(members)), strict=True):
        combiners[member.name] = Average(scores.everywhere(weights))
    fallback = _fallback(sample, members) if sample.preset.adjusted else None
    features = outliers.features(votes.shapes, inputs.attributes)

    def calibrate(name: str) -> Calibrated:
        own_fallback = fallback if name in FITTERS else None  # a single member is never widened
        return _calibrate(sample, combiners[name], own_fallback, votes, features, extrapolation)

    return ensemble, dict(zip(combiners, sample.map(calibrate, combiners), strict=True))


def _calibrate(
    sample: TrainingSet,
    combiner: Combiner,
    fallback: Fallback | None,
    votes: Votes,
    features: Array,
    extrapolation: Array,
) -> Calibrated:
    """Follow `Ensemble.estimate` on the validation galaxies, fitting each step as it is reached."""
    grid, validation = sample.grid, sample.validation
    combined = sample.empty_pdfs()
    combiner.fill(votes, combined)
    tuning = tune(sample, combined, follow_nz=sample.recipe.follow_nz and sample.preset.adjusted)
    if fallback:
        fallback.apply(combined, votes.pdfs, extrapolation, grid.nodes)
    results, tails = summaries(combined, grid, tuning.sigma)
    screen = fit_outliers(sample, features, results, tails, extrapolation)

    rows = validation.observed
    pdfs = combined[rows, : grid.points]
    scores = score(grid, pdfs, validation.z[rows], results["z_mode"][rows], validation.weight[rows])
    combination = Combination(combiner, tuning, fallback, screen)
    return Calibrated(combination, scores, pdfs[:GATE_GALAXIES].astype(np.float16))


def _fallback(sample: TrainingSet, members: Sequence[Member]) -> Fallback:
    """Far from the spectra the network is the best guide, if simulated galaxies taught it there."""
    names = [member.name for member in members]
    if sample.simulator:
        return Fallback(names.index("network"), NETWORK_ODDS, SIMULATED_WIDENING)
    return Fallback(member=0, odds=0.0, widening=WIDENING)


def plain_bpz(bands: Bands, grid: Grid, manifest: dict[str, Any]) -> Model:
    """The templates alone. With nothing to calibrate on, p_outlier is the PDF's own tail."""
    count = len(bands.names)
    library = Library.of(bands.templates, bands.filters, grid, PAPER.interpolated)
    member = library.member(grid, bands.reference)
    tuning = Tuning(np.ones(count_patterns(count), np.float32), UNFITTED_SIGMA)
    ensemble = Ensemble(grid, unknown_survey(count), (Voter(member, tuning),), None, Thresholds())

    zeros = np.zeros(outliers.count_features(1, count), np.float32)
    screen = outliers.Outliers(zeros, zeros, zeros[:, None], OWN_TAIL, bins=1)
    alone = Average(np.ones((count_groups(count), 1), np.float32))
    combinations = {member.name: Combination(alone, tuning, None, screen)}

    facts = {"default_combination": member.name, "oob": {}, "importance": {}, "n_train": 0}
    contents = Contents(manifest | facts, bands.names, ensemble, combinations, member.name, None)
    return Model(encode_model(contents))
