"""Which rows of a catalogue training can use."""

import logging
from dataclasses import replace

import numpy as np

from streampz.classes import interlopers
from streampz.errors import InputError
from streampz.grid import Grid
from streampz.kernels.buffers import Array
from streampz.model.inputs import NO_ESTIMATE
from streampz.model.provenance import signatures
from streampz.photometry import Galaxies
from streampz.redshifts import placeholders
from streampz.training.preparation import MIN_GALAXIES
from streampz.training.survey import unknown_survey

MOST_SPECTRA = 1_000_000
MIN_OBSERVED = 20  # galaxies in each band
MIN_TARGET = 100
CHUNK = 2**18  # galaxies whose inputs are held at once

log = logging.getLogger("streampz")


def select(galaxies: Galaxies, grid: Grid, can_simulate: bool) -> tuple[Galaxies, dict[str, int]]:
    """The galaxies that can be learnt from, and how many were left out for each reason.

    They come in the order of their signatures.
    """
    z = np.asarray(galaxies.z_spec, float)
    is_interloper = interlopers(galaxies.classes, len(z))
    weight = np.ones(len(z)) if galaxies.weight is None else galaxies.weight
    reasons = {
        "are labelled as stars or quasars, and only teach the classifier": is_interloper,
        "have no redshift": ~np.isfinite(z),
        "have a negative redshift": z < 0,
        "have a placeholder for a redshift, such as 0 or 9.99": placeholders(z),
        f"lie off the grid, {grid.z_min:g} to {grid.z_max:g}": (z < grid.z_min) | (z > grid.z_max),
        "have a weight of 0": weight == 0,
        "have under two usable bands": ~_has_estimate(galaxies),
    }
    kept, left_out = np.ones(len(z), bool), {}
    for reason, rows in reasons.items():
        left_out[reason] = int((kept & rows).sum())
        kept &= ~rows
    # A galaxy listed twice would be out of one bag while its twin is in it.
    _, firsts = np.unique(signatures(galaxies.photometry[kept]), return_index=True)
    order = np.flatnonzero(kept)[firsts]
    left_out["repeat another's photometry"] = int(kept.sum()) - len(order)
    left_out[f"lie outside a random sample of {MOST_SPECTRA:,}"] = max(len(order) - MOST_SPECTRA, 0)
    left_out = {reason: count for reason, count in left_out.items() if count}
    for reason, count in left_out.items():
        log.warning("left out %d training galaxies that %s", count, reason)
    usable = replace(galaxies, z_spec=z)[order[:MOST_SPECTRA]]
    _check(usable, len(z), can_simulate)
    return usable, left_out


def _check(usable: Galaxies, rows: int, can_simulate: bool) -> None:
    if not len(usable):
        raise InputError(f"none of the {rows} training galaxies can be used")
    if len(usable) < MIN_GALAXIES:
        if can_simulate:
            return
        raise InputError(
            f"training needs {MIN_GALAXIES} usable galaxies or more, and {len(usable)} of {rows} are; "
            "with --filters and the default preset, fewer will tune the simulator"
        )
    if np.ptp(z := np.asarray(usable.z_spec)) == 0:
        raise InputError(f"every redshift is {z[0]:g}; name the true ones with --redshift-column")
    _require_bands(usable, "training galaxies")


def _require_bands(usable: Galaxies, which: str) -> None:
    counts = np.isfinite(usable.photometry.flux_njy).sum(0)
    for name, count in zip(usable.photometry.bands, counts, strict=True):
        if count < MIN_OBSERVED:
            raise InputError(f"only {count} {which} have band {name}; leave it out of --bands")


def usable_target(target: Galaxies) -> Galaxies:
    """In the order of their signatures, so that the catalogue's own order does not matter."""
    usable = target[_has_estimate(target)]
    if len(usable) < MIN_TARGET:
        raise InputError(
            f"a target needs {MIN_TARGET} galaxies with two bands or more, and {len(usable)} of {len(target)} have"
        )
    _require_bands(usable, "galaxies of the target")
    return usable[np.argsort(signatures(usable.photometry), kind="stable")]


def _has_estimate(galaxies: Galaxies) -> Array:
    survey, flags = unknown_survey(len(galaxies.photometry.bands)), []
    for start in range(0, max(len(galaxies), 1), CHUNK):
        part = galaxies.photometry[start : start + CHUNK]
        flags.append(survey.as_measured(*part.arrays()).flags)
    return np.concatenate(flags) & NO_ESTIMATE == 0
