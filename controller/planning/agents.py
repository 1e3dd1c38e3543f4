"""The actions that rewrite agents' references."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from controller.model.desired import MAIN_LIST, Agent, External, playbook_list, prompt_path, same_prompt
from controller.model.errors import did_you_mean, some
from controller.model.observed import AgentRow, Draft, Head, ReferenceLists, RemoteAgent, RemoteTool
from controller.model.patterns import selects
from controller.model.plan import Action, Attachment, Change, ListEdit, action_key
from controller.planning.library import Library
from controller.planning.tools import Match

INLINE_TOOLS = "inlineTools"


def candidate_rows(agents: Sequence[Agent], rows: Iterable[AgentRow]) -> list[list[AgentRow]]:
    """Return, for each manifest, the remote agents that it could mean."""
    by_id = {row.id: row for row in rows if not row.archived}
    by_name = defaultdict(list)
    for row in by_id.values():
        by_name[row.name].append(row)
    return [
        ([by_id[agent.id]] if agent.id in by_id else []) if agent.id else by_name.get(agent.label, [])
        for agent in agents
    ]


def manifests_by_id(agents: Sequence[Agent], rows: Iterable[AgentRow]) -> dict[str, Agent]:
    """Return the manifests that mean exactly one remote agent, by that agent's id."""
    pairs = zip(agents, candidate_rows(agents, rows), strict=True)
    return {found[0].id: agent for agent, found in pairs if len(found) == 1}


def edited(lists: ReferenceLists, edits: Mapping[str, ListEdit], created: Mapping[str, str]) -> ReferenceLists:
    """Return the lists after the edits. `created` has the ids of new tools by name; others get a placeholder."""
    result = dict(lists)
    for name, edit in edits.items():
        detached = set(edit.detach)
        kept = [reference for reference in lists.get(name, ()) if reference not in detached]
        attached = [each.id or created.get(each.name) or action_key("tool", each.name) for each in edit.attach]
        result[name] = tuple(dict.fromkeys([*kept, *attached]))
    return result


def after_rewrite(agent: RemoteAgent, rewrite: Action | None) -> RemoteAgent:
    if not (rewrite and rewrite.status == "pending" and agent.head):
        return agent
    # Its own leftover draft is overwritten too.
    return replace(agent, head=rewritten(agent.head, rewrite, {}), draft=None)


def rewritten(head: Head, rewrite: Action, created: Mapping[str, str]) -> Head:
    """Return the head as the action leaves it. `created` is as for `edited`."""
    instructions = f"\n{head.prompt}\n"
    for old in sorted((head.prompts.get(path, "") for path in rewrite.prompts), key=len, reverse=True):
        instructions = instructions.replace(f"\n{old}\n", "\n", 1)
    inline_tools = list(head.inline_tools)
    replaceable = dict(head.replaceable)
    for name, removed in rewrite.inline.items():
        replaceable[name] = tuple(tool for tool in replaceable.get(name, ()) if tool not in removed)
        for tool in head.replaceable.get(name, ()):
            if tool in removed:
                inline_tools.remove(tool)
    return replace(
        head,
        lists=edited(head.lists, rewrite.edits, created),
        prompt="\n".join(filter(None, [instructions[1:-1], *rewrite.prompts.values()])),
        prompts={**head.prompts, **rewrite.prompts},
        unshown=head.unshown.difference(rewrite.prompts),
        inline_tools=tuple(inline_tools),
        replaceable=replaceable,
    )


def is_being_published(agent: RemoteAgent) -> bool:
    return bool(agent.draft and agent.draft.publishing)


def same_lists(left: ReferenceLists, right: ReferenceLists) -> bool:
    return all(set(left.get(name, ())) == set(right.get(name, ())) for name in {*left, *right})


def unlike(left: Head, right: Head) -> list[str]:
    """Return the parts that toolsync writes in which two heads differ."""
    paths = sorted({*left.prompts, *right.prompts})
    return [
        *([] if same_lists(left.lists, right.lists) else [MAIN_LIST]),
        *(path for path in paths if not same_prompt(left.prompts.get(path, ""), right.prompts.get(path, ""))),
        *([] if inline_names(left.replaceable) == inline_names(right.replaceable) else [INLINE_TOOLS]),
    ]


def inline_names(tools: Mapping[str, Iterable[RemoteTool]]) -> frozenset[tuple[str, str]]:
    return frozenset((name, tool.name) for name, held in tools.items() for tool in held)


def is_among(path: str, text: str, known: Iterable[tuple[str, str]]) -> bool:
    return any(path == place and same_prompt(text, each) for place, each in known)


def holds_only_ours(draft: Draft, rewrite: Action) -> bool:
    """Tell whether toolsync could have written all of a draft. Its author proves nothing: a person may be that user."""
    planned = rewrite.agent.draft if rewrite.agent else None
    # Another user who puts an old prompt back means to, so only the key's user can have left one behind.
    declared = [*rewrite.prompts.items(), *(planned.committed if planned and draft.own else ())]
    return (
        draft.in_scope
        and draft.removed <= inline_names(rewrite.inline)
        and all(is_among(path, text, declared) for path, text in draft.prompts)
    )


