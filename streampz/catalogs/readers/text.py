"""CSV and its relatives, and tables aligned with spaces."""

import csv
import io
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from streampz.catalogs.readers import bpz
from streampz.catalogs.readers.base import Reader, Wanted
from streampz.catalogs.readers.blocks import blocks
from streampz.catalogs.readers.cells import TYPES, Cells
from streampz.catalogs.readers.dialect import (
    DELIMITERS,
    MOST_HEADER_LINES,
    SPACE,
    count_numbers,
    is_comment,
    sniff,
    split,
)
from streampz.errors import InputError


class TextReader(Reader):
    """Arrow splits a regular block. One with comments, blank rows or a fault is gone through line by line."""

    def __init__(self, file: IO[bytes], path: str, names: list[str] | None) -> None:
        self._file = file
        _, start = next(blocks(file))
        if "\0" in start[:1024]:
            raise InputError("it is not UTF-8 text, nor Parquet, FITS or HDF5; if it is text, save it as UTF-8")
        lines = start.split("\n", MOST_HEADER_LINES)[:-1]
        self._dialect = sniff(lines, names, None if names else bpz.column_names(path))
        self.names = self._dialect.names

    def tables(self, wanted: Wanted) -> Iterator[pa.Table]:
        types = self._types(wanted) if wanted.verbatim else {}
        for block in self._cells(wanted.all):
            arrays = [cells.as_type(types.get(cells.name, pa.float64())) for cells in block]
            yield pa.Table.from_arrays(arrays, wanted.all)

    def _types(self, wanted: Wanted) -> dict[str, pa.DataType]:
        """A first pass, since the last row can show that a column of integers was text all along."""
        possible, rows = {name: list(TYPES) for name in wanted.verbatim}, 0
        for block in self._cells(wanted.verbatim):
            rows += len(block[0].text)
            for cells in block:
                here = cells.possible_types(cells.name == wanted.id)
                possible[cells.name] = [kind for kind in possible[cells.name] if kind in here]
        self.rows = rows
        return {name: kinds[0] for name, kinds in possible.items()}

    def _cells(self, names: Sequence[str]) -> Iterator[list[Cells]]:
        indices, dialect = [self.names.index(name) for name in names], self._dialect
        parts = blocks(self._file, dialect.skip_lines, quoted=dialect.delimiter != SPACE)
        first_line, block = next(parts, (0, ""))
        while True:
            columns, lines = self._regular(block, first_line, indices) or self._irregular(block, first_line, indices)
            where = partial(_line_of, lines)
            yield [Cells(*column, where, dialect.decimal_comma) for column in zip(names, columns, strict=True)]
            first_line, block = next(parts, (0, ""))
            if not block:
                return

    def _regular(self, block: str, first_line: int, indices: list[int]) -> tuple[list[pa.Array], Sequence[int]] | None:
        delimiter, width, data = self._dialect.delimiter, len(self.names), block.encode().rstrip(b"\n") + b"\n"
        if delimiter == SPACE:
            if b"#" in data or b'"' in data:
                return None
            data = b"\n".join([b" ".join(line.split()) for line in data.split(b"\n")])
        if b'"' in data and f'{delimiter} "'.encode() in data:
            return None
        labels = [str(index) for index in range(width)]
        included = [labels[index] for index in {0, *indices}]
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(data),
                arrow_csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=labels),
                arrow_csv.ParseOptions(delimiter=delimiter),
                arrow_csv.ConvertOptions(
                    check_utf8=False, include_columns=included, column_types=dict.fromkeys(included, pa.string())
                ),
            )
        except pa.ArrowInvalid:
            return None
        if len(table) != data.count(b"\n") or pc.any(pc.match_substring_regex(table["0"], r'^\s*([#"]|$)')).as_py():
            return None
        return [table[str(index)].combine_chunks() for index in indices], range(first_line, first_line + len(table))

    def _irregular(self, block: str, first_line: int, indices: list[int]) -> tuple[list[pa.Array], Sequence[int]]:
        rows, lines, width = [], [], len(self.names)
        for line, cells in self._split(block, first_line):
            if not any(map(str.strip, cells[1:])) and (not cells or not cells[0].strip() or is_comment(cells[0])):
                continue
            if (len(cells) < width and any(self.names[len(cells) :])) or any(map(str.strip, cells[width:])):
                raise InputError(
                    f"line {line} has {len(cells)} cells, separated by {DELIMITERS[self._dialect.delimiter]}, "
                    f"where the table has {width} columns; correct it, or start it with # if it is a comment"
                )
            rows.append(cells)
            lines.append(line)
        return [pa.array([cells[index] for cells in rows], pa.string()) for index in indices], lines

    def _split(self, block: str, number: int) -> Iterator[tuple[int, list[str]]]:
        delimiter, stream = self._dialect.delimiter, io.StringIO(block)
        for line in stream:
            taken = 1
            if line.lstrip(" ").startswith("#"):
                cells = split(line, delimiter)
                if delimiter != SPACE and len(cells) == len(self.names) and count_numbers(cells) > 1:
                    raise InputError(
                        f"line {number} starts with # but looks like a galaxy; delete it, or quote its first cell"
                    )
            elif delimiter == SPACE:
                yield number, split(line, SPACE)
            else:
                reader = csv.reader(chain([line], stream), delimiter=delimiter, skipinitialspace=True, strict=True)
                try:
                    yield number, next(reader)
                except csv.Error as error:
                    raise InputError(
                        f"line {number} has a quotation mark that is not closed properly ({error})"
                    ) from None
                taken = reader.line_num
            number += taken


def _line_of(lines: Sequence[int], row: int) -> str:
    return f"line {lines[row]}"
