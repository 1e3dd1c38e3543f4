"""Describes, field by field, how two canonical forms differ."""

import json
from typing import Any

from controller.model.desired import Definition, FieldPath
from controller.model.numerals import json_text, number
from controller.model.plan import Change
from controller.model.values import same
from controller.tool_types.base import ToolType


def describe(tool_type: ToolType, before: Definition, after: Definition) -> tuple[Change, ...]:
    """Return the changes from one form to the other. With an empty `before`, they are the fields of a new tool."""
    defaults = tool_type.defaults
    before = tool_type.aligned(before, after)
    changes: list[Change] = []
    for field in dict.fromkeys([*defaults, *after, *before]):
        old, new = before.get(field), after.get(field)
        if same(old, new) or (field == "name" and not before):
            continue
        nested = tool_type.nested.get(field)
        if (nested and nested.key) or defaults.get(field) == {}:
            changes += _entry_changes(tool_type, field, old, new)
        elif nested and old and new:
            changes += _field_changes(tool_type, (field,), old, new)
        elif before and isinstance(defaults.get(field), int):
            changes.append(Change((field,), before.get(field, defaults[field]), after.get(field, defaults[field])))
        else:
            changes += _value_changes(tool_type, (field,), old, new)
    return tuple(entry for change in changes for entry in _opened(tool_type, change))


def _opened(tool_type: ToolType, change: Change) -> list[Change]:
    """Split the addition or removal of a mapping into one change for each of its entries, where the type wants that."""
    path, old, new = change.path, change.before, change.after
    whole = new if old is None else old if new is None else None
    if not (whole and _have_fields(tool_type, whole) and tool_type.has_entries(path)):
        return [change]
    entries = (Change((*path, key), old and item, new and item) for key, item in whole.items())
    return [each for entry in entries for each in _opened(tool_type, entry)]


def _entry_changes(tool_type: ToolType, field: str, old_value: Any, new_value: Any) -> list[Change]:
    old, new = tool_type.by_name(field, old_value), tool_type.by_name(field, new_value)
    changes = [
        change
        for name in dict.fromkeys([*old, *new])
        for change in _value_changes(tool_type, (field, name), old.get(name), new.get(name))
    ]
    if not changes:
        old_order, new_order = ([row[tool_type.nested[field].key] for row in rows] for rows in (old_value, new_value))
        changes.append(Change((field,), old_order, new_order))
    return [
        Change(change.path, bool(change.before), bool(change.after)) if change.path[2:] == ("required",) else change
        for change in changes
    ]


def _value_changes(tool_type: ToolType, path: FieldPath, old: Any, new: Any) -> list[Change]:
    if same(old, new):
        return []
    return _field_changes(tool_type, path, old, new) if _have_fields(tool_type, old, new) else [Change(path, old, new)]


def _field_changes(tool_type: ToolType, path: FieldPath, old: dict[str, Any], new: dict[str, Any]) -> list[Change]:
    # Imported here because it takes longer than a whole idle run.
    from deepdiff import DeepDiff

    outlines = _outline(tool_type, old, new), _outline(tool_type, new, old)
    report = DeepDiff(*outlines, view="tree", ignore_private_variables=False, threshold_to_diff_deeper=0)
    changes = []
    for level in (level for levels in report.values() for level in levels):
        steps = level.path(output_format="list")
        before, after = (
            json.loads(side, parse_float=number) if isinstance(side, str) else None for side in (level.t1, level.t2)
        )
        changes.append(Change((*path, *steps), before, after))
    return sorted(changes, key=lambda change: str(change.path))


def _have_fields(tool_type: ToolType, *values: Any) -> bool:
    """Tell whether to compare field by field. A labelled value stays whole: its label says if it is a credential."""
    return all(isinstance(value, dict) and not tool_type.stays_whole(value) for value in values)


def _outline(tool_type: ToolType, value: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    """Return the fields that differ, each as one line of JSON.

    A list reads better whole than index by index, and deepdiff takes quadratic time over a text of many lines.
    """
    return {
        key: _outline(tool_type, item, other[key]) if _have_fields(tool_type, item, other.get(key)) else json_text(item)
        for key, item in value.items()
        if key not in other or not same(item, other[key])
    }
