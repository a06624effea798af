"""All that a stack keeps of its galaxies. It does not grow with their number, and two of them can be added."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from streampz.errors import InputError
from streampz.flags import Flag
from streampz.kernels.buffers import Array
from streampz.kernels.compiling import kernel
from streampz.nz.footing import Footing

POINT_ESTIMATES = ("z_mode", "z_mean", "z_median")
SLICES, MOST_BINS = 24, 200
# What is summed for each slice and cell. Widths are the PDFs' standard deviations.
COUNT, WEIGHT, WIDTH, VARIANCE, OWN_VARIANCE, OUTSIDE, OUTSIDE_WIDTH = range(7)


@dataclass(frozen=True)
class Sums:
    """Galaxies are parted into slices of a point estimate, of which each bin is a run."""

    grid: Array
    bins: tuple[float, ...] | None  # their edges
    by: str
    model: str
    footing: Footing
    pdfs: Array  # (n_slices, grid points)
    moments: Array  # (7, n_slices, n_cells)

    @classmethod
    def of(
        cls,
        results: Mapping[str, Array],
        pdfs: Array,
        weights: Array,
        *,
        grid: Array,
        bins: Sequence[float] | None,
        by: str,
        model: str,
        footing: Footing,
    ) -> Self:
        """A galaxy counts if it has an estimate and a weight above 0."""
        if by not in POINT_ESTIMATES:
            raise InputError(f"bins can be of {', '.join(POINT_ESTIMATES)}, not {by!r}")
        bins = None if bins is None else tuple(checked_edges(bins))
        edges, cells = _slice_edges(grid, bins), 1 if footing.spectra is None else len(footing.spectra)
        rows = np.flatnonzero((weights > 0) & ~np.isnan(results[by]))
        slices, weight = np.searchsorted(edges, results[by][rows], "right"), weights[rows].astype(float)
        summed = np.zeros((len(edges) + 1, len(grid)))
        _add_rows(np.ascontiguousarray(pdfs, np.float32), rows, slices, weight, summed)
        width, outside = results["z_std"][rows], results["flags"][rows] & Flag.OUTSIDE_TRAINING.value > 0
        weighted = weight * width
        terms = None, weight, weighted, weighted * width, weighted**2, weight * outside, weighted * outside
        places = slices * cells + results["cell"][rows].clip(0, cells - 1)
        moments = np.array([np.bincount(places, term, len(summed) * cells) for term in terms], float)
        return cls(grid, bins, by, model, footing, summed, moments.reshape(len(terms), -1, cells))

    def __add__(self, other: Self) -> Self:
        if (self.model, self.bins, self.by) != (other.model, other.bins, other.by):
            raise InputError("stacks can be added only if they have the same model, bins and point estimate")
        return replace(self, pdfs=self.pdfs + other.pdfs, moments=self.moments + other.moments)

    def unbinned(self) -> Array:
        """What `membership` is for one bin of all the galaxies."""
        return np.ones((1, len(self.pdfs)))

    def membership(self) -> Array:
        """Which slices each bin holds, (n_bins, n_slices)."""
        if self.bins is None:
            return self.unbinned()
        lows = np.r_[-np.inf, _slice_edges(self.grid, self.bins)]
        edges = np.array(self.bins, np.float32)
        return np.array([(lows >= low) & (lows < high) for low, high in pairwise(edges)], float)


def checked_edges(bins: Sequence[float]) -> list[float]:
    edges = [float(edge) for edge in bins]
    if not 2 <= len(edges) <= MOST_BINS + 1 or not all(low < high for low, high in pairwise(edges)):
        raise InputError(f"bins must be 2 to {MOST_BINS + 1} rising edges, such as 0,0.3,0.6, not {str(edges)[:80]}")
    return edges


def _slice_edges(grid: Array, bins: tuple[float, ...] | None) -> Array:
    """In the single precision of the results, so that an estimate equal to an edge lies above it."""
    even = np.expm1(np.linspace(np.log1p(grid[0]), np.log1p(grid[-1]), SLICES + 1))[1:-1]
    return np.unique(np.r_[even, bins or ()].astype(np.float32))


@kernel
def _add_rows(pdfs: Array, rows: Array, slices: Array, weights: Array, out: Array) -> None:
    """Add these `rows` of `pdfs`, times their `weights`, to their `slices` of `out`."""
    for k, row in enumerate(rows):
        source, target, weight = pdfs[row], out[slices[k]], weights[k]
        for j in range(len(source)):
            target[j] += weight * source[j]
