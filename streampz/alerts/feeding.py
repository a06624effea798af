"""Files of alerts as Kafka messages in a stream's own framing, for `feed`."""

import base64
import json
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import fastavro

from streampz.alerts import sources
from streampz.alerts.format import load_format
from streampz.alerts.framings import HEADER_BYTES, check_options, parse_json
from streampz.avro import schemas
from streampz.avro.container import MAX_FILE_BLOCK_BYTES, Container, wrap
from streampz.avro.records import Paths
from streampz.avro.schema_ids import numbered_files
from streampz.catalogs.source import Locations, naming_errors
from streampz.errors import InputError

PARQUET_ROWS = 64


def messages(
    source: Locations, format: str, *, framing: str | None = None, schema: str | None = None
) -> Iterator[tuple[bytes | None, bytes]]:
    """A key and a value for each alert. Avro goes byte for byte, unless `schema` is another than its file's."""
    known = load_format(format)
    framer = _Framer(framing or known.framing, schema)
    with ExitStack() as stack:
        for name, kind, file in sources.each_file(source, stack):
            with naming_errors(name):
                if kind == "avro":
                    for text, _, record in sources.avro_records(file, Paths([known.id])):
                        yield framer.of_record(text, bytes(record))
                else:
                    yield from map(framer.of_alert, _alerts(kind, file))


def _alerts(kind: str, file: IO[bytes]) -> Iterator[Any]:
    if kind == "json":
        yield from sources.json_lines(file, parse_json)
    else:
        for batch in sources.parquet_batches(file, PARQUET_ROWS):
            yield from batch.to_pylist(maps_as_pydicts="strict")


class _Framer:
    def __init__(self, framing: str, schema: str | None) -> None:
        check_options(framing, schema if framing == "json" else None, None)
        self._framing = framing
        self._targets: dict[int, bytes] = {}
        if framing == "header" and schema is None:
            raise InputError(
                "--framing header needs --schema: a file named by its id, like 1101.avsc, or a folder of them. "
                "`streampz alerts schema FILE` prints an Avro file's own"
            )
        if schema is not None:
            files = numbered_files(Path(schema)) if framing == "header" else {0: Path(schema)}
            self._targets = {id: json.dumps(schemas.load(file)).encode() for id, file in files.items()}

    def of_record(self, schema_text: bytes, record: bytes) -> tuple[bytes | None, bytes]:
        if self._framing != "json" and not self._targets:
            return self._framed(0, schema_text, record)
        canonical, parsed = _parsed(schema_text)
        for id, text in self._targets.items():
            if text == canonical:
                return self._framed(id, text, record)
        return self.of_alert(fastavro.schemaless_reader(BytesIO(record), parsed, None))

    def of_alert(self, alert: Any) -> tuple[bytes | None, bytes]:
        """Encode an alert; of several schemas, in the newest."""
        if self._framing == "json":
            return None, json.dumps(alert, separators=(",", ":"), default=_as_text).encode()
        if not self._targets:
            raise InputError("it is not Avro, so give the --schema to write its alerts in, or --framing json")
        id = max(self._targets)
        return self._framed(id, self._targets[id], _rewritten(alert, self._targets[id]))

    def _framed(self, id: int, schema_text: bytes, record: bytes) -> tuple[bytes | None, bytes]:
        if self._framing == "container":
            return None, wrap(schema_text, 1, record)
        if self._framing == "header":
            return None, id.to_bytes(HEADER_BYTES) + record
        return schema_text if self._framing == "key" else None, record


def _rewritten(alert: Any, schema_text: bytes) -> bytes:
    stream, (_, schema) = BytesIO(), _parsed(schema_text)
    alert = _without_empty_records(alert, schema)
    try:
        fastavro.schemaless_writer(stream, schema, alert)
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        raise InputError(
            f"an alert does not fit the --schema: {_misfit(alert, schema) or error!s:.200}. "
            "`streampz alerts schema FILE` prints an Avro file's own"
        ) from None
    return stream.getvalue()


def _without_empty_records(alert: Any, schema: schemas.Schema) -> Any:
    """Spark, and so Fink, writes an absent record as one whose fields are all null."""
    if not isinstance(alert, dict):
        return alert
    nullable = (own["name"] for own in schema["fields"] if isinstance(own["type"], list) and "null" in own["type"])
    records = (name for name in nullable if isinstance(alert.get(name), dict) and alert[name])
    return alert | {name: None for name in records if all(value is None for value in alert[name].values())}


def _misfit(value: Any, schema: schemas.Schema, path: str = "") -> str | None:
    """The first field of a value that a schema does not allow, in words."""
    if fastavro.validate(value, schema, raise_errors=False):
        return None
    branches = schema if isinstance(schema, list) else [schema]
    for branch in branches:
        match branch, value:
            case {"type": "record", "fields": fields}, dict():
                parts = [(value.get(own["name"]), own["type"], f"{path}.{own['name']}") for own in fields]
            case {"type": "array", "items": items}, list():
                parts = [(item, items, f"{path}[{n}]") for n, item in enumerate(value)]
            case _:
                continue
        return next(filter(None, (_misfit(*part) for part in parts)), None)
    allowed = " or ".join(branch if isinstance(branch, str) else branch["type"] for branch in branches)
    found = "null or absent" if value is None else f"{value!r:.40}"
    return f"{path.lstrip('.') or 'it'} is {found}, where the schema wants {allowed}"


def own_schema(source: Locations) -> schemas.Schema:
    """The schema of the first Avro file."""
    with ExitStack() as stack, closing(sources.each_file(source, stack)) as files:
        name, kind, file = next(files)
        with naming_errors(name):
            if kind != "avro":
                raise InputError("it is not Avro, so it has no schema of its own; feed it with --framing json")
            return json.loads(Container(file, MAX_FILE_BLOCK_BYTES).schema_text)


@lru_cache(8)
def _parsed(schema_text: bytes) -> tuple[bytes, schemas.Schema]:
    schema = schemas.parse(schema_text)
    return json.dumps(schema).encode(), fastavro.parse_schema(schema)


def _as_text(value: object) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)
