"""The path of a block of galaxies: members, combination, calibration and summaries."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streampz.fields import NULL_RECORD
from streampz.grid import Grid, Nodes
from streampz.kernels.buffers import Array, aligned
from streampz.kernels.compiling import kernel
from streampz.kernels.maths import clamp, copy
from streampz.model import outliers
from streampz.model.cells import Cells
from streampz.model.classifier import GRID_EDGE, OUTSIDE_TRAINING, Classifier
from streampz.model.combine import Combiner, Votes
from streampz.model.combine.votes import groups
from streampz.model.fallback import Fallback
from streampz.model.inputs import NO_ESTIMATE, Inputs, Survey
from streampz.model.members import Member
from streampz.model.outliers import Outliers
from streampz.model.sharpening import sharpen
from streampz.model.summaries import Thresholds, describe, summarise


@dataclass(frozen=True)
class Tuning:
    powers: Array  # (n_bands + 2,): section 3.1's alpha, for each pattern of missing bands
    sigma: float  # half of zConf's window, over 1 + z
    tilt: Array | None = None  # (grid.width,): what brings the stacked PDFs to the spectra's N(z)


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


@dataclass(frozen=True)
class Ensemble:
    grid: Grid
    survey: Survey
    voters: tuple[Voter, ...]
    cells: Cells | None  # a model without a training set has none
    thresholds: Thresholds
    classifier: Classifier | None = None

    def estimate(
        self,
        inputs: Inputs,
        combination: Combination,
        results: Array,
        pdfs: Array,
    ) -> Array:
        """Fill `results`, of `fields.RECORD`, and `pdfs`, (n_galaxies, grid.points).

        Gives the members' own PDFs.
        """
        grid, tuning = self.grid, combination.tuning
        scratch = aligned(len(self.voters) + 1, len(results), grid.width)
        members, combined = scratch[:-1], scratch[-1]
        for voter, own in zip(self.voters, members, strict=True):
            for name, values in (voter.member.fill(inputs, own) or {}).items():
                results[name] = values
        cell, extrapolation = self.locate(inputs)
        votes = self.votes(members, inputs.pattern, cell)
        combination.combiner.fill(votes, combined)
        sharpen(combined, grid, tuning.powers.take(inputs.pattern), tuning.tilt)
        if combination.fallback:
            combination.fallback.apply(combined, members, extrapolation, grid.nodes)
        tails = summarise(combined, grid, tuning.sigma, self.thresholds, results)
        features = outliers.features(votes.shapes, inputs.attributes)
        combination.outliers.classify(features, results, tails, extrapolation)
        results["cell"], results["flags"] = cell, inputs.flags
        if self.classifier:
            self.classifier.classify(inputs, results)
        _finish(combined, extrapolation, grid.nodes, self.thresholds.edge_share, results, pdfs)
        return members

    def locate(self, inputs: Inputs) -> tuple[Array, Array]:
        """Each galaxy's cell and its extrapolation. With no map, they are null and 0."""
        if self.cells is None:
            count = len(inputs.flags)
            return np.full(count, -1, np.int32), np.zeros(count, np.float32)
        return self.cells.locate(inputs)

    def votes(self, pdfs: Array, pattern: Array, cell: Array) -> Votes:
        """Tune the members' `pdfs` in place, and describe them."""
        powers, sigmas = self._tunings
        shapes = describe(pdfs, self.grid, powers.take(pattern, axis=1), sigmas, self.thresholds)
        return Votes(pdfs, shapes, groups(cell, pattern))

    @cached_property
    def _tunings(self) -> tuple[Array, Array]:
        """The members' powers, (n_members, n_patterns), and sigmas, (n_members,)."""
        tunings = [voter.tuning for voter in self.voters]
        return np.array([own.powers for own in tunings]), np.array([own.sigma for own in tunings])


@kernel
def _finish(
    pdfs: Array,
    extrapolation: Array,
    nodes: Nodes,
    edge_share: float,
    results: Array,
    out: Array,
) -> None:
    """Copy `pdfs` to `out` unpadded, add the last flags, and null what has no estimate."""
    for i, result in enumerate(results):
        row, flags = pdfs[i], result.flags
        if flags & NO_ESTIMATE:
            results[i], out[i] = NULL_RECORD[0], np.nan
            result.flags = flags
            continue
        copy(row, out[i], nodes.points)
        peak = row[int(clamp((result.z_mode - nodes.z[0]) / nodes.step + 0.5, nodes.points - 1.0))]
        first = row[0] * (nodes.z[0] > 0)  # nothing lies below z = 0, so a PDF may end there high
        cut_off = max(first, row[nodes.points - 1]) >= edge_share * peak or row[0] >= peak
        result.flags |= OUTSIDE_TRAINING * (extrapolation[i] > 0) | GRID_EDGE * cut_off
