"""Results as arrays, in the shape of `Estimates.columns`."""

from collections.abc import Sequence
from itertools import chain, groupby
from typing import Any

import numpy as np

from streampz.estimates import QUANTILE_LEVELS, SUMMARIES
from streampz.nulls import NEGATIVE_IS_NULL
from streampz.stream import wire
from streampz.stream.tail import Result


def to_columns(results: Sequence[Result]) -> dict[str, np.ndarray]:
    """Join results that have the same fields. Nulls go back to NaN, or to -1 for `cell` and `template`."""
    points = results[0]["grid"][0][2] if "grid" in results[0] else 0
    widths = {"quantiles": len(QUANTILE_LEVELS), "pdf": int(points)}
    columns = {}
    for name in results[0]:
        parts: list[np.ndarray] = []
        for kind, run in groupby((result[name] for result in results), type):
            pieces = list(run)
            parts += (
                [_array(name, list(chain(*pieces)), widths.get(name))] if kind is list else map(np.ma.getdata, pieces)
            )
        columns[name] = wire.join(parts)
    return columns


def _array(name: str, values: list[Any], width: int | None) -> np.ndarray:
    if width:
        return np.array([[None] * width if row is None else row for row in values], np.float32)
    if name in SUMMARIES:
        return np.array(values, np.float32)
    if name in (*NEGATIVE_IS_NULL, "flags"):
        return np.array([-1 if value is None else value for value in values], np.int32)
    return np.array(values, object if name.endswith("id") or name == "model" else float)
