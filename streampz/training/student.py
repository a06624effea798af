"""Distilling the teachers into the one network that is served."""

from collections.abc import Iterator

import numpy as np
from scipy.special import entr, softmax

from streampz.lanes import Array
from streampz.members.network import COMPONENTS, NARROWEST, Network, forward
from streampz.summaries import normalise, sharpen
from streampz.training import perceptron
from streampz.training.sample import Sample
from streampz.training.teachers import FOREIGN, MASKED, Teachers

WIDTHS, BATCH, EPOCHS = (96,) * 4, 256, 24
LESSONS_A_GALAXY, LESSONS, ANSWERS = 16, (8_000, 200_000), 16


def train(sample: Sample, teachers: Teachers) -> tuple[Network, Array]:
    """Fit one network to redshifts drawn from the teachers, for galaxies scattered around the training set's."""
    rng = sample.rng("student")
    lessons = scatter(sample, teachers, rng)
    answers = ask(teachers, lessons, rng)

    def batches() -> Iterator[tuple[Array, Array]]:
        while True:
            order = rng.permutation(len(lessons))
            yield from perceptron.cut(lessons[order], answers[order], BATCH)

    layers = perceptron.fit(batches(), EPOCHS * len(lessons) // BATCH, (teachers.features.count, *WIDTHS), 0, rng)
    network = Network(teachers.features, layers, teachers.axis)
    return network, as_served(sample, network, teachers.out_of_bag)


def scatter(sample: Sample, teachers: Teachers, rng: np.random.Generator) -> Array:
    features, count = teachers.features, int(np.clip(LESSONS_A_GALAXY * len(sample), *LESSONS))
    inputs = sample.altered(np.arange(count) % len(sample), rng, 0.7, 1.5 * MASKED, FOREIGN)
    lessons = features(inputs.attributes)[:, : features.count].copy()
    # A part of the way towards another galaxy: errors alone would not fill the space between bright ones.
    measured = slice(features.count - len(sample.order))
    lessons[:, measured] += rng.normal(0, 0.06, (count, 1)) * (rng.permutation(lessons) - lessons)[:, measured]
    return lessons


def ask(teachers: Teachers, lessons: Array, rng: np.random.Generator) -> Array:
    """(n_lessons, ANSWERS) draws, each from a teacher picked by weight."""
    levels = (np.arange(ANSWERS) + rng.random((len(lessons), 1))) / ANSWERS
    asked, answers = np.searchsorted(np.cumsum(teachers.weights)[:-1], levels), np.empty(levels.shape, np.float32)
    for number, layers in enumerate(teachers.layers):
        rows, places = np.nonzero(asked == number)
        logits, means, widths = np.split(forward(layers, lessons[rows])[:, : 3 * COMPONENTS], 3, axis=1)
        bounds = np.cumsum(softmax(logits, axis=1), axis=1)[:, : COMPONENTS - 1]
        chosen = np.arange(len(rows)), (bounds < rng.random((len(rows), 1))).sum(1)
        answers[rows, places] = rng.normal(means[chosen], np.exp(widths[chosen].clip(max=2)) + NARROWEST)
    return answers


def as_served(sample: Sample, network: Network, out_of_bag: Array) -> Array:
    """Widen the out-of-bag PDFs until they are as underconfident as the student's, so that calibration undoes both.

    The folds' disagreement adds to the student's width, and averaging it away takes about as much from its error.
    """
    served, natural = sample.room(), slice(sample.natural)
    network.fill(sample.probes, served)
    excess = (entr(normalise(served, sample.grid)[natural]) - entr(out_of_bag[natural])) @ sample.grid.rows[1]
    sharpen(out_of_bag, sample.grid, np.full(len(served), np.exp(-3 * max(np.median(excess), 0)), np.float32))
    return out_of_bag
