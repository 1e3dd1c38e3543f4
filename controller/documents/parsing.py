"""Parses YAML and JSON into nodes that remember their lines. Scalars stay text until a schema gives them a type."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any, Self

import yaml

from controller.documents.composing import TYPE_TAGS, AliasBudget, Composer, OpenNode
from controller.documents.slips import conflict_line, invisible_in, is_cut
from controller.documents.syntax import FINISH_MERGE, NO_TAGS, RETYPE
from controller.documents.text import decode
from controller.model import numerals
from controller.model.desired import MAX_NODES, MAX_PROBLEMS
from controller.model.errors import InvalidInput, Location, Problem
from controller.model.regex import regex
from controller.model.values import MAX_DEPTH, map_scalars, one_or_many
from controller.redaction.scrubbing import quoted

NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_BOOLEANS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
_WORDS = dict.fromkeys(NULLS) | _BOOLEANS
_INTEGER = regex(r"[-+]?[0-9]{1,300}")
_PREFIXED_INTEGER = regex(r"0o[0-7]{1,300}|0x[0-9a-fA-F]{1,200}")
_FLOAT = regex(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_DECIMAL = regex(r"-?(?:0|[1-9][0-9]*)\.[0-9]+")
# A platform written in JavaScript rounds a larger one.
MAX_EXACT_INTEGER = 2**53

_TEXT_TAG = "tag:yaml.org,2002:str"
_KNOWN_TAGS = frozenset({None, _TEXT_TAG, *TYPE_TAGS, "tag:yaml.org,2002:map", "tag:yaml.org,2002:seq"})
_BARE_PLACEHOLDER = regex(r"\{\{ *\w[\w.-]* *\}\}")
_ENDS_ENTRY = regex(r"(?:\s|#.*+)*+[,}]")
_NO_COLON = "inside {…}, a key needs its colon"
_COLLECTION_AS_KEY = ("YAML reads an unquoted {{…}} as a mapping", 'quote the value, as in "{{id}}"')


class Plain(str):
    """An unquoted scalar, which may yet turn out to be a number, a boolean or nothing."""

    __slots__ = ()


class Typed(Plain):
    """A scalar whose type is beyond doubt: it is from a JSON file, or has a tag such as !!int."""

    __slots__ = ()


class Bare(str):
    """An unquoted {{placeholder}} inside a request's body, which is sent without quotes too."""

    __slots__ = ()


class Wrapped(str):
    """A scalar in which a line break of the file became a space or a newline."""

    __slots__ = ()


class Block(str):
    """A | or > scalar, whose text starts on the line after its key."""

    __slots__ = ()


class WrappedBlock(Block, Wrapped):
    __slots__ = ()


class LiteralBlock(WrappedBlock):
    """A | scalar, whose lines are those of the file."""

    __slots__ = ()


class InheritedLine(int):
    """The line of a value that was merged into a manifest. It knows the file that it came from."""

    path: str

    def __new__(cls, number: int, path: str) -> Self:
        line = super().__new__(cls, number)
        line.path = path
        return line


def located(path: str, line: int) -> Location:
    """Return where a line of the manifest in `path` was written."""
    return Location(line.path, int(line)) if isinstance(line, InheritedLine) else Location(path, line)


class MappingNode(dict[str, Any]):
    """A mapping that knows its own line, and that of each key."""

    __slots__ = ("line", "lines")

    def __init__(self, line: int, items: Mapping[str, Any] | None = None, lines: Mapping[str, int] | None = None):
        self.line = line
        self.lines = dict(lines) if lines else {}
        if items:
            self.update(items)

    def put(self, key: str, value: Any, line: int) -> None:
        self[key], self.lines[key] = value, line

    def without(self, keys: Collection[str]) -> "MappingNode":
        return MappingNode(self.line, {key: value for key, value in self.items() if key not in keys}, self.lines)


class ListNode(list[Any]):
    """A list that knows its own line, and that of each item."""

    __slots__ = ("line", "lines")

    def __init__(self, line: int, items: Iterable[Any], lines: list[int]) -> None:
        self.line, self.lines = line, lines
        self.extend(items)


def as_node(value: Any, line: int) -> Any:
    """Return data as if it had been parsed from this line."""
    if isinstance(value, dict):
        return MappingNode(line, {key: as_node(item, line) for key, item in value.items()}, dict.fromkeys(value, line))
    if isinstance(value, list):
        return ListNode(line, (as_node(item, line) for item in value), [line] * len(value))
    return value


def walk(node: Any, line: int = 1, key: str = "") -> Iterator[tuple[Any, int, str]]:
    """Yield a value and all those within it, each with its line and its key, which is empty in a list."""
    yield node, line, key
    if isinstance(node, MappingNode):
        for name, value in node.items():
            yield from walk(value, node.lines[name], name)
    elif isinstance(node, ListNode):
        for item, item_line in zip(node, node.lines, strict=True):
            yield from walk(item, item_line)


def is_null(value: object) -> bool:
    return value is None or (isinstance(value, Plain) and value in NULLS)


