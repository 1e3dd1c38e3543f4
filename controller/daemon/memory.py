"""What one pass hands to the next. All of it only saves work: a restart loses nothing."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace

from controller.daemon.feeds import Feed, Snapshot
from controller.model.history import History
from controller.model.observed import AgentRow, RemoteAgent, RemoteTool
from controller.model.plan import Action, Plan
from controller.reconcile.history import read_history
from controller.targets.protocol import Reader


class RememberingReader:
    """Takes an agent for unchanged while the listing shows the same active revision."""

    def __init__(self, reader: Reader, known: Mapping[str, RemoteAgent]) -> None:
        self._reader = reader
        self._known = known

    def read_agent(self, row: AgentRow, *, every_branch: bool) -> RemoteAgent:
        known = self._known.get(row.id)
        if known and not every_branch and row.active_revision_id and known.row == row:
            return known
        return self._reader.read_agent(row, every_branch=every_branch)

    def list_tools(self) -> Sequence[RemoteTool]:
        return self._reader.list_tools()

    def account_id(self) -> str:
        return self._reader.account_id()

    def list_secrets(self) -> frozenset[str]:
        return self._reader.list_secrets()

    def list_agents(self, *, archived_too: bool) -> Sequence[AgentRow]:
        return self._reader.list_agents(archived_too=archived_too)

    def cannot_delete(self) -> str | None:
        return self._reader.cannot_delete()


def agents_in_sync(plan: Plan) -> dict[str, RemoteAgent]:
    """Those worth remembering. One with an action is read again, as it was written or its draft may have closed."""
    changing = {action.remote_id for action in plan.actions}
    return {agent_id: agent for agent_id, agent in plan.observed.agents.items() if agent_id not in changing}


class FailedScans:
    """The same publish would fail the same scan, so it waits for a new commit or a new head."""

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


def _attempt(action: Action, version: str) -> tuple[str, str]:
    return version, action.agent.head.revision_id if action.agent and action.agent.head else action.key


class RememberedPast:
    """Drift that is held or only detected would otherwise have the whole history read on every pass."""

    def __init__(self, feed: Feed, variables: Mapping[str, str]) -> None:
        self._feed = feed
        self._variables = variables
        self._question: object = None
        self._answer: History | None = None

    def of(self, snapshot: Snapshot, plan: Plan, stop: threading.Event) -> History | None:
        written = [action.remote.updated_at for action in plan.actions if action.remote]
        question = (snapshot.lineage, snapshot.version, plan.digest, written)
        if question != self._question:
            self._answer = read_history(snapshot.lineage, plan, snapshot.environment, self._variables, stop)
            self._question = question
            if self._answer and self._answer.damaged:
                self._question = None
                self._feed.start_afresh()
        return self._answer
