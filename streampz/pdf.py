"""Probabilities and quantiles of PDFs, (n_galaxies, n_points), linear between grid points."""

import math

import numpy as np
from numpy.typing import ArrayLike

from streampz.errors import InputError
from streampz.kernels.buffers import Array, padded
from streampz.kernels.compiling import inline, kernel
from streampz.kernels.lanes import WIDTH, fma, last, load, running_total, spread, store
from streampz.kernels.maths import clamp, copy

# Ppf(0) and ppf(1) stop here, where float32 sums still resolve the tail.
EXTREME_LEVEL = np.float32(1e-5)


def density(pdfs: Array, grid: ArrayLike, z: ArrayLike) -> Array:
    """Each PDF at its own redshift."""
    grid, z, rows = np.asarray(grid), np.broadcast_to(z, len(pdfs)), np.arange(len(pdfs))
    position = np.interp(z, grid, np.arange(len(grid)))
    left = np.minimum(np.nan_to_num(position).astype(int), len(grid) - 2)
    value = pdfs[rows, left] + (position - left) * (pdfs[rows, left + 1] - pdfs[rows, left])
    return value * ((z >= grid[0]) & (z <= grid[-1]))


def cde_losses(pdfs: Array, grid: ArrayLike, z: ArrayLike) -> Array:
    """The conditional density loss of Izbicki & Lee (2017), a galaxy at a time: lower is better."""
    grid = np.asarray(grid)
    pdfs = pdfs[:, : len(grid)]
    squares = np.einsum("ij,ij->i", pdfs, pdfs) - (pdfs[:, 0] ** 2 + pdfs[:, -1] ** 2) / 2
    return squares * (grid[1] - grid[0]) - 2 * density(pdfs, grid, z)


def cdf(pdfs: Array, grid: ArrayLike, z: ArrayLike) -> Array:
    """Each PDF's probability below its own redshift, or below one redshift for all."""
    grid, z = np.asarray(grid), np.asarray(z, float)
    if z.shape not in ((), (1,), (len(pdfs),)):
        raise InputError(f"cdf takes one redshift, or one for each of the {len(pdfs)} galaxies, not {z.shape}")
    out = np.zeros(len(pdfs))
    out += (z - grid[0]) / (grid[1] - grid[0])
    _cdf(np.ascontiguousarray(pdfs, np.float32), len(grid), out, *_scratch(pdfs, len(grid)))
    return out


def quantiles(pdfs: Array, grid: ArrayLike, levels: ArrayLike) -> Array:
    """The redshifts below which each PDF holds `levels`, (n_galaxies, *levels.shape) float32."""
    grid, levels = np.asarray(grid), np.asarray(levels, np.float32)
    if not ((levels >= 0) & (levels <= 1)).all():
        raise InputError("quantile levels must lie between 0 and 1")
    out = np.empty((len(pdfs), levels.size), np.float32)
    pdfs, lefts = np.ascontiguousarray(pdfs, np.float32), np.empty(levels.size, np.uint32)
    _quantiles(pdfs, len(grid), levels.flatten(), lefts, out, *_scratch(pdfs, len(grid)))
    out *= np.float32(grid[1] - grid[0])
    out += np.float32(grid[0])
    return out.reshape(len(pdfs), *levels.shape)


def sample(pdfs: Array, grid: Array, size: int, rng: np.random.Generator) -> Array:
    """Redshifts drawn from each PDF, (n_galaxies, size).

    A piecewise-linear PDF is a mixture of triangles, one on each grid point,
    so the draws are exact.
    """
    below = np.cumsum(pdfs, axis=1, dtype=float)
    below -= below[:, :1] / 2  # the triangles at the ends are halves
    below[:, -1] = (below[:, -2] + below[:, -1]) / 2

    # With each galaxy's row number added to its levels, one search serves them all.
    rows, last = np.arange(len(pdfs))[:, None], len(grid) - 1
    levels = rng.random((len(pdfs), size)) + rows
    points = np.searchsorted((below / below[:, -1:] + rows).ravel(), levels, "right")
    position = points - rows * len(grid) + rng.triangular(-1, 0, 1, points.shape)
    reflected = last - np.abs(last - np.abs(position))
    return grid[0] + (grid[1] - grid[0]) * reflected


