"""From any survey's columns to photometry. Files, tables in memory and messages all come through here."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypedDict, Unpack

from streampz.errors import InputError
from streampz.photometry import Galaxies
from streampz.profiles import tables
from streampz.profiles.checks import verified
from streampz.profiles.fit import Request
from streampz.profiles.layout import Layout
from streampz.profiles.matching import match
from streampz.profiles.profile import BUILT_IN, Profile, ProfileSpec, load

__all__ = ["BUILT_IN", "ColumnOptions", "Layout", "Profile", "extract", "find_layout", "load", "verified"]

ROWS_TO_VERIFY = 8


class ColumnOptions(TypedDict, total=False):
    """What a user can say about a table's columns. Each is also a command-line option."""

    profile: ProfileSpec | None
    missing: Sequence[str]
    id_column: str | None
    redshift_column: str | None
    weight_column: str | None
    class_column: str | None
    where: str | None
    value_columns: str | None
    error_columns: str | None
    unit: str | None
    zero_point: float | None
    deredden: bool


def extract(
    table: tables.Table,
    bands: Sequence[str] | None = None,
    *,
    optional: Sequence[str] = (),
    **options: Unpack[ColumnOptions],
) -> Galaxies:
    """The galaxies in a dict of arrays, lists or scalars, or in a pandas, pyarrow or astropy table.

    Without `bands`, all that the table has are taken. A band with no column is an error, unless it is `optional`
    or `missing`. The table is never changed. A few odd galaxies are only flagged, but a whole column of values
    that cannot be magnitudes is refused.
    """
    layout = find_layout(
        tables.column_names(table), bands, optional=optional, units=tables.column_units(table), **options
    )
    galaxies = layout.read(table, selected=layout.selected(table))
    if len(galaxies) >= ROWS_TO_VERIFY and not verified(layout, table).redshift:
        return replace(galaxies, z_spec=None)
    return galaxies


def find_layout(
    names: Iterable[str],
    bands: Sequence[str] | None = None,
    *,
    optional: Sequence[str] = (),
    bands_needed: bool = True,
    units: Mapping[str, str] | tuple[tuple[str, str], ...] = (),
    **options: Unpack[ColumnOptions],
) -> Layout:
    """Fit a profile to column names, with the `units` that any of them declare. The answer is cached."""
    if unknown := options.keys() - ColumnOptions.__annotations__.keys():
        raise InputError(f"unknown option {min(unknown)}; the options are {', '.join(ColumnOptions.__annotations__)}")
    settings: dict = dict(options)
    if (profile := options.get("profile")) is not None:
        settings["profile"] = load(profile)
    if "missing" in options:
        settings["missing"] = _bands(options["missing"] or ())
    request = Request(None if bands is None else _bands(bands), tuple(optional), bands_needed, **settings)
    return match(tuple(names), units if isinstance(units, tuple) else tuple(units.items()), request)


def _bands(bands: Sequence[str]) -> tuple[str, ...]:
    return tuple(bands.replace(",", " ").split() if isinstance(bands, str) else bands)
