"""Prometheus metrics."""

from collections.abc import Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

from controller.daemon.passes import PassRecord, Result
from controller.targets.http import Traffic

_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 180, 600)


class Metrics:
    def __init__(self, traffic: Traffic) -> None:
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(_Requests(traffic))
        self._last_success = Gauge(
            "toolsync_last_success_timestamp_seconds", "When a pass last ended without a failure.", registry=registry
        )
        self._drifted = Gauge("toolsync_drifted", "Tools, agents and secrets that still differ.", registry=registry)
        self._blocked = Gauge("toolsync_blocked", "Actions that a guard holds.", registry=registry)
        self._passes = Counter("toolsync_passes", "Passes.", ["result"], registry=registry)
        self._actions = Counter("toolsync_actions", "Actions tried.", ["kind", "action", "result"], registry=registry)
        self._duration = Histogram("toolsync_pass_duration_seconds", "Pass time.", buckets=_SECONDS, registry=registry)
        # A series that first appears at 1 shows no increase to alert on.
        for result in get_args(Result):
            self._passes.labels(result)

    def __call__(self, record: PassRecord) -> None:
        self._passes.labels(record.result).inc()
        self._duration.observe(record.seconds)
        if record.result != "failed":
            self._last_success.set_to_current_time()
        if record.plan:
            statuses = record.plan.statuses()
            self._drifted.set(len(record.plan.actions) - statuses["done"])
            self._blocked.set(statuses["blocked"])
            for action in record.plan.actions:
                if action.status != "pending":
                    self._actions.labels(action.kind, action.verb, action.status).inc()

    def text(self) -> bytes:
        return generate_latest(self._registry)


class _Requests(Collector):
    def __init__(self, traffic: Traffic) -> None:
        self._traffic = traffic

    def collect(self) -> Iterator[CounterMetricFamily]:
        counts = dict(self._traffic.by_status)
        requests = CounterMetricFamily("toolsync_requests", "Requests; status 0 got no answer.", labels=["status"])
        for status, number in sorted(counts.items()):
            requests.add_metric([str(status)], number)
        yield requests
        yield CounterMetricFamily("toolsync_rate_limited", "Requests answered with 429.", value=counts.get(429, 0))