def line_at(node: Any, path: Sequence[str | int]) -> int:
    """Return the line of the deepest part of `path` that the document has."""
    line: int = getattr(node, "line", 1)
    for step in path:
        if isinstance(node, MappingNode | ListNode) and step in (node if isinstance(node, dict) else range(len(node))):
            line, node = node.lines[step], node[step]  # type: ignore[index]
    return line


def free_form(value: Any, *, as_spelt: bool = False) -> Any:
    """Return a value that no schema describes, with its scalars typed by YAML 1.2's core rules.

    With `as_spelt`, a number such as 1.10 keeps its spelling.
    """
    return map_scalars(value, lambda scalar: typed(scalar, as_spelt=as_spelt))


def typed(value: Any, *, as_spelt: bool = False) -> Any:
    """Return an unquoted scalar as the value that YAML 1.2 takes it for, and any other as it is."""
    if not isinstance(value, Plain):
        return value
    if value in _WORDS:
        return _WORDS[value]
    if value[0].isalpha():
        return str(value)
    if _DECIMAL.fullmatch(value) and math.isfinite(number := float(value)):
        return numerals.number(value) if as_spelt else number
    if _INTEGER.fullmatch(value):
        return int(value)
    if _PREFIXED_INTEGER.fullmatch(value):
        return int(value, 0)
    # JSON has no infinity, so a number too large for a float stays text.
    if _FLOAT.fullmatch(value) and math.isfinite(float(value)):
        return float(value)
    return str(value)


def misread_number(value: Any, *, padded_too: bool = False) -> tuple[str | int, ...] | None:
    """Return the path of the first scalar that `free_form` would turn into a number spelt otherwise, such as 007.

    An amount such as 10.50 is usually meant as a number, so it counts only with `padded_too`.
    """
    if isinstance(value, dict | list):
        steps = value.items() if isinstance(value, dict) else enumerate(value)
        for step, item in steps:
            if (path := misread_number(item, padded_too=padded_too)) is not None:
                return (step, *path)
        return None
    number = typed(value) if type(value) is Plain else None
    if type(number) is int:
        return None if str(number) == value and abs(number) <= MAX_EXACT_INTEGER else ()
    if type(number) is float:
        if padded_too and numerals.is_padded(typed(value, as_spelt=True)):
            return ()
        # PyYAML, and so a backup, writes 1e-07 as 1.0e-07.
        if value.replace(".0e", "e") == repr(number):
            return None
        return None if _DECIMAL.fullmatch(value) and Decimal(value) == Decimal(repr(number)) else ()
    return None


def conflict_at(location: Location) -> Problem:
    return Problem(location, "this line marks a Git conflict", FINISH_MERGE)


def without_echoes(errors: Sequence[Problem]) -> list[Problem]:
    """Leave out a missing colon on a line where a schema, which knows the field, has an error of its own."""
    explained = {error.location for error in errors if error.cause != _NO_COLON}
    return [error for error in errors if error.cause != _NO_COLON or error.location not in explained]


def parse(path: str, content: bytes, aliases: AliasBudget | None = None) -> tuple[list[tuple[Any, int]], list[Problem]]:
    """Return a file's documents with their lines, and the errors and warnings that did not stop the parsing."""
    text = decode(path, content)
    # Inside quotes or brackets, YAML would take the markers for text.
    if (index := conflict_line(text)) is not None:
        raise InvalidInput([conflict_at(Location(path, index + 1))])
    composer = _NodeComposer(path, text, aliases or AliasBudget())
    return composer.documents(), composer.problems


