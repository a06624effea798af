"""Training the flat map of combination cells, and finding where the training set ends on it."""

import numpy as np

from streampz.kernels.buffers import Array
from streampz.kernels.som import Maps, nearest
from streampz.model.cells import CELLS, SIDE, Cells, Extent
from streampz.model.inputs import MAGNITUDE, MISSING
from streampz.training.kohonen import neighbourhoods, organise
from streampz.training.members import features as f
from streampz.training.sample import TrainingSet

MARGIN = 10  # standard deviations past the training set's range, to which features are followed
NARROWEST = 0.5  # the last neighbourhood, in cells
STRENGTH = 3  # galaxies' worth of the mean size in each cell's
INSIDE = 0.998  # the share of a cell's galaxies within its radius; magnitude limits hold as many


def train_cells(sample: TrainingSet) -> Cells:
    """Of the real galaxies alone, where there are any."""
    magnitudes = f.magnitudes(sample) if sample.preset.raw_features else f.magnitude(sample)
    features = magnitudes | f.colours(sample)
    projection = f.project(sample, f.scaled(sample, features), MARGIN)
    inputs = sample.validation.observed_inputs
    points = f.narrow(projection, inputs.flat)

    places = np.column_stack(np.divmod(np.arange(CELLS), SIDE))
    distances = np.linalg.norm(places[:, None] - places, axis=2)
    centres = organise(points, neighbourhoods(distances, NARROWEST), sample.rng("cells"))
    extent = Extent(centres, _radii(points, centres), *_magnitude_limits(inputs.attributes))
    return Cells(projection, Maps.of(centres[None]), extent)


def _radii(points: Array, centres: Array) -> Array:
    cell = nearest(points, centres)
    distance = np.linalg.norm(points - centres[cell], axis=1)
    summed = np.bincount(cell, distance, CELLS) + STRENGTH * distance.mean()
    sizes = summed / (np.bincount(cell, minlength=CELLS) + STRENGTH)
    return (sizes * np.quantile(distance / sizes[cell], INSIDE)).astype(np.float32)


def _magnitude_limits(attributes: Array) -> Array:
    """The brightest and the faintest, (2, n_bands). Both are 0 for a band that no galaxy has."""
    magnitudes = np.where(attributes[:, MISSING] == 1, np.nan, attributes[:, MAGNITUDE])
    magnitudes = np.where(np.isnan(magnitudes).all(0), 0, magnitudes)
    limits = np.nanquantile(magnitudes, [(1 - INSIDE) / 2, (1 + INSIDE) / 2], axis=0)
    return limits.astype(np.float32, order="C")
