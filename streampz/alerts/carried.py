"""The hosts that alerts themselves describe."""

from typing import Any

import numpy as np

from streampz import hosts, profiles
from streampz.alerts.format import Host
from streampz.flags import Flag
from streampz.hosts.layers import in_bands
from streampz.hosts.matches import NUCLEAR_ARCSEC, known_redshifts
from streampz.profiles import tables


def carried_hosts(host: Host, table: dict[str, Any], count: int, bands: tuple[str, ...]) -> hosts.Matches:
    """One with neither a band nor a redshift is no host."""
    columns = {path: table[path] for path in host.photometry_paths}
    columns |= {name: np.full(count, error) for name, error in host.assumed_columns.items()}
    # Not `profiles.extract`, which judges a column by its other rows: an alert's result must not depend on its poll.
    layout = profiles.find_layout(columns, host.bands, profile=host.profile, id_column="none")
    photometry, ids = layout.read(columns).photometry, nullable_ids(table, host.id, count)
    matches = hosts.Matches.empty(count, bands, ids.dtype)
    matches.host_ids[:, 0], matches.named[:, 0] = ids.data, ~ids.mask
    matches.flux_njy[:, 0], matches.err_njy[:, 0] = in_bands(photometry, bands)
    best = matches.hosts[:, 0]
    if host.separation_arcsec:
        separation = tables.numbers(table, host.separation_arcsec)
        best["separation_arcsec"] = np.where(separation >= 0, separation, np.nan)
    if host.position:
        best["ra"], best["dec"] = host.position.read(table)
    if host.z_spec:
        best["z_spec"] = known_redshifts(tables.numbers(table, host.z_spec))
    blank = np.isnan(photometry.flux_njy).all(axis=1) & np.isnan(best["z_spec"])
    nuclear = best["separation_arcsec"] < NUCLEAR_ARCSEC
    matches.flags[:] = blank * Flag.NO_HOST.value | nuclear * Flag.NUCLEAR.value
    return matches


def nullable_ids(table: dict[str, Any], path: str | None, count: int) -> np.ma.MaskedArray:
    """Integer ids stay integers when some are null, so that every chunk of a file has one type."""
    ids = tables.identifiers(table, path) if path else np.full(count, None)
    if ids.dtype != object:
        return np.ma.masked_array(ids, np.zeros(count, bool))
    null = np.array([value is None for value in ids.tolist()], bool)
    known = tables.identifiers({"id": ids[~null].tolist()}, "id")
    filled = np.zeros(len(ids), known.dtype)
    filled[~null] = known
    return np.ma.masked_array(filled, null)
