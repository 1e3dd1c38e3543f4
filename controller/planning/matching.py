"""Decides which item of the library each manifest means, and the creates, updates and deletes that follow."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from controller.model.changes import describe
from controller.model.desired import Desired, Tool
from controller.model.environment import Environment
from controller.model.errors import some
from controller.model.frozen import frozen
from controller.model.intended import in_sync, intended
from controller.model.observed import RemoteAgent, RemoteTool
from controller.model.plan import Delete, Write, action_key
from controller.model.public import Advice
from controller.model.tool_shape import ToolShape
from controller.model.values import Definition, same
from controller.planning.library import Library, all_references


@frozen()
class Match:
    tool: Tool
    candidates: tuple[RemoteTool, ...] = ()  # the remote tools of its name, oldest first
    winner: RemoteTool | None = None
    blocked: str | None = None
    by_use: bool = False  # the winner is the only twin that an agent references
    replaces: tuple[RemoteTool, ...] = ()  # the tools of its old names, where a rename is a create and a delete
    staged: bool = False  # it is one because of a prompt, and the last of `replaces` hands its fields over
    former: tuple[RemoteTool, ...] = ()  # all tools of its old names, oldest first, where a rename could be staged

    @property
    def others(self) -> tuple[RemoteTool, ...]:
        """The winner's twins."""
        return tuple(remote for remote in self.candidates if remote is not self.winner)

    @cached_property
    def write(self) -> Write | None:
        """The create or update that the manifest needs, if any."""
        tool, remote = self.tool, self.winner
        if self.blocked:
            remote_id = remote.id if remote else tool.id
            return Write(tool.kind, tool.name, "update", remote_id, declared=tool, remote=remote).block(self.blocked)
        old = self.replaces[-1] if self.staged and remote is None else None
        definition = intended(tool, remote or old)
        before, after = tool.canonical(remote.definition) if remote else {}, tool.canonical(definition)
        if tool.tool_type.agree(before, after):
            return None
        write = Write(tool.kind, tool.name, "create", changes=describe(tool.tool_type, before, after), declared=tool)
        if old:
            return replace(write, definition=tool.tool_type.merged(definition, old.definition), takes_over=old)
        if remote is None:
            return replace(write, definition=definition, replaces=self.replaces)
        merged = tool.tool_type.merged(definition, remote.definition)
        return replace(write, verb="update", remote_id=remote.id, remote=remote, definition=merged)


