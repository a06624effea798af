"""Metrics of the host indexes, which are read when they are scraped."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

if TYPE_CHECKING:
    from streampz.hosts.watching import IndexWatch


@dataclass(eq=False)
class HostMetrics(Collector):
    watch: "IndexWatch | None" = None

    def collect(self) -> list[Metric]:
        watch, gauge, counter = self.watch, GaugeMetricFamily, CounterMetricFamily
        served = gauge("streampz_host_index_info", "The host indexes being served.", labels=["digest", "layer"])
        for layer, index in enumerate(watch.layers.indexes if watch else ()):
            served.add_metric([index.digest, str(layer)], 1)
        stale, failures = (watch.stale, watch.failures) if watch else (False, 0)
        return [
            served,
            gauge("streampz_host_index_stale", "1 while a host index cannot be fetched or is refused.", stale),
            counter("streampz_host_index_failures", "Failed attempts to take up a new host index.", failures),
        ]
