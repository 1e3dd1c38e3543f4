"""Drafts what an agent's manifest is to say, and works out the edits that make it say so."""

import posixpath
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from controller.documents.files import Document
from controller.documents.parsing import free_form, is_null
from controller.documents.variables import escape
from controller.documents.writing import Verbatim, file_stem, is_writable
from controller.editing.blocks import BlockEdit
from controller.editing.declared import Declared, Manifest, prompt_holders
from controller.editing.editor import Editor, Text
from controller.editing.layers import with_renames
from controller.manifests.revising import Edit
from controller.model.desired import MAIN_LIST, MANIFEST_FOLDER, Agent, playbook_list, prompt_path, same_prompt
from controller.model.public import PublicChange
from controller.model.values import ABSENT, map_scalars
from controller.planning.public import masked_prompts
from controller.redaction.prose import credentials_in_prose
from controller.redaction.spans import Suspect


class AgentDraft:
    """The keys of an agent's manifest that can be edited. It starts as what `node` says, and is changed in place."""

    def __init__(self, agent: Agent, node: Mapping[str, Any], manifest: Manifest[Agent] | None = None) -> None:
        self.agent, self.manifest = agent, manifest
        self.tool_refs: dict[str, Sequence[str]] = dict(agent.tool_refs)
        self.keep, self.replace_inline = list(agent.keep), agent.replace_inline
        self._holders = prompt_holders(node)
        # By list, the `prompt` or `promptFile` key that stands beside it.
        self.prompts: dict[str, dict[str, Any]] = {}
        for name, holder in self._holders.items():
            if keys := [key for key in ("prompt", "promptFile") if not is_null(holder.get(key))]:
                self.prompts[name] = {key: map_scalars(holder[key], str) for key in keys}
        self._has_vars = not is_null(node.get("vars"))
        self.texts: list[Text] = []

    @property
    def about(self) -> Manifest[Agent] | str:
        """What a note on it is about."""
        return self.manifest or f"agent {self.agent.label}"

    def fields(self) -> dict[str, Any]:
        def entry(name: str) -> dict[str, Any]:
            references = {"toolRefs": list(self.tool_refs[name])} if name in self.tool_refs else {}
            return {**references, **self.prompts.get(name, {})}

        playbooks = {}
        for name in {**self.tool_refs, **self.prompts}:
            if name != MAIN_LIST:
                is_mapping = name in self.prompts or name in self._holders
                playbooks[_playbook_id(name)] = entry(name) if is_mapping else list(self.tool_refs[name])
        rest = {"replaceInline": self.replace_inline, "playbooks": playbooks, "keep": self.keep}
        return entry(MAIN_LIST) | {key: value for key, value in rest.items() if value}

    def has_prompt(self, list_name: str, text: str) -> bool:
        """Tell whether this is the prompt that the manifest declares beside a list. None counts as an empty one."""
        old = self.agent.prompts.get(prompt_path(list_name))
        return same_prompt(old.text if old else "", text)

    def set_prompt(self, list_name: str, text: str, editor: Editor, credentials: Collection[str] = ()) -> None:
        """Put a prompt where the old one is, or else in a new file. One that may not go into Git is left."""
        label, text = prompt_path(list_name), re.sub(r"\r\n?", "\n", text).rstrip("\n")
        old = self.agent.prompts.get(label)
        held = credentials_in_prose(text, credentials, editor.declared.environment.harmless)
        if old and old.is_composed:
            before, after = masked_prompts((old.text, text), credentials, editor.declared.environment.harmless)
            detail = f"{label}: it is filled in or joined from parts, so make this change by hand"
            editor.note("left", self.about, detail, (PublicChange(label, before, after, "unknown", "prompt"),))
            return
        text = escape(text) if self._has_vars else text
        # What the manifest says is in Git already.
        if obstacle := _prompt_obstacle(text, [each for each in held if not (old and each in old.text)]):
            editor.note("left", self.about, f"{label}: {obstacle}")
        elif old is None:
            folder = posixpath.dirname(self.manifest.path) if self.manifest else MANIFEST_FOLDER
            playbook = "" if list_name == MAIN_LIST else f"-{file_stem(_playbook_id(list_name))}"
            path = editor.new_path(f"{folder}/agent-{file_stem(self.agent.label)}{playbook}", ".md")
            self.prompts[list_name] = {"promptFile": posixpath.basename(path)}
            self.texts.append(Text(label, path, text, needs="playbooks" if playbook else "promptFile"))
        elif old.file:
            self.texts.append(Text(label, old.file, text))
        else:
            self.prompts[list_name] = {"prompt": Verbatim(f"{text}\n" if "\n" in text else text)}


def _playbook_id(list_name: str) -> str:
    return list_name.removeprefix(playbook_list(""))


def _prompt_obstacle(text: str, credentials: Sequence[str]) -> str | None:
    if not text.strip():
        return "it is empty on the platform"
    if not is_writable(text) or "\0" in text:
        return "it holds a character that a text file cannot"
    if not credentials:
        return None
    line = text.count("\n", 0, max(text.find(credentials[0]), 0)) + 1
    remedy = "copy the prompt by hand"
    if isinstance(credentials[0], Suspect):
        remedy = "list it under plainValues in toolsync.yaml if it is only an id"
    return f"line {line} seems to hold a credential; take it out in the console, or {remedy}"


class AgentEdit(BlockEdit):
    def __init__(
        self, manifest: Manifest[Agent], draft: AgentDraft, declared: Declared, renamed: Mapping[str, str]
    ) -> None:
        super().__init__(manifest, declared)
        self.texts, self.renamed = draft.texts, renamed
        before, after = AgentDraft(manifest.item, manifest.filled).fields(), draft.fields()
        self._changes: Edit = {
            key: (before.get(key, ABSENT), after.get(key, ABSENT))
            for key in {**before, **after}
            if before.get(key) != after.get(key)
        }
        if draft.replace_inline and self._changes:
            # Half of such an edit could remove an inline tool that has to stay, or list a tool that has no manifest.
            self.revision.edits = {", ".join(self._changes): self._changes}
        else:
            self.revision.edits = {key: {key: change} for key, change in self._changes.items()}
        own = manifest.document.node
        if renamed and not self._changes and with_renames(free_form(own), renamed) != free_form(own):
            # Only another environment's list has the renamed tool.
            self.revision.edits = {"toolRefs": {}}

    @property
    def is_made(self) -> bool:
        return self._changes.keys() <= self.revision.changes().keys()

    def changes_left(self) -> tuple[PublicChange, ...]:
        made = self.revision.changes()
        return super().changes_left() + tuple(
            PublicChange(key, _without_prompts(before), _without_prompts(after), "unknown")
            for key, (before, after) in self._changes.items()
            if key not in made and key != "prompt"
        )

    def proves(self, document: Document, labels: Collection[str]) -> bool:
        agent = self.declared.read(document)
        if not (isinstance(agent, Agent) and super().proves(document, labels)):
            return False
        fields = AgentDraft(agent, self.declared.filled(document)).fields()
        made = self._changes.keys() & self.revision.changes().keys()
        return all(fields.get(key, ABSENT) == self._changes[key][1] for key in made)


def _without_prompts(value: Any) -> Any:
    """Return a key's value as a note shows it. A prompt is too long for one line."""
    if isinstance(value, dict):
        return {
            key: "…" if key == "prompt" and isinstance(item, str) else _without_prompts(item)
            for key, item in value.items()
        }
    return None if value is ABSENT else value