@frozen()
class Matching:
    """The manifests of one kind, each paired with its remote items. It is worked out before any agent is read."""

    desired: Desired
    environment: Environment
    library: Library
    matches: Sequence[Match]
    kind: str = "tool"

    @cached_property
    def external_ids(self) -> frozenset[str]:
        """The remote tools that an external manifest pins or names."""
        library = self.library
        found = ((*library.meant_by(each), *library.named(each.name)) for each in self.desired.externals)
        return frozenset(remote.id for tools in found for remote in tools)

    def is_theirs(self, remote: RemoteTool) -> bool:
        """Tell whether a tool is another team's, and so may be neither written nor deleted."""
        return self.kind == "tool" and (remote.id in self.external_ids or not self.environment.owns(remote.name))

    def guarded(self, match: Match) -> Match:
        """Block a match that leads to another team's tool, as a pinned id can under any name."""
        reached = (match.winner, *match.former, *match.replaces)
        remote = next((each for each in reached if each and self.is_theirs(each)), None)
        if remote is None or match.blocked:
            return match
        why = "is declared as external" if remote.id in self.external_ids else "is outside 'owns'"
        reason = f"it would take over '{remote.name}' ({remote.id}), which {why}; correct the manifests or 'owns'"
        return replace(match, blocked=reason, former=(), replaces=())

    @property
    def updates(self) -> list[Write]:
        return [match.write for match in self.matches if match.winner and match.write]

    @property
    def takes_a_tool_away(self) -> bool:
        """Whether a tool is to be deleted, replaced or told from its twin."""
        return any(match.others or match.former for match in self.matches) or any(self.deletes(self.matches))

    def told_apart(self, agents: Iterable[RemoteAgent]) -> Sequence[Match]:
        """Return the matches with each choice between twins made by which of them the agents use."""
        if not any(match.others for match in self.matches):
            return self.matches
        targets = {reference.target for agent in agents for reference in all_references(agent)}
        used = {remote.id for target in targets if (remote := self.library.with_id(target))}
        return [
            self.guarded(replace(_match(match.tool, match.candidates, self.library, used), former=match.former))
            if match.others
            else match
            for match in self.matches
        ]

    def deletes(self, matches: Sequence[Match]) -> Iterator[Delete]:
        if "delete" not in self.environment.platform.kinds[self.kind].verbs:
            return
        library, environment = self.library, self.environment
        skipped = (item for item in self.desired.skipped if isinstance(item, Tool))
        spared = {match.winner.id for match in matches if match.winner}
        spared |= {twin.id for match in matches if match.blocked for twin in match.others}
        spared |= {remote.id for tool in skipped for remote in library.named(tool.name)}
        copies = {twin.id: match for match in matches for twin in match.others if _is_copy(twin, match)}
        successors = {old.id: match for match in matches for old in match.replaces}
        for remote in library.tools:
            if remote.id in spared or self.is_theirs(remote):
                continue
            if remote.id in copies:
                yield _delete_of_copy(remote, copies[remote.id])
            elif remote.id in successors:
                yield _delete_of_renamed(remote, successors[remote.id])
            elif (
                self.kind == "tool"
                and environment.prunes(remote.name)
                and remote.type in environment.platform.tool_types
            ):
                yield Delete("tool", remote.name, "delete", remote.id, remote=remote)

    def leftovers(self, matches: Sequence[Match], deleted: Collection[str | None]) -> Iterator[Advice]:
        """Yield a warning for each tool that stays although it has the name, or an old name, of a declared one."""
        winners = {match.winner.id for match in matches if match.winner}
        for match in matches:
            name = match.tool.name
            left = [twin.id for twin in match.others if twin.id not in deleted]
            if left and match.winner and not match.blocked:
                message = f"'{name}' is {match.winner.id}; {some(left)} shares the name, differs, and stays"
                yield Advice("duplicate-name", message, tools=(name,))
            if not (match.winner and match.winner.name == name):
                continue
            for old in match.tool.renamed_from:
                if any(each.id not in deleted and each.id not in winners for each in self.library.named(old)):
                    message = f"'{old}' is not the {match.tool.kind} that became '{name}', so it stays"
                    yield Advice("old-name-reused", f"{message}; remove the name from 'renamedFrom'", tools=(name,))


def match_tools(
    desired: Desired, remote_tools: Iterable[RemoteTool], environment: Environment, kind: str = "tool"
) -> Matching:
    library, in_place = Library(remote_tools), environment.platform.renames_in_place
    declared = desired.tools if kind == "tool" else [item for item in desired.items if item.kind == kind]
    taken = {remote.id for tool in declared if tool.id and (remote := library.with_id(tool.id))}
    matches = []
    seen: set[str] = set()
    has_prompts = kind == "tool" and any(agent.prompts or agent.settings for agent in desired.agents)
    for tool in declared:
        # Of several pinned manifests with one name, the first takes the twins.
        candidates = [] if tool.id and tool.name in seen else library.named(tool.name)
        seen.add(tool.name)
        former = [remote for old in tool.renamed_from for remote in library.named(old)]
        if not candidates and not tool.id and in_place:
            candidates = former
        candidates = [remote for remote in candidates if remote.id not in taken]
        taken.update(remote.id for remote in candidates)
        match = _match(tool, tuple(candidates), library, ())
        if former and not in_place:
            match = replace(match, replaces=tuple(old for old in former if _was_renamed(old, match)))
        elif former and has_prompts:
            match = replace(match, former=tuple(Library(former).tools))
        matches.append(match)
    matching = Matching(desired, environment, library, (), kind)
    return replace(matching, matches=list(map(matching.guarded, matches)))


