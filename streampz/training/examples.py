"""Objects as training handles them: fluxes, errors and redshifts."""

from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from streampz.kernels.buffers import Array
from streampz.model.inputs import Survey
from streampz.photometry import Galaxies
from streampz.training.simulation.noise import observe


class Examples(NamedTuple):
    flux_njy: Array  # (n, n_bands), 0 where not observed
    err_njy: Array  # infinite where not observed
    z: Array

    @classmethod
    def of(cls, galaxies: Galaxies, survey: Survey) -> Self:
        inputs = survey.inputs(*galaxies.photometry.arrays())
        z = np.zeros(len(galaxies)) if galaxies.z_spec is None else galaxies.z_spec
        return cls(inputs.flux_njy, inputs.err_njy, z)

    @classmethod
    def none(cls, bands: int) -> Self:
        return cls(np.empty((0, bands), np.float32), np.empty((0, bands), np.float32), np.empty(0))

    @property
    def photometry(self) -> tuple[Array, Array]:
        return self.flux_njy, self.err_njy

    def take(self, rows: Array | slice) -> "Examples":
        return Examples(*(part[rows] for part in self))

    def put(self, rows: Array, others: "Examples") -> None:
        """Overwrite these rows, in place."""
        for whole, part in zip(self, others, strict=True):
            whole[rows] = part

    @staticmethod
    def join(*parts: "Examples") -> "Examples":
        return Examples(*map(np.concatenate, zip(*parts, strict=True)))

    def scaled(self, gain: Array) -> "Examples":
        gain = gain.astype(np.float32)
        return self._replace(flux_njy=self.flux_njy * gain, err_njy=self.err_njy * gain)

    def with_errors(self, err_njy: Array, rng: Generator) -> "Examples":
        """Larger errors bring their noise.

        Smaller ones take none away, which teaches a model not to trust them.
        """
        with np.errstate(invalid="ignore"):
            added = np.sqrt(np.fmax(err_njy**2 - self.err_njy**2, 0), dtype=np.float32)
        flux_njy = observe(self.flux_njy, err_njy, rng, added)
        return Examples(flux_njy, err_njy.astype(np.float32), self.z)
