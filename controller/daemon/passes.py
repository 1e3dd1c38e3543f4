"""Runs one pass of the daemon. What a pass remembers for the next only saves work, so a restart loses nothing."""

import math
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from controller.daemon.uncommitted import UncommittedWrites, uncommitted_files
from controller.http.pacing import Clock
from controller.model.desired import Policy
from controller.model.errors import SourceChanged, Superseded
from controller.model.plan import Action, History, Plan
from controller.model.public import Holding, PublicPlan
from controller.planning.agents import is_being_published
from controller.planning.credentials import new_hosts
from controller.reconcile.account import Account
from controller.reconcile.execute import Workers
from controller.reconcile.observe import AgentMemory, Observer
from controller.reconcile.reconciler import Opener, Reconciler
from controller.reconcile.source import DirectorySource, Snapshot, Source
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


@dataclass(frozen=True)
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

    @property
    def result(self) -> Result:
        statuses = self.plan.statuses() if self.plan else {"failed": 1}
        return next((result for status, result in _RESULTS.items() if status in statuses), "in_sync")

    @property
    def summary(self) -> str:
        return summary(self.plan) if self.plan else self.error or ""


@dataclass(frozen=True)
class Activity:
    """What the daemon is doing: running a pass that began at a time, or waiting for one that is due then."""

    running: bool
    at: datetime
    interval: float

    def is_overdue(self, now: datetime) -> bool:
        return (now - self.at).total_seconds() > max(self.interval, _LEAST_PATIENCE_SECONDS)


class FollowedDirectory(DirectorySource):
    """A directory that people edit while the daemon runs. A change to it supersedes the pass under way."""

    def uncommitted(self) -> tuple[str, ...]:
        lineage = self._lineage()
        return uncommitted_files(self._root, lineage.project_path, self.depends_on) if lineage else ()

    def confirm(self, snapshot: Snapshot) -> None:
        try:
            super().confirm(snapshot)
        except SourceChanged as change:
            raise Superseded(str(change)) from None


class Passes(Reconciler):
    """A reconciler that reuses what earlier passes have read."""

    def __init__(self, source: Source, opener: Opener, workspace: Workspace, clock: Clock, *, writes: bool) -> None:
        super().__init__(source, opener, workspace, clock, Workers())
        self._writes = writes
        self._failed_scans = FailedScans()
        self._uncommitted_writes = UncommittedWrites()
        self._known_agents = AgentMemory()
        self._observer_in_use: Observer | None = None
        self._last: Snapshot | None = None
        self._since_full_check = 0
        self._began_at = 0.0
        self._reconfigured_at = -math.inf
        self._past: tuple[object, History | None] = (None, None)

    def run(self, snapshot: Snapshot, *, uncommitted: bool = False) -> Plan:
        last, self._last, self._began_at = self._last, snapshot, self._clock.now()
        self._since_full_check += 1
        if last is None or snapshot.version != last.version or self._since_full_check >= _FULL_CHECK_EVERY:
            self._known_agents, self._since_full_check = AgentMemory(), 0
        if last and last.environment != snapshot.environment:
            self._reconfigured_at = self._began_at
        policy = Policy(snapshot.environment)
        plan = self.apply(snapshot, policy, review=self._let_settle) if self._writes else self.plan(snapshot, policy)
        self._failed_scans.learn(plan, snapshot.version)
        self._uncommitted_writes.learn(plan, uncommitted=uncommitted)
        self._known_agents = (
            _worth_keeping(self._observer_in_use.seen, plan) if self._observer_in_use else AgentMemory()
        )
        return plan

    def _plan(
        self, account: Account, snapshot: Snapshot, policy: Policy, *, check_patterns: bool = True, cached: bool = False
    ) -> Plan:
        """Plan from memory instead of the cache on disk. A plan that would write is made again, without either."""
        known = self._known_agents
        planned = super()._plan(account, snapshot, policy, check_patterns=check_patterns)
        planned = self._failed_scans.hold_back(planned, snapshot.version)
        if self._writes and known.was_used and any(action.status == "pending" for action in planned.actions):
            return self._plan(account, snapshot, policy, check_patterns=check_patterns)
        return planned

    def _observer(self, account: Account, snapshot: Snapshot) -> Observer:
        known, self._known_agents = self._known_agents, AgentMemory()
        self._observer_in_use = Observer(account, snapshot.environment, self._clock, self._workers, known)
        return self._observer_in_use

    def _history(self, snapshot: Snapshot, planned: Plan) -> History | None:
        # Drift that is held or only detected would otherwise have the whole history read on every pass.
        written = [action.remote.updated_at for action in planned.actions if action.remote]
        drafts = [action.agent.draft for action in planned.actions if action.agent]
        moves = bool(new_hosts(planned, snapshot.environment.platform.secret_forms))
        question = (snapshot.lineage(), snapshot.version, planned.digest, written, drafts, moves)
        if question != self._past[0]:
            history = super()._history(snapshot, planned)
            self._past = (question, history)
            if history and history.damaged:
                self._past = (None, history)
                self._source.start_afresh()
        return self._uncommitted_writes.added_to(self._past[1], planned)

    def _let_settle(self, plan: Plan) -> bool:
        """Wait for a checkout or a save to finish, since a half-written project looks like deliberate removals."""
        if isinstance(self._source, DirectorySource):
            doubted_at = self._began_at if _removes_something(plan) else self._reconfigured_at
            self._clock.sleep(max(0.0, doubted_at + _SETTLING_SECONDS - self._clock.now()))
        return False


class FailedScans:
    """Holds back a publish that failed its scan until there is a new commit or a new head, as it would fail again."""

    def __init__(self) -> None:
        self._reasons: dict[tuple[str, str], str | None] = {}

    def hold_back(self, plan: Plan, version: str) -> Plan:
        def held(action: Action) -> Action:
            if action.status != "pending" or _attempt(action, version) not in self._reasons:
                return action
            return replace(action, status="failed", reason=self._reasons[_attempt(action, version)], final=True)

        return replace(plan, actions=tuple(map(held, plan.actions))) if self._reasons else plan

    def learn(self, plan: Plan, version: str) -> None:
        self._reasons = {_attempt(action, version): action.reason for action in plan.actions if action.final}


def _worth_keeping(seen: AgentMemory, plan: Plan) -> AgentMemory:
    """Leave out each agent that may have been written, or whose draft matters, as a listing does not show it close."""
    doubted = {
        action.remote_id
        for action in plan.actions
        if action.agent and (action.agent.draft or action.agent.obstacle or action.status not in ("pending", "blocked"))
    }
    kept = {key: agent for key, agent in seen.agents.items() if key not in doubted and not is_being_published(agent)}
    return AgentMemory(kept, seen.with_every_branch)


def _attempt(action: Action, version: str) -> tuple[str, str]:
    return version, action.agent.head.revision_id if action.agent and action.agent.head else action.key


def _removes_something(plan: Plan) -> bool:
    return any(
        action.verb == "delete"
        # Half a prompt file is a valid prompt.
        or bool(action.prompts or action.inline)
        or any(edit.detach for edit in action.edits.values())
        or any(change.after is None for change in action.changes)
        for action in plan.actions
        if action.status == "pending"
    )
