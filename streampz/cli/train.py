"""`streampz train`: a spectroscopic catalogue to a model."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streampz.cli.options import catalog_options, note

if TYPE_CHECKING:
    from streampz.model import Model
    from streampz.training.pipeline import Progress

app = typer.Typer()


def _option(metavar: str, help: str, name: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel="Recipe")


RecipeName = Annotated[str | None, _option("NAME|FILE", "sdss, lsst, ztf, or a TOML file of settings.", "--recipe")]
Bands = Annotated[str | None, _option("BANDS", "Such as u,g,r,i,z. By default, all in the catalogue.", "--bands")]
Filters = Annotated[str | None, _option("NAME|FILE,...", "speclite names or curve files, one a band.", "--filters")]
Spectra = Annotated[str | None, _option("FILE,...", "Two-column spectra, or a folder or list of them.", "--templates")]
GridSpec = Annotated[str | None, _option("ZMIN,ZMAX,POINTS", "By default it covers the training redshifts.", "--grid")]
Preset = Annotated[str | None, _option("default|paper", "paper keeps to Carrasco Kind & Brunner (2014).", "--preset")]
Seed = Annotated[int | None, _option("N", "The same data, recipe and seed give the same model.", "--seed")]
Threads = Annotated[int | None, typer.Option("--threads", min=1, max=1024, help="By default, one for each core.")]


@app.command()
@catalog_options
def train(
    output: Annotated[str, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    catalog: Annotated[
        str | None, typer.Argument(metavar="[CATALOG]", help="Without one, the model has templates only.")
    ] = None,
    recipe: RecipeName = None,
    bands: Bands = None,
    filters: Filters = None,
    templates: Spectra = None,
    grid: GridSpec = None,
    preset: Preset = None,
    seed: Seed = None,
    threads: Threads = None,
    *,
    mapping: dict[str, Any],
) -> None:
    """Train a model on galaxies with true redshifts."""
    from streampz import catalogs, files, training

    settings = training.Recipe.build(
        recipe, bands=bands, filters=filters, templates=templates, grid=grid, preset=preset, seed=seed
    )
    files.writable(output)
    catalogs.refuse_overwrite(output, catalog, recipe, *settings.filters or (), *settings.templates or ())
    galaxies = None if catalog is None else catalogs.read(catalog, settings.bands, labelled=True, **mapping)
    with progress_shown() as progress:
        model = training.train(galaxies, settings, threads, progress)
    model.save(output)
    note(f"wrote {output}: {describe(model)}")


@contextmanager
def progress_shown() -> Iterator["Progress"]:
    """A bar on a terminal, and a line a step in a log."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TimeElapsedColumn

    console = Console(stderr=True)
    if not console.is_terminal:
        yield lambda step, done, total: note(f"training the {step} ({done + 1} of {total})")
        return
    columns = SpinnerColumn(), "Training the {task.description}", BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task("model", total=None)
        yield lambda step, done, total: bar.update(task, description=step, completed=done, total=total)


def describe(model: "Model") -> str:
    grid, manifest = model.grid, model.manifest
    lines = [
        f"model {model.digest[:12]}, from {manifest['n_train']:,} galaxies",
        f"bands {','.join(model.bands)}; redshifts {grid.z_min:g} to {grid.z_max:g} at {grid.points} points",
        f"filters {','.join(manifest['recipe']['filters']) or 'unknown, so no templates: give --filters to add them'}",
        f"members {', '.join(model.members)}",
    ]
    if scores := manifest["oob"].get(model.default_combination):
        lines.append(
            f"combined by {model.default_combination}; out of bag, CDE loss {scores['cde_loss']:.2f}, "
            f"NMAD {scores['nmad']:.4f}, outliers {scores['outlier_rate']:.1%}"
        )
    return "\n  ".join(lines)
