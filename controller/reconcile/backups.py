"""Saves a tool as a manifest before it is overwritten or deleted."""

import os
from datetime import UTC, datetime
from pathlib import Path

from controller.manifests.writing import escaped, file_stem, to_yaml
from controller.model.definitions import vendor_fields, without_nulls
from controller.model.errors import SetupError
from controller.model.observed import RemoteTool
from controller.planning.compare import canonical
from controller.reconcile.workspace import Workspace

_HEADER = "# A backup by toolsync, with real values. To restore it, take out any credential and copy it to tools.d/.\n"


class Backups:
    """One run's backups."""

    def __init__(self, workspace: Workspace, environment: str) -> None:
        self._workspace = workspace
        self._parts = ("backups", environment, datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%fZ"))
        self.folder: Path | None = None

    def save(self, tool: RemoteTool) -> None:
        self.folder = self._workspace.folder(*self._parts)
        path = self.folder / f"{file_stem(tool.name)}.{file_stem(tool.id)}.yaml"
        try:
            with open(path, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(_HEADER + to_yaml(_manifest(tool)))
        except OSError as error:
            raise SetupError(f"its backup could not be written to {path} ({error.strerror})") from None


def _manifest(tool: RemoteTool) -> object:
    manifest = canonical(tool.definition)
    if isinstance(tool.definition.get("requestBody"), str) and "requestBody" in manifest:
        manifest["requestBody"] = tool.definition["requestBody"]
    unknown = without_nulls(
        {key: value for key, value in tool.definition.items() if key not in vendor_fields(tool.type)}
    )
    # Variables are never filled in inside code.
    code = {"code": manifest.pop("code")} if "code" in manifest else {}
    return escaped({**manifest, "extra": unknown} if unknown else manifest) | code
