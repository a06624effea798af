"""Scores in bins of magnitude or redshift."""

from itertools import pairwise
from typing import Any

import numpy as np

from streampz.evaluation.metrics import Array, Outcomes, summarise

MOST_BINS = 8
WIDTHS = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.25, 0.5, 1, 2, 5, 10])


def round_edges(values: Array) -> Array:
    """Edges at round numbers. The end bins stretch to hold the rare extremes."""
    low, high = np.percentile(values, [1, 99])
    width = WIDTHS[min(np.searchsorted(WIDTHS, (high - low) / MOST_BINS), len(WIDTHS) - 1)]
    steps = np.floor(np.array([values.min(), low, high, values.max()], np.float64) / width)
    return np.round(np.r_[steps[0], np.arange(steps[1], steps[2]) + 1, steps[3] + 1] * width, 2)


def breakdown(outcomes: Outcomes, values: Array) -> list[dict[str, Any]]:
    """The scores of each occupied bin, low <= value < high. Galaxies with no value come last, with no limits."""
    known = np.isfinite(values)
    groups: list[tuple[dict[str, float | None], Array]] = []
    if known.any():
        edges = round_edges(values[known])
        bins = np.where(known, np.digitize(values, edges[1:-1]), -1)
        for k, (low, high) in enumerate(pairwise(edges.tolist())):
            groups.append(({"low": low, "high": high}, bins == k))
    groups.append(({"low": None, "high": None}, ~known))
    return [
        limits
        | {"median": float(np.median(values[rows])) if known[rows].any() else None}
        | summarise(outcomes.select(rows))
        for limits, rows in groups
        if rows.any()
    ]
