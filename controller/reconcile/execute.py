"""Carries a plan out in the platform's order. A failure holds back only what depends on it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from controller.model.errors import (
    Blocked,
    Interrupted,
    ScanFailed,
    SetupError,
    ToolsyncError,
    Unauthorized,
    Unavailable,
)
from controller.model.observed import RemoteTool
from controller.model.plan import Action, Plan, Status
from controller.reconcile.workers import CALL_WORKERS, SCAN_WORKERS, Workers
from controller.targets.clock import Clock
from controller.targets.protocol import Target

# In an outage, thousands of actions would otherwise each wait out their own retries.
_FAILURES_THAT_MEAN_AN_OUTAGE = 10

Outcomes = Sequence[ToolsyncError | None]


class Execution:
    def __init__(
        self,
        target: Target,
        clock: Clock,
        workers: Workers,
        *,
        label: str,
        secret_value: Callable[[str], str | None],
        back_up: Callable[[RemoteTool], None],
    ) -> None:
        self._target = target
        self._clock = clock
        self._workers = workers
        self._label = label
        self._secret_value = secret_value
        self._back_up = back_up
        self._actions: dict[str, Action] = {}
        self._created: dict[str, str] = {}
        self._halted: str | None = None
        self._failures_in_a_row = 0

    def run(self, plan: Plan) -> Plan:
        """The same plan, with what became of each action."""
        self._actions = {action.key: action for action in plan.actions}
        self._phase("Creating secrets", self._create_secret, _singly(self._ready("secret")))
        self._phase("Writing tools", self._write_tools, self._target.batches(self._ready("tool")))
        self._phase("Publishing agents", self._rewrite_agent, _singly(self._ready("agent")), SCAN_WORKERS)
        self._phase("Deleting tools", self._delete_tool, _singly(self._ready("tool", deletes=True)))
        return replace(plan, actions=tuple(self._actions.values()))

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
            else:
                self._record(action, "skipped", f"it waits for {cause.kind} '{cause.name}', which was not done")
        return ready

    def _phase(
        self,
        activity: str,
        carry_out: Callable[[Sequence[Action]], Outcomes],
        batches: Sequence[Sequence[Action]],
        most: int = CALL_WORKERS,
    ) -> None:
        def attempt(batch: Sequence[Action]) -> None:
            outcomes: Outcomes
            try:
                if self._halted or self._clock.stop.is_set():
                    raise Interrupted(self._halted or "interrupted")
                outcomes = carry_out(batch)
            except ToolsyncError as error:
                outcomes = [error] * len(batch)
            for action, outcome in zip(batch, outcomes, strict=True):
                self._conclude(action, outcome)

        self._workers.map(activity, attempt, batches, most)

    def _conclude(self, action: Action, error: ToolsyncError | None) -> None:
        self._failures_in_a_row = self._failures_in_a_row + 1 if isinstance(error, Unavailable) else 0
        if isinstance(error, Unauthorized):
            self._halted = "the key was refused"
        elif self._failures_in_a_row >= _FAILURES_THAT_MEAN_AN_OUTAGE:
            self._halted = "the platform seems to be down"
        if error is None:
            self._record(action, "done", None)
        else:
            status: Status = "blocked" if isinstance(error, Blocked) else "failed"
            self._record(action, "skipped" if isinstance(error, Interrupted) else status, str(error))
            if isinstance(error, ScanFailed):
                self._actions[action.key] = replace(self._actions[action.key], final=True)

    def _record(self, action: Action, status: Status, reason: str | None) -> None:
        self._actions[action.key] = replace(action, status=status, reason=reason)

    def _create_secret(self, batch: Sequence[Action]) -> Outcomes:
        name = batch[0].name
        value = self._secret_value(name)
        if not value:
            raise SetupError(f"it has no value; set TOOLSYNC_SECRET_{name} for the apply that creates it")
        self._target.create_secret(name, value)
        return [None]

    def _write_tools(self, batch: Sequence[Action]) -> Outcomes:
        for action in batch:
            if action.remote:
                self._back_up(action.remote)
        results = self._target.write_tools(batch)
        self._created.update(
            (action.name, result) for action, result in zip(batch, results, strict=True) if isinstance(result, str)
        )
        return [None if isinstance(result, str) else result for result in results]

    def _rewrite_agent(self, batch: Sequence[Action]) -> Outcomes:
        self._target.rewrite_references(batch[0], self._created, self._label)
        return [None]

    def _delete_tool(self, batch: Sequence[Action]) -> Outcomes:
        tool = batch[0].remote
        assert tool
        self._back_up(tool)
        self._target.delete_tool(tool)
        return [None]


def _singly(actions: Sequence[Action]) -> list[list[Action]]:
    return [[action] for action in actions]
