"""Values that `serve --keep` copies from each message to its result."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from streampz.fields import HOST_MAGNITUDE, KINDS, kept_name
from streampz.messages.protocol import BadMessage

MAX_CHARACTERS = 4096


def checked(name: str, value: Any) -> Any:
    """A value that every encoding can hold. What is not a finite number becomes null."""
    kind = type(value)
    if kind is float:
        return value if math.isfinite(value) else None
    is_text = kind is str and len(value) <= MAX_CHARACTERS and value == value.encode(errors="replace").decode()
    if value is None or kind is bool or is_text or (kind is int and -(2**63) <= value < 2**64):
        return value
    raise BadMessage(
        f"--keep takes a number, a boolean or text of up to {MAX_CHARACTERS} characters, but {name} is {value!r:.40}"
    )


def columns(names: Sequence[str], rows: Sequence[Sequence[Any]], bands: Sequence[str]) -> dict[str, np.ndarray]:
    """`rows` has each galaxy's values of `names`."""
    results = {*KINDS, *(HOST_MAGNITUDE + band for band in bands)}
    table = np.array(rows, object).reshape(len(rows), len(names))
    return {kept_name(name, results): column for name, column in zip(names, table.T, strict=True)}
