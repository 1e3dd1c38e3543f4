"""Gathers a pull's new and edited files, with a note for each, and writes them once everything is worked out."""

import os
import shlex
import shutil
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from secrets import token_hex
from typing import Any, Literal

from controller.documents.editing import Edit, Revision, revise, rewrite
from controller.documents.files import MemoryTree
from controller.documents.writing import file_stem, manifest_text
from controller.editing.copies import save_uncommitted
from controller.editing.declared import Declared, Written
from controller.editing.edits import AgentEditor, ToolEditor
from controller.editing.reach import placement
from controller.model.desired import MANIFEST_FOLDER, MAX_FILE_BYTES, Secret
from controller.model.errors import InvalidInput, SetupError, some
from controller.model.public import PublicChange
from controller.model.values import dig
from controller.reconcile.workspace import Workspace
from controller.redaction.names import is_sensitive_name
from controller.sources.directory import Directory, too_large

# "left" is work that remains for the user; the others need none.
NoteVerb = Literal["created", "updated", "pinned", "limited", "kept", "left", "skipped"]


@dataclass(frozen=True, slots=True)
class Note:
    verb: NoteVerb
    subject: str
    place: str = ""
    detail: str = ""
    changes: tuple[PublicChange, ...] = ()  # from the manifest's value to the platform's


@dataclass
class Outcome:
    files: dict[str, bytes] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    unchanged: set[tuple[str, int]] = field(default_factory=set)  # manifests, by file and place in it
    new_prompts: int = 0  # of the created files
    inline_left: int = 0
    harmless_headers: set[str] = field(default_factory=set)  # ignored, though not named like a credential
    random_looking: list[str] = field(default_factory=list)  # the fields that were withheld for a value's look
    variables: list[str] = field(default_factory=list)  # the new ones, which the user has to set
    secrets: list[Secret] = field(default_factory=list)  # those that got a manifest
    reached: dict[str, list[str]] = field(default_factory=dict)  # the changed files, by other real environment
    to_plan: str | None = None  # the restored name, if only a real plan can tell whether the next apply is blocked


class ManifestFolder:
    def __init__(self, tree: Directory) -> None:
        self._root = tree.root
        self._folder = tree.root / MANIFEST_FOLDER
        exists = os.path.lexists(self._folder)
        paths, problems = tree.manifest_paths() if exists else ([], [])
        if problems:
            raise InvalidInput(problems)
        self.snapshot = MemoryTree({path: tree.read(path) or b"" for path in paths}, cache(tree.read))
        self._taken = {MANIFEST_FOLDER: self._file_names(MANIFEST_FOLDER)}
        self._uses: Counter[tuple[str, str, str]] = Counter()
        self._new: set[str] = set()

    def new_path(self, stem: str, suffix: str = ".yaml", folder: str = MANIFEST_FOLDER) -> str:
        if folder not in self._taken:
            self._taken[folder] = self._file_names(folder)
        while True:
            self._uses[folder, stem, suffix] += 1
            number = self._uses[folder, stem, suffix]
            file = f"{stem}{suffix}" if number == 1 else f"{stem}-{number}{suffix}"
            if file not in self._taken[folder]:
                self._taken[folder].add(file)
                self._new.add(path := f"{folder}/{file}")
                return path

    def _file_names(self, folder: str) -> set[str]:
        path = self._root / folder
        return {entry.name.casefold() for entry in path.iterdir()} if path.is_dir() else set()

    def real_path(self, path: str) -> Path:
        return Path(os.path.realpath(self._root / path))

    def is_linked(self, path: str) -> bool:
        return self.real_path(path) != self._root / path

    def write(self, files: Mapping[str, bytes], workspace: Workspace, environment: str) -> Path | None:
        """Write the files, and return the folder with copies of those whose old content Git does not hold, if any.

        All are staged before any is replaced, so a full disk leaves the project as it was.
        """
        if oversized := [too_large(path) for path, content in files.items() if len(content) > MAX_FILE_BYTES]:
            raise InvalidInput(oversized)
        staged: dict[str, Path] = {}
        old: dict[str, bytes] = {}
        path = MANIFEST_FOLDER
        try:
            self._folder.mkdir(exist_ok=True)
            for path, content in files.items():
                if (found := self._untouched(path)) is not None:
                    old[path] = found
                staged[path] = (self._root / path).with_name(f".pull-{token_hex(8)}")
                with staged[path].open("xb") as file:
                    if path in old:
                        shutil.copymode(self._root / path, staged[path])
                    file.write(content)
            copies = save_uncommitted(self._root, old, workspace, environment)
            for path in files:
                staged[path].replace(self._root / path)
                del staged[path]
        except OSError as error:
            raise SetupError(f"cannot write {path} ({error.strerror}); fix that, and run it again") from None
        finally:
            for leftover in staged.values():
                leftover.unlink(missing_ok=True)
        return copies

    def _untouched(self, path: str) -> bytes | None:
        """Return what a file holds, or None if there is none. Raise unless that is what the pull started from."""
        if self.is_linked(path):
            raise SetupError(f"{path} goes through a link, so nothing was written; replace the link")
        target = self._root / path
        # Asked for a path that it has not seen, the snapshot would read the disk as it is now.
        expected = None if path in self._new else self.snapshot.read(path)
        if (target.read_bytes() if target.exists() else None) != expected:
            raise SetupError(f"{path} changed during the pull, so nothing was written; run it again")
        return expected


