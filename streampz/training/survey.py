"""Learning a survey's depths, and how its bands vary together."""

from dataclasses import replace

import numpy as np

from streampz.kernels.buffers import Array
from streampz.model.inputs import LOG_ERROR, MAGNITUDE, Limits, Survey
from streampz.photometry import Photometry

USUAL_SHARE = 0.8  # a band that fewer training galaxies have is optional
MAX_FITTED, ROUNDS, LEAST_VARIANCE = 20_000, 15, 1e-3
FAINT_SHARE = 0.2  # of the galaxies, whose median error is a band's depth
# With no errors at all, the depth is this share of the flux at this quantile.
ASSUMED_ERROR, FAINTEST_SHARE = 0.05, 0.1
# With no training set: the mean magnitude and log error, and the variance that all bands share.
UNKNOWN_MEANS, SHARED_VARIANCE = (22.0, -3.0), 9


def fit_survey(photometry: Photometry) -> Survey:
    """Each band's depth, and how magnitudes and errors vary together."""
    flux, err = photometry.flux_njy, photometry.err_njy
    bands = len(photometry.bands)
    depth = np.array([_depth(flux[:, b], err[:, b]) for b in range(bands)], np.float32)
    usual = np.isfinite(flux).mean(0) >= USUAL_SHARE
    return with_covariance(replace(unknown_survey(bands), depth_njy=depth, usual=usual), flux, err)


def _depth(flux: Array, err: Array) -> float:
    if not (observed := np.isfinite(flux)).any():
        return 0.0
    is_faint = flux <= np.quantile(flux[observed], FAINT_SHARE)
    errors = err[is_faint & np.isfinite(err) & (err > 0)]
    if len(errors):
        return np.median(errors)
    return ASSUMED_ERROR * np.quantile(np.abs(flux[observed]), FAINTEST_SHARE) + 1e-3


def with_covariance(survey: Survey, flux_njy: Array, err_njy: Array) -> Survey:
    """By expectation-maximisation, without the conditional variance.

    Errors are taken to say nothing of magnitudes, since another survey's would mislead.
    """
    flux, err, bands = flux_njy[:MAX_FITTED], err_njy[:MAX_FITTED], len(survey.depth_njy)
    has_gaps = np.isnan(flux).any() or np.isinf(err).any()
    for _ in range(ROUNDS if has_gaps else 1):
        attributes = survey.as_measured(flux, err).attributes
        values = np.hstack([attributes[:, MAGNITUDE], attributes[:, LOG_ERROR]], dtype=float)
        covariance = _blocks(bands) * np.cov(values.T) + LEAST_VARIANCE * np.eye(2 * bands)
        precision = np.ascontiguousarray(np.linalg.inv(covariance))
        survey = replace(survey, mean=values.mean(0), precision=precision)
    return survey


def unknown_survey(bands: int) -> Survey:
    """The survey of a model with no training set.

    A missing band is like the others, and an unknown error is the floor.
    """
    return Survey(
        depth_njy=np.zeros(bands, np.float32),
        usual=np.ones(bands, bool),
        mean=np.repeat(UNKNOWN_MEANS, bands),
        precision=np.linalg.inv(np.eye(2 * bands) + SHARED_VARIANCE * _blocks(bands)),
        limits=Limits(),
    )


def _blocks(bands: int) -> Array:
    """1 between two magnitudes or two errors, and 0 between one of each: (2 * bands, 2 * bands)."""
    return np.kron(np.eye(2), np.ones((bands, bands)))
