"""What a model knows of its survey's photometry, and the members' inputs that it makes from a galaxy's."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streampz.flags import Flag
from streampz.lanes import Array, brief, kernel
from streampz.photometry import AB_ZERO_POINT_NJY, MAGNITUDES_PER_LN

MIN_BANDS = 2
DETECTION_SIGMAS = 1.0
ABSURD = 30.0  # a flux this many errors below zero, or an error this many times both flux and depth, measures nothing
BRIGHTEST_NJY = 1e13  # magnitude -1

MISSING_BAND, NON_DETECTION, NO_ESTIMATE = int(Flag.MISSING_BAND), int(Flag.NON_DETECTION), int(Flag.NO_ESTIMATE)


class Inputs(NamedTuple):
    """A block of galaxies, ready for any member."""

    flux_njy: Array  # (n, n_bands), 0 where not observed
    err_njy: Array  # (n, n_bands), infinite where not observed
    attributes: Array  # (n, 3 * n_bands): asinh magnitudes, log errors, and 1 for each band not observed
    gap: Array  # (n,): 0 with all the usual bands, 1 + b without band b alone, 1 + n_bands without several
    flags: Array

    def take(self, rows: Array | slice) -> "Inputs":
        return Inputs(*(part[rows] for part in self))


@dataclass(frozen=True)
class Survey:
    depth_njy: Array  # (n_bands,) the error of a faint source, or 0 if unknown; it also softens the asinh magnitudes
    usual: Array  # (n_bands,) whether nearly all training galaxies have the band
    mean: Array  # (2 * n_bands,) of the magnitudes and log errors
    precision: Array  # their inverse covariance

    def inputs(self, flux_njy: Array, err_njy: Array) -> Inputs:
        count, bands = flux_njy.shape
        inputs = Inputs(
            np.empty((count, bands), np.float32),
            np.empty((count, bands), np.float32),
            np.empty((count, 3 * bands), np.float32),
            np.empty(count, np.int32),
            np.empty(count, np.int32),
        )
        _measure(flux_njy, err_njy, self.depth_njy, self.usual, *inputs)
        _impute(inputs.attributes, self.mean, self.precision, np.empty((2 * bands, 2 * bands + 2)))
        return inputs


@kernel
def _measure(
    raw_flux: Array,
    raw_err: Array,
    depth: Array,
    usual: Array,
    flux: Array,
    err: Array,
    attributes: Array,
    gap: Array,
    flags: Array,
) -> None:
    bands = len(depth)
    for i in range(len(raw_flux)):
        gap[i] = flags[i] = observed = positive = 0
        for b in range(bands):
            f, soft = raw_flux[i, b], max(depth[b], np.float32(1))
            e = raw_err[i, b] if raw_err[i, b] > 0 else depth[b]
            noisy = depth[b] > 0 and e > ABSURD * max(f, ABSURD * depth[b])
            if -ABSURD * max(e, soft) < f < BRIGHTEST_NJY and e < BRIGHTEST_NJY and (e > 0 or f > 0) and not noisy:
                flux[i, b], err[i, b] = f, e
                half = np.float32(0.5) * abs(f)
                stretch = half + math.sqrt(half * half + soft * soft)
                softened = stretch if f > 0 else soft * soft / stretch  # soft * exp(asinh(f / (2 soft)))
                attributes[i, b] = AB_ZERO_POINT_NJY - MAGNITUDES_PER_LN * math.log(softened)
                attributes[i, bands + b] = math.log(max(e / stretch, np.float32(1e-4)))
                attributes[i, 2 * bands + b] = 0
                observed += 1
                positive += f > 0
                flags[i] |= NON_DETECTION * (f < DETECTION_SIGMAS * e)
            else:
                flux[i, b], err[i, b], attributes[i, 2 * bands + b] = 0, np.inf, 1
                flags[i] |= NON_DETECTION if f == 0 and not e > 0 else MISSING_BAND
                if usual[b]:
                    gap[i] = 1 + (bands if gap[i] else b)
        if observed < MIN_BANDS or not positive:
            flags[i] |= NO_ESTIMATE


@brief
def _impute(attributes: Array, mean: Array, precision: Array, system: Array) -> None:
    """Give unobserved bands their Gaussian conditional mean, by Gauss-Jordan elimination."""
    size = len(mean)
    bands = size // 2
    for row in attributes:
        count = 0
        for j in range(bands):
            if row[size + j]:
                row[j], row[bands + j] = mean[j], mean[bands + j]
                system[count, size + 1], system[count + 1, size + 1] = j, bands + j
                count += 2
        for a in range(count):
            unknown = int(system[a, size + 1])
            for b in range(count):
                system[a, b] = precision[unknown, int(system[b, size + 1])]
            pull = 0.0
            for j in range(size):
                pull -= precision[unknown, j] * (row[j] - mean[j])
            system[a, count] = pull
        for a in range(count):
            for b in range(count):
                factor = (a != b) * system[b, a] / system[a, a]
                for j in range(a, count + 1):
                    system[b, j] -= factor * system[a, j]
        for a in range(count):
            row[int(system[a, size + 1])] += system[a, count] / system[a, a]
