"""BPZ (Benitez 2000), section 2.3: the posterior over redshifted spectra.

The amplitude is solved in closed form.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from streampz import cosmology
from streampz.inspection import BestFit, Spectrum
from streampz.kernels.buffers import Array, aligned
from streampz.kernels.compiling import inline, kernel
from streampz.kernels.lanes import WIDTH, counting, fma, largest, load, maximum, minimum, smallest, spread, store, where
from streampz.kernels.maths import LOG2_E, clamp, exp2
from streampz.model.inputs import MAGNITUDE, Inputs

CHUNK = 4 * WIDTH  # the templates' own redshifts come in multiples of this
BAND_SPAN = np.linspace(0.9, 1.1, 21)  # a broad band's wavelengths, over its centre
WORST_CHI2, LEAST_VARIANCE = 1e9, 1e-60  # these keep absurd fluxes within single precision
FITTED = 2  # the amplitude and the redshift


class PriorTable(NamedTuple):
    """Eq. 4, as log2 P(z, t | m) = log2(z**alpha) + level(t, m) - rate(t, m) z**alpha."""

    log_power: Array  # (n_templates, n_z): log2(z**alpha)
    power: Array  # z**alpha
    level: Array  # (n_magnitudes, n_templates)
    rate: Array
    band: int  # whose magnitude that is
    brightest: float  # the magnitude of the first row
    magnitude_step: float
    n_magnitudes: int


class TemplateGrid(NamedTuple):
    # (n_templates, n_bands, n_z), zero points included, at redshifts even in log(1 + z).
    fluxes: Array
    left: Array  # (grid.points,) uint32: the templates' redshift below each grid point
    part: Array  # (grid.points,): and how far past it the point lies
    floor: float  # the share of the flux added to its error, in quadrature
    # A template whose peak is 2**this times under the best is left out of the sum.
    negligible: float = 20.0
    # The training galaxies' median for each degree of freedom; 0 leaves chi2 null.
    usual_chi2: float = 0.0


class Spectra(NamedTuple):
    """The templates in the rest frame. They are only drawn: no result depends on them."""

    wavelength: Array  # Angstrom
    f_nu: Array  # (n_templates, n_wavelengths) float16
    centres: Array  # the bands' wavelengths

    def observed(self, template: int, z: float, flux_njy: Array) -> Spectrum:
        """One template at redshift `z`, scaled to pass through these fluxes in the bands."""
        wavelength = self.wavelength * (1 + z)
        f_nu = self.f_nu[template] * cosmology.transmission(wavelength, np.array(z))
        in_bands = np.interp(self.centres[:, None] * BAND_SPAN, wavelength, f_nu).mean(1)
        scaled = f_nu * flux_njy.sum() / (in_bands.sum() + 1e-30)
        return Spectrum(wavelength, scaled, self.centres)


@dataclass(frozen=True)
class Templates:
    name: ClassVar[str] = "templates"

    names: tuple[str, ...]
    grid: TemplateGrid
    prior: PriorTable
    spectra: Spectra | None = None

    def fill(self, inputs: Inputs, out: Array) -> dict[str, Array]:
        best, chi2 = np.empty(len(out), np.int32), np.empty(len(out), np.float32)
        count, bands, points = self.grid.fluxes.shape
        logs, peaks = aligned(count + 1, points), np.empty(count, np.float32)
        weights, signals = np.empty(bands, np.float32), np.empty(bands, np.float32)
        scratch = logs, peaks, weights, signals
        _posterior(inputs, self.grid, self.prior, out, best, chi2, scratch)
        return {"template": best, "chi2": chi2}

    def best_fit(self, flux_njy: Array, err_njy: Array, point: int, z: float) -> BestFit:
        """The template that fits one galaxy best at redshift `z`, whose grid point is given."""
        left, part = self.grid.left[point], self.grid.part[point]
        fluxes = self.grid.fluxes
        shapes = (1 - part) * fluxes[:, :, left].astype(float) + part * fluxes[:, :, left + 1]
        err_njy = np.hypot(err_njy, self.grid.floor * flux_njy, dtype=float)
        cross = (shapes @ (flux_njy / err_njy**2)).clip(0)
        fitted = (cross / (shapes**2 @ err_njy**-2 + 1e-300))[:, None] * shapes
        best = int(np.square((fitted - flux_njy) / err_njy).sum(1).argmin())
        spectrum = self.spectra.observed(best, z, fitted[best]) if self.spectra else None
        return BestFit(self.names[best], fitted[best], err_njy, spectrum)


@inline
def _weigh(flux: Array, err: Array, floor: float, weights: Array, signals: Array) -> None:
    """Each band's relative 1 / sigma, and its flux in sigmas, scaled to give chi^2 / 2 in bits."""
    greatest = 1e-300
    for b in range(len(flux)):
        weight = 1 / math.sqrt(np.float64(err[b]) ** 2 + (floor * np.float64(flux[b])) ** 2 + LEAST_VARIANCE)
        weights[b], signals[b] = weight, weight * flux[b] * math.sqrt(LOG2_E / 2)
        greatest = max(greatest, weight)
    for b in range(len(flux)):
        weights[b] /= greatest


