"""Warnings that a reviewer should read: breaking changes, flaws in files, and prompts out of step with tools."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from controller.model.desired import MAIN_LIST, Definition, Desired, Tool, prompt_path
from controller.model.errors import Problem, some
from controller.model.mentions import ToolNames, names_tool
from controller.model.observed import Head, Observed
from controller.model.plan import Action
from controller.model.public import Advice
from controller.model.tool_shape import ToolShape
from controller.model.values import dig, flattened, whole
from controller.planning.agents import edited, manifests_by_id, rewritten
from controller.planning.library import Library, Reach
from controller.planning.staging import depends_on


def flaws(desired: Desired, actions: Sequence[Action], observed: Observed, reach: Reach) -> Iterator[Advice]:
    """Yield the warnings about files, each with its manifests and with the actions that would bring its value in."""
    if not desired.warnings:
        return
    writes = {
        (action.kind, action.remote_id if action.agent else action.name): action for action in actions if action.changes
    }
    agents = manifests_by_id(desired.agents, observed.agent_rows)
    tools: dict[Problem, list[str]] = defaultdict(list)
    agent_ids: dict[Problem, list[str]] = defaultdict(list)
    harmful: dict[Problem, set[str]] = defaultdict(set)
    for tool in desired.tools:
        for flaw in tool.flaws:
            tools[flaw].append(tool.name)
            write = writes.get(("tool", tool.name))
            if flaw.warning_code == "incomplete-request":
                harmful[flaw].update(_making_callable(tool, write, actions, reach))
            # A platform that builds the body itself gives each value its quotes.
            elif write and _brings_in(write, flaw) and not (tool.portable and flaw.warning_code == "placeholder-type"):
                harmful[flaw].add(write.key)
    for agent_id, agent in agents.items():
        for flaw in agent.flaws:
            agent_ids[flaw].append(agent_id)
            if (write := writes.get(("agent", agent_id))) and _brings_in(write, flaw):
                harmful[flaw].add(write.key)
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


def _making_callable(tool: Tool, write: Action | None, actions: Sequence[Action], reach: Reach) -> Iterator[str]:
    """Yield the keys of the actions that give an agent a tool whose request is incomplete, or make it incomplete."""
    if not tool.tool_type.is_enabled(tool.definition):
        return
    if write and reach.of(write) and any(change.path[-1] in ("url", "method", "enabled") for change in write.changes):
        yield write.key
    for action in actions:
        if any(each.name == tool.name for edit in action.edits.values() for each in edit.attach):
            yield action.key


def breaking_changes(action: Action) -> Iterator[Advice]:
    if not (action.previous and action.definition):
        return
    tool_type = action.tool_type
    before, after = map(tool_type.canonical, (action.previous.definition, action.definition))
    users = f" (used by {some(action.agents, 3)})" if action.agents else ""

    def advice(code: str, what: str) -> Advice:
        return Advice(code, f"'{action.name}' {what}, which can break its callers{users}", tools=(action.name,))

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
                message = f"'{action.name}' looks like '{old}' under a new name; {remedy}"
                yield Advice("likely-rename", message, tools=(action.name, old))


def traits(tool_type: ToolShape, definition: Definition) -> Iterator[str]:
    """Yield the signs by which a tool can be recognized under another name, strongest first."""
    form = tool_type.canonical(definition)
    yield json.dumps({**form, "name": None}, sort_keys=True)
    for fields in tool_type.likeness:
        values = [dig(form, *field.split(".")) for field in fields]
        if values[0]:
            yield json.dumps([form["type"], *values])


def prompt_advice(actions: Sequence[Action], reach: Reach, library: Library, *, sandbox: bool) -> Iterator[Advice]:
    """Warn of tools that are out of step with an agent's instructions, as the plan leaves them."""
    heads = _planned_heads(actions)
    for action in actions:
        if action.agent and action.agent.head and action.changes:
            agent_id, subject = action.agent.row.id, f"the prompt of agent '{action.name}'"
            head = heads[agent_id]
            gained, lost = _moves(action, library)
            # The embedded sandbox's agents have no prompt but a declared one.
            for tool in gained if head.prompt.strip() or not sandbox else ():
                # A tool that was inline until now is not new to the agent.
                if not (names_tool(head.prompt, tool) or tool in _inline_names(action.agent.head)):
                    message = f"{subject} never names '{tool}', so it may not call it"
                    yield Advice("prompt-never-names-tool", message, agent_id=agent_id, mention=tool)
            for tool in lost:
                if depends_on(head, tool):
                    message = f"{subject} still names '{tool}', which it loses"
                    yield Advice("prompt-names-removed-tool", message, agent_id=agent_id, mention=tool)
        elif action.remote and action.definition and action.remote.name != action.definition["name"]:
            old = action.remote.name
            for agent in reach.of(action):
                planned = heads.get(agent.row.id, agent.head)
                if planned and depends_on(planned, old):
                    message = f"the prompt of agent '{agent.row.name}' still names '{old}', which becomes"
                    message += f" '{action.name}'"
                    yield Advice(
                        "prompt-names-removed-tool", message, tools=(action.name,), agent_id=agent.row.id, mention=old
                    )


