"""Finds the commits that changed one resolved tool, through its renames and whichever file the change was made in."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace

from controller.manifests.loading import PastReader
from controller.model.desired import Desired, Tool
from controller.model.environment import Environment
from controller.model.errors import InvalidInput, SetupError
from controller.model.public import PublicChange
from controller.model.views import Authorship, LogEntry
from controller.planning.comparing import secret_names, tool_changes
from controller.reconcile.source import Selection
from controller.redaction.prose import credentials_in_prose, masked_prose
from controller.sources.commit import Commit, Lineage, Objects


def tool_log(lineage: Lineage, name: str, environment: Environment, variables: Mapping[str, str]) -> list[LogEntry]:
    """Return the commits that changed the tool, newest first."""
    versions = list(_versions(lineage, name, environment, variables))[::-1]
    entries: list[LogEntry] = []
    last: Tool | None = None
    with closing(Objects(lineage.git_dir)) as objects:
        for commit_id, tool, secrets in versions:
            if tool == last:
                continue
            commit = Commit(objects, commit_id, lineage.project_path)
            if tool:
                if changes := tool_changes(last, tool, secrets):
                    entry = LogEntry(_authorship(commit), tool.name, "update" if last else "create", changes)
                    cut_off = lineage.shallow and commit_id == versions[0][0]
                    entries.append(replace(entry, action="present") if cut_off else entry)
                last = tool
            elif last:
                entry = _disappearance(commit, last, environment, variables)
                if entry.action != "invalid":
                    last = None
                if not entry.action == entries[-1].action == "invalid":
                    entries.append(entry)
    return entries[::-1]


def _versions(
    lineage: Lineage, name: str, environment: Environment, variables: Mapping[str, str]
) -> Iterator[tuple[str, Tool | None, frozenset[str]]]:
    """Yield each commit's id, the tool as it has it, and the names of its secrets, newest first."""
    known = [name]  # its names and pinned ids, the most recently seen first
    reader = PastReader(environment, variables, frozenset(known))
    for commit, _ in lineage.commits():
        declared = reader.read(commit) or Desired()
        tool = next((tool for each in known for tool in declared.every_tool if each in (tool.name, tool.id)), None)
        if tool:
            tool = _masked_as_today(tool, environment)
            before = len(known)
            known = list(dict.fromkeys([*filter(None, [tool.id]), tool.name, *tool.renamed_from, *known]))
            if len(known) > before:
                reader = PastReader(environment, variables, frozenset(known))
        yield commit.id, tool, secret_names(declared)


def _masked_as_today(tool: Tool, environment: Environment) -> Tool:
    """A header or a value may no longer be listed as plain because it did hold a credential."""
    portable = tool.portable and _masked_as_today(tool.portable, environment)
    return replace(tool, tool_type=tool.tool_type.showing(environment.harmless), portable=portable)


def _disappearance(commit: Commit, last: Tool, environment: Environment, variables: Mapping[str, str]) -> LogEntry:
    """Tell a removal from a rename, and from a mistake that only keeps the manifest from being read."""
    entry = LogEntry(_authorship(commit), last.name, "delete")
    try:
        _, desired = Selection(environment.name, variables, deploys=False).load(commit)
    except (InvalidInput, SetupError):
        return replace(entry, action="invalid") if _still_written(commit, last) else entry
    if any(each.name == last.name for each in desired.externals):
        return replace(entry, action="update", changes=(PublicChange("external", None, True, "git"),))
    for tool in desired.every_tool:
        if last.name in tool.renamed_from:
            changes = tool_changes(last, _masked_as_today(tool, environment), secret_names(desired))
            return replace(entry, name=tool.name, action="update", changes=changes)
    return entry


def _still_written(commit: Commit, tool: Tool) -> bool:
    misnamed = (problem.location.path for problem in commit.manifest_paths()[1])
    if any(path.startswith(tool.location.path.rpartition(".")[0] + ".") for path in misnamed):
        return True
    try:
        return tool.name.encode() in (commit.read(tool.location.path) or b"")
    except InvalidInput:
        return True


def _authorship(commit: Commit) -> Authorship:
    found = commit.authorship()
    return replace(found, subject=masked_prose(found.subject, credentials_in_prose(found.subject)))
