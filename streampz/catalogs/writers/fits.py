"""A FITS binary table. Its header needs the row count and the widest text, so the rows wait in a temporary file."""

import io
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from astropy.io import fits

from streampz.catalogs.writers.base import Writer, filled, is_vector, matrix, null_value, plain
from streampz.errors import InputError
from streampz.profiles.tables import arrow_nulls

BLOCK = 2880
_CODES = {"u1": "B", "i2": "I", "u2": "I", "i4": "J", "u4": "J", "i8": "K", "u8": "K", "f4": "E", "f8": "D"}
_WIDENED = {pa.int8(): pa.int16(), pa.float16(): pa.float32()}
_WIDENED |= {pa.list_(narrow): pa.list_(wide) for narrow, wide in _WIDENED.items()}
_AXES = {"pdf": ("GRID", "z"), "quantiles": ("LEVELS", "level")}


class FitsWriter(Writer):
    def __init__(self, file: IO[bytes], grid: np.ndarray | None, stack: ExitStack) -> None:
        super().__init__(file, grid, stack)
        beside = Path(file.name).parent if file.readable() else None
        self._spool = stack.enter_context(tempfile.TemporaryFile(dir=beside))  # noqa: SIM115
        self._stream: pa.RecordBatchStreamWriter | None = None
        self._rows, self._repeats, self._with_nulls = 0, dict[str, int](), set[str]()

    def encode(self, table: pa.Table) -> pa.Table:
        arrays = [array.cast(_WIDENED[array.type]) if array.type in _WIDENED else array for array in map(plain, table)]
        return pa.Table.from_arrays(arrays, table.column_names)

    def append(self, encoded: pa.Table) -> None:
        table = self.conformed(encoded)
        for name, column in zip(table.column_names, table.columns, strict=True):
            is_text = column.type == pa.string()
            if not name.isascii() or (is_text and not pc.all(pc.string_is_ascii(column), min_count=0).as_py()):
                raise InputError(f"FITS holds only ASCII text, which column {name} is not; write another format")
            if is_text or is_vector(column.type):
                width = pc.max(pc.binary_length(column)).as_py() if is_text else self.width(name, column)
                self._repeats[name] = max(self._repeats.get(name, 1), width or 1)
            if column.null_count:
                self._with_nulls.add(name)
        self._stream = self._stream or pa.ipc.new_stream(self._spool, table.schema)
        self._stream.write_table(table)
        self._rows += len(table)

    def finish(self) -> None:
        schema = self.schema or pa.schema([])
        hdu = fits.BinTableHDU.from_columns([self._column(field) for field in schema], name="PHOTOZ")
        record = hdu.columns.dtype.newbyteorder(">")
        hdu.header["NAXIS2"] = self._rows
        self.file.write((fits.PrimaryHDU().header.tostring() + hdu.header.tostring()).encode())
        self._write_rows(record)
        self.file.write(bytes(-self._rows * record.itemsize % BLOCK))
        for name in self.axes.keys() & schema.names:
            self._write_axis(name)

    def _write_rows(self, record: np.dtype) -> None:
        if self._stream is None:
            return
        self._stream.close()
        self._spool.seek(0)
        for batch in pa.ipc.open_stream(self._spool):
            records = np.empty(len(batch), record)
            for name, array in zip(batch.schema.names, batch.columns, strict=True):
                records[name] = self._stored(name, array).reshape(records[name].shape)
            self.file.write(records.data)

    def _write_axis(self, name: str) -> None:
        extension, label = _AXES[name]
        hdu = fits.BinTableHDU.from_columns([fits.Column(label, "D", array=self.axes[name])], name=extension)
        hdu.writeto(content := io.BytesIO())
        self.file.write(content.getvalue()[BLOCK:])  # astropy puts a primary header first

    def _column(self, field: pa.Field) -> fits.Column:
        if field.type in (pa.string(), pa.bool_()):
            return fits.Column(field.name, f"{self._repeats[field.name]}A" if field.type == pa.string() else "L")
        dtype = filled(pa.nulls(0, field.type.value_type if is_vector(field.type) else field.type)).dtype
        zero = _zero(dtype)
        null = null_value(dtype) - zero if field.name in self._with_nulls and dtype.kind != "f" else None
        code = f"{self._repeats.get(field.name, '')}{_CODES[dtype.str[1:]]}"
        return fits.Column(field.name, code, null=null, bzero=zero or None)

    def _stored(self, name: str, array: pa.Array) -> np.ndarray:
        if array.type == pa.bool_():
            return np.where(arrow_nulls(array), 0, np.where(filled(array.cast(pa.int8())) == 1, ord("T"), ord("F")))
        if array.type == pa.string():
            width = self._repeats[name]
            padded = pc.ascii_rpad(array.fill_null("") if array.null_count else array, width, "\0")
            return np.frombuffer(padded.buffers()[2], f"S{width}", len(array))
        values = matrix(name, array, self._repeats[name]) if is_vector(array.type) else filled(array)
        zero = _zero(values.dtype)
        return (values ^ values.dtype.type(zero)).view(f"i{values.itemsize}") if zero else values


def _zero(dtype: np.dtype) -> int:
    """FITS stores an unsigned integer as a signed one, less this."""
    return 2 ** (8 * dtype.itemsize - 1) if dtype.kind == "u" and dtype.itemsize > 1 else 0
