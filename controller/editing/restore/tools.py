"""Puts a tool's backup into its manifest, and checks that the next apply would make that backup live."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

from controller.documents.editing import Edit
from controller.documents.writing import is_writable
from controller.editing.declared import Declared, Written
from controller.editing.drafts import Drafter, accepts_name
from controller.editing.edits import ToolEditor, masked_changes
from controller.editing.files import Note
from controller.editing.portable import PortableEditor, portable_manifest
from controller.editing.pull.inline import Unmovable, whole_manifest
from controller.editing.pull.run import with_variables
from controller.editing.restore.backups import ToolBackup
from controller.editing.restore.restored import Restored
from controller.model.desired import Definition, Desired, Tool
from controller.model.errors import PlatformError, SetupError, some
from controller.model.observed import Observed, RemoteTool
from controller.model.plan import Change, dotted
from controller.model.values import ABSENT, without_nulls
from controller.planning.changes import describe
from controller.planning.tools import Match
from controller.tool_types.base import intended

# Given a declared tool, it returns the platform's tool as it is now, or None if there is none. It needs a key.
LookUp = Callable[[Tool], RemoteTool | None]

_WITH_VARIABLES = "restore again with --secrets-as-vars"
_VERSION = re.compile(r"_V\d+(?=__|$)")


@dataclass(frozen=True)
class _Attempt:
    """A restore, and what the next apply would make of it."""

    project: Restored
    changes: tuple[Change, ...]  # from what would be live to the backup
    blocked: str | None
    refusals: tuple[str, ...] = ()  # why edits could not be made

    def improves_on(self, other: "_Attempt") -> bool:
        """Tell whether it settles a difference, and leaves every other value that differs as it was."""
        ours, theirs = ({json.dumps([each.path, each.before]) for each in side.changes} for side in (self, other))
        return ours < theirs or (ours == theirs and bool(other.blocked) and not self.blocked)


class ToolRestore:
    def __init__(self, project: Restored, backup: ToolBackup, *, secrets_as_vars: bool) -> None:
        self._given, self._backup, self._remote = project, backup, backup.tool
        declared, remote = project.declared, backup.tool
        self._vault = {name for each in declared.desired.tools for name in each.tool_type.secrets(each.definition)}
        # A name with one of the platform's own suffixes is surely a secret's.
        suffixes = tuple(declared.environment.platform.secret_forms)
        self._vault |= {name for name in remote.tool_type.secrets(remote.definition) if name.endswith(suffixes)}
        variables = None
        if secrets_as_vars:
            declared, variables = with_variables(declared, [remote], self._vault)
        self._project = replace(project, declared=declared)
        self._drafter = Drafter(declared.desired.secrets, self._vault, variables)

    def create(self) -> Restored:
        """Give a tool that has no manifest a new one, if that can hold all of it."""
        remote, declared, subject = self._remote, self._project.declared, f"tool {self._remote.name}"
        try:
            manifest = self._manifest()
        except Unmovable as reason:
            return self._given.noting(Note("left", subject, detail=str(reason)))
        is_claimed = any(declared.homes.get((kind, remote.name)) for kind in ("tool", "claim"))
        only_here = is_claimed or bool(declared.neighbours)
        project = self._project.recording(lambda each: each.create("tool", remote.name, manifest, only_here=only_here))
        at = next(at for at, tool in enumerate(project.declared.desired.tools) if tool.name == remote.name)
        return self._concluded(self._checked(project, at, None), at, None)

    def edit(self, at: int, look_up: LookUp) -> Restored:
        """Restore the declared tool at this position."""
        tool, written = _declared_at(self._project.declared, at)
        subject, path = f"tool {tool.name}", written.document.path
        if tool.type != self._remote.type:
            detail = f"the backup is of type {self._remote.type}; delete this manifest, and restore again"
            return self._given.noting(Note("left", subject, path, detail))
        doubts = []
        live = None if self._backup.was_deleted else self._last_applied(tool)
        if tool.ignore or self._backup.lost_unknown_fields:
            try:
                live = look_up(tool)
            except (SetupError, PlatformError) as error:
                what = some(tool.as_written.ignore) or "the fields that toolsync does not know"
                detail = f"to compare {what} with the backup, it has to read the platform: {error}"
                doubts.append(Note("left", subject, path, detail))
        return self._concluded(self._best(at, live), at, live).noting(*doubts)

    def _last_applied(self, tool: Tool) -> RemoteTool:
        """Return what an apply of the present manifest makes of the backup, which is the platform's tool by now."""
        write = Match(tool, winner=self._remote).write
        definition = write.definition if write and write.definition else self._remote.definition
        return replace(self._remote, id=tool.id or self._remote.id, definition=definition)

    def _manifest(self) -> dict[str, Any]:
        remote, declared, drafter = self._remote, self._project.declared, self._drafter
        if declared.is_neighbours("tool", remote.name):
            raise Unmovable("another environment on this account owns it")
        draft = drafter.draft(remote) if accepts_name(remote) else None
        if draft is None:
            raise Unmovable(f"no manifest can describe it; make it again in the console, from {self._backup.path}")
        manifest = whole_manifest(remote, draft, drafter)
        if withheld := manifest.get("ignore"):
            raise Unmovable(f"{some(withheld)} cannot go into Git as it is; {self._remedy_for_create()}")
        if manifest != draft.manifest(remote.name):
            # The portable form would lose unknown fields.
            return manifest
        return portable_manifest(manifest, remote, declared, drafter)

    def _remedy_for_create(self) -> str:
        if self._drafter.variables is None:
            try:
                ToolRestore(self._given, self._backup, secrets_as_vars=True)._manifest()
            except Unmovable:
                pass
            else:
                return _WITH_VARIABLES
        return f"copy {self._backup.path} to tools.d/, and give that value there as a variable or a vault secret"

    def _best(self, at: int, live: RemoteTool | None) -> _Attempt:
        """Edit the manifest, and have it take on whatever it leaves to the platform if the backup needs that."""
        start, best = self._project, self._attempt(self._project, at, live)
        for entry in self._unmanaged(at):
            if not (best.changes or best.blocked):
                break
            tool, written = _declared_at(start.declared, at)
            # Another account's value may well differ, so there it stays the platform's.
            is_shared = bool(start.declared.real_holders(written.document))
            wider = start.edited(written, self._managing(entry, tool), only_here=is_shared)
            wider = wider.noting(Note("updated", f"tool {tool.name}", written.document.path, f"now manages {entry}"))
            if wider.files != start.files and (trial := self._attempt(wider, at, live)).improves_on(best):
                start, best = wider, trial
        return best

    def _unmanaged(self, at: int) -> list[str]:
        """Return the manifest's `ignore` entries, and the backup's unknown fields that `extra` could gain."""
        tool, remote = self._project.declared.desired.tools[at], self._remote
        unknown = [
            str(path[0])
            for path, value in remote.tool_type.unknown_fields(remote.definition).items()
            if len(path) == 1 and path not in tool.extra and is_writable(value)
            if not remote.tool_type.credentials(value, path, self._drafter.secret_names)
        ]
        return list(dict.fromkeys([*tool.as_written.ignore, *unknown]))

    def _managing(self, entry: str, tool: Tool) -> Edit:
        """Return the edit after which an apply writes one of `_unmanaged`."""
        own = tool.as_written
        if entry in own.ignore:
            lists = {"ignore": own.ignore, "createWithout": own.create_without}
            rest = {key: [each for each in entries if each != entry] for key, entries in lists.items()}
            return {key: (list(lists[key]), rest[key] or ABSENT) for key in lists if entry in lists[key]}
        extra = {str(path[0]): value for path, value in own.extra.items() if len(path) == 1}
        return {"extra": (extra or ABSENT, {**extra, entry: without_nulls(self._remote.definition[entry])})}

    def _attempt(self, project: Restored, at: int, live: RemoteTool | None) -> _Attempt:
        tool, written = _declared_at(project.declared, at)
        editor_type = PortableEditor if tool.portable else ToolEditor
        editor = editor_type(tool, written, self._writable(tool), project.declared, self._drafter)
        revision = editor.revision
        # An ignored value is one that no apply puts back.
        revision.refuse([label for label, edit in revision.edits.items() if "ignore" in edit], "")
        edited = project.recording(lambda recorder: recorder.edit([(f"tool {tool.name}", editor)]))
        # What is left follows from the check, which knows more than the editor.
        notes = (note for note in edited.notes if note in project.notes or note.verb != "left")
        edited = replace(edited, notes=tuple(notes))
        refusals = () if tool.portable else tuple(f"{key}: {why}" for key, why in revision.refused.items() if why)
        return replace(self._checked(edited, at, live), refusals=refusals)

    def _writable(self, tool: Tool) -> RemoteTool:
        """Return the backup, with the manifest's own values in place of those that a restore does not write."""
        remote, tool_type = self._remote, self._remote.tool_type
        definition = {**tool_type.with_secret_names(remote.definition, dict(self._rotated())), "name": tool.name}
        own = RemoteTool(tool_type, "", intended(tool, None))
        withheld = [entry for entry in self._withheld() if entry not in tool.ignore]
        return replace(remote, definition=_carrying(replace(remote, definition=definition), own, withheld))

    def _withheld(self) -> list[str]:
        """Return the parts of the backup that cannot go into Git: credentials, masks, and what the loader refuses."""
        draft = self._drafter.draft(self._remote)
        return [entry for name in draft.ignored for entry in draft.entries(name)] if draft else []

    def _rotated(self) -> Iterator[tuple[str, str]]:
        """Yield each secret of the backup with the version that is declared now, which other tools share."""
        secrets = self._project.declared.desired.secrets
        current = {name: full for each in secrets for name, full in each.stored_names.items()}
        for name in self._remote.tool_type.secrets(self._remote.definition):
            plain = _VERSION.sub("", name)
            if name not in current.values() and current.get(plain, plain) != plain:
                yield name, current[plain]

    def _checked(self, project: Restored, at: int, live: RemoteTool | None) -> _Attempt:
        """Plan the tool as the project now declares it, and compare the result with the backup."""
        desired, remote = project.declared.desired, self._remote
        tool, tool_type = desired.tools[at], remote.tool_type
        vault = {*self._drafter.secret_names, *tool_type.secrets(remote.definition)}
        observed = Observed(tools=(live,) if live else (), secrets=frozenset(vault))
        planned = project.next_plan(Desired(tools=(tool,), warnings=desired.warnings), observed)
        if planned.warnings or project.declared.environment.on_drift == "hold":
            project = replace(project, to_plan=tool.name)
        write = next((action for action in planned.actions if action.declared), None)
        after = write.definition if write else live.definition if live else None
        blocked = write.reason if write else None
        if after is None:
            return _Attempt(project, (), blocked)
        paths = {*tool_type.unknown_fields(after), *tool_type.unknown_fields(remote.definition)}
        forms = (without_nulls(tool_type.canonical(each, paths)) for each in (after, remote.definition))
        return _Attempt(project, describe(tool_type, *forms), blocked)

    def _concluded(self, attempt: _Attempt, at: int, live: RemoteTool | None) -> Restored:
        """Return the attempt's project, with a note of each thing that keeps the backup from going live."""
        project, path = attempt.project, self._backup.path
        tool, written = _declared_at(project.declared, at)

        def left(detail: str) -> Note:
            return Note("left", f"tool {tool.name}", written.document.path, detail)

        if attempt.changes:
            shown = masked_changes(tool, attempt.changes, self._drafter.secret_names)
            detail = "; ".join([*attempt.refusals, *self._remedies(attempt, at, live)])
            project = project.noting(replace(left(detail), changes=shown))
        elif attempt.blocked:
            project = project.noting(left(f"the next apply would be blocked: {attempt.blocked}"))
        if self._backup.has_beside and live is None:
            detail = f"no manifest can hold the comment at the end of {path}; after the apply, set that in the console"
            project = project.noting(left(detail))
        return project

    def _remedies(self, attempt: _Attempt, at: int, live: RemoteTool | None) -> Iterator[str]:
        tool = attempt.project.declared.desired.tools[at]
        unmendable = {change.path for change in attempt.changes}
        if self._drafter.variables is None and self._withheld():
            trial = ToolRestore(self._given, self._backup, secrets_as_vars=True)._best(at, live)
            unmendable = {change.path for change in trial.changes}
        places: dict[str, list[str]] = {}
        for change in attempt.changes:
            remedy = self._remedy(change, tool) if change.path in unmendable else _WITH_VARIABLES
            places.setdefault(remedy, []).append(dotted(change.path))
        return (f"for {some(paths)}, {remedy}" for remedy, paths in places.items())

    def _remedy(self, change: Change, tool: Tool) -> str:
        remote, place = self._remote, dotted(change.path)
        tool_type = remote.tool_type
        if place == "name":
            return f"go back to {remote.name} with 'renamedFrom: [{tool.name}]', here and in the agents that list it"
        if rotated := [old for old, _ in self._rotated() if old in json.dumps(change.after)]:
            return f"set the secret's 'version' back to that of {some(rotated)}"
        if any(f"{place}.".startswith(f"{each}.") for each in tool_type.masked_fields(remote.definition)):
            return "the platform masked the value, so the backup lacks it; give it in the manifest yourself"
        if change.path[0] not in tool_type.defaults and change.after is None:
            return "remove it in the console, since an apply keeps the fields that toolsync does not know"
        if change.after is None and not tool.ignore:
            return "remove it from the manifest, since the backup does not have it"
        remedy = f"put the value from {self._backup.path} in the manifest, or in the variable that gives it"
        is_ignored = any(entry.partition(".")[0] == change.path[0] for entry in tool.ignore)
        return f"{remedy}, outside 'ignore'" if is_ignored else remedy


def _declared_at(declared: Declared, at: int) -> tuple[Tool, Written]:
    return declared.desired.tools[at], declared.tools[at]


def _carrying(base: RemoteTool, source: RemoteTool, entries: Collection[str]) -> Definition:
    """Return the definition of `base`, with the parts that these `ignore` entries name taken from `source`."""
    return intended(Tool(base.tool_type, deepcopy(base.definition), ignore=tuple(entries)), source)
