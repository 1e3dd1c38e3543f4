"""Chooses which of an operation's inputs are sent, and what stands for each: a parameter, a variable or a constant."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from controller.documents.parsing import Bare
from controller.importing.schemas import BY_HAND, MOST_PARAMETERS, InputShape, Schemas, TooComplex, prose, text_of
from controller.importing.spec import Node, Refused
from controller.model.errors import did_you_mean, some
from controller.model.frozen import frozen
from controller.model.numerals import Numeral, number
from controller.model.regex import regex
from controller.model.values import as_mapping, from_paths, one_or_many
from controller.tool_types.api_body import PLACEHOLDER

# A place, then the names that lead to an input there. An array's item has the path of the array.
Path = tuple[str, ...]

_MOST_DEPTH = 24
_KIND_OF = {bool: "boolean", int: "number", float: "number", Numeral: "number", dict: "object", list: "array"}
_NUMBER = regex(r"-?(?:0|[1-9][0-9]{0,99})(?:\.[0-9]{1,99})?(?:[eE][+-]?[0-9]{1,2})?")


@frozen()
class Input:
    """A parameter of the path, the query or the headers, a cookie, or the whole body."""

    path: Path
    schemas: Sequence[Any]
    required: bool
    description: str = ""
    is_json: bool = False
    repeats: bool = False  # whether it is in the query, where an array repeats its key


@frozen()
class Asked:
    """A value that the model fills in."""

    path: Path
    shape: InputShape
    description: str
    schema: Node | None = None  # of an array, an object or a union that is asked for whole


@dataclass
class Sent:
    """An input's value, as data with an `Asked` wherever the model decides, and the optional inputs left out of it."""

    value: Any
    asked: int = 0
    omitted: list[Path] = field(default_factory=list)


def label(path: Path) -> str:
    return ".".join(path[1:]) or path[0]


def literal(value: Any, what: str) -> Any:
    """Return a value from the spec, unless the platform would fill in a part of it. A template has no escape."""
    if PLACEHOLDER.search(text_of(value)):
        cause = f"{what} has {{{{…}}}} in the spec, which the platform would read as a placeholder"
        raise Refused(cause, f"give another value under 'fixed', or {BY_HAND}")
    return value


