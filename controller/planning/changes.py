"""Describes, field by field, how two canonical forms differ."""

import json
from typing import Any

from controller.model.credentials import label_of
from controller.model.definitions import RECORD_KEYS, known_fields
from controller.model.desired import Definition
from controller.model.plan import Change, FieldPath
from controller.planning.compare import same

_PAIRS = ("queryParams", "responseVariables")
_MAPS = ("headers", *RECORD_KEYS)


def describe(before: Definition, after: Definition) -> tuple[Change, ...]:
    """With an empty `before`, the fields of a new tool."""
    defaults = known_fields(after["type"])
    changes: list[Change] = []
    for field in dict.fromkeys([*defaults, *after, *before]):
        old, new = before.get(field), after.get(field)
        if same(old, new) or (field == "name" and not before):
            continue
        if field in _MAPS:
            changes += _entry_changes(field, old, new)
        elif before and isinstance(defaults.get(field), int):
            changes.append(Change((field,), before.get(field, defaults[field]), after.get(field, defaults[field])))
        else:
            changes += _value_changes((field,), old, new)
    return tuple(changes)


def _entry_changes(field: str, old_value: Any, new_value: Any) -> list[Change]:
    old, new = by_name(field, old_value), by_name(field, new_value)
    changes = [
        change
        for name in dict.fromkeys([*old, *new])
        for change in _value_changes((field, name), old.get(name), new.get(name))
    ]
    if not changes:
        old_order, new_order = ([row[RECORD_KEYS[field]] for row in rows] for rows in (old_value, new_value))
        changes.append(Change((field,), old_order, new_order))
    return [
        Change(change.path, bool(change.before), bool(change.after)) if change.path[2:] == ("required",) else change
        for change in changes
    ]


def by_name(field: str, value: Any) -> dict[str, Any]:
    """A list of records as a map, so that a change reads `llmParameters.order_id` rather than `llmParameters[2]`."""
    if field not in RECORD_KEYS:
        return dict(value or {})
    named: dict[str, Any] = {}
    for index, record in enumerate(value or ()):
        rest = {key: item for key, item in record.items() if key != RECORD_KEYS[field]}
        name = record[RECORD_KEYS[field]]
        named[f"{name} #{index + 1}" if name in named else name] = (
            next(iter(rest.values())) if field in _PAIRS else rest
        )
    return named


def _value_changes(path: FieldPath, old: Any, new: Any) -> list[Change]:
    if same(old, new):
        return []
    if not _has_fields(path, old) or not _has_fields(path, new):
        return [Change(path, old, new)]
    # Imported here because it takes longer than a whole idle run.
    from deepdiff import DeepDiff

    outlines = _outline(path, old, new), _outline(path, new, old)
    report = DeepDiff(*outlines, view="tree", ignore_private_variables=False, threshold_to_diff_deeper=0)
    changes = []
    for level in (level for levels in report.values() for level in levels):
        steps = level.path(output_format="list")
        before, after = (json.loads(side) if isinstance(side, str) else None for side in (level.t1, level.t2))
        changes.append(Change((*path, *steps), before, after))
    return sorted(changes, key=lambda change: str(change.path))


def _has_fields(path: FieldPath, value: Any) -> bool:
    """A labelled value stays with its label, which tells redaction whether it is a credential."""
    return isinstance(value, dict) and (path == ("auth",) or not label_of(value))


def _outline(path: FieldPath, value: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    """The fields that differ, each as one line of JSON.

    A list reads better whole than index by index, and deepdiff takes quadratic time over a text of many lines.
    """
    return {
        key: _outline((*path, key), item, other[key])
        if _has_fields((*path, key), item) and _has_fields((*path, key), other.get(key))
        else json.dumps(item)
        for key, item in value.items()
        if key not in other or not same(item, other[key])
    }
