"""Probabilities and quantiles of PDFs, (n_galaxies, n_points), that are linear between evenly spaced redshifts."""

import math

import numpy as np
from numpy.typing import ArrayLike

from streampz.errors import InputError
from streampz.lanes import WIDTH, Array, fma, inline, kernel, last, load, padded, running_total, spread, store, total

EXTREME_LEVEL = 1e-5  # ppf(0) and ppf(1) stop here, where float32 sums still resolve the tail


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
    _cdf(np.ascontiguousarray(pdfs, np.float32), len(grid), out, *_scratch(len(grid)))
    return out


def quantiles(pdfs: Array, grid: ArrayLike, levels: ArrayLike) -> Array:
    """The redshifts below which each PDF holds `levels`, (n_galaxies, *levels.shape) float32."""
    grid, levels = np.asarray(grid), np.asarray(levels, np.float32)
    if not ((levels >= 0) & (levels <= 1)).all():
        raise InputError("quantile levels must lie between 0 and 1")
    out = np.empty((len(pdfs), levels.size), np.float32)
    pdfs = np.ascontiguousarray(pdfs, np.float32)
    _quantiles(pdfs, len(grid), grid[0], grid[1] - grid[0], levels.flatten(), out, *_scratch(len(grid)))
    return out.reshape(len(pdfs), *levels.shape)


def _scratch(points: int) -> Array:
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
    position = min(max(position, 0), points - 1)
    j = min(int(position), points - 2)
    part = position - j
    area = below[j] + part * (row[j] + 0.5 * part * (row[j + 1] - row[j]))
    return min(max(area / below[points - 1], 0), 1)


@inline
def position_of(row: Array, below: Array, points: int, level: float) -> float:
    """The inverse of `mass_below`."""
    area = np.float32(min(max(level, EXTREME_LEVEL), 1 - EXTREME_LEVEL)) * below[points - 1]
    under = spread(0)
    for k in range(0, len(below), WIDTH):
        under += load(below, k) < area
    j = np.uint64(min(max(total(under) - 1, 0), points - 2))
    rest, low, high = area - below[j], row[j], row[j + np.uint64(1)]
    root = math.sqrt(max(low * low + (rest + rest) * (high - low), np.float32(0)))
    return j + min(max((rest + rest) / (low + root + np.float32(1e-30)), 0), 1)


@inline
def _take(pdfs: Array, i: int, points: int, row: Array, below: Array) -> bool:
    for j in range(points):
        row[j] = pdfs[i, j]
    accumulate(row, below)
    return below[points - 1] > 0


@kernel
def _cdf(pdfs: Array, points: int, positions: Array, row: Array, below: Array) -> None:
    for i in range(len(pdfs)):
        known = _take(pdfs, i, points, row, below) and not math.isnan(positions[i])
        positions[i] = mass_below(row, below, points, positions[i]) if known else np.nan


@kernel
def _quantiles(
    pdfs: Array, points: int, z_min: float, step: float, levels: Array, out: Array, row: Array, below: Array
) -> None:
    for i in range(len(pdfs)):
        known = _take(pdfs, i, points, row, below)
        for k in range(len(levels)):
            out[i, k] = z_min + step * position_of(row, below, points, levels[k]) if known else np.nan
