"""Arrays out of dicts and pandas, pyarrow or astropy tables, without importing those libraries."""

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from streampz._util.ids import integer_type
from streampz.errors import InputError

Table = Any
_PLAIN = {float, int, list, type(None)}
_ARROW_NUMBERS = {"halffloat": "f2", "float": "f4", "double": "f8"} | {
    name: name for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")
}
_BAD_VALUES = (TypeError, ValueError, OverflowError)


def column_names(table: Table) -> tuple[str, ...]:
    if type(table) is dict:
        return tuple(table)
    if isinstance(table, np.ndarray) and table.dtype.names:
        return table.dtype.names
    if _is_frame(table):
        return (*table.columns, *(name for name in table.index.names if name not in (None, *table.columns)))
    if hasattr(table, "column_names"):
        return tuple(table.column_names)
    if hasattr(table, "keys"):
        return tuple(table.keys())
    raise InputError(f"expected a dict of arrays or a pandas, pyarrow or astropy table, not {type(table).__name__}")


def column_units(table: Table) -> tuple[tuple[str, str], ...]:
    """The units that the columns of an astropy table, or the quantities in a dict, declare."""
    columns = table.items() if type(table) is dict else table.columns.items() if hasattr(table, "colnames") else ()
    return tuple((name, str(cells.unit)) for name, cells in columns if getattr(cells, "unit", None) is not None)


def stack(table: Table, names: Sequence[str], width: int = 0) -> np.ndarray:
    """The named columns as rows of one float64 array, with NaN for nulls. A vector cell gives `width` rows."""
    if not names:
        return np.empty((0, len(table[column_names(table)[0]])))
    if not width and type(table) is dict:
        cells = [table[name] for name in names]
        if _PLAIN.issuperset(map(type, cells)) or all(type(c) is np.ndarray and c.dtype.kind == "f" for c in cells):
            try:
                if (values := np.array(cells, float)).ndim <= 2:
                    return values if values.ndim == 2 else values[:, None]
            except _BAD_VALUES:
                pass  # Going column by column finds the one to name.
    columns = [numbers(table, name, width) for name in names]
    for name, column in zip(names, columns, strict=True):
        same_length(name, len(column), len(columns[0]))
    return np.ascontiguousarray(np.concatenate([column.T for column in columns]) if width else columns, float)


def numbers(table: Table, name: str, width: int = 0) -> np.ndarray:
    """One column as floats: (n,), or (n, width) for vector cells."""
    try:
        values, null = _cells(_column(table, name))
        if values.dtype.kind in "bcmM":
            raise TypeError(f"it has the type {values.dtype}")
        if null is not None:
            values = np.where(null, np.nan, values.astype(object) if values.dtype.kind in "SU" else values)
        if values.dtype == object and values.ndim == 1 and (width or (len(values) and np.ndim(values[0]))):
            values = np.array([[None] * width if cell is None else cell for cell in values], float)
        values = values.astype(float, copy=False)
    except _BAD_VALUES as error:
        raise InputError(f"column {name} must hold numbers: {str(error)[:200]}") from None
    if width and values.size == 0:
        return values.reshape(0, width)
    values = np.atleast_2d(values) if width else np.atleast_1d(values)
    if values.shape[1:] != ((width,) if width else ()):
        found = f"column {name} has cells of shape {values.shape[1:]} where {width or 'single'} numbers are expected"
        if len(values) == 1 and not width:
            raise InputError(f"{found}; if the table is one row of vectors (colfits), save it with a row a galaxy")
        raise InputError(f"{found}; a profile's vector key names the bands in a cell")
    return values


def identifiers(table: Table, name: str) -> np.ndarray:
    """A copy of a column as int64, uint64 or objects. No id is ever rounded."""
    column = _column(table, name)
    if type(column) is int and -(2**63) <= column < 2**63:
        return np.array([column], np.int64)
    values, null = (np.array(column, object), None) if isinstance(column, list | tuple) else _cells(column)
    values = np.atleast_1d(values)
    if values.ndim > 1:
        raise InputError(f"column {name} must hold one id a row; name another with --id-column")
    if null is None and values.dtype.kind in "iu":
        return values.astype(np.uint64 if values.dtype.kind == "u" and values.itemsize == 8 else np.int64)
    ids = (values if null is None else np.ma.array(values, mask=null)).tolist()
    if not {int, str}.issuperset(map(type, ids)):
        exact_below = 2**24 if values.dtype.kind == "f" and values.itemsize < 8 else 2**53
        ids = [_identifier(value, name, exact_below) for value in ids]
    if {int}.issuperset(map(type, ids)):
        if kind := integer_type(ids):
            return np.array(ids, kind)
        raise InputError(f"column {name} has integers that do not fit one 64-bit type; write them as strings")
    return np.array(ids, object)


