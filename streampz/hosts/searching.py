"""The sources of an index that lie near each position: the candidates for its host."""

import math
from collections.abc import Sequence

import numpy as np

from streampz.hosts import light, sky
from streampz.hosts.index import REACH_DDLR, HostIndex, semi_axis
from streampz.kernels.buffers import Array
from streampz.kernels.compiling import inline, kernel

STAR_REACH_ARCSEC = 1.0
CANDIDATES_A_POSITION = 16  # a first guess at the room needed
MARGIN = 1.001  # The kernel only sifts, so it must not lose a source at the edge to rounding.

CANDIDATE = np.dtype(
    [
        ("position", "i8"),
        ("layer", "i8"),  # which index it is from,
        ("row", "i8"),  # and where in it
        ("photometry_layer", "i8"),  # the same for its photometry, which may be another layer's
        ("photometry_row", "i8"),
        ("ra_deg", "f8"),
        ("dec_deg", "f8"),
        ("separation_arcsec", "f8"),
        ("bearing", "f8"),  # of the position from it, in radians from north through east
        ("major_arcsec", "f8"),  # These two are as matching uses them, and never NaN.
        ("minor_arcsec", "f8"),
        ("angle_deg", "f8"),
        ("reach_ddlr", "f8"),
        ("flux_njy", "f8"),  # as measured
        ("density_per_arcsec2", "f8"),
        ("z_spec", "f8"),
        ("sized", "?"),
        ("star", "?"),
    ],
    align=True,
)
COPIED = ("ra_deg", "dec_deg", "angle_deg", "density_per_arcsec2", "star")


def candidates(index: HostIndex, layer: int, around: Array, ra_deg: Array, dec_deg: Array) -> Array:
    """A CANDIDATE for each source that may reach each position, by position. `around` is from `sky.keys_around`."""
    position, row = _pairs(index, around, ra_deg, dec_deg)
    rows, found, radius = index.rows.take(row), np.empty(len(row), CANDIDATE), index.header.radius_arcsec
    found["position"] = position
    found["layer"] = found["photometry_layer"] = layer
    found["row"] = found["photometry_row"] = row
    for name in COPIED:
        found[name] = rows[name]
    found["sized"] = sized = np.isfinite(rows["major_arcsec"])
    found["major_arcsec"] = major = semi_axis(rows["major_arcsec"], radius)
    found["minor_arcsec"] = semi_axis(rows["minor_arcsec"], radius)
    found["reach_ddlr"] = np.where(sized, REACH_DDLR[index.version], radius / major)
    found["flux_njy"] = light.measured_flux(index.photometry(rows))
    found["z_spec"] = rows["z_spec"] if index.header.with_redshift else np.nan
    place(found, ra_deg, dec_deg)
    return found


def joined(parts: Sequence[Array]) -> Array:
    """As plain bytes, which numpy copies several times faster than it does fields."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(CANDIDATE)


def place(found: Array, ra_deg: Array, dec_deg: Array) -> None:
    """Fill in where each candidate's position lies from it."""
    at = found["position"]
    found["separation_arcsec"], found["bearing"] = sky.offsets(
        found["ra_deg"], found["dec_deg"], ra_deg[at], dec_deg[at]
    )


def ddlr(found: Array) -> Array:
    """Each separation in directional light radii: half-light radii towards the position (Gupta et al. 2016)."""
    off_axis = found["bearing"] - np.radians(found["angle_deg"])
    per_arcsec = np.hypot(np.cos(off_axis) / found["major_arcsec"], np.sin(off_axis) / found["minor_arcsec"])
    return found["separation_arcsec"] * per_arcsec


def total_flux(found: Array) -> Array:
    return light.total_flux(found["flux_njy"], found["major_arcsec"], found["minor_arcsec"])


def _pairs(index: HostIndex, around: Array, ra_deg: Array, dec_deg: Array) -> Array:
    """Positions and rows, (2, n_pairs)."""
    radii = REACH_DDLR[index.version]
    least = max(index.header.radius_arcsec, radii * light.MIN_AXIS_ARCSEC, STAR_REACH_ARCSEC)
    sources = index.keys, index.rows["ra_deg"], index.rows["dec_deg"], index.rows["major_arcsec"]
    count = CANDIDATES_A_POSITION * len(around)
    while True:
        pairs = np.empty((2, count), np.int64)
        count = _sift(sources, (around, ra_deg, dec_deg), MARGIN * radii / 3600, MARGIN * least / 3600, pairs)
        if count <= pairs.shape[1]:
            return pairs[:, :count]


@kernel
def _sift(sources: tuple, positions: tuple, degrees_per_size: float, least_deg: float, pairs: Array) -> int:
    """Count the pairs of a position and a source within the source's reach, and write as many as fit in `pairs`.

    A position's keys rise, so one that is not past the last row read needs no search.
    """
    keys, source_ra, source_dec, sizes = sources
    around, ra, dec = positions
    count = 0
    for i in range(len(around)):
        row, cos_dec = 0, math.cos(math.radians(dec[i]))
        for key in around[i]:
            if row < len(keys) and keys[row] < key:
                row = int(np.searchsorted(keys, key))
            while row < len(keys) and keys[row] == key:
                reach = degrees_per_size * sizes[row]
                reach = reach if reach > least_deg else least_deg  # An unknown size is NaN.
                north = source_dec[row] - dec[i]
                if abs(north) <= reach:
                    east = cos_dec * math.cos(math.radians(source_dec[row])) * _haversine(source_ra[row] - ra[i])
                    if _haversine(north) + east <= _haversine(reach):
                        if count < pairs.shape[1]:
                            pairs[0, count], pairs[1, count] = i, row
                        count += 1
                row += 1
    return count


@inline
def _haversine(degrees: float) -> float:
    return math.sin(math.radians(degrees) / 2) ** 2
