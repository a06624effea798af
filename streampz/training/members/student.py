"""Distilling the teachers into the one network that is served."""

import numpy as np
from numpy.random import Generator
from scipy.special import entr, softmax

from streampz.kernels.buffers import Array
from streampz.model.members.network import COMPONENTS, Network, forward
from streampz.model.sharpening import normalise, sharpen
from streampz.training.members import perceptron
from streampz.training.members.features import narrow
from streampz.training.members.teachers import Teachers, train_teachers
from streampz.training.sample import Trained, TrainingSet

WIDTHS, BATCH, EPOCHS = (96,) * 4, 256, 24
LESSONS_A_GALAXY, LESSONS = 24, (20_000, 200_000)
ANSWERS = 16  # redshifts that the teachers give for each lesson
NOISE = 0.7  # lessons are scattered by this many times their errors,
BLEND = 0.06  # and this share of the way towards another galaxy
WIDEST_LOG_WIDTH = 2  # of a teacher's Gaussian
# The log of the power that widens the folds' PDFs, for each nat that the student's have over them.
ENTROPY_GAIN = 3


def train(sample: TrainingSet, teachers: Teachers | None = None) -> Trained:
    """Fit one network to the teachers' redshifts for galaxies around the training set's."""
    teachers, rng = teachers or train_teachers(sample), sample.rng("student")
    lessons = scatter(sample, teachers, rng)
    answers = ask(teachers, lessons, rng)
    batches = perceptron.batches(lessons, answers, np.arange(len(lessons)), BATCH, rng)
    steps, widths = EPOCHS * len(lessons) // BATCH, (teachers.features.n_features, *WIDTHS)
    layers = sample.executor.submit(perceptron.fit, batches, steps, widths, 0, rng).result()
    network = Network(teachers.features, layers, teachers.axis)
    return Trained(network, as_served(sample, network, teachers.out_of_bag))


def scatter(sample: TrainingSet, teachers: Teachers, rng: Generator) -> Array:
    """The lessons' features, (n_lessons, n_features)."""
    features = teachers.features
    count = int(np.clip(LESSONS_A_GALAXY * sample.size, *LESSONS))
    lessons = narrow(features, sample.lessons(count, rng, NOISE, sample.wary).flat)
    # Errors alone would not fill the space between bright galaxies.
    measured = slice(features.n_features - len(sample.bands.names))  # all but the masks
    shares = rng.normal(0, BLEND, (count, 1))
    lessons[:, measured] += shares * (rng.permutation(lessons) - lessons)[:, measured]
    return lessons


def ask(teachers: Teachers, lessons: Array, rng: Generator) -> Array:
    """(n_lessons, ANSWERS) draws, each from a teacher picked by weight."""
    levels = (np.arange(ANSWERS) + rng.random((len(lessons), 1))) / ANSWERS
    asked = np.searchsorted(np.cumsum(teachers.weights)[:-1], levels)
    answers = np.empty(levels.shape, np.float32)
    for number, layers in enumerate(teachers.layers):
        rows, places = np.nonzero(asked == number)
        outputs = forward(layers, lessons[rows])
        logits, means, log_widths = np.split(outputs[:, : 3 * COMPONENTS], 3, axis=1)
        bounds = np.cumsum(softmax(logits, axis=1), axis=1)[:, : COMPONENTS - 1]
        component = (bounds < rng.random((len(rows), 1))).sum(1)
        chosen = np.arange(len(rows)), component
        widths = np.exp(log_widths[chosen].clip(max=WIDEST_LOG_WIDTH)) + teachers.axis.narrowest
        answers[rows, places] = rng.normal(means[chosen], widths)
    return answers


def as_served(sample: TrainingSet, network: Network, out_of_bag: Array) -> Array:
    """Widen the out-of-bag PDFs until they are as underconfident as the student's.

    Calibration then undoes both. The folds' disagreement adds to the student's width, and
    averaging it away takes about as much from its error.
    """
    served, observed = sample.empty_pdfs(), sample.validation.observed
    network.fill(sample.validation.inputs, served)
    normalise(served, sample.grid)
    entropies = (entr(served[observed]) - entr(out_of_bag[observed])) @ sample.grid.nodes.weights
    power = np.exp(-ENTROPY_GAIN * max(np.median(entropies), 0))
    sharpen(out_of_bag, sample.grid, np.full(len(served), power, np.float32))
    return out_of_bag
