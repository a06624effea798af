"""HDF5: a group with a dataset for each column, as RAIL writes, or one compound dataset, as astropy does."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO

import h5py
import pyarrow as pa

from streampz._util.arrow import to_arrow
from streampz.catalogs.readers.base import BATCH_ROWS, Reader, Wanted, astropy_units, choose
from streampz.catalogs.readers.hdfstore import HdfStoreReader
from streampz.errors import InputError

_PANDAS_FRAMES = (b"frame", b"frame_table")
_ASTROPY_NOTES = ".__table_column_meta__"


def open_hdf5(file: IO[bytes], table: str | None, stack: ExitStack) -> Reader:
    root = stack.enter_context(h5py.File(file))
    if "meta/pdf_name" in root:
        raise InputError(
            "it is a qp file of redshift PDFs, which streampz does not read; "
            "give the catalogue they came from or, to stack them, results in another format"
        )
    nodes = {"/": root}
    root.visititems(nodes.__setitem__)
    if frames := {name: node for name, node in nodes.items() if node.attrs.get("pandas_type") in _PANDAS_FRAMES}:
        return choose({name: HdfStoreReader(frame) for name, frame in frames.items()}, table)
    readers = {name: Hdf5Reader(node) for name, node in nodes.items() if not name.endswith(_ASTROPY_NOTES)}
    return choose({name: reader for name, reader in readers.items() if reader.names}, table)


class Hdf5Reader(Reader):
    def __init__(self, node: h5py.Group | h5py.Dataset) -> None:
        self._node = node
        if isinstance(node, h5py.Group):
            columns = {name: item for name, item in node.items() if _is_column(item) and "__table_" not in name}
            self.names = list(columns)
            self.units = {name: _text(item.attrs["unit"]) for name, item in columns.items() if "unit" in item.attrs}
        else:
            self.names = list(node.dtype.names or ()) if isinstance(node, h5py.Dataset) and node.ndim == 1 else []
            self.units = astropy_units(list(node.file.get(node.name + _ASTROPY_NOTES, ())))

    def tables(self, wanted: Wanted) -> Iterator[pa.Table]:
        compound = isinstance(self._node, h5py.Dataset)
        lengths = {name: len(self._node if compound else self._node[name]) for name in wanted.all}
        if len(set(lengths.values())) > 1:
            raise InputError(f"its columns differ in length: {lengths}")
        self.rows = rows = lengths[wanted.all[0]]
        source = self._node.fields(wanted.all) if compound else {name: self._node[name] for name in wanted.all}
        for first in range(0, max(rows, 1), BATCH_ROWS):
            part = slice(first, first + BATCH_ROWS)
            batch = source[part] if compound else {name: column[part] for name, column in source.items()}
            yield pa.Table.from_arrays([to_arrow(batch[name]) for name in wanted.all], wanted.all)


def _text(attribute: object) -> str:
    return attribute.decode() if isinstance(attribute, bytes) else str(attribute)


def _is_column(item: object) -> bool:
    return isinstance(item, h5py.Dataset) and item.ndim > 0 and not item.dtype.names
