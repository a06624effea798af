"""A table that its library has read whole."""

import io
from collections.abc import Collection, Iterator
from typing import IO

import numpy as np
import pyarrow as pa

from streampz._util.arrow import is_text, to_arrow
from streampz.catalogs.readers.base import Reader, Wanted
from streampz.catalogs.readers.cells import TextColumn
from streampz.catalogs.source import whole
from streampz.errors import InputError
from streampz.profiles.tables import Table, column_names, column_units

LONGEST_NPY_HEADER = 2**18


class WholeReader(Reader):
    def __init__(self, table: Table, untyped: Collection[str] = ()) -> None:
        self._table, self._untyped = table, untyped
        self.names, self.rows = list(column_names(table)), len(table)
        self.units = dict(column_units(table))

    def tables(self, wanted: Wanted) -> Iterator[pa.Table]:
        yield pa.Table.from_arrays([self._column(name, wanted) for name in wanted.all], wanted.all)

    def _column(self, name: str, wanted: Wanted) -> pa.Array:
        array = to_arrow(self._table[name])
        if not is_text(array.type) or not (name in self._untyped or name in wanted.numbers):
            return array
        cells = TextColumn(name, array, lambda row: f"row {row + 1}")
        if name in wanted.numbers:
            return cells.numbers()
        return cells.as_type(cells.possible_types(is_id=name == wanted.id)[0])


def open_npy(file: IO[bytes]) -> Reader:
    try:
        array = np.load(io.BytesIO(whole(file, "npy")), allow_pickle=False, max_header_size=LONGEST_NPY_HEADER)
    except MemoryError:
        raise InputError("its header claims more rows than it holds") from None
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        raise InputError("it holds pickled objects, which are never loaded; save it as Parquet") from None
    if not array.dtype.names or array.ndim != 1:
        raise InputError("it is an npy array with no names for its columns; save a structured array")
    return WholeReader(array)
