"""Reads a JSON Schema as the shapes that an input may have, and a shape as a parameter for the model."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from controller.importing.spec import Node, Refused, Spec, schema_name
from controller.model.frozen import frozen
from controller.model.numerals import json_text
from controller.model.values import as_mapping, one_or_many

MOST_PARAMETERS = 100
BY_HAND = "write this tool by hand"
SCALARS = ("text", "number", "boolean")

_MOST_STEPS = 200_000
_MOST_UNIONS = 40
_KINDS = {"integer": "number", "number": "number", "boolean": "boolean", "object": "object", "array": "array"}
# As a branch, this adds nothing to the parent.
_ITSELF: Node = {}
_OWN_TAG = ("x-discriminator-value", "x-ms-discriminator-value")


class TooComplex(Refused):
    """The work allowed for one tool is used up, so no other branch is worth a try."""


@frozen()
class InputShape:
    """A schema with its allOf merged, and one branch of each union chosen."""

    kind: str  # text, number, boolean, object, array, file or null
    keywords: Node = field(default_factory=dict)
    values: Sequence[Any] = ()  # from enum or const
    properties: dict[str, list[Any]] = field(default_factory=dict)  # each with all the schemas that describe it
    required: frozenset[str] = frozenset()
    items: Sequence[Any] = ()
    identity: frozenset[int] = frozenset()
    tags: frozenset[str] = frozenset()  # the properties whose values tell this branch from the others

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
    """Reads the schemas of one tool, within a fixed amount of work."""

    def __init__(self, spec: Spec) -> None:
        self._spec, self._resolve = spec, spec.resolve
        self._names: dict[int, str] = {}  # of the schemas that a $ref has led to
        self._tags: dict[tuple[int, ...], frozenset[str]] = {}
        self._tag_reader: Schemas | None = None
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

    def values_of(self, nodes: Sequence[Any]) -> list[Any]:
        """Return the values, other than null, to which these schemas limit a tag. It is empty if they do not."""
        try:
            parts = list(self._parts(nodes, {}).values())
            branches = [each for part in parts for union in _unions(part) for each in union]
            lists = [_allowed(self._parts([each], {}).values()) for each in branches]
        except TooComplex:
            raise
        except Refused:
            return []
        return [each for each in _allowed(parts) or [one for each in lists for one in each] if each is not None]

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
                    for name in [*_listed(node.get("required")), *filter(None, [_tag_name(node)])]:
                        found.properties.setdefault(str(name), [])
                is_bare = not own and not node.keys() & {"allOf", "oneOf", "anyOf"}
                found.is_free_form |= is_bare and InputShape(_kind(node, ()), node).is_free_form
                waiting += [each for word in ("allOf", "oneOf", "anyOf") for each in _listed(node.get(word))]
                waiting.append(node.get("items"))
                subtypes = self._subtypes(node, schema_name(written))
                if seen.isdisjoint(id(self._resolve(each)) for each in subtypes):
                    waiting += subtypes
        return self._members[key]

    def _parts(self, nodes: Sequence[Any], known: dict[int, Node]) -> dict[int, Node]:
        parts: dict[int, Node] = {}
        waiting = list(reversed(nodes))
        while waiting:
            self.spend()
            written = waiting.pop()
            node = self._resolve(written)
            if name := schema_name(written):
                self._names.setdefault(id(node), name)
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
        unions += filter(None, (self._open_subtypes(part, parts) for part in new.values()))
        if not unions:
            yield self._merged(list(parts.values()))
        elif depth >= _MOST_UNIONS:
            yield Refused("its unions are nested too deeply", f"use 'fixed', or {BY_HAND}")
        else:
            # A branch that extends the union's own schema, as subtypes do, has already made the choice.
            chosen = [each for each in unions[0] if self._is_among(each, parts)]
            fresh = [each for each in unions[0] if not self._is_among(each, parts)]
            branches = chosen[:1] if chosen and (not fresh or not any(_unions(self._resolve(chosen[0])))) else fresh
            tags = self._tags_of(unions[0])
            yield from _joined(
                self._with_tags(shape, tags)
                for each in branches
                for shape in self._branches([each], parts, unions[1:], depth + 1)
            )

    # Tags

    def _subtypes(self, parent: Node, name: str | None) -> list[Node]:
        """Return the schemas for which a parent with a discriminator stands, unless it lists them as a union."""
        if not _tag_name(parent) or _unions(parent):
            return []
        found = {}
        for target in [*_mapping_of(parent).values(), *(self._spec.subtypes(name) if name else ())]:
            self.spend()
            with suppress(Refused):
                reference = self._spec.reference(target)
                if isinstance(self._resolve(reference), dict) and schema_name(reference) != name:
                    found[schema_name(reference)] = reference
        return list(found.values())

    def _open_subtypes(self, parent: Node, parts: dict[int, Node]) -> list[Node]:
        """Return a parent's subtypes as a union, unless these parts are one of them already."""
        name = self._names.get(id(parent))
        subtypes = self._subtypes(parent, name)
        if not subtypes or {*map(schema_name, subtypes)} & {*map(self._names.get, parts)}:
            return []
        if len(self.values_of(self._properties(parts.values()).get(str(_tag_name(parent)), ()))) == 1:
            return []
        return [*subtypes, *([_ITSELF] if _mapped_to(parent, name) else [])]

    def _named_by(self, holder: Node, parts: Sequence[Node]) -> list[Any]:
        """Return the values of a discriminator that mean the branch, or the subtype, that these parts make up."""
        own = self._names.get(id(holder))
        names = [(self._names.get(id(part)), part) for part in parts]
        others = [(name, part) for name, part in names if name and name != own]
        if mapped := next(filter(None, (_mapped_to(holder, name) for name, _ in others)), None):
            return mapped
        family = {schema_name(each) for union in (*_unions(holder), self._subtypes(holder, own)) for each in union}
        for name, part in others:
            if name in family:
                return [next((part[key] for key in _OWN_TAG if key in part), name)]
        return _mapped_to(holder, own)

    def _discriminated(self, shape: InputShape, parts: Sequence[Node]) -> InputShape:
        """Return a shape that requires each discriminator, with the value of its branch."""
        for holder in parts:
            if shape.properties and (tag := _tag_name(holder)):
                nodes, named = shape.properties.get(tag, []), self._named_by(holder, parts)
                if allowed := self.values_of(nodes):
                    named = [each for each in allowed if text_of(each).lower() in map(str.lower, map(text_of, named))]
                properties = {**shape.properties, tag: [*nodes, {"enum": named}]}
                shape = replace(shape, properties=properties, required=shape.required | {tag}, tags=shape.tags | {tag})
        return shape

    def _tags_of(self, union: Sequence[Any]) -> frozenset[str]:
        """Return the properties that are tags without being declared so: no two branches allow the same value."""
        key = tuple(map(id, union))
        if key not in self._tags:
            # This has an allowance of its own, so that a huge union whose first branch fits is not refused.
            reader = self._tag_reader = self._tag_reader or Schemas(self._spec)
            self._tags[key] = frozenset()
            with suppress(TooComplex):
                self._tags[key] = frozenset(reader._disjoint_properties(union))
        return self._tags[key]

    def _disjoint_properties(self, union: Sequence[Any]) -> Iterator[str]:
        holders: dict[str, list[list[Any]]] = {}
        waiting, seen = list(union), set[int]()
        for branch in waiting:
            self.spend()
            with suppress(Refused):
                if id(self._resolve(branch)) not in seen:
                    seen.add(id(self._resolve(branch)))
                    parts = self._parts([branch], {}).values()
                    properties = self._properties(parts)
                    for name, nodes in properties.items():
                        holders.setdefault(name, []).append(nodes)
                    if not properties:
                        waiting += [each for part in parts for inner in _unions(part) for each in inner]
        for name, branches in holders.items():
            lists = [self.values_of(nodes) for nodes in branches] if branches[1:] else []
            texts = [text_of(value) for each in lists for value in each]
            if lists and all(lists) and len(set(texts)) == len(texts):
                yield name

    def _with_tags(self, shape: InputShape | Refused, tags: frozenset[str]) -> InputShape | Refused:
        if isinstance(shape, Refused) or not (tags := tags.intersection(shape.properties)):
            return shape
        constants = {tag for tag in tags if len(self.values_of(shape.properties[tag])) == 1}
        return replace(shape, required=shape.required | constants, tags=shape.tags | tags)

    # Merging

    def _properties(self, parts: Iterable[Node]) -> dict[str, list[Any]]:
        properties: dict[str, list[Any]] = {}
        for part in parts:
            for name, schema in as_mapping(self._resolve(part.get("properties"))).items():
                properties.setdefault(str(name), []).append(schema)
        return properties

    def _is_among(self, node: Any, parts: dict[int, Node]) -> bool:
        self.spend()
        try:
            return id(self._resolve(node)) in parts
        except Refused:
            return False

    def _merged(self, parts: list[Node]) -> InputShape:
        keywords: Node = {}
        properties, values = self._properties(parts), _allowed(parts)
        required: list[str] = []
        for part in parts:
            keywords = part | keywords
            required += [str(name) for name in _listed(part.get("required")) if isinstance(name, str | int)]
            self.spend(1 + (len(required) + len(_listed(part.get("enum"))) + len(keywords)) // 20)
        self.spend(len(properties) // 20)
        choices = [each for each in values if each is not None]
        kind = "null" if values and not choices else _kind(keywords, choices)
        if kind == "object" and properties:
            properties |= {name: [] for name in required if name not in properties}
        items = [part["items"] for part in parts if "items" in part]
        identity = frozenset(id(part.get("properties", part.get("items"))) for part in parts)
        shape = InputShape(kind, keywords, choices, properties, frozenset(required), items, identity)
        return self._discriminated(shape, parts)


def _allowed(parts: Iterable[Node]) -> list[Any]:
    """Return the values that the `enum` and `const` of all these parts allow."""
    values: dict[str, Any] = {}
    for part in parts:
        if listed := [part["const"]] if "const" in part else _listed(part.get("enum")):
            allowed = {text_of(each): each for each in listed}
            values = {text: each for text, each in values.items() if text in allowed} or allowed
    return list(values.values())


def _tag_name(part: Node) -> str | None:
    """Swagger gives a discriminator as the name alone."""
    given = part.get("discriminator")
    name = given.get("propertyName") if isinstance(given, dict) else given
    return name if isinstance(name, str) else None


def _mapping_of(holder: Node) -> dict[str, str]:
    mapping = as_mapping(as_mapping(holder.get("discriminator")).get("mapping"))
    return {value: target for value, target in mapping.items() if isinstance(target, str)}


def _mapped_to(holder: Node, name: str | None) -> list[str]:
    return [value for value, target in _mapping_of(holder).items() if schema_name({"$ref": target}) == name]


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
