"""Spectra on one grid of log wavelength, where a redshift is a shift, and their band fluxes."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.integrate import cumulative_trapezoid

from streampz.cosmology import transmission
from streampz.errors import InputError
from streampz.grid import MAX_REDSHIFT
from streampz.kernels.buffers import Array
from streampz.training.curves import VISUAL, Curve

STEP = 0.004  # in log wavelength, and so in log(1 + z)
WAVELENGTHS = 600 * np.exp(STEP * np.arange(1500))  # Angstrom, to 24 microns
REDSHIFTS = np.expm1(STEP * np.arange(int(np.log1p(MAX_REDSHIFT) / STEP) + 2))
DARK = 1e-7  # of the flux at 5,500 Angstrom: the least that a logarithm is taken of
NEAREST = STEP / 2  # the redshift that stands for 0 where a distance is needed
MICRON = 1e4  # Angstrom
BUMPS_FROM, BUMPS_TO = 900, 60_000  # Angstrom
BUMP_WIDTH = 0.7  # in spacings
BROAD_SPACING, NARROW_SPACING, NARROW_HEIGHT = 0.4, 0.07, 0.7  # the spacings are in log wavelength
COLOUR_EDGES = 1400, 2200, 3000, 3700, 4400, 5000, 7000, 10_000, 20_000  # Angstrom


def nearest_rows(z: Array) -> Array:
    """The places in REDSHIFTS that are nearest to `z`."""
    return np.rint(np.log1p(z) / STEP).astype(int)


def _binned(wavelength: Array, value: Array, centres: Array) -> Array:
    """A curve's mean over each step of log wavelength, so that a narrow line keeps its flux."""
    area = cumulative_trapezoid(value, np.log(wavelength.clip(1)), initial=0)
    low, high = (np.interp(centres * np.exp(side * STEP / 2), wavelength, area) for side in (-1, 1))
    return (high - low) / STEP


def resampled(spectrum: Curve) -> Array:
    """A spectrum's f_nu at WAVELENGTHS, as 1 around 5,500 Angstrom."""
    f_nu = _binned(spectrum.wavelength, spectrum.value * spectrum.wavelength**2, WAVELENGTHS)
    return f_nu / mean_between(f_nu, *VISUAL)


def mean_between(spectra: Array, low: float, high: float) -> Array:
    first, last = np.searchsorted(WAVELENGTHS, [low, high])
    return spectra[..., first:last].mean(-1)


def band_fluxes(
    spectra: Array,
    filters: Sequence[Curve],
    rows: int = len(REDSHIFTS),
    absorbed: bool = True,
) -> Array:
    """The f_nu that a photon counter sees of `spectra`, (rows, n_bands, n_spectra).

    The rows are for the first of REDSHIFTS.
    """
    fluxes = np.empty((rows, len(filters), len(spectra)), np.float32)
    shifts = np.arange(rows)[:, None]
    for b, band in enumerate(filters):
        response = _binned(band.wavelength, band.value, WAVELENGTHS)
        if not response.any():
            raise InputError(f"filter {band.name} lies outside the simulated spectra, 0.06 to 24 microns")
        observed = np.flatnonzero(response > 0)
        weights = np.tile(response[observed] / response.sum(), (rows, 1))
        if absorbed:
            weights *= transmission(WAVELENGTHS[observed], REDSHIFTS[shifts])
        # The first columns lie below the spectra.
        matrix = np.zeros((rows, rows + len(WAVELENGTHS)), np.float32)
        matrix[shifts, rows + observed - shifts] = weights
        fluxes[:, b] = matrix[:, rows:] @ spectra.astype(np.float32, copy=False).T
    return fluxes


def between_rows(table: Array, z: Array, *columns: Array | slice) -> Array:
    """A table with a row for each of REDSHIFTS, interpolated at `z`.

    `columns` index its other axes.
    """
    position = np.clip(np.log1p(z) / STEP, 0, len(table) - 1.001)
    row = position.astype(int)
    low, high = table[(row, *columns)], table[(row + 1, *columns)]
    part = np.expand_dims((position - row).astype(np.float32), tuple(range(1, low.ndim)))
    return low + (high - low) * part


def _bumps(spacing: float) -> Array:
    """Gaussians across the spectrum.

    They are twice as wide past a micron, where spectra have fewer features.
    """
    position = np.log(WAVELENGTHS / MICRON)
    position = np.where(position > 0, position / 2, position) / spacing
    first, last = np.log(BUMPS_FROM / MICRON), np.log(BUMPS_TO / MICRON) / 2
    centres = np.arange(first / spacing, last / spacing)
    return np.exp(-0.5 * ((position - centres[:, None]) / BUMP_WIDTH) ** 2)


# Every correction to a spectrum's logarithm, and all scatter about it, is a sum of these.
BASIS = np.vstack([_bumps(BROAD_SPACING), NARROW_HEIGHT * _bumps(NARROW_SPACING)], dtype=np.float32)


def rest_colours(spectra: Array) -> Array:
    """The log of each spectrum's mean between each two COLOUR_EDGES, (n_spectra, 8)."""
    return np.log([mean_between(spectra, *pair) + 0.01 for pair in pairwise(COLOUR_EDGES)]).T
