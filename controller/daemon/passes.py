"""Runs one pass of the daemon. What a pass remembers for the next only saves work, so a restart loses nothing."""

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import field, replace
from datetime import datetime
from typing import Literal

from controller.daemon.clues import Clues, clues_of
from controller.daemon.uncommitted import UncommittedWrites
from controller.http.pacing import Clock
from controller.model.environment import Policy
from controller.model.errors import SourceChanged, Superseded
from controller.model.frozen import frozen
from controller.model.plan import Action, History, Plan, Publish, among
from controller.model.public import Holding, PublicAction, PublicPlan
from controller.planning.credentials import new_hosts
from controller.planning.origin import overwritten
from controller.reconcile.observe import AgentMemory
from controller.reconcile.reconciler import Judge, Memory, Opener, Reconciler
from controller.reconcile.run import Tested
from controller.reconcile.source import DirectorySource, Snapshot, Source
from controller.reconcile.workers import Workers
from controller.reconcile.workspace import Workspace
from controller.reports.phrases import summary

Result = Literal["in_sync", "applied", "drifted", "blocked", "failed"]

# By an action's status, gravest first.
_RESULTS: dict[str, Result] = {
    "failed": "failed",
    "skipped": "failed",
    "blocked": "blocked",
    "pending": "drifted",
    "done": "applied",
}
# The revision that an agent is listed with may lag, so it is not trusted for longer than this.
_FULL_CHECK_EVERY = 10
_SETTLING_SECONDS = 2.0
_LEAST_PATIENCE_SECONDS = 10.0


def result_of(statuses: Collection[str]) -> Result:
    return next((result for status, result in _RESULTS.items() if status in statuses), "in_sync")


def by_urgency(actions: Iterable[PublicAction]) -> list[PublicAction]:
    order = ("failed", "blocked", "skipped", "pending", "done")
    return sorted(actions, key=lambda action: order.index(action.status))


@frozen()
class PassRecord:
    """The result of one pass. It holds no credential."""

    started_at: datetime
    seconds: float
    commit: str | None
    version: str | None = None
    plan: PublicPlan | None = None
    inventory: tuple[Holding, ...] = ()
    error: str | None = None
    error_kind: str | None = None
    uncommitted: tuple[str, ...] = ()  # the files of a followed directory that differ from the commit
    suspended: bool = False
    unread_agents: int | None = None  # None if no agent was listed
    clues: Clues = field(default_factory=Clues)

    @property
    def result(self) -> Result:
        return result_of(self.plan.statuses()) if self.plan else "failed"

    @property
    def summary(self) -> str:
        return summary(self.plan) if self.plan else self.error or ""


@frozen()
class Activity:
    """What the daemon is doing: running a pass that began at a time, or waiting for one that is due then."""

    running: bool
    at: datetime
    interval: float

    def is_overdue(self, now: datetime) -> bool:
        return (now - self.at).total_seconds() > max(self.interval, _LEAST_PATIENCE_SECONDS)


class FollowedDirectory(DirectorySource):
    """A directory that people edit while the daemon runs. A change to it supersedes the pass under way."""

    def confirm(self, snapshot: Snapshot) -> None:
        try:
            super().confirm(snapshot)
        except SourceChanged as change:
            raise Superseded(str(change)) from None


class Passes:
    """Runs the reconciler again and again, with a memory."""

    def __init__(self, source: Source, opener: Opener, workspace: Workspace, clock: Clock, *, writes: bool) -> None:
        self._source = source
        self._clock = clock
        self._writes = writes
        self._memory = PassMemory(source)
        self._reconciler = Reconciler(source, opener, workspace, clock, Workers(), self._memory)
        self._last: Snapshot | None = None
        self._clues: tuple[object, Clues] = (None, Clues())
        self._since_full_check = 0
        self._began_at = 0.0
        self._reconfigured_at = -math.inf

    def run(self, snapshot: Snapshot, *, uncommitted: bool = False) -> Plan:
        last, self._last, self._began_at = self._last, snapshot, self._clock.now()
        self._since_full_check += 1
        if last is None or snapshot.version != last.version or self._since_full_check >= _FULL_CHECK_EVERY:
            self._memory.take_agents()
            self._since_full_check = 0
        if last and last.environment != snapshot.environment:
            self._reconfigured_at = self._began_at
        policy = Policy(snapshot.environment)
        if self._writes:
            plan = self._reconciler.apply(snapshot, policy, review=self._let_settle)
        else:
            plan = self._reconciler.plan(snapshot, policy)
        self._memory.learn(snapshot, plan, uncommitted=uncommitted)
        return plan

    def clues(self, snapshot: Snapshot, plan: Plan) -> Clues:
        """They may need Git's history, so they are kept while the plan stays the same."""
        actions = [(each.key, each.status) for each in plan.actions]
        live = {(each.id, each.name, each.updated_at) for each in plan.observed.tools} if actions else None
        question = (snapshot.version, self._source.commit, plan.digest, actions, live)
        if question != self._clues[0]:
            self._clues = (question, clues_of(snapshot, plan, self._memory.judge, self._clock.stop))
        return self._clues[1]

    def _let_settle(self, plan: Plan) -> bool:
        """Wait for a checkout or a save to finish, since a half-written project looks like deliberate removals."""
        if isinstance(self._source, DirectorySource):
            removes = any(_removes_something(action) for action in plan.actions if action.status == "pending")
            doubted_at = self._began_at if removes else self._reconfigured_at
            self._clock.sleep(max(0.0, doubted_at + _SETTLING_SECONDS - self._clock.now()))
        return False


