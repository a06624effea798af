"""Galaxies' sizes and shapes, from the ways in which catalogues state them to one ellipse."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from streampz.errors import InputError
from streampz.profiles.names import Names

RUBIN_PIXEL_ARCSEC = 0.2
HALF_LIGHT_PER_SIGMA = np.sqrt(2 * np.log(2))


class Ellipses(NamedTuple):
    """Half-light semi-axes, and the major axis's angle from north through east."""

    major_arcsec: np.ndarray
    minor_arcsec: np.ndarray
    angle_deg: np.ndarray

    def ordered(self) -> "Ellipses":
        """With the longer axis first. One that lacks its angle or second axis becomes a circle."""
        a, b, angle = self
        b = np.where(np.isnan(b), a, b)
        major, minor, turned = np.maximum(a, b), np.minimum(a, b), np.abs(angle) <= 360
        with np.errstate(invalid="ignore", over="ignore"):
            radius = np.where(minor > 0, np.sqrt(major * minor), np.nan)
        angle = np.where(a < b, angle + 90, angle)
        return Ellipses(np.where(turned, major, radius), np.where(turned, minor, radius), np.where(turned, angle, 0))


def _circles(radius: np.ndarray) -> Ellipses:
    return Ellipses(radius, radius, np.zeros_like(radius))


def _from_ellipticity(radius: np.ndarray, e1: np.ndarray, e2: np.ndarray) -> Ellipses:
    e = np.hypot(e1, e2)
    return Ellipses(radius, radius * (1 - e) / (1 + e), np.degrees(np.arctan2(e2, e1)) / 2)


def _from_moments(xx: np.ndarray, yy: np.ndarray, xy: np.ndarray) -> Ellipses:
    """Second moments in coadd pixels, whose x runs west and y north."""
    mean, spread = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    scale = RUBIN_PIXEL_ARCSEC * HALF_LIGHT_PER_SIGMA
    angle = np.degrees(np.arctan2(-2 * xy, yy - xx)) / 2
    return Ellipses(scale * np.sqrt(mean + spread), scale * np.sqrt(mean - spread), angle)


@dataclass(frozen=True)
class Shape:
    """A convention for shapes, and the columns that hold its values."""

    columns: tuple[str, ...]
    ellipses: Callable[..., Ellipses]


SHAPES = {
    "axes": Shape(("a_arcsec", "b_arcsec", "pa_deg"), Ellipses),
    "legacy": Shape(("shape_r", "shape_e1", "shape_e2"), _from_ellipticity),
    "rubin": Shape(("shape_xx", "shape_yy", "shape_xy"), _from_moments),
    "radius": Shape(("radius_arcsec",), _circles),
}


def choose_shape(spec: str | None, names: Names) -> Shape | None:
    """The convention that `NAME[:COLUMN,...]` asks for, or without one the first whose columns are there."""
    if spec is None:
        return next((shape for shape in SHAPES.values() if all(map(names.first, shape.columns))), None)
    if spec == "none":
        return None
    name, _, given = spec.partition(":")
    if name not in SHAPES:
        raise InputError(f"--shape {name} is none of {', '.join(SHAPES)}, none")
    shape = replace(SHAPES[name], columns=tuple(given.split(","))) if given else SHAPES[name]
    if len(shape.columns) != len(SHAPES[name].columns):
        raise InputError(f"--shape {name} takes the columns that stand for {','.join(SHAPES[name].columns)}")
    return shape
