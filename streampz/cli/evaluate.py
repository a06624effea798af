"""`streampz evaluate`."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from streampz._util.files import atomic, writable
from streampz.cli import options
from streampz.cli.options import ModelName
from streampz.errors import InputError

app = typer.Typer()


@app.command()
@options.catalog_options
def evaluate(
    catalog: options.Catalog,
    model: ModelName,
    mapping: dict[str, Any],
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON, in place of tables.")] = False,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write a page of plots.")] = None,
    combine: Annotated[
        str | None, typer.Option(metavar="NAME", help="The method to look at closely, if not the model's default.")
    ] = None,
    magnitude_band: Annotated[
        str | None, typer.Option(metavar="BAND", help="The band to bin by: i, r or the middle one unless given.")
    ] = None,
    bins: Annotated[
        str | None, typer.Option(metavar="EDGES", help="Tomographic bins of z_mode: five equal ones unless given.")
    ] = None,
    max_galaxies: Annotated[
        int, typer.Option(metavar="N", min=1, help="Score a random sample of this many from a longer catalogue.")
    ] = 1_000_000,
    threads: Annotated[int, typer.Option(metavar="N", min=1, help="Threads to predict on.")] = 1,
) -> None:
    """Judge a model against a catalogue's spectroscopic redshifts, and score every member and combination."""
    import streampz
    from streampz import catalogs, evaluation
    from streampz.evaluation import tables

    # The extension also keeps a slip of the hand from replacing the catalogue or the model.
    if report and writable(report).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the report is a web page, so {report} must end in .html")
    loaded = streampz.load(model)
    with catalogs.Catalog(catalog, loaded.bands, optional=loaded.optional_bands, labelled=True, **mapping) as source:
        result = evaluation.evaluate(
            loaded,
            (chunk.galaxies for chunk in source.chunks()),
            combine=combine,
            magnitude_band=magnitude_band,
            bins=options.edges(bins),
            max_galaxies=max_galaxies,
            threads=threads,
        )
    options.note("\n".join([tables.headline(result.summary), *tables.notes(result.summary).values()]))
    if as_json:
        typer.echo(json.dumps(result.summary, indent=1, allow_nan=False))
    else:
        typer.echo(tables.overview(result.summary, emphasise=partial(typer.style, bold=True)))
    if report:
        from streampz.evaluation.report import render

        with atomic(report) as draft:
            draft.write_text(render(result, Path(source.name).name), encoding="utf-8", errors="replace")
        options.note(f"wrote {report}")