def lost_digits(rounded: str, name: str) -> str:
    return (
        f"the id {rounded} in column {name} has lost digits, as happens in a spreadsheet; "
        "export the ids as text, or number the rows with --id-column none"
    )


def comparable(table: Table, name: str) -> tuple[np.ndarray, np.ndarray]:
    """A column as booleans, numbers or trimmed text, and which of its cells are null or NaN."""
    column = _column(table, name)
    values, null = (np.array(column, object), None) if isinstance(column, list | tuple) else _cells(column)
    values = np.atleast_1d(values)
    null = np.zeros(len(values), bool) if null is None else np.atleast_1d(null)
    if values.dtype == object and values.ndim == 1:
        null = null | np.array([cell is None or cell is np.ma.masked or _is_nan(cell) for cell in values], bool)
        values = _typed(values, null)
    if values.ndim > 1 or values.dtype.kind not in "biufSU":
        raise InputError(f"column {name} must hold one number or text a row, to be used in --where or as a class")
    if values.dtype.kind in "SU":
        text = np.strings.decode(values, errors="replace") if values.dtype.kind == "S" else values
        return np.strings.strip(text), null
    if values.dtype.kind == "f":
        return values, null | np.isnan(values)
    return values.astype(np.int64) if values.dtype.kind != "b" and values.itemsize < 8 else values, null


def _is_nan(cell: object) -> bool:
    return isinstance(cell, float) and math.isnan(cell)


def _typed(cells: np.ndarray, null: np.ndarray) -> np.ndarray:
    """Python objects in the type that they share. No integer is rounded."""
    known = [float(cell) if isinstance(cell, Decimal) else cell for cell in cells[~null]]
    if not all(map(np.isscalar, known)):
        return cells
    typed = np.array(known, integer_type(known))
    values = np.zeros(len(cells), typed.dtype)
    values[~null] = typed
    return values


def same_length(name: str, length: int, expected: int) -> None:
    if length != expected:
        raise InputError(f"column {name} has {length} values, but the others have {expected}")


def _identifier(value: object, name: str, exact_below: int) -> int | str | None:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Decimal) and value == int(value):
        return int(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if value is None or type(value) in (int, str):
        return value  # type: ignore[return-value]
    if _is_nan(value):
        return None
    if isinstance(value, float) and value.is_integer() and abs(value) < exact_below:
        return int(value)
    cause = "a floating-point number, which may have lost digits" if isinstance(value, float) else "not an id"
    raise InputError(
        f"column {name} holds {repr(value)[:40]}, {cause}; store ids as integers or strings, "
        "or number the rows with --id-column none"
    )


def _is_pandas(value: object) -> bool:
    return hasattr(value, "iloc") and hasattr(value, "to_numpy")


def _is_frame(table: Table) -> bool:
    return _is_pandas(table) and table.ndim == 2


def _column(table: Table, name: str) -> Any:
    if _is_frame(table) and name not in table.columns:
        return table.index.get_level_values(name).to_series()
    return table[name]


def _cells(column: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """A column's values, and which of them are null if any is."""
    if type(column) is np.ndarray:
        return column, None
    if hasattr(column, "null_count"):
        return _arrow_cells(column)
    if _is_pandas(column):
        if column.dtype.kind != "f" and column.hasnans:
            return column.to_numpy(object, na_value=None), None
        return (column.to_numpy(na_value=np.nan) if column.dtype.kind == "f" else column.to_numpy()), None
    null = getattr(column, "mask", None)
    return np.asarray(getattr(column, "unmasked", column)), np.asarray(null) if np.any(null) else None


def arrow_numbers(array: Any) -> np.ndarray:
    """An Arrow array's numbers, whatever lies under its nulls. pyarrow's `to_numpy` would first import pandas."""
    dtype = np.dtype(_ARROW_NUMBERS[str(array.type)])
    return np.frombuffer(array.buffers()[1] or b"", dtype, array.offset + len(array))[array.offset :]


def arrow_nulls(array: Any) -> np.ndarray:
    if not array.null_count:
        return np.zeros(len(array), bool)
    bits = np.unpackbits(np.frombuffer(array.buffers()[0], np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)] == 0


def _arrow_cells(column: Any) -> tuple[np.ndarray, np.ndarray | None]:
    array = column.combine_chunks() if hasattr(column, "chunks") else column
    array = array.dictionary_decode() if hasattr(array, "dictionary") else array
    if str(array.type) in _ARROW_NUMBERS:
        return arrow_numbers(array), arrow_nulls(array) if array.null_count else None
    return array.to_numpy(zero_copy_only=False), None
