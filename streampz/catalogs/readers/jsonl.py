"""JSON Lines: one object a galaxy."""

import json
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import IO, Any

import pyarrow as pa
import pyarrow.json as arrow_json

from streampz.catalogs.readers.base import Reader, Wanted
from streampz.catalogs.readers.blocks import Block, blocks, each_block
from streampz.catalogs.readers.cells import TextColumn
from streampz.errors import InputError

SAMPLE_ROWS = 1000
MOST_KEYS = 10_000
DEEPEST = 50
_DECODER = json.JSONDecoder(parse_constant=lambda _: None)
_SCALARS = {type(None): pa.null(), bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}
_NUMBERS = {pa.int64(), pa.float64()}

Types = dict[str, set[pa.DataType]]  # those of each key's values


class JsonLinesReader(Reader):
    """Arrow parses a block whose values all have their column's type; any other is converted value by value."""

    def __init__(self, file: IO[bytes]) -> None:
        """Go through the file once, since a key may first appear in its last line."""
        self._file, self.rows = file, 0
        self._types: Types = {}
        self._learn(_types(record for _, record in islice(_records(*next(blocks(file))), SAMPLE_ROWS)))
        for rows, types in each_block(self._survey, file):
            self.rows += rows
            self._learn(types)
        self.names = list(self._types)

    def _learn(self, types: Types) -> None:
        for key, kinds in types.items():
            self._types.setdefault(key, set()).update(kinds - {pa.null()})
        if len(self._types) > MOST_KEYS:
            raise InputError(f"it has over {MOST_KEYS:,} different keys, so it is not a table")
        self._schema = pa.schema((key, _widest(kinds)) for key, kinds in self._types.items())

    def _survey(self, block: Block) -> tuple[int, Types]:
        """A block's rows and, unless it has only the keys and types that are known, its own."""
        if (table := _parse(self._schema, block, other_keys="error")) is not None:
            return len(table), {}
        records = [record for _, record in _records(*block)]
        return len(records), _types(records)

    def tables(self, wanted: Wanted) -> Iterator[pa.Table]:
        fields = [(name, self._verbatim_type(name)) for name in wanted.verbatim]
        for name in wanted.numbers:
            is_vector = all(map(pa.types.is_list, self._types[name] or [pa.null()]))
            fields.append((name, pa.list_(pa.float64()) if is_vector else pa.float64()))
        return each_block(partial(_table, pa.schema(fields)), self._file)

    def _verbatim_type(self, name: str) -> pa.DataType:
        """The first type that holds every value. Left to itself, Arrow would round large integers to doubles."""
        kinds = self._types[name]
        if kinds in ({pa.int64()}, {pa.bool_()}):
            return _widest(kinds)
        for kind in (pa.uint64(), pa.float64()) if kinds and kinds <= _NUMBERS else ():
            with suppress(_Unfit):
                deque(each_block(partial(_check, pa.field(name, kind)), self._file), maxlen=0)
                return kind
        return pa.string()


def _types(records: Iterable[dict[str, Any]]) -> Types:
    examples = {
        (key, type(value), type(value) is int and abs(value) >= 2**63): value
        for record in records
        for key, value in record.items()
    }
    types: Types = {}
    for (key, *_), value in examples.items():
        types.setdefault(key, set()).add(_type(value))
    return types


def _type(value: Any, depth: int = 0) -> pa.DataType:
    if depth > DEEPEST:
        raise InputError(f"it has a value nested over {DEEPEST} deep")
    if isinstance(value, dict):
        return pa.struct([(key, _type(inner, depth + 1)) for key, inner in value.items()])
    if isinstance(value, list):
        return pa.list_(_widest({_type(inner, depth + 1) for inner in value}))
    return pa.float64() if type(value) is int and abs(value) >= 2**63 else _SCALARS[type(value)]


def _widest(kinds: set[pa.DataType]) -> pa.DataType:
    return pa.float64() if pa.float64() in kinds else min(kinds - {pa.null()}, key=str, default=pa.null())


class _Unfit(Exception):
    """A value is not of the type being tried."""


def _check(field: pa.Field, block: Block) -> None:
    if _parse(pa.schema([field]), block) is not None:
        return
    values = [record.get(field.name) for _, record in _records(*block)]
    try:
        if field.type != pa.float64() and float in map(type, values):
            raise _Unfit
        pa.array(values, field.type)
    except (pa.ArrowException, OverflowError):
        raise _Unfit from None


def _parse(schema: pa.Schema, block: Block, other_keys: str = "ignore") -> pa.Table | None:
    data = block[1].encode()
    if pa.string() not in schema.types and not any("NaN" in name for name in schema.names):
        data = data.replace(b"NaN", b"null")  # Python writes it, though it is not JSON.
    try:
        return arrow_json.read_json(
            pa.BufferReader(data),
            arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior=other_keys),
        )
    except pa.ArrowInvalid:
        return None


def _table(schema: pa.Schema, block: Block) -> pa.Table:
    if (table := _parse(schema, block)) is not None:
        return table
    records = list(_records(*block))
    return pa.Table.from_arrays([_column(field, records) for field in schema], schema=schema)


def _column(field: pa.Field, records: list[tuple[int, dict[str, Any]]]) -> pa.Array:
    """Numbers go by way of text, so that a bad one is named with its line."""
    values = [record.get(field.name) for _, record in records]
    if field.type not in (pa.float64(), pa.string()):
        try:
            return pa.array(values, field.type)
        except pa.ArrowException:
            raise InputError(f"{field.name} must be a list of numbers in every line from {records[0][0]} on") from None
    text = pa.array([value if isinstance(value, str | None) else json.dumps(value) for value in values], pa.string())
    if field.type == pa.string():
        return text
    return TextColumn(field.name, text, lambda row: f"line {records[row][0]}").numbers()


def _records(first_line: int, block: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(block.split("\n"), first_line):
        if not line.strip():
            continue
        try:
            record = _DECODER.decode(line)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"line {number} is not JSON ({getattr(error, 'msg', error)}); write one object a line"
            ) from None
        if not isinstance(record, dict):
            raise InputError(f"line {number} is not a JSON object; write one object a line")
        yield number, record
