"""A project as one commit has it. Nothing is checked out, so it cannot be read half-written."""

from controller.model.errors import InvalidInput
from controller.model.limits import MAX_FILE_BYTES
from controller.model.problems import Location, Problem
from controller.model.source import MANIFEST_FOLDER, MANIFEST_SUFFIXES
from controller.sources import faults
from controller.sources.objects import FOLDER, LINK, SUBMODULE, Entry, Objects

_MOST_LINKS = 40
Parts = tuple[str, ...]


class Commit:
    def __init__(self, objects: Objects, commit_id: str, project_path: str = "") -> None:
        self.id = commit_id
        self._objects = objects
        self._listed: dict[str, Entry] = {}
        self._root: Entry | None = objects.root_of(commit_id)
        for name in project_path.split("/"):
            if name not in ("", "."):
                self._root = self._child(self._root, name)

    def manifest_paths(self) -> tuple[list[str], list[Problem]]:
        self._listed = {}
        problems: list[Problem] = []
        try:
            top = self._resolve(MANIFEST_FOLDER)
        except InvalidInput as error:
            return [], list(error.problems)
        if top is None or top[1].mode != FOLDER:
            return [], [faults.missing_folder("commit it, or name the folder that holds it with --path")]
        folders = [(MANIFEST_FOLDER, *top)]
        seen = {top[0]}
        while folders:
            folder, real_folder, tree = folders.pop()
            for name, entry in self._objects.tree(tree.id).items():
                if name.startswith("."):
                    continue
                path, real = f"{folder}/{name}", (*real_folder, name)
                try:
                    real, entry = (self._resolve(path) if entry.mode == LINK else None) or (real, entry)
                except InvalidInput as error:
                    problems += error.problems
                    continue
                if entry.mode == SUBMODULE:
                    problems.append(Problem(Location(path), "a submodule is not read", "put its files here"))
                elif real not in seen and entry.mode == FOLDER:
                    folders.append((path, real, entry))
                    seen.add(real)
                elif real not in seen and name.lower().endswith(MANIFEST_SUFFIXES):
                    self._listed[path] = entry
                    seen.add(real)
        return sorted(self._listed), problems

    def blob_id(self, path: str) -> str | None:
        entry = self._entry(path)
        return entry.id if entry else None

    def read(self, path: str) -> bytes | None:
        entry = self._entry(path)
        if entry is None:
            return None
        if entry.mode in (FOLDER, SUBMODULE):
            raise InvalidInput([faults.not_a_file(path)])
        content = self._objects.read(entry.id, most_bytes=MAX_FILE_BYTES)
        if content is None:
            raise InvalidInput([faults.too_large(path)])
        return content

    def _entry(self, path: str) -> Entry | None:
        if path in self._listed:
            return self._listed[path]
        found = self._resolve(path)
        return found[1] if found else None

    def _child(self, folder: Entry | None, name: str) -> Entry | None:
        return self._objects.tree(folder.id).get(name) if folder and folder.mode == FOLDER else None

    def _resolve(self, path: str) -> tuple[Parts, Entry] | None:
        """Follow links as a checkout would, but never out of the project."""
        trail: list[tuple[str, Entry]] = []
        ahead = path.split("/")[::-1]
        links = 0
        while ahead:
            name = ahead.pop()
            if name == "..":
                if not trail:
                    raise InvalidInput([faults.leaves_project(path)])
                trail.pop()
            elif name not in ("", "."):
                entry = self._child(trail[-1][1] if trail else self._root, name)
                if entry is None and not links:
                    return None
                if entry is None or links > _MOST_LINKS:
                    raise InvalidInput([faults.broken_link(path)])
                if entry.mode != LINK:
                    trail.append((name, entry))
                    continue
                links += 1
                target = (self._objects.read(entry.id, most_bytes=4096) or b"/").decode(errors="backslashreplace")
                if target.startswith("/"):
                    raise InvalidInput([faults.leaves_project(path)])
                ahead += target.split("/")[::-1]
        parts = tuple(name for name, _ in trail)
        if faults.is_private(parts):
            raise InvalidInput([faults.leaves_project(path)])
        entry = trail[-1][1] if trail else self._root
        return (parts, entry) if entry else None
