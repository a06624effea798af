"""Which columns of one table make which bands, and reading them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streampz._util.ids import first_rounded
from streampz.classes import from_labels
from streampz.convention import Convention
from streampz.errors import InputError
from streampz.photometry import AB_ZERO_POINT_NJY, NJY_PER_MAGGY, Galaxies, Photometry
from streampz.profiles import legacy, tables
from streampz.profiles.conversion import ABSENT, Conversion, to_flux
from streampz.profiles.names import listed
from streampz.profiles.profile import Profile
from streampz.profiles.selection import Selection
from streampz.profiles.units import MAGNITUDE, Unit, zero_point


class BandColumns(NamedTuple):
    value: str
    error: str | None
    dust: str | None = None
    extinction: float = 0.0  # magnitudes per unit of `dust`; 0 if that is a transmission
    unit: Unit | None = None


@dataclass(frozen=True, eq=False)
class Layout:
    """A profile fitted to a table's column names. Bands absent from `found` are not observed."""

    profile: Profile
    bands: tuple[str, ...]
    found: dict[str, BandColumns]
    id: str | None
    redshift: str | None
    weight: str | None = None
    classes: str | None = None
    where: Selection | None = None
    id_parts: tuple[str, ...] = ()  # the columns that make `id`, if it is no column itself
    other_dust: tuple[str, ...] = ()  # columns with a name for dust, whether or not the profile knows it
    without_errors: tuple[str, ...] = ()  # bands that were not taken for that reason
    may_be_logarithmic: bool = False  # the names are SDSS's, but another survey might use them too

    @cached_property
    def convention(self) -> Convention:
        profile = self.profile
        dereddened = profile.dereddened or any(columns.dust for columns in self.found.values())
        known = dereddened or profile.extinction or profile.transmission or profile.ebv
        name = profile.name if profile.is_built_in else None  # A user's is named by where its file lies.
        return Convention(name, profile.kind, dereddened if known else None)

    @cached_property
    def photometry_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for band in self.found.values() for name in band[:3] if name))

    def selected(self, table: tables.Table) -> np.ndarray | None:
        """Which rows meet the condition, if there is one."""
        return self.where.rows(table) if self.where else None

    def read(self, table: tables.Table, first_row: int = 0, selected: np.ndarray | None = None) -> Galaxies:
        """Convert a table, or its `selected` rows. Without an id column, all are numbered from `first_row`."""
        values = tables.stack(table, self.photometry_columns, len(self.profile.vector))
        rows = values.shape[1]
        ids = self._ids(table, self.id, rows) if self.id else np.arange(first_row, first_row + rows)
        z_spec, weight = _numbers(table, self.redshift, rows), _numbers(table, self.weight, rows)
        photometry = Photometry(self.bands, *to_flux(values, *self._rules))
        galaxies = Galaxies(ids, photometry, z_spec, weight, self.convention, _classes(table, self.classes, rows))
        if selected is not None:
            tables.same_length("of --where", len(selected), rows)
            galaxies = galaxies[selected]
        self._check_weights(galaxies)
        return galaxies

    def _ids(self, table: tables.Table, name: str, rows: int) -> np.ndarray:
        if self.id_parts:
            ids = legacy.packed_ids(*tables.stack(table, self.id_parts))
        else:
            ids = tables.identifiers(table, name)
        tables.same_length(name, len(ids), rows)
        if ids.dtype == object and (rounded := first_rounded(ids)):
            raise InputError(tables.lost_digits(rounded, name))
        return ids

    def _check_weights(self, galaxies: Galaxies) -> None:
        if (weight := galaxies.weight) is None:
            return
        if len(bad := np.flatnonzero(~np.isfinite(weight) | (weight < 0))):
            raise InputError(
                f"column {self.weight} gives galaxy {galaxies.ids[bad[0]]} the weight {weight[bad[0]]:g}; weights must "
                f"be finite and not negative, so correct it, or leave it out with --where '{self.weight} >= 0'"
            )

    def describe(self) -> str:
        """The mapping, for the user to check."""
        made_from = f", made from {listed(self.id_parts)}" if self.id_parts else ""
        lines = [f"profile {self.profile.name}", f"id: {self.id or 'row number'}{made_from}"]
        lines += [f"{band}: {self._describe(band) if band in self.found else 'not observed'}" for band in self.bands]
        lines += [f"{band}: not taken, as it has no errors" for band in self.without_errors if band != self.redshift]
        if self.other_dust and not self.convention.dereddened:
            lines.append(f"dust: not corrected; {listed(self.other_dust, 3)} is not used")
        others = {"redshift": self.redshift, "weight": self.weight, "class": self.classes}
        others["where"] = self.where.text if self.where else None
        return "\n  ".join(lines + [f"{role}: {name}" for role, name in others.items() if name])

    def _describe(self, band: str) -> str:
        columns = self.found[band]
        spread = f"{'inverse variance' if self.profile.ivar else 'error'} {columns.error or 'unknown'}"
        unit = columns.unit if isinstance(columns.unit, str) else f"flux at zero point {columns.unit:g}"
        scale = "asinh " if self.softening(band) else ""
        dust = f", dereddened by {columns.dust}" if columns.dust else ""
        return f"{columns.value}, {spread} ({scale}{unit}{', already dereddened' if self.profile.dereddened else dust})"

    def softening(self, band: str) -> float:
        """The b of a band's asinh magnitudes, in maggies; 0 for any other values."""
        if self.found[band].unit != MAGNITUDE:
            return 0.0
        return self.profile.softening.get(band, self.profile.softening.get(band.lower(), 0.0))

    def row(self, band: str, column: str | None) -> int:
        """Where a band's column is in the stack of `photometry_columns`."""
        if column is None:
            return ABSENT
        index, vector = self.photometry_columns.index(column), self.profile.vector
        return index * len(vector) + vector.index(self.profile.bands.get(band, band)) if vector else index

    @cached_property
    def _rules(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rules = [self._rule(band) if band in self.found else Conversion() for band in self.bands]
        sentinels = self.profile.not_detected, self.profile.not_observed
        table = np.array(rules, float).reshape(-1, len(Conversion._fields))
        return table, np.array(sentinels[0], float), np.array(sentinels[1], float)

    def _rule(self, band: str) -> Conversion:
        profile, columns = self.profile, self.found[band]
        own_zero_point = zero_point(columns.unit or 0.0)
        shift = 0.0 if own_zero_point is None else AB_ZERO_POINT_NJY - own_zero_point
        return Conversion(
            value=self.row(band, columns.value),
            error=self.row(band, columns.error),
            dust=self.row(band, columns.dust),
            is_magnitude=columns.unit == MAGNITUDE,
            is_ivar=bool(profile.ivar and columns.error),
            is_dereddened=profile.dereddened,
            scale=10 ** (0.4 * (shift - profile.offsets.get(band, 0))),
            extinction=columns.extinction,
            softening_njy=NJY_PER_MAGGY * self.softening(band),
        )


def _numbers(table: tables.Table, name: str | None, rows: int) -> np.ndarray | None:
    """A copy of a column, if there is one."""
    if name is None:
        return None
    values = np.array(tables.numbers(table, name))
    tables.same_length(name, len(values), rows)
    return values


def _classes(table: tables.Table, name: str | None, rows: int) -> np.ndarray | None:
    if name is None:
        return None
    labels, _ = tables.comparable(table, name)
    tables.same_length(name, len(labels), rows)
    return from_labels(labels)
