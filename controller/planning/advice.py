"""Warnings that a reviewer should read: breaking changes, prompts out of step with tools, and secrets."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

from controller.model.desired import Definition, Desired
from controller.model.errors import some
from controller.model.observed import Observed, RemoteAgent
from controller.model.plan import Action
from controller.model.public import MASK, Advice
from controller.planning.agents import edited
from controller.planning.library import Library, Reach
from controller.redaction.names import reads_as_secret_name
from controller.tool_types.base import ToolType


def breaking_changes(action: Action) -> Iterator[Advice]:
    if not (action.previous and action.definition):
        return
    tool_type = action.tool_type
    before, after = map(tool_type.canonical, (action.previous.definition, action.definition))
    users = f" (used by {some(action.agents, 3)})" if action.agents else ""

    def advice(code: str, what: str) -> Advice:
        return Advice(code, f"'{action.name}' {what}, which can break its callers{users}")

    old, new = ({each["name"]: each for each in tool_type.parameters(form)} for form in (before, after))
    for name, parameter in old.items():
        if name not in new:
            yield advice("parameter-removed", f"loses the parameter '{name}'")
        elif parameter["type"] != new[name]["type"]:
            yield advice("parameter-retyped", f"changes '{name}' from {parameter['type']} to {new[name]['type']}")
        elif lost := sorted(set(parameter.get("values", ())) - set(new[name].get("values", ()))):
            yield advice("enum-value-removed", f"no longer takes {some(lost)} for '{name}'")
    for name, parameter in new.items():
        if parameter.get("required") and not old.get(name, {}).get("required"):
            yield advice("parameter-newly-required", f"now requires '{name}'")
    kept = set(tool_type.results(after))
    for variable in tool_type.results(before):
        if variable not in kept:
            yield advice("response-variable-removed", f"no longer sets '{variable}'")


def secrets_to_new_hosts(actions: Sequence[Action], observed: Observed) -> Iterator[Advice]:
    """Warn of a secret that goes to a new host, since whoever can change a URL can have it sent there."""
    stored = set(map(unversioned, observed.secrets))
    hosts: dict[str, set[str]] = defaultdict(set)
    for tool in observed.tools if stored else ():
        for secret in tool.tool_type.secrets(tool.definition):
            hosts[unversioned(secret)].add(tool.tool_type.destination(tool.definition))
    for action in actions:
        for secret in action.tool_type.secrets(action.definition) if action.definition else ():
            host, known = action.tool_type.destination(action.definition or {}), hosts[unversioned(secret)]
            if unversioned(secret) in stored and host not in known:
                so_far = f"so far it goes to {some(sorted(known), 3)}" if known else "no library tool uses it so far"
                shown = secret if reads_as_secret_name(secret, observed.secrets) else MASK
                yield Advice("secret-to-new-host", f"'{action.name}' would send the secret {shown} to {host}; {so_far}")


def likely_renames(actions: Sequence[Action]) -> Iterator[Advice]:
    deleted: dict[str, list[str]] = defaultdict(list)
    for action in actions:
        if action.verb == "delete" and action.remote and not action.duplicate:
            for trait in traits(action.tool_type, action.remote.definition):
                deleted[trait].append(action.name)
    for action in actions if deleted else ():
        if action.verb == "create" and action.definition and action.declared and not action.declared.renamed_from:
            alike = (deleted[trait] for trait in traits(action.tool_type, action.definition))
            if old := next((names[0] for names in alike if len(names) == 1), None):
                remedy = f"add 'renamedFrom: [{old}]' to keep its id"
                yield Advice("likely-rename", f"'{action.name}' looks like '{old}' under a new name; {remedy}")


def traits(tool_type: ToolType, definition: Definition) -> Iterator[str]:
    """Yield the signs by which a tool can be recognized under another name, strongest first."""
    form = tool_type.canonical(definition)
    yield json.dumps({**form, "name": None}, sort_keys=True)
    for fields in tool_type.likeness:
        if form.get(fields[0]):
            yield json.dumps([form["type"], *(form.get(field) for field in fields)])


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
    """Return the tools that the agent gains, and those that it loses. A move between playbooks or twins is neither."""
    assert action.agent and action.agent.head
    lists = action.agent.head.lists
    attached = [each.name for edit in action.edits.values() for each in edit.attach]
    before, after = (
        {tool.name for references in side.values() for each in references for tool in library.resolve(each)}
        for side in (lists, edited(lists, action.edits, {}))
    )
    return sorted(set(attached) - before), sorted(before - after - set(attached))


def _inline_names(agent: RemoteAgent) -> list[str]:
    return [tool.name for tool in agent.head.inline_tools] if agent.head else []


def unversioned(stored_name: str) -> str:
    return re.sub(r"_V\d+$", "", stored_name)


def unused_versions(desired: Desired, observed: Observed, actions: Sequence[Action]) -> Iterator[Advice]:
    if not desired.secrets:
        return
    replaced = {action.remote_id for action in actions if action.kind == "tool" and action.status == "pending"}
    staying = [
        *(tool for tool in observed.tools if tool.id not in replaced),
        *(tool for agent in observed.agents.values() if agent.head for tool in agent.head.inline_tools),
    ]
    used = {secret for tool in staying for secret in tool.tool_type.secrets(tool.definition)}
    used |= {
        secret for action in actions if action.definition for secret in action.tool_type.secrets(action.definition)
    }
    used |= {secret.stored_name for secret in desired.secrets}
    families = {secret.name for secret in desired.secrets}
    for name in sorted(observed.secrets):
        if name not in used and unversioned(name) in families:
            advice = "delete it in the console, unless an agent's inline tool needs it"
            yield Advice("unused-secret", f"no library tool will use the old secret {name}; {advice}")
