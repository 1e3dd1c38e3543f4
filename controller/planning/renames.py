"""Finds the tools that may have been renamed in the console. A tool's identity is its name, so only signs remain."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from controller.model.desired import Agent, Tool
from controller.model.frozen import frozen
from controller.model.intended import differing_fields
from controller.model.observed import Observed, RemoteTool
from controller.model.patterns import selects
from controller.planning.advice import traits
from controller.planning.agents import Roster
from controller.planning.library import Library

# A trait that more tools than this share, such as the one URL of a GraphQL API, is no sign.
_MOST_ALIKE = 5


@frozen()
class Rename:
    candidates: tuple[RemoteTool, ...]
    certain: bool  # there is one candidate, and it differs from this manifest alone in nothing but its name


def console_renames(
    missing: Sequence[Tool], undeclared: Sequence[RemoteTool], agents: Sequence[Agent], observed: Observed
) -> dict[str, Rename]:
    """Return, by name, what each declared tool that the platform lacks may have become."""
    if not (missing and undeclared):
        return {}
    by_trait = defaultdict(list)
    for remote in undeclared:
        for trait in traits(remote.tool_type, remote.definition):
            by_trait[trait].append(remote)
    alike, equal = {}, {}
    for tool in missing:
        groups = (by_trait[trait] for trait in traits(tool.tool_type, tool.definition))
        alike[tool.name] = list(
            {each.id: each for group in groups if len(group) <= _MOST_ALIKE for each in group}.values()
        )
        equal[tool.name] = [each for each in alike[tool.name] if differing_fields(tool, each) == ["name"]]
    claims = Counter(each.id for found in equal.values() for each in found)
    renames = {
        name: Rename(tuple(found), certain=len(found) == 1 and claims[found[0].id] == 1)
        for name, found in equal.items()
        if found
    }
    swaps = list(_swaps(Library(each for each in undeclared if each.id not in claims), agents, observed))
    for tool in missing:
        found = [each for each in alike[tool.name] if each.id not in claims]
        found = found or [each for listed, gained in swaps if tool.name in listed for each in gained]
        if tool.name not in renames and (fitting := {each.id: each for each in found if each.type == tool.type}):
            renames[tool.name] = Rename(tuple(fitting.values()), certain=False)
    return renames


def _swaps(
    undeclared: Library, agents: Sequence[Agent], observed: Observed
) -> Iterator[tuple[set[str], list[RemoteTool]]]:
    """Yield the names in each list of an agent's manifest, with the undeclared tools that the live list has instead."""
    for agent_id, agent in Roster(agents, observed.agent_rows).manifests.items():
        if head := observed.agents[agent_id].head:
            for key, names in agent.tool_refs.items():
                held = (tool for each in head.tool_refs.get(key, ()) for tool in undeclared.resolve(each))
                unkept = (each for each in held if not selects(agent.keep, each.name, exact=each.id))
                yield set(names), [each for each in unkept if each.name not in names]
