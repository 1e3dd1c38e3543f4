"""Decides which manifest each remote agent belongs in, and what that manifest says."""

import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from controller.documents.writing import is_writable
from controller.editing.declared import Declared
from controller.editing.drafts import Drafter
from controller.editing.edits import AgentEditor, AgentKeys
from controller.editing.files import Note, Recorder
from controller.editing.prompts import PromptPull
from controller.editing.pull.history import Past
from controller.editing.pull.inline import InlinePull, count_inline
from controller.editing.pull.merging import attached_here, detached_here, is_as_committed
from controller.editing.pull.names import AgentTarget, ToolNames, Wanted
from controller.model.desired import MAIN_LIST, Agent
from controller.model.errors import some
from controller.model.observed import Observed, ReferenceLists, RemoteAgent
from controller.planning.agents import INLINE_TOOLS, candidate_rows, unlike


@dataclass(frozen=True)
class Extent:
    """What a pull takes. With no `patterns`, it takes every tool and agent."""

    patterns: Sequence[str] = ()
    prompts: bool = False  # also those that no manifest declares
    inline: bool = False
    secrets_as_vars: bool = False
    overwrite: Sequence[str] = ()  # the names for which the platform's side is taken throughout


class AgentPull:
    def __init__(
        self,
        declared: Declared,
        observed: Observed,
        past: Past,
        extent: Extent,
        wanted: Wanted,
        names: ToolNames,
        drafter: Drafter,
        recorder: Recorder,
    ) -> None:
        self._declared, self._observed, self._extent, self._wanted = declared, observed, extent, wanted
        self._names, self._drafter, self._recorder = names, drafter, recorder
        self._past, self._current_names = past, declared.desired.current_names
        self._candidates = candidate_rows(declared.desired.agents, observed.agent_rows)
        self._prompts = PromptPull(declared, observed, recorder, everything=extent.prompts)

    def run(self) -> None:
        known, new = list(self._declared_targets()), list(self._new_targets())
        inline = InlinePull(self._declared, self._names, self._drafter, self._recorder)
        if self._extent.inline:
            inline.choose([*known, *new])
        else:
            self._recorder.outcome.inline_left = count_inline([*known, *new])
        self._edit(known)
        for target in new:
            self._create(target)
        inline.create({name for target in (*known, *new) for names in target.moved.values() for name in names})
        self._prompts.rewrite_files()

    def _declared_targets(self) -> Iterator[AgentTarget]:
        declared = self._declared
        for agent, written, rows in zip(declared.desired.agents, declared.agents, self._candidates, strict=True):
            whole = self._wanted.takes(agent.label, *(row.name for row in rows))
            remote = self._observed.agents[rows[0].id] if len(rows) == 1 else None
            obstacle = (
                (_obstacle(remote) or self._split(remote, agent)) if remote else "the platform has no such active agent"
            )
            if len(rows) > 1:
                obstacle = f"{len(rows)} agents have this name ({some([row.id for row in rows])}); pin one with 'id'"
            if obstacle and whole:
                self._recorder.note(Note("left", f"agent {agent.label}", written.document.path, obstacle))
            # Even an agent that cannot be read must follow a tool's new name.
            target = AgentTarget(agent, None, written, whole=False)
            if remote and not obstacle:
                target.head, target.whole = remote.head, whole
                if not self._wanted.overwrites(agent.label, remote.row.name):
                    target.past = self._past.agents.get(remote.row.id)
            yield target

    def _new_targets(self) -> Iterator[AgentTarget]:
        declared = self._declared
        taken = {row.id for rows in self._candidates for row in rows}
        active = [row for row in self._observed.agent_rows if not row.archived]
        uses = Counter(row.name for row in active)
        declared_names = {agent.name for agent in declared.desired.agents}
        for row in sorted(active, key=lambda row: (row.name, row.id)):
            if row.id in taken or not self._wanted.takes(row.name):
                continue
            remote = self._observed.agents[row.id]
            obstacle = _obstacle(remote)
            if declared.is_neighbours("agent", row.name) or declared.is_neighbours("claim", row.id):
                obstacle = "another environment on this account owns it"
            if obstacle or remote.head is None:
                self._recorder.note(
                    Note(
                        "left" if row.name in self._wanted.spelt else "skipped", f"agent {row.name}", "", obstacle or ""
                    )
                )
                continue
            if (past := self._past.agents.get(row.id)) and past.versions and not self._wanted.brings_back(row.name):
                detail = f"its manifest was removed here; to get it back, pull with --overwrite {shlex.quote(row.name)}"
                self._recorder.note(Note("kept", f"agent {row.name}", detail=detail))
                continue
            if split := self._split(remote, Agent(row.name, {MAIN_LIST: ()})):
                self._recorder.note(Note("left", f"agent {row.name}", detail=split))
                continue
            name = row.name if row.name.strip() and is_writable(row.name) else None
            pinned = uses[row.name] > 1 or row.name in declared_names or name is None
            only_here = bool(
                declared.neighbours
                or declared.homes.get(("agent", row.name))
                or declared.homes.get(("claim", row.id))
                or (pinned and declared.any_real(declared.others))
            )
            agent = Agent(name, dict.fromkeys(remote.head.lists, ()), id=row.id if pinned else None)
            yield AgentTarget(agent, remote.head, only_here=only_here)

    def _split(self, remote: RemoteAgent, agent: Agent) -> str | None:
        """Return why no one manifest describes the agent, if its live branches differ in what that would declare."""
        assert remote.head
        owned = {*agent.prompts, *(remote.head.prompts if self._extent.prompts else ())}
        if agent.lists or self._extent.inline:
            owned.add(MAIN_LIST)
        if agent.replace_inline or self._extent.inline:
            owned.add(INLINE_TOOLS)
        if parts := sorted({part for head in remote.also_live for part in unlike(remote.head, head)} & owned):
            remedy = "send all of it to one branch, and pull again"
            return f"its traffic is split between branches that differ in {some(parts)}; {remedy}"
        return None

    def _own_changes(self, target: AgentTarget) -> tuple[ReferenceLists, dict[str, list[str]]]:
        """Return the live lists without what was detached only here, and by list, what was attached only here."""
        agent, names = target.agent, self._names
        live, attached = dict(target.head.lists if target.head else {}), {}
        if not (target.past and target.written):
            return live, {}

        def current(name: str) -> str:
            name = self._current_names.get(name, name)
            return names.renamed.get(name, name)

        labels = []
        for key in filter(live.__contains__, agent.lists):
            listed = [*map(current, agent.lists[key])]
            known = {
                each: [*names.of(each), *(tool.name for tool in names.library.resolve(each))] for each in live[key]
            }
            held = {name for each in live[key] for name in names.of(each)}
            unlisted = {
                each: found
                for each, found in known.items()
                if set(listed).isdisjoint(names.of(each)) and not names.is_kept(each, agent.keep, listed)
            }
            attached[key] = attached_here(key, (name for name in listed if name not in held), target.past, current)
            detached = detached_here(key, unlisted, target.past, current)
            live[key] = tuple(each for each in live[key] if each not in detached)
            changes = [("with", name) for name in attached[key]]
            changes += [("without", next(iter(known[each]), each)) for each in detached]
            labels += [f"{key} {word} {name}" for word, name in changes if target.whole or name in names.pulled]
        self._recorder.keep("agent", agent.label, target.written, labels)
        return live, attached

    def _orphans(self, target: AgentTarget, before: AgentKeys) -> list[str]:
        """Return the playbooks that the platform lacks, and that stay because Git does not hold them as they are."""
        agent, head = target.agent, target.head
        if not (target.whole and head and target.past and target.written):
            return []
        gone = [key for key in {**agent.lists, **before.prompts} if key not in head.lists]
        orphans = [key for key in gone if not is_as_committed(key, agent, target.past)]
        if orphans:
            detail = f"{some(orphans)}: changed here, but not on the platform's agent; add it there, or remove it here"
            self._recorder.note(Note("left", f"agent {agent.label}", target.written.document.path, detail))
        return orphans

    def _pulled(self, target: AgentTarget, before: AgentKeys) -> AgentKeys:
        """Return what the agent's manifest should say."""
        agent, head = target.agent, target.head
        # A list that the manifest omits has to be written out before it can take a tool.
        agent = replace(agent, lists={**dict.fromkeys(target.moved, ()), **agent.lists})
        replaceable = head.replaceable if head and (agent.replace_inline or target.moved) else {}
        inline = {key: {tool.name for tool in tools} for key, tools in replaceable.items()}
        # The main list's references serve every playbook.
        inline[MAIN_LIST] = set().union(*inline.values())
        live, attached = self._own_changes(target)
        lists, keep = pulled_references(
            agent,
            live,
            self._names,
            elsewhere=target.elsewhere,
            whole=target.whole,
            coming={key: {*inline.get(key, ()), *attached.get(key, ())} for key in live},
        )
        orphans = self._orphans(target, before)
        lists |= {key: list(agent.lists[key]) for key in orphans if key in agent.lists}
        for key, names in target.moved.items():
            lists[key] = list(dict.fromkeys([*lists[key], *names]))
        prompts = self._prompts.keys(target, before.prompts)
        if head and target.whole:
            prompts = {key: given for key, given in prompts.items() if key in head.lists or key in orphans}
        return AgentKeys(lists, keep, prompts, agent.replace_inline or bool(target.moved), before.mappings)

    def _edit(self, targets: Sequence[AgentTarget]) -> None:
        editors = []
        for target in targets:
            assert target.written
            before = AgentKeys.of(target.agent, target.written.filled)
            editor = AgentEditor(
                target.written, before, self._pulled(target, before), self._declared, self._names.renamed
            )
            if target.whole or editor.revision.edits:
                editors.append((target, editor))
        self._recorder.edit([(f"agent {target.agent.label}", editor) for target, editor in editors])
        for target, editor in editors:
            if editor.revision.refused:
                target.moved.clear()
            made = editor.revision.changes()
            lists = target.head.lists if target.head else ()
            self._prompts.write_new(
                target, [key for key in lists if ("promptFile" if key == MAIN_LIST else "playbooks") in made]
            )

    def _create(self, target: AgentTarget) -> None:
        agent, keys = target.agent, self._pulled(target, AgentKeys({}))
        homes = (
            self._names.homes[tool] | self._names.unfit.get(tool, set())
            for each in keys.lists.values()
            for tool in each
        )
        only_here = target.only_here or any(not each.issuperset(self._declared.others) for each in homes)
        identity = {"kind": "Agent", "name": agent.name, "id": agent.id}
        manifest = {key: value for key, value in identity.items() if value} | keys.fields()
        self._recorder.create("agent", agent.label, manifest, only_here=only_here)
        self._prompts.write_new(target, list(keys.prompts))


