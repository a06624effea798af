"""Where the training galaxies lie in magnitude space, and a catalogue's offsets from them.

A catalogue differs from the spectra in two ways. Another selection changes how many
galaxies each part of the locus has, and moves the parts that it cuts. An offset moves
every part alike, across the locus too. So the parts' shares are fitted with the offsets,
and the more they differ from the training set's, the less a move along the locus is
believed.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from streampz.kernels.buffers import Array
from streampz.kernels.som import cluster, nearest
from streampz.model.inputs import LOG_ERROR, MAGNITUDE, MISSING, NO_ESTIMATE, Inputs
from streampz.photometry import MAGNITUDES_PER_LN
from streampz.sampling import thinned

MOST_MEASURED = 50_000  # of a longer catalogue, a sample is taken
# Galaxies within the training set's magnitudes that a measurement needs, and uses.
FEWEST, MOST = 300, 4000
HEAVIEST = 4  # the weight that a galaxy of a rare magnitude may have
NOISE_CLASSES, CLASS_ROUNDS = 12, 3
LEAST_NOISE, UNOBSERVED_VARIANCE = 0.04, 25.0  # magnitudes; magnitudes squared
FREEDOM, STRAY = 10, 40  # each part is a Student's t; a galaxy with a chi^2 past STRAY is not of it
MOVE_FREEDOM = 4  # the parts' own moves scatter about the offsets as another Student's t
ROUNDS, OVERSHOOT = 20, 1.5
# A selection that scatters the log shares by `mismatch` may move a part by PART_DRIFT * mismatch
# of its width, and the whole locus by a `drift` times mismatch**2 of its length.
PART_DRIFT, LEAST_MISMATCH = 0.7, 0.03
DRIFT_TO_NAME, DRIFT_TO_CORRECT = 0.1, 0.4  # a wrong correction does more harm than a wrong warning
USUAL_OFFSET = 0.01  # the scale of the Cauchy prior: most bands have next to none, and a few much
SHARED_VARIANCE, LEAST_VARIANCE = 100.0, 0.002**2  # of an offset in all bands, and of each band's
PRIOR_ROUNDS = 15


class Points(NamedTuple):
    """Galaxies' magnitudes.

    Those with like errors form a class, which shares one matrix inverse.
    """

    magnitudes: Array  # (n, n_bands)
    noise_class: Array  # (n,)
    variances: Array  # (n_classes, n_bands)

    @classmethod
    def of(cls, attributes: Array) -> Self:
        variances = (MAGNITUDES_PER_LN * np.exp(attributes[:, LOG_ERROR])) ** 2
        variances[attributes[:, MISSING] == 1] = UNOBSERVED_VARIANCE
        levels = np.log(variances + LEAST_NOISE**2).astype(np.float32)
        centres = cluster(levels, NOISE_CLASSES, np.random.default_rng(0), CLASS_ROUNDS)
        used, classes = np.unique(nearest(levels, centres), return_inverse=True)
        medians = [np.median(variances[classes == own], axis=0) for own in range(len(used))]
        return cls(attributes[:, MAGNITUDE].astype(float), classes, np.array(medians, float))

    def by_class(self, values: Array) -> Array:
        """Add up `values`, (n, k), into (n_classes, k)."""
        return np.eye(len(self.variances))[self.noise_class].T @ values


class Comparison(NamedTuple):
    """Each of some points against each part of a locus."""

    precisions: Array  # (n_classes, n_parts, n_bands, n_bands), with the noise
    pulls: Array  # (n, n_parts, n_bands): precision times residual
    chi2: Array  # (n, n_parts)
    log_heights: Array  # (n, n_parts)

    def memberships(self, shares: Array, chi2: Array) -> tuple[Array, Array]:
        """Each point's probability of each part, and that times its weight in a Student's t fit."""
        power = FREEDOM + self.pulls.shape[2]
        logs = np.log(shares) + self.log_heights - power / 2 * np.log1p(chi2 / FREEDOM)
        odds = np.exp(logs - logs.max(1, keepdims=True))
        probabilities = odds / odds.sum(1, keepdims=True)
        return probabilities, probabilities * power / (FREEDOM + chi2)


@dataclass(frozen=True)
class Locus:
    """A mixture of the galaxies' magnitudes without their noise."""

    shares: Array  # (n_parts,)
    means: Array  # (n_parts, n_bands)
    covariances: Array  # (n_parts, n_bands, n_bands)
    band: int
    # Magnitudes in that band that part the galaxies evenly, but for the brightest and faintest few.
    edges: Array

    def compare(self, points: Points) -> Comparison:
        noise = points.variances[:, None, :, None] * np.eye(self.means.shape[1])
        noisy = self.covariances + noise
        precisions, residuals = np.linalg.inv(noisy), points.magnitudes - self.means[:, None]
        pulls = np.empty_like(residuals)
        for number, precision in enumerate(precisions):
            rows = points.noise_class == number
            pulls[:, rows] = residuals[:, rows] @ precision
        chi2 = np.einsum("kib,kib->ik", pulls, residuals)
        log_heights = -np.linalg.slogdet(noisy).logabsdet[points.noise_class] / 2
        return Comparison(precisions, pulls.swapaxes(0, 1), chi2, log_heights)

    def offsets(self, inputs: Inputs, drift: float = DRIFT_TO_NAME) -> Array | None:
        """How much fainter each band is in these galaxies, (n_bands,).

        It is None if too few of them have the training set's magnitudes.
        """
        attributes = inputs.attributes[inputs.flags & NO_ESTIMATE == 0]
        n_bins = len(self.edges) - 1
        bins = np.digitize(attributes[:, MAGNITUDE, self.band], self.edges) - 1
        is_observed = attributes[:, MISSING, self.band] < 1
        rows = np.flatnonzero((bins >= 0) & (bins < n_bins) & is_observed)
        if len(rows) < FEWEST:
            return None
        rows = thinned(rows, MOST)
        # With the training set's magnitudes, a deeper sample is not another selection.
        in_own_bin = np.bincount(bins[rows])[bins[rows]]
        weights = (len(rows) / n_bins / in_own_bin).clip(max=HEAVIEST)
        weights = weights * weights.sum() / (weights @ weights)  # they sum to the effective count
        return self._fit_offsets(Points.of(attributes[rows]), weights, drift)

    def _fit_offsets(self, points: Points, weights: Array, drift: float) -> Array:
        found, along = self.compare(points), self._along()
        offsets, shares = np.zeros(self.means.shape[1]), self.shares
        for _ in range(ROUNDS):
            squares = (found.precisions @ offsets @ offsets)[points.noise_class]
            chi2 = found.chi2 - 2 * found.pulls @ offsets + squares
            probabilities, trust = found.memberships(shares, chi2)
            counts = (probabilities * weights[:, None]).sum(0)
            shares, mismatch = self._selection(counts, weights.sum())

            trust = trust * weights[:, None] * (chi2 < STRAY)
            moves, uncertainty = _moves(points, found, trust, offsets)
            scatter = uncertainty + (PART_DRIFT * mismatch) ** 2 * self.covariances
            step, covariance = _shared_move(moves, scatter)
            offsets = _sparse(offsets + step, covariance + (drift * mismatch**2) ** 2 * along)
        return offsets

    def _selection(self, counts: Array, total: float) -> tuple[Array, float]:
        """The parts' shares of these `counts`, and their mismatch with the training set's.

        That is the scatter of the log shares, beyond what chance would give.
        """
        parts = len(self.shares)
        excess = 4 * np.sum((np.sqrt(counts / total) - np.sqrt(self.shares)) ** 2) - parts / total
        mismatch = np.sqrt(max(excess, LEAST_MISMATCH**2))
        strength = 2 * parts / mismatch**2
        return (counts + strength * self.shares) / (total + strength), mismatch

    def _along(self) -> Array:
        """The covariance of the galaxies' colours, with its narrow directions suppressed."""
        to_colours = np.eye(self.means.shape[1]) - 1 / self.means.shape[1]
        between = np.cov(self.means.T, aweights=self.shares, ddof=0)
        within = np.tensordot(self.shares, self.covariances, 1)
        colours = to_colours @ (between + within) @ to_colours
        return colours @ colours / np.linalg.eigvalsh(colours)[-1]


