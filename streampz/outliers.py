"""Section 6: naive Bayes on the members' shapes and the photometry, calibrated into a probability."""

import math
from dataclasses import dataclass

import numpy as np

from streampz.lanes import Array, brief, kernel
from streampz.summaries import CONF, MODE, SHAPE_MEAN, SHAPE_MODE, STD, TAIL

BINS = 12
TERMS = 6


@dataclass(frozen=True)
class Outliers:
    scales: Array  # (2, n_features): each feature's lowest value, and bins to its unit
    log_ratios: Array  # (n_features, BINS): log P(bin | outlier) / P(bin | inlier)
    coefficients: Array  # (TERMS,) of the logistic calibration

    def score(self, features: Array) -> Array:
        """Eqs. 28 and 29's log-likelihood ratio."""
        out = np.empty(features.shape[1], np.float32)
        _score(features, self.scales, self.log_ratios, out)
        return out

    def probability(self, features: Array, summaries: Array, beyond: Array) -> Array:
        out = np.empty(len(beyond), np.float32)
        tables, scratch = (self.scales, self.log_ratios, self.coefficients), np.empty((TERMS, len(out)), np.float32)
        _probability(features, summaries, beyond, *tables, scratch, out)
        return out


def features(shapes: Array, attributes: Array) -> Array:
    """(n_features, n_galaxies): six a member and two a pair (the paper's 24, for three), magnitudes and colours."""
    members, each, count = shapes.shape
    bands = attributes.shape[1] // 3
    out = np.empty((members * (each + members - 1) + 2 * bands - 1, count), np.float32)
    _features(shapes, attributes, out)
    return out


def terms(score: Array, summaries: Array, beyond: Array) -> Array:
    """(TERMS, n_galaxies). Naive Bayes counts correlated features many times over, so it is just one term."""
    out = np.empty((TERMS, len(score)), np.float32)
    _terms(score, summaries, beyond, out)
    return out


@brief
def _features(shapes: Array, attributes: Array, out: Array) -> None:
    members, each, count = shapes.shape
    row = 0
    for k in range(members):
        for column in range(each):
            for i in range(count):
                out[row, i] = shapes[k, column, i]
            row += 1
        for other in range(k):
            for column in SHAPE_MEAN, SHAPE_MODE:
                for i in range(count):
                    out[row, i] = math.sqrt(abs(shapes[k, column, i] - shapes[other, column, i]))
                row += 1
    for b in range(attributes.shape[1] // 3):
        for i in range(count):
            out[row + b + b, i] = attributes[i, b]
            if b:
                out[row + b + b - 1, i] = attributes[i, b - 1] - attributes[i, b]


@kernel
def _score(features: Array, scales: Array, log_ratios: Array, out: Array) -> None:
    out[:] = 0
    for k in range(len(features)):
        lowest, scale = scales[0, k], scales[1, k]
        for i in range(len(out)):
            place = min(max((features[k, i] - lowest) * scale, np.float32(0)), np.float32(BINS - 1))
            out[i] += log_ratios[k, np.uint32(place)]


@kernel
def _terms(score: Array, summaries: Array, beyond: Array, out: Array) -> None:
    small, one = np.float32(1e-4), np.float32(1)
    for i in range(len(score)):
        tail = summaries[TAIL, i]
        out[0, i], out[1, i], out[2, i] = 1, math.log((tail + small) / (one - tail + small)), score[i] / 10
        out[3, i] = math.log(summaries[STD, i] / (one + summaries[MODE, i]))
        out[4, i], out[5, i] = summaries[CONF, i], min(beyond[i], 0)


@kernel
def _probability(
    features: Array,
    summaries: Array,
    beyond: Array,
    scales: Array,
    log_ratios: Array,
    coefficients: Array,
    terms: Array,
    out: Array,
) -> None:
    _score(features, scales, log_ratios, out)
    _terms(out, summaries, beyond, terms)
    for i in range(len(out)):
        logit = np.float32(0)
        for k in range(TERMS):
            logit += terms[k, i] * coefficients[k]
        out[i] = 1 / (1 + math.exp(-logit))
