"""Parses YAML and JSON into nodes that remember their lines. Scalars stay text until a schema gives them a type."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NoReturn, Self

import yaml

from controller.documents.slips import conflict_line, invisible_in, invisible_in_structure, is_cut
from controller.model import numerals
from controller.model.desired import MAX_DEPTH, MAX_NODES, MAX_PROBLEMS
from controller.model.errors import InvalidInput, Location, Problem
from controller.redaction.scrubbing import quoted

NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_BOOLEANS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
_INTEGER = re.compile(r"[-+]?[0-9]{1,300}")
_PREFIXED_INTEGER = re.compile(r"0o[0-7]{1,300}|0x[0-9a-fA-F]{1,200}")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_DECIMAL = re.compile(r"-?(?:0|[1-9][0-9]*)\.[0-9]+")
# A platform written in JavaScript rounds a larger one.
MAX_EXACT_INTEGER = 2**53

# A long text counts as several nodes, or aliases of it could multiply the work unseen.
CHARACTERS_PER_NODE = 64

_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}\[\]\n]|[^\s,:{}\[\]"]+')
_SURROGATE = re.compile("[\ud800-\udfff]")
_CORE_TAG = re.compile(r"tag:yaml\.org,2002:(?:int|float|bool|null|map|seq)")
_BARE_PLACEHOLDER = re.compile(r"\{\{ *\w[\w.-]* *\}\}")
_ENDS_ENTRY = re.compile(r"(?:\s|#.*+)*+[,}]")
_NO_COLON = "inside {…}, a key needs its colon"
_TAG = ("YAML reads a leading '!' as a tag, and toolsync has none", "quote the value")
_TEXT_TAGS = ("tag:yaml.org,2002:str",)
_FINISH_MERGE = "finish the Git merge that left this marker"
_RETYPE = "remove it, or type a plain space in its place"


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


class Line(int):
    """The line of a value that was merged into a manifest. It knows the file that it came from."""

    path: str

    def __new__(cls, number: int, path: str) -> Self:
        line = super().__new__(cls, number)
        line.path = path
        return line


def located(path: str, line: int) -> Location:
    """Return where a line of the manifest in `path` was written."""
    return Location(line.path, int(line)) if isinstance(line, Line) else Location(path, line)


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
    """Return the line of the deepest part of `path` that the document has."""
    line: int = getattr(node, "line", 1)
    for step in path:
        if step in (node if isinstance(node, MappingNode) else range(len(node)) if isinstance(node, ListNode) else ()):
            line, node = node.lines[step], node[step]
    return line


def free_form(value: Any, *, as_spelt: bool = False) -> Any:
    """Return a value that no schema describes, with its scalars typed by YAML 1.2's core rules.

    With `as_spelt`, a number such as 1.10 keeps its spelling.
    """
    if isinstance(value, dict):
        return {str(key): free_form(item, as_spelt=as_spelt) for key, item in value.items()}
    if isinstance(value, list):
        return [free_form(item, as_spelt=as_spelt) for item in value]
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
        return numerals.number(value) if as_spelt and _DECIMAL.fullmatch(value) else float(value)
    return str(value)


def misread_number(value: Any, *, padded_too: bool = False) -> tuple[str | int, ...] | None:
    """Return the path of the first scalar that `free_form` would turn into a number spelt otherwise, such as 007.

    An amount such as 10.50 is usually meant as a number, so it counts only with `padded_too`.
    """
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            if (path := misread_number(item, padded_too=padded_too)) is not None:
                return (step, *path)
        return None
    number = free_form(value) if type(value) is Plain else None
    if type(number) is int:
        return None if str(number) == value and abs(number) <= MAX_EXACT_INTEGER else ()
    if type(number) is float:
        if padded_too and numerals.is_padded(free_form(value, as_spelt=True)):
            return ()
        is_exact = _DECIMAL.fullmatch(value) and Decimal(value) == Decimal(repr(number))
        # PyYAML, and so a backup, writes 1e-07 as 1.0e-07.
        return None if is_exact or value.replace(".0e", "e") == repr(number) else ()
    return None


@dataclass
class AliasBudget:
    """Limits how far YAML aliases may expand. All files of a run share it, so many small expansions add up."""

    left: int = MAX_NODES


@dataclass(slots=True)
class _Open:
    node: MappingNode | ListNode
    anchor: str | None
    nodes_before: int
    height: int = 1
    key: str | None = None
    key_line: int = 0
    merge: Any = None


class TreeBuilder:
    def __init__(self, path: str, aliases: AliasBudget) -> None:
        self.documents: list[tuple[Any, int]] = []
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []
        self._path = path
        self._aliases = aliases
        self._open: list[_Open] = []
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._cut_anchors: dict[str, int] = {}
        self._nodes = 0

    def refuse(self, line: int, cause: str, remedy: str) -> NoReturn:
        raise InvalidInput([*self.problems, Problem(Location(self._path, line), cause, remedy)])

    def warn(self, line: int, cause: str, remedy: str, code: str) -> None:
        # Each is kept, however many there are, since a warning may block its value from going live.
        self.warnings.append(Problem(Location(self._path, line), cause, remedy, code))

    def reject(self, line: int, cause: str, remedy: str) -> None:
        """Note an error after which the rest of the file can still be read."""
        if len(self.problems) >= MAX_PROBLEMS:
            self.refuse(line, cause, remedy)
        self.problems.append(Problem(Location(self._path, line), cause, remedy))

    def cut(self, line: int, sign_line: int, anchor: str | None = None) -> None:
        """Warn that a '#' on `sign_line` cuts short the next value, which starts on `line`."""
        if self._open and self._open[-1].key is not None:
            line = self._open[-1].key_line
        if anchor:
            self._cut_anchors[anchor] = sign_line
        where = "" if sign_line == line else f" on line {sign_line}"
        remedy = "quote the whole value; if it is a comment, put two spaces before the '#'"
        self.warn(line, f"' #'{where} starts a comment, which cuts this value short", remedy, "cut-by-comment")

    @property
    def awaits_key(self) -> bool:
        return bool(self._open) and isinstance(self._open[-1].node, MappingNode) and self._open[-1].key is None

    @property
    def keys(self) -> list[str]:
        """The keys that lead to the next value."""
        return [each.key for each in self._open if each.key is not None]

    def scalar(self, value: str, line: int, anchor: str | None = None) -> None:
        self._count(1, line)
        if not value.isascii() and self.awaits_key and (character := invisible_in(value)):
            if isinstance(value, Plain):
                self.refuse(line, f"a key or its indentation holds {character}", _RETYPE)
            self.warn(line, f"a key holds {character}", _RETYPE, "invisible-character")
        if anchor:
            self._anchors[anchor] = (value, 1 + len(value) // CHARACTERS_PER_NODE, 0)
        self._nodes += len(value) // CHARACTERS_PER_NODE
        self._add(value, line, 0)

    def open(self, node: MappingNode | ListNode, anchor: str | None = None) -> None:
        self._check_place(node.line, 1)
        self._open.append(_Open(node, anchor, self._nodes))
        self._count(1, node.line)

    def close(self) -> None:
        closed = self._open.pop()
        if closed.merge is not None and isinstance(closed.node, MappingNode):
            self._merge(closed.node, closed.merge)
        if closed.anchor:
            self._anchors[closed.anchor] = (closed.node, self._nodes - closed.nodes_before, closed.height)
        self._add(closed.node, closed.node.line, closed.height)

    def alias(self, anchor: str, line: int) -> None:
        if anchor not in self._anchors:
            self.refuse(line, "an alias has no finished anchor before it", "define the anchor, or quote the '*'")
        value, size, height = self._anchors[anchor]
        self._aliases.left -= size
        self._count(size, line)
        if height:
            self._check_place(line, height)
        elif anchor in self._cut_anchors:
            self.cut(line, self._cut_anchors[anchor])
        self._add(value, line, height)

    def _count(self, nodes: int, line: int) -> None:
        self._nodes += nodes
        if self._nodes > MAX_NODES or self._aliases.left < 0:
            self.refuse(line, f"more than {MAX_NODES:,} nodes after aliases", "use fewer aliases, or split the file")

    def _check_place(self, line: int, height: int) -> None:
        if len(self._open) + height > MAX_DEPTH:
            self.refuse(line, f"nested deeper than {MAX_DEPTH} levels", "flatten it")
        if self.awaits_key:
            self.refuse(line, "YAML reads an unquoted {{…}} as a mapping", 'quote the value, as in "{{id}}"')

    def _add(self, value: Any, line: int, height: int) -> None:
        if not self._open:
            self.documents.append((value, line))
            return
        parent = self._open[-1]
        if height >= parent.height:
            parent.height = height + 1
        node, key = parent.node, parent.key
        if isinstance(node, ListNode):
            node.append(value)
            node.lines.append(line)
            return
        if key is None:
            parent.key, parent.key_line = value, line
            return
        parent.key = None
        if key == "<<" and isinstance(key, Plain) and parent.merge is None:
            parent.merge = value
        elif key in node:
            cause = f"the key {quoted(key)} is repeated, first on line {node.lines[key]}"
            self.reject(parent.key_line, cause, "keep one, or put '---' between two manifests")
        else:
            key = str(key)
            node[key] = value
            node.lines[key] = parent.key_line

    def _merge(self, node: MappingNode, merged: Any) -> None:
        for source in merged if isinstance(merged, list) else [merged]:
            if not isinstance(source, MappingNode):
                self.refuse(node.line, "'<<' merges only mappings", "give it an alias of a mapping")
            for key, value in source.items():
                if key not in node:
                    node[key] = value
                    node.lines[key] = source.lines[key]


def decode(path: str, content: bytes) -> str:
    """Return a file's text with Unix line ends. Raises InvalidInput if it cannot be decoded."""
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        location = Location(path, error.object.count(b"\n", 0, error.start) + 1)
        raise InvalidInput([Problem(location, "this line is not UTF-8 text", "save the file as UTF-8")]) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def conflict_at(location: Location) -> Problem:
    return Problem(location, "this line marks a Git conflict", _FINISH_MERGE)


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
    builder = TreeBuilder(path, aliases or AliasBudget())
    if text.strip():
        (_parse_json if path.lower().endswith(".json") else _parse_yaml)(text, builder)
    return builder.documents, builder.problems + builder.warnings


