"""The stored form of a model: a header, then nested maps of plain values and arrays in msgpack. Nothing is executed."""

import dataclasses
import hashlib
import struct
import typing
from functools import cache
from types import UnionType
from typing import Any

import msgpack
import numpy as np

from streampz.errors import ArtifactError

MAGIC = b"STREAMPZ"
FORMAT_VERSION = 1
HEADER = struct.Struct("<8sIQ32s")  # magic, format version, the body's length, its SHA-256
ARRAY = 1  # msgpack's extension code for (dtype, shape, bytes)


def encode(value: Any) -> bytes:
    body = msgpack.packb(value, default=_plain)
    return HEADER.pack(MAGIC, FORMAT_VERSION, len(body), hashlib.sha256(body).digest()) + body


def digest(stored: bytes) -> str:
    return HEADER.unpack_from(stored)[-1].hex()


def decode(stored: bytes, kind: type, name: str) -> Any:
    """Verify the artifact called `name`, and build the dataclass `kind` from it."""
    if not stored or not MAGIC.startswith(stored[: len(MAGIC)]):
        raise ArtifactError(f"{name} is not a streampz model; `streampz train` makes one")
    if len(stored) < HEADER.size:
        raise ArtifactError(f"{name} is truncated at {len(stored)} bytes; copy it again")
    _, version, length, expected = HEADER.unpack_from(stored)
    body = memoryview(stored)[HEADER.size :]
    if version != FORMAT_VERSION:
        raise ArtifactError(f"{name} has format {version}, and this release reads {FORMAT_VERSION}; upgrade streampz")
    if len(body) < length:
        raise ArtifactError(f"{name} is truncated: it has {len(body)} of {length} bytes; copy it again")
    if len(body) > length or hashlib.sha256(body).digest() != expected:
        raise ArtifactError(f"{name} has been altered: its content does not match its digest; copy it again")
    try:
        return _build(kind, msgpack.unpackb(body, ext_hook=_array))
    except (ValueError, TypeError, KeyError, IndexError, AttributeError) as error:
        raise ArtifactError(f"{name} is not a well-formed model: {error!r}") from None


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value = value.astype(value.dtype.newbyteorder("<"), copy=False)
        return msgpack.ExtType(ARRAY, msgpack.packb([value.dtype.str, value.shape, value.tobytes()]))
    if isinstance(value, np.generic):
        return value.item()
    return {"type": type(value).__name__} | {part.name: getattr(value, part.name) for part in dataclasses.fields(value)}


def _array(_: int, packed: bytes) -> np.ndarray:
    dtype, shape, content = msgpack.unpackb(packed)
    return np.frombuffer(content, dtype).reshape(shape).copy()  # frombuffer refuses object arrays


def _build(kind: Any, value: Any) -> Any:
    """Rebuild `value` by its annotation, so that a file can only name the classes that belong in its place."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin is UnionType:
        return value and _build({part.__name__: part for part in parts}[value["type"]], value)
    if origin is tuple:
        return tuple(_build(parts[0], item) for item in value)
    if origin is dict:
        return {key: _build(parts[1], item) for key, item in value.items()}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return kind(**{name: _build(hint, value[name]) for name, hint in _hints(kind).items()})
    return value


@cache
def _hints(kind: Any) -> dict[str, Any]:
    return {part.name: part.type for part in dataclasses.fields(kind)}
