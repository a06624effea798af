"""Fitting the seven combinations of Table 1 to the members' out-of-bag PDFs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import minimize
from scipy.special import entr, softmax

from streampz import pdf
from streampz.kernels.buffers import Array
from streampz.model.cells import CELLS
from streampz.model.combine import Combiner
from streampz.model.combine.average import Average, ShapeAverage
from streampz.model.combine.hierarchical import Hierarchical
from streampz.model.combine.votes import Votes, count_groups
from streampz.model.sharpening import normalise
from streampz.model.summaries import SHAPE_MEAN
from streampz.sampling import thinned
from streampz.training.sample import TrainingSet, mixture_weights

WINDOW, GOOD = 0.05, 0.5  # eq. 10: a good PDF has this much of its mass this near the true redshift
# Section 3.3: the mixtures that are kept, drawn at each step, and dropped at the start.
MIXTURES, A_STEP, BURN_IN = 800, 3, 60
# The concentrations at which a cell's chain starts: around the best overall weights, and flat.
START, FLAT_START = 20, 0.1
STRENGTH = 100  # galaxies' worth of the overall answer in each cell's
RIDGE = 0.01  # as a share of the members' mean squared error
# Hierarchical Bayes: the range of gamma before it is scaled, and of the fitted parameters.
GAMMAS, EXPONENTS, LOG_GAMMA_SCALES = (0.005, 0.5), (0, 2), (-8, 0)
FIRST_LOG_GAMMA_SCALE = -3
SEARCH = {"eps": 2e-3, "maxiter": 12}
NZ_SMOOTHING = 0.25  # of a cell's N(z), in standard deviations of all the redshifts
MAX_FITTED = 6000


@dataclass(frozen=True)
class MemberScores:
    """How the members did on the validation galaxies."""

    sample: TrainingSet
    votes: Votes

    @property
    def members(self) -> int:
        return len(self.votes.pdfs)

    @cached_property
    def counts(self) -> Array:
        """The galaxies' weight in each group, (n_groups,)."""
        groups = count_groups(len(self.sample.bands.names))
        return np.bincount(self.votes.group, self.sample.validation.weight, groups)

    @cached_property
    def masses(self) -> Array:
        """Each member's probability within eq. 10's window, (n_validation, n_members)."""
        grid, z = self.sample.grid, self.sample.validation.z
        low, high = z - WINDOW, z + WINDOW
        each = [pdf.cdf(own, grid, high) - pdf.cdf(own, grid, low) for own in self.votes.pdfs]
        return np.transpose(each)

    @cached_property
    def merits(self) -> Array:
        """What the evidence is made of, (n_validation, n_members).

        It is linear in a mixture's weights.
        """
        if self.sample.preset.counted_evidence:
            return self.masses
        return np.transpose([self.sample.densities(own) for own in self.votes.pdfs])

    def sums(self, values: Array) -> Array:
        """Add up (n_validation, k) by group."""
        weighted = values.T * self.sample.validation.weight
        sums = [np.bincount(self.votes.group, column, len(self.counts)) for column in weighted]
        return np.transpose(sums)

    def per_galaxy(self, sums: Array) -> Array:
        """Turn the groups' sums, (n_groups, k), into means. Those of an empty group are 0."""
        return sums / np.maximum(self.counts, 1e-9)[:, None]

    def bad_shares(self, masses: Array) -> Array:
        """Eq. 10's share of bad PDFs in each group, for (n_validation, n_models)."""
        return self.per_galaxy(self.sums(masses <= GOOD))

    def evidence(self, merits: Array) -> Array:
        """log P(D | model) in each group, for (n_validation, n_models)."""
        if not self.sample.preset.counted_evidence:
            return self.sums(np.log(merits))
        bad = self.bad_shares(merits)
        # Eq. 11, which would rise again once more than half are bad.
        entropy = entr(bad) + entr(1 - bad)
        return -self.counts[:, None] * np.where(bad < 0.5, entropy, 2 * np.log(2) - entropy)

    def shrink(self, values: Array) -> Array:
        """Pull each group's values towards the mean over the cells.

        The paper leaves sparse cells undefined.
        """
        overall = np.average(values[:CELLS], axis=0, weights=self.counts[:CELLS] + 1e-9)
        trust = (self.counts / (self.counts + STRENGTH))[:, None]
        return np.ascontiguousarray(trust * values + (1 - trust) * overall, np.float32)

    def everywhere(self, weights: Array) -> Array:
        """The same `weights` for every group, (n_groups, n_members)."""
        return np.tile(weights.astype(np.float32), (len(self.counts), 1))


def flat(scores: MemberScores) -> Combiner:
    return Average(scores.everywhere(np.full(scores.members, 1 / scores.members)))


def best_fit(scores: MemberScores) -> Combiner:
    """The weights that bring the mean redshift closest to the true one.

    They sum to 1, but may have either sign.
    """
    z = scores.sample.validation.z
    errors = ((scores.votes.shapes[:, SHAPE_MEAN] - z) / (1 + z)).T
    products = scores.sums(np.einsum("ij,ik->ijk", errors, errors).reshape(len(z), -1))
    covariance = scores.shrink(scores.per_galaxy(products))
    covariance = covariance.reshape(-1, scores.members, scores.members)
    ridge = RIDGE * covariance.trace(axis1=1, axis2=2)[:, None, None] / scores.members + 1e-12
    weights = np.linalg.inv(covariance + ridge * np.eye(scores.members)).sum(2)
    return Average((weights / weights.sum(1, keepdims=True)).astype(np.float32))


