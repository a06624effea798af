"""Correcting a population's spectra on galaxies of known redshift, by expectation-maximisation.

The corrections are smooth in the rest frame, so what is learnt at one redshift
carries over to the others.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from streampz.kernels.buffers import Array
from streampz.training.simulation.noise import detection_magnitudes
from streampz.training.simulation.population import TRENDS, Observed, Population, typical
from streampz.training.simulation.spectra import BASIS, nearest_rows

FLOOR = 0.025  # of each flux: how far a galaxy may lie from its spectrum
FREEDOM = 6  # of Student's t, so that a wrong redshift or a blend cannot pull the fit
MOST_TUNED, ROUNDS = 5000, 10
ZERO_POINT_GALAXIES, ZERO_POINT_ROUNDS = 300, 40
# The widths of the Gaussian priors: on zero points, and on the bends of all spectra, of a type
# and of one spectrum.
ZERO_POINTS, BENDS = 0.07, (0.02, 0.03, 0.03)
SHARE_STRENGTH = 1  # galaxies' worth of its old share that each spectrum keeps
LEAST_LOG_ODDS = -40  # lower ones would be subnormal, which is slow
CHUNK = 20_000  # galaxies whose shares are held at once


class Known(NamedTuple):
    """Galaxies with redshifts, as the fit takes them."""

    flux_njy: Array  # (n, n_bands), 0 where not observed
    err_njy: Array  # infinite where not observed
    z: Array
    weight: Array

    @property
    def rows(self) -> Array:
        """In the tables of an `Observed`."""
        return nearest_rows(self.z)

    def take(self, rows: Array | slice) -> "Known":
        return Known(*(part[rows] for part in self))


class Misfit(NamedTuple):
    """How galaxies differ from the spectra that they may have."""

    shares: Array  # (n, n_spectra): each spectrum's posterior probability
    pull: Array  # (n_z, n_bands, n_spectra): the slope of the log-likelihood in each log flux
    stiffness: Array  # and minus its curvature
    log_likelihood: float  # the mean


def misfit(observed: Observed, known: Known, log_prior: Array) -> Misfit:
    """The expectation step.

    Each spectrum is scaled to fit each galaxy, a row of the redshift table at a time.
    """
    inverse_error = 1 / np.hypot(known.err_njy, FLOOR * known.flux_njy)
    signals = (known.flux_njy * inverse_error).astype(np.float32)
    scales = (inverse_error / (inverse_error.max(1, keepdims=True) + 1e-30)).astype(np.float32)
    powers = (FREEDOM + (inverse_error > 0).sum(1, keepdims=True, dtype=np.float32) - 1) / 2
    shares, evidence = np.empty(log_prior.shape, np.float32), np.empty(len(signals))
    pull, stiffness = np.zeros((2, *observed.log_fluxes.shape), np.float32)
    rows = known.rows
    for row in np.unique(rows):
        own, model = np.flatnonzero(rows == row), np.exp(observed.log_fluxes[row])
        signal, square = signals[own] * scales[own], scales[own] ** 2

        # From here on, arrays are (n_galaxies in this row, n_spectra).
        cross = (signal @ model).clip(0)
        amplitude = cross / (square @ model**2 + np.float32(1e-30))
        chi2 = ((signals[own] ** 2).sum(1, keepdims=True) - amplitude * cross).clip(0)
        excess = 1 + chi2 / FREEDOM
        log_joint = log_prior[own] - powers[own] * np.log(excess)
        odds = np.exp(np.maximum(log_joint - log_joint.max(1, keepdims=True), LEAST_LOG_ODDS))
        shares[own] = odds / odds.sum(1, keepdims=True)
        evidence[own] = log_joint.max(1) + np.log(odds.sum(1))
        weight = np.float32(2 / FREEDOM * known.weight[own, None] * powers[own])
        trust = shares[own] * weight / excess * amplitude

        stiffness[row] = model**2 * (square.T @ (trust * amplitude))
        pull[row] = model * (signal.T @ trust) - stiffness[row]
    return Misfit(shares, pull, stiffness, float(np.average(evidence, weights=known.weight)))


class Bends:
    """Corrections to a population's spectra: shared by all, shared by a type, and their own."""

    def __init__(self, population: Population, scales: Sequence[float]) -> None:
        count = len(population.types)
        everything = np.ones((count, 1), np.float32)
        self._levels = everything, population.types, np.eye(count, dtype=np.float32)
        self._bends = [np.zeros((len(BASIS), level.shape[1])) for level in self._levels]
        self._scales = scales

    @property
    def coefficients(self) -> Array:
        """Of BASIS, (n_basis, n_spectra)."""
        return (np.hstack(self._bends) @ np.hstack(self._levels).T).astype(np.float32)

    def improve(self, basis: Array, pull: Array, stiffness: Array, levels: int) -> None:
        """A Newton step at each of the first `levels`, on what the one before left.

        Tables are (n_z, n_bands, ...).
        """
        used = stiffness.any(2)
        basis, pull, stiffness = basis[used], pull[used], stiffness[used]
        products = (basis[:, :, None] * basis[:, None]).reshape(len(basis), -1)
        for level, so_far, scale in zip(self._levels[:levels], self._bends, self._scales, strict=False):
            slopes = basis.T @ (pull @ level) - so_far / scale**2
            curvatures = ((stiffness @ level).T @ products).reshape(-1, len(BASIS), len(BASIS))
            curvatures = curvatures + np.eye(len(BASIS)) / scale**2
            change = np.linalg.solve(curvatures, slopes.T[..., None])[..., 0].T
            so_far += change
            pull = pull - stiffness * (basis @ np.float32(change @ level.T))


