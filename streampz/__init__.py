"""Calibrated photometric redshift PDFs, for Kafka streams and for catalogues."""

import importlib
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

from streampz.errors import ArtifactError, InputError, StreampzError
from streampz.flags import Flag

if TYPE_CHECKING:
    from streampz.alerts.memory import predict_alerts, predict_positions
    from streampz.estimates import Estimates
    from streampz.hosts import LoadedHosts
    from streampz.model import Model
    from streampz.profiles import ColumnOptions

__all__ = [
    "ArtifactError",
    "Estimates",
    "Flag",
    "InputError",
    "Model",
    "StreampzError",
    "load",
    "load_hosts",
    "predict_alerts",
    "predict_positions",
    "train",
]

Location = str | os.PathLike[str]


def load(model: Location) -> "Model":
    """Open and verify a model: a file, or `REGISTRY#CHANNEL`."""
    from streampz import registry

    return registry.load(os.fspath(model))


def load_hosts(*indexes: Location) -> "LoadedHosts":
    """Open and verify host indexes, by path or URL. Several are layered."""
    from streampz.hosts import LoadedHosts

    return LoadedHosts(indexes)


def train(
    table: Any = None,
    *,
    target: Any = None,
    target_where: str | None = None,
    target_profile: Location | None = None,
    recipe: Location | None = None,
    bands: Sequence[str] | None = None,
    filters: Sequence[Location] | None = None,
    templates: Sequence[Location] | Location | None = None,
    grid: tuple[float, float, int] | None = None,
    preset: str | None = None,
    follow_nz: bool | None = None,
    population: Location | None = None,
    seed: int | None = None,
    threads: int | None = None,
    **options: Unpack["ColumnOptions"],
) -> "Model":
    """Train on a table with true redshifts or, with none, on simulated galaxies.

    Arguments override `recipe`.

    `target` is photometry like that which the model will serve. It and `table` may also
    be the paths of files.
    """
    from streampz import catalogs, profiles, training

    if unknown := options.keys() - profiles.ColumnOptions.__annotations__.keys():
        known = [*(train.__kwdefaults__ or ()), *profiles.ColumnOptions.__annotations__]
        raise InputError(f"unknown option {min(unknown)}; the options of train are {', '.join(known)}")
    settings = training.Recipe.build(
        recipe,
        bands=bands,
        filters=filters,
        templates=templates,
        grid=grid,
        preset=preset,
        follow_nz=follow_nz,
        population=population and os.fspath(population),
        seed=seed,
    )
    described = {"target_where": target_where, "target_profile": target_profile, **options}
    given = {name: value for name, value in described.items() if value is not None}
    spectra, served = catalogs.read_training(table, target, settings.bands, given)
    return training.train(spectra, settings, threads, target=served)


def __getattr__(name: str) -> Any:
    """Import numba only once it is needed, so that commands start quickly."""
    if name in ("Estimates", "Model"):
        return getattr(importlib.import_module(f"streampz.{name.lower()}"), name)
    if name in ("predict_alerts", "predict_positions"):
        return getattr(importlib.import_module("streampz.alerts.memory"), name)
    raise AttributeError(f"module 'streampz' has no attribute {name!r}")
