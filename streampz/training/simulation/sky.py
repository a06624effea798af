"""The magnitudes and errors that simulated objects get: a catalogue's, or any."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from streampz.kernels.buffers import Array
from streampz.training.drawing import log_uniform
from streampz.training.examples import Examples
from streampz.training.simulation.noise import Noise, detection_magnitudes, observe

COVERAGE_POWER = 4  # a band counts in detection by this power of the share of objects that have it
MAGNITUDE_SCATTER = 0.15  # about the catalogue's own
FAINT_SLOPES = 0, 0.6  # of errors against flux, fainter than the catalogue
# The share of objects whose noise is only the sky's and this much of their flux.
SPARED, COLOUR_ERROR = 0.7, 0.012
# With no target, most objects are made fainter than the spectra, with errors
# that still detect them.
FAINTER_SHARE, FAINTER_MAGNITUDES, LEAST_SIGNAL = 0.6, (-0.7, 4.0), (8, 30)
# With no catalogue at all: any magnitude, signal to noise and error floor.
ANY_MAGNITUDES = 13, 25, 30.5  # the brightest, the commonest and the faintest
ANY_SIGNAL, ANY_FLOOR = (8, 500), (0.003, 0.05)
DEPTH_SCATTER = 0.6  # in each band's log error


@dataclass(frozen=True)
class Sky:
    """Objects take after those of `catalog`, or if it is None, have any magnitudes and errors."""

    catalog: Examples | None
    depth_njy: Array
    reaches_past: bool = False  # whether most are fainter than the catalogue's

    @cached_property
    def detection(self) -> Array:
        """Each band's weight in the flux by which objects are selected: (n_bands,)."""
        weights = np.ones(len(self.depth_njy))
        if self.catalog is not None:
            coverage = np.isfinite(self.catalog.err_njy).mean(0)
            weights = coverage**COVERAGE_POWER / np.maximum(self.depth_njy, 1e-3) ** 2
        return weights / weights.sum()

    @cached_property
    def noise(self) -> Noise:
        assert self.catalog is not None
        return Noise.of(*self.catalog.photometry, self.depth_njy)

    def magnitudes(self, count: int, rng: Generator) -> tuple[Array, Array]:
        """Magnitudes, and for each its donor: the catalogue's row whose errors it takes after."""
        if self.catalog is None:
            return rng.triangular(*ANY_MAGNITUDES, count), np.zeros(count, int)
        donors = rng.integers(len(self.catalog.z), size=count)
        magnitudes = detection_magnitudes(*self.catalog.take(donors).photometry, self.detection)
        is_fainter = self.reaches_past & (rng.random(count) < FAINTER_SHARE)
        magnitudes = magnitudes + is_fainter * rng.uniform(*FAINTER_MAGNITUDES, count)
        return magnitudes + rng.normal(0, MAGNITUDE_SCATTER, count), donors

    def observe(self, flux_njy: Array, z: Array, donors: Array, rng: Generator) -> Examples:
        """Give true fluxes, (n, n_bands), their errors and their noise."""
        err = self._errors(flux_njy, donors, rng).astype(np.float32)
        # An error far over the sky's noise is often shared by the bands, or a cautious floor,
        # and spares the colours.
        least = err
        if self.catalog is not None:
            least = np.minimum(err, np.hypot(self.depth_njy, COLOUR_ERROR * flux_njy))
        added = np.where(rng.random((len(z), 1)) < SPARED, least, err)
        return Examples(observe(flux_njy, err, rng, added), err, z)

    def _errors(self, flux_njy: Array, donors: Array, rng: Generator) -> Array:
        by_object, bands = (len(flux_njy), 1), flux_njy.shape[1]
        detected = (flux_njy @ self.detection)[:, None]
        if self.catalog is None:
            signal = log_uniform(ANY_SIGNAL, by_object, rng)
            floor = log_uniform(ANY_FLOOR, by_object, rng)
            scatter = rng.lognormal(0, DEPTH_SCATTER, flux_njy.shape)
            err = np.hypot(detected / signal * np.sqrt(bands) * scatter, floor * flux_njy)
        else:
            donor = self.catalog.take(donors)
            typical = self.noise.typical(flux_njy, rng.uniform(*FAINT_SLOPES, by_object))
            err = typical * donor.err_njy / self.noise.typical(donor.flux_njy)
        if self.reaches_past:
            weighted = np.where(np.isfinite(err), err, 0) * self.detection
            signal = detected / (np.linalg.norm(weighted, axis=1, keepdims=True) + 1e-30)
            err *= np.minimum(signal / rng.uniform(*LEAST_SIGNAL, by_object), 1)
        return err
