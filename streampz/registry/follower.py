"""Keeping a channel's current model ready beside a running worker."""

import logging
import threading
from collections.abc import Callable
from typing import Self

from streampz.errors import ArtifactError
from streampz.model import Model
from streampz.registry.channel import Channel, Damaged
from streampz.registry.registry import Registry
from streampz.registry.spec import Spec, load, locate
from streampz.registry.store import RegistryError

log = logging.getLogger(__name__)

Accept = Callable[[Model], bool | None]


class Follower:
    """`model` is always verified and warm. Read it once a batch: another thread replaces it.

    `failures` counts the looks at the channel that failed, and `stale` says whether the last
    one did. `accept` sees each new model before it replaces the old, and refuses it by
    raising or returning False.
    """

    def __init__(
        self,
        spec: Spec | Model,
        interval_s: float = 30,
        accept: Accept | None = None,
    ) -> None:
        self.failures, self.stale = 0, False
        self._accept = accept
        self._closed = threading.Event()
        if isinstance(spec, Model):
            self.model = spec
            return
        found = locate(spec)
        self.model = self._first(*found) if found else load(spec)
        self.model.warm()
        if found:
            arguments = *found, interval_s
            threading.Thread(target=self._watch, args=arguments, name="follower", daemon=True).start()

    def close(self) -> None:
        """Stop following.

        A look in progress is not waited for: a silent registry must not hold up a shutdown.
        """
        self._closed.set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _first(self, registry: Registry, channel: Channel) -> Model:
        """The newest sound model, which after a corrupt release is what other workers serve."""
        number = channel.last_number()
        while True:
            earlier: int | None = number - 1
            try:
                release = channel.release(number)
                earlier = release.previous
                return registry.model(release.digest)
            except (Damaged, ArtifactError) as error:
                if not earlier:
                    raise
                self._failed(channel, error)
                number = earlier

    def _watch(self, registry: Registry, channel: Channel, interval_s: float) -> None:
        while not self._closed.wait(interval_s):
            try:
                if (digest := channel.current().digest) != self.model.digest:
                    self._swap(registry.model(digest))
                self.stale = False
            # Whatever went wrong, the old model serves and the next look may succeed.
            except Exception as error:
                self._failed(channel, error)

    def _swap(self, model: Model) -> None:
        model.warm()
        if self._accept and self._accept(model) is False:
            raise RegistryError(f"this worker cannot serve model {model.digest[:12]}; roll back, or reconfigure it")
        log.info("model %s replaces %s", model.digest[:12], self.model.digest[:12])
        self.model = model

    def _failed(self, channel: Channel, error: Exception) -> None:
        log.warning("cannot follow %s, so an earlier model serves: %s", channel, error)
        self.stale = True
        self.failures += 1
