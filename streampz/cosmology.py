"""Distances and absorption in a flat universe with H0 = 70 km/s/Mpc and a matter density of 0.3."""

import numpy as np
from numpy.typing import ArrayLike

HUBBLE_DISTANCE_MPC = 299_792.458 / 70
MATTER = 0.3
LYMAN_ALPHA, LYMAN_LIMIT = 1216.0, 912.0  # Angstrom
# Each line's wavelength and strength.
LYMAN_SERIES = ((LYMAN_ALPHA, 3.6e-3), (1026.0, 1.7e-3), (973.0, 1.2e-3), (950.0, 9.3e-4))


def expansion(z: np.ndarray) -> np.ndarray:
    """H(z) / H0."""
    return np.sqrt(MATTER * (1 + z) ** 3 + 1 - MATTER)


_Z = np.expm1(np.linspace(0, np.log(22), 4000))
_COMOVING_MPC = HUBBLE_DISTANCE_MPC * np.r_[0, np.cumsum(np.diff(_Z) / expansion((_Z[1:] + _Z[:-1]) / 2))]


def comoving_mpc(z: ArrayLike) -> np.ndarray:
    return np.interp(z, _Z, _COMOVING_MPC)  # type: ignore[arg-type]


def angular_mpc(z: np.ndarray) -> np.ndarray:
    """The angular diameter distance."""
    return comoving_mpc(z) / (1 + z)


def distance_modulus(z: np.ndarray) -> np.ndarray:
    return 25 + 5 * np.log10((1 + z) * comoving_mpc(z))


def transmission(wavelength: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The share of light that the intergalactic medium lets through (Madau 1995).

    `wavelength` is as observed, in Angstrom.
    """
    depth = sum(a * (wavelength / line) ** 3.46 * (wavelength < line * (1 + z)) for line, a in LYMAN_SERIES)
    near, far = np.clip(wavelength / LYMAN_LIMIT, 1, 1 + z), 1 + z
    continuum = (
        0.25 * near**3 * (far**0.46 - near**0.46)
        + 9.4 * near**1.5 * (far**0.18 - near**0.18)
        - 0.7 * near**3 * (near**-1.32 - far**-1.32)
        - 0.023 * (far**1.68 - near**1.68)
    )
    return np.exp(-depth - continuum.clip(0))
