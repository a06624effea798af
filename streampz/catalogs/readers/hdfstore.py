"""pandas' HDFStore, in its fixed and table formats. It holds pickles, so h5py reads it, and none is ever loaded."""

import math
import pickletools
from collections.abc import Callable, Iterator
from functools import partial

import h5py
import numpy as np
import pyarrow as pa

from streampz._util.arrow import to_arrow
from streampz.catalogs.readers.base import BATCH_BYTES, Reader, Wanted
from streampz.errors import InputError

PICKLED_NONE = b"N."
_BUILT_IN_FILTERS = (h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_FLETCHER32)

Column = tuple[h5py.Dataset, Callable[[np.ndarray], np.ndarray]]  # where it is, and how to take it from those rows


class HdfStoreReader(Reader):
    rows: int

    def __init__(self, frame: h5py.Group) -> None:
        for item in frame.values():
            if isinstance(item, h5py.Dataset):
                _check_compression(item)
        self._unreadable: dict[str, str] = {}
        self._columns = dict(self._table_columns(frame) if "table" in frame else self._fixed_columns(frame))
        self.names = [*self._columns, *self._unreadable]
        self.rows = max((_length(dataset) for dataset, _ in self._columns.values()), default=0)

    def tables(self, wanted: Wanted) -> Iterator[pa.Table]:
        for name in self._unreadable.keys() & wanted.all:
            raise InputError(
                f"pandas has stored column {name} {self._unreadable[name]}; save the frame with to_parquet"
            )
        columns = [self._columns[name] for name in wanted.all]
        datasets = {dataset for dataset, _ in columns}
        row_bytes = sum(dataset.dtype.itemsize * math.prod(dataset.shape[1:]) for dataset in datasets)
        step = BATCH_BYTES // row_bytes + 1
        for first in range(0, self.rows, step):
            rows = {dataset: _rows(dataset, first, step) for dataset in datasets}
            arrays = [to_arrow(take(rows[dataset])) for dataset, take in columns]
            yield pa.Table.from_arrays(arrays, wanted.all)
        if not self.rows:
            yield pa.Table.from_arrays([to_arrow(np.empty(0, np.int64))] * len(columns), wanted.all)

    def _fixed_columns(self, frame: h5py.Group) -> Iterator[tuple[str, Column]]:
        """Columns of one type share a block of (rows, columns)."""
        if "axis1" in frame and (name := _index_name(frame["axis1"])) and frame["axis1"].dtype != object:
            yield name, (frame["axis1"], np.asarray)
        for level in range(frame.attrs.get("axis1_nlevels", 0)):
            if name := _index_name(values := frame[f"axis1_level{level}"]):
                yield name, (frame[f"axis1_label{level}"], partial(_decoded, values))
        for block in range(frame.attrs["nblocks"]):
            names, values = frame[f"block{block}_items"], frame[f"block{block}_values"]
            for place, name in enumerate(names[:].tolist()):
                name = name.decode() if isinstance(name, bytes) else str(name)
                if values.dtype == object:
                    self._unreadable[name] = "as a pickle, which is never loaded"
                else:
                    yield name, (values, partial(_cells, None, place))

    def _table_columns(self, frame: h5py.Group) -> Iterator[tuple[str, Column]]:
        """Each field of the table is the index, a column or a block of them."""
        table, about = frame["table"], _texts(frame.attrs["info"])
        if "index_name" in about[:-1]:
            yield about[about.index("index_name") + 1], (table, partial(_cells, "index", 0))
        for field in table.dtype.names[1:]:
            names = _texts(table.attrs[f"{field}_kind"])
            if len(names) != math.prod(table.dtype[field].shape):
                raise InputError("its columns' names are not all text; save the frame with to_parquet")
            for place, name in enumerate(names):
                if table.attrs.get(f"{field}_meta") == b"category":
                    self._unreadable[name] = "as codes of categories"
                else:
                    yield name, (table, partial(_cells, field, place))


def _check_compression(dataset: h5py.Dataset) -> None:
    storage = dataset.id.get_create_plist()
    for code, _, _, name in map(storage.get_filter, range(storage.get_nfilters())):
        if code not in _BUILT_IN_FILTERS:
            raise InputError(f"it is compressed with {name.decode()}; save it with complib='zlib', or as Parquet")


def _rows(dataset: h5py.Dataset, first: int, most: int) -> np.ndarray:
    """Read in the file's own type, since h5py cannot convert the bit fields in which PyTables keeps booleans."""
    stored = dataset.id.get_type()
    if dataset.dtype.hasobject or stored.get_size() != dataset.dtype.itemsize:
        raise InputError("it has a type of column that is not read; save the frame with to_parquet")
    rows = np.empty((min(most, len(dataset) - first), *dataset.shape[1:]), dataset.dtype)
    space = dataset.id.get_space()
    space.select_hyperslab((first, *[0] * (rows.ndim - 1)), rows.shape)
    dataset.id.read(h5py.h5s.create_simple(rows.shape), space, rows, stored)
    return rows


def _length(dataset: h5py.Dataset) -> int:
    """pandas stores an empty array as one with a single cell, and its true shape beside it."""
    return 0 if "shape" in dataset.attrs else len(dataset)


def _index_name(index: h5py.Dataset) -> str | None:
    name = index.attrs.get("name")
    return name.decode() if isinstance(name, bytes) and name != PICKLED_NONE else None


def _cells(field: str | None, place: int, rows: np.ndarray) -> np.ndarray:
    block = rows if field is None else rows[field]
    return block[:, place] if block.ndim > 1 else block


def _decoded(values: h5py.Dataset, codes: np.ndarray) -> np.ndarray:
    return np.ma.masked_array(values[:][codes], codes < 0)


def _texts(pickle: bytes) -> list[str]:
    """The strings in a pickle, which is disassembled and not run."""
    return [text for _, text, _ in pickletools.genops(bytes(pickle)) if isinstance(text, str)]
