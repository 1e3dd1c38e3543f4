"""Tells people about passes, through the log and a Slack-compatible webhook. Each event is told once."""

import html
import json
import logging
from collections import deque
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from controller.daemon.passes import PassRecord
from controller.http.wire import Wire, checked_address
from controller.model.errors import Deferred, ToolsyncError, some
from controller.model.frozen import frozen
from controller.model.public import PublicAction, PublicPlan
from controller.reports.escaping import safe_line
from controller.reports.phrases import PAST
from controller.reports.remote_runs import runs_summary

log = logging.getLogger("toolsync")
_LEVELS = {"failed": logging.ERROR, "blocked": logging.WARNING, "skipped": logging.WARNING, "drifted": logging.WARNING}

_REVERTS_THAT_MEAN_A_FIGHT = 3
_FIGHT_WINDOW = timedelta(hours=1)
_MOST_LINES = 15

_MOST_WAITING = 20


class Logbook:
    def __init__(self) -> None:
        self._last: object = None

    def __call__(self, record: PassRecord) -> None:
        state = (
            record.commit,
            record.result,
            record.error or (record.plan and (record.plan.digest, record.plan.warnings)),
        )
        if state == self._last and not (record.plan and record.plan.statuses()["done"]):
            return
        self._last = state
        if record.plan:
            _log_plan(record.plan)
        facts = {"event": "pass", "result": record.result, "commit": record.commit, "seconds": round(record.seconds, 3)}
        log.log(_LEVELS.get(record.result, logging.INFO), "%s", record.summary, extra={"fields": facts})


def _log_plan(plan: PublicPlan) -> None:
    for action in plan.actions:
        fields = {"event": "action", "kind": action.kind, "name": action.name, "action": action.action}
        fields |= {"status": action.status, "origin": action.origin}
        message = _line(action, f"{action.status}: {action.action}")
        log.log(_LEVELS.get(action.status, logging.INFO), "%s", message, extra={"fields": fields})
    for warning in plan.warnings:
        if not warning.accepted:
            log.warning("warning: %s", warning.message, extra={"fields": {"event": "warning", "code": warning.code}})
    if plan.note:
        log.info("%s", plan.note, extra={"fields": {"event": "note"}})


@frozen()
class Notice:
    event: str  # applied, drifted, failed, recovered or fight
    lines: tuple[str, ...]


class News:
    def __init__(self) -> None:
        self._failures: set[tuple[str | None, str | None]] = set()
        self._drift: set[tuple[object, ...]] = set()
        self._version: str | None = None
        self._reverts: dict[tuple[str, str], deque[datetime]] = {}
        self._fights: set[tuple[str, str]] = set()

    def of(self, record: PassRecord) -> Iterator[Notice]:
        actions = record.plan.actions if record.plan else ()
        was_troubled, had_failed = bool(self._failures or self._drift), bool(self._failures)
        yield from self._writes(record, [action for action in actions if action.status == "done"])

        if record.result == "failed":
            yield from self._failure(record, [action for action in actions if action.status == "failed"])
        else:
            self._failures = set()

        if record.plan:
            drift = {_identity(action): action for action in actions if action.status in ("pending", "blocked")}
            if new := [action for identity, action in drift.items() if identity not in self._drift]:
                yield _notice("drifted", record, "found drift", list(map(_line, new)))
            self._drift = set(drift)
        if not self._failures and (had_failed or (was_troubled and not self._drift)):
            yield _notice("recovered", record, "recovered", [record.summary])

    def _failure(self, record: PassRecord, failed: Sequence[PublicAction]) -> Iterator[Notice]:
        # Told apart by kind, as reasons hold request ids, which differ on every try.
        failure = (record.version, record.error_kind)
        if failure not in self._failures:
            yield _notice("failed", record, "failed", [*map(_line, failed)] or record.summary.split("\n"))
            self._failures = {failure, *(told for told in self._failures if told[0] == record.version)}

    def _writes(self, record: PassRecord, done: Sequence[PublicAction]) -> Iterator[Notice]:
        if record.plan is None:
            return
        # A write that no new commit asked for undoes someone else's.
        is_revert, self._version = record.version == self._version, record.version
        since = record.started_at - _FIGHT_WINDOW
        self._reverts = {subject: times for subject, times in self._reverts.items() if times[-1] > since}
        self._fights &= self._reverts.keys()
        fresh = [action for action in done if not (is_revert and (action.kind, action.name) in self._fights)]
        if fresh:
            applied = _notice("applied", record, "applied changes", list(map(_line, fresh)))
            yield Notice(applied.event, (*applied.lines, *filter(None, [record.plan.note])))
        if not is_revert:
            return
        fought = []
        for action in done:
            subject = (action.kind, action.name)
            times = self._reverts.setdefault(subject, deque(maxlen=_REVERTS_THAT_MEAN_A_FIGHT))
            times.append(record.started_at)
            if len(times) == times.maxlen and times[0] > since and subject not in self._fights:
                self._fights.add(subject)
                fought.append(f"{action.kind} {action.name} was reverted {len(times)} times within an hour")
        if fought:
            advice = (
                "Find the other writer, or leave the field to it with 'ignore', or a setting by not declaring it. "
                "More reverts are not announced."
            )
            yield _notice("fight", record, "is fighting another writer", [*fought[: _MOST_LINES - 1], advice])


