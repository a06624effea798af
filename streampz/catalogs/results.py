"""Files of results, read back to be stacked."""

from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np
import pyarrow as pa

from streampz.catalogs.locating import locate
from streampz.catalogs.readers import open_reader
from streampz.catalogs.readers.base import Reader, Wanted
from streampz.catalogs.source import Locations, naming_errors
from streampz.catalogs.stacking import Stacking
from streampz.errors import InputError
from streampz.estimates import QUANTILE_LEVELS, Estimates
from streampz.kernels.buffers import Array
from streampz.model import Model
from streampz.nz import Stack
from streampz.pdf import from_quantiles
from streampz.profiles import tables
from streampz.profiles.names import Names

NEEDED = ("z_mode", "z_mean", "z_median", "z_std", "cell", "flags")
CHUNK_ROWS = 2**12


def stack_results(source: Locations, model: Model, stacking: Stacking, weight_column: str | None) -> Stack:
    """The stack of what `predict` or `tail` wrote, with PDFs as a grid or as quantiles."""
    total = stacking.of_nothing(model)
    with ExitStack() as downloads:
        for file in locate(source, downloads):
            with ExitStack() as opened, naming_errors(file.name):
                total = sum(_stacks(open_reader(file, opened, [], None), model, stacking, weight_column), total)
    return total


def _stacks(reader: Reader, model: Model, stacking: Stacking, weight_column: str | None) -> Iterator[Stack]:
    names = Names(reader.names)
    for name in (*NEEDED, "model"):
        names.require([name], "of a table of results")
    weight = weight_column and names.require([weight_column], "for the weights")
    pdf_columns = _pdf_columns(reader.names)
    numbers = [*NEEDED, *filter(None, [weight]), *pdf_columns]
    others = ["model", *stacking.cut_columns(names)]
    for whole in reader.masked_tables(Wanted(numbers, None, others)):
        for start in range(0, len(whole), CHUNK_ROWS):
            table = whole[start : start + CHUNK_ROWS]
            cut = stacking.passing({name: table[name] for name in table.column_names})
            digests = set(tables.comparable(table, "model")[0][slice(None) if cut is None else cut].tolist())
            if strangers := digests - {model.digest}:
                raise InputError(
                    f"it has results of model {str(min(strangers))[:12]}, not {model.digest[:12]}; name that one "
                    f"with --model, or leave them out with --cut \"model == '{model.digest}'\""
                )
            yield stacking.stack(
                _estimates(table, pdf_columns, model), tables.numbers(table, weight) if weight else None, cut
            )


def _pdf_columns(names: list[str]) -> list[str]:
    """One column of vectors, or in a text file a column for each point."""
    for whole, prefix in ("pdf", "pdf_"), ("quantiles", "quantile_"):
        if found := [name for name in names if name == whole or name.startswith(prefix)]:
            return found
    raise InputError("it has no PDFs; write the results with --pdf quantiles or --pdf grid")


def _estimates(table: pa.Table, pdf_columns: list[str], model: Model) -> Estimates:
    results = dict(zip(NEEDED, tables.stack(table, NEEDED).astype(np.float32), strict=True))
    results |= {name: np.nan_to_num(results[name]).astype(np.int32) for name in ("cell", "flags")}
    is_grid = pdf_columns[0].startswith("pdf")
    values = _vectors(table, pdf_columns, model.grid.points if is_grid else len(QUANTILE_LEVELS))
    pdfs = values if is_grid else from_quantiles(values, QUANTILE_LEVELS, model.grid.z)
    return Estimates(np.arange(len(table)), results, model.digest, model.grid.z, pdfs, source=model)


def _vectors(table: pa.Table, names: list[str], width: int) -> Array:
    if len(names) == 1:
        return tables.numbers(table, names[0], width)
    if len(names) != width:
        raise InputError(f"it has {len(names)} columns such as {names[0]}, where this model's results have {width}")
    return tables.stack(table, names).T