class PassMemory(Memory):
    judge: Judge

    def __init__(self, source: Source) -> None:
        self._source = source
        self._agents = self._seen = AgentMemory()
        self._past: tuple[object, History | None] = (None, None)
        self._uncommitted_writes = UncommittedWrites()
        self._final_failures: dict[tuple[str, str], Action] = {}
        self._tested: dict[str, Tested] = {}  # by the version of the manifests

    def learn(self, snapshot: Snapshot, plan: Plan, *, uncommitted: bool) -> None:
        self._final_failures = {_attempt(each, snapshot): each for each in plan.actions if each.final}
        self._uncommitted_writes.learn(plan, uncommitted=uncommitted)
        # An agent may have been written, and a listing does not show a draft close.
        doubted = {
            each.remote_id
            for each in among(plan.actions, Publish)
            if each.agent.draft or each.agent.obstacle or each.status not in ("pending", "blocked")
        }
        kept = {key: each for key, each in self._seen.agents.items() if not (key in doubted or each.is_publishing)}
        self._agents = AgentMemory(kept, self._seen.with_every_branch)

    def take_agents(self) -> AgentMemory:
        known, self._agents = self._agents, AgentMemory()
        return known

    def saw_agents(self, seen: AgentMemory) -> None:
        self._seen = seen

    def saw_plan(self, judge: Judge) -> None:
        self.judge = judge

    def history(self, snapshot: Snapshot, plan: Plan, read: Callable[[], History | None]) -> History | None:
        # Drift that is held or only detected would otherwise have the whole history read on every pass.
        written = [remote.updated_at for remote in map(overwritten, plan.actions) if remote]
        agents = [(each.head.revision_id, each.agent.draft) for each in among(plan.actions, Publish)]
        moves = bool(new_hosts(plan, snapshot.environment.platform.secret_forms))
        question = (snapshot.lineage(), snapshot.version, plan.digest, written, agents, moves)
        if question != self._past[0]:
            history = read()
            self._past = (question, history)
            if history and history.damaged:
                self._past = (None, history)
                self._source.start_afresh()
        return self._uncommitted_writes.added_to(self._past[1], plan)

    def amended(self, snapshot: Snapshot, plan: Plan) -> Plan:
        """Hold back a write that would only fail again, until there is a new commit or a new head."""

        def held(action: Action) -> Action:
            last = self._final_failures.get(_attempt(action, snapshot))
            if action.status != "pending" or last is None:
                return action
            action = replace(action, status=last.status, reason=last.reason, final=True)
            return replace(action, blocked_by=last.blocked_by, test_runs=last.test_runs)

        return replace(plan, actions=tuple(map(held, plan.actions))) if self._final_failures else plan

    def tested(self, snapshot: Snapshot) -> Tested:
        self._tested = {snapshot.version: self._tested.get(snapshot.version, {})}
        return self._tested[snapshot.version]


def _attempt(action: Action, snapshot: Snapshot) -> tuple[str, str]:
    return snapshot.version, f"{action.key} {action.head.revision_id}" if isinstance(action, Publish) else action.key


def _removes_something(action: Action) -> bool:
    if isinstance(action, Publish):
        # Half a prompt file is a valid prompt.
        return bool(action.prompts or action.inline or action.setting_changes) or any(
            edit.detach for edit in action.edits.values()
        )
    return action.verb == "delete" or any(change.after is None for change in action.changes)
