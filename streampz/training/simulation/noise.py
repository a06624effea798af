"""How a catalogue's errors depend on flux, so that other objects can be given errors like them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from streampz.kernels.buffers import Array
from streampz.photometry import AB_ZERO_POINT_NJY, MAGNITUDES_PER_LN

KNOTS = 12
CENSORED_SHARE = 0.5


@dataclass(frozen=True)
class Noise:
    depth_njy: Array  # (n_bands,)
    levels: Array  # (KNOTS, n_bands): rising values of `_level`
    log_errors: Array  # the median at each

    @classmethod
    def of(cls, flux_njy: Array, err_njy: Array, depth_njy: Array) -> Self:
        levels, log_errors = np.zeros((2, KNOTS, len(depth_njy)))
        every_level = _level(flux_njy, depth_njy)
        for b, (level, err) in enumerate(zip(every_level.T, err_njy.T, strict=True)):
            observed = np.flatnonzero(np.isfinite(err))
            if not len(observed):
                continue
            order = observed[np.argsort(level[observed])]
            if len(order) < KNOTS:
                order = order.repeat(KNOTS)
            for k, rows in enumerate(np.array_split(order, KNOTS)):
                levels[k, b] = np.median(level[rows])
                log_errors[k, b] = np.log(np.median(err[rows]))
        return cls(depth_njy, levels, log_errors)

    def typical(self, flux_njy: Array, faint_slope: Array | float = 0.0) -> Array:
        """The median error at each flux.

        Brighter than the catalogue it is a fixed share of the flux.

        Fainter, it goes as the flux to the power `faint_slope`: 0 under the sky's noise,
        0.5 under the source's.
        """
        level = _level(flux_njy, self.depth_njy)
        by_band = zip(level.T, self.levels.T, self.log_errors.T, strict=True)
        inside = np.transpose([np.interp(*own) for own in by_band])
        brighter = (level - self.levels[-1]).clip(0)
        fainter = (level - self.levels[0]).clip(max=0)
        return np.exp(inside + (brighter + faint_slope * fainter)).astype(np.float32)


def _level(flux_njy: Array, depth_njy: Array) -> Array:
    """ln flux, which levels off at the band's depth."""
    return np.log(np.hypot(flux_njy.clip(0), depth_njy) + 1e-3)


def observe(
    flux_njy: Array,
    err_njy: Array,
    rng: Generator,
    added_njy: Array | None = None,
) -> Array:
    """Fluxes with noise of `added_njy`, by default their whole errors.

    Catalogues of magnitudes give a flux under 1 sigma as 0, so half the objects are treated so.
    """
    added = np.where(np.isfinite(err_njy), err_njy if added_njy is None else added_njy, 0)
    flux = flux_njy + added * rng.standard_normal(flux_njy.shape, np.float32)
    is_undetected = (added > err_njy / 2) & (flux < err_njy)
    censored = is_undetected & (rng.random((len(flux), 1)) < CENSORED_SHARE)
    return np.where(censored, np.float32(0), flux)


def detection_magnitudes(flux_njy: Array, err_njy: Array, detection: Array) -> Array:
    """Of the observed bands' mean flux, weighted by `detection`; or of its error, if larger."""
    weights = detection * np.isfinite(err_njy) + 1e-30
    weights /= weights.sum(1, keepdims=True)
    error = np.linalg.norm(weights * np.where(np.isfinite(err_njy), err_njy, 0), axis=1)
    flux = np.maximum((weights * flux_njy).sum(1), error + 1e-3)
    return AB_ZERO_POINT_NJY - MAGNITUDES_PER_LN * np.log(flux)
