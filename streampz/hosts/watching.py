"""Keeping a worker's host indexes current."""

import logging
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

from streampz.errors import InputError
from streampz.hosts.fetching import Origin, Unfetched
from streampz.hosts.layers import Layers
from streampz.hosts.matching import warm

log = logging.getLogger(__name__)

LOCAL_INTERVAL_S = 2.0  # A look at a local file costs nothing.


class IndexWatch:
    """`layers` are always verified. Read them once a batch: another thread replaces them.

    `failures` counts the attempts at a new index that failed, and `stale` says whether one is not being served.
    """

    def __init__(self, locations: Sequence[str], copy: bool = True, scratch: Path | None = None) -> None:
        if scratch and not scratch.is_dir():
            raise InputError(f"--hosts-scratch {scratch} is not a folder")
        self.failures = 0
        self._origins, self._copy, self._scratch = [Origin(location) for location in locations], copy, scratch
        self._closed = threading.Event()
        self._failing: set[int] = set()
        self._versions = [origin.version() for origin in self._origins]
        self._refused: dict[int, Any] = {}
        self._serve(Layers([origin.open(copy, scratch) for origin in self._origins]))

    @property
    def stale(self) -> bool:
        return bool(self._failing)

    def follow(self, interval_s: float, accept: Callable[[Layers], None]) -> None:
        """Look for new files from now on. `accept` sees each change first, and refuses it by raising."""
        if not any(origin.is_remote for origin in self._origins):
            interval_s = min(interval_s, LOCAL_INTERVAL_S)

        def watch() -> None:
            while not self._closed.wait(interval_s):
                self.look(accept)

        threading.Thread(target=watch, name="hosts", daemon=True).start()

    def look(self, accept: Callable[[Layers], None]) -> None:
        for layer, origin in enumerate(self._origins):
            version = None
            try:
                version = origin.version()
                if version == self._refused.get(layer):
                    continue
                if version != self._versions[layer]:
                    self._swap(layer, accept)
                    self._versions[layer] = version
                self._failing.discard(layer)
            except Exception as error:  # Whatever went wrong, the old index serves.
                log.warning("host index refused", extra={"hosts": str(origin), "error": str(error)})
                self.failures += 1
                self._failing.add(layer)
                if not isinstance(error, Unfetched):  # The same bytes would fail again.
                    self._refused[layer] = version

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._closed.set()

    def _swap(self, layer: int, accept: Callable[[Layers], None]) -> None:
        indexes = list(self.layers.indexes)
        indexes[layer] = self._origins[layer].open(self._copy, self._scratch)
        layers = Layers(indexes)
        if layers.digest != self.layers.digest:
            accept(layers)
            self._serve(layers)

    def _serve(self, layers: Layers) -> None:
        warm(layers)
        self.layers = layers
        log.info("serving hosts", extra={"digest": layers.digest, "hosts": list(map(str, self._origins))})
