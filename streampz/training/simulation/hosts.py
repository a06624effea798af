"""Which galaxies host a survey's transients, and how much light a PSF magnitude misses."""

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from scipy.special import ndtr

from streampz import cosmology
from streampz.kernels.buffers import Array
from streampz.photometry import MAGNITUDES_PER_LN
from streampz.training.simulation.population import FAINTNESS_RANGE

# Type Ia, core-collapse and superluminous supernovae: their rate in Gpc^-3 yr^-1 (Perley et al.
# 2020), and the mean and the scatter of their peak absolute magnitudes.
SUPERNOVAE = np.array([[2.35e4, -19.0, 0.6], [1.0e5, -16.6, 1.1], [35, -21.0, 0.8]])
LIMIT_SCATTER = 0.5  # magnitudes, from weather, dust and peaks that are missed
RATE_POWER = 0.8  # a galaxy's supernova rate goes as this power of its luminosity
REFERENCE_MAGNITUDE, REFERENCE_MPC = -20.5, 250.0  # of the galaxy that `missed_ratio` describes


class Hosts(BaseModel):
    """A recipe's `[hosts]` table."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    limit_mag: float = Field(ge=14, le=28)  # their transients peak brighter than this
    missed_ratio: float = Field(default=0, ge=0, le=100)  # missed light over measured light
    # That ratio grows as a power of luminosity, and falls as one of angular diameter distance.
    luminosity_power: float = Field(default=0, ge=0, le=2)
    distance_power: float = Field(default=0, ge=0, le=3)
    missed_scatter: float = Field(default=0, ge=0, le=3)  # in its logarithm

    def rate(self, faintness: Array, z: Array) -> Array:
        """How often such a galaxy has a supernova that is seen, on any scale.

        `faintness` is past the knee.
        """
        rates, peaks, scatters = SUPERNOVAE.T
        margins = self.limit_mag - cosmology.distance_modulus(z)[..., None] - peaks
        seen = ndtr(margins / np.hypot(scatters, LIMIT_SCATTER)) @ rates / rates.sum()
        log_supernovae = -RATE_POWER * faintness.clip(*FAINTNESS_RANGE) / MAGNITUDES_PER_LN
        return seen / (1 + z) * np.exp(log_supernovae)

    def missed_mag(self, total_mag: Array, z: Array, sigmas: Array | float = 0.0) -> Array:
        """How much fainter a galaxy is measured, if it is `sigmas` larger than usual."""
        brighter = REFERENCE_MAGNITUDE + cosmology.distance_modulus(z) - total_mag
        log_luminosity = brighter / MAGNITUDES_PER_LN
        log_distance = np.log(cosmology.angular_mpc(z) / REFERENCE_MPC)
        growth = self.luminosity_power * log_luminosity - self.distance_power * log_distance
        ratio = self.missed_ratio * np.exp(growth + self.missed_scatter * sigmas)
        return MAGNITUDES_PER_LN * np.log1p(ratio)
