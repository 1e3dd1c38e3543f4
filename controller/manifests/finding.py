"""Finds the manifests in a project's files, and takes a definition out of what its vendor put around it."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache
from hashlib import blake2b

from controller.documents.composing import AliasBudget
from controller.documents.files import Document
from controller.documents.parsing import ListNode, MappingNode, is_null, parse
from controller.model.desired import MAX_MANIFESTS, SourceTree
from controller.model.errors import InvalidInput, Location, Problem, refuse
from controller.platforms import every_platform, is_platform
from controller.platforms.files import Wrapper
from controller.redaction.scrubbing import quoted
from controller.tool_types.portable import portable_types

_TOO_MANY = (f"the project has more than {MAX_MANIFESTS:,} manifests", "split it into several projects")
# By path, a digest of the content that was read last and its names. Most of a commit's files equal the working tree's,
# so this spares a search of the history from parsing the whole project a second time.
_names: dict[str, tuple[bytes, tuple[str, ...]]] = {}


def read_documents(tree: SourceTree, problems: list[Problem]) -> Iterator[Document]:
    """Yield the manifests of all files, and add what is wrong with a file to `problems`."""
    paths, listing_problems = tree.manifest_paths()
    problems += listing_problems
    aliases = AliasBudget()
    total = 0
    for path in paths:
        for document in file_documents(tree, path, problems, aliases):
            total += 1
            if total > MAX_MANIFESTS:
                refuse(document.at(), *_TOO_MANY)
            yield document
        if aliases.left < 0:
            return


def file_documents(
    tree: SourceTree, path: str, problems: list[Problem], aliases: AliasBudget | None = None
) -> list[Document]:
    """Return the manifests of one file, and add what is wrong with it to `problems`."""
    try:
        content = tree.read(path)
        if content is None:
            refuse(Location(path), "the file vanished while it was read", "run again")
        roots, faults = parse(path, content, aliases)
    except InvalidInput as error:
        problems += error.problems
        return []
    problems += faults
    lists = (root if isinstance(root, ListNode) else ListNode(line, [root], [line]) for root, line in roots)
    entries = [entry for each in lists for entry in zip(each, each.lines, strict=True) if not is_null(entry[0])]
    if len(entries) > MAX_MANIFESTS:
        refuse(Location(path, entries[MAX_MANIFESTS][1]), *_TOO_MANY)
    if not entries:
        problems.append(Problem(Location(path), "the file holds no manifest", "fill it in or remove it", "empty-file"))
    remedy = "write 'key: value' lines, with a space after each colon"
    strays = [line for node, line in entries if not isinstance(node, MappingNode)]
    problems += [Problem(Location(path, line), "a manifest must be a mapping", remedy) for line in strays[:10]]
    slips = [each for each in faults if each.warning_code]
    documents: list[Document] = []
    for node in (node for node, _ in entries if isinstance(node, MappingNode)):
        document = Document(path, node, len(documents), slips)
        if not _may_be_a_vendors(node):
            documents.append(document)
        elif not any(index.fits(node) for platform in every_platform() for index in platform.indexes):
            documents.append(_unwrapped(document, problems))
    _note_names(path, content, documents)
    return documents


def is_known_to_lack(tree: SourceTree, path: str, names: Collection[str]) -> bool:
    """Tell whether a file with this content was read before, and declares no secret and none of these names or ids."""
    digest, declared = _names.get(path, (b"", ()))
    if not digest or any(each in names for each in declared):
        return False
    return digest == blake2b(tree.read(path) or b"").digest()


def _note_names(path: str, content: bytes, documents: list[Document]) -> None:
    """Remember what a file declares, if no other file and no variable can change that."""
    nodes = [document.node for document in documents]
    names = tuple(str(node[key]) for node in nodes for key in ("name", "id") if key in node)
    kinds, keys = " ".join(str(node.get("kind")) for node in nodes), {key for node in nodes for key in node}
    if "secret" in kinds.lower() or "${" in " ".join([kinds, *names, *keys]) or keys & {"extends", "overrides", "from"}:
        return
    if len(_names) >= MAX_MANIFESTS:
        _names.clear()
    _names[path] = blake2b(content).digest(), names


def _may_be_a_vendors(node: MappingNode) -> bool:
    """Tell whether to ask the platforms about a mapping. That imports them all, which an ordinary run is spared."""
    if node.keys() >= {"type", "name", "description"} or str(node.get("kind", "tool")).lower() != "tool":
        return False
    return len(node) == 1 or not all(key in _portable_keys() or is_platform(key) for key in node)


@cache
def _portable_keys() -> set[str]:
    schemas = [each.schema for each in portable_types().values() if each.schema]
    return {"external"}.union(*(schema.keys() for schema in schemas))


def _unwrapped(document: Document, problems: list[Problem]) -> Document:
    for wrapper in (each for platform in every_platform() for each in platform.wrappers):
        if wrapper.fits(document.node):
            node = _merged(document, wrapper, problems)
            document = replace(document, node=node, wrappers=(*document.wrappers, wrapper.key))
    return document


def _merged(document: Document, wrapper: Wrapper, problems: list[Problem]) -> MappingNode:
    """Return a wrapper's definition, with toolsync's keys that stand beside it."""
    merged: MappingNode = document.node[wrapper.key].without(())
    for key, value in document.node.without((wrapper.key, *wrapper.dropped)).items():
        if key not in merged:
            merged.put(key, value, document.node.lines[key])
        elif merged[key] != value:
            cause = f"the key {quoted(key)} is also given inside '{wrapper.key}'"
            problems.append(Problem(document.at(key), cause, "keep one"))
    return merged
