"""Decides which remote agent each manifest means, and the revision that it needs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from controller.model.desired import MAIN_LIST, Agent, External, playbook_list, prompt_path, same_prompt
from controller.model.errors import did_you_mean, some
from controller.model.links import Directory, links_in, texts_in, with_created
from controller.model.mentions import names_tool
from controller.model.observed import (
    INLINE_TOOLS,
    AgentRow,
    Draft,
    Head,
    ReferenceLists,
    RemoteAgent,
    RemoteTool,
    inline_names,
    same_lists,
)
from controller.model.patterns import selects
from controller.model.plan import Action, Attachment, Change, ListEdit, OwnedSettings, Publish, action_key, among
from controller.model.settings import SettingsShape, overlap
from controller.model.values import Definition, FieldPath, differing_paths
from controller.planning.library import Library
from controller.planning.matching import Match


class Roster:
    """Pairs agents' manifests with the platform's agents."""

    def __init__(self, agents: Sequence[Agent], rows: Iterable[AgentRow]) -> None:
        self.manifests: dict[str, Agent] = {}
        """The manifests that mean exactly one agent, by that agent's id."""
        self.unmatched: list[tuple[Agent, str]] = []
        """The others, each with the reason."""
        self.missing: list[Agent] = []
        """Those of the others that pin no id, and whose name no active agent has."""
        self.candidates: list[list[AgentRow]] = []
        """For each manifest in turn, the agents that it could mean."""
        self._active = {row.id: row for row in rows if not row.archived}
        by_name = defaultdict(list)
        for row in self._active.values():
            by_name[row.name].append(row)
        pinned = {agent.id for agent in agents}
        for agent in agents:
            found = [self._active[agent.id]] if agent.id in self._active else [] if agent.id else by_name[agent.label]
            self.candidates.append(found)
            if reason := self._obstacle(agent, found, pinned):
                self.unmatched.append((agent, reason))
                self.missing += [] if found or agent.id else [agent]
            else:
                self.manifests[found[0].id] = agent

    @property
    def rows(self) -> list[AgentRow]:
        return [self._active[each] for each in self.manifests]

    def _obstacle(self, agent: Agent, found: Sequence[AgentRow], pinned: set[str | None]) -> str | None:
        if not found and agent.id:
            return f"no active agent has the id {agent.id}; correct or remove 'id', or unarchive it in the console"
        if not found:
            remedy = "create or unarchive it in the console, or set 'createAgents: true'"
            names = (row.name for row in self._active.values())
            return f"no active agent has this name; {did_you_mean(agent.label, names, remedy)}"
        if len(found) > 1:
            return f"{len(found)} agents have this name ({some([row.id for row in found])}); pin one with 'id'"
        if not agent.id and found[0].id in pinned:
            return "another manifest pins this agent by its id; keep one of the two"
        return None


def bare_agent(name: str) -> RemoteAgent:
    """Return what a create starts from."""
    head = Head("", {MAIN_LIST: ()}, prompts={prompt_path(MAIN_LIST): ""})
    return RemoteAgent(AgentRow(action_key("agent", name), name), head)


def edited(lists: ReferenceLists, edits: Mapping[str, ListEdit], created: Mapping[str, str]) -> ReferenceLists:
    """Return the lists after the edits. A new tool has its id in `created`, or else the key of its create for one."""
    result = dict(lists)
    for name, edit in edits.items():
        detached = set(edit.detach)
        kept = [reference for reference in lists.get(name, ()) if reference not in detached]
        attached = [each.id or created.get(each.key, each.key) for each in edit.attach]
        result[name] = tuple(dict.fromkeys([*kept, *attached]))
    return result


def rewritten(head: Head, publish: Publish, created: Mapping[str, str]) -> Head:
    """Return the head as a write leaves it. `created` has the id of each new item, by the key of its create."""
    replaceable = {
        name: tuple(tool for tool in held if tool not in publish.inline.get(name, ()))
        for name, held in head.replaceable.items()
    }
    if owned := publish.settings:
        settings, differences = owned.shape.overlaid(with_created(owned.declared, created), head.settings)
        head = owned.shape.outlined(replace(head, settings=settings)) if differences else head
    return replace(
        head,
        tool_refs=edited(head.tool_refs, publish.edits, created),
        prompts={**head.prompts, **publish.prompts},
        unshown=head.unshown.difference(publish.prompts),
        replaceable=replaceable,
    )


