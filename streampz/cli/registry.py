"""The commands that change and show a registry: those of `streampz model`, and retrain."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streampz.cli import train
from streampz.cli.options import Threads, catalog_options, note
from streampz.errors import InputError

if TYPE_CHECKING:
    from streampz.model import Model
    from streampz.photometry import Galaxies
    from streampz.registry.channel import Action

app = typer.Typer()
models = typer.Typer(help="Publish, promote, roll back and inspect models.", no_args_is_help=True)
app.add_typer(models, name="model")

URL = typer.Option("--registry", metavar="URL", help="A folder, or a URL such as s3://bucket/models.")
NAME = typer.Option("--channel", metavar="NAME", help="A channel, such as production.")
Url = Annotated[str, URL]
Name = Annotated[str, NAME]
Force = Annotated[bool, typer.Option("--force", help="Go ahead even if the gate refuses. The history records it.")]
Holdout = Annotated[
    list[str] | None,
    typer.Option(metavar="CATALOG", help="Galaxies with redshifts for the gate, not out-of-bag ones. Repeat for more."),
]
Note = Annotated[str, typer.Option("--note", help="A remark for the channel's history.")]
Json = Annotated[bool, typer.Option("--json", help="Print everything, as JSON.")]


@models.command()
@catalog_options
def publish(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model file, or REGISTRY#CHANNEL.")],
    url: Url,
    name: Name,
    holdout: Holdout = None,
    force: Force = False,
    remark: Note = "",
    *,
    mapping: dict[str, Any],
) -> None:
    """Make a model a channel's current one, unless it is worse than the one there."""
    from streampz.registry import load

    candidate = load(model)
    held_out = _read(holdout, candidate.bands, mapping)
    _release("publish", candidate, url, name, held_out, force, remark)


@models.command()
@catalog_options
def promote(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="Another channel, or the start of a digest.")],
    url: Url,
    name: Name,
    holdout: Holdout = None,
    force: Force = False,
    remark: Note = "",
    *,
    mapping: dict[str, Any],
) -> None:
    """Give a channel a model that is already in the registry, through the same gate."""
    from streampz.registry import Registry

    registry = Registry(url)
    candidate = registry.model(registry.find(source))
    held_out = _read(holdout, candidate.bands, mapping)
    _release("promote", candidate, url, name, held_out, force, remark)


@models.command()
def rollback(
    url: Url,
    name: Name,
    to: Annotated[int | None, typer.Option(metavar="NUMBER", help="A release from `streampz model list`.")] = None,
    remark: Note = "",
) -> None:
    """Return a channel to the model before. Each call goes one further back."""
    from streampz.registry import Registry, publishing

    registry = Registry(url)
    release = publishing.rollback(registry, name, to, remark)
    typer.echo(f"{registry.channel(name)} is back on model {release.digest} (release {release.number})")


@models.command("list")
def history(url: Url, name: Annotated[str | None, NAME] = None, as_json: Json = False) -> None:
    """Print each channel's current model and history."""
    from streampz.registry import Registry
    from streampz.registry.describe import history_text

    registry = Registry(url)
    channels = [registry.channel(name)] if name else registry.channels()
    numbers = {channel: listed for channel in channels if (listed := channel.numbers())}
    if not numbers:
        raise InputError(f"{channels[0] if name else registry.url} has no models; check the name, or publish one")
    histories = {channel: channel.history() for channel in numbers}
    for channel, releases in histories.items():
        for number in sorted(set(numbers[channel]) - {release.number for release in releases}):
            note(f"release {number} of {channel} is damaged")
    if as_json:
        plain = {
            channel.name: [release.model_dump(mode="json") for release in releases]
            for channel, releases in histories.items()
        }
        typer.echo(json.dumps(plain, indent=1))
        return
    for channel, releases in histories.items():
        typer.echo(history_text(channel.name, numbers[channel], releases))


@models.command()
def show(
    model: Annotated[
        str | None,
        typer.Argument(metavar="[MODEL]", help="A file or REGISTRY#CHANNEL; with --registry, a channel or digest."),
    ] = None,
    url: Annotated[str | None, URL] = None,
    name: Annotated[str | None, NAME] = None,
    as_json: Json = False,
) -> None:
    """Print a model's bands, grid, recipe and out-of-bag scores."""
    from streampz.registry import Registry, describe, load

    if url and name and not model:
        found = load(f"{url}#{name}")
    elif url and model and not name:
        registry = Registry(url)
        found = registry.model(registry.find(model))
    elif model and not name:
        found = load(model)
    else:
        raise InputError("name one model: a file, REGISTRY#CHANNEL, or --registry with --channel or a digest")
    if as_json:
        typer.echo(json.dumps(describe.model_facts(found), indent=1))
    else:
        typer.echo(describe.model_text(found))


@app.command()
@catalog_options
@train.recipe_options
@train.target_options
def retrain(
    url: Url,
    name: Name,
    catalog: train.Spectra = None,
    holdout: Holdout = None,
    force: Force = False,
    remark: Note = "",
    threads: Threads = None,
    *,
    choices: dict[str, Any],
    targets: dict[str, Any],
    mapping: dict[str, Any],
) -> None:
    """Train, gate and publish; or do nothing, if the data and recipe are those last published."""
    from streampz import catalogs, training
    from streampz.catalogs.training_sets import OF_SPECTRA
    from streampz.registry import Registry, publishing
    from streampz.training.defaults import complete
    from streampz.training.summary import describe

    channel = Registry(url).channel(name)
    settings = training.Recipe.build(**choices)
    target = targets.pop("target", None)
    options = mapping | targets
    if holdout and not catalog:  # what would describe the spectra is then for the holdout alone
        for_holdout = OF_SPECTRA if target else mapping
        options = {key: value for key, value in options.items() if key not in for_holdout}
    spectra, served = catalogs.read_training(catalog or None, target or None, settings.bands, options)
    fingerprint = training.fingerprint(spectra, settings, served)
    if release := publishing.already_trained(channel, fingerprint):
        typer.echo(f"nothing to do: the data and recipe are unchanged since release {release.number} of {channel}")
        return
    held_out = _read(holdout, complete(spectra, settings, served).bands, mapping)
    with train.progress_shown() as progress:
        model = training.train(spectra, settings, threads, progress, served)
    note(f"trained {describe(model)}")
    _release("publish", model, url, name, held_out, force, remark)


def _read(
    holdout: list[str] | None,
    bands: tuple[str, ...] | None,
    mapping: dict[str, Any],
) -> "Galaxies | None":
    from streampz import catalogs

    return catalogs.read(holdout, bands, labelled=True, **mapping) if holdout else None


def _release(
    action: "Action",
    model: "Model",
    url: str,
    name: str,
    holdout: "Galaxies | None",
    force: bool,
    remark: str,
) -> None:
    from streampz.registry import Registry, publishing

    registry = Registry(url)
    release = publishing.publish(registry, name, model, holdout=holdout, force=force, note=remark, action=action)
    channel = registry.channel(name)
    if release is None:
        typer.echo(f"{channel} already has model {model.digest}")
        return
    if release.gate is None:
        note(f"{name} is a new channel, so there was no model to compare with")
    elif release.gate.objections:
        note(f"forced past the gate: {'; '.join(release.gate.objections)}")
    if release.gate and release.gate.checks:
        typer.echo(release.gate)
    typer.echo(f"{channel} now has model {model.digest} (release {release.number})")
