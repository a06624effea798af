"""Simulated galaxies, quasars and stars, with the magnitudes and errors of a catalogue."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from scipy.special import softmax

from streampz.kernels.buffers import Array
from streampz.photometry import AB_ZERO_POINT_NJY, MAGNITUDES_PER_LN
from streampz.training.curves import Curve
from streampz.training.examples import Examples, resample
from streampz.training.simulation.hosts import Hosts
from streampz.training.simulation.noise import Noise, detection_magnitudes, log_uniform, observe
from streampz.training.simulation.population import Observed, Population
from streampz.training.simulation.spectra import REDSHIFTS, STEP
from streampz.training.simulation.tuning import Known, tune

MAGNITUDE_STEP = 0.25
HOST_MAGNITUDES = np.arange(10, 28, MAGNITUDE_STEP)
HOST_SHARE = 0.9  # of the galaxies that are taken for hosts; the rest merely lie near a transient
RARE_SHARE, RARE_POWER = 0.08, 0.35  # some are drawn from a flattened N(z), so that rare redshifts have examples
# How far an object lies from its spectrum, by the parts of BASIS and band by band. Past z = 1 the surveys
# that corrected the spectra thin out, and so the first grows.
BEND_REDSHIFTS, BENDS, BAND_SCATTER, SPREAD = (1.0, 1.6), (0.025, 0.06), 0.008, 0.4
SPARED, COLOUR_ERROR = 0.7, 0.012  # the share of objects whose noise is only the sky's and this much of their flux
QUASAR_PEAK, QUASAR_WIDTH, FARTHEST_QUASAR = 1.6, 0.33, 7.0  # N(z) is a Gaussian in log(1 + z)
# With no target, most objects are made fainter than the spectra, and given errors that still detect them.
FAINTER_SHARE, FAINTER_MAGNITUDES, LEAST_SIGNAL = 0.6, (-0.7, 4.0), (8, 30)
# With no catalogue at all: any magnitude, signal to noise and error floor.
ANY_MAGNITUDES, ANY_SIGNAL, ANY_FLOOR, DEPTH_SCATTER = (13, 25, 30.5), (8, 500), (0.003, 0.05), 0.6


@dataclass(frozen=True)
class Sky:
    """Which magnitudes and errors simulated objects get: those of `catalog`, or if it is None, any."""

    catalog: Examples | None
    depth_njy: Array
    reaches_past: bool = False

    @cached_property
    def detection(self) -> Array:
        """Each band's weight in the flux by which objects are selected: (n_bands,)."""
        weights = np.ones(len(self.depth_njy))
        if self.catalog is not None:
            observed = np.isfinite(self.catalog.err_njy).mean(0)
            weights = observed**4 / np.maximum(self.depth_njy, 1e-3) ** 2
        return weights / weights.sum()

    @cached_property
    def noise(self) -> Noise:
        assert self.catalog is not None
        return Noise.of(*self.catalog.photometry, self.depth_njy)

    def magnitudes(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Magnitudes, and for each the catalogue's row whose errors it takes after."""
        if self.catalog is None:
            return rng.triangular(*ANY_MAGNITUDES, count), np.zeros(count, int)
        donors = rng.integers(len(self.catalog.z), size=count)
        magnitudes = detection_magnitudes(*self.catalog.take(donors).photometry, self.detection)
        fainter = self.reaches_past * (rng.random(count) < FAINTER_SHARE) * rng.uniform(*FAINTER_MAGNITUDES, count)
        return magnitudes + fainter + rng.normal(0, 0.15, count), donors

    def observe(self, flux_njy: Array, z: Array, donors: Array, rng: np.random.Generator) -> Examples:
        each = len(z), 1
        detected = (flux_njy @ self.detection)[:, None]
        if self.catalog is None:
            signal, floor = (log_uniform(limits, each, rng) for limits in (ANY_SIGNAL, ANY_FLOOR))
            sky = detected / signal * np.sqrt(flux_njy.shape[1]) * rng.lognormal(0, DEPTH_SCATTER, flux_njy.shape)
            err = np.hypot(sky, floor * flux_njy)
        else:
            donor = self.catalog.take(donors)
            err = (
                self.noise.typical(flux_njy, rng.uniform(0, 0.6, each))
                * donor.err_njy
                / self.noise.typical(donor.flux_njy)
            )
        if self.reaches_past:
            overall = np.linalg.norm(np.where(np.isfinite(err), err, 0) * self.detection, axis=1, keepdims=True)
            err *= np.minimum(detected / (overall + 1e-30) / rng.uniform(*LEAST_SIGNAL, each), 1)
        err = err.astype(np.float32)
        # An error far over the sky's noise is often shared by the bands, or a cautious floor, and spares the colours.
        least = np.minimum(err, np.hypot(self.depth_njy, COLOUR_ERROR * flux_njy)) if self.catalog else err
        added = np.where(rng.random(each) < SPARED, least, err)
        return Examples(observe(flux_njy, err, rng, added), err, z)


@dataclass(frozen=True)
class Simulator:
    galaxies: Observed
    quasars: Observed
    stars: Observed
    sky: Sky
    hosts: Hosts | None = None

    @classmethod
    def of(cls, filters: Sequence[Curve], sky: Sky, path: Path, templates: Sequence[Curve] = ()) -> Self:
        """A user's `templates` take the place of the bundled galaxies."""
        galaxies, quasars, stars = (Population.load(kind, path) for kind in ("galaxies", "quasars", "stars"))
        galaxies = galaxies.with_spectra(templates) if templates else galaxies
        return cls(galaxies.through(filters), quasars.through(filters), stars.through(filters, rows=2), sky)

    def tuned(self, known: Known) -> tuple[Self, Array]:
        """The simulator as these galaxies show it, and its zero points in ln flux."""
        galaxies, zero_points = tune(self.galaxies, known, self.sky.detection)
        return replace(self.shifted(zero_points), galaxies=galaxies), zero_points

    def shifted(self, zero_points: Array) -> Self:
        galaxies, quasars, stars = (own.shifted(zero_points) for own in (self.galaxies, self.quasars, self.stars))
        return replace(self, galaxies=galaxies, quasars=quasars, stars=stars)

    def draw_galaxies(self, count: int, rng: np.random.Generator) -> Examples:
        magnitudes, donors = self.sky.magnitudes(count, rng)
        is_host = rng.random(count) < HOST_SHARE if self.hosts else np.zeros(count, bool)
        if self.hosts:
            totals = [self._abundance(magnitude, True).sum(dtype=float) for magnitude in HOST_MAGNITUDES]
            magnitudes[is_host] = HOST_MAGNITUDES[resample(np.array(totals), is_host.sum(), rng)]
            magnitudes[is_host] += MAGNITUDE_STEP * rng.uniform(-0.5, 0.5, is_host.sum())
        steps, places = np.rint(magnitudes / MAGNITUDE_STEP), np.empty(count, int)
        for step, of_hosts in np.unique(np.c_[steps, is_host], axis=0):
            rows = (steps == step) & (is_host == of_hosts)
            places[rows] = resample(self._abundance(step * MAGNITUDE_STEP, of_hosts).ravel(), rows.sum(), rng)
        row, spectrum = np.divmod(places, self._faintness.shape[1])
        z = np.expm1(STEP * np.abs(row + rng.triangular(-1, 0, 1, count)))
        if self.hosts:
            magnitudes += self.hosts.missed_mag(magnitudes, z.clip(STEP / 2), rng.standard_normal(count))
        return self._objects(self.galaxies, z, spectrum, (magnitudes, donors), np.interp(z, BEND_REDSHIFTS, BENDS), rng)

    @cached_property
    def _faintness(self) -> Array:
        return self.galaxies.faintness(self.sky.detection)

    def _abundance(self, magnitude: float, of_hosts: bool) -> Array:
        """Of each redshift and spectrum at this total magnitude, (n_z, n_spectra)."""
        faintness = self._faintness + np.float32(magnitude)
        abundance = self.galaxies.abundance(faintness)
        if self.hosts and of_hosts:
            return abundance * self.hosts.rate(faintness, REDSHIFTS[: len(faintness), None].clip(STEP / 2))
        return _with_rare_redshifts(abundance)

    def draw_quasars(self, count: int, rng: np.random.Generator) -> Examples:
        z = np.expm1(np.abs(rng.normal(np.log1p(QUASAR_PEAK), QUASAR_WIDTH, count))).clip(0.1, FARTHEST_QUASAR)
        return self._point_sources(self.quasars, z, rng)

    def draw_stars(self, count: int, rng: np.random.Generator) -> Examples:
        return self._point_sources(self.stars, np.zeros(count), rng)

    def _point_sources(self, observed: Observed, z: Array, rng: np.random.Generator) -> Examples:
        """Half are of any spectrum alike, since the fitted shares are those of one bright, selected sample."""
        shares = softmax(observed.population.trends[0])
        spectrum = resample(shares + 1 / len(shares), len(z), rng)
        return self._objects(
            observed, z, spectrum, self.sky.magnitudes(len(z), rng), np.full(len(z), BENDS[0] / 2), rng
        )

    def _objects(
        self,
        observed: Observed,
        z: Array,
        spectrum: Array,
        places: tuple[Array, Array],
        bends: Array,
        rng: np.random.Generator,
    ) -> Examples:
        (magnitudes, donors), spread = places, rng.lognormal(0, SPREAD, (len(z), 1))
        colours = observed.colours(z, spectrum, bends[:, None] * spread, rng)
        colours *= np.exp(BAND_SCATTER * spread * rng.standard_normal(colours.shape))
        scale = np.exp((AB_ZERO_POINT_NJY - magnitudes) / MAGNITUDES_PER_LN) / (colours @ self.sky.detection)
        return self.sky.observe((colours * scale[:, None]).astype(np.float32), z, donors, rng)


def _with_rare_redshifts(abundance: Array) -> Array:
    n_of_z = abundance.sum(1, dtype=float) + 1e-300
    flattened = n_of_z**RARE_POWER
    return abundance * ((1 - RARE_SHARE) / n_of_z.sum() + RARE_SHARE * flattened / flattened.sum() / n_of_z)[:, None]
