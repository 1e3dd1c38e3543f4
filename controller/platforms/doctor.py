"""What every platform's `doctor` shares: a checklist in which no failure hides the rest, and sure clean-up."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import field
from typing import TypeVar

from controller.http.pacing import Clock, retried
from controller.model.errors import Deferred, Interrupted, PlatformError, Rejected, Unauthorized
from controller.model.frozen import frozen
from controller.model.public import Check, CheckStatus, Diagnosis, Reading, ReadingValue

T = TypeVar("T")

_REMOVAL_ATTEMPTS = 3
NEEDS_WRITE = "needs --write"
_SEVERITY: tuple[CheckStatus, ...] = ("skipped", "ok", "warning", "failed")
# An answer of a shape that nobody foresaw is a finding, not a crash.
FAILURES = (PlatformError, TypeError, ValueError, LookupError, AttributeError)


@frozen()
class Question:
    why_open: str
    meanings: Mapping[ReadingValue, str] = field(default_factory=dict)


def by_trial(**meanings: str) -> Question:
    """Return a question that only a write can settle, with what each answer means."""
    return Question(NEEDS_WRITE, dict(meanings.items()))


class Checklist:
    def __init__(self, clock: Clock, questions: Mapping[str, Question], *, write: bool) -> None:
        self.account_id: str | None = None
        self.clock = clock
        self._questions = questions
        self._checks: dict[str, Check] = {}
        self._readings = {name: Reading(name, None, question.why_open) for name, question in questions.items()}
        for name, question in questions.items():
            if write and question.why_open == NEEDS_WRITE:
                self.leave_open(name, "the trial writes gave no evidence")

    def diagnose(
        self, work: Callable[[], object], tool: "Throwaway | None" = None, agent: "Throwaway | None" = None
    ) -> Diagnosis:
        """Do the work until it ends or is interrupted, take away what it made, and return the findings."""
        with ExitStack() as stack, suppress(Interrupted):
            for each in filter(None, (agent, tool)):
                stack.callback(each.remove)
            work()
        left_tool, left_agent = (each.name if each and each.may_exist else None for each in (tool, agent))
        checks, readings = tuple(self._checks.values()), tuple(self._readings.values())
        return Diagnosis(checks, readings, left_tool, self.clock.stop.is_set(), self.account_id, left_agent)

    def note(self, name: str, status: CheckStatus, detail: str) -> None:
        """Record a check's result. One that is made many times keeps its worst."""
        known = self._checks.get(name)
        if known is None or _SEVERITY.index(status) > _SEVERITY.index(known.status):
            self._checks[name] = Check(name, status, detail)

    def note_account(self, name: str, expected: str | None) -> None:
        """Record whether `account_id` is the one that the environment names."""
        if expected is None:
            self.note(name, "warning", "not compared; give a real environment its organizationId")
        elif expected == self.account_id:
            self.note(name, "ok", "matches organizationId")
        else:
            self.note(name, "failed", "the key belongs to another one than organizationId names")

    def note_read_back(self, name: str, *, whole: bool) -> None:
        self.note(name, "ok" if whole else "failed", f"the tool read back {'whole' if whole else 'changed'}")

    def passed(self, name: str) -> bool:
        return name in self._checks and self._checks[name].status in ("ok", "warning")

    @contextmanager
    def checking(self, name: str) -> Iterator[None]:
        if self.clock.stop.is_set():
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


class Throwaway(ABC):
    """Something that doctor makes in the account, and takes away again whatever happens."""

    noun, check = "tool", "clean-up"

    def __init__(self, checklist: Checklist) -> None:
        self.name = f"toolsync_doctor_{secrets.token_hex(6)}"
        self.may_exist = self._was_stopped = False
        self._checklist, self._clock = checklist, checklist.clock

    def _make(self, send: Callable[[], T]) -> T:
        """Send the request, but not again after a lost answer, which could make a second one."""
        self.may_exist = True
        try:
            return retried(send, self._clock)
        except (Rejected, Unauthorized, Deferred, Interrupted):
            self.may_exist = False
            raise

    def remove(self) -> None:
        """Take it away. A request to stop is put off until that is done."""
        if not self.may_exist:
            return
        stop, attempts, cause = self._clock.stop, 0, "it is still there"
        while self.may_exist and attempts < _REMOVAL_ATTEMPTS:
            if stop.is_set():
                self._was_stopped = True
                stop.clear()
            with suppress(Interrupted):
                try:
                    self.may_exist = not self._try_removal()
                except FAILURES as error:
                    cause = public_cause(error)
                attempts += 1
        if self._was_stopped:
            stop.set()
        if self.may_exist:
            self._checklist.note(self.check, "failed", f"could not remove the {self.noun} {self.name}: {cause}")
        self._checklist.note(self.check, "ok", f"no throwaway {self.noun} is left")

    @abstractmethod
    def _try_removal(self) -> bool:
        """Return whether it is gone afterwards."""


def unless_refused(send: Callable[[], T], statuses: Collection[int] = (400, 422), *, tries: int = 1) -> T | None:
    """Return the answer to a request, or None if each try is refused with one of these statuses."""
    for _ in range(tries):
        try:
            return send()
        except Rejected as error:
            if error.status not in statuses:
                raise
    return None


def public_cause(error: Exception) -> str:
    """Return why a check failed, without the ids, addresses or vendor's words that the error's message may hold."""
    return error.public if isinstance(error, PlatformError) else f"no usable answer ({type(error).__name__})"
