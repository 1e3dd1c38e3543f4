"""Gives arrays, objects and unions to the model whole, for a platform whose own form of a tool can hold them.

Each becomes one parameter with a schema, in a small part of JSON Schema: `type`, `description`, `enum`, `const`,
`items`, `properties`, `required`, `additionalProperties`, and `oneOf` with the name of its `discriminator`. An array
that a {{variable}} fills has that as `variable`.
"""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from controller.importing.inputs import Asked, Input, InputChoice, Path, Sent, label, literal
from controller.importing.schemas import SCALARS, InputShape, Schemas, TooComplex, parameter, prose
from controller.importing.spec import Node, Refused
from controller.model.values import one_or_many
from controller.tool_types.api_body import PLACEHOLDER
from controller.tool_types.api_lint import SYSTEM_VARIABLES

_MOST_DEPTH = 12
_MOST_BRANCHES = 100
_MOST_PARTS = 1000

# The objects around a value.
_Above = tuple[frozenset[int], ...]


class NestingChoice(InputChoice):
    """With `takes_optional`, an optional member stays optional. Otherwise it is sent only if it is named."""

    _free_under = ("fixed", "inputs")

    def __init__(
        self,
        schemas: Schemas,
        roots: Sequence[Input],
        inputs: Sequence[str],
        fixed: Mapping[str, Any],
        *,
        takes_optional: bool = False,
    ) -> None:
        super().__init__(schemas, roots, inputs, fixed)
        self.lost: list[str] = []
        self._takes_optional = takes_optional
        self._omitted: list[Path] = []
        self._parts = 0

    def _value(
        self, root: Input, path: Path, nodes: Sequence[Any], above: Sequence[frozenset[int]], depth: int
    ) -> Sent:
        is_constant = path in self.fixed and not self._variable(path)
        if len(path) == 2 and (root.is_json or root.repeats) and not is_constant:
            known = len(self._omitted)
            schema = self.schema(path, nodes, tuple(above))
            is_list = schema.get("type") == "array" and not is_compound(schema["items"])
            if is_compound(schema) and (root.is_json or is_list):
                said = (root.description if path == root.path else "") or schema.get("description", "")
                return Sent(Asked(path, InputShape("text"), said, schema), 1, self._omitted[known:])
        return super()._value(root, path, nodes, above, depth)

    def _express(self, root: Input, path: Path, shape: InputShape, above: Sequence[frozenset[int]], depth: int) -> Sent:
        if path == ("body",) and shape.kind == "array":
            cause = "the body is an array, and the platform sends only an object"
            raise Refused(cause, "use an operation that takes an object")
        return super()._express(root, path, shape, above, depth)

    def _variable(self, path: Path) -> str | None:
        value = self.fixed.get(path)
        match = PLACEHOLDER.fullmatch(value) if isinstance(value, str) else None
        return match["name"] if match else None

    def schema(self, path: Path, nodes: Sequence[Any], above: _Above = (), *, asks_all: bool = False) -> Node:
        """Return an input's schema: a union if its branches have a tag, and else the first branch that can be had."""
        self._parts += 1
        if self._parts > _MOST_PARTS:
            raise TooComplex(f"its inputs have over {_MOST_PARTS:,} parts", "give the largest a value under 'fixed'")
        if len(above) > _MOST_DEPTH:
            raise Refused(f"the input '{label(path)}' is nested too deeply", "give its value under 'fixed'")
        shapes = list(islice(self._branches(path, nodes), _MOST_BRANCHES + 1))
        tag = None if path in self.fixed else self._tag_of(shapes)
        found, refusals = list[Node](), list[Refused]()
        for shape in shapes:
            try:
                if isinstance(shape, Refused):
                    raise Refused(f"the input '{label(path)}' cannot be read: {shape.cause}", shape.remedy)
                if not tag:
                    found = [self._one(path, shape, above, asks_all=asks_all)]
                    break
                found += self._tagged(path, shape, above, tag)
            except TooComplex:
                raise
            except Refused as refusal:
                refusals.append(refusal)
        if not found:
            raise refusals[0]
        if refusals or (len(shapes) > 1 and not tag and path not in self.fixed):
            self.lost.append(f"some of the forms that '{label(path)}' may take")
        if len(found) == 1:
            return found[0]
        return {"oneOf": found, "discriminator": tag, **_described(self._schemas.says(nodes, "description"))}

    def _tag_of(self, shapes: Sequence[InputShape | Refused]) -> str | None:
        """Return a member whose text tells all of these branches apart."""
        objects = [each for each in shapes if isinstance(each, InputShape)]
        if not 1 < len(objects) <= _MOST_BRANCHES:
            return None
        for tag in sorted(frozenset.intersection(*(each.tags for each in objects))):
            lists = [self._schemas.values_of(each.properties[tag]) for each in objects]
            values = [value for each in lists for value in each]
            if all(lists) and all(isinstance(each, str) for each in values) and len(set(values)) == len(values):
                return tag
        return None

    def _tagged(self, path: Path, shape: InputShape, above: _Above, tag: str) -> list[Node]:
        """Return a branch once for each value of its tag."""
        if (*path, tag) in self.fixed:
            raise Refused(f"a variable cannot choose the branch of '{label(path)}'", f"give '{tag}' a constant")
        branch = self._object(path, shape, above, tag=tag)
        said = prose(self._schemas.says(shape.properties[tag], "description")) or tag
        tags = [
            {"type": "string", "description": said, "enum": [value]}
            for value in self._schemas.values_of(shape.properties[tag])
        ]
        required = [tag, *branch["required"]]
        return [{**branch, "properties": {tag: each, **branch["properties"]}, "required": required} for each in tags]

    def _one(self, path: Path, shape: InputShape, above: _Above, *, asks_all: bool) -> Node:
        named, variable = f"the input '{label(path)}'", self._variable(path)
        if shape.kind == "file":
            raise Refused(f"{named} is a file, which a tool cannot send", "use an operation that takes a URL or text")
        if variable and shape.kind == "array":
            if variable in SYSTEM_VARIABLES:
                raise Refused(f"{named} is an array, and {{{{{variable}}}}} is none", "use a variable that holds one")
            return {"type": "array", "variable": variable, "items": {"type": "string", "description": path[-1]}}
        if path in self.fixed:
            return {"const": self._typed(path, self.fixed[path], shape)}
        if shape.kind == "null":
            raise Refused(f"{named} is always null", f"give '{label(path)}' a value under 'fixed'")
        if len(shape.values) == 1 and not (self._takes_optional and shape.kind in SCALARS):
            return {"const": self._typed(path, literal(shape.values[0], named), shape)}
        if shape.kind == "array":
            places = shape.keywords.get("prefixItems") or shape.keywords.get("items")
            # The places of a tuple are as good as a union of their schemas.
            nodes = [{"anyOf": places}] if isinstance(places, list) else shape.items
            items = self.schema(path, nodes, (*above, frozenset()), asks_all=True)
            return {"type": "array", **_described(shape.keywords.get("description")), "items": items}
        if shape.kind == "object":
            self._check_members(path, shape)
            return self._object(path, shape, above, asks_all=asks_all)
        if path in self._below:
            raise Refused(f"{named} has no members in the same branch as the other inputs", "name fewer inputs")
        asked = parameter(path[-1], shape, next(step for step in reversed(path) if step != "*"))
        is_whole = shape.kind == "number" and "number" not in one_or_many(shape.keywords.get("type", "number"))
        kind = "integer" if is_whole else "string" if shape.kind == "text" else shape.kind
        choices = {"enum": asked["values"]} if "values" in asked else {}
        return {"type": kind, "description": asked["description"], **choices}

    def _check_members(self, path: Path, shape: InputShape) -> None:
        if not shape.is_free_form:
            super()._check_members(path, shape)

    def _object(
        self, path: Path, shape: InputShape, above: _Above, *, asks_all: bool = False, tag: str | None = None
    ) -> Node:
        is_named = path in self._below
        if shape.properties and shape.identity in above and not is_named:
            cause = f"the input '{label(path)}' is a cycle: it holds another of itself"
            raise Refused(cause, f"give '{label(path)}' a value under 'fixed'")
        above = (*above, shape.identity)
        others = shape.keywords.get("additionalProperties")
        members, required = shape.properties, shape.required
        if shape.is_free_form:
            members = {key: [others] for key in (*sorted(required), *self._below.get(path, ()))}
        # Sent without its optional members, such an object would always be empty.
        asks_all = self._takes_optional or ((asks_all or path in self.named) and not (required or is_named))
        found: Node = {"type": "object", **_described(shape.keywords.get("description")), "properties": {}}
        for key, nodes in members.items():
            at = (*path, key)
            if key == tag or self._is_read_only(at, shape):
                continue
            is_needed = key in required or self.wants(at)
            if not (is_needed or asks_all):
                self._omitted.append(at)
                continue
            try:
                found["properties"][literal(key, f"the name of '{label(at)}'")] = self.schema(at, nodes, above)
            except Refused as refusal:
                if is_needed or isinstance(refusal, TooComplex):
                    raise
                self.lost.append(f"the optional parameter '{label(at)}': {refusal.cause}")
        found["required"] = [key for key in found["properties"] if key in required or self.wants((*path, key))]
        is_map = shape.is_free_form or (asks_all and bool(others) and isinstance(others, dict))
        if is_map and (path in self.named or not is_named):
            if not (others and isinstance(others, dict)):
                self.lost.append(f"values other than text in '{label(path)}', whose schema gives them no type")
            found["additionalProperties"] = self.schema((*path, "*"), [others], above, asks_all=True)
        return found


def is_compound(schema: Node) -> bool:
    return "oneOf" in schema or schema.get("type") in ("array", "object")


def _described(text: Any) -> Node:
    return {"description": prose(text)} if prose(text) else {}
