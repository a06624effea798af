"""Calibrating the PDFs' widths (section 3.1) and their stack, out of bag."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import minimize_scalar

from streampz.fields import NULL_RECORD
from streampz.grid import Grid
from streampz.kernels.buffers import Array
from streampz.model.ensemble import Tuning
from streampz.model.inputs import count_patterns
from streampz.model.sharpening import normalise, sharpen
from streampz.model.summaries import Thresholds, summarise
from streampz.sampling import thinned
from streampz.training.members.pooling import gaussian_taps
from streampz.training.sample import FOLDS, TrainingSet

POWERS = (0.2, 3.0)  # the range that is searched
POWER_TOLERANCE = 0.02  # in its logarithm
STRENGTH = 30  # galaxies' worth of a power of 1
TILT_WIDTH, TILT_STRENGTH = 0.004, 50  # over 1 + z; galaxies' worth of no tilt
MAX_FITTED = 8000
ONE_SIGMA = 0.68


def tune(sample: TrainingSet, pdfs: Array, follow_nz: bool = False) -> Tuning:
    """Calibrate the validation `pdfs`, (n_validation, grid.width), in place, and say how."""
    powers = _fit_powers(sample, pdfs)
    sharpen(pdfs, sample.grid, powers[sample.validation.inputs.pattern])
    tilt = _follow_nz(sample, pdfs) if follow_nz else None
    return replace(untuned(sample, pdfs), powers=powers, tilt=tilt)


def untuned(sample: TrainingSet, pdfs: Array) -> Tuning:
    """The tuning that leaves these validation PDFs as they are, with the window of their zConf."""
    validation, observed = sample.validation, sample.validation.observed
    results, _ = summaries(pdfs[observed], sample.grid, sigma=0.0)
    scatter = errors(results, validation.z[observed])
    weight = validation.weight[observed]
    sigma = np.quantile(scatter, ONE_SIGMA, weights=weight, method="inverted_cdf")
    return Tuning(np.ones(count_patterns(len(sample.bands.names)), np.float32), float(sigma))


def _fit_powers(sample: TrainingSet, pdfs: Array) -> Array:
    """For each pattern of missing bands, the power that makes the PDFs as wide as their errors."""
    pattern = sample.validation.inputs.pattern
    powers = np.ones(count_patterns(len(sample.bands.names)), np.float32)

    def loss(log_power: float, rows: Array) -> float:
        trial = pdfs[rows]
        sharpen(trial, sample.grid, np.full(len(rows), np.exp(log_power), np.float32))
        return sample.loss(trial, rows)

    for kind in np.unique(pattern):
        rows = thinned(np.flatnonzero(pattern == kind), MAX_FITTED)
        options = {"xatol": POWER_TOLERANCE}
        log_power = minimize_scalar(loss, bounds=np.log(POWERS), args=(rows,), options=options).x
        powers[kind] = np.exp(log_power * len(rows) / (len(rows) + STRENGTH))
    return powers


def _follow_nz(sample: TrainingSet, pdfs: Array) -> Array:
    """Tilt each fold's `pdfs` in place as the others prescribe, and give the tilt of all."""
    grid, validation = sample.grid, sample.validation
    z, weight, fold = validation.z, validation.weight, validation.fold
    parts = [np.flatnonzero(fold[validation.observed] == k) for k in range(FOLDS)]
    true = [histogram(z[rows], weight[rows], grid) for rows in parts]
    predicted = [grid.nodes.weights * (weight[rows] @ pdfs[rows]) for rows in parts]
    by_fold = np.stack([true, predicted], axis=1)
    counts = by_fold.sum(0)
    pdfs *= np.array([fit_tilt(counts - own, grid) for own in by_fold])[fold]
    normalise(pdfs, grid)
    return fit_tilt(counts, grid)


def summaries(pdfs: Array, grid: Grid, sigma: float) -> tuple[Array, Array]:
    """The PDFs' results so far, and their tails."""
    results = NULL_RECORD.repeat(len(pdfs))
    return results, summarise(pdfs, grid, sigma, Thresholds(), results)


def histogram(z: Array, weight: Array, grid: Grid) -> Array:
    """Each redshift is shared between the grid points on either side."""
    part, left = np.modf((z - grid.z_min) / grid.step)
    points = np.r_[left, left + 1].astype(int)
    return np.bincount(points, np.r_[weight * (1 - part), weight * part], grid.width)


def fit_tilt(counts: Array, grid: Grid) -> Array:
    """True over predicted `counts`, (2, grid.width), smoothed and pulled towards 1."""
    taps = gaussian_taps(grid, TILT_WIDTH)
    reach = len(taps) // 2
    windows = sliding_window_view(np.pad(counts, [(0, 0), (reach, reach)]), len(taps), axis=1)
    true, predicted = np.einsum("cjk,kj->cj", windows, taps / (taps.max(0) + 1e-30))
    tilt = grid.nodes.inside * (true + TILT_STRENGTH) / (predicted + TILT_STRENGTH)
    return tilt.astype(np.float32)


def errors(results: Array, z: Array) -> Array:
    return np.abs(results["z_mode"] - z) / (1 + z)