def after_publish(agent: RemoteAgent, publish: Publish | None) -> RemoteAgent:
    if not (publish and publish.status == "pending"):
        return agent
    # Its own leftover draft is overwritten too.
    return replace(agent, head=rewritten(publish.head, publish, {}), draft=None)


def is_among(path: str, text: str, known: Iterable[tuple[str, str]]) -> bool:
    return any(path == place and same_prompt(text, each) for place, each in known)


def holds_only_ours(draft: Draft, publish: Publish) -> bool:
    """Tell whether toolsync could have written all of a draft. Its author proves nothing: a person may be that user."""
    planned = publish.agent.draft
    # Another user who puts an old prompt back means to, so only the key's user can have left one behind.
    declared = [*publish.prompts.items(), *(planned.committed if planned and draft.own else ())]
    return (
        draft.in_scope
        and draft.removed <= inline_names(publish.inline)
        and all(is_among(path, text, declared) for path, text in draft.prompts)
        and (draft.settings is None or (draft.own and _holds_the_declared(draft.settings, publish)))
    )


def _holds_the_declared(settings: Definition, publish: Publish) -> bool:
    """Tell whether a draft's settings are what is declared now, and are otherwise those of the head."""
    owned = publish.settings
    if owned is None or owned.shape.overlaid(owned.declared, settings)[1]:
        return False
    # A list differs as a whole, so the keys that its entries carry over are compared here.
    if owned.shape.overlaid(rewritten(publish.head, publish, {}).settings, settings)[1]:
        return False
    planned = [change.path[1:] for change in publish.setting_changes]
    # A platform fills in the defaults of what is written.
    return all(
        any(overlap(path, each) for each in planned) for path in differing_paths(publish.head.settings, settings)
    )


def obstacle_to(publish: Publish, agent: RemoteAgent, intent: Head) -> str | None:
    """Return why an agent may not be written: it has no one live branch, or the write would ship someone's draft."""
    draft = agent.draft
    if agent.obstacle or draft is None:
        return agent.obstacle
    if holds_only_ours(draft, publish) and (draft.own or same_lists(draft.tool_refs, intent.tool_refs)):
        return None
    editors = f" by {some(draft.editors)}" if draft.editors else ""
    return f"its live branch has unpublished edits{editors}; publish or discard that draft in the console"


def replaced_inline(agent: Agent, head: Head, names: Mapping[str, str]) -> dict[str, tuple[RemoteTool, ...]]:
    """Return, by list, the inline tools that give way to a reference. `names` has those of the pinned tools."""
    if not agent.replace_inline:
        return {}
    replaced = {}
    for name, held in head.replaceable.items():
        listed = {
            names.get(each, each) for each in (*agent.tool_refs.get(name, ()), *agent.tool_refs.get(MAIN_LIST, ()))
        }
        if tools := tuple(tool for tool in held if tool.name in listed):
            replaced[name] = tools
    return replaced


def inline_path(name: str) -> FieldPath:
    """Return where a plan shows the inline tools that stand beside one of an agent's lists."""
    return (INLINE_TOOLS,) if name == MAIN_LIST else (*name.split(".", 1), INLINE_TOOLS)


