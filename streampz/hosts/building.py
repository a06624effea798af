"""Turning a catalogue into a host index. Rows wait on disk, so memory holds only what sorts them."""

import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from streampz._util.files import writable
from streampz._util.ids import integer_type, join_ids
from streampz.errors import InputError
from streampz.hosts import footprint, index, light, sky
from streampz.hosts.matches import FASTEST_STAR, known_redshifts
from streampz.hosts.searching import STAR_REACH_ARCSEC
from streampz.hosts.shapes import Ellipses
from streampz.photometry import Galaxies

RADIUS_ARCSEC = 5.0
REACH_DDLR = index.REACH_DDLR[index.FORMAT_VERSION]
WIDEST_ARCSEC = int(sky.WIDTHS_ARCSEC[-1])
LARGEST_ARCSEC = WIDEST_ARCSEC / REACH_DDLR  # more than the half-light radius of M31
GIANT_ARCSEC = 120.0
FAINTEST_GIANT_MAG = 18.0  # Even an aperture on a giant's centre is brighter.
MAX_ID_BYTES = 255
ROWS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Sources:
    """A chunk of a catalogue."""

    galaxies: Galaxies
    ra_deg: np.ndarray
    dec_deg: np.ndarray
    ellipses: Ellipses | None = None
    star: np.ndarray | None = None


def build(
    chunks: Iterable[Sources],
    path: str | os.PathLike[str],
    radius_arcsec: float = RADIUS_ARCSEC,
    max_size_arcsec: float | None = None,
) -> index.HostIndex:
    """Write an index of every source that has a position and is not blank.

    A galaxy of unknown size may host an alert within `radius_arcsec`. A size over `max_size_arcsec` is taken
    for a failed fit, and so as unknown: one such galaxy would claim every alert for arcminutes around.
    """
    if not (0 < radius_arcsec <= WIDEST_ARCSEC and (max_size_arcsec is None or 0 < max_size_arcsec <= LARGEST_ARCSEC)):
        raise InputError(
            f"--radius must be in (0, {WIDEST_ARCSEC}] arcseconds, and --max-size in (0, {LARGEST_ARCSEC:g}]"
        )
    ids, keys, brightness, pixels = [], [], [], []
    orders: set[int] = set()
    counts: Counter[str] = Counter()
    with tempfile.TemporaryFile(dir=writable(path).parent) as waiting:
        for chunk in chunks:
            galaxies, flux = chunk.galaxies, light.measured_flux(chunk.galaxies.photometry)
            rows = _rows(chunk, flux, max_size_arcsec)
            # A blank row, such as a Legacy Surveys DUP, would only hide the galaxy behind it.
            blank = np.isnan(flux) & np.isnan(rows["z_spec"]) & ~rows["star"]
            placed = sky.on_sky(chunk.ra_deg, chunk.dec_deg) & ~blank
            rows = rows[placed]
            waiting.write(rows.view(np.uint8).data)
            order = sky.order_for(_reach_arcsec(rows, radius_arcsec))
            orders.update(np.unique(order).tolist())
            keys.append(sky.keys(order, sky.pixels(order, rows["ra_deg"], rows["dec_deg"])))
            pixels.append(sky.pixels(footprint.FINEST_ORDER, rows["ra_deg"], rows["dec_deg"]).astype(np.int32))
            ids.append(_storable(galaxies.ids[placed]))
            brightness.append(np.where(rows["star"], np.nan, np.nan_to_num(flux[placed], nan=-np.inf)))
            counts.update(_counts(rows), skipped=len(placed) - len(rows))
        if not counts["rows"]:
            raise InputError(
                "the catalogue has no row with a position and either photometry or a redshift; "
                "check --ra and --dec, which are in degrees"
            )
        waiting.flush()
        all_ids, (covered, area_deg2) = _joined_ids(ids), footprint.survey(_drained(pixels))
        header = index.Header(
            bands=galaxies.photometry.bands,
            convention=galaxies.convention,
            id_type=all_ids.dtype.str,
            orders=tuple(sorted(orders)),  # type: ignore[arg-type]
            radius_arcsec=radius_arcsec,
            area_deg2=area_deg2,
            footprint_order=covered.order,
            footprint_pixels=len(covered.pixels),
            **counts,
        )
        density = _as_bright(_drained(brightness)) / np.float32(area_deg2 * 3600**2)
        all_keys = _drained(keys)
        by_key = np.argsort(all_keys, kind="stable")
        all_keys.sort()
        sources = np.memmap(waiting, index.source_type(len(header.bands)), "r")
        index.write(path, header, all_keys, _sorted_rows(header, by_key, sources, all_ids, density), covered.pixels)
    return index.HostIndex(path)


