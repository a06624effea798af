"""One candidate of a galaxy that is in several layers."""

from collections.abc import Callable

import numpy as np

from streampz.hosts import sky
from streampz.hosts.searching import joined, total_flux
from streampz.kernels.buffers import Array

SAME_PLACE_ARCSEC = 1.0
# Catalogues of nearby galaxies place a centre only to a few arcseconds. So far apart, fluxes must agree too.
NEAR_ARCSEC, NEAR_RADII, NEAR_FLUX_RATIO = 2.0, 0.3, 10.0
SHAPE = ["major_arcsec", "minor_arcsec", "angle_deg", "reach_ddlr", "sized"]
PHOTOMETRY = ["photometry_layer", "photometry_row"]


def merged(upper: Array, lower: Array, count_bands: Callable[[Array], Array]) -> Array:
    """Two layers' candidates as one list. Each is by position, and so is the result.

    Of twins, the one with a redshift stays, or else the upper. It takes the other's size if it has none, the
    greater flux, and the photometry with more of the bands wanted.
    """
    both = joined([upper, lower])
    above, below = _twins(upper, lower)
    if len(above):
        below = below + len(upper)
        swap = np.isnan(both["z_spec"][above]) & np.isfinite(both["z_spec"][below])
        stays, goes = np.where(swap, below, above), np.where(swap, above, below)
        both[stays] = _completed(both.take(stays), both.take(goes), count_bands)
        both["position"][goes] = -1  # which sorts them first
    return both.take(np.argsort(both["position"], kind="stable")[len(above) :])


def _twins(upper: Array, lower: Array) -> tuple[Array, Array]:
    """The rows of each list that are one galaxy. A row has at most one twin, the nearest."""
    above, below = _same_position(upper["position"], lower["position"])
    tolerance = np.maximum(
        NEAR_RADII * np.maximum(upper["major_arcsec"][above], lower["major_arcsec"][below]), NEAR_ARCSEC
    )
    near = np.abs(upper["dec_deg"][above] - lower["dec_deg"][below]) * 3600 <= tolerance
    above, below, tolerance = above[near], below[near], tolerance[near]
    if not len(above):
        return above, below
    one, other = upper.take(above), lower.take(below)
    apart, _ = sky.offsets(one["ra_deg"], one["dec_deg"], other["ra_deg"], other["dec_deg"])
    alike = np.abs(np.log(total_flux(one) / total_flux(other))) <= np.log(NEAR_FLUX_RATIO)
    unknown = ~(one["sized"] | np.isfinite(one["flux_njy"])) | ~(other["sized"] | np.isfinite(other["flux_njy"]))
    same = (apart <= SAME_PLACE_ARCSEC) | ((apart <= tolerance) & (alike | unknown) & ~one["star"] & ~other["star"])
    pairs = np.flatnonzero(same)[np.argsort(apart[same], kind="stable")]
    for rows in above, below:
        pairs = pairs[np.sort(np.unique(rows[pairs], return_index=True)[1])]
    return above[pairs], below[pairs]


def _same_position(upper: Array, lower: Array) -> tuple[Array, Array]:
    """Every pair of places at which two sorted arrays hold the same value."""
    first = np.searchsorted(lower, upper)
    count = np.searchsorted(lower, upper, side="right") - first
    below = np.arange(count.sum()) + np.repeat(first - (np.cumsum(count) - count), count)
    return np.repeat(np.arange(len(upper)), count), below


def _completed(stays: Array, goes: Array, count_bands: Callable[[Array], Array]) -> Array:
    for names, lacking in (
        (SHAPE, ~stays["sized"] & goes["sized"]),
        (PHOTOMETRY, count_bands(stays) < count_bands(goes)),
    ):
        for name in names:
            stays[name][lacking] = goes[name][lacking]
    stays["flux_njy"] = np.fmax(stays["flux_njy"], goes["flux_njy"])
    stays["density_per_arcsec2"] = np.where(
        stays["photometry_layer"] == stays["layer"], stays["density_per_arcsec2"], goes["density_per_arcsec2"]
    )
    return stays
