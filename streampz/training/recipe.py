"""The settings of a training run."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from streampz._util.toml import find_toml, read_toml, validated
from streampz.errors import InputError
from streampz.grid import Grid
from streampz.training.simulation.hosts import Hosts

FOLDER = Path(__file__).parent / "recipes"
MAX_BANDS = 64


def _listed(value: Any) -> Any:
    """Options arrive as `a,b,c`, and the API takes paths and a Grid."""
    if isinstance(value, Grid):
        return value.z_min, value.z_max, value.points
    if isinstance(value, str | os.PathLike):
        return [part.strip() for part in str(value).split(",")]
    if isinstance(value, Iterable):
        return [str(part) if isinstance(part, os.PathLike) else part for part in value]
    return value


Name = Annotated[str, Field(min_length=1)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_listed), Field(min_length=1)]


class Recipe(BaseModel):
    """What is left unset is taken from the catalogue."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    bands: Names | None = None
    filters: Names | None = None  # names from speclite or sedpy, or two-column files, one a band
    templates: Names | None = None  # two-column files of spectra, or a folder or .list file of them
    grid: Annotated[tuple[float, float, int], BeforeValidator(_listed)] | None = None
    preset: Literal["default", "paper"] = "default"
    # The catalogue shares the spectra's sky and reduction, so their walls and voids are real.
    follow_nz: bool = False
    population: str | None = None  # a file from scripts/population, in place of the simulator's own
    hosts: Hosts | None = None  # the galaxies to be served are hosts of transients
    seed: int = Field(default=0, ge=0, lt=2**63)

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.grid:
            Grid(*self.grid)
        if self.bands and not (2 <= len(self.bands) == len(set(self.bands)) <= MAX_BANDS):
            raise ValueError(f"bands must be 2 to {MAX_BANDS} different names, not {','.join(self.bands)}")
        if self.bands and self.filters and len(self.bands) != len(self.filters):
            raise ValueError(f"the {len(self.bands)} bands {','.join(self.bands)} have {len(self.filters)} filters")
        return self

    @classmethod
    def build(cls, recipe: str | os.PathLike[str] | None = None, **overrides: Any) -> Self:
        """A built-in recipe or a TOML file, with the `overrides` that are not None."""
        given = {key: value for key, value in overrides.items() if value is not None}
        base = validated(cls, {} if recipe is None else _read(recipe), "recipe")
        if "bands" in given and "filters" not in given and base.bands and base.filters:
            filter_of = dict(zip(base.bands, base.filters, strict=True))
            bands = _listed(given["bands"])
            if unknown := [band for band in bands if band not in filter_of]:
                raise InputError(f"recipe {recipe} has no filter for band {unknown[0]}; give --filters")
            given["filters"] = [filter_of[band] for band in bands]
        return validated(cls, base.model_dump(exclude_none=True) | given, "recipe")


def _read(source: str | os.PathLike[str]) -> dict[str, Any]:
    path = find_toml(source, FOLDER, "recipe")
    settings = read_toml(path)
    for key in "filters", "templates":  # files are named relative to the recipe
        if isinstance(names := _listed(settings.get(key)), list):
            settings[key] = [_beside(path, name) for name in names]
    if isinstance(settings.get("population"), str):
        settings["population"] = str(path.parent / settings["population"])
    return settings


def _beside(recipe: Path, name: Any) -> Any:
    """The file of that name in the recipe's folder, if there is one."""
    file = recipe.parent / str(name)
    return file if file.exists() else name
