"""Alerts as a message format of the worker."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from streampz.alerts.finder import HostFinder, by_path
from streampz.alerts.format import load_format
from streampz.alerts.framings import likely_framing, unpacker
from streampz.errors import InputError
from streampz.hosts.watching import IndexWatch
from streampz.messages import kept
from streampz.messages.protocol import BadMessage, Message, Rows

if TYPE_CHECKING:
    from streampz.model import Model


class AlertDecoder:
    """One galaxy a message: the alert's host. The arguments are `serve`'s options of the same names."""

    has_doubles = True

    def __init__(
        self,
        format: str,
        *,
        framing: str | None = None,
        schema: str | None = None,
        schema_registry: str | None = None,
        schema_wait: float | None = None,
        hosts: IndexWatch | str | None = None,
        keep: Sequence[str] = (),
    ) -> None:
        self._hosts, self._keep = IndexWatch([hosts]) if isinstance(hosts, str) else hosts, keep
        self._finder = HostFinder(load_format(format), self._hosts.layers if self._hosts else None, keep)
        self._kept_places = [self._finder.paths.index(path) for path in keep]
        self._framing = framing or self._finder.format.framing
        self._unpack = unpacker(self._framing, self._finder.paths, schema, schema_registry, schema_wait)
        self.keeps_key = self._framing != "key"

    def decode(self, message: Message) -> list[Any]:
        value = message.value or b""
        try:
            values = self._unpack(value, message.key)
            self._finder.check(values)
            if values[0] is None:
                raise InputError(f"the alert has no id at {self._finder.format.id}")
            if self._finder.misplaced(values):
                raise InputError("the alert's position is null, or not in degrees on the sky")
        except InputError as error:
            likely = likely_framing(value, message.key)
            advice = "" if likely in (None, self._framing) else f"; it looks like --framing {likely}"
            raise BadMessage(f"with --framing {self._framing}: {error}{advice}") from None
        return values + [kept.checked(self._finder.paths[place], values[place]) for place in self._kept_places]

    def gather(self, decoded: Sequence[list[Any]], model: Model) -> Rows:
        if self._hosts:
            self._finder.layers = self._hosts.layers
        paths = self._finder.paths
        rows = self._finder.rows(by_path(paths, decoded), model.bands, model.optional_bands)
        if self._keep:
            rows.extra.update(kept.columns(self._keep, [values[len(paths) :] for values in decoded], model.bands))
        return rows
