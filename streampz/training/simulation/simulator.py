"""Simulated galaxies, quasars and stars, with the magnitudes and errors of a catalogue."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from streampz.kernels.buffers import Array
from streampz.photometry import AB_ZERO_POINT_NJY, MAGNITUDES_PER_LN
from streampz.training.curves import Curve
from streampz.training.drawing import resample
from streampz.training.examples import Examples
from streampz.training.simulation.hosts import Hosts
from streampz.training.simulation.population import Observed, Population
from streampz.training.simulation.sky import Sky
from streampz.training.simulation.spectra import NEAREST, REDSHIFTS, STEP
from streampz.training.simulation.tuning import Known, tune

MAGNITUDE_STEP = 0.25
HOST_MAGNITUDES = np.arange(10, 28, MAGNITUDE_STEP)
HOST_SHARE = 0.9  # of the galaxies that are taken for hosts; the rest merely lie near a transient
# Some galaxies are drawn from a flattened N(z), so that rare redshifts have examples.
RARE_SHARE, RARE_POWER = 0.08, 0.35
# How far an object lies from its spectrum, by the parts of BASIS. Past z = 1 the surveys that
# corrected the spectra thin out, and so this grows.
BEND_REDSHIFTS, BENDS = (1.0, 1.6), (0.025, 0.06)
POINT_SOURCE_BEND = BENDS[0] / 2
BAND_SCATTER = 0.008  # and band by band, in ln flux
SPREAD = 0.4  # of the logarithm of both, from object to object
QUASAR_PEAK, QUASAR_WIDTH = 1.6, 0.33  # N(z) is a Gaussian in log(1 + z)
QUASAR_REDSHIFTS = 0.1, 7.0


@dataclass(frozen=True)
class Simulator:
    galaxies: Observed
    quasars: Observed
    stars: Observed
    sky: Sky
    hosts: Hosts | None = None

    @classmethod
    def of(
        cls,
        filters: Sequence[Curve],
        sky: Sky,
        path: Path,
        templates: Sequence[Curve] = (),
    ) -> Self:
        """A user's `templates` take the place of the bundled galaxies."""
        galaxies = Population.load("galaxies", path)
        if templates:
            galaxies = galaxies.with_spectra(templates)
        quasars = Population.load("quasars", path).through(filters)
        stars = Population.load("stars", path).through(filters, rows=2)  # only z = 0 is needed
        return cls(galaxies.through(filters), quasars, stars, sky)

    def tuned(self, known: Known) -> tuple[Self, Array]:
        """The simulator as these galaxies show it, and its zero points in ln flux."""
        galaxies, zero_points = tune(self.galaxies, known, self.sky.detection)
        return replace(self.shifted(zero_points), galaxies=galaxies), zero_points

    def shifted(self, zero_points: Array) -> Self:
        return replace(
            self,
            galaxies=self.galaxies.shifted(zero_points),
            quasars=self.quasars.shifted(zero_points),
            stars=self.stars.shifted(zero_points),
        )

    def draw_galaxies(self, count: int, rng: Generator) -> Examples:
        """First a magnitude, and then a redshift and a spectrum from their abundance at it."""
        magnitudes, donors = self.sky.magnitudes(count, rng)
        is_host = np.zeros(count, bool)
        if self.hosts:
            is_host = rng.random(count) < HOST_SHARE
            magnitudes[is_host] = self._host_magnitudes(is_host.sum(), rng)
        steps, places = np.rint(magnitudes / MAGNITUDE_STEP), np.empty(count, int)
        for step, of_hosts in np.unique(np.c_[steps, is_host], axis=0):
            rows = (steps == step) & (is_host == of_hosts)
            abundance = self._abundance(step * MAGNITUDE_STEP, of_hosts)
            places[rows] = resample(abundance.ravel(), rows.sum(), rng)
        row, spectrum = np.divmod(places, self._faintness.shape[1])
        z = np.expm1(STEP * np.abs(row + rng.triangular(-1, 0, 1, count)))
        if self.hosts:
            magnitudes += self.hosts.missed_mag(magnitudes, z.clip(NEAREST), rng.standard_normal(count))
        bends = np.interp(z, BEND_REDSHIFTS, BENDS)
        flux_njy = self._fluxes(self.galaxies, z, spectrum, magnitudes, bends, rng)
        return self.sky.observe(flux_njy, z, donors, rng)

    def _host_magnitudes(self, count: int, rng: Generator) -> Array:
        totals = [self._abundance(own, of_hosts=True).sum(dtype=float) for own in HOST_MAGNITUDES]
        steps = HOST_MAGNITUDES[resample(np.array(totals), count, rng)]
        return steps + MAGNITUDE_STEP * rng.uniform(-0.5, 0.5, count)

    @cached_property
    def _faintness(self) -> Array:
        return self.galaxies.faintness(self.sky.detection)

    def _abundance(self, magnitude: float, of_hosts: bool) -> Array:
        """Of each redshift and spectrum at this total magnitude, (n_z, n_spectra)."""
        faintness = self._faintness + np.float32(magnitude)
        abundance = self.galaxies.abundance(faintness)
        if self.hosts and of_hosts:
            z = REDSHIFTS[: len(faintness), None].clip(NEAREST)
            return abundance * self.hosts.rate(faintness, z)
        return _with_rare_redshifts(abundance)

    def draw_quasars(self, count: int, rng: Generator) -> Examples:
        log_z = np.abs(rng.normal(np.log1p(QUASAR_PEAK), QUASAR_WIDTH, count))
        z = np.expm1(log_z).clip(*QUASAR_REDSHIFTS)
        return self._point_sources(self.quasars, z, rng)

    def draw_stars(self, count: int, rng: Generator) -> Examples:
        return self._point_sources(self.stars, np.zeros(count), rng)

    def _point_sources(self, observed: Observed, z: Array, rng: Generator) -> Examples:
        """Half are of any spectrum alike, as the fitted shares are one bright sample's."""
        shares = softmax(observed.population.trends[0])
        spectrum = resample(shares + 1 / len(shares), len(z), rng)
        magnitudes, donors = self.sky.magnitudes(len(z), rng)
        bends = np.full(len(z), POINT_SOURCE_BEND)
        flux_njy = self._fluxes(observed, z, spectrum, magnitudes, bends, rng)
        return self.sky.observe(flux_njy, z, donors, rng)

    def _fluxes(
        self,
        observed: Observed,
        z: Array,
        spectrum: Array,
        magnitudes: Array,
        bends: Array,
        rng: Generator,
    ) -> Array:
        """True fluxes in nJy, (n, n_bands), each object scattered about its spectrum."""
        spread = rng.lognormal(0, SPREAD, (len(z), 1))
        colours = observed.colours(z, spectrum, bends[:, None] * spread, rng)
        colours *= np.exp(BAND_SCATTER * spread * rng.standard_normal(colours.shape))
        detected = np.exp((AB_ZERO_POINT_NJY - magnitudes) / MAGNITUDES_PER_LN)
        scale = detected / (colours @ self.sky.detection)
        return (colours * scale[:, None]).astype(np.float32)


def _with_rare_redshifts(abundance: Array) -> Array:
    n_of_z = abundance.sum(1, dtype=float) + 1e-300
    flattened = n_of_z**RARE_POWER
    factor = (1 - RARE_SHARE) / n_of_z.sum() + RARE_SHARE * flattened / flattened.sum() / n_of_z
    return abundance * factor[:, None]
