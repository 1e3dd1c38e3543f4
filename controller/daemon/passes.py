"""One pass against the platform, and its record."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Literal

from controller.daemon.feeds import Feed, Snapshot
from controller.daemon.memory import FailedScans, RememberedPast, RememberingReader, agents_in_sync
from controller.model.config import Environment
from controller.model.desired import Desired
from controller.model.observed import RemoteAgent
from controller.model.plan import Plan
from controller.model.public import Holding, PublicPlan
from controller.reconcile.backups import Backups
from controller.reconcile.reconciler import Reconciler
from controller.reconcile.workspace import Workspace
from controller.reports.phrases import summary

Result = Literal["in_sync", "applied", "drifted", "blocked", "failed"]
# Given the environment, its manifests, and whether the pass may write.
Opener = Callable[[Environment, Desired, bool], AbstractContextManager[Reconciler]]

# By an action's status, gravest first.
_RESULTS: dict[str, Result] = {
    "failed": "failed",
    "skipped": "failed",
    "blocked": "blocked",
    "pending": "drifted",
    "done": "applied",
}
# The agent list's activeVersionId may lag, so it is not trusted for longer than this.
_FULL_CHECK_EVERY = 10


@dataclass(frozen=True)
class PassRecord:
    """Safe to show."""

    started_at: datetime
    seconds: float
    commit: str | None
    version: str | None = None
    plan: PublicPlan | None = None
    inventory: tuple[Holding, ...] = ()
    error: str | None = None
    error_kind: str | None = None

    @property
    def result(self) -> Result:
        statuses = self.plan.statuses() if self.plan else {"failed": 1}
        return next((result for status, result in _RESULTS.items() if status in statuses), "in_sync")

    @property
    def summary(self) -> str:
        return summary(self.plan) if self.plan else self.error or ""


class Passes:
    def __init__(
        self, feed: Feed, opener: Opener, workspace: Workspace, variables: Mapping[str, str], *, writes: bool
    ) -> None:
        self._feed = feed
        self._open = opener
        self._workspace = workspace
        self._writes = writes
        self._past = RememberedPast(feed, variables)
        self._failed_scans = FailedScans()
        self._known_agents: dict[str, RemoteAgent] = {}
        self._version: str | None = None
        self._since_full_check = 0

    def run(self, snapshot: Snapshot) -> Plan | None:
        """None if the source moved on before anything was written."""
        self._since_full_check += 1
        if snapshot.version != self._version or self._since_full_check >= _FULL_CHECK_EVERY:
            self._known_agents, self._version, self._since_full_check = {}, snapshot.version, 0
        known, self._known_agents = self._known_agents, {}
        with self._open(snapshot.environment, snapshot.desired, self._writes) as reconciler:
            reader = RememberingReader(reconciler.target, known)
            plan = reconciler.plan(snapshot.desired, partial(self._past.of, snapshot), reader=reader)
            plan = self._failed_scans.hold_back(plan, snapshot.version)
            if self._writes and any(action.status == "pending" for action in plan.actions):
                if not self._feed.still_holds(snapshot, plan):
                    return None
                backups = Backups(self._workspace, snapshot.environment.name)
                plan = reconciler.execute(plan, commit=self._feed.commit, back_up=backups.save)
        self._failed_scans.learn(plan, snapshot.version)
        self._known_agents = agents_in_sync(plan)
        return plan
