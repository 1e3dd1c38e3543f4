"""What the daemon shows of itself: its status, its history, and its Prometheus metrics."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

from controller.daemon.cards import Card, card_of, state_of
from controller.daemon.passes import Activity, PassRecord, Result
from controller.http.api import Traffic
from controller.model.public import PublicAction
from controller.reports.escaping import clipped
from controller.reports.json_plan import plan_document

_PASSES_KEPT = 20

# Counted apart, so that a platform which comes and goes cannot push the writes out of the history.
_WRITES_KEPT = 50
_OTHER_EVENTS_KEPT = 20
_CARDS_OF_AN_EVENT = 20
_NAMES_OF_AN_EVENT = 200
_DIFF_CHARACTERS = 4000
_URGENCY = ("failed", "blocked", "skipped", "pending", "done")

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
class Event:
    """A pass that wrote something, or that found something other than the pass before it did."""

    started_at: datetime
    commit: str | None
    uncommitted: bool
    result: Result
    summary: str
    wrote: bool
    note: str | None
    actions: int
    cards: tuple[Card, ...]
    others: tuple[str, ...]  # the actions for whose diffs there is no room

    def document(self) -> dict[str, Any]:
        return {
            "startedAt": self.started_at.isoformat(),
            "commit": self.commit,
            "uncommitted": self.uncommitted,
            "result": self.result,
            "summary": self.summary,
            "actionCount": self.actions,
            "actions": [{"kind": card.kind, "name": card.action.name, "state": card.state} for card in self.cards],
        }


@dataclass(frozen=True)
class Status:
    mode: str
    last: PassRecord | None = None
    last_planned: PassRecord | None = None
    last_success: datetime | None = None
    recent: tuple[PassSummary, ...] = ()
    passes: int = 0
    history: tuple[Event, ...] = ()  # newest first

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
            "history": [event.document() for event in self.history],
        }


class StatusBoard:
    def __init__(self, mode: str) -> None:
        # Replaced whole, so that a reader never sees half of a pass.
        self.status = Status(mode)
        self.activity: Activity | None = None

    def show_activity(self, activity: Activity) -> None:
        self.activity = activity

    def __call__(self, record: PassRecord) -> None:
        old = self.status
        entry = PassSummary(record.started_at, record.seconds, record.commit, record.result, record.summary)
        earlier, history = old.recent, old.history
        if old.last and not _wrote(record) and _findings(record) == _findings(old.last):
            entry, earlier = replace(entry, times=earlier[0].times + 1), earlier[1:]
        else:
            history = _bounded((_event(record), *history))
        self.status = Status(
            mode=old.mode,
            last=record,
            last_planned=record if record.plan else old.last_planned,
            last_success=old.last_success if record.result == "failed" else record.started_at,
            recent=(entry, *earlier[: _PASSES_KEPT - 1]),
            passes=old.passes + 1,
            history=history,
        )


def by_urgency(actions: Iterable[PublicAction]) -> list[PublicAction]:
    return sorted(actions, key=lambda action: _URGENCY.index(action.status))


def _wrote(record: PassRecord) -> bool:
    return bool(record.plan and record.plan.statuses()["done"])


def _findings(record: PassRecord) -> object:
    """Return what two passes share if they went alike. A failure's words are left out, as they hold request ids."""
    plan = record.plan
    found = (plan.digest, [action.status for action in plan.actions]) if plan else record.error_kind
    problems = record.error if record.error_kind != "Unavailable" else None
    return record.commit, record.version, record.uncommitted, found, problems


def _event(record: PassRecord) -> Event:
    plan = record.plan
    actions = sorted(by_urgency(plan.actions if plan else ()), key=lambda action: action.status != "done")
    shown, others = actions[:_CARDS_OF_AN_EVENT], actions[_CARDS_OF_AN_EVENT:][:_NAMES_OF_AN_EVENT]
    return Event(
        started_at=record.started_at,
        commit=record.commit,
        uncommitted=bool(record.uncommitted),
        result=record.result,
        summary=clipped(record.summary, _DIFF_CHARACTERS),
        wrote=_wrote(record),
        note=plan.note if plan else None,
        actions=len(actions),
        cards=tuple(card_of(action, record, most_characters=_DIFF_CHARACTERS) for action in shown),
        others=tuple(f"{action.name} ({state_of(action)})" for action in others),
    )


def _bounded(history: tuple[Event, ...]) -> tuple[Event, ...]:
    room = {True: _WRITES_KEPT, False: _OTHER_EVENTS_KEPT}
    kept = []
    for event in history:
        room[event.wrote] -= 1
        if room[event.wrote] >= 0:
            kept.append(event)
    return tuple(kept)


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
