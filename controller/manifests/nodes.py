"""A parsed document that remembers its lines and leaves scalars as text until the schema has spoken."""

import math
import re
from collections.abc import Sequence
from typing import Any

NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_BOOLEANS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
_INTEGER = re.compile(r"[-+]?[0-9]{1,300}")
_PREFIXED_INTEGER = re.compile(r"0o[0-7]{1,300}|0x[0-9a-fA-F]{1,200}")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")


class Plain(str):
    """An unquoted scalar, which may yet turn out to be a number, a boolean or nothing."""

    __slots__ = ()


class Block(str):
    """A | or > scalar, whose text starts on the line after its key."""

    __slots__ = ()


class MappingNode(dict[str, Any]):
    __slots__ = ("line", "lines")

    def __init__(self, line: int) -> None:
        self.line = line
        self.lines: dict[str, int] = {}


class ListNode(list[Any]):
    __slots__ = ("line", "lines")

    def __init__(self, line: int) -> None:
        self.line = line
        self.lines: list[int] = []


def is_null(value: object) -> bool:
    return value is None or (isinstance(value, Plain) and value in NULLS)


def line_at(node: Any, path: Sequence[str | int]) -> int:
    """The line of the deepest part of `path` that the document has."""
    line: int = getattr(node, "line", 1)
    for step in path:
        if step in (node if isinstance(node, MappingNode) else range(len(node)) if isinstance(node, ListNode) else ()):
            line, node = node.lines[step], node[step]
    return line


def free_form(value: Any) -> Any:
    """Type a value that no schema describes, by YAML 1.2's core rules."""
    if isinstance(value, dict):
        return {str(key): free_form(item) for key, item in value.items()}
    if isinstance(value, list):
        return [free_form(item) for item in value]
    if not isinstance(value, Plain):
        return value
    if value in NULLS:
        return None
    if value in _BOOLEANS:
        return _BOOLEANS[value]
    if _INTEGER.fullmatch(value):
        return int(value)
    if _PREFIXED_INTEGER.fullmatch(value):
        return int(value, 0)
    # JSON has no infinity, so a number too large for a float stays text.
    if _FLOAT.fullmatch(value) and math.isfinite(float(value)):
        return float(value)
    return str(value)
