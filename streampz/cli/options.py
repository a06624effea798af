"""The options that say how a catalogue is written, declared once for every command that reads one."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

Catalog = Annotated[
    str, typer.Argument(metavar="CATALOG", help="A table: a file, a folder of Parquet files, a URL, or - for stdin.")
]


def _option(name: str, metavar: str, help: str, kind: Any = str | None) -> inspect.Parameter:
    option = typer.Option(metavar=metavar, help=help, rich_help_panel="Catalogue", show_default=False)
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option])


_OPTIONS = [
    _option("profile", "NAME|FILE", "native, rubin, rail, sdss, legacy, des, eazy, bpz, generic, or a TOML file."),
    _option("missing", "BANDS", "Bands to treat as not observed, such as u,y."),
    _option("id_column", "NAME", "The column of ids, or none to number the rows."),
    _option("redshift_column", "NAME", "The column of spectroscopic redshifts."),
    _option("value_columns", "PATTERN", "The magnitudes or fluxes, such as 'mag_{b}'."),
    _option("error_columns", "PATTERN", "Their errors, such as 'magerr_{b}', or none."),
    _option("unit", "UNIT", "mag, nJy, uJy, mJy, Jy, nanomaggy or maggy."),
    _option("zero_point", "MAG", "The AB magnitude of a flux of 1.", float | None),
    _option("deredden", "", "Correct for dust where the profile finds its columns (the default).", bool | None),
    _option("names", "NAMES", "The columns of a text file with no header, in order, separated by commas."),
    _option("table", "NAME", "The FITS extension, HDF5 group or VOTable table, where a file has several."),
]


def catalog_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `mapping` parameter by the catalogue options.

    It receives keywords for `catalogs.read` or `Catalog`: the options given, and a `report` that prints the mapping.
    """

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        given = {option.name: arguments.pop(option.name, None) for option in _OPTIONS} | {"report": note}
        command(**arguments, mapping={name: value for name, value in given.items() if value is not None})

    signature = inspect.signature(command, eval_str=True)
    parameters = [parameter for parameter in signature.parameters.values() if parameter.name != "mapping"] + _OPTIONS
    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def note(text: str) -> None:
    """Tell the user something, leaving standard output to the results."""
    typer.echo(text, err=True)
