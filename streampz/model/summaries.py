"""Numbers that describe a block of PDFs, (n_galaxies, grid.width)."""

import math
from typing import NamedTuple

import numpy as np

from streampz.fields import OUTLIER_LIMIT
from streampz.grid import Grid, Nodes
from streampz.kernels.buffers import Array
from streampz.kernels.compiling import inline, kernel
from streampz.kernels.lanes import (
    WIDTH,
    counting,
    delayed,
    fma,
    largest,
    load,
    maximum,
    minimum,
    smallest,
    spread,
    total,
    where,
)
from streampz.kernels.maths import clamp
from streampz.model.sharpening import sharpen_rows
from streampz.pdf import accumulate, invert, mass_below

# Rows of `describe`: the six features of section 6.
SHAPE_MEAN, SHAPE_MODE, SHAPE_CONF_MEAN, SHAPE_CONF_MODE, SHAPE_PEAKS, SHAPE_PEAK_RATIO = range(6)
SHAPES = 6
IN_CACHE = 16  # galaxies whose PDFs stay in the fastest cache
LEVELS = np.array([0.025, 0.16, 0.5, 0.84, 0.975], np.float32)


class Thresholds(NamedTuple):
    """Where the shape of a PDF starts to count."""

    outlier_limit: float = OUTLIER_LIMIT
    peak_share: float = 0.02  # a local maximum under this share of the highest is no peak
    lone_peak_ratio: float = 4.0  # the paper's r_peak for a PDF with one peak
    # A PDF that ends at this share of its peak or more has been cut off by the grid.
    edge_share: float = 0.5


def describe(
    pdfs: Array,
    grid: Grid,
    powers: Array,
    sigmas: Array,
    thresholds: Thresholds,
) -> Array:
    """Sharpen the members' `pdfs` in place, and give (n_members, SHAPES, n_galaxies).

    zConf is the probability within sigma (1 + z) of z.
    """
    out = np.empty((len(pdfs), SHAPES, pdfs.shape[1]), np.float32)
    _describe(pdfs, grid.nodes, powers, sigmas, thresholds, out)
    return out


def summarise(
    pdfs: Array,
    grid: Grid,
    sigma: float,
    thresholds: Thresholds,
    results: Array,
) -> Array:
    """Write the redshifts and z_conf into `results`, and give the tails, (n_galaxies,).

    A PDF's tail is its own probability of an outlier.
    """
    tails = np.empty(len(pdfs), np.float32)
    scratch = np.empty(grid.width, np.float32), np.empty(len(LEVELS), np.uint32), np.empty_like(LEVELS)
    _summarise(pdfs, grid.nodes, sigma, thresholds.outlier_limit, results, tails, scratch)
    return tails


@inline
def _mean_and_peak(pdfs: Array, i: int, nodes: Nodes) -> tuple[float, float, int]:
    """PDF `i`'s mean, its greatest height, and the first grid point that has it."""
    moment = height = place = spread(0)
    for j in range(0, pdfs.shape[1], WIDTH):
        values = load(pdfs, (i, j))
        moment = fma(values, load(nodes.z, j) * load(nodes.weights, j), moment)
        place = where(values > height, j, place)
        height = maximum(values, height)
    highest = largest(height)
    peak = smallest(where(height < highest, pdfs.shape[1], place + counting(0)))
    return total(moment), highest, int(peak)


@inline
def _confidence(pdfs: Array, i: int, nodes: Nodes, sigma: float, z: float) -> float:
    """PDF `i`'s zConf at `z`, as if it were a histogram. Only the points within reach are read."""
    step, last_start = nodes.step, pdfs.shape[1] - WIDTH
    reach = sigma * (1 + z) + step / 2
    first = int(clamp((z - reach - nodes.z[0]) / step, last_start))
    near = spread(0)
    for j in range(first, int(clamp((z + reach - nodes.z[0]) / step, nodes.points)) + 1, WIDTH):
        start = min(j, last_start)
        offset = load(nodes.z, start) - z
        overlap = minimum(maximum(reach - maximum(offset, 0 - offset), 0), step)
        near = fma(load(pdfs, (i, start)), where(counting(start) < j, 0, overlap), near)
    return total(near)


