"""Results from a topic, written as one table."""

import pickle
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import pyarrow as pa

from streampz import catalogs
from streampz.catalogs.writers import format_of
from streampz.errors import InputError
from streampz.stream.columns import to_columns
from streampz.stream.tail import Result


def write_table(polls: Iterable[Sequence[Result]], path: Path, note: Callable[[str], None]) -> int:
    """Returns the number of rows. They wait on disk, since only the last settles the type of the ids."""
    format_of(path)  # refuse an unknown extension before reading anything
    forms, ids, rows = set(), IdTypes(), 0
    with TemporaryFile(dir=path.parent) as spool:
        for results in filter(None, polls):
            forms |= {(tuple(result), tuple(*result.get("grid", [])[:1])) for result in results if len(result["id"])}
            if len(forms) > 1:
                raise InputError(
                    "the topic mixes results with different fields or grids; read it as JSON lines, without -o"
                )
            columns = to_columns(results)
            columns.pop("grid", None)
            ids.add(columns)
            rows += len(columns["id"])
            pickle.dump(columns, spool)
        if not rows:
            raise InputError(f"the topic has no results yet, so {path} was not written; --count N waits for them")
        ((_, grid),) = forms
        end, _ = spool.tell(), spool.seek(0)
        with catalogs.writer(path, grid=np.linspace(grid[0], grid[1], int(grid[2])) if grid else None) as table:
            while spool.tell() < end:
                table.write(ids.settle(pickle.load(spool)))
    for text in table.notes:
        note(text)
    return rows


class IdTypes:
    """The one type for each column of ids that holds them all exactly: int64, uint64, or else text."""

    def __init__(self) -> None:
        self._fitting: dict[str, list[type]] = {}

    def add(self, columns: dict[str, np.ndarray]) -> None:
        for name in (name for name in columns if name.endswith("id")):
            values = [value for value in columns[name].tolist() if value is not None]
            kinds = self._fitting.get(name, [np.int64, np.uint64]) if set(map(type, values)) <= {int} else []
            self._fitting[name] = [
                kind
                for kind in kinds
                if not values or np.iinfo(kind).min <= min(values) <= max(values) <= np.iinfo(kind).max
            ]

    def settle(self, columns: dict[str, np.ndarray]) -> dict[str, object]:
        settled: dict[str, object] = dict(columns)
        for name, kinds in self._fitting.items():
            values = columns[name].tolist()
            if kinds:
                settled[name] = pa.array(values, pa.from_numpy_dtype(kinds[0]))
            else:
                settled[name] = pa.array([None if value is None else str(value) for value in values], pa.string())
        return settled
