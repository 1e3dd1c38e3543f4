"""Finds the manifests in a project's files, each with its file and its place in it."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from controller.documents.composing import AliasBudget
from controller.documents.parsing import ListNode, MappingNode, is_null, line_at, located, parse
from controller.model.desired import MANIFEST_SUFFIXES, MAX_MANIFESTS, SourceTree
from controller.model.errors import InvalidInput, Location, Problem
from controller.redaction.scrubbing import quoted

# What surrounds a definition in the vendor's answers.
_WRAPPER_KEYS = frozenset({"definition", "_id", "toolId", "organizationId", "createdAt", "updatedAt"})
_ANSWER_KEYS = frozenset({"access_info", "usage_stats", "response_mocks"})
_FILE_NAME = re.compile(r".{1,200}\.\w{1,10}")


@dataclass(frozen=True, slots=True)
class Document:
    path: str
    node: MappingNode
    index: int = 0  # among the manifests of its file
    slips: Sequence[Problem] = field(default=(), compare=False)  # the parser's warnings about its whole file

    def at(self, *place: str | int) -> Location:
        return located(self.path, line_at(self.node, place))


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
    mappings = (node for node, _ in entries if isinstance(node, MappingNode) and not _is_index(node))
    slips = [each for each in faults if each.warning_code]
    return [Document(path, _unwrap(node, path, problems), index, slips) for index, node in enumerate(mappings)]


def _is_index(node: MappingNode) -> bool:
    """Tell whether this is the list of files and ids that a vendor's CLI keeps beside its tools."""
    rows = node.get("tools")
    if node.keys() != {"tools"} or not isinstance(rows, list):
        return False
    return all(isinstance(row, dict) and isinstance(row.get("config"), str) for row in rows)


def _too_many_manifests(location: Location) -> InvalidInput:
    cause = f"the project has more than {MAX_MANIFESTS:,} manifests"
    return InvalidInput([Problem(location, cause, "split it into several projects")])


def _unwrap(node: MappingNode, path: str, problems: list[Problem]) -> MappingNode:
    """Take a definition out of the vendor's request or answer, keeping toolsync's keys that stand beside it."""
    if isinstance(node.get("data"), MappingNode) and node.keys() <= {"status", "data"}:
        node = node["data"]
    wrapper, dropped = "definition", _WRAPPER_KEYS
    if "tool_config" in node:
        # The id in an answer holds in one account only. Beside a bare request, it is the user's pin.
        is_answer = "access_info" in node or "usage_stats" in node
        wrapper, dropped = "tool_config", _ANSWER_KEYS | {"tool_config", *(["id"] if is_answer else [])}
    inner = node.get(wrapper)
    if not isinstance(inner, MappingNode):
        return node
    merged = MappingNode(inner.line)
    for source, keys in ((inner, list(inner)), (node, [key for key in node if key not in dropped])):
        for key in keys:
            if merged.setdefault(key, source[key]) != source[key]:
                location = Location(path, source.lines[key])
                cause = f"the key {quoted(key)} is also given inside '{wrapper}'"
                problems.append(Problem(location, cause, "keep one"))
            merged.lines.setdefault(key, source.lines[key])
    return merged


@dataclass(frozen=True)
class MemoryTree:
    """Manifest files in memory, so that a change can be loaded before it is written."""

    files: Mapping[str, bytes]
    code_files: Callable[[str], bytes | None] = lambda _: None

    def manifest_paths(self) -> tuple[Sequence[str], Sequence[Problem]]:
        return sorted(path for path in self.files if path.lower().endswith(MANIFEST_SUFFIXES)), ()

    def read(self, path: str) -> bytes | None:
        return self.files[path] if path in self.files else self.code_files(path)


def path_beside(manifest: Document, given: str, *place: str) -> str:
    """Return the project's path for one that is given at `place`, relative to the file that wrote it there."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(manifest.at(*place).path), given.replace("\\", "/")))


def stays_in_project(path: str) -> bool:
    """Tell whether a manifest may name this file. Otherwise a pull request could have any file sent to the platform."""
    return not path.startswith("/") and path.isprintable() and not any(part.startswith(".") for part in path.split("/"))


def refuse_file_name(manifest: Document, text: str, tree: SourceTree, *place: str) -> None:
    """Raise InvalidInput if the text at `place` only names a file, which the key that ends in `File` is for."""
    given = text.strip()
    if not _FILE_NAME.fullmatch(given):
        return
    for path in dict.fromkeys((path_beside(manifest, given, *place), posixpath.normpath(given.replace("\\", "/")))):
        if stays_in_project(path) and has_file(tree, path):
            key = place[-1]
            cause = f"'{key}' names the file {path}, so that name would go live and not the file's text"
            raise InvalidInput([Problem(manifest.at(*place), cause, f"write '{key}File' in its place")])


def has_file(tree: SourceTree, path: str) -> bool:
    """Tell whether there is anything at this path, whether or not it may be read."""
    try:
        return tree.read(path) is not None
    except InvalidInput:
        return True