@inline
def _peaks(pdfs: Array, i: int, highest: float, thresholds: Thresholds) -> tuple[float, float]:
    """How many peaks PDF `i` has, and the log ratio of the highest two."""
    count = second = before = middle_before = spread(0)
    for j in range(0, pdfs.shape[1], WIDTH):
        values = load(pdfs, (i, j))
        middle = delayed(before, values)
        top = where(middle >= values, where(middle > delayed(middle_before, middle), middle, 0), 0)
        count = where(top > thresholds.peak_share * highest, count + 1, count)
        second = maximum(second, where(top < highest, top, 0))
        before, middle_before = values, middle
    ratio = highest / largest(second)
    return total(count), math.log(ratio) if ratio < 1 / thresholds.peak_share else thresholds.lone_peak_ratio


@kernel
def _describe(
    pdfs: Array,
    nodes: Nodes,
    powers: Array,
    sigmas: Array,
    thresholds: Thresholds,
    out: Array,
) -> None:
    """`describe`.

    Each step takes a few galaxies in turn, so that one's sums need not wait for another's.
    """
    for k in range(len(pdfs)):
        own, shapes = pdfs[k], out[k]
        for first in range(0, len(own), IN_CACHE):
            end = min(first + IN_CACHE, len(own))
            sharpen_rows(own[first:end], nodes, powers[k, first:end], nodes.inside)
            for i in range(first, end):
                mean, highest, peak = _mean_and_peak(own, i, nodes)
                shapes[SHAPE_MEAN, i], shapes[SHAPE_MODE, i], shapes[SHAPE_PEAKS, i] = mean, nodes.z[peak], highest
            for i in range(first, end):
                shapes[SHAPE_PEAKS, i], shapes[SHAPE_PEAK_RATIO, i] = _peaks(own, i, shapes[SHAPE_PEAKS, i], thresholds)
            for i in range(first, end):
                shapes[SHAPE_CONF_MEAN, i] = _confidence(own, i, nodes, sigmas[k], shapes[SHAPE_MEAN, i])
                shapes[SHAPE_CONF_MODE, i] = _confidence(own, i, nodes, sigmas[k], shapes[SHAPE_MODE, i])


@inline
def _mass_between(row: Array, below: Array, nodes: Nodes, low: float, high: float) -> float:
    z_min, per_step = nodes.z[0], 1 / nodes.step
    upper = mass_below(row, below, nodes.points, (high - z_min) * per_step)
    return upper - mass_below(row, below, nodes.points, (low - z_min) * per_step)


@kernel
def _summarise(
    pdfs: Array,
    nodes: Nodes,
    sigma: float,
    limit: float,
    out: Array,
    tails: Array,
    scratch: tuple,
) -> None:
    """`summarise`. The values are exact for PDFs that are linear between the grid's points."""
    (below, lefts, z), step = scratch, nodes.step
    for i in range(len(pdfs)):
        row, result = pdfs[i], out[i]
        accumulate(row, below)
        mean, highest, peak = _mean_and_peak(pdfs, i, nodes)
        variance = spread(0)
        for j in range(0, len(row), WIDTH):
            offset = load(nodes.z, j) - mean
            variance = fma(load(row, j) * load(nodes.weights, j), offset * offset, variance)
        mode = nodes.z[peak]
        if 0 < peak < nodes.points - 1:  # the top of the parabola through three points
            left, right = row[peak - 1], row[peak + 1]
            mode += 0.5 * step * (right - left) / ((highest - left) + (highest - right))
        result.z_mode, result.z_mean, result.z_std = mode, mean, math.sqrt(total(variance) + step * step / 6)
        invert(row, below, nodes.points, LEVELS, lefts, z)
        for k in range(len(LEVELS)):
            z[k] = z[k] * np.float32(step) + nodes.z[0]
        result.z_err95_low, result.z_err68_low, result.z_median, result.z_err68_high, result.z_err95_high = z
        reach = sigma * (1 + mode)
        result.z_conf = _mass_between(row, below, nodes, mode - reach, mode + reach)
        tails[i] = 1 - _mass_between(row, below, nodes, (1 + mode) / (1 + limit) - 1, (1 + mode) / (1 - limit) - 1)
