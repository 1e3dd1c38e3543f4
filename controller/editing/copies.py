"""Keeps a copy of each file that is about to change, unless Git holds its content."""

import os
from collections.abc import Mapping
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath

from controller.model.errors import InvalidInput, SetupError, SourceError
from controller.reconcile.workspace import Workspace
from controller.sources.commit import Commit, Objects, lineage_of


def save_uncommitted(root: Path, files: Mapping[str, bytes], workspace: Workspace, environment: str) -> Path | None:
    """Copy those of a project's files that HEAD lacks. Return their folder, or None if Git holds them all."""
    committed = _committed(root, files)
    # `restore` takes a folder whose name starts with a digit for the backups of an apply.
    parts = ("backups", environment, datetime.now(UTC).strftime("files-%Y%m%dT%H%M%S.%fZ"))
    for path, content in files.items():
        if path not in committed:
            copy = workspace.folder(*parts, *PurePosixPath(path).parent.parts) / PurePosixPath(path).name
            try:
                with open(copy, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                    file.write(content)
            except OSError as error:
                raise SetupError(f"cannot copy {path} to {copy} ({error.strerror}), so nothing was written") from None
    return workspace.root.joinpath(*parts) if files.keys() - committed else None


def _committed(root: Path, files: Mapping[str, bytes]) -> set[str]:
    """Return the paths at which HEAD has this content, whatever line ends the checkout gave it."""
    lineage = lineage_of(root) if files else None
    if lineage is None:
        return set()
    found = set()
    with suppress(SourceError), closing(Objects(lineage.git_dir)) as objects:
        head = Commit(objects, lineage.tip, lineage.project_path)
        for path, content in files.items():
            with suppress(InvalidInput):
                if head.read(path) in (content, content.replace(b"\r\n", b"\n")):
                    found.add(path)
    return found
