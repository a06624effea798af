"""A survey's way of writing photometry, declared as data: column names, units, sentinels and dust."""

import math
import os
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Self

from streampz.errors import InputError

BAND = "{b}"
BUILT_IN = ("native", "rubin", "rail", "sdss", "legacy", "des", "eazy", "bpz", "generic")
MAGNITUDE = "mag"
ZERO_POINTS = {"nJy": 31.4, "uJy": 23.9, "mJy": 16.4, "Jy": 8.9, "nanomaggy": 22.5, "maggy": 0.0}
_SPELLINGS = {
    **{unit.lower(): unit for unit in ZERO_POINTS},
    **dict.fromkeys(["mag", "mag(ab)", "abmag"], MAGNITUDE),
    **dict.fromkeys(["nanomaggies", "nmgy"], "nanomaggy"),
    **dict.fromkeys(["maggies", "mgy"], "maggy"),
}


@dataclass(frozen=True, eq=False)
class Profile:
    """In column names `{b}` stands for the band. Of several names for a column, or several variants, the first wins."""

    name: str = "profile"
    value: tuple[str, ...] = ()
    error: tuple[str, ...] = ()
    ivar: tuple[str, ...] = ()
    unit: str | None = None
    zero_point: float | None = None
    id: tuple[str, ...] = ()
    redshift: tuple[str, ...] = ()
    bands: Mapping[str, str] = field(default_factory=dict)
    columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    vector: tuple[str, ...] = ()
    offsets: Mapping[str, float] = field(default_factory=dict)
    not_detected: tuple[float, ...] = ()
    not_observed: tuple[float, ...] = (-99, -99.9, -999, -9999)
    extinction: tuple[str, ...] = ()
    transmission: tuple[str, ...] = ()
    ebv: tuple[str, ...] = ()
    dust: Mapping[str, float] = field(default_factory=dict)
    variants: tuple["Profile", ...] = ()

    @classmethod
    def from_dict(cls, keys: Mapping[str, Any], name: str = "profile") -> Self:
        """Check a profile's keys. Each of its `variants` inherits those beside it."""
        shared = {key: value for key, value in keys.items() if key != "variants"}
        variants = keys.get("variants", [])
        if not isinstance(variants, list) or not all(isinstance(variant, Mapping) for variant in variants):
            raise InputError(f"profile {name}: variants must be a list of tables")
        if variants:
            return cls(name, variants=tuple(cls.from_dict({**shared, **variant}, name) for variant in variants))
        profile = cls(name).updated(shared)
        if not profile.value and not profile.columns:
            raise InputError(f'profile {name} names no columns; give value, such as "mag_{BAND}", or a columns table')
        return profile

    def updated(self, keys: Mapping[str, Any]) -> Self:
        changes = {}
        for key, value in keys.items():
            if key not in _PARSERS:
                raise InputError(f"profile {self.name}: unknown key {key!r}; the keys are {', '.join(_PARSERS)}")
            try:
                changes[key] = _PARSERS[key](value)
            except ValueError as error:
                raise InputError(f"profile {self.name}: {key} {error}, not {value!r}") from None
        profile = replace(self, **changes)
        profile._check()
        return profile

    def _check(self) -> None:
        for keys in (("error", "ivar"), ("unit", "zero_point"), ("extinction", "transmission", "ebv")):
            if sum(getattr(self, key) not in (None, ()) for key in keys) > 1:
                raise InputError(f"profile {self.name}: give only one of {', '.join(keys)}")
        for pattern in () if self.vector else (*self.value, *self.error, *self.ivar):
            if BAND not in pattern:
                raise InputError(f"profile {self.name}: the column name {pattern!r} needs {BAND} where the band goes")

    @property
    def schemes(self) -> tuple["Profile", ...]:
        """Every way in which this profile lets a table be written, best first."""
        return tuple(scheme for variant in self.variants for scheme in variant.schemes) or (self,)

    def dust_coefficient(self, band: str) -> float:
        """A / E(B-V)."""
        if not (coefficient := self.dust.get(band, self.dust.get(band.lower()))):
            raise InputError(
                f"profile {self.name} has no dust coefficient for band {band}; "
                "add one to a profile's dust table, or give --no-deredden"
            )
        return coefficient

    def names(self, band: str) -> tuple[list[str], list[str], list[str]]:
        """What a band's value, error and dust columns may be called."""
        label = self.bands.get(band, band)
        patterns = (self.value, self.error or self.ivar, self.extinction or self.transmission or self.ebv)
        value, error, dust = ([pattern.replace(BAND, label) for pattern in part] for part in patterns)
        if band in self.columns:
            return [self.columns[band][0]], list(self.columns[band][1:]), dust
        return ([], [], []) if self.vector and label not in self.vector else (value, error, dust)


ProfileSpec = str | os.PathLike[str] | Mapping[str, Any] | Profile


def load(spec: ProfileSpec) -> Profile:
    """A built-in profile by name, or one from a TOML file or a dict."""
    if isinstance(spec, Profile):
        return spec
    if isinstance(spec, Mapping):
        return Profile.from_dict(spec)
    if spec in BUILT_IN:
        return _built_in(spec)
    if not Path(spec).is_file():
        raise InputError(f"there is no profile {spec}; give a TOML file or one of {', '.join(BUILT_IN)}")
    return _parse(Path(spec).read_bytes(), str(spec))


def known_unit(text: str) -> str | None:
    return _SPELLINGS.get(text.lower())


@cache
def _built_in(name: str) -> Profile:
    return _parse((Path(__file__).parent / "surveys" / f"{name}.toml").read_bytes(), name)


@lru_cache(32)
def _parse(content: bytes, name: str) -> Profile:
    try:
        return Profile.from_dict(tomllib.loads(content.decode("utf-8-sig")), name)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"profile {name} is not TOML in UTF-8: {error}") from None


def _text(value: object) -> str:
    if not isinstance(value, str) or not value:
        raise ValueError("takes names")
    return value


def _number(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError("takes numbers")
    return float(value)


def _magnitudes(value: object) -> float:
    if not math.fabs(number := _number(value)) < 100:
        raise ValueError("takes numbers between -100 and 100")
    return number


def _unit(value: object) -> str:
    if not (unit := known_unit(str(value))):
        raise ValueError(f"takes one of {', '.join([MAGNITUDE, *ZERO_POINTS])}")
    return unit


def _several(parse: Callable[[object], Any]) -> Callable[[object], tuple]:
    return lambda value: tuple(map(parse, value if isinstance(value, list | tuple) else [value]))


def _pair(value: object) -> tuple[str, ...]:
    if len(names := _several(_text)(value)) not in (1, 2):
        raise ValueError("takes a value column and an error column for each band")
    return names


def _by_band(parse: Callable[[object], Any]) -> Callable[[object], dict]:
    def parse_table(table: object) -> dict:
        if not isinstance(table, Mapping):
            raise ValueError("takes a table keyed by band")
        return {band: parse(value) for band, value in table.items()}

    return parse_table


_PARSERS: dict[str, Callable[[object], Any]] = {
    **dict.fromkeys(["value", "error", "ivar", "id", "redshift", "vector"], _several(_text)),
    **dict.fromkeys(["extinction", "transmission", "ebv"], _several(_text)),
    **dict.fromkeys(["not_detected", "not_observed"], _several(_number)),
    **dict.fromkeys(["offsets", "dust"], _by_band(_magnitudes)),
    "unit": _unit,
    "zero_point": _magnitudes,
    "bands": _by_band(_text),
    "columns": _by_band(_pair),
}
