"""The field's metrics for redshift PDFs and their point estimates."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streampz import pdf
from streampz.evaluation import weighted
from streampz.evaluation.weighted import Weight
from streampz.fields import OUTLIER_LIMIT
from streampz.grid import Grid
from streampz.kernels.buffers import Array

Scores = dict[str, float]

DENSITY_FLOOR = 1e-4  # One galaxy at zero density would make the mean log-likelihood infinite.
MAD_TO_SIGMA = 1.4826
RUBIN_OUTLIER_LIMIT = 0.15  # the other usual limit of |dz|
BLOCK = 8192


class Outcomes(NamedTuple):
    """What scoring needs of each galaxy's PDF, as (n,) arrays, so that the PDFs can be dropped."""

    z_spec: Array
    z_mode: Array
    z_mean: Array
    cde_loss: Array
    density: Array
    pit: Array
    weight: Weight = None

    @property
    def dz(self) -> Array:
        """The mode's signed error, in units of 1 + z."""
        return (self.z_mode - self.z_spec) / (1 + self.z_spec)

    @property
    def is_outlier(self) -> Array:
        return np.abs(self.dz) > OUTLIER_LIMIT

    def covered(self, share: float) -> Array:
        """Whether the true redshift lies in the central interval that holds this share of the PDF."""
        return np.abs(self.pit - 0.5) <= share / 2

    def select(self, rows: Array) -> Outcomes:
        return Outcomes._make(None if column is None else column[rows] for column in self)

    @staticmethod
    def concatenate(parts: Sequence[Outcomes]) -> Outcomes:
        columns = zip(*parts, strict=True)
        return Outcomes._make(None if column[0] is None else np.concatenate(column) for column in columns)


def score(grid: Grid, pdfs: Array, z_spec: Array, z_mode: Array | None = None, weight: Weight = None) -> Scores:
    """Score piecewise-linear PDFs, (n, grid.points), against the true redshifts.

    The PDFs need not be normalised. One with no mass is scored as uniform and counted in
    `n_empty`, so that declining to answer never helps. `z_mode` is the point estimate: by
    default, and where it is NaN, the highest grid point. A galaxy of `weight` 2 counts twice.
    """
    pdfs, z_spec = np.asarray(pdfs), np.asarray(z_spec, np.float64)
    if not len(z_spec) or pdfs.shape != (len(z_spec), grid.points):
        raise ValueError(
            f"need one PDF of {grid.points} points for each of at least one redshift, "
            f"but got shape {pdfs.shape} for {len(z_spec)} redshifts"
        )
    if not np.isfinite(z_spec).all():
        raise ValueError("every true redshift must be a number: leave out the galaxies that have none")
    weight = None if weight is None else _checked(weight, len(z_spec))
    modes = np.full(len(z_spec), np.nan) if z_mode is None else np.asarray(z_mode)
    parts, stacked, n_empty = [], np.zeros(grid.points), 0
    for start in range(0, len(z_spec), BLOCK):
        rows = slice(start, start + BLOCK)
        block, empty = normalised(grid, pdfs[rows])
        peaks = np.where(np.isnan(modes[rows]), grid.z[block.argmax(axis=1)], modes[rows])
        parts.append(measure(grid, block, z_spec[rows], peaks))
        stacked += stack(block, weighted.of_rows(weight, rows))
        n_empty += empty
    scores = summarise(Outcomes.concatenate(parts)._replace(weight=weight))
    return scores | {"nz_ks": stacked_ks(grid, stacked, z_spec, weight), "n_empty": n_empty}


def _checked(weight: Array, count: int) -> Array:
    weight = np.asarray(weight, np.float64)
    if weight.shape != (count,) or not (np.isfinite(weight).all() and weight.min() >= 0 and weight.any()):
        raise ValueError(f"need a finite weight for each of the {count} redshifts, with none negative and not all 0")
    return weight


def stack(pdfs: Array, weight: Weight) -> Array:
    """The weighted sum of the PDFs."""
    return (pdfs if weight is None else pdfs * weight[:, None]).sum(axis=0, dtype=np.float64)


