"""`streampz serve`: the worker with its model, connections, probes and signals."""

import gc
import logging
import time
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING

from streampz import registry
from streampz._util.memory import keep_freed_memory
from streampz.errors import InputError
from streampz.messages.encodings import ENCODERS
from streampz.messages.native import KeepingDecoder, NativeDecoder
from streampz.messages.protocol import Decoder
from streampz.model import Model
from streampz.stream.kafka.connector import Connector
from streampz.stream.kafka.transport import ALERT_FETCH_BYTES, FETCH_BYTES
from streampz.stream.monitoring import logs
from streampz.stream.monitoring.hosts import HostMetrics
from streampz.stream.monitoring.inputs import InputMetrics
from streampz.stream.monitoring.probes import serve_probes
from streampz.stream.monitoring.telemetry import Telemetry
from streampz.stream.settings import Alerts, Answers, Cluster, Lookups, Route, Service
from streampz.stream.signals import on_stop
from streampz.stream.worker import Worker

if TYPE_CHECKING:
    from streampz.hosts import Layers
    from streampz.hosts.watching import IndexWatch

log = logging.getLogger(__name__)


def serve(
    service: Service, source: Cluster, sink: Cluster, route: Route, answers: Answers, alerts: Alerts, lookups: Lookups
) -> None:
    logs.configure(service.log_level)
    connector = Connector(source, sink, route, ALERT_FETCH_BYTES if alerts.format else FETCH_BYTES)
    telemetry = Telemetry()
    telemetry.registry.register(InputMetrics(connector.history.backlog, connector.history.continuity))
    telemetry.registry.register(hosts := HostMetrics())
    worker: Worker | None = None

    def stop() -> None:
        if worker is None:
            raise SystemExit(0)
        worker.stopping = True

    def accept(candidate: Model) -> None:
        if worker is None or candidate.bands != worker.models.model.bands:
            raise InputError(f"model {candidate.digest[:12]} has other bands; restart the workers to serve it")
        _rehearse(candidate, worker.decoder, answers)

    on_stop(stop)
    with ExitStack() as stack:
        if service.http_port is not None:
            checks = {
                "/healthz": lambda: worker is None or time.time() - worker.last_progress < route.poll_interval,
                "/readyz": lambda: worker is not None and worker.ready(),
            }
            stack.enter_context(serve_probes(service.http_host, service.http_port, telemetry.registry, checks))
        models = stack.enter_context(registry.Follower(service.model, service.model_interval, accept))
        hosts.watch = _watch_hosts(alerts, lookups)
        decoder = _decoder(models.model, answers, alerts, lookups, hosts.watch)
        _rehearse(models.model, decoder, answers)
        worker = Worker(models, decoder, ENCODERS.get(answers.result_format), answers, telemetry)
        if hosts.watch:
            _follow_hosts(stack.enter_context(hosts.watch), worker, service.model_interval)
        keep_freed_memory()
        gc.freeze()  # or every full collection would walk all of numba's objects
        stack.callback(connector.close)
        worker.run(partial(connector.open, worker.waiting))
    log.info("stopped")


def _rehearse(model: Model, decoder: Decoder, answers: Answers) -> None:
    """Fail now, rather than on every message, if this model does not suit the options."""
    if answers.combine not in (None, *model.combinations):
        raise InputError(
            f"model {model.digest[:12]} has no {answers.combine}; --combine takes {', '.join(model.combinations)}"
        )
    decoder.gather([], model)


def _follow_hosts(watch: "IndexWatch", worker: Worker, interval_s: float) -> None:
    def accept(layers: "Layers") -> None:
        model = worker.models.model
        layers.require(model.bands, model.optional_bands)
        for convention in layers.conventions(model.bands):
            model.check(convention)

    accept(watch.layers)
    watch.follow(interval_s, accept)


def _watch_hosts(alerts: Alerts, lookups: Lookups) -> "IndexWatch | None":
    of_alerts = alerts.framing, alerts.schema, lookups.schema_registry, lookups.hosts, lookups.schema_wait is not None
    if not alerts.format and any(of_alerts):
        raise InputError("--framing, --hosts and the --schema options describe alerts, and need a --format")
    if not lookups.hosts:
        return None
    from streampz.hosts.watching import IndexWatch

    return IndexWatch(lookups.hosts, lookups.hosts_copy, lookups.hosts_scratch)


def _decoder(model: Model, answers: Answers, alerts: Alerts, lookups: Lookups, watch: "IndexWatch | None") -> Decoder:
    if not alerts.format:
        native = NativeDecoder(model.bands, answers.profile, answers.max_batch)
        return KeepingDecoder(native, answers.kept) if answers.kept else native
    if answers.profile:
        raise InputError("--profile is for native messages; an alert --format names its own columns")
    from streampz.alerts import AlertDecoder

    return AlertDecoder(
        **asdict(alerts),
        schema_registry=lookups.schema_registry,
        schema_wait=lookups.schema_wait,
        hosts=watch,
        keep=answers.kept,
    )
