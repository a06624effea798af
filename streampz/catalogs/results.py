"""Files of results, read back to be stacked."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from streampz.catalogs.locating import locate
from streampz.catalogs.readers import open_reader
from streampz.catalogs.readers.base import Reader, Wanted
from streampz.catalogs.source import Locations, naming_errors
from streampz.catalogs.stacking import Stacking
from streampz.catalogs.writers.base import point_names
from streampz.errors import InputError
from streampz.estimates import QUANTILE_LEVELS, Estimates
from streampz.kernels.buffers import Array
from streampz.model import Model
from streampz.nz import Stack
from streampz.pdf import from_quantiles
from streampz.profiles import tables
from streampz.profiles.names import Names

REDSHIFTS, INTEGERS = ("z_mode", "z_mean", "z_median", "z_std"), ("cell", "flags")
PURPOSE = "of a table of results"
CHUNK_ROWS = 2**12


class ResultColumns(NamedTuple):
    """What a file calls the columns that a stack needs."""

    fields: dict[str, str]
    digest: str
    form: str  # of the PDFs: pdf or quantiles
    pdfs: list[str]  # one column of vectors, or in a text file a column for each point

    @classmethod
    def find(cls, names: Names, model: Model) -> Self:
        fields = {field: names.require([field], PURPOSE) for field in (*REDSHIFTS, *INTEGERS)}
        digest = names.require(["model"], PURPOSE)
        for form, axis in ("pdf", model.grid.z), ("quantiles", QUANTILE_LEVELS):
            if vectors := names.find(form):
                return cls(fields, digest, form, [vectors])
            if names.first(*(points := point_names(form, axis))):
                purpose = f"of the PDFs of model {model.digest[:12]}"
                return cls(fields, digest, form, [names.require([point], purpose) for point in points])
        raise InputError("it has no PDFs; write the results with --pdf quantiles or --pdf grid")

    def estimates(self, table: pa.Table, model: Model, counted: Array, first_row: int) -> Estimates:
        """The `counted` rows must be whole."""
        results = {field: tables.numbers(table, name).astype(np.float32) for field, name in self.fields.items()}
        values = self._vectors(table, model.grid.points if self.form == "pdf" else len(QUANTILE_LEVELS))
        checked = {self.fields[field]: results[field] for field in REDSHIFTS} | {self.form: values.sum(1)}
        for name, cells in checked.items():
            if len(bad := np.flatnonzero(counted & ~np.isfinite(cells))):
                raise InputError(f"row {first_row + bad[0] + 1} lacks a number in {name}; delete it, or predict again")
        results |= {field: np.nan_to_num(results[field]).astype(np.int32) for field in INTEGERS}
        pdfs = values if self.form == "pdf" else from_quantiles(values, QUANTILE_LEVELS, model.grid.z)
        return Estimates(np.arange(len(table)), results, model.digest, model.grid.z, pdfs, source=model)

    def _vectors(self, table: pa.Table, width: int) -> Array:
        """The PDFs or their quantiles, (n_rows, width)."""
        if len(self.pdfs) == 1:
            return tables.numbers(table, self.pdfs[0], width)
        return tables.stack(table, self.pdfs).T


def stack_results(source: Locations, model: Model, stacking: Stacking, weight_column: str | None) -> Stack:
    """The stack of what `predict` or `tail` wrote, with PDFs as a grid or as quantiles."""
    total = stacking.of_nothing(model)
    with ExitStack() as downloads:
        for file in locate(source, downloads):
            with ExitStack() as opened, naming_errors(file.name):
                reader = open_reader(file, opened, names=[], table=None)
                total = sum(_stacks(reader, model, stacking, weight_column), total)
    return total


def _stacks(reader: Reader, model: Model, stacking: Stacking, weight_column: str | None) -> Iterator[Stack]:
    names = Names(reader.names)
    columns = ResultColumns.find(names, model)
    weight = weight_column and names.require([weight_column], "for the weights")
    numbers = list(dict.fromkeys([*columns.fields.values(), *columns.pdfs, *filter(None, [weight])]))
    wanted = Wanted(numbers, None, [columns.digest, *stacking.cut_columns(names)])
    for first_row, table in _chunks(reader, wanted):
        counted = _counted(table, columns, stacking)
        _check_digests(tables.comparable(table, columns.digest), counted, model, first_row)
        weights = np.where(counted, tables.numbers(table, weight), 0) if weight else None
        yield stacking.stack(columns.estimates(table, model, counted, first_row), weights, counted)


def _chunks(reader: Reader, wanted: Wanted) -> Iterator[tuple[int, pa.Table]]:
    done = 0
    for table in reader.masked_tables(wanted):
        for start in range(0, len(table), CHUNK_ROWS):
            yield done + start, table[start : start + CHUNK_ROWS]
        done += len(table)


def _counted(table: pa.Table, columns: ResultColumns, stacking: Stacking) -> Array:
    """The rows that have any part of an estimate, and pass the cut."""
    redshifts = tables.stack(table, [columns.fields[field] for field in REDSHIFTS])
    estimated = ~np.isnan(redshifts).all(0)
    passing = stacking.passing({name: table[name] for name in table.column_names})
    return estimated if passing is None else estimated & passing


def _check_digests(column: tuple[Array, Array], counted: Array, model: Model, first_row: int) -> None:
    digests, is_null = column
    if len(blank := np.flatnonzero(counted & is_null)):
        raise InputError(f"row {first_row + blank[0] + 1} names no model, so it is no galaxy's result; delete it")
    if strangers := set(digests[counted].tolist()) - {model.digest}:
        raise InputError(
            f"it has results of model {str(min(strangers))[:12]}, not {model.digest[:12]}; name that one "
            f"with --model, or leave them out with --cut \"model == '{model.digest}'\""
        )
