"""Filling a pool with training redshifts, and choosing its smoothing out of bag."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from streampz.grid import Grid
from streampz.kernels.buffers import Array
from streampz.model.members.pool import Pool
from streampz.model.sharpening import normalise
from streampz.sampling import thinned
from streampz.training.drawing import resample
from streampz.training.sample import Lessons, TrainingSet

LESSONS, LESSONS_A_GALAXY = 120_000, 8  # at most
MAX_BAG = 30_000  # a voter learns from some of the lessons, which keeps models small
REACH = 2.5  # standard deviations, at which the smoothing is cut
WIDTHS = 0.002 * 1.4 ** np.arange(9)  # of the smoothing, over 1 + z
BAG_GROWTH = 1.5  # moved copies of a galaxy differ, so a bag may hold more than there are galaxies
MAX_TRIED = 6000
ABSTAIN = np.iinfo(np.uint32).max


class Ballot(NamedTuple):
    """One tree or map."""

    draws: Array  # (n_groups, n_draws)
    validation_groups: Array  # (n_validation,)
    unseen: Array  # (n_validation,): whether it learnt nothing of that galaxy's group


class Bags:
    """What each tree or map learns from.

    That is a bootstrap sample, or else half the groups, of which the next voter has the other
    half.
    """

    def __init__(self, sample: TrainingSet, purpose: str, served: int) -> None:
        self._sample, self._purpose = sample, purpose
        count = min(LESSONS, LESSONS_A_GALAXY * sample.size)

        def lessons(wary: float) -> Lessons:
            noise = sample.preset.perturbation
            return sample.lessons(count, sample.rng(purpose), noise, wary, spoilt=False)

        self._plain = lessons(wary=0)
        self._wary = lessons(wary=1) if sample.wary else self._plain
        self._wary_share = round(sample.wary * served) / served
        # A galaxy must be unseen by as many as are served, for its PDFs to be as smooth as theirs.
        self.voters = range(math.ceil(served * (math.e if sample.preset.bootstrap else 2)))

    def __call__(self, number: int) -> tuple[Lessons, Array]:
        """A voter's lessons, and which validation galaxies it never sees."""
        sample, groups = self._sample, self._sample.group.max() + 1
        if sample.preset.bootstrap:
            counts = sample.rng(self._purpose, number).poisson(1, groups)
        else:
            counts = (sample.rng(self._purpose, number // 2).permutation(groups) + number) % 2
        # The wary voters are spread evenly, so that the served ones have their share.
        share = self._wary_share
        is_wary = math.floor((number + 1) * share) > math.floor(number * share)
        lessons = self._wary if is_wary else self._plain
        growth = BAG_GROWTH if sample.other_sky else counts.mean()
        size = min(round(sample.size * growth), MAX_BAG)
        rows = resample(counts[lessons.group] + 1e-9, size, sample.rng(self._purpose, number, 1))
        return Lessons(*(part[rows] for part in lessons)), counts[sample.validation.group] == 0


def draw(groups: Array, z: Array, grid: Grid, shape: tuple[int, int], rng: Generator) -> Array:
    """Grid points at even quantiles of each group's redshifts, in the `shape` (n_groups, n_draws).

    Rounding at random keeps them unbiased.
    """
    n_groups, n_draws = shape
    counts = np.bincount(groups, minlength=n_groups)
    levels = (np.arange(n_draws) + rng.random((n_groups, 1))) / n_draws
    places = (np.cumsum(counts) - counts)[:, None] + (levels * counts[:, None]).astype(int)
    chosen = z[np.lexsort((z, groups))][np.minimum(places, len(z) - 1)]
    points = (chosen - grid.z_min) / grid.step + rng.random(shape)
    return np.minimum(points, grid.points - 1).astype(np.uint16)


def gaussian_taps(grid: Grid, width: float) -> Array:
    """A Gaussian of this `width` times 1 + z at each grid point, (2 * reach + 1, grid.width)."""
    sigma = width * (1 + grid.z) / grid.step
    reach = min(math.ceil(REACH * sigma.max()), grid.points)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1)[:, None] / sigma) ** 2)
    return grid.widen(taps / taps.sum(0))


def fit_pool(sample: TrainingSet, ballots: Sequence[Ballot], served: int) -> tuple[Pool, Array]:
    """The pool of the first `served` voters, and the validation galaxies' PDFs.

    Each PDF comes from all the voters that did not see that galaxy.
    """
    starts = np.cumsum([0] + [len(ballot.draws) for ballot in ballots])
    draws = np.concatenate([ballot.draws for ballot in ballots])
    votes = (
        np.where(own.unseen, start + own.validation_groups, ABSTAIN)
        for start, own in zip(starts, ballots, strict=False)
    )
    groups = np.array(list(votes), np.uint32)

    def pdfs(width: float, rows: Array) -> Array:
        out = sample.empty_pdfs(len(rows))
        pool = Pool(draws, gaussian_taps(sample.grid, width))
        pool.fill(np.ascontiguousarray(groups[:, rows]), out)
        return normalise(out, sample.grid)

    every = np.arange(groups.shape[1])
    tried = thinned(every[sample.validation.unspoilt], MAX_TRIED)
    losses = sample.map(lambda width: sample.loss(pdfs(width, tried), tried), WIDTHS)
    width = WIDTHS[np.argmin(losses)]
    return Pool(draws[: starts[served]], gaussian_taps(sample.grid, width)), pdfs(width, every)
