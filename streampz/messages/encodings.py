"""Results as JSON or Avro, for consumers that do not read msgpack."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from io import BytesIO
from typing import Any

import fastavro
import msgpack

from streampz.avro.container import MAX_FILE_BLOCK_BYTES, Container, wrap
from streampz.avro.records import CORRUPT
from streampz.errors import InputError
from streampz.fields import FIELDS, SHARED
from streampz.messages.envelope import SCHEMA
from streampz.messages.protocol import Encoder, Headers

Result = dict[str, Any]

SCHEMA_VERSION = max(field.since for field in FIELDS)
AVRO_TYPES = {
    "float": ["null", "float"],
    "double": ["null", "double"],
    "label": ["null", "string"],
    "index": ["null", "int"],
    "bits": "int",
    "id": ["null", "long", "string"],
    "text": "string",
    "floats": ["null", {"type": "array", "items": "float"}],
    "doubles": ["null", {"type": "array", "items": "double"}],
}
# Kept values, and magnitudes in other bands, have names that no fixed schema can know.
EXTRA, EXTRA_SINCE = "extra", 2
EXTRA_TYPE = ["null", {"type": "map", "values": ["null", "boolean", "long", "double", "string"]}]


def _check_version(version: int) -> None:
    if not 1 <= version <= SCHEMA_VERSION:
        raise InputError(
            f"this streampz knows versions 1 to {SCHEMA_VERSION} of the result schema, not {version}; upgrade it"
        )


def result_schema(version: int = SCHEMA_VERSION, documented: bool = True) -> dict[str, Any]:
    """Each version adds its fields after those of the one before."""
    _check_version(version)
    fields: list[dict[str, Any]] = []
    for name, kind, meaning, since in sorted(FIELDS, key=lambda field: field.since):
        doc = {"doc": meaning} if documented else {}
        default = {"default": None} if name != "id" and "null" in AVRO_TYPES[kind] else {}
        fields += [{"name": name, "type": AVRO_TYPES[kind], **doc, **default}] * (since <= version)
    doc = {"doc": "The fields that this schema does not name."} if documented else {}
    extra = {"name": EXTRA, "type": EXTRA_TYPE, **doc, "default": None}
    if version >= EXTRA_SINCE:
        fields.insert(sum(field.since <= EXTRA_SINCE for field in FIELDS), extra)
    return {"type": "record", "namespace": "streampz.v1", "name": "Result", "fields": fields}


@cache
def _schema(version: int) -> tuple[Any, bytes]:
    """Parsed, and as a container carries it: every one repeats its schema, so the docs stay out."""
    schema = result_schema(version, documented=False)
    return fastavro.parse_schema(schema), _to_json(schema)


@cache
def _names(version: int) -> frozenset[str]:
    return frozenset(field.name for field in FIELDS if field.since <= version)


def _to_json(result: Result) -> bytes:
    return json.dumps(result, separators=(",", ":"), allow_nan=False).encode()


def _to_bare(result: Result) -> bytes:
    records = [result]
    if isinstance(result["flags"], list):
        rows = range(len(result["flags"]))
        records = [{name: column if name in SHARED else column[row] for name, column in result.items()} for row in rows]
    stream, (parsed, _) = BytesIO(), _schema(SCHEMA_VERSION)
    named = _names(SCHEMA_VERSION)
    for record in records:
        # Avro has no unsigned long.
        wide = {name: str(value) for name, value in record.items() if type(value) is int and value >= 2**63}
        record = record | wide
        extra = {name: value for name, value in record.items() if name not in named}
        fastavro.schemaless_writer(stream, parsed, record | {EXTRA: extra or None})
    return stream.getvalue()


def _to_container(result: Result) -> bytes:
    count, (_, text) = len(result["flags"]) if isinstance(result["flags"], list) else 1, _schema(SCHEMA_VERSION)
    return wrap(text, count, _to_bare(result))


def _read_records(value: bytes, version: int) -> Result:
    stream, (parsed, _) = BytesIO(value), _schema(version)
    records: list[Any] = []
    while stream.tell() < len(value):
        record: Any = fastavro.schemaless_reader(stream, parsed, None)
        extra = record.pop(EXTRA, None) or {}
        records.append(record | extra)
    first = records[0] if records else {}
    # Every record has every field, but a result has one form of PDF.
    unused = ("quantiles",) if first.get("grid") else ("pdf", "grid")
    names = dict.fromkeys([*(field.name for field in FIELDS if field.since <= version), *first])
    return {
        name: first.get(name) if name in SHARED or len(records) == 1 else [record[name] for record in records]
        for name in names
        if name not in unused
    }


def schema_headers(encoding: str) -> Headers:
    """Bare Avro cannot be read without knowing its schema's version."""
    return [(SCHEMA, b"%d" % SCHEMA_VERSION)] if encoding == "avro-bare" else []


def from_bare(value: bytes, version: int = 1) -> Result:
    """Results with no header to name their version are of the first."""
    _check_version(version)
    with suppress(*CORRUPT):
        return _read_records(value, version)
    raise InputError(f"the bytes do not fit version {version} of the Avro schema of results")


def _from_container(value: bytes) -> Result:
    container = Container(BytesIO(value), MAX_FILE_BLOCK_BYTES)
    for version in range(SCHEMA_VERSION, 0, -1):
        if container.schema_text == _schema(version)[1]:
            return _read_records(next(container.blocks(), (0, b""))[1], version)
    raise InputError("the Avro container's schema is not that of results, or is from a later release")


# An encoder takes one galaxy's result, or a batch's with lists for values. In Avro a batch is one record a galaxy.
ENCODERS: dict[str, Encoder] = {"json": _to_json, "avro": _to_container, "avro-bare": _to_bare}
READERS: dict[str, Callable[[bytes], Result]] = {
    "msgpack": msgpack.unpackb,
    "json": json.loads,
    "avro": _from_container,
    "avro-bare": from_bare,
}
