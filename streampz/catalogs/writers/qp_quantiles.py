"""Quantiles from which qp can rebuild a PDF.

qp joins the mean densities of neighbouring intervals by straight lines. That adds probability wherever their widths
differ much, as they do in the tails of the 25 standard levels. These levels part a Gaussian into equal widths.
"""

from statistics import NormalDist

import numpy as np

from streampz.estimates import QUANTILE_LEVELS
from streampz.kernels.buffers import Array

LEAST_LEVEL = 1e-4  # qp drops what lies beyond the outermost levels
LEVEL_COUNT = 201  # with 101, qp adds 8% to the probability of outliers in LSST's bands
LEAST_WIDTH = 4e-6  # two steps of single precision at redshift 20

_to_sigmas = np.vectorize(NormalDist().inv_cdf)
_SIGMAS = np.linspace(-1, 1, LEVEL_COUNT) * NormalDist().inv_cdf(1 - LEAST_LEVEL)
LEVELS = np.vectorize(NormalDist().cdf)(_SIGMAS)


def at_qp_levels(quantiles: Array) -> Array:
    """Quantiles at `LEVELS` or at the standard ones, as (n, LEVEL_COUNT). They rise strictly, as qp needs."""
    if quantiles.shape[1] == len(QUANTILE_LEVELS):
        quantiles = _interpolated(quantiles.astype(float))
    ramp = LEAST_WIDTH * np.arange(LEVEL_COUNT)
    return (np.maximum.accumulate(quantiles - ramp, axis=1) + ramp).astype(np.float32)


def _interpolated(standard: Array) -> Array:
    """A smooth curve through the standard quantiles, with tails that go on as they end, but never below 0."""
    from scipy.interpolate import pchip_interpolate

    lowest = np.maximum(2 * standard[:, 0] - standard[:, 1], standard[:, 0] * LEAST_LEVEL / QUANTILE_LEVELS[0])
    highest = 2 * standard[:, -1] - standard[:, -2]
    sigmas = _to_sigmas([LEAST_LEVEL, *QUANTILE_LEVELS, 1 - LEAST_LEVEL])
    return pchip_interpolate(sigmas, np.column_stack([lowest, standard, highest]), _SIGMAS, axis=1)
