"""The stored form of a model: a header, then nested maps of plain values and arrays in msgpack.

Nothing is executed.
"""

import hashlib
import struct
from collections import ChainMap
from typing import Any

import msgpack
import numpy as np

from streampz.errors import ArtifactError
from streampz.kernels.buffers import pad
from streampz.model.contents import Contents
from streampz.model.provenance import GateSample
from streampz.model.storage import schema
from streampz.model.storage.migrations import MIGRATIONS
from streampz.model.storage.slots import Record

MAGIC = b"STREAMPZ"
FORMAT_VERSION = 2
HEADER = struct.Struct("<8sIQ32s")  # magic, format version, the body's length, its SHA-256
ARRAY = 1  # msgpack's extension code for (dtype, shape, bytes)


def encode_model(contents: Contents) -> bytes:
    return seal(schema.MODEL.flatten(contents))


def decode_model(stored: bytes, name: str) -> Contents:
    """Verify the file called `name`, bring it to today's format, and build its parts."""
    return _decode(stored, schema.MODEL, name)


def encode_gate_sample(sample: GateSample) -> bytes:
    return seal(schema.GATE_SAMPLE.flatten(sample))


def decode_gate_sample(stored: bytes, name: str) -> GateSample:
    return _decode(stored, schema.GATE_SAMPLE, name)


def seal(tree: Any, version: int = FORMAT_VERSION) -> bytes:
    body = msgpack.packb(tree, default=_packed_array)
    return HEADER.pack(MAGIC, version, len(body), hashlib.sha256(body).digest()) + body


def unpack(stored: bytes) -> Any:
    return msgpack.unpackb(memoryview(stored)[HEADER.size :], ext_hook=_array)


def digest(stored: bytes) -> str:
    return HEADER.unpack_from(stored)[-1].hex()


def _decode(stored: bytes, kind: Record, name: str) -> Any:
    version = _verify(stored, name)
    try:
        tree = unpack(stored)
        for earlier in range(version, FORMAT_VERSION):
            tree = MIGRATIONS[earlier](tree)
        return kind.build(tree, kind.tag, ChainMap())
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise ArtifactError(f"{name} is not a well-formed {kind.tag}: {error}") from None


def _verify(stored: bytes, name: str) -> int:
    """Check the header against the body, and give the format's version."""
    if not stored or not MAGIC.startswith(stored[: len(MAGIC)]):
        raise ArtifactError(f"{name} is not a streampz model; `streampz train` makes one")
    if len(stored) < HEADER.size:
        raise ArtifactError(f"{name} is truncated at {len(stored)} bytes; copy it again")
    _, version, length, expected = HEADER.unpack_from(stored)
    body = memoryview(stored)[HEADER.size :]
    if not 1 <= version <= FORMAT_VERSION:
        raise ArtifactError(f"{name} has format {version}, and this release reads up to {FORMAT_VERSION}; upgrade")
    if len(body) < length:
        raise ArtifactError(f"{name} is truncated: it has {len(body)} of {length} bytes; copy it again")
    if len(body) > length or hashlib.sha256(body).digest() != expected:
        raise ArtifactError(f"{name} has been altered: its content does not match its digest; copy it again")
    return version


def _packed_array(value: np.ndarray | np.generic) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    value = value.astype(value.dtype.newbyteorder("<"), copy=False)
    return msgpack.ExtType(ARRAY, msgpack.packb([value.dtype.str, value.shape, value.tobytes()]))


def _array(_: int, packed: bytes) -> np.ndarray:
    dtype, shape, content = msgpack.unpackb(packed)
    values = np.frombuffer(content, dtype).reshape(shape)  # frombuffer refuses object arrays
    # Padding aligns it.
    return pad(values, 1) if values.dtype == np.float32 and values.ndim else values.copy()
