"""Decides which manifest each remote tool belongs in, and under which name."""

import re
from collections import Counter
from collections.abc import Sequence

from controller.documents.slips import invisible_in
from controller.documents.writing import file_stem
from controller.editing.declared import Manifest
from controller.editing.drafts import CannotDeclare, accepts_name
from controller.editing.portable import adopted_manifest, tool_edit
from controller.editing.pull.merging import Side, merge_tool
from controller.editing.pull.state import Pull
from controller.editing.tools import ToolEdit, masked_changes
from controller.model.desired import Tool
from controller.model.errors import some
from controller.model.observed import RemoteTool
from controller.planning.agents import Roster
from controller.planning.matching import Match, Matching
from controller.planning.origin import Live
from controller.planning.renames import console_renames
from controller.planning.staging import Staging


class ToolPull:
    def __init__(self, pull: Pull, matching: Matching) -> None:
        self._pull, self._editor, self._extent, self._names = pull, pull.editor, pull.extent, pull.names
        self._declared, self._drafter, self._past = pull.declared, pull.drafter, pull.past
        self._library = matching.library
        declared, observed, tools = pull.declared, pull.observed, pull.declared.desired.tools
        self._matches = matching.told_apart(observed.agents.values())
        self._old_names = {name for tool in tools for name in tool.renamed_from}
        self._unpinned = {tool.name for tool in tools if not tool.id}
        self._declared_names = {tool.name for tool in tools}
        self._aliases: Counter[str] = Counter()
        # The old tool of a staged rename is on its way out, and a manifest of its own would keep it for good.
        manifests = Roster(declared.desired.agents, observed.agent_rows).manifests
        shape = declared.environment.platform.agent_settings
        staged = Staging(manifests, observed.agents, self._library, shape).matches(self._matches)
        self._names.by_id |= {
            old.id: each.tool.name for each in staged if each.staged and each.winner for old in each.replaces
        }
        for external in declared.desired.externals:
            self._names.by_id |= {remote.id: external.name for remote in self._library.meant_by(external)}
            if external.id:
                self._names.pins |= {remote.id: external.id for remote in self._library.meant_by(external)}
            self._names.homes[external.name] = declared.homes["tool", external.name]
        self._theirs = {
            each.id
            for each in self._library.tools
            if each.id in matching.external_ids or declared.foreign_reason(each.name)
        }
        self._replaced = {old.id for match in self._matches for old in match.replaces}
        taken = self._theirs | {match.winner.id for match in self._matches if match.winner}
        claimed = self._declared_names | self._old_names | declared.awaited
        undeclared = [
            remote
            for remote in self._library.tools
            if remote.id not in taken and remote.name not in claimed
            if not declared.is_neighbours("tool", remote.name) and self._removal(remote) != "here"
        ]
        missing = [match.tool for match in self._matches if not (match.winner or match.blocked or match.replaces)]
        renames = console_renames(missing, undeclared, declared.desired.agents, observed)
        # That the platform lacks a tool which no commit has yet is no sign of a rename.
        self._renames = {
            name: each for name, each in renames.items() if each.certain or name not in pull.past.uncommitted
        }
        self._wants_agent = any(pull.extent.takes(row.name) for row in observed.agent_rows)

    def run(self) -> None:
        pairs = zip(self._matches, self._declared.tools, strict=True)
        edits = [edit for match, manifest in pairs if (edit := self._edit(match, manifest))]
        self._editor.edit(edits)
        for edit in edits:
            self._settle(edit)
        pulled = {edit.remote.name for edit in edits}
        for remote in self._library.tools:
            is_wanted = self._extent.takes(remote.name) or remote.name in pulled
            if is_wanted and remote.id not in self._names.by_id and remote.id not in self._theirs:
                self._create(remote)
        self._names.add_ids(self._declared.real(self._declared.others))

    def _edit(self, match: Match, manifest: Manifest[Tool]) -> ToolEdit | None:
        tool = match.tool
        # Every twin gets a manifest, so where the planner cannot choose, the oldest may as well have this one.
        twins = () if tool.id else match.others
        remote = match.winner or next((twin for twin in twins if twin.type == tool.type), None)
        if remote is None and (rename := self._renames.get(tool.name)):
            is_new = tool.name in self._past.uncommitted and not self._extent.overwrites(tool.name)
            names = [tool.name, *(each.name for each in rename.candidates)]
            # Whoever names both, and overwrites the manifest, says that they are one tool.
            is_confirmed = len(names) == 2 and self._extent.overwrites(tool.name) and {*names} <= {*self._extent.spelt}
            if is_new or not (rename.certain or is_confirmed):
                self._leave_rename(manifest, rename.candidates)
                return None
            remote = rename.candidates[0]
        if remote:
            self._names.by_id[remote.id] = tool.name
            if tool.id:
                self._names.pins[remote.id] = tool.id
            self._names.homes[tool.name] = self._declared.homes["tool", tool.name]
        if not self._extent.takes(tool.name, remote.name if remote else tool.name):
            return None
        if remote is None or remote.type != tool.type:
            detail = match.blocked or "it is not on the platform, so an apply would create it"
            self._editor.note("left" if match.blocked else "skipped", manifest, detail)
            return None
        is_overwritten = tool.name in self._renames or self._extent.overwrites(tool.name, remote.name)
        if remote.id in self._past.tools and not is_overwritten:
            remote = self._merged(manifest, remote)
        edit = tool_edit(manifest, remote, self._declared, self._drafter)
        if twins and not self._declared.real(manifest.elsewhere):
            edit.pin()
        if "name" in edit.differing:
            self._take_name(edit)
        return edit

    def _merged(self, manifest: Manifest[Tool], remote: RemoteTool) -> RemoteTool:
        """Return the remote tool with the manifest's own changes made to it, and note those."""
        tool, secret_names = manifest.item, self._drafter.secret_names
        merge = merge_tool(tool, remote, self._past.tools[remote.id])
        kept, conflicts = (masked_changes(tool, each, secret_names) for each in (merge.kept, merge.conflicts))
        self._pull.note_kept(manifest, [change.path for change in kept])
        self._pull.note_conflicts(manifest, [change.path for change in conflicts], conflicts)
        return merge.target

    def _removal(self, remote: RemoteTool) -> Side:
        """Return which side is the cause that a remote tool has no manifest."""
        versions = self._past.tools.get(remote.id)
        if not versions or remote.name in self._declared.awaited:
            return "platform"
        removed_at = versions[0].replaced_at
        if any(map(Live(remote).was_deployed, versions)):
            return "here"
        if removed_at is None:
            return "both"
        is_made_anew = remote.created_at is not None and remote.created_at > removed_at
        is_doomed = remote.id in self._replaced or self._declared.environment.prunes(remote.name)
        return "both" if is_doomed and not is_made_anew else "platform"

    def _leave_rename(self, manifest: Manifest[Tool], candidates: Sequence[RemoteTool]) -> None:
        """Leave a possible rename to the user. The old name stands for the candidates, so no agent gets both."""
        old, names = manifest.name, [remote.name for remote in candidates]
        self._names.by_id |= {remote.id: old for remote in candidates}
        self._names.homes[old] = self._declared.homes["tool", old]
        if self._wants_agent or self._extent.takes(old, *names):
            detail = (
                f"it is not on the platform, and may have been renamed to {some(names)}; if so, change its name here "
                "and in the agents, and pull again; if not, apply it first, with the other tool in the agents' 'keep'"
            )
            self._editor.note("left", manifest, detail)

    def _take_name(self, edit: ToolEdit) -> None:
        tool, name = edit.tool, edit.remote.name
        claimed = name in self._declared_names or (name in self._old_names and name not in tool.renamed_from)
        if claimed or self._declared.homes["tool", name]:
            edit.revision.refuse(["name"], "another manifest has that name")
        elif reason := self._declared.foreign_reason(name):
            edit.revision.refuse(["name"], reason)
        elif accepts_name(edit.remote):
            edit.rename()
            self._declared_names.add(name)
        else:
            edit.ignore("name")
            if not tool.id:
                edit.pin()

    def _settle(self, edit: ToolEdit) -> None:
        old, new = edit.tool.name, edit.name
        self._names.by_id[edit.remote.id] = new
        self._names.pulled.add(new)
        if new != old:
            self._names.renamed[old] = new
            self._names.homes[new] = set(edit.manifest.elsewhere)
            self._old_names.discard(new)
        if edit.tool.id or "id" in edit.revision.edits:
            self._unpinned.discard(old)
            self._names.pins.setdefault(edit.remote.id, edit.remote.id)
        else:
            self._unpinned.add(new)

    def _create(self, remote: RemoteTool) -> None:
        declared, name = self._declared, remote.name
        if remote.type not in declared.environment.platform.tool_types:
            self._pull.note_passed_over("tool", name, f"toolsync does not manage tools of type {remote.type}")
        elif declared.is_neighbours("tool", name):
            self._pull.note_passed_over("tool", name, "another environment on this account owns it")
        elif (side := self._removal(remote)) != "platform" and not self._extent.brings_back(name):
            self._pull.note_removed("tool", name, was_changed=side == "both")
        elif reason := self._declare(remote):
            self._editor.note("left", f"tool {name}", reason)

    def _declare(self, remote: RemoteTool) -> str | None:
        """Give a tool a new manifest, or return why it can have none."""
        declared, name, draft = self._declared, remote.name, self._drafter.draft(remote)
        if draft is None:
            return "no manifest can describe it"
        if not accepts_name(remote) or name in self._unpinned or name in self._old_names:
            name = self._alias(name)
            draft.withhold("name")
            if reason := declared.foreign_reason(name):
                return f"it would be named {name}, but {reason}"
        pinned = name != remote.name or name in self._declared_names or len(self._library.named(name)) > 1
        only_here = declared.must_stay_here("tool", name, remote.id, pinned=pinned)
        try:
            manifest = adopted_manifest(draft, name, remote, declared, self._drafter, remote.id if pinned else None)
        except CannotDeclare as error:
            return str(error)
        self._editor.create("tool", name, manifest, only_here=only_here)
        self._pull.add_name(name, manifest, only_here=only_here)
        self._names.by_id[remote.id] = name
        self._names.pulled.add(name)
        if pinned:
            self._names.pins[remote.id] = remote.id
        return None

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
