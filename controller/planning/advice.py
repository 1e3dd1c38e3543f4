"""Warnings about manifests: flaws in files, renames that were not declared, and what a platform cannot hold."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from controller.model.desired import Tool
from controller.model.errors import Problem
from controller.model.plan import Action, Delete, Plan, Publish, Write, among
from controller.model.public import Advice
from controller.model.tool_shape import ToolShape
from controller.model.values import Definition, dig, flattened, whole
from controller.planning.situation import Situation


def platform_advice(plan: Plan, situation: Situation) -> Iterable[Advice]:
    return situation.policy.environment.platform.advise(situation.matching.desired.tools, plan.actions)


def flaws(plan: Plan, situation: Situation) -> Iterator[Advice]:
    """Yield the warnings about files, each with its manifests and with the actions that would bring its value in."""
    desired = situation.matching.desired
    if not desired.warnings:
        return
    writes = {(action.kind, action.name): action for action in among(plan.actions, Write) if action.changes}
    publishes = {action.agent.row.id: action for action in among(plan.actions, Publish)}
    tools: dict[Problem, list[str]] = defaultdict(list)
    agent_ids: dict[Problem, list[str]] = defaultdict(list)
    harmful: dict[Problem, set[str]] = defaultdict(set)
    for tool in (*desired.tools, *desired.items):
        for flaw in tool.flaws:
            tools[flaw].append(tool.name)
            write = writes.get((tool.kind, tool.name))
            if flaw.warning_code == "incomplete-request":
                harmful[flaw].update(_making_callable(tool, write, publishes.values()))
            # A platform that builds the body itself gives each value its quotes.
            elif write and _brings_in(write, flaw) and not (tool.portable and flaw.warning_code == "placeholder-type"):
                harmful[flaw].add(write.key)
    for agent_id, agent in plan.manifests.items():
        for flaw in agent.flaws:
            agent_ids[flaw].append(agent_id)
            if (publish := publishes.get(agent_id)) and _brings_in(publish, flaw):
                harmful[flaw].add(publish.key)
    for flaw in desired.warnings:
        advice = Advice(flaw.warning_code, str(flaw), tools=tuple(tools[flaw]), harmful=frozenset(harmful[flaw]))
        yield replace(advice, agent_id=agent_ids[flaw][0]) if len(agent_ids[flaw]) == 1 else advice


def _brings_in(action: Action, flaw: Problem) -> bool:
    """Tell whether an action creates a flawed value, or changes a field to it."""
    texts = [whole(action.name)] if action.verb == "create" else []
    for change in action.changes:
        is_new = change.before is None or change.path[-1] == "type"
        texts += ["".join(map(whole, map(str, change.path))) if is_new else "", flattened(change.after)]
    return any(sign in text for text in texts for sign in flaw.signs)


def _making_callable(tool: Tool, write: Write | None, publishes: Iterable[Publish]) -> Iterator[str]:
    """Yield the keys of the actions that give an agent a tool whose request is incomplete, or make it incomplete."""
    if not tool.tool_type.is_enabled(tool.definition):
        return
    if write and write.agents and any(change.path[-1] in ("url", "method", "enabled") for change in write.changes):
        yield write.key
    for publish in publishes:
        if any(each.name == tool.name for each in publish.attachments):
            yield publish.key


def likely_renames(plan: Plan, situation: Situation) -> Iterator[Advice]:
    deleted: dict[str, list[str]] = defaultdict(list)
    for delete in among(plan.actions, Delete):
        if not delete.copy_of:
            for trait in traits(delete.remote.tool_type, delete.remote.definition):
                deleted[trait].append(delete.name)
    if not (deleted and situation.policy.environment.platform.renames_in_place):
        return
    for write in among(plan.actions, Write):
        if (write.kind, write.verb) == ("tool", "create") and not write.declared.renamed_from:
            alike = (deleted[trait] for trait in traits(write.tool_type, write.definition))
            if old := next((names[0] for names in alike if len(names) == 1), None):
                remedy = f"add 'renamedFrom: [{old}]' to keep its id"
                message = f"'{write.name}' looks like '{old}' under a new name; {remedy}"
                yield Advice("likely-rename", message, tools=(write.name, old))


def traits(tool_type: ToolShape, definition: Definition) -> Iterator[str]:
    """Yield the signs by which a tool can be recognized under another name, strongest first."""
    form = tool_type.canonical(definition)
    yield json.dumps({**form, "name": None}, sort_keys=True)
    for fields in tool_type.likeness:
        values = [dig(form, *field.split(".")) for field in fields]
        if values[0]:
            yield json.dumps([form["type"], *values])
