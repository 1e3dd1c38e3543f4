"""Checks manifests against each other: within an environment, and between environments that share an account."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice

from controller.documents.files import Document
from controller.documents.slips import invisible_in
from controller.manifests.agents import list_place
from controller.manifests.resolving import Declaration, Identity, environments_of
from controller.model.desired import (
    CONFIG_FILE,
    MAIN_LIST,
    MAX_PROBLEMS,
    Agent,
    Desired,
    External,
    Tool,
    prompt_path,
    sharing_a_variable,
)
from controller.model.environment import Config, Environment
from controller.model.errors import Location, Problem, closest, did_you_mean, some
from controller.model.mentions import ToolNames, names_tool
from controller.model.patterns import selects
from controller.model.target import Target
from controller.model.values import dig
from controller.platforms import platform_named, platform_names
from controller.redaction.scrubbing import quoted


def contradictions(desired: Desired) -> list[Problem]:
    """Return an error for each two manifests that claim the same thing."""
    return [*_repeats(desired), *_stored_name_clashes(desired), *_renames(desired)]


def _named_tools(desired: Desired) -> list[Tool | External]:
    return [*desired.tools, *desired.externals]


def trespasses(desired: Desired, environment: Environment) -> Iterator[Problem]:
    """Yield an error for each name that a tool has or had, and that its environment does not own."""
    outside = f"is outside what environment '{environment.name}' owns ({some(environment.owned) or 'nothing'})"
    for tool in desired.tools:
        if not environment.owns(tool.name):
            remedy = "rename it, add it to 'owns', or give only its name and 'external: true' if it is another team's"
            yield Problem(tool.location, f"the tool '{tool.name}' {outside}", remedy)
        for old in tool.renamed_from:
            if not environment.owns(old):
                remedy = "remove this entry, or add the name to 'owns'"
                yield Problem(tool.location, f"renamedFrom names '{old}', which {outside}", remedy)


def _repeats(desired: Desired) -> Iterator[Problem]:
    # Manifests may share a name only if each pins its own remote object.
    groups: dict[str, list[tuple[str | None, str | None, Location]]] = {
        "tool": [(tool.name, tool.id, tool.location) for tool in _named_tools(desired)],
        "agent": [(agent.name, agent.id, agent.location) for agent in desired.agents],
        "secret": [(secret.name, None, secret.location) for secret in desired.secrets],
    }
    for item in desired.items:
        groups.setdefault(item.kind, []).append((item.name, item.id, item.location))
    externals = {each.name for each in desired.externals}
    for kind, entries in groups.items():
        by_name: dict[str, tuple[str | None, Location]] = {}
        by_id: dict[str, Location] = {}
        for name, pinned, location in entries:
            if pinned in by_id:
                yield Problem(location, f"this id is also pinned at {by_id[pinned]}", "keep one manifest")
            elif name in by_name and (not (pinned and by_name[name][0]) or (kind == "tool" and name in externals)):
                cause = f"the {kind} {quoted(name or '')} is also declared at {by_name[name][1]}"
                yield Problem(location, cause, "keep one, or give each its own 'environments'")
            if name:
                by_name.setdefault(name, (pinned, location))
            if pinned:
                by_id.setdefault(pinned, location)


def _stored_name_clashes(desired: Desired) -> Iterator[Problem]:
    for secret, first in sharing_a_variable(desired.secrets):
        if secret.name == first.name:
            continue
        if secret.stored_name == first.stored_name:
            plain, versioned = (first, secret) if secret.version else (secret, first)
            yield Problem(plain.location, f"the secret at {versioned.location} is stored under this name", "keep one")
        else:
            cause = f"the secret at {first.location} takes its value from {first.variable} too"
            yield Problem(secret.location, cause, "rename one, or give one a 'version' that the other lacks")
    derived = {
        name: each
        for each in desired.secrets
        for suffix in each.needed
        if suffix
        for name in (each.name + suffix, each.stored_name + suffix)
    }
    for secret in desired.secrets:
        if secret.name in derived:
            cause = f"a secret of this name is made from the one at {derived[secret.name].location}"
            yield Problem(secret.location, cause, "keep one")


def _renames(desired: Desired) -> Iterator[Problem]:
    declared = {tool.name: tool.location for tool in _named_tools(desired)}
    claimed: dict[str, Location] = {}
    for tool in desired.tools:
        for old in tool.renamed_from:
            if old in declared:
                cause = f"renamedFrom names '{old}', which is still declared at {declared[old]}"
                yield Problem(tool.location, cause, "remove that manifest, or this entry")
            elif old in claimed:
                cause = f"renamedFrom names '{old}', as does the tool at {claimed[old]}"
                yield Problem(tool.location, cause, "let one tool take its place")
            claimed.setdefault(old, tool.location)


def unknown_references(
    desired: Desired, declarations: Sequence[Declaration], environment: Environment
) -> Iterator[Problem]:
    declared = dict.fromkeys(each for tool in _named_tools(desired) for each in (tool.name, tool.id) if each)
    renamed = {old: tool.name for tool in desired.tools for old in tool.renamed_from}
    skipped = {item.name: item.type for item in desired.skipped if isinstance(item, Tool)}
    invalid = {str(each.filled.node.get("name")) for each in declarations if each.item is None}
    agents = ((each.item, each.filled) for each in declarations if each.held and isinstance(each.item, Agent))
    references = (entry for agent, document in agents for entry in _references(agent, document))
    unknown = [entry for entry in references if not (entry[0] in declared or entry[0] in invalid)]
    for number, (name, location) in enumerate(unknown[: MAX_PROBLEMS + 1]):
        if name in skipped:
            cause = f"'{name}' is a {skipped[name]}, which {environment.platform.title} cannot hold"
            yield Problem(location, cause, "remove the reference")
            continue
        remedy = (
            f"if the platform has it, run `toolsync pull --env {environment.name} {shlex.quote(name[:100])}`, "
            "or move it to 'keep' if someone else manages it; otherwise declare it"
        )
        if name in renamed:
            remedy = f"use its new name, '{renamed[name]}'"
        elif number < 50 and (meant := closest(name, declared)):
            remedy = f"did you mean '{meant}'? Or, {remedy}"
        yield Problem(location, f"no tool {quoted(name)} is declared for environment '{environment.name}'", remedy)


def _references(agent: Agent, document: Document) -> Iterator[tuple[str, Location]]:
    """Yield each tool name in an agent's lists, with its line."""
    for name in agent.tool_refs:
        place = list_place(document, name)
        yield from ((tool, document.at(*place, index)) for index, tool in enumerate(dig(document.node, *place)))


