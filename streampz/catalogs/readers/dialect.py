"""How a text table is laid out, judged from its first lines: delimiter, decimal mark, header and first row."""

import csv
import io
import re
import statistics
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from streampz.catalogs.readers.base import has_photometry
from streampz.catalogs.readers.cells import ARRAYS_WAY_OUT, NULL, is_array
from streampz.errors import InputError
from streampz.profiles.units import known_unit

SPACE = " "
DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", SPACE: "spaces"}
SAMPLE_ROWS = 100
DELIMITER_ROWS = 20  # the last of the sample, by which the delimiter is judged
MOST_HEADER_LINES = 5000

_NUMBER = re.compile(r"[+\-\N{MINUS SIGN}]?(\d+([.,]\d+|\.)?|\.\d+)([ed][+-]?\d+)?|nan", re.I)
_NUMBERED_NAME = re.compile(r"#\s*(?P<number>\d{1,4})\s+(?P<name>[A-Za-z_]\S*)")
_WORD = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')
_OPENING_QUOTE = re.compile(r'(^|[,;|\t]) ?"')
_RULE = re.compile(r"(?=.*---)[-=+:|,;\s]+")
_BRACKETED = re.compile(r"\[(.*)\]|\((.*)\)")
_DECORATION = re.compile(r"-|[-=+:]{3,}|deg(rees?)?|arcsec|pix(els?)?|int|long|float|double|real|char|string", re.I)


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    decimal_comma: bool
    names: list[str]
    skip_lines: int
    units: dict[str, str]


def split(line: str, delimiter: str) -> list[str]:
    if '"' not in line:
        return line.split() if delimiter == SPACE else [cell.strip() for cell in line.split(delimiter)]
    if delimiter == SPACE:
        return [bare or quoted.replace('""', '"') for quoted, bare in _WORD.findall(line)]
    rows = csv.reader(io.StringIO(line), delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in next(rows, [])]


def is_comment(line: str) -> bool:
    return line.lstrip(' \t"').startswith("#")


class _Body(NamedTuple):
    """What the first rows of data show."""

    delimiter: str
    first_row: int  # the first line that is as full of numbers as the rest
    first_full: int  # a galaxy with few numbers can stand above that
    width: int  # the commonest number of cells in a row
    used: int  # how many of those are ever filled
    decimal_comma: bool

    def fits(self, names: list[str]) -> bool:
        return self.used <= len(names) <= self.width


def sniff(lines: list[str], given: list[str] | None, fallback: list[str] | None) -> Dialect:
    """Names that are `given` replace the header; the `fallback` is for a file with none."""
    lines = _records(lines)
    filled = [(index, line) for index, line in enumerate(lines) if line.strip(" \t,;|")]
    body = _body(filled, len(lines))
    header, names = _header([(index, line) for index, line in filled if index < body.first_row], body)
    has_header = body.fits(names)
    if given or (fallback and not has_header):
        names = given or _padded(fallback or [], body.width)
        if not body.fits(names):
            raise InputError(f"{len(names)} columns are named, but line {body.first_row + 1} has {body.width}")
    elif not has_header:
        raise InputError(_mismatch(lines, names, header, body))
    names = _padded(names, body.width)
    start, unit_row = _past_decoration(lines, header + 1 if has_header else body.first_full, body, has_header)
    return Dialect(body.delimiter, body.decimal_comma, names, start, _units(names, unit_row))


def _body(filled: list[tuple[int, str]], line_count: int) -> _Body:
    uncommented = (item for item in filled if not is_comment(item[1]))
    first_lines = list(islice(uncommented, SAMPLE_ROWS)) or filled[-1:]
    if not first_lines:
        raise InputError("it is empty")
    delimiter = _delimiter([line for _, line in first_lines])
    sample = {index: split(line, delimiter) for index, line in first_lines}
    rows = _data_rows(sample)
    if not rows and line_count >= MOST_HEADER_LINES:
        raise InputError(f"it has no row of numbers in its first {MOST_HEADER_LINES:,} lines")
    data = list(rows.values()) or list(sample.values())[-1:]
    width, used = _widths(data)
    first_row = next(iter(rows), line_count)
    first_full = min([first_row, *(index for index, cells in sample.items() if len(cells) == width)])
    return _Body(delimiter, first_row, first_full, width, used, _has_decimal_comma(data))


def _past_decoration(lines: list[str], start: int, body: _Body, has_header: bool) -> tuple[int, list[str]]:
    """The first line from `start` that holds a galaxy, and the cells of any row of units on the way."""
    unit_row: list[str] = []
    while start < body.first_row:
        cells = split(lines[start], body.delimiter)
        if has_header and _is_unit_row(cells, lines[start + 1 : start + 2]):
            unit_row = cells
        elif not _is_decoration(lines[start], body.delimiter):
            break
        start += 1
    return start, unit_row


def _is_unit_row(cells: list[str], below: list[str]) -> bool:
    """One with a unit of photometry, or, as VizieR's is, the one above a rule."""
    is_above_rule = any(map(_RULE.fullmatch, below))
    return not count_numbers(cells) and (is_above_rule or any(known_unit(_bare(cell)) for cell in cells))


def _units(names: list[str], cells: list[str]) -> dict[str, str]:
    """Where spaces separate the cells, a column with no unit shifts the rest."""
    pairs = zip(names, map(_bare, cells), strict=True) if len(cells) == len(names) else ()
    return {name: unit for name, unit in pairs if not (re.fullmatch(NULL, unit, re.I) or _DECORATION.fullmatch(unit))}


