"""Training the network: teachers in folds give out-of-bag PDFs, and one student learns what they say together."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import entr, softmax

from streampz.dense import Projection
from streampz.lanes import Array
from streampz.members.network import COMPONENTS, NARROWEST, Layers, Network, forward
from streampz.summaries import normalise, sharpen
from streampz.training import features as f
from streampz.training import perceptron
from streampz.training.sample import Sample, mixture_weights


class Regimen(NamedTuple):
    epochs: int
    dropout: float
    noise: float  # times the photometric errors


# Surveys differ in how soon they are overfitted, so out-of-bag likelihood weighs teachers of each regimen.
REGIMENS = (Regimen(30, 0, 0), Regimen(60, 0.01, 0.2), Regimen(70, 0.07, 0), Regimen(140, 0, 0.4))
FOLDS, TEACHER, TEACHER_BATCH = 5, (64,) * 5, 128
STUDENT, STUDENT_BATCH, STUDENT_EPOCHS = (96,) * 4, 256, 24
LESSONS_A_GALAXY, LESSONS, ANSWERS = 16, (8_000, 200_000), 16
MASKED, FOREIGN = 0.12, 0.08  # the shares of galaxies shown without some bands, and with another survey's errors
LEAST_STEPS_AN_EPOCH = 4
FULL_EPOCHS, LEAST_EPOCHS = 15_000, 0.28  # past this many galaxies fewer epochs do, down to this share


def train(sample: Sample) -> tuple[Network, Array]:
    colours = f.colours(sample)
    mixed = (f.scaled(sample, colours) + f.whitened(sample, colours)) / 2
    errors = 0.5 * f.scaled(sample, f.excess_errors(sample), least=0.1)
    columns = np.c_[f.scaled(sample, f.magnitude(sample)), mixed, errors, f.matrix(f.masks(sample))]
    widest = sample.altered(np.arange(sample.natural), sample.rng("range"), 0, MASKED, FOREIGN)
    features = Projection.of(np.concatenate([sample.inputs.attributes, widest.attributes]), columns)
    log_z = np.log1p(sample.z)
    centre, scale = log_z.mean(), log_z.std() + 1e-3
    targets = ((log_z - centre) / scale).astype(np.float32)[:, None]
    z = sample.grid.z
    axis = sample.grid.widen(np.array([(np.log1p(z) - centre) / scale, 1 / (1 + z)]))

    def teach(number: int, fold: int) -> tuple[Layers, Array]:
        regimen, rng = REGIMENS[number], sample.rng("teacher", number, fold)
        rows = np.flatnonzero(np.arange(len(sample)) % FOLDS != fold)
        size = min(TEACHER_BATCH, len(rows))

        def batches() -> Iterator[tuple[Array, Array]]:
            while True:
                order = rng.permutation(rows)
                shown = features(sample.altered(order, rng, regimen.noise, MASKED, FOREIGN).attributes)
                yield from _cut(shown[:, : features.count].copy(), targets[order], size)

        steps = int(regimen.epochs * len(rows) / size * np.clip(FULL_EPOCHS / len(sample), LEAST_EPOCHS, 1))
        steps = max(steps, LEAST_STEPS_AN_EPOCH * regimen.epochs)
        layers = perceptron.fit(batches(), steps, (features.count, *TEACHER), regimen.dropout, rng)
        held = sample.probes.take(sample.probe_rows % FOLDS == fold)
        pdfs = sample.room(len(held.gap))
        Network(features, layers, axis).fill(held, pdfs)
        return layers, normalise(pdfs, sample.grid)

    tasks = list(product(reversed(range(len(REGIMENS))), range(FOLDS)))
    teachers, pdfs = [], np.zeros((len(REGIMENS), *sample.room().shape), np.float32)
    for (number, fold), (layers, own) in zip(tasks, sample.map(teach, *zip(*tasks, strict=True)), strict=True):
        teachers.append(layers)
        pdfs[number, sample.probe_rows % FOLDS == fold] = own
    weights = mixture_weights(np.array([sample.densities(own, sample.probe_z)[: sample.natural] for own in pdfs]))
    student = distil(sample, features, teachers, weights[[number for number, _ in tasks]] / FOLDS)
    network, out_of_bag = Network(features, student, axis), np.tensordot(weights.astype(np.float32), pdfs, 1)
    return network, as_served(sample, network, out_of_bag)


def as_served(sample: Sample, network: Network, out_of_bag: Array) -> Array:
    """Widen the out-of-bag PDFs until they are as underconfident as the student's, so that calibration undoes both.

    The folds' disagreement adds to the student's width, and averaging it away takes about as much from its error.
    """
    served, natural = sample.room(), slice(sample.natural)
    network.fill(sample.probes, served)
    excess = (entr(normalise(served, sample.grid)[natural]) - entr(out_of_bag[natural])) @ sample.grid.rows[1]
    sharpen(out_of_bag, sample.grid, np.full(len(served), np.exp(-3 * max(np.median(excess), 0)), np.float32))
    return out_of_bag


def distil(sample: Sample, features: Projection, teachers: list[Layers], weights: Array) -> Layers:
    """Fit one network to redshifts drawn from the teachers, for galaxies scattered around the training set's."""
    rng = sample.rng("student")
    count = int(np.clip(LESSONS_A_GALAXY * len(sample), *LESSONS))
    lessons = features(sample.altered(np.arange(count) % len(sample), rng, 0.7, 1.5 * MASKED, FOREIGN).attributes)
    lessons = lessons[:, : features.count].copy()
    # A part of the way towards another galaxy: errors alone would not fill the space between bright ones.
    measured = slice(features.count - len(sample.order))
    lessons[:, measured] += rng.normal(0, 0.06, (count, 1)) * (rng.permutation(lessons) - lessons)[:, measured]
    asked = np.searchsorted(np.cumsum(weights)[:-1], (np.arange(ANSWERS) + rng.random((count, 1))) / ANSWERS)
    answers = np.empty((count, ANSWERS), np.float32)

    def answer(number: int) -> None:
        own, (rows, places) = sample.rng("answers", number), np.nonzero(asked == number)
        logits, means, widths, _ = np.split(forward(teachers[number], lessons[rows]), 4, axis=1)
        bounds = np.cumsum(softmax(logits, axis=1), axis=1)[:, : COMPONENTS - 1]
        chosen = np.arange(len(rows)), (bounds < own.random((len(rows), 1))).sum(1)
        answers[rows, places] = own.normal(means[chosen], np.exp(widths[chosen].clip(max=2)) + NARROWEST)

    def batches() -> Iterator[tuple[Array, Array]]:
        while True:
            order = rng.permutation(count)
            yield from _cut(lessons[order], answers[order], STUDENT_BATCH)

    sample.map(answer, range(len(teachers)))
    return perceptron.fit(batches(), STUDENT_EPOCHS * count // STUDENT_BATCH, (features.count, *STUDENT), 0, rng)


def _cut(features: Array, targets: Array, size: int) -> Iterator[tuple[Array, Array]]:
    for end in range(size, len(targets) + 1, size):
        yield features[end - size : end], targets[end - size : end]
