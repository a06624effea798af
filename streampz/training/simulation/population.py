"""A population: its spectra, and how common each is at every redshift and magnitude."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import numpy as np
from numpy.random import Generator
from scipy.special import log_softmax, softmax

from streampz import cosmology
from streampz.data import FOLDER
from streampz.errors import InputError
from streampz.kernels.buffers import Array
from streampz.photometry import MAGNITUDES_PER_LN
from streampz.training.curves import Curve
from streampz.training.simulation.spectra import (
    BASIS,
    DARK,
    NEAREST,
    REDSHIFTS,
    band_fluxes,
    between_rows,
    nearest_rows,
    resampled,
    rest_colours,
)

BUNDLED = FOLDER / "population.npz"
FARTHEST = 15.0
# The luminosity function at 5,500 Angstrom is a double power law. By redshift: its knee's
# absolute magnitude, the log10 of its density there in Mpc^-3, and its faint slope. Surveys
# correct it where they are complete.
EVOLUTION = np.array(
    [
        [0.0, -21.5, -2.35, -1.25],
        [1.0, -22.3, -2.55, -1.3],
        [2.0, -22.7, -2.85, -1.45],
        [3.0, -22.6, -3.05, -1.6],
        [4.0, -22.2, -3.15, -1.7],
        [6.0, -21.4, -3.5, -1.9],
        [8.0, -20.9, -4.1, -2.1],
        [12.0, -20.5, -5.2, -2.1],
        [FARTHEST, -20.2, -6.2, -2.1],
    ]
)
KNOT_REDSHIFTS, KNEES, LOG_DENSITIES, FAINT_SLOPES = EVOLUTION.T
BRIGHT_SLOPE = -5.0
# Magnitudes past the knee, within which the luminosity function and the trends are followed.
FAINTNESS_RANGE, TREND_RANGE = (-8, 12), (-2, 6)
# The redshift up to which trends were fitted; past it only the first-order ones go on.
SURVEYED = 3.0
TRENDS = 7
LIKENESS = 0.5  # in ln flux: rest-frame colours this near are of one kind of galaxy


def trend_terms(faintness: Array, z: Array) -> Array:
    """What the log share of each spectrum is linear in, (..., TRENDS).

    `faintness` is in magnitudes past the knee.
    """
    dim, age = np.broadcast_arrays(np.clip(faintness, *TREND_RANGE) / 2, np.log1p(z))
    seen = np.minimum(age, np.log1p(SURVEYED))
    terms = [np.ones_like(dim), seen, dim, seen * seen, dim * dim / 2, dim * seen, age - seen]
    return np.stack(terms, axis=-1, dtype=np.float32)


@dataclass(frozen=True)
class Population:
    log_spectra: Array  # (n_spectra, n_wavelengths): ln f_nu, about 0 at 5,500 Angstrom
    # (n_spectra, n_types): shares that sum to 1. Spectra of a type are corrected together.
    types: Array
    trends: Array  # (TRENDS, n_spectra)
    counts: Array  # (TRENDS,): the same for the luminosity function as a whole

    @classmethod
    def load(cls, kind: str, path: Path = BUNDLED) -> Self:
        """`kind` is galaxies, quasars or stars."""
        try:
            with np.load(path) as stored:
                arrays = {name: stored[f"{kind}.{name}"] for name in cls.__annotations__}
        except (BadZipFile, EOFError, KeyError, TypeError, ValueError):
            raise InputError(f"{path} is not a population; `python -m scripts.population` writes one") from None
        return cls(**{name: array.astype(np.float32) for name, array in arrays.items()})

    def with_spectra(self, curves: Sequence[Curve]) -> Self:
        """Other spectra, with steps between neighbours.

        Each is as common as those nearest to it in colour were.
        """
        given = np.array([resampled(curve) for curve in curves])
        steps_between = max(len(self.types) // 2 // len(curves), 1)
        last = len(curves) - 1
        places = np.linspace(0, last, last * steps_between + 1)
        shares = [np.interp(places, np.arange(len(curves)), own) for own in np.eye(len(curves))]
        spectra = np.transpose(shares) @ given
        ours, theirs = rest_colours(np.exp(self.log_spectra)), rest_colours(spectra)
        likeness = softmax(-((theirs[:, None] - ours) ** 2).sum(2) / LIKENESS**2, axis=1)
        trends = self.trends @ likeness.T
        trends[0] = np.log(likeness @ np.exp(self.trends[0]) / (likeness @ likeness.sum(0)))
        return replace(
            self,
            log_spectra=np.log(spectra.clip(DARK), dtype=np.float32),
            types=(likeness @ self.types).astype(np.float32),
            trends=trends.astype(np.float32),
        )

    def through(self, filters: Sequence[Curve], rows: int = len(REDSHIFTS)) -> "Observed":
        fluxes = band_fluxes(np.exp(self.log_spectra), filters, rows)
        basis = band_fluxes(BASIS, filters, rows, absorbed=False)
        return Observed(self, np.log(fluxes + DARK), basis)


@dataclass(frozen=True)
class Observed:
    """A population in some filters. Its tables have a row for each of REDSHIFTS."""

    population: Population
    log_fluxes: Array  # (n_z, n_bands, n_spectra)
    basis: Array  # (n_z, n_bands, n_basis): what each part of BASIS adds to those

    def shifted(self, zero_points: Array) -> Self:
        """With each band's ln flux higher by this much."""
        return replace(self, log_fluxes=self.log_fluxes + zero_points[:, None].astype(np.float32))

    def faintness(self, detection: Array) -> Array:
        """Magnitudes past the knee for each spectrum at apparent magnitude 0, (n_z, n_spectra).

        Apparent magnitudes are of the flux that `detection`, (n_bands,), weighs together.
        """
        z = REDSHIFTS[: len(self.log_fluxes)].clip(NEAREST)
        knee = np.interp(z, KNOT_REDSHIFTS, KNEES) + cosmology.distance_modulus(z)
        knee -= MAGNITUDES_PER_LN * np.log1p(z)  # f_nu gains this as its frequencies are compressed
        detected = detection.astype(np.float32) @ np.exp(self.log_fluxes)
        dimming = -MAGNITUDES_PER_LN * np.log(detected)
        return -(knee[:, None] + dimming).astype(np.float32)

    def log_shares(self, typical_faintness: Array, z: Array) -> Array:
        """log P(spectrum | magnitude, z), (n, n_spectra)."""
        return log_softmax(trend_terms(typical_faintness, z) @ self.population.trends, axis=1)

    def abundance(self, faintness: Array) -> Array:
        """Galaxies of each redshift and spectrum, on any scale, at one magnitude's `faintness`."""
        z = REDSHIFTS[: len(faintness)].clip(NEAREST)
        terms = trend_terms(typical(faintness), z)
        volume = cosmology.comoving_mpc(z) ** 2 * (1 + z) / cosmology.expansion(z) * (z <= FARTHEST)
        density = 10 ** np.interp(z, KNOT_REDSHIFTS, LOG_DENSITIES)
        at_knee = (volume * density * np.exp(terms @ self.population.counts)).astype(np.float32)
        shares = softmax(terms @ self.population.trends, axis=1)

        log_luminosity = faintness.clip(*FAINTNESS_RANGE) / np.float32(-MAGNITUDES_PER_LN)
        faint_slope = np.interp(z, KNOT_REDSHIFTS, FAINT_SLOPES)[:, None]
        faint_end = np.exp(-(faint_slope + 1).astype(np.float32) * log_luminosity)
        bright_end = np.exp(-np.float32(BRIGHT_SLOPE + 1) * log_luminosity)
        return at_knee[:, None] * shares / (faint_end + bright_end)

    def colours(self, z: Array, spectrum: Array, scatter: Array, rng: Generator) -> Array:
        """Fluxes of any scale, (n, n_bands).

        Each spectrum is bent at random, by `scatter` times the parts of BASIS.
        """
        bends = np.float32(scatter) * rng.standard_normal((len(z), len(BASIS)), np.float32)
        log_fluxes = between_rows(self.log_fluxes, z, slice(None), spectrum)
        nearest = nearest_rows(z).clip(0, len(self.basis) - 1)
        for b in range(log_fluxes.shape[1]):
            log_fluxes[:, b] += np.einsum("ik,ik->i", self.basis[nearest, b], bends)
        return np.exp(log_fluxes)


def typical(faintness: Array) -> Array:
    """A magnitude is turned into a luminosity as for the average spectrum."""
    return faintness.mean(1)
