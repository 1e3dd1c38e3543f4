"""The three-way merge of a pull: for each value in which a manifest and the platform differ, which side changed it.

A value's base is a commit that declared the live value, or else HEAD. Nothing here reads or writes anything.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from controller.editing.drafts import equal
from controller.model.changes import describe
from controller.model.desired import Agent, Tool, prompt_path, same_prompt
from controller.model.frozen import frozen
from controller.model.intended import intended
from controller.model.observed import RemoteTool
from controller.model.patterns import selects
from controller.model.plan import Change, PastTool
from controller.model.settings import SettingsShape
from controller.model.tool_shape import ToolShape, record_labels
from controller.model.values import ABSENT, Definition, dotted, same
from controller.planning.origin import Live
from controller.redaction.names import holds_headers

# Where a value was changed.
Side = Literal["here", "platform", "both"]
# Lists of names whose order means nothing.
_SETS = ("values", "enum", "required")


@frozen()
class ToolMerge:
    target: RemoteTool  # the remote tool, with the manifest's value wherever that stays
    kept: tuple[Change, ...] = ()  # from the platform's value to the manifest's
    conflicts: tuple[Change, ...] = ()  # from the manifest's value to the platform's


@frozen()
class PastAgent:
    """What commits declared for one agent."""

    head: Agent | None
    versions: Sequence[Agent]  # HEAD's among them
    # The settings of the agent's own revisions since the last deploy, newest first, where no commit can tell.
    revisions: Sequence[Definition] = ()
    deployed: Definition | None = None  # those of that deploy

    def always_owned(self, shape: SettingsShape, place: tuple[str, ...]) -> bool:
        return self.head is not None and all(shape.owns(each.settings, place) for each in self.versions)


@frozen(slots=True)
class _Version:
    """One value in one commit. The two differ where that commit left the value to the platform, as `ignore` does."""

    written: Any
    deployed: Any


def merge_tool(tool: Tool, remote: RemoteTool, versions: Sequence[PastTool]) -> ToolMerge:
    """Merge a manifest with its remote tool. `versions` are the manifest's commits, newest first."""
    tool_type, live = tool.tool_type, tool.canonical(remote.definition)

    def form(definition: Definition) -> Definition:
        return tool_type.aligned(tool.canonical(definition), live)

    def version(past: Tool) -> _Version:
        written = intended(replace(past, ignore=tool.ignore), remote)
        deployed = intended(replace(past, ignore=(*past.ignore, *tool.ignore)), remote)
        undeclared = tool_type.unknown_fields(remote.definition)
        return _Version(form(written), form(tool_type.with_fields(deployed, undeclared)))

    head = version(versions[0].tool).written if versions and versions[0].replaced_at is None else ABSENT
    bases = [version(past.tool) for past in Live(remote, tool).explaining(versions)]
    ours = form(intended(tool, remote))
    merged, yielding = _merged(tool_type, (), ours, live, head, bases)
    if not (same(merged.get("code"), live.get("code")) or same(merged.get("language"), ours.get("language"))):
        # The code that stays is not in the platform's new language.
        merged["language"] = ours.get("language")
    if tool_type.agree(merged, live):
        return ToolMerge(remote)
    target = replace(remote, definition=_definition(tool, merged))
    return ToolMerge(target, describe(tool_type, live, yielding), describe(tool_type, merged, yielding))


def _merged(
    tool_type: ToolShape, path: tuple[str, ...], ours: Any, live: Any, head: Any, bases: Sequence[_Version]
) -> tuple[Any, Any]:
    """Return the merged value twice: with the manifest's side of each conflict, and with the platform's."""
    if equal(ours, live):
        return live, live

    def entries(value: Any) -> Mapping[str, Any]:
        return _entries(tool_type, path, value) or {}

    present = [side for side in (ours, live) if side is not ABSENT]
    has_entries = all(_entries(tool_type, path, side) is not None for side in present)
    is_alike = type(ours) is type(live) or (len(present) == 1 and _is_collection(tool_type, path))
    if not (has_entries and is_alike):
        if any(equal(base.deployed, live) and not equal(base.written, ours) for base in bases):
            return ours, ours
        return (live, live) if equal(ours, head) else (ours, live)
    sides = [entries(side) for side in (ours, live, head)]
    inner = [(entries(base.written), entries(base.deployed)) for base in bases]
    results: tuple[dict[str, Any], dict[str, Any]] = ({}, {})
    for key in {**sides[1], **sides[0]}:
        ours_at, live_at, head_at = (side.get(key, ABSENT) for side in sides)
        bases_at = [_Version(written.get(key, ABSENT), deployed.get(key, ABSENT)) for written, deployed in inner]
        values = _merged(tool_type, (*path, key), ours_at, live_at, head_at, bases_at)
        for result, value in zip(results, values, strict=True):
            if value is not ABSENT:
                result[key] = value
    merged, yielding = (list(each.values()) if isinstance(present[0], list) else each for each in results)
    return (merged or ABSENT, yielding or ABSENT) if _is_collection(tool_type, path) else (merged, yielding)


