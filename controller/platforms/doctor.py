"""What every platform's `doctor` shares: a checklist of checks and readings, in which no failure hides the rest."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from controller.http.pacing import Clock
from controller.model.errors import Interrupted, PlatformError
from controller.model.public import Check, CheckStatus, Reading, ReadingValue

NEEDS_WRITE = "needs --write"
_SEVERITY: tuple[CheckStatus, ...] = ("skipped", "ok", "warning", "failed")
# An answer of a shape that nobody foresaw is a finding, not a crash.
FAILURES = (PlatformError, TypeError, ValueError, LookupError, AttributeError)


@dataclass(frozen=True)
class Question:
    why_open: str
    meanings: Mapping[ReadingValue, str] = field(default_factory=dict)


class Checklist:
    def __init__(self, clock: Clock, questions: Mapping[str, Question], *, write: bool) -> None:
        self.account_id: str | None = None
        self._clock = clock
        self._questions = questions
        self._checks: dict[str, Check] = {}
        self._readings = {name: Reading(name, None, question.why_open) for name, question in questions.items()}
        for name, question in questions.items():
            if write and question.why_open == NEEDS_WRITE:
                self.leave_open(name, "the trial writes gave no evidence")

    @property
    def checks(self) -> tuple[Check, ...]:
        return tuple(self._checks.values())

    @property
    def readings(self) -> tuple[Reading, ...]:
        return tuple(self._readings.values())

    def note(self, name: str, status: CheckStatus, detail: str) -> None:
        """Record a check's result. One that is made many times keeps its worst."""
        known = self._checks.get(name)
        if known is None or _SEVERITY.index(status) > _SEVERITY.index(known.status):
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


def public_cause(error: Exception) -> str:
    """Return why a check failed, without the ids, addresses or vendor's words that the error's message may hold."""
    return error.public if isinstance(error, PlatformError) else f"no usable answer ({type(error).__name__})"