class AgentPlanner:
    def __init__(
        self,
        matches: Sequence[Match],
        library: Library,
        externals: Iterable[External] = (),
        shape: SettingsShape | None = None,
        directory: Directory | None = None,
    ) -> None:
        """Without a `shape` and a `directory`, settings are left out."""
        self._shape, self._directory = shape, directory or Directory()
        self._library = library
        self._externals = {entry: each for each in externals for entry in (each.name, each.id) if entry}
        self._matches: dict[str, list[Match]] = defaultdict(list)
        for match in matches:
            for entry in filter(None, {match.tool.name, match.tool.id}):
                self._matches[entry].append(match)
        self._names = {match.winner.id: match.tool.name for match in matches if match.winner}
        self._pinned = {entry: each.name for entry, each in self._externals.items()}
        self._pinned |= {match.tool.id: match.tool.name for match in matches if match.tool.id}
        self._arriving = [match.write for match in matches if match.write and _becomes_callable(match)]

    def actions(self, manifests: Mapping[str, Agent], agents: Mapping[str, RemoteAgent]) -> Iterator[Action]:
        """`manifests` and `agents` are both by the agent's id."""
        for agent_id, manifest in manifests.items():
            agent = agents[agent_id]
            name = manifest.name or agent.row.name
            is_new = agent_id == action_key("agent", name)
            bare = Action("agent", name, "create") if is_new else Action("agent", name, "update", agent_id)
            if agent.row.unmanageable:
                yield bare.block(agent.row.unmanageable)
            elif agent.head is None:
                yield bare.block("it has no live revision; publish it once in the console")
            elif agent.is_publishing:
                yield bare.block("a publish of it is still in its security scan; run again once that has ended")
            else:
                # It is in sync only if every branch that takes calls is.
                drafts = (
                    Publish("agent", name, bare.verb, bare.remote_id, manifest=manifest, agent=agent, head=head)
                    for head in agent.heads
                )
                if found := next(filter(None, map(self._completed, drafts)), None):
                    yield found

    def _completed(self, publish: Publish) -> Publish | None:
        for name in publish.manifest.tool_refs:
            publish = self._with_list(publish, name)
        publish = self._with_settings(self._without_inline(self._with_prompts(publish)))
        if not publish.changes and (publish.verb, publish.status) == ("update", "pending"):
            return None
        reason = obstacle_to(publish, publish.agent, rewritten(publish.head, publish, {}))
        return publish.block(reason) if reason else publish

    def _with_list(self, publish: Publish, name: str) -> Publish:
        manifest, lists = publish.manifest, publish.head.tool_refs
        if name not in lists:
            return publish.block(_missing_playbook(name, lists))
        held = {reference: {reference, *(t.id for t in self._library.resolve(reference))} for reference in lists[name]}
        held_ids = set().union(*held.values())
        staying: set[str] = set()
        attach = []
        for entry in manifest.tool_refs[name]:
            acceptable, attachment, obstacle = self._meaning(entry)
            staying |= acceptable
            is_held = not acceptable.isdisjoint(held_ids)
            if obstacle and (entry in self._externals or not is_held):
                publish = publish.block(obstacle)
            if attachment and not is_held:
                attach.append(attachment)
        wanted = {self._pinned.get(entry, entry) for entry in manifest.tool_refs[name]}
        detach = [each for each, ids in held.items() if not (ids & staying or self._is_kept(each, manifest, wanted))]
        if not (attach or detach):
            return publish
        edit = ListEdit(tuple(dict.fromkeys(attach)), tuple(detach))
        changes = (*publish.changes, self._describe(name, list(held), edit))
        return replace(publish, edits={**publish.edits, name: edit}, changes=changes).after(each.key for each in attach)

    def _meaning(self, entry: str) -> tuple[set[str], Attachment | None, str | None]:
        """Return the ids that would do for an entry of a list, the tool to attach otherwise, and any doubt about it."""
        if external := self._externals.get(entry):
            found = self._library.meant_by(external)
            if len(found) == 1:
                return {found[0].id}, Attachment(external.name, found[0].id), None
            return {tool.id for tool in found}, None, _unsettled(external, found)
        matches = self._matches.get(entry)
        if not matches:
            return set(), None, f"no tool '{entry}' is declared for this environment; declare it"
        # While it is not settled which remote tool a name means, whichever one is attached stays.
        acceptable = {match.winner.id for match in matches if match.winner}
        acceptable |= {twin.id for match in matches if match.blocked for twin in match.others}
        acceptable |= {match.tool.id for match in matches if match.tool.id}
        tool, winner = matches[0].tool, matches[0].winner
        doubt = f"{len(matches)} declared tools are named '{entry}'; list the id of the one that you mean"
        attachment = Attachment(tool.name, winner.id if winner else None, tool.renamed_from, tool.id)
        return acceptable, attachment, doubt if len(matches) > 1 else None

    def _is_kept(self, reference: str, agent: Agent, wanted: set[str]) -> bool:
        # A tool that this plan renames counts under its new name, as it will in the next plan.
        names = {self._names.get(tool.id, tool.name) for tool in self._library.resolve(reference)} - wanted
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
        return Change(tuple(name.split(".", 1)), sorted(before), sorted(after), form="names")

    def _name_of(self, reference: str) -> str:
        tools = self._library.resolve(reference)
        return self._names.get(tools[0].id, tools[0].name) if tools else reference

    def _with_prompts(self, publish: Publish) -> Publish:
        head = publish.head
        for path, prompt in publish.manifest.prompts.items():
            live = head.prompts.get(path)
            if live is None and path == prompt_path(MAIN_LIST):
                remedy = f"give each prompt under 'playbooks'; {_playbooks(head.tool_refs)}"
                publish = publish.block(f"it has no main prompt, so {remedy}")
            elif live is None:
                publish = publish.block(_missing_playbook(path.removesuffix(".prompt"), head.tool_refs))
            elif not same_prompt(live, prompt.text):
                changes = (*publish.changes, Change(tuple(path.split(".")), live, prompt.text, form="prompt"))
                publish = replace(publish, prompts={**publish.prompts, path: prompt.text}, changes=changes)
                publish = publish.after(each.key for each in self._arriving if names_tool(prompt.text, each.name))
        return publish

    def _with_settings(self, publish: Publish) -> Publish:
        shape, directory, block = self._shape, self._directory, publish.manifest.settings
        if not (shape and block):
            return publish
        links = [*links_in(block)]
        if reason := directory.obstacle(links):
            return publish.block(reason)
        owned = OwnedSettings(shape, directory.with_ids(block), directory)
        _, differences = shape.overlaid(owned.declared, publish.head.settings)
        names = directory.with_names
        changes = (
            Change((shape.name, *path), names(old), names(new), form="setting") for path, old, new in differences
        )
        publish = replace(publish, settings=owned, changes=(*publish.changes, *changes))
        for each in differences:
            if reason := publish.head.unwritable.get(str(each.path[0])):
                publish = publish.block(reason)
        return publish.after(key for key in directory.creates(links) if not key.startswith("agent "))

    def _without_inline(self, publish: Publish) -> Publish:
        inline = replaced_inline(publish.manifest, publish.head, self._pinned)
        for name, removed in inline.items():
            before = sorted(tool.name for tool in publish.head.replaceable[name])
            after = sorted(tool.name for tool in publish.head.replaceable[name] if tool not in removed)
            changes = (*publish.changes, Change(inline_path(name), before, after, form="names"))
            publish = replace(publish, inline=inline, changes=changes)
            # Calls reach the library's tool from this revision on, so it must be as declared by then.
            matches = (match for tool in removed for match in self._matches.get(tool.name, ()))
            publish = publish.after(match.write.key for match in matches if match.write)
        return publish