@inline
def _products(fluxes: Array, t: int, j: int, weights: Array, signals: Array) -> tuple:
    """Template `t`'s weighted products with the galaxy and itself, at a CHUNK from `j` on."""
    cross0 = cross1 = cross2 = cross3 = spread(0)
    own0 = own1 = own2 = own3 = spread(1e-20)
    for b in range(len(weights)):
        weight, signal = spread(weights[b]), spread(signals[b])
        model0, model1 = load(fluxes, (t, b, j)) * weight, load(fluxes, (t, b, j + WIDTH)) * weight
        model2, model3 = load(fluxes, (t, b, j + 2 * WIDTH)) * weight, load(fluxes, (t, b, j + 3 * WIDTH)) * weight
        cross0, own0 = fma(model0, signal, cross0), fma(model0, model0, own0)
        cross1, own1 = fma(model1, signal, cross1), fma(model1, model1, own1)
        cross2, own2 = fma(model2, signal, cross2), fma(model2, model2, own2)
        cross3, own3 = fma(model3, signal, cross3), fma(model3, model3, own3)
    return (cross0, own0), (cross1, own1), (cross2, own2), (cross3, own3)


@inline
def _misfit(
    grid: TemplateGrid,
    t: int,
    logs: Array,
    highest: float,
    weights: Array,
    signals: Array,
) -> float:
    """Template `t`'s chi^2 where its `logs` are highest, a degree of freedom, over the usual."""
    place = spread(len(logs) - 1)
    for j in range(0, len(logs), WIDTH):
        place = minimum(place, where(load(logs, j) < highest, len(logs), counting(j)))
    peak, cross, own, chi2, observed = int(smallest(place)), 0.0, 1e-20, 0.0, 0
    for b in range(len(weights)):
        model = grid.fluxes[t, b, peak] * weights[b]
        cross, own, observed = cross + model * signals[b], own + model * model, observed + (weights[b] > 0)
    for b in range(len(weights)):
        chi2 += (signals[b] - max(cross, 0) / own * grid.fluxes[t, b, peak] * weights[b]) ** 2
    return min(chi2 / (LOG2_E / 2) / max(observed - FITTED, 1) / grid.usual_chi2, WORST_CHI2)


@kernel
def _posterior(
    inputs: Inputs,
    grid: TemplateGrid,
    prior: PriorTable,
    out: Array,
    best: Array,
    chi2: Array,
    scratch: tuple,
) -> None:
    """Eq. 3: fill `out`, (n_galaxies, grid.width), with the sum over templates.

    `best` gets the most probable template, and `chi2` its misfit.
    """
    logs, peaks, weights, signals = scratch
    count, _, points = grid.fluxes.shape
    for i in range(len(out)):
        _weigh(inputs.flux_njy[i], inputs.err_njy[i], grid.floor, weights, signals)
        place = (inputs.attributes[i, MAGNITUDE, prior.band] - prior.brightest) / prior.magnitude_step
        place = clamp(place, prior.n_magnitudes - 1.001)
        m, past = int(place), np.float32(place - int(place))
        highest, best[i] = np.float32(-np.inf), 0
        for t in range(count):
            level = prior.level[m, t] + past * (prior.level[m + 1, t] - prior.level[m, t])
            rate = prior.rate[m, t] + past * (prior.rate[m + 1, t] - prior.rate[m, t])
            peak = spread(-np.inf)
            for j in range(0, points, CHUNK):
                for k, (cross, own) in enumerate(_products(grid.fluxes, t, j, weights, signals)):
                    at = t, j + k * WIDTH
                    log_prior = fma(load(prior.power, at), -rate, load(prior.log_power, at) + level)
                    # The amplitude cannot be negative.
                    value = fma(maximum(cross, 0), cross / own, log_prior)
                    store(logs, at, value)
                    peak = maximum(value, peak)
            peaks[t] = largest(peak)
            best[i] = t if peaks[t] > highest else best[i]
            highest = max(highest, peaks[t])
        chi2[i] = _misfit(grid, best[i], logs[best[i]], highest, weights, signals) if grid.usual_chi2 else np.nan
        marginal = logs[count]
        marginal[:] = 0
        for t in range(count):
            if peaks[t] > highest - grid.negligible:
                for j in range(0, points, WIDTH):
                    store(marginal, j, load(marginal, j) + exp2(load(logs, (t, j)) - highest))
        for j, left in enumerate(grid.left):
            out[i, j] = marginal[left] + grid.part[j] * (marginal[left + np.uint32(1)] - marginal[left])
        out[i, len(grid.left) :] = 0
