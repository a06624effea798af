"""Choosing each position's hosts: each galaxy's probability is its share of the light there."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streampz.flags import Flag
from streampz.hosts import light, searching, sky
from streampz.hosts.index import HostIndex
from streampz.hosts.layers import Layers
from streampz.hosts.matches import HOST, NUCLEAR_ARCSEC, RANKS, Matches
from streampz.kernels.buffers import Array

CLOSE_DDLR = 4.0  # A galaxy this close is named however faint it is (Gupta et al. 2016).
MOST_UNSEEN = 0.8  # One farther out is named unless a host that is not in the catalogue is likelier than this.
LEAST_PROBABILITY = 0.01  # of a runner-up that is reported
AMBIGUOUS_PROBABILITY = 0.1
AMBIGUOUS_WITHIN_DDLR = 1.0  # in format 1
SHALLOWER_MAG = 2.0  # Sky that only so much shallower a layer covers is outside the footprint.
POSITIONS_AT_ONCE = 4096


class Ranking(NamedTuple):
    """Rows of the candidates with their ranks and probabilities; then each position's flags and unseen share."""

    rows: Array
    rank: Array
    probability: Array | float
    flags: Array
    p_unseen: Array | float


def match(hosts: Layers | HostIndex, ra_deg: Array, dec_deg: Array, bands: tuple[str, ...] | None = None) -> Matches:
    """The hosts of each position, with photometry in `bands`. A position off the sky is flagged as bad input."""
    layers = hosts if isinstance(hosts, Layers) else Layers([hosts])
    matches = Matches.empty(len(ra_deg), layers.bands if bands is None else bands, layers.id_type)
    valid = sky.on_sky(ra_deg, dec_deg)
    matches.flags[~valid] = Flag.BAD_INPUT.value
    todo = np.flatnonzero(valid)
    for start in range(0, len(todo), POSITIONS_AT_ONCE):
        part = todo[start : start + POSITIONS_AT_ONCE]
        _fill(matches, part, layers, ra_deg[part].astype(float), dec_deg[part].astype(float))
    return replace(matches, digest=layers.digest, conventions=layers.conventions(matches.bands))


def warm(layers: Layers) -> None:
    """Compile the search, or load it from numba's cache."""
    match(layers, np.zeros(1), np.zeros(1))


def _fill(matches: Matches, part: Array, layers: Layers, ra_deg: Array, dec_deg: Array) -> None:
    found = layers.candidates(ra_deg, dec_deg, matches.bands)
    on_star = np.zeros(len(part), bool)
    on_star[found["position"][found["star"] & (found["separation_arcsec"] <= searching.STAR_REACH_ARCSEC)]] = True
    ddlr = searching.ddlr(found)
    in_reach = (ddlr <= found["reach_ddlr"]) & ~found["star"] & ~on_star[found["position"]]
    found, ddlr = found.compress(in_reach), ddlr[in_reach]
    if [index.version for index in layers.indexes] == [1]:
        ranking = _by_light_radii(found, ddlr, len(part))
    else:
        ranking = _by_light(found, ddlr, layers.depths(ra_deg, dec_deg), layers.depth_mag)
    matches.flags[part] = np.where(on_star, Flag.STAR.value, ranking.flags)
    matches.p_unseen[part] = np.where(on_star, np.nan, ranking.p_unseen)
    chosen = found.take(ranking.rows)
    at, photometry = (part[chosen["position"]], ranking.rank), layers.photometry(chosen, matches.bands)
    matches.hosts[at] = _described(chosen, ddlr[ranking.rows], ranking.probability)
    matches.host_ids[at], matches.named[at] = layers.ids(chosen), True
    matches.flux_njy[at], matches.err_njy[at] = photometry.flux_njy, photometry.err_njy


def _by_light(found: Array, ddlr: Array, depth_mag: Array, deepest_mag: float) -> Ranking:
    position, count = found["position"], len(depth_mag)
    own = light.surface_brightness(searching.total_flux(found), found["major_arcsec"], found["minor_arcsec"], ddlr)
    unseen = light.unseen(depth_mag)
    total = unseen + np.bincount(position, own, count)
    probability, p_unseen = own / total[position], unseen / total
    hosted = (p_unseen <= MOST_UNSEEN) | (np.bincount(position, ddlr <= CLOSE_DDLR, count) > 0)
    rows, rank = _ranked(position, -probability)
    reported = hosted[position[rows]] & (rank < RANKS) & ((rank == 0) | (probability[rows] >= LEAST_PROBABILITY))
    rows, rank = rows[reported], rank[reported]
    outside = depth_mag < deepest_mag - SHALLOWER_MAG
    flags = np.where(hosted, 0, Flag.NO_HOST.value | outside * Flag.OUTSIDE_FOOTPRINT.value)
    flags[position[rows[(rank == 1) & (probability[rows] >= AMBIGUOUS_PROBABILITY)]]] |= Flag.AMBIGUOUS_HOST.value
    flags[position[rows[(rank == 0) & (found["separation_arcsec"][rows] < NUCLEAR_ARCSEC)]]] |= Flag.NUCLEAR.value
    return Ranking(rows, rank, probability[rows], flags, p_unseen)


def _by_light_radii(found: Array, ddlr: Array, count: int) -> Ranking:
    """The rule that format 1 was released with, and keeps: the one galaxy that is fewest light radii away."""
    rows, rank = _ranked(found["position"], ddlr)
    contested = (rank == 1) & (np.diff(ddlr[rows], prepend=0) < AMBIGUOUS_WITHIN_DDLR)
    flags = np.full(count, Flag.NO_HOST.value)
    flags[found["position"]] = 0
    flags[found["position"][rows[contested]]] = Flag.AMBIGUOUS_HOST.value
    return Ranking(rows[rank == 0], rank[rank == 0], np.nan, flags, np.nan)


def _ranked(position: Array, score: Array) -> tuple[Array, Array]:
    """The rows by position, which is sorted, and then by rising score; and each one's place at its position."""
    return np.lexsort((score, position)), np.arange(len(position)) - np.searchsorted(position, position)


def _described(chosen: Array, ddlr: Array, probability: Array | float) -> Array:
    hosts, separation = np.empty(len(chosen), HOST), chosen["separation_arcsec"]
    hosts["ra"], hosts["dec"], hosts["separation_arcsec"] = chosen["ra_deg"], chosen["dec_deg"], separation
    hosts["ddlr"] = np.where(chosen["sized"], ddlr, np.nan)
    hosts["p_chance"] = -np.expm1(-np.pi * separation**2 * chosen["density_per_arcsec2"])  # Bloom et al. (2002)
    hosts["probability"], hosts["z_spec"], hosts["layer"] = probability, chosen["z_spec"], chosen["layer"]
    return hosts
