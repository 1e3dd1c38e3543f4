"""Merges a manifest with the templates that it extends and with its override for one environment.

Later wins: what `from` gives, each template with its own override, the manifest, and then its override. Mappings merge,
`auth` and lists are replaced whole, and null removes what was inherited. Every value keeps the file and line where it
was written.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from controller.documents.composing import CHARACTERS_PER_NODE, AliasBudget
from controller.documents.files import Document
from controller.documents.parsing import InheritedLine, ListNode, MappingNode, Plain, is_null, walk
from controller.documents.slips import invisible_in
from controller.documents.text import decode
from controller.manifests.deriving import Specs
from controller.manifests.finding import file_documents
from controller.model.desired import MAX_NODES, MAX_PROBLEMS, SourceTree
from controller.model.errors import InvalidInput, Problem, did_you_mean, refuse
from controller.model.values import MAX_DEPTH, one_or_many
from controller.platforms import is_platform, platform_named
from controller.redaction.scrubbing import quoted

_LAYERING = ("extends", "overrides")
_NOT_INHERITED = (*_LAYERING, "kind", "name", "$schema")
NOT_FOR_AN_OVERRIDE = (*_LAYERING, "kind", "environments")
# Stands where a null removed a value, so that it also removes that of an earlier template in an `extends` list.
_REMOVED = object()


class _Replacement(MappingNode):
    """A mapping that was written over a null, and so does not merge with anything earlier."""

    __slots__ = ()


def is_template(document: Document) -> bool:
    return str(document.node.get("kind")).strip().lower() == "template"


def templates_in(tree: SourceTree, path: str, aliases: AliasBudget | None = None) -> list[Document]:
    """Return the templates of one file. What is wrong with the file is reported when its manifests are read."""
    with suppress(InvalidInput):
        if "template" in decode(path, tree.read(path) or b"").lower():
            return list(filter(is_template, file_documents(tree, path, [], aliases)))
    return []


class Templates:
    """A project's templates and specs. They are read only once one is needed, so a project without any pays nothing."""

    def __init__(self, find: Callable[[], Iterable[Document]], specs: Specs) -> None:
        self.specs = specs
        self._find = find
        self._heights: dict[str, int] = {}
        self._broken: dict[str, Problem] = {}

    @classmethod
    def of(cls, tree: SourceTree) -> "Templates":
        def find() -> list[Document]:
            aliases = AliasBudget()
            return [each for path in tree.manifest_paths()[0] for each in templates_in(tree, path, aliases)]

        return cls(find, Specs(tree))

    @cached_property
    def by_name(self) -> dict[str, Document]:
        found: dict[str, Document] = {}
        for template in self._find():
            found.setdefault(_name_of(template), template)
        return found

    @cached_property
    def with_slips(self) -> list[Document]:
        return list({each.path: each for each in self.by_name.values() if each.slips}.values())

    def problems(self, document: Document) -> Iterator[Problem]:
        """Yield what is wrong with a document's `extends` and `overrides`, and with a template's name."""
        if is_template(document):
            name = _name_of(document)
            first = self.by_name.get(name, document)
            if not name:
                yield Problem(document.at("name"), "a template needs a name", "add 'name', as one word")
            elif (first.path, first.index) != (document.path, document.index):
                cause = f"the template {quoted(name)} is declared twice, first at {first.at('name')}"
                yield Problem(document.at("name"), cause, "rename one, or keep one")
        yield from _override_problems(document)
        try:
            self.parents(document)
        except InvalidInput as error:
            yield from error.problems

    def parents(self, document: Document) -> list[str]:
        """Return the names that a document extends. Raises InvalidInput unless every chain from them ends."""
        names = self._named(document)
        for name in names:
            self._height(name, ())
        return names

    def _named(self, document: Document) -> list[str]:
        given = document.node.get("extends")
        if is_null(given):
            return []
        names: dict[str, None] = {}
        for index, name in enumerate(one_or_many(given)):
            location = document.at("extends", index)
            if not isinstance(name, str):
                refuse(location, "'extends' must name a template, or list several", "write it as a, or as [a, b]")
            if name not in self.by_name:
                remedy = did_you_mean(name, self.by_name, "declare it with 'kind: Template'")
                if character := invisible_in(name):
                    remedy = f"remove the {character} from its name"
                refuse(location, f"there is no template {quoted(name)}", remedy)
            if name in names:
                refuse(location, f"the template {quoted(name)} is listed twice", "keep one")
            names[name] = None
        return list(names)

    def _height(self, name: str, chain: tuple[str, ...]) -> int:
        """Return the length of the longest chain that starts at a template."""
        if name in self._broken:
            raise InvalidInput([self._broken[name]])
        if name in chain:
            cycle = " -> ".join(map(quoted, (*chain[chain.index(name) :], name)))
            refuse(self.by_name[name].at("extends"), f"templates extend each other in a cycle: {cycle}", "break it")
        if len(chain) + self._heights.get(name, 1) > MAX_DEPTH:
            cause = f"the template {quoted(chain[0])} starts a chain of more than {MAX_DEPTH} templates"
            refuse(self.by_name[chain[0]].at("extends"), cause, "shorten it")
        if name not in self._heights:
            try:
                parents = self._named(self.by_name[name])
                self._heights[name] = 1 + max((self._height(each, (*chain, name)) for each in parents), default=0)
            except InvalidInput as error:
                self._broken[name] = error.problems[0]
                raise
        return self._heights[name]


