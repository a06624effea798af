"""Choosing each position's host by directional light radius (Gupta et al. 2016).

A galaxy's DLR is its half-light radius towards the alert, and the host is the galaxy that is fewest DLRs away.
"""

from dataclasses import dataclass

import numpy as np

from streampz.flags import Flag
from streampz.hosts import sky
from streampz.hosts.index import HostIndex
from streampz.photometry import Photometry

MAX_DDLR = 4.0
AMBIGUOUS_WITHIN_DDLR = 1.0
MIN_AXIS_ARCSEC = 0.5  # Seeing and astrometry blur anything smaller.
STAR_REACH_ARCSEC = 1.0
POSITIONS_AT_ONCE = 2048


@dataclass(frozen=True)
class Matches:
    """One row a position. Without a host the id is masked, the numbers are NaN, and a flag says why."""

    ids: np.ma.MaskedArray
    photometry: Photometry
    separation_arcsec: np.ndarray
    ddlr: np.ndarray
    p_chance: np.ndarray
    flags: np.ndarray


def semi_axis(rows: np.ndarray, name: str, radius_arcsec: float) -> np.ndarray:
    """The axis used in matching. Stars, and galaxies of unknown size, get the circle that gives them their reach."""
    axis = np.where(
        np.isnan(rows[name]), radius_arcsec / MAX_DDLR, np.maximum(rows[name], MIN_AXIS_ARCSEC, dtype=float)
    )
    return np.where(rows["star"], STAR_REACH_ARCSEC / MAX_DDLR, axis)


def match(index: HostIndex, ra_deg: np.ndarray, dec_deg: np.ndarray) -> Matches:
    """The host of each position. One that is not on the sky is flagged as bad input."""
    valid = sky.on_sky(ra_deg, dec_deg)
    chosen = np.full(len(valid), -1)
    separation, ddlr = np.full((2, len(valid)), np.nan)
    flags = np.where(valid, Flag.NO_HOST.value, Flag.BAD_INPUT.value)
    todo = np.flatnonzero(valid)
    for start in range(0, len(todo), POSITIONS_AT_ONCE):
        part = todo[start : start + POSITIONS_AT_ONCE]
        position, row, apart, scaled = _candidates(index, ra_deg[part], dec_deg[part])
        best = np.flatnonzero(np.diff(position, prepend=-1))
        contested = np.append((np.diff(position) == 0) & (np.diff(scaled) < AMBIGUOUS_WITHIN_DDLR), False)[best]
        star = index.rows["star"][row[best]]
        flags[part[position[best]]] = np.select([star, contested], [Flag.STAR.value, Flag.AMBIGUOUS_HOST.value], 0)
        best = best[~star]
        found = part[position[best]]
        chosen[found], separation[found], ddlr[found] = row[best], apart[best], scaled[best]
    hosts, hostless = index.rows[chosen], chosen < 0
    flux, err = (np.where(hostless[:, None], np.float32("nan"), hosts[name]) for name in ("flux_njy", "err_njy"))
    ids = np.char.decode(hosts["id"]).astype(object) if hosts["id"].dtype.kind == "S" else hosts["id"].copy()
    return Matches(
        ids=np.ma.masked_array(ids, hostless),
        photometry=Photometry(index.header.bands, flux, err),
        separation_arcsec=separation,
        ddlr=np.where(np.isnan(hosts["major_arcsec"]), np.nan, ddlr),
        p_chance=-np.expm1(-np.pi * separation**2 * hosts["density_per_arcsec2"]),  # Bloom et al. (2002)
        flags=flags,
    )


def _candidates(index: HostIndex, ra_deg: np.ndarray, dec_deg: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each pair within reach, as position, index row, separation and DLRs apart: by position, the best first."""
    keys = np.hstack([sky.keys_around(order, ra_deg, dec_deg) for order in index.header.orders])
    position, row = _rows_with(index.keys, keys)
    rows = index.rows[row]
    major = semi_axis(rows, "major_arcsec", index.header.radius_arcsec)
    # Declination alone rules out most, before any trigonometry.
    near = np.abs(rows["dec_deg"] - dec_deg[position]) * 3600 <= MAX_DDLR * major
    position, row, rows, major = position[near], row[near], rows[near], major[near]
    minor = semi_axis(rows, "minor_arcsec", index.header.radius_arcsec)
    apart, bearing = sky.offsets(rows["ra_deg"], rows["dec_deg"], ra_deg[position], dec_deg[position])
    off_axis = bearing - np.radians(rows["angle_deg"], dtype=float)
    scaled = apart * np.hypot(np.cos(off_axis) / major, np.sin(off_axis) / minor)
    order = np.lexsort((scaled, ~rows["star"], position))
    order = order[scaled[order] <= MAX_DDLR]
    return position[order], row[order], apart[order], scaled[order]


def _rows_with(sorted_keys: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a row of `keys`, (n, k), and a place in `sorted_keys` that holds one of that row's."""
    first = np.searchsorted(sorted_keys, keys.ravel())
    count = np.searchsorted(sorted_keys, keys.ravel(), side="right") - first
    place = np.arange(count.sum()) + np.repeat(first - (np.cumsum(count) - count), count)
    return np.repeat(np.arange(keys.size) // keys.shape[1], count), place