def _rows(chunk: Sources, flux: np.ndarray, max_size_arcsec: float | None) -> np.ndarray:
    photometry, z_spec = chunk.galaxies.photometry, chunk.galaxies.z_spec
    rows = np.zeros(len(photometry), index.source_type(len(photometry.bands)))
    rows["ra_deg"], rows["dec_deg"] = chunk.ra_deg, chunk.dec_deg
    rows["flux_njy"], rows["err_njy"] = photometry.flux_njy, photometry.err_njy
    rows["major_arcsec"] = rows["minor_arcsec"] = np.nan
    rows["z_spec"] = np.nan if z_spec is None else known_redshifts(z_spec)
    if chunk.star is not None:  # A point with a redshift is a quasar, or a compact galaxy.
        rows["star"] = chunk.star & ~(rows["z_spec"] > FASTEST_STAR)
        rows["z_spec"][rows["star"]] = np.nan
    if chunk.ellipses is not None:
        major, minor, angle = chunk.ellipses.ordered()
        may_be_giant = (flux > light.to_njy(FAINTEST_GIANT_MAG)) | np.isfinite(rows["z_spec"])
        largest = max_size_arcsec or np.where(may_be_giant, LARGEST_ARCSEC, GIANT_ARCSEC)
        known = (minor > 0) & (major <= largest) & ~rows["star"]
        rows["major_arcsec"][known], rows["minor_arcsec"][known] = major[known], minor[known]
        rows["angle_deg"][known] = angle[known]
    return rows


def _reach_arcsec(rows: np.ndarray, radius_arcsec: float) -> np.ndarray:
    of_sized = REACH_DDLR * index.semi_axis(rows["major_arcsec"], radius_arcsec)
    of_galaxy = np.where(np.isnan(rows["major_arcsec"]), radius_arcsec, of_sized)
    return np.where(rows["star"], STAR_REACH_ARCSEC, of_galaxy).clip(max=WIDEST_ARCSEC)


def _counts(rows: np.ndarray) -> dict[str, int]:
    shape, redshift = np.isfinite(rows["major_arcsec"]), np.isfinite(rows["z_spec"])
    return {
        "rows": len(rows),
        "stars": int(rows["star"].sum()),
        "with_shape": int(shape.sum()),
        "with_redshift": int(redshift.sum()),
        "with_redshift_and_no_shape": int((redshift & ~shape).sum()),
    }


def _storable(ids: np.ndarray) -> np.ndarray:
    if ids.dtype.kind in "iu":
        return ids.astype("<u8" if ids.dtype.kind == "u" else "<i8")
    text = np.char.encode(ids.astype(str))
    if text.itemsize > MAX_ID_BYTES:
        raise InputError(f"a host's id is over the limit of {MAX_ID_BYTES} bytes; check which column is the id")
    return text


def _joined_ids(parts: list[np.ndarray]) -> np.ndarray:
    ids = join_ids(parts)
    parts.clear()
    return ids.astype(integer_type(ids) or bytes) if ids.dtype == object else ids


def _drained(parts: list[np.ndarray]) -> np.ndarray:
    whole = np.concatenate(parts)
    parts.clear()
    return whole


def _as_bright(flux: np.ndarray) -> np.ndarray:
    """How many galaxies are at least as bright as each. Stars are NaN, and count for nothing."""
    by_flux = np.argsort(-flux)
    falling = -flux[by_flux]
    counts = np.empty(len(flux), np.float32)
    counts[by_flux] = np.searchsorted(falling, falling, side="right")
    return counts


def _sorted_rows(
    header: index.Header, by_key: np.ndarray, sources: np.ndarray, ids: np.ndarray, density: np.ndarray
) -> Iterator[np.ndarray]:
    for start in range(0, len(by_key), ROWS_AT_ONCE):
        chosen = by_key[start : start + ROWS_AT_ONCE]
        rows = np.empty(len(chosen), header.row_type())
        rows["id"], rows["density_per_arcsec2"] = ids[chosen], density[chosen]
        rows[list(sources.dtype.names or ())] = sources.take(chosen)
        yield rows
