"""Calibrating PDFs' widths and outlier probabilities, out of bag."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_expit

from streampz import outliers
from streampz.ensemble import Tuning
from streampz.grid import Grid
from streampz.lanes import Array
from streampz.outliers import BINS, TERMS, Outliers
from streampz.summaries import MODE, OUTLIER_WINDOW, normalise, sharpen, summarise
from streampz.training.pooling import gaussian_taps
from streampz.training.sample import Sample

POWERS = (0.2, 3.0)
STRENGTH = 30  # galaxies' worth of a power of 1
TILT_WIDTH, TILT_STRENGTH = 0.004, 50  # over 1 + z; galaxies' worth of no tilt
MAX_FITTED = 8000
FOLDS = 5
MASKED_WEIGHT = 0.2  # of a probe short of bands, in the outlier tables
OWN_TAIL = np.eye(TERMS, dtype=np.float32)[1]  # the coefficients that leave a PDF's tail as its p_outlier


def tune(sample: Sample, pdfs: Array, follow_nz: bool = False) -> Tuning:
    """Fit the power that makes the probes' PDFs as wide as their errors, then the tilt, and apply both in place."""
    grid, gap, z, natural = sample.grid, sample.probes.gap, sample.probe_z, slice(sample.natural)
    powers, tilt = np.ones(len(sample.order) + 2, np.float32), grid.rows[2]

    def loss(log_power: float, rows: Array) -> float:
        trial = pdfs[rows]
        sharpen(trial, grid, np.full(len(rows), np.exp(log_power), np.float32))
        return sample.loss(trial, z[rows])

    for kind in np.unique(gap):
        rows = np.flatnonzero(gap == kind)[:MAX_FITTED]
        best = minimize_scalar(loss, bounds=np.log(POWERS), args=(rows,), options={"xatol": 0.02}).x
        powers[kind] = np.exp(best * len(rows) / (len(rows) + STRENGTH))
    sharpen(pdfs, grid, powers[gap])
    if follow_nz:
        fold = sample.probe_rows % FOLDS
        parts = [np.flatnonzero(fold[natural] == k) for k in range(FOLDS)]
        counts = np.array([[histogram(z[rows], grid), grid.rows[1] * pdfs[rows].sum(0)] for rows in parts])
        tilt = fit_tilt(counts.sum(0), grid)
        pdfs *= np.array([fit_tilt(counts.sum(0) - own, grid) for own in counts])[fold]  # no galaxy tilts its own PDF
        normalise(pdfs, grid)
    return Tuning(powers, tilt, float(np.quantile(errors(summarise(pdfs[natural], grid, 0.0), z[natural]), 0.68)))


def histogram(z: Array, grid: Grid) -> Array:
    """Each redshift is shared between the grid points on either side."""
    part, left = np.modf((z - grid.z_min) / grid.step)
    return np.bincount(np.r_[left, left + 1].astype(int), np.r_[1 - part, part], grid.width)


def fit_tilt(counts: Array, grid: Grid) -> Array:
    """True over predicted `counts`, (2, grid.width), smoothed and pulled towards 1 where they are few."""
    taps = gaussian_taps(grid, TILT_WIDTH)
    windows = sliding_window_view(np.pad(counts, [(0, 0), (len(taps) // 2,) * 2]), len(taps), axis=1)
    true, predicted = np.einsum("cjk,kj->cj", windows, taps / (taps.max(0) + 1e-30))
    return (grid.rows[2] * (true + TILT_STRENGTH) / (predicted + TILT_STRENGTH)).astype(np.float32)


def errors(summaries: Array, z: Array) -> Array:
    return np.abs(summaries[MODE] - z) / (1 + z)


def fit_outliers(sample: Sample, features: Array, summaries: Array, beyond: Array) -> tuple[Outliers, Array]:
    """The classifier, and the probes' probabilities from tables that did not count them."""
    outlier = errors(summaries, sample.probe_z) > OUTLIER_WINDOW
    weights = np.where(np.arange(len(outlier)) < sample.natural, 1, MASKED_WEIGHT)
    low, high = np.quantile(features[:, :MAX_FITTED], [0.002, 0.998], axis=1)
    scales = np.array([low, BINS / np.maximum(high - low, 1e-6)], np.float32)
    bins = ((features - scales[0, :, None]) * scales[1, :, None]).clip(0, BINS - 1).astype(int)
    fold = sample.probe_rows % FOLDS
    keys = (fold * 2 + outlier) * BINS
    counts = np.array([np.bincount(keys + row, weights, FOLDS * 2 * BINS) for row in bins]).reshape(-1, FOLDS, 2, BINS)

    def tables(counts: Array) -> Outliers:
        both = counts.sum(1, keepdims=True) + 0.5
        smoothed = counts + BINS * both / both.sum(2, keepdims=True)  # a rare class is taken to be like all
        logs = np.log(smoothed / smoothed.sum(2, keepdims=True))
        return Outliers(scales, (logs[:, 1] - logs[:, 0]).astype(np.float32), OWN_TAIL)

    scores = np.array([tables(counts.sum(1) - counts[:, k]).score(features) for k in range(FOLDS)])
    terms = outliers.terms(np.choose(fold, scores), summaries, beyond).astype(float)

    def loss(coefficients: Array) -> tuple[float, Array]:
        logits, away = coefficients @ terms, coefficients - OWN_TAIL
        value = away @ away - weights @ log_expit(np.where(outlier, logits, -logits))
        return value, 2 * away + terms @ (weights * (expit(logits) - outlier))

    coefficients = minimize(loss, OWN_TAIL, jac=True, method="L-BFGS-B").x
    fitted = Outliers(scales, tables(counts.sum(1)).log_ratios, coefficients.astype(np.float32))
    return fitted, expit(coefficients @ terms)
