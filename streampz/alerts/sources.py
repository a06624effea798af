"""Files of alerts: Avro containers, Parquet with nested columns, JSON Lines, and tar archives of them."""

import codecs
import re
import tarfile
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack
from functools import lru_cache, partial
from io import BytesIO
from typing import IO, Any, NamedTuple, cast

import pyarrow as pa
import pyarrow.parquet as pq

from streampz.avro import schemas
from streampz.avro.container import MAGIC, MAX_FILE_BLOCK_BYTES, MAX_MESSAGE_BLOCK_BYTES, Container
from streampz.avro.records import Paths, RecordReader
from streampz.catalogs import folders
from streampz.catalogs.locating import locate
from streampz.catalogs.readers.formats import TAR
from streampz.catalogs.source import File, Locations, naming_errors, peek
from streampz.errors import InputError

ENDINGS = ((".avro", ".parquet", ".pq", ".parq", ".jsonl", ".tar", ".tgz"),)
KINDS = {MAGIC: "avro", b"PAR1": "parquet", b"{": "json"}
MAX_MEMBER_BYTES = 2**28


class AlertFile(NamedTuple):
    name: str
    kind: str
    content: IO[bytes]


def each_file(source: Locations, stack: ExitStack) -> Generator[AlertFile, None, None]:
    """The files of alerts, with those in a tar archive in its order. Each is open until the next is asked for."""
    for file in locate(source, stack, ENDINGS):
        yield from _opened(file, may_be_archive=True)


def _opened(file: File, may_be_archive: bool = False) -> Iterator[AlertFile]:
    with ExitStack() as stack:
        with naming_errors(file.name):
            content = file.open(stack)
            start = peek(content, 1024)
        if may_be_archive and re.match(TAR, start):
            for member in _members(file.name, content):
                yield from _opened(member)
            return
        start = start.removeprefix(codecs.BOM_UTF8).lstrip()
        if not (kind := next((kind for magic, kind in KINDS.items() if start.startswith(magic)), None)):
            raise InputError(
                f"{file.name}: --format reads Avro containers, Parquet, JSON Lines and tar archives of them, "
                "and it is none of them"
            )
        yield AlertFile(file.name, kind, content)


def _members(name: str, content: IO[bytes]) -> Iterator[File]:
    """The archive is read as a stream, and nothing is unpacked to disk."""
    found = False
    with naming_errors(name), tarfile.open(fileobj=content, mode="r|") as archive:
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # It would list a whole night's alerts.
            if not member.isfile() or folders.is_hidden(member.name) or folders.ending(member.name) not in ENDINGS[0]:
                continue
            if member.size > MAX_MEMBER_BYTES:
                raise InputError(f"its file {member.name} is over the limit of {MAX_MEMBER_BYTES >> 20} MB; unpack it")
            found, data = True, cast(IO[bytes], archive.extractfile(member)).read()
            yield File(f"{name}: {member.name}", partial(BytesIO, data))
        if not found:
            raise InputError("it is an archive with no .avro, .parquet or .jsonl file")


@lru_cache(8)
def _reader(schema_text: bytes, paths: tuple[str, ...], optional: frozenset[str]) -> RecordReader:
    return RecordReader(schemas.parse(schema_text), paths, optional)


def avro_records(file: IO[bytes], paths: Paths) -> Iterator[tuple[bytes, list[Any], memoryview]]:
    """Each record's schema, its values at `paths`, and its bytes."""
    container = Container(file, MAX_FILE_BLOCK_BYTES)
    reader = _reader(container.schema_text, tuple(paths), paths.optional)
    for count, block in container.blocks():
        stream = BytesIO(block)
        for _ in range(count):
            start = stream.tell()
            values = reader.read(stream, whole=True)
            yield container.schema_text, values, memoryview(block)[start : stream.tell()]
        if stream.tell() != len(block):
            raise InputError("an Avro block is corrupt: it has bytes left over after its records")


def json_lines(file: IO[bytes], read: Callable[[bytes], Any]) -> Iterator[Any]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_MESSAGE_BLOCK_BYTES + 1), b""), 1):
        try:
            if len(line) > MAX_MESSAGE_BLOCK_BYTES:
                raise InputError(f"it is over the limit of {MAX_MESSAGE_BLOCK_BYTES} bytes")
            if line.removeprefix(codecs.BOM_UTF8).strip():
                yield read(line)
        except ValueError as error:
            raise InputError(f"line {number}: {error}") from None


def parquet_batches(file: IO[bytes], rows: int, paths: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
    """With `paths`, the cutouts and histories beside them are not read."""
    parquet = pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
    # A struct that is null throughout is stored as one column, with none of its fields.
    null = [field.name for field in parquet.schema_arrow if pa.types.is_null(field.type)]
    return parquet.iter_batches(rows, columns=None if paths is None else [*paths, *null], use_threads=False)


def nested_column(batch: pa.RecordBatch | pa.Table, path: str, optional: bool = False) -> pa.Array:
    if path in batch.schema.names:
        return batch[path]
    column = batch.to_struct_array()
    for step in path.split("."):
        if pa.types.is_null(column.type):
            break
        if not pa.types.is_struct(column.type) or column.type.get_field_index(step) < 0:
            if optional:
                return pa.nulls(len(batch))
            raise InputError(f"it has no field {path}. Check --format and --keep")
        column = column.flatten()[column.type.get_field_index(step)]
    return column
