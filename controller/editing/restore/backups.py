"""Reads the backups that an apply saved, of any release."""

from dataclasses import dataclass
from pathlib import Path

from controller.documents.parsing import MappingNode, decode, free_form, parse
from controller.documents.variables import Filler
from controller.model.desired import MAX_FILE_BYTES, Environment
from controller.model.errors import InvalidInput, SetupError
from controller.model.observed import RemoteTool
from controller.model.values import records
from controller.reconcile.references import SavedReferences
from controller.reconcile.workspace import BACKUP_MARK, BESIDE_MARK, DELETED_MARK, UNKNOWN_FIELDS_MARK


@dataclass(frozen=True)
class ToolBackup:
    path: Path
    tool: RemoteTool
    was_deleted: bool
    lost_unknown_fields: bool  # the apply changed fields that toolsync does not know
    has_beside: bool  # the platform held something beside the definition, such as mock answers


def read_tool(path: Path, environment: Environment) -> ToolBackup:
    """Return the tool as the platform held it. No schema is asked, since a platform holds what one would refuse."""
    text, platform = read_text(path), environment.platform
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
    rows = [row for each in nested for row in records([each] if isinstance(each, dict) else each)]
    for holder in [*rows, definition]:
        if isinstance(holder.get("extra"), dict):
            holder.update(holder.pop("extra"))
    lines = {f"{line}\n" for line in text.splitlines()}
    tool = RemoteTool(tool_type.showing(environment.harmless), id_of(path), definition)
    return ToolBackup(path, tool, DELETED_MARK in lines, UNKNOWN_FIELDS_MARK in lines, BESIDE_MARK in lines)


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


def id_of(path: Path) -> str:
    """Return the id in a backup's name, as `file_stem` spells it."""
    return path.stem.partition(".")[2]
