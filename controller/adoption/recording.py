"""Gathers a pull's new and edited files, with a note for each."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from controller.adoption.declared import Declared
from controller.adoption.files import ManifestFolder
from controller.adoption.outcome import Note, Outcome
from controller.adoption.references import AgentEditor
from controller.adoption.tool_drafts import manifest_text
from controller.adoption.tool_edits import ToolEditor
from controller.manifests.editing import Revision, revise, rewrite
from controller.model.wording import some


class Recorder:
    def __init__(self, folder: ManifestFolder, declared: Declared) -> None:
        self.outcome = Outcome()
        self._folder = folder
        self._declared = declared
        self._code_users = Counter(
            file
            for paths in declared.code_files
            for file in {folder.real_path(path) for path in paths if path.isprintable()}
        )

    def note(self, note: Note) -> None:
        self.outcome.notes.append(note)

    def create(self, kind: str, name: str, manifest: Mapping[str, Any], *, only_here: bool) -> None:
        if only_here:
            manifest = {**manifest, "environments": [self._declared.environment.name]}
        path = self._folder.new_path(name, "agent-" if kind == "agent" else "")
        self.outcome.files[path] = manifest_text(manifest).encode()
        detail = f"ignores {some(manifest['ignore'])}" if "ignore" in manifest else ""
        self.note(Note("created", f"{kind} {name}", path, detail))

    def edit(self, editors: Sequence[tuple[str, ToolEditor | AgentEditor]]) -> None:
        by_file: dict[str, dict[int, Revision]] = defaultdict(dict)
        for _, editor in editors:
            if editor.revision.edits:
                by_file[editor.written.document.path][editor.written.index] = editor.revision
        for path, revisions in by_file.items():
            content = self.outcome.files.get(path, self._folder.snapshot.files[path])
            if self._folder.is_linked(path):
                for revision in revisions.values():
                    revision.refuse(revision.edits, "its file is behind a link")
            elif (revised := revise(path, content, revisions)) != content:
                self.outcome.files[path] = revised
        for subject, editor in editors:
            revision, path = editor.revision, editor.written.document.path
            wrote_code = isinstance(editor, ToolEditor) and self._write_code(subject, editor)
            if revision.edits:
                self.note(Note("updated", subject, path, ", ".join(revision.edits)))
            if revision.refused:
                reasons = "; ".join(f"{label}: {reason}" for label, reason in revision.refused.items())
                self.note(Note("left", subject, path, reasons, editor.changes_left()))
            self.outcome.unchanged += not (revision.edits or revision.refused or wrote_code)

    def _write_code(self, subject: str, editor: ToolEditor) -> bool:
        if editor.code_file is None:
            return False
        path, code = editor.code_file
        if self._folder.is_linked(path) or self._code_users[self._folder.real_path(path)] > 1:
            editor.code_file = None
            editor.revision.refuse(["code"], f"{path} is behind a link, or serves another tool too")
            return False
        self.outcome.files[path] = rewrite(self._folder.snapshot.read(path) or b"", code)
        self.note(Note("updated", subject, path, "code"))
        return True
