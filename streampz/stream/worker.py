"""The worker's loop: poll, answer, deliver. After a failure it starts again from its last commit."""

import gc
import logging
import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing

from streampz._util.memory import release_freed_memory
from streampz.errors import StreampzError, TryLater
from streampz.messages.protocol import Decoder, Disconnected, Encoder, Message, Transport
from streampz.model import Model
from streampz.registry.follower import Follower
from streampz.stream.faults import Fault, Faults
from streampz.stream.monitoring.telemetry import Telemetry
from streampz.stream.responder import Responder
from streampz.stream.settings import Answers

log = logging.getLogger(__name__)

RETRY_S, MAX_RETRIES_WAITED = 1.0, 30
REPORT_INTERVAL_S = 0.25
RELEASE_INTERVAL_S = 5  # between releases of freed memory, some of which must then be faulted in again
STOP_S = 25  # for finishing a poll, once told to stop


class Worker:
    def __init__(
        self, models: Follower, decoder: Decoder, encode: Encoder | None, options: Answers, telemetry: Telemetry
    ) -> None:
        self.models, self.decoder, self.encode, self.options = models, decoder, encode, options
        self.telemetry = telemetry
        self.stopping = False
        self.last_progress = time.time()
        self._transport: Transport | None = None
        self._attempts = 0
        self._was_ready = False
        self._stop_by = math.inf
        self._next_release = 0.0
        self._faults = Faults()
        self._digest, self._failures, self._next_report = "", 0, 0.0
        telemetry.ready.set_function(self.ready)
        telemetry.progress.set_function(lambda: self.last_progress)

    def ready(self) -> bool:
        transport = self._transport
        return transport is not None and transport.healthy() and not self.stopping

    def run(self, connect: Callable[[], Transport]) -> None:
        """Serve until `stopping` is set or the input ends.

        A connection fails for good only before the first ready: what worked is worth waiting for.
        """
        self._current_model()
        while not self.stopping:
            try:
                with closing(connect()) as self._transport:
                    self._serve(self._transport)
                return
            except TryLater:
                return
            except (StreampzError, OSError) as error:
                gave_up = self.stopping and isinstance(error, Disconnected)
                if gave_up or isinstance(error, Fault) or not self._was_ready:
                    raise
                log.warning("reconnecting", extra={"error": str(error)})
                self.telemetry.reconnects.inc()
            finally:
                self._transport = None
                self.telemetry.holding({})
            gc.collect()  # the closed clients are in cycles, and hold megabytes of their last fetch
            self._back_off()

    def _back_off(self) -> None:
        """Each try at a poll that can never be committed repeats its answers, so try ever less often."""
        doublings = max(0, self._attempts - 1)
        for _ in range(min(2**doublings, MAX_RETRIES_WAITED)):
            self._wait()

    def _serve(self, transport: Transport) -> None:
        while not self.stopping and (messages := transport.poll()) is not None:
            if not self._was_ready and (messages or transport.healthy()):
                self._was_ready = True
                log.info("ready")
            model = self._current_model()
            if messages:
                self._answer(messages, model, transport)
            self.last_progress = time.time()
            if time.monotonic() >= self._next_report:
                self._next_report = time.monotonic() + REPORT_INTERVAL_S
                self.telemetry.holding(transport.lag())
            if time.monotonic() >= self._next_release:
                self._next_release = time.monotonic() + RELEASE_INTERVAL_S
                release_freed_memory()

    def _answer(self, messages: Sequence[Message], model: Model, transport: Transport) -> None:
        started = time.monotonic()
        responder = Responder(model, self.decoder, self.encode, self.options, transport, self._pause, self._faults)
        self._attempts += 1
        transport.deliver(responder.answer(messages))
        self._attempts = 0
        self.telemetry.delivered(messages, responder.tally, time.monotonic() - started)

    def _current_model(self) -> Model:
        model, failures = self.models.model, self.models.failures
        if model.digest != self._digest:
            self._digest = model.digest
            self.telemetry.serving(model)
        self.telemetry.model_failures.inc(failures - self._failures)
        self.telemetry.model_stale.set(self.models.stale)
        self._failures = failures
        return model

    def waiting(self) -> None:
        """Called while a delivery is slow. That is progress, but it may not hold up a stop."""
        self.last_progress = time.time()
        if self.stopping:
            self._stop_by = min(self._stop_by, time.monotonic() + STOP_S)
            if time.monotonic() > self._stop_by:
                raise Disconnected("stopped before a poll was committed; it will be answered again")

    def _pause(self, cause: TryLater) -> None:
        if self.stopping:
            raise cause
        log.warning("paused", extra={"error": str(cause)})
        with self.telemetry.paused.track_inprogress():
            self._wait()

    def _wait(self) -> None:
        """Waiting for others counts as progress: a restart would not bring them back."""
        self.last_progress = time.time()
        time.sleep(0 if self.stopping else RETRY_S)
