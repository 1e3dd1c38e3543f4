"""Carries a plan out in the platform's order. A failure holds back only what depends on it."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Protocol, TypeVar

from controller.http.pacing import Clock
from controller.model.errors import (
    Blocked,
    Interrupted,
    LongPause,
    PlatformError,
    ScanFailed,
    SourceChanged,
    Superseded,
    ToolsyncError,
    Unauthorized,
    Unavailable,
    UntrustedCertificate,
)
from controller.model.observed import RemoteTool
from controller.model.plan import Action, Plan
from controller.model.public import Status
from controller.reconcile.account import Account
from controller.reconcile.workspace import Backups
from controller.reconcile.writes import SourceCheck, Writer

# In an outage, thousands of actions would otherwise each wait out their own retries.
_FAILURES_THAT_MEAN_AN_OUTAGE = 10


T = TypeVar("T")
R = TypeVar("R")

# Enough for 100 requests a second at 300 ms each.
CALL_WORKERS = 32
# Most of an agent's time goes to waiting for its scan, which must not keep the other agents from the limiter.
SCAN_WORKERS = 128


class Execution:
    """Carries out one plan."""

    def __init__(
        self,
        account: Account,
        plan: Plan,
        source: SourceCheck,
        clock: Clock,
        workers: "Workers",
        *,
        label: str,
        backups: Backups,
    ) -> None:
        self._account = account
        self._plan = plan
        self._source = source
        self._clock = clock
        self._workers = workers
        self._label = label
        self._writer = Writer(account, plan, source, clock, backups)
        self._actions = {action.key: action for action in plan.actions}
        self._created: dict[str, str] = {}
        self._halted: str | None = None
        self._failures_in_a_row = 0

    def run(self) -> Plan:
        """Return the plan, with what became of each action."""
        tools = self._account.client.tools
        most = 1 if tools.one_at_a_time else CALL_WORKERS
        self._phase("Creating secrets", self._create_secret, _batches(self._ready("secret")))
        writes = self._ready("tool")
        if any(map(self._writer.overwrites, writes)):
            self._account.library.doubt()
        self._phase("Writing tools", self._write_tools, _batches(writes, tools.batch_size), most)
        self._phase("Publishing agents", self._write_agent, _batches(self._ready("agent")), SCAN_WORKERS)
        self._account.library.doubt()
        # What is left to write is a tool that is switched off once no prompt relies on it.
        self._phase("Writing tools", self._write_tools, _batches(self._ready("tool"), tools.batch_size), most)
        self._phase("Deleting tools", self._delete_tool, _batches(self._ready("tool", deletes=True)), most)
        self._read_deletes_back()
        superseded = str(self._source.error) if isinstance(self._source.error, Superseded) else None
        return replace(self._plan, actions=tuple(self._actions.values()), superseded=superseded)

    def _ready(self, kind: str, *, deletes: bool = False) -> list[Action]:
        ready = []
        for action in list(self._actions.values()):
            if action.status != "pending" or action.kind != kind or (action.verb == "delete") != deletes:
                continue
            needed = (self._actions[key] for key in action.needs if key in self._actions)
            cause = next((each for each in needed if each.status != "done"), None)
            if cause is None:
                ready.append(action)
            elif cause.status == "blocked":
                self._record(action, "blocked", f"it waits for {cause.kind} '{cause.name}', which is blocked")
            elif cause.status != "pending":
                self._record(action, "skipped", f"it waits for {cause.kind} '{cause.name}', which was not done")
        return ready

    def _phase(
        self,
        activity: str,
        carry_out: Callable[[Sequence[Action]], Mapping[str, object] | None],
        batches: Sequence[Sequence[Action]],
        most: int = CALL_WORKERS,
    ) -> None:
        """`carry_out` raises a failure of the whole batch, and returns those of single actions by their keys."""

        def attempt(batch: Sequence[Action]) -> None:
            try:
                if self._halted or self._clock.stop.is_set():
                    raise Interrupted(self._halted or "interrupted")
                if self._source.error:
                    raise self._source.error
                outcomes = carry_out(batch) or {}
            except ToolsyncError as error:
                outcomes = dict.fromkeys((action.key for action in batch), error)
            for action in batch:
                outcome = outcomes.get(action.key)
                self._conclude(action, outcome if isinstance(outcome, ToolsyncError) else None)

        self._workers.map(activity, attempt, batches, most)
        if batches:
            self._source.doubt()

    def _create_secret(self, batch: Sequence[Action]) -> None:
        self._writer.create_secret(batch[0])

    def _write_tools(self, batch: Sequence[Action]) -> Mapping[str, object]:
        outcomes = self._writer.write_tools(batch)
        for action in batch:
            if isinstance(stored := outcomes[action.key], RemoteTool):
                self._created[action.name] = stored.id
        return outcomes

    def _write_agent(self, batch: Sequence[Action]) -> None:
        self._writer.write_agent(batch[0], self._created, self._label)

    def _delete_tool(self, batch: Sequence[Action]) -> None:
        self._writer.delete_tool(batch[0])

    def _read_deletes_back(self) -> None:
        sent = {
            each.remote.id: each
            for each in self._actions.values()
            if each.remote and (each.verb, each.status) == ("delete", "done")
        }
        try:
            left, reason = self._writer.undeleted(sent), "the platform accepted the delete, but still lists the tool"
        except PlatformError as error:
            left, reason = list(sent), f"the delete was sent, but could not be read back: {error}"
        for tool_id in left:
            self._record(sent[tool_id], "failed", reason)

    def _conclude(self, action: Action, error: ToolsyncError | None) -> None:
        self._failures_in_a_row = self._failures_in_a_row + 1 if isinstance(error, Unavailable) else 0
        if isinstance(error, Unauthorized):
            self._halted = "the key was refused"
        elif isinstance(error, LongPause | UntrustedCertificate):
            self._halted = error.public
        elif self._failures_in_a_row >= _FAILURES_THAT_MEAN_AN_OUTAGE:
            self._halted = "the platform seems to be down"
        if error is None:
            self._record(action, "done", None)
        # What a newer commit has overtaken stays pending: it neither failed, nor needs anyone's help.
        elif not isinstance(error, Superseded):
            status: Status = "blocked" if isinstance(error, Blocked | SourceChanged) else "failed"
            self._record(action, "skipped" if isinstance(error, Interrupted) else status, str(error))
            if isinstance(error, ScanFailed):
                self._actions[action.key] = replace(self._actions[action.key], final=True)

    def _record(self, action: Action, status: Status, reason: str | None) -> None:
        self._actions[action.key] = replace(action, status=status, reason=reason)


def _batches(actions: Sequence[Action], size: int = 1) -> list[list[Action]]:
    batches: list[list[Action]] = []
    room = 0
    for action in actions:
        # A rename also rewrites the tools that it replaces.
        weight = 1 + len(action.replaces)
        if weight > room:
            batches.append([])
            room = size
        batches[-1].append(action)
        room -= weight
    return batches


class Progress(Protocol):
    def begin(self, activity: str, total: int) -> None: ...

    def advance(self) -> None: ...

    def end(self) -> None: ...


class Workers:
    """Runs independent calls side by side."""

    def __init__(self, progress: Progress | None = None, *, parallel: bool = True) -> None:
        self._progress = progress
        self._parallel = parallel

    def map(self, activity: str, work: Callable[[T], R], items: Sequence[T], most: int = CALL_WORKERS) -> list[R]:
        """Return the results in order. The first error cancels what has not begun, and is raised at the end."""

        def step(item: T) -> R:
            result = work(item)
            if self._progress:
                self._progress.advance()
            return result

        if self._progress and items:
            self._progress.begin(activity, len(items))
        try:
            if min(most, len(items)) < 2 or not self._parallel:
                return list(map(step, items))
            with ThreadPoolExecutor(min(most, len(items))) as pool:
                return list(pool.map(step, items))
        finally:
            if self._progress:
                self._progress.end()
