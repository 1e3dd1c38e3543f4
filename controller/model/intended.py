"""What a declared tool should become, given what is live."""

from collections import defaultdict

from controller.model.desired import Tool
from controller.model.observed import RemoteTool
from controller.model.values import Definition, same


def intended(tool: Tool, remote: RemoteTool | None) -> Definition:
    """Return what a tool should become: its manifest, with the ignored fields taken from the remote tool."""
    definition = tool.tool_type.with_fields(tool.definition, tool.extra)
    parts: dict[str, list[str]] = defaultdict(list)
    for path in tool.ignore:
        name, _, part = path.partition(".")
        parts[name].append(part)
    if remote:
        for name, named in parts.items():
            tool.tool_type.carry(definition, remote.definition, name, [] if "" in named else named)
    return tool.tool_type.over(definition, remote.definition) if remote else definition


def in_sync(tool: Tool, remote: RemoteTool) -> bool:
    return tool.tool_type.agree(tool.canonical(intended(tool, remote)), tool.canonical(remote.definition))


def differing_fields(tool: Tool, remote: RemoteTool) -> list[str]:
    ours, theirs = tool.canonical(intended(tool, remote)), tool.canonical(remote.definition)
    theirs = tool.tool_type.aligned(theirs, ours)
    return [name for name in {**theirs, **ours} if not same(ours.get(name), theirs.get(name))]
