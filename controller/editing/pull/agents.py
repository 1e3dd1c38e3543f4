"""Decides which manifest each remote agent belongs in, and what that manifest says."""

from collections import Counter
from collections.abc import Iterator, Sequence

from controller.documents.writing import is_writable
from controller.editing.agents import AgentDraft, AgentEdit
from controller.editing.blocks import BlockDraft
from controller.editing.pull.inline import InlinePull, hint_at_inline
from controller.editing.pull.merging import attached_here, detached_here, is_as_committed, prompt_side
from controller.editing.pull.settings import SettingsPull
from controller.editing.pull.state import AgentTarget, Pull
from controller.model.desired import MAIN_LIST, Agent, prompt_path
from controller.model.errors import some
from controller.model.observed import INLINE_TOOLS, Head, RemoteAgent
from controller.model.values import differing_paths, dotted
from controller.planning.agents import Roster


class AgentPull:
    def __init__(self, pull: Pull) -> None:
        self._pull, self._editor, self._extent, self._names = pull, pull.editor, pull.extent, pull.names
        self._current_names = pull.declared.desired.current_names
        roster = Roster(pull.declared.desired.agents, pull.observed.agent_rows)
        self._candidates = roster.candidates
        self._to_create = roster.missing if pull.declared.environment.create_agents else []

    def targets(self) -> list[AgentTarget]:
        return [*self._declared_targets(), *self._new_targets()]

    def run(self, targets: list[AgentTarget], settings: SettingsPull) -> None:
        inline = InlinePull(self._pull)
        if self._extent.inline:
            inline.choose(targets)
        else:
            hint_at_inline(targets, self._editor)
        edits = {}
        for target in targets:
            self._update_draft(target)
            block = settings.block_of(target)
            if manifest := target.draft.manifest:
                edit = AgentEdit(manifest, target.draft, self._pull.declared, self._names.renamed)
                edit.shares_texts = self._extent.prompts
                if block:
                    edit.add_block(block, self._names.homes)
                if target.whole or edit.revision.edits:
                    edits[target] = edit
            else:
                self._create(target, block)
        self._editor.edit(list(edits.values()))
        made = (target for target in targets if target not in edits or edits[target].is_made)
        inline.create({name for target in made for names in target.moved.values() for name in names})

    def _declared_targets(self) -> Iterator[AgentTarget]:
        for manifest, rows in zip(self._pull.declared.agents, self._candidates, strict=True):
            agent = manifest.item
            whole = self._extent.takes(agent.label, *(row.name for row in rows))
            # Even an agent that cannot be read must follow a tool's new name.
            target = AgentTarget(AgentDraft(agent, manifest.filled, manifest))
            obstacle: str | None = "the platform has no such active agent"
            if len(rows) > 1:
                obstacle = f"{len(rows)} agents have this name ({some([row.id for row in rows])}); pin one with 'id'"
            elif rows:
                remote = self._pull.observed.agents[rows[0].id]
                if not (obstacle := _obstacle(remote) or self._split(remote, agent)):
                    target.head, target.agent_id, target.whole = remote.head, remote.row.id, whole
                    if not self._extent.overwrites(agent.label, remote.row.name):
                        target.past = self._pull.past.agents.get(remote.row.id)
            if whole and agent in self._to_create:
                self._editor.note("skipped", manifest, "it is not on the platform, so an apply would create it")
            elif obstacle and whole:
                self._editor.note("left", manifest, obstacle)
            yield target

    def _new_targets(self) -> Iterator[AgentTarget]:
        pull, declared = self._pull, self._pull.declared
        taken = {row.id for rows in self._candidates for row in rows}
        active = [row for row in pull.observed.agent_rows if not row.archived]
        uses = Counter(row.name for row in active)
        declared_names = {agent.name for agent in declared.desired.agents}
        for row in sorted(active, key=lambda row: (row.name, row.id)):
            if row.id in taken or not self._extent.takes(row.name):
                continue
            remote, past = pull.observed.agents[row.id], pull.past.agents.get(row.id)
            if declared.is_neighbours("agent", row.name) or declared.is_neighbours("claim", row.id):
                pull.note_passed_over("agent", row.name, "another environment on this account owns it")
            elif obstacle := _obstacle(remote):
                pull.note_passed_over("agent", row.name, obstacle)
            elif past and past.versions and not self._extent.brings_back(row.name):
                pull.note_removed("agent", row.name)
            elif split := self._split(remote, Agent(row.name, {MAIN_LIST: ()})):
                self._editor.note("left", f"agent {row.name}", split)
            elif remote.head:
                name = row.name if row.name.strip() and is_writable(row.name) else None
                pinned = uses[row.name] > 1 or row.name in declared_names or name is None
                agent = Agent(name, dict.fromkeys(remote.head.tool_refs, ()), id=row.id if pinned else None)
                only_here = declared.must_stay_here("agent", row.name, row.id, pinned=pinned)
                yield AgentTarget(AgentDraft(agent, {}), remote.head, row.id, whole=True, only_here=only_here)

    def _split(self, remote: RemoteAgent, agent: Agent) -> str | None:
        """Return why no one manifest describes the agent, if its live branches differ in what that would declare."""
        assert remote.head
        owned = {*agent.prompts, *(remote.head.prompts if self._extent.prompts else ())}
        if agent.tool_refs or self._extent.inline:
            owned.add(MAIN_LIST)
        if agent.replace_inline or self._extent.inline:
            owned.add(INLINE_TOOLS)
        if shape := self._pull.declared.environment.platform.agent_settings:
            paths = (path for head in remote.also_live for path in differing_paths(remote.head.settings, head.settings))
            owned |= {dotted(path) for path in paths if self._extent.settings or shape.owns(agent.settings, path)}
        if parts := sorted({part for head in remote.also_live for part in remote.head.differences(head)} & owned):
            remedy = "send all of it to one branch, and pull again"
            return f"its traffic is split between branches that differ in {some(parts)}; {remedy}"
        return None

    def _update_draft(self, target: AgentTarget) -> None:
        """Make the draft say what the agent's manifest should."""
        draft, head = target.draft, target.head
        draft.replace_inline |= bool(target.moved)
        if head and target.whole:
            self._drop_playbooks(target, head)
            self._take_prompts(target, head)
        kept: list[str] = []
        moved = [name for names in target.moved.values() for name in names]
        # A list that the manifest omits has to be written out before it can take a tool.
        for key, written in {**dict.fromkeys(target.moved, ()), **draft.tool_refs}.items():
            listed = [self._names.renamed.get(name, name) for name in written]
            if head and key in head.tool_refs:
                live, attached = self._merged_references(target, key, head.tool_refs[key], kept)
                inline = _inline_names(head, key) if draft.replace_inline else set()
                hidden = _hiding_names(head, key) - inline.intersection([*listed, *moved])
                listed = self._listed(target, listed, live, coming={*attached, *inline}, hidden=hidden)
            draft.tool_refs[key] = list(dict.fromkeys([*listed, *target.moved.get(key, ())]))
        # Of a repeated entry, it is the last that decides.
        draft.keep = [entry for entry in dict.fromkeys(reversed(draft.keep)) if entry.strip()][::-1]
        if draft.manifest:
            self._pull.note_kept(draft.manifest, kept)

    def _drop_playbooks(self, target: AgentTarget, head: Head) -> None:
        """Remove the playbooks that the platform lacks, but for those that Git does not hold as they are."""
        draft, staying = target.draft, []
        for key in {**draft.tool_refs, **draft.prompts}:
            if key in head.tool_refs:
                continue
            if target.past and not is_as_committed(key, draft.agent, target.past):
                staying.append(key)
            else:
                draft.tool_refs.pop(key, None)
                draft.prompts.pop(key, None)
        if staying:
            detail = f"{some(staying)}: changed here, but not on the platform's agent; add it there, or remove it here"
            self._editor.note("left", draft.about, detail)

    def _take_prompts(self, target: AgentTarget, head: Head) -> None:
        draft = target.draft
        for key in head.tool_refs:
            path = prompt_path(key)
            old, live = draft.agent.prompts.get(path), head.prompts.get(path)
            if live is None or not (old or self._extent.prompts) or draft.has_prompt(key, live):
                continue
            side = prompt_side(path, old.text, live, target.past) if old and target.past else "platform"
            if side == "platform":
                draft.set_prompt(key, live, self._editor, self._pull.credentials)
            elif draft.manifest:
                (self._pull.note_kept if side == "here" else self._pull.note_conflicts)(draft.manifest, [path])

    def _merged_references(
        self, target: AgentTarget, key: str, live: Sequence[str], kept: list[str]
    ) -> tuple[Sequence[str], list[str]]:
        """Return a live list without what was detached only here, and the tools that were attached only here.

        Each such change is added to `kept`.
        """
        agent, names = target.draft.agent, self._names
        if not (target.past and key in agent.tool_refs):
            return live, []

        def current(name: str) -> str:
            name = self._current_names.get(name, name)
            return names.renamed.get(name, name)

        listed = [*map(current, agent.tool_refs[key])]
        held = {name for each in live for name in names.of(each)}
        unlisted = {
            each: [*names.of(each), *(tool.name for tool in names.library.resolve(each))]
            for each in live
            if set(listed).isdisjoint(names.of(each)) and not names.is_kept(each, agent.keep, listed)
        }
        attached = attached_here(key, (name for name in listed if name not in held), target.past, current)
        detached = detached_here(key, unlisted, target.past, current)
        changes = [("with", name) for name in attached]
        changes += [("without", next(iter(unlisted[each]), each)) for each in detached]
        kept += [f"{key} {word} {name}" for word, name in changes if target.whole or name in names.pulled]
        return [each for each in live if each not in detached], attached

    def _listed(
        self, target: AgentTarget, listed: Sequence[str], live: Sequence[str], *, coming: set[str], hidden: set[str]
    ) -> list[str]:
        """Return what a list should hold, and add to the draft's `keep` the references that it cannot name.

        The tools that are `coming` count as attached, since the next apply is meant to attach them. To list one that
        is `hidden` by an inline tool would block every apply.
        """
        names, keep = self._names, target.draft.agent.keep
        known = {reference: names.best_of(reference, target.elsewhere) for reference in live}
        hidden = hidden.union(*(known[each] for each in live if hidden.intersection(names.of(each))))
        held = {name for each in known.values() if hidden.isdisjoint(each) for name in each}
        held |= coming | self._pull.declared.awaited
        # A tool that the platform lacks is yet to be created, and attached.
        settled = names.homes if target.whole else names.pulled
        result = dict.fromkeys(name for name in listed if name in held or name not in settled)
        unnamed = []
        for reference, entries in known.items():
            if not (target.whole or names.pulled.intersection(entries)) or any(name in result for name in entries):
                continue
            if not (entries and hidden.isdisjoint(entries) and names.homes[entries[0]].issuperset(target.elsewhere)):
                unnamed.append(reference)
            elif not names.is_kept(reference, keep, result):
                result[entries[0]] = None
        target.draft.keep += [
            names.keep_entry(each, result) for each in unnamed if not names.is_kept(each, keep, result)
        ]
        return list(result)

    def _create(self, target: AgentTarget, block: BlockDraft | None) -> None:
        draft, names, others = target.draft, self._names, self._pull.declared.others
        homes = (names.homes[tool] | names.unfit.get(tool, set()) for each in draft.tool_refs.values() for tool in each)
        only_here = target.only_here or any(not each.issuperset(others) for each in homes)
        identity = {"kind": "Agent", "name": draft.agent.name, "id": draft.agent.id}
        manifest = {key: value for key, value in identity.items() if value} | draft.fields()
        if block:
            manifest |= block.fields(block.local_places(() if only_here else others, names.homes, is_new=True))
        self._editor.create("agent", draft.agent.label, manifest, only_here=only_here, texts=draft.texts)


def _obstacle(remote: RemoteAgent) -> str | None:
    return remote.row.unmanageable or (None if remote.head else "it has no live revision")


def _inline_names(head: Head, key: str) -> set[str]:
    """Return the inline tools that a list's references can stand in for. The main list's serve every playbook."""
    return {tool.name for beside, tools in head.replaceable.items() if key in (beside, MAIN_LIST) for tool in tools}


def _hiding_names(head: Head, key: str) -> set[str]:
    """Return the inline tools that a call would meet in place of a list's reference of the same name."""
    others = (tool for scope in head.scopes if key in scope.lists for tool in scope.inline_tools)
    return _inline_names(head, key) | {tool.name for tool in (*head.built_in, *others)}
