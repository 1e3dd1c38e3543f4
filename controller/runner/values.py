"""JSON values, by JSON's rules rather than Python's."""

import json
import math
from typing import Any

# Reports and comparisons recurse.
_MOST_LEVELS = 100
_TYPE_NAMES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}


def parse_json(text: str | bytes) -> Any:
    """Raises ValueError, also for NaN and the infinities, which Python's parser would take."""
    try:
        level = [value := json.loads(text, parse_constant=_finite, parse_float=_finite)]
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    for _ in range(_MOST_LEVELS):
        containers = (each.values() if isinstance(each, dict) else each for each in level if type(each) in (dict, list))
        level = [item for items in containers for item in items]
    if level:
        raise ValueError("it is nested too deeply")
    return value


def parsed_if_json(value: Any) -> Any:
    try:
        return parse_json(value) if isinstance(value, str) else value
    except ValueError:
        return value


def type_name(value: Any) -> str:
    return _TYPE_NAMES.get(type(value), "null")


def same(left: Any, right: Any) -> bool:
    """1 equals 1.0, but not true."""
    if type_name(left) != type_name(right):
        return False
    if isinstance(left, dict):
        return left.keys() == right.keys() and all(same(item, right[key]) for key, item in left.items())
    if isinstance(left, list):
        return len(left) == len(right) and all(map(same, left, right))
    return bool(left == right)


def as_text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("it holds a number that is not finite")
    return number
