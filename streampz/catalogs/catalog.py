"""A catalogue in any format, as chunks of galaxies."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
import pyarrow as pa

from streampz import profiles
from streampz._util.arrow import to_arrow
from streampz.catalogs.locating import locate
from streampz.catalogs.readers import open_reader
from streampz.catalogs.readers.base import Reader, Wanted
from streampz.catalogs.source import File, Locations, display_name, naming_errors
from streampz.errors import InputError
from streampz.estimates import Estimates
from streampz.photometry import Galaxies
from streampz.profiles import Layout
from streampz.profiles.fit import REDSHIFT_NAMES
from streampz.profiles.names import Names, listed

if TYPE_CHECKING:
    from streampz.model import Model

CHUNK_ROWS = 2**14


@dataclass(frozen=True)
class Chunk:
    """Galaxies, and the columns kept beside them under the names asked for."""

    galaxies: Galaxies
    columns: dict[str, pa.ChunkedArray]

    def predict(self, model: "Model", combine: str | None) -> Estimates:
        return model.predict(self.galaxies, combine=combine)


class Catalog:
    """An open catalogue of one or more files, with a profile fitted to its columns. Use it in a `with` block.

    `labelled` insists on spectroscopic redshifts. `report` is given the mapping, in words, once the values bear it out.
    `names`, `units` and `layout` are the first file's. Unless `bands_needed`, it may have no photometry.
    """

    def __init__(
        self,
        source: Locations,
        bands: Sequence[str] | None = None,
        *,
        optional: Sequence[str] = (),
        labelled: bool = False,
        bands_needed: bool = True,
        names: str | Sequence[str] | None = None,
        table: str | None = None,
        report: Callable[[str], object] | None = None,
        **options: Unpack[profiles.ColumnOptions],
    ) -> None:
        self._labelled, self._report = labelled, report or (lambda text: None)
        if profile := options.get("profile"):
            options["profile"] = profiles.load(profile)
        given = [name.strip() for name in (names.split(",") if isinstance(names, str) else names or ())]
        self._open = partial(open_reader, names=given, table=table)
        self._find_layout = partial(
            profiles.find_layout, bands=bands, optional=optional, bands_needed=bands_needed, **options
        )
        with ExitStack() as stack:
            self._files = locate(source, stack)
            self.name = display_name(source)
            with naming_errors(self._files[0].name):
                self._reader = self._open(self._files[0], stack)
                self.names, self.units = self._reader.names, self._reader.units
                self.layout = self._find_layout(self.names, units=self.units)
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def rows(self) -> int | None:
        """The number of rows, if it is known yet. That of several files is not."""
        return self._reader.rows if len(self._files) == 1 else None

    def chunks(self, keep: Sequence[str] = (), rows: int = CHUNK_ROWS, numbers: Sequence[str] = ()) -> Iterator[Chunk]:
        """The catalogue in order, at most `rows` at a time. One with no rows gives one empty chunk.

        The columns in `numbers` are kept too, and a cell of text among them is an error.
        """
        done, chosen, empty = 0, 0, None
        for file in self._files:
            with ExitStack() as stack:
                reader, layout = self._part(file, stack)
                stack.enter_context(naming_errors(file.name))
                names, before = Names(reader.names), done
                kept = {name: names.require([name], "to keep") for name in (*keep, *numbers)}
                for table in reader.masked_tables(_wanted(layout, kept, numbers)):
                    if not len(table):
                        empty = _chunk(layout, table, done, kept)
                    elif done == before:
                        layout = self._verified(layout, table, names, is_first=not done)
                    for piece in _pieces(table, rows):
                        yield (chunk := _chunk(layout, piece, done, kept))
                        done, chosen = done + len(piece), chosen + len(chunk.galaxies)
            if not layout.id and (lines := reader.empty_rows):
                self._report(f"{file.name}: {len(lines):,} rows of empty cells, from line {min(lines)}, get no number")
        if empty and not done:
            yield empty
        if self.layout.where:
            self._report(f"{self.name}: --where selects {chosen:,} of {done:,} rows")

    def find(self, wanted: str) -> Galaxies:
        """The first galaxy with this id."""
        number = int(wanted) if re.fullmatch(r"\s*-?[0-9]{1,20}\s*", wanted) else None
        for chunk in self.chunks():
            ids = chunk.galaxies.ids
            found = ids.astype(str) == wanted if ids.dtype == object else ids == number
            if found.any():
                return chunk.galaxies[np.flatnonzero(found)[:1]]
        hint = f"its ids are in {self.layout.id}" if self.layout.id else "it has no ids, so its rows count from 0"
        raise InputError(f"{self.name} has no galaxy {wanted}; {hint} (--id-column names others)")

    def _part(self, file: File, stack: ExitStack) -> tuple[Reader, Layout]:
        """Each file has a layout of its own, so that names, units and formats may differ where the meaning does not."""
        if file is self._files[0]:
            return self._reader, self.layout
        first = self._files[0].name
        with naming_errors(file.name):
            reader = self._open(file, stack)
        try:
            with naming_errors(file.name):
                layout = self._find_layout(reader.names, units=reader.units)
                _refuse_other_meaning(layout, self.layout, first)
        except InputError:
            lacking = [name for name in self.layout.photometry_columns if not Names(reader.names).first(name)]
            if 0 < len(lacking) < len(self.layout.photometry_columns):
                raise InputError(f"{file.name} has no column {lacking[0]}, which {first} has") from None
            raise
        return reader, layout

    def _verified(self, layout: Layout, table: pa.Table, names: Names, is_first: bool) -> Layout:
        layout = profiles.verified(layout, table)
        if self._labelled and not layout.redshift:
            raise InputError(_no_redshift(names))
        if is_first:
            self.layout = layout
            files = f" ({len(self._files):,} files)" if len(self._files) > 1 else ""
            self._report(f"{self.name}{files}: {layout.describe()}")
        return layout


def _refuse_other_meaning(layout: Layout, first: Layout, name: str) -> None:
    if layout.bands != first.bands:
        own, others = ",".join(layout.bands), ",".join(first.bands)
        raise InputError(f"it has the bands {own}, but {name} has {others}; list those to take with --bands")
    if bool(layout.id) != bool(first.id):
        raise InputError(f"only one of it and {name} has ids; name them with --id-column, or give --id-column none")
    ours, theirs = layout.convention, first.convention
    if (ours.kind, ours.dereddened) != (theirs.kind, theirs.dereddened):
        raise InputError(f"it holds {ours}, but {name} holds {theirs}; read them separately")


def _no_redshift(names: Names) -> str:
    if copies := names.joined(*REDSHIFT_NAMES, "z"):
        return f"it has no column {REDSHIFT_NAMES[0]}, but has {listed(copies)}; name one with --redshift-column"
    z = " (its z is a band)" if names.first("z") else ""
    return f"it has no column {REDSHIFT_NAMES[0]} or redshift{z}; name one with --redshift-column"


def _wanted(layout: Layout, kept: dict[str, str], numbers: Sequence[str]) -> Wanted:
    numeric = [*layout.photometry_columns, layout.redshift, layout.weight, *map(kept.get, numbers)]
    others = [*kept.values(), *layout.id_parts, *(layout.where.columns if layout.where else ())]
    others += [layout.classes] if layout.classes else []
    return Wanted(list(dict.fromkeys(filter(None, numeric))), None if layout.id_parts else layout.id, others)


def _pieces(table: pa.Table, rows: int) -> Iterator[pa.Table]:
    """Equal slices of at most `rows`."""
    count = -(-len(table) // rows)
    for piece in range(count):
        yield table[len(table) * piece // count : len(table) * (piece + 1) // count]


def _chunk(layout: Layout, table: pa.Table, first_row: int, kept: dict[str, str]) -> Chunk:
    selected = layout.selected(table)
    columns = {name: table[column] for name, column in kept.items()}
    if selected is not None:
        rows = to_arrow(np.flatnonzero(selected))
        columns = {name: column.take(rows) for name, column in columns.items()}
    return Chunk(layout.read(table, first_row, selected), columns)


def read(source: Locations, bands: Sequence[str] | None = None, **options: Any) -> Galaxies:
    """A whole catalogue. The options are those of `Catalog`."""
    with Catalog(source, bands, **options) as catalog:
        return Galaxies.concatenate([chunk.galaxies for chunk in catalog.chunks(rows=2**20)])
