"""Fitting p_outlier out of bag: section 6's naive Bayes, and its logistic calibration."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from streampz.fields import OUTLIER_LIMIT
from streampz.kernels.buffers import Array
from streampz.model.outliers import TAIL_LOGIT, TERMS, Outliers
from streampz.training.calibration import MAX_FITTED, errors
from streampz.training.sample import FOLDS, TrainingSet

BINS = 12
BINNED_RANGE = 0.002, 0.998  # the quantiles of a feature between which its bins lie
# The coefficients that leave a PDF's tail as its p_outlier.
OWN_TAIL = np.eye(TERMS, dtype=np.float32)[TAIL_LOGIT]


def fit_outliers(
    sample: TrainingSet,
    features: Array,
    results: Array,
    tails: Array,
    extrapolation: Array,
) -> Outliers:
    """Fit to the validation galaxies' `features`, (n_features, n_validation).

    The logistic terms are fitted on scores from tables that did not count the galaxy.
    """
    weight, fold = sample.validation.weight, sample.validation.fold
    is_outlier = errors(results, sample.validation.z) > OUTLIER_LIMIT
    low, high = np.quantile(features[:, :MAX_FITTED], BINNED_RANGE, axis=1)
    low, per_unit = np.array([low, BINS / np.maximum(high - low, 1e-6)], np.float32)
    bins = ((features - low[:, None]) * per_unit[:, None]).clip(0, BINS - 1).astype(int)
    first_bin = (fold * 2 + is_outlier) * BINS
    by_fold = np.array([np.bincount(first_bin + row, weight, FOLDS * 2 * BINS) for row in bins])
    by_fold = by_fold.reshape(len(features), FOLDS, 2, BINS)
    counts = by_fold.sum(1)

    terms = []
    for k in range(FOLDS):
        unseen = Outliers(low, per_unit, _log_ratios(counts - by_fold[:, k]), OWN_TAIL, BINS)
        terms.append(unseen.classify(features, results, tails, extrapolation))
    coefficients = _regress(np.choose(fold, terms).astype(float), is_outlier, weight)
    return Outliers(low, per_unit, _log_ratios(counts), coefficients, BINS)


def _log_ratios(counts: Array) -> Array:
    """log P(bin given outlier) / P(bin given inlier), from `counts`, (n_features, 2, BINS)."""
    both = counts.sum(1, keepdims=True) + 0.5
    smoothed = counts + BINS * both / both.sum(2, keepdims=True)  # a rare class is like all
    inliers, outliers = np.log(smoothed / smoothed.sum(2, keepdims=True)).swapaxes(0, 1)
    return (outliers - inliers).astype(np.float32)


def _regress(terms: Array, is_outlier: Array, weight: Array) -> Array:
    """Logistic regression on `terms`, (TERMS, n_validation), with a prior about OWN_TAIL."""

    def loss_and_gradient(coefficients: Array) -> tuple[float, Array]:
        logits = coefficients @ terms
        departure = coefficients - OWN_TAIL
        loss = departure @ departure - weight @ log_expit(np.where(is_outlier, logits, -logits))
        return loss, 2 * departure + terms @ (weight * (expit(logits) - is_outlier))

    return minimize(loss_and_gradient, OWN_TAIL, jac=True, method="L-BFGS-B").x.astype(np.float32)
