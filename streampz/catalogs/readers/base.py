"""What every format's reader offers."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, Self

import pyarrow as pa

from streampz import profiles
from streampz.errors import InputError
from streampz.profiles.bands import find_bands
from streampz.profiles.names import Names, listed

BATCH_ROWS = 2**16
BATCH_BYTES = 2**23


class Wanted(NamedTuple):
    """Columns to read. Formats without types need to know which must be numbers, and which must stay as written."""

    numbers: Sequence[str]
    id: str | None
    kept: Sequence[str]

    @property
    def verbatim(self) -> list[str]:
        return [name for name in dict.fromkeys([self.id, *self.kept]) if name and name not in self.numbers]

    @property
    def all(self) -> list[str]:
        return [*self.verbatim, *self.numbers]

    def without(self, names: Collection[str]) -> Self:
        numbers, kept = ([name for name in group if name not in names] for group in (self.numbers, self.kept))
        return type(self)(numbers, None if self.id in names else self.id, kept)


class Reader(ABC):
    names: list[str]
    units: Mapping[str, str] = {}
    rows: int | None = None
    empty_rows: Collection[int] = ()  # the lines that were skipped for holding only delimiters

    @abstractmethod
    def tables(self, wanted: Wanted) -> Iterator[pa.Table]:
        """The rows in order, in one or more tables of one schema."""

    def masked_tables(self, wanted: Wanted) -> Iterator[pa.Table]:
        """`tables`, with nulls wherever a column called NAME.mask says so, which is how astropy stores masks."""
        masks = {name: f"{name}.mask" for name in wanted.all if f"{name}.mask" in self.names}
        for table in self.tables(wanted._replace(kept=[*wanted.kept, *masks.values()])):
            for name, mask in masks.items():
                import pyarrow.compute as pc  # Slow to import, and seldom needed.

                column = pc.if_else(table[mask].cast(pa.bool_()), None, table[name])
                table = table.set_column(table.column_names.index(name), name, column)
            yield table


def choose(readers: Mapping[str, Reader], name: str | None) -> Reader:
    """The table that the user named, else a file's only table, else its only one with photometry or with results."""
    if not readers:
        raise InputError("it holds no table")
    if name is not None:
        if not (found := Names(readers).find(name, name.strip("/"))):
            raise InputError(f"it has no table {name}; its tables are {listed(list(readers))}")
        return readers[found]
    candidates = [reader for reader in readers.values() if len(readers) == 1 or has_photometry(reader.names)]
    candidates = candidates or [reader for reader in readers.values() if "z_mode" in reader.names]
    if len(candidates) != 1:
        raise InputError(f"it holds the tables {listed(list(readers))}; choose one with --table")
    return candidates[0]


def astropy_units(yaml: Sequence[bytes]) -> dict[str, str]:
    """The units in the lines of YAML with which astropy describes a table in Parquet or HDF5."""
    if not any(b"unit:" in line for line in yaml):
        return {}
    from astropy.table.meta import get_header_from_yaml

    columns = get_header_from_yaml(line.decode() for line in yaml)["datatype"]
    return {column["name"]: str(column["unit"]) for column in columns if column.get("unit")}


def has_photometry(names: Sequence[str]) -> bool:
    columns = Names(names)
    schemes = (scheme for name in profiles.BUILT_IN for scheme in profiles.load(name).schemes)
    return any(len(find_bands(columns, scheme)) > 1 for scheme in schemes)
