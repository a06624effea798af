"""Calibrating PDFs' widths and outlier probabilities, out of bag."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_expit

from streampz.fields import NULL_RECORD, OUTLIER_LIMIT
from streampz.grid import Grid
from streampz.kernels.buffers import Array
from streampz.model.ensemble import Tuning
from streampz.model.outliers import TAIL_LOGIT, TERMS, Outliers
from streampz.model.sharpening import normalise, sharpen
from streampz.model.summaries import Thresholds, summarise
from streampz.training.members.pooling import gaussian_taps
from streampz.training.sample import FOLDS, TrainingSet, thinned

POWERS = (0.2, 3.0)
STRENGTH = 30  # galaxies' worth of a power of 1
TILT_WIDTH, TILT_STRENGTH = 0.004, 50  # over 1 + z; galaxies' worth of no tilt
MAX_FITTED = 8000
BINS = 12
OWN_TAIL = np.eye(TERMS, dtype=np.float32)[TAIL_LOGIT]  # the coefficients that leave a PDF's tail as its p_outlier


def tune(sample: TrainingSet, pdfs: Array, follow_nz: bool = False) -> Tuning:
    """Fit the power that makes the validation PDFs as wide as their errors, then the tilt, and apply both in place."""
    grid, validation = sample.grid, sample.validation
    pattern, observed = validation.inputs.pattern, validation.observed
    powers, tilt = np.ones(len(sample.bands.names) + 2, np.float32), None

    def loss(log_power: float, rows: Array) -> float:
        trial = pdfs[rows]
        sharpen(trial, grid, np.full(len(rows), np.exp(log_power), np.float32))
        return sample.loss(trial, rows)

    for kind in np.unique(pattern):
        rows = thinned(np.flatnonzero(pattern == kind), MAX_FITTED)
        best = minimize_scalar(loss, bounds=np.log(POWERS), args=(rows,), options={"xatol": 0.02}).x
        powers[kind] = np.exp(best * len(rows) / (len(rows) + STRENGTH))
    sharpen(pdfs, grid, powers[pattern])
    if follow_nz:
        fold, z, weight = validation.group % FOLDS, validation.z, validation.weight
        parts = [np.flatnonzero(fold[observed] == k) for k in range(FOLDS)]
        true = [histogram(z[rows], weight[rows], grid) for rows in parts]
        predicted = [grid.nodes.weights * (weight[rows] @ pdfs[rows]) for rows in parts]
        counts = np.stack([true, predicted], axis=1)
        tilt = fit_tilt(counts.sum(0), grid)
        pdfs *= np.array([fit_tilt(counts.sum(0) - own, grid) for own in counts])[fold]  # no galaxy tilts its own PDF
        normalise(pdfs, grid)
    return replace(untuned(sample, pdfs), powers=powers, tilt=tilt)


def untuned(sample: TrainingSet, pdfs: Array) -> Tuning:
    """The tuning that leaves these validation PDFs as they are, with the window of their zConf."""
    validation, observed = sample.validation, sample.validation.observed
    results, _ = summaries(pdfs[observed], sample.grid, sigma=0.0)
    scatter = errors(results, validation.z[observed])
    sigma = np.quantile(scatter, 0.68, weights=validation.weight[observed], method="inverted_cdf")
    return Tuning(np.ones(len(sample.bands.names) + 2, np.float32), float(sigma))


def summaries(pdfs: Array, grid: Grid, sigma: float) -> tuple[Array, Array]:
    """The PDFs' results so far, and their tails."""
    results = NULL_RECORD.repeat(len(pdfs))
    return results, summarise(pdfs, grid, sigma, Thresholds(), results)


def histogram(z: Array, weight: Array, grid: Grid) -> Array:
    """Each redshift is shared between the grid points on either side."""
    part, left = np.modf((z - grid.z_min) / grid.step)
    return np.bincount(np.r_[left, left + 1].astype(int), np.r_[weight * (1 - part), weight * part], grid.width)


def fit_tilt(counts: Array, grid: Grid) -> Array:
    """True over predicted `counts`, (2, grid.width), smoothed and pulled towards 1 where they are few."""
    taps = gaussian_taps(grid, TILT_WIDTH)
    windows = sliding_window_view(np.pad(counts, [(0, 0), (len(taps) // 2,) * 2]), len(taps), axis=1)
    true, predicted = np.einsum("cjk,kj->cj", windows, taps / (taps.max(0) + 1e-30))
    return (grid.nodes.inside * (true + TILT_STRENGTH) / (predicted + TILT_STRENGTH)).astype(np.float32)


def errors(results: Array, z: Array) -> Array:
    return np.abs(results["z_mode"] - z) / (1 + z)


def fit_outliers(sample: TrainingSet, features: Array, results: Array, tails: Array, extrapolation: Array) -> Outliers:
    """The logistic terms are fitted on scores from tables that did not count the galaxy."""
    outlier = errors(results, sample.validation.z) > OUTLIER_LIMIT
    weights = sample.validation.weight
    low, high = np.quantile(features[:, :MAX_FITTED], [0.002, 0.998], axis=1)
    low, per_unit = np.array([low, BINS / np.maximum(high - low, 1e-6)], np.float32)
    bins = ((features - low[:, None]) * per_unit[:, None]).clip(0, BINS - 1).astype(int)
    fold = sample.validation.group % FOLDS
    keys = (fold * 2 + outlier) * BINS
    counts = np.array([np.bincount(keys + row, weights, FOLDS * 2 * BINS) for row in bins]).reshape(-1, FOLDS, 2, BINS)

    def tables(counts: Array) -> Outliers:
        both = counts.sum(1, keepdims=True) + 0.5
        smoothed = counts + BINS * both / both.sum(2, keepdims=True)  # a rare class is taken to be like all
        inliers, outliers = np.log(smoothed / smoothed.sum(2, keepdims=True)).swapaxes(0, 1)
        return Outliers(low, per_unit, (outliers - inliers).astype(np.float32), OWN_TAIL, BINS)

    unseen = (tables(counts.sum(1) - counts[:, k]) for k in range(FOLDS))
    terms = np.choose(fold, [own.classify(features, results, tails, extrapolation) for own in unseen]).astype(float)

    def loss(coefficients: Array) -> tuple[float, Array]:
        logits, away = coefficients @ terms, coefficients - OWN_TAIL
        value = away @ away - weights @ log_expit(np.where(outlier, logits, -logits))
        return value, 2 * away + terms @ (weights * (expit(logits) - outlier))

    coefficients = minimize(loss, OWN_TAIL, jac=True, method="L-BFGS-B").x
    return tables(counts.sum(1))._replace(coefficients=coefficients.astype(np.float32))
