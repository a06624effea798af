"""What a recipe leaves unset: its bands, filters and grid."""

import math
from collections.abc import Sequence

import numpy as np

from streampz.classes import interlopers
from streampz.cosmology import LYMAN_ALPHA
from streampz.errors import InputError
from streampz.grid import MAX_REDSHIFT
from streampz.kernels.buffers import Array
from streampz.photometry import Galaxies
from streampz.redshifts import placeholders
from streampz.training.preparation import MIN_GALAXIES
from streampz.training.presets import PRESETS
from streampz.training.recipe import Recipe
from streampz.training.simulation.population import FARTHEST
from streampz.training.sources import band_names, load_filters, usual_filters

PLAIN_BPZ_Z_MAX = 3.0
HIGHEST_SHARE, MARGIN = 0.999, 1.1  # the grid passes this quantile of the spectra by this factor
STEPS_A_UNIT, FEWEST_STEPS = 100, 200


def complete(galaxies: Galaxies | None, recipe: Recipe, target: Galaxies | None = None) -> Recipe:
    """Fill in what the recipe leaves to the catalogues."""
    if galaxies is not None and galaxies.z_spec is None:
        raise InputError("training needs true redshifts: name the column z_spec, or give --redshift-column")
    bands = _bands(galaxies, recipe, target)
    filters = recipe.filters
    if not filters and bands and (galaxies or target):
        filters = usual_filters(bands)
    if galaxies is None and not filters:
        raise InputError("with no spectra, a model needs --recipe or --filters")
    if recipe.templates and not filters:
        raise InputError("templates need --filters, one for each band")
    grid = recipe.grid or _grid(_redshifts(galaxies), filters, recipe)
    filled = {"bands": bands, "filters": filters, "grid": grid}
    return Recipe.build(None, **recipe.model_dump(exclude_none=True) | filled)


def _bands(
    galaxies: Galaxies | None,
    recipe: Recipe,
    target: Galaxies | None,
) -> tuple[str, ...] | None:
    bands = recipe.bands
    for whose, catalog in ("galaxies have", galaxies), ("target has", target):
        if catalog is None:
            continue
        found = catalog.photometry.bands
        if bands and bands != found:
            raise InputError(f"the recipe has bands {','.join(bands)}, but the {whose} {','.join(found)}")
        bands = found
    if not bands and recipe.filters:
        return band_names(recipe.filters)
    return bands


def _redshifts(galaxies: Galaxies | None) -> Array:
    if galaxies is None:
        return np.empty(0)
    z = np.asarray(galaxies.z_spec)[~interlopers(galaxies.classes, len(galaxies))]
    return z[np.isfinite(z) & ~placeholders(z)]


def _grid(z: Array, filters: Sequence[str] | None, recipe: Recipe) -> tuple[float, float, int]:
    """Past the spectra; or, with too few, to where Lyman alpha reaches the reddest band."""
    if len(z) >= MIN_GALAXIES or not filters:
        z_max = _rounded_up(MARGIN * np.quantile(z, HIGHEST_SHARE)) if len(z) else 1
    elif PRESETS[recipe.preset].adjusted:
        reddest = max(curve.centre for curve in load_filters(filters))
        z_max = max(_rounded_up(reddest / LYMAN_ALPHA - 1), math.ceil(z.max(initial=0)))
        z_max = min(z_max, FARTHEST)
    else:
        z_max = PLAIN_BPZ_Z_MAX
    z_max = min(z_max, MAX_REDSHIFT)
    return 0, z_max, max(int(STEPS_A_UNIT * z_max), FEWEST_STEPS) + 1


def _rounded_up(z: float) -> float:
    """To a multiple of 0.5, and at least 1."""
    return max(math.ceil(2 * z) / 2, 1)