def normalised(grid: Grid, pdfs: Array) -> tuple[Array, int]:
    """A copy of `pdfs` with no negative values and unit mass, and how many had none."""
    clean = np.where(np.isfinite(pdfs) & (pdfs > 0), pdfs, 0)
    empty = ~clean.any(axis=1)
    clean[empty] = 1
    mass = np.trapezoid(clean, dx=grid.step)
    return (clean / mass[:, None]).astype(np.float32), int(empty.sum())


def measure(grid: Grid, pdfs: Array, z_spec: Array, z_mode: Array, weight: Weight = None) -> Outcomes:
    """Reduce normalised PDFs to their outcomes."""
    moments = grid.z * grid.step
    moments[[0, -1]] /= 2
    return Outcomes(
        z_spec=z_spec,
        z_mode=z_mode,
        z_mean=pdfs @ moments.astype(np.float32),
        cde_loss=pdf.cde_losses(pdfs, grid.z, z_spec).astype(np.float32),
        density=pdf.density(pdfs, grid.z, z_spec).astype(np.float32),
        pit=pdf.cdf(pdfs, grid.z, z_spec).astype(np.float32),
        weight=weight,
    )


def summarise(outcomes: Outcomes) -> Scores:
    """The scores of one or more galaxies. Bias, NMAD and outlier rates are those of the mode."""
    dz, weight = outcomes.dz, outcomes.weight
    means = {name: weighted.mean(values, weight) for name, values in _averaged(outcomes).items()}
    bias = weighted.median(dz, weight)
    return {
        "n": len(dz),
        **means,
        "cde_loss_se": weighted.mean_error(outcomes.cde_loss, weight),
        "pit_ks": uniform_ks(outcomes.pit, weight),
        "bias": bias,
        "nmad": MAD_TO_SIGMA * weighted.median(np.abs(dz - bias), weight),
    }


def standard_errors(outcomes: Outcomes) -> Scores:
    """How much each score would vary between samples of as many galaxies."""
    dz, weight = outcomes.dz, outcomes.weight
    means = {name: weighted.mean_error(values, weight) for name, values in _averaged(outcomes).items()}
    return {
        **means,
        "pit_ks": _ks_error(outcomes.pit, weight),
        "bias": weighted.median_error(dz, weight),
        "nmad": MAD_TO_SIGMA * weighted.median_error(np.abs(dz - weighted.median(dz, weight)), weight),
    }


def _averaged(outcomes: Outcomes) -> dict[str, Array]:
    """Each galaxy's part in the scores that are means."""
    return {
        "cde_loss": outcomes.cde_loss,
        "log_likelihood": np.log(np.maximum(outcomes.density, DENSITY_FLOOR)),
        "coverage68": outcomes.covered(0.68),
        "coverage95": outcomes.covered(0.95),
        "outlier_rate": outcomes.is_outlier,
        "outlier_rate_15": np.abs(outcomes.dz) > RUBIN_OUTLIER_LIMIT,
    }


def _ks_error(values: Array, weight: Weight) -> float:
    """An upper limit: the binomial error of a cumulative distribution at its median."""
    return 0.5 / weighted.effective_count(weight, len(values)) ** 0.5


def uniform_ks(values: Array, weight: Weight = None) -> float:
    """The Kolmogorov-Smirnov distance of `values` from the uniform distribution on [0, 1]."""
    order = np.argsort(values)
    rising, after = values[order], weighted.shares(weight, order)
    before = np.r_[0, after[:-1]]
    return float(np.maximum(after - rising, rising - before).max())


def stacked_ks(grid: Grid, stacked: Array, z_spec: Array, weight: Weight = None) -> float:
    """The Kolmogorov-Smirnov distance between summed PDFs and the true redshifts."""
    # With the redshifts among the knots, the trapezoid rule is exact at each of them.
    inside = np.clip(z_spec, grid.z_min, grid.z_max)
    knots = np.union1d(grid.z, inside)
    height = np.interp(knots, grid.z, stacked)
    mass = np.r_[0, np.cumsum(np.diff(knots) * (height[1:] + height[:-1]))]
    return uniform_ks(mass[np.searchsorted(knots, inside)] / mass[-1], weight)
