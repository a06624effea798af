"""The ways in which an alert is laid in a Kafka message. Each unpacks one to the values at some paths."""

import json
from collections.abc import Callable, Sequence
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any, Literal, get_args

from streampz.avro import schemas
from streampz.avro.container import MAGIC, MAX_MESSAGE_BLOCK_BYTES, Container
from streampz.avro.patience import WAIT_S, PatientLookup
from streampz.avro.records import Paths, RecordReader, follow
from streampz.avro.schema_ids import SchemaRegistry, numbered_files
from streampz.errors import InputError

Framing = Literal["container", "bare", "header", "key", "json"]
Unpack = Callable[[bytes, bytes | None], list[Any]]

FRAMINGS = get_args(Framing)
HEADER_BYTES = 5
SCHEMAS_KEPT = 64
MAX_INFLATION = 50  # Or a poll of tiny messages could hold the worker for many minutes.
CHECK_EVERY = 1000
STARTS: dict[bytes, Framing] = {MAGIC: "container", b"\0\0": "header", b"{": "json"}


def unpacker(
    framing: str,
    paths: Paths,
    schema: str | None = None,
    registry: str | None = None,
    wait_s: float | None = None,
) -> Unpack:
    check_options(framing, schema, registry)
    if wait_s is not None and registry is None:
        raise InputError("--schema-wait is for --schema-registry")
    if framing == "json":
        return lambda value, _: from_json(value, paths)
    if framing == "bare":
        if schema is None:
            raise InputError("bare Avro carries no schema; name its .avsc file with --schema")
        records = _Records(schemas.load(Path(schema)), paths)
        return lambda value, _: records.read(value)
    if framing == "header":
        return _Header(paths, schema, registry, WAIT_S if wait_s is None else wait_s)
    return _Described(paths).container if framing == "container" else _Described(paths).key


def check_options(framing: str, schema: str | None, registry: str | None) -> None:
    if framing not in FRAMINGS:
        raise InputError(f"--framing {framing} is none of {', '.join(FRAMINGS)}")
    if registry is not None and framing != "header":
        raise InputError(f"--schema-registry is for --framing header, not {framing}")
    if schema is not None and framing not in ("bare", "header"):
        raise InputError(f"--schema is for --framing bare or header, not {framing}")


def likely_framing(value: bytes, key: bytes | None) -> Framing | None:
    """What a message looks like, to advise in an error. Nothing is decoded on this guess."""
    if key and key.startswith(b"{") and b'"fields"' in key:
        return "key"
    return next((framing for start, framing in STARTS.items() if value.startswith(start)), None)


def parse_json(text: bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not JSON ({error!s:.100})") from None


def from_json(text: bytes, paths: Paths) -> list[Any]:
    """Absent fields are nulls, since some writers leave nulls out; but not all those after the first, the id."""
    alert, required = parse_json(text), paths[1 : len(paths) - len(paths.optional)]
    if not any(_mentions(alert, path.split(".")) for path in required):
        raise InputError(f"the JSON has none of {', '.join(required):.200}. Check --format")
    return [follow(alert, path.split(".")) for path in paths]


def _mentions(alert: Any, steps: Sequence[str]) -> bool:
    if not isinstance(alert, dict) or steps[0] not in alert:
        return False
    return len(steps) == 1 or alert[steps[0]] is None or _mentions(alert[steps[0]], steps[1:])


class _Records:
    """Messages of one schema. Almost any bytes fit a record's first fields, so only its end proves the framing.

    A record is read to its end when that is cheap, when it starts as another framing does, until one has
    passed, and then once in every CHECK_EVERY.
    """

    def __init__(self, schema: schemas.Schema, paths: Paths) -> None:
        self._reader = RecordReader(schema, paths, paths.optional)
        self._on_trust = 0

    def read(self, value: bytes, start: int = 0) -> list[Any]:
        stream = BytesIO(value)
        stream.seek(start)
        if self._on_trust and self._reader.tail_is_long and not value.startswith(tuple(STARTS), start):
            self._on_trust -= 1
            return self._reader.read(stream, whole=False)
        self._on_trust = 0
        values = self._reader.read(stream, whole=True)
        if left := len(value) - stream.tell():
            raise InputError(f"{left} bytes are left over after the Avro record")
        self._on_trust = CHECK_EVERY - 1
        return values


class _Described:
    """The framings in which each message brings its schema's text."""

    def __init__(self, paths: Paths) -> None:
        self._records = lru_cache(SCHEMAS_KEPT)(lambda text: _Records(schemas.parse(text), paths))

    def key(self, value: bytes, key: bytes | None) -> list[Any]:
        if not key:
            raise InputError("the message has no key, where its schema should be")
        return self._records(key).read(value)

    def container(self, value: bytes, _: bytes | None) -> list[Any]:
        stream = BytesIO(value)
        container = Container(stream, min(MAX_MESSAGE_BLOCK_BYTES, MAX_INFLATION * len(value)))
        count, block = next(container.blocks(), (0, b""))
        if count != 1 or stream.tell() != len(value):
            raise InputError("the Avro container must hold one alert and nothing else; `streampz feed` splits a file")
        return self._records(container.schema_text).read(block)


class _Header:
    """A zero byte and a big-endian schema id. The folder is asked before the registry."""

    def __init__(self, paths: Paths, folder: str | None, registry: str | None, wait_s: float) -> None:
        if folder is None and registry is None:
            raise InputError("--framing header needs --schema-registry URL, or --schema FOLDER of files like 1101.avsc")
        self._paths = paths
        self._files = {} if folder is None else numbered_files(Path(folder))
        self._registry = None if registry is None else SchemaRegistry(registry)
        self._records = PatientLookup(self._find, wait_s)

    def __call__(self, value: bytes, _: bytes | None) -> list[Any]:
        if len(value) <= HEADER_BYTES or value[0] != 0:
            raise InputError("the message does not start with a zero byte and a schema id")
        return self._records(int.from_bytes(value[1:HEADER_BYTES])).read(value, HEADER_BYTES)

    def _find(self, schema_id: int) -> _Records:
        if schema_id in self._files:
            return _Records(schemas.load(self._files[schema_id]), self._paths)
        if self._registry is None:
            raise InputError(f"schema {schema_id} is not in the --schema folder; add it there as {schema_id}.avsc")
        return _Records(self._registry.fetch(schema_id), self._paths)
