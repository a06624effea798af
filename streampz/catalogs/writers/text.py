"""CSV, TSV and JSON Lines, built a column at a time so that threads share the work."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streampz._util.arrow import is_list, repeated, to_arrow
from streampz.catalogs.writers.base import Writer, filled, is_vector, matrix, plain, point_names
from streampz.errors import InputError
from streampz.profiles.tables import arrow_nulls

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
# A signed number, a declination such as -30:15:12.1 or +30d15m12s, or a dash: none can refer to a cell or a function.
_NUMBER = r"(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
_ANGLE = r"""\d{1,3}([:d° m'] ?\d{1,2}(\.\d*)?){1,2}[ms'"]?"""
_HARMLESS = rf"^ *([+-]({_NUMBER}|{_ANGLE})?|-+) *$"


class CsvWriter(Writer):
    """A PDF takes a column for each of its levels or redshifts."""

    delimiter = ","
    _header: bytes | None = None

    def encode(self, table: pa.Table) -> tuple[bytes, pa.Buffer]:
        names, cells = [], []
        for name, column in zip(table.column_names, table.columns, strict=True):
            array = plain(column)
            if name in self.axes and is_vector(array.type):
                names += point_names(name, self.axes[name])
                values = matrix(name, array, len(self.axes[name]))
                widths = np.full(len(values), values.shape[1])
                cells.append(_joined(_floats(values.ravel()), widths, self.delimiter, ""))
            else:
                names.append(name)
                cells.append(self._cells(_json(array) if is_list(array.type) else array))
        header = [self._cells(repeated(name, 1)) for name in names]
        return _lines(header, self.delimiter).to_pybytes(), _lines(cells, self.delimiter)

    def append(self, encoded: tuple[bytes, pa.Buffer]) -> None:
        header, body = encoded
        if self._header is None:
            self._header = header
            self.file.write(header)
        if header != self._header:
            raise InputError("the columns change part of the way through; write .jsonl instead")
        self.file.write(body)

    def _cells(self, array: pa.Array) -> pa.Array:
        """Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text."""
        if array.type == pa.float32():
            return _floats(filled(array))
        if array.type != pa.string() or not _contains(array, rf'{_FORMULA}|["\r\n\t,;]'):
            return array.cast(pa.string())
        guarded = pc.replace_substring_regex(array, _FORMULA, r"'\1", max_replacements=1)
        guarded = pc.if_else(pc.match_substring_regex(array, _HARMLESS), array, guarded)
        escaped = pc.replace_substring(guarded, '"', '""')
        needs_quotes = pc.match_substring_regex(escaped, r"""^'|["\r\n\t,;]""")
        return pc.if_else(needs_quotes, _wrapped('"', escaped, '"'), array)


class TsvWriter(CsvWriter):
    delimiter = "\t"


class JsonLinesWriter(Writer):
    def encode(self, table: pa.Table) -> pa.Buffer:
        parts: list[pa.Array] = []
        for name, column in zip(table.column_names, table.columns, strict=True):
            key = f"{',' if parts else '{'}{json.dumps(name)}:"
            parts += [repeated(key, len(table)), _json(plain(column))]
        return _lines([*parts, repeated("}", len(table))], "", null="null")

    def append(self, encoded: pa.Buffer) -> None:
        self.file.write(encoded)


def _json(array: pa.Array) -> pa.Array:
    """Each value as JSON, or null. JSON has no NaN or infinity."""
    if pa.types.is_floating(array.type):
        return _floats(filled(array if array.type == pa.float32() else array.cast(pa.float64())))
    if is_list(array.type):
        joined = _joined(_json(array.flatten()), np.maximum(filled(array.value_lengths()), 0), ",", "null")
        return pc.if_else(array.is_null(), pa.nulls(len(array), pa.string()), _wrapped("[", joined, "]"))
    if array.type != pa.string():
        return array.cast(pa.string())
    if _contains(array, r'["\\\x00-\x1f]'):
        return to_arrow([json.dumps(text, ensure_ascii=False) for text in array.to_pylist()], arrow_nulls(array))
    return _wrapped('"', array, '"')


def _floats(values: np.ndarray) -> pa.Array:
    """The shortest text that reads back as each value, and null for what is not finite."""
    return to_arrow(values, ~np.isfinite(values)).cast(pa.string())


def _joined(cells: pa.Array, lengths: np.ndarray, separator: str, null: str) -> pa.Array:
    """Runs of cells, each as one string."""
    offsets = to_arrow(np.r_[0, lengths].cumsum(dtype=np.int32))
    rows = pa.ListArray.from_arrays(offsets, cells.fill_null(_scalar(null)))
    return pc.binary_join(rows, _scalar(separator))


def _contains(array: pa.Array, pattern: str) -> bool:
    return pc.any(pc.match_substring_regex(array.unique(), pattern), min_count=0).as_py()


def _wrapped(before: str, array: pa.Array, after: str) -> pa.Array:
    return pc.binary_join_element_wise(repeated(before, len(array)), array, repeated(after, len(array)), _scalar(""))


def _lines(cells: list[pa.Array], separator: str, null: str = "") -> pa.Buffer:
    options = pc.JoinOptions("replace", null)
    last = pc.binary_join_element_wise(cells[-1], _scalar("\n"), _scalar(""), options=options)
    lines = pc.binary_join_element_wise(*cells[:-1], last, _scalar(separator), options=options)
    _, offsets, text = lines.buffers()
    return text[: np.frombuffer(offsets, np.int32)[len(lines)]]


def _scalar(text: str) -> pa.Scalar:
    return repeated(text, 1)[0]
