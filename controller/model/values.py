"""Helpers for JSON values, which compare by JSON's rules and may have any shape."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import Any

from controller.model.numerals import is_padded, json_text, number
from controller.model.regex import regex

# An object in the vendor's own field names.
Definition = dict[str, Any]
FieldPath = tuple[str | int, ...]

MAX_DEPTH = 64
EMPTY: tuple[Any, ...] = (None, "", [], {})
# In an edit to a manifest, the value of a key that is not there.
ABSENT: Any = object()
_ORIGIN = regex(r"(?P<scheme>[A-Za-z]+://)?(?P<authority>[^/\\?#]*)")
_sorted_json = json.JSONEncoder(sort_keys=True).encode


def dig(value: Any, *path: str) -> Any:
    """Return the value at this path of nested mappings, or None."""
    for step in path:
        value = value.get(step) if isinstance(value, dict) else None
    return value


def dotted(path: FieldPath) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def leaves(value: Any) -> Iterator[tuple[FieldPath, Any]]:
    """Yield all in a value that is neither a mapping nor a list, with its path."""
    stack: list[tuple[FieldPath, Any]] = [((), value)]
    while stack:
        path, item = stack.pop()
        if isinstance(item, dict | list):
            children = item.items() if isinstance(item, dict) else enumerate(item)
            stack += reversed([((*path, step), child) for step, child in children])
        else:
            yield path, item


def from_paths(values: Iterable[tuple[Iterable[str | int], Any]]) -> dict[Any, Any]:
    """Return nested mappings that have each value at its path."""
    root: dict[Any, Any] = {}
    for (*above, key), value in values:
        holder = root
        for step in above:
            holder = holder.setdefault(step, {})
        holder[key] = value
    return root


def mappings_in(value: Any) -> list[dict[str, Any]]:
    """Return every mapping in a value, each before those inside it. This is much quicker than `leaves`."""
    found = []

    def visit(parts: Iterable[Any]) -> None:
        for part in parts:
            if type(part) is str:
                continue
            if isinstance(part, dict):
                found.append(part)
                visit(part.values())
            elif isinstance(part, list):
                visit(part)

    visit([value])
    return found


def map_leaves(value: Any, change: Callable[[FieldPath, Any], Any], path: FieldPath = ()) -> Any:
    """Return a copy in which each leaf is what `change` gives for its path and its value."""
    if isinstance(value, dict):
        return {key: map_leaves(item, change, (*path, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [map_leaves(item, change, (*path, index)) for index, item in enumerate(value)]
    return change(path, value)


def records(value: Any) -> list[dict[str, Any]]:
    """Return the mappings in a list that came from the platform, whatever else it holds."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_mapping(value: Any) -> dict[str, Any]:
    """Return a mapping as it is, and an empty one for anything else."""
    return value if isinstance(value, dict) else {}


def one_or_many(value: Any) -> list[Any]:
    """Return a list as it is, and anything else as a list of one."""
    return value if isinstance(value, list) else [value]


def map_scalars(value: Any, convert: Callable[[Any], Any], convert_key: Callable[[str], str] = str) -> Any:
    """Return a copy of a value with each scalar and each key converted."""
    if isinstance(value, dict):
        return {convert_key(key): map_scalars(item, convert, convert_key) for key, item in value.items()}
    return [map_scalars(item, convert, convert_key) for item in value] if isinstance(value, list) else convert(value)


def is_blank(value: Any) -> bool:
    """Tell whether a value is empty, or a mapping of nothing but empty values."""
    return all(map(is_blank, value.values())) if isinstance(value, dict) else value in EMPTY


def differing_paths(left: Any, right: Any, path: FieldPath = ()) -> Iterator[FieldPath]:
    """Yield where two values differ. What is absent and what is empty are alike."""
    if isinstance(left, dict) and isinstance(right, dict) and not equal(left, right):
        for key in {**left, **right}:
            yield from differing_paths(left.get(key), right.get(key), (*path, key))
    elif not equal(left, right) and not (is_blank(left) and is_blank(right)):
        yield path


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value if item is not None] if isinstance(value, list) else value


