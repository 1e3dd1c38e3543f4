"""Shows and compares resolved manifests, with no platform involved, and masks them as a plan does."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from controller.model.changes import describe
from controller.model.desired import Agent, Desired, External, Secret, Tool, same_prompt
from controller.model.intended import intended
from controller.model.plan import Change
from controller.model.public import PublicChange
from controller.model.shapes import Harmless
from controller.model.values import Definition, dotted, same
from controller.model.views import Disparity
from controller.planning.public import masked_change, masked_prompts
from controller.redaction.credentials import masked

Item = Tool | External | Agent | Secret
_RANKS = {"tool": 0, "agent": 1, "secret": 2}


def secret_names(*sides: Desired) -> frozenset[str]:
    items = (item for desired in sides for item in (*desired.secrets, *desired.skipped))
    return frozenset(name for item in items if isinstance(item, Secret) for name in item.stored_names.values())


def masked_definition(tool: Tool, secrets: Collection[str]) -> Definition:
    definition: Definition = tool.tool_type.replace_credentials((), intended(tool, None), masked, secrets)
    return definition


def tool_changes(old: Tool | None, new: Tool, secrets: Collection[str]) -> tuple[PublicChange, ...]:
    """Return how two versions of a tool differ. The real values are compared, so a masked one can differ too."""
    if old and old.type != new.type:
        old, new = old.as_written, new.as_written
    if old and old.type != new.type:
        changes = list(_across_types(old, new, secrets))
    else:
        # Two platforms may each normalize one type in their own way, which is no difference between the manifests.
        before = _form(replace(old, tool_type=new.tool_type)) if old else {}
        found = describe(new.tool_type, before, _form(new))
        changes = [masked_change(new.tool_type, change, secrets) for change in found]
    return (*changes, *_differing(_settings(old) if old else {}, _settings(new)))


def _form(tool: Tool) -> Definition:
    return tool.canonical(intended(tool, None))


def _across_types(old: Tool, new: Tool, secrets: Collection[str]) -> Iterator[PublicChange]:
    """Only a tool's own type knows where its credentials are, so each side is masked by itself."""

    def fields(tool: Tool) -> dict[str, tuple[Any, Any]]:
        changes = [Change(("name",), None, tool.name), *describe(tool.tool_type, {}, _form(tool))]
        return {dotted(each.path): (each.after, masked_change(tool.tool_type, each, secrets).after) for each in changes}

    left, right = fields(old), fields(new)
    for path in dict.fromkeys([*left, *right]):
        (before, shown_before), (after, shown_after) = (side.get(path, (None, None)) for side in (left, right))
        if not same(before, after):
            yield PublicChange(path, shown_before, shown_after, "git")


def _settings(item: Item) -> dict[str, Any]:
    """Return the keys that are toolsync's own and bear on what the platform ends up with. None holds a credential."""
    if isinstance(item, Secret):
        return {"version": item.version}
    if isinstance(item, External):
        return {"external": True, "id": item.id}
    if isinstance(item, Tool):
        return {"id": item.id, "ignore": sorted(item.ignore) or None}
    lists = {name: sorted(tools) for name, tools in item.tool_refs.items()}
    return {"id": item.id, **lists, "keep": list(item.keep) or None, "replaceInline": item.replace_inline or None}


def _differing(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[PublicChange]:
    keys = dict.fromkeys([*old, *new])
    return [PublicChange(key, old.get(key), new.get(key), "git") for key in keys if old.get(key) != new.get(key)]


def _prompt_changes(
    old: Agent, new: Agent, known: Callable[[], set[str]], harmless: Harmless
) -> Iterator[PublicChange]:
    for path in dict.fromkeys([*old.prompts, *new.prompts]):
        texts = [agent.prompts[path].text if path in agent.prompts else None for agent in (old, new)]
        if texts[0] is None or texts[1] is None or not same_prompt(texts[0], texts[1]):
            before, after = masked_prompts([text or "" for text in texts], known(), harmless)
            yield PublicChange(path, texts[0] and before, texts[1] and after, "git", "prompt")


def disparities(
    names: tuple[str, str], left: Desired, right: Desired, harmless: Harmless, *, as_written: bool
) -> Iterator[Disparity]:
    """Yield what differs between two environments. With `as_written`, tools are compared before any translation."""
    secrets = secret_names(left, right)
    tools = (*left.every_tool, *right.every_tool)
    known = cache(lambda: {each for tool in tools for each in tool.tool_type.credentials(tool.definition, (), secrets)})
    ours, theirs = _by_name(left), _by_name(right)
    for kind, name in sorted({*ours, *theirs}, key=lambda key: (_RANKS.get(key[0], len(_RANKS)), key)):
        old, new = ours.get((kind, name)), theirs.get((kind, name))
        if old is None or new is None:
            yield Disparity(kind, name, only_in=names[old is None])
            continue
        if isinstance(old, Tool) and isinstance(new, Tool):
            changes = tool_changes(*((old.as_written, new.as_written) if as_written else (old, new)), secrets)
        else:
            changes = tuple(_differing(_settings(old), _settings(new)))
            if isinstance(old, Agent) and isinstance(new, Agent):
                changes += tuple(_prompt_changes(old, new, known, harmless))
        if changes:
            yield Disparity(kind, name, changes=changes)


def _by_name(desired: Desired) -> dict[tuple[str, str], Item]:
    """Pinned manifests may share a name, and are then told apart by their ids."""
    items: Iterable[Item] = (
        *desired.tools,
        *desired.externals,
        *desired.agents,
        *desired.secrets,
        *desired.items,
        *desired.skipped,
    )
    keyed = [(_key(item), item) for item in items]
    uses = Counter(key for key, _ in keyed)
    return {
        key if uses[key] == 1 or isinstance(item, Secret) else (key[0], f"{key[1]} ({item.id})"): item
        for key, item in keyed
    }


def _key(item: Item) -> tuple[str, str]:
    if isinstance(item, Agent):
        return "agent", item.label
    return item.kind if isinstance(item, Tool) else "secret" if isinstance(item, Secret) else "tool", item.name
