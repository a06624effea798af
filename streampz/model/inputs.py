"""What a model knows of its survey's photometry, and the inputs that it makes for members."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from streampz.flags import Flag
from streampz.kernels.buffers import Array, aligned, padded
from streampz.kernels.compiling import inline, kernel
from streampz.kernels.solving import solve
from streampz.photometry import AB_ZERO_POINT_NJY, MAGNITUDES_PER_LN

ATTRIBUTES = 3  # of each band
MAGNITUDE, LOG_ERROR, MISSING = range(ATTRIBUTES)
COMPLETE = 0  # the pattern of a galaxy that has all the usual bands
MISSING_BAND = int(Flag.MISSING_BAND)
NON_DETECTION = int(Flag.NON_DETECTION)
NO_ESTIMATE = int(Flag.NO_ESTIMATE)


def count_patterns(bands: int) -> int:
    """COMPLETE, one for the lack of each band, and one for the lack of several."""
    return bands + 2


class Limits(NamedTuple):
    """What counts as a measurement."""

    min_bands: int = 2
    detection_sigmas: float = 1.0
    # A flux this many errors below 0 is none. Nor is one whose error is over this many times the
    # flux, and the square of this many times the depth.
    absurd: float = 30.0
    brightest_njy: float = 1e13  # magnitude -1
    least_error: float = 1e-4  # as a share of the flux
    usual_depths: float = 2.0  # an error is usual up to this many times the band's depth,
    usual_share: float = 0.03  # in quadrature with this share of the flux
    # The magnitudes of error past the usual that leave a band half missing; 0 ignores them.
    half_missing: float = 0.15
    log_error_slack: float = 0.5  # how uncertain a band's log error is, for each of those magnitudes
    lacking: float = 0.5  # a band that is more missing than this counts in a galaxy's pattern


class Inputs(NamedTuple):
    """A block of galaxies, ready for any member."""

    flux_njy: Array  # (n, n_bands), 0 where not observed
    err_njy: Array  # (n, n_bands), infinite where not observed
    # (n, ATTRIBUTES, n_bands): MAGNITUDE is asinh, LOG_ERROR is relative, MISSING is from 0 to 1.
    attributes: Array
    pattern: Array  # (n,): COMPLETE, 1 + b without band b alone, or 1 + n_bands without several
    flags: Array

    def take(self, rows: Array | slice) -> "Inputs":
        return Inputs(*(part[rows] for part in self))

    @property
    def flat(self) -> Array:
        """The attributes as (n, 3 * n_bands), which is how a Projection takes them."""
        return self.attributes.reshape(-1, ATTRIBUTES * self.flux_njy.shape[1])


@dataclass(frozen=True)
class Survey:
    # (n_bands,) the error of a faint source, or 0 if unknown. It also softens asinh magnitudes.
    depth_njy: Array
    usual: Array  # (n_bands,) whether nearly all training galaxies have the band
    mean: Array  # (2 * n_bands,) of the magnitudes and log errors
    precision: Array  # their inverse covariance
    limits: Limits

    def as_measured(self, flux_njy: Array, err_njy: Array) -> Inputs:
        """Inputs in which a noisy band keeps its own value."""
        limits = self.limits._replace(half_missing=0.0)
        return replace(self, limits=limits).inputs(flux_njy, err_njy)

    def inputs(self, flux_njy: Array, err_njy: Array) -> Inputs:
        """From fluxes and errors, (n_galaxies, n_bands), with noisy and absent bands imputed."""
        count, bands = flux_njy.shape
        inputs = Inputs(
            flux_njy=np.empty((count, bands), np.float32),
            err_njy=np.empty((count, bands), np.float32),
            attributes=np.empty((count, ATTRIBUTES, bands), np.float32),
            pattern=np.empty(count, np.int32),
            flags=np.empty(count, np.int32),
        )
        _measure(flux_njy, err_njy, self.depth_njy, self.usual, self.limits, inputs)
        scratch = np.empty(2 * bands, np.uint32), np.empty(2 * bands), aligned(2 * bands, padded(2 * bands + 1))
        _impute(inputs.attributes, inputs.flat, self.mean, self.precision, self.limits, scratch)
        return inputs


@inline
def _excess_error(flux: float, err: float, depth: float, limits: Limits) -> np.float32:
    """The part of an error, in quadrature, beyond what the members learnt to expect."""
    usual = (limits.usual_depths * depth) ** 2 + (limits.usual_share * flux) ** 2
    return np.float32(math.sqrt(err * err - usual) if err * err > usual and limits.half_missing else 0)


@kernel
def _measure(
    raw_flux: Array,
    raw_err: Array,
    depth: Array,
    usual: Array,
    limits: Limits,
    out: Inputs,
) -> None:
    """Fill `out` from fluxes and errors, (n_galaxies, n_bands).

    The magnitudes are those of Lupton et al. (1999).
    """
    bands, absurd, brightest = len(depth), limits.absurd, limits.brightest_njy
    for i in range(len(raw_flux)):
        pattern = flags = observed = positive = 0
        for b in range(bands):
            flux, soft = raw_flux[i, b], max(depth[b], np.float32(1))
            err = raw_err[i, b] if raw_err[i, b] > 0 else depth[b]
            in_range = -absurd * max(err, soft) < flux < brightest and err < brightest
            swamped = depth[b] > 0 and err > absurd * max(flux, absurd * depth[b])
            if in_range and (err > 0 or flux > 0) and not swamped:
                excess = _excess_error(flux, err, depth[b], limits)
                soft = max(soft, excess)
                half = np.float32(0.5) * abs(flux)
                stretch = half + math.sqrt(half * half + soft * soft)
                # Soft * exp(asinh(flux / (2 soft))).
                softened = stretch if flux > 0 else soft * soft / stretch
                excess *= np.float32(MAGNITUDES_PER_LN) / stretch
                out.flux_njy[i, b], out.err_njy[i, b] = flux, err
                out.attributes[i, MISSING, b] = excess / (excess + limits.half_missing) if excess > 0 else 0
                out.attributes[i, MAGNITUDE, b] = AB_ZERO_POINT_NJY - MAGNITUDES_PER_LN * math.log(softened)
                out.attributes[i, LOG_ERROR, b] = math.log(max(err / stretch, np.float32(limits.least_error)))
                observed += 1
                positive += flux > 0
                flags |= NON_DETECTION * (flux < limits.detection_sigmas * err)
            else:
                out.flux_njy[i, b], out.err_njy[i, b], out.attributes[i, MISSING, b] = 0, np.inf, 1
                flags |= NON_DETECTION if flux == 0 and not err > 0 else MISSING_BAND
            if usual[b] and out.attributes[i, MISSING, b] > limits.lacking:
                pattern = 1 + (b if pattern == COMPLETE else bands)
        out.pattern[i] = pattern
        out.flags[i] = flags | NO_ESTIMATE * (observed < limits.min_bands or not positive)


@inline
def _list_unknowns(missing: Array, row: Array, mean: Array, unknowns: Array) -> int:
    """The places in `row` of noisy and unobserved bands, and how many. The unobserved start at the mean."""
    bands, count = len(missing), 0
    for b in range(bands):
        if missing[b] > 0:
            for unknown in MAGNITUDE * bands + b, LOG_ERROR * bands + b:
                if missing[b] == 1:
                    row[unknown] = mean[unknown]
                unknowns[count] = unknown
                count += 1
    return count


@inline
def _measured_precision(missing: Array, unknown: int, limits: Limits) -> float:
    """How firmly an unknown is held to its measured value."""
    attribute, band = divmod(np.int64(unknown), len(missing))
    slack = limits.half_missing * (limits.log_error_slack if attribute == LOG_ERROR else 1.0)
    return ((1 - missing[band]) / (slack * missing[band])) ** 2 if missing[band] < 1 else 0.0


@kernel
def _impute(
    attributes: Array,
    flat: Array,
    mean: Array,
    precision: Array,
    limits: Limits,
    scratch: tuple,
) -> None:
    """Give noisy and unobserved bands their Gaussian posterior mean.

    `flat` is a view of `attributes`. A noisy band moves towards what the others predict, as
    far as its error allows. So does its log error, from which the members would read a galaxy's size.
    """
    unknowns, deviations, system = scratch
    for i in range(len(flat)):
        row, missing = flat[i], attributes[i, MISSING]
        count = _list_unknowns(missing, row, mean, unknowns)
        if not count:
            continue
        for j in range(len(mean)):
            deviations[j] = row[j] - mean[j]
        for a in range(count):
            own, pull = precision[unknowns[a]], 0.0
            for j in range(len(mean)):
                pull -= own[j] * deviations[j]
            system[a] = 0
            for b in range(a, count):
                system[a, b] = own[unknowns[b]]
            system[a, a] += _measured_precision(missing, unknowns[a], limits)
            system[a, count] = pull
        solve(system, count)
        for a in range(count):
            row[unknowns[a]] += system[a, count]
