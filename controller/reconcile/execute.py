"""Carries a plan out in waves, as its actions' needs allow. A failure holds back only what depends on it."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from controller.model.errors import (
    Blocked,
    Deferred,
    Interrupted,
    LongPause,
    NoPass,
    NotShown,
    PartlyWritten,
    PlatformError,
    Rejected,
    ScanFailed,
    SetupError,
    SourceChanged,
    SourceError,
    Superseded,
    ToolsyncError,
    Unauthorized,
    Unavailable,
    UntrustedCertificate,
    some,
)
from controller.model.observed import RemoteTool
from controller.model.plan import A, Action, Delete, Plan, Publish, Write, action_key, among
from controller.model.public import Status
from controller.planning.guards import waiting_reason
from controller.planning.testing import TEST_FAILED
from controller.reconcile.publishing import AgentWriter, create_bare
from controller.reconcile.run import Run
from controller.reconcile.workers import CALL_WORKERS, Workers
from controller.reconcile.writes import Writer

# In an outage, thousands of actions would otherwise each wait out their own retries.
_FAILURES_THAT_MEAN_AN_OUTAGE = 10
# Most of an agent's time goes to waiting for its scan, which must not keep the other agents from the limiter.
_SCAN_WORKERS = 128
_WITHOUT_EFFECT = (Blocked, Deferred, LongPause, Rejected, SetupError, SourceChanged, SourceError, Unauthorized)


class Execution:
    """Carries out one plan."""

    def __init__(self, run: Run, workers: Workers) -> None:
        self._run = run
        self._workers = workers
        self._actions = run.actions
        self._writers = {kind: Writer(run, kind) for kind in run.account.listings}
        self._halted: str | None = None
        self._failures_in_a_row = 0

    def run(self) -> Plan:
        """Return the plan, with what became of each action."""
        tried: set[str] = set()
        # A test may name a new agent that in turn waits for that test, so such an agent gets its id first.
        named = {key for each in self._actions.values() if each.status == "pending" for key in _agents_named(each)}
        self._create([each for each in among(self._actions.values(), Publish) if each.key in named])
        while wave := self._next_wave(tried):
            tried.update(action.key for action in wave)
            self._carry_out(wave)
        self._read_deletes_back()
        error = self._run.source.error
        superseded = str(error) if isinstance(error, Superseded) else None
        for action in list(self._actions.values()):
            # What a newer commit has overtaken stays pending: it neither failed, nor needs anyone's help.
            if action.status == "pending" and not superseded:
                self._record(action, "failed", "toolsync found no way to carry it out; please report this")
        return replace(self._run.plan, actions=tuple(self._actions.values()), superseded=superseded)

    def _next_wave(self, tried: set[str]) -> list[Action]:
        """Return the plan's first action that can run, with all like it that can too. Deletes come last."""
        waves = defaultdict(list)
        stopped = False
        for action in list(self._actions.values()):
            if action.status != "pending" or action.key in tried:
                continue
            with_ids = self._run.created.keys() & _agents_named(action)
            needed = [self._actions[key] for key in action.needs if key in self._actions and key not in with_ids]
            if cause := next((each for each in needed if each.status not in ("done", "pending")), None):
                self._record(action, "blocked" if cause.status == "blocked" else "skipped", waiting_reason(cause))
                stopped = True
            elif all(each.status == "done" for each in needed):
                waves[type(action), action.kind].append(action)
        if stopped:
            return self._next_wave(tried)
        return min(waves.values(), key=lambda wave: wave[0].verb == "delete", default=[])

    def _carry_out(self, wave: Sequence[Action]) -> None:
        kind = wave[0].kind
        if publishes := among(wave, Publish):
            # New agents may link to each other, so all of them get their ids before any is filled.
            self._create(publishes)
            publishes = [each for each in publishes if self._actions[each.key].status == "pending"]
            self._in_parallel("Publishing agents", self._publish, [[each] for each in publishes], _SCAN_WORKERS)
        elif writer := self._writers.get(kind):
            store = writer.listing.store
            most = 1 if store.one_at_a_time else CALL_WORKERS
            writes, deletes = among(wave, Write), among(wave, Delete)
            if deletes or any(map(writer.overwrites, writes)):
                writer.listing.invalidate()
            self._in_parallel(f"Writing {kind}s", writer.write, _batches(writes, store.batch_size), most)
            self._in_parallel(f"Deleting {kind}s", writer.delete, [[each] for each in deletes], most)
        self._run.source.invalidate()

    def _create(self, publishes: Sequence[Publish]) -> None:
        run = self._run
        new = [[p] for p in publishes if (p.verb, p.status) == ("create", "pending") and p.key not in run.created]
        self._in_parallel("Creating agents", lambda one: create_bare(run, one[0]), new, CALL_WORKERS, concludes=False)

    def _publish(self, batch: Sequence[Publish]) -> None:
        AgentWriter(self._run, batch[0]).write()

    def _in_parallel(
        self,
        activity: str,
        carry_out: Callable[[Sequence[A]], Mapping[str, object] | None],
        batches: Sequence[Sequence[A]],
        most: int,
        *,
        concludes: bool = True,
    ) -> None:
        """`carry_out` raises a failure of the whole batch, and returns the outcomes of single actions by their keys.

        Without `concludes` it is only a first step, after which an action that has not failed is still pending.
        """

        def attempt(batch: Sequence[A]) -> None:
            began = False
            try:
                if self._halted or self._run.clock.stop.is_set():
                    raise Interrupted(self._halted or "interrupted")
                if self._run.source.error:
                    raise self._run.source.error
                began = True
                outcomes = carry_out(batch) or {}
            except ToolsyncError as error:
                outcomes = dict.fromkeys((action.key for action in batch), error)
            for action in batch:
                outcome = outcomes.get(action.key)
                if began and (isinstance(outcome, PartlyWritten) or not isinstance(outcome, _WITHOUT_EFFECT)):
                    self._run.wrote = True
                if isinstance(outcome, RemoteTool):
                    self._run.created[action.key] = outcome.id
                if concludes or isinstance(outcome, ToolsyncError):
                    self._conclude(action, outcome if isinstance(outcome, ToolsyncError) else None)

        self._workers.map(activity, attempt, batches, most)

    def _read_deletes_back(self) -> None:
        done = [action for action in among(self._actions.values(), Delete) if action.status == "done"]
        for kind, writer in self._writers.items():
            sent = {action.remote.id: action for action in done if action.kind == kind}
            try:
                left, reason = writer.undeleted(sent), f"the platform accepted the delete, but still lists the {kind}"
            except PlatformError as error:
                left, reason = list(sent), f"the delete was sent, but could not be read back: {error}"
            for item_id in left:
                self._record(sent[item_id], "failed", reason)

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
        elif not isinstance(error, Superseded):
            status: Status = "blocked" if isinstance(error, Blocked | SourceChanged) else "failed"
            self._record(action, "skipped" if isinstance(error, Interrupted) else status, str(error))
            failed = replace(self._actions[action.key], final=isinstance(error, ScanFailed | NotShown | NoPass))
            if isinstance(error, NoPass):
                failed = replace(failed, blocked_by=(TEST_FAILED,))
            if isinstance(error, NotShown) and isinstance(failed, Publish):
                failed = replace(failed, head=replace(failed.head, revision_id=error.revision_id))
            self._actions[action.key] = failed

    def _record(self, action: Action, status: Status, reason: str | None) -> None:
        mended = action.mends if isinstance(action, Publish) and status != "done" else ()
        if early := [self._actions[key].name for key in mended if self._actions[key].status == "done"]:
            reason = f"{reason}; {some(early)} has changed already, and the agent's live instructions no longer fit it"
        if isinstance(action, Publish) and status != "done" and action.key in self._run.created:
            reason = f"{reason}; the agent exists now, and the next apply will go on from there"
        runs = self._run.test_runs.get(action.key, ())
        self._actions[action.key] = replace(action, status=status, reason=reason, test_runs=runs)


def _agents_named(action: Action) -> list[str]:
    """Return the keys of the new agents of which an item of the library needs only the id."""
    is_item = isinstance(action, Write) and action.kind != "tool"
    return [key for key in action.needs if key.startswith(action_key("agent", ""))] if is_item else []


def _batches(actions: Sequence[Write], size: int) -> list[list[Write]]:
    batches: list[list[Write]] = []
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
