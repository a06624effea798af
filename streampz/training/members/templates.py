"""Building the template grid, and fitting it to a training set out of fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import softmax

from streampz.grid import Grid
from streampz.kernels.buffers import Array, padded
from streampz.model.inputs import MAGNITUDE
from streampz.model.members.templates import CHUNK, Spectra, TemplateGrid, Templates
from streampz.model.sharpening import normalise
from streampz.sampling import thinned
from streampz.training.curves import Curve
from streampz.training.members import priors
from streampz.training.sample import Trained, TrainingSet
from streampz.training.simulation.spectra import WAVELENGTHS, band_fluxes, between_rows, resampled
from streampz.training.sources import load_templates

# The most between the templates' redshifts, in log(1 + z); broad bands show nothing finer.
LOG_STEP = 0.013
TYPES = np.array([0, 1, 1, 2, 2, 2, 2, 2])  # of the CWWSB4 spectra
FLOORS = (0.01, 0.018, 0.03, 0.05, 0.08, 0.13)  # shares of the flux that may be added to its error
FITTING_FLOOR, UNFITTED_FLOOR = 0.03, 0.1
FOLDS, ROUNDS, MAX_FITTED = 3, 10, 6000
ZERO_POINT_ROUNDS = 2  # before colours are corrected
CORRECTION_WIDTH = 0.02  # of the smoothing of corrections, in log(1 + z)
STRENGTH = 0.5  # galaxies' worth of no correction, with errors at the fitting floor
MAX_CHANGE = 0.3  # the most that one round changes a flux
LEAST_CHI2 = 0.05  # with few bands nearly every galaxy fits exactly, which is no unit to measure in
FREEDOM, TAIL_POWER = 8, 6  # of Student's t
LARGEST_FLOAT16 = 6e4
NEAR_ULTRAVIOLET = 3000, 3700  # Angstrom, where the types differ most


@dataclass(frozen=True)
class Library:
    names: tuple[str, ...]
    z: Array
    fluxes: Array  # (n_templates, n_bands, n_z)
    prior: priors.Prior
    spectra: Spectra

    @classmethod
    def of(
        cls,
        spectra: Sequence[Curve],
        filters: Sequence[Curve],
        grid: Grid,
        between: int,
    ) -> Self:
        """The spectra, with `between` mixtures of each two neighbours, under Benitez's prior."""
        low, high = np.log1p([grid.z_min, grid.z_max])
        z = np.expm1(np.linspace(low, high, padded(int((high - low) / LOG_STEP) + 1, CHUNK)))
        names, mixtures = _interpolated(spectra, between)
        f_nu = mixtures @ np.array([resampled(spectrum) for spectrum in spectra])
        fluxes = between_rows(band_fluxes(f_nu, filters), z).T.astype(float)
        fluxes = fluxes / (fluxes.max(1, keepdims=True) + 1e-30)
        drawn = Spectra(
            wavelength=WAVELENGTHS.astype(np.float32),
            f_nu=f_nu.clip(0, LARGEST_FLOAT16).astype(np.float16),
            centres=np.array([curve.centre for curve in filters], np.float32),
        )
        return cls(names, z, fluxes, priors.benitez(_types(spectra, mixtures)), drawn)

    def place(self, z: Array) -> tuple[Array, Array]:
        """The templates' redshift below each of `z`, and how far towards the next it lies."""
        position = np.interp(z, self.z, np.arange(len(self.z)))
        left = np.minimum(position.astype(np.uint32), len(self.z) - 2)
        return left, (position - left).astype(np.float32)

    def member(
        self,
        grid: Grid,
        reference: int,
        floor: float = UNFITTED_FLOOR,
        usual_chi2: float = 1.0,
    ) -> Templates:
        fluxes = np.ascontiguousarray(self.fluxes, np.float32)
        return Templates(
            self.names,
            TemplateGrid(fluxes, *self.place(grid.z), floor, usual_chi2=usual_chi2),
            self.prior.table(self.z, reference),
            self.spectra,
        )

    def fitted(self, sample: TrainingSet, rows: Array) -> Self:
        """With zero points, the prior and each template's colours fitted to these typical rows.

        The fit is by expectation-maximisation, at the true redshifts.
        """
        inputs, z = sample.typical.take(rows), sample.examples.z[sample.typical_rows[rows]]
        magnitude = inputs.attributes[:, MAGNITUDE, sample.bands.reference]
        flux, err = inputs.flux_njy.astype(float), inputs.err_njy.astype(float)
        weight = 1 / (err**2 + (FITTING_FLOOR * flux) ** 2)
        left, part = self.place(z)
        nearest = left + (part > 0.5)
        library = self
        for number in range(ROUNDS):
            model = library._scaled_to(flux, weight, left, part)
            residual = flux[:, None] - model
            chi2 = np.einsum("itb,itb,ib->it", residual, residual, weight)
            # Student's t, so that a wrong redshift or a blend cannot pull the fit.
            log_prior = library.prior.log_density(z, magnitude)
            shares = softmax(log_prior - TAIL_POWER * np.log1p(chi2 / FREEDOM), axis=1)
            trust = (shares / (1 + chi2 / FREEDOM))[..., None] * weight[:, None] * model

            moments = np.array([self._by_redshift(nearest, trust * own) for own in (residual, model)])
            if number < ZERO_POINT_ROUNDS or not sample.preset.corrected_colours:
                moments = moments.sum((1, 2), keepdims=True)
            else:
                step = np.diff(np.log1p(self.z[:2]))[0]
                moments = gaussian_filter1d(moments, CORRECTION_WIDTH / step, axis=1)
            slope, curvature = moments
            change = slope / (curvature + STRENGTH / FITTING_FLOOR**2)
            fluxes = library.fluxes * (1 + change.clip(-MAX_CHANGE, MAX_CHANGE).transpose(1, 2, 0))
            library = replace(library, fluxes=fluxes, prior=priors.fit(z, magnitude, shares))
        return library

    def _scaled_to(self, flux: Array, weight: Array, left: Array, part: Array) -> Array:
        """Each template at each galaxy's place and best amplitude, (n, n_templates, n_bands)."""
        table = self.fluxes.transpose(2, 0, 1)
        model = table[left] + part[:, None, None] * np.diff(table, axis=0)[left]
        cross = np.einsum("itb,ib->it", model, weight * flux).clip(0)
        model *= (cross / (np.einsum("itb,itb,ib->it", model, model, weight) + 1e-30))[..., None]
        return model

    def _by_redshift(self, nearest: Array, values: Array) -> Array:
        """Add up `values`, (n, n_templates, n_bands), into (n_z, n_templates, n_bands)."""
        sums = np.zeros((len(self.z), *values.shape[1:]))
        for t, b in np.ndindex(values.shape[1:]):
            sums[:, t, b] = np.bincount(nearest, values[:, t, b], len(self.z))
        return sums


