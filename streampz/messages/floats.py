"""msgpack's lists of floats, read and written with no Python object for each value.

Those objects would cost half as much again as the model does. The bytes are those of
https://github.com/msgpack/msgpack/blob/master/spec.md.
"""

import msgpack
import numpy as np

from streampz.kernels.compiling import gil_kernel, inline

NIL, FLOAT_32, FLOAT_64 = 0xC0, 0xCA, 0xCB
LENGTH_BYTES = {0xDC: 2, 0xDD: 4}  # of array 16 and array 32; a fixarray is too short to matter
FLOAT_32_BYTES = 5  # with its code


def read(value: bytes, start: int) -> tuple[np.ndarray, int] | None:
    """The list at `start` in float64 with NaN for nil, and its end. None if it holds anything else."""
    width = LENGTH_BYTES.get(value[start])
    if width is None:
        return None
    first = start + 1 + width
    floats = np.empty(int.from_bytes(value[start + 1 : first]))
    end = _read(np.frombuffer(value, np.uint8), first, floats)
    return (floats, end) if 0 <= end <= len(value) else None


def write(column: np.ndarray, nulls: np.ndarray, packer: msgpack.Packer) -> bytes:
    """A float32 column as a list, or as a list of its rows, with nil for each of `nulls`."""
    row_header = packer.pack_array_header(column.shape[1]) if column.ndim > 1 else b""
    bits = np.ascontiguousarray(column if column.ndim > 1 else column[:, None]).view(np.uint32)
    out = np.empty(len(bits) * len(row_header) + bits.size * FLOAT_32_BYTES, np.uint8)
    end = _write(bits, nulls, np.frombuffer(row_header, np.uint8), out)
    return packer.pack_array_header(len(column)) + out[:end].data


def warm() -> None:
    """Compile the kernels, so that no message waits for that."""
    packer = msgpack.Packer()
    read(write(np.zeros(16, np.float32), np.zeros(16, bool), packer), 0)


@inline
def _big_endian(data: np.ndarray, start: int, size: int) -> np.uint64:
    number = np.uint64(0)
    for byte in range(size):
        number = number << np.uint64(8) | data[np.uint64(start + byte)]
    return number


@gil_kernel
def _read(data: np.ndarray, at: int, out: np.ndarray) -> int:
    """Fill `out` from the items at `at`, and return their end, or -1 at one that is no float or nil."""
    for i in range(len(out)):
        left = len(data) - at
        if left > 4 and data[at] == FLOAT_32:
            out[i] = np.uint32(_big_endian(data, at + 1, 4)).view(np.float32)
            at += 5
        elif left > 8 and data[at] == FLOAT_64:
            out[i] = np.uint64(_big_endian(data, at + 1, 8)).view(np.float64)
            at += 9
        elif left > 0 and data[at] == NIL:
            out[i] = np.nan
            at += 1
        else:
            return -1
    return at


@gil_kernel
def _write(bits: np.ndarray, nulls: np.ndarray, row_header: np.ndarray, out: np.ndarray) -> int:
    """Put the rows of `bits`, (n_rows, n_floats) uint32, into `out`, and return the bytes used."""
    at = 0
    for i in range(len(bits)):
        if nulls[i]:
            out[at] = NIL
            at += 1
            continue
        for byte in row_header:
            out[at] = byte
            at += 1
        for word in bits[i]:
            out[np.uint64(at)] = FLOAT_32
            for byte in range(4):
                out[np.uint64(at + 1 + byte)] = word >> 8 * (3 - byte)
            at += FLOAT_32_BYTES
    return at
