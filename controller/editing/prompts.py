"""Takes agents' live prompts into their manifests and prompt files."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence

from controller.documents.writing import Verbatim, file_stem, is_writable
from controller.editing.declared import Declared
from controller.editing.edits import PromptKeys
from controller.editing.files import Note, Recorder
from controller.editing.pull.merging import prompt_side
from controller.editing.pull.names import AgentTarget
from controller.model.desired import MAIN_LIST, MANIFEST_FOLDER, playbook_list, prompt_path, same_prompt
from controller.model.errors import some
from controller.model.observed import Observed
from controller.redaction.prose import credentials_in_prose
from controller.redaction.spans import Suspect


class PromptPull:
    def __init__(self, declared: Declared, observed: Observed, recorder: Recorder, *, everything: bool) -> None:
        """Without `everything`, only the prompts that a manifest declares are taken."""
        self._declared, self._observed, self._recorder, self._everything = declared, observed, recorder, everything
        self._touched: list[AgentTarget] = []
        self._known: set[str] | None = None
        self._new_files: dict[tuple[int, str], tuple[str, str]] = {}
        self._rewrites: dict[str, list[tuple[AgentTarget, str]]] = {}

    def keys(self, target: AgentTarget, written: PromptKeys) -> PromptKeys:
        """Return what the manifest should say of its prompts, given what it says now."""
        result = dict(written)
        if not (target.whole and target.head):
            return result
        for list_name in target.head.lists:
            path = prompt_path(list_name)
            old, live = target.agent.prompts.get(path), target.head.prompts.get(path)
            if live is None or (same_prompt(old.text, live) if old else not (self._everything and live.strip())):
                continue
            side = prompt_side(path, old.text, live, target.past) if old and target.past else "platform"
            if side != "platform":
                assert target.written
                note = self._recorder.keep if side == "here" else self._recorder.conflict
                note("agent", target.agent.label, target.written, [path])
                continue
            text = re.sub(r"\r\n?", "\n", live).rstrip("\n")
            self._touched.append(target)
            if obstacle := self._obstacle(text, old.text if old else ""):
                self._leave(target, f"{path}: {obstacle}")
            elif old is None:
                result[list_name] = {"promptFile": self._new_file(target, list_name, text)}
            elif old.file:
                self._rewrites.setdefault(old.file, []).append((target, text))
            else:
                result[list_name] = {"prompt": Verbatim(f"{text}\n" if "\n" in text else text)}
        return result

    def write_new(self, target: AgentTarget, list_names: Sequence[str]) -> None:
        """Write the new files that the agent's manifest now names beside these lists."""
        for list_name in list_names:
            if found := self._new_files.pop((id(target), list_name), None):
                self._recorder.create_prompt(f"{prompt_path(list_name)} of agent {target.agent.label}", *found)

    def rewrite_files(self) -> None:
        """Rewrite each prompt file whose readers all want the same new text."""
        documents = (target.written.document for target in self._touched if target.written)
        self._recorder.outcome.unchanged -= {(document.path, document.index) for document in documents}
        for path, readers in self._rewrites.items():
            text = readers[0][1]
            if obstacle := self._file_obstacle(path, readers):
                for target, _ in readers:
                    self._leave(target, f"{path} {obstacle}")
            else:
                agents = some(list(dict.fromkeys(target.agent.label for target, _ in readers)))
                self._recorder.rewrite_prompt(f"agent {agents}", path, text)

    def _file_obstacle(self, path: str, readers: Sequence[tuple[AgentTarget, str]]) -> str | None:
        if self._recorder.is_linked(path):
            return "is behind a link"
        users = self._recorder.prompt_users(path)
        agreed = Counter(same_prompt(text, readers[0][1]) for _, text in readers)
        here = sum(self._declared.environment.name in environments for environments in users)
        if agreed[True] < len(users) or here < len(users):
            return "serves another agent or playbook, which would change too; give this one its own file"
        others = sorted(set().union(*users) - {self._declared.environment.name})
        if not self._everything and (real := [name for name in others if self._declared.any_real([name])]):
            return f"also serves {', '.join(real)}, which would change too; pull with --prompts to take it all the same"
        return None

    def _obstacle(self, text: str, old: str) -> str | None:
        if not text.strip():
            return "it is empty on the platform"
        if not is_writable(text) or "\0" in text:
            return "it holds a character that a text file cannot"
        # What the manifest says is in Git already.
        held = credentials_in_prose(text, self._credentials(), self._declared.environment.harmless)
        if found := [each for each in held if each not in old]:
            line = text.count("\n", 0, max(text.find(found[0]), 0)) + 1
            remedy = "take it out in the console, or copy the prompt by hand"
            if isinstance(found[0], Suspect):
                remedy = "take it out in the console, or list it under plainValues in toolsync.yaml if it is only an id"
            return f"line {line} seems to hold a credential; {remedy}"
        return None

    def _credentials(self) -> set[str]:
        if self._known is None:
            heads = (agent.head for agent in self._observed.agents.values() if agent.head)
            tools = (*self._observed.tools, *(tool for head in heads for tool in head.inline_tools))
            self._known = {
                found
                for tool in tools
                if tool.tool_type.schema
                for found in tool.tool_type.credentials(tool.definition, (), self._observed.secrets)
            }
        return self._known

    def _new_file(self, target: AgentTarget, list_name: str, text: str) -> str:
        folder = posixpath.dirname(target.written.document.path) if target.written else MANIFEST_FOLDER
        playbook = "" if list_name == MAIN_LIST else f"-{file_stem(list_name.removeprefix(playbook_list('')))}"
        path = self._recorder.new_prompt_path(folder, f"agent-{file_stem(target.agent.label)}{playbook}")
        self._new_files[id(target), list_name] = (path, text)
        return posixpath.basename(path)

    def _leave(self, target: AgentTarget, detail: str) -> None:
        place = target.written.document.path if target.written else ""
        self._recorder.note(Note("left", f"agent {target.agent.label}", place, detail))
