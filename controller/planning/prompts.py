"""Advice on agents. A reference only makes a tool available: the agent calls it when its prompt says to."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from controller.model.observed import RemoteAgent
from controller.model.plan import Action, Advice
from controller.planning.agents import edited
from controller.planning.library import Library
from controller.planning.reach import Reach


def prompt_advice(actions: Sequence[Action], reach: Reach, library: Library) -> Iterator[Advice]:
    words = lru_cache(maxsize=None)(lambda prompt: frozenset(re.findall(r"\w+", prompt.casefold())))

    def names(agent: RemoteAgent, tool: str) -> bool:
        prompt = agent.head.prompt if agent.head else ""
        return tool.casefold() in (words(prompt) if re.fullmatch(r"\w+", tool) else prompt.casefold())

    for action in actions:
        if action.agent and action.edits:
            subject = f"the prompt of agent '{action.name}'"
            gained, lost = _moves(action, library)
            for tool in gained:
                if not names(action.agent, tool):
                    yield Advice("prompt-never-names-tool", f"{subject} never names '{tool}', so it may not call it")
            for tool in lost:
                if names(action.agent, tool) and tool not in _inline_names(action.agent):
                    yield Advice("prompt-names-removed-tool", f"{subject} still names '{tool}', which it loses")
        elif action.remote and action.definition and action.remote.name != action.definition["name"]:
            old = action.remote.name
            for agent in reach.of(action):
                if names(agent, old):
                    message = f"the prompt of agent '{agent.row.name}' still names '{old}', which becomes"
                    yield Advice("prompt-names-removed-tool", f"{message} '{action.name}'")


def hidden_tools(actions: Sequence[Action], reach: Reach) -> Iterator[Advice]:
    pairs = [(agent, action.name) for action in actions if action.definition for agent in reach.of(action)]
    for action in actions:
        if action.agent:
            pairs += [(action.agent, each.name) for edit in action.edits.values() for each in edit.attach]
    for agent, tool in dict.fromkeys((agent.row.name, tool) for agent, tool in pairs if tool in _inline_names(agent)):
        message = f"agent '{agent}' has an inline tool named '{tool}', which wins over the library's"
        yield Advice("inline-tool-hides-library-tool", f"{message}; remove it in the console")


def _moves(action: Action, library: Library) -> tuple[list[str], list[str]]:
    """Over all of the agent's lists, so that a move between playbooks or between twins is neither."""
    assert action.agent and action.agent.head
    lists = action.agent.head.lists
    attached = [each.name for edit in action.edits.values() for each in edit.attach]
    before, after = (
        {tool.name for references in side.values() for each in references for tool in library.resolve(each)}
        for side in (lists, edited(lists, action.edits, {}))
    )
    return sorted(set(attached) - before), sorted(before - after - set(attached))


def _inline_names(agent: RemoteAgent) -> list[object]:
    return [tool.get("name") for tool in agent.head.inline_tools] if agent.head else []
