"""Gathers the same change to many tools into one entry, so that a reader checks it once."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from controller.model.public import PublicAction, PublicChange

_LEAST_TOOLS = 3


@dataclass(frozen=True)
class Entry:
    """One action as a report shows it, or the changes that several tools share."""

    action: PublicAction  # with only the changes that this entry shows
    tools: tuple[str, ...] = ()  # those that share the changes
    partial: bool = False  # the tool's other changes are in a shared entry above


def entries(actions: Sequence[PublicAction]) -> list[Entry]:
    """Return the entries in the plan's order. A shared one stands before the first of its tools."""
    holders: dict[Hashable, list[int]] = defaultdict(list)
    for index, action in enumerate(actions):
        # A tool that is blocked or has failed keeps its changes next to the reason.
        if (action.kind, action.action) == ("tool", "update") and not action.reason:
            for change in action.changes:
                holders[_identity(action, change)].append(index)
    shared = {key: tuple(indexes) for key, indexes in holders.items() if len(indexes) >= _LEAST_TOOLS}
    result = []
    for index, action in enumerate(actions):
        own = []
        begun: dict[tuple[int, ...], list[PublicChange]] = defaultdict(list)
        for change in action.changes:
            indexes = shared.get(_identity(action, change))
            if indexes is None:
                own.append(change)
            elif indexes[0] == index:
                begun[indexes].append(change)
        result += [_shared([actions[each] for each in indexes], changes) for indexes, changes in begun.items()]
        if len(own) == len(action.changes):
            result.append(Entry(action))
        elif own:
            result.append(Entry(replace(action, changes=tuple(own)), partial=True))
    return result


def _identity(action: PublicAction, change: PublicChange) -> Hashable:
    values = repr((change.before, change.after))
    return action.kind, action.action, action.status, action.reason, change.path, values, change.origin, change.variant


def _shared(actions: Sequence[PublicAction], changes: Sequence[PublicChange]) -> Entry:
    agents = tuple(sorted({name for action in actions for name in action.agents}))
    origin = next((change.origin for change in changes if change.origin == "console"), changes[0].origin)
    action = replace(actions[0], changes=tuple(changes), agents=agents, origin=origin)
    return Entry(action, tuple(each.name for each in actions))
