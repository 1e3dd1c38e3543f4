"""Finds and reads the backups that an apply saved, of any release."""

import re
from itertools import chain
from pathlib import Path

from controller.documents.files import Document
from controller.documents.parsing import MappingNode, free_form, parse
from controller.documents.text import decode
from controller.documents.variables import Filler
from controller.documents.writing import file_stem
from controller.editing.declared import Declared, Manifest
from controller.manifests.blocks import item_kinds, read_as_written
from controller.model.desired import MAX_FILE_BYTES, Agent, Tool
from controller.model.environment import Environment
from controller.model.errors import InvalidInput, SetupError, did_you_mean
from controller.model.frozen import frozen
from controller.model.observed import RemoteTool
from controller.model.settings import SettingsShape
from controller.model.values import Definition, records
from controller.platforms import platform_of
from controller.platforms.base import Platform
from controller.reconcile.references import SavedReference, SavedReferences
from controller.reconcile.workspace import (
    BACKUP_MARK,
    BESIDE_MARK,
    DELETED_MARK,
    REFERENCES_FILE,
    SETTINGS_FILE,
    UNKNOWN_FIELDS_MARK,
)


@frozen()
class ToolBackup:
    path: Path
    tool: RemoteTool
    was_deleted: bool
    lost_unknown_fields: bool  # the apply changed fields that toolsync does not know
    has_beside: bool  # the platform held something beside the definition, such as mock answers


@frozen()
class AgentBackup:
    path: Path  # the agent's folder, or the one file of it that was asked for
    manifest: Manifest[Agent]
    files: list[Path]


@frozen()
class ItemBackup:
    path: Path
    manifest: Manifest[Tool]
    name: str  # the one that it had then


Backup = ToolBackup | AgentBackup | ItemBackup


class BackupFinder:
    """Finds the backup of one name among the folders of an environment's runs, which are given newest first."""

    def __init__(self, runs: list[Path], declared: Declared, name: str) -> None:
        self._runs, self._declared, self._name = runs, declared, name
        named = [each for each in declared.tools if each.name == name]
        self.tools = named or [each for each in declared.tools if name in each.item.renamed_from]
        self._names = {name, *(old for each in self.tools for old in (each.name, *each.item.renamed_from))}
        self._ids = {file_stem(each.item.id) for each in self.tools if each.item.id}
        self._agents = [each for each in declared.agents if name in (each.item.name, each.item.id)]
        self._items = [each for each in declared.items if name in (each.name, each.item.id, *each.item.renamed_from)]

    def newest(self) -> Backup:
        if found := next(filter(None, map(self._in_run, self._runs)), None):
            return found
        folders = (folder for run in self._runs for folder in run.glob(f"{file_stem(self._name)}.*"))
        if not self._agents and any(map(_agent_files, folders)):
            raise SetupError(f"no manifest declares the agent '{self._name}'; pull it first")
        for kind in item_kinds(platform_of(self._declared.environment)):
            if not self._items and any(any(run.glob(f"{kind}s/{file_stem(self._name)}.*")) for run in self._runs):
                raise SetupError(f"no manifest declares the {kind} '{self._name}'; pull it first, with --settings")
        known = sorted({path.name.partition(".")[0] for run in self._runs for path in run.glob("*")} - {self._name})
        remedy = did_you_mean(self._name, known, "backups stay on the machine that applied, so give one with --backup")
        raise SetupError(f"environment '{self._declared.environment.name}' has no backup of '{self._name}'; {remedy}")

    def at(self, path: Path) -> Backup:
        """Return the backup in a file, or in the folder of one run or of one agent in it."""
        here = self._declared.environment.name
        for folder in path.resolve().parents:
            if folder.parent.name == "backups" and folder.name in self._declared.others:
                raise SetupError(f"{path} is a backup of '{folder.name}', not of '{here}'; give --env {folder.name}")
        if path.is_dir():
            if found := self._in_run(path) or self._in_agents_folder(path.resolve()):
                return found
            raise SetupError(f"{path} holds no backup of '{self._name}'; give a file, or the folder of one run")
        if self._agents and (path.suffix == ".md" or path.name in (REFERENCES_FILE, SETTINGS_FILE)):
            owner = path.resolve().parent
            is_in_run = re.fullmatch(r"\d{8}T[\d.]+Z", owner.parent.name)
            for manifest in self._agents:
                if not is_in_run or _is_of(owner, manifest.item):
                    return AgentBackup(path, manifest, [path])
            raise SetupError(f"{path} is not a backup of '{self._name}'; give a file that an apply saved of it")
        if item := self._item_in(path):
            return item
        backup = read_tool(path, self._declared.environment)
        if not self._is_wanted(backup):
            raise SetupError(f"{path} is a backup of '{backup.tool.name}', not of '{self._name}'")
        return backup

    def deleted(self, reference: SavedReference, since: AgentBackup) -> ToolBackup | None:
        """Return the backup of a tool that the apply which saved an agent deleted, or that a later one did."""
        first = since.files[0].resolve().parent.parent
        runs = [first, *(each for each in self._runs if each.name > first.name)]
        # A link in a setting gives only the name.
        pattern = f"*.{file_stem(reference.id)}" if reference.id else f"{file_stem(reference.name or '')}.*"
        paths = (path for run in runs for path in run.glob(f"{pattern}.yaml"))
        backups = (read_tool(path, self._declared.environment) for path in paths)
        return next((backup for backup in backups if backup.was_deleted), None)

    def _is_wanted(self, backup: ToolBackup) -> bool:
        return backup.tool.name in self._names or backup.tool.id in self._ids

    def _in_run(self, run: Path) -> Backup | None:
        stems = set(map(file_stem, self._names))
        paths = [each for each in run.glob("*.*.yaml") if each.name.split(".")[0] in stems or _id_of(each) in self._ids]
        backups = filter(self._is_wanted, (read_tool(path, self._declared.environment) for path in sorted(paths)))
        # Of twins, the one that was updated is the tool. The one that was deleted was its copy.
        tool = min(backups, key=lambda each: (each.tool.id not in self._ids, each.was_deleted), default=None)
        agents = map(self._in_agents_folder, sorted(run.glob("*.*")))
        files = (path for each in self._items for path in sorted(run.glob(f"{each.kind}s/*.yaml")))
        return tool or next(filter(None, chain(agents, map(self._item_in, files))), None)

    def _item_in(self, path: Path) -> ItemBackup | None:
        """Return the backup in a file, if it is of one of the items. Only a copy is ever deleted, so that is not."""
        text = read_text(path) if self._items else ""
        if "\nkind: " not in text or DELETED_MARK in text:
            return None
        node = _parsed(path, text, f"'{self._name}'", {"kind", "name"})
        kind, name = str(node["kind"]).lower(), str(node["name"])
        for manifest in self._items:
            item = manifest.item
            is_meant = _id_of(path) == file_stem(item.id) if item.id else name in (item.name, *item.renamed_from)
            if kind == item.kind and is_meant:
                return ItemBackup(path, manifest, name)
        return None

    def _in_agents_folder(self, folder: Path) -> AgentBackup | None:
        for manifest in self._agents:
            if _is_of(folder, manifest.item) and (files := _agent_files(folder)):
                return AgentBackup(folder, manifest, files)
        return None