def lacking_target(declaration: Declaration, config: Config) -> Iterator[Problem]:
    """Yield an error for a tool that each of its environments would skip, so that it could never go live."""
    tool = declaration.item
    if declaration.held or not isinstance(tool, Tool) or tool.kind != "tool":
        return
    holders = [name for name, each in config.environments.items() if _takes(each.platform, tool)]
    only = environments_of(declaration.written)
    if any(only is None or name in only for name in holders):
        return
    if holders:
        remedy = f"add '{holders[0]}' to its 'environments'"
    else:
        target = next(name for name in platform_names() if _takes(platform_named(name), tool))
        remedy = f"add one to {CONFIG_FILE}, which may be a sandbox: `{target}: {{target: {target}, sandbox: true}}`"
    cause = f"{quoted(tool.name, 'this tool')} is a {tool.type}, which none of its environments can hold"
    yield Problem(declaration.written.at("type"), cause, remedy)


def _takes(platform: Target, tool: Tool) -> bool:
    return tool.type in platform.tool_types or tool.type in platform.translates


def neighbours(config: Config, environment: Environment) -> list[Environment]:
    """Return the other environments on the same account."""
    if environment.sandbox or not environment.account_id:
        return []
    account = (environment.platform, environment.account_id)
    others = [each for each in config.environments.values() if each.name != environment.name and not each.sandbox]
    return [each for each in others if (each.platform, each.account_id) == account]


def shared_names(
    environment: Environment, desired: Desired, other: Environment, claims: Sequence[Identity]
) -> Iterator[Problem]:
    """Yield an error if two environments on one account own the same name, as staging would overwrite production."""
    tools = {each.name for each in claims if each.kind == "tool" and each.held}
    agents = {each.id or each.name for each in claims if each.kind == "agent" and not each.shared}
    names = {name for tool in desired.tools for name in (tool.name, *tool.renamed_from)}
    # An environment never prunes what it declares as external.
    ours, theirs = {each.name for each in desired.externals}, {each.name for each in claims if each.external}
    shared = {name for name in names if name in tools or (other.prunes(name) and name not in theirs)}
    shared |= {name for name in tools - ours if environment.prunes(name)}
    shared |= agents & {agent.id or agent.label for agent in desired.agents}
    if shared:
        first, second = sorted((environment, other), key=lambda each: each.location.line)
        yield Problem(
            second.location,
            f"environments '{first.name}' and '{second.name}' share an account and both own {some(sorted(shared))}",
            "give each its own names, as in ${prefix}name, and prune patterns that match only those",
        )


