"""Reads the block that is named after a platform, and builds the items that consist of one."""

from collections.abc import Collection
from typing import Any

from pydantic import Field

from controller.documents.files import Document
from controller.documents.parsing import is_null, misread_number, typed
from controller.documents.schema import MISREAD_NUMBER, Text
from controller.model.desired import Tool
from controller.model.errors import InvalidInput, Problem, closest, refuse
from controller.model.links import KeyLink, Link
from controller.model.settings import OpaqueBody, SettingsShape
from controller.model.values import Definition, FieldPath, as_mapping, dig, dotted
from controller.platforms import every_platform, platform_named, platform_names
from controller.platforms.base import Platform
from controller.platforms.settings import PassedThrough
from controller.redaction.scrubbing import quoted
from controller.tool_types.manifest import Manifest

_DOTTED = ("this key is a dotted path", "nest its parts, as in 'a: {b: 1}'")


class ItemManifest(Manifest):
    """Something that only some platforms hold. Its body is under the name of each such platform."""

    kind: Text
    name: Text = Field(description="Its name on the platform.")
    id: Text | None = Field(None, description="Pins one of several that share a name.")
    renamed_from: list[Text] = Field(default_factory=list, description="Earlier names. It keeps its id.")


def item_kinds(platform: Platform) -> list[str]:
    """Return the kinds that a platform lets an `ItemManifest` declare."""
    return [name for name, kind in platform.kinds.items() if kind.verbs and name not in ("tool", "secret")]


def body_shape(platform: Platform, kind: str) -> SettingsShape:
    shape = platform.kinds[kind].shape
    return shape.body if isinstance(shape, PassedThrough) else OpaqueBody(platform.name)


def holders_of(kind: str) -> list[Platform]:
    return [platform for platform in map(platform_named, platform_names()) if kind in item_kinds(platform)]


def read_as_written(document: Document, platform: Platform, shape: SettingsShape) -> Definition:
    """Return a platform's block as plain data with its links, or raise InvalidInput. It is empty if there is none."""
    name = platform.name
    kinds = {*platform.kinds, "agent"}

    def read(node: Any, path: FieldPath) -> Any:
        if isinstance(node, list):
            return [read(item, (*path, index)) for index, item in enumerate(node)]
        if not isinstance(node, dict):
            value = typed(node)
            if isinstance(value, str):
                return str(value)
            if value is None and isinstance(path[-1], int):
                refuse(document.at(name, *path), "an item of this list is empty or null", "write it, or remove it")
            if misread_number(node) is not None:
                refuse(document.at(name, *path), *MISREAD_NUMBER)
            return value
        # In a collection, the keys are those that the user chose.
        if path and (len(node) == 1 or not kinds.isdisjoint(node)) and path not in shape.collections:
            kind, target = next(iter(node.items()))
            is_link = len(node) == 1 and kind in kinds and isinstance(target, str) and not is_null(target)
            link = Link(kind, str(target), document.at(name, *path)) if is_link else None
            if fault := _link_fault(link, path, platform, shape):
                refuse(document.at(name, *path), *fault)
            if link:
                return link
        if kind := shape.keyed_by_id.get(path):
            links = (Link(kind, str(key), document.at(name, *path, key)) for key in node)
            return {KeyLink.to(link): read(node[link.name], (*path, link.name)) for link in links}
        return {str(key): read(value, (*path, key)) for key, value in node.items()}

    block = document.node.get(name)
    if is_null(block):
        return {}
    if not isinstance(block, dict):
        refuse(document.at(name), f"'{name}' must be a mapping", f"write {platform.title}'s own keys under it")
    return dict(read(block, ()))


def _link_fault(link: Link | None, path: FieldPath, platform: Platform, shape: SettingsShape) -> tuple[str, str] | None:
    """Return the cause and the remedy if a link, or a mapping that is none, does not fit the id that belongs there."""
    keys = tuple(step for step in path if isinstance(step, str))
    if link and link.kind == "secret" and not platform.kinds["secret"].id_key:
        return f"on {platform.title}, this setting cannot take a vault secret", "give its value as a ${variable}"
    if link and shape.ids.get((*keys, "id")):
        return f"an entry of '{keys[-1]}' is more than an id", f"write its other keys, and 'id: {{{link.kind}: NAME}}'"
    kind = shape.ids.get(keys)
    if not kind or keys[:-1] in shape.collections:
        return None
    if kind in platform.kinds and platform.kinds[kind].id_key:
        return f"'{keys[-1]}' takes only a literal id", f"write {{{kind}: NAME}} in place of the mapping that holds it"
    if not (link and link.kind == kind):
        return f"'{keys[-1]}' takes an id or a link of the kind '{kind}'", f"write it as {{{kind}: NAME}}"
    return None


def block_of(document: Document, platform: Platform, shape: SettingsShape) -> Definition:
    """Return a platform's block, or raise InvalidInput if it holds what this shape may not."""
    block = read_as_written(document, platform, shape)
    faults = list(shape.faults(block))
    # A plan shows dotted paths, which are easily pasted in. Further down may be a collection that nobody has declared.
    for place, part in (((), block), *(((key,), part) for key, part in block.items())):
        if place not in shape.collections:
            faults += [((*place, key), *_DOTTED) for key in as_mapping(part) if "." in key]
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


def misspelt_blocks(document: Document, known: Collection[str]) -> dict[str, Problem]:
    """Return the error for each unknown key of an agent that is close to a block's name, or belongs in a block."""
    found = {}
    for key in document.node.keys() - known:
        shapes = {each.name: each.agent_settings for each in every_platform() if each.agent_settings}
        if meant := closest(key, shapes):
            remedy = f"did you mean '{meant}'?"
        elif isinstance(document.node[key], dict) and not closest(key, known):
            remedy = f"remove it, or move it under {' or '.join(map(quoted, shapes))} if it is a platform's setting"
        else:
            continue
        found[key] = Problem(document.at(key), f"unknown key {quoted(key)}", remedy)
    return found


def _is_no_mapping(block: Definition, path: tuple[str, ...]) -> bool:
    holder = as_mapping(dig(block, *path[:-1]))
    return path[-1] in holder and not (holder[path[-1]] and isinstance(holder[path[-1]], dict))


def item_of(manifest: ItemManifest, document: Document, platform: Platform) -> Tool:
    """Return the item. On a platform that cannot hold it, it has only its name."""
    kind = manifest.kind.lower()
    is_held = kind in item_kinds(platform)
    shape = (platform if is_held else holders_of(kind)[0]).kinds[kind].shape
    body = block_of(document, platform, body_shape(platform, kind)) if is_held else {}
    if is_held and not body:
        refuse(
            document.at(),
            f"the {kind} has no '{platform.name}' block",
            f"write its body there, in {platform.title}'s terms",
        )
    if "name" in body:
        refuse(document.at(platform.name, "name"), "the manifest has a 'name' of its own", "remove this one")
    usual = {"type": shape.defaults["type"]} if shape.defaults.get("type") else {}
    return Tool(
        shape,
        {"name": manifest.name, **usual, **body},
        id=manifest.id,
        renamed_from=tuple(manifest.renamed_from),
        extra={(key,): value for key, value in body.items() if key not in shape.defaults},
        location=document.at(),
        accept=frozenset(manifest.accept),
        kind=kind,
    )
