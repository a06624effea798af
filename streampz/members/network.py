"""A mixture density network (Bishop 1994): a perceptron that gives a mixture of Gaussians in log(1 + z)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from streampz.dense import Projection, affine
from streampz.lanes import (
    LOG2_E,
    WIDTH,
    Array,
    Lanes,
    aligned,
    counting,
    exp2,
    fma,
    inline,
    kernel,
    largest,
    load,
    sqrt,
    store,
    total,
    where,
)
from streampz.survey import Inputs

COMPONENTS = 8  # the last layer gives their log weights, then their means, then their log widths
NARROWEST = 0.005  # in standard deviations of the training set's log(1 + z)

Layers = tuple[tuple[Array, Array], ...]  # each layer's matrix and offset


@dataclass(frozen=True)
class Network:
    name: ClassVar[str] = "network"

    features: Projection
    layers: Layers
    axis: Array  # (2, grid.width): standardised log(1 + z) at the grid's points, and 1 / (1 + z)

    def fill(self, inputs: Inputs, out: Array) -> None:
        outputs = forward(self.layers, self.features(inputs.attributes))
        _draw(outputs, self.axis, out, np.empty((3, WIDTH), np.float32))


def forward(layers: Layers, values: Array) -> Array:
    """The last layer's outputs, and then unused columns."""
    buffers = aligned(2, len(values), max(len(offset) for _, offset in layers))
    _forward(layers, values, buffers)
    return buffers[(len(layers) - 1) % 2]


@inline
def sigmoid(x: Lanes) -> Lanes:
    return 1 / (1 + exp2(x * -LOG2_E))


@kernel
def _forward(layers: Layers, values: Array, buffers: Array) -> None:
    for depth in range(len(layers)):
        (matrix, offset), out = layers[depth], buffers[depth % 2]
        affine(values, matrix, offset, out)
        if depth < len(layers) - 1:
            for i in range(len(out)):
                for j in range(0, len(offset), WIDTH):
                    x = load(out, (i, j))
                    store(out, (i, j), x * sigmoid(x))
        values = out


@inline
def mixture(outputs: Array, i: int) -> tuple[Lanes, Lanes, Lanes]:
    """Weights, means and widths. Lanes past the components have no weight."""
    live = counting(0) < COMPONENTS
    logits = where(live, load(outputs, (i, 0)), -np.inf)
    weights = live * exp2((logits - largest(logits)) * LOG2_E)
    widths = exp2(live * load(outputs, (i, 2 * COMPONENTS)) * LOG2_E) + NARROWEST
    return weights / total(weights), load(outputs, (i, COMPONENTS)), widths


@kernel
def _draw(outputs: Array, axis: Array, out: Array, parts: Array) -> None:
    blur = (0.3 * (axis[0, 1] - axis[0, 0])) ** 2  # keeps a Gaussian from falling between grid points
    for i in range(len(out)):
        weights, means, widths = mixture(outputs, i)
        inverse = 1 / sqrt(fma(widths, widths, blur))
        store(parts, (0, 0), weights * inverse)
        store(parts, (1, 0), means)
        store(parts, (2, 0), inverse * inverse * (-LOG2_E / 2))
        for j in range(0, out.shape[1], WIDTH):
            at = load(axis, (0, j))
            summed = 0 * at
            for k in range(COMPONENTS):
                offset = at - parts[1, k]
                summed = fma(exp2(offset * offset * parts[2, k]), parts[0, k], summed)
            store(out, (i, j), summed * load(axis, (1, j)))