def unknown_environments(document: Document, config: Config) -> Iterator[Problem]:
    names = environments_of(document)
    if names == []:
        remedy = "name at least one, or remove the key to mean all"
        yield Problem(document.at("environments"), "an empty 'environments' could mean all or none", remedy)
    named: list[tuple[tuple[str, str | int], str]] = [
        (("environments", at), name) for at, name in enumerate(names or ())
    ]
    if isinstance(overrides := document.node.get("overrides"), dict):
        named += [(("overrides", name), name) for name in overrides]
    unknown = [(place, name) for place, name in named if name not in config.environments]
    for place, name in unknown[: MAX_PROBLEMS + 1]:
        remedy = did_you_mean(name, config.environments, "add it to toolsync.yaml")
        if character := invisible_in(name):
            remedy = f"remove the {character} from its name"
        yield Problem(document.at(*place), f"there is no environment {quoted(name)}", remedy)


def prompt_warnings(desired: Desired) -> list[Problem]:
    """Return a warning wherever a declared prompt and its agent's tools disagree.

    They are not part of loading, since a plan makes this check itself, against what the agent really has.
    """
    current = desired.current_names
    names = ToolNames(current)
    pinned = desired.pinned_names
    by_name = (
        replace(
            agent,
            tool_refs={key: tuple(pinned.get(each, each) for each in held) for key, held in agent.tool_refs.items()},
        )
        for agent in desired.agents
    )
    found = (
        warning
        for agent in by_name
        for warning in chain(_never_named(agent), _not_attached(agent, names, current))
        if warning.warning_code not in agent.accept
    )
    return list(islice(found, MAX_PROBLEMS))


def _never_named(agent: Agent) -> Iterator[Problem]:
    for list_name, tools in agent.tool_refs.items():
        if own := agent.prompts.get(prompt_path(list_name)):
            prompts, subject = [own], f"{_prompt_label(agent, list_name)} never names"
        elif list_name == MAIN_LIST and all(
            prompt_path(name) in agent.prompts for name in agent.tool_refs.keys() - {MAIN_LIST}
        ):
            prompts, subject = list(agent.prompts.values()), f"no prompt of agent {quoted(agent.label)} names"
        else:
            continue
        for tool in tools:
            if prompts and not any(names_tool(prompt.text, tool) for prompt in prompts):
                cause = f"{subject} {quoted(tool, 'one of its tools')}, so it may not call it"
                yield Problem(
                    prompts[0].location, cause, "say when to call it, or detach it", "prompt-never-names-tool"
                )


def _not_attached(agent: Agent, names: ToolNames, current: Mapping[str, str]) -> Iterator[Problem]:
    """`current` has today's name of a tool by each name that it has or had."""
    for path, prompt in agent.prompts.items():
        list_name = MAIN_LIST if path == prompt_path(MAIN_LIST) else path.removesuffix(".prompt")
        attached = {tool.casefold() for each in (list_name, MAIN_LIST) for tool in agent.tool_refs.get(each, ())}
        # A list that the manifest leaves to the console may hold any tool, but none under a former name.
        missing = [
            name
            for name in names.named_in(prompt.text)
            if (list_name in agent.tool_refs or current[name] != name)
            and not (selects(agent.keep, name) or name.casefold() in attached)
        ]
        if not missing:
            continue
        numbered = reversed(list(enumerate(prompt.text.split("\n"))))
        lines = {name: index for index, line in numbered for name in names.named_in(line)}
        for name in missing:
            fact, remedy = "is not attached", "add it to 'toolRefs', or take it out of the prompt"
            if current[name] != name:
                fact, remedy = "was renamed", f"write {quoted(current[name], 'its new name')}"
            cause = f"{_prompt_label(agent, list_name)} names {quoted(name, 'a tool')}, which {fact}"
            yield Problem(prompt.location_of(lines.get(name, 0)), cause, remedy, "prompt-names-removed-tool")


def _prompt_label(agent: Agent, list_name: str) -> str:
    playbook = "" if list_name == MAIN_LIST else f"playbook {quoted(list_name.partition('.')[2])} of "
    return f"the prompt of {playbook}agent {quoted(agent.label)}"
