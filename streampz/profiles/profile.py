"""A survey's way of writing photometry, declared as data: column names, units, sentinels and dust."""

import os
from collections.abc import Mapping
from dataclasses import field
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, StrictBool, StrictFloat
from pydantic.dataclasses import dataclass

from streampz._util.toml import find_toml, read_toml, validated
from streampz.errors import InputError
from streampz.profiles.units import UNIT_NAMES, known_unit

FOLDER = Path(__file__).parent / "surveys"
BAND = "{b}"
SURVEYS = ("rubin", "rail", "sdss", "legacy", "des", "hsc", "ps1", "kids", "splus")
BUILT_IN = ("native", *SURVEYS, "eazy", "bpz", "generic")


def _unit(text: str) -> str:
    if not (unit := known_unit(text)):
        raise ValueError(f"takes one of {UNIT_NAMES}, not {text!r}")
    return unit


_one_or_more = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
Name = Annotated[str, Field(min_length=1)]
Patterns = Annotated[tuple[Name, ...], _one_or_more]
Sentinels = Annotated[tuple[StrictFloat, ...], _one_or_more]
Magnitudes = Annotated[StrictFloat, Field(gt=-100, lt=100)]


class Candidates(NamedTuple):
    """What a band's columns may be called, best first."""

    values: list[str]
    errors: list[str]
    dust: list[str]


@dataclass(frozen=True, eq=False, config=ConfigDict(extra="forbid"))
class Profile:
    """In column names `{b}` stands for the band. Of several names for a column, or several variants, the first wins."""

    name: str = "profile"
    kind: Name | None = None
    value: Patterns = ()
    error: Patterns = ()
    ivar: Patterns = ()
    unit: Annotated[str, AfterValidator(_unit)] | None = None
    zero_point: Magnitudes | None = None
    id: Patterns = ()
    redshift: Patterns = ()
    bands: dict[str, Name] = field(default_factory=dict)
    columns: dict[str, Annotated[Patterns, Field(min_length=1, max_length=2)]] = field(default_factory=dict)
    vector: Patterns = ()
    offsets: dict[str, Magnitudes] = field(default_factory=dict)
    softening: dict[str, Annotated[StrictFloat, Field(gt=0, lt=1)]] = field(default_factory=dict)
    not_detected: Sentinels = ()
    not_observed: Sentinels = (-99, -99.9, -999, -9999)
    dereddened: StrictBool = False
    extinction: Patterns = ()
    transmission: Patterns = ()
    ebv: Patterns = ()
    dust: dict[str, Magnitudes] = field(default_factory=dict)
    needs: Patterns = ()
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
        return validated(type(self), {**vars(self), **keys, "name": self.name}, f"profile {self.name}")

    def __post_init__(self) -> None:
        for keys in (("error", "ivar"), ("unit", "zero_point")):
            if sum(getattr(self, key) not in (None, ()) for key in keys) > 1:
                raise ValueError(f"give only one of {', '.join(keys)}")
        for pattern in () if self.vector else (*self.value, *self.error, *self.ivar):
            if BAND not in pattern:
                raise ValueError(f"the column name {pattern!r} needs {BAND} where the band goes")

    @property
    def is_built_in(self) -> bool:
        return self.name in BUILT_IN

    @property
    def schemes(self) -> tuple["Profile", ...]:
        """Every way in which this profile lets a table be written, best first."""
        return tuple(scheme for variant in self.variants for scheme in variant.schemes) or (self,)

    def dust_columns(self, band: str) -> dict[str, float | None]:
        """What a band's dust column may be called, best first, with the magnitudes of extinction for a value of 1.

        That is 0 for a transmission, and None for E(B-V) where the band has no coefficient.
        """
        coefficient = self.dust.get(band, self.dust.get(band.lower())) or None
        sources = (self.transmission, 0.0), (self.extinction, 1.0), (self.ebv, coefficient)
        return {name: factor for patterns, factor in sources for name in self._filled(patterns, band)}

    def names(self, band: str) -> Candidates:
        dust = list(self.dust_columns(band))
        if band in self.columns:
            value, *error = self.columns[band]
            return Candidates([value], error, dust)
        if self.vector and self.bands.get(band, band) not in self.vector:
            return Candidates([], [], [])
        return Candidates(self._filled(self.value, band), self._filled(self.error or self.ivar, band), dust)

    def _filled(self, patterns: tuple[str, ...], band: str) -> list[str]:
        return [pattern.replace(BAND, self.bands.get(band, band)) for pattern in patterns]


ProfileSpec = str | os.PathLike[str] | Mapping[str, Any] | Profile


def load(spec: ProfileSpec) -> Profile:
    """A built-in profile by name, or one from a TOML file or a dict."""
    if isinstance(spec, Profile):
        return spec
    if isinstance(spec, Mapping):
        return Profile.from_dict(spec)
    path = FOLDER / f"{spec}.toml" if spec in BUILT_IN else find_toml(spec, FOLDER, "profile")
    return _from_file(path, str(spec), spec in BUILT_IN or path.read_bytes())


@lru_cache(64)
def _from_file(path: Path, name: str, _content: object) -> Profile:
    """While a file is unchanged it gives the same object, for which the matching of columns is cached."""
    return Profile.from_dict(read_toml(path), name)
