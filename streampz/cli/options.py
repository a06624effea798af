"""Options that several commands share, each declared once."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Annotated, Any

import typer

from streampz.errors import InputError

ModelName = Annotated[str, typer.Option("--model", metavar="MODEL", help="A model file, or REGISTRY#CHANNEL.")]
Threads = Annotated[int | None, typer.Option("--threads", min=1, max=1024, help="By default, one for each core.")]
CATALOG_HELP = "Files, folders, quoted patterns or URLs, or - for standard input."
Catalog = Annotated[list[str], typer.Argument(metavar="CATALOG", help=CATALOG_HELP)]


Command = Callable[..., None]


def option(
    name: str,
    metavar: str | None,
    help: str,
    kind: Any = str | None,
    **more: Any,
) -> inspect.Parameter:
    """An option that is None unless it is given, as a parameter for `grouped`."""
    declared = typer.Option(metavar=metavar, help=help, show_default=False, **more)
    annotation = Annotated[kind, declared]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def grouped(
    name: str, options: Sequence[inspect.Parameter], build: Callable[[dict], Any]
) -> Callable[[Command], Command]:
    """Replace a command's parameter `name` by `options`.

    The parameter receives what `build` makes of the command's arguments, from which `build`
    pops its own.
    """

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: Any) -> None:
            arguments[name] = build(arguments)
            command(**arguments)

        signature = inspect.signature(command)
        kept = [own for own in signature.parameters.values() if own.name != name]
        parameters = [*kept, *options]
        run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def given(options: Sequence[inspect.Parameter], arguments: dict[str, Any]) -> dict[str, Any]:
    """Pop these options from a command's `arguments`, and keep those that were given."""
    return {own.name: value for own in options if (value := arguments.pop(own.name)) is not None}


_column = partial(option, rich_help_panel="Catalogue")
_COLUMNS = [
    _column("profile", "NAME|FILE", "A survey, such as rubin, sdss, legacy, des, hsc, ps1 or kids, or a TOML file."),
    _column("missing", "BANDS", "Bands to treat as not observed, such as u,y."),
    _column("id_column", "NAME", "The column of ids, or none to number the rows."),
    _column("redshift_column", "NAME", "The column of spectroscopic redshifts."),
    _column("where", "CONDITION", "Take only these rows, as in \"ZWARN == 0 and SPECTYPE == 'GALAXY'\"."),
    _column("weight_column", "NAME", "The column of weights, for training and scoring."),
    _column("class_column", "NAME", "The column that labels spectra STAR or QSO, or none."),
    _column("value_columns", "PATTERN", "The magnitudes or fluxes, such as 'mag_{b}'."),
    _column("error_columns", "PATTERN", "Their errors, such as 'magerr_{b}', or none."),
    _column("unit", "UNIT", "mag, nJy, uJy, mJy, Jy, nanomaggy or maggy."),
    _column("zero_point", "MAG", "The AB magnitude of a flux of 1.", float | None),
    _column("deredden", None, "Correct for dust where the profile finds its columns (the default).", bool | None),
    _column("names", "NAMES", "The columns of a text file with no header, in order, separated by commas."),
    _column("table", "NAME", "The FITS extension, HDF5 group or VOTable table, where a file has several."),
]
# `mapping` receives keywords for `catalogs.read` or `Catalog`: those given, and a `report`
# that prints the mapping.
catalog_options = grouped("mapping", _COLUMNS, lambda arguments: given(_COLUMNS, arguments) | {"report": note})


def refuse_unused(mapping: dict[str, Any], reason: str) -> None:
    """Refuse catalogue options where no catalogue is read."""
    if unused := mapping.keys() - {"report"}:
        raise InputError(f"--{min(unused).replace('_', '-')} {reason}")


def edges(text: str | None) -> list[float] | None:
    """What --bins gives."""
    from streampz.nz import checked_edges

    if not text:
        return None
    try:
        numbers = [float(edge) for edge in text.split(",")]
    except ValueError:
        raise InputError(f"--bins takes redshifts separated by commas, such as 0,0.3,0.6, not {text}") from None
    return checked_edges(numbers)


def note(text: str) -> None:
    """Tell the user something, leaving standard output to the results."""
    typer.echo(text, err=True)
