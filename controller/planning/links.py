"""Works out which item each link means once a plan is done, and the writes of items that hold links."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from controller.model.changes import describe
from controller.model.desired import Agent, Desired, Tool
from controller.model.kinds import Kind
from controller.model.links import Directory
from controller.model.observed import Observed
from controller.model.plan import Write, action_key
from controller.planning.matching import Match


def directory_of(
    kinds: Mapping[str, Kind],
    desired: Desired,
    observed: Observed,
    matches: Sequence[Match] = (),
    manifests: Mapping[str, Agent] | None = None,
) -> Directory:
    """A declared name means what its manifest does, and any other what has that name on the platform."""
    declared = defaultdict(list)
    for match in matches:
        item = match.tool
        item_id = match.winner.id if match.winner else action_key(item.kind, item.name, item.id)
        declared[item.kind, item.name].append(item_id)
    for agent_id, manifest in (manifests or {}).items():
        if manifest.name:
            declared["agent", manifest.name].append(agent_id)
    declared |= {("tool", each.name): [each.id] for each in desired.externals if each.id}
    taken = {(kind, each) for (kind, _), ids in declared.items() for each in ids}
    live = [(kind, item.name, item.id) for kind, items in observed.library.items() for item in items]
    live += [("agent", row.name, row.id) for row in observed.agent_rows if not row.archived]
    others = defaultdict(list)
    for kind, name, item_id in live:
        if (kind, item_id) not in taken:
            others[kind, name].append(item_id)
    for name in (each.stored_name + suffix for each in desired.secrets for suffix in each.needed):
        others.setdefault(("secret", name), [action_key("secret", name)])
    # An old name follows its tool, unless something still has that name.
    former = {(m.tool.kind, old): declared[m.tool.kind, m.tool.name] for m in matches for old in m.tool.renamed_from}
    return Directory({**former, **others, **declared}, {name: kind.id_key for name, kind in kinds.items()})


def with_bodies(item: Tool, turn: Callable[[Any], Any]) -> Tool:
    """Return an item with its links turned, in both of the places that hold its body."""
    return replace(item, definition=turn(item.definition), extra=turn(dict(item.extra)))


def linked_write(match: Match, directory: Directory) -> Write | None:
    """Return the write that an item with links needs, if any."""
    item = match.tool
    linked = with_bodies(item, directory.with_ids)
    write = replace(match, tool=linked, blocked=match.blocked or directory.obstacle(item.definition)).write
    if write is None:
        return None
    names = directory.with_names
    changes = write.changes
    if changes:
        before = linked.canonical(write.remote.definition) if write.remote else {}
        after = linked.canonical(write.definition)
        # A move to another item of the same name shows only in the ids.
        changes = describe(item.tool_type, names(before), names(after)) or changes
    return replace(write, changes=changes, directory=directory).after(directory.creates(item.definition))
