"""The kernel that turns a catalogue's magnitudes or fluxes, in any unit, into fluxes in nJy."""

import math
from typing import NamedTuple

import numpy as np

from streampz.kernels.buffers import Array
from streampz.kernels.compiling import inline, kernel
from streampz.photometry import AB_ZERO_POINT_NJY, FAINTEST_MAGNITUDE, MAGNITUDES_PER_LN

LARGEST_FLUX_NJY = 1e15
LOWEST_FLUX = -1e8  # in the catalogue's own unit; anything lower is a placeholder
UNDETECTED_FROM, UNDETECTED_TO = 90, 100  # magnitudes that mark a non-detection
BRIGHTEST_LIMIT, FAINTEST_LIMIT = 10, 40  # its error is the limiting magnitude if it lies between
ABSENT = -1  # in place of a row


class Conversion(NamedTuple):
    """How `to_flux` makes one band. `value`, `error` and `dust` are rows of its input."""

    value: int = ABSENT
    error: int = ABSENT
    dust: int = ABSENT
    is_magnitude: bool = True
    is_ivar: bool = False
    is_dereddened: bool = False  # then `dust` only tells what the asinh magnitude was before
    scale: float = 1.0  # nJy per unit of flux; for magnitudes, the factor that brings them to AB
    extinction: float = 0.0  # magnitudes per unit of `dust`; 0 if `dust` is a transmission
    softening_njy: float = 0.0  # of asinh magnitudes; 0 for logarithmic ones


def to_flux(
    values: Array,
    rules: Array,
    not_detected: Array,
    not_observed: Array,
) -> tuple[Array, Array]:
    """Fluxes and errors in nJy, (n_galaxies, n_bands), from `values`, (n_columns, n_galaxies).

    Whatever cannot be a measurement becomes "not observed", so one bad cell costs one band of
    one galaxy.
    """
    flux, err = np.empty((2, values.shape[1], len(rules)), np.float32)
    _convert(values, rules, not_detected, not_observed, flux, err)
    return flux, err


@kernel
def _convert(
    values: Array,
    rules: Array,
    not_detected: Array,
    not_observed: Array,
    fluxes: Array,
    errs: Array,
) -> None:
    """Fill `fluxes` and `errs`, (n_galaxies, n_bands).

    Each row of `rules` is a band's Conversion.
    """
    for band in range(len(rules)):
        value_row, error_row, dust_row, is_magnitude, is_ivar, is_dereddened, scale, extinction, softening = rules[band]
        for galaxy in range(values.shape[1]):
            fluxes[galaxy, band] = errs[galaxy, band] = np.nan
            if value_row == ABSENT:
                continue
            value = values[int(value_row), galaxy]
            error = values[int(error_row), galaxy] if error_row != ABSENT else np.nan
            if is_ivar:
                error = 1 / math.sqrt(error) if error > 0 else np.inf
            if _among(value, not_observed):
                continue
            undimming = 1.0
            if dust_row != ABSENT:
                undimming = _undimming(values[int(dust_row), galaxy], extinction)
            undetected = _among(value, not_detected)
            flux, err = (
                _from_magnitude(value, error, undetected) if is_magnitude else _from_flux(value, error, undetected)
            )
            if softening and flux > 0:
                flux, err = _from_asinh(flux, err, softening * undimming if is_dereddened else softening)
            gain = scale if is_dereddened else scale * undimming
            if abs(flux * gain) < LARGEST_FLUX_NJY and not (err < 0 or err * gain >= LARGEST_FLUX_NJY):
                fluxes[galaxy, band], errs[galaxy, band] = flux * gain, err * gain


@inline
def _flux_njy(mag: float) -> float:
    return math.exp((AB_ZERO_POINT_NJY - mag) / MAGNITUDES_PER_LN)


@inline
def _from_magnitude(mag: float, error: float, undetected: bool) -> tuple[float, float]:
    """Flux and error in nJy.

    Magnitudes in the nineties mark a non-detection, whose error may be the limit.
    """
    if undetected or UNDETECTED_FROM <= mag < UNDETECTED_TO:
        return 0.0, _flux_njy(error) if BRIGHTEST_LIMIT < error < FAINTEST_LIMIT else np.nan
    flux = _flux_njy(mag) if 0 < mag < FAINTEST_MAGNITUDE else np.nan
    return flux, flux * error / MAGNITUDES_PER_LN


@inline
def _from_asinh(apparent: float, error: float, softening: float) -> tuple[float, float]:
    """The flux and error of an asinh magnitude (Lupton, Gunn & Szalay 1999).

    They are given as if it were logarithmic. With that flux F, 2b sinh(ln(F / b)) is F - b^2
    / F. Dereddening scales F and b alike.
    """
    excess = (softening / apparent) ** 2
    return apparent * (1 - excess), error * (1 + excess)


@inline
def _undimming(dust: float, extinction: float) -> float:
    """The factor by which dust has dimmed a flux; NaN for a sentinel."""
    if not dust > (-1 if extinction else 0):
        return np.nan
    return math.exp(extinction * dust / MAGNITUDES_PER_LN) if extinction else 1 / dust


@inline
def _from_flux(flux: float, error: float, undetected: bool) -> tuple[float, float]:
    """Flux and error as given. A huge negative flux, or zero with no error, is a placeholder."""
    if undetected:
        return 0.0, error if error > 0 else np.nan
    return np.nan if flux <= LOWEST_FLUX or (flux == 0 and error == 0) else flux, error


@inline
def _among(value: float, sentinels: np.ndarray) -> bool:
    """Compared in single precision, since a catalogue's -99.9 may have been stored in either."""
    found = False
    for sentinel in sentinels:
        found |= np.float32(value) == np.float32(sentinel) or (math.isnan(value) and math.isnan(sentinel))
    return found