def _scratch(pdfs: Array, points: int) -> Array:
    if not WIDTH <= points <= pdfs.shape[1]:
        raise InputError(f"PDFs of {pdfs.shape[1]} points need a grid as long, of {WIDTH} or more, not {points}")
    return np.zeros((2, padded(points)), np.float32)


@inline
def accumulate(row: Array, below: Array) -> None:
    """Fill `below` with the area under `row` up to each point, in units of the grid step."""
    before = spread(-0.5 * row[0])
    for j in range(0, len(row), WIDTH):
        values = load(row, j)
        sums = running_total(values)
        store(below, j, fma(values, -0.5, before + sums))
        before = before + last(sums)


@inline
def mass_below(row: Array, below: Array, points: int, position: float) -> float:
    """The probability below a position, counted in grid steps."""
    position = clamp(np.float64(position), points - 1.0)
    j = min(int(position), points - 2)
    part = position - j
    area = below[j] + part * (row[j] + 0.5 * part * (row[j + 1] - row[j]))
    return min(max(area / below[points - 1], 0), 1)


@inline
def invert(row: Array, below: Array, points: int, levels: Array, lefts: Array, out: Array) -> None:
    """Fill `out` with the positions of `levels`.

    Their binary searches run side by side, so none waits on memory.
    """
    zero, one = np.float32(0), np.float32(1)
    for k in range(len(levels)):
        lefts[k], out[k] = 0, min(max(levels[k], EXTREME_LEVEL), one - EXTREME_LEVEL) * below[points - 1]
    span = np.uint32(points - 1)
    while span > 1:
        half = np.uint32(span >> 1)
        for k in range(len(levels)):
            lefts[k] += half * np.uint32(below[lefts[k] + half] < out[k])
        span = np.uint32(span - half)
    for k in range(len(levels)):
        low, high, twice = row[lefts[k]], row[lefts[k] + np.uint32(1)], (one + one) * (out[k] - below[lefts[k]])
        root = math.sqrt(max(low * low + twice * (high - low), zero))
        out[k] = np.float32(lefts[k]) + min(max(twice / (low + root + np.float32(1e-30)), zero), one)


@inline
def _take(pdfs: Array, i: int, points: int, row: Array, below: Array) -> bool:
    """Copy PDF `i` into whole lanes and accumulate it.

    False if it has no mass, as a null has none.
    """
    copy(pdfs[i], row, points)
    accumulate(row, below)
    return below[points - 1] > 0


@kernel
def _cdf(pdfs: Array, points: int, positions: Array, row: Array, below: Array) -> None:
    """Replace `positions`, (n_galaxies,) in grid steps, by each PDF's probability below its own."""
    for i in range(len(pdfs)):
        known = _take(pdfs, i, points, row, below) and not math.isnan(positions[i])
        positions[i] = mass_below(row, below, points, positions[i]) if known else np.nan


@kernel
def _quantiles(
    pdfs: Array,
    points: int,
    levels: Array,
    lefts: Array,
    out: Array,
    row: Array,
    below: Array,
) -> None:
    """Fill `out`, (n_galaxies, n_levels), with the positions of `levels` in grid steps."""
    for i in range(len(pdfs)):
        if _take(pdfs, i, points, row, below):
            invert(row, below, points, levels, lefts, out[i])
        else:
            out[i] = np.nan


def from_quantiles(quantiles: np.ndarray, levels: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """PDFs on `grid` that are flat between the `quantiles`, (n, n_levels).

    The mass beyond the outermost quantiles is put just inside them.
    """
    pdfs = np.zeros((len(quantiles), len(grid)), np.float32)
    step = grid[1] - grid[0]
    _spread((quantiles - grid[0]) / step + 0.5, np.diff(np.r_[0, levels[1:-1], 1]), pdfs)
    pdfs[:, [0, -1]] *= 2  # the end points stand for half a step each
    return pdfs / np.float32(step)


@kernel
def _spread(places: Array, masses: Array, out: Array) -> None:
    """Share each of `masses` evenly between two neighbouring `places`.

    Column j of `out` runs from j to j + 1.
    """
    last = out.shape[1] - 1e-6
    for i in range(len(out)):
        for k, mass in enumerate(masses):
            low = clamp(places[i, k], last - 1e-6)
            high = max(clamp(places[i, k + 1], last), low + 1e-6)
            for j in range(int(low), int(high) + 1):
                out[i, j] += mass * (min(high, j + 1) - max(low, j)) / (high - low)
