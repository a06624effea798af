"""An alert format: where in an alert its id, position and host lie, and what marks a star or an asteroid."""

import operator
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from streampz._util.toml import find_toml, read_toml, validated
from streampz.alerts.framings import Framing
from streampz.errors import InputError
from streampz.hosts.light import to_magnitudes
from streampz.hosts.sky import on_sky
from streampz.photometry import FAINTEST_MAGNITUDE
from streampz.profiles import Profile, tables
from streampz.profiles.units import MAGNITUDE

FOLDER = Path(__file__).parent / "formats"
ASSUMED = "assumed error of {}"

FieldPath = Annotated[str, Field(pattern=r"^[^.]+(\.[^.]+)*$")]
_COMPARISONS = {
    "above": operator.gt,
    "below": operator.lt,
    "at_least": operator.ge,
    "at_most": operator.le,
    "is_not": operator.ne,
}


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


class Condition(_Table):
    """Bounds on a number, or a choice of texts. A null meets none."""

    above: float | None = None
    below: float | None = None
    at_least: float | None = None
    at_most: float | None = None
    is_not: float | None = None
    one_of: list[str] | None = None

    @model_validator(mode="after")
    def _of_one_kind(self) -> Self:
        if (self.one_of is None) == self.model_fields_set.isdisjoint(_COMPARISONS):
            raise ValueError(f"give either one_of, or some of {', '.join(_COMPARISONS)}")
        return self

    def holds(self, table: tables.Table, path: str) -> np.ndarray:
        if self.one_of is not None:
            return np.array([text in self.one_of for text in np.asarray(table[path], object)], bool)
        values = tables.numbers(table, path)
        met = ~np.isnan(values)
        for name in self.model_fields_set & _COMPARISONS.keys():
            met &= _COMPARISONS[name](values, getattr(self, name))
        return met


class _Conditional(_Table):
    """What holds for the alerts that meet every condition of `when`, and one of `when_any` if it has any."""

    when: dict[FieldPath, Condition] = {}
    when_any: dict[FieldPath, Condition] = {}

    def paths(self, of_text: bool) -> list[str]:
        conditions = *self.when.items(), *self.when_any.items()
        return [path for path, condition in conditions if (condition.one_of is not None) == of_text]

    def met(self, table: tables.Table, count: int) -> np.ndarray:
        met = np.full(count, not self.when_any)
        for path, condition in self.when_any.items():
            met |= condition.holds(table, path)
        for path, condition in self.when.items():
            met &= condition.holds(table, path)
        return met


class Rule(_Conditional):
    flag: Literal["ASTEROID", "STAR", "NO_HOST", "AMBIGUOUS_HOST", "COARSE"]


class Position(_Table):
    ra: FieldPath
    dec: FieldPath

    @property
    def paths(self) -> list[str]:
        return [self.ra, self.dec]

    def read(self, table: tables.Table) -> np.ndarray:
        """(2, n) degrees, with NaN for what is not on the sky."""
        ra, dec = degrees = tables.stack(table, self.paths)
        return np.where(on_sky(ra, dec), degrees, np.nan)


class Brightness(_Conditional):
    """The alert's own, as a magnitude or a flux. `bands` renames the values at `band`."""

    mag: FieldPath | None = None
    flux_njy: FieldPath | None = None
    band: FieldPath | None = None
    bands: dict[str, str] = {}

    @model_validator(mode="after")
    def _in_one_unit(self) -> Self:
        if (self.mag is None) == (self.flux_njy is None):
            raise ValueError("give either mag or flux_njy")
        return self

    def magnitudes(self, table: tables.Table, count: int) -> np.ndarray:
        values = tables.numbers(table, self.mag or self.flux_njy or "")
        magnitudes = values if self.mag else to_magnitudes(values)
        return np.where(self.met(table, count) & (abs(magnitudes) < FAINTEST_MAGNITUDE), magnitudes, np.nan)

    def band_names(self, table: tables.Table, count: int) -> np.ndarray:
        values = tables.identifiers(table, self.band).tolist() if self.band else [None] * count
        return np.array([None if value is None else self.bands.get(str(value), str(value)) for value in values], object)


class Host(_Table):
    """The host that an alert carries. `photometry` is a survey profile whose columns are paths."""

    bands: Annotated[list[str], Field(min_length=2)]
    photometry: dict[str, object]
    assumed_errors_mag: dict[str, Annotated[float, Field(gt=0)]] = {}
    id: FieldPath | None = None
    separation_arcsec: FieldPath | None = None
    position: Position | None = None
    z_spec: FieldPath | None = None
    rules: list[Rule] = []

    @cached_property
    def profile(self) -> Profile:
        """The profile, with a column of its own for each assumed error."""
        profile = Profile.from_dict(self.photometry, "host.photometry")
        if profile.variants or profile.vector or not all(profile.names(band)[0] for band in self.bands):
            raise InputError("host.photometry must name one field for each of host.bands, without variants or vector")
        if self.assumed_errors_mag and (profile.unit != MAGNITUDE or self.assumed_errors_mag.keys() - self.bands):
            raise InputError('host.assumed_errors_mag is for some of host.bands, with unit = "mag"')
        assumed = {band: [profile.names(band)[0][0], ASSUMED.format(band)] for band in self.assumed_errors_mag}
        return profile.updated({"columns": {**profile.columns, **assumed}})

    @cached_property
    def assumed_columns(self) -> dict[str, float]:
        return {ASSUMED.format(band): error for band, error in self.assumed_errors_mag.items()}

    @cached_property
    def photometry_paths(self) -> list[str]:
        paths = dict.fromkeys(names[0] for band in self.bands for names in self.profile.names(band) if names)
        return [path for path in paths if path not in self.assumed_columns]


class Format(_Table):
    framing: Framing
    id: FieldPath
    object_id: FieldPath | None = None
    position: Position | None = None
    brightness: Brightness | None = None
    rules: list[Rule] = []
    host: Host | None = None

    @model_validator(mode="after")
    def _leads_to_a_host(self) -> Self:
        if not (self.host.photometry_paths if self.host else self.position):
            raise ValueError("give a position, a host table, or both")
        return self


def format_file(spec: str) -> Path:
    return find_toml(spec, FOLDER, "alert format")


def load_format(spec: str) -> Format:
    return validated(Format, read_toml(format_file(spec)), f"format {spec}")
