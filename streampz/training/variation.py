"""The training galaxies as another field, reduction or depth would show them."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from streampz.kernels.buffers import Array
from streampz.training.drawing import log_uniform, ranks
from streampz.training.examples import Examples
from streampz.training.simulation.population import Observed
from streampz.training.simulation.spectra import between_rows

# How far a galaxy is moved: in log(1 + z), but at most this share of its redshift.
SHIFT, NEARBY_SHIFT = 0.02, 0.12
MOST_SHIFTS = 3  # where the Gaussian of that width is cut
SLICE = 0.2  # of that width
BLUR = 0.4  # of that width, where there are no spectra to say how its colours would change
MOST_CHANGE = 1  # in ln flux, that a move makes

# How far another reduction's zero points may lie, in ln flux, in the ultraviolet and the optical.
CALIBRATION_WAVELENGTHS, CALIBRATION = (3900, 4500), (0.15, 0.012)

FOREIGN, FOREIGN_IF_KNOWN = 0.25, 0.06  # the share of examples with another survey's errors
FOREIGN_CALIBRATION = 0.15, 0.04  # and their zero points
DEPTH_SCATTER, BAND_DEPTH_SCATTER = 1.0, 0.3  # in their log errors, overall and band by band
FLOOR = 0.002, 0.05  # that another pipeline adds to its errors, as a share of the flux

SPOILT = 0.2  # the share of examples with bands spoilt
MASKED = 0.4  # the share of those bands that are lost outright
ONE_BAND = 0.7  # the chance that no further band is spoilt
NOISE = 0.02, 0.9  # the range of a spoilt band's noise, as a share of its flux
UNSPOILT_BANDS = 2


def moved(examples: Examples, observed: Observed, spectrum: Array, rng: Generator) -> Examples:
    """Each galaxy at a nearby redshift, with the colours that its spectrum would have there.

    This erases the walls and voids of its field, and unlike a plain blur keeps colours
    tied closely to redshift.
    """
    z = np.expm1(np.log1p(examples.z) + _steps(examples.z, rng))
    before = between_rows(observed.log_fluxes, examples.z, slice(None), spectrum)
    after = between_rows(observed.log_fluxes, z, slice(None), spectrum)
    change = (after - before).clip(-MOST_CHANGE, MOST_CHANGE)
    gain = np.exp(change - np.median(change, axis=1, keepdims=True), dtype=np.float32)
    return Examples(examples.flux_njy * gain, examples.err_njy * np.sqrt(gain), z)


def blurred(examples: Examples, rng: Generator) -> Examples:
    """Each galaxy at a nearby redshift, with its colours as they were."""
    return examples._replace(z=np.expm1(np.log1p(examples.z) + _steps(examples.z, rng) * BLUR))


def _steps(z: Array, rng: Generator) -> Array:
    """Random moves in log(1 + z)."""
    widths = np.minimum(SHIFT, NEARBY_SHIFT * z / (1 + z))
    return widths * rng.standard_normal(len(z)).clip(-MOST_SHIFTS, MOST_SHIFTS)


def slices(z: Array) -> Array:
    """Number the slices of redshift that can hold a wall.

    They are narrow enough that moved galaxies fill one in.
    """
    knee = SHIFT / (NEARBY_SHIFT - SHIFT)  # the redshift at which the two widths are equal
    nearby = np.log(np.minimum(z, knee).clip(1e-4)) / NEARBY_SHIFT
    shifts = nearby + np.log1p(np.maximum(z, knee)) / SHIFT
    return np.floor((shifts - shifts.min(initial=0)) / SLICE).astype(int)


def miscalibrated(examples: Examples, scale: Array, rng: Generator) -> Examples:
    """Zero points off by about `scale`, (n_bands,), in ln flux. No error bar says so."""
    return examples.scaled(np.exp(scale * rng.standard_normal(examples.flux_njy.shape)))


def perturbed(examples: Examples, sigmas: float, rng: Generator) -> Examples:
    """With noise of `sigmas` times their errors, which stay as they were."""
    scatter = np.float32(sigmas) * np.where(np.isfinite(examples.err_njy), examples.err_njy, 0)
    noise = scatter * rng.standard_normal(scatter.shape, np.float32)
    return examples._replace(flux_njy=examples.flux_njy + noise)


def foreign(examples: Examples, depth_njy: Array, rng: Generator) -> Examples:
    """With errors of another depth, less tied to the galaxy's size, and with a floor."""
    by_galaxy, by_band = (len(examples.z), 1), examples.flux_njy.shape
    # Errors lie between their own and the depth. A quarter are all one, and a quarter the other.
    kept = rng.uniform(-0.5, 1.5, by_galaxy).clip(0, 1)
    kept = np.where(np.isfinite(examples.err_njy) & (depth_njy > 0), kept, 1)
    overall = rng.normal(0, DEPTH_SCATTER, by_galaxy)
    factor = np.exp(overall + rng.normal(0, BAND_DEPTH_SCATTER, by_band))
    other = examples.with_errors(factor * examples.err_njy**kept * depth_njy ** (1 - kept), rng)
    floor = log_uniform(FLOOR, by_galaxy, rng) * other.flux_njy  # this is no real noise
    return other._replace(err_njy=np.hypot(other.err_njy, floor, dtype=np.float32))


def spoilt(examples: Examples, rng: Generator) -> Examples:
    """With one or more bands lost, or far noisier than usual. Two are always left as they were."""
    flux, err, _ = examples
    observed = np.isfinite(err)
    count = np.minimum(rng.geometric(ONE_BAND, len(flux)), observed.sum(1) - UNSPOILT_BANDS)
    chosen = ranks(np.where(observed, rng.random(flux.shape), 2)) < count[:, None]
    is_lost = rng.random(flux.shape) < MASKED
    noise = np.where(is_lost, np.inf, log_uniform(NOISE, flux.shape, rng) * flux)
    return examples.with_errors(np.where(chosen, np.hypot(err, noise), err), rng)


def change_some(
    examples: Examples,
    share: float,
    change: Callable[..., Examples],
    rng: Generator,
) -> None:
    """Apply `change(examples, rng=rng)` to a random `share` of the examples, in place."""
    rows = np.flatnonzero(rng.random(len(examples.z)) < share)
    examples.put(rows, change(examples.take(rows), rng=rng))
