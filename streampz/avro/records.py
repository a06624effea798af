"""Reading a few fields of an Avro record, and no further into it than they lie."""

import itertools
from collections.abc import Collection, Sequence
from io import BytesIO
from typing import Any

import fastavro
from fastavro.schema import SchemaParseException

from streampz.avro.schemas import Schema, is_record
from streampz.errors import InputError

CORRUPT = (EOFError, LookupError, OverflowError, ValueError, fastavro.read.SchemaResolutionError)

Wanted = dict[str, "Wanted"]


class Paths(list[str]):
    """Dotted paths, each once. Those that are only `optional` come last, and are null in a record that lacks them."""

    def __init__(self, required: Sequence[str], optional: Sequence[str | None] = ()) -> None:
        super().__init__(dict.fromkeys([*required, *filter(None, optional)]))
        self.optional = frozenset(self).difference(required)


class RecordReader:
    """Reads the fields at dotted `paths` from records of one schema."""

    def __init__(self, schema: Schema, paths: Sequence[str], optional: Collection[str] = ()) -> None:
        self._steps = [path.split(".") for path in paths]
        wanted: Wanted = {}
        for path, steps in zip(paths, self._steps, strict=True):
            if not _holds(schema, steps):
                if path in optional:
                    continue
                fields = ", ".join(field["name"] for field in schema["fields"])
                raise InputError(
                    f"the Avro schema {schema['name']} has no number or text at {path}; its fields are {fields:.200}. "
                    "Check --format and --keep"
                )
            branch = wanted
            for step in steps:
                branch = branch.setdefault(step, {})
        head, whole = _Trimming(), _Trimming()
        try:
            self._head = [fastavro.parse_schema(side) for side in head.trim(schema, wanted, stop=True)]
            self._whole = [fastavro.parse_schema(side) for side in whole.trim(schema, wanted, stop=False)]
        except (SchemaParseException, TypeError) as error:
            raise InputError(f"not an Avro schema ({error!s:.200})") from None
        self.tail_is_long = whole.collections > head.collections

    def read(self, stream: BytesIO, whole: bool) -> list[Any]:
        """The values at the paths. With `whole`, the rest of the record is checked and passed over too."""
        writer, reader = self._whole if whole else self._head
        try:
            record = fastavro.schemaless_reader(stream, writer, reader)
        except CORRUPT as error:
            raise InputError(f"the bytes do not fit the Avro schema ({type(error).__name__})") from None
        return [follow(record, steps) for steps in self._steps]


def follow(record: Any, steps: Sequence[str]) -> Any:
    """The value at a path in nested dicts, or None where the path ends early."""
    for step in steps:
        record = record.get(step) if isinstance(record, dict) else None
    return record


def _holds(schema: Schema, steps: Sequence[str]) -> bool:
    """Whether `steps` lead to a plain value, whichever branches of unions a record takes."""
    if isinstance(schema, list):
        return all(_holds(branch, steps) for branch in schema)
    if not steps:
        return isinstance(schema, str) or schema["type"] == "enum"
    if not is_record(schema):
        return schema == "null"
    return any(field["name"] == steps[0] and _holds(field["type"], steps[1:]) for field in schema["fields"])


class _Trimming:
    """Rewrites a schema as a writer's and a reader's for the same bytes, such that fastavro builds only what is wanted.

    What is passed over loses its nesting and its zero-byte fields, so the work is proportional to the bytes.
    """

    def __init__(self) -> None:
        self._names = (f"_{n}" for n in itertools.count())
        self.collections = 0

    def trim(self, schema: Schema, wanted: Wanted, stop: bool) -> tuple[Schema, Schema]:
        """With `stop`, the writer's schema ends at the last wanted field."""
        if isinstance(schema, list):
            pairs = [self.trim(branch, wanted, stop) for branch in schema]
            return [writer for writer, _ in pairs], [reader for _, reader in pairs]
        if not is_record(schema):
            return schema, schema
        fields = schema["fields"]
        last = max((n for n, field in enumerate(fields) if field["name"] in wanted), default=-1)
        written, read = [], []
        for n, field in enumerate(fields[: last + 1] if stop else fields):
            if (name := field["name"]) in wanted:
                writer, reader = self.trim(field["type"], wanted[name], stop and n == last)
                written.append({"name": name, "type": writer})
                read.append({"name": name, "type": reader})
            else:
                written += self._passed_over(field["type"])
        record = self._record(written)
        return record, record | {"fields": read}

    def _record(self, fields: list[Schema]) -> Schema:
        return {"type": "record", "name": next(self._names), "fields": fields}

    def _passed_over(self, schema: Schema) -> list[Schema]:
        """Fields that take the same bytes as `schema`, each at least one."""
        match schema:
            case "null":
                return []
            case {"type": "record", "fields": fields}:
                return [part for field in fields for part in self._passed_over(field["type"])]
            case {"type": "array", "items": items}:
                if not (parts := self._passed_over(items)):
                    raise InputError("the Avro schema has an array whose items take no bytes, which is refused")
                self.collections += 1
                schema = {"type": "array", "items": self._record(parts)}
            case {"type": "map", "values": values}:
                self.collections += 1
                schema = {"type": "map", "values": self._record(self._passed_over(values))}
            case list():
                schema = [b if isinstance(b, str) else self._record(self._passed_over(b)) for b in schema]
        return [{"name": next(self._names), "type": schema}]