def _bare(cell: str) -> str:
    return cell[1:-1] if _BRACKETED.fullmatch(cell) else cell


def _widths(rows: list[list[str]]) -> tuple[int, int]:
    [(width, _)] = Counter(map(len, rows)).most_common(1)
    return width, max(len(_without_padding(cells)) for cells in rows if len(cells) == width)


def _has_decimal_comma(rows: list[list[str]]) -> bool:
    numbers = "".join(cell for cells in rows for cell in cells if _NUMBER.fullmatch(cell))
    return numbers.count(",") > numbers.count(".")


def _records(lines: list[str]) -> list[str]:
    """The lines, with those that continue a quoted cell moved up to the one that opened it."""
    records = lines.copy()
    for index in range(len(records)):
        line = records[index]
        if line.count('"') % 2 and _OPENING_QUOTE.search(line) and not is_comment(line):
            later = range(index + 1, min(index + SAMPLE_ROWS, len(records)))
            end = 1 + next((number for number in later if records[number].count('"') % 2), index)
            records[index:end] = _padded(["\n".join(records[index:end])], end - index)
    return records


def count_numbers(cells: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)


def _delimiter(lines: list[str]) -> str:
    """The one that yields most numbers. Spaces count for half, since they also split tab-separated cells."""

    def score(delimiter: str) -> tuple[float, float]:
        rows = [cells for line in lines[-DELIMITER_ROWS:] if len(cells := split(line, delimiter)) > 1]
        weight = 0.5 if delimiter == SPACE else 1
        return weight * sum(map(count_numbers, rows)), weight * sum(map(len, rows))

    return max(DELIMITERS, key=score)


def _data_rows(sample: dict[int, list[str]]) -> dict[int, list[str]]:
    """The lines from the first that is about as full of numbers as the rest."""
    counts = {index: count_numbers(cells) for index, cells in sample.items()}
    typical = statistics.median_high([count for count in counts.values() if count] or [1])
    first = next((index for index, count in counts.items() if 2 * count > typical), None)
    return {index: cells for index, cells in sample.items() if first is not None and index >= first}


def _header(above: list[tuple[int, str]], body: _Body) -> tuple[int, list[str]]:
    """Of the titles, comments and units above the data, the line that best names its columns."""
    candidates, delimiter = [], body.delimiter
    for index, line in above[-SAMPLE_ROWS:]:
        names = _without_padding(split(line.lstrip("# "), delimiter))
        if delimiter == SPACE:  # numpy's savetxt keeps the commas in the header that it is given.
            names = [name.removesuffix(",") for name in names if name != ","]
        if 2 * count_numbers(names) < len(set(names)) and not _is_decoration(line.lstrip("# "), delimiter):
            candidates.append((index, names))
    numbered = {index: match for index, line in above if (match := _NUMBERED_NAME.match(line))}
    matches = list(numbered.values())
    if len(matches) > 1 and matches[0]["number"] == "1":
        candidates.append((max(numbered), _sextractor_names(matches, body.width)))

    def merit(candidate: tuple[int, list[str]]) -> tuple:
        index, names = candidate
        bands = len(candidates) > 1 and len(names) > 3 and has_photometry(names)
        return bands, body.fits(names), len(set(names)), index

    return max(candidates, key=merit, default=(-1, []))


def _sextractor_names(matches: list[re.Match[str]], width: int) -> list[str]:
    """A gap in the numbers is the rest of a vector: MAG_APER, MAG_APER_1, and so on."""
    numbered = {int(match["number"]): match["name"] for match in matches}
    names, start = [], 1
    for number in range(1, max(width, *numbered) + 1):
        start = number if number in numbered else start
        names.append(numbered[start] + (f"_{number - start}" if number > start else ""))
    return names


def _is_decoration(line: str, delimiter: str) -> bool:
    """A comment, a blank line, a rule, or a row of units or types."""
    cells = [_bare(cell) for cell in split(line, delimiter)]
    words = {cell for cell in cells if known_unit(cell) or _DECORATION.fullmatch(cell)}
    others = [cell for cell in cells if cell not in words and not re.fullmatch(NULL, cell, re.I)]
    is_blank = not line.strip() or bool(_RULE.fullmatch(line))
    return (line.startswith("#") and count_numbers(cells) < 2) or is_blank or bool(words and not others)


def _without_padding(cells: list[str]) -> list[str]:
    return cells[: max((index + 1 for index, cell in enumerate(cells) if cell), default=0)]


def _padded(names: list[str], width: int) -> list[str]:
    return names + [""] * (width - len(names))


def _mismatch(lines: list[str], names: list[str], header: int, body: _Body) -> str:
    first_row, delimiter, width = body.first_row, body.delimiter, body.width
    way_out = f"name the {width} columns in order with --names"
    if not names:
        return f"it has no header; {way_out}, as in --names u,g,r,u_err,g_err,r_err"
    for other, words in DELIMITERS.items():
        count = len(split(lines[header].lstrip("# "), other))
        row = split(lines[first_row], other) if first_row < len(lines) else []
        if 1 < count == len(row) and any(map(is_array, row)):
            return f"its cells hold arrays; {ARRAYS_WAY_OUT}"
        if count == width:
            return f"its header is separated by {words} but its rows by {DELIMITERS[delimiter]}; use one, or {way_out}"
    return (
        f"its header (line {header + 1}) names {len(names)} columns but its rows (from line {first_row + 1}) "
        f"have {width}; correct the header, or {way_out}"
    )
