"""Keeps what only an inline tool holds, its credentials and unknown fields, when a library tool replaces it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from controller.model.desired import Agent, Definition
from controller.model.errors import some
from controller.model.intended import intended
from controller.model.observed import Observed, RemoteTool
from controller.model.plan import Action, dotted
from controller.model.tool_shape import ToolShape
from controller.model.values import EMPTY
from controller.planning.agents import candidate_rows, replaced_inline
from controller.planning.changes import describe
from controller.planning.guards import guard_ignored_fields
from controller.planning.tools import Match


def inline_sources(agents: Sequence[Agent], observed: Observed) -> dict[str, list[RemoteTool]]:
    """Return the inline tools that the manifests replace, by name."""
    sources = defaultdict(list)
    moving = [agent for agent in agents if agent.replace_inline]
    for agent, rows in zip(moving, candidate_rows(moving, observed.agent_rows), strict=True):
        if len(rows) == 1 and (head := observed.agents[rows[0].id].head):
            for tools in replaced_inline(agent, head).values():
                for tool in tools:
                    sources[tool.name].append(tool)
    return sources


def with_inline_values(action: Action, sources: Mapping[str, Sequence[RemoteTool]]) -> Action:
    """Give a create the values that its manifest ignores, from the inline tools that it replaces."""
    tool = action.declared
    if not (tool and tool.ignore and action.verb == "create" and action.definition):
        return action
    tool_type = tool.tool_type
    offers = []
    for source in sources.get(tool.name, ()):
        held = tuple(each for each in tool.ignore if tool_type.has_value(source.definition, *each.partition(".")[::2]))
        if held and source.type == tool.type:
            definition = intended(replace(tool, ignore=held), source)
            offers.append(guard_ignored_fields(replace(action, definition=definition, remote=source)))
    if not offers:
        return action
    if refused := next((offer.reason for offer in offers if offer.reason), None):
        return action.block(refused)
    first, *others = (tool.canonical(offer.definition or {}) for offer in offers)
    if not all(tool_type.agree(first, other) for other in others):
        return action.block(
            f"the inline tools that it replaces differ in {some(tool.ignore, 20)}, which 'ignore' would take from "
            "them; make them equal in the console, or set 'replaceInline' only on agents that agree"
        )
    return replace(action, definition=offers[0].definition, changes=describe(tool_type, {}, first))


def guard_inline(actions: Sequence[Action], matches: Sequence[Match]) -> list[Action]:
    """Block each agent that would lose, with an inline tool, something that the library's tool lacks."""
    if not any(action.inline for action in actions):
        return list(actions)
    library = {match.tool.name: match.winner.definition for match in matches if match.winner}
    library |= {action.name: action.definition for action in actions if action.definition}
    blocked = {action.name for action in actions if action.declared and action.status == "blocked"}

    def guard(action: Action) -> Action:
        for tool in (tool for tools in action.inline.values() for tool in tools):
            # An agent waits for a blocked tool anyway, and that tool's reason says more.
            if tool.name not in blocked and (lost := _lost(tool, library.get(tool.name, {}))):
                return action.block(
                    f"its inline tool '{tool.name}' holds {some(lost, 10)}, which the library's tool would lack; give "
                    "the library's tool the same, or take it out of the inline tool in the console"
                )
        return action

    return list(map(guard, actions))


def _lost(tool: RemoteTool, successor: Definition) -> list[str]:
    tool_type = tool.tool_type
    kept = {each for found in _credentials(tool_type, successor).values() for each in found}
    known = _unknown_fields(tool_type, successor)
    held = _credentials(tool_type, tool.definition)
    return [
        *(f"a credential in {name}" for name, found in held.items() if not kept.issuperset(found)),
        *(f"the field {name}" for name in _unknown_fields(tool_type, tool.definition) if name not in known),
    ]


def _credentials(tool_type: ToolShape, definition: Definition) -> dict[str, list[str]]:
    form = tool_type.canonical(definition, tool_type.unknown_fields(definition))
    return {name: tool_type.credentials(value, (name,)) for name, value in form.items()}


def _unknown_fields(tool_type: ToolShape, definition: Definition) -> list[str]:
    return [dotted(path) for path, value in tool_type.unknown_fields(definition).items() if value not in EMPTY]
