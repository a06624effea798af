"""Statistics of weighted galaxies. A weight of 2 counts as the galaxy listed twice, and None as all alike."""

import numpy as np
from numpy.typing import ArrayLike

from streampz.kernels.buffers import Array

Weight = Array | None

FEWEST = 20  # galaxies, below which a standard error is no guide


def of_rows(weight: Weight, rows: Array | slice) -> Weight:
    return None if weight is None else weight[rows]


def or_ones(weight: Weight, count: int) -> Array:
    return np.ones(count) if weight is None else weight


def mean(values: Array, weight: Weight) -> float:
    return float(np.average(np.asarray(values, np.float64), weights=weight))


def std(values: Array, weight: Weight) -> float:
    return float(np.sqrt(mean(np.square(values - mean(values, weight)), weight)))


def mean_error(values: Array, weight: Weight) -> float:
    return std(values, weight) / effective_count(weight, len(values)) ** 0.5


def quantiles(values: Array, levels: ArrayLike, weight: Weight) -> Array:
    """Where a level falls between two galaxies, it is their mean, as with the usual median."""
    levels = np.asarray(levels, np.float64)
    if weight is None:
        return np.quantile(values, levels).astype(np.float64)
    from_below = np.quantile(values, levels, weights=weight, method="inverted_cdf")
    from_above = -np.quantile(-values, 1 - levels, weights=weight, method="inverted_cdf")
    return (from_below + from_above).astype(np.float64) / 2


def median(values: Array, weight: Weight) -> float:
    return float(quantiles(values, 0.5, weight))


def median_error(values: Array, weight: Weight) -> float:
    """The share of a sample below the true median is binomial, whatever the values' distribution."""
    spread = min(0.5 / effective_count(weight, len(values)) ** 0.5, 0.5)
    low, high = quantiles(values, [0.5 - spread, 0.5 + spread], weight)
    return float(high - low) / 2


def density(values: Array, weight: Array, bins: int, limits: tuple[float, float]) -> tuple[Array, Array]:
    """A histogram and its edges. Values beyond the limits count in its normalisation."""
    counts, edges = np.histogram(values, bins, limits, weights=weight)
    return counts / (weight.sum() * np.diff(edges)), edges


def effective_count(weight: Weight, count: int) -> float:
    """How many unweighted galaxies would give a mean as precisely (Kish's effective sample size)."""
    return count if weight is None else float(1 / np.square(weight / weight.sum()).sum())


def shares(weight: Weight, order: Array) -> Array:
    """The share of all weight that the first 1, 2, ... galaxies in `order` hold."""
    held = np.cumsum(or_ones(weight, len(order))[order])
    return held / held[-1]