def is_leftover(draft: Draft, rewrite: Action, intent: ReferenceLists) -> bool:
    """Tell whether publishing over this draft ships and destroys nobody else's work."""
    return holds_only_ours(draft, rewrite) and (draft.own or same_lists(draft.lists, intent))


def foreign_draft_reason(draft: Draft) -> str:
    editors = f" by {some(draft.editors)}" if draft.editors else ""
    return f"its live branch has unpublished edits{editors}; publish or discard that draft in the console"


@dataclass
class _Rewrite:
    """One agent's action, as it is being worked out."""

    edits: dict[str, ListEdit] = field(default_factory=dict)
    changes: list[Change] = field(default_factory=list)
    prompts: dict[str, str] = field(default_factory=dict)
    needs: list[str] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)


class AgentPlanner:
    def __init__(
        self,
        matches: Sequence[Match],
        library: Library,
        remote: Mapping[str, RemoteAgent],
        externals: Iterable[External] = (),
    ) -> None:
        self._library = library
        self._externals = {each.name: each for each in externals}
        self._remote = remote
        self._matches: dict[str, list[Match]] = defaultdict(list)
        for match in matches:
            self._matches[match.tool.name].append(match)
        self._declared_name = {match.winner.id: match.tool.name for match in matches if match.winner}

    def actions(self, agents: Sequence[Agent], listed: Sequence[AgentRow]) -> Iterator[Action]:
        pinned = {agent.id for agent in agents}
        for agent, rows in zip(agents, candidate_rows(agents, listed), strict=True):
            obstacle = None
            if not rows:
                obstacle = _missing(agent, listed)
            elif len(rows) > 1:
                obstacle = f"{len(rows)} agents have this name ({some([row.id for row in rows])}); pin one with 'id'"
            elif not agent.id and rows[0].id in pinned:
                obstacle = "another manifest pins this agent by its id; keep one of the two"
            if obstacle:
                yield Action("agent", agent.label, "update").block(obstacle)
                continue
            remote = self._remote[rows[0].id]
            # It is in sync only if every branch that takes calls is.
            branches = (remote, *(replace(remote, head=head) for head in remote.also_live))
            if action := next(filter(None, (self._action(agent, each) for each in branches)), None):
                yield action

    def _action(self, agent: Agent, remote: RemoteAgent) -> Action | None:
        row, head = remote.row, remote.head
        bare = Action(
            "agent", agent.name or row.name, "update", row.id, agent=remote, declared_prompts=tuple(agent.prompts)
        )
        if row.unmanageable:
            return bare.block(row.unmanageable)
        if head is None:
            return bare.block("it has no live revision; publish it once in the console")
        if is_being_published(remote):
            return bare.block("a publish of it is still in its security scan; run again once that has ended")
        rewrite = _Rewrite()
        for name, wanted in agent.lists.items():
            if name in head.lists:
                self._rewrite_list(rewrite, agent, name, head.lists[name], wanted)
            else:
                rewrite.obstacles.append(_missing_playbook(name, head.lists))
        _rewrite_prompts(rewrite, agent, head)
        inline = replaced_inline(agent, head)
        for name, tools in inline.items():
            self._remove_inline(rewrite, name, head.replaceable[name], tools)
        if not rewrite.changes and not rewrite.obstacles:
            return None
        changes, needs = tuple(rewrite.changes), tuple(dict.fromkeys(rewrite.needs))
        action = replace(
            bare, changes=changes, needs=needs, edits=rewrite.edits, prompts=rewrite.prompts, inline=inline
        )
        if remote.obstacle:
            rewrite.obstacles.append(remote.obstacle)
        if remote.draft and not is_leftover(remote.draft, action, edited(head.lists, rewrite.edits, {})):
            rewrite.obstacles.append(foreign_draft_reason(remote.draft))
        return action.block(rewrite.obstacles[0]) if rewrite.obstacles else action

    def _rewrite_list(
        self, rewrite: _Rewrite, agent: Agent, name: str, current: Sequence[str], wanted: Sequence[str]
    ) -> None:
        held = {reference: {tool.id for tool in self._library.resolve(reference)} for reference in current}
        held_ids = set().union(*held.values())
        staying: set[str] = set()
        attach = []
        for tool_name in wanted:
            if external := self._externals.get(tool_name):
                found = self._library.meant_by(external)
                staying.update(tool.id for tool in found)
                if len(found) != 1:
                    rewrite.obstacles.append(_unsettled(external, found))
                elif found[0].id not in held_ids:
                    attach.append(Attachment(tool_name, found[0].id))
                continue
            matches = self._matches[tool_name]
            if not matches:
                rewrite.obstacles.append(f"no tool '{tool_name}' is declared for this environment; declare it")
                continue
            # While it is not settled which remote tool a name means, whichever one is attached stays.
            acceptable = {match.winner.id for match in matches if match.winner}
            acceptable |= {twin.id for match in matches if match.blocked for twin in match.others}
            acceptable |= {match.tool.id for match in matches if match.tool.id}
            staying |= acceptable
            if acceptable & held_ids or acceptable & held.keys():
                continue
            if len(matches) > 1:
                rewrite.obstacles.append(f"{len(matches)} declared tools are named '{tool_name}'; rename all but one")
            winner = matches[0].winner
            attach.append(Attachment(tool_name, winner.id if winner else None))
            rewrite.needs.append(action_key("tool", tool_name, winner.id if winner else matches[0].tool.id))
        wanted_names = set(wanted)
        detach = [
            reference
            for reference, ids in held.items()
            if not (ids & staying or reference in staying or self._is_kept(reference, agent, wanted_names))
        ]
        if attach or detach:
            rewrite.edits[name] = ListEdit(tuple(attach), tuple(detach))
            rewrite.changes.append(self._describe(name, list(held), rewrite.edits[name]))

    def _remove_inline(
        self, rewrite: _Rewrite, name: str, held: Sequence[RemoteTool], removed: Sequence[RemoteTool]
    ) -> None:
        path = (INLINE_TOOLS,) if name == MAIN_LIST else (*name.split(".", 1), INLINE_TOOLS)
        staying = (tool.name for tool in held if tool not in removed)
        rewrite.changes.append(Change(path, sorted(tool.name for tool in held), sorted(staying)))
        # Calls reach the library's tool from this publish on, so it must be as declared by then.
        for match in (match for tool in removed for match in self._matches[tool.name]):
            rewrite.needs.append(
                action_key("tool", match.tool.name, match.winner.id if match.winner else match.tool.id)
            )

    def _is_kept(self, reference: str, agent: Agent, wanted: set[str]) -> bool:
        # A tool that this plan renames counts under its new name, as it will in the next plan.
        names = {self._declared_name.get(tool.id, tool.name) for tool in self._library.resolve(reference)} - wanted
        return selects(agent.keep, *names, exact=reference)

    def _describe(self, name: str, current: Sequence[str], edit: ListEdit) -> Change:
        detached = set(edit.detach)
        labels = {reference: self._name_of(reference) for reference in current}
        after = [label for reference, label in labels.items() if reference not in detached]
        after += [attachment.name for attachment in edit.attach]
        # A move from one twin to another would otherwise read as no change at all.
        remaining = set(after)
        before = [
            f"{label} ({reference})" if reference in detached and label in remaining else label
            for reference, label in labels.items()
        ]
        return Change(tuple(name.split(".", 1)), sorted(before), sorted(after))

    def _name_of(self, reference: str) -> str:
        tools = self._library.resolve(reference)
        return self._declared_name.get(tools[0].id, tools[0].name) if tools else reference


