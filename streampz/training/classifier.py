"""Teaching a network to tell galaxies on the grid from every other kind of object."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from streampz.classes import GALAXY, QUASAR, STAR
from streampz.fields import NULL_RECORD
from streampz.kernels.buffers import Array
from streampz.kernels.dense import Projection
from streampz.model.classifier import CLASSES, IMPOSSIBLE, OFF_GRID, Classifier
from streampz.model.inputs import MAGNITUDE
from streampz.photometry import MAGNITUDES_PER_LN, Galaxies
from streampz.training import variation
from streampz.training.drawing import log_uniform, ranks, resample
from streampz.training.examples import Examples
from streampz.training.members import perceptron
from streampz.training.members.features import for_network, narrow
from streampz.training.sample import TrainingSet

LESSONS, EPOCHS, BATCH, WIDTHS = 120_000, 14, 256, (64, 64, 64)
SHARES = {GALAXY: 0.5, STAR: 0.15, QUASAR: 0.1, IMPOSSIBLE: 0.25}  # of the lessons
# Of each class to galaxies in a catalogue, at these magnitudes. Most catalogues have been
# cleaned of stars once.
ODDS_MAGNITUDES = 17, 21, 24
ODDS = {STAR: (0.3, 0.1, 0.02), QUASAR: (0.05, 0.03, 0.005), IMPOSSIBLE: (0.03, 0.03, 0.03)}
LIKELY = 0.2  # to lose a galaxy costs less than to keep a star
# Real galaxies are scattered by this many times their errors, so that none is learnt by heart.
NOISE = 0.5
POINT_SOURCE_OFFSETS = 0.015  # in ln flux: a point source is measured otherwise than a galaxy
OFF_GRID_BOOST = 10  # galaxies off the grid are this much commoner in the lessons than on the sky,
MOST_OFF_GRID = 0.2  # up to this many for each galaxy on it
NEVER = -30.0  # the log odds of a class with no lessons
FALSE_ALARMS = 0.005  # the share of true galaxies that are called impossible
THRESHOLDS = 0.03, 0.5  # the range of the probability from which they are
WRONG_MAGNITUDES = 0.15, 3.0  # how far impossible bands are off
ONE_BAND = 0.7  # the chance that no further band is
LABELLED_WORTH = 300  # labelled objects that count as much as all the simulated ones of their class

COUNTS = {kind: int(share * LESSONS) for kind, share in SHARES.items()}


def train_classifier(sample: TrainingSet, labelled: Galaxies | None) -> Classifier | None:
    """`labelled` has the stars and quasars among the spectra.

    Errors are no feature: they would tell real objects from simulated ones, and
    not stars from galaxies.
    """
    if not sample.preset.adjusted:
        return None
    rng = sample.rng("classifier")
    objects = _objects(sample, labelled, rng)
    log_odds = _match_odds(sample, objects, rng)
    labels = np.repeat(np.array(list(objects), np.float32), [len(own.z) for own in objects.values()])

    examples = Examples.join(*objects.values())
    foreign = partial(variation.foreign, depth_njy=sample.survey.depth_njy)
    variation.change_some(examples, sample.foreign_share, foreign, rng)
    variation.change_some(examples, variation.SPOILT, variation.spoilt, rng)
    flat = sample.survey.inputs(*examples.photometry).flat
    features = Projection.of(flat, for_network(sample, with_errors=False))

    rows = np.arange(len(labels))
    batches = perceptron.batches(narrow(features, flat), labels[:, None], rows, BATCH, rng)
    steps = EPOCHS * len(labels) // BATCH
    layers = perceptron.fit(batches, steps, (features.n_features, *WIDTHS), 0, rng, CLASSES)
    layers[-1].offset[:CLASSES] += log_odds
    classifier = Classifier(features, layers, likely=LIKELY, impossible=LIKELY)
    return replace(classifier, impossible=_threshold(sample, classifier))


def _objects(sample: TrainingSet, labelled: Galaxies | None, rng: Generator) -> dict[int, Examples]:
    """Examples of each class that has any, but for galaxies off the grid."""

    def galaxies(count: int) -> Examples:
        rows = resample(sample.weight, count, rng)
        return sample.varied(rows, rng, NOISE, sample.wary / 2, spoilt=False)

    objects = {GALAXY: galaxies(COUNTS[GALAXY])}
    objects[IMPOSSIBLE] = _impossible(galaxies(COUNTS[IMPOSSIBLE]), rng)
    for kind in STAR, QUASAR:
        if found := _point_sources(sample, labelled, kind, rng):
            objects[kind] = found
    return objects


def _point_sources(
    sample: TrainingSet,
    labelled: Galaxies | None,
    kind: int,
    rng: Generator,
) -> Examples | None:
    """Stars or quasars, simulated and labelled. None if there are neither."""
    count, sources, weights = COUNTS[kind], [], []
    if simulator := sample.simulator:
        draw = simulator.draw_stars if kind == STAR else simulator.draw_quasars
        sources.append(draw(count, rng))
        weights.append(np.full(count, LABELLED_WORTH / count))
    if labelled and (known := labelled[np.asarray(labelled.classes) == kind]):
        sources.append(Examples.of(known, sample.survey).scaled(sample.findings.gain))
        weights.append(np.ones(len(known)))
    if not sources:
        return None
    drawn = Examples.join(*sources).take(resample(np.concatenate(weights), count, rng))
    return variation.miscalibrated(drawn, np.array(POINT_SOURCE_OFFSETS), rng)


def _match_odds(sample: TrainingSet, objects: dict[int, Examples], rng: Generator) -> Array:
    """In place, give each class the magnitudes that it has in a catalogue, and add OFF_GRID.

    The result, (CLASSES,), turns the lessons' log odds into a catalogue's.
    """
    log_odds = np.full(CLASSES, NEVER)
    log_odds[GALAXY] = 0
    for kind in sorted(objects.keys() - {GALAXY}):
        odds = np.interp(_magnitudes(sample, objects[kind]), ODDS_MAGNITUDES, ODDS[kind])
        objects[kind] = objects[kind].take(resample(odds, COUNTS[kind], rng))
        log_odds[kind] = np.log(odds.mean() * COUNTS[GALAXY] / COUNTS[kind])
    count = int(min(sample.off_grid_odds * OFF_GRID_BOOST, MOST_OFF_GRID) * COUNTS[GALAXY])
    if sample.off_grid and count:
        rows = resample(np.ones(len(sample.off_grid.z)), count, rng)
        objects[OFF_GRID] = sample.off_grid.take(rows)
        log_odds[OFF_GRID] = np.log(sample.off_grid_odds * COUNTS[GALAXY] / count)
    return log_odds


def _threshold(sample: TrainingSet, classifier: Classifier) -> float:
    """The probability of impossible colours that only FALSE_ALARMS of the true galaxies pass."""
    galaxies = sample.validation.observed_inputs
    probabilities = classifier.classify(galaxies, NULL_RECORD.repeat(len(galaxies.flags)))
    threshold = np.quantile(probabilities[:, IMPOSSIBLE], 1 - FALSE_ALARMS)
    return float(np.clip(threshold, *THRESHOLDS))


def _magnitudes(sample: TrainingSet, examples: Examples) -> Array:
    attributes = sample.survey.inputs(*examples.photometry).attributes
    return attributes[:, MAGNITUDE, sample.bands.reference]


def _impossible(galaxies: Examples, rng: Generator) -> Examples:
    """With one or more bands too bright or too faint, and errors that do not say so."""
    shape = galaxies.flux_njy.shape
    wrong = ranks(rng.random(shape)) < rng.geometric(ONE_BAND, (shape[0], 1))
    magnitudes = wrong * rng.choice([-1, 1], shape) * log_uniform(WRONG_MAGNITUDES, shape, rng)
    return galaxies.scaled(np.exp(magnitudes / MAGNITUDES_PER_LN))
