"""Single-precision floats as text, several times faster than a general-purpose formatter."""

import math

import numpy as np
import pyarrow as pa

from streampz.lanes import Array, inline, kernel

LONGEST = 16  # -1.23456789e-45 and its separator
_BIAS = 64
_POWERS = 10.0 ** np.arange(-_BIAS, _BIAS)
_ZERO, _POINT, _MINUS, _EXPONENT = b"0.-e"


def format_rows(values: Array, separator: str, null: str) -> pa.Array:
    """Each row of a matrix as one string. What is not finite is written as `null`."""
    values = np.array(values, np.float32)
    offsets, text = np.zeros(len(values) + 1, np.int32), np.empty(values.size * LONGEST, np.uint8)
    _format(values, values.view(np.int32), ord(separator), np.frombuffer(null.encode(), np.uint8), offsets, text)
    return pa.Array.from_buffers(pa.string(), len(values), [None, pa.py_buffer(offsets), pa.py_buffer(text)])


@kernel
def _format(values: Array, bits: Array, separator: int, null: Array, offsets: Array, text: Array) -> None:
    end = 0
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            if column:
                text[end] = separator
                end += 1
            if math.isfinite(values[row, column]):
                end = _write(text, end, values[row, column], (bits[row, column] >> 23 & 255) - 127)
            else:
                for letter in null:
                    text[end] = letter
                    end += 1
        offsets[row + 1] = end


@inline
def _decimal(value: float, binary_exponent: int) -> tuple[int, int, int]:
    """The fewest digits, from 7 to 9, that read back as `value`; their count; and the first one's power of ten."""
    power = ((binary_exponent + 1) * 1233 >> 12) + 1  # 1233 / 4096 is log10(2)
    while value < _POWERS[_BIAS + power]:
        power -= 1
    for count in range(7, 10):
        digits = np.rint(value * _POWERS[_BIAS + count - 1 - power])
        # Both neighbours must round alike, so that the last bit of this product cannot matter.
        near = digits * _POWERS[_BIAS + power + 1 - count]
        if np.float32(near * (1 - 1e-15)) == np.float32(value) == np.float32(near * (1 + 1e-15)):
            break
    if digits >= _POWERS[_BIAS + count]:
        return 1, 1, power + 1
    whole = int(digits)
    while whole % 10 == 0:
        whole, count = whole // 10, count - 1
    return whole, count, power


@inline
def _write(text: Array, end: int, value: float, binary_exponent: int) -> int:
    text[end] = _MINUS
    end += value < 0
    digits, count, power = _decimal(np.float64(abs(value)), binary_exponent) if value else (0, 1, 0)
    scientific = not -4 <= power < 7
    decimals = count - 1 - (0 if scientific else power)
    if decimals < 1 and not scientific:
        digits, count, decimals = digits * int(_POWERS[_BIAS + 1 - decimals]), count + 1 - decimals, 1
    end = _put(text, end, digits, max(count, decimals + 1), decimals)
    if scientific:
        text[end], text[end + 1] = _EXPONENT, _MINUS
        end = _put(text, end + 1 + (power < 0), abs(power), 2, 0)
    return end


@inline
def _put(text: Array, start: int, digits: int, count: int, decimals: int) -> int:
    """Write `count` digits, the last `decimals` of them after a point."""
    end = start + count + (decimals > 0)
    text[np.uint64(start + count - decimals)] = _POINT
    rest, ten = np.uint32(digits), np.uint32(10)
    for place in range(count):
        text[np.uint64(end - 1 - place - (place >= decimals > 0))] = _ZERO + rest % ten
        rest //= ten
    return end
