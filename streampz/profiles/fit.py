"""From a convention that fits a table's bands to its whole layout: dust, units, ids and redshifts."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from streampz import classes
from streampz.errors import InputError
from streampz.profiles import legacy
from streampz.profiles.bands import find_bands
from streampz.profiles.layout import BandColumns, Layout
from streampz.profiles.names import Names, listed
from streampz.profiles.profile import Profile
from streampz.profiles.selection import Selection
from streampz.profiles.units import MAGNITUDE, UNIT_NAMES, Unit, parsed_unit, same_unit

_NAMED_MAG = re.compile("mag(?!g)", re.I)
_NAMED_DUST = re.compile(r"(mw_?)?e_?\(?b[-_]?v.*|extinction(_\w)?|mw_transmission_\w", re.I)
NONE = "none"
ID_NAMES = ("id", "objectId", "object_id", "objID", "galaxy_id", "source_id")
REDSHIFT_NAMES = ("z_spec", "zspec", "spec_z", "specz", "redshift", "true_redshift", "z_true", "zs", "z_s")


class Request(NamedTuple):
    """What the caller wants from a table, and what the user said of it."""

    bands: tuple[str, ...] | None = None
    optional: tuple[str, ...] = ()
    bands_needed: bool = True
    profile: Profile | None = None
    missing: tuple[str, ...] = ()
    id_column: str | None = None
    redshift_column: str | None = None
    weight_column: str | None = None
    class_column: str | None = None
    where: str | None = None
    value_columns: str | None = None
    error_columns: str | None = None
    unit: str | None = None
    zero_point: float | None = None
    deredden: bool = True


@dataclass(frozen=True)
class Fit:
    scheme: Profile
    bands: tuple[str, ...]
    found: dict[str, BandColumns]
    lacking: dict[str, str]  # band: the name of the column that it lacks
    without_errors: tuple[str, ...]
    may_be_logarithmic: bool = False

    @property
    def values(self) -> set[str]:
        return {columns.value for columns in self.found.values()}

    def absent_errors(self, names: Names) -> dict[str, str]:
        """The other bands that the scheme would find if it did without errors, and the columns that they lack."""
        bands = find_bands(names, replace(self.scheme, error=(), ivar=()))
        errors = {band: self.scheme.names(band).errors for band in bands if band not in self.found}
        return {band: wanted[0] for band, wanted in errors.items() if wanted and not names.first(*wanted)}

    def refuse_repeated_names(self, names: Names) -> None:
        """Only the bands' own columns need to be the only ones of their names."""
        for band in (*self.found, *self.lacking):
            values, errors, _ = self.scheme.names(band)
            names.find(*values)
            names.find(*errors)


def settle(fit: Fit, names: Names, units: dict[str, str], request: Request) -> Layout:
    if len(fit.values) < len(fit.found) and not fit.scheme.vector:
        raise InputError(
            f"the bands {','.join(fit.found)} have only the columns {listed(sorted(fit.values))}; each needs its own"
        )
    fit.refuse_repeated_names(names)
    found = _with_dust(fit, names, request.deredden)
    found = {band: columns._replace(unit=_unit(fit.scheme, columns, units, request)) for band, columns in found.items()}
    if unitless := [columns.value for columns in found.values() if columns.unit is None]:
        raise InputError(
            f"{listed(unitless)}: are these fluxes or magnitudes, and in what unit? "
            f"Give --unit ({UNIT_NAMES}) or the fluxes' AB --zero-point"
        )
    id_column = _id(fit.scheme, names, request)
    id_parts = () if id_column or request.id_column else _id_parts(fit.scheme, names)
    redshift = _redshift(fit, names, request)
    return Layout(
        profile=fit.scheme,
        bands=fit.bands,
        found=found,
        id=legacy.ID if id_parts else id_column,
        redshift=redshift,
        weight=_named(request.weight_column, names, (), "for the weights"),
        classes=_named(request.class_column, names, classes.COLUMN_NAMES if redshift else (), "for the classes"),
        where=None if request.where is None else Selection(request.where, names),
        id_parts=id_parts,
        other_dust=tuple(filter(_NAMED_DUST.fullmatch, names.all)),
        without_errors=() if request.bands else tuple(fit.absent_errors(names)),
        may_be_logarithmic=fit.may_be_logarithmic,
    )


