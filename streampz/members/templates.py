"""BPZ, section 2.3: the posterior over redshifted spectra, with the amplitude solved in closed form."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from streampz.lanes import (
    LOG2_E,
    WIDTH,
    Array,
    aligned,
    exp2,
    fma,
    inline,
    kernel,
    largest,
    load,
    maximum,
    spread,
    store,
)
from streampz.survey import Inputs

CHUNK = 4 * WIDTH  # the templates' own redshifts come in multiples of this
NEGLIGIBLE = 20  # a template whose peak is 2**20 times under the best is left out of the sum
BRIGHTEST, MAGNITUDE_STEP, MAGNITUDES = 12.0, 0.125, 137  # the prior is tabulated from 12 to 29


@dataclass(frozen=True)
class Templates:
    """The prior of eq. 4 is log2 P(z, t | m) = log2(z**alpha) + level(t, m) - rate(t, m) z**alpha."""

    name: ClassVar[str] = "templates"

    names: tuple[str, ...]
    fluxes: Array  # (n_templates, n_bands, n_z), zero points included, at redshifts even in log(1 + z)
    powers: Array  # (n_templates, 2, n_z): log2(z**alpha) and z**alpha
    prior: Array  # (MAGNITUDES, n_templates, 2): level and rate
    floor: float  # the share of the flux added to its error, in quadrature
    reference: int  # the band of the prior's magnitude
    left: Array  # (grid.points,) uint32: the templates' redshift below each grid point
    part: Array  # (grid.points,): and how far past it the point lies

    def __post_init__(self) -> None:
        if self.left.max() + 1 >= self.fluxes.shape[2]:
            raise ValueError("the templates do not cover the grid")

    def fill(self, inputs: Inputs, out: Array) -> Array:
        """Also returns each galaxy's most probable template."""
        best = np.empty(len(out), np.int32)
        count, bands, points = self.fluxes.shape
        scratch = aligned(count + 1, points), np.empty((2, bands), np.float32), np.empty(count, np.float32)
        tables = self.fluxes, self.powers, self.prior, self.floor, self.reference, self.left, self.part
        _posterior(inputs.flux_njy, inputs.err_njy, inputs.attributes, *tables, out, best, *scratch)
        return best


@inline
def _weigh(flux: Array, err: Array, floor: float, weights: Array) -> None:
    """Fill `weights` with each band's relative 1/sigma, and its flux in sigmas, scaled to give chi^2/2 in bits."""
    greatest = 0.0
    for b in range(len(flux)):
        weight = 1 / math.sqrt(np.float64(err[b]) ** 2 + (floor * np.float64(flux[b])) ** 2)
        weights[0, b], weights[1, b] = weight, weight * flux[b] * math.sqrt(LOG2_E / 2)
        greatest = max(greatest, weight)
    for b in range(len(flux)):
        weights[0, b] /= greatest


@kernel
def _posterior(
    flux: Array,
    err: Array,
    attributes: Array,
    fluxes: Array,
    powers: Array,
    prior: Array,
    floor: float,
    reference: int,
    left: Array,
    part: Array,
    out: Array,
    best: Array,
    logs: Array,
    weights: Array,
    peaks: Array,
) -> None:
    count, bands, points = fluxes.shape
    for i in range(len(flux)):
        _weigh(flux[i], err[i], floor, weights)
        place = min(max((attributes[i, reference] - BRIGHTEST) / MAGNITUDE_STEP, 0), MAGNITUDES - 1.001)
        m, past = int(place), np.float32(place - int(place))
        highest, best[i] = np.float32(-np.inf), 0
        for t in range(count):
            level = prior[m, t, 0] + past * (prior[m + 1, t, 0] - prior[m, t, 0])
            rate = prior[m, t, 1] + past * (prior[m + 1, t, 1] - prior[m, t, 1])
            peak = spread(-np.inf)
            for j in range(0, points, CHUNK):
                cross0 = cross1 = cross2 = cross3 = spread(0)
                own0 = own1 = own2 = own3 = spread(1e-20)
                for b in range(bands):
                    weight, seen = spread(weights[0, b]), spread(weights[1, b])
                    model0, model1 = load(fluxes, (t, b, j)) * weight, load(fluxes, (t, b, j + WIDTH)) * weight
                    model2 = load(fluxes, (t, b, j + 2 * WIDTH)) * weight
                    model3 = load(fluxes, (t, b, j + 3 * WIDTH)) * weight
                    cross0, own0 = fma(model0, seen, cross0), fma(model0, model0, own0)
                    cross1, own1 = fma(model1, seen, cross1), fma(model1, model1, own1)
                    cross2, own2 = fma(model2, seen, cross2), fma(model2, model2, own2)
                    cross3, own3 = fma(model3, seen, cross3), fma(model3, model3, own3)
                k = j
                for cross, own in (cross0, own0), (cross1, own1), (cross2, own2), (cross3, own3):
                    log_prior = fma(load(powers, (t, 1, k)), -rate, load(powers, (t, 0, k)) + level)
                    value = fma(maximum(cross, 0), cross / own, log_prior)  # the amplitude cannot be negative
                    store(logs, (t, k), value)
                    peak = maximum(value, peak)
                    k += WIDTH
            peaks[t] = largest(peak)
            best[i] = t if peaks[t] > highest else best[i]
            highest = max(highest, peaks[t])
        marginal = logs[count]
        marginal[:] = 0
        for t in range(count):
            if peaks[t] > highest - NEGLIGIBLE:
                for j in range(0, points, WIDTH):
                    store(marginal, j, load(marginal, j) + exp2(load(logs, (t, j)) - highest))
        for j in range(len(left)):
            low = marginal[left[j]]
            out[i, j] = low + part[j] * (marginal[left[j] + np.uint32(1)] - low)
        out[i, len(left) :] = 0
