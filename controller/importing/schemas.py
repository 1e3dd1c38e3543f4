"""Reads a JSON Schema as the shapes that an input may have, and a shape as a parameter for the model."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from controller.importing.spec import Node, Refused
from controller.model.numerals import json_text
from controller.model.values import as_mapping, one_or_many

MOST_PARAMETERS = 100
BY_HAND = "write this tool by hand"

_MOST_STEPS = 200_000
_MOST_UNIONS = 40
_KINDS = {"integer": "number", "number": "number", "boolean": "boolean", "object": "object", "array": "array"}


class TooComplex(Refused):
    """The work allowed for one tool is used up, so no other branch is worth a try."""


@dataclass(frozen=True)
class InputShape:
    """A schema with its allOf merged, and one branch of each union chosen."""

    kind: str  # text, number, boolean, object, array, file or null
    keywords: Node = field(default_factory=dict)
    values: Sequence[Any] = ()  # from enum or const
    properties: dict[str, list[Any]] = field(default_factory=dict)  # each with all the schemas that describe it
    required: frozenset[str] = frozenset()
    items: Sequence[Any] = ()
    identity: frozenset[int] = frozenset()

    @property
    def is_free_form(self) -> bool:
        others = self.keywords.get("additionalProperties")
        is_empty = others is False or (others is None and self.keywords.get("properties") == {})
        return self.kind == "object" and not self.properties and not is_empty


@dataclass
class Members:
    properties: dict[str, list[Any]] = field(default_factory=dict)
    is_free_form: bool = False
    fault: Refused | None = None  # why some may be missing


class Schemas:
    """Reads the schemas of one tool, within a fixed amount of work. `resolve` follows a $ref."""

    def __init__(self, resolve: Callable[[Any], Any] = lambda node: node) -> None:
        self._resolve = resolve
        self._steps = 0
        self._members: dict[tuple[int, ...], Members] = {}

    def spend(self, steps: int = 1) -> None:
        self._steps += steps
        if self._steps > _MOST_STEPS:
            raise TooComplex("its schemas have too many parts or branches", f"use 'fixed', or {BY_HAND}")

    def shapes(self, nodes: Sequence[Any]) -> Iterator[InputShape | Refused]:
        """Yield each shape that fits all these schemas, in the order of their branches, or why one cannot be read."""
        nothing: InputShape | None = InputShape("null")
        for shape in self._branches(nodes, {}, (), 0):
            if isinstance(shape, Refused) or shape.kind != "null":
                nothing = None
                yield shape
        if nothing:
            yield replace(nothing, values=[None])

    def says(self, nodes: Sequence[Any], keyword: str) -> Any:
        """Return a keyword that holds whatever branch is chosen. A schema that cannot be read says nothing."""
        try:
            return next((part[keyword] for part in self._parts(nodes, {}).values() if keyword in part), None)
        except TooComplex:
            raise
        except Refused:
            return None

    def members(self, nodes: Sequence[Any]) -> Members:
        """Return what any branch of these schemas, or of their items, may hold. Each schema is visited once."""
        key = tuple(map(id, nodes))
        if key not in self._members:
            found = self._members[key] = Members()
            seen: set[int] = set()
            waiting = list(nodes)
            for written in waiting:
                self.spend()
                try:
                    node = self._resolve(written)
                    own = self._resolve(node.get("properties")) if isinstance(node, dict) else None
                except Refused as refusal:
                    found.fault = found.fault or refusal
                    continue
                if not isinstance(node, dict) or id(node) in seen:
                    continue
                seen.add(id(node))
                for name, schema in as_mapping(own).items():
                    found.properties.setdefault(str(name), []).append(schema)
                if own:
                    for name in _listed(node.get("required")):
                        found.properties.setdefault(str(name), [])
                is_bare = not own and not node.keys() & {"allOf", "oneOf", "anyOf"}
                found.is_free_form |= is_bare and InputShape(_kind(node, ()), node).is_free_form
                waiting += [each for word in ("allOf", "oneOf", "anyOf") for each in _listed(node.get(word))]
                waiting.append(node.get("items"))
        return self._members[key]

    def _parts(self, nodes: Sequence[Any], known: dict[int, Node]) -> dict[int, Node]:
        parts: dict[int, Node] = {}
        waiting = list(reversed(nodes))
        while waiting:
            self.spend()
            node = self._resolve(waiting.pop())
            if isinstance(node, dict) and id(node) not in parts and id(node) not in known:
                parts[id(node)] = node
                waiting += reversed(_listed(node.get("allOf")))
        return parts

    def _branches(
        self, nodes: Sequence[Any], known: dict[int, Node], unions: Sequence[list[Any]], depth: int
    ) -> Iterator[InputShape | Refused]:
        try:
            new = self._parts(nodes, known)
        except TooComplex:
            raise
        except Refused as refusal:
            yield refusal
            return
        parts = known | new
        self.spend(len(parts))
        unions = [*unions, *(each for part in new.values() for each in _unions(part))]
        if not unions:
            yield self._merged(list(parts.values()))
        elif depth >= _MOST_UNIONS:
            yield Refused("its unions are nested too deeply", f"use 'fixed', or {BY_HAND}")
        else:
            # A branch that extends the union's own schema, as subtypes do, has already made the choice.
            chosen = [each for each in unions[0] if self._is_among(each, parts)]
            fresh = [each for each in unions[0] if not self._is_among(each, parts)]
            branches = chosen[:1] if chosen and (not fresh or not any(_unions(self._resolve(chosen[0])))) else fresh
            yield from _joined(
                shape for each in branches for shape in self._branches([each], parts, unions[1:], depth + 1)
            )

    def _is_among(self, node: Any, parts: dict[int, Node]) -> bool:
        self.spend()
        try:
            return id(self._resolve(node)) in parts
        except Refused:
            return False

    def _merged(self, parts: list[Node]) -> InputShape:
        keywords: Node = {}
        properties: dict[str, list[Any]] = {}
        required: list[str] = []
        values: dict[str, Any] | None = None
        for part in parts:
            keywords = part | keywords
            own = self._resolve(part.get("properties"))
            for name, schema in as_mapping(own).items():
                properties.setdefault(str(name), []).append(schema)
            required += [str(name) for name in _listed(part.get("required")) if isinstance(name, str | int)]
            if listed := [part["const"]] if "const" in part else _listed(part.get("enum")):
                allowed = {text_of(each): each for each in listed}
                values = {text: each for text, each in (values or {}).items() if text in allowed} or allowed
            self.spend(1 + (len(properties) + len(required) + len(listed) + len(keywords)) // 20)
        choices = [each for each in (values or {}).values() if each is not None]
        kind = "null" if values and not choices else _kind(keywords, choices)
        if kind == "object" and properties:
            properties |= {name: [] for name in required if name not in properties}
        items = [part["items"] for part in parts if "items" in part]
        identity = frozenset(id(part.get("properties", part.get("items"))) for part in parts)
        return InputShape(kind, keywords, choices, properties, frozenset(required), items, identity)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _unions(part: Node) -> list[list[Any]]:
    return [part[key] for key in ("oneOf", "anyOf") if _listed(part.get(key))]


def _joined(shapes: Iterator[InputShape | Refused]) -> Iterator[InputShape | Refused]:
    """Yield a union's shapes. If the first is an enum, it takes in the values of the others of its type."""
    for first in shapes:
        if not isinstance(first, InputShape) or not first.values:
            yield first
            continue
        rest = list(shapes)
        enums = [each for each in (first, *rest) if isinstance(each, InputShape) and each.kind == first.kind]
        values = {text_of(value): value for each in enums for value in each.values}
        # What one branch says of its own value is not true of them all.
        shared = {key: said for key, said in first.keywords.items() if enums[-1].keywords.get(key) is said}
        yield replace(first, values=list(values.values()), keywords=shared)
        yield from (each for each in rest if not isinstance(each, InputShape) or each.kind != first.kind)


