"""The path of a block of galaxies: members' PDFs, their cell's combination, calibration, summaries."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streampz import outliers, summaries
from streampz.cells import Cells
from streampz.combine import Combiner, Votes
from streampz.combine.votes import groups
from streampz.fallback import Fallback
from streampz.flags import Flag
from streampz.grid import Grid
from streampz.lanes import Array, aligned, copy, kernel
from streampz.members import Member
from streampz.outliers import Outliers
from streampz.survey import NO_ESTIMATE, Inputs, Survey

OUTSIDE_TRAINING, GRID_EDGE = int(Flag.OUTSIDE_TRAINING), int(Flag.GRID_EDGE)
EDGE_SHARE = 0.5  # a PDF that ends at this share of its peak or more has been cut off by the grid


@dataclass(frozen=True)
class Tuning:
    powers: Array  # (n_bands + 2,): section 3.1's alpha, for each gap in the bands
    tilt: Array  # (grid.width,): what brings a combination's stacked PDFs to the training set's N(z)
    sigma: float  # half of zConf's window, over 1 + z

    def apply(self, pdfs: Array, grid: Grid, gap: Array) -> None:
        summaries.sharpen(pdfs, grid, self.powers[gap], self.tilt)


@dataclass(frozen=True)
class Voter:
    member: Member
    tuning: Tuning


@dataclass(frozen=True)
class Combination:
    combiner: Combiner
    tuning: Tuning
    fallback: Fallback | None
    outliers: Outliers


class Results(NamedTuple):
    """Room for the results, with a galaxy in each row of `pdfs` and each column of the others."""

    floats: Array  # (SUMMARIES, n), with p_outlier in the tail's place
    labels: Array  # (3, n): cell, template, flags
    pdfs: Array  # (n, grid.points)
    members: Array | None  # (n_members, n, grid.points)


@dataclass(frozen=True)
class Ensemble:
    grid: Grid
    survey: Survey
    voters: tuple[Voter, ...]
    cells: Cells | None  # a model without a training set has none

    def estimate(self, flux_njy: Array, err_njy: Array, combination: Combination, out: Results, start: int) -> None:
        """Write these galaxies' results into `out`, from `start` on."""
        inputs = self.survey.inputs(flux_njy, err_njy)
        count = len(flux_njy)
        pdfs, template = aligned(len(self.voters) + 1, count, self.grid.width), np.full(count, -1, np.int32)
        for voter, own in zip(self.voters, pdfs, strict=False):
            if (best := voter.member.fill(inputs, own)) is not None:
                template = best
        cell, beyond = self.locate(inputs)
        votes, combined = self.votes(pdfs[:-1], inputs.gap, cell), pdfs[-1]
        combination.combiner.fill(votes, combined)
        combination.tuning.apply(combined, self.grid, inputs.gap)
        if combination.fallback:
            combination.fallback.apply(combined, votes.pdfs, beyond, self.grid.rows)
        floats = summaries.summarise(combined, self.grid, combination.tuning.sigma)
        features = outliers.features(votes.shapes, inputs.attributes)
        floats[summaries.TAIL] = combination.outliers.probability(features, floats, beyond)
        _publish(floats, cell, template, inputs.flags, beyond, combined, self.grid.rows, *out[:3], start)
        if out.members is not None:
            known = (inputs.flags & NO_ESTIMATE == 0)[:, None]
            out.members[:, start : start + count] = np.where(known, votes.pdfs[..., : self.grid.points], np.nan)

    def locate(self, inputs: Inputs) -> tuple[Array, Array]:
        if self.cells is None:
            return np.full(len(inputs.gap), -1, np.int32), np.zeros(len(inputs.gap), np.float32)
        return self.cells.locate(inputs.attributes)

    def votes(self, pdfs: Array, gap: Array, cell: Array) -> Votes:
        """Tune the members' `pdfs` in place, and describe them."""
        powers, sigmas = self._tunings
        return Votes(pdfs, summaries.describe(pdfs, self.grid, powers.take(gap, axis=1), sigmas), groups(cell, gap))

    @cached_property
    def _tunings(self) -> tuple[Array, Array]:
        return np.array([v.tuning.powers for v in self.voters]), np.array([v.tuning.sigma for v in self.voters])


@kernel
def _publish(
    floats: Array,
    cell: Array,
    template: Array,
    flags: Array,
    beyond: Array,
    pdfs: Array,
    rows: Array,
    out_floats: Array,
    out_labels: Array,
    out_pdfs: Array,
    start: int,
) -> None:
    points = out_pdfs.shape[1]
    for i in range(len(flags)):
        place, source, target = start + i, pdfs[i], out_pdfs[start + i]
        if flags[i] & NO_ESTIMATE:
            out_floats[:, place], target[:] = np.nan, np.nan
            out_labels[0, place], out_labels[1, place], out_labels[2, place] = -1, -1, flags[i]
            continue
        copy(source, target, points)
        for k in range(len(floats)):
            out_floats[k, place] = floats[k, i]
        peak = source[min(int((floats[summaries.MODE, i] - rows[0, 0]) / rows[1, 1] + 0.5), points - 1)]
        edge = max(source[0] * (rows[0, 0] > 0), source[points - 1]) >= EDGE_SHARE * peak or source[0] >= peak
        out_labels[0, place], out_labels[1, place] = cell[i], template[i]
        out_labels[2, place] = flags[i] | OUTSIDE_TRAINING * (beyond[i] > 0) | GRID_EDGE * edge
