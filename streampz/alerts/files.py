"""Files of alerts as chunks of galaxies for `predict`: one row for each alert, in order."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from streampz._util.arrow import to_arrow
from streampz.alerts import sources
from streampz.alerts.finder import AlertRows, HostFinder, by_path
from streampz.alerts.format import load_format
from streampz.alerts.framings import from_json
from streampz.alerts.memory import whole_estimates
from streampz.catalogs.source import Locations, display_name, naming_errors
from streampz.estimates import Estimates
from streampz.hosts import LoadedHosts
from streampz.model import Model
from streampz.photometry import Galaxies

CHUNK_ROWS = 2**13


@dataclass(frozen=True)
class AlertChunk:
    """Alerts with their hosts. `columns` are the fields kept."""

    rows: AlertRows
    columns: dict[str, Any]

    @property
    def galaxies(self) -> Galaxies:
        """Each alert's best host, under the alert's id."""
        return Galaxies(self.rows.ids, self.rows.photometry)

    def predict(self, model: Model, combine: str | None) -> Estimates:
        return whole_estimates(self.rows, model, combine)


def read_alerts(
    source: Locations,
    format: str,
    bands: Sequence[str],
    *,
    optional: Sequence[str] = (),
    hosts: Sequence[str] = (),
    keep: Sequence[str] = (),
) -> Iterator[AlertChunk]:
    """A source with no alerts gives one empty chunk."""
    finder = HostFinder(load_format(format), LoadedHosts(hosts) if hosts else None, keep)
    paths = finder.paths

    def chunk(table: dict[str, Any]) -> AlertChunk:
        kept = {path: table[path] if isinstance(table[path], pa.Array) else _column(table[path]) for path in keep}
        return AlertChunk(finder.rows(table, tuple(bands), optional), kept)

    empty: AlertChunk | None = chunk(by_path(paths, []))
    with ExitStack() as stack:
        for table in _tables(source, stack, finder):
            with naming_errors(display_name(source)):
                alerts = chunk(table)
            empty = None
            yield alerts
    if empty is not None:
        yield empty


def _tables(source: Locations, stack: ExitStack, finder: HostFinder) -> Iterator[dict[str, Any]]:
    """Alerts are pooled across files, since an archive may have a file for each."""
    paths = finder.paths
    pool: list[list[Any]] = []
    alerts: Iterator[list[Any]]

    def checked(values: list[Any]) -> list[Any]:
        finder.check(values)
        return values

    def drained() -> Iterator[dict[str, Any]]:
        if pool:
            yield by_path(paths, pool)
            pool.clear()

    for name, kind, file in sources.each_file(source, stack):
        with naming_errors(name):
            if kind == "parquet":
                yield from drained()
                for batch in sources.parquet_batches(file, CHUNK_ROWS, paths):
                    yield {path: sources.nested_column(batch, path, path in paths.optional) for path in paths}
                continue
            if kind == "avro":
                alerts = (checked(values) for _, values, _ in sources.avro_records(file, paths))
            else:
                alerts = sources.json_lines(file, lambda line: checked(from_json(line, paths)))
            for values in alerts:
                pool.append(values)
                if len(pool) == CHUNK_ROWS:
                    yield from drained()
    yield from drained()


def _column(values: list[Any]) -> pa.Array:
    return to_arrow(np.fromiter(values, object, len(values)))