def _with_dust(fit: Fit, names: Names, deredden: bool) -> dict[str, BandColumns]:
    """Each band takes whichever of its dust columns is there.

    A built-in profile does without if there is none at all; a user's must find one. Dereddened values need none.
    """
    scheme, found = fit.scheme, dict(fit.found)
    wanted = {band: scheme.dust_columns(band) for band in found if deredden}
    present = {band: next(filter(names.first, options), None) for band, options in wanted.items()}
    is_needed = not scheme.dereddened and (not scheme.is_built_in or any(present.values()))
    for band, options in wanted.items():
        if (name := present[band]) is None:
            if options and is_needed:
                names.require(list(options), "to correct for dust (--no-deredden goes without)")
        elif (extinction := options[name]) is None:
            raise InputError(
                f"profile {scheme.name} has no dust coefficient for band {band}; "
                "add one to a profile's dust table, or give --no-deredden"
            )
        else:
            found[band] = found[band]._replace(dust=names.find(name), extinction=extinction)
    return found


def _unit(scheme: Profile, columns: BandColumns, units: dict[str, str], request: Request) -> Unit | None:
    """What the user said, else what the column declares, else the survey's custom."""
    own = scheme.unit or scheme.zero_point
    if request.unit or request.zero_point is not None or (own is not None and not scheme.is_built_in):
        if own != MAGNITUDE and scheme.is_built_in and _NAMED_MAG.search(columns.value) and not request.value_columns:
            raise InputError(
                f"{columns.value} is named as a magnitude but given a flux's unit; name the fluxes with --value-columns"
            )
        return own
    if not (declared := units.get(columns.value)):
        return own
    if (unit := parsed_unit(declared)) is None:
        raise InputError(
            f"{columns.value} is in {declared[:80]}, which is not a known unit of AB magnitude or flux density; "
            "give --unit or --zero-point"
        )
    of_error = units.get(columns.error or "") or declared
    if not scheme.ivar and not same_unit(unit, parsed_unit(of_error)):
        raise InputError(f"{columns.value} is in {declared} but {columns.error} in {of_error[:80]}; give both one unit")
    return unit


def _named(option: str | None, names: Names, defaults: Iterable[str], purpose: str) -> str | None:
    if option is None:
        return names.find(*defaults)
    return None if option == NONE else names.require([option], purpose)


def _id(scheme: Profile, names: Names, request: Request) -> str | None:
    if request.id_column is None and scheme.id and not scheme.is_built_in:
        return names.require(scheme.id, "for the ids")
    # A Legacy Surveys objid is unique only within its brick.
    common: Sequence[str] = ["id"] if scheme.name == "legacy" else ID_NAMES
    return _named(request.id_column, names, [*scheme.id, *common], "for the ids")


def _id_parts(scheme: Profile, names: Names) -> tuple[str, ...]:
    parts = [names.find(*candidates) for candidates in legacy.ID_PARTS if scheme.name == "legacy"]
    return tuple(filter(None, parts)) if all(parts) else ()


def _redshift(fit: Fit, names: Names, request: Request) -> str | None:
    own = fit.scheme.redshift
    defaults = own if own and not fit.scheme.is_built_in else (*REDSHIFT_NAMES, *own)
    redshift = _named(request.redshift_column, names, defaults, "for the redshifts")
    if redshift in fit.values:
        raise InputError(
            f"column {redshift} cannot be both a band and the redshift; if it is the redshift, add --missing z"
        )
    if redshift or request.redshift_column:
        return redshift
    spare = [name for name in names.all if name in ("z", "Z") and name not in fit.values]
    return spare[0] if len(spare) == 1 else None
