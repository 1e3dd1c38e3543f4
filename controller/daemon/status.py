"""What the daemon shows of itself: its status, the rows of its page, and its Prometheus metrics."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from typing import Any, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

from controller.daemon.passes import PassRecord, Result
from controller.http.api import Traffic
from controller.model.public import Holding, PublicAction
from controller.reports.diffs import diff_lines
from controller.reports.escaping import clipped
from controller.reports.json_plan import plan_document
from controller.reports.phrases import PAST

_PASSES_KEPT = 20

_MOST_DIFF_LINES = 60
_URGENCY = ("failed", "blocked", "skipped", "pending", "done", "in_sync")

_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 180, 600)


@dataclass(frozen=True)
class PassSummary:
    started_at: datetime
    seconds: float
    commit: str | None
    result: Result
    summary: str
    times: int = 1  # passes in a row that went alike


@dataclass(frozen=True)
class Status:
    mode: str
    last: PassRecord | None = None
    last_planned: PassRecord | None = None
    last_success: datetime | None = None
    recent: tuple[PassSummary, ...] = ()
    passes: int = 0

    def document(self) -> dict[str, Any]:
        plan = self.last_planned.plan if self.last_planned else None
        return {
            "version": 1,
            "mode": self.mode,
            "environment": plan.environment if plan else None,
            "commit": self.last.commit if self.last else None,
            "result": self.last.result if self.last else None,
            "error": self.last.error if self.last else None,
            "passes": self.passes,
            "lastPassAt": self.last.started_at.isoformat() if self.last else None,
            "lastSuccessAt": self.last_success.isoformat() if self.last_success else None,
            "plan": plan_document(plan) if plan else None,
            "recent": [
                {
                    "startedAt": each.started_at.isoformat(),
                    "seconds": round(each.seconds, 3),
                    "commit": each.commit,
                    "result": each.result,
                    "summary": each.summary,
                    "times": each.times,
                }
                for each in self.recent
            ],
        }


class StatusBoard:
    def __init__(self, mode: str) -> None:
        # Replaced whole, so that a reader never sees half of a pass.
        self.status = Status(mode)

    def __call__(self, record: PassRecord) -> None:
        old = self.status
        entry = PassSummary(record.started_at, record.seconds, record.commit, record.result, record.summary)
        earlier = old.recent
        if (
            earlier
            and record.result != "applied"
            and (earlier[0].commit, earlier[0].summary) == (entry.commit, entry.summary)
        ):
            entry, earlier = replace(entry, times=earlier[0].times + 1), earlier[1:]
        self.status = Status(
            mode=old.mode,
            last=record,
            last_planned=record if record.plan else old.last_planned,
            last_success=old.last_success if record.result == "failed" else record.started_at,
            recent=(entry, *earlier[: _PASSES_KEPT - 1]),
            passes=old.passes + 1,
        )


@dataclass(frozen=True)
class Row:
    holding: Holding
    status: str = "in_sync"
    state: str = "in sync"
    reason: str | None = None
    diff: tuple[str, ...] = ()


def rows_of(record: PassRecord | None, kind: str) -> list[Row]:
    """Return the status page's rows for one kind of object, with those that need attention first."""
    if record is None or record.plan is None:
        return []
    actions = defaultdict(list)
    for action in record.plan.actions:
        actions[action.kind, action.name].append(action)
    rows: list[Row] = []
    for holding in record.inventory:
        if holding.kind == kind:
            rows += [_row(holding, action) for action in actions.pop((holding.kind, holding.name), ())] or [
                Row(holding)
            ]
    return sorted(rows, key=lambda row: _URGENCY.index(row.status))


def _row(holding: Holding, action: PublicAction) -> Row:
    states = {"done": PAST[action.action], "pending": f"to {action.action}"}
    lines = [clipped(line, 400) for line in islice(diff_lines(action), _MOST_DIFF_LINES + 1)]
    lines[_MOST_DIFF_LINES:] = ["# cut; /status has the rest"] if len(lines) > _MOST_DIFF_LINES else []
    state = states.get(action.status, f"{action.action} {action.status}")
    return Row(holding, action.status, state, action.reason, tuple(lines))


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
                    self._actions.labels(action.kind, action.action, action.status).inc()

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
