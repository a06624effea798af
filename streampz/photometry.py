"""Fluxes as every model sees them, whatever units and sentinels they arrived in."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from streampz._util.ids import join_ids
from streampz.classes import GALAXY
from streampz.convention import Convention
from streampz.kernels.buffers import Array

AB_ZERO_POINT_NJY = 31.4
NJY_PER_MAGGY = 10 ** (0.4 * AB_ZERO_POINT_NJY)
MAGNITUDES_PER_LN = 2.5 / np.log(10)
FAINTEST_MAGNITUDE = 50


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
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        flux = np.concatenate([part.flux_njy for part in parts])
        err = np.concatenate([part.err_njy for part in parts])
        return cls(parts[0].bands, flux, err)

    def __len__(self) -> int:
        return len(self.flux_njy)

    def arrays(self) -> tuple[Array, Array]:
        """The fluxes and errors, laid out for kernels."""
        flux = np.require(self.flux_njy, np.float32, ("C", "W"))
        return flux, np.require(self.err_njy, np.float32, ("C", "W"))

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return type(self)(self.bands, self.flux_njy[rows], self.err_njy[rows])


@dataclass(frozen=True)
class Galaxies:
    """Photometry with each galaxy's id and, if given, its true redshift, weight and class."""

    ids: np.ndarray
    photometry: Photometry
    z_spec: np.ndarray | None = None
    weight: np.ndarray | None = None  # finite, and not negative
    convention: Convention = field(default_factory=Convention)
    classes: np.ndarray | None = None  # of `streampz.classes`

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        parts = [part for part in parts if len(part)] or parts
        ids = join_ids([part.ids for part in parts])
        photometry = Photometry.concatenate([part.photometry for part in parts])
        z_spec = _joined(parts, [part.z_spec for part in parts], absent=np.nan)
        weight = _joined(parts, [part.weight for part in parts], absent=1.0)
        classes = _joined(parts, [part.classes for part in parts], absent=GALAXY)
        return cls(ids, photometry, z_spec, weight, parts[0].convention, classes)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        optional = self.z_spec, self.weight, self.classes
        z_spec, weight, classes = (None if own is None else own[rows] for own in optional)
        return type(self)(self.ids[rows], self.photometry[rows], z_spec, weight, self.convention, classes)

    def columns(self) -> dict[str, np.ndarray]:
        """The ids and fluxes under their native names, which `profiles.extract` reads exactly."""
        columns = {"id": self.ids}
        for index, band in enumerate(self.photometry.bands):
            columns[f"{band}_flux_njy"] = self.photometry.flux_njy[:, index]
            columns[f"{band}_flux_err_njy"] = self.photometry.err_njy[:, index]
        return columns


def _joined(
    parts: Sequence[Galaxies],
    columns: list[np.ndarray | None],
    absent: float,
) -> np.ndarray | None:
    """One optional column of all the parts, with `absent` for those that lack it."""
    if all(column is None for column in columns):
        return None
    filled = [
        np.full(len(part), absent) if column is None else column for part, column in zip(parts, columns, strict=True)
    ]
    return np.concatenate(filled)
