"""What a model says of a batch of galaxies."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from streampz import pdf as pdfs

PdfForm = Literal["none", "quantiles", "grid"]

QUANTILE_LEVELS = np.array([0.001, 0.01, 0.025, *np.arange(5, 100, 5) / 100, 0.975, 0.99, 0.999])
SUMMARIES = (
    "z_mode",
    "z_mean",
    "z_median",
    "z_std",
    "z_err68_low",
    "z_err68_high",
    "z_err95_low",
    "z_err95_high",
    "z_conf",
    "p_outlier",
)


@dataclass(frozen=True)
class Estimates:
    """One row a galaxy. Where there is no estimate the floats are NaN, `cell` and `template` -1, and a flag is set."""

    id: np.ndarray
    z_mode: np.ndarray
    z_mean: np.ndarray
    z_median: np.ndarray
    z_std: np.ndarray
    z_err68_low: np.ndarray
    z_err68_high: np.ndarray
    z_err95_low: np.ndarray
    z_err95_high: np.ndarray
    z_conf: np.ndarray
    p_outlier: np.ndarray
    cell: np.ndarray
    template: np.ndarray
    flags: np.ndarray
    model: str
    grid: np.ndarray
    pdf: np.ndarray
    members: Mapping[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.id)

    @cached_property
    def quantiles(self) -> np.ndarray:
        """Redshifts at `QUANTILE_LEVELS`, (n_galaxies, n_levels)."""
        return self.ppf(QUANTILE_LEVELS)

    def cdf(self, z: ArrayLike) -> np.ndarray:
        """The probability below `z`: one redshift for all, or one a galaxy."""
        return pdfs.cdf(self.pdf, self.grid, z)

    def ppf(self, levels: ArrayLike) -> np.ndarray:
        """The redshifts below which each PDF holds `levels`, (n_galaxies, *levels.shape)."""
        return pdfs.quantiles(self.pdf, self.grid, levels)

    def columns(self, pdf: PdfForm = "quantiles") -> dict[str, np.ndarray]:
        """The result fields that vary by galaxy, in their documented order; `model` is one string for all."""
        names = ["id", *SUMMARIES, "cell", "template", "flags"]
        names += {"none": [], "quantiles": ["quantiles"], "grid": ["pdf"]}[pdf]
        return {name: getattr(self, name) for name in names}