def _interpolated(spectra: Sequence[Curve], between: int) -> tuple[tuple[str, ...], Array]:
    """The templates' names, and each one's shares of the spectra, (n_templates, n_spectra)."""
    unit = np.eye(len(spectra))
    names, mixtures = [spectra[0].name], [unit[0]]
    for a, b in pairwise(range(len(spectra))):
        first, second = spectra[a].name, spectra[b].name
        for step in range(1, between + 2):
            share = step / (between + 1)
            names.append(second if share == 1 else f"{first}+{share:.0%} {second}")
            mixtures.append((1 - share) * unit[a] + share * unit[b])
    return tuple(names), np.array(mixtures)


def _types(spectra: Sequence[Curve], mixtures: Array) -> Array:
    """For each template, the type of the CWWSB4 spectrum that is nearest in rest-frame colour."""
    given = np.array([spectrum.mean(*NEAR_ULTRAVIOLET) for spectrum in spectra])
    known = np.array([spectrum.mean(*NEAR_ULTRAVIOLET) for spectrum in load_templates(None)])
    return TYPES[np.abs((mixtures @ given)[:, None] - known).argmin(1)]


def train(sample: TrainingSet) -> Trained:
    bands, validation = sample.bands, sample.validation
    library = Library.of(bands.templates, bands.filters, sample.grid, sample.preset.interpolated)
    fold_of = sample.group[sample.typical_rows[:MAX_FITTED]] % FOLDS
    subsets = [np.flatnonzero(fold_of != fold) for fold in range(FOLDS)] + [np.arange(len(fold_of))]
    *folds, whole = sample.map(lambda rows: library.fitted(sample, rows), subsets)

    def out_of_fold(floor: float, rows: Array) -> tuple[Array, Array]:
        """These validation galaxies' PDFs, and their chi^2 for each degree of freedom."""
        pdfs, chi2 = sample.empty_pdfs(len(rows)), np.empty(len(rows))
        for fold, fitted in enumerate(folds):
            held = validation.group[rows] % FOLDS == fold
            member = fitted.member(sample.grid, bands.reference, floor)
            own = sample.empty_pdfs(held.sum())
            chi2[held] = member.fill(validation.inputs.take(rows[held]), own)["chi2"]
            pdfs[held] = own
        return normalise(pdfs, sample.grid), chi2

    every = np.arange(len(validation.z))
    tried = thinned(every, MAX_FITTED)
    losses = sample.map(lambda floor: sample.loss(out_of_fold(floor, tried)[0], tried), FLOORS)
    floor = FLOORS[np.argmin(losses)]
    pdfs, chi2 = out_of_fold(floor, every)
    usual_chi2 = max(float(np.nanmedian(chi2[validation.observed])), LEAST_CHI2)
    return Trained(whole.member(sample.grid, bands.reference, floor, usual_chi2), pdfs)
