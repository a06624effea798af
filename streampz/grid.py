"""The redshifts at which PDFs are given."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streampz.errors import InputError

MAX_REDSHIFT = 20
MIN_POINTS, MAX_POINTS = 16, 4096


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
