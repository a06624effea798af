"""Result messages: one for each input and in its shape, or several when one would be too large."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgpack import Packer

from streampz.messages import wire
from streampz.messages.protocol import BadMessage, Encoder

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Results:
    """The results of one call to the model: `columns` by galaxy, and what is `shared` by all.

    A packer makes native messages of them, and only those can be typed.
    """

    columns: Columns
    shared: dict[str, Any]
    encode: Encoder | Packer

    def singles(self) -> list[bytes]:
        encode = self.encode.pack if isinstance(self.encode, Packer) else self.encode
        return list(map(encode, wire.to_records(self.columns, **self.shared)))

    def batch(self, start: int, stop: int, typed: bool) -> bytes:
        columns = {name: column[start:stop] for name, column in self.columns.items()}
        if isinstance(self.encode, Packer):
            return wire.pack_batch(self.encode, columns, typed, **self.shared)
        lists = {name: wire.to_list(name, column) for name, column in columns.items()}
        return self.encode(lists | self.shared)

    def parts(self, first: int, size: int, typed: bool, max_bytes: int) -> Iterator[tuple[bytes, int, int]]:
        """The `size` rows from `first` in messages of at most `max_bytes` bytes, halved until they fit.

        Each comes with its start and stop, counted from `first`.
        """
        # A lower bound, which spares encoding a batch that is far too large.
        row_bytes = 4 * sum(column[:1].size for column in self.columns.values() if column.dtype.kind == "f")
        spans = [(0, size)]
        while spans:
            start, stop = spans.pop()
            if (stop - start) * row_bytes <= max_bytes:
                value = self.batch(first + start, first + stop, typed)
                if len(value) <= max_bytes:
                    yield value, start, stop
                    continue
            if stop - start <= 1:
                raise too_large(max_bytes)
            middle = (start + stop) // 2
            spans += [(middle, stop), (start, middle)]


def too_large(max_bytes: int) -> BadMessage:
    return BadMessage(
        f"one galaxy's result is over the {max(max_bytes, 0)} bytes that the output topic leaves beside its key; "
        "raise the topic's max.message.bytes or choose a smaller --pdf",
        "result_too_large",
    )
