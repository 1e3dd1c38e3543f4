"""Puts a tool's backup into its manifest, and checks that the next apply would make that backup live."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from controller.documents.writing import is_writable
from controller.editing.declared import Declared, Manifest
from controller.editing.drafts import CannotDeclare, Drafter, accepts_name, carrying, whole_manifest
from controller.editing.editor import Editor, ManifestEdit
from controller.editing.portable import portable_manifest, tool_edit
from controller.editing.restore.backups import ToolBackup
from controller.editing.tools import masked_changes
from controller.manifests.revising import Edit
from controller.model.changes import describe
from controller.model.desired import Desired, StoredName, Tool
from controller.model.environment import Policy
from controller.model.errors import PlatformError, SetupError, some
from controller.model.frozen import frozen
from controller.model.intended import intended
from controller.model.observed import Observed, RemoteTool
from controller.model.plan import Change, Plan, Write, among
from controller.model.values import ABSENT, dotted, without_nulls
from controller.planning.matching import Match, match_tools
from controller.planning.planner import plan
from controller.platforms.base import SECRET

# Given a declared tool, it returns the platform's tool as it is now, or None if there is none. It needs a key.
LookUp = Callable[[Tool], RemoteTool | None]

_WITH_VARIABLES = "restore again with --secrets-as-vars"
# These depend on Git's history or on other tools, so only a real plan can judge them.
_UNDECIDED = frozenset({"credential-lost", "secret-to-new-host"})


def plan_offline(declared: Declared, desired: Desired, observed: Observed) -> Plan:
    """Return what the planner does for a part of the project, on a platform that holds `observed`."""
    environment = replace(declared.environment, prune=(), suspend=False, on_drift="revert")
    return plan(match_tools(desired, observed.tools, environment), observed, Policy(environment, accept=_UNDECIDED))


@frozen()
class _Attempt:
    """A restore, and what the next apply would make of it."""

    editor: Editor
    changes: tuple[Change, ...]  # from what would be live to the backup
    blocked: str | None
    has_warnings: bool
    refusals: tuple[str, ...] = ()  # why edits could not be made

    def improves_on(self, other: "_Attempt") -> bool:
        """Tell whether it settles a difference, and leaves every other value that differs as it was."""
        ours, theirs = ({json.dumps([each.path, each.before]) for each in side.changes} for side in (self, other))
        return ours < theirs or (ours == theirs and bool(other.blocked) and not self.blocked)


class ToolRestore:
    """`create` and `edit` each return a new editor, and leave the given one as it is."""

    def __init__(self, editor: Editor, backup: ToolBackup, *, secrets_as_vars: bool) -> None:
        self._given, self._editor, self._backup, self._remote = editor, editor.copy(), backup, backup.tool
        declared, remote = editor.declared, backup.tool
        vault = {name for each in declared.desired.tools for name in each.tool_type.secrets(each.definition)}
        # A name with one of the platform's own suffixes is surely a secret's.
        suffixes = tuple(declared.environment.platform.secret_forms)
        vault |= {name for name in remote.tool_type.secrets(remote.definition) if name.endswith(suffixes)}
        variables = self._editor.add_variables([remote], vault) if secrets_as_vars else None
        self._drafter = Drafter(declared.desired.secrets, vault, variables)
        self._at = 0  # the tool's place among the declared ones
        self._live: RemoteTool | None = None
        self.to_plan: str | None = None

    def create(self) -> Editor:
        """Give a tool that has no manifest a new one, if that can hold all of it."""
        editor, name = self._editor, self._remote.name
        try:
            editor.create("tool", name, self._manifest(), only_here=editor.declared.must_stay_here("tool", name))
        except CannotDeclare as reason:
            editor.note("left", f"tool {name}", str(reason))
            return editor
        editor.reload()
        self._at = [each.name for each in editor.declared.tools].index(name)
        return self._concluded(self._checked(editor))

    def edit(self, manifest: Manifest[Tool], look_up: LookUp) -> Editor:
        self._at = self._given.declared.tools.index(manifest)
        editor, tool = self._editor, self._editor.declared.desired.tools[self._at]
        if tool.type != self._remote.type:
            detail = f"the backup is of type {self._remote.type}; delete this manifest, and restore again"
            editor.note("left", manifest, detail)
            return editor
        self._live = None if self._backup.was_deleted else self._last_applied(tool)
        if tool.ignore or self._backup.lost_unknown_fields:
            try:
                self._live = look_up(tool)
            except (SetupError, PlatformError) as error:
                what = some(tool.as_written.ignore) or "the fields that toolsync does not know"
                editor.note(
                    "left", manifest, f"to compare {what} with the backup, it has to read the platform: {error}"
                )
        return self._concluded(self._best())

    def _with_variables(self) -> "ToolRestore":
        """Return the same restore, as it would be with --secrets-as-vars."""
        trial = ToolRestore(self._given, self._backup, secrets_as_vars=True)
        trial._at, trial._live = self._at, self._live
        return trial

    def _last_applied(self, tool: Tool) -> RemoteTool:
        """Return what an apply of the present manifest makes of the backup, which is the platform's tool by now."""
        write = Match(tool, winner=self._remote).write
        definition = write.definition if write and write.definition else self._remote.definition
        return replace(self._remote, id=tool.id or self._remote.id, definition=definition)

    def _manifest(self) -> dict[str, Any]:
        remote, declared, drafter = self._remote, self._editor.declared, self._drafter
        if declared.is_neighbours("tool", remote.name):
            raise CannotDeclare("another environment on this account owns it")
        draft = drafter.draft(remote) if accepts_name(remote) else None
        if draft is None:
            raise CannotDeclare(f"no manifest can describe it; make it again in the console, from {self._backup.path}")
        manifest = whole_manifest(remote, draft, drafter)
        if withheld := manifest.get("ignore"):
            raise CannotDeclare(f"{some(withheld)} cannot go into Git as it is; {self._remedy_for_create()}")
        if manifest != draft.manifest(remote.name):
            # The portable form would lose unknown fields.
            return manifest
        return portable_manifest(manifest, remote, declared, drafter)

    def _remedy_for_create(self) -> str:
        if self._drafter.variables is None:
            try:
                self._with_variables()._manifest()
            except CannotDeclare:
                pass
            else:
                return _WITH_VARIABLES
        return f"copy {self._backup.path} to tools.d/, and give that value there as a variable or a vault secret"

    def _best(self) -> _Attempt:
        """Edit the manifest, and have it take on whatever it leaves to the platform if the backup needs that."""
        start, best = self._editor, self._attempt(self._editor)
        for entry in self._unmanaged():
            if not (best.changes or best.blocked):
                break
            wider = start.copy()
            wider.edit([edit := self._managing(entry, wider.declared)])
            if edit.revision.edits:
                wider.reload()
                if (trial := self._attempt(wider)).improves_on(best):
                    start, best = wider, trial
        return best

    def _unmanaged(self) -> list[str]:
        """Return the manifest's `ignore` entries, and the backup's unknown fields that `extra` could gain."""
        tool, remote = self._editor.declared.desired.tools[self._at], self._remote
        unknown = [
            str(path[0])
            for path, value in remote.tool_type.unknown_fields(remote.definition).items()
            if len(path) == 1 and path not in tool.extra and is_writable(value)
            if not remote.tool_type.credentials(value, path, self._drafter.secret_names)
        ]
        return list(dict.fromkeys([*tool.as_written.ignore, *unknown]))

    def _managing(self, entry: str, declared: Declared) -> ManifestEdit:
        """Return the edit after which an apply writes one of `_unmanaged`."""
        edit = ManifestEdit(declared.tools[self._at], declared)
        own, changes = edit.manifest.item.as_written, Edit()
        for key, entries in (("ignore", own.ignore), ("createWithout", own.create_without)):
            if entry in entries:
                changes[key] = (list(entries), [each for each in entries if each != entry] or ABSENT)
        if not changes:
            extra = {str(path[0]): value for path, value in own.extra.items() if len(path) == 1}
            changes["extra"] = (extra or ABSENT, {**extra, entry: without_nulls(self._remote.definition[entry])})
        # Another account's value may well differ, so there it stays the platform's.
        edit.revision.edits[f"now manages {entry}"], edit.local_keys = changes, frozenset(changes)
        return edit

    def _attempt(self, start: Editor) -> _Attempt:
        editor, manifest = start.copy(), start.declared.tools[self._at]
        edit = tool_edit(manifest, self._writable(manifest.item), editor.declared, self._drafter)
        # An ignored value is one that no apply puts back.
        edit.revision.refuse([label for label, each in edit.revision.edits.items() if "ignore" in each], "")
        editor.edit([edit])
        editor.reload()
        # What is left follows from the check, which knows more than the edit.
        editor.notes = [note for note in editor.notes if note in start.notes or note.verb != "left"]
        refusals = (f"{key}: {why}" for key, why in edit.revision.refused.items() if why and not edit.tool.portable)
        return replace(self._checked(editor), refusals=tuple(refusals))

    def _writable(self, tool: Tool) -> RemoteTool:
        """Return the backup, with the manifest's own values in place of those that a restore does not write."""
        remote, tool_type = self._remote, self._remote.tool_type
        definition = {**tool_type.with_secret_names(remote.definition, dict(self._rotated())), "name": tool.name}
        withheld = [entry for entry in self._withheld() if entry not in tool.ignore]
        return replace(remote, definition=carrying(tool_type, definition, intended(tool, None), withheld))

    def _withheld(self) -> list[str]:
        """Return the parts of the backup that cannot go into Git: credentials, masks, and what the loader refuses."""
        draft = self._drafter.draft(self._remote)
        return [entry for name in draft.ignored for entry in draft.entries(name)] if draft else []

    def _rotated(self) -> Iterator[tuple[str, str]]:
        """Yield each secret of the backup with the version that is declared now, which other tools share."""
        secrets = self._editor.declared.desired.secrets
        current = {name: full for each in secrets for name, full in each.stored_names.items()}
        for name in self._remote.tool_type.secrets(self._remote.definition):
            plain = StoredName.parse(name, self._editor.declared.environment.platform.secret_forms).unversioned
            if name not in current.values() and current.get(plain, plain) != plain:
                yield name, current[plain]

    def _checked(self, editor: Editor) -> _Attempt:
        """Plan the tool as the editor now declares it, and compare the result with the backup."""
        desired, remote, live, tool_type = editor.declared.desired, self._remote, self._live, self._remote.tool_type
        vault = {*self._drafter.secret_names, *tool_type.secrets(remote.definition)}
        secrets = tuple(RemoteTool(SECRET.shape, name, {"name": name}) for name in vault)
        observed = Observed({"tool": (live,) if live else (), "secret": secrets})
        alone = Desired(tools=(desired.tools[self._at],), warnings=desired.warnings)
        planned = plan_offline(editor.declared, alone, observed)
        write = next(iter(among(planned.actions, Write)), None)
        changes: tuple[Change, ...] = ()
        if after := write.definition if write else live and live.definition:
            paths = {*tool_type.unknown_fields(after), *tool_type.unknown_fields(remote.definition)}
            forms = (without_nulls(tool_type.canonical(each, paths)) for each in (after, remote.definition))
            changes = describe(tool_type, *forms)
        return _Attempt(editor, changes, write.reason if write else None, bool(planned.warnings))

    def _concluded(self, attempt: _Attempt) -> Editor:
        """Return the attempt's editor, with a note of each thing that keeps the backup from going live."""
        editor, manifest, path = attempt.editor, attempt.editor.declared.tools[self._at], self._backup.path
        if attempt.changes:
            detail = "; ".join([*attempt.refusals, *self._remedies(attempt.changes, manifest.item)])
            shown = masked_changes(manifest.item, attempt.changes, self._drafter.secret_names)
            editor.note("left", manifest, detail, shown)
        elif attempt.blocked:
            editor.note("left", manifest, f"the next apply would be blocked: {attempt.blocked}")
        elif attempt.has_warnings or editor.declared.environment.on_drift == "hold":
            self.to_plan = manifest.name
        if self._backup.has_beside and self._live is None:
            detail = f"no manifest can hold the comment at the end of {path}; after the apply, set that in the console"
            editor.note("left", manifest, detail)
        return editor

    def _remedies(self, changes: tuple[Change, ...], tool: Tool) -> Iterator[str]:
        variables_may_help = self._drafter.variables is None and self._withheld()
        unmendable = {each.path for each in (self._with_variables()._best().changes if variables_may_help else changes)}
        places: dict[str, list[str]] = {}
        for change in changes:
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
