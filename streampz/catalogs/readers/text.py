"""CSV and its relatives, and tables aligned with spaces."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from streampz._util.threads import Result
from streampz.catalogs.readers import bpz
from streampz.catalogs.readers.base import Reader, Wanted
from streampz.catalogs.readers.blocks import NOT_TEXT, Block, blocks, count_lines, each_block
from streampz.catalogs.readers.cells import TYPES, TextColumn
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
from streampz.kernels.buffers import Array
from streampz.kernels.compiling import kernel

BLANK, TAB, NEWLINE = b" \t\n"
BINARY_SAMPLE = 1024  # characters, among which a NUL shows that a file is not text


class TextReader(Reader):
    """Arrow splits a regular block. One with comments, blank rows or a fault is gone through line by line."""

    def __init__(self, file: IO[bytes], path: str, names: list[str] | None) -> None:
        self._file = file
        self.empty_rows = self._empty_rows = set[int]()
        _, start = next(blocks(file))
        if "\0" in start[:BINARY_SAMPLE]:
            raise InputError(NOT_TEXT)
        lines = start.split("\n", MOST_HEADER_LINES)[:-1]
        self._dialect = sniff(lines, names, None if names else bpz.column_names(path))
        self.names, self.units = self._dialect.names, self._dialect.units

    def tables(self, wanted: Wanted) -> Iterator[pa.Table]:
        types = self._types(wanted) if wanted.verbatim else {}

        def convert(block: Block) -> pa.Table:
            columns = self._cells(block, wanted.all)
            arrays = [cells.as_type(types.get(cells.name, pa.float64())) for cells in columns]
            return pa.Table.from_arrays(arrays, wanted.all)

        return self._each_block(convert)

    def _types(self, wanted: Wanted) -> dict[str, pa.DataType]:
        """A first pass, since the last row can show that a column of integers was text all along."""

        def examine(block: Block) -> tuple[int, list[list[pa.DataType]]]:
            columns = self._cells(block, wanted.verbatim)
            return len(columns[0].text), [cells.possible_types(cells.name == wanted.id) for cells in columns]

        counts, possible = zip(*self._each_block(examine), strict=True)
        self.rows = sum(counts)
        return {
            name: next(kind for kind in TYPES if all(kind in block[index] for block in possible))
            for index, name in enumerate(wanted.verbatim)
        }

    def _each_block(self, work: Callable[[Block], Result]) -> Iterator[Result]:
        return each_block(work, self._file, self._dialect.skip_lines, quoted=self._dialect.delimiter != SPACE)

    def _cells(self, block: Block, names: Sequence[str]) -> list[TextColumn]:
        indices = [self.names.index(name) for name in names]
        columns, lines = self._regular(*block, indices) or self._irregular(*block, indices)
        return [
            TextColumn(name, column, lambda row: f"line {lines[row]}", self._dialect.decimal_comma)
            for name, column in zip(names, columns, strict=True)
        ]

    def _regular(self, first_line: int, block: str, indices: list[int]) -> tuple[list[pa.Array], Sequence[int]] | None:
        delimiter, width, data = self._dialect.delimiter, len(self.names), block.encode()
        if delimiter == SPACE:
            if b"#" in data or b'"' in data:
                return None
            data = _single_spaced(data)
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
        unusual = pc.any(pc.match_substring_regex(table["0"], r'^\s*([#"]|$)')).as_py()
        if unusual or len(table) != count_lines(data):
            return None
        columns = [table[labels[index]].combine_chunks() for index in indices]
        return columns, range(first_line, first_line + len(table))

    def _irregular(self, first_line: int, block: str, indices: list[int]) -> tuple[list[pa.Array], Sequence[int]]:
        rows, lines, width = [], [], len(self.names)
        for line, cells in self._split(block, first_line):
            if _is_blank(cells):
                if len(cells) == width:
                    self._empty_rows.add(line)
                continue
            lacks_named_cells = any(self.names[len(cells) :])
            if lacks_named_cells or any(map(str.strip, cells[width:])):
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


def _is_blank(cells: list[str]) -> bool:
    """Whether a row has nothing in it but perhaps a comment."""
    first = cells[0].strip() if cells else ""
    return (not first or is_comment(first)) and not any(map(str.strip, cells[1:]))


def _single_spaced(data: bytes) -> bytes:
    out = np.empty(len(data), np.uint8)
    return out[: _squeeze(np.frombuffer(data, np.uint8), out)].tobytes()


@kernel
def _squeeze(data: Array, out: Array) -> int:
    """Copy lines with one space between their words and none around them, and return the length."""
    end, in_line, gap = 0, False, False
    for byte in data:
        if byte in (BLANK, TAB):
            gap = in_line
            continue
        in_line = byte != NEWLINE
        if gap and in_line:
            out[end] = BLANK
            end += 1
        out[end], gap = byte, False
        end += 1
    return end
