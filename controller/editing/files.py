"""Collects new contents for a project's files, and writes all of them or none."""

import os
import shutil
from collections import Counter
from collections.abc import Mapping
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path, PurePosixPath
from secrets import token_hex

from controller.model.desired import MANIFEST_FOLDER, MAX_FILE_BYTES
from controller.model.errors import InvalidInput, SetupError, SourceError
from controller.reconcile.workspace import Workspace
from controller.sources.commit import Commit, Objects, lineage_of
from controller.sources.directory import Directory, too_large


class FileEditor:
    """The part of the editor that needs no valid project."""

    def __init__(self, tree: Directory) -> None:
        self.root = tree.root
        self.manifest_paths, problems = (
            tree.manifest_paths() if os.path.lexists(self.root / MANIFEST_FOLDER) else ([], [])
        )
        if problems:
            raise InvalidInput(problems)
        self.original = cache(tree.read)
        self.files: dict[str, bytes] = {}  # the new contents
        self._file_names = cache(self._list_folder)
        # Listed now, so that a file which appears during the run stops it.
        self._file_names(MANIFEST_FOLDER)
        self._tries: Counter[str] = Counter()
        self._new: set[str] = set()

    def claim(self, path: str) -> bool:
        """Reserve a path for a new file. Return False if it is taken, in any case of its letters."""
        folder, _, name = path.rpartition("/")
        if name.casefold() in self._file_names(folder):
            return False
        self._file_names(folder).add(name.casefold())
        self._new.add(path)
        return True

    def new_path(self, stem: str, suffix: str) -> str:
        """Reserve a path for a new file, with a number after the stem if that is needed."""
        while True:
            self._tries[stem + suffix] += 1
            number = self._tries[stem + suffix]
            if self.claim(path := stem + suffix if number == 1 else f"{stem}-{number}{suffix}"):
                return path

    def _list_folder(self, folder: str) -> set[str]:
        path = self.root / folder
        return {entry.name.casefold() for entry in path.iterdir()} if path.is_dir() else set()

    def real_path(self, path: str) -> Path:
        return Path(os.path.realpath(self.root / path))

    def is_linked(self, path: str) -> bool:
        return self.real_path(path) != self.root / path

    def replaced(self) -> dict[str, bytes]:
        """Return the old content of each file that a write will replace."""
        return {path: old for path in self.files if path not in self._new and (old := self.original(path)) is not None}

    def write(self) -> None:
        """Write the files. All are staged before any is replaced, so a full disk leaves the project as it was."""
        if oversized := [too_large(path) for path, content in self.files.items() if len(content) > MAX_FILE_BYTES]:
            raise InvalidInput(oversized)
        old, path = self.replaced(), MANIFEST_FOLDER
        staged: dict[str, Path] = {}
        try:
            (self.root / MANIFEST_FOLDER).mkdir(exist_ok=True)
            for path, content in self.files.items():
                target = self.root / path
                if path not in self._new and self.is_linked(path):
                    raise SetupError(f"{path} goes through a link, so nothing was written; replace the link")
                if (target.read_bytes() if os.path.lexists(target) else None) != old.get(path):
                    raise SetupError(f"{path} changed during the run, so nothing was written; run it again")
                staged[path] = target.with_name(f".edit-{token_hex(8)}")
                with staged[path].open("xb") as file:
                    if path in old:
                        shutil.copymode(target, staged[path])
                    file.write(content)
            for path in self.files:
                staged[path].replace(self.root / path)
                del staged[path]
        except OSError as error:
            raise SetupError(f"cannot write {path} ({error.strerror}); fix that, and run it again") from None
        finally:
            for leftover in staged.values():
                leftover.unlink(missing_ok=True)


def copy_uncommitted(root: Path, files: Mapping[str, bytes], workspace: Workspace, environment: str) -> Path | None:
    """Copy those of a project's files that HEAD lacks. Return their folder, or None if Git holds them all."""
    uncommitted = files.keys() - _committed(root, files)
    # `restore` takes a folder whose name starts with a digit for the backups of an apply.
    parts = ("backups", environment, datetime.now(UTC).strftime("files-%Y%m%dT%H%M%S.%fZ"))
    for path in uncommitted:
        copy = workspace.folder(*parts, *PurePosixPath(path).parent.parts) / PurePosixPath(path).name
        try:
            with open(copy, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(files[path])
        except OSError as error:
            raise SetupError(f"cannot copy {path} to {copy} ({error.strerror}), so nothing was written") from None
    return workspace.root.joinpath(*parts) if uncommitted else None


def _committed(root: Path, files: Mapping[str, bytes]) -> set[str]:
    """Return the paths at which HEAD has this content, whatever line ends the checkout gave it."""
    found: set[str] = set()
    if files and (lineage := lineage_of(root)):
        with suppress(SourceError), closing(Objects(lineage.git_dir)) as objects:
            head = Commit(objects, lineage.tip, lineage.project_path)
            for path, content in files.items():
                with suppress(InvalidInput):
                    if head.read(path) in (content, content.replace(b"\r\n", b"\n")):
                        found.add(path)
    return found
