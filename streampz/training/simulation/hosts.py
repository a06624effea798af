"""The hosts of a survey's transients: which galaxies they are, and how much of their light a PSF magnitude misses."""

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from scipy.special import ndtr

from streampz import cosmology
from streampz.kernels.buffers import Array
from streampz.photometry import MAGNITUDES_PER_LN

# Type Ia, core-collapse and superluminous supernovae: their rate in Gpc^-3 yr^-1 (Perley et al. 2020), and the mean
# and the scatter of their peak absolute magnitudes.
SUPERNOVAE = np.array([[2.35e4, -19.0, 0.6], [1.0e5, -16.6, 1.1], [35, -21.0, 0.8]])
LIMIT_SCATTER = 0.5  # magnitudes, from weather, dust and peaks that are missed
RATE_POWER = 0.8  # a galaxy's supernova rate goes as this power of its luminosity
REFERENCE_MAGNITUDE, REFERENCE_MPC = -20.5, 250.0  # of the galaxy that `missed_ratio` describes


class Hosts(BaseModel):
    """A recipe's `[hosts]` table."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    limit_mag: float = Field(ge=14, le=28)  # their transients peak brighter than this
    missed_ratio: float = Field(default=0, ge=0, le=100)  # the light that is missed over the light that is measured
    luminosity_power: float = Field(default=0, ge=0, le=2)  # that ratio grows as this power of luminosity
    distance_power: float = Field(default=0, ge=0, le=3)  # and falls as this power of angular diameter distance
    missed_scatter: float = Field(default=0, ge=0, le=3)  # in its logarithm

    def rate(self, faintness: Array, z: Array) -> Array:
        """How often such a galaxy has a supernova that is seen, on any scale. `faintness` is past the knee."""
        rates, peaks, scatters = SUPERNOVAE.T
        margins = self.limit_mag - cosmology.distance_modulus(z)[..., None] - peaks
        seen = ndtr(margins / np.hypot(scatters, LIMIT_SCATTER)) @ rates / rates.sum()
        return seen / (1 + z) * np.exp(-RATE_POWER * faintness.clip(-8, 12) / MAGNITUDES_PER_LN)

    def missed_mag(self, total_mag: Array, z: Array, sigmas: Array | float = 0.0) -> Array:
        """How much fainter a galaxy is measured, if it is `sigmas` larger than the usual one of its kind."""
        log_luminosity = (REFERENCE_MAGNITUDE + cosmology.distance_modulus(z) - total_mag) / MAGNITUDES_PER_LN
        log_distance = np.log(cosmology.comoving_mpc(z) / (1 + z) / REFERENCE_MPC)
        growth = self.luminosity_power * log_luminosity - self.distance_power * log_distance
        return MAGNITUDES_PER_LN * np.log1p(self.missed_ratio * np.exp(growth + self.missed_scatter * sigmas))
