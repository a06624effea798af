"""The 10 x 10 map whose cells have their own combinations, and which knows where the training set ends."""

from dataclasses import dataclass

import numpy as np

from streampz.dense import Projection
from streampz.lanes import Array, brief
from streampz.som import Maps

SIDE = 10
CELLS = SIDE * SIDE


@dataclass(frozen=True)
class Cells:
    features: Projection
    map: Maps
    centres: Array  # (CELLS, n_features)
    radii: Array  # (CELLS,): the distance from each centre that holds nearly all of the cell's training galaxies
    limits: Array  # (2, n_bands): the brightest and faintest magnitudes of nearly all of them

    def locate(self, attributes: Array) -> tuple[Array, Array]:
        """Each galaxy's cell, and how far outside the training set it lies: inside is 0 or less."""
        features = self.features(attributes)
        cell, beyond = self.map.match(features)[0].view(np.int32), np.empty(len(features), np.float32)
        _beyond(attributes, features, cell, self.centres, self.radii, self.limits, beyond)
        return cell, beyond


@brief
def _beyond(
    attributes: Array, features: Array, cell: Array, centres: Array, radii: Array, limits: Array, out: Array
) -> None:
    bands = limits.shape[1]
    for i in range(len(out)):
        square = 0.0
        for k in range(centres.shape[1]):
            square += (features[i, k] - centres[cell[i], k]) ** 2
        out[i] = np.sqrt(square) / radii[cell[i]] - 1
        for b in range(bands):
            if not attributes[i, 2 * bands + b]:
                out[i] = max(out[i], limits[0, b] - attributes[i, b], attributes[i, b] - limits[1, b])
