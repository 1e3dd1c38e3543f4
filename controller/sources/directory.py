"""Reads a project's files from a directory, and defines the errors with which every source refuses a file."""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from controller.documents.misnamed import misnamed_manifest
from controller.model.desired import CONFIG_FILE, MANIFEST_FOLDER, MANIFEST_SUFFIXES, MAX_FILE_BYTES, MAX_SPEC_BYTES
from controller.model.errors import InvalidInput, Location, Problem, TooLarge, refuse

NO_FOLDER = "there is no such folder"
# Each a cause and its remedy.
NOT_A_FILE = ("this is not a regular file", "remove it")
LEAVES_PROJECT = ("this link leaves the project", "put the file itself here")
BROKEN_LINK = ("this link leads nowhere", "mend it or remove it")


class Directory:
    def __init__(self, root: Path) -> None:
        self.root = Path(os.path.realpath(root))
        self.folders: list[Path] = []  # where the last search for manifests really went
        self._listed: dict[str, Path] = {}

    def manifest_paths(self) -> tuple[list[str], list[Problem]]:
        self._listed, self.folders = {}, []
        problems: list[Problem] = []
        try:
            top = self._resolve(MANIFEST_FOLDER)
        except InvalidInput as error:
            return [], list(error.problems)
        if top is None or not top.is_dir():
            remedy = "run toolsync from the project's root, point at it with -C, or start one with `toolsync init`"
            return [], [Problem(Location(MANIFEST_FOLDER), NO_FOLDER, remedy)]
        folders = [(MANIFEST_FOLDER, top)]
        seen = {top}
        while folders:
            folder, real_folder = folders.pop()
            self.folders.append(real_folder)
            try:
                entries = sorted(os.scandir(real_folder), key=lambda entry: entry.name)
            except OSError as error:
                problems.append(_unreadable(folder, error))
                continue
            for entry in entries:
                if entry.name.startswith("."):
                    continue
                path = f"{folder}/{entry.name}"
                try:
                    real = self._resolve(path) if entry.is_symlink() else real_folder / entry.name
                except InvalidInput as error:
                    problems += error.problems
                    continue
                if real is None:
                    # Passing over it would read as a deleted manifest.
                    problems.append(Problem(Location(path), *BROKEN_LINK))
                elif real in seen:
                    continue
                elif entry.is_dir():
                    folders.append((path, real))
                    seen.add(real)
                elif entry.name.lower().endswith(MANIFEST_SUFFIXES):
                    self._listed[path] = real
                    seen.add(real)
                elif problem := misnamed_manifest(path):
                    problems.append(problem)
        return sorted(self._listed), problems

    def read(self, path: str) -> bytes | None:
        real = self._listed.get(path) or self._resolve(path)
        if real is None:
            return None
        try:
            status = real.stat()
            # Opening a pipe would wait for ever.
            if not stat.S_ISREG(status.st_mode):
                refuse(Location(path), *NOT_A_FILE)
            if status.st_size > size_limit(path):
                raise TooLarge(too_large(path), lambda: _start_of(real))
            with real.open("rb", buffering=0) as file:
                return unless_pointer(path, file.readall(), "run `git lfs install` and `git lfs pull`")
        except FileNotFoundError:
            return None
        except OSError as error:
            raise InvalidInput([_unreadable(path, error)]) from None

    def _real(self, path: str) -> Path:
        """Return where a path leads, whether or not anything is there."""
        given = self.root / path
        # Most paths that are asked for are names in the root, and that has no link above it.
        if given.name == path != os.pardir and not os.path.islink(given):  # noqa: PTH114
            return given
        return Path(os.path.realpath(given))

    def _resolve(self, path: str) -> Path | None:
        if not os.path.lexists(self.root / path):
            return None
        real = self._real(path)
        if not real.is_relative_to(self.root) or is_private(real.relative_to(self.root).parts):
            refuse(Location(path), *LEAVES_PROJECT)
        try:
            real.stat()
        except OSError as error:
            if isinstance(error, PermissionError):
                raise InvalidInput([_unreadable(path, error)]) from None
            refuse(Location(path), *BROKEN_LINK)
        return real


def _start_of(file: Path) -> bytes:
    with suppress(OSError), file.open("rb") as stream:
        return stream.read(MAX_SPEC_BYTES)
    return b""


def unless_pointer(path: str, content: bytes, remedy: str) -> bytes:
    """Return a file's content, or refuse the few lines that Git LFS leaves in place of a file it has not fetched."""
    if content.startswith(b"version https://git-lfs.github.com/spec/"):
        refuse(Location(path), "this is a Git LFS pointer, not the file itself", remedy)
    return content


def _unreadable(path: str, error: OSError) -> Problem:
    return Problem(Location(path), f"this cannot be read ({error.strerror})", "check its permissions")


def size_limit(path: str) -> int:
    """Return the most bytes that are read of a file. YAML or JSON outside the manifests' folder may be a spec."""
    is_own = path == CONFIG_FILE or path.startswith(f"{MANIFEST_FOLDER}/")
    return MAX_SPEC_BYTES if path.lower().endswith(MANIFEST_SUFFIXES) and not is_own else MAX_FILE_BYTES


def too_large(path: str) -> Problem:
    return Problem(Location(path), f"the file is larger than {size_limit(path) // 2**20} MiB", "split it")


def is_private(parts: Sequence[str]) -> bool:
    """Tell whether a path is hidden and so may hold credentials, as .env does. Kubernetes' `..data` does not count."""
    return any(part.startswith(".") and not part.startswith("..") for part in parts)