def _match(tool: Tool, candidates: tuple[RemoteTool, ...], library: Library, used: Collection[str]) -> Match:
    if not tool.id and not candidates:
        return Match(tool)
    winner = library.with_id(tool.id) if tool.id else _choose(tool, candidates, used)
    if winner is None and tool.id:
        return Match(tool, candidates, None, f"its pinned id {tool.id} is not in the library; correct or remove 'id'")
    if winner is None:
        ids = some([remote.id for remote in candidates], 10)
        reason = (
            f"{len(candidates)} different {tool.kind}s could be it ({ids}); pin one with 'id', or delete the others"
        )
        return Match(tool, candidates, None, reason)
    by_use = winner.id in used and not any(twin.id in used for twin in candidates if twin is not winner)
    if winner.type != tool.type:
        cause = f"the platform's {tool.kind} is of type {winner.type}, and a type cannot change"
        return Match(tool, candidates, winner, f"{cause}; give this one a new name", by_use)
    return Match(tool, candidates, winner, by_use=by_use)


def _choose(tool: Tool, candidates: Sequence[RemoteTool], used: Collection[str]) -> RemoteTool | None:
    if len(candidates) == 1:
        return candidates[0]
    in_use = [remote for remote in candidates if remote.id in used]
    if len(in_use) == 1:
        return in_use[0]
    all_equal = all(_alike(tool.tool_type, candidates[0].definition, remote.definition) for remote in candidates)
    return next((remote for remote in candidates if in_sync(tool, remote)), candidates[0] if all_equal else None)


def _alike(tool_type: ToolShape, left: Definition, right: Definition) -> bool:
    """Tell whether two definitions are equal, also in the fields that toolsync does not know."""
    paths = {*tool_type.unknown_fields(left), *tool_type.unknown_fields(right)}
    return tool_type.agree(tool_type.canonical(left, paths), tool_type.canonical(right, paths))


def same_extras(left: RemoteTool, right: RemoteTool) -> bool:
    """Tell whether the platform stores the same beside two definitions, such as mock answers or a file's comments."""
    # A file spells its tool's name, which is no difference.
    names = re.compile(rf"\b(?:{re.escape(left.name)}|{re.escape(right.name)})\b")
    texts = {names.sub("", tool.text) for tool in (left, right)}
    return len(texts) == 1 and same(left.stored_with, right.stored_with)


def are_copies(left: RemoteTool, right: RemoteTool) -> bool:
    """Tell whether two tools are equal in all that the platform stores of them, their names aside."""
    renamed = {**left.definition, "name": right.name}
    return _alike(right.tool_type, renamed, right.definition) and same_extras(left, right)


def _is_copy(twin: RemoteTool, match: Match) -> bool:
    """Tell whether a twin equals the winner, either as it is now or as this plan leaves it."""
    # Behind equal masks there may be different values.
    if match.winner is None or match.blocked or twin.tool_type.masked_fields(twin.definition):
        return False
    if not same_extras(twin, match.winner):
        return False
    forms = (match.winner.definition, match.write.definition if match.write else None)
    return any(form and _alike(match.tool.tool_type, twin.definition, form) for form in forms)


def _delete_of_copy(twin: RemoteTool, match: Match) -> Delete:
    winner = match.winner
    assert winner
    # A twin of what the winner is to become is no copy until that update has landed.
    is_copy_now = _alike(match.tool.tool_type, twin.definition, winner.definition)
    needs = () if is_copy_now else (action_key(winner.kind, winner.name, winner.id),)
    return Delete(twin.kind, twin.name, "delete", twin.id, needs=needs, remote=twin, copy_of=winner.id)


def _delete_of_renamed(old: RemoteTool, match: Match) -> Delete:
    name = match.tool.name
    needs = (action_key(old.kind, name),)
    return Delete(
        old.kind, old.name, "delete", old.id, needs=needs, remote=old, successor=name if match.staged else None
    )


def _was_renamed(old: RemoteTool, match: Match) -> bool:
    """Tell whether a tool with an old name is the one that is renamed, rather than one that someone made since."""
    tool, new = match.tool, match.winner
    if old.type != tool.type or match.blocked:
        return False
    if new is None or old.replaced_by in (tool.name, *tool.renamed_from):
        return True
    # If the new tool has no mark either, the platform may not keep marks. An exact copy can still go without loss.
    return not new.is_replacement and are_copies(old, new)
