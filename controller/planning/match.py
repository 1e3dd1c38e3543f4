"""Decides which remote tool each manifest is."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from controller.model.config import Platform
from controller.model.desired import Tool
from controller.model.observed import RemoteAgent, RemoteTool
from controller.model.wording import some
from controller.planning.compare import canonical, same
from controller.planning.library import Library, all_references
from controller.planning.merge import in_sync


@dataclass(frozen=True, slots=True)
class Match:
    tool: Tool
    winner: RemoteTool | None = None
    others: tuple[RemoteTool, ...] = ()  # its twins
    blocked: str | None = None
    by_use: bool = False  # the winner is the only twin that an agent references


def match_tools(
    tools: Collection[Tool], library: Library, agents: Iterable[RemoteAgent], platform: Platform
) -> list[Match]:
    targets = {reference.target for agent in agents for reference in all_references(agent)}
    referenced = {remote.id for target in targets if (remote := library.with_id(target))}
    taken = {remote.id for tool in tools if tool.id and (remote := library.with_id(tool.id))}
    matches = []
    seen: set[str] = set()
    for tool in tools:
        # Of several pinned manifests with one name, the first takes the twins.
        candidates = [] if tool.id and tool.name in seen else library.named(tool.name)
        seen.add(tool.name)
        if not candidates and not tool.id and platform.renames_in_place:
            candidates = [remote for old in tool.renamed_from for remote in library.named(old)]
        candidates = [remote for remote in candidates if remote.id not in taken]
        taken.update(remote.id for remote in candidates)
        matches.append(_match(tool, candidates, library, referenced))
    return matches


def _match(tool: Tool, candidates: list[RemoteTool], library: Library, referenced: set[str]) -> Match:
    if not tool.id and not candidates:
        return Match(tool)
    winner = library.with_id(tool.id) if tool.id else _choose(tool, candidates, referenced)
    others = tuple(remote for remote in candidates if remote is not winner)
    if winner is None and tool.id:
        return Match(tool, None, others, f"its pinned id {tool.id} is not in the library; correct or remove 'id'")
    if winner is None:
        ids = some([remote.id for remote in candidates], 10)
        reason = f"{len(candidates)} different tools could be it ({ids}); pin one with 'id', or delete the others"
        return Match(tool, None, others, reason)
    by_use = winner.id in referenced and not any(twin.id in referenced for twin in others)
    if winner.type != tool.type:
        reason = f"the platform's tool is of type {winner.type}, and a type cannot change; give this one a new name"
        return Match(tool, winner, others, reason, by_use)
    return Match(tool, winner, others, by_use=by_use)


def _choose(tool: Tool, candidates: list[RemoteTool], referenced: set[str]) -> RemoteTool | None:
    if len(candidates) == 1:
        return candidates[0]
    in_use = [remote for remote in candidates if remote.id in referenced]
    if len(in_use) == 1:
        return in_use[0]
    oldest = canonical(candidates[0].definition, tool.extra)
    all_equal = all(same(oldest, canonical(remote.definition, tool.extra)) for remote in candidates)
    return next((remote for remote in candidates if in_sync(tool, remote)), candidates[0] if all_equal else None)