def shift(found: Misfit, zero_points: Array, scale: float) -> Array:
    """A Newton step on `zero_points`, in place, under a Gaussian prior of this `scale`.

    Gives the pull that is left.
    """
    slope = found.pull.sum((0, 2)) - zero_points / scale**2
    change = slope / (found.stiffness.sum((0, 2)) + 1 / scale**2)
    zero_points += change
    return found.pull - found.stiffness * np.float32(change[:, None])


def log_shares(observed: Observed, known: Known, detection: Array) -> Array:
    """log P(spectrum | magnitude, z), (n, n_spectra)."""
    magnitudes = detection_magnitudes(known.flux_njy, known.err_njy, detection)
    faintness = magnitudes + typical(observed.faintness(detection))[known.rows]
    return observed.log_shares(faintness, known.z)


def tune(observed: Observed, known: Known, detection: Array) -> tuple[Observed, Array]:
    """The population as these galaxies show it, and its zero points in ln flux."""
    population = observed.population
    bends, log_prior = Bends(population, BENDS), log_shares(observed, known, detection)
    zero_points = _zero_points(observed, known, log_prior)
    favour = np.zeros(len(population.types), np.float32)  # what is added to each log share
    tuned = observed.shifted(zero_points)
    for number in range(1, ROUNDS):
        found = misfit(tuned, known, log_prior + favour)
        pull = shift(found, zero_points, ZERO_POINTS)
        bends.improve(observed.basis, pull, found.stiffness, levels=number)
        corrections = observed.basis @ bends.coefficients
        bent = replace(observed, log_fluxes=observed.log_fluxes + corrections)
        tuned = bent.shifted(zero_points)
        expected = known.weight @ softmax(log_prior + favour, axis=1)
        expected = expected + SHARE_STRENGTH * np.exp(favour)
        seen = known.weight @ found.shares + SHARE_STRENGTH
        favour += np.log(seen / expected, dtype=np.float32)
    trends = population.trends + np.float32(np.outer(np.eye(TRENDS)[0], favour))
    return replace(tuned, population=replace(population, trends=trends)), zero_points


def _zero_points(observed: Observed, known: Known, log_prior: Array) -> Array:
    """These are fitted first and alone, or the bends would take up a part.

    Each round goes only a little way.
    """
    some, log_prior = known.take(slice(ZERO_POINT_GALAXIES)), log_prior[:ZERO_POINT_GALAXIES]
    observed = replace(observed, log_fluxes=observed.log_fluxes[: some.rows.max() + 1])
    zero_points = np.zeros(known.flux_njy.shape[1])
    for _ in range(ZERO_POINT_ROUNDS):
        found = misfit(observed.shifted(zero_points), some, log_prior)
        shift(found, zero_points, ZERO_POINTS)
    return zero_points


def likely_spectra(
    observed: Observed,
    known: Known,
    detection: Array,
    count: int,
    rng: Generator,
) -> Array:
    """`count` draws from each galaxy's posterior over the spectra, (n, count)."""
    drawn = np.empty((len(known.z), count), np.int16)
    for rows in np.array_split(np.argsort(known.z), len(known.z) // CHUNK + 1):
        some = known.take(rows)
        shares = misfit(observed, some, log_shares(observed, some, detection)).shares
        below = shares.cumsum(1)[:, :-1]
        for column in range(count):
            drawn[rows, column] = (below < rng.random((len(rows), 1), np.float32)).sum(1)
    return drawn