def _agent_files(folder: Path) -> list[Path]:
    return sorted([*folder.glob("*.md"), *folder.glob(REFERENCES_FILE), *folder.glob(SETTINGS_FILE)])


def _is_of(folder: Path, agent: Agent) -> bool:
    name, _, agent_id = folder.name.partition(".")
    return agent_id == file_stem(agent.id) if agent.id else name == file_stem(agent.label)


def read_tool(path: Path, environment: Environment) -> ToolBackup:
    """Return the tool as the platform held it. No schema is asked, since a platform holds what one would refuse."""
    text, platform = read_text(path), environment.platform
    node = _parsed(path, text, "a tool", {"type", "name"})
    definition = free_form(Filler({}, "").fill(node, "", []))
    tool_type = platform.tool_types.get(str(definition["type"]))
    if tool_type is None:
        raise SetupError(f"{path} holds a type of tool that toolsync does not manage on {platform.title}")
    definition.pop("ignore", None)
    nested = (definition.get(name) for name in tool_type.nested)
    rows = [row for each in nested for row in records([each] if isinstance(each, dict) else each)]
    for holder in [*rows, definition]:
        if isinstance(holder.get("extra"), dict):
            holder.update(holder.pop("extra"))
    lines = {f"{line}\n" for line in text.splitlines()}
    tool = RemoteTool(tool_type.showing(environment.harmless), _id_of(path), definition)
    return ToolBackup(path, tool, DELETED_MARK in lines, UNKNOWN_FIELDS_MARK in lines, BESIDE_MARK in lines)


def read_block(path: Path, platform: Platform, shape: SettingsShape) -> Definition:
    """Return the settings that a backup holds, with their links. Nothing in them is a variable."""
    node = _parsed(path, read_text(path), f"settings on {platform.title}", {platform.name})
    return read_as_written(Document(str(path), node), platform, shape)


def _parsed(path: Path, text: str, subject: str, keys: set[str]) -> MappingNode:
    try:
        documents, faults = parse(path.name, text.encode()) if text.startswith(BACKUP_MARK) else ([], [])
    except InvalidInput:
        documents, faults = [], []
    node = documents[0][0] if len(documents) == 1 and all(each.warning_code for each in faults) else None
    if not (isinstance(node, MappingNode) and keys <= node.keys()):
        raise SetupError(f"{path} is not a backup of {subject}, or is damaged; give a file that an apply saved")
    return node


def read_references(path: Path) -> SavedReferences:
    try:
        return SavedReferences.model_validate_json(read_text(path))
    except ValueError:
        raise SetupError(f"{path} is not a backup of references, or is damaged; give one that an apply saved") from None


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise SetupError(f"cannot read the backup {path} ({error.strerror})") from None
    if len(content) > MAX_FILE_BYTES:
        raise SetupError(f"{path} is larger than a manifest may be")
    return decode(str(path), content)


def _id_of(path: Path) -> str:
    """Return the id in a backup's name, as `file_stem` spells it."""
    return path.stem.partition(".")[2]
