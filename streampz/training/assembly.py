"""From trained members to the contents of a model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streampz import outliers
from streampz.cells import CELLS
from streampz.combine import Average
from streampz.ensemble import Combination, Ensemble, Tuning, Voter
from streampz.evaluation.metrics import score
from streampz.fallback import Fallback
from streampz.grid import Grid
from streampz.lanes import Array
from streampz.members import Member, Templates
from streampz.model import Contents
from streampz.provenance import OutOfBag, Provenance, Reference, signatures
from streampz.summaries import MODE, SHAPES, summarise
from streampz.training.calibration import OWN_TAIL, fit_outliers, tune
from streampz.training.combiners import FITTERS, Trial
from streampz.training.maps import train_cells
from streampz.training.sample import Sample, unknown_survey

DEFAULTS = ("bmc", "hb")
KEPT = 3000  # out-of-bag PDFs that the artifact keeps
UNFITTED_SIGMA = 0.06
FALLBACK_ODDS = 6.0  # chosen, with the power of 4, by training on bright galaxies and scoring on fainter ones


def assemble(sample: Sample, members: Sequence[Member], pdfs: Array, manifest: dict[str, Any]) -> Contents:
    """Tune and combine the members on their out-of-bag `pdfs`, (n_members, n_probes, grid.width)."""
    probes, grid, natural = sample.probes, sample.grid, slice(sample.natural)
    voters = tuple(map(Voter, members, sample.map(lambda own: tune(sample, own.copy()), pdfs)))
    ensemble = Ensemble(grid, sample.survey, voters, train_cells(sample))
    cell, beyond = ensemble.locate(probes)
    trial = Trial(sample, ensemble.votes(pdfs, probes.gap, cell))
    features = outliers.features(trial.votes.shapes, probes.attributes)
    combiners = {name: fit(trial) for name, fit in FITTERS.items()}
    fallback = None if sample.paper else fit_fallback(trial, members)
    combiners |= {m.name: Average(trial.everywhere(row)) for m, row in zip(members, np.eye(len(members)), strict=True)}

    def calibrate(name: str) -> tuple[Combination, dict[str, float], Array, Array]:
        combined, combiner, own_fallback = sample.room(), combiners[name], fallback if name in FITTERS else None
        combiner.fill(trial.votes, combined)
        tuning = tune(sample, combined, sample.recipe.follow_nz and not sample.paper)
        if own_fallback:
            own_fallback.apply(combined, trial.votes.pdfs, beyond, grid.rows)
        summaries = summarise(combined, grid, tuning.sigma)
        classifier, p_outlier = fit_outliers(sample, features, summaries, beyond)
        plain = combined[natural, : grid.points]
        scores = score(grid, plain, sample.z[natural], summaries[MODE, natural])
        combination = Combination(combiner, tuning, own_fallback, classifier)
        return combination, scores, plain[:KEPT].astype(np.float16), p_outlier[natural]

    fitted = dict(zip(combiners, sample.map(calibrate, combiners), strict=True))
    scores = {name: parts[1] for name, parts in fitted.items()}
    default = "bmc" if sample.paper else min(DEFAULTS, key=lambda name: scores[name]["cde_loss"])
    *_, kept, p_outlier = fitted[default]
    occupancy = np.bincount(cell[natural], minlength=CELLS) / sample.natural
    provenance = Provenance(
        Reference(occupancy, float((beyond[natural] > 0).mean()), float(p_outlier.mean())),
        OutOfBag(sample.photometry[:KEPT], sample.z[:KEPT], kept),
        signatures(sample.photometry),
    )
    manifest = manifest | {"default_combination": default, "oob": scores}
    combinations = {name: parts[0] for name, parts in fitted.items()}
    return Contents(manifest, sample.photometry.bands, ensemble, combinations, default, provenance)


def fit_fallback(trial: Trial, members: Sequence[Member]) -> Fallback:
    """The nearer the templates come to the best member inside the training set, the sooner they take over outside."""
    likelihoods = np.log(trial.merits[: trial.sample.natural]).mean(0)
    for place, member in enumerate(members):
        if isinstance(member, Templates):
            return Fallback(place, float(FALLBACK_ODDS * np.exp(4 * (likelihoods[place] - likelihoods.max()))))
    return Fallback(0, 0.0)


def templates_only(bands: tuple[str, ...], grid: Grid, templates: Templates, manifest: dict[str, Any]) -> Contents:
    """With nothing to calibrate on, p_outlier is the PDF's own tail."""
    tuning = Tuning(np.ones(len(bands) + 2, np.float32), grid.rows[2], UNFITTED_SIGMA)
    count = len(outliers.features(np.empty((1, SHAPES, 0), np.float32), np.empty((0, 3 * len(bands)), np.float32)))
    scales, log_ratios = np.ones((2, count), np.float32), np.zeros((count, outliers.BINS), np.float32)
    classifier = outliers.Outliers(scales, log_ratios, OWN_TAIL)
    alone = Combination(Average(np.ones((CELLS + len(bands) + 1, 1), np.float32)), tuning, None, classifier)
    ensemble = Ensemble(grid, unknown_survey(len(bands)), (Voter(templates, tuning),), None)
    manifest = manifest | {"default_combination": templates.name, "oob": {}, "importance": {}, "n_train": 0}
    return Contents(manifest, bands, ensemble, {templates.name: alone}, templates.name, None)
