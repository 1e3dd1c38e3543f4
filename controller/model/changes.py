"""Describes, field by field, how two canonical forms differ."""

from collections.abc import Iterator
from typing import Any

from controller.model.plan import Change
from controller.model.shapes import Shape
from controller.model.values import Definition, FieldPath, same


def describe(shape: Shape, before: Definition, after: Definition) -> tuple[Change, ...]:
    """Return the changes from one form to the other. With an empty `before`, they are the fields of a new object."""
    old, new = shape.outlines(before, after)
    if before:
        changes = _differences(shape, old, new)
    else:
        changes = [Change((field,), None, new[field]) for field in new if field in after and field != "name"]
    return tuple(entry for change in changes for entry in _entries(shape, change))


def _differences(shape: Shape, old: Definition, new: Definition) -> list[Change]:
    changes = list(_compare(shape, old, new, ()))
    if len(changes) < 2:
        return changes
    # Fields, and the entries of a list or of the headers, stay in the order in which they are written.
    places: list[FieldPath] = []
    for field in {**old, **new}:
        places.append((field,))
        if any(isinstance(side.get(field), dict) for side in (old, new)) and shape.has_entries((field,)):
            places += [(field, key) for side in (old, new) if isinstance(side.get(field), dict) for key in side[field]]
    ranks = {place: rank for rank, place in enumerate(dict.fromkeys(places))}
    return sorted(changes, key=lambda change: (ranks.get(change.path[:2], ranks[change.path[:1]]), str(change.path)))


def _compare(shape: Shape, old: Definition, new: Definition, path: FieldPath) -> Iterator[Change]:
    """Go into mappings only, since a list reads better whole. A key that one side lacks is a change, even to null."""
    for key in {**old, **new}:
        if key in old and key in new and same(old[key], new[key]):
            continue
        place, before, after = (*path, key), old.get(key), new.get(key)
        if _has_fields(shape, place, before) and _has_fields(shape, place, after):
            yield from _compare(shape, old[key], new[key], place)
        else:
            yield Change(place, before, after)


def _has_fields(shape: Shape, path: FieldPath, value: Any) -> bool:
    return isinstance(value, dict) and not shape.stays_whole(path, value)


def _entries(shape: Shape, change: Change) -> Iterator[Change]:
    """Yield a change; or, where the shape wants that, one for each entry of a mapping that is added or removed."""
    path, old, new = change.path, change.before, change.after
    whole = new if old is None else old if new is None else None
    if whole and _has_fields(shape, path, whole) and shape.has_entries(path):
        for key, item in whole.items():
            yield from _entries(shape, Change((*path, key), old and item, new and item))
    else:
        yield change
