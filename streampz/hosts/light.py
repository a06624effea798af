"""How much of the light at a position is each galaxy's. Transients follow light, so that is the chance of hosting.

Fluxes are in nJy in r, and surface brightnesses in nJy per square arcsecond.
"""

import numpy as np

from streampz.photometry import AB_ZERO_POINT_NJY, MAGNITUDES_PER_LN, Photometry

MIN_AXIS_ARCSEC = 0.5  # Seeing and astrometry blur anything smaller.
# The mean within a half-light radius, in magnitudes per square arcsecond, as of SDSS's main galaxies.
TYPICAL_SURFACE_BRIGHTNESS = 21.0
LOW_SURFACE_BRIGHTNESS = 22.5
APERTURE_ARCSEC = 1.0  # PSF and aperture magnitudes miss the light of galaxies larger than this,
MOST_MISSED = 100  # and of the very largest they hold about one part in this many.
FAINTEST_NJY = 1.0
# The light of all galaxies: 7.47 nW/m^2/sr at 618 nm (Driver et al. 2016). Half is from those fainter than r = 20.4,
# and the slope follows from counts that rise by about 0.35 dex a magnitude there and flatten beyond r = 24.
ALL_GALAXIES = 36.0
HALF_OF_ALL_MAG, DEX_PER_MAG = 20.4, 0.18
LIMIT_PAST_MEDIAN_MAG = 0.86  # where such counts have doubled


def to_njy(magnitude: float) -> float:
    return 10 ** (0.4 * (AB_ZERO_POINT_NJY - magnitude))


def to_magnitudes(flux_njy: np.ndarray) -> np.ndarray:
    """NaN for a flux that is not positive."""
    return AB_ZERO_POINT_NJY - MAGNITUDES_PER_LN * np.log(np.where(flux_njy > 0, flux_njy, np.nan))


def measured_flux(photometry: Photometry) -> np.ndarray:
    """The flux in r, or else in the middle band, or else in the brightest. NaN with no photometry."""
    bands, flux = photometry.bands, photometry.flux_njy
    if not bands:
        return np.full(len(flux), np.nan, np.float32)
    chosen = flux[:, bands.index("r") if "r" in bands else len(bands) // 2].copy()
    lacking = np.isnan(chosen)
    if lacking.any():
        chosen[lacking] = np.fmax.reduce(flux[lacking], axis=1)
    return chosen


def total_flux(measured: np.ndarray, major_arcsec: np.ndarray, minor_arcsec: np.ndarray) -> np.ndarray:
    """The measured flux, raised where it is too little for the galaxy's size. With none, that typical of the size."""
    radius, measured = np.sqrt(major_arcsec * minor_arcsec), np.maximum(measured, FAINTEST_NJY)
    least = 2 * np.pi * to_njy(LOW_SURFACE_BRIGHTNESS) * np.maximum(radius - APERTURE_ARCSEC, 0) ** 2
    typical = 2 * np.pi * to_njy(TYPICAL_SURFACE_BRIGHTNESS) * radius**2
    return np.where(np.isnan(measured), typical, np.maximum(measured, np.minimum(least, MOST_MISSED * measured)))


def surface_brightness(
    flux: np.ndarray, major_arcsec: np.ndarray, minor_arcsec: np.ndarray, ddlr: np.ndarray
) -> np.ndarray:
    """Plummer's (1911) profile, `ddlr` half-light radii out.

    With 6% of its light beyond 4 radii, it lies between a disc's and an elliptical's, and allows for a wrong size.
    """
    return flux / (np.pi * major_arcsec * minor_arcsec * (1 + ddlr**2) ** 2)


def depth(flux: np.ndarray) -> float:
    """The magnitude to which a catalogue with these total fluxes is complete."""
    return float(to_magnitudes(np.median(flux))) + LIMIT_PAST_MEDIAN_MAG


def unseen(depth_mag: np.ndarray) -> np.ndarray:
    """The mean surface brightness of the galaxies too faint for a catalogue of this depth."""
    return ALL_GALAXIES / (1 + 10 ** (DEX_PER_MAG * (depth_mag - HALF_OF_ALL_MAG)))
