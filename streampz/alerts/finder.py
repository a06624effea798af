"""From the fields of alerts to their hosts. Streams, files and tables in memory all come through here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from streampz import hosts
from streampz.alerts.carried import carried_hosts, nullable_ids
from streampz.alerts.format import Format
from streampz.avro.records import Paths
from streampz.errors import InputError
from streampz.estimates import Estimates
from streampz.flags import Flag
from streampz.hosts.estimating import estimate_hosts
from streampz.hosts.matches import FASTEST_STAR
from streampz.hosts.twins import SAME_PLACE_ARCSEC
from streampz.messages.protocol import Rows
from streampz.profiles import tables

if TYPE_CHECKING:
    from streampz.model import Model

WITHOUT_HOST = Flag.ASTEROID | Flag.STAR | Flag.NO_HOST | Flag.BAD_INPUT
OF_A_HOST = Flag.AMBIGUOUS_HOST | Flag.NUCLEAR
MAX_ID_CHARACTERS = 255


@dataclass(frozen=True, kw_only=True)
class AlertRows(Rows):
    """`photometry` is each alert's best host's."""

    matches: hosts.Matches

    @classmethod
    def of(cls, ids: np.ndarray, matches: hosts.Matches, described: dict[str, np.ndarray]) -> "AlertRows":
        return cls(ids, matches.photometry, matches.flags, matches.columns() | described, matches=matches)

    def predict(self, model: "Model", combine: str | None, threads: int, rows: slice = slice(None)) -> Estimates:
        return estimate_hosts(model, self.matches[rows], self.extra["alert_mag"][rows], combine, threads)


class HostFinder:
    """Takes the host from `layers` if there are any, and otherwise from the alert. `paths` starts with the id's.

    A worker replaces `layers` between batches.
    """

    def __init__(self, format: Format, layers: hosts.Layers | None = None, keep: Sequence[str] = ()) -> None:
        self.format, self.layers = format, layers
        self._rules = list(format.rules)
        ids, self._position = [format.id], format.position.paths if format.position else []
        optional_ids: list[str | None] = [format.object_id]
        optional_numbers: list[str | None] = [*self._position]
        if layers is not None:
            if format.position is None:
                raise InputError("--hosts matches by position, but this format has none; add a position to it")
            numbers = [*self._position]
        elif host := format.host:
            self._rules += host.rules
            ids += [host.id] if host.id else []
            numbers = host.photometry_paths + ([host.separation_arcsec] if host.separation_arcsec else [])
            optional_numbers += [host.z_spec, *(host.position.paths if host.position else ())]
        else:
            raise InputError("these alerts carry no host photometry; give --hosts an index from `streampz hosts build`")
        numbers += [path for rule in self._rules for path in rule.paths(of_text=False)]
        texts, optional_texts = [path for rule in self._rules for path in rule.paths(of_text=True)], []
        if brightness := format.brightness:
            optional_ids += [brightness.band]
            optional_numbers += [brightness.mag, brightness.flux_njy, *brightness.paths(of_text=False)]
            optional_texts += brightness.paths(of_text=True)
        self.paths = Paths([*ids, *numbers, *texts, *keep], [*optional_ids, *optional_numbers, *optional_texts])
        self._ids = self._places(*ids, *optional_ids)
        self._numbers, self._texts = self._places(*numbers, *optional_numbers), self._places(*texts, *optional_texts)
        self._position_places = self._places(*self._position)

    def check(self, values: Sequence[Any]) -> None:
        """Refuse one alert whose values, in the order of `paths`, are of the wrong kind."""
        for place in self._ids:
            if not (_is_id(values[place]) or values[place] is None):
                raise InputError(
                    f"{self.paths[place]} must be a 64-bit integer or a short text, not {values[place]!r:.40}"
                )
        for places, types, kind in (self._numbers, (float, int), "a number"), (self._texts, (str,), "text"):
            for place in places:
                if type(values[place]) not in types and values[place] is not None:
                    raise InputError(f"{self.paths[place]} must be {kind}, not {values[place]!r:.40}")

    def misplaced(self, values: Sequence[Any]) -> bool:
        """Whether one alert is to be matched by a position that is not on the sky."""
        if self.layers is None:
            return False
        ra, dec = (values[place] for place in self._position_places)
        return ra is None or dec is None or not hosts.on_sky(ra, dec)

    def rows(self, table: dict[str, Any], bands: tuple[str, ...], optional: Sequence[str] = ()) -> AlertRows:
        """`table` has a list or an array for each of `paths`."""
        ids, layers, host = tables.identifiers(table, self.format.id), self.layers, self.format.host
        described = self._described(table, len(ids))
        if layers is not None:
            layers.require(bands, optional)
            matches = hosts.match(layers, described["alert_ra"], described["alert_dec"], bands)
        else:
            assert host
            if set(bands) - set(optional) - set(host.bands):
                raise InputError(
                    f"the model needs bands {','.join(bands)}, but the alert format has {','.join(host.bands)}; "
                    "train a model on those bands"
                )
            matches = carried_hosts(host, table, len(ids), bands)
        self._apply_rules(table, matches)
        return AlertRows.of(ids, matches, described)

    def _places(self, *paths: str | None) -> list[int]:
        return [self.paths.index(path) for path in dict.fromkeys(paths) if path]

    def _described(self, table: dict[str, Any], count: int) -> dict[str, np.ndarray]:
        """The result fields that repeat the alert's own."""
        position, brightness, unknown = self.format.position, self.format.brightness, np.full(count, np.nan)
        ra, dec = position.read(table) if position else (unknown, unknown)
        return {
            "alert_object_id": nullable_ids(table, self.format.object_id, count),
            "alert_ra": ra,
            "alert_dec": dec,
            "alert_band": brightness.band_names(table, count) if brightness else np.full(count, None),
            "alert_mag": (brightness.magnitudes(table, count) if brightness else unknown).astype(np.float32),
        }

    def _apply_rules(self, table: dict[str, Any], matches: hosts.Matches) -> None:
        count = len(matches.flags)
        flags, reasons = np.zeros(count, int), WITHOUT_HOST.value | Flag.OUTSIDE_FOOTPRINT.value
        # What an alert calls a star is a quasar or a galaxy's nucleus, if a redshift is known at that place.
        best = matches.hosts[:, 0]
        refuted = ((best["z_spec"] > FASTEST_STAR) & (best["separation_arcsec"] <= SAME_PLACE_ARCSEC)) * Flag.STAR.value
        for bits in [
            *(rule.met(table, count) * Flag[rule.flag].value & ~refuted for rule in self._rules),
            matches.flags,
        ]:
            # An alert keeps the first reason that it has no host.
            flags |= np.where(flags & reasons, bits & ~reasons, bits)
        hostless = flags & WITHOUT_HOST.value > 0
        matches.flags[:] = np.where(hostless, flags & ~OF_A_HOST.value, flags)
        matches.p_unseen[flags & (Flag.ASTEROID | Flag.STAR).value > 0] = np.nan
        matches.clear(hostless)


def by_path(paths: Sequence[str], alerts: Sequence[Sequence[Any]]) -> dict[str, Any]:
    """Each alert's values, as a list for each path."""
    return {path: [values[n] for values in alerts] for n, path in enumerate(paths)}


def _is_id(value: object) -> bool:
    if type(value) is str:
        return len(value) <= MAX_ID_CHARACTERS and value.isprintable()
    return type(value) is int and -(2**63) <= value < 2**64