class _NodeComposer(Composer):
    """Builds nodes, and reports what is valid YAML but not what was meant."""

    max_depth = MAX_DEPTH
    max_nodes = MAX_NODES
    too_many_nodes = (f"more than {MAX_NODES:,} nodes after aliases", "use fewer aliases, or split the file")

    def __init__(self, path: str, text: str, aliases: AliasBudget) -> None:
        super().__init__(path, text, aliases)
        self._may_slip = not self.is_json and ("#" in text or not text.isascii())
        self._cut_anchors: dict[str, int] = {}  # each with the line of its '#'
        self._errors = 0

    def opening(self, event: Any, rest: Iterator[Any]) -> Any:
        start = event.start_mark
        if event.tag not in _KNOWN_TAGS:
            self.refuse(start.line + 1, *NO_TAGS)
        if self.awaits_key:
            self.refuse(start.line + 1, *_COLLECTION_AS_KEY)
        bare = event.flow_style and not self.is_json and _BARE_PLACEHOLDER.match(self.text, start.index)
        if bare and "requestBody" in self._keys():
            # YAML sees a mapping whose only key is a mapping, which makes six more events.
            *_, last = islice(rest, 6)
            return yaml.ScalarEvent(None, None, (False, True), Bare(bare[0]), start, last.end_mark, '"')
        return event

    def scalar(self, event: Any) -> str:
        value: str = event.value
        frame, is_marked = self.frames[-1], event.style or event.tag
        # Nearly all scalars are unquoted and outside braces, where `_check_scalar` has nothing to find.
        if is_marked or self._may_slip or frame.is_flow:
            if self.is_json and value.isascii():
                return Typed(value) if event.tag else value
            if type(value) is Bare:
                return value
            self._check_scalar(event)
        elif frame.is_mapping and not (len(frame.items) % 2 or event.anchor or value == "<<"):
            return value  # A key is always text.
        is_plain = not is_marked and event.start_mark.line == event.end_mark.line
        return Plain(value) if is_plain else _scalar_type(self.text, event)(value)

    def alias(self, event: Any, value: Any) -> Any:
        if isinstance(value, str) and event.anchor in self._cut_anchors:
            self._warn_of_cut(event.start_mark.line + 1, self._cut_anchors[event.anchor])
        elif self.awaits_key and not isinstance(value, str):
            self.refuse(event.start_mark.line + 1, *_COLLECTION_AS_KEY)
        return value

    def collection(self, frame: OpenNode, end: Any) -> MappingNode | ListNode:
        if not frame.is_mapping:
            return ListNode(frame.start.start_mark.line + 1, frame.items, frame.lines)
        items, node, merged = frame.items, MappingNode(frame.start.start_mark.line + 1), None
        for at in range(0, len(items), 2):
            key = str(items[at])
            if key == "<<" and isinstance(items[at], Plain) and merged is None:
                merged = one_or_many(items[at + 1])
            elif key in node:
                cause = f"the key {quoted(key)} is repeated, first on line {node.lines[key]}"
                self._reject(frame.lines[at], cause, "keep one, or put '---' between two manifests")
            else:
                node[key] = items[at + 1]
                node.lines[key] = frame.lines[at]
        for source in merged or ():
            if not isinstance(source, MappingNode):
                self.refuse(node.line, "'<<' merges only mappings", "give it an alias of a mapping")
            for key, value in source.items():
                if key not in node:
                    node.put(key, value, source.lines[key])
        return node

    def _keys(self) -> list[str]:
        """Return the keys that lead to the next value."""
        return [frame.items[-1] for frame in self.frames if frame.is_mapping and len(frame.items) % 2]

    def _check_scalar(self, event: Any) -> None:
        if event.tag not in _KNOWN_TAGS:
            self.refuse(event.start_mark.line + 1, *NO_TAGS)
        if self._may_slip and not event.style:
            self._check_unquoted(event)
        in_braces = self.frames[-1].is_flow and not self.is_json
        if in_braces and self.awaits_key and _ENDS_ENTRY.match(self.text, event.end_mark.index):
            # The key is not named, as it may be the rest of a credential.
            remedy = "quote a value that holds a comma or braces, or write 'key: value' with its space"
            self._reject(event.start_mark.line + 1, _NO_COLON, remedy)
        if not event.value.isascii() and self.awaits_key and (character := invisible_in(event.value)):
            line = event.start_mark.line + 1
            if not event.style:
                self.refuse(line, f"a key or its indentation holds {character}", RETYPE)
            self._warn(line, f"a key holds {character}", RETYPE, "invisible-character")

    def _check_unquoted(self, event: Any) -> None:
        text, start, end = self.text, event.start_mark, event.end_mark
        character = invisible_in(event.value[:1])
        if character and not text[start.index - start.column : start.index].strip():
            self.refuse(start.line + 1, f"the indentation holds {character}", RETYPE)
        if is_cut(event.value, text, start.index, end.index, self._keys):
            sign_line = end.line + (1 if text.startswith(" #", end.index) else 2)
            self._warn_of_cut(start.line + 1, sign_line)
            if event.anchor:
                self._cut_anchors[event.anchor] = sign_line

    def _warn_of_cut(self, line: int, sign_line: int) -> None:
        """Warn that a '#' on `sign_line` cuts short the next value, which starts on `line`."""
        if self.frames[-1].is_mapping and not self.awaits_key:
            line = self.frames[-1].lines[-1]
        where = "" if sign_line == line else f" on line {sign_line}"
        remedy = "quote the whole value; if it is a comment, put two spaces before the '#'"
        self._warn(line, f"' #'{where} starts a comment, which cuts this value short", remedy, "cut-by-comment")

    def _warn(self, line: int, cause: str, remedy: str, code: str) -> None:
        # Each is kept, however many there are, since a warning may block its value from going live.
        self.problems.append(Problem(Location(self.path, line), cause, remedy, code))

    def _reject(self, line: int, cause: str, remedy: str) -> None:
        """Note an error after which the rest of the file can still be read."""
        self._errors += 1
        if self._errors > MAX_PROBLEMS:
            self.refuse(line, cause, remedy)
        self.problems.append(Problem(Location(self.path, line), cause, remedy))


def _scalar_type(text: str, event: Any) -> type[str]:
    start, end = event.start_mark, event.end_mark
    if event.style in ("|", ">"):
        is_one_line = text[start.index : end.index].rstrip().count("\n") < 2 and "\n" not in event.value
        return Block if is_one_line else LiteralBlock if event.style == "|" else WrappedBlock
    if start.line != end.line and (" " in event.value or "\n" in event.value):
        return Wrapped
    if event.tag:
        return str if event.tag == _TEXT_TAG else Typed
    return str if event.style else Plain
