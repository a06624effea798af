"""Choosing the one convention that a table's column names fit, or saying why there is none."""

from dataclasses import replace
from functools import lru_cache

from streampz.errors import InputError
from streampz.profiles.bands import BAND_ORDER, find_bands, in_another_case, is_filter
from streampz.profiles.diagnosis import explain
from streampz.profiles.fit import NONE, Fit, Request, settle
from streampz.profiles.layout import BandColumns, Layout
from streampz.profiles.names import Names, listed
from streampz.profiles.profile import BAND, BUILT_IN, Candidates, Profile, load
from streampz.profiles.units import MAGNITUDE, parsed_unit


@lru_cache(128)
def match(column_names: tuple[str, ...], units: tuple[tuple[str, str], ...], request: Request) -> Layout:
    names = Names(column_names)
    if request.bands and (unknown := [band for band in request.missing if band not in request.bands]):
        raise InputError(f"--missing names {listed(unknown)}, but the bands are {','.join(request.bands)}")
    fits = [_fit(scheme, names, request) for scheme in _schemes(request) if all(map(names.first, scheme.needs))]
    if not fits:
        raise InputError(f"the profile needs columns that are not among {listed(names.all)}")
    complete = [fit for fit in fits if len(fit.found) >= (1 if request.bands else 2) and not fit.lacking]
    if not (request.bands_needed or any(len(fit.found) >= 2 for fit in fits)):
        return settle(Fit(load("generic").schemes[0], (), {}, {}, ()), names, {}, request)
    if not complete:
        raise InputError(explain(fits, names, request))
    best = _choose(complete)
    if not request.bands:
        _refuse_doubtful_bands(best)
    return settle(best, names, dict(units), request)


def _schemes(request: Request) -> list[Profile]:
    """The conventions to try, with the user's options in place of their own keys."""
    profiles = [request.profile] if request.profile else [load(name) for name in BUILT_IN]
    schemes = [scheme for profile in profiles for scheme in profile.schemes]
    if request.value_columns:
        known = [scheme for scheme in schemes if request.value_columns.lower() in map(str.lower, scheme.value)]
        schemes = known or [_custom(request.value_columns, request.profile)]
    if request.error_columns:
        errors = [] if request.error_columns == NONE else request.error_columns
        schemes = [scheme.updated({"error": errors, "ivar": []}) for scheme in schemes]
    if stated := _stated_unit(request):
        schemes = [replace(scheme, unit=None, zero_point=None).updated(stated) for scheme in schemes]
    return schemes


def _custom(values: str, profile: Profile | None) -> Profile:
    """Columns that no profile names. They take a survey's units and dust, but are not known to be of its kinds."""
    if profile is None:
        unit = None if "flux" in values.lower() else MAGNITUDE
        return Profile("generic").updated({"value": values, "error": f"{values}_err", "unit": unit})
    scheme = profile.schemes[0]
    if profile.is_built_in:
        scheme = next((plain for plain in profile.schemes if not plain.kind), scheme)
        extinction = () if scheme.dereddened else scheme.extinction
        scheme = replace(scheme, kind=None, needs=(), dereddened=False, extinction=extinction)
    return scheme.updated({"value": values})


def _stated_unit(request: Request) -> dict[str, str | float]:
    """A unit that has no name of ours, such as 0.3631 uJy, is stated by its zero point."""
    if request.unit and request.zero_point is None and isinstance(unit := parsed_unit(request.unit), float):
        return {"zero_point": unit}
    return {key: value for key in ("unit", "zero_point") if (value := getattr(request, key)) is not None}


def _fit(scheme: Profile, names: Names, request: Request) -> Fit:
    bands = request.bands or tuple(band for band in _own_bands(scheme, names) if band not in request.missing)
    wanted = {band: scheme.names(band) for band in bands if band not in request.missing}
    values, errors = _band_columns(wanted, scheme, names)
    found, lacking, without_errors = {}, {}, []
    for band, (value_names, error_names, _) in wanted.items():
        if not (value := values[band]):
            if band not in request.optional or _was_renamed(band, scheme, names):
                lacking[band] = value_names[0] if value_names else band
        elif errors[band] or not error_names:
            found[band] = BandColumns(value, errors[band])
        else:
            lacking[band] = error_names[0]
            without_errors.append(band)
    return Fit(scheme, bands, found, lacking, tuple(without_errors))


def _band_columns(
    wanted: dict[str, Candidates], scheme: Profile, names: Names
) -> tuple[dict[str, str | None], dict[str, str | None]]:
    """Each band's column of values and of errors, allowing for what letter case may mean."""
    values = {band: names.first(*candidates.values) for band, candidates in wanted.items()}
    errors = {band: names.first(*candidates.errors) for band, candidates in wanted.items()}
    for band, error in errors.items():
        # Beside Z_ERR the band is Z, and z is something else.
        if error and error.isupper() and (capital := (values[band] or "").upper()) in names.all:
            values[band] = capital or None
    if not scheme.kind:  # A survey's own names mean one filter in either case, as KiDS's Z does.
        values |= dict.fromkeys(in_another_case(values, scheme.value))
        errors |= dict.fromkeys(in_another_case(errors, scheme.error))
    return values, errors


def _own_bands(scheme: Profile, names: Names) -> list[str]:
    """A band that a join has renamed is counted, so that it is not lost in silence."""
    bands = find_bands(names, scheme)
    return bands + [band for band in BAND_ORDER if bands and _was_renamed(band, scheme, names)]


def _was_renamed(band: str, scheme: Profile, names: Names) -> bool:
    values, errors, _ = scheme.names(band)
    return bool(names.first(*errors) and not names.first(*values) and names.joined(*values))


def _choose(fits: list[Fit]) -> Fit:
    """Within a profile the order decides. Between profiles, different columns are the user's choice."""

    def merit(fit: Fit) -> tuple[int, int, int]:
        # RAIL's mag_u_lsst is also DES's name for a band called u_lsst: the shorter reading is the meant one.
        return sum(is_filter(band, fit.scheme) for band in fit.found), len(fit.found), -len("".join(fit.bands))

    highest = max(map(merit, fits))
    best, *others = (fit for fit in fits if merit(fit) == highest)
    ranked = [best, *(other for other in others if other.scheme.name == best.scheme.name != "generic")]
    for other in others:
        if all(other.values != fit.values for fit in ranked):
            first, second = (f"{listed(sorted(fit.values), 6)} (--profile {fit.scheme.name})" for fit in (best, other))
            raise InputError(
                f"two sets of columns could be the photometry: {first} and {second}; "
                f"choose with --profile, or with --value-columns '{other.scheme.value[0]}'"
            )
    alike = [other.scheme for other in others if other.found == best.found]
    if any(scheme.unit != best.scheme.unit for scheme in alike):
        return replace(best, scheme=replace(best.scheme, name="generic", kind=None, unit=None))
    return replace(best, may_be_logarithmic=any(scheme.softening != best.scheme.softening for scheme in alike))


def _refuse_doubtful_bands(fit: Fit) -> None:
    """Where a band's name is the whole column's, anything with an error fits, so only the user can tell."""
    filters = [band for band in fit.found if is_filter(band, fit.scheme)]
    others = [band for band in fit.found if band not in filters]
    if filters and others and BAND in fit.scheme.value:
        raise InputError(
            f"{listed(others)}: is this photometry? It has an error column, but not a filter's name; "
            f"list the bands, as in --bands {','.join(filters)}"
        )