def _entries(tool_type: ToolShape, path: tuple[str, ...], value: Any) -> Mapping[str, Any] | None:
    """Return the parts of a value that can change apart from each other, by name, or None if it is one whole."""
    nested = tool_type.nested.get(path[0]) if len(path) == 1 else None
    if isinstance(value, dict):
        # The fields of an `auth` mean something only together.
        return None if nested else value
    if isinstance(value, list) and nested and nested.key:
        return dict(zip(record_labels(row.get(nested.key) for row in value), value, strict=True))
    if isinstance(value, list) and _is_set(path) and all(isinstance(item, str) for item in value):
        return dict(zip(record_labels(value), value, strict=True))
    return None


def _is_set(path: tuple[str, ...]) -> bool:
    return len(path) > 1 and path[-1] in _SETS and path[0] != "requestBody"


def _is_collection(tool_type: ToolShape, path: tuple[str, ...]) -> bool:
    """Tell whether an absent value at this path is the same as one without entries."""
    if len(path) == 1:
        return tool_type.defaults.get(path[0]) in ({}, [])
    return _is_set(path) or (len(path) == 2 and path[0] != "requestBody" and holds_headers(path[1]))


def _definition(tool: Tool, form: Definition) -> Definition:
    """Undo `canonical`, which may hold an unknown field of a record under its dotted path."""
    nested = {dotted(path): path for path in tool.extra if len(path) > 1}
    fields = {nested[key]: value for key, value in form.items() if key in nested}
    return tool.tool_type.with_fields({key: value for key, value in form.items() if key not in nested}, fields)


def prompt_side(path: str, ours: str, live: str, past: PastAgent) -> Side:
    """Return which side changed a prompt that differs."""

    def declares(agent: Agent | None, text: str) -> bool:
        return bool(agent and path in agent.prompts and same_prompt(agent.prompts[path].text, text))

    # An agent has no prompt until someone gives it one.
    was_never_set = not (live.strip() or (past.head and all(path in each.prompts for each in past.versions)))
    if any(declares(each, live) for each in past.versions) or was_never_set:
        return "here"
    return "platform" if declares(past.head, ours) else "both"


def attached_here(list_name: str, names: Iterable[str], past: PastAgent, current: Callable[[str], str]) -> list[str]:
    """Return those of a list's tools that the platform lacks because no deploy has attached them yet.

    `current` gives today's name of a tool that a commit lists.
    """
    lists = [each.tool_refs[list_name] for each in past.versions if list_name in each.tool_refs]
    lists.append(past.head.tool_refs.get(list_name, ()) if past.head else ())
    always = set.intersection(*({*map(current, each)} for each in lists))
    return [name for name in names if name not in always]


def detached_here(
    list_name: str, live: Mapping[str, Collection[str]], past: PastAgent, current: Callable[[str], str]
) -> list[str]:
    """Return those of the references, each given with its tool's names, that some commit let the list have."""
    owners = [each for each in past.versions if list_name in each.tool_refs]
    listed = {name for each in owners for old in each.tool_refs[list_name] for name in (old, current(old))}
    keeps = {each.keep for each in owners}
    return [
        reference
        for reference, names in live.items()
        if listed.intersection(names) or any(selects(keep, *names, exact=reference) for keep in keeps)
    ]


def is_as_committed(list_name: str, agent: Agent, past: PastAgent) -> bool:
    """Tell whether HEAD has the same references and prompt for one of an agent's lists."""

    def part(each: Agent) -> tuple[object, ...]:
        prompt = each.prompts.get(prompt_path(list_name))
        return each.tool_refs.get(list_name), prompt and prompt.text

    return past.head is not None and part(past.head) == part(agent)