class Recorder:
    def __init__(self, folder: ManifestFolder, declared: Declared) -> None:
        self.outcome = Outcome()
        self._folder = folder
        self._declared = declared
        self._diverging: set[tuple[str, int]] = set()  # the manifests that still differ, by file and place in it
        self._code_users = Counter(
            file
            for paths in declared.code_files
            for file in {folder.real_path(path) for path in paths.values() if path.isprintable()}
        )
        self._prompt_users: dict[Path, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
        for key, paths in enumerate(declared.prompt_files):
            for environment, path in paths.items():
                if path.isprintable():
                    self._prompt_users[folder.real_path(path)][key].add(environment)

    def note(self, note: Note) -> None:
        self.outcome.notes.append(note)

    def keep(self, kind: str, name: str, written: Written, labels: Sequence[str]) -> None:
        """Note the values of a manifest that stay because only the project changed them."""
        if labels:
            self._diverging.add((written.document.path, written.document.index))
            detail = f"{some(labels, 10)}: changed here, and not deployed yet"
            self.note(Note("kept", f"{kind} {name}", written.document.path, detail))

    def conflict(
        self, kind: str, name: str, written: Written, labels: Sequence[str], changes: tuple[PublicChange, ...] = ()
    ) -> None:
        """Note the values of a manifest that stay because both sides changed them."""
        if labels:
            self._diverging.add((written.document.path, written.document.index))
            detail = (
                f"{some(labels, 10)}: changed both here and on the platform; settle it by hand, or take the "
                f"platform's side with --overwrite {shlex.quote(name)}"
            )
            self.note(Note("left", f"{kind} {name}", written.document.path, detail, changes))

    def create(self, kind: str, name: str, manifest: Mapping[str, Any], *, only_here: bool) -> None:
        if only_here:
            manifest = {**manifest, "environments": [self._declared.environment.name]}
        path = self._folder.new_path(("" if kind == "tool" else f"{kind}-") + file_stem(name))
        self.outcome.files[path] = manifest_text(manifest).encode()
        detail = f"ignores {some(manifest['ignore'])}" if "ignore" in manifest else ""
        self.note(Note("created", f"{kind} {name}", path, detail))
        self._note_headers(manifest.get("ignore", ()))

    def _note_headers(self, ignore: Sequence[str]) -> None:
        names = (entry.partition("headers.")[2] for entry in ignore if not entry.startswith("requestBody"))
        plain = self._declared.environment.plain_headers
        self.outcome.harmless_headers |= {
            name for name in names if name and not is_sensitive_name(name) and name.lower() not in plain
        }

    def is_linked(self, path: str) -> bool:
        return self._folder.is_linked(path)

    def prompt_users(self, path: str) -> list[set[str]]:
        """Return, for each `promptFile` key that names this file, the environments in which it does."""
        return list(self._prompt_users[self._folder.real_path(path)].values())

    def new_prompt_path(self, folder: str, stem: str) -> str:
        return self._folder.new_path(stem, ".md", folder)

    def create_prompt(self, subject: str, path: str, text: str) -> None:
        self.outcome.files[path] = f"{text}\n".encode()
        self.outcome.new_prompts += 1
        self.note(Note("created", subject, path))

    def rewrite_prompt(self, subject: str, path: str, text: str) -> None:
        self.outcome.files[path] = rewrite(self._folder.snapshot.read(path) or b"", f"{text}\n")
        self.note(Note("updated", subject, path, "prompt"))

    def edit(self, editors: Sequence[tuple[str, ToolEditor | AgentEditor]]) -> None:
        by_file: dict[str, dict[int, Revision]] = defaultdict(dict)
        for _, editor in editors:
            if editor.revision.edits:
                renamed = editor.renamed if isinstance(editor, AgentEditor) else {}
                if layers := placement(self._declared, editor.written, editor.revision, renamed):
                    editor.revision.placed = layers.placed
                by_file[editor.written.document.path][editor.written.document.index] = editor.revision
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
            self._note_headers(revision.changes().get("ignore", ((), ()))[1])
            if revision.edits:
                self.note(Note("updated", subject, path, self._edited(revision)))
            if revision.refused:
                reasons = "; ".join(f"{label}: {reason}" for label, reason in revision.refused.items())
                self.note(Note("left", subject, path, reasons, editor.changes_left()))
            place = (path, editor.written.document.index)
            if not (revision.edits or revision.refused or wrote_code or place in self._diverging):
                self.outcome.unchanged.add(place)

    def _edited(self, revision: Revision) -> str:
        """Return the labels of the edits that were made, with a word on those that are for this environment alone."""
        name = self._declared.environment.name

        def is_override(edit: Edit) -> bool:
            before, after = revision.placed(edit).get("overrides", (None, None))
            return bool(dig(before, name) != dig(after, name))

        parts: dict[str, Edit] = {}
        for label, edit in revision.edits.items():
            parts |= {key: {key: edit[key]} for key in edit} if label == ", ".join(edit) else {label: edit}
        return ", ".join(f"{key} under overrides.{name}" if is_override(edit) else key for key, edit in parts.items())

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