class Merger:
    """Merges manifests for one environment, and limits how much they may inherit in all."""

    def __init__(self, templates: Templates, environment: str) -> None:
        self._templates = templates
        self._environment = environment
        self._flattened: dict[str, tuple[MappingNode, int]] = {}  # by name, each with its size
        self._counted: set[tuple[str, int]] = set()
        self._left = MAX_NODES
        self._last: tuple[Document, Document] | None = None

    def merge(self, document: Document, problems: list[Problem]) -> Document:
        """Return the document with its layers merged. If its templates cannot be found, it goes without them."""
        if "extends" not in document.node and "overrides" not in document.node:
            return document
        if self._last and self._last[0] is document:
            return self._last[1]
        faults: list[Problem] = []
        try:
            parents = self._templates.parents(document)
        except InvalidInput as error:
            parents, faults = [], list(error.problems)
        problems += faults
        node = _settled(self._layered(document, parents, document.node.without(_LAYERING)), ())
        merged = replace(document, node=node)
        self._last = None if faults else (document, merged)
        return merged

    def over(self, lowest: MappingNode, document: Document) -> Document:
        """Return the document merged over the layer that its `from` gives, and without that key."""
        parents: list[str] = []
        with suppress(InvalidInput):  # `merge` reports it
            parents = self._templates.parents(document)
        upper = self._layered(document, parents, document.node.without(_LAYERING))
        return replace(document, node=_settled(_merged([lowest, upper.without(("from",))], (), upper.line), ()))

    def _layered(self, document: Document, parents: list[str], own: MappingNode) -> MappingNode:
        inherited = [self._template(name) for name in parents]
        if (document.path, document.index) not in self._counted:
            self._left -= sum(size for _, size in inherited)
            if self._left < 0:
                cause = f"manifests inherit more than {MAX_NODES:,} nodes from templates"
                refuse(document.at("extends"), cause, "make the templates smaller, or split the project")
            self._counted.add((document.path, document.index))
        layers = [*(node for node, _ in inherited), own]
        overrides = document.node.get("overrides")
        if isinstance(overrides, dict) and isinstance(override := overrides.get(self._environment), MappingNode):
            layers.append(_stamped(override.without(NOT_FOR_AN_OVERRIDE), document.path))
        return _merged(layers, (), document.node.line)

    def _template(self, name: str) -> tuple[MappingNode, int]:
        if name not in self._flattened:
            template = self._templates.by_name[name]
            own = _stamped(template.node.without(_NOT_INHERITED), template.path)
            node = self._layered(template, self._templates.parents(template), own)
            self._flattened[name] = node, _size(node)
        return self._flattened[name]


def _name_of(template: Document) -> str:
    name = template.node.get("name")
    return str(name) if isinstance(name, str) and not is_null(name) else ""