def replaced_inline(agent: Agent, head: Head) -> dict[str, tuple[RemoteTool, ...]]:
    """Return, by list, the inline tools that give way to a reference in that list or in the agent's main one."""
    replaced = {}
    for name, held in head.replaceable.items() if agent.replace_inline else ():
        referenced = {*agent.lists.get(name, ()), *agent.lists.get(MAIN_LIST, ())}
        if tools := tuple(tool for tool in held if tool.name in referenced):
            replaced[name] = tools
    return replaced


def _rewrite_prompts(rewrite: _Rewrite, agent: Agent, head: Head) -> None:
    for path, prompt in agent.prompts.items():
        live = head.prompts.get(path)
        if live is None and path == prompt_path(MAIN_LIST):
            remedy = f"give each prompt under 'playbooks'; {_playbooks(head.lists)}"
            rewrite.obstacles.append(f"it has no main prompt, so {remedy}")
        elif live is None:
            rewrite.obstacles.append(_missing_playbook(path.removesuffix(".prompt"), head.lists))
        elif not same_prompt(live, prompt.text):
            rewrite.prompts[path] = prompt.text
            rewrite.changes.append(Change(tuple(path.split(".")), live, prompt.text))


def _missing(agent: Agent, listed: Sequence[AgentRow]) -> str:
    remedy = "toolsync does not create agents, so create or unarchive it in the console"
    if agent.id:
        return f"no active agent has the id {agent.id}; {remedy}"
    active = (row.name for row in listed if not row.archived)
    return f"no active agent has this name; {did_you_mean(agent.label, active, remedy)}"


def _unsettled(external: External, found: Sequence[RemoteTool]) -> str:
    if found:
        ids = some([tool.id for tool in found], 10)
        return f"{len(found)} tools could be the external tool '{external.name}' ({ids}); pin one with 'id'"
    pinned = f" ({external.id})" if external.id else ""
    remedy = "ask its owners for it, or remove the reference"
    return f"the external tool '{external.name}'{pinned} is not on the platform; {remedy}"


def _missing_playbook(name: str, lists: ReferenceLists) -> str:
    return f"it has no playbook '{name.removeprefix(playbook_list(''))}'; {_playbooks(lists)}"


def _playbooks(lists: ReferenceLists) -> str:
    ids = [each.removeprefix(playbook_list("")) for each in lists if each != MAIN_LIST]
    return f"its playbooks are {some(ids, 10)}" if ids else "it has no playbooks"
