"""Numbers that catalogues write where they have no redshift."""

import numpy as np

from streampz.grid import MAX_REDSHIFT
from streampz.kernels.buffers import Array

NINES = (9.99, 9.999, 9.9999, 9.99999)
ROUND_NINES = (9, 9.9, 10)  # real only in a catalogue that reaches HIGH_REDSHIFT
HIGH_REDSHIFT = 7
SMALLEST_PILE = 8
PILE_RATIO = 5  # to the commonest redshift nearby
NEARBY = 0.11  # wide enough to hold a neighbour of a redshift that is rounded to one decimal


def placeholders(z: Array) -> Array:
    """Which of a catalogue's redshifts stand for "unknown".

    They are those of 0 or less or over MAX_REDSHIFT, 9.99 and its like, and any pile of one
    repeated value. NaN is not marked. Give the whole catalogue, since a pile shows only
    beside the other redshifts.
    """
    z = np.asarray(z, float)
    marked = (z <= 0) | (z > MAX_REDSHIFT) | _among(z, NINES)
    round_nines = _among(z, ROUND_NINES)
    if not np.any(z[~marked & ~round_nines] > HIGH_REDSHIFT):
        marked |= round_nines
    return marked | np.isin(z, _piles(z[~marked & np.isfinite(z)]))


def _piles(z: Array) -> Array:
    """The values that are far commoner than any near them.

    Rounding makes none, as it repeats the neighbours too.
    """
    values, counts = np.unique(z, return_counts=True)
    first, last = np.searchsorted(values, [values - NEARBY, values + NEARBY])
    piles = []
    for place in np.flatnonzero(counts >= SMALLEST_PILE):
        nearby = np.r_[first[place] : place, place + 1 : last[place]]
        stands_out = counts[place] > PILE_RATIO * counts[nearby].max(initial=0)
        if stands_out and not _may_be_cluster(values[place], values[nearby], counts[nearby]):
            piles.append(place)
    # With nothing else in the catalogue, they are its redshifts: a simulation's snapshots, perhaps.
    return values[piles] if len(piles) < len(values) else values[:0]


def _may_be_cluster(value: float, neighbours: Array, counts: Array) -> bool:
    """Two decimals can put a whole cluster of galaxies on one value.

    One such as 0.5 or 1 is still suspect.
    """
    coarse = counts[_is_multiple(neighbours, 0.01)].sum() > counts.sum() / 2
    return bool(coarse and _is_multiple(value, 0.01) and not _is_multiple(value, 0.5))


def _is_multiple(z: Array | float, step: float) -> Array:
    return np.abs(z - step * np.round(z / step)) < 1e-6


def _among(z: Array, values: tuple[float, ...]) -> Array:
    """Compared in single precision, in which a catalogue may have stored them."""
    with np.errstate(over="ignore"):
        return np.isin(z.astype(np.float32), np.array(values, np.float32))
