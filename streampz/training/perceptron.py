"""Fitting a mixture density network by gradient descent."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from streampz.dense import COLUMNS, affine
from streampz.lanes import (
    LOG2_E,
    WIDTH,
    Array,
    aligned,
    exp2,
    fma,
    kernel,
    largest,
    load,
    log2,
    spread,
    sqrt,
    store,
    total,
    where,
)
from streampz.members.network import COMPONENTS, NARROWEST, Layers, mixture, sigmoid

RATE, DECAY, WARM_UP = 0.008, 0.04, 50
MOMENTUM, MEMORY = 0.9, 0.99
MASKS = 4096  # rows of dropout masks, of which each step takes a run


def fit(
    batches: Iterator[tuple[Array, Array]], steps: int, widths: Sequence[int], dropout: float, rng: np.random.Generator
) -> Layers:
    """AdamW on the log-likelihood. A batch is its features, and one or more standardised targets for each row."""
    sizes = [*widths, COLUMNS]
    state = aligned(4, sum((rows + 1) * columns for rows, columns in pairwise(sizes)))
    state[:] = 0
    layers, gradients = _views(state[0], sizes), _views(state[1], sizes)
    for matrix, _ in layers:
        matrix[:] = rng.normal(0, len(matrix) ** -0.5, matrix.shape)
    layers[-1][0][:] *= 0.1
    layers[-1][1][COMPONENTS : 3 * COMPONENTS] = np.r_[np.linspace(-1.5, 1.5, COMPONENTS), [-0.7] * COMPONENTS]
    masks = ((rng.random((MASKS, max(sizes))) >= dropout) / (1 - dropout)).astype(np.float32)
    starts = rng.integers(MASKS // 2, size=(steps, len(layers)))
    zeros, transposed = np.zeros(max(sizes), np.float32), [aligned(*matrix.T.shape) for matrix, _ in layers]

    for step, (features, targets) in zip(range(steps), batches, strict=False):
        if not step:
            values, slopes, errors = ([aligned(len(targets), size) for size in sizes[1:]] for _ in range(3))
        below = [features, *values]
        for k, (matrix, offset) in enumerate(layers):
            affine(below[k], matrix, offset, values[k])
            if k < len(layers) - 1:
                _activate(values[k], slopes[k], masks, starts[step, k])
        _output_errors(values[-1], targets, errors[-1])
        for k in reversed(range(len(layers))):
            _backward(below[k].T, errors[k], zeros, *gradients[k])
            if k:
                _propagate(errors[k], layers[k][0], transposed[k], zeros, slopes[k - 1], errors[k - 1])
        _adam(state, RATE * min((step + 1) / WARM_UP, 1) * (1 - step / steps), step + 1)
    return tuple((matrix.copy(), offset.copy()) for matrix, offset in layers)


def cut(features: Array, targets: Array, size: int) -> Iterator[tuple[Array, Array]]:
    """Whole batches only."""
    for end in range(size, len(targets) + 1, size):
        yield features[end - size : end], targets[end - size : end]


def _views(flat: Array, sizes: Sequence[int]) -> list[tuple[Array, Array]]:
    ends = np.cumsum([(rows + 1) * columns for rows, columns in pairwise(sizes)])
    blocks = [part.reshape(-1, size) for part, size in zip(np.split(flat, ends[:-1]), sizes[1:], strict=True)]
    return [(block[:-1], block[-1]) for block in blocks]


@kernel
def _activate(values: Array, slopes: Array, masks: Array, start: int) -> None:
    for i in range(len(values)):
        for j in range(0, values.shape[1], WIDTH):
            x = load(values, (i, j))
            gate = sigmoid(x)
            kept = gate * load(masks, (start + i, j))
            store(values, (i, j), x * kept)
            store(slopes, (i, j), kept * fma(x, 1 - gate, 1))


@kernel
def _output_errors(outputs: Array, targets: Array, errors: Array) -> None:
    for i in range(len(targets)):
        weights, means, widths = mixture(outputs, i)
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
        scale = 1 / targets.size  # each store's idle lanes are zero, and the next one writes over them
        store(errors, (i, 0), in_weights * scale)
        store(errors, (i, COMPONENTS), in_means * inverse * scale)
        store(errors, (i, 2 * COMPONENTS), in_widths * (1 - NARROWEST * inverse) * scale)


@kernel
def _backward(below: Array, errors: Array, zeros: Array, in_matrix: Array, in_offset: Array) -> None:
    affine(below, errors, zeros, in_matrix)
    for j in range(0, len(in_offset), WIDTH):
        summed = spread(0)
        for i in range(len(errors)):
            summed += load(errors, (i, j))
        store(in_offset, j, summed)


@kernel
def _propagate(errors: Array, matrix: Array, transposed: Array, zeros: Array, slopes: Array, out: Array) -> None:
    for j in range(matrix.shape[1]):
        for k in range(len(matrix)):
            transposed[j, k] = matrix[k, j]
    affine(errors, transposed, zeros, out)
    for i in range(len(out)):
        for j in range(0, out.shape[1], WIDTH):
            store(out, (i, j), load(out, (i, j)) * load(slopes, (i, j)))


@kernel
def _adam(state: Array, rate: float, step: int) -> None:
    """`state` holds the parameters, their gradient, which is clipped to unit length, and its two running moments."""
    squares = spread(0)
    for j in range(0, state.shape[1], WIDTH):
        squares = fma(load(state, (1, j)), load(state, (1, j)), squares)
    clip = 1 / max(1, math.sqrt(total(squares)))
    stride, unbias = rate / (1 - MOMENTUM**step), 1 / (1 - MEMORY**step)
    for j in range(0, state.shape[1], WIDTH):
        gradient = fma(load(state, (1, j)), clip, 1e-15)  # never zero, so the moments never turn subnormal
        first = fma(load(state, (2, j)), MOMENTUM, gradient * (1 - MOMENTUM))
        second = fma(load(state, (3, j)), MEMORY, gradient * gradient * (1 - MEMORY))
        store(state, (2, j), first)
        store(state, (3, j), second)
        store(state, (0, j), load(state, (0, j)) * (1 - rate * DECAY) - stride * first / (sqrt(second * unbias) + 1e-8))
