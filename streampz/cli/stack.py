"""`streampz stack`, and the options for N(z) that `predict` shares."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from streampz.cli.options import CATALOG_HELP, ModelName, edges, given, grouped, note, option
from streampz.errors import InputError

if TYPE_CHECKING:
    from streampz.catalogs.stacking import Stacking

app = typer.Typer()

_nz = partial(option, rich_help_panel="N(z)")
_OPTIONS = [
    _nz("bins", "EDGES", "Tomographic bins, such as 0,0.3,0.6."),
    _nz("bin_by", None, "What is binned; z_mode by default.", Literal["z_mode", "z_mean", "z_median"] | None),
    _nz("cut", "CONDITION", 'Stack only these results, as in "p_outlier < 0.1".'),
    _nz("means", "FILE", "Also write each bin's mean redshift and its errors."),
    _nz("realisations", "FILE", "Also write 100 draws of what the true N(z) may be."),
]
nz_options = grouped("wanted", _OPTIONS, partial(given, _OPTIONS))


def stacking_to(path: str | None, wanted: dict[str, Any], *inputs: Any) -> "Stacking | None":
    """What the options ask for. None of its files may be one of the `inputs`."""
    from streampz.catalogs import refuse_overwrite
    from streampz.catalogs.stacking import Stacking

    if path is None:
        if wanted:
            raise InputError(f"--{min(wanted).replace('_', '-')} is for the N(z); name a file for it with --nz")
        return None
    bins = edges(wanted.get("bins"))
    files = path, wanted.get("means"), wanted.get("realisations")
    for file in files:
        refuse_overwrite(file, *inputs)
    return Stacking(*files, bins, wanted.get("bin_by", "z_mode"), wanted.get("cut"))


@app.command()
@nz_options
def stack(
    results: Annotated[list[str], typer.Argument(metavar="RESULTS", help=f"From predict or tail. {CATALOG_HELP}")],
    model: ModelName,
    output: Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="The table of N(z) to write.")],
    weight_column: Annotated[str | None, typer.Option(metavar="NAME", help="The column of weights.")] = None,
    *,
    wanted: dict[str, Any],
) -> None:
    """Stack results that are already written into an N(z), with each bin's mean redshift and its error."""
    import streampz
    from streampz.catalogs.results import stack_results

    stacking = stacking_to(output, wanted, results, model)
    assert stacking
    for line in stacking.write(stack_results(results, streampz.load(model), stacking, weight_column)):
        note(line)