def _moves(points: Points, found: Comparison, trust: Array, offsets: Array) -> tuple[Array, Array]:
    """Each part's own move past the `offsets`, (n_parts, n_bands), and its covariance."""
    information = np.einsum("ck,ckab->kab", points.by_class(trust), found.precisions)
    covariance = np.linalg.inv(information + 1e-6 * np.eye(len(offsets)))
    pulls = np.einsum("ik,ikb->kb", trust, found.pulls)
    moves = np.einsum("kab,kb->ka", covariance, pulls) - offsets
    moves[trust.sum(0) < 1e-3] = 0
    return moves, covariance


def _shared_move(moves: Array, scatter: Array) -> tuple[Array, Array]:
    """A step a little past the robust mean of the parts' `moves`, and that mean's covariance."""
    bands, precision = moves.shape[1], np.linalg.inv(scatter)
    chi2 = np.einsum("ka,kab,kb->k", moves, precision, moves)
    precision *= ((MOVE_FREEDOM + bands) / (MOVE_FREEDOM + chi2))[:, None, None]
    covariance = np.linalg.inv(precision.sum(0) + np.eye(bands))
    return OVERSHOOT * covariance @ np.einsum("kab,kb->a", precision, moves), covariance


def _sparse(measured: Array, covariance: Array) -> Array:
    """The most probable offsets under the Cauchy prior.

    One that is shared by all bands cannot be seen, and is left out.
    """
    precision = np.linalg.inv(covariance + SHARED_VARIANCE + LEAST_VARIANCE * np.eye(len(measured)))
    offsets = measured - np.median(measured)
    for _ in range(PRIOR_ROUNDS):
        prior = np.diag(2 / (offsets**2 + USUAL_OFFSET**2))
        offsets = np.linalg.solve(precision + prior, precision @ measured)
    return offsets
