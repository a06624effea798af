"""A training set, and the probes on which every part of a model is scored out of bag."""

import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from streampz import pdf
from streampz.errors import InputError
from streampz.grid import Grid
from streampz.lanes import Array, aligned
from streampz.photometry import Photometry
from streampz.survey import MIN_BANDS, Inputs, Survey
from streampz.training.recipe import Recipe

USUAL_SHARE = 0.8  # a band that fewer training galaxies have is optional
MIN_OBSERVED = 20
MAX_PROBES = 20_000
MASKED_PROBES = 500  # for each gap in the bands

Result = TypeVar("Result")


@dataclass(frozen=True)
class Sample:
    photometry: Photometry
    z: Array
    grid: Grid
    survey: Survey
    order: Array  # the bands from blue to red
    reference: int  # the band of the one magnitude that members see
    recipe: Recipe
    executor: Executor

    @property
    def paper(self) -> bool:
        return self.recipe.preset == "paper"

    def __len__(self) -> int:
        return len(self.z)

    def rng(self, purpose: str, *numbers: int) -> np.random.Generator:
        """A generator of its own for each task, so that threads cannot change what is drawn."""
        return np.random.default_rng([self.recipe.seed, zlib.crc32(purpose.encode()), *numbers])

    def map(self, task: Callable[..., Result], *items: Iterable) -> list[Result]:
        return list(self.executor.map(task, *items))

    @cached_property
    def inputs(self) -> Inputs:
        return self.survey.inputs(self.photometry.flux_njy, self.photometry.err_njy)

    def altered(
        self, rows: Array, rng: np.random.Generator, noise: float = 0, masked: float = 0, foreign: float = 0
    ) -> Inputs:
        """These galaxies, perturbed by `noise` times their errors.

        A share `masked` of them lose bands, and a share `foreign` get the errors of another depth or pipeline.
        """
        flux, err = self.inputs.flux_njy[rows], self.inputs.err_njy[rows]
        scatter = np.where(np.isfinite(err), err, 0)
        if noise:
            flux += scatter * (noise * rng.standard_normal(flux.shape, np.float32))
        chosen = np.flatnonzero(rng.random(len(rows)) < foreign)
        each, every = (len(chosen), 1), (len(chosen), flux.shape[1])
        factor = np.exp(rng.normal(0, 0.8, each) + rng.normal(0, 0.3, every))
        flux[chosen] += scatter[chosen] * np.sqrt((factor**2 - 1).clip(0)) * rng.standard_normal(every)
        floor = rng.uniform(-0.05, 0.05, each).clip(0)  # half have one added, which is no real noise
        err[chosen] = np.hypot(err[chosen] * factor, floor * flux[chosen])
        chosen = np.flatnonzero(rng.random(len(rows)) < masked)
        observed = np.isfinite(err[chosen])
        losses = np.minimum(rng.geometric(0.7, len(chosen)), observed.sum(1) - MIN_BANDS)
        ranks = np.where(observed, rng.random(observed.shape), 2).argsort(1).argsort(1)
        err[chosen] = np.where(ranks < losses[:, None], np.inf, err[chosen])
        return self.survey.inputs(flux, err)

    @property
    def natural(self) -> int:
        """The probes are this many of the first galaxies as they were observed, then copies short of bands."""
        return min(len(self), MAX_PROBES)

    @cached_property
    def probe_rows(self) -> Array:
        copies = min(MASKED_PROBES * (len(self.order) + 1), len(self))
        return np.r_[: self.natural, self.rng("probes").choice(len(self), copies, replace=False)]

    @cached_property
    def probes(self) -> Inputs:
        masked = self.altered(self.probe_rows[self.natural :], self.rng("masks"), masked=1)
        return Inputs(*(np.concatenate([a[: self.natural], b]) for a, b in zip(self.inputs, masked, strict=True)))

    @cached_property
    def probe_z(self) -> Array:
        return self.z[self.probe_rows]

    def room(self, count: int | None = None) -> Array:
        """An empty block of PDFs, by default one for each probe."""
        return aligned(len(self.probe_rows) if count is None else count, self.grid.width)

    def densities(self, pdfs: Array, z: Array) -> Array:
        """Normalised PDFs at the true redshifts, with a floor so that no galaxy can outweigh all the others."""
        return pdf.density(pdfs, self.grid, z) + 1e-3 / (self.grid.z_max - self.grid.z_min)

    def loss(self, pdfs: Array, z: Array) -> float:
        """For choosing widths and weights: the CDE loss looks after a PDF's core, and the likelihood its tails."""
        core = np.arcsinh(pdf.cde_losses(pdfs, self.grid, z).mean())
        return float(core - np.log(self.densities(pdfs, z)).mean())


def mixture_weights(densities: Array) -> Array:
    """The most likely weights for (n_parts, n_galaxies), by expectation-maximisation."""
    weights = np.full(len(densities), 1 / len(densities))
    for _ in range(200):
        weights *= (densities / (weights @ densities)).mean(1)
    return weights


def fit_survey(photometry: Photometry) -> Survey:
    """Each band's depth, and how magnitudes and errors vary together."""
    flux, err = photometry.flux_njy, photometry.err_njy
    measured = np.isfinite(flux) & np.isfinite(err) & (err > 0)
    bands, depth = len(photometry.bands), []
    for b, name in enumerate(photometry.bands):
        if (count := np.isfinite(flux[:, b]).sum()) < MIN_OBSERVED:
            raise InputError(f"only {count} training galaxies have band {name}; leave it out of --bands")
        faint = flux[:, b] <= np.nanquantile(flux[:, b], 0.2)
        errors = err[faint & measured[:, b], b]
        # With no errors at all, take the faintest galaxies to be measured to 5%.
        depth.append(np.median(errors) if len(errors) else 0.05 * np.nanquantile(np.abs(flux[:, b]), 0.1) + 1e-3)
    usual = np.isfinite(flux).mean(0) >= USUAL_SHARE
    survey = Survey(np.array(depth, np.float32), usual, np.zeros(2 * bands), np.eye(2 * bands))
    attributes = survey.inputs(flux, err).attributes.astype(float)
    values, missing = attributes[:, : 2 * bands], np.tile(attributes[:, 2 * bands :], 2) > 0
    values = np.where(missing, np.ma.masked_array(values, missing).mean(0).filled(0), values)
    for _ in range(30 if missing.any() else 1):  # expectation-maximisation, without the conditional variance
        precision = np.linalg.inv(np.cov(values[:MAX_PROBES].T) + 1e-3 * np.eye(2 * bands))
        survey = Survey(survey.depth_njy, usual, values.mean(0), np.ascontiguousarray(precision))
        values = survey.inputs(flux[:MAX_PROBES], err[:MAX_PROBES]).attributes[:, : 2 * bands].astype(float)
    return survey


def unknown_survey(bands: int) -> Survey:
    """For a model with no training set: a missing band is like the others, and an unknown error is the floor."""
    covariance = np.eye(2 * bands) + 9 * np.kron(np.eye(2), np.ones((bands, bands)))
    mean = np.repeat([22.0, -3.0], bands)
    return Survey(np.zeros(bands, np.float32), np.ones(bands, bool), mean, np.linalg.inv(covariance))
