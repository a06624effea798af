"""Eq. 4's prior: P(z, t | m) = f_t(m) z**alpha exp(-(z / z_t(m))**alpha), normalised."""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma, gammaln, log_softmax, polygamma

from streampz.kernels.buffers import Array
from streampz.kernels.maths import LOG2_E
from streampz.model.members.templates import PriorTable

BRIGHTEST, MAGNITUDE_STEP, MAGNITUDES = 12.0, 0.125, 137  # the prior is tabulated from 12 to 29
M = BRIGHTEST + MAGNITUDE_STEP * np.arange(MAGNITUDES)[:, None]
NEAREST = 1e-3  # z**alpha is taken here for anything nearer, so that its logarithm is finite

# Benitez (2000), for ellipticals, spirals and irregulars. The last have the share that is left.
ALPHA = np.array([2.465, 1.806, 0.906])
Z_0, K_M = np.array([0.431, 0.390, 0.0626]), np.array([0.0913, 0.0636, 0.123])
F_T, K_T = np.array([0.35, 0.50]), np.array([0.450, 0.147])
M_0 = 20

# A fitted prior.
STRENGTH = 3  # galaxies' worth of the whole sample, which steadies a rare template
LEAST_VARIANCE = 0.01  # of a template's magnitudes
STEEPEST, LEAST_SCALE = 0.5, 0.005  # of ln z_t against magnitude; of z_t
ALPHAS = np.geomspace(6, 0.3, 200)


class Prior(NamedTuple):
    alpha: Array  # (n_templates,)
    scale: Array  # (MAGNITUDES, n_templates): z_t(m)
    log_fraction: Array  # the same shape

    @property
    def level(self) -> Array:
        """The terms of the log density that do not depend on z, (MAGNITUDES, n_templates)."""
        level = self.log_fraction + np.log(self.alpha) - (self.alpha + 1) * np.log(self.scale)
        return level - gammaln(1 + 1 / self.alpha)

    def log_density(self, z: Array, magnitude: Array) -> Array:
        """(n_galaxies, n_templates)."""
        row = np.rint((magnitude - BRIGHTEST) / MAGNITUDE_STEP).clip(0, MAGNITUDES - 1).astype(int)
        z = np.maximum(z, NEAREST)[:, None]
        return self.level[row] + self.alpha * np.log(z) - (z / self.scale[row]) ** self.alpha

    def table(self, z: Array, band: int) -> PriorTable:
        """The prior at the templates' redshifts, given the magnitude in `band`."""
        power = np.maximum(z, NEAREST) ** self.alpha[:, None]
        tables = np.log2(power), power, LOG2_E * self.level, LOG2_E * self.scale**-self.alpha
        arrays = (np.ascontiguousarray(table, np.float32) for table in tables)
        log_power, power, level, rate = arrays
        return PriorTable(
            log_power,
            power,
            level,
            rate,
            band,
            BRIGHTEST,
            MAGNITUDE_STEP,
            MAGNITUDES,
        )


def benitez(types: Array) -> Prior:
    """Benitez (2000), for templates that are elliptical (0), spiral (1) or irregular (2).

    It starts at magnitude 20. Brighter galaxies are taken to be as luminous
    as those, and so nearer.
    """
    fainter, brighter = np.maximum(M - M_0, 0), np.minimum(M - M_0, 0)
    scale = (Z_0 + K_M * fainter) * 10 ** (0.2 * brighter)
    early = F_T * np.exp(-K_T * fainter)
    templates_of_type = np.maximum(np.bincount(types, minlength=len(ALPHA)), 1)
    fraction = np.c_[early, 1 - early.sum(1)] / templates_of_type
    return Prior(ALPHA[types], scale[:, types], np.log(fraction[:, types]))


def fit(z: Array, magnitude: Array, shares: Array) -> Prior:
    """By moments, from each galaxy's `shares` in the templates, (n_galaxies, n_templates).

    z_t is exponential in m, so it stays positive.
    """
    weights = shares + STRENGTH / len(z)
    counts = weights.sum(0)
    weights = weights / counts

    # For each template, the regression of ln z on magnitude.
    log_z, m = np.log(np.maximum(z, NEAREST))[:, None], magnitude[:, None]
    mean_z, mean_m = (weights * log_z).sum(0), (weights * m).sum(0)
    variance_m = (weights * (m - mean_m) ** 2).sum(0) + LEAST_VARIANCE
    covariance = (weights * (m - mean_m) * (log_z - mean_z)).sum(0)
    slope = (covariance / variance_m).clip(0, STEEPEST)
    variance_z = (weights * (log_z - mean_z - slope * (m - mean_m)) ** 2).sum(0)

    # (z / z_t)**alpha has a gamma distribution, whose logarithm's moments are known.
    alpha = np.interp(variance_z, polygamma(1, 1 + 1 / ALPHAS) / ALPHAS**2, ALPHAS)
    scale = np.exp(mean_z + slope * (M - mean_m) - digamma(1 + 1 / alpha) / alpha)
    pooled_variance = counts @ variance_m / counts.sum()
    log_fraction = log_softmax(np.log(counts) - 0.5 * (M - mean_m) ** 2 / pooled_variance, axis=1)
    return Prior(alpha, scale.clip(LEAST_SCALE), log_fraction)
