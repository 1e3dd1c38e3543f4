"""Carries values over from an inline tool to the library tool that replaces it, and shows what else would differ."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from controller.model.changes import describe
from controller.model.desired import MAIN_LIST, Agent, Desired
from controller.model.errors import some
from controller.model.intended import intended
from controller.model.observed import RemoteAgent, RemoteTool
from controller.model.plan import Publish, Swap, Write
from controller.planning.agents import edited, inline_path, replaced_inline
from controller.planning.guards import unsafe_to_carry
from controller.planning.routes import Toolbox


def inline_sources(
    desired: Desired, manifests: Mapping[str, Agent], agents: Mapping[str, RemoteAgent]
) -> dict[str, list[RemoteTool]]:
    """Return the inline tools that the manifests replace, by name."""
    sources, names = defaultdict(list), desired.pinned_names
    for agent_id, manifest in manifests.items():
        if head := agents[agent_id].head:
            for tool in (tool for tools in replaced_inline(manifest, head, names).values() for tool in tools):
                sources[tool.name].append(tool)
    return sources


def with_inline_values(write: Write, sources: Mapping[str, Sequence[RemoteTool]]) -> Write:
    """Give a create the values that its manifest ignores, from the inline tools that it replaces."""
    tool, tool_type = write.declared, write.tool_type
    if not (tool.ignore and write.verb == "create" and write.definition):
        return write
    offers = []
    for source in sources.get(tool.name, ()):
        held = tuple(each for each in tool.ignore if tool_type.has_value(source.definition, *each.partition(".")[::2]))
        if held and source.type == tool.type:
            offers.append(intended(replace(tool, ignore=held), source))
            if reason := unsafe_to_carry(tool, source, offers[-1]):
                return write.block(reason)
    if not offers:
        return write
    first, *others = map(tool.canonical, offers)
    if not all(tool_type.agree(first, other) for other in others):
        return write.block(
            f"the inline tools that it replaces differ in {some(tool.ignore, 20)}, which 'ignore' would take from "
            "them; make them equal in the console, or set 'replaceInline' only on agents that agree"
        )
    return replace(write, definition=offers[0], changes=describe(tool_type, {}, first))


def swaps(publish: Publish, later: Toolbox) -> Iterator[Swap]:
    """Yield how each library tool differs from the inline one whose calls it takes over."""
    lists = edited(publish.head.tool_refs, publish.edits, {})
    for name, removed in publish.inline.items():
        references = (*lists.get(MAIN_LIST, ()), *lists.get(name, ()))
        successors = {each.tool.name: each.tool for reference in references for each in later.resolve(reference)}
        for old in removed:
            if new := successors.get(old.name):
                shape = old.tool_type
                unknown = {*shape.unknown_fields(old.definition), *shape.unknown_fields(new.definition)}
                forms = (shape.canonical(tool.definition, unknown) for tool in (old, new))
                yield Swap((*inline_path(name), old.name), shape, describe(shape, *forms))