def same(left: Any, right: Any) -> bool:
    """Compare as JSON does. Python's own == takes 1 for true."""
    if left != right:
        return False
    # Equal values are mostly spelt alike too, and that is quicker to see.
    return isinstance(left, str) or repr(left) == repr(right) or _sorted_json(left) == _sorted_json(right)


def equal(left: Any, right: Any) -> bool:
    """As `same`, but 1.0 equals 1, since a platform may give back either."""
    if left is right or left != right:
        return left is right
    if isinstance(left, str):
        return True
    if isinstance(left, dict):
        return all(map(equal, left.values(), map(right.get, left)))
    return all(map(equal, left, right)) if isinstance(left, list) else isinstance(left, bool) == isinstance(right, bool)


def parsed_body(body: Any, *, as_spelt: bool = False) -> Any:
    """Return a JSON object or array as data, and any other body as it is.

    Its numbers are in the form in which they are compared, or with `as_spelt` in the one in which they are sent.
    """
    if isinstance(body, str) and not body.lstrip().startswith(("{", "[")):
        return body
    try:
        value = json.loads(body, parse_constant=_refuse, parse_float=number) if isinstance(body, str) else body
        if not isinstance(value, dict | list):
            return body
        compared = _whole_numbers(value)
        return value if as_spelt else compared
    except (ValueError, RecursionError):
        return body


def comparable(value: Any) -> Any:
    """Return the value with each whole number as an int, where that is possible."""
    try:
        return _whole_numbers(value)
    except ValueError:
        return value


def _refuse(constant: str) -> None:
    raise ValueError(constant)


def _whole_numbers(value: Any, depth: int = 0) -> Any:
    """JSON does not tell 1.0 from 1, and a platform may give back either."""
    if depth > 2 * MAX_DEPTH:
        raise ValueError("too deep to compare as data")
    if isinstance(value, dict):
        return {key: _whole_numbers(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole_numbers(item, depth + 1) for item in value]
    if not isinstance(value, float) or is_padded(value):
        return value
    if abs(value) == float("inf"):
        raise ValueError("too large to compare as data")
    return int(value) if value.is_integer() else float(value)


def as_text(value: Any) -> str:
    """Return text as it is, None as empty text, and any other value as JSON."""
    return "" if value is None else value if isinstance(value, str) else json_text(value)


def whole(text: str) -> str:
    """Return a text in the form in which `flattened` has it, so that a search finds it only as a whole key or value."""
    return f"\0{' '.join(text.split())}\0"


def flattened(value: Any) -> str:
    """Return all the keys and values in a value as one text to search."""
    if isinstance(value, dict | list):
        return "".join(map(flattened, [*value, *value.values()] if isinstance(value, dict) else value))
    return "" if value is None else whole(as_text(value)) + as_text(value)


def in_order_of(items: list[Any], model: list[Any], name: Callable[[Any], Any] = str) -> list[Any]:
    """Return the items, with those that `model` also has in its order. The others stay where they are."""

    def labels(side: list[Any]) -> list[tuple[str, int]]:
        occurrences: dict[str, Iterator[int]] = defaultdict(count)
        return [(text, next(occurrences[text])) for text in map(str, map(name, side))]

    ranks = {label: rank for rank, label in enumerate(labels(model))}
    shared = {index: ranks[label] for index, label in enumerate(labels(items)) if label in ranks}
    moved = dict(zip(shared, sorted(shared, key=shared.__getitem__), strict=True))
    return [items[moved.get(index, index)] for index in range(len(items))]


def origin_of(url: object) -> str:
    """Return a URL's scheme, host and port. A placeholder may stand for the host, so no URL parser is asked."""
    match = _ORIGIN.match(str(url or "").strip())
    return f"{match['scheme'] or ''}{match['authority'].rpartition('@')[2]}".lower() if match else ""
