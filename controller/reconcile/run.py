"""What the writers of one apply share: its checks on the source, its retries, and what it has done so far."""

import math
import threading
from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property
from typing import TypeVar

from controller.http.pacing import Clock, Retries, write_under_way
from controller.model.errors import Blocked, Deferred, SourceChanged, SourceError, UnknownOutcome
from controller.model.plan import Plan
from controller.model.public import RemoteRun
from controller.planning.library import Library
from controller.planning.routes import Toolbox
from controller.reconcile.account import Account
from controller.reconcile.references import ReferenceNames
from controller.reconcile.source import Snapshot
from controller.reconcile.workspace import Backups

T = TypeVar("T")
Tested = dict[tuple[str, str], tuple[RemoteRun, ...]]
"""The runs that one version of the manifests has had, by the agent's id and revision."""

_SOURCE_FRESH_SECONDS = 2.0
_LISTING_FRESH_SECONDS = 5.0


def changed_since_the_plan(what: str) -> Blocked:
    return Blocked(f"someone {what} since the plan, so it was left alone; plan again")


class SourceCheck:
    """Confirms the source for all workers, as often as that is cheap. Once it has failed, it stays failed."""

    def __init__(self, confirm: Callable[[], None], clock: Clock) -> None:
        self.error: SourceChanged | SourceError | None = None
        self._confirm = confirm
        self._clock = clock
        self._lock = threading.Lock()
        self._holds_until = -math.inf

    def invalidate(self) -> None:
        self._holds_until = -math.inf

    def confirm(self) -> None:
        with self._lock:
            started = self._clock.now()
            if self.error is None and started >= self._holds_until:
                try:
                    self._confirm()
                except (SourceChanged, SourceError) as error:
                    self.error = error
                # A slow check would otherwise take up most of the run.
                took = self._clock.now() - started
                self._holds_until = self._clock.now() + min(max(_SOURCE_FRESH_SECONDS, 10 * took), 30)
            if self.error:
                raise self.error


class Run:
    def __init__(
        self,
        account: Account,
        snapshot: Snapshot,
        plan: Plan,
        source: SourceCheck,
        backups: Backups,
        label: str,
        tested: Tested,
    ) -> None:
        self.account, self.plan, self.source, self.tested = account, plan, source, tested
        self.snapshot, self.desired = snapshot, snapshot.desired
        self.clock = account.connection.clock
        self.backups = backups
        self.label = label
        self.actions = {action.key: action for action in plan.actions}
        """Each action as it stands, by its key."""
        self.created: dict[str, str] = {}
        """The id of each item that was written, by the key of its action."""
        self.test_runs: dict[str, tuple[RemoteRun, ...]] = {}
        """By the key of the agent's action."""
        self.wrote = False
        """Whether any write took effect, or may have."""
        self.waited_at = -math.inf
        """When a write last had to wait, after which nothing that was read before counts."""
        self._lock = threading.Lock()
        self._agent_names: tuple[float, frozenset[str]] | None = None

    def agent_names(self) -> frozenset[str]:
        """Return the names of the active agents. Workers share a listing, until it is old or one of them has waited."""
        with self._lock:
            agents, now = self.account.client.agents, self.clock.now()
            if self._agent_names is None or self._agent_names[0] <= max(self.waited_at, now - _LISTING_FRESH_SECONDS):
                self._agent_names = (
                    now,
                    frozenset(row.name for row in (agents.list(archived_too=False) if agents else ())),
                )
            return self._agent_names[1]

    @cached_property
    def toolbox(self) -> Toolbox:
        return Toolbox(Library(self.plan.observed.tools), self.desired.current_names, self.account.platform)

    @cached_property
    def reference_names(self) -> ReferenceNames:
        return ReferenceNames(self.plan)

    def retrying(self, attempt: Callable[[], T], attempts: int = 5) -> T:
        """Repeat a write that was put off or whose answer was lost. Each attempt must start by reading."""
        retries = Retries(self.clock, attempts)
        while True:
            try:
                return attempt()
            except (Deferred, UnknownOutcome) as error:
                with write_under_way() if isinstance(error, UnknownOutcome) else nullcontext():
                    retries.wait(error)
                    # A pause that the platform asked for must end before anything is confirmed.
                    self.account.connection.limiter.wait_out_pause()
                self.has_waited()

    def has_waited(self) -> None:
        """Have nothing that was read or confirmed so far count for a write."""
        self.waited_at = self.clock.now()
        self.source.invalidate()
        for listing in self.account.listings.values():
            listing.invalidate()
