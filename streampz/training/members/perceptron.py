"""Fitting a network by gradient descent."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from streampz.kernels.buffers import Array, aligned
from streampz.kernels.compiling import kernel
from streampz.kernels.dense import COLUMNS, affine
from streampz.kernels.lanes import WIDTH, fma, largest, load, spread, sqrt, store, total, where
from streampz.kernels.maths import LOG2_E, exp2, log2
from streampz.model.members.network import (
    COMPONENTS,
    LOG_WIDTHS,
    LOGITS,
    MEANS,
    Axis,
    Layer,
    Layers,
    mixture,
    probabilities,
    sigmoid,
)

RATE, DECAY, WARM_UP = 0.008, 0.04, 50
MOMENTUM, MEMORY = 0.9, 0.99
NARROWEST = Axis._field_defaults["narrowest"]
# The mixture that every galaxy starts with: its means' range, and its log widths.
FIRST_MEANS, FIRST_LOG_WIDTH = (-1.5, 1.5), -0.7
LAST_LAYER_SCALE = 0.1
GATHERED = 2**15  # rows that are shuffled into place at once; more would not stay in the cache
PARAMETERS, GRADIENT, FIRST_MOMENT, SECOND_MOMENT = range(4)  # the rows of the optimiser's state
MASKS = 4096  # rows of dropout masks, of which each step takes a run


Batches = Iterator[tuple[Array, Array]]


def fit(
    batches: Batches,
    steps: int,
    widths: Sequence[int],
    dropout: float,
    rng: Generator,
    classes: int = 0,
) -> Layers:
    """AdamW on the log-likelihood.

    A batch is its features, and one or more standardised targets for each row.

    With `classes`, the targets are their numbers, and the network gives their log probabilities.
    """
    sizes = [*widths, COLUMNS]
    state = aligned(4, sum((rows + 1) * columns for rows, columns in pairwise(sizes)))
    state[:] = 0
    layers, gradients = _views(state[PARAMETERS], sizes), _views(state[GRADIENT], sizes)
    _initialise(layers, rng)
    masks = ((rng.random((MASKS, max(sizes))) >= dropout) / (1 - dropout)).astype(np.float32)
    starts = rng.integers(MASKS // 2, size=(steps, len(layers)))
    zeros = np.zeros(max(sizes), np.float32)
    transposed = [aligned(*matrix.T.shape) for matrix, _ in layers]

    for step, (features, targets) in zip(range(steps), batches, strict=False):
        if not step:  # the first batch tells their size
            values, slopes, errors = (_buffers(len(targets), sizes) for _ in range(3))
        below = [features, *values]
        for k, (matrix, offset) in enumerate(layers):
            affine(below[k], matrix, offset, values[k])
            if k < len(layers) - 1:
                _activate(values[k], slopes[k], masks, starts[step, k])
        if classes:
            _class_errors(values[-1], targets, classes, errors[-1])
        else:
            _output_errors(values[-1], targets, errors[-1])
        for k in reversed(range(len(layers))):
            _backward(below[k].T, errors[k], zeros, *gradients[k])
            if k:
                _propagate(errors[k], layers[k].matrix, transposed[k], zeros, slopes[k - 1], errors[k - 1])
        rate = RATE * min((step + 1) / WARM_UP, 1) * (1 - step / steps)
        _adam(state, rate, step + 1)
    return tuple(Layer(matrix.copy(), offset.copy()) for matrix, offset in layers)


def batches(features: Array, targets: Array, rows: Array, size: int, rng: Generator) -> Batches:
    """Whole batches of these rows, shuffled afresh for each pass, without end."""
    while True:
        order = rng.permutation(rows)
        for part in np.array_split(order, len(order) // GATHERED + 1):
            some_features, some_targets = features.take(part, axis=0), targets.take(part, axis=0)
            for end in range(size, len(part) + 1, size):
                yield some_features[end - size : end], some_targets[end - size : end]


def _buffers(rows: int, sizes: Sequence[int]) -> list[Array]:
    return [aligned(rows, size) for size in sizes[1:]]


def _initialise(layers: Sequence[Layer], rng: Generator) -> None:
    for matrix, _ in layers:
        matrix[:] = rng.normal(0, len(matrix) ** -0.5, matrix.shape)
    last = layers[-1]
    last.matrix[:] *= LAST_LAYER_SCALE  # so that every galaxy starts with the same broad mixture
    last.offset[MEANS : MEANS + COMPONENTS] = np.linspace(*FIRST_MEANS, COMPONENTS)
    last.offset[LOG_WIDTHS : LOG_WIDTHS + COMPONENTS] = FIRST_LOG_WIDTH


def _views(flat: Array, sizes: Sequence[int]) -> list[Layer]:
    """The layers that lie end to end in `flat`, each a matrix with its offset as a last row."""
    ends = np.cumsum([(rows + 1) * columns for rows, columns in pairwise(sizes)])
    parts = zip(np.split(flat, ends[:-1]), sizes[1:], strict=True)
    blocks = [part.reshape(-1, columns) for part, columns in parts]
    return [Layer(block[:-1], block[-1]) for block in blocks]


@kernel
def _activate(values: Array, slopes: Array, masks: Array, start: int) -> None:
    """SiLU and dropout on `values`, (batch, width), in place; `slopes` gets their derivative."""
    for i in range(len(values)):
        for j in range(0, values.shape[1], WIDTH):
            x = load(values, (i, j))
            gate = sigmoid(x)
            kept = gate * load(masks, (start + i, j))
            store(values, (i, j), x * kept)
            store(slopes, (i, j), kept * fma(x, 1 - gate, 1))


@kernel
def _output_errors(outputs: Array, targets: Array, errors: Array) -> None:
    """The gradient of a mixture's loss (Bishop 1994) in the last layer's `outputs`.

    `targets` is (batch, n_draws).
    """
    for i in range(len(targets)):
        weights, means, widths = mixture(outputs, i, NARROWEST)
        inverse = 1 / widths
        heights = where(weights, log2(weights * inverse), -np.inf)
        in_weights = in_means = in_widths = spread(0)
        for target in targets[i]:
            pull = where(weights, (target - means) * inverse, 0)
            logs = fma(pull * pull, -LOG2_E / 2, heights)
            shares = where(weights, exp2(logs - largest(logs)), 0)
            shares /= total(shares)
            in_weights += weights - shares
            in_means -= shares * pull
            in_widths += shares * (1 - pull * pull)
        # Each store's idle lanes are zero, and the next one writes over them.
        scale = 1 / targets.size
        store(errors, (i, LOGITS), in_weights * scale)
        store(errors, (i, MEANS), in_means * inverse * scale)
        store(errors, (i, LOG_WIDTHS), in_widths * (1 - NARROWEST * inverse) * scale)


@kernel
def _class_errors(outputs: Array, labels: Array, classes: int, errors: Array) -> None:
    """The gradient of the cross-entropy in the last layer's `outputs`, for `labels`, (batch, 1)."""
    errors[:] = 0
    for i in range(len(labels)):
        store(errors, (i, 0), probabilities(outputs, i, classes) * (1 / len(labels)))
        errors[i, int(labels[i, 0])] -= 1 / len(labels)


