"""`streampz hosts` and `streampz alerts`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from streampz.cli import options
from streampz.errors import InputError

app = typer.Typer()
hosts = typer.Typer(help="Build and inspect the index in which workers find alerts' hosts.", no_args_is_help=True)
alerts = typer.Typer(help="Print the files that describe alerts and their results.", no_args_is_help=True)
app.add_typer(hosts, name="hosts")
app.add_typer(alerts, name="alerts")


@hosts.command()
@options.catalog_options
def build(
    catalog: options.Catalog,
    output: Annotated[Path, typer.Option("--output", "-o", help="The index to write.")],
    bands: Annotated[str | None, typer.Option(help="The bands to keep, such as g,r,z; by default all.")] = None,
    ra: Annotated[str | None, typer.Option(metavar="COLUMN", help="Right ascension, in degrees.")] = None,
    dec: Annotated[str | None, typer.Option(metavar="COLUMN", help="Declination, in degrees.")] = None,
    shape: Annotated[
        str | None,
        typer.Option(metavar="NAME[:COLUMNS]", help="axes, radius, legacy, rubin or none; by default as found."),
    ] = None,
    stars: Annotated[str | None, typer.Option(metavar="COLUMN=VALUE", help="Which rows are stars.")] = None,
    radius: Annotated[float, typer.Option(help="The reach of a galaxy of unknown size, in arcseconds.")] = 5.0,
    max_size: Annotated[
        float | None,
        typer.Option(help="A larger semi-axis, in arcseconds, is unknown; by default 120 for faint galaxies only."),
    ] = None,
    *,
    mapping: dict[str, Any],
) -> None:
    """Turn a catalogue of positions, with photometry or redshifts, into a host index."""
    from streampz.catalogs import Catalog, refuse_overwrite
    from streampz.hosts import building
    from streampz.hosts.catalog import SkyColumns

    refuse_overwrite(output, catalog, mapping.get("profile"))
    if "weight_column" in mapping:
        raise InputError("--weight-column is for training, scores and N(z); a host index has no weights")
    has_redshifts = mapping.setdefault("redshift_column", "none") != "none"
    # Redshifts need no photometry beside them, unless the user has said where it is.
    bands_needed = not has_redshifts or bool(bands or mapping.keys() & {"profile", "value_columns"})
    with Catalog(catalog, bands, labelled=has_redshifts, bands_needed=bands_needed, **mapping) as opened:
        columns = SkyColumns.find(opened, ra, dec, shape, stars)
        options.note(columns.describe())
        index = building.build(columns.sources(opened), output, radius, max_size)
    options.note(index.describe())


@hosts.command()
def show(index: Annotated[str, typer.Argument(help="A host index's path or URL.")]) -> None:
    """Check an index against its digest, and describe it."""
    from streampz.hosts.fetching import Origin

    typer.echo(Origin(index).open().describe())


@alerts.command("format")
def print_format(name: Annotated[str, typer.Argument(help="elasticc, rubin or ztf.")]) -> None:
    """Print a built-in alert format, to copy for a stream of your own."""
    from streampz.alerts.format import format_file, load_format

    load_format(name)
    typer.echo(format_file(name).read_text("utf-8-sig"), nl=False)


@alerts.command("schema")
def print_schema(file: Annotated[str, typer.Argument(help="An Avro file of alerts.")]) -> None:
    """Print the schema that a file of alerts is written in, to save for --schema."""
    from streampz.alerts.feeding import own_schema

    typer.echo(json.dumps(own_schema(file), indent=1))


@alerts.command("result-schema")
def print_result_schema() -> None:
    """Print the Avro schema of results."""
    from streampz.messages.encodings import result_schema

    typer.echo(json.dumps(result_schema(), indent=1))
