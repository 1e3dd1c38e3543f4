"""Reads the block that is named after a platform, and builds the items that consist of one."""

from typing import Any

from pydantic import Field

from controller.documents.files import Document
from controller.documents.parsing import is_null, misread_number, typed
from controller.documents.schema import MISREAD_NUMBER, Text
from controller.model.desired import Tool
from controller.model.errors import InvalidInput, Problem, refuse
from controller.model.links import Link
from controller.model.values import Definition, FieldPath, as_mapping, dig, dotted
from controller.platforms import platform_named, platform_names
from controller.platforms.base import Platform
from controller.tool_types.manifest import Manifest


class ItemManifest(Manifest):
    """Something that only some platforms hold. Its body is under the name of each such platform."""

    kind: Text
    name: Text = Field(description="Its name on the platform.")
    id: Text | None = Field(None, description="Pins one of several that share a name.")
    renamed_from: list[Text] = Field(default_factory=list, description="Earlier names. It keeps its id.")


def item_kinds(platform: Platform) -> list[str]:
    """Return the kinds that a platform lets an `ItemManifest` declare."""
    return [name for name, kind in platform.kinds.items() if kind.verbs and name not in ("tool", "secret")]


def holders_of(kind: str) -> list[Platform]:
    return [platform for platform in map(platform_named, platform_names()) if kind in item_kinds(platform)]


def block_of(document: Document, platform: Platform) -> Definition:
    """Return a platform's block as plain data with its links, or raise InvalidInput. It is empty if there is none."""
    name, shape = platform.name, platform.agent_settings
    kinds = {*platform.kinds, "agent"}

    def read(node: Any, path: FieldPath) -> Any:
        if isinstance(node, list):
            return [read(item, (*path, index)) for index, item in enumerate(node)]
        if not isinstance(node, dict):
            value = typed(node)
            if type(value) in (int, float) and misread_number(node) is not None:
                refuse(document.at(name, *path), *MISREAD_NUMBER)
            return str(value) if isinstance(value, str) else value
        if len(node) == 1 and path and not kinds.isdisjoint(node):
            ((kind, target),) = node.items()
            # In a collection, such a key is one that the user chose.
            if isinstance(target, str) and not (is_null(target) or (shape and path in shape.collections)):
                return Link(kind, str(target), document.at(name, *path))
        return {str(key): read(value, (*path, key)) for key, value in node.items()}

    block = document.node.get(name)
    if is_null(block):
        return {}
    if not isinstance(block, dict):
        refuse(document.at(name), f"'{name}' must be a mapping", f"write {platform.title}'s own keys under it")
    return dict(read(block, ()))


def settings_of(document: Document, platform: Platform) -> Definition:
    """Return an agent's block, or raise InvalidInput."""
    shape = platform.agent_settings
    if shape is None:
        return {}
    block = block_of(document, platform)
    faults = list(shape.faults(block))
    for path in shape.read_only.paths:
        if path[-1] in as_mapping(dig(block, *path[:-1])):
            instead = shape.read_only.get(path)
            faults.append(
                (path, f"'{dotted(path)}' cannot be in this block", instead or "it is read-only, so remove it")
            )
        elif instead := shape.read_only.get(path):
            # The prompt and the tools are in there.
            above = (path[:end] for end in range(1, len(path)) if _is_no_mapping(block, path[:end]))
            faults += [
                (each, f"'{dotted(each)}' must be a mapping", "write its settings, or remove it") for each in above
            ]
    if faults:
        problems = {
            path: Problem(document.at(platform.name, *path), cause, remedy) for path, cause, remedy in reversed(faults)
        }
        raise InvalidInput(list(problems.values()))
    return block


def _is_no_mapping(block: Definition, path: tuple[str, ...]) -> bool:
    holder = as_mapping(dig(block, *path[:-1]))
    return path[-1] in holder and not (holder[path[-1]] and isinstance(holder[path[-1]], dict))


def item_of(manifest: ItemManifest, document: Document, platform: Platform) -> Tool:
    """Return the item. On a platform that cannot hold it, it has only its name."""
    kind = manifest.kind.lower()
    is_held = kind in item_kinds(platform)
    body = block_of(document, platform) if is_held else {}
    if "name" in body:
        refuse(document.at(platform.name, "name"), "the manifest has a 'name' of its own", "remove this one")
    shape = (platform if is_held else holders_of(kind)[0]).kinds[kind].shape
    return Tool(
        shape,
        {"name": manifest.name, **body},
        id=manifest.id,
        renamed_from=tuple(manifest.renamed_from),
        extra={(key,): value for key, value in body.items() if key not in shape.defaults},
        location=document.at(),
        accept=frozenset(manifest.accept),
        kind=kind,
    )
