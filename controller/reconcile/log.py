"""Finds the commits that changed one resolved tool or agent, through its renames and whichever file was changed."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace

from controller.manifests.loading import PastReader
from controller.model.desired import Agent, Desired, Tool
from controller.model.environment import Environment
from controller.model.errors import InvalidInput, SetupError
from controller.model.public import PublicChange
from controller.model.views import LogEntry
from controller.planning.comparing import Viewer, definitions, key_of
from controller.reconcile.record import masked_authorship
from controller.reconcile.source import Selection
from controller.sources.commit import Commit, Lineage, Objects


class Log:
    """Without a `kind`, a name means what had it last, and a tool before an agent."""

    def __init__(
        self, lineage: Lineage, name: str, kind: str | None, environment: Environment, variables: Mapping[str, str]
    ) -> None:
        self._lineage, self._environment, self._variables = lineage, environment, variables
        self.kinds: list[str] = []
        """Each kind that has had the name, with the one that is meant first if none was given."""
        self._versions: list[tuple[str, Tool | Agent | None]] = []  # by commit, newest first
        self._viewer = Viewer(environment, *self._read(name, kind))

    def _read(self, name: str, kind: str | None) -> list[Desired]:
        """Note each commit's version, and return what else each commit changed, since that tells what to mask."""
        known = [name]  # its names and pinned ids, the most recently seen first
        reader = PastReader(self._environment, self._variables, frozenset(known))
        read: list[Desired] = []
        newer: dict[tuple[str, str], Tool | Agent] = {}
        reads_all = False
        for commit, _ in self._lineage.commits():
            declared = reader.read(commit) or Desired()
            found = [item for each in known for item in definitions(declared) if each in (key_of(item)[1], item.id)]
            self.kinds = list(dict.fromkeys([*self.kinds, *(key_of(item)[0] for item in found)]))
            item = next((item for item in found if key_of(item)[0] == (kind or self.kinds[0])), None)
            if item:
                names = [item.id, item.name, *(item.renamed_from if isinstance(item, Tool) else ())]
                before, known = len(known), list(dict.fromkeys([*filter(None, names), *known]))
                if isinstance(item, Agent) and not reads_all:
                    # Its prompt may quote the credential of any tool.
                    reader, reads_all = PastReader(self._environment, self._variables, None), True
                    declared = reader.read(commit) or Desired()
                elif len(known) > before and not reads_all:
                    reader = PastReader(self._environment, self._variables, frozenset(known))
            tools = tuple(each for each in declared.tools if newer.get(key_of(each)) != each)
            agents = tuple(each for each in declared.agents if newer.get(key_of(each)) != each)
            read.append(replace(declared, tools=tools, agents=agents))
            newer = {key_of(each): each for each in definitions(declared)}
            item = _masked_as_today(item, self._environment) if isinstance(item, Tool) else item
            self._versions.append((commit.id, item))
        return read

    def entries(self) -> list[LogEntry]:
        """Return the commits that changed it, newest first."""
        lineage, versions = self._lineage, self._versions[::-1]
        entries: list[LogEntry] = []
        last: Tool | Agent | None = None
        with closing(Objects(lineage.git_dir)) as objects:
            for commit_id, item in versions:
                if item == last:
                    continue
                commit = Commit(objects, commit_id, lineage.project_path)
                if item:
                    if (changes := self._viewer.changes(last, item)) or not last:
                        entry = LogEntry(
                            masked_authorship(commit), *key_of(item), "update" if last else "create", changes
                        )
                        cut_off = lineage.shallow and commit_id == versions[0][0]
                        entries.append(replace(entry, action="present") if cut_off else entry)
                    last = item
                elif last:
                    entry = self._disappearance(commit, last)
                    if entry.action != "invalid":
                        last = None
                    if not entry.action == entries[-1].action == "invalid":
                        entries.append(entry)
        return entries[::-1]

    def _disappearance(self, commit: Commit, last: Tool | Agent) -> LogEntry:
        """Tell a removal from a rename, and from a mistake that only keeps the manifest from being read."""
        entry = LogEntry(masked_authorship(commit), *key_of(last), "delete")
        try:
            _, desired = Selection(self._environment.name, self._variables, deploys=False).load(commit)
        except (InvalidInput, SetupError):
            return replace(entry, action="invalid") if _still_written(commit, last) else entry
        if entry.kind == "tool" and any(each.name == last.name for each in desired.externals):
            return replace(entry, action="update", changes=(PublicChange("external", None, True, "git"),))
        for tool in definitions(desired):
            if isinstance(tool, Tool) and tool.kind == entry.kind and last.name in tool.renamed_from:
                changes = Viewer(self._environment, desired).changes(last, _masked_as_today(tool, self._environment))
                return replace(entry, name=tool.name, action="update", changes=changes)
        return entry


def _masked_as_today(tool: Tool, environment: Environment) -> Tool:
    """A header or a value may no longer be listed as plain because it did hold a credential."""
    portable = tool.portable and _masked_as_today(tool.portable, environment)
    return replace(tool, tool_type=tool.tool_type.showing(environment.harmless), portable=portable)


def _still_written(commit: Commit, item: Tool | Agent) -> bool:
    misnamed = (problem.location.path for problem in commit.manifest_paths()[1])
    if any(path.startswith(item.location.path.rpartition(".")[0] + ".") for path in misnamed):
        return True
    try:
        return key_of(item)[1].encode() in (commit.read(item.location.path) or b"")
    except InvalidInput:
        return True
