"""A transient's redshift from its hosts': their mixture, the best redshift, and the distances that follow."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from streampz import cosmology, pdf
from streampz.estimates import Estimates
from streampz.fields import HOST_PREFIXES, OUTLIER_LIMIT
from streampz.flags import Flag
from streampz.hosts.matches import Matches
from streampz.hosts.sky import ARCSEC_PER_RADIAN
from streampz.kernels.buffers import Array
from streampz.photometry import Photometry

if TYPE_CHECKING:
    from streampz.model import Model

PECULIAR_REDSHIFT = 0.001  # 300 km/s, the usual allowance for a galaxy's own motion
NEAREST_REDSHIFT = 1e-4  # Below it, a redshift says nothing of the distance.
SOURCES = np.array([None, "photometric", "spectroscopic"], object)


def estimate_hosts(
    model: "Model", matches: Matches, magnitude: Array, combine: str | None = None, threads: int = 1
) -> Estimates:
    """One row a position, with the fields that need a redshift. `magnitude` is each transient's own."""
    for convention in matches.conventions:
        model.check(convention)
    count, hosts = len(matches.flags), matches.hosts
    # Every position has a row for its best host, in order. The runners-up follow.
    others, other_ranks = np.nonzero(matches.named[:, 1:])
    at = np.concatenate([np.arange(count), others]), np.concatenate([np.zeros(count, int), other_ranks + 1])
    photometry = Photometry(matches.bands, matches.flux_njy[at], matches.err_njy[at])
    each = model.predict(photometry, combine=combine, threads=threads)
    z_spec = hosts["z_spec"][at]
    z_of_hosts = np.full(hosts.shape, np.nan, np.float32)
    z_of_hosts[at] = np.where(np.isnan(z_spec), each.z_median, z_spec)
    _stand_in(each, z_spec)
    estimates = each[:count]
    mixed = np.isnan(estimates.z_mode) | (np.bincount(others, minlength=count) > 0)
    rows = np.flatnonzero(mixed[at[0]] & np.isfinite(each.pdf[at[0], 0]) & np.isfinite(each.pdf[:, 0]))
    if len(rows):
        weights = np.nan_to_num(hosts["probability"][at][rows], nan=1)
        _mix(estimates, at[0][rows], each.pdf[rows], each.p_outlier[rows], weights, model, combine)
    results = {**estimates.results, **_distances(estimates, hosts[:, 0], magnitude)}
    results |= {f"{prefix}_z": z_of_hosts[:, rank] for rank, prefix in enumerate(HOST_PREFIXES) if rank}
    return replace(estimates, results=results)


def _stand_in(each: Estimates, z_spec: Array) -> None:
    """Give a host with a redshift, but no photometry to estimate from, the narrowest PDF that the grid can hold."""
    grid = each.grid
    rows = np.flatnonzero(np.isnan(each.z_mode) & (z_spec >= grid[0]) & (z_spec <= grid[-1]))
    if len(rows):
        peaks = np.maximum(1 - np.abs(grid - z_spec[rows, None]) / (grid[1] - grid[0]), 0)
        each.pdf[rows] = peaks / np.trapezoid(peaks, grid)[:, None]
        each.p_outlier[rows] = 0
        each.flags[rows] &= ~Flag.NO_ESTIMATE.value


def _mix(
    estimates: Estimates, of: Array, pdfs: Array, p_outlier: Array, weights: Array, model: "Model", combine: str | None
) -> None:
    """Replace the rows `of` by the weighted mean of their `pdfs`, and their fields by its own."""
    rows, member = np.unique(of, return_inverse=True)
    weights = weights / np.bincount(member, weights)[member]
    mixtures = np.zeros((len(rows), pdfs.shape[1]), np.float32)
    np.add.at(mixtures, member, weights[:, None].astype(np.float32) * pdfs)
    estimates.pdf[rows] = mixtures
    for name, values in model.summarise(mixtures, combine).items():
        estimates.results[name][rows] = values
    # Under each host, the mode is an outlier if that host's PDF lies away from it, or is itself wrong.
    shifted = 1 + estimates.z_mode[of]
    low, high = (pdf.cdf(pdfs, estimates.grid, shifted / (1 + side * OUTLIER_LIMIT) - 1) for side in (1, -1))
    estimates.p_outlier[rows] = np.bincount(member, weights * np.maximum(1 - (high - low), p_outlier))


def _distances(estimates: Estimates, host: Array, magnitude: Array) -> dict[str, Array]:
    known = np.isfinite(host["z_spec"])
    photometric = estimates.z_err68_low, estimates.z_median, estimates.z_err68_high
    z = np.where(known, host["z_spec"] + PECULIAR_REDSHIFT * np.array([[-1], [0], [1]]), photometric)
    usable = np.where(z[1] >= NEAREST_REDSHIFT, np.maximum(z, NEAREST_REDSHIFT), np.nan)
    low, modulus, high = cosmology.distance_modulus(usable)
    offset_kpc = 1000 * cosmology.angular_mpc(usable[1]) * host["separation_arcsec"] / ARCSEC_PER_RADIAN
    numbers = {
        "distance_modulus": modulus,
        "distance_modulus_low": low,
        "distance_modulus_high": high,
        "alert_absolute_mag": magnitude - modulus,
        "host_offset_kpc": offset_kpc,
    }
    best = {"z_best": z[1].astype(np.float32), "z_best_source": SOURCES[np.isfinite(z[1]).astype(int) + known]}
    return best | {name: values.astype(np.float32) for name, values in numbers.items()}
