"""Where the training galaxies lie in magnitude space, and how far a catalogue's zero points are from theirs.

A catalogue differs from the spectra in two ways. Another selection changes how many galaxies each part of the locus
has, and moves the parts that it cuts. An offset moves every part alike, across the locus too. So the parts' shares are
fitted with the offsets, and the more they differ from the training set's, the less a move along the locus is believed.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from streampz.kernels.buffers import Array
from streampz.kernels.som import cluster, nearest
from streampz.model.inputs import LOG_ERROR, MAGNITUDE, MISSING, NO_ESTIMATE, Inputs
from streampz.photometry import MAGNITUDES_PER_LN

MOST_MEASURED = 50_000  # of a longer catalogue, a sample is taken
FEWEST, MOST = 300, 4000  # galaxies within the training set's magnitudes that a measurement needs, and uses
NOISE_CLASSES, LEAST_NOISE, UNOBSERVED_VARIANCE = 12, 0.04, 25.0
FREEDOM, STRAY = 10, 40  # each part is a Student's t; a galaxy with a chi^2 past STRAY is no part of it
ROUNDS, OVERSHOOT = 20, 1.5
# A selection that scatters the log shares by `mismatch` may move a part by PART_DRIFT * mismatch of its width,
# and the whole locus by a `drift` times mismatch**2 of its length.
PART_DRIFT, LEAST_MISMATCH = 0.7, 0.03
DRIFT_TO_NAME, DRIFT_TO_CORRECT = 0.1, 0.4  # a wrong correction does more harm than a wrong warning
USUAL_OFFSET = 0.01  # the scale of the Cauchy prior: most bands have next to none, and a few have much


class Points(NamedTuple):
    """Galaxies' magnitudes. Those with like errors form a class, which shares one matrix inverse."""

    magnitudes: Array  # (n, n_bands)
    noise_class: Array  # (n,)
    variances: Array  # (n_classes, n_bands)

    @classmethod
    def of(cls, attributes: Array) -> Self:
        variances = (MAGNITUDES_PER_LN * np.exp(attributes[:, LOG_ERROR])) ** 2
        variances[attributes[:, MISSING] == 1] = UNOBSERVED_VARIANCE
        levels = np.log(variances + LEAST_NOISE**2).astype(np.float32)
        classes = nearest(levels, cluster(levels, NOISE_CLASSES, np.random.default_rng(0), rounds=3))
        used, classes = np.unique(classes, return_inverse=True)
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
    edges: Array  # magnitudes in that band which part the galaxies evenly, but for the brightest and faintest few

    def compare(self, points: Points) -> Comparison:
        noisy = self.covariances + points.variances[:, None, :, None] * np.eye(self.means.shape[1])
        precisions, residuals = np.linalg.inv(noisy), points.magnitudes - self.means[:, None]
        pulls = np.empty_like(residuals)
        for own, precision in enumerate(precisions):
            pulls[:, points.noise_class == own] = residuals[:, points.noise_class == own] @ precision
        log_heights = -np.linalg.slogdet(noisy).logabsdet[points.noise_class] / 2
        return Comparison(precisions, pulls.swapaxes(0, 1), np.einsum("kib,kib->ik", pulls, residuals), log_heights)

    def offsets(self, inputs: Inputs, drift: float = DRIFT_TO_NAME) -> Array | None:
        """How much fainter each band is in these galaxies, or None if too few have the training set's magnitudes."""
        attributes = inputs.attributes[inputs.flags & NO_ESTIMATE == 0]
        bins = np.digitize(attributes[:, MAGNITUDE, self.band], self.edges) - 1
        rows = np.flatnonzero((bins >= 0) & (bins < len(self.edges) - 1) & (attributes[:, MISSING, self.band] < 1))
        if len(rows) < FEWEST:
            return None
        rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), MOST)).astype(int)]
        # Weights give them the training set's magnitudes, so that a deeper sample is not another selection.
        weights = (len(rows) / (len(self.edges) - 1) / np.bincount(bins[rows])[bins[rows]]).clip(max=4)
        return self._fit_offsets(Points.of(attributes[rows]), weights * weights.sum() / (weights @ weights), drift)

    def _fit_offsets(self, points: Points, weights: Array, drift: float) -> Array:
        found, unit, parts = self.compare(points), np.eye(self.means.shape[1]), len(self.shares)
        by_class = np.eye(len(points.variances))[points.noise_class].T
        offsets, shares, along = np.zeros(len(unit)), self.shares, self._along()
        for _ in range(ROUNDS):
            chi2 = found.chi2 - 2 * found.pulls @ offsets + (found.precisions @ offsets @ offsets)[points.noise_class]
            probabilities, trust = (part * weights[:, None] for part in found.memberships(shares, chi2))
            trust *= chi2 < STRAY
            counts, total = probabilities.sum(0), weights.sum()
            excess = 4 * np.sum((np.sqrt(counts / total) - np.sqrt(self.shares)) ** 2) - parts / total
            mismatch = np.sqrt(max(excess, LEAST_MISMATCH**2))
            strength = 2 * parts / mismatch**2
            shares = (counts + strength * self.shares) / (total + strength)

            # Each part's own move, and their robust mean.
            uncertainty = np.linalg.inv(np.einsum("ck,ckab->kab", by_class @ trust, found.precisions) + 1e-6 * unit)
            moves = np.einsum("kab,kb->ka", uncertainty, np.einsum("ik,ikb->kb", trust, found.pulls)) - offsets
            moves[trust.sum(0) < 1e-3] = 0
            precision = np.linalg.inv(uncertainty + (PART_DRIFT * mismatch) ** 2 * self.covariances)
            precision *= ((4 + len(unit)) / (4 + np.einsum("ka,kab,kb->k", moves, precision, moves)))[:, None, None]
            covariance = np.linalg.inv(precision.sum(0) + unit)
            measured = offsets + OVERSHOOT * covariance @ np.einsum("kab,kb->a", precision, moves)
            offsets = _sparse(measured, covariance + (drift * mismatch**2) ** 2 * along)
        return offsets

    def _along(self) -> Array:
        """The covariance of the galaxies' colours, with all but its widest directions suppressed."""
        to_colours = np.eye(self.means.shape[1]) - 1 / self.means.shape[1]
        overall = np.cov(self.means.T, aweights=self.shares, ddof=0) + np.tensordot(self.shares, self.covariances, 1)
        colours = to_colours @ overall @ to_colours
        return colours @ colours / np.linalg.eigvalsh(colours)[-1]


def _sparse(measured: Array, covariance: Array) -> Array:
    """The most probable offsets under the Cauchy prior. One shared by all bands cannot be seen, and is left out."""
    shared, least = 100.0, 0.002**2
    precision = np.linalg.inv(covariance + shared + least * np.eye(len(measured)))
    offsets = measured - np.median(measured)
    for _ in range(15):
        offsets = np.linalg.solve(precision + np.diag(2 / (offsets**2 + USUAL_OFFSET**2)), precision @ measured)
    return offsets