class InputChoice:
    """The inputs of an operation, with those that a manifest names under `inputs` and `fixed`."""

    # The keys that can add a member to an object that lists none.
    _free_under: tuple[str, ...] = ("fixed",)

    def __init__(self, schemas: Schemas, roots: Sequence[Input], inputs: Sequence[str], fixed: Mapping[str, Any]):
        self._schemas, self._roots = schemas, roots
        self.named = {self._locate(str(name), "inputs") for name in inputs}
        self.fixed: dict[Path, Any] = {}
        for name, value in fixed.items():
            path = self._locate(str(name), "fixed")
            if path in self.fixed:
                raise Refused(f"'fixed' names '{label(path)}' twice", "keep one")
            self.fixed[path] = value
        self._below: dict[Path, dict[str, None]] = {}
        for path in [*sorted(self.named), *self.fixed]:
            for end in range(1, len(path)):
                self._below.setdefault(path[:end], {})[path[end]] = None
        for path in self.fixed:
            if path in self.named or path in self._below:
                cause = f"'{label(path)}' is fixed, but it or a part of it is also named under 'inputs' or 'fixed'"
                raise Refused(cause, "keep one of the two")

    def wants(self, path: Path) -> bool:
        return path in self.named or path in self.fixed or path in self._below

    def spelling(self, path: Path) -> str:
        """Return the name by which a manifest means this input and no other."""
        others = (root for root in self._roots if root.path[0] != path[0])
        is_shared = any(self._within(root, label(path), free=False) for root in others)
        return ".".join(path) if is_shared else label(path)

    def _locate(self, name: str, key: str) -> Path:
        place, _, rest = name.partition(".")
        in_place = [root for root in self._roots if root.path[0] == place and rest]
        readings = [(self._roots, name, False), (in_place, rest, False)]
        if key in self._free_under:
            readings += [(in_place, rest, True), (self._roots, name, True)]
        for roots, text, free in readings:
            found = [path for root in roots if (path := self._within(root, text, free=free))]
            if len(found) > 1:
                options = " or ".join(f"'{'.'.join(path)}'" for path in found)
                raise Refused(f"'{name}' under '{key}' is in several places", f"write {options}")
            if found:
                return found[0]
        known = list(dict.fromkeys(label(path) for root in self._roots for path in self._all(root.path, root.schemas)))
        otherwise = f"name one of {some(known, 12)}" if known else "remove it, as the operation has none"
        raise Refused(f"'{name}' under '{key}' is no input of the operation", did_you_mean(name, known, otherwise))

    def _within(self, root: Input, name: str, *, free: bool) -> Path | None:
        own = label(root.path)
        if root.path != ("body",):
            return root.path if name == own or (root.path[0] == "header" and name.lower() == own.lower()) else None
        return self._search(root.path, root.schemas, name, free=free) or (root.path if name == own else None)

    def _search(self, path: Path, nodes: Sequence[Any], name: str, *, free: bool) -> Path | None:
        self._schemas.spend()
        members = self._schemas.members(nodes)
        if name in members.properties:
            return (*path, name)
        for dot in re.finditer(r"\.", name):
            key, rest = name[: dot.start()], name[dot.end() :]
            is_member = key in members.properties and len(path) < _MOST_DEPTH
            if is_member and (found := self._search((*path, key), members.properties[key], rest, free=free)):
                return found
        if free and members.fault and not members.properties:
            raise Refused(f"the input '{label(path)}' cannot be read: {members.fault.cause}", members.fault.remedy)
        is_open = free and members.is_free_form and not members.properties
        return (*path, *name.split(".")) if is_open and name.count(".") < _MOST_DEPTH else None

    def _all(self, path: Path, nodes: Sequence[Any]) -> list[Path]:
        """Return the first few hundred inputs here, the shallowest first, to suggest from."""
        found = [(path, nodes)]
        for at, schemas in found:
            if at[0] == "body" and len(found) < 300 and len(at) < 4:
                members = self._schemas.members(schemas)
                if members.fault and at == path:
                    raise Refused(f"the body cannot be read: {members.fault.cause}", members.fault.remedy)
                found += [((*at, key), each) for key, each in members.properties.items()]
        return [at for at, _ in found if at != ("body",) or len(found) == 1]

    def send(self, root: Input) -> Sent:
        return self._value(root, root.path, root.schemas, (), 0)

    def _value(
        self, root: Input, path: Path, nodes: Sequence[Any], above: Sequence[frozenset[int]], depth: int
    ) -> Sent:
        """Express the first branch that can be. `above` are the schemas that lead here by required steps alone."""
        if depth > _MOST_DEPTH:
            raise Refused(f"the input '{label(path)}' is nested too deeply", "give its value under 'fixed'")
        refusals = []
        for shape in self._branches(path, nodes):
            try:
                if isinstance(shape, Refused):
                    raise Refused(f"the input '{label(path)}' cannot be read: {shape.cause}", shape.remedy)
                return self._express(root, path, shape, above, depth)
            except TooComplex:
                raise
            except Refused as refusal:
                refusals.append(refusal)
        raise refusals[0]

    def _branches(self, path: Path, nodes: Sequence[Any]) -> Iterator[InputShape | Refused]:
        """Yield the shapes whose tags agree with `fixed`, and first those of a fixed value's own kind."""
        shapes = self._schemas.shapes(nodes)
        if path in self.fixed:
            first = list(islice(shapes, 20))
            kind = _KIND_OF.get(type(self.fixed[path]), "text")
            fitting = [each for each in first if isinstance(each, InputShape) and each.kind == kind]
            # A whole value is sent as it is given, so its tag only says how its members are typed.
            yield from sorted(fitting, key=lambda each: bool(self._other_tag(each, as_mapping(self.fixed[path]))))
            yield from first
            return
        given = {key: self.fixed[at] for key in self._below.get(path, ()) if (at := (*path, key)) in self.fixed}
        others: list[tuple[str, list[str]]] = []
        fits = False
        for shape in shapes:
            if isinstance(shape, InputShape) and (other := self._other_tag(shape, given)):
                others.append(other)
            else:
                fits = True
                yield shape
        if not fits:
            tag = others[-1][0]
            known = list(dict.fromkeys(value for key, values in others if key == tag for value in values))
            remedy = did_you_mean(text_of(given[tag]), known, f"give one of {some(known, 12)}")
            raise Refused(f"the value of '{label((*path, tag))}' under 'fixed' names no branch", remedy)

    def _other_tag(self, shape: InputShape, given: Mapping[str, Any]) -> tuple[str, list[str]] | None:
        """Return a tag to which a constant gives a value that is not this branch's, with the values that are."""
        for tag in sorted(shape.tags & given.keys()):
            text, values = text_of(given[tag]), [*map(text_of, self._schemas.values_of(shape.properties[tag]))]
            if values and text not in values and "${" not in text and not PLACEHOLDER.search(text):
                return tag, values
        return None

    def _express(self, root: Input, path: Path, shape: InputShape, above: Sequence[frozenset[int]], depth: int) -> Sent:
        named = f"the input '{label(path)}'" if path[1:] else "the body"
        fix = f"give '{label(path)}' a value under 'fixed'"
        if shape.kind == "file":
            raise Refused(f"{named} is a file, which a tool cannot send", "use an operation that takes a URL or text")
        if path in self.fixed:
            return Sent(self._typed(path, self.fixed[path], shape))
        if len(shape.values) == 1 and path not in self._below:
            return Sent(self._typed(path, literal(shape.values[0], named), shape))
        if shape.kind == "array":
            if not self.wants(path):
                # Not every platform lets the model fill in a header.
                one_item = "" if path[0] == "header" else f"name '{label(path)}' under 'inputs' to send one item, or "
                raise Refused(f"{named} is an array", one_item + fix)
            if shape.identity in above or "prefixItems" in shape.keywords or _needs_several(shape):
                raise Refused(f"{named} is an array that one item cannot fill", fix)
            item = self._value(root, path, shape.items, [*above, shape.identity], depth + 1)
            if isinstance(item.value, Asked) and not item.value.description:
                item.value = Asked(path, item.value.shape, prose(shape.keywords.get("description")))
            return Sent([item.value], item.asked, item.omitted)
        if shape.kind != "object":
            if path in self._below:
                raise Refused(f"{named} has no members in the same branch as the other inputs", "name fewer inputs")
            return Sent(Asked(path, shape, root.description if path == root.path else ""), 1)
        if not root.is_json and path != ("body",):
            raise Refused(f"{named} is an object, which only a JSON body can hold", BY_HAND)
        if shape.is_free_form:
            members = {at[len(path) :]: value for at, value in self.fixed.items() if at[: len(path)] == path}
            if not members or any(at[: len(path)] == path != at for at in self.named):
                raise Refused(f"{named} is an object without 'properties'", fix)
            return Sent(from_paths(members.items()))
        if shape.identity in above:
            raise Refused(f"{named} is a cycle: it requires another of itself", fix)
        return self._members(root, path, shape, [*above, shape.identity], depth)

    def _check_members(self, path: Path, shape: InputShape) -> None:
        for key in self._below.get(path, ()):
            if key not in shape.properties:
                cause = f"the input '{label((*path, key))}' is in no branch that can be sent with the other inputs"
                raise Refused(cause, "name the inputs of one branch, and give those that it cannot ask under 'fixed'")

    def _is_read_only(self, path: Path, holder: InputShape) -> bool:
        if path[-1] in holder.tags or self._schemas.says(holder.properties.get(path[-1], ()), "readOnly") is not True:
            return False
        if self.wants(path):
            raise Refused(f"the input '{label(path)}' is readOnly", "remove it from 'inputs' and 'fixed'")
        return True

    def _members(self, root: Input, path: Path, shape: InputShape, above: Sequence[frozenset[int]], depth: int) -> Sent:
        self._check_members(path, shape)
        sent = Sent({})
        for key, nodes in shape.properties.items():
            at = (*path, key)
            if self._is_read_only(at, shape):
                continue
            if key in shape.required or self.wants(at):
                member = self._value(root, at, nodes, () if self.wants(at) else above, depth + 1)
                sent.value[literal(key, f"the name of '{label(at)}'")] = member.value
                sent.asked += member.asked
                sent.omitted += member.omitted
                check_count(sent.asked, at)
            else:
                sent.omitted.append(at)
        if path in self.named and path[1:] and sent.omitted and not sent.value:
            cause = f"the input '{label(path)}' has only optional members, so it would be sent empty"
            raise Refused(cause, f"name those to send, such as '{label(sent.omitted[0])}'")
        return sent

    def _typed_by(self, path: Path, value: Any, nodes: Sequence[Any]) -> Any:
        """Return a member or an item of a constant, typed as its own schema says."""
        shape = next(self._schemas.shapes(nodes))
        if isinstance(shape, Refused) or (shape.kind == "array" and not isinstance(value, list)):
            return value
        return self._typed(path, value, shape)

    def _typed(self, path: Path, value: Any, shape: InputShape) -> Any:
        """Return a constant or a {{variable}} as the input's type needs it."""
        is_variable = isinstance(value, str) and PLACEHOLDER.fullmatch(value)
        if value is None:
            return value
        if isinstance(value, dict) and shape.kind != "array":
            return {key: self._typed_by(path, each, shape.properties.get(key, ())) for key, each in value.items()}
        if shape.kind == "array":
            return [self._typed_by(path, each, shape.items) for each in one_or_many(value)]
        if isinstance(value, list):
            return value
        text = str(text_of(value))
        if shape.kind == "text":
            return text if "type" in shape.keywords or isinstance(value, str) else value
        if is_variable:
            return Bare(value)
        if shape.kind == "number" and _NUMBER.fullmatch(text):
            return json.loads(text, parse_float=number)
        if shape.kind == "boolean" and text.lower() in ("true", "false"):
            return text.lower() == "true"
        if path not in self.fixed or "${" in text:
            return value
        wanted = {"number": "a number", "boolean": "true or false"}.get(shape.kind, "a mapping")
        raise Refused(
            f"the value of '{label(path)}' under 'fixed' is not {wanted}", "correct it, or use a {{variable}}"
        )


def check_count(asked: int, path: Path) -> None:
    if asked > MOST_PARAMETERS:
        cause = f"with the input '{label(path)}', the tool has over {MOST_PARAMETERS} parameters"
        raise Refused(cause, "give some of the inputs under 'fixed'")


def _needs_several(shape: InputShape) -> bool:
    least = shape.keywords.get("minItems")
    return isinstance(least, int) and least > 1
