"""Indexes the remote tools, and finds the agents that use each."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from controller.model.desired import External
from controller.model.observed import Reference, RemoteAgent, RemoteTool
from controller.model.plan import Action, Publish, action_key, among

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
        for name, references in agent.head.tool_refs.items():
            yield from (Reference(reference, f"its live {name}") for reference in references)
        yield from agent.head.read_only_refs
    for head in agent.also_live:
        yield from (Reference(target, f"its branch '{head.branch}'") for target in head.targets)


def all_references(agent: RemoteAgent) -> Iterator[Reference]:
    yield from live_references(agent)
    if agent.draft:
        for references in agent.draft.tool_refs.values():
            yield from (Reference(reference, "an open draft") for reference in references)
        yield from agent.draft.read_only_refs
    yield from agent.elsewhere


def with_reach(actions: Sequence[Action], agents: Iterable[RemoteAgent], library: Library) -> list[Action]:
    """Note on each action the live agents that use its tool now, and those that the plan gives it to."""
    users: dict[str, dict[str, str]] = defaultdict(dict)
    for agent in agents:
        if not agent.row.archived:
            for tool in (tool for each in live_references(agent) for tool in library.resolve(each.target)):
                users[action_key("tool", tool.name, tool.id)][agent.row.id] = agent.row.name
    for publish in among(actions, Publish):
        if publish.status == "pending":
            for attachment in publish.attachments:
                users[attachment.key][publish.agent.row.id] = publish.agent.row.name
    reached = ((action, tuple(sorted(users.get(action.key, {}).values()))) for action in actions)
    return [action if names == action.agents else replace(action, agents=names) for action, names in reached]