def _obstacle(remote: RemoteAgent) -> str | None:
    return remote.row.unmanageable or (None if remote.head else "it has no live revision")


def pulled_references(
    agent: Agent,
    live: ReferenceLists,
    names: ToolNames,
    *,
    elsewhere: Collection[str] = (),
    whole: bool = True,
    coming: Mapping[str, Collection[str]],
) -> tuple[dict[str, list[str]], list[str]]:
    """Return the agent's lists and its `keep`. Unless `whole`, only references to the pulled tools change.

    `coming` names, by list, the tools that count as attached, since the next apply is meant to attach them.
    """
    lists, keep = {}, list(agent.keep)
    for key, written in agent.lists.items():
        listed = [names.renamed.get(name, name) for name in written]
        if key not in live:
            if not whole:
                lists[key] = listed
            continue
        held = {name for reference in live[key] for name in names.of(reference)} | {*coming.get(key, ())}
        # A tool that the platform lacks is yet to be created, and attached.
        settled = names.homes if whole else names.pulled
        result = dict.fromkeys(name for name in listed if name in held or name not in settled or name in names.awaited)
        unnamed = []
        for reference in live[key]:
            known = names.of(reference)
            if not (whole or names.pulled.intersection(known)) or any(name in result for name in known):
                continue
            if known and names.homes[known[0]].issuperset(elsewhere):
                if not names.is_kept(reference, agent.keep, result):
                    result[known[0]] = None
            else:
                unnamed.append(reference)
        keep += [names.keep_entry(each, result) for each in unnamed if not names.is_kept(each, agent.keep, result)]
        lists[key] = list(result)
    # Of a repeated entry, it is the last that decides.
    return lists, [entry for entry in dict.fromkeys(reversed(keep)) if entry.strip()][::-1]
