"""The one parser of YAML and JSON. It follows aliases and enforces limits, and a subclass says what the values are."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

import yaml
from yaml import ScalarEvent

from controller.documents.syntax import explain_json, explain_yaml, too_deep
from controller.model.desired import MAX_NODES
from controller.model.errors import InvalidInput, Location, Problem
from controller.model.regex import regex

# A long text counts as several nodes, or aliases of it could multiply the work unseen.
CHARACTERS_PER_NODE = 64
SURROGATE = regex("[\ud800-\udfff]")
# The tags that give a scalar a type other than text.
TYPE_TAGS = tuple(f"tag:yaml.org,2002:{name}" for name in ("float", "int", "bool", "null"))

_JSON_TOKEN = regex(r'"(?:[^"\\]++|\\.)*+"|[{}\[\]\n]|[^\s,:{}\[\]"]+')
_JSON_STARTS = {"{": yaml.MappingStartEvent, "[": yaml.SequenceStartEvent}
_STARTS = frozenset(_JSON_STARTS.values())


@dataclass(eq=False, repr=False)
class AliasBudget:
    """Limits how many nodes YAML aliases may add. Files can share one, so that many small expansions add up."""

    left: int = MAX_NODES


@dataclass(slots=True, eq=False, repr=False)
class OpenNode:
    """A mapping or a list that is being read."""

    start: Any  # its first event
    is_mapping: bool
    items: list[Any]  # in a mapping, keys and values take turns
    lines: list[int]  # of each item
    nodes_before: int = 0
    is_flow: bool = False  # written in braces or brackets
    height: int = 1


class Composer(ABC):
    """Reads one file. The limits here are the widest, which suit an API's spec."""

    max_depth = 200
    max_nodes: float = math.inf
    too_many_nodes = ("aliases expand to more than 5,000,000 nodes", "use $ref instead")
    needs_offsets = False  # Without it, a mark in JSON is that of its line, which saves much of the time.

    def __init__(self, path: str, text: str, aliases: AliasBudget | None = None) -> None:
        self.path = path
        self.text = text
        self.is_json = path.lower().endswith(".json")
        self.problems: list[Problem] = []  # those that do not stop the reading
        self.frames = [OpenNode(None, False, [], [])]  # the first holds the documents
        self._aliases = aliases or AliasBudget(5_000_000)

    @abstractmethod
    def scalar(self, event: Any) -> Any:
        """Return the value of a scalar, which may be a key."""

    @abstractmethod
    def collection(self, frame: OpenNode, end: Any) -> Any:
        """Return the value of a mapping or a list, given its items and its last event."""

    def alias(self, event: Any, value: Any) -> Any:
        """Return the value of an alias, given that of its anchor."""
        return value

    def opening(self, event: Any, rest: Iterator[Any]) -> Any:
        """Return the event that opens a mapping or a list, or a scalar's in its place, after taking its `rest`."""
        return event

    def events(self) -> Iterator[Any]:
        """Return the file as PyYAML's events, even if it is JSON."""
        if not self.text.strip():
            return iter(())
        return self._json_events() if self.is_json else iter(yaml.CSafeLoader(self.text).get_event, None)

    @property
    def awaits_key(self) -> bool:
        return self.frames[-1].is_mapping and len(self.frames[-1].items) % 2 == 0

    def refuse(self, line: int, cause: str, remedy: str) -> NoReturn:
        errors = [problem for problem in self.problems if not problem.warning_code]
        raise InvalidInput([*errors, Problem(Location(self.path, line), cause, remedy)]) from None

    def documents(self) -> list[tuple[Any, int]]:
        """Return each of the file's documents with its line, or raise InvalidInput."""
        try:
            self._compose()
        except json.JSONDecodeError as error:
            self.refuse(*explain_json(self.text, error))
        except RecursionError:
            self.refuse(1, *too_deep(self.max_depth))
        except yaml.MarkedYAMLError as error:
            self.refuse(*explain_yaml(self.text, error, self.max_depth))
        except yaml.reader.ReaderError as error:
            line = self.text.encode().count(b"\n", 0, error.position) + 1
            self.refuse(line, "this line holds a control character", "remove it, or escape it inside double quotes")
        return list(zip(self.frames[0].items, self.frames[0].lines, strict=True))

    def _compose(self) -> None:
        frames, nodes, most_nodes = self.frames, 0, self.max_nodes
        anchors: dict[str, tuple[Any, int, int]] = {}  # each value, with its size and its height
        events, parent = self.events(), frames[-1]
        for each in events:
            event, kind = each, type(each)
            if kind is not ScalarEvent and kind in _STARTS:
                event = self.opening(each, events)
                kind = type(event)
            if kind is ScalarEvent:
                value, anchor, height = self.scalar(event), event.anchor, 0
                size, line = 1 + len(event.value) // CHARACTERS_PER_NODE, event.start_mark.line + 1
            elif kind in _STARTS:
                if len(frames) > self.max_depth:
                    self.refuse(event.start_mark.line + 1, *too_deep(self.max_depth))
                frames.append(
                    parent := OpenNode(event, kind is yaml.MappingStartEvent, [], [], nodes, event.flow_style)
                )
                continue
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                frame, parent = frames.pop(), frames[-1]
                value, anchor, height = self.collection(frame, event), frame.start.anchor, frame.height
                size, nodes, line = 1 + nodes - frame.nodes_before, frame.nodes_before, frame.start.start_mark.line + 1
            elif kind is yaml.AliasEvent:
                line = event.start_mark.line + 1
                if event.anchor not in anchors:
                    self.refuse(
                        line, "an alias has no finished anchor before it", "define the anchor, or quote the '*'"
                    )
                value, size, height = anchors[event.anchor]
                value, anchor = self.alias(event, value), None
                self._aliases.left -= size
                if self._aliases.left < 0:
                    self.refuse(line, *self.too_many_nodes)
                if len(frames) - 1 + height > self.max_depth:
                    self.refuse(line, *too_deep(self.max_depth))
            else:
                continue
            nodes += size
            if nodes > most_nodes:
                self.refuse(line, *self.too_many_nodes)
            if anchor:
                anchors[anchor] = (value, size, height)
            parent.items.append(value)
            parent.lines.append(line)
            if height >= parent.height:
                parent.height = height + 1

    def _json_events(self) -> Iterator[Any]:
        # Only the syntax is wanted here. The pass below adds positions, which the json module does not give.
        json.loads(self.text, parse_int=len, parse_float=len, object_pairs_hook=len)
        line = 0
        start = end = _mark(0, line)
        for match in _JSON_TOKEN.finditer(self.text):
            token = match[0]
            if token == "\n":
                line += 1
                start = end = _mark(match.end(), line)
                continue
            if self.needs_offsets:
                start, end = _mark(match.start(), line), _mark(match.end(), line)
            if token[0] == '"':
                value = json.loads(token) if "\\" in token else token[1:-1]
                if not value.isascii() and SURROGATE.search(value):
                    self.refuse(line + 1, "a \\u escape is half of a character", "write the whole character")
                yield ScalarEvent(None, None, (False, True), value, start, end, '"')
            elif token in _JSON_STARTS:
                yield _JSON_STARTS[token](None, None, True, start, end, flow_style=True)
            elif token in "}]":
                yield yaml.MappingEndEvent(start, end) if token == "}" else yaml.SequenceEndEvent(start, end)
            else:
                # Any of these tags will do, since the text of a number, a boolean or null tells which it is.
                yield ScalarEvent(None, TYPE_TAGS[0], (False, False), token, start, end)


def _mark(index: int, line: int) -> yaml.Mark:
    return yaml.Mark("", index, line, 0, None, 0)
