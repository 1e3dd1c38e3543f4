"""The actions that bring the tool library in line."""

from collections.abc import Collection, Iterator, Sequence

from controller.model.config import Environment
from controller.model.desired import Desired, Tool
from controller.model.observed import RemoteTool
from controller.model.plan import Action, Advice, action_key
from controller.model.wording import some
from controller.planning.changes import describe
from controller.planning.compare import canonical, same
from controller.planning.library import Library
from controller.planning.match import Match
from controller.planning.merge import intended, with_unknown_fields


def write_action(match: Match) -> Action | None:
    tool, remote = match.tool, match.winner
    if match.blocked:
        remote_id = remote.id if remote else tool.id
        return Action("tool", tool.name, "update", remote_id, declared=tool, remote=remote).block(match.blocked)
    definition = intended(tool, remote)
    after = canonical(definition, tool.extra)
    if remote is None:
        return Action("tool", tool.name, "create", changes=describe({}, after), declared=tool, definition=definition)
    before = canonical(remote.definition, tool.extra)
    if same(before, after):
        return None
    return Action(
        "tool",
        tool.name,
        "update",
        remote.id,
        changes=describe(before, after),
        declared=tool,
        remote=remote,
        definition=with_unknown_fields(definition, remote.definition),
    )


def delete_actions(
    desired: Desired, matches: Sequence[Match], library: Library, environment: Environment
) -> Iterator[Action]:
    spared = {match.winner.id for match in matches if match.winner}
    spared |= {twin.id for match in matches if match.blocked for twin in match.others}
    spared |= {remote.id for item in desired.skipped if isinstance(item, Tool) for remote in library.named(item.name)}
    copies = {twin.id: _copy_needs(twin, match) for match in matches for twin in match.others if _is_copy(twin, match)}
    # Where a tool cannot be renamed, its old self goes once the new one is there.
    renamed = () if environment.platform.renames_in_place else desired.tools
    successors = {old: action_key("tool", tool.name) for tool in renamed for old in tool.renamed_from}
    for remote in library.tools:
        unwanted = environment.prunes(remote.name) or remote.name in successors
        prunable = unwanted and remote.type in environment.platform.tool_types
        if remote.id not in spared and (prunable or remote.id in copies):
            needs = (successors[remote.name],) if remote.name in successors else copies.get(remote.id, ())
            yield Action(
                "tool", remote.name, "delete", remote.id, needs=needs, remote=remote, duplicate=remote.id in copies
            )


def _copy_needs(twin: RemoteTool, match: Match) -> tuple[str, ...]:
    """A twin of what the winner is to become is no copy until that update has landed."""
    winner, extra = match.winner, match.tool.extra
    if winner is None or same(canonical(twin.definition, extra), canonical(winner.definition, extra)):
        return ()
    return (action_key("tool", winner.name, winner.id),)


def _is_copy(twin: RemoteTool, match: Match) -> bool:
    """Equal to the winner as it is now, or as this plan leaves it."""
    if match.winner is None or match.blocked:
        return False
    extra = match.tool.extra
    forms = (match.winner.definition, intended(match.tool, match.winner))
    return any(same(canonical(twin.definition, extra), canonical(form, extra)) for form in forms)


def twins_left(matches: Sequence[Match], deleted: Collection[str | None]) -> Iterator[Advice]:
    for match in matches:
        left = [twin.id for twin in match.others if twin.id not in deleted]
        if left and match.winner and not match.blocked:
            message = f"'{match.tool.name}' is {match.winner.id}; {some(left)} shares the name, differs, and stays"
            yield Advice("duplicate-name", message)