def _kind(keywords: Node, values: Sequence[Any]) -> str:
    given = keywords.get("type")
    types = [each.lower() for each in one_or_many(given) if isinstance(each, str)]
    real = [each for each in types if each != "null"]
    if not real and (types or ("type" in keywords and given is None and len(keywords) == 1)):
        return "null"
    is_raw = keywords.get("contentMediaType") == "application/octet-stream" and "contentEncoding" not in keywords
    if "file" in real or ((is_raw or keywords.get("format") == "binary") and "array" not in real):
        return "file"
    if real:
        has_members = bool(keywords.get("properties"))
        usable = (each for each in real if each != "array" and (each != "object" or has_members))
        return _KINDS.get(next(usable, real[0]), "text")
    if keywords.keys() & {"properties", "additionalProperties"}:
        return "object"
    if keywords.keys() & {"items", "prefixItems"}:
        return "array"
    found = {type(each) for each in values}
    return "boolean" if found == {bool} else "number" if found and found <= {int, float} else "text"


def text_of(value: Any) -> str:
    return value if isinstance(value, str) else json_text(value)


def prose(value: Any) -> str:
    """Return a description from a spec, or nothing if it is no text."""
    return value.encode(errors="replace").decode().strip() if isinstance(value, str) else ""


def parameter_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", name) or "_"


def parameter(name: str, shape: InputShape, label: str, description: str = "", *, required: bool = True) -> Node:
    """Return an entry of `llmParameters` for a text, number or boolean. `label` is the input's own name."""
    said = prose(description) or prose(shape.keywords.get("description")) or label.strip() or name
    choices = [text_of(each) for each in shape.values]
    notes = [f"one of: {', '.join(choices)}"] if choices and shape.kind == "number" else []
    for keyword in ("format", "default"):
        if shape.keywords.get(keyword) not in (None, ""):
            notes.append(f"{keyword}: {text_of(shape.keywords[keyword])}")
    kind: Node = {"type": "enum", "values": choices} if choices and shape.kind == "text" else {"type": shape.kind}
    said = f"{said} ({'; '.join(notes)})" if notes else said
    return {"name": name, "description": said, **kind, "required": required}
