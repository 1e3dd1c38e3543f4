"""The remote tools, indexed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from controller.model.observed import Reference, RemoteAgent, RemoteTool

_UNDATED = datetime.max.replace(tzinfo=UTC)


class Library:
    def __init__(self, tools: Iterable[RemoteTool]) -> None:
        self.tools = sorted(tools, key=lambda tool: (tool.created_at or _UNDATED, tool.record_id, tool.id))
        self._by_id = {key: tool for tool in self.tools for key in (tool.record_id, tool.id) if key}
        self._by_name: dict[str, list[RemoteTool]] = defaultdict(list)
        for tool in self.tools:
            self._by_name[tool.name].append(tool)

    def with_id(self, tool_id: str) -> RemoteTool | None:
        return self._by_id.get(tool_id)

    def named(self, name: str) -> list[RemoteTool]:
        """Oldest first."""
        return self._by_name.get(name, [])

    def resolve(self, reference: str) -> list[RemoteTool]:
        """Playbooks may refer to a tool by either id or by name, and names can repeat."""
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