def _identity(action: PublicAction) -> tuple[object, ...]:
    return action.kind, action.name, action.action, repr(action.changes), bool(action.test_runs)


def _line(action: PublicAction, undone: str = "") -> str:
    verb = PAST[action.action] if action.status == "done" else undone or f"to {action.action}:"
    console = " (edited in the console)" if action.origin == "console" else ""
    settings = [each for each in action.changes if each.form == "setting" and action.action == "update"]
    # A shared one reaches furthest, so it is the last to be cut.
    named = [f"{each.path} (shared by {each.shared_by})" for each in settings if each.shared_by]
    detail = action.reason or some([*named, *(each.path for each in settings if not each.shared_by)], 4)
    tests = f" ({runs_summary(action.test_runs).removesuffix('.')})" if action.test_runs else ""
    return f"{verb} {action.kind} {action.name}{console}{tests}" + (f": {detail}" if detail else "")


def _notice(event: str, record: PassRecord, what: str, lines: Sequence[str]) -> Notice:
    where = f" in {record.plan.environment}" if record.plan else ""
    heading = f"toolsync {what}{where}" + (f" at {record.commit[:10]}" if record.commit else "")
    rest = [f"… and {len(lines) - _MOST_LINES:,} more"] if len(lines) > _MOST_LINES else []
    return Notice(event, (heading, *(line[:400] for line in lines[:_MOST_LINES]), *rest))


class Notifier:
    def __init__(self, url: str) -> None:
        self._url = checked_address(url, "TOOLSYNC_NOTIFY_URL")
        self._wire = Wire(self._url, deadline=5)
        self._news = News()
        self._waiting: deque[Notice] = deque(maxlen=_MOST_WAITING)

    def __call__(self, record: PassRecord) -> None:
        self._waiting.extend(self._news.of(record))
        while self._waiting and self._settled(self._waiting[0]):
            self._waiting.popleft()
        self._wire.close()

    def _settled(self, notice: Notice) -> bool:
        """Send a notice. Return False only if it certainly did not arrive and is worth sending on a later pass."""
        # Slack acts on <…>, and some of its imitators on a bare @name.
        text = "\n".join(html.escape(safe_line(line), quote=False).replace("@", "@\u200b") for line in notice.lines)
        body = json.dumps({"text": text, "mrkdwn": False, "unfurl_links": False}).encode()
        try:
            status = self._wire.exchange("POST", self._url, {"content-type": "application/json"}, body).status
        except ToolsyncError as error:
            log.warning("The '%s' notice may not have arrived (%s).", notice.event, type(error).__name__)
            return not isinstance(error, Deferred)
        if status >= 300:
            log.warning("The '%s' notice was answered with %d.", notice.event, status)
        # Any other error may follow a delivery, and a notice goes out once.
        return status not in (429, 503)
