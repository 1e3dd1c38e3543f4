"""Finds the manifests in a project's files, and tells what each one is."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from controller.manifests.atoms_schema import ApiCallManifest, ClientToolManifest
from controller.manifests.builder import AliasBudget
from controller.manifests.code_schema import CodeToolManifest
from controller.manifests.common_schema import AgentManifest, Manifest, SecretManifest
from controller.manifests.nodes import ListNode, MappingNode, is_null, line_at
from controller.manifests.parsing import parse
from controller.manifests.quoting import quoted
from controller.model.errors import InvalidInput
from controller.model.limits import MAX_MANIFESTS
from controller.model.problems import Location, Problem
from controller.model.source import SourceTree
from controller.model.wording import closest, did_you_mean

TOOL_SCHEMAS: dict[str, type[Manifest]] = {
    "api_call": ApiCallManifest,
    "client_tool": ClientToolManifest,
    "code_tool": CodeToolManifest,
}
OTHER_SCHEMAS: dict[str, type[Manifest]] = {"Agent": AgentManifest, "Secret": SecretManifest}
# What surrounds a definition in the vendor's answers.
_RECORD_KEYS = frozenset({"definition", "_id", "toolId", "organizationId", "createdAt", "updatedAt"})


@dataclass(frozen=True, slots=True)
class Document:
    path: str
    node: MappingNode

    def at(self, *place: str | int) -> Location:
        return Location(self.path, line_at(self.node, place))


def read_documents(tree: SourceTree, problems: list[Problem]) -> Iterator[Document]:
    paths, listing_problems = tree.manifest_paths()
    problems += listing_problems
    aliases = AliasBudget()
    total = 0
    for path in paths:
        for document in file_documents(tree, path, problems, aliases):
            total += 1
            if total > MAX_MANIFESTS:
                raise _too_many_manifests(document.at())
            yield document
        if aliases.left < 0:
            return


def file_documents(
    tree: SourceTree, path: str, problems: list[Problem], aliases: AliasBudget | None = None
) -> list[Document]:
    try:
        content = tree.read(path)
        if content is None:
            raise InvalidInput([Problem(Location(path), "the file vanished while it was read", "run again")])
        documents, faults = parse(path, content, aliases)
    except InvalidInput as error:
        problems += error.problems
        return []
    problems += faults
    entries = [
        entry
        for node, line in documents
        for entry in (zip(node, node.lines, strict=True) if isinstance(node, ListNode) else [(node, line)])
        if not is_null(entry[0])
    ]
    if len(entries) > MAX_MANIFESTS:
        raise _too_many_manifests(Location(path, entries[MAX_MANIFESTS][1]))
    if not entries:
        problems.append(Problem(Location(path), "the file holds no manifest", "fill it in or remove it", "empty-file"))
    remedy = "write 'key: value' lines, with a space after each colon"
    strays = [line for node, line in entries if not isinstance(node, MappingNode)]
    problems += [Problem(Location(path, line), "a manifest must be a mapping", remedy) for line in strays[:10]]
    return [Document(path, _unwrap(node, path, problems)) for node, _ in entries if isinstance(node, MappingNode)]


def _too_many_manifests(location: Location) -> InvalidInput:
    cause = f"the project has more than {MAX_MANIFESTS:,} manifests"
    return InvalidInput([Problem(location, cause, "split it into several projects")])


def _unwrap(node: MappingNode, path: str, problems: list[Problem]) -> MappingNode:
    """Take a definition out of the vendor's request or answer, keeping toolsync's keys that stand beside it."""
    if isinstance(node.get("data"), MappingNode) and node.keys() <= {"status", "data"}:
        node = node["data"]
    inner = node.get("definition")
    if not isinstance(inner, MappingNode):
        return node
    merged = MappingNode(inner.line)
    for source, keys in ((inner, list(inner)), (node, [key for key in node if key not in _RECORD_KEYS])):
        for key in keys:
            if merged.setdefault(key, source[key]) != source[key]:
                location = Location(path, source.lines[key])
                cause = f"the key {quoted(key)} is also given inside 'definition'"
                problems.append(Problem(location, cause, "keep one"))
            merged.lines.setdefault(key, source.lines[key])
    return merged


def choose_schema(document: Document, problems: list[Problem]) -> type[Manifest] | None:
    """Also rewrites `kind` and `type` in their usual letter case."""
    node = document.node
    kind = _word(node.get("kind")).capitalize() or "Tool"
    if "kind" in node:
        node["kind"] = kind
    if kind in OTHER_SCHEMAS:
        return OTHER_SCHEMAS[kind]
    if kind != "Tool":
        remedy = did_you_mean(kind, ["Tool", *OTHER_SCHEMAS], "choose one of them")
        problems.append(Problem(document.at("kind"), "'kind' must be Tool, Agent or Secret", remedy))
        return None
    tool_type = _word(node.get("type")).lower()
    if tool_type in TOOL_SCHEMAS:
        node["type"] = tool_type
        return TOOL_SCHEMAS[tool_type]
    choices = ", ".join(TOOL_SCHEMAS)
    if tool_type:
        remedy = did_you_mean(tool_type, TOOL_SCHEMAS, "built-in tools belong inline on an agent, in the console")
        problems.append(Problem(document.at("type"), f"'type' must be one of {choices}", remedy))
        return None
    for key in node:
        meant = closest(key, ["type", "kind"])
        if meant and meant != key:
            problems.append(Problem(document.at(key), f"unknown key {quoted(key)}", f"did you mean '{meant}'?"))
            return None
    remedy = f"give a tool its type ({choices}), or write 'kind: Agent' or 'kind: Secret'"
    problems.append(Problem(document.at(), "'type' is missing", remedy))
    return None


def _word(value: Any) -> str:
    return "" if is_null(value) else str(value).strip()
