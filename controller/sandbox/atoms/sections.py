"""An agent's config by section, as the vendor resolves it, and the difference between two."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from controller.sandbox.atoms.records import Config
from controller.sandbox.wire import JsonObject


def resolve(config: Config, *, show_references: bool = True) -> JsonObject:
    references = {"toolRefs": config.tool_refs} if show_references else {}
    return {
        "workflow_prompt": {"prompt": config.prompt, "globalPrompt": config.global_prompt},
        "workflow_tools": {"tools": config.inline_tools, **references},
        "playbooks": {} if config.playbooks is None else {"playbooks": config.playbooks},
        "call_handling": {"firstMessage": config.first_message},
    }


def compare(old: JsonObject, new: JsonObject, *, per_index: bool = False) -> list[JsonObject]:
    """The changed sections of two resolved configs."""
    return [
        {"section": section, "changes": list(_changes(old[section], new[section], (), per_index))}
        for section in old
        if old[section] != new[section]
    ]


def changed_fields(old: Config, new: Config) -> set[str]:
    diffs = compare(resolve(old), resolve(new))
    return {f"{diff['section']}.{change['path']}" for diff in diffs for change in diff["changes"]}


def _changes(old: Any, new: Any, path: tuple[str, ...], per_index: bool) -> Iterator[JsonObject]:
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _changes(old.get(key), new.get(key), (*path, key), per_index)
    elif per_index and isinstance(old, list) and isinstance(new, list):
        for position, (old_item, new_item) in enumerate(zip_longest(old, new)):
            yield from _changes(old_item, new_item, (*path, str(position)), per_index)
    else:
        yield {"path": ".".join(path), "oldValue": old, "newValue": new}
