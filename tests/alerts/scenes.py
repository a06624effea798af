"""Transients placed among galaxies, by rules that are not those which matching assumes."""

import numpy as np

from streampz import hosts
from streampz.hosts import light
from streampz.hosts.shapes import Ellipses
from streampz.photometry import Galaxies, Photometry

# Counts in r rise by this many dex a magnitude, to 15 galaxies a square arcminute at a catalogue's limit.
COUNTS_SLOPE, LISTED_PER_ARCMIN2, LIMIT = 0.35, 15, 24.0
BRIGHTEST, FAINTEST = 16.0, 26.0
ELLIPTICALS = 0.3
RATE_SCATTER_DEX, SIZE_SCATTER_DEX, SIZE_ERROR_DEX = 0.3, 0.2, 0.1
ASTROMETRY_ARCSEC = 0.15


def sources(ra, dec, r, ellipses, first_id=0):
    flux = np.repeat(light.to_njy(r)[:, None], 2, axis=1).astype(np.float32)
    galaxies = Galaxies(first_id + np.arange(len(r)), Photometry(("g", "r"), flux, flux / 20))
    return hosts.Sources(galaxies, ra, dec, ellipses)


def moved(ra, dec, east_arcsec, north_arcsec):
    return (ra + east_arcsec / 3600 / np.cos(np.radians(dec))) % 360, np.clip(dec + north_arcsec / 3600, -90, 90)


def ellipses(rng, r):
    """Half-light radii of about 3 arcseconds at r = 17, and 0.6 at 23."""
    major = 0.6 * 10 ** (-0.12 * (r - 23) + rng.normal(0, SIZE_SCATTER_DEX, len(r)))
    return Ellipses(major, major * rng.uniform(0.3, 1, len(r)), rng.uniform(0, 180, len(r)))


def magnitudes(rng, count, faintest):
    return faintest + np.log10(rng.uniform(10 ** (COUNTS_SLOPE * (BRIGHTEST - faintest)), 1, count)) / COUNTS_SLOPE


def field(rng, count):
    """Galaxies at random in a square, most of them too faint to be listed."""
    r = magnitudes(rng, count, FAINTEST)
    ra, dec = rng.uniform(0, np.sqrt(np.sum(r < LIMIT) / LISTED_PER_ARCMIN2) / 60, (2, count))
    return sources(ra, dec, r, ellipses(rng, r))


def r_of(sources):
    return light.to_magnitudes(light.measured_flux(sources.galaxies.photometry))


def as_catalogued(rng, true, limit):
    """Those brighter than `limit`, with errors in their sizes."""
    rows = np.flatnonzero(r_of(true) <= limit)
    major, minor, angle = (values[rows] for values in true.ellipses)
    error = 10 ** rng.normal(0, SIZE_ERROR_DEX, len(rows))
    measured = Ellipses(major * error, minor * error, angle)
    return hosts.Sources(true.galaxies[rows], true.ra_deg[rows], true.dec_deg[rows], measured)


def transients(rng, galaxies, count, rates=None):
    """Positions and their hosts' rows. They follow Sérsic profiles, and by default each galaxy's flux."""
    rates = light.measured_flux(galaxies.galaxies.photometry) if rates is None else rates
    rates = rates * 10 ** rng.normal(0, RATE_SCATTER_DEX, len(rates))
    host = rng.choice(len(rates), count, p=rates / rates.sum())
    major, minor, angle = (values[host] for values in galaxies.ellipses.ordered())
    sersic = np.where(rng.random(count) < ELLIPTICALS, 4, 1)
    radii = (rng.gamma(2 * sersic) / (2 * sersic - 1 / 3)) ** sersic
    turn = np.exp(2j * np.pi * rng.random(count))
    offset = radii * (major * turn.real + 1j * minor * turn.imag) * np.exp(1j * np.radians(angle))
    east, north = rng.normal([offset.imag, offset.real], ASTROMETRY_ARCSEC)
    return *moved(galaxies.ra_deg[host], galaxies.dec_deg[host], east, north), host


def calibration_error(said, right):
    """How far the share that is right lies from the probability, averaged over candidates in ten bins."""
    return np.abs(np.bincount(np.minimum(10 * said, 9).astype(int), said - right)).sum() / len(said)
