"""Choosing the one convention that a table's column names fit, or saying why there is none."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from streampz.errors import InputError
from streampz.profiles.layout import BandColumns, Layout
from streampz.profiles.names import Names, listed
from streampz.profiles.profile import BAND, BUILT_IN, MAGNITUDE, ZERO_POINTS, Profile, known_unit, load

NONE = "none"
ID_NAMES = ("id", "objectId", "object_id", "objID", "galaxy_id", "source_id")
REDSHIFT_NAMES = ("z_spec", "zspec", "spec_z", "specz", "redshift", "true_redshift", "z_true", "zs", "z_s")


class Request(NamedTuple):
    """What the caller wants from a table, and what the user said of it."""

    bands: tuple[str, ...] | None = None
    optional: tuple[str, ...] = ()
    profile: Profile | None = None
    missing: tuple[str, ...] = ()
    id_column: str | None = None
    redshift_column: str | None = None
    value_columns: str | None = None
    error_columns: str | None = None
    unit: str | None = None
    zero_point: float | None = None
    deredden: bool = True


@dataclass(frozen=True)
class _Fit:
    scheme: Profile
    bands: tuple[str, ...]
    found: dict[str, BandColumns]
    lacking: dict[str, str]  # band: the name of the column that it lacks
    without_errors: int

    @property
    def values(self) -> set[str]:
        return {columns.value for columns in self.found.values()}


@lru_cache(128)
def match(column_names: tuple[str, ...], units: tuple[tuple[str, str], ...], request: Request) -> Layout:
    names = Names(column_names)
    if request.bands and (unknown := [band for band in request.missing if band not in request.bands]):
        raise InputError(f"--missing names {listed(unknown)}, but the bands are {','.join(request.bands)}")
    fits = [_fit(scheme, names, request) for scheme in _schemes(request)]
    complete = [fit for fit in fits if len(fit.found) >= (1 if request.bands else 2) and not fit.lacking]
    if not complete:
        raise InputError(_explain(fits, names, request))
    fit = _choose(complete)
    found = _with_dust(fit, names, request.deredden)
    found = {
        band: columns._replace(unit=_unit(fit.scheme, columns, dict(units), request)) for band, columns in found.items()
    }
    if unitless := [columns.value for columns in found.values() if columns.unit is None]:
        raise InputError(
            f"{listed(unitless)}: are these fluxes or magnitudes, and in what unit? "
            f"Give --unit ({', '.join([MAGNITUDE, *ZERO_POINTS])}) or the fluxes' AB --zero-point"
        )
    return Layout(fit.scheme, fit.bands, found, _id(fit.scheme, names, request), _redshift(fit, names, request))


def _schemes(request: Request) -> list[Profile]:
    """The conventions to try, with the user's options in place of their own keys."""
    profiles = [request.profile] if request.profile else [load(name) for name in BUILT_IN]
    schemes = [scheme for profile in profiles for scheme in profile.schemes]
    if request.value_columns:
        known = [scheme for scheme in schemes if request.value_columns.lower() in map(str.lower, scheme.value)]
        custom = schemes[0] if request.profile else Profile("generic", error=(f"{request.value_columns}_err",))
        if not request.profile and "flux" not in request.value_columns.lower():
            custom = replace(custom, unit=MAGNITUDE)
        schemes = known or [custom.updated({"value": request.value_columns})]
    if request.error_columns:
        errors = [] if request.error_columns == NONE else request.error_columns
        schemes = [scheme.updated({"error": errors, "ivar": []}) for scheme in schemes]
    if stated := {key: value for key in ("unit", "zero_point") if (value := getattr(request, key)) is not None}:
        schemes = [replace(scheme, unit=None, zero_point=None).updated(stated) for scheme in schemes]
    return schemes


def _fit(scheme: Profile, names: Names, request: Request) -> _Fit:
    bands = request.bands or tuple(band for band in names.bands(scheme) if band not in request.missing)
    found, lacking, without_errors = {}, {}, 0
    for band in bands:
        if band in request.missing:
            continue
        values, errors, _ = scheme.names(band)
        if not (value := names.find(*values)):
            if band not in request.optional:
                lacking[band] = values[0] if values else band
        elif (error := names.find(*errors)) or not errors:
            found[band] = BandColumns(value, error)
        else:
            lacking[band] = errors[0]
            without_errors += 1
    return _Fit(scheme, bands, found, lacking, without_errors)


