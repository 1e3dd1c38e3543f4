"""Turns a portable tool into one of a platform's own types, with the manifest's block for that platform merged in.

The result goes through that type's schema, so it is checked and compared just as if it had been written by hand.
"""

from collections.abc import Collection
from dataclasses import replace

from controller.documents.files import Document
from controller.documents.parsing import MappingNode, as_node, free_form, is_null, line_at
from controller.documents.schema import validate
from controller.model.desired import Tool
from controller.model.errors import InvalidInput, Problem
from controller.model.values import without_nulls
from controller.platforms.base import Platform
from controller.tool_types.manifest import ToolManifest

NOT_FOR_A_BLOCK = {*ToolManifest.keys(), "type", "name"} - {"description", "extra"}


def without_keys(document: Document, keys: Collection[str]) -> Document:
    return replace(document, node=document.node.without(keys))


def translated(
    portable: Tool, filled: Document, written: Document, platform: Platform, warnings: list[Problem]
) -> Tool:
    """Return the tool that the platform is to hold, and add what is lost to `warnings`. Raises InvalidInput."""
    found: list[Problem] = []
    translation = platform.translate(portable, filled, found)
    block = _block(filled, platform.name, found)
    _raise_errors(found)
    tool_type = platform.tool_types[translation.manifest["type"]].showing(portable.tool_type.harmless)
    assert tool_type.schema
    ignore = list(dict.fromkeys(path for paths in translation.ignore.values() for path in paths))
    node = as_node(without_nulls({**translation.manifest, "id": portable.id}), filled.node.line)
    line = line_at(filled.node, ["ignore"])
    node.put("ignore", as_node(ignore, line), line)
    _merge(node, block)
    document = replace(filled, node=node)
    manifest = validate(tool_type.schema, node, filled.path, found)
    tool = tool_type.build(manifest, document, found) if manifest else None
    _raise_errors(found)
    assert tool
    if block:
        # The rest was linted already. The block is linted as written, since a variable is no literal credential.
        _merge(node, _block(written, platform.name, []))
        known = {warning.warning_code for warning in warnings}
        found += [each for each in tool_type.lint(tool, document) if each.warning_code not in known]
    warnings += found
    # A new tool does not lack an ignored field that the block gives, or one that the platform does not have.
    settings = free_form(block)
    needless = [
        entry
        for entry, paths in translation.ignore.items()
        if not paths or (settings and tool_type.has_value(settings, *paths[0].partition(".")[::2]))
    ]
    return replace(
        tool,
        renamed_from=portable.renamed_from,
        tests=portable.tests,
        location=portable.location,
        accept=portable.accept,
        is_nested=bool(filled.derived and filled.derived.schemas),
        portable=replace(portable, create_without=(*portable.create_without, *needless)),
    )


def _raise_errors(problems: list[Problem]) -> None:
    if errors := [problem for problem in problems if not problem.warning_code]:
        raise InvalidInput(errors)


def _block(document: Document, name: str, problems: list[Problem]) -> MappingNode:
    block = document.node.get(name)
    if isinstance(block, MappingNode):
        for key in NOT_FOR_A_BLOCK & block.keys():
            cause = f"'{key}' cannot be set under '{name}'"
            problems.append(Problem(document.at(name, key), cause, "give it at the top of the manifest"))
        return block
    if not is_null(block):
        remedy = "write the vendor's settings under it, as 'key: value' lines"
        problems.append(Problem(document.at(name), f"'{name}' must be a mapping", remedy))
    return MappingNode(document.node.line)


def _merge(node: MappingNode, block: MappingNode) -> None:
    """Mappings merge, and any other value replaces what was there. The block is copied, and never changed."""
    for key, value in block.items():
        node.lines[key] = block.lines[key]
        if isinstance(value, MappingNode):
            if not isinstance(node.get(key), MappingNode):
                node[key] = MappingNode(value.line)
            _merge(node[key], value)
        else:
            node[key] = value
