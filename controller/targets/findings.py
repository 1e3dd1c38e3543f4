"""Collects checks and readings, so that one failure does not hide the rest."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from controller.model.diagnosis import Check, CheckStatus, Reading, ReadingValue
from controller.model.errors import Interrupted, PlatformError
from controller.targets.clock import Clock
from controller.targets.failures import public_cause

NEEDS_WRITE = "needs --write"
_GRAVITY: tuple[CheckStatus, ...] = ("skipped", "ok", "warning", "failed")
# An answer of a shape that nobody foresaw is a finding, not a crash.
FAILURES = (PlatformError, TypeError, ValueError, LookupError, AttributeError)


@dataclass(frozen=True)
class Question:
    why_open: str
    meanings: Mapping[ReadingValue, str] = field(default_factory=dict)


class Findings:
    def __init__(self, clock: Clock, questions: Mapping[str, Question], *, write: bool) -> None:
        self._clock = clock
        self._questions = questions
        self._checks: dict[str, Check] = {}
        self._readings = {name: Reading(name, None, question.why_open) for name, question in questions.items()}
        for name, question in questions.items():
            if write and question.why_open == NEEDS_WRITE:
                self.leave_open(name, "the throwaway tool gave no evidence")

    @property
    def checks(self) -> tuple[Check, ...]:
        return tuple(self._checks.values())

    @property
    def readings(self) -> tuple[Reading, ...]:
        return tuple(self._readings.values())

    def note(self, name: str, status: CheckStatus, detail: str) -> None:
        """A check that is made many times keeps its gravest result."""
        known = self._checks.get(name)
        if known is None or _GRAVITY.index(status) > _GRAVITY.index(known.status):
            self._checks[name] = Check(name, status, detail)

    def passed(self, name: str) -> bool:
        return name in self._checks and self._checks[name].status in ("ok", "warning")

    @contextmanager
    def checking(self, name: str) -> Iterator[None]:
        if self._clock.stop.is_set():
            raise Interrupted("interrupted")
        try:
            yield
        except FAILURES as error:
            self.note(name, "failed", public_cause(error))

    def settle(self, name: str, value: ReadingValue, detail: str | None = None) -> None:
        self._readings[name] = Reading(name, value, detail or self._questions[name].meanings[value])

    def is_settled(self, name: str) -> bool:
        return self._readings[name].value is not None

    def leave_open(self, name: str, why: str) -> None:
        self._readings[name] = Reading(name, None, why)