def oracle(scores: MemberScores) -> Combiner:
    """The one best member in each cell."""
    each = scores.shrink(scores.per_galaxy(scores.evidence(scores.merits)))
    return Average(np.eye(scores.members, dtype=np.float32)[each.argmax(1)])


def model_average(scores: MemberScores) -> Combiner:
    """Bayesian model averaging, section 3.2."""
    return Average(scores.shrink(softmax(scores.evidence(scores.merits), axis=1)))


def model_combination(scores: MemberScores) -> Combiner:
    """Bayesian model combination, section 3.3, in every cell at once.

    The posterior mean of the mixtures is itself one mixture.
    """
    sample, rng = scores.sample, scores.sample.rng("bmc")
    concentration = np.ones((len(scores.counts), 1, scores.members))
    # From a flat start, the shrinking steps never reach a dominant member.
    if sample.preset.tuned_combiners:
        overall = mixture_weights(scores.merits.T, sample.validation.weight)
        concentration = FLAT_START * concentration + START * overall
    mixtures, evidence = [], []
    for _ in range((BURN_IN + MIXTURES) // A_STEP + 1):
        drawn = rng.gamma(concentration.repeat(A_STEP, axis=1))
        drawn /= drawn.sum(2, keepdims=True)  # Dirichlet draws, (n_groups, A_STEP, n_members)
        merits = np.einsum("ik,ijk->ij", scores.merits, drawn[scores.votes.group])
        mixtures.append(drawn)
        evidence.append(scores.evidence(merits))
        best = evidence[-1].argmax(1)
        concentration += np.take_along_axis(drawn, best[:, None, None], axis=1)  # eq. 16
    posterior = softmax(np.hstack(evidence)[:, -MIXTURES:], axis=1)
    weights = np.einsum("ge,gek->gk", posterior, np.hstack(mixtures)[:, -MIXTURES:])
    return Average(scores.shrink(weights))


def hierarchical(scores: MemberScores) -> Combiner:
    """Hierarchical Bayes, section 3.4.

    A wrong member gives way to the cell's N(z), and gamma is uniform up to twice its bad fraction.
    """
    weights = scores.everywhere(np.full(scores.members, 1 / scores.members))
    gammas = scores.shrink(scores.bad_shares(scores.masses)).clip(*GAMMAS)
    papers = Hierarchical(weights, gammas, _group_nz(scores))
    if not scores.sample.preset.tuned_combiners:
        return papers

    in_cells = scores.votes.group < CELLS
    rows = [thinned(np.flatnonzero(own), MAX_FITTED) for own in (in_cells, ~in_cells)]
    complete, lacking = scores.sample.map(lambda own: _tuned(scores, papers, own), rows)
    weights = np.r_[complete.weights[:CELLS], lacking.weights[CELLS:]]
    weights = weights / np.maximum(weights.sum(1, keepdims=True), 1e-6)
    gammas = np.r_[complete.gammas[:CELLS], lacking.gammas[CELLS:]]
    return Hierarchical(weights, gammas, papers.defaults)


def _group_nz(scores: MemberScores) -> Array:
    """The smoothed N(z) of each group, (n_groups, grid.width)."""
    grid, validation = scores.sample.grid, scores.sample.validation
    points = np.rint((validation.z - grid.z_min) / grid.step).astype(int)
    histograms = np.zeros((len(scores.counts), grid.points))
    np.add.at(histograms, (scores.votes.group, points), validation.weight)
    width = max(validation.z.std() * NZ_SMOOTHING / grid.step, 1)
    smooth = gaussian_filter1d(histograms, width, axis=1)
    return grid.widen((scores.shrink(scores.per_galaxy(smooth)) + 1e-6) / grid.step)


def _tuned(scores: MemberScores, papers: Hierarchical, rows: Array) -> Hierarchical:
    """Fit each member's exponent and gamma to these `rows`. The paper's share one of each."""
    sample, members = scores.sample, scores.members
    pdfs = np.take(scores.votes.pdfs, rows, axis=1)
    votes = Votes(pdfs, scores.votes.shapes, scores.votes.group[rows])
    combined = sample.empty_pdfs(len(rows))

    def build(parameters: Array) -> Hierarchical:
        exponents, log_scales = np.split(parameters, 2)
        gammas = (papers.gammas * np.exp(log_scales)).astype(np.float32)
        return Hierarchical(scores.everywhere(exponents), gammas, papers.defaults)

    def loss(parameters: Array) -> float:
        build(parameters).fill(votes, combined)
        return sample.loss(normalise(combined, sample.grid), rows)

    start = np.r_[papers.weights[0], [FIRST_LOG_GAMMA_SCALE] * members]
    if not len(rows):
        return build(start)
    bounds = [EXPONENTS] * members + [LOG_GAMMA_SCALES] * members
    return build(minimize(loss, start, method="L-BFGS-B", bounds=bounds, options=SEARCH).x)


FITTERS: dict[str, Callable[[MemberScores], Combiner]] = {
    "bmc": model_combination,
    "bma": model_average,
    "hb": hierarchical,
    "wa-flat": flat,
    "wa-shape": lambda _: ShapeAverage(),
    "wa-fit": best_fit,
    "wa-oracle": oracle,
}
