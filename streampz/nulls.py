"""How result columns mark a galaxy with no value. Every output turns these marks into its own nulls."""

import numpy as np

NEGATIVE_IS_NULL = ("cell", "template")


def null_rows(name: str, column: np.ndarray) -> np.ndarray:
    """Which galaxies have no value in a result column."""
    if np.ma.isMaskedArray(column):
        mask = np.ma.getmaskarray(column)
        return mask if mask.ndim == 1 else mask[:, 0]
    if column.dtype.kind == "f":
        return np.isnan(column if column.ndim == 1 else column[:, 0])
    return column < 0 if name in NEGATIVE_IS_NULL else np.zeros(len(column), bool)
