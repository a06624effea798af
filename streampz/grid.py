"""The redshifts at which PDFs are given."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streampz.errors import InputError
from streampz.kernels.buffers import pad, padded

MAX_REDSHIFT = 20
MIN_POINTS, MAX_POINTS = 16, 4096
ROUNDING = 1e-9  # redshifts this near are the same


class Nodes(NamedTuple):
    """A grid as kernels take it.

    The arrays are (grid.width,) float32, and zero past the last point.
    """

    z: np.ndarray
    weights: np.ndarray  # of the trapezoid rule
    inside: np.ndarray  # ones
    points: int
    step: float


@dataclass(frozen=True)
class Grid:
    """Evenly spaced redshifts. A PDF is linear between them, and zero outside."""

    z_min: float
    z_max: float
    points: int

    def __post_init__(self) -> None:
        if not (0 <= self.z_min < self.z_max <= MAX_REDSHIFT and MIN_POINTS <= self.points <= MAX_POINTS):
            raise InputError(
                f"the grid {self.z_min},{self.z_max},{self.points} needs 0 <= ZMIN < ZMAX <= {MAX_REDSHIFT} "
                f"and {MIN_POINTS} to {MAX_POINTS} points"
            )

    @cached_property
    def z(self) -> np.ndarray:
        z = np.linspace(self.z_min, self.z_max, self.points)
        z.flags.writeable = False
        return z

    @property
    def step(self) -> float:
        return (self.z_max - self.z_min) / (self.points - 1)

    @property
    def width(self) -> int:
        """A PDF's length inside the model: whole lanes, with a zero or more past the last point."""
        return padded(self.points + 1)

    @cached_property
    def nodes(self) -> Nodes:
        weights = np.r_[0.5, np.ones(self.points - 2), 0.5] * self.step
        rows = self.widen(np.stack([self.z, weights, np.ones(self.points)]))
        rows.flags.writeable = False
        z, weights, inside = rows
        return Nodes(z, weights, inside, self.points, self.step)

    def widen(self, values: np.ndarray) -> np.ndarray:
        """(..., points) as (..., width) float32."""
        return pad(values, self.width)

    def resampling(self, other: np.ndarray) -> np.ndarray:
        """The matrix, (len(other), points), that takes PDFs from another even grid to this one.

        From a grid as coarse or coarser it interpolates. From a finer one that could miss a whole
        peak, so each of its points' probability is shared between the two neighbours here.
        """
        other_step = other[1] - other[0]
        distance = np.abs(other[:, None] - self.z)
        if self.step < other_step + ROUNDING:
            matrix = (1 - distance / other_step).clip(0) * _within(self.z, other)
        else:
            shares = (1 - distance / self.step).clip(0) * _within(other, self.z)[:, None]
            matrix = shares * trapezoid_weights(other)[:, None] / trapezoid_weights(self.z)
        return matrix.astype(np.float32)

    def __array__(self, dtype: None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.z, dtype, copy=copy)


def trapezoid_weights(z: np.ndarray) -> np.ndarray:
    return np.convolve(np.diff(z), [0.5, 0.5])


def _within(z: np.ndarray, grid: np.ndarray) -> np.ndarray:
    return (z > grid[0] - ROUNDING) & (z < grid[-1] + ROUNDING)
