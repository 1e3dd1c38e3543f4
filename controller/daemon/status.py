"""What the daemon shows of itself: its status, its history, and its Prometheus metrics."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import islice
from typing import Any, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

from controller.daemon.history import MOST_DEPLOYS, Event, Outline, deploys, event_of, finds, outlines
from controller.daemon.passes import Activity, PassRecord, Result
from controller.http.api import Traffic
from controller.model.frozen import frozen
from controller.model.views import Deployment
from controller.reconcile.record import entries
from controller.reconcile.workspace import Workspace
from controller.reports.json_plan import plan_document

_PASSES_KEPT = 20
_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 180, 600)


@frozen()
class PassSummary:
    started_at: datetime
    seconds: float
    commit: str | None
    result: Result
    summary: str
    found: Deployment  # what the first of them found, without the values
    times: int = 1  # passes in a row that went alike


@frozen()
class Status:
    mode: str
    last: PassRecord | None = None
    last_planned: PassRecord | None = None
    last_success: datetime | None = None
    recent: tuple[PassSummary, ...] = ()
    passes: int = 0
    since: datetime | None = None  # when the verdict became what it is
    maybe_longer: bool = False  # the first pass found it so, and nobody watched before that
    settled: PassRecord | None = None  # the last pass that left no difference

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
            "uncommitted": list(self.last.uncommitted) if self.last else [],
            "suspended": bool(self.last and self.last.suspended),
            "since": self.since.isoformat() if self.since else None,
            "maybeLonger": self.maybe_longer,
        }


class StatusBoard:
    def __init__(self, mode: str, workspace: Workspace, environment: str | None = None) -> None:
        # Replaced whole, so that a reader never sees half of a pass.
        self.status = Status(mode)
        self.activity: Activity | None = None
        self._workspace, self._environment = workspace, environment

    def show_activity(self, activity: Activity) -> None:
        self.activity = activity

    def __call__(self, record: PassRecord) -> None:
        old, plan = self.status, record.plan
        self._environment = plan.environment if plan else self._environment
        actions = tuple(replace(each, changes=()) for each in (plan.actions if plan else ()))
        found = Deployment(record.started_at, "", actions, record.commit, uncommitted=bool(record.uncommitted))
        entry = PassSummary(record.started_at, record.seconds, record.commit, record.result, record.summary, found)
        earlier = old.recent
        if old.last and not _wrote(record) and _findings(record) == _findings(old.last):
            entry, earlier = replace(entry, found=earlier[0].found, times=earlier[0].times + 1), earlier[1:]
        holds = old.last and record.result != "applied" and _verdict(record) == _verdict(old.last)
        self.status = Status(
            mode=old.mode,
            last=record,
            last_planned=record if record.plan else old.last_planned,
            last_success=old.last_success if record.result == "failed" else record.started_at,
            recent=(entry, *earlier[: _PASSES_KEPT - 1]),
            passes=old.passes + 1,
            since=old.since if holds else record.started_at,
            maybe_longer=old.maybe_longer if holds else not old.last and record.result != "applied",
            settled=record if record.result in ("in_sync", "applied") else old.settled,
        )

    def record(self) -> list[Outline]:
        """Return the environment's deploys, newest first, without that of a pass which is under way."""
        found, activity = entries(self._workspace, self._environment), self.activity
        # Until a pass has read the project, only a record of one environment is sure to be this one's.
        if len({entry.path.parent for entry in found}) > 1:
            return []
        began = activity.at if activity and activity.running else None
        return [each for each in outlines(found) if not began or each.deployment.time < began]

    def history(self, record: Sequence[Outline], wanted: str = "") -> tuple[list[Event], int, int]:
        """Return the newest rows that a filter finds, how many it finds, and how many there are."""

        def is_recorded(each: PassSummary) -> bool:
            return any(
                0 <= (other.deployment.time - each.started_at).total_seconds() <= each.seconds for other in record
            )

        passes = [each for each in self.status.recent if each.result != "in_sync" and not is_recorded(each)]
        events = [
            event_of(each.found, each.result, each.summary, wanted) for each in passes if finds(wanted, each.found)
        ]
        found = len(events) + sum(wanted in each.words for each in record)
        events += islice(deploys(record, wanted), MOST_DEPLOYS)
        return sorted(events, key=lambda each: each.deployment.time, reverse=True), found, len(passes) + len(record)

    def live(self, record: Sequence[Outline]) -> Deployment | None:
        """Return the last commit that is known to have been wholly live, and when. Its subject may be missing."""
        deployed, settled = next((each.deployment for each in record if each.is_whole), None), self.status.settled
        if settled is None or (deployed and deployed.time >= settled.started_at):
            return deployed
        subject = next((each.deployment.subject for each in record if each.deployment.commit == settled.commit), None)
        return Deployment(settled.started_at, "", (), settled.commit, subject, uncommitted=bool(settled.uncommitted))

    def document(self) -> dict[str, Any]:
        record = self.record()
        live, history = self.live(record), [event.document() for event in self.history(record)[0]]
        return {**self.status.document(), "liveCommit": live and live.commit, "history": history}


def _verdict(record: PassRecord) -> object:
    return record.result.replace("applied", "in_sync"), record.error_kind, bool(record.uncommitted)


def _wrote(record: PassRecord) -> bool:
    return bool(record.plan and record.plan.statuses()["done"])


def _findings(record: PassRecord) -> object:
    """Return what two passes share if they went alike. A failure's words are left out, as they hold request ids."""
    plan = record.plan
    found = (plan.digest, [action.status for action in plan.actions]) if plan else record.error_kind
    problems = record.error if record.error_kind != "Unavailable" else None
    return record.commit, record.version, record.uncommitted, found, problems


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
