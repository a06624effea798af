"""Fitting the locus by extreme deconvolution (Bovy, Hogg & Roweis 2011), with Student's t."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from streampz.kernels.buffers import Array
from streampz.kernels.som import cluster, nearest
from streampz.model.locus import Locus, Points

MOST_GALAXIES, MOST_PARTS, GALAXIES_A_PART, ROUNDS = 6000, 32, 100, 20
MAGNITUDE_WEIGHT = 0.25  # beside a colour's, in the first clustering
STRENGTH = 3  # galaxies' worth of the median covariance in each part's
FIRST_VARIANCE, LEAST_VARIANCE = 1e-3, 2e-5  # magnitudes squared
PSEUDOCOUNT = 0.1  # galaxies that keep a part's share above 0
LEVELS = np.linspace(0.01, 0.97, 13)  # the quantiles of magnitude at the locus's edges


def fit_locus(attributes: Array, order: Array, band: int, rng: Generator) -> Locus:
    """`attributes` are as measured, of galaxies in no particular order.

    `order` has the bands from blue to red.
    """
    points = Points.of(attributes[:MOST_GALAXIES])
    magnitudes = points.magnitudes
    centred = magnitudes[:, band] - magnitudes[:, band].mean()
    features = np.c_[MAGNITUDE_WEIGHT * centred, np.diff(magnitudes[:, order])]
    features = np.ascontiguousarray(features, np.float32)
    parts = int(np.clip(len(features) // GALAXIES_A_PART, 2, MOST_PARTS))
    centres = cluster(features, parts, rng)
    memberships = np.eye(len(centres))[nearest(features, centres)].T + 1e-6
    covariances = np.array([np.cov(magnitudes.T, aweights=own, ddof=0) for own in memberships])
    locus = Locus(
        shares=memberships.mean(1),
        means=memberships @ magnitudes / memberships.sum(1, keepdims=True),
        covariances=covariances + FIRST_VARIANCE * np.eye(len(order)),
        band=band,
        edges=np.quantile(magnitudes[:, band], LEVELS),
    )
    for _ in range(ROUNDS):
        locus = _improved(locus, points)
    return locus


def _improved(locus: Locus, points: Points) -> Locus:
    """One round of expectation-maximisation."""
    found, covariances = locus.compare(points), locus.covariances
    probabilities, trust = found.memberships(locus.shares, found.chi2)
    counts, trusted = probabilities.sum(0), trust.sum(0) + 1e-9

    # Each point's expected place about each part's mean, (n_parts, n, n_bands).
    noiseless = found.pulls.swapaxes(0, 1) @ covariances
    weighted = noiseless * trust.T[..., None]
    moves = weighted.sum(1) / trusted[:, None]
    scatter = weighted.swapaxes(1, 2) @ noiseless - np.einsum("k,ka,kb->kab", trusted, moves, moves)
    uncertainty = covariances - covariances @ found.precisions @ covariances  # of those places
    scatter += np.einsum("ck,ckab->kab", points.by_class(probabilities), uncertainty)

    shrunk = (scatter + STRENGTH * np.median(covariances, 0)) / (counts + STRENGTH)[:, None, None]
    variances, axes = np.linalg.eigh(shrunk)
    return replace(
        locus,
        shares=(counts + PSEUDOCOUNT) / (counts + PSEUDOCOUNT).sum(),
        means=locus.means + moves,
        covariances=(axes * variances.clip(LEAST_VARIANCE)[:, None]) @ axes.swapaxes(1, 2),
    )
