"""Reads the block that is named after a platform, and builds the items that consist of one."""

from functools import cache
from typing import Any

from pydantic import Field, create_model

from controller.documents.files import Document
from controller.documents.schema import FreeMapping, Section, Text, validate
from controller.manifests.translating import without_keys
from controller.model.desired import Tool
from controller.model.errors import InvalidInput, Problem, refuse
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


@cache
def _block_schema(name: str) -> type[Section]:
    return create_model("Block", __base__=Section, body=(FreeMapping, Field(alias=name)))


def block_of(document: Document, platform: Platform) -> dict[str, Any]:
    """Return a platform's block as plain data, or raise InvalidInput."""
    problems: list[Problem] = []
    alone = without_keys(document, document.node.keys() - {platform.name})
    block = validate(_block_schema(platform.name), alone.node, document.path, problems)
    if block is None:
        raise InvalidInput(problems)
    return dict(vars(block)["body"])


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
