"""Networks trained in folds.

They give the out-of-bag PDFs, and teach the network that is served.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from streampz.kernels.buffers import Array
from streampz.kernels.dense import Projection
from streampz.model.members.network import Axis, Layers, Network
from streampz.model.sharpening import normalise
from streampz.training.members import features as f
from streampz.training.members import perceptron
from streampz.training.sample import FOLDS, TrainingSet, mixture_weights


class Regimen(NamedTuple):
    epochs: int
    dropout: float = 0.0
    noise: float = 0.0  # times the photometric errors
    wary: bool = False  # whether every lesson has other zero points


# Surveys differ in how soon they are overfitted, so out-of-bag likelihood weighs
# teachers of each regimen.
OWN_SKY = Regimen(30), Regimen(60, 0.01, 0.2), Regimen(70, 0.07), Regimen(140, noise=0.4)
OTHER_SKY = Regimen(90), Regimen(260, noise=0.1)  # moving the galaxies holds overfitting off
# Wary teachers stand apart, with a fixed share. Mixed into the others' lessons, offsets would
# blur the PDFs' peaks.
WARY = Regimen(100, wary=True)
WIDTHS, BATCH = (64,) * 5, 128
LESSONS_A_GALAXY, LESSONS = 4, (300_000, 1_000_000)  # more than these are repeated
WIDEST = 40_000  # lessons, whose range the features are held within
LEAST_STEPS_AN_EPOCH = 4
FULL_EPOCHS = 13_000  # the galaxies that get a regimen's own epochs
LEAST_EPOCHS, MOST_EPOCHS = 0.1, 2  # times those


class Course(NamedTuple):
    """A regimen's lessons, as a network takes them."""

    features: Array  # (n, n_features)
    targets: Array  # (n, 1): positions on the Axis
    fold: Array


class Teachers(NamedTuple):
    features: Projection
    axis: Axis
    layers: list[Layers]
    weights: Array  # (n_teachers,), which sum to 1
    out_of_bag: Array  # (n_validation, grid.width)


def train_teachers(sample: TrainingSet) -> Teachers:
    """One network for each regimen and fold."""
    grid, validation = sample.grid, sample.validation
    log_z = np.log1p(sample.examples.z[sample.typical_rows])
    centre, scale = log_z.mean(), log_z.std() + 1e-3

    def standardised(z: Array) -> Array:
        return (np.log1p(z) - centre) / scale

    axis = Axis(position=grid.widen(standardised(grid.z)), jacobian=grid.widen(1 / (1 + grid.z)))
    widest = sample.lessons(WIDEST, sample.rng("range"), noise=0, wary=sample.wary).flat
    features = Projection.of(np.concatenate([sample.typical.flat, widest]), f.for_network(sample))
    regimens = list(OTHER_SKY if sample.other_sky else OWN_SKY)
    if sample.wary:
        regimens.append(WARY)
    examples_an_epoch = sample.size * _epochs_factor(sample)
    steps_an_epoch = max(examples_an_epoch * (1 - 1 / FOLDS) / BATCH, LEAST_STEPS_AN_EPOCH)

    def prepare(number: int) -> Course:
        regimen, rng = regimens[number], sample.rng("lessons", number)
        most = np.clip(LESSONS_A_GALAXY * sample.size, *LESSONS)
        count = int(min(regimen.epochs * examples_an_epoch, most))
        lessons = sample.lessons(count, rng, regimen.noise, regimen.wary)
        targets = standardised(lessons.z).astype(np.float32)[:, None]
        return Course(f.narrow(features, lessons.flat), targets, lessons.group % FOLDS)

    def teach(task: tuple[int, int]) -> tuple[Layers, Array]:
        number, fold = task
        regimen, course, rng = regimens[number], courses[number], sample.rng("teacher", *task)
        rows = np.flatnonzero(course.fold != fold)
        if len(rows) < BATCH:  # as when one slice holds all the spectra
            rows = np.arange(len(course.fold))
        batches = perceptron.batches(course.features, course.targets, rows, BATCH, rng)
        steps = int(regimen.epochs * steps_an_epoch)
        layers = perceptron.fit(batches, steps, (features.n_features, *WIDTHS), regimen.dropout, rng)
        held_out = validation.inputs.take(validation.fold == fold)
        pdfs = sample.empty_pdfs(len(held_out.flags))
        Network(features, layers, axis).fill(held_out, pdfs)
        return layers, normalise(pdfs, grid)

    courses = sample.map(prepare, range(len(regimens)))
    # The longest start first, so that the threads end together.
    longest_first = sorted(range(len(regimens)), key=lambda number: -regimens[number].epochs)
    tasks = list(product(longest_first, range(FOLDS)))
    teachers, pdfs = [], np.zeros((len(regimens), len(validation.z), grid.width), np.float32)
    for (number, fold), (layers, own) in zip(tasks, sample.map(teach, tasks), strict=True):
        teachers.append(layers)
        pdfs[number, validation.fold == fold] = own
    shares = _shares(sample, pdfs)
    weights = shares[[number for number, _ in tasks]] / FOLDS
    out_of_bag = np.tensordot(shares.astype(np.float32), pdfs, 1)
    return Teachers(features, axis, teachers, weights, out_of_bag)


def _shares(sample: TrainingSet, pdfs: Array) -> Array:
    """Each regimen's, from its `pdfs`, (n_regimens, n_validation, grid.width).

    The wary one is last.
    """
    observed = sample.validation.observed
    trusting = pdfs[:-1] if sample.wary else pdfs
    densities = np.array([sample.densities(own[observed], observed) for own in trusting])
    shares = mixture_weights(densities, sample.validation.weight[observed])
    return np.r_[(1 - sample.wary) * shares, sample.wary] if sample.wary else shares


def _epochs_factor(sample: TrainingSet) -> float:
    """Many galaxies need fewer epochs. Few can take more, if they are moved afresh for each."""
    share = FULL_EPOCHS / sample.size
    most = MOST_EPOCHS if sample.other_sky else 1
    return float(np.clip(min(share, share**0.5), LEAST_EPOCHS, most))
