"""Decides which passes are news, so that each event is told once."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from controller.daemon.passes import PassRecord
from controller.model.public import PublicAction
from controller.reports.phrases import PAST

_REVERTS_THAT_MEAN_A_FIGHT = 3
_FIGHT_WINDOW = timedelta(hours=1)
_MOST_LINES = 15


@dataclass(frozen=True)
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
            yield _notice("applied", record, "applied changes", list(map(_line, fresh)))
        fought = []
        for action in done if is_revert else ():
            subject = (action.kind, action.name)
            times = self._reverts.setdefault(subject, deque(maxlen=_REVERTS_THAT_MEAN_A_FIGHT))
            times.append(record.started_at)
            if len(times) == times.maxlen and times[0] > since and subject not in self._fights:
                self._fights.add(subject)
                fought.append(f"{action.kind} {action.name} was reverted {len(times)} times within an hour")
        if fought:
            advice = "Find the other writer, or leave the field to it with 'ignore'. More reverts are not announced."
            yield _notice("fight", record, "is fighting another writer", [*fought[: _MOST_LINES - 1], advice])


def _identity(action: PublicAction) -> tuple[object, ...]:
    return action.kind, action.name, action.verb, repr(action.changes)


def _line(action: PublicAction) -> str:
    verb = PAST[action.verb] if action.status == "done" else f"to {action.verb}:"
    console = " (edited in the console)" if action.origin == "console" else ""
    return f"{verb} {action.kind} {action.name}{console}" + (f": {action.reason}" if action.reason else "")


def _notice(event: str, record: PassRecord, what: str, lines: Sequence[str]) -> Notice:
    where = f" in {record.plan.environment}" if record.plan else ""
    heading = f"toolsync {what}{where}" + (f" at {record.commit[:10]}" if record.commit else "")
    rest = [f"… and {len(lines) - _MOST_LINES:,} more"] if len(lines) > _MOST_LINES else []
    return Notice(event, (heading, *(line[:400] for line in lines[:_MOST_LINES]), *rest))
