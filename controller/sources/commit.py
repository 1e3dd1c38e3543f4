"""Reads a project out of Git commits. Nothing is checked out, so it can never be read half-written."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from controller.model.desired import MANIFEST_FOLDER, MANIFEST_SUFFIXES, MAX_SPEC_BYTES
from controller.model.errors import InvalidInput, Location, Problem, SourceError, TooLarge
from controller.model.views import Authorship
from controller.sources.directory import (
    broken_link,
    is_private,
    leaves_project,
    missing_folder,
    not_a_file,
    size_limit,
    too_large,
    unless_pointer,
)
from controller.sources.git import THIS_REPOSITORY, git, git_environment

FOLDER, LINK, SUBMODULE = "40000", "120000", "160000"

_MOST_LINKS = 40
Parts = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class TreeEntry:
    mode: str
    id: str


class Objects:
    def __init__(self, git_dir: Path) -> None:
        self._git_dir = git_dir
        self._process: subprocess.Popen[bytes] | None = None
        self._trees: dict[str, dict[str, TreeEntry]] = {}

    def tree(self, tree_id: str) -> dict[str, TreeEntry]:
        if tree_id not in self._trees:
            # Neighbouring commits share most of their trees, and distant ones are not read again.
            if len(self._trees) > 5000:
                self._trees.clear()
            self._trees[tree_id] = _entries(self.read(tree_id) or b"", id_bytes=len(tree_id) // 2)
        return self._trees[tree_id]

    def root_of(self, commit: str) -> TreeEntry:
        return TreeEntry(FOLDER, (self.read(commit) or b"").split(maxsplit=2)[1].decode())

    def read(self, object_id: str, *, most_bytes: int | None = None) -> bytes | None:
        """Return an object's content, or None if it is larger than `most_bytes`."""
        try:
            process = self._process = self._process or subprocess.Popen(
                ["git", THIS_REPOSITORY, "cat-file", "--batch"],
                cwd=self._git_dir,
                env=git_environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            assert process.stdin and process.stdout
            process.stdin.write(f"{object_id}\n".encode())
            process.stdin.flush()
            _, _, size = process.stdout.readline().split()
            if most_bytes is not None and int(size) > most_bytes:
                self.close()
                return None
            content = process.stdout.read(int(size) + 1)
            if len(content) == int(size) + 1:
                return content[:-1]
        except (OSError, ValueError):
            pass
        self.close()
        raise SourceError(f"git cannot read the object {object_id}; the repository is damaged or incomplete")

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(BrokenPipeError), process:
                process.kill()


def _entries(content: bytes, *, id_bytes: int) -> dict[str, TreeEntry]:
    entries = {}
    start = 0
    while start < len(content):
        end = content.index(b"\0", start)
        mode, _, name = content[start:end].decode(errors="backslashreplace").partition(" ")
        start = end + 1 + id_bytes
        entries[name] = TreeEntry(mode.lstrip("0"), content[end + 1 : start].hex())
    return entries


def _submodule(path: str) -> Problem:
    return Problem(Location(path), "a submodule is not read", "put its files here")


class Commit:
    def __init__(self, objects: Objects, commit_id: str, project_path: str = "") -> None:
        self.id = commit_id
        self._objects = objects
        self._listed: dict[str, TreeEntry] = {}
        self._root: TreeEntry | None = objects.root_of(commit_id)
        for name in project_path.split("/"):
            if name not in ("", "."):
                self._root = self._child(self._root, name)

    def authorship(self) -> Authorship:
        """Return who wrote the commit, its subject, and when it was committed."""
        header, _, message = (self._objects.read(self.id) or b"").decode(errors="replace").partition("\n\n")
        fields = dict(line.partition(" ")[::2] for line in header.split("\n"))
        date = datetime.fromtimestamp(int(fields["committer"].split()[-2]), UTC)
        return Authorship(self.id, date, fields["author"].partition("<")[0].strip(), message.strip().partition("\n")[0])

    def manifest_paths(self) -> tuple[list[str], list[Problem]]:
        self._listed = {}
        problems: list[Problem] = []
        try:
            top = self._resolve(MANIFEST_FOLDER)
        except InvalidInput as error:
            return [], list(error.problems)
        if top and top[1].mode == SUBMODULE:
            return [], [_submodule(MANIFEST_FOLDER)]
        if top is None or top[1].mode != FOLDER:
            return [], [missing_folder("commit it, or name the folder that holds it with --path")]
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
                    problems.append(_submodule(path))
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
            raise InvalidInput([not_a_file(path)])
        content = self._objects.read(entry.id, most_bytes=size_limit(path))
        if content is None:
            raise TooLarge(too_large(path), lambda: self._objects.read(entry.id, most_bytes=MAX_SPEC_BYTES) or b"")
        return unless_pointer(path, content, "take it out of LFS with `git lfs untrack`, and commit it again")

    def _entry(self, path: str) -> TreeEntry | None:
        if path in self._listed:
            return self._listed[path]
        found = self._resolve(path)
        return found[1] if found else None

    def _child(self, folder: TreeEntry | None, name: str) -> TreeEntry | None:
        return self._objects.tree(folder.id).get(name) if folder and folder.mode == FOLDER else None

    def _resolve(self, path: str) -> tuple[Parts, TreeEntry] | None:
        """Follow links as a checkout would, but never out of the project."""
        trail: list[tuple[str, TreeEntry]] = []
        ahead = path.split("/")[::-1]
        links = 0
        while ahead:
            name = ahead.pop()
            if name == "..":
                if not trail:
                    raise InvalidInput([leaves_project(path)])
                trail.pop()
            elif name not in ("", "."):
                folder = trail[-1][1] if trail else self._root
                if folder and folder.mode == SUBMODULE:
                    raise InvalidInput([_submodule(path)])
                entry = self._child(folder, name)
                if entry is None and not links:
                    return None
                if entry is None or links > _MOST_LINKS:
                    raise InvalidInput([broken_link(path)])
                if entry.mode != LINK:
                    trail.append((name, entry))
                    continue
                links += 1
                target = (self._objects.read(entry.id, most_bytes=4096) or b"/").decode(errors="backslashreplace")
                if target.startswith("/"):
                    raise InvalidInput([leaves_project(path)])
                ahead += target.split("/")[::-1]
        parts = tuple(name for name, _ in trail)
        if is_private(parts):
            raise InvalidInput([leaves_project(path)])
        entry = trail[-1][1] if trail else self._root
        return (parts, entry) if entry else None


@dataclass(frozen=True)
class Lineage:
    git_dir: Path
    tip: str
    project_path: str = ""
    shallow: bool = False

    def commits(self) -> Iterator[tuple[Commit, datetime]]:
        """Yield the project's commits, newest first, each with its time.

        A commit is readable until the next is taken.
        """
        folder = "/".join(name for name in self.project_path.split("/") if name not in ("", "."))
        only = [f":(top,literal){folder}"] if folder else []
        listing = git(self.git_dir, THIS_REPOSITORY, "rev-list", "--first-parent", "--timestamp", self.tip, "--", *only)
        with closing(Objects(self.git_dir)) as objects:
            for line in listing.decode().splitlines():
                seconds, commit_id = line.split()
                yield Commit(objects, commit_id, self.project_path), datetime.fromtimestamp(int(seconds), UTC)


def lineage_of(directory: Path) -> Lineage | None:
    """Return the directory's Git history, or None outside a repository, before its first commit, or without git."""
    try:
        answer = git(directory, "rev-parse", "--is-shallow-repository", "--absolute-git-dir", "--show-prefix", "HEAD")
    except SourceError:
        return None
    shallow, git_dir, prefix, tip = os.fsdecode(answer).split("\n")[:4]
    return Lineage(Path(git_dir), tip, prefix, shallow == "true")