def _override_problems(document: Document) -> Iterator[Problem]:
    overrides = document.node.get("overrides")
    remedy = "write it as overrides: {staging: {timeout: 20000}}"
    if not isinstance(overrides, dict):
        if not is_null(overrides):
            yield Problem(document.at("overrides"), "'overrides' must be a mapping, by environment", remedy)
        return
    refused = (*NOT_FOR_AN_OVERRIDE, "name") if is_template(document) else NOT_FOR_AN_OVERRIDE
    for name, override in list(overrides.items())[: MAX_PROBLEMS + 1]:
        if isinstance(override, dict):
            for key in override.keys() & refused:
                location = document.at("overrides", name, key)
                yield Problem(location, f"'{key}' cannot be set in an override", "give it at the top of the manifest")
        elif not is_null(override):
            cause = f"the override for {quoted(name, 'an environment')} must be a mapping"
            yield Problem(document.at("overrides", name), cause, remedy)


def _stamped(node: Any, path: str) -> Any:
    """Return a copy whose lines say which file they belong to."""
    if isinstance(node, MappingNode):
        values = {key: _stamped(value, path) for key, value in node.items()}
        return MappingNode(
            InheritedLine(node.line, path), values, {key: InheritedLine(node.lines[key], path) for key in node}
        )
    if isinstance(node, ListNode):
        items = (_stamped(item, path) for item in node)
        return ListNode(InheritedLine(node.line, path), items, [InheritedLine(line, path) for line in node.lines])
    return node


def _size(node: MappingNode) -> int:
    texts = (key + value if isinstance(value, str) else key for value, _, key in walk(node))
    return sum(1 + len(text) // CHARACTERS_PER_NODE for text in texts)


def _holds(place: tuple[str, ...], *endings: str) -> bool:
    """Tell whether the mapping at this place is a part of a request with such a name, and no data in its body."""
    return bool(place) and place[-1].lower().endswith(endings) and not {"requestBody", "properties"} & set(place)


def _merged(layers: list[MappingNode], place: tuple[str, ...], line: int) -> MappingNode:
    """Merge mappings, the later over the earlier, and change none of them."""
    is_headers = _holds(place, "headers")
    givers: dict[tuple[str, str], list[tuple[str, MappingNode]]] = {}
    for layer in layers:
        seen: set[str] = set()
        for key in layer:
            folded = key.lower() if is_headers else key
            # Two spellings in one layer are both kept, for the schema to refuse.
            givers.setdefault((folded, key if folded in seen else ""), []).append((key, layer))
            seen.add(folded)
    merged = MappingNode(line)
    for each in givers.values():
        key, layer = each[-1]
        merged.put(key, _winner([giver[spelling] for spelling, giver in each], (*place, key)), layer.lines[key])
    return merged


def _is_indivisible(place: tuple[str, ...]) -> bool:
    """Tell whether the keys of the mapping at this place are alternatives, which make no sense merged."""
    shape = platform_named(place[0]).agent_settings if place[2:] and is_platform(place[0]) else None
    return place == ("auth",) or bool(shape and place[1:] in shape.indivisible)


def _winner(values: list[Any], place: tuple[str, ...]) -> Any:
    """Return what becomes of the values that several layers give for one key."""
    last = values[-1]
    if len(values) == 1:
        return last
    if is_null(last):
        return last if all(map(is_null, values)) else _REMOVED
    if not isinstance(last, MappingNode) or _is_indivisible(place):
        return last
    start = len(values) - 1
    while start and not isinstance(values[start], _Replacement) and isinstance(values[start - 1], MappingNode):
        start -= 1
    merged = _merged(values[start:], place, last.line)
    if start or isinstance(values[start], _Replacement):
        return _Replacement(merged.line, merged, merged.lines)
    return merged


def _settled(node: MappingNode, place: tuple[str, ...], *, clears: bool = False) -> MappingNode:
    """Return a copy without what was removed. A null that removed nothing stays only where it can be a value.

    With `clears`, as in an agent's block, every null stays, since it clears the live setting.
    """
    is_text = _holds(place, "headers", "queryparams")
    is_agent = not place and str(node.get("kind")).strip().lower() == "agent"
    settled = MappingNode(node.line, lines=node.lines)
    for key, value in node.items():
        if isinstance(value, MappingNode):
            settled[key] = _settled(
                value,
                (*place, key),
                clears=clears or (is_agent and key not in ("playbooks", "vars") and is_platform(key)),
            )
        elif clears:
            settled[key] = Plain("null") if value is _REMOVED else value
        elif value is not _REMOVED and not (is_text and is_null(value)):
            settled[key] = value
    return settled
