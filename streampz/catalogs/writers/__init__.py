"""One writer a format, chosen by the output's extension. Each imports its library only when it is used."""

import importlib
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from streampz._util.files import atomic
from streampz.catalogs.source import STDIO, Location, is_url
from streampz.catalogs.writers.base import Writer
from streampz.errors import InputError

FORMATS = {
    "parquet": ("parquet", "ParquetWriter"),
    "fits": ("fits", "FitsWriter"),
    "hdf5": ("qp", "QpWriter"),
    "csv": ("text", "CsvWriter"),
    "tsv": ("text", "TsvWriter"),
    "jsonl": ("text", "JsonLinesWriter"),
}
_ALIASES = {"pq": "parquet", "fit": "fits", "h5": "hdf5", "hdf": "hdf5", "ndjson": "jsonl"}


def format_of(path: Location, stated: str | None = None) -> str:
    """The format that is stated, else the extension's. Standard output takes CSV."""
    if is_url(path):
        raise InputError("results are written to a local file or to -, not to a URL")
    extension = (stated or ("csv" if path == STDIO else Path(path).suffix[1:])).lower()
    if (name := _ALIASES.get(extension, extension)) not in FORMATS:
        problem = f"there is no output format {stated}" if stated else f"cannot tell the format of {os.fspath(path)}"
        raise InputError(f"{problem}; use {', '.join(f'.{name}' for name in FORMATS)}")
    if path == STDIO and name == "hdf5":
        raise InputError("HDF5 cannot go to standard output; name a file")
    return name


@contextmanager
def writer(path: Location, *, grid: np.ndarray | None = None, format: str | None = None) -> Iterator[Writer]:
    """Write results to `path`, which appears only if the block succeeds. `grid` is where a `pdf` column is given."""
    module, name = FORMATS[format_of(path, format)]
    kind = getattr(importlib.import_module(f"{__name__}.{module}"), name)
    with ExitStack() as stack:
        if path == STDIO:
            file = sys.stdout.buffer
        else:
            draft = stack.enter_context(atomic(path))
            file = stack.enter_context(draft.open("w+b"))
        output: Writer = kind(file, grid, stack)
        yield output
        output.finish()
        file.flush()
