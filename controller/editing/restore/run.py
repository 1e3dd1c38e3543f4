"""Finds the backup of a tool or an agent, and works out in memory the edits after which an apply makes it live."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from controller.documents.writing import file_stem
from controller.editing.declared import Declared
from controller.editing.files import ManifestFolder, Outcome
from controller.editing.pull.names import ToolNames
from controller.editing.pull.run import finished
from controller.editing.restore.agents import AgentRestore
from controller.editing.restore.backups import ToolBackup, id_of, read_tool
from controller.editing.restore.restored import Restored
from controller.editing.restore.tools import LookUp, ToolRestore
from controller.model.desired import Agent
from controller.model.errors import SetupError, did_you_mean
from controller.planning.library import Library
from controller.reconcile.workspace import REFERENCES_FILE, Workspace


class Restore:
    def __init__(
        self,
        folder: ManifestFolder,
        declared: Declared,
        name: str,
        workspace: Workspace,
        look_up: LookUp,
        *,
        secrets_as_vars: bool,
    ) -> None:
        self._project, self._declared, self._name = Restored(folder, declared), declared, name
        self._look_up, self._secrets_as_vars = look_up, secrets_as_vars
        self._runs = workspace.backup_runs(declared.environment.name)
        tools = declared.desired.tools
        self._tools = [each for each in tools if each.name == name] or [
            each for each in tools if name in each.renamed_from
        ]
        self._names = {name, *(old for tool in self._tools for old in (tool.name, *tool.renamed_from))}
        self._ids = {file_stem(tool.id) for tool in self._tools if tool.id}
        self._agents = {at: each for at, each in enumerate(declared.desired.agents) if name in (each.name, each.id)}

    def newest(self) -> tuple[Path, Outcome]:
        """Restore from the last run that saved this name. Return the backup, with the files and notes."""
        for run in self._runs:
            if found := self._from_run(run):
                return found
        folders = (folder for run in self._runs for folder in run.glob(f"{file_stem(self._name)}.*"))
        if not self._agents and any(map(_agent_files, folders)):
            raise SetupError(f"no manifest declares the agent '{self._name}'; pull it first")
        known = sorted({path.name.partition(".")[0] for run in self._runs for path in run.glob("*")} - {self._name})
        remedy = did_you_mean(self._name, known, "backups stay on the machine that applied, so give one with --backup")
        raise SetupError(f"environment '{self._declared.environment.name}' has no backup of '{self._name}'; {remedy}")

    def chosen(self, path: Path) -> tuple[Path, Outcome]:
        """Restore from a file, or from the folder of one run or of one agent in it."""
        here = self._declared.environment.name
        for folder in path.resolve().parents:
            if folder.parent.name == "backups" and folder.name in self._declared.others:
                raise SetupError(f"{path} is a backup of '{folder.name}', not of '{here}'; give --env {folder.name}")
        if path.is_dir():
            if found := self._from_run(path) or self._from_agents_folder(path.resolve()):
                return found
            raise SetupError(f"{path} holds no backup of '{self._name}'; give a file, or the folder of one run")
        if self._agents and (path.suffix == ".md" or path.name == REFERENCES_FILE):
            owner = path.resolve().parent
            is_in_run = re.fullmatch(r"\d{8}T[\d.]+Z", owner.parent.name)
            for at, agent in self._agents.items():
                if not is_in_run or _is_of(owner, agent):
                    return path, self._agent(at, [path], owner.parent)
            raise SetupError(f"{path} is not a backup of '{self._name}'; give a file that an apply saved of it")
        backup = read_tool(path, self._declared.environment)
        if not self._is_wanted(backup):
            raise SetupError(f"{path} is a backup of '{backup.tool.name}', not of '{self._name}'")
        return path, self._tool(backup)

    def _is_wanted(self, backup: ToolBackup) -> bool:
        return backup.tool.name in self._names or backup.tool.id in self._ids

    def _from_run(self, run: Path) -> tuple[Path, Outcome] | None:
        stems = set(map(file_stem, self._names))
        paths = [each for each in run.glob("*.*.yaml") if each.name.split(".")[0] in stems or id_of(each) in self._ids]
        backups = filter(self._is_wanted, (read_tool(path, self._declared.environment) for path in sorted(paths)))
        # Of twins, the one that was updated is the tool. The one that was deleted was its copy.
        if backup := min(backups, key=lambda each: (each.tool.id not in self._ids, each.was_deleted), default=None):
            return backup.path, self._tool(backup)
        return next(filter(None, map(self._from_agents_folder, sorted(run.glob("*.*")))), None)

    def _from_agents_folder(self, folder: Path) -> tuple[Path, Outcome] | None:
        for at, agent in self._agents.items():
            if _is_of(folder, agent) and (files := _agent_files(folder)):
                return folder, self._agent(at, files, folder.parent)
        return None

    def _tool(self, backup: ToolBackup) -> Outcome:
        if reason := self._declared.foreign_reason(self._name):
            raise SetupError(f"'{self._name}' is another team's tool: {reason}")
        pinned = [tool for tool in self._tools if tool.id and file_stem(tool.id) == backup.tool.id]
        if len(self._tools) > 1 and not pinned:
            raise SetupError(f"several manifests have the name '{self._name}', and none pins the backup's tool")
        restore = ToolRestore(self._project, backup, secrets_as_vars=self._secrets_as_vars)
        if tool := next(iter(pinned or self._tools), None):
            return self._outcome(restore.edit(self._declared.desired.tools.index(tool), self._look_up))
        return self._outcome(restore.create())

    def _agent(self, at: int, files: Sequence[Path], run: Path) -> Outcome:
        find_deleted = partial(self._deleted, [run, *(each for each in self._runs if each.name > run.name)])
        return self._outcome(
            AgentRestore(self._project, at, find_deleted, secrets_as_vars=self._secrets_as_vars).run(files)
        )

    def _deleted(self, runs: Sequence[Path], tool_id: str) -> ToolBackup | None:
        """Return the backup of a tool from the apply that deleted it, if that is one of these runs."""
        paths = (path for run in runs for path in run.glob(f"*.{file_stem(tool_id)}.yaml"))
        backups = (read_tool(path, self._declared.environment) for path in paths)
        return next((backup for backup in backups if backup.was_deleted), None)

    def _outcome(self, project: Restored) -> Outcome:
        given = self._declared
        declared = Declared(given.snapshot, given.config, given.environment, project.declared.variables)
        files = {path: content for path, content in project.files.items() if content != given.snapshot.files.get(path)}
        outcome = Outcome(
            files=files, notes=list(project.notes), new_prompts=project.new_prompts, to_plan=project.to_plan
        )
        self.variables = declared.variables
        return finished(declared, ToolNames(Library(())), outcome, given.variables)


def _agent_files(folder: Path) -> list[Path]:
    return sorted([*folder.glob("*.md"), *folder.glob(REFERENCES_FILE)])


def _is_of(folder: Path, agent: Agent) -> bool:
    name, _, agent_id = folder.name.partition(".")
    return agent_id == file_stem(agent.id) if agent.id else name == file_stem(agent.label)
