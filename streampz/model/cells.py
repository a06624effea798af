"""The 10 x 10 map of combination cells, which also knows where the training set ends."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streampz.kernels.buffers import Array
from streampz.kernels.compiling import gil_kernel
from streampz.kernels.dense import Projection
from streampz.kernels.som import Maps
from streampz.model.inputs import MAGNITUDE, MISSING, Inputs

SIDE = 10
CELLS = SIDE * SIDE


class Extent(NamedTuple):
    """What holds nearly all the training galaxies."""

    centres: Array  # (CELLS, n_features)
    radii: Array  # (CELLS,)
    brightest: Array  # (n_bands,) magnitudes
    faintest: Array


@dataclass(frozen=True)
class Cells:
    features: Projection
    map: Maps
    extent: Extent

    def locate(self, inputs: Inputs) -> tuple[Array, Array]:
        """Each galaxy's cell, and its extrapolation: how far outside the training set it lies.

        Inside is 0 or less.
        """
        features = self.features(inputs.flat)
        cell = self.map.match(features)[0].view(np.int32)
        extrapolation = np.empty(len(features), np.float32)
        _extrapolation(inputs.attributes, features, cell, self.extent, extrapolation)
        return cell, extrapolation


@gil_kernel
def _extrapolation(
    attributes: Array,
    features: Array,
    cell: Array,
    extent: Extent,
    out: Array,
) -> None:
    """Fill `out`, (n_galaxies,), with the greater of the excess in radii and in magnitudes."""
    for i in range(len(out)):
        square = 0.0
        for k in range(extent.centres.shape[1]):
            square += (features[i, k] - extent.centres[cell[i], k]) ** 2
        out[i] = np.sqrt(square) / extent.radii[cell[i]] - 1
        for b in range(len(extent.brightest)):
            if attributes[i, MISSING, b] < 1:
                magnitude = attributes[i, MAGNITUDE, b]
                out[i] = max(out[i], extent.brightest[b] - magnitude, magnitude - extent.faintest[b])
