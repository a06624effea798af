"""FITS tables. astropy reads the headers; the rows are streamed, since a memory map would keep them all resident."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from astropy.io import fits

from streampz._util.arrow import to_arrow
from streampz.catalogs.readers.base import BATCH_BYTES, Reader, Wanted, choose
from streampz.errors import InputError


def open_fits(file: IO[bytes], table: str | None, stack: ExitStack) -> Reader:
    readers: dict[str, Reader] = {}
    with warnings.catch_warnings(action="ignore"):
        hdus = stack.enter_context(fits.open(file, memmap=False))
        for index, hdu in enumerate(hdus):
            name = hdu.name if hdu.name and hdu.name not in readers and table != str(index) else str(index)
            if isinstance(hdu, fits.TableHDU):
                from streampz.catalogs.readers.astropy_tables import from_ascii_hdu

                readers[name] = from_ascii_hdu(hdu)
            elif isinstance(hdu, fits.BinTableHDU) and _is_colfits(hdus[0].header, hdu):
                from streampz.catalogs.readers.astropy_tables import from_column_hdu

                readers[name] = from_column_hdu(hdu)
            elif isinstance(hdu, fits.BinTableHDU) and not isinstance(hdu, fits.CompImageHDU):
                readers[name] = FitsReader(file, hdu)
    return choose(readers, table)


def _is_colfits(primary: fits.Header, hdu: fits.BinTableHDU) -> bool:
    return bool(primary.get("COLFITS")) and hdu.header["NAXIS2"] == 1


class FitsReader(Reader):
    rows: int

    def __init__(self, file: IO[bytes], hdu: fits.BinTableHDU) -> None:
        self._file, self._start = file, hdu.fileinfo()["datLoc"]
        self.names = _set_repeats_apart(hdu.header)
        self._columns = {column.name: column for column in hdu.columns}
        self._dtype = hdu.columns.dtype.newbyteorder(">")
        self.rows = hdu.header["NAXIS2"]
        self.units = {column.name: column.unit for column in hdu.columns if column.unit}
        if self._dtype.itemsize != hdu.header["NAXIS1"]:
            raise InputError(
                f"its columns take {self._dtype.itemsize} bytes a row, but NAXIS1 is {hdu.header['NAXIS1']}"
            )

    def tables(self, wanted: Wanted) -> Iterator[pa.Table]:
        width = self._dtype.itemsize
        step = BATCH_BYTES // width + 1
        self._file.seek(self._start)
        for first in range(0, max(self.rows, 1), step):
            size = min(step, self.rows - first) * width
            if len(data := self._file.read(size)) < size:
                raise InputError(f"it is cut short after {first + len(data) // width} of its {self.rows} rows")
            records = np.frombuffer(data, self._dtype)
            arrays = [_physical(records[name], self._columns[name]) for name in wanted.all]
            yield pa.Table.from_arrays(arrays, wanted.all)


def _set_repeats_apart(header: fits.Header) -> list[str]:
    """The columns' names. A join may repeat one, which astropy refuses, so the header's later copies are renamed."""
    names = [str(header.get(f"TTYPE{number}", "")) for number in range(1, header["TFIELDS"] + 1)]
    seen = {""}
    for number, name in enumerate(names, 1):
        if name in seen:
            header[f"TTYPE{number}"] = f"column {number}"
        seen.add(name)
    return names


def _physical(stored: np.ndarray, column: fits.Column) -> pa.Array:
    """Apply TNULL, TSCAL and TZERO."""
    code = column.format.format
    if code in "PQCM":
        raise InputError(f"column {column.name} has the FITS format {column.format}, which is not read")
    if code == "A":
        return pc.utf8_rtrim_whitespace(to_arrow(stored)) if stored.ndim == 1 else to_arrow(stored)
    if code == "L":
        return to_arrow(stored == ord("T"), stored == 0)
    null = stored == column.null if column.null is not None and stored.dtype.kind in "iu" else None
    scale, zero = column.bscale or 1, column.bzero or 0
    if stored.dtype.kind == "i" and scale == 1 and zero == 2 ** (8 * stored.itemsize - 1):
        unsigned = stored.view(f">u{stored.itemsize}")
        return to_arrow(unsigned ^ unsigned.dtype.type(zero), null)
    return to_arrow(stored if (scale, zero) == (1, 0) else stored * np.float64(scale) + zero, null)
