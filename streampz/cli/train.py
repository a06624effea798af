"""`streampz train`: a spectroscopic catalogue to a model."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streampz.cli.options import CATALOG_HELP, Threads, catalog_options, given, grouped, note, option

if TYPE_CHECKING:
    from streampz.training.pipeline import Progress

app = typer.Typer()

Spectra = Annotated[
    list[str] | None,
    typer.Argument(metavar="[CATALOG]", help=f"{CATALOG_HELP} Without any, the model rests on simulation."),
]


_setting = partial(option, rich_help_panel="Recipe")
_SETTINGS = [
    _setting("recipe", "NAME|FILE", "sdss, lsst, legacy, des, hsc, ps1, euclid, ztf, or a TOML file."),
    _setting("bands", "BANDS", "Such as u,g,r,i,z. By default, all in the catalogue."),
    _setting("filters", "NAME|FILE,...", "Names such as hsc2017-g or jwst_f200w, or curve files; one a band."),
    _setting("templates", "FILE,...", "Two-column spectra, or a folder or list of them."),
    _setting("grid", "ZMIN,ZMAX,POINTS", "By default it covers the training redshifts."),
    _setting("preset", "default|paper", "paper keeps to Carrasco Kind & Brunner (2014)."),
    _setting("follow_nz", None, "Learn the spectra's walls and voids, for a catalogue on their sky.", bool | None),
    _setting("seed", "N", "The same data, recipe and seed give the same model.", int | None),
]
# Keywords for `Recipe.build`.
recipe_options = grouped("choices", _SETTINGS, partial(given, _SETTINGS))

_target = partial(option, rich_help_panel="Target")
_TARGET = [
    _target("target", "CATALOG", "Photometry like that which the model will serve. Repeat for more.", list[str] | None),
    _target("target_where", "CONDITION", "Take only these rows of it."),
    _target("target_profile", "NAME|FILE", "Its profile, if its columns are not named as the spectra's are."),
]
target_options = grouped("targets", _TARGET, partial(given, _TARGET))


@app.command()
@catalog_options
@recipe_options
@target_options
def train(
    output: Annotated[str, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    catalog: Spectra = None,
    threads: Threads = None,
    *,
    choices: dict[str, Any],
    targets: dict[str, Any],
    mapping: dict[str, Any],
) -> None:
    """Train a model on galaxies with true redshifts, on simulated ones, or on both."""
    from streampz import catalogs, training
    from streampz._util import files
    from streampz.training.summary import describe

    settings = training.Recipe.build(**choices)
    files.writable(output)
    target = targets.pop("target", None)
    curves = (settings.filters or ()) + (settings.templates or ())
    catalogs.refuse_overwrite(output, catalog, target, choices.get("recipe"), *curves)
    spectra, served = catalogs.read_training(catalog or None, target or None, settings.bands, mapping | targets)
    with progress_shown() as progress:
        model = training.train(spectra, settings, threads, progress, served)
    model.save(output)
    note(f"wrote {output}: {describe(model)}")


@contextmanager
def progress_shown() -> Iterator["Progress"]:
    """A bar on a terminal, and a line a step in a log."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TimeElapsedColumn

    console = Console(stderr=True)
    if not console.is_terminal:
        yield _log_step
        return
    columns = SpinnerColumn(), "Training: the {task.description}", BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task("model", total=None)
        yield lambda step, done, total: bar.update(task, description=step, completed=done, total=total)


def _log_step(step: str, done: int, total: int) -> None:
    note(f"{'training' if done else 'preparing'} the {step} ({done + 1} of {total})")
