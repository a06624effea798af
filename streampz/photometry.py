"""Fluxes as every model sees them, whatever units and sentinels they arrived in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

AB_ZERO_POINT_NJY = 31.4
MAGNITUDES_PER_LN = 2.5 / np.log(10)


@dataclass(frozen=True)
class Photometry:
    """Fluxes and their errors, (n_galaxies, n_bands) float32.

    A NaN flux was not observed. A band not detected has a flux near zero and a real error.
    A NaN error on a finite flux is unknown, and a model takes the band's depth for it.
    """

    bands: tuple[str, ...]
    flux_njy: np.ndarray
    err_njy: np.ndarray

    @classmethod
    def from_magnitudes(cls, bands: Sequence[str], mag: ArrayLike, mag_err: ArrayLike) -> Self:
        """Convert AB magnitudes. 99 is not detected, and its error may hold the 1-sigma limiting magnitude."""
        mag, mag_err = np.asarray(mag, float), np.asarray(mag_err, float)
        undetected = (mag >= 90) & (mag < 100)
        measured = (mag > 0) & (mag < 90) & (mag_err >= 0) & np.isfinite(mag_err)
        limit = np.where((mag_err > 10) & (mag_err < 40), mag_err, np.nan)
        flux = 10 ** (0.4 * (AB_ZERO_POINT_NJY - np.where(measured, mag, np.nan)))
        err = np.where(undetected, 10 ** (0.4 * (AB_ZERO_POINT_NJY - limit)), flux * mag_err / MAGNITUDES_PER_LN)
        flux[undetected] = 0
        return cls(tuple(bands), flux.astype(np.float32, order="C"), err.astype(np.float32, order="C"))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        flux, err = np.concatenate([p.flux_njy for p in parts]), np.concatenate([p.err_njy for p in parts])
        return cls(parts[0].bands, flux, err)

    def __len__(self) -> int:
        return len(self.flux_njy)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return type(self)(self.bands, self.flux_njy[rows], self.err_njy[rows])


@dataclass(frozen=True)
class Galaxies:
    """Photometry with each galaxy's id and, where it is known, its true redshift."""

    ids: np.ndarray
    photometry: Photometry
    z_spec: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return type(self)(self.ids[rows], self.photometry[rows], None if self.z_spec is None else self.z_spec[rows])
