"""Decides which manifest each remote tool belongs in, and under which name."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence

from controller.documents.slips import invisible_in
from controller.documents.writing import file_stem
from controller.editing.declared import Declared, Written
from controller.editing.drafts import Drafter, accepts_name
from controller.editing.edits import ToolEditor, masked_changes
from controller.editing.files import Note, NoteVerb, Recorder
from controller.editing.portable import PortableEditor, portable_manifest
from controller.editing.pull.history import Past
from controller.editing.pull.merging import Side, merge_tool
from controller.editing.pull.names import ToolNames, Wanted
from controller.editing.pull.renames import console_renames
from controller.model.desired import Tool
from controller.model.errors import some
from controller.model.observed import Observed, RemoteTool
from controller.model.plan import Action
from controller.planning.origin import was_deployed
from controller.planning.staging import Staging
from controller.planning.tools import Match, match_tools


class ToolPull:
    def __init__(
        self, declared: Declared, observed: Observed, past: Past, wanted: Wanted, drafter: Drafter, recorder: Recorder
    ) -> None:
        self._declared, self._wanted, self._recorder = declared, wanted, recorder
        self._drafter, self._past = drafter, past
        tools, matching = declared.desired.tools, match_tools(declared.desired, observed.tools, declared.environment)
        self._library = matching.library
        self._matches = matching.told_apart(observed.agents.values())
        self._old_names = {name for tool in tools for name in tool.renamed_from}
        self._unpinned = {tool.name for tool in tools if not tool.id}
        self._declared_names = {tool.name for tool in tools}
        self._aliases: Counter[str] = Counter()
        self.names = ToolNames(self._library, awaited=declared.awaited)
        # The old tool of a staged rename is on its way out, and a manifest of its own would keep it for good.
        staged = Staging(declared.desired.agents, observed, self._library).matches(self._matches)
        self.names.by_id |= {
            old.id: each.tool.name for each in staged if each.staged and each.winner for old in each.replaces
        }
        for external in declared.desired.externals:
            self.names.by_id |= {remote.id: external.name for remote in self._library.meant_by(external)}
            self.names.homes[external.name] = declared.homes["tool", external.name]
        self._theirs = {
            each.id
            for each in self._library.tools
            if each.id in matching.external_ids or declared.foreign_reason(each.name)
        }
        claimed = self._declared_names | self._old_names | declared.awaited
        self._replaced = {old.id for match in self._matches for old in match.replaces}
        matched = {match.winner.id for match in self._matches if match.winner}
        undeclared = [
            remote
            for remote in self._library.tools
            if not (
                remote.id in matched
                or remote.id in self._theirs
                or remote.name in claimed
                or declared.is_neighbours("tool", remote.name)
                or self._removal(remote) == "here"
            )
        ]
        missing = [match.tool for match in self._matches if not (match.winner or match.blocked or match.replaces)]
        renames = console_renames(missing, undeclared, declared.desired.agents, observed)
        # That the platform lacks a tool which no commit has yet is no sign of a rename.
        self._renames = {name: each for name, each in renames.items() if each.certain or name not in past.uncommitted}
        self._wants_agent = any(wanted.takes(row.name) for row in observed.agent_rows)

    def run(self) -> None:
        editors = [
            editor
            for match, written in zip(self._matches, self._declared.tools, strict=True)
            if (editor := self._editor(match, written))
        ]
        self._recorder.edit([(f"tool {editor.tool.name}", editor) for editor in editors])
        for editor in editors:
            self._settle(editor)
        pulled = {editor.remote.name for editor in editors}
        for remote in self._library.tools:
            if (
                remote.id not in self.names.by_id
                and remote.id not in self._theirs
                and (self._wanted.takes(remote.name) or remote.name in pulled)
            ):
                self._create(remote)

    def _editor(self, match: Match, written: Written) -> ToolEditor | None:
        tool, path = match.tool, written.document.path
        # Every twin gets a manifest, so where the planner cannot choose, the oldest may as well have this one.
        twins = () if tool.id else match.others
        remote = match.winner or next((twin for twin in twins if twin.type == tool.type), None)
        if remote is None and (rename := self._renames.get(tool.name)):
            is_new = tool.name in self._past.uncommitted and not self._wanted.overwrites(tool.name)
            if is_new or not rename.certain:
                self._leave_rename(tool.name, path, rename.candidates)
                return None
            remote = rename.candidates[0]
        if remote:
            self.names.by_id[remote.id] = tool.name
            self.names.homes[tool.name] = self._declared.homes["tool", tool.name]
        if not self._wanted.takes(tool.name, remote.name if remote else tool.name):
            return None
        if remote is None or remote.type != tool.type:
            detail = match.blocked or "it is not on the platform, so an apply would create it"
            self._recorder.note(Note("left" if match.blocked else "skipped", f"tool {tool.name}", path, detail))
            return None
        if remote.id in self._past.tools and tool.name not in self._renames:
            remote = self._merged(tool, written, remote)
        editor = (PortableEditor if tool.portable else ToolEditor)(tool, written, remote, self._declared, self._drafter)
        if twins and not self._declared.any_real(written.elsewhere):
            editor.pin()
        if "name" in editor.differing:
            self._take_name(editor)
        return editor

    def _merged(self, tool: Tool, written: Written, remote: RemoteTool) -> RemoteTool:
        """Return the remote tool with the manifest's own changes made to it, and note those."""
        if self._wanted.overwrites(tool.name, remote.name):
            return remote
        merge = merge_tool(tool, remote, self._past.tools[remote.id])
        kept, conflicts = (
            masked_changes(tool, changes, self._drafter.secret_names) for changes in (merge.kept, merge.conflicts)
        )
        self._recorder.keep("tool", tool.name, written, [change.path for change in kept])
        self._recorder.conflict("tool", tool.name, written, [change.path for change in conflicts], conflicts)
        return merge.target

    def _removal(self, remote: RemoteTool) -> Side:
        """Return which side is the cause that a remote tool has no manifest."""
        versions = self._past.tools.get(remote.id)
        if not versions or remote.name in self._declared.awaited:
            return "platform"
        removed_at = versions[0].replaced_at
        action = Action("tool", remote.name, "delete", remote.id, remote=remote)
        if any(was_deployed(action, past) for past in versions):
            return "here"
        if removed_at is None:
            return "both"
        is_made_anew = remote.created_at is not None and remote.created_at > removed_at
        is_doomed = remote.id in self._replaced or self._declared.environment.prunes(remote.name)
        return "both" if is_doomed and not is_made_anew else "platform"

    def _leave_rename(self, old: str, path: str, candidates: Sequence[RemoteTool]) -> None:
        """Leave a possible rename to the user. The old name stands for the candidates, so no agent gets both."""
        self.names.by_id |= {remote.id: old for remote in candidates}
        self.names.homes[old] = self._declared.homes["tool", old]
        names = [remote.name for remote in candidates]
        if self._wants_agent or self._wanted.takes(old, *names):
            detail = (
                f"it is not on the platform, and may have been renamed to {some(names)}; if so, change its name here "
                "and in the agents, and pull again; if not, apply it first, with the other tool in the agents' 'keep'"
            )
            self._recorder.note(Note("left", f"tool {old}", path, detail))

    def _take_name(self, editor: ToolEditor) -> None:
        tool, name = editor.tool, editor.remote.name
        claimed = name in self._declared_names or (name in self._old_names and name not in tool.renamed_from)
        if claimed or self._declared.homes.get(("tool", name)):
            editor.revision.refuse(["name"], "another manifest has that name")
        elif reason := self._declared.foreign_reason(name):
            editor.revision.refuse(["name"], reason)
        elif accepts_name(editor.remote):
            editor.rename()
            self._declared_names.add(name)
        else:
            editor.ignore("name")
            if not tool.id:
                editor.pin()

    def _settle(self, editor: ToolEditor) -> None:
        old, new = editor.tool.name, editor.name
        self.names.by_id[editor.remote.id] = new
        self.names.pulled.add(new)
        if new != old:
            self.names.renamed[old] = new
            self.names.homes[new] = set(editor.written.elsewhere)
            self._old_names.discard(new)
        if editor.tool.id or "id" in editor.revision.edits:
            self._unpinned.discard(old)
        else:
            self._unpinned.add(new)

    def _create(self, remote: RemoteTool) -> None:
        declared = self._declared
        obstacle = None
        if remote.type not in declared.environment.platform.tool_types:
            obstacle = f"toolsync does not manage tools of type {remote.type}"
        elif declared.is_neighbours("tool", remote.name):
            obstacle = "another environment on this account owns it"
        elif (side := self._removal(remote)) != "platform" and not self._wanted.brings_back(remote.name):
            cause = "its manifest was removed here" + (", and it was changed on the platform" if side == "both" else "")
            detail = f"{cause}; to get it back, pull with --overwrite {shlex.quote(remote.name)}"
            self._recorder.note(Note("left" if side == "both" else "kept", f"tool {remote.name}", detail=detail))
            return
        draft = None if obstacle else self._drafter.draft(remote)
        if draft is None:
            verb: NoteVerb = "skipped" if obstacle and remote.name not in self._wanted.spelt else "left"
            self._recorder.note(Note(verb, f"tool {remote.name}", detail=obstacle or "no manifest can describe it"))
            return
        name = remote.name
        if not accepts_name(remote) or name in self._unpinned or name in self._old_names:
            name = self._alias(name)
            draft.withhold("name")
            if reason := declared.foreign_reason(name):
                self._recorder.note(
                    Note("left", f"tool {remote.name}", detail=f"it would be named {name}, but {reason}")
                )
                return
        pinned = name != remote.name or name in self._declared_names or len(self._library.named(name)) > 1
        homes = declared.homes["tool", name]
        claimed = homes or declared.homes.get(("claim", name)) or declared.homes.get(("claim", remote.id))
        only_here = bool(claimed or declared.neighbours or (pinned and declared.any_real(declared.others)))
        manifest = portable_manifest(
            draft.manifest(name, remote.id if pinned else None), remote, declared, self._drafter
        )
        self._recorder.create("tool", name, manifest, only_here=only_here)
        unfit = self.names.unfit[name] = set() if only_here else declared.cannot_hold(manifest)
        self.names.by_id[remote.id] = name
        self.names.pulled.add(name)
        self.names.homes[name] = homes if only_here else set(declared.others) - unfit

    def _alias(self, name: str) -> str:
        stem = re.sub(r"\W+", "_", name).strip("_") or "unnamed"
        # A few invisible characters count as letters.
        stem = file_stem(stem) if invisible_in(stem) else stem
        while True:
            self._aliases[stem] += 1
            alias = stem if self._aliases[stem] == 1 else f"{stem}_{self._aliases[stem]}"
            if not (alias in self._declared_names or alias in self._old_names or self._library.named(alias)):
                self._declared_names.add(alias)
                return alias
