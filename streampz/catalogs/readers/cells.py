"""Typed columns from cells of text. Nothing is guessed: a cell that is not a number is named."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from streampz._util.ids import SCIENTIFIC, first_rounded
from streampz.errors import InputError
from streampz.profiles.tables import lost_digits

NULL = r"|nan|na|n/a|#n/a|<na>|null|none|\\N|-|--|---|\.\.\.|\."
ARRAYS_WAY_OUT = "write a column for each band, or save the table as FITS, Parquet or ECSV"
TYPES = (pa.int64(), pa.uint64(), pa.float64(), pa.string())
_WHOLE_NUMBER = rf"^(|-?(0|[1-9]\d{{0,14}})|-?\d+[.,]0+|{SCIENTIFIC})$"
_PADDED_OR_LONG = r"^[+-]?(0\d|\d{16,}$)"  # a float would lose the zeros in front, or the last digits
_SPREADSHEET = rf"^({SCIENTIFIC}|(grand )?totals?:?|sum|mean|average|median)$"


@dataclass(frozen=True)
class TextColumn:
    name: str
    text: pa.Array
    where: Callable[[int], str]
    decimal_comma: bool = False

    def numbers(self) -> pa.Array:
        if not self.decimal_comma and (plain := _cast(self.text, pa.float64())) is not None:
            return plain
        text = self._spelled_plainly()
        if (numbers := _cast(text, pa.float64())) is not None:
            return numbers
        row = _first_failure(text)
        mark = f" (this file's decimal mark is the {'comma' if self.decimal_comma else 'point'})"
        cell = self.text[row].as_py()[:40]
        if is_array(cell):
            raise InputError(f"{self.where(row)}: the cells of column {self.name} hold arrays; {ARRAYS_WAY_OUT}")
        raise InputError(
            f"{self.where(row)}: column {self.name} holds {cell!r}, which is not a number"
            f"{mark if re.fullmatch(r'[-+0-9.,eE ]+', cell) else ''}; correct or empty the cell"
        )

    def possible_types(self, is_id: bool) -> list[pa.DataType]:
        """Those of `TYPES` that lose nothing: 007 stays text, and so does an id of 1.10."""
        text = self._trimmed(is_id)
        integers = [kind for kind in (pa.int64(), pa.uint64()) if _round_trips(text, kind)]
        if is_id and not integers:
            self._refuse_spreadsheet_marks(text)
        if is_id:  # Integers beyond 2**53 are refused later, where the floats become ids.
            may_be_float = bool(integers) or _all(text, _WHOLE_NUMBER)
        else:
            may_be_float = not _any(text, _PADDED_OR_LONG) and _cast(self._spelled_plainly(), pa.float64()) is not None
        return [*integers, pa.float64(), pa.string()] if may_be_float else [*integers, pa.string()]

    def as_type(self, kind: pa.DataType) -> pa.Array:
        if kind == pa.float64():
            return self.numbers()
        if kind != pa.string() and (plain := _cast(self.text, kind)) is not None:
            return plain
        return self._trimmed(as_written=kind == pa.string()).cast(kind)

    def _trimmed(self, as_written: bool = False) -> pa.Array:
        text = pc.utf8_trim_whitespace(self.text)
        if as_written and pc.min(pc.binary_length(text)).as_py():
            return text
        null = pc.match_substring_regex(text, "^$" if as_written else f"^({NULL})$", ignore_case=True)
        return pc.if_else(null, pa.nulls(len(text), text.type), text)

    def _spelled_plainly(self) -> pa.Array:
        text = self._trimmed()
        if self.decimal_comma:  # A point would be a thousands separator, so it is made to fail.
            text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
        if _cast(text, pa.float64()) is not None:
            return text
        text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
        return pc.replace_substring_regex(text, r"[dD]([+-]?\d+)$", r"e\1")  # Fortran's exponent

    def _refuse_spreadsheet_marks(self, text: pa.Array) -> None:
        """A spreadsheet saves 1237653651835781245 as 1.23765E+18, and may have a row of totals."""
        for row in pc.indices_nonzero(pc.match_substring_regex(text, _SPREADSHEET, ignore_case=True)).to_pylist():
            if not (cell := text[row].as_py())[0].isdigit():
                raise InputError(f"{self.where(row)} is a row of {cell!r}, not a galaxy; delete it")
            if first_rounded([cell]):
                raise InputError(f"{self.where(row)}: {lost_digits(cell, self.name)}")


def is_array(cell: str) -> bool:
    """Whether a cell starts as several numbers do, in brackets or not."""
    return bool(re.match(r"\s*[\[({]?\s*[-+]?\d*\.\d*(e[-+]?\d+)?(\s*[,;]\s*|\s+)[-+]?\d", cell))


def _cast(text: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        text[:64].cast(kind)  # Arrow words an error for every bad cell, which is slow for a whole column.
        return text.cast(kind)
    except pa.ArrowInvalid:
        return None


def _round_trips(text: pa.Array, kind: pa.DataType) -> bool:
    values = _cast(text, kind)
    return values is not None and values.cast(text.type) == text


def _first_failure(text: pa.Array) -> int:
    low, high = 0, len(text)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if _cast(text[low:middle], pa.float64()) is None else (middle, high)
    return low


def _all(text: pa.Array, pattern: str) -> bool:
    return pc.all(pc.match_substring_regex(text, pattern), min_count=0).as_py()


def _any(text: pa.Array, pattern: str) -> bool:
    return pc.any(pc.match_substring_regex(text, pattern), min_count=0).as_py()
