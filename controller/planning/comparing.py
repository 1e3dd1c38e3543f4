"""Shows and compares resolved manifests, with no platform involved, and masks them as a plan does."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from controller.model.changes import describe
from controller.model.desired import MAIN_LIST, TEST_REFS, Agent, Desired, External, Secret, Tool, same_prompt
from controller.model.environment import Environment
from controller.model.intended import intended
from controller.model.links import Link
from controller.model.plan import Change
from controller.model.public import PublicChange
from controller.model.settings import SettingsShape
from controller.model.values import ABSENT, Definition, as_mapping, dig, dotted, same
from controller.model.views import Disparity
from controller.planning.public import masked_change, masked_prompts, masked_setting, unmistakable
from controller.planning.testing import tests_of
from controller.redaction.credentials import masked
from controller.redaction.scrubbing import Scrubber, masked_names, with_masked_names

Item = Tool | External | Agent | Secret
_RANKS = {"tool": 0, "agent": 1, "secret": 2}
_PATTERNS = ("keep", "ignore")
# Stands for a written null, since null in a change means that the manifest lacks the setting.
_CLEARED = "(cleared)"


def secret_names(*sides: Desired) -> frozenset[str]:
    items = (item for desired in sides for item in (*desired.secrets, *desired.skipped))
    return frozenset(name for item in items if isinstance(item, Secret) for name in item.stored_names.values())


def definitions(desired: Desired) -> list[Tool | Agent]:
    """Return all that a manifest defines, whether or not the platform can hold it. Tools come first."""
    skipped = (each for each in desired.skipped if not isinstance(each, Secret) and key_of(each)[0] != "tool")
    return [*desired.every_tool, *desired.agents, *desired.items, *skipped]


class Viewer:
    """Shows and compares what these sides declare. A credential of any tool or setting is masked in agents' texts."""

    def __init__(self, environment: Environment, *sides: Desired) -> None:
        self._harmless, self._sides, self._secrets = environment.harmless, sides, secret_names(*sides)
        self._shape = (environment.platform.agent_settings or SettingsShape("")).showing(environment.harmless)

    @cached_property
    def credentials(self) -> set[str]:
        tools = (tool for side in self._sides for tool in side.every_tool)
        found = {each for tool in tools for each in tool.tool_type.credentials(tool.definition, (), self._secrets)}
        return found.union(*(self._shape.credentials(agent.settings) for side in self._sides for agent in side.agents))

    @cached_property
    def _scrubber(self) -> Scrubber:
        return unmistakable(self.credentials)

    def definition(self, item: Tool | Agent) -> Definition:
        """Return a tool as it is sent, or an agent in the form of a manifest."""
        if isinstance(item, Tool):
            sent = item.tool_type.replace_credentials((), intended(item, None), masked, self._secrets)
            return dict(masked_names(sent))
        fields = {"kind": "Agent", "name": item.name, **_settings(replace(item, tool_refs={}))}
        shown: Definition = {key: value for key, value in fields.items() if value is not None}
        texts = masked_prompts([prompt.text for prompt in item.prompts.values()], self.credentials, self._harmless)
        lists = {
            name if name == MAIN_LIST else f"{name}.{MAIN_LIST}": list(each) for name, each in item.tool_refs.items()
        }
        for path, value in (*lists.items(), *zip(item.prompts, texts, strict=True)):
            playbook, _, key = path.removeprefix("playbooks.").rpartition(".")
            (shown.setdefault("playbooks", {}).setdefault(playbook, {}) if playbook else shown)[key] = value
        return shown | {self._shape.name: masked_names(self._block(item))} if _in_block(item) else shown

    def changes(self, old: Item | None, new: Item) -> tuple[PublicChange, ...]:
        """The real values are compared, so a masked one can differ too."""
        if isinstance(old, Tool | None) and isinstance(new, Tool):
            return tuple(map(with_masked_names, _tool_changes(old, new, self._secrets)))
        changes = _differing(_settings(old) if old else {}, _settings(new))
        if isinstance(old, Agent | None) and isinstance(new, Agent):
            old = old or Agent(new.name, {})
            changes = _differing({"name": old.name}, {"name": new.name}) + changes
            changes += [*self._prompt_changes(old, new), *self._setting_changes(old, new)]
        return tuple(map(with_masked_names, changes))

    def _block(self, agent: Agent) -> Any:
        return masked_setting(self._shape, (), _in_block(agent), self._scrubber)

    def _prompt_changes(self, old: Agent, new: Agent) -> Iterator[PublicChange]:
        for path in dict.fromkeys([*old.prompts, *new.prompts]):
            texts = [agent.prompts[path].text if path in agent.prompts else None for agent in (old, new)]
            if texts[0] is None or texts[1] is None or not same_prompt(texts[0], texts[1]):
                before, after = masked_prompts([text or "" for text in texts], self.credentials, self._harmless)
                yield PublicChange(path, texts[0] and before, texts[1] and after, "git", "prompt")

    def _setting_changes(self, old: Agent, new: Agent) -> Iterator[PublicChange]:
        found = list(self._unequal(_in_block(old), _in_block(new), ()))
        blocks = [self._block(old), self._block(new)] if found else []
        for path, *written in found:
            sides = zip(written, blocks, strict=True)
            before, after = (_CLEARED if value is None else dig(block, *path) for value, block in sides)
            steps = (self._shape.name, *path)
            yield PublicChange(dotted(steps), before, after, "git", "setting", steps=steps)

    def _unequal(self, old: Any, new: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
        """Yield the settings that two blocks write differently. As in a plan, an entry is added or removed whole."""
        written = [side for side in (old, new) if side is not ABSENT]
        has_keys = all(isinstance(side, dict) and not isinstance(side, Link) and (side or not path) for side in written)
        if has_keys and (len(written) == 2 or path[:-1] not in self._shape.collections):
            left, right = as_mapping(old), as_mapping(new)
            for key in {**left, **right}:
                yield from self._unequal(left.get(key, ABSENT), right.get(key, ABSENT), (*path, key))
        elif len(written) == 1 or not same(old, new):
            yield path, old, new


def _tool_changes(old: Tool | None, new: Tool, secrets: Collection[str]) -> tuple[PublicChange, ...]:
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
    if TEST_REFS in item.settings:
        lists[TEST_REFS] = sorted(tests_of(item))
    return {"id": item.id, **lists, "keep": list(item.keep) or None, "replaceInline": item.replace_inline or None}


def _in_block(agent: Agent) -> Definition:
    return {key: value for key, value in agent.settings.items() if key != TEST_REFS}


def _differing(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[PublicChange]:
    pairs = ((key, old.get(key), new.get(key)) for key in {**old, **new})
    return [
        PublicChange(key, a, b, "git", "names" if type(a) is type(b) is list and key not in _PATTERNS else "value")
        for key, a, b in pairs
        if a != b
    ]


def disparities(environments: tuple[Environment, Environment], left: Desired, right: Desired) -> Iterator[Disparity]:
    """Yield what differs between two environments. Across platforms, that leaves out what only one of them has."""
    viewer, across = Viewer(environments[0], left, right), len({each.platform.name for each in environments}) > 1
    ours, theirs = _by_name(left), _by_name(right)
    for kind, name in sorted({*ours, *theirs}, key=lambda key: (_RANKS.get(key[0], len(_RANKS)), key)):
        old, new = ours.get((kind, name)), theirs.get((kind, name))
        if old is None or new is None:
            yield Disparity(kind, name, only_in=environments[old is None].name)
        elif changes := viewer.changes(*((_portable(old), _portable(new)) if across else (old, new))):
            yield Disparity(kind, name, changes=changes)


def _portable(item: Item) -> Item:
    if isinstance(item, Agent):
        return replace(item, settings={})
    if isinstance(item, Tool) and item.kind != "tool":
        return replace(item, definition={"name": item.name}, extra={})
    return item.as_written if isinstance(item, Tool) else item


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
    keyed = [(key_of(item), item) for item in items]
    uses = Counter(key for key, _ in keyed)
    return {
        key if uses[key] == 1 or isinstance(item, Secret) else (key[0], f"{key[1]} ({item.id})"): item
        for key, item in keyed
    }


def key_of(item: Item) -> tuple[str, str]:
    """Return an item's kind and name."""
    if isinstance(item, Agent):
        return "agent", item.label
    return item.kind if isinstance(item, Tool) else "secret" if isinstance(item, Secret) else "tool", item.name
