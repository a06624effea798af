"""qp's HDF5 layout, which RAIL reads: `interp` for gridded PDFs, `quant` for quantiles."""

from contextlib import ExitStack
from typing import IO, NamedTuple

import h5py
import numpy as np
import pyarrow as pa

from streampz.catalogs.writers.base import Writer, filled, is_vector, matrix, null_value, plain
from streampz.catalogs.writers.qp_quantiles import LEVELS, at_qp_levels
from streampz.errors import InputError
from streampz.estimates import QP_NAMES, QUANTILE_LEVELS
from streampz.fields import KINDS


class _Layout(NamedTuple):
    name: bytes
    axis: str
    data: str


_LAYOUTS = {"pdf": _Layout(b"interp", "xvals", "yvals"), "quantiles": _Layout(b"quant", "quants", "locs")}
_CHUNK_ROWS, _VECTOR_CHUNK_ROWS = 2048, 128


class QpWriter(Writer):
    def __init__(self, file: IO[bytes], grid: np.ndarray | None, stack: ExitStack) -> None:
        super().__init__(file, grid, stack)
        self._root = stack.enter_context(h5py.File(file, "w", rdcc_nbytes=0))
        self._left_out = 0
        self.axes["quantiles"] = LEVELS

    def append(self, encoded: pa.Table) -> None:
        table = self.conformed(encoded)
        form = next((name for name in self.axes if name in table.column_names), None)
        if form is None:
            raise InputError("a qp file holds PDFs; give --pdf grid or --pdf quantiles, or write another format")
        layout = _LAYOUTS[form]
        if "meta" not in self._root:
            self._root["meta/pdf_name"] = np.array([layout.name])
            self._root["meta/pdf_version"] = [0]
            self._root[f"meta/{layout.axis}"] = [self.axes[form]]
        # qp refuses a `quant` file for one row of NaN. In `interp` such a row, or one of zeros, makes a stack NaN.
        if table[form].null_count:
            self._left_out += table[form].null_count
            table = table.filter(table[form].is_valid())
        for name, column in zip(table.column_names, table.columns, strict=True):
            if name == "model":
                self._root.attrs["model"] = column[0].as_py() if len(column) else self._root.attrs.get("model", "")
            elif name == form:
                self._extend(f"data/{layout.data}", self._pdfs(form, column))
            else:
                self._add_ancillary(name, column)

    def finish(self) -> None:
        if self._left_out:
            self.notes.append(
                f"{self._left_out:,} galaxies with no estimate are left out, because a qp file cannot hold them; "
                "match rows by object_id, or write another format to keep every row"
            )

    def _pdfs(self, form: str, column: pa.ChunkedArray) -> np.ndarray:
        """Results from a stream, or from `to_arrow`, have their quantiles at the standard levels."""
        if form == "quantiles" and len(column):
            is_standard = len(column[0]) == len(QUANTILE_LEVELS)
            return at_qp_levels(matrix(form, plain(column), len(QUANTILE_LEVELS if is_standard else LEVELS)))
        return matrix(form, plain(column), self.width(form, column))

    def _add_ancillary(self, name: str, column: pa.ChunkedArray) -> None:
        array = plain(column.cast(pa.float32()) if KINDS.get(name) == "index" else column)
        if array.type == pa.string():
            values = np.array([text or "" for text in array.to_pylist()], h5py.string_dtype())
        elif is_vector(array.type):
            values = matrix(name, array, self.width(name, column))
        else:
            values = filled(array.cast(pa.int8()) if array.type == pa.bool_() else array)
        dataset = self._extend(f"ancil/{QP_NAMES.get(name, name.replace('/', '_'))}", values)
        if array.null_count and values.dtype.kind in "iu":
            dataset.attrs["null"] = values.dtype.type(null_value(values.dtype))

    def _extend(self, path: str, values: np.ndarray) -> h5py.Dataset:
        if path not in self._root:
            cell = values.shape[1:]
            chunk = (_VECTOR_CHUNK_ROWS if cell else _CHUNK_ROWS, *cell)
            self._root.create_dataset(path, (0, *cell), values.dtype, maxshape=(None, *cell), chunks=chunk)
        dataset = self._root[path]
        if len(values):
            dataset.resize(len(dataset) + len(values), axis=0)
            dataset[-len(values) :] = values
        return dataset
