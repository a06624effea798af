"""A mixture density network (Bishop 1994), which gives Gaussians in log(1 + z)."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from streampz.kernels.buffers import Array, aligned
from streampz.kernels.compiling import inline, kernel
from streampz.kernels.dense import Projection, affine
from streampz.kernels.lanes import WIDTH, Lanes, counting, fma, largest, load, sqrt, store, total, where
from streampz.kernels.maths import LOG2_E, exp2
from streampz.model.inputs import Inputs

COMPONENTS = 8
# Where each starts in the last layer's outputs.
LOGITS, MEANS, LOG_WIDTHS = 0, COMPONENTS, 2 * COMPONENTS


class Layer(NamedTuple):
    matrix: Array
    offset: Array


Layers = tuple[Layer, ...]


class Axis(NamedTuple):
    """The grid as a network sees it: log(1 + z), in standard deviations of the training set's."""

    position: Array  # (grid.width,)
    jacobian: Array  # 1 / (1 + z)
    narrowest: float = 0.005  # of any Gaussian
    blur: float = 0.3  # in grid steps; it keeps a Gaussian from falling between the points


@dataclass(frozen=True)
class Network:
    name: ClassVar[str] = "network"

    features: Projection
    layers: Layers
    axis: Axis

    def fill(self, inputs: Inputs, out: Array) -> None:
        outputs = forward(self.layers, self.features(inputs.flat))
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
    """Each layer writes into the other of two `buffers`.

    The activation is SiLU (Elfwing et al. 2018).
    """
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
def probabilities(outputs: Array, i: int, count: int) -> Lanes:
    """The softmax of row `i`'s first `count` outputs, and 0 in the other lanes."""
    live = counting(0) < count
    logits = where(live, load(outputs, (i, 0)), -np.inf)
    odds = live * exp2((logits - largest(logits)) * LOG2_E)
    return odds / total(odds)


@inline
def mixture(outputs: Array, i: int, narrowest: float) -> tuple[Lanes, Lanes, Lanes]:
    """Galaxy `i`'s weights, means and widths. Lanes past the components have no weight."""
    widths = exp2((counting(0) < COMPONENTS) * load(outputs, (i, LOG_WIDTHS)) * LOG2_E) + narrowest
    return probabilities(outputs, i, COMPONENTS), load(outputs, (i, MEANS)), widths


@kernel
def _draw(outputs: Array, axis: Axis, out: Array, scratch: Array) -> None:
    """Fill `out`, (n_galaxies, grid.width), with each galaxy's mixture as a density in z."""
    heights, centres, curvatures = scratch[0], scratch[1], scratch[2]
    blur = (axis.blur * (axis.position[1] - axis.position[0])) ** 2
    for i in range(len(out)):
        weights, means, widths = mixture(outputs, i, axis.narrowest)
        inverse = 1 / sqrt(fma(widths, widths, blur))
        store(heights, 0, weights * inverse)
        store(centres, 0, means)
        store(curvatures, 0, inverse * inverse * (-LOG2_E / 2))
        for j in range(0, out.shape[1], WIDTH):
            position = load(axis.position, j)
            summed = 0 * position
            for k in range(COMPONENTS):
                offset = position - centres[k]
                summed = fma(exp2(offset * offset * curvatures[k]), heights[k], summed)
            store(out, (i, j), summed * load(axis.jacobian, j))
