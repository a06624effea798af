"""A model's bands, with their filters and the templates that are seen through them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from streampz.kernels.buffers import Array
from streampz.training.curves import Curve
from streampz.training.recipe import Recipe
from streampz.training.sources import load_filters, load_templates

I_BAND = 7600.0  # Angstrom
PLACE_OF_I = 0.6  # without filters, the share of the bands that are taken to be bluer than i


@dataclass(frozen=True)
class Bands:
    names: tuple[str, ...]
    filters: list[Curve]  # empty if they are unknown
    templates: list[Curve]
    usual: Array | bool = True  # (n_bands,): whether nearly all the galaxies have each

    @classmethod
    def of(cls, recipe: Recipe) -> Self:
        """Read the curves that a complete recipe names."""
        assert recipe.bands
        filters = load_filters(recipe.filters or ())
        return cls(recipe.bands, filters, load_templates(recipe.templates))

    @cached_property
    def centres(self) -> Array:
        """In Angstrom. Without filters, bands are taken to lie around i in their given order."""
        if self.filters:
            return np.array([curve.centre for curve in self.filters])
        count = len(self.names)
        return I_BAND + np.arange(count) - PLACE_OF_I * count

    @cached_property
    def order(self) -> Array:
        """From blue to red."""
        return np.argsort(self.centres, kind="stable")

    @cached_property
    def reference(self) -> int:
        """The band of the one magnitude that members see: of the usual ones, the nearest to i."""
        distance = np.abs(self.centres - I_BAND)
        penalty = 1e9 * ~np.asarray(self.usual)
        return int(np.argmin(distance + penalty))
