"""A manifest with its file and its place in it, and the rules for the other files that it may name."""

import posixpath
from collections.abc import Callable, Mapping, Sequence
from dataclasses import field

from controller.documents.parsing import MappingNode, line_at, located
from controller.model.desired import MANIFEST_SUFFIXES, SourceTree
from controller.model.errors import InvalidInput, Location, Problem, refuse
from controller.model.frozen import frozen
from controller.model.regex import regex
from controller.model.values import Definition

_FILE_NAME = regex(r".{1,200}\.\w{1,10}")
# A lone word that no one means as a prompt or as code, even if no file has that name.
_EVIDENT_FILE_NAME = regex(r"(?i)[\w./\\-]+\.(?:md|mdx|markdown|txt|prompt|j2|jinja2?|py|[cm]?js|ts)")


@frozen()
class Derived:
    """What a spec says of a tool's parameters, beyond the portable keys."""

    inputs: Mapping[str, str]  # by parameter, the name of its input, as `fixed` takes it
    schemas: Mapping[str, Definition]  # by parameter, for an array, an object or a union
    platform: str | None = None  # the one in whose own form alone the tool can be had


@frozen(slots=True)
class Document:
    path: str
    node: MappingNode
    index: int = 0  # among the manifests of its file
    slips: Sequence[Problem] = field(default=(), compare=False)  # the parser's warnings about its whole file
    wrappers: tuple[str, ...] = ()  # the keys that lead to it, if a vendor put something around it
    derived: Derived | None = None  # if its lowest layer was worked out from a schema

    def at(self, *place: str | int) -> Location:
        return located(self.path, line_at(self.node, place))


@frozen()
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
    given, key = text.strip(), place[-1]
    if not _FILE_NAME.fullmatch(given):
        return
    for path in dict.fromkeys((path_beside(manifest, given, *place), posixpath.normpath(given.replace("\\", "/")))):
        if stays_in_project(path) and has_file(tree, path):
            cause = f"'{key}' names the file {path}, so that name would go live and not the file's text"
            refuse(manifest.at(*place), cause, f"write '{key}File' in its place")
    if _EVIDENT_FILE_NAME.fullmatch(given):
        cause = f"'{key}' is only the name of a file, so that name would go live, and there is no file {given}"
        refuse(manifest.at(*place), cause, f"write '{key}File' in its place, with the path relative to this manifest")


def has_file(tree: SourceTree, path: str) -> bool:
    """Tell whether there is anything at this path, whether or not it may be read."""
    try:
        return tree.read(path) is not None
    except InvalidInput:
        return True
