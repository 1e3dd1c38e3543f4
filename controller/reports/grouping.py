"""Gathers the same change to many tools or agents into one entry, so that a reader checks it once."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import lru_cache

from controller.model.frozen import frozen
from controller.model.public import PublicAction, PublicChange
from controller.reports.diffs import line_changes, reference_moves

_LEAST_SHARING = 3
_GROUPED = {("tool", "update"), ("agent", "update"), ("agent", "create")}


@frozen()
class Entry:
    """One action as a report shows it, or the changes that several share."""

    action: PublicAction  # with only the changes that this entry shows
    names: tuple[str, ...] = ()  # of those that share the changes
    partial: bool = False  # its other changes are in a shared entry above


def entries(actions: Sequence[PublicAction]) -> list[Entry]:
    """Return the entries in the plan's order. A shared one stands before the first of those that share it."""
    holders: dict[Hashable, list[int]] = defaultdict(list)
    identities = [[_identity(action, change) for change in action.changes] for action in actions]
    for index, action in enumerate(actions):
        # An action that is blocked or has failed keeps its changes next to the reason.
        if (action.kind, action.action) in _GROUPED and not action.reason:
            for identity in identities[index]:
                holders[identity].append(index)
    shared = {key: tuple(indexes) for key, indexes in holders.items() if len(indexes) >= _LEAST_SHARING}
    result = []
    for index, action in enumerate(actions):
        own = []
        begun: dict[tuple[int, ...], list[PublicChange]] = defaultdict(list)
        for change, identity in zip(action.changes, identities[index], strict=True):
            indexes = shared.get(identity)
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
    sides = (change.before, change.after)
    if change.form == "names":
        values = repr(reference_moves(change))
    elif change.form != "value" and all(isinstance(side, str) for side in sides):
        values = _changed_lines(*sides)
    else:
        values = repr(sides)
    return action.kind, action.action, action.status, action.reason, change.path, values, change.origin, change.variant


@lru_cache(maxsize=16)  # Many agents often share one prompt.
def _changed_lines(before: str, after: str) -> str:
    """Leave out the lines around a change, in which agents from one template differ."""
    old, new = ("\n".join(side.strip().splitlines()) for side in (before, after))
    return repr([row for row in line_changes(old, new) if row[0] != " "])


def _shared(actions: Sequence[PublicAction], changes: Sequence[PublicChange]) -> Entry:
    agents = tuple(sorted({name for action in actions for name in action.agents}))
    origin = next((change.origin for change in changes if change.origin == "console"), changes[0].origin)
    action = replace(actions[0], changes=tuple(changes), agents=agents, origin=origin)
    return Entry(action, tuple(each.name for each in actions))