def declared_prompt_advice(
    desired: Desired, actions: Sequence[Action], observed: Observed, library: Library
) -> Iterator[Advice]:
    """Check each declared prompt as `validate` does, but against all that its agent will really have."""
    declared = manifests_by_id([agent for agent in desired.agents if agent.prompts], observed.agent_rows)
    if not declared:
        return
    known = ToolNames(desired.current_names)
    heads = _planned_heads(actions)
    new_names = {action.remote_id or action.key: action.name for action in actions if action.definition}

    def names_of(references: Sequence[str]) -> set[str]:
        ids = {tool.id: tool.name for each in references for tool in library.resolve(each)}
        created = (new_names[each] for each in references if each in new_names)
        return {name.casefold() for name in (*created, *(new_names.get(key, name) for key, name in ids.items()))}

    for agent_id, agent in declared.items():
        head = heads.get(agent_id, observed.agents[agent_id].head)
        if head is None:
            continue
        subject = f"the prompt of agent '{observed.agents[agent_id].row.name}'"
        everywhere = names_of([*head.lists.get(MAIN_LIST, ()), *(each.target for each in head.fixed)])
        everywhere |= {name.casefold() for name in _inline_names(head)}
        for list_name, references in head.lists.items():
            prompt = agent.prompts.get(prompt_path(list_name))
            for tool in agent.lists.get(list_name, ()) if prompt or list_name == MAIN_LIST else ():
                if not names_tool(head.prompt, tool):
                    message = f"{subject} never names '{tool}', so it may not call it"
                    yield Advice("prompt-never-names-tool", message, agent_id=agent_id, mention=tool)
            held = everywhere | names_of(references)
            for tool in known.named_in(prompt.text) if prompt else ():
                if prompt and tool.casefold() not in held:
                    message = f"{subject} in {prompt.location.path} names '{tool}', which is not attached"
                    message += "" if list_name == MAIN_LIST else f" to {list_name}"
                    yield Advice("prompt-names-removed-tool", message, agent_id=agent_id, mention=tool)


def hidden_tools(actions: Sequence[Action], reach: Reach) -> Iterator[Advice]:
    heads = _planned_heads(actions)
    written = {action.name for action in actions if action.definition}
    pairs = [(agent, action.name) for action in actions if action.definition for agent in reach.of(action)]
    for action in actions:
        if action.agent:
            pairs += [(action.agent, each.name) for edit in action.edits.values() for each in edit.attach]
    for (agent_id, tool), agent in {(agent.row.id, tool): agent for agent, tool in pairs}.items():
        if tool in _inline_names(heads.get(agent_id, agent.head)):
            message = f"agent '{agent.row.name}' has an inline tool named '{tool}', which wins over the library's"
            message += "; set 'replaceInline: true' on the agent, or remove it in the console"
            tools = (tool,) if tool in written else ()
            yield Advice("inline-tool-hides-library-tool", message, tools=tools, agent_id=agent_id)


def _planned_heads(actions: Sequence[Action]) -> dict[str, Head]:
    """Return, by agent id, the heads that the plan rewrites. A blocked rewrite counts, as it is what is reviewed."""
    return {
        action.agent.row.id: rewritten(action.agent.head, action, {})
        for action in actions
        if action.agent and action.agent.head
    }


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


def _inline_names(head: Head | None) -> list[str]:
    return [tool.name for tool in head.inline_tools] if head else []
