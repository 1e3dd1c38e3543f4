"""An OpenAPI or Swagger spec and its operations. Only what is asked for is resolved, so a fault elsewhere is free."""

import difflib
import posixpath
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from controller.documents.data import load_data
from controller.documents.files import stays_in_project
from controller.documents.misnamed import refuse_source_code
from controller.model.errors import InvalidInput
from controller.model.regex import regex
from controller.model.values import as_mapping, records

METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")
Node = dict[str, Any]

_MOST_HOPS = 100
_REMOTE = regex(r"[A-Za-z][A-Za-z0-9+.-]+:|//")
_INDEX = regex(r"0|[1-9][0-9]{0,8}")
_MEND = "correct the spec, or write this tool by hand"


class Refused(Exception):
    """Something cannot become a tool."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause, self.remedy = cause, remedy

    def __str__(self) -> str:
        return f"{self.cause}; {self.remedy}"


class _Reference(str):
    """A $ref that is written in another file than the spec's own, and so is relative to that file."""

    file: str


@dataclass(frozen=True, eq=False)
class Operation:
    """One method of one path. Any property may raise Refused, and nodes are shared, so they must not be changed."""

    spec: "Spec" = field(repr=False)
    method: str  # in upper case
    path: str
    node: Node = field(repr=False)
    path_item: Node = field(repr=False)

    @property
    def id(self) -> str | None:
        given = self.node.get("operationId")
        return str(given).strip() or None if type(given) in (str, int) else None

    @property
    def route(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def selector(self) -> str:
        """The text by which `Spec.find` finds this operation and no other."""
        return self.id if self.id and self.spec.matching(self.id) == [self] else self.route

    @property
    def is_swagger(self) -> bool:
        return "swagger" in self.spec.root

    def resolve(self, node: Any) -> Any:
        return self.spec.resolve(node)

    @cached_property
    def parameters(self) -> list[Node]:
        """The path's parameters and the operation's own, which replace them. Each has `name` and `in` as text."""
        merged: dict[tuple[str, str], Node] = {}
        for holder in (self.path_item, self.node):
            listed = self.resolve(holder.get("parameters")) or []
            if not isinstance(listed, list):
                raise Refused(f"the parameters of {_quoted(self.route)} are not a list", _MEND)
            for parameter in map(self.resolve, listed):
                name, place = (parameter.get("name"), parameter.get("in")) if isinstance(parameter, dict) else ("", "")
                if type(name) not in (str, int) or name == "" or not isinstance(place, str):
                    raise Refused(f"a parameter of {_quoted(self.route)} lacks its 'name' or its 'in'", _MEND)
                name = str(name)
                merged[place, name.lower() if place == "header" else name] = {**parameter, "name": name}
        return list(merged.values())

    @cached_property
    def request_body(self) -> Node | None:
        """OpenAPI 3's body. Swagger's is among the parameters."""
        body = self.resolve(self.node.get("requestBody"))
        if body is not None and not isinstance(body, dict):
            raise Refused(f"the requestBody of {_quoted(self.route)} is not a mapping", _MEND)
        return body

    @property
    def servers(self) -> list[Any]:
        """The servers of the operation, else of its path, else of the spec."""
        lists = (holder.get("servers") for holder in (self.node, self.path_item, self.spec.root))
        return next((each for each in lists if each and isinstance(each, list)), [])

    def inherited(self, key: str) -> Any:
        """Return the operation's `security`, `consumes` or `schemes`, else the spec's. An empty list counts."""
        return self.spec.root.get(key) if self.node.get(key) is None else self.node[key]

    def security_scheme(self, name: str) -> Node | None:
        steps = ("securityDefinitions", name) if self.is_swagger else ("components", "securitySchemes", name)
        found: Any = self.spec.root
        for step in steps:
            found = self.resolve(as_mapping(found).get(step))
        return found if isinstance(found, dict) else None


class Spec:
    """The spec at a project's `path`. `read` gives a project's file, or None, and is asked once for each."""

    def __init__(self, path: str, read: Callable[[str], bytes | None]) -> None:
        self.path = path
        self._read = read
        self._files: dict[str, Any] = {}
        self._resolved: dict[int, tuple[Node, Any]] = {}
        self._sections_open = 0
        self._references: dict[str, Node] = {}
        root = self._file(path)
        if not isinstance(root, dict) or not root.keys() & {"openapi", "swagger"}:
            cause = f"{_quoted(path)} is not an OpenAPI or Swagger spec"
            raise Refused(cause, "name the file that has 'openapi' or 'swagger' at its top")
        key, major = ("swagger", "2") if "swagger" in root else ("openapi", "3")
        if not isinstance(root[key], str | int | float) or str(root[key]).partition(".")[0] != major:
            cause = f"{_quoted(path)} gives a version in '{key}' that toolsync does not read"
            raise Refused(cause, "convert it to OpenAPI 3.0, 3.1 or Swagger 2")
        self.root: Node = root

    def operations(self) -> list[Operation]:
        return list(self._index[0])

    def unreadable_paths(self) -> dict[str, Refused]:
        """Return why each path whose operations cannot even be listed is missing from `operations`."""
        return dict(self._index[1])

    def matching(self, text: str) -> list[Operation]:
        method, path = _route(text)
        return self._by_name.get(text.strip()) or self._by_name.get(f"{method} {path}", [])

    def find(self, text: str) -> Operation:
        """Return the operation with this operationId, or with this method and path."""
        found = self.matching(text)
        if len(found) == 1:
            return found[0]
        if found:
            routes = ", ".join(_quoted(each.route) for each in found[:10])
            raise Refused(f"{len(found)} operations have the id {_quoted(text)}", f"name one by its route: {routes}")
        unreadable = self.unreadable_paths()
        if refusal := unreadable.get(_route(text)[1]):
            raise refusal
        cause = f"{_quoted(self.path)} has no operation {_quoted(text)}"
        names = {_folded(name): name for name in self._by_name}
        if close := difflib.get_close_matches(_folded(text)[:200], names, n=1, cutoff=0.7):
            raise Refused(cause, f"did you mean {_quoted(names[close[0]])}?")
        for path, refusal in unreadable.items():
            raise Refused(f"{cause}, unless under {_quoted(path)}, where {refusal.cause}", refusal.remedy)
        raise Refused(cause, "list its operations with `toolsync import FILE --list`")

    def resolve(self, node: Any) -> Any:
        """Follow a node's $ref, if it has one; keys beside it win. What lies deeper is left as it is.

        A node always resolves to the same object, so `id` tells when a schema is met again.
        """
        if not _is_reference(node):
            return node
        if id(node) not in self._resolved:
            target, beside = node, dict[str, Any]()
            for _ in range(_MOST_HOPS):
                beside = {key: value for key, value in target.items() if key != "$ref"} | beside
                target = self._target(target["$ref"])
                if not _is_reference(target):
                    break
            else:
                raise Refused(f"the $ref {_quoted(node['$ref'])} leads only to a cycle of other references", _MEND)
            if beside and (target is True or isinstance(target, dict)):
                target = beside if target is True else target | beside
            # The node is kept so that its id is never reused.
            self._resolved[id(node)] = (node, target)
        return self._resolved[id(node)][1]

    def reference(self, target: str) -> Node:
        """Return a $ref to a schema, given its name or its address."""
        if "/" not in target and not target.endswith((".json", ".yaml", ".yml")):
            target = f"{self._schemas_at}/{target.replace('~', '~0')}"
        return self._references.setdefault(target, {"$ref": target})

    def subtypes(self, name: str) -> list[str]:
        """Return the names of the schemas that extend this one by allOf, at any remove."""
        found = [name]
        for parent in found:
            found += [each for each in self._heirs.get(parent, ()) if each not in found]
        return found[1:]

    @property
    def _schemas_at(self) -> str:
        return "#/definitions" if "swagger" in self.root else "#/components/schemas"

    @cached_property
    def _heirs(self) -> dict[str, list[str]]:
        heirs: dict[str, list[str]] = {}
        with suppress(Refused):
            for name, written in as_mapping(self.resolve(self.reference(self._schemas_at))).items():
                with suppress(Refused):
                    parts = as_mapping(self.resolve(written)).get("allOf")
                    for parent in dict.fromkeys(filter(None, map(schema_name, records(parts)))):
                        heirs.setdefault(parent, []).append(name)
        return heirs

    @cached_property
    def _index(self) -> tuple[list[Operation], dict[str, Refused]]:
        paths = self.resolve(self.root.get("paths")) or {}
        if not isinstance(paths, dict):
            raise Refused(f"the 'paths' of {_quoted(self.path)} are not a mapping", _MEND)
        operations, unreadable = [], {}
        for path, written in paths.items():
            if path.startswith("x-"):
                continue
            try:
                item = self.resolve(written)
            except Refused as refusal:
                unreadable[path] = refusal
                continue
            for method in as_mapping(item):
                try:
                    if method.lower() in METHODS and isinstance(node := self.resolve(item[method]), dict):
                        operations.append(Operation(self, method.upper(), path, node, item))
                except Refused as refusal:
                    unreadable[path] = refusal
        return operations, unreadable

    @cached_property
    def _by_name(self) -> dict[str, list[Operation]]:
        named: dict[str, list[Operation]] = {}
        for operation in self._index[0]:
            for name in dict.fromkeys(filter(None, (operation.id, operation.route))):
                named.setdefault(name, []).append(operation)
        return named

    def _target(self, reference: str) -> Any:
        address, _, pointer = reference.partition("#")
        named = f"the $ref {_quoted(reference)}"
        if _REMOTE.match(address):
            # The rest of a URL may hold a credential.
            shown = re.sub(r"(?<=//).*@|\?.*", "", address)
            raise Refused(f"the $ref {_quoted(shown)} is remote, and nothing is fetched", "copy it into the project")
        path = reference.file if isinstance(reference, _Reference) else self.path
        if address:
            path = posixpath.normpath(posixpath.join(posixpath.dirname(path), unquote(address).replace("\\", "/")))
            if path != self.path and not stays_in_project(path):
                raise Refused(f"{named} is outside the project, or hidden", "copy that file into the project")
        try:
            node = self._file(path)
        except Refused as refusal:
            raise Refused(f"{named} is broken: {refusal.cause}", refusal.remedy) from None
        first, *steps = unquote(pointer).split("/")
        if first:
            raise Refused(f"{named} is broken: what follows '#' must start with '/'", _MEND)
        for step in steps:
            key = step.replace("~1", "/").replace("~0", "~")
            # A spec that is split over files may hold a whole section, such as its schemas, by a $ref.
            if _is_reference(node) and key not in node:
                node = self._section(node, named)
            if isinstance(node, dict) and key in node:
                node = node[key]
            elif isinstance(node, list) and _INDEX.fullmatch(key) and int(key) < len(node):
                node = node[int(key)]
            else:
                raise Refused(f"{named} is broken: there is no {_quoted(key)}", _MEND)
        return node

    def _section(self, node: Node, named: str) -> Any:
        if self._sections_open >= 20:
            raise Refused(f"{named} leads only to a cycle of other references", _MEND)
        self._sections_open += 1
        try:
            return self.resolve(node)
        finally:
            self._sections_open -= 1

    def _file(self, path: str) -> Any:
        if path not in self._files:
            try:
                content = self._read(path)
                if content is None:
                    raise Refused(f"there is no file {_quoted(path)}", "correct the path, or add the file")
                try:
                    self._files[path] = load_data(path, content, None if path == self.path else _marker(path))
                finally:
                    if not isinstance(self._files.get(path), dict | list):
                        refuse_source_code(path, content)
            except Refused as refusal:
                self._files[path] = refusal
            except InvalidInput as error:
                problem = error.problems[-1]
                self._files[path] = Refused(f"{problem.location}: {problem.cause}", problem.remedy)
        if isinstance(self._files[path], Refused):
            raise self._files[path].with_traceback(None)
        return self._files[path]


def schema_name(node: Any) -> str | None:
    """Return the name of the schema that a node refers to, which is the last step of its $ref or its file's name."""
    if not _is_reference(node):
        return None
    last = unquote(node["$ref"]).rstrip("#/").rpartition("/")[2]
    return re.sub(r"\.(?:json|ya?ml)$", "", last).replace("~1", "/").replace("~0", "~")


def _marker(path: str) -> Callable[[Node], Node]:
    def mark(node: Node) -> Node:
        if _is_reference(node):
            node["$ref"] = reference = _Reference(node["$ref"])
            reference.file = path
        return node

    return mark


def _is_reference(node: object) -> bool:
    # A schema may have a property that is called $ref.
    return isinstance(node, dict) and isinstance(node.get("$ref"), str)


def _quoted(text: str) -> str:
    shown = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text[:200])
    return f"'{shown}…'" if len(text) > 200 else f"'{shown}'"


def _route(text: str) -> tuple[str, str]:
    method, _, path = text.strip().partition(" ")
    return method.upper(), path.strip()


def _folded(name: str) -> str:
    return re.sub(r"[-_ ]", "", name).lower()
