"""Indexes the remote tools, and finds the agents that use each."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from controller.model.desired import External
from controller.model.observed import Reference, RemoteAgent, RemoteTool
from controller.model.plan import Action, action_key

_UNDATED = datetime.max.replace(tzinfo=UTC)


def _age(tool: RemoteTool) -> tuple[datetime, int, str, str]:
    return tool.created_at or _UNDATED, tool.position or 0, tool.record_id, tool.id


class Library:
    def __init__(self, tools: Iterable[RemoteTool]) -> None:
        self.tools = sorted(tools, key=_age)
        self._by_id = {key: tool for tool in self.tools for key in (tool.record_id, tool.id) if key}
        self._by_name: dict[str, list[RemoteTool]] = defaultdict(list)
        for tool in self.tools:
            self._by_name[tool.name].append(tool)

    def with_id(self, tool_id: str) -> RemoteTool | None:
        return self._by_id.get(tool_id)

    def named(self, name: str) -> list[RemoteTool]:
        """Return the tools of this name, oldest first."""
        return self._by_name.get(name, [])

    def meant_by(self, external: External) -> list[RemoteTool]:
        """Return the tools that an external tool's manifest can mean."""
        if not external.id:
            return self.named(external.name)
        return [tool] if (tool := self.with_id(external.id)) else []

    def resolve(self, reference: str) -> list[RemoteTool]:
        """Return the tools that a reference can mean. It may be an id or a name, and names can repeat."""
        tool = self.with_id(reference)
        return [tool] if tool else self.named(reference)


def live_references(agent: RemoteAgent) -> Iterator[Reference]:
    if agent.head:
        for name, references in agent.head.lists.items():
            yield from (Reference(reference, f"its live {name}") for reference in references)
        yield from agent.head.fixed


def all_references(agent: RemoteAgent) -> Iterator[Reference]:
    yield from live_references(agent)
    if agent.draft:
        for references in agent.draft.lists.values():
            yield from (Reference(reference, "an open draft") for reference in references)
        yield from agent.draft.fixed
    yield from agent.elsewhere


class Reach:
    """The live agents that each action reaches. An edit to a library tool is live at once on all of them."""

    def __init__(self, actions: Sequence[Action], agents: Iterable[RemoteAgent], library: Library) -> None:
        self._users: dict[str, dict[str, RemoteAgent]] = defaultdict(dict)
        for agent in agents:
            for reference in () if agent.row.archived else live_references(agent):
                for tool in library.resolve(reference.target):
                    self._users[action_key("tool", tool.name, tool.id)][agent.row.id] = agent
        for action in actions:
            for attachment in (each for edit in action.edits.values() for each in edit.attach):
                if action.agent and action.status == "pending":
                    self._users[action_key("tool", attachment.name, attachment.id)][action.agent.row.id] = action.agent

    def of(self, action: Action) -> list[RemoteAgent]:
        """Return the agents that use the tool now, and those that this plan gives it to."""
        return sorted(self._users.get(action.key, {}).values(), key=lambda agent: agent.row.name)

    def noted_on(self, action: Action) -> Action:
        names = tuple(agent.row.name for agent in self.of(action))
        return replace(action, agents=names) if names else action
