"""Results as JSON or Avro, for consumers that do not read msgpack."""

import json
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any

import fastavro

from streampz.alerts.container import MAX_FILE_BLOCK_BYTES, Container, wrap
from streampz.alerts.records import CORRUPT
from streampz.errors import InputError
from streampz.stream.protocol import Encoder

SCHEMA_FILE = Path(__file__).with_name("result.avsc")
SHARED = ("model", "grid")

Result = dict[str, Any]

_SCHEMA = json.loads(SCHEMA_FILE.read_bytes())
_PARSED = fastavro.parse_schema(_SCHEMA)
_NAMES = [field["name"] for field in _SCHEMA["fields"]]
# Every container repeats its schema, so the docs stay out.
_SCHEMA_TEXT = json.dumps(
    _SCHEMA | {"fields": [{key: field[key] for key in field if key != "doc"} for field in _SCHEMA["fields"]]},
    separators=(",", ":"),
).encode()


def encoder(name: str) -> Encoder:
    """Encodes one galaxy's result, or a batch's with lists for values. In Avro a batch is one record a galaxy."""
    return _codec(name)[0]


def result_reader(name: str) -> Callable[[bytes], Result]:
    return _codec(name)[1]


def _to_json(result: Result) -> bytes:
    return json.dumps(result, separators=(",", ":"), allow_nan=False).encode()


def _to_bare(result: Result) -> bytes:
    records = [result]
    if isinstance(result["flags"], list):
        records = [
            {name: column if name in SHARED else column[row] for name, column in result.items()}
            for row in range(len(result["flags"]))
        ]
    stream = BytesIO()
    for record in records:
        # Avro has no unsigned long.
        wide = {name: str(id) for name in ("id", "host_id") if type(id := record.get(name)) is int and id >= 2**63}
        fastavro.schemaless_writer(stream, _PARSED, record | wide)
    return stream.getvalue()


def _to_container(result: Result) -> bytes:
    return wrap(_SCHEMA_TEXT, len(result["flags"]) if isinstance(result["flags"], list) else 1, _to_bare(result))


def _from_bare(value: bytes) -> Result:
    stream = BytesIO(value)
    records: list[Any] = []
    try:
        while stream.tell() < len(value):
            records.append(fastavro.schemaless_reader(stream, _PARSED, None))
    except CORRUPT:
        raise InputError("the bytes do not fit the Avro schema of results") from None
    first = records[0] if records else {}
    # Every record has every field, but a result has one form of PDF.
    unused = ("quantiles",) if first.get("grid") else ("pdf", "grid")
    return {
        name: first.get(name) if name in SHARED or len(records) == 1 else [record[name] for record in records]
        for name in _NAMES
        if name not in unused
    }


def _from_container(value: bytes) -> Result:
    container = Container(BytesIO(value), MAX_FILE_BLOCK_BYTES)
    if container.schema_text != _SCHEMA_TEXT:
        raise InputError("the Avro container's schema is not that of this release's results")
    return _from_bare(next(container.blocks(), (0, b""))[1])


def _codec(name: str) -> tuple[Encoder, Callable[[bytes], Result]]:
    codecs: dict[str, tuple[Encoder, Callable[[bytes], Result]]] = {
        "json": (_to_json, json.loads),
        "avro": (_to_container, _from_container),
        "avro-bare": (_to_bare, _from_bare),
    }
    if name not in codecs:
        raise InputError(f"--result-format {name} is none of msgpack, {', '.join(codecs)}")
    return codecs[name]
