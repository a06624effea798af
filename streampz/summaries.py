"""Numbers that describe a block of PDFs, (n_galaxies, grid.width)."""

import math

import numpy as np

from streampz.grid import Grid
from streampz.lanes import (
    WIDTH,
    Array,
    counting,
    delayed,
    exp2,
    fma,
    inline,
    kernel,
    largest,
    load,
    log2,
    maximum,
    minimum,
    smallest,
    spread,
    store,
    total,
    where,
)
from streampz.pdf import accumulate, invert, mass_below

OUTLIER_WINDOW = 0.1  # an outlier has |z_mode - z| / (1 + z) beyond this
PEAK_SHARE = 0.02  # a local maximum under this share of the highest is not counted
LONE_PEAK_RATIO = 4.0  # the paper's r_peak for a PDF with one peak

# Columns of `shapes`: the six features of section 6.
SHAPE_MEAN, SHAPE_MODE, SHAPE_CONF_MEAN, SHAPE_CONF_MODE, SHAPE_PEAKS, SHAPE_PEAK_RATIO = range(6)
SHAPES = 6
# Rows of `summarise`. The tail is the PDF's own probability of an outlier.
MODE, MEAN, MEDIAN, STD, LOW_68, HIGH_68, LOW_95, HIGH_95, CONF, TAIL = range(10)
SUMMARIES = 10
PERCENTILES = (MEDIAN, LOW_68, HIGH_68, LOW_95, HIGH_95)
LEVELS = np.array([0.5, 0.16, 0.84, 0.025, 0.975], np.float32)


def sharpen(pdfs: Array, grid: Grid, powers: Array, tilt: Array | None = None) -> None:
    """In place, raise each PDF to its own power (section 3.1), multiply it by `tilt`, and normalise it."""
    _sharpen(pdfs, grid.rows, powers, grid.rows[2] if tilt is None else tilt)


def normalise(pdfs: Array, grid: Grid) -> Array:
    sharpen(pdfs, grid, np.ones(len(pdfs), np.float32))
    return pdfs


def describe(pdfs: Array, grid: Grid, powers: Array, sigmas: Array) -> Array:
    """Sharpen each member's block of `pdfs` in place, and give their (n_members, SHAPES, n_galaxies).

    zConf is the probability within sigma (1 + z) of z.
    """
    out = np.empty((len(pdfs), SHAPES, pdfs.shape[1]), np.float32)
    _describe(pdfs, grid.rows, grid.step, powers, sigmas, out)
    return out


def summarise(pdfs: Array, grid: Grid, sigma: float) -> Array:
    """(SUMMARIES, n_galaxies), exact for PDFs that are linear between the grid's points."""
    out = np.empty((SUMMARIES, len(pdfs)), np.float32)
    scratch = np.empty(grid.width, np.float32), np.empty(len(LEVELS), np.uint32), np.empty_like(LEVELS)
    _summarise(pdfs, grid.rows, grid.points, grid.step, sigma, out, *scratch)
    return out


@kernel
def _sharpen(pdfs: Array, rows: Array, powers: Array, tilt: Array) -> None:
    for i in range(len(pdfs)):
        power, areas = powers[i], spread(0)
        for j in range(0, pdfs.shape[1], WIDTH):
            values = load(pdfs, (i, j))
            values = (values if power == 1 else exp2(log2(values) * power)) * load(tilt, j)
            store(pdfs, (i, j), values)
            areas = fma(values, load(rows, (1, j)), areas)
        area = total(areas)
        # A PDF with no mass on the grid, a member's silence, comes out flat.
        scale, lift = (1 / area, 0.0) if area > 0 else (0.0, 1 / rows[1].sum())
        for j in range(0, pdfs.shape[1], WIDTH):
            store(pdfs, (i, j), fma(load(pdfs, (i, j)), scale, load(rows, (2, j)) * lift))


