"""Fitting a training set to its target's depths, and to where the target's galaxies lie."""

import numpy as np
from numpy.random import Generator

from streampz.kernels.buffers import Array
from streampz.kernels.som import cluster, nearest
from streampz.model.inputs import MAGNITUDE
from streampz.training.drawing import resample
from streampz.training.examples import Examples

MAPS, CELLS = 3, 200  # weights are averaged over this many maps, of this many cells
MOST_MAPPED = 10_000  # galaxies of each catalogue that place the cells
# In the distances between galaxies.
MAGNITUDE_WEIGHT, BLUEST_WEIGHT, MOST_COLOURS = 0.35, 0.6, 8
CENTRAL_MAGNITUDE = 22
DEPTH_SCATTER = 0.5  # in the power to which a ratio of depths is raised
# The whole simulation counts as this many spectra, and gives way where those are more.
SIMULATED_WORTH = 250
# The simulator's counts are held against the spectra's in slices of log(1 + z).
SLICE_WIDTH = 0.1
FEWEST_SIMULATED = 30  # in a cell, for its redshifts to be compared
PSEUDOCOUNT = 2  # spectra that are added to both counts
REACHING = 10  # the spectra speak for a magnitude if this many are fainter
EVENNESS = 0.3  # weights are this power of what would make the examples just like the target
UNTARGETED = 0.3  # with no target, the share of the expected galaxies that is like the simulation


def at_depth(spectra: Examples, depth_ratios: Array, rng: Generator) -> Examples:
    """The spectra with errors `depth_ratios` times their own.

    The more those differ, the less their pattern is kept.
    """
    powers = rng.normal(1, DEPTH_SCATTER, depth_ratios.shape)
    return spectra.with_errors(spectra.err_njy * depth_ratios**powers, rng)


def places(attributes: Array, order: Array, reference: int) -> Array:
    """A magnitude and colours, (n, n_features).

    Of many bands, only some evenly spread ones are taken.
    """
    magnitudes = attributes[:, MAGNITUDE]
    spread = np.linspace(0, len(order) - 1, MOST_COLOURS + 1).round().astype(int)
    colours = np.diff(magnitudes[:, order[np.unique(spread)]])
    colours[:, 0] *= BLUEST_WEIGHT
    magnitude = MAGNITUDE_WEIGHT * (magnitudes[:, reference] - CENTRAL_MAGNITUDE)
    return np.ascontiguousarray(np.c_[magnitude, colours], np.float32)


def weigh(
    spectra: Array,
    weight: Array,
    simulated: Array,
    target: Array | None,
    z: Array,
    rng: Generator,
) -> Array:
    """Weights for the spectra and then the simulated galaxies, whose redshifts are `z`.

    Each catalogue is given by its `places`. In each cell of a map, simulated galaxies make up
    for a lack of spectra, and both lean towards the target.
    """
    catalogs = [own for own in (spectra, simulated, target) if own is not None and len(own)]
    mapped = np.vstack([own[resample(np.ones(len(own)), MOST_MAPPED, rng)] for own in catalogs])
    fainter_spectra = len(spectra) - np.searchsorted(np.sort(spectra[:, 0]), simulated[:, 0])
    reached = np.minimum(fainter_spectra / REACHING, 1)
    total = np.zeros(len(spectra) + len(simulated))
    for _ in range(MAPS):
        centres = cluster(mapped, CELLS, rng)
        cells = len(centres)
        real_cell, simulated_cell = nearest(spectra, centres), nearest(simulated, centres)
        belief = _borne_out(real_cell, simulated_cell, z, cells) ** reached

        # From here on, each array has a value for each cell.
        real = np.bincount(real_cell, weight, cells)
        believed = np.bincount(simulated_cell, belief, cells) + 1e-9
        worth = SIMULATED_WORTH * believed / max(belief.sum(), 1)
        filling = worth * np.exp(-np.bincount(real_cell, minlength=cells) / worth)
        if target is None:
            wanted = (1 - UNTARGETED) * real + UNTARGETED * real.sum() * believed / believed.sum()
        else:
            in_target = np.bincount(nearest(target, centres), minlength=cells)
            wanted = real.sum() * (in_target + 1) / len(target)
        real_factor = ((wanted + 1) / (real + filling + 1)) ** EVENNESS
        simulated_factor = real_factor * filling / believed
        total += np.r_[weight * real_factor[real_cell], belief * simulated_factor[simulated_cell]]
    return total / total[: len(spectra)].mean()


def _borne_out(real_cell: Array, simulated_cell: Array, z: Array, cells: int) -> Array:
    """For each simulated galaxy, the spectra found near its redshift over those expected.

    The expectation is for the spectra's own cells, so their selection by colour and magnitude
    does not count.
    """
    slices = (np.log1p(z) / SLICE_WIDTH).astype(int)
    real_slice, simulated_slice = np.split(slices, [len(real_cell)])
    counts = np.zeros((cells, slices.max() + 1))
    np.add.at(counts, (simulated_cell, simulated_slice), 1)
    in_cell = counts.sum(1)
    compared = in_cell[real_cell] >= FEWEST_SIMULATED
    expected = (np.bincount(real_cell[compared], minlength=cells) / in_cell.clip(1)) @ counts
    found = np.bincount(real_slice[compared], minlength=len(expected))
    return ((found + PSEUDOCOUNT) / (expected + PSEUDOCOUNT))[simulated_slice]