def _parse_yaml(text: str, builder: TreeBuilder) -> None:
    next_event: Any = yaml.CSafeLoader(text).get_event
    may_slip = "#" in text or not text.isascii()
    has_braces = "{" in text
    try:
        while event := next_event():
            kind = type(event)
            if kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                builder.close()
                continue
            line = event.start_mark.line + 1
            tag = getattr(event, "tag", None)
            if tag and tag not in _TEXT_TAGS and not _CORE_TAG.fullmatch(tag):
                builder.refuse(line, *_TAG)
            if kind is yaml.ScalarEvent:
                if may_slip and not event.style:
                    _check_unquoted(text, event, builder)
                if has_braces and builder.awaits_key and _ENDS_ENTRY.match(text, event.end_mark.index):
                    # The key is not named, as it may be the rest of a credential.
                    remedy = "quote a value that holds a comma or braces, or write 'key: value' with its space"
                    builder.reject(line, _NO_COLON, remedy)
                builder.scalar(_scalar_type(text, event)(event.value), line, event.anchor)
            elif kind is yaml.MappingStartEvent and (bare := _bare_placeholder(text, event, builder)):
                # YAML sees a mapping whose only key is a mapping, which makes six more events.
                for _ in range(6):
                    next_event()
                builder.scalar(bare, line)
            elif kind is yaml.MappingStartEvent:
                builder.open(MappingNode(line), event.anchor)
            elif kind is yaml.SequenceStartEvent:
                builder.open(ListNode(line), event.anchor)
            elif kind is yaml.AliasEvent:
                builder.alias(event.anchor, line)
    except yaml.MarkedYAMLError as error:
        # Only the parser's own words are used: its full message quotes the line, which may hold a credential.
        lines = text.split("\n")
        unfinished = "end of stream" in str(error.problem) or "simple key" in str(error.context)
        mark = error.context_mark if unfinished and error.context_mark else error.problem_mark
        line = min(mark.line + 1 if mark else 1, len(lines))
        # Newer parsers look ahead, and so meet their own depth limit before the builder meets ours.
        if "nesting depth" in str(error.problem):
            builder.refuse(line, f"nested deeper than {MAX_DEPTH} levels", "flatten it")
        if "scanning a tag" in str(error.context) or "parsing a tag" in str(error.context):
            builder.refuse(line, *_TAG)
        # The parser reads on past such a character, and stumbles a line later.
        for suspect in range(max(line - 1, 1), line + 1):
            if character := invisible_in_structure(lines[suspect - 1]):
                remedy = _RETYPE
                if ":\N{NO-BREAK SPACE}" in lines[suspect - 1]:
                    remedy = f"replace the no-break space after the colon on line {suspect} with a plain one"
                builder.refuse(suspect, f"not valid YAML: this line holds {character}", remedy)
        builder.refuse(line, f"not valid YAML: {error.problem}", _yaml_remedy(lines, line, str(error.problem)))
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        builder.refuse(line, "this line holds a control character", "remove it, or escape it inside double quotes")


