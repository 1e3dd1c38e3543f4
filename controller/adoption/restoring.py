"""Works out a restore in memory: a pull whose source is a backup instead of the platform."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from controller.adoption.declared import Declared, Written
from controller.adoption.drafts import Drafter, accepts_name
from controller.adoption.edits import AgentEditor, AgentKeys, ToolEditor
from controller.adoption.files import ManifestFolder, Note, Outcome, Recorder
from controller.adoption.inline import Unmovable, whole_manifest
from controller.adoption.names import AgentTarget, ToolNames
from controller.adoption.portable import PortableEditor, portable_manifest
from controller.adoption.prompts import PromptPull
from controller.adoption.pulling import finished, with_variables
from controller.documents.parsing import MappingNode, decode, free_form, parse
from controller.documents.variables import Filler
from controller.documents.writing import file_stem
from controller.model.desired import MAIN_LIST, MAX_FILE_BYTES, Agent, Tool, prompt_path
from controller.model.errors import InvalidInput, SetupError, did_you_mean
from controller.model.observed import Head, Observed, RemoteTool
from controller.model.values import records
from controller.planning.library import Library
from controller.reconcile.workspace import BACKUP_MARK, Workspace, prompt_backup_name


class Restore:
    def __init__(self, folder: ManifestFolder, declared: Declared, name: str, *, secrets_as_vars: bool) -> None:
        self._folder, self._declared, self._name, self._secrets_as_vars = folder, declared, name, secrets_as_vars
        tools = declared.desired.tools
        self._tools = [each for each in tools if each.name == name] or [
            each for each in tools if name in each.renamed_from
        ]
        self._names = {name, *(old for tool in self._tools for old in (tool.name, *tool.renamed_from))}
        self._ids = {file_stem(tool.id) for tool in self._tools if tool.id}
        agents = zip(declared.desired.agents, declared.agents, strict=True)
        self._agents = [(agent, written) for agent, written in agents if name in (agent.name, agent.id)]

    def newest(self, workspace: Workspace) -> tuple[Path, Outcome]:
        """Restore from the last run that saved this name. Return the backup, with the files and notes."""
        environment = self._declared.environment.name
        runs = workspace.backup_runs(environment)
        for run in runs:
            if found := self._from_run(run):
                return found
        if not self._agents and any(any(run.glob(f"{file_stem(self._name)}.*/*.md")) for run in runs):
            raise SetupError(f"no manifest declares the agent '{self._name}'; pull it first")
        known = sorted({path.name.partition(".")[0] for run in runs for path in run.glob("*")} - {self._name})
        remedy = did_you_mean(self._name, known, "backups stay on the machine that applied, so give one with --backup")
        raise SetupError(f"environment '{environment}' has no backup of '{self._name}'; {remedy}")

    def chosen(self, path: Path) -> tuple[Path, Outcome]:
        """Restore from a file, or from the folder of one run."""
        here = self._declared.environment.name
        for folder in path.resolve().parents:
            if folder.parent.name == "backups" and folder.name in self._declared.others:
                raise SetupError(f"{path} is a backup of '{folder.name}', not of '{here}'; give --env {folder.name}")
        if path.is_dir():
            if found := self._from_run(path):
                return found
            raise SetupError(f"{path} holds no backup of '{self._name}'; give a file, or the folder of one run")
        if path.suffix == ".md" and self._agents:
            owner = path.resolve().parent
            is_in_run = re.fullmatch(r"\d{8}T[\d.]+Z", owner.parent.name)
            for agent, written in self._agents:
                if (not is_in_run or _is_of(owner, agent)) and (outcome := self._prompts(agent, written, [path])):
                    return path, outcome
            raise SetupError(f"{path} is not a backup of a prompt of '{self._name}'; give a file that an apply saved")
        remote = self._read_tool(path)
        if not (remote.name in self._names or remote.id in self._ids):
            raise SetupError(f"{path} is a backup of '{remote.name}', not of '{self._name}'")
        return path, self._tool(remote)

    def _from_run(self, run: Path) -> tuple[Path, Outcome] | None:
        stems = set(map(file_stem, self._names))
        paths = [
            path
            for path in sorted(run.glob("*.*.yaml"))
            if path.name.split(".")[0] in stems or _id_of(path) in self._ids
        ]
        for path in sorted(paths, key=lambda path: _id_of(path) not in self._ids):
            remote = self._read_tool(path)
            if remote.name in self._names or remote.id in self._ids:
                return path, self._tool(remote)
        for agent, written in self._agents:
            for folder in sorted(run.glob("*.*")):
                if _is_of(folder, agent) and (outcome := self._prompts(agent, written, sorted(folder.glob("*.md")))):
                    return folder, outcome
        return None

    def _read_tool(self, path: Path) -> RemoteTool:
        """Return the tool as the platform held it. No schema is asked, since a platform holds what one would refuse."""
        text, platform = _read(path), self._declared.environment.platform
        try:
            documents, faults = parse(path.name, text.encode()) if text.startswith(BACKUP_MARK) else ([], [])
        except InvalidInput:
            documents, faults = [], []
        node = documents[0][0] if len(documents) == 1 and all(each.warning_code for each in faults) else None
        if not (isinstance(node, MappingNode) and {"type", "name"} <= node.keys()):
            raise SetupError(f"{path} is not a backup of a tool, or is damaged; give a file that an apply saved")
        definition = free_form(Filler({}, "").fill(node, "", []))
        tool_type = platform.tool_types.get(str(definition["type"]))
        if tool_type is None:
            raise SetupError(f"{path} holds a type of tool that toolsync does not manage on {platform.title}")
        definition.pop("ignore", None)
        nested = (definition.get(name) for name in tool_type.nested)
        for holder in [
            *(row for each in nested for row in records([each] if isinstance(each, dict) else each)),
            definition,
        ]:
            if isinstance(holder.get("extra"), dict):
                holder.update(holder.pop("extra"))
        return RemoteTool(tool_type.showing(self._declared.environment.harmless), _id_of(path), definition)

    def _tool(self, remote: RemoteTool) -> Outcome:
        declared, given = self._declared, self._declared.variables
        if reason := declared.foreign_reason(self._name):
            raise SetupError(f"'{self._name}' is another team's tool: {reason}")
        pinned = [tool for tool in self._tools if tool.id and file_stem(tool.id) == remote.id]
        if len(self._tools) > 1 and not pinned:
            raise SetupError(f"several manifests have the name '{self._name}', and none pins the backup's tool")
        tool = next(iter(pinned or self._tools), None)
        at = declared.desired.tools.index(tool) if tool else None
        vault = {name for each in declared.desired.tools for name in each.tool_type.secrets(each.definition)}
        vault |= self._forms(remote)
        declared, variables = with_variables(declared, [remote], vault) if self._secrets_as_vars else (declared, None)
        drafter = Drafter(declared.desired.secrets, vault, variables)
        recorder, names = Recorder(self._folder, declared), ToolNames(Library(()))
        remote = replace(
            remote, definition=remote.tool_type.with_secret_names(remote.definition, dict(self._rotated(remote)))
        )
        if tool and at is not None:
            self._edit(tool, declared.tools[at], remote, declared, drafter, recorder)
        else:
            self._create(remote, declared, drafter, recorder)
        return finished(declared, names, recorder.outcome, given)

    def _forms(self, remote: RemoteTool) -> set[str]:
        """Return the backup's secrets that have one of the platform's own suffixes, and so are surely names."""
        suffixes = tuple(self._declared.environment.platform.secret_forms)
        return {name for name in remote.tool_type.secrets(remote.definition) if name.endswith(suffixes)}

    def _rotated(self, remote: RemoteTool) -> Iterator[tuple[str, str]]:
        """Yield each secret of the backup with the version that is declared now, since a rotation is never undone."""
        current = {name: full for each in self._declared.desired.secrets for name, full in each.stored_names.items()}
        for name in remote.tool_type.secrets(remote.definition):
            plain = re.sub(r"_V\d+(?=__|$)", "", name)
            if name not in current.values() and current.get(plain, plain) != plain:
                yield name, current[plain]

    def _edit(
        self, tool: Tool, written: Written, remote: RemoteTool, declared: Declared, drafter: Drafter, recorder: Recorder
    ) -> None:
        subject, path = f"tool {tool.name}", written.document.path
        if tool.type != remote.type:
            detail = f"the backup is of type {remote.type}; delete this manifest, and restore again"
            recorder.note(Note("left", subject, path, detail))
            return
        if remote.name != tool.name and "name" not in tool.ignore:
            detail = f"it keeps its name; to go back to {remote.name}, rename it with 'renamedFrom'"
            recorder.note(Note("skipped", f"the name of {subject}", path, detail))
            remote = replace(remote, definition={**remote.definition, "name": tool.name})
        editor = (PortableEditor if tool.portable else ToolEditor)(tool, written, remote, declared, drafter)
        recorder.edit([(subject, editor)])

    def _create(self, remote: RemoteTool, declared: Declared, drafter: Drafter, recorder: Recorder) -> None:
        draft = drafter.draft(remote) if accepts_name(remote) else None
        try:
            if declared.is_neighbours("tool", remote.name):
                raise Unmovable("another environment on this account owns it")
            if draft is None:
                raise Unmovable("no manifest can describe it")
            manifest = whole_manifest(remote, draft, drafter)
        except Unmovable as reason:
            recorder.note(Note("left", f"tool {remote.name}", detail=str(reason)))
            return
        if manifest == draft.manifest(remote.name):
            # The portable form would lose unknown fields.
            manifest = portable_manifest(manifest, remote, declared, drafter)
        is_claimed = any(declared.homes.get((kind, remote.name)) for kind in ("tool", "claim"))
        recorder.create("tool", remote.name, manifest, only_here=is_claimed or bool(declared.neighbours))

    def _prompts(self, agent: Agent, written: Written, files: Sequence[Path]) -> Outcome | None:
        declared = self._declared
        before = AgentKeys.of(agent, written.filled)
        lists = dict.fromkeys([MAIN_LIST, *agent.lists, *before.prompts], ())
        paths = {prompt_backup_name(prompt_path(name)): prompt_path(name) for name in lists}
        texts = {paths[file.name]: _read(file) for file in files if file.name in paths}
        if not texts:
            return None
        recorder = Recorder(self._folder, declared)
        prompts = PromptPull(declared, Observed(), recorder, everything=True)
        target = AgentTarget(agent, Head("", lists, prompts=texts), written)
        editor = AgentEditor(written, before, replace(before, prompts=prompts.keys(target, before.prompts)), declared)
        recorder.edit([(f"agent {agent.label}", editor)])
        if not editor.revision.refused:
            prompts.write_new(target, list(lists))
        prompts.rewrite_files()
        return finished(declared, ToolNames(Library(())), recorder.outcome, declared.variables)


def _id_of(path: Path) -> str:
    """Return the id in a backup's name, as `file_stem` spells it."""
    return path.stem.partition(".")[2]


def _is_of(folder: Path, agent: Agent) -> bool:
    name, _, agent_id = folder.name.partition(".")
    return agent_id == file_stem(agent.id) if agent.id else name == file_stem(agent.label)


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise SetupError(f"cannot read the backup {path} ({error.strerror})") from None
    if len(content) > MAX_FILE_BYTES:
        raise SetupError(f"{path} is larger than a manifest may be")
    return decode(str(path), content)
