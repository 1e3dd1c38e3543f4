"""The editor: collects edits to manifests, the files that they name and toolsync.yaml, then checks and writes them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from controller.documents.files import Document, MemoryTree
from controller.documents.splicing import Unsafe
from controller.documents.text import decode, rewrite
from controller.documents.variables import variables_in
from controller.documents.writing import file_stem, manifest_text, to_yaml
from controller.editing.declared import Declared, Manifest
from controller.editing.drafts import drafted_document
from controller.editing.files import FileEditor, copy_uncommitted
from controller.editing.layers import Place
from controller.editing.reach import check_loads, limits, reached
from controller.editing.secrets import Block, CredentialVariables
from controller.manifests.resolving import environments_of
from controller.manifests.revising import Edit, ManifestEdits, combined, revise
from controller.model.desired import CONFIG_FILE, MANIFEST_FOLDER
from controller.model.environment import Config, Environment
from controller.model.errors import some
from controller.model.frozen import frozen
from controller.model.observed import RemoteTool
from controller.model.public import PublicChange
from controller.model.values import ABSENT, dig
from controller.reconcile.workspace import Workspace
from controller.sources.directory import Directory

# "left" is work that remains for the user; the others need none.
NoteVerb = Literal["created", "updated", "pinned", "limited", "kept", "left", "skipped"]


@frozen(slots=True)
class Note:
    verb: NoteVerb
    subject: str
    path: str = ""
    detail: str = ""
    changes: tuple[PublicChange, ...] = ()  # from the manifest's value to the platform's


@frozen(slots=True)
class Text:
    """The text for a file that a manifest names, such as its code or a prompt."""

    label: str
    path: str
    text: str  # without its last line end
    needs: str | None = None  # for a new file, the manifest's key that will name it


class ManifestEdit:
    """The edits to one manifest and to the files that it names. A subclass works them out for one kind."""

    def __init__(self, manifest: Manifest[Any], declared: Declared) -> None:
        self.manifest, self.declared = manifest, declared
        self.revision = ManifestEdits(self.proves)
        self.texts: list[Text] = []
        self.shares_texts = True  # whether to rewrite a file that another real environment reads too
        self.renamed: Mapping[str, str] = {}  # the new names of the tools that it lists, by the old ones
        self.local_keys: frozenset[str] = frozenset()  # their edits go under this environment's `overrides`
        self.local_tools: frozenset[str] = frozenset()  # so does a list that gains one of these
        self.settings: Mapping[Place, bool] = {}  # each place in a block that is edited, and whether it does too

    def proves(self, document: Document, labels: Collection[str]) -> bool:
        """Tell whether the edited manifest says what the edits with these labels meant."""
        return self.declared.read(document) is not None

    def changes_left(self) -> tuple[PublicChange, ...]:
        """Return, masked, what the user has to change by hand because an edit was refused."""
        return ()

    def place(self) -> None:
        """Send each edit to its layer, and under `overrides` if another real environment could not take it."""
        declared, document, revision = self.declared, self.manifest.document, self.revision
        others = declared.real_holders(document)
        is_flat = document.node.keys().isdisjoint(("extends", "overrides", "from"))
        if is_flat and not (others or self.local_tools):
            return
        layers = declared.layers(self.manifest)
        layers = replace(layers, is_shared=bool(others), renamed=self.renamed, local_tools=self.local_tools)
        layers = replace(layers, settings=self.settings)
        known = declared.faults(document, others)

        def harms(local: frozenset[str]) -> bool:
            trial = replace(layers, local_keys=local)
            possible = []
            for each in revision.edits.values():
                # Such an edit is refused when it is made.
                with suppress(Unsafe):
                    trial.placed(each)
                    possible.append(each)
            edited = drafted_document(trial.edited(combined(possible))[1])
            return bool(edited and declared.faults(replace(document, node=edited.node), others) - known)

        local = self.local_keys if others else frozenset()
        if others and harms(local):
            local = frozenset(revision.changes())
            for key in revision.changes():
                if key not in self.local_keys and not harms(local - {key}):
                    local -= {key}
        if "name" in local:
            # Agents that all environments share list the tool by one name.
            revision.refuse(["name"], f"{', '.join(others)} cannot hold that name")
        revision.placed = replace(layers, local_keys=local).placed

    def summary(self) -> str:
        """Return the labels of the edits that were made, with a word on those that are for this environment alone."""
        name, labels = self.declared.environment.name, []
        parts: dict[str, Edit] = {}
        for label, edit in self.revision.edits.items():
            parts |= {key: {key: edit[key]} for key in edit} if label == ", ".join(edit) else {label: edit}
        for label, edit in parts.items():
            before, after = self.revision.placed(edit).get("overrides", (None, None))
            labels.append(label if dig(before, name) == dig(after, name) else f"{label} under overrides.{name}")
        return ", ".join(labels)


class Editor(FileEditor):
    """Edits a project as one environment reads it, with a note for each thing done or left. Only `save` writes."""

    def __init__(self, tree: Directory, config: Config, environment: Environment, variables: Mapping[str, str]) -> None:
        super().__init__(tree)
        snapshot = MemoryTree({path: self.original(path) or b"" for path in self.manifest_paths}, self.original)
        self._unedited = Declared(snapshot, config, environment, variables)
        self._given_variables = variables
        self.declared = self._unedited  # as of the last `reload`
        self.notes: list[Note] = []
        self.hints: list[str] = []  # advice on the whole run
        self.ignored: list[str] = []  # the entries of each `ignore` that was written
        self._examined: set[tuple[str, int]] = set()  # manifests, by position
        self._noted: set[tuple[str, int]] = set()

    def copy(self) -> Self:
        """Return an editor with the same edits, on which a further one can be tried and dropped."""
        trial = copy(self)
        trial.files, trial.notes = dict(self.files), list(self.notes)
        trial._examined, trial._noted = set(self._examined), set(self._noted)
        return trial

    def result(self) -> MemoryTree:
        snapshot = self._unedited.snapshot
        return replace(snapshot, files={**snapshot.files, **self.files})

    def reload(self) -> None:
        """Make `declared` show the edits so far."""
        old = self._unedited
        self.declared = Declared(self.result(), old.config, old.environment, old.variables) if self.files else old

    def add_variables(
        self, tools: Sequence[RemoteTool], vault: Collection[str], blocks: Iterable[Block] = ()
    ) -> CredentialVariables:
        """Name a variable for each credential of these tools and blocks, and read the project as if those were set."""
        old = self._unedited
        variables = CredentialVariables(tools, vault, old.variables, self.declared.words(), blocks)
        self._unedited = Declared(old.snapshot, old.config, old.environment, {**old.variables, **variables.values})
        self.reload()
        return variables

    def note(
        self, verb: NoteVerb, about: Manifest[Any] | str, detail: str = "", changes: tuple[PublicChange, ...] = ()
    ) -> None:
        if isinstance(about, str):
            self.notes.append(Note(verb, about, "", detail, changes))
        else:
            self.notes.append(Note(verb, about.subject, about.path, detail, changes))
            self._noted.add(about.position)

    @property
    def has_left(self) -> bool:
        return any(note.verb == "left" for note in self.notes)

    @property
    def unchanged(self) -> int:
        """How many manifests were examined and needed nothing."""
        return len(self._examined - self._noted)

    def create(
        self, kind: str, name: str, manifest: Mapping[str, Any], *, only_here: bool, texts: Iterable[Text] = ()
    ) -> None:
        """Add a manifest in a file of its own, with the new files that it names."""
        if only_here:
            manifest = {**manifest, "environments": [self.declared.environment.name]}
        prefix = "" if kind == "tool" else f"{kind}-"
        path = self.new_path(f"{MANIFEST_FOLDER}/{prefix}{file_stem(name)}", ".yaml")
        self.files[path] = manifest_text(manifest).encode()
        self.ignored += manifest.get("ignore", ())
        detail = f"ignores {some(manifest['ignore'])}" if "ignore" in manifest else ""
        self.notes.append(Note("created", f"{kind} {name}", path, detail))
        self._create_texts(f"{kind} {name}", texts)

    def _create_texts(self, subject: str, texts: Iterable[Text]) -> None:
        for each in texts:
            self.files[each.path] = f"{each.text}\n".encode()
            self.notes.append(Note("created", f"{each.label} of {subject}", each.path))

    def edit(self, edits: Sequence[ManifestEdit]) -> None:
        """Make these edits. One that cannot be made safely ends up in its revision's `refused`, and is noted."""
        for each in edits:
            if each.revision.edits:
                each.place()
        self._revise((each.manifest.document, each.revision) for each in edits if each.revision.edits)
        self._rewrite_texts(edits)
        for each in edits:
            manifest, revision, made = each.manifest, each.revision, each.revision.changes()
            self._examined.add(manifest.position)
            self._create_texts(manifest.subject, (text for text in each.texts if text.needs in made))
            if "ignore" in made and made["ignore"][1] is not ABSENT:
                self.ignored += made["ignore"][1]
            if revision.edits:
                self.note("updated", manifest, each.summary())
            if revision.refused:
                reasons = "; ".join(f"{label}: {reason}" for label, reason in revision.refused.items())
                self.note("left", manifest, reasons, each.changes_left())

    def _revise(self, revisions: Iterable[tuple[Document, ManifestEdits]]) -> None:
        by_file: dict[str, dict[int, ManifestEdits]] = defaultdict(dict)
        for document, revision in revisions:
            if document.path not in self.files and self.is_linked(document.path):
                revision.refuse(revision.edits, "its file is behind a link")
            else:
                by_file[document.path][document.index] = revision
        for path, each in by_file.items():
            content = self.files.get(path) or self.original(path) or b""
            if (revised := revise(path, content, each)) != content:
                self.files[path] = revised

    def _rewrite_texts(self, edits: Sequence[ManifestEdit]) -> None:
        """Rewrite each code or prompt file whose readers all want the same new text."""
        by_file: dict[str, list[tuple[ManifestEdit, Text]]] = defaultdict(list)
        for edit in edits:
            for text in edit.texts:
                if text.needs is None:
                    by_file[text.path].append((edit, text))
        for path, wishes in by_file.items():
            first, text = wishes[0]
            if obstacle := self._text_obstacle(path, first, [each.text for _, each in wishes]):
                for edit, each in wishes:
                    edit.texts.remove(each)
                    edit.revision.refuse([each.label], f"{path} {obstacle}")
            else:
                self.files[path] = rewrite(self.original(path) or b"", f"{text.text}\n")
                names = some(list(dict.fromkeys(edit.manifest.name for edit, _ in wishes)))
                self.notes.append(Note("updated", f"{first.manifest.kind} {names}", path, text.label))
                self._noted.update(edit.manifest.position for edit, _ in wishes)

    def _text_obstacle(self, path: str, edit: ManifestEdit, texts: Sequence[str]) -> str | None:
        if self.is_linked(path):
            return "is behind a link"
        readers, here = self._readers[self.real_path(path)].values(), self.declared.environment.name
        agreed = sum(text.strip() == texts[0].strip() for text in texts)
        if agreed < len(readers) or not all(here in environments for environments in readers):
            other = "agent or playbook" if edit.manifest.kind == "agent" else edit.manifest.kind
            return f"serves another {other} too; give this one its own file"
        if not edit.shares_texts and (real := self.declared.real(set().union(*readers) - {here})):
            return f"also serves {', '.join(real)}, which would change too; pull with --prompts to take it all the same"
        return None

    @cached_property
    def _readers(self) -> dict[Path, dict[int, set[str]]]:
        """By file, and by each key that names it, the environments in which that key does."""
        readers: dict[Path, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
        for key, paths in enumerate(self.declared.named_files):
            for environment, path in paths.items():
                if path.isprintable():
                    readers[self.real_path(path)][key].add(environment)
        return readers

    def configure(self, key: str, value: str) -> str | None:
        """Give the environment a setting in toolsync.yaml, after `check`. Return why that cannot be done, if so."""
        name = self.declared.environment.name
        settings, old = {name: {key: value}}, self.original(CONFIG_FILE)
        revision = ManifestEdits(
            lambda document, _: dig(document.node, "environments", name, key) == value,
            {key: {"environments": ({name: {}}, settings)}},
        )
        if self.is_linked(CONFIG_FILE):
            return "the file is behind a link"
        if old is None:
            self.files[CONFIG_FILE] = to_yaml({"version": 1, "environments": settings}).encode()
        elif (new := revise(CONFIG_FILE, old, {0: revision})) != old:
            self.files[CONFIG_FILE] = new
        return revision.refused.get(key)

    def check(self, unfit: Mapping[str, Collection[str]]) -> None:
        """Keep each manifest from the platforms that cannot hold it, and raise unless the project then loads.

        `unfit` gives, for each new tool, the environments that would skip it.
        """
        declared = self._unedited
        self.files = {path: new for path, new in self.files.items() if new != declared.snapshot.files.get(path)}
        if not self.files:
            return
        revisions = []
        for document, subject, causes in limits(declared, self.result(), self.files, unfit):
            staying = [name for name in declared.served(document) if name not in causes]
            edit = {"environments": (environments_of(document) or ABSENT, staying)}
            revisions.append((document, ManifestEdits(lambda *_: True, {"environments": edit})))
            reason = f"{', '.join(sorted(causes))} cannot hold it: {min(causes.values())}"
            self.notes.append(Note("limited", subject, document.path, f"limited to {', '.join(staying)}, as {reason}"))
            self._noted.add((document.path, document.index))
        self._revise(revisions)
        check_loads(declared, self.result())
        used = {name for path, content in self.files.items() for name in variables_in(decode(path, content))}
        if new := sorted(used.intersection(declared.variables).difference(self._given_variables)):
            self.hints.append("Credentials became variables. Set these wherever the project is loaded:")
            self.hints += [f"  TOOLSYNC_VAR_{name}" for name in new]
        self.hints += reached(declared, self.result(), self.files)

    def save(self, workspace: Workspace) -> Path | None:
        """Write the files, and return the folder with copies of those whose old content Git does not hold, if any."""
        copies = copy_uncommitted(self.root, self.replaced(), workspace, self.declared.environment.name)
        self.write()
        return copies