def _scalar_type(text: str, event: Any) -> type[str]:
    start, end = event.start_mark, event.end_mark
    if event.style in ("|", ">"):
        is_one_line = text[start.index : end.index].rstrip().count("\n") < 2 and "\n" not in event.value
        return Block if is_one_line else LiteralBlock if event.style == "|" else WrappedBlock
    if start.line != end.line and (" " in event.value or "\n" in event.value):
        return Wrapped
    if event.tag:
        return str if event.tag in _TEXT_TAGS else Typed
    return str if event.style else Plain


def _check_unquoted(text: str, event: Any, builder: TreeBuilder) -> None:
    start, end = event.start_mark, event.end_mark
    character = invisible_in(event.value[:1])
    if character and not text[start.index - start.column : start.index].strip():
        builder.refuse(start.line + 1, f"the indentation holds {character}", _RETYPE)
    if is_cut(event.value, text, start.index, end.index, builder.keys):
        builder.cut(start.line + 1, end.line + 1 + (text[end.index : end.index + 2] != " #"), event.anchor)


def _bare_placeholder(text: str, event: Any, builder: TreeBuilder) -> Bare | None:
    match = _BARE_PLACEHOLDER.match(text, event.start_mark.index) if event.flow_style else None
    return Bare(match[0]) if match and not builder.awaits_key and "requestBody" in builder.keys else None


