"""A project part-way through a restore: its files so far, and what the next apply would make of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from controller.documents.editing import Edit, Revision, revise
from controller.editing.declared import Declared, Written
from controller.editing.files import ManifestFolder, Note, Recorder
from controller.model.desired import Desired, Policy
from controller.model.observed import Observed
from controller.model.plan import Plan
from controller.planning.planner import plan
from controller.planning.tools import match_tools

# These depend on Git's history or on other tools, so only a real plan can judge them.
_UNDECIDED = frozenset({"credential-lost", "secret-to-new-host"})


@dataclass(frozen=True)
class Restored:
    """Each step returns a new one, so a step can be tried and dropped."""

    folder: ManifestFolder
    declared: Declared  # with `files` in place
    files: Mapping[str, bytes] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    new_prompts: int = 0
    to_plan: str | None = None

    def noting(self, *notes: Note) -> "Restored":
        return replace(self, notes=(*self.notes, *notes))

    def recording(self, record: Callable[[Recorder], None]) -> "Restored":
        """Return the project with the edits and new files that `record` gives its recorder."""
        recorder = Recorder(self.folder, self.declared)
        recorder.outcome.files.update(self.files)
        record(recorder)
        outcome = recorder.outcome
        result = self._with_files(outcome.files).noting(*outcome.notes)
        return replace(result, new_prompts=self.new_prompts + outcome.new_prompts)

    def edited(self, written: Written, edit: Edit, *, only_here: bool) -> "Restored":
        """Return the project with these keys of a manifest changed, or as it is if they cannot be changed.

        With `only_here`, the change goes under this environment's `overrides`.
        """
        document = written.document
        if self.folder.is_linked(document.path):
            return self
        layers = replace(self.declared.layers(written), is_shared=only_here, local=frozenset(edit))
        revision = Revision(lambda result, _: self.declared.read(result) is not None, {"": edit}, placed=layers.placed)
        content = revise(document.path, self.declared.snapshot.files[document.path], {document.index: revision})
        return self._with_files({**self.files, document.path: content}) if revision.edits else self

    def next_plan(self, desired: Desired, observed: Observed) -> Plan:
        """Return what the planner does for a part of the project, on a platform that holds `observed`."""
        environment = replace(self.declared.environment, prune=(), suspend=False, on_drift="revert")
        matching = match_tools(desired, observed.tools, environment)
        return plan(matching, observed, Policy(environment, accept=_UNDECIDED))

    def _with_files(self, files: Mapping[str, bytes]) -> "Restored":
        if files == self.files:
            return self
        old = self.declared
        snapshot = replace(old.snapshot, files={**old.snapshot.files, **files})
        return replace(self, declared=Declared(snapshot, old.config, old.environment, old.variables), files=files)
