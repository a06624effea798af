"""Fitting a population's spectra, their shares and its counts to several catalogues at once."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp, softmax

from scripts.population import surveys
from streampz.kernels.buffers import Array
from streampz.photometry import AB_ZERO_POINT_NJY
from streampz.training.simulation import tuning
from streampz.training.simulation.population import TRENDS, Population, trend_terms, typical
from streampz.training.simulation.spectra import BASIS, REDSHIFTS

ROUNDS = 24
ROUNDS_A_LEVEL = 3  # before the bends of types, and then of single spectra, are let in
TREND_ITERATIONS = 8  # in each round
MAGNITUDE_STEP = 0.25  # of the bins in which counts are compared
# The widths of the Gaussian priors: on zero points, on the bends of all spectra, of a type
# and of one spectrum.
ZERO_POINTS, BENDS = 0.004, (0.015, 0.015, 0.02)
# On the trends of a type and of one spectrum, and on those of the counts.
TYPE_TRENDS = np.array([1, 1, 0.5, 0.5, 0.25, 0.4, 1e-3])
OWN_TRENDS = np.array([0.8, 0.8, 0.4, 0.1, 0.05, 0.1, 1e-3])
COUNTS = np.array([1e-3, 0.5, 0.3, 1e-3, 0.1, 0.2, 1e-3])
CLUSTERING = 20  # galaxies in a wall or a void count as one


class Catalogue:
    """One origin's objects, and its zero points so far."""

    def __init__(self, origin: surveys.Origin) -> None:
        self.origin = origin
        self.filters, self.known = surveys.filters(origin), surveys.read(origin)
        self.detection = np.eye(len(origin.bands))[origin.bands.index(origin.selected_in)]
        self.magnitude = AB_ZERO_POINT_NJY - 2.5 * np.log10(self.known.flux_njy @ self.detection)
        self.zero_points = np.zeros(len(origin.bands))

    def expect(self, population: Population) -> None:
        """The expectation step: how the objects differ from this population's spectra."""
        observed = population.through(self.filters, self.known.rows.max() + 2)
        self.observed = observed.shifted(self.zero_points)
        faintness = typical(self.observed.faintness(self.detection))[self.known.rows]
        faintness = self.magnitude + faintness
        self.terms = trend_terms(faintness, self.known.z)
        log_prior = self.observed.log_shares(faintness, self.known.z)
        self.misfit = tuning.misfit(self.observed, self.known, log_prior)


def fit(start: Population, origins: Sequence[surveys.Origin]) -> Population:
    """By expectation-maximisation. It prints each catalogue's log-likelihood as it goes."""
    catalogues = [Catalogue(origin) for origin in origins]
    fair = [own for own in catalogues if own.origin.fair_types]
    population, bends = start, tuning.Bends(start, BENDS)
    n_spectra, n_types = start.types.shape
    parameters = np.zeros((TRENDS, n_types + n_spectra))
    for number in range(ROUNDS):
        for catalogue in catalogues:
            catalogue.expect(population)
        print(number, *(f"{own.origin.survey} {own.misfit.log_likelihood:.2f}" for own in catalogues))
        correct_spectra(catalogues, bends, levels=1 + number // ROUNDS_A_LEVEL)
        log_spectra = start.log_spectra + bends.coefficients.T @ BASIS
        parameters, trends = fit_trends(start, fair, parameters)
        population = replace(start, log_spectra=np.float32(log_spectra), trends=np.float32(trends))
    for catalogue in catalogues:
        print(catalogue.origin.file, "zero points", catalogue.zero_points.round(3))
    complete = [own for own in catalogues if any(own.origin.complete)]
    return replace(population, counts=fit_counts(complete))


def correct_spectra(catalogues: Sequence[Catalogue], bends: tuning.Bends, levels: int) -> None:
    """Each catalogue has its own zero points, and all share the bends."""

    def stacked(tables: list[Array]) -> Array:
        """Catalogues differ in their bands, so each band at each redshift becomes a row."""
        return np.vstack([table.reshape(-1, 1, table.shape[2]) for table in tables])

    pull = stacked([tuning.shift(own.misfit, own.zero_points, ZERO_POINTS) for own in catalogues])
    basis = stacked([own.observed.basis for own in catalogues])
    stiffness = stacked([own.misfit.stiffness for own in catalogues])
    bends.improve(basis, pull, stiffness, levels)


def fit_trends(
    start: Population,
    catalogues: Sequence[Catalogue],
    guess: Array,
) -> tuple[Array, Array]:
    """Multinomial regression of the spectra's shares on redshift and luminosity.

    It gives the parameters, in units of their priors' widths, and the trends, (TRENDS, n_spectra).
    """
    terms = np.vstack([own.terms for own in catalogues])
    weights = np.concatenate([own.known.weight for own in catalogues], dtype=np.float32)[:, None]
    seen = (terms * weights).T @ np.vstack([own.misfit.shares for own in catalogues])
    design = np.hstack([start.types, np.eye(len(start.types))])
    scales = np.column_stack([TYPE_TRENDS] * start.types.shape[1] + [OWN_TRENDS] * len(start.types))

    def expanded(standard: Array) -> Array:
        return start.trends + (standard.reshape(scales.shape) * scales) @ design.T

    def loss(standard: Array) -> tuple[float, Array]:
        trends = expanded(standard)
        logits = terms @ np.float32(trends)
        normaliser = logsumexp(logits, axis=1, keepdims=True)
        slope = ((terms * weights).T @ np.exp(logits - normaliser) - seen) @ design * scales
        value = (weights * normaliser).sum(dtype=float) - (seen * trends).sum()
        value += standard @ standard / 2
        return value, slope.ravel() + standard

    options = {"maxiter": TREND_ITERATIONS}
    standard = minimize(loss, guess.ravel(), jac=True, method="L-BFGS-B", options=options).x
    return standard, expanded(standard)


def fit_counts(catalogues: Sequence[Catalogue]) -> Array:
    """Correct the luminosity function by P(z | magnitude), where the catalogues are complete."""
    bins = []
    for own in catalogues:
        limit, farthest = own.origin.complete
        faintness, near = own.observed.faintness(own.detection), np.searchsorted(REDSHIFTS, farthest)
        rounded = np.round(own.magnitude / MAGNITUDE_STEP) * MAGNITUDE_STEP
        is_bright, is_near = own.magnitude < limit, own.known.rows < near
        for magnitude in np.unique(rounded[is_bright]):
            rows = own.known.rows[(rounded == magnitude) & is_bright & is_near]
            expected = own.observed.abundance(faintness[:near] + magnitude).sum(1)
            terms = trend_terms(typical(faintness[:near] + magnitude), REDSHIFTS[: len(expected)])
            found = np.bincount(rows, minlength=len(expected))
            bins.append((found, np.log(expected + 1e-30), terms * COUNTS))

    def loss(standard: Array) -> tuple[float, Array]:
        value, slope = standard @ standard / 2, standard.copy()
        for found, log_expected, terms in bins:
            logits = log_expected + terms @ standard
            value -= found @ log_softmax(logits) / CLUSTERING
            slope -= (found - found.sum() * softmax(logits)) @ terms / CLUSTERING
        return value, slope

    return np.float32(COUNTS * minimize(loss, np.zeros(TRENDS), jac=True).x)
