"""Puts an agent's saved prompts, references and settings into its manifest, and checks what the next apply would do."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from controller.editing.agents import AgentDraft, AgentEdit
from controller.editing.blocks import BlockDraft
from controller.editing.declared import Manifest
from controller.editing.editor import Editor
from controller.editing.restore.backups import AgentBackup, BackupFinder, read_block, read_references, read_text
from controller.editing.restore.blocks import restored_block
from controller.editing.restore.tools import ToolRestore, plan_offline
from controller.model.desired import MAIN_LIST, Agent, External, Tool, prompt_path
from controller.model.errors import PlatformError, SetupError, some
from controller.model.intended import intended
from controller.model.links import links_in, renamed_links
from controller.model.observed import AgentRow, Head, Observed, RemoteAgent, RemoteTool
from controller.model.patterns import selects
from controller.model.values import Definition
from controller.platforms import platform_of
from controller.reconcile.references import SavedList, SavedReference
from controller.reconcile.workspace import REFERENCES_FILE, SETTINGS_FILE, prompt_backup_name
from controller.tool_types.base import ToolType

# Given a declared agent or item, it returns the settings or the body that is live now, with links. It needs a key.
LiveSettings = Callable[[Agent | Tool], Definition]


class AgentRestore:
    def __init__(
        self,
        editor: Editor,
        backup: AgentBackup,
        finder: BackupFinder,
        live_settings: LiveSettings,
        *,
        secrets_as_vars: bool,
    ) -> None:
        self._live_settings = live_settings
        self._editor, self._backup, self._finder, self._secrets_as_vars = editor, backup, finder, secrets_as_vars
        self._before = backup.manifest.item
        self._undeclared: dict[str, bool] = {}  # by name, whether the tool has got a manifest

    def run(self) -> Editor:
        files, draft = self._backup.files, AgentDraft(self._before, self._backup.manifest.filled)
        texts = {file.name: read_text(file) for file in files if file.suffix == ".md"}
        saved = next((read_references(file).lists for file in files if file.name == REFERENCES_FILE), {})
        owners = {
            prompt_backup_name(prompt_path(key)): key for key in (MAIN_LIST, *draft.tool_refs, *draft.prompts, *saved)
        }
        prompts = {owners[name]: text for name, text in texts.items() if name in owners}
        if unplaced := [name for name in texts if name not in owners]:
            self._leave(f"{some(unplaced)} is the prompt of no playbook in its manifest; list it, and restore again")
        replaced = {name for each in saved.values() for name in each.replaced_inline}
        # A list that neither the apply changed nor the manifest declares is still as it was.
        keys = [key for key, each in saved.items() if each.changed or key in draft.tool_refs]
        lists = {key: self._listed(key, saved[key], replaced) for key in keys}
        self._edit(lists, prompts, next((self._block(file) for file in files if file.name == SETTINGS_FILE), None))
        if not self._editor.has_left:
            self._check(lists, prompts)
        return self._editor

    def _manifest(self) -> Manifest[Agent]:
        return next(each for each in self._editor.declared.agents if each.position == self._backup.manifest.position)

    def _leave(self, detail: str) -> None:
        if not any(note.detail == detail for note in self._editor.notes):
            self._editor.note("left", self._backup.manifest, detail)

    def _listed(self, list_name: str, saved: SavedList, replaced_inline: set[str]) -> list[str]:
        """Return the names that a list must have, and declare each tool among them that has no manifest."""
        now = self._before.tool_refs.get(list_name, ())
        names = [name for reference in saved.references if (name := self._name_of(reference, now))]
        # The inline tool is gone, so the agent would be left with neither.
        names += [name for name in now if name in replaced_inline]
        if kept := [name for name in now if name not in names and selects(self._before.keep, name)]:
            self._leave(f"'keep' would leave {some(kept)} attached; exclude that there, as in '!{kept[0]}'")
        return list(dict.fromkeys([*(name for name in now if name in names), *names]))

    def _name_of(self, reference: SavedReference, listed: Sequence[str]) -> str | None:
        """Return the name under which to list a reference, or None if it needs no listing or can have none."""
        desired, name = self._editor.declared.desired, reference.name
        tools: list[Tool | External] = [*desired.tools, *desired.externals]
        pinned = next((each for each in tools if each.id == reference.id), None)
        name = pinned.name if pinned else desired.current_names.get(name or "", name)
        if pinned and (reference.id in listed or (reference.detached and sum(each.name == name for each in tools) > 1)):
            return reference.id
        is_kept = selects(self._before.keep, *filter(None, [name]), exact=reference.id)
        if is_kept and not reference.detached and name not in listed:
            return None
        if name is None:
            subject = f"a reference of {self._before.label}"
            self._editor.note("skipped", subject, f"the library had no tool {reference.id}")
            return None
        if name not in self._undeclared and not any(each.name == name for each in tools):
            self._undeclared[name] = self._declare(reference, name)
        if name in self._undeclared:
            return name if self._undeclared[name] else None
        if reference.has_twin and reference.detached and not pinned:
            self._leave(f"it had another tool named {name}; pin that with `id: {reference.id}`, and restore again")
        return name

    def _declare(self, reference: SavedReference, name: str) -> bool:
        """Give a tool a manifest, and return whether it now has one."""
        if backup := self._finder.deleted(reference, self._backup):
            self._editor = ToolRestore(self._editor, backup, secrets_as_vars=self._secrets_as_vars).create()
            return any(each.name == name for each in self._editor.declared.tools)
        # It is still on the platform, and may have been edited since. As an external tool, it is only referred to.
        manifest = {"name": name, "external": True} | ({"id": reference.id} if reference.has_twin else {})
        only_here = self._editor.declared.must_stay_here("tool", name, pinned=True)
        self._editor.create("tool", name, manifest, only_here=only_here)
        self._editor.reload()
        return True

    def _block(self, file: Path) -> BlockDraft:
        """Draft the block, and declare each tool that it links to and that has no manifest."""
        declared = self._editor.declared
        platform = platform_of(declared.environment)
        if not (shape := platform.agent_settings):
            raise SetupError(f"{file} holds settings, which toolsync cannot write on {platform.title}")
        saved = renamed_links(read_block(file, platform, shape), "tool", declared.desired.current_names)
        for name in sorted({link.name for link in links_in(saved) if link.kind == "tool"}):
            if name not in self._editor.declared.desired.current_names and name not in self._undeclared:
                self._undeclared[name] = self._declare(SavedReference(id="", name=name), name)
        live: Definition = {}
        # The plan that follows a restore says so if the platform cannot be read.
        with suppress(SetupError, PlatformError):
            live = self._live_settings(replace(self._before, settings=saved))
        block = restored_block(
            self._editor, self._manifest(), self._before.settings, shape, saved, live, self._secrets_as_vars
        )
        block.note_left_out(self._editor, self._manifest(), is_needed=True)
        return block

    def _edit(self, lists: Mapping[str, Sequence[str]], prompts: Mapping[str, str], block: BlockDraft | None) -> None:
        editor, manifest = self._editor, self._manifest()
        draft = AgentDraft(manifest.item, manifest.filled, manifest)
        draft.tool_refs |= lists
        for key, text in prompts.items():
            if not draft.has_prompt(key, text):
                draft.set_prompt(key, text, editor)
        edit, homes = AgentEdit(manifest, draft, editor.declared, {}), editor.declared.homes
        listed = (name for names in lists.values() for name in names)
        edit.local_tools = frozenset(name for name in listed if not homes["tool", name].issuperset(manifest.elsewhere))
        if block:
            edit.add_block(block, {name: homes["tool", name] for name in editor.declared.desired.current_names})
        editor.edit([edit])
        editor.reload()

    def _check(self, lists: Mapping[str, Sequence[str]], prompts: Mapping[str, str]) -> None:
        """Leave a note unless the manifest now says what the backup does, and the planner lets that through."""
        draft = AgentDraft(self._manifest().item, {})
        differing = [key for key, names in lists.items() if set(draft.tool_refs.get(key, [""])) != set(names)]
        differing += [prompt_path(key) for key, text in prompts.items() if not draft.has_prompt(key, text)]
        if differing:
            self._leave(f"{some(differing)} could not be written; copy it from the backup")
        elif reason := self._blocked(draft.agent):
            self._leave(f"the next apply would be blocked: {reason}")

    def _blocked(self, agent: Agent) -> str | None:
        """Plan the agent, on a platform that holds its tools and what its manifest declared before the restore."""
        desired, before = self._editor.declared.desired, self._before
        tools = [RemoteTool(each.tool_type, each.id or each.name, intended(each, None)) for each in desired.tools]
        tools += [RemoteTool(ToolType(""), each.id or each.name, {"name": each.name}) for each in desired.externals]
        texts = dict.fromkeys(agent.prompts, "") | {path: prompt.text for path, prompt in before.prompts.items()}
        lists = {**dict.fromkeys(agent.tool_refs, ()), **before.tool_refs}
        row = AgentRow(agent.id or agent.label, agent.label)
        live = RemoteAgent(row, Head("", lists, prompts=texts))
        observed = Observed({"tool": tuple(tools)}, agent_rows=(row,), agents={row.id: live})
        # Only the platform knows what the links in its settings mean.
        alone = replace(desired, agents=(replace(agent, settings={}),))
        actions = plan_offline(self._editor.declared, alone, observed).actions
        return next((action.reason for action in actions if action.kind == "agent"), None)
