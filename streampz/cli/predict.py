"""`streampz predict`: a catalogue, or a file of alerts, to a file of results."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from streampz.cli.options import Catalog, ModelName, Threads, catalog_options, note, refuse_unused
from streampz.cli.stack import nz_options, stacking_to
from streampz.errors import InputError

if TYPE_CHECKING:
    from streampz.catalogs.predicting import AnyChunk

app = typer.Typer()


def _result(metavar: str | None, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel="Results")


def _alert(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel="Alerts")


@app.command()
@catalog_options
@nz_options
def predict(
    catalog: Catalog,
    model: ModelName,
    output: Annotated[str, _result("OUT", ".parquet, .fits, .csv, .tsv, .jsonl, .hdf5 (qp), or -.", "--output", "-o")],
    combine: Annotated[str | None, typer.Option(metavar="NAME", help="A combination, or one member's name.")] = None,
    threads: Threads = None,
    pdf: Annotated[
        Literal["none", "quantiles", "grid"] | None, _result(None, "By default quantiles, or in a qp file the grid.")
    ] = None,
    keep: Annotated[str, _result("COLUMNS", "Input columns to copy to the results, such as ra,dec.")] = "",
    deciles: Annotated[bool, _result(None, "Add ELAsTiCC's hostgal_zphot_q000 to q100.", "--deciles")] = False,
    nz: Annotated[str | None, _result("FILE", "Also write the stacked N(z) to this table.")] = None,
    output_format: Annotated[str | None, _result("NAME", "In place of OUT's extension; - is otherwise CSV.")] = None,
    format: Annotated[str | None, _alert("NAME|FILE", "Read alerts: elasticc, ztf, rubin, or a TOML file.")] = None,
    hosts: Annotated[
        list[str] | None, _alert("INDEX", "A host index's path or URL. Repeat it to layer several.")
    ] = None,
    *,
    wanted: dict[str, Any],
    mapping: dict[str, Any],
) -> None:
    """Estimate the redshift of every galaxy in a catalogue."""
    import streampz
    from streampz import catalogs
    from streampz._util.memory import keep_freed_memory
    from streampz.catalogs.predicting import Outputs, chunk_rows, predict_batches
    from streampz.catalogs.writers import format_of
    from streampz.kernels.ahead import compile_ahead

    pdf = pdf or ("grid" if format_of(output, output_format) == "hdf5" else "quantiles")
    outputs = Outputs(output, output_format, pdf, deciles, stacking_to(nz, wanted, catalog, model, hosts, output))
    catalogs.refuse_overwrite(output, catalog, model, hosts, mapping.get("profile"))
    kept = [name.strip() for name in keep.split(",") if name.strip()]
    if hosts and not format:
        raise InputError("--hosts is for alerts; name their format with --format")
    if format:
        refuse_unused(mapping, "is for catalogues; the columns of alerts follow --format")
    if "weight_column" in mapping and not nz:
        raise InputError("--weight-column weighs the N(z), and no result; name a file for it with --nz")

    loaded = streampz.load(model)
    keep_freed_memory()
    compile_ahead(lambda: loaded.rehearse(combine))
    with ExitStack() as stack:
        batches: Iterable[AnyChunk]
        if format:
            from streampz.alerts.files import read_alerts

            source = None
            batches = read_alerts(
                catalog, format, loaded.bands, optional=loaded.optional_bands, keep=kept, hosts=hosts or ()
            )
        else:
            mapping = {"redshift_column": "none", "optional": loaded.optional_bands} | mapping
            source = stack.enter_context(catalogs.Catalog(catalog, loaded.bands, **mapping))
            batches = source.chunks(kept, chunk_rows(loaded))
        progress = stack.enter_context(_progress_bar(lambda: source.rows if source else None))
        summary = predict_batches(loaded, batches, outputs, combine=combine, threads=threads, progress=progress)
    flags = ", ".join(f"{count:,} {str(flag.name).lower().replace('_', ' ')}" for flag, count in summary.flags.items())
    note(f"wrote {summary.galaxies:,} results to {output}" + (f" (flags: {flags})" if flags else ""))
    for line in summary.notes:
        note(line)


@contextmanager
def _progress_bar(total: Callable[[], int | None]) -> Iterator[Callable[[int], object]]:
    """Shown on a terminal only, so that logs stay clean."""
    if not sys.stderr.isatty():
        yield lambda galaxies: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Predicting", total=None)
        yield lambda galaxies: bar.update(task, completed=galaxies, total=total())
