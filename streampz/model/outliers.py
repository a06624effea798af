"""Section 6: naive Bayes on the members' shapes and the photometry, made a probability."""

import math
from typing import NamedTuple

import numpy as np

from streampz.kernels.buffers import Array
from streampz.kernels.compiling import gil_kernel, kernel
from streampz.kernels.maths import clamp
from streampz.model.inputs import MAGNITUDE
from streampz.model.summaries import SHAPE_MEAN, SHAPE_MODE, SHAPES

# The terms of the logistic calibration. Naive Bayes counts correlated features many times
# over, so it is just one.
CONSTANT, TAIL_LOGIT, BAYES_SCORE, LOG_WIDTH, CONFIDENCE, DEPTH_INSIDE = range(6)
TERMS = 6


class Outliers(NamedTuple):
    lowest: Array  # (n_features,): where each feature's first bin starts
    bins_per_unit: Array  # (n_features,)
    log_ratios: Array  # (n_features, bins): log P(bin | outlier) / P(bin | inlier)
    coefficients: Array  # (TERMS,)
    bins: int = 12
    least_tail: float = 1e-4  # keeps the tail's logit finite
    score_unit: float = 10.0  # brings the naive Bayes score to the size of the other terms

    def classify(
        self,
        features: Array,
        results: Array,
        tails: Array,
        extrapolation: Array,
    ) -> Array:
        """Write p_outlier into `results`, and give the terms that made it, (TERMS, n_galaxies)."""
        terms = np.empty((TERMS, len(results)), np.float32)
        _classify(self, features, results, tails, extrapolation, terms)
        return terms


def count_features(members: int, bands: int) -> int:
    """Six a member and two a pair (the paper's 24, for three), magnitudes and colours."""
    return members * (SHAPES + members - 1) + 2 * bands - 1


def features(shapes: Array, attributes: Array) -> Array:
    """(n_features, n_galaxies), from the members' `shapes`."""
    out = np.empty((count_features(len(shapes), attributes.shape[-1]), len(attributes)), np.float32)
    _features(shapes, attributes, out)
    return out


@gil_kernel
def _features(shapes: Array, attributes: Array, out: Array) -> None:
    """Each member's shapes and distances from those before it; then colours and magnitudes."""
    row, galaxies = 0, range(len(attributes))
    for k in range(len(shapes)):
        for shape in range(SHAPES):
            for i in galaxies:
                out[row, i] = shapes[k, shape, i]
            row += 1
        for other in range(k):
            for shape in SHAPE_MEAN, SHAPE_MODE:
                for i in galaxies:
                    out[row, i] = math.sqrt(abs(shapes[k, shape, i] - shapes[other, shape, i]))
                row += 1
    for b in range(attributes.shape[-1]):
        for i in galaxies:
            out[row, i] = attributes[i, MAGNITUDE, b]
            if b:
                out[row - 1, i] = attributes[i, MAGNITUDE, b - 1] - attributes[i, MAGNITUDE, b]
        row += 2


@kernel
def _classify(
    fit: Outliers,
    features: Array,
    results: Array,
    tails: Array,
    extrapolation: Array,
    terms: Array,
) -> None:
    """Eqs. 28 and 29's log-likelihood ratio, the other terms, and their logistic regression."""
    score, last_bin = terms[BAYES_SCORE], np.float32(fit.bins - 1)
    score[:] = 0
    for k in range(len(features)):
        lowest, scale = fit.lowest[k], fit.bins_per_unit[k]
        for i in range(len(score)):
            score[i] += fit.log_ratios[k, np.uint32(clamp((features[k, i] - lowest) * scale, last_bin))]
    least, one = np.float32(fit.least_tail), np.float32(1)
    for i, result in enumerate(results):
        score[i] /= fit.score_unit
        terms[CONSTANT, i] = 1
        terms[TAIL_LOGIT, i] = math.log((tails[i] + least) / (one - tails[i] + least))
        terms[LOG_WIDTH, i] = math.log(result.z_std / (one + result.z_mode))
        terms[CONFIDENCE, i] = result.z_conf
        terms[DEPTH_INSIDE, i] = min(extrapolation[i], 0)
        logit = np.float32(0)
        for k in range(TERMS):
            logit += terms[k, i] * fit.coefficients[k]
        result.p_outlier = 1 / (1 + math.exp(-logit))
