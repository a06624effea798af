"""Scores in bins of magnitude or redshift."""

from typing import Any, NamedTuple

import numpy as np

from streampz.evaluation import weighted
from streampz.evaluation.metrics import Outcomes, standard_errors, summarise
from streampz.kernels.buffers import Array

MOST_BINS = 10
WIDTHS = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.25, 0.5, 1, 2, 5, 10])


class Bin(NamedTuple):
    low: float
    high: float
    rows: Array  # a mask of the galaxies with low <= value < high


def round_edges(values: Array, like: Array) -> list[float]:
    """Round numbers across the bulk of `like`. The end bins stretch to hold all of `values`."""
    low, high = np.percentile(like[np.isfinite(like)], [1, 99])
    width = WIDTHS[min(np.searchsorted(WIDTHS, (high - low) / MOST_BINS), len(WIDTHS) - 1)]

    def steps_below(value: float) -> int:
        nearest = round(value / width)
        return nearest - int(round(nearest * width, 2) > value)  # floor(0.3 / 0.1) would be 2

    least, first, last, most = (steps_below(float(value)) for value in (values.min(), low, high, values.max()))
    steps = [min(least, first), *range(first + 1, last + 1), max(most, last) + 1]
    return [round(float(step * width), 2) for step in steps]


def occupied_bins(values: Array, like: Array | None = None) -> list[Bin]:
    """Those made with the same `like` share their inner edges."""
    known = np.isfinite(values)
    if not known.any():
        return []
    edges = round_edges(values[known], values if like is None else like)
    index = np.where(known, np.digitize(values, edges[1:-1]), -1)
    return [Bin(edges[k], edges[k + 1], index == k) for k in np.unique(index[known])]


def breakdown(outcomes: Outcomes, values: Array, like: Array | None = None) -> list[dict[str, Any]]:
    """The scores of each occupied bin. Galaxies with no value come last, with no limits."""
    scored = []
    for low, high, rows in occupied_bins(values, like):
        inside = outcomes.select(rows)
        median = weighted.median(values[rows], inside.weight)
        scored.append({"low": low, "high": high, "median": median} | with_errors(inside))
    if (unknown := ~np.isfinite(values)).any():
        scored.append(dict.fromkeys(("low", "high", "median")) | with_errors(outcomes.select(unknown)))
    return scored


def with_errors(outcomes: Outcomes) -> dict[str, Any]:
    return {**summarise(outcomes), "errors": standard_errors(outcomes)}