@inline
def _mean_and_peak(pdfs: Array, i: int, rows: Array) -> tuple[float, float, int]:
    moment = height = place = spread(0)
    for j in range(0, pdfs.shape[1], WIDTH):
        values = load(pdfs, (i, j))
        moment = fma(values, load(rows, (0, j)) * load(rows, (1, j)), moment)
        place = where(values > height, j, place)
        height = maximum(values, height)
    highest = largest(height)
    return total(moment), highest, int(smallest(where(height < highest, pdfs.shape[1], place + counting(0))))


@inline
def _shapes(pdfs: Array, rows: Array, step: float, sigma: float, out: Array) -> None:
    for i in range(len(pdfs)):
        mean, highest, peak = _mean_and_peak(pdfs, i, rows)
        mode = rows[0, peak]
        reach_mean, reach_mode = sigma * (1 + mean) + step / 2, sigma * (1 + mode) + step / 2
        near_mean = near_mode = peaks = second = before = middle_before = spread(0)
        for j in range(0, pdfs.shape[1], WIDTH):
            values, z = load(pdfs, (i, j)), load(rows, (0, j))
            near_mean = fma(values, minimum(maximum(reach_mean - maximum(z - mean, mean - z), 0), step), near_mean)
            near_mode = fma(values, minimum(maximum(reach_mode - maximum(z - mode, mode - z), 0), step), near_mode)
            middle = delayed(before, values)
            top = where(middle >= values, where(middle > delayed(middle_before, middle), middle, 0), 0)
            peaks += top > PEAK_SHARE * highest
            second = maximum(second, where(top < highest, top, 0))
            before, middle_before = values, middle
        out[SHAPE_MEAN, i], out[SHAPE_MODE, i], out[SHAPE_PEAKS, i] = mean, mode, total(peaks)
        out[SHAPE_CONF_MEAN, i], out[SHAPE_CONF_MODE, i] = total(near_mean), total(near_mode)
        ratio = highest / largest(second)
        out[SHAPE_PEAK_RATIO, i] = math.log(ratio) if ratio < 1 / PEAK_SHARE else LONE_PEAK_RATIO


@kernel
def _describe(pdfs: Array, rows: Array, step: float, powers: Array, sigmas: Array, out: Array) -> None:
    for k in range(len(pdfs)):
        _sharpen(pdfs[k], rows, powers[k], rows[2])
        _shapes(pdfs[k], rows, step, sigmas[k], out[k])


@kernel
def _summarise(
    pdfs: Array,
    rows: Array,
    points: int,
    step: float,
    sigma: float,
    out: Array,
    below: Array,
    lefts: Array,
    positions: Array,
) -> None:
    z_min, per_step = rows[0, 0], 1 / step
    for i in range(len(pdfs)):
        row = pdfs[i]
        accumulate(row, below)
        mean, highest, peak = _mean_and_peak(pdfs, i, rows)
        spread_out = spread(0)
        for j in range(0, len(row), WIDTH):
            offset = load(rows, (0, j)) - mean
            spread_out = fma(load(row, j) * load(rows, (1, j)), offset * offset, spread_out)
        mode = rows[0, peak]
        if 0 < peak < points - 1:  # the top of the parabola through three points
            left, right = row[peak - 1], row[peak + 1]
            mode += 0.5 * step * (right - left) / ((highest - left) + (highest - right))
        out[MODE, i], out[MEAN, i], out[STD, i] = mode, mean, math.sqrt(total(spread_out) + step * step / 6)
        invert(row, below, points, LEVELS, lefts, positions)
        for k in range(len(LEVELS)):
            out[PERCENTILES[k], i] = positions[k] * rows[1, 1] + z_min
        reach = sigma * (1 + mode)
        for name, low, high in (
            (CONF, mode - reach, mode + reach),
            (TAIL, (1 + mode) / (1 + OUTLIER_WINDOW) - 1, (1 + mode) / (1 - OUTLIER_WINDOW) - 1),
        ):
            upper = mass_below(row, below, points, (high - z_min) * per_step)
            out[name, i] = upper - mass_below(row, below, points, (low - z_min) * per_step)
        out[TAIL, i] = 1 - out[TAIL, i]
