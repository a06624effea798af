"""Opening a worker's transport, at the start and after each failure."""

import uuid
from collections.abc import Callable
from contextlib import ExitStack, closing

from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor

from streampz.stream.kafka.cluster import connect
from streampz.stream.kafka.internals.consumer import ResumingConsumer
from streampz.stream.kafka.link import Link
from streampz.stream.kafka.publisher import Publisher
from streampz.stream.kafka.transport import FETCH_BYTES, History, KafkaTransport, reader_config
from streampz.stream.settings import Cluster, Route

LEAVE_GROUP_MS = 3000


class Connector:
    def __init__(self, source: Cluster, sink: Cluster, route: Route, fetch_bytes: int = FETCH_BYTES) -> None:
        route.check_clusters(source, sink)
        self.source, self.sink, self.route = source, sink, route
        self.history = History(source, route, fetch_bytes)
        self._reader_config = reader_config(fetch_bytes)
        # One id for the life of the process, so that reconnecting aborts its unfinished transaction.
        self._transactional_id = f"{route.consumer_group}.{uuid.uuid4()}"
        self._opened = False

    def open(self, waiting: Callable[[], None]) -> KafkaTransport:
        """The transport calls `waiting` often while a delivery is slow."""
        route = self.route
        with ExitStack() as stack:
            source, sink = self._links(stack)
            if not self._opened:  # one input that is deleted later must not hold up the others
                source.require(route.inputs, "read")
            consumer = self._consumer()
            stack.callback(consumer.close, autocommit=False, timeout_ms=LEAVE_GROUP_MS)

            def staying() -> None:
                consumer.stay_in_group()
                waiting()

            publisher = stack.enter_context(closing(self._publisher(sink, staying)))
            if route.exactly_once:
                publisher.start_transactions()
            consumer.subscribe(route.inputs, route.pattern)
            if not self._opened:
                self._opened = True
                self.history.backlog.start()
            parts = consumer, publisher, source, sink
            return KafkaTransport(route, self.history, *parts, stack.pop_all())

    def _links(self, stack: ExitStack) -> tuple[Link, Link]:
        source = sink = stack.enter_context(closing(Link(self.source)))
        if self.sink != self.source:
            sink = stack.enter_context(closing(Link(self.sink)))
        if sink is source or source.same_cluster(sink):
            self.route.refuse_loop()
        return source, sink

    def _consumer(self) -> ResumingConsumer:
        route = self.route
        return connect(
            ResumingConsumer,
            self.source,
            group_id=route.consumer_group,
            partition_assignment_strategy=[CooperativeStickyAssignor],
            session_timeout_ms=int(route.session_timeout * 1000),
            heartbeat_interval_ms=int(min(1, route.session_timeout / 3) * 1000),
            max_poll_interval_ms=int(route.poll_interval * 1000),
            **self._reader_config,
        )

    def _publisher(self, sink: Link, waiting: Callable[[], None]) -> Publisher:
        route = self.route
        return Publisher(
            sink,
            [route.output, route.letters],
            route.compression,
            self._transactional_id if route.exactly_once else None,
            self.history.experience,
            waiting,
        )

    def close(self) -> None:
        self.history.backlog.close()
