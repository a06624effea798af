"""Fitting a model's training set to its target: the target's zero points and depths, and where its galaxies lie."""

import numpy as np

from streampz.kernels.buffers import Array
from streampz.kernels.som import cluster, nearest
from streampz.model.inputs import MAGNITUDE
from streampz.training.examples import Examples, resample

CELLS, MAPS, MOST_MAPPED = 200, 3, 20_000
MAGNITUDE_WEIGHT, BLUEST_WEIGHT, MOST_COLOURS = 0.35, 0.6, 8  # in the distances between galaxies
SIMULATED_WORTH = 250  # the whole simulation counts as this many spectra, and gives way where those are more
SLICE_WIDTH = 0.1  # in log(1 + z): the slices in which the simulator's counts are held against the spectra's
FEWEST_SIMULATED = 30  # in a cell, for its redshifts to be compared
DOUBT = 2  # spectra that are added to both counts
REACHING = 10  # the spectra speak for a magnitude if this many are fainter
EVENNESS = 0.3  # weights are this power of what would make the examples just like the target
UNTARGETED = 0.3  # with no target, the share of the expected galaxies that is like the simulated ones


def at_depth(spectra: Examples, depth_ratios: Array, rng: np.random.Generator) -> Examples:
    """The spectra with errors `depth_ratios` times their own. The more those differ, the less their pattern is kept."""
    return spectra.with_errors(spectra.err_njy * depth_ratios ** rng.normal(1, 0.5, depth_ratios.shape), rng)


def places(attributes: Array, order: Array, reference: int) -> Array:
    """A magnitude and colours, (n, n_features). Of many bands, only some evenly spread ones are taken."""
    magnitudes = attributes[:, MAGNITUDE]
    bands = order[np.unique(np.linspace(0, len(order) - 1, MOST_COLOURS + 1).round().astype(int))]
    colours = np.diff(magnitudes[:, bands])
    colours[:, 0] *= BLUEST_WEIGHT
    return np.ascontiguousarray(np.c_[MAGNITUDE_WEIGHT * (magnitudes[:, reference] - 22), colours], np.float32)


def weigh(
    spectra: Array, weight: Array, simulated: Array, target: Array | None, z: Array, rng: np.random.Generator
) -> Array:
    """Weights for the spectra and then the simulated galaxies, all given by their `places` and their redshifts `z`.

    In each cell of a map, simulated galaxies make up for a lack of spectra, and both lean towards the target.
    """
    mapped = np.vstack(
        [
            own[resample(np.ones(len(own)), MOST_MAPPED // 2, rng)]
            for own in (spectra, simulated, target)
            if own is not None and len(own)
        ]
    )
    fainter = len(spectra) - np.searchsorted(np.sort(spectra[:, 0]), simulated[:, 0])
    reached = np.minimum(fainter / REACHING, 1)
    total = np.zeros(len(spectra) + len(simulated))
    for _ in range(MAPS):
        centres = cluster(mapped, CELLS, rng)
        real_cell, simulated_cell = nearest(spectra, centres), nearest(simulated, centres)
        real = np.bincount(real_cell, weight, len(centres))
        belief = _borne_out(real_cell, simulated_cell, z, len(centres)) ** reached
        count = np.bincount(simulated_cell, belief, len(centres)) + 1e-9
        worth = SIMULATED_WORTH * count / max(belief.sum(), 1)
        fill = worth * np.exp(-np.bincount(real_cell, minlength=len(centres)) / worth)
        if target is None:
            wanted = (1 - UNTARGETED) * real + UNTARGETED * real.sum() * count / count.sum()
        else:
            wanted = real.sum() * (np.bincount(nearest(target, centres), minlength=len(centres)) + 1) / len(target)
        lean = ((wanted + 1) / (real + fill + 1)) ** EVENNESS
        total += np.r_[weight * lean[real_cell], belief * (lean * fill / count)[simulated_cell]]
    return total / total[: len(spectra)].mean()


def _borne_out(real_cell: Array, simulated_cell: Array, z: Array, cells: int) -> Array:
    """For each simulated galaxy, the spectra at about its redshift over those that the simulator expects there.

    The expectation is for the spectra's own cells, so their selection by colour and magnitude does not count.
    """
    slices = (np.log1p(z) / SLICE_WIDTH).astype(int)
    real_slice, simulated_slice = np.split(slices, [len(real_cell)])
    counts = np.zeros((cells, slices.max() + 1))
    np.add.at(counts, (simulated_cell, simulated_slice), 1)
    in_cell = counts.sum(1)
    compared = in_cell[real_cell] >= FEWEST_SIMULATED
    expected = (np.bincount(real_cell[compared], minlength=cells) / in_cell.clip(1)) @ counts
    found = np.bincount(real_slice[compared], minlength=len(expected))
    return ((found + DOUBT) / (expected + DOUBT))[simulated_slice]
