"""Puts an agent's saved prompts and references into its manifest, and checks what the next apply would do."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from controller.editing.declared import Written
from controller.editing.edits import AgentEditor, AgentKeys
from controller.editing.files import Note, Recorder
from controller.editing.prompts import PromptPull
from controller.editing.pull.names import AgentTarget
from controller.editing.restore.backups import ToolBackup, read_references, read_text
from controller.editing.restore.restored import Restored
from controller.editing.restore.tools import ToolRestore
from controller.model.desired import MAIN_LIST, Agent, External, Tool, prompt_path, same_prompt
from controller.model.errors import some
from controller.model.observed import AgentRow, Head, Observed, RemoteAgent, RemoteTool
from controller.model.patterns import selects
from controller.reconcile.references import SavedList, SavedReference
from controller.reconcile.workspace import REFERENCES_FILE, prompt_backup_name
from controller.tool_types.base import ToolType, intended

# Given a tool's id, it returns the backup from the apply that deleted that tool, if one did.
FindDeleted = Callable[[str], ToolBackup | None]


class AgentRestore:
    def __init__(self, project: Restored, at: int, find_deleted: FindDeleted, *, secrets_as_vars: bool) -> None:
        self._project, self._find_deleted, self._secrets_as_vars = project, find_deleted, secrets_as_vars
        self._before = project.declared.desired.agents[at]
        self._document = project.declared.agents[at].document
        self._undeclared: dict[str, bool] = {}  # by name, whether the tool has got a manifest

    def run(self, files: Sequence[Path]) -> Restored:
        """Restore from the files that one apply saved of the agent."""
        saved: dict[str, SavedList] = {}
        texts = {file.name: read_text(file) for file in files if file.name != REFERENCES_FILE}
        for file in files:
            if file.name == REFERENCES_FILE:
                saved.update(read_references(file).lists)
        agent, written = self._declared()
        names = dict.fromkeys([MAIN_LIST, *agent.lists, *AgentKeys.of(agent, written.filled).prompts, *saved])
        paths = {prompt_backup_name(prompt_path(name)): prompt_path(name) for name in names}
        prompts = {paths[name]: text for name, text in texts.items() if name in paths}
        if unplaced := [name for name in texts if name not in paths]:
            self._leave(f"{some(unplaced)} is the prompt of no playbook in its manifest; list it, and restore again")
        replaced = {name for each in saved.values() for name in each.replaced_inline}
        # A list that neither the apply changed nor the manifest declares is still as it was.
        lists = {
            name: self._listed(name, each, replaced)
            for name, each in saved.items()
            if each.changed or name in agent.lists
        }
        self._keep_from_other_environments(lists)
        self._edit(lists, Head("", dict.fromkeys(names, ()), prompts=prompts))
        self._check(lists, prompts)
        return replace(self._project, to_plan=self._before.label)

    def _declared(self) -> tuple[Agent, Written]:
        declared, place = self._project.declared, (self._document.path, self._document.index)
        pairs = zip(declared.desired.agents, declared.agents, strict=True)
        return next((agent, each) for agent, each in pairs if (each.document.path, each.document.index) == place)

    def _leave(self, detail: str) -> None:
        note = Note("left", f"agent {self._before.label}", self._document.path, detail)
        if note not in self._project.notes:
            self._project = self._project.noting(note)

    def _listed(self, list_name: str, saved: SavedList, replaced_inline: set[str]) -> list[str]:
        """Return the names that a list must have, and declare each tool among them that has no manifest."""
        now = self._before.lists.get(list_name, ())
        names = [name for reference in saved.references if (name := self._name_of(reference, now))]
        # The inline tool is gone, so the agent would be left with neither.
        names += [name for name in now if name in replaced_inline]
        if kept := [name for name in now if name not in names and selects(self._before.keep, name)]:
            self._leave(f"'keep' would leave {some(kept)} attached; exclude that there, as in '!{kept[0]}'")
        return list(dict.fromkeys([*(name for name in now if name in names), *names]))

    def _name_of(self, reference: SavedReference, listed: Sequence[str]) -> str | None:
        """Return the name under which to list a reference, or None if it needs no listing or can have none."""
        desired, name = self._project.declared.desired, reference.name
        tools: list[Tool | External] = [*desired.tools, *desired.externals]
        pinned = next((each for each in tools if each.id == reference.id), None)
        name = pinned.name if pinned else desired.current_names.get(name or "", name)
        is_kept = selects(self._before.keep, *filter(None, [name]), exact=reference.id)
        if is_kept and not reference.detached and name not in listed:
            return None
        if name is None:
            detail = f"the library had no tool {reference.id}"
            self._project = self._project.noting(Note("skipped", f"a reference of {self._before.label}", "", detail))
            return None
        if name in self._undeclared:
            return name if self._undeclared[name] else None
        if not any(each.name == name for each in tools):
            self._undeclared[name] = self._declare(reference, name)
            return name if self._undeclared[name] else None
        if reference.has_twin and reference.detached and not pinned:
            self._leave(f"it had another tool named {name}; pin that with `id: {reference.id}`, and restore again")
        return name

    def _declare(self, reference: SavedReference, name: str) -> bool:
        """Give a tool a manifest, and return whether it now has one."""
        if backup := self._find_deleted(reference.id):
            self._project = ToolRestore(self._project, backup, secrets_as_vars=self._secrets_as_vars).create()
            return any(tool.name == name for tool in self._project.declared.desired.tools)
        # It is still on the platform, and may have been edited since. As an external tool, it is only referred to.
        declared = self._project.declared
        manifest = {"name": name, "external": True} | ({"id": reference.id} if reference.has_twin else {})
        is_claimed = any(declared.homes.get((kind, name)) for kind in ("tool", "claim"))
        only_here = is_claimed or declared.any_real(declared.others)
        self._project = self._project.recording(lambda each: each.create("tool", name, manifest, only_here=only_here))
        return True

    def _keep_from_other_environments(self, lists: Mapping[str, Sequence[str]]) -> None:
        """Write a list under `overrides` if it gains a tool that another of the manifest's environments lacks."""
        (agent, written), declared = self._declared(), self._project.declared

        def is_local(list_name: str) -> bool:
            gained = set(lists[list_name]).difference(agent.lists.get(list_name, ()))
            return not all(declared.homes["tool", name].issuperset(written.elsewhere) for name in gained)

        if local := {name: names for name, names in lists.items() if is_local(name)}:
            before = AgentKeys.of(agent, written.filled)
            editor = AgentEditor(written, before, replace(before, lists={**before.lists, **local}), declared)
            edited = self._project.edited(written, editor.revision.changes(), only_here=True)
            if edited.files != self._project.files:
                detail = f"{some(list(local))} under overrides.{declared.environment.name}"
                self._project = edited.noting(Note("updated", f"agent {agent.label}", self._document.path, detail))

    def _edit(self, lists: Mapping[str, Sequence[str]], head: Head) -> None:
        (agent, written), declared = self._declared(), self._project.declared

        def record(recorder: Recorder) -> None:
            before, target = AgentKeys.of(agent, written.filled), AgentTarget(agent, head, written)
            prompts = PromptPull(declared, Observed(), recorder, everything=True)
            after = replace(before, lists={**before.lists, **lists}, prompts=prompts.keys(target, before.prompts))
            editor = AgentEditor(written, before, after, declared)
            recorder.edit([(f"agent {agent.label}", editor)])
            made = editor.revision.changes()
            keys = {name: "promptFile" if name == MAIN_LIST else "playbooks" for name in head.lists}
            prompts.write_new(target, [name for name, key in keys.items() if key in made])
            prompts.rewrite_files()

        self._project = self._project.recording(record)

    def _check(self, lists: Mapping[str, Sequence[str]], prompts: Mapping[str, str]) -> None:
        """Leave a note unless the manifest now says what the backup does, and the planner lets that through."""
        if any(note.verb == "left" for note in self._project.notes):
            return
        agent, _ = self._declared()
        texts = {path: prompt.text for path, prompt in agent.prompts.items()}
        differing = [name for name, names in lists.items() if set(agent.lists.get(name, [""])) != set(names)]
        differing += [path for path, text in prompts.items() if not same_prompt(texts.get(path, ""), text)]
        if differing:
            self._leave(f"{some(differing)} could not be written; copy it from the backup")
        elif reason := self._blocked(agent):
            self._leave(f"the next apply would be blocked: {reason}")

    def _blocked(self, agent: Agent) -> str | None:
        """Plan the agent, on a platform that holds its tools and what its manifest declared before the restore."""
        desired, before = self._project.declared.desired, self._before
        tools = [RemoteTool(each.tool_type, each.id or each.name, intended(each, None)) for each in desired.tools]
        tools += [RemoteTool(ToolType(""), each.id or each.name, {"name": each.name}) for each in desired.externals]
        texts = dict.fromkeys(agent.prompts, "") | {path: prompt.text for path, prompt in before.prompts.items()}
        lists = {**dict.fromkeys(agent.lists, ()), **before.lists}
        row = AgentRow(agent.id or agent.label, agent.label)
        live = RemoteAgent(row, Head("", lists, prompt="\n".join(texts.values()), prompts=texts))
        observed = Observed(tuple(tools), agent_rows=(row,), agents={row.id: live})
        actions = self._project.next_plan(replace(desired, agents=(agent,)), observed).actions
        return next((action.reason for action in actions if action.kind == "agent"), None)
