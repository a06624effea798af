"""What a model was made from, so that `retrain` can tell when nothing has changed."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from streampz.model.storage import artifact
from streampz.photometry import Galaxies
from streampz.training.bands import Bands
from streampz.training.defaults import complete
from streampz.training.recipe import Recipe


def fingerprint(galaxies: Galaxies | None, recipe: Recipe, target: Galaxies | None = None) -> str:
    """A digest of the data, the recipe with its files, and the release."""
    recipe = complete(galaxies, recipe, target)
    return digest_inputs(galaxies, target, recipe, Bands.of(recipe))


def digest_inputs(
    galaxies: Galaxies | None,
    target: Galaxies | None,
    recipe: Recipe,
    bands: Bands,
) -> str:
    """The fingerprint, for a complete recipe whose curves have been read."""
    spectra = None
    if galaxies:
        z = np.asarray(galaxies.z_spec, float)
        spectra = [*galaxies.photometry.arrays(), z, galaxies.weight, galaxies.classes]
    served = target.photometry.arrays() if target else None
    population = recipe.population and Path(recipe.population).read_bytes()
    files = [bands.filters, bands.templates, population]
    content = [version("streampz"), recorded(recipe, bands), files, spectra, served]
    return artifact.digest(artifact.seal(content))


def recorded(recipe: Recipe, bands: Bands) -> dict[str, Any]:
    """The recipe with files by name: where they lay is no part of the model."""
    return recipe.model_dump(mode="json") | {
        "filters": [curve.name for curve in bands.filters],
        "templates": [curve.name for curve in bands.templates] if bands.filters else [],
        "population": recipe.population and Path(recipe.population).name,
    }
