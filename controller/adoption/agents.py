"""Decides which manifest each remote agent belongs in, and how that manifest lists its tools."""

import glob
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from controller.adoption.declared import Declared
from controller.adoption.edits import AgentEditor, reference_fields
from controller.adoption.files import Note, Recorder
from controller.documents.writing import is_writable
from controller.model.desired import Agent
from controller.model.errors import some
from controller.model.observed import Observed, ReferenceLists, RemoteAgent
from controller.model.patterns import selects
from controller.planning.agents import candidate_rows
from controller.planning.library import Library


@dataclass
class ToolNames:
    """The names by which manifests will refer to the remote tools after the pull."""

    library: Library
    by_id: dict[str, str] = field(default_factory=dict)
    renamed: dict[str, str] = field(default_factory=dict)
    pulled: set[str] = field(default_factory=set)
    awaited: Collection[str] = ()  # listed by an agent before any manifest declared them, so yet to be attached
    homes: dict[str, set[str]] = field(default_factory=dict)  # the other environments that know each name

    def of(self, reference: str) -> list[str]:
        return [self.by_id[tool.id] for tool in self.library.resolve(reference) if tool.id in self.by_id]

    def is_kept(self, reference: str, keep: Sequence[str], listed: Collection[str]) -> bool:
        names = [self.by_id.get(tool.id, tool.name) for tool in self.library.resolve(reference)]
        return selects(keep, *(name for name in names if name not in listed), exact=reference)

    def keep_entry(self, reference: str, listed: Collection[str]) -> str:
        tools = self.library.resolve(reference)
        name = self.by_id.get(tools[0].id, tools[0].name) if tools else ""
        # A pattern does not count for a name that the list itself gives.
        usable = (
            name.strip()
            and name.isprintable()
            and is_writable(name)
            and name not in listed
            and not name.startswith("!")
        )
        return glob.escape(name) if usable else reference


class AgentPull:
    def __init__(
        self, declared: Declared, observed: Observed, wanted: Collection[str], names: ToolNames, recorder: Recorder
    ) -> None:
        self._declared, self._observed, self._wanted = declared, observed, wanted
        self._names, self._recorder = names, recorder
        self._candidates = candidate_rows(declared.desired.agents, observed.agent_rows)

    def run(self) -> None:
        self._edit_declared()
        taken = {row.id for rows in self._candidates for row in rows}
        active = [row for row in self._observed.agent_rows if not row.archived]
        uses = Counter(row.name for row in active)
        declared_names = {agent.name for agent in self._declared.desired.agents}
        for row in sorted(active, key=lambda row: (row.name, row.id)):
            if row.id not in taken and (not self._wanted or row.name in self._wanted):
                self._create(self._observed.agents[row.id], pinned=uses[row.name] > 1 or row.name in declared_names)

    def _edit_declared(self) -> None:
        declared, editors = self._declared, []
        for agent, written, rows in zip(declared.desired.agents, declared.agents, self._candidates, strict=True):
            subject = f"agent {agent.label}"
            whole = not self._wanted or any(name in self._wanted for name in (agent.label, *(row.name for row in rows)))
            remote = self._observed.agents[rows[0].id] if len(rows) == 1 else None
            obstacle = _obstacle(remote) if remote else "the platform has no such active agent"
            if len(rows) > 1:
                obstacle = f"{len(rows)} agents have this name ({some([row.id for row in rows])}); pin one with 'id'"
            if obstacle and whole:
                self._recorder.note(Note("left", subject, written.document.path, obstacle))
            # Even an agent that cannot be read must follow a tool's new name.
            live = remote.head.lists if remote and remote.head and not obstacle else {}
            whole = whole and not obstacle
            after = pulled_references(agent, live, self._names, elsewhere=written.elsewhere, whole=whole)
            editor = AgentEditor(agent, written, reference_fields(*after), declared)
            if whole or editor.revision.edits:
                editors.append((subject, editor))
        self._recorder.edit(editors)

    def _create(self, remote: RemoteAgent, *, pinned: bool) -> None:
        row, declared = remote.row, self._declared
        obstacle = _obstacle(remote)
        if declared.is_neighbours("agent", row.name) or declared.is_neighbours("claim", row.id):
            obstacle = "another environment on this account owns it"
        if obstacle or remote.head is None:
            self._recorder.note(Note("left" if self._wanted else "skipped", f"agent {row.name}", "", obstacle or ""))
            return
        name = row.name if row.name.strip() and is_writable(row.name) else None
        pinned = pinned or name is None
        lists, keep = pulled_references(
            Agent(name, dict.fromkeys(remote.head.lists, ())), remote.head.lists, self._names
        )
        only_here = bool(
            declared.neighbours
            or declared.homes.get(("agent", row.name))
            or declared.homes.get(("claim", row.id))
            or (pinned and declared.any_real(declared.others))
            or any(not self._names.homes[tool].issuperset(declared.others) for each in lists.values() for tool in each)
        )
        identity = {"kind": "Agent", "name": name, "id": row.id if pinned else None}
        manifest = {key: value for key, value in identity.items() if value} | reference_fields(lists, keep)
        self._recorder.create("agent", name or row.id, manifest, only_here=only_here)


def _obstacle(remote: RemoteAgent) -> str | None:
    return remote.row.unmanageable or (None if remote.head else "it has no live revision")


def pulled_references(
    agent: Agent, live: ReferenceLists, names: ToolNames, *, elsewhere: Collection[str] = (), whole: bool = True
) -> tuple[dict[str, list[str]], list[str]]:
    """Return the agent's lists and its `keep`. Unless `whole`, only references to the pulled tools change."""
    lists, keep = {}, list(agent.keep)
    for key, written in agent.lists.items():
        listed = [names.renamed.get(name, name) for name in written]
        if key not in live:
            if not whole:
                lists[key] = listed
            continue
        held = {name for reference in live[key] for name in names.of(reference)}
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
