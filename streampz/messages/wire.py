"""The native encoding: msgpack maps within stated limits, and typed arrays inside them."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import repeat
from typing import Any

import msgpack
import numpy as np

from streampz.fields import null_rows
from streampz.messages import floats
from streampz.messages.census import census
from streampz.messages.protocol import BadMessage

MAX_CONTAINERS = 1024
MAX_VALUES = 1_000_000
SHORT_BYTES = MAX_CONTAINERS  # every container takes a byte, so no shorter message can pass a limit
MANY_VALUES = 1000  # fewer are quicker to parse all at once than column by column
MALFORMED = (ValueError, OverflowError, msgpack.UnpackException)
DTYPES = ("|i1", "<i2", "<i4", "<i8", "|u1", "<u2", "<u4", "<u8", "<f4", "<f8")


def packer(doubles: bool = False) -> msgpack.Packer:
    """Estimates are float32, so single precision loses nothing of them. Positions and kept values need `doubles`."""
    return msgpack.Packer(use_single_float=not doubles)


def unpack(value: bytes) -> dict[str, Any]:
    """Parse a map from an untrusted sender, in memory bounded by the limits."""
    if len(value) > SHORT_BYTES:
        _count_values(value)
    return _parse(value)


def unpack_columns(value: bytes) -> dict[str, Any]:
    """The same, but in a large batch each list of floats and nulls comes as an array."""
    if len(value) > SHORT_BYTES and _count_values(value) > MANY_VALUES:
        with suppress(*MALFORMED, IndexError):  # the plain way says what is wrong
            return _parse_columns(value)
    return _parse(value)


def _parse(value: bytes) -> dict[str, Any]:
    try:
        record = msgpack.unpackb(value)
    except MALFORMED as error:
        raise _not_a_map(value, str(error) or type(error).__name__) from None
    if type(record) is not dict:
        raise _not_a_map(value, f"it is a {type(record).__name__}")
    return record


def _parse_columns(value: bytes) -> dict[str, Any]:
    reader, record = msgpack.Unpacker(max_buffer_size=len(value)), {}
    reader.feed(value)
    for _ in range(reader.read_map_header()):
        if type(name := reader.unpack()) is not str:
            raise ValueError("a key is not text")
        if found := floats.read(value, reader.tell()):
            record[name], end = found
            reader.read_bytes(end - reader.tell())
        else:
            record[name] = reader.unpack()
    if reader.tell() != len(value):
        raise ValueError("bytes follow the map")
    return record


def _count_values(value: bytes) -> int:
    """Refuses a message that is past a limit."""
    if not (0x80 <= value[0] <= 0x8F or value[0] in (0xDE, 0xDF)):
        raise _not_a_map(value, f"it begins with byte {value[0]:#04x}")
    containers, values = census(np.frombuffer(value, np.uint8))
    if containers > MAX_CONTAINERS or values > MAX_VALUES:
        raise BadMessage(
            f"it claims {containers} arrays and maps with {values} values, where the limits are {MAX_CONTAINERS} "
            f"and {MAX_VALUES}; send smaller, flat batches",
            "limit",
        )
    return values


def _not_a_map(value: bytes, cause: str) -> BadMessage:
    hint = "; for JSON or Avro, give serve a --format" if value.startswith((b"{", b"Obj", b"\0")) else ""
    return BadMessage(f"not a msgpack map ({cause}){hint}")


def pack_batch(own: msgpack.Packer, columns: dict[str, np.ndarray], typed: bool, **shared: Any) -> bytes:
    """A map of typed arrays or of lists, and then the `shared` values."""
    if typed:
        return own.pack({name: to_typed(name, column) for name, column in columns.items()} | shared)
    parts = [own.pack_map_header(len(columns) + len(shared))]
    for name, column in columns.items():
        parts += own.pack(name), _pack_list(name, column, own)
    for name, value in shared.items():
        parts += own.pack(name), own.pack(value)
    return b"".join(parts)


def _pack_list(name: str, column: np.ndarray, own: msgpack.Packer) -> bytes:
    if column.dtype == np.float32:
        return floats.write(column, null_rows(name, column), own)
    return own.pack(to_list(name, column))


def to_list(name: str, column: np.ndarray) -> list[Any]:
    values = column.tolist()
    for row in null_rows(name, column).nonzero()[0].tolist():
        values[row] = None
    return values


def to_records(columns: dict[str, Any], **shared: Any) -> Iterator[dict[str, Any]]:
    """One map of plain values for each galaxy, from arrays or lists, each with the `shared` values."""
    lists = [column if type(column) is list else to_list(name, column) for name, column in columns.items()]
    rows = zip(*lists, *map(repeat, shared.values()), strict=False)
    return map(dict, map(zip, repeat([*columns, *shared]), rows))


def to_typed(name: str, column: np.ndarray) -> dict[str, Any] | list[Any]:
    """A column as little-endian bytes. Text has no such form, and stays a list."""
    if column.dtype.str not in DTYPES:
        return to_list(name, column)
    typed = {"dtype": column.dtype.str, "shape": column.shape, "data": np.ascontiguousarray(column).data}
    nulls = null_rows(name, column)
    return typed | {"null": nulls.tobytes()} if nulls.any() else typed


def from_typed(name: str, typed: dict[str, Any]) -> np.ndarray:
    """View a typed array without copying it; it is masked if it marks nulls."""
    dtype, data, nulls = typed.get("dtype"), typed.get("data"), typed.get("null")
    if dtype not in DTYPES or type(data) is not bytes:
        raise BadMessage(f"{name} is a map but no typed array, which has bin data and a dtype of {', '.join(DTYPES)}")
    width = np.dtype(dtype).itemsize
    shape = typed.get("shape", [len(data) // width])
    sound = type(shape) is list and len(shape) in (1, 2) and all(type(n) is int and 0 <= n < 2**24 for n in shape)
    if not sound or math.prod(shape) * width != len(data):
        raise BadMessage(f"the shape of {name} does not fit its {len(data)} bytes of {dtype}")
    column = np.frombuffer(data, dtype).reshape(shape)
    if nulls is None:
        return column
    if type(nulls) is not bytes or len(nulls) != len(column):
        raise BadMessage(f"the null mask of {name} must be bin, one byte a galaxy")
    mask = np.broadcast_to(np.frombuffer(nulls, np.uint8) != 0, column.shape[::-1]).T
    return np.ma.masked_array(column, mask)
