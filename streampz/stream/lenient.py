"""Reading a header whose name is not UTF-8.

Brokers accept one, but kafka-python calls the record corrupt on every poll, which would stop its partition for good.
"""

from typing import Any

from kafka.errors import CorruptRecordError
from kafka.record import memory_records
from kafka.record.default_records import DefaultRecordBatch


class LenientBytes(bytearray):
    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return LenientBytes(item) if isinstance(index, slice) else item

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class LenientBatch(DefaultRecordBatch):
    _buffer: bytearray

    def __next__(self) -> Any:
        try:
            return DefaultRecordBatch.__next__(self)
        except CorruptRecordError:
            self._buffer = LenientBytes(self._buffer)
            return DefaultRecordBatch.__next__(self)


def read_any_header() -> None:
    """Make every consumer in this process replace such a name's bad bytes."""
    memory_records.DefaultRecordBatch = LenientBatch