def _choose(fits: list[_Fit]) -> _Fit:
    """Within a profile the order decides. Between profiles, different columns are the user's choice."""
    most = max(len(fit.found) for fit in fits)
    fits = [fit for fit in fits if len(fit.found) == most]
    # RAIL's mag_u_lsst is also DES's name for a band called u_lsst: the shorter reading is the meant one.
    shortest = min(len("".join(fit.bands)) for fit in fits)
    best, *others = (fit for fit in fits if len("".join(fit.bands)) == shortest)
    for other in others:
        if other.values != best.values and (other.scheme.name != best.scheme.name or best.scheme.name == "generic"):
            first, second = (f"{listed(sorted(fit.values), 6)} (--profile {fit.scheme.name})" for fit in (best, other))
            raise InputError(
                f"two sets of columns could be the photometry: {first} and {second}; "
                f"choose with --profile, or with --value-columns '{other.scheme.value[0]}'"
            )
    if any(other.found == best.found and other.scheme.unit != best.scheme.unit for other in others):
        return replace(best, scheme=replace(best.scheme, name="generic", unit=None))
    return best


def _explain(fits: list[_Fit], names: Names, request: Request) -> str:
    fit = max(fits, key=lambda fit: 2 * len(fit.found) + fit.without_errors)
    wanted = f"bands {','.join(band for band in fit.bands if band not in request.optional)} are needed"
    lacking = listed(list(fit.lacking.values()))
    how = f"name the columns with --value-columns, as in 'mag_{BAND}', and --error-columns (or none), or in a --profile"
    if not fit.found and {"diaSource", "candidate"} & set(names.all):
        return "it holds alerts; name their format with --format"
    if fit.without_errors:
        return (
            f"there is no column {lacking} among {listed(names.all)}; name the errors with "
            f"--error-columns, as in 'err_{BAND}', give --error-columns none, or leave a band out with --missing"
        )
    if fit.found and fit.lacking:
        return (
            f"{wanted}, but there are only {','.join(fit.found)} (no column {lacking}); give "
            f"--missing {','.join(fit.lacking)} to go without, train on these bands, or map the columns in a profile"
        )
    lack = (
        f"{wanted}, but all are missing from" if request.bands else "two or more bands are needed, but are missing from"
    )
    return f"{lack} the columns {listed(names.all)}; {how}"


def _with_dust(fit: _Fit, names: Names, deredden: bool) -> dict[str, BandColumns]:
    """A built-in profile corrects for dust where the table has the columns; a user's must find those it names."""
    wanted = {band: fit.scheme.names(band)[2] if deredden else [] for band in fit.found}
    present = any(names.find(*candidates) for candidates in wanted.values())
    if not any(wanted.values()) or (fit.scheme.name in BUILT_IN and not present):
        return fit.found
    purpose = "to correct for dust (--no-deredden goes without)"
    return {band: columns._replace(dust=names.require(wanted[band], purpose)) for band, columns in fit.found.items()}


def _unit(scheme: Profile, columns: BandColumns, units: dict[str, str], request: Request) -> str | float | None:
    """What the user said, else what the column declares, else the survey's custom."""
    own = scheme.unit or scheme.zero_point
    stated = request.unit or request.zero_point is not None or (scheme.name not in BUILT_IN and own is not None)
    if stated or not (declared := units.get(columns.value)):
        return own
    of_error = units.get(columns.error or "", declared)
    if not scheme.ivar and known_unit(of_error) != known_unit(declared):
        raise InputError(f"{columns.value} is in {declared} but {columns.error} in {of_error}; give both one unit")
    if not known_unit(declared):
        raise InputError(f"{columns.value} is in {declared}, which is not a known unit; give --unit or --zero-point")
    return known_unit(declared)


def _named(option: str | None, names: Names, defaults: Iterable[str], purpose: str) -> str | None:
    if option is None:
        return names.find(*defaults)
    return None if option == NONE else names.require([option], purpose)


def _id(scheme: Profile, names: Names, request: Request) -> str | None:
    if request.id_column is None and scheme.id and scheme.name not in BUILT_IN:
        return names.require(scheme.id, "for the ids")
    # A Legacy Surveys objid is unique only within its brick.
    common: Sequence[str] = ["id"] if scheme.name == "legacy" else ID_NAMES
    return _named(request.id_column, names, [*scheme.id, *common], "for the ids")


def _redshift(fit: _Fit, names: Names, request: Request) -> str | None:
    redshift = _named(request.redshift_column, names, fit.scheme.redshift or REDSHIFT_NAMES, "for the redshifts")
    if redshift in fit.values:
        raise InputError(
            f"column {redshift} cannot be both a band and the redshift; if it is the redshift, add --missing z"
        )
    if redshift or request.redshift_column:
        return redshift
    spare = [name for name in names.all if name in ("z", "Z") and name not in fit.values]
    return spare[0] if len(spare) == 1 else None