@kernel
def _backward(
    below: Array,
    errors: Array,
    zeros: Array,
    in_matrix: Array,
    in_offset: Array,
) -> None:
    """A layer's gradients, from its inputs `below`, (width, batch), and its `errors`."""
    affine(below, errors, zeros, in_matrix)
    for j in range(0, len(in_offset), WIDTH):
        summed = spread(0)
        for i in range(len(errors)):
            summed += load(errors, (i, j))
        store(in_offset, j, summed)


@kernel
def _propagate(
    errors: Array,
    matrix: Array,
    transposed: Array,
    zeros: Array,
    slopes: Array,
    out: Array,
) -> None:
    """Backpropagation through one layer: out = (errors @ matrix.T) * slopes."""
    for j in range(matrix.shape[1]):
        for k in range(len(matrix)):
            transposed[j, k] = matrix[k, j]
    affine(errors, transposed, zeros, out)
    for i in range(len(out)):
        for j in range(0, out.shape[1], WIDTH):
            store(out, (i, j), load(out, (i, j)) * load(slopes, (i, j)))


@kernel
def _adam(state: Array, rate: float, step: int) -> None:
    """One step of AdamW (Loshchilov & Hutter 2019), with the gradient clipped to length 1."""
    squares = spread(0)
    for j in range(0, state.shape[1], WIDTH):
        squares = fma(load(state, (GRADIENT, j)), load(state, (GRADIENT, j)), squares)
    clip = 1 / max(1, math.sqrt(total(squares)))
    stride, unbias = rate / (1 - MOMENTUM**step), 1 / (1 - MEMORY**step)
    for j in range(0, state.shape[1], WIDTH):
        # Never zero, so the moments never turn subnormal.
        gradient = fma(load(state, (GRADIENT, j)), clip, 1e-15)
        first = fma(load(state, (FIRST_MOMENT, j)), MOMENTUM, gradient * (1 - MOMENTUM))
        second = fma(load(state, (SECOND_MOMENT, j)), MEMORY, gradient * gradient * (1 - MEMORY))
        store(state, (FIRST_MOMENT, j), first)
        store(state, (SECOND_MOMENT, j), second)
        move = stride * first / (sqrt(second * unbias) + 1e-8)
        store(state, (PARAMETERS, j), load(state, (PARAMETERS, j)) * (1 - rate * DECAY) - move)