def linked(actions: Sequence[Action]) -> Iterator[Action]:
    """Have each agent that has callers wait until every empty agent that its calls could be handed to is whole.

    That is a new one, or one that an earlier run left empty. Those only need each other's ids, so may link in a circle.
    """
    empty = {each.agent.row.id: each for each in among(actions, Publish) if each.head.is_bare}

    def targets(publish: Publish) -> list[str]:
        if not (empty and publish.settings):
            return []
        ids = (each for link in links_in(publish.manifest.settings) for each in publish.settings.directory.ids_of(link))
        found = [each for each in dict.fromkeys(ids) if each in empty]
        live = texts_in(publish.head.settings) if found else ()
        return [each for each in found if each not in live]

    direct = {each.agent.row.id: targets(each) for each in among(actions, Publish)}
    for action in actions:
        if isinstance(action, Publish):
            reached = [action.agent.row.id]
            for agent_id in reached:
                reached += [each for each in direct[agent_id] if each not in reached]
            others = [empty[each] for each in reached[1:]]
            peers = tuple(each.key for each in others if each.verb == "create")
            awaited = peers if action.head.is_bare else [each.key for each in others]
            action = replace(action, peers=peers).after(awaited if action.verb == "update" else ())
        yield action


def _becomes_callable(match: Match) -> bool:
    """Tell whether an update gives a tool its name, or switches it on."""
    write = match.write
    if not (write and write.previous):
        return False
    was_on, is_on = (write.tool_type.is_enabled(each) for each in (write.previous.definition, write.definition))
    return write.previous.name != write.name or (is_on and not was_on and bool(write.definition))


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
