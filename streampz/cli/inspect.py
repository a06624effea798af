"""`streampz inspect`: a figure of one galaxy."""

from pathlib import Path
from typing import Annotated, Any

import typer

from streampz.cli.options import Catalog, ModelName, catalog_options, note
from streampz.errors import InputError

FORMATS = (".png", ".pdf", ".svg")
DPI = 130

app = typer.Typer()


@app.command()
@catalog_options
def inspect(
    catalog: Catalog,
    model: ModelName,
    wanted: Annotated[str, typer.Option("--id", metavar="ID", help="The galaxy's id or, without ids, its row from 0.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FIGURE", help="A .png, .pdf or .svg file.")],
    combine: Annotated[str | None, typer.Option(metavar="NAME", help="A combination, or one member's name.")] = None,
    *,
    mapping: dict[str, Any],
) -> None:
    """Draw one galaxy's photometry over the best spectrum, the residuals, and each member's PDF."""
    from matplotlib.figure import Figure

    import streampz
    from streampz import catalogs
    from streampz._util.files import atomic, writable

    if writable(output).suffix.lower() not in FORMATS:
        raise InputError(f"{output} must end in {', '.join(FORMATS)}")
    loaded = streampz.load(model)
    mapping = {"redshift_column": "none", "optional": loaded.optional_bands} | mapping
    with catalogs.Catalog(catalog, loaded.bands, **mapping) as source:
        galaxy = source.find(wanted)
    figure = loaded.predict(galaxy, combine=combine).inspect(figure=Figure())
    with atomic(output) as draft:
        figure.savefig(draft, dpi=DPI)
    note(f"wrote {output}")
