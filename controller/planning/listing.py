"""Lists every tool that an environment declares or its platform holds, with its state and its users."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from controller.model.desired import Desired, Tool
from controller.model.environment import Environment
from controller.model.plan import Delete, Plan, Write
from controller.model.views import ListedTool, State
from controller.planning.library import Library, all_references, live_references
from controller.planning.matching import match_tools
from controller.planning.planner import final_matches


def listed_tools(desired: Desired, environment: Environment, plan: Plan) -> list[ListedTool]:
    """Return the tools by name. The plan must have been made with every agent read."""
    library = Library(plan.observed.tools)
    live: dict[str | None, dict[str, str]] = defaultdict(dict)
    other: dict[str | None, set[tuple[str, str]]] = defaultdict(set)
    for agent in plan.observed.agents.values():
        for reference in live_references(agent):
            for tool in library.resolve(reference.target):
                if not agent.row.archived:
                    live[tool.id][agent.row.id] = agent.row.name
        for reference in all_references(agent):
            for tool in library.resolve(reference.target):
                if agent.row.id not in live[tool.id]:
                    other[tool.id].add((agent.row.name, "an archived agent" if agent.row.archived else reference.place))
    rows = sorted(_rows(desired, environment, plan, library), key=lambda row: (row.name, row.state == "duplicate"))
    return [
        replace(row, agents=tuple(sorted(live[row.id].values())), other_uses=tuple(sorted(other[row.id])))
        for row in rows
    ]


def _rows(desired: Desired, environment: Environment, plan: Plan, library: Library) -> Iterator[ListedTool]:
    matching = match_tools(desired, library.tools, environment)
    matches = final_matches(matching, plan.observed, plan.manifests)
    actions = [each for each in plan.actions if isinstance(each, Write | Delete) and each.kind == "tool"]
    yield from map(_pending, actions)
    listed = {action.remote_id for action in actions}
    for match in matches:
        if match.winner and match.winner.id not in listed:
            listed.add(match.winner.id)
            yield ListedTool(match.tool.name, match.tool.type, "in-sync", match.winner.id)
    for external in desired.externals:
        if not library.meant_by(external):
            yield ListedTool(external.name, "", "external", detail="missing from the platform")
    skipped = [each for each in desired.skipped if isinstance(each, Tool)]
    yield from (ListedTool(tool.name, tool.type, "skipped") for tool in skipped if not library.named(tool.name))
    states: dict[str, State] = {remote.id: "skipped" for tool in skipped for remote in library.named(tool.name)}
    states.update((twin.id, "duplicate") for match in matches for twin in match.others)
    states.update((each, "external") for each in matching.external_ids)
    for remote in library.tools:
        if remote.id not in listed:
            yield ListedTool(remote.name, remote.type, states.get(remote.id, "unmanaged"), remote.id)


def _pending(action: Write | Delete) -> ListedTool:
    tool = action.declared if isinstance(action, Write) else action.remote
    row = ListedTool(action.name, tool.type, action.verb, action.remote_id, detail=action.reason)
    if isinstance(action, Delete) and action.copy_of:
        return replace(row, state="duplicate", detail=action.reason or "an exact copy, which an apply deletes")
    if action.status == "blocked":
        return replace(row, state="blocked")
    if isinstance(action, Write) and action.previous and action.previous.name != action.name:
        return replace(row, detail=f"still named {action.previous.name} on the platform")
    return row