def _leftover_remedy(line: str) -> str | None:
    if line.startswith("======="):
        return _FINISH_MERGE
    return "remove the Markdown fence" if line.startswith("```") else None


def _yaml_remedy(lines: list[str], number: int, problem: str) -> str:
    line = lines[number - 1]
    indent = line[: len(line) - len(line.lstrip())]
    if remedy := _leftover_remedy(line):
        return remedy
    if indent.strip(" "):
        return "indent with plain spaces, not tabs or no-break spaces"
    for suspect in range(number, max(number - 3, 0), -1):
        if re.search(r"\w #(?:\S|.*[\]}]$)", lines[suspect - 1]):
            return f"quote the value on line {suspect}, as ' #' starts a comment"
    if "{{" in line or "${" in line:
        return "quote a value that holds {{…}} or ${…}"
    if "mapping values" in problem:
        return "quote a value that holds ': ', or line this key up with its neighbours"
    return "check the indentation, quotes and brackets here"


def _parse_json(text: str, builder: TreeBuilder) -> None:
    try:
        # Only the syntax is wanted here. The pass below adds lines, which the json module does not give.
        json.loads(text, parse_int=len, parse_float=len, object_pairs_hook=len)
    except json.JSONDecodeError as error:
        if character := invisible_in(text[error.pos : error.pos + 1]):
            builder.refuse(error.lineno, f"not valid JSON: this line holds {character}", _RETYPE)
        cause = f"not valid JSON: {error.msg.lower().removesuffix(' at')} at column {error.colno}"
        remedy = _leftover_remedy(text.split("\n")[error.lineno - 1])
        builder.refuse(error.lineno, cause, remedy or "JSON takes double quotes, and no comments or trailing commas")
    except RecursionError:
        builder.refuse(1, f"nested deeper than {MAX_DEPTH} levels", "flatten it")
    line = 1
    for match in _JSON_TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            line += 1
        elif token[0] == '"':
            value = json.loads(token) if "\\" in token else token[1:-1]
            if _SURROGATE.search(value):
                builder.refuse(line, "a \\u escape is half of a character", "write the whole character")
            builder.scalar(value, line)
        elif token in "{[":
            builder.open(MappingNode(line) if token == "{" else ListNode(line))
        elif token in "}]":
            builder.close()
        else:
            builder.scalar(Typed(token), line)
