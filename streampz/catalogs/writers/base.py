"""What every format's writer offers."""

import json
from abc import ABC, abstractmethod
from contextlib import ExitStack
from typing import IO, Any

import numpy as np
import pyarrow as pa

from streampz._util.arrow import Columns, is_list, is_text, results_table
from streampz.errors import InputError
from streampz.estimates import QUANTILE_LEVELS
from streampz.profiles.tables import arrow_nulls, arrow_numbers


class Writer(ABC):
    """`encode` may run on many threads at once; `append` takes its results in order."""

    def __init__(self, file: IO[bytes], grid: np.ndarray | None, stack: ExitStack) -> None:
        self.file, self.stack = file, stack
        self.axes = {"quantiles": QUANTILE_LEVELS} | ({} if grid is None else {"pdf": np.asarray(grid, float)})
        self.schema: pa.Schema | None = None
        self.notes: list[str] = []
        self._widths: dict[str, int] = {}

    def write(self, columns: Columns) -> None:
        """Add rows. NaN, masked cells and a `cell` or `template` of -1 are null; a string fills its column."""
        self.append(self.encode(results_table(columns)))

    def encode(self, table: pa.Table) -> Any:
        return table

    @abstractmethod
    def append(self, encoded: Any) -> None: ...

    def finish(self) -> None:  # noqa: B027
        """Complete the file after its last rows."""

    def conformed(self, table: pa.Table) -> pa.Table:
        """The table in the types of the first one written."""
        if self.schema is None:
            self.schema = pa.schema(
                field.with_type(pa.string()) if field.type == pa.null() else field for field in table.schema
            )
        if table.schema == self.schema:
            return table
        try:
            for ours, theirs in zip(self.schema, table, strict=True):
                if is_number(ours.type) and is_text(theirs.type) and theirs.null_count < len(theirs):
                    raise ValueError(f"{ours.name} turns from numbers to text")  # A cast would make 7 of 007.
            return table.cast(self.schema)
        except (ValueError, pa.ArrowException) as error:
            raise InputError(f"the columns change part of the way through ({error}); write .jsonl instead") from None

    def width(self, name: str, column: pa.ChunkedArray) -> int:
        """The length of a list column's cells."""
        if name in self.axes:
            return len(self.axes[name])
        if not self._widths.get(name):
            self._widths[name] = next((len(cell) for cell in column if cell.is_valid), 0)
        return self._widths[name]


def point_names(form: str, axis: np.ndarray) -> list[str]:
    """The columns of a `pdf` or of `quantiles` in a format that has no vectors."""
    prefix = "pdf" if form == "pdf" else "quantile"
    return [f"{prefix}_{point:g}" for point in axis]


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def is_vector(kind: pa.DataType) -> bool:
    return is_list(kind) and is_number(kind.value_type)


def plain(column: pa.ChunkedArray) -> pa.Array:
    """A column as numbers, booleans, lists of numbers or text, which is all that most formats can hold."""
    array = column.combine_chunks()
    array = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
    if is_vector(array.type):
        return array if pa.types.is_list(array.type) else array.cast(pa.list_(array.type.value_type))
    if is_number(array.type) or pa.types.is_boolean(array.type):
        return array
    if is_text(array.type) or pa.types.is_temporal(array.type) or pa.types.is_decimal(array.type):
        return array.cast(pa.string())
    texts = [None if cell is None else json.dumps(cell, default=str) for cell in array.to_pylist()]
    return pa.array(texts, pa.string())


def null_value(dtype: np.dtype) -> float | int:
    """What stands for null in a format with no mask: NaN, or the integer furthest from zero."""
    if dtype.kind == "f":
        return np.nan
    return np.iinfo(dtype).max if dtype.kind == "u" else np.iinfo(dtype).min


def filled(array: pa.Array) -> np.ndarray:
    """A column of numbers, with `null_value` for its nulls."""
    values = arrow_numbers(array)
    return np.where(arrow_nulls(array), null_value(values.dtype), values) if array.null_count else values


def matrix(name: str, array: pa.Array, width: int) -> np.ndarray:
    """A column of lists of numbers as (n, width)."""
    cells, present = filled(array.flatten()), ~arrow_nulls(array)
    ragged = name not in ("pdf", "quantiles") and len(array.value_lengths().drop_null().unique()) > 1
    if ragged or cells.size != present.sum() * width:
        raise InputError(f"column {name} has cells of different lengths; write .parquet or .jsonl instead")
    if present.all():
        return cells.reshape(len(array), width)
    values = np.full((len(array), width), null_value(cells.dtype), cells.dtype)
    values[present] = cells.reshape(present.sum(), width)
    return values
