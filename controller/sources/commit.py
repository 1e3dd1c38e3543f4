"""Reads a project out of Git commits. Nothing is checked out, so it can never be read half-written."""

import os
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from controller.documents.misnamed import misnamed_manifest
from controller.model.desired import MANIFEST_FOLDER, MANIFEST_SUFFIXES, MAX_SPEC_BYTES
from controller.model.errors import InvalidInput, Location, Problem, SourceError, TooLarge, refuse
from controller.model.frozen import frozen
from controller.model.views import Authorship
from controller.sources.directory import (
    BROKEN_LINK,
    LEAVES_PROJECT,
    NO_FOLDER,
    NOT_A_FILE,
    is_private,
    size_limit,
    too_large,
    unless_pointer,
)
from controller.sources.git import THIS_REPOSITORY, git, is_repository, searched_from, start_git

FOLDER, LINK, SUBMODULE = "40000", "120000", "160000"

_ABSENT = ""
_MAIN_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")
_MOST_LINKS = 40
_SUBMODULE_NOT_READ = ("a submodule is not read", "put its files here")
_MOST_CACHED_ENTRIES = 100_000
Parts = tuple[str, ...]


class TreeEntry(NamedTuple):
    mode: str
    id: str


class _Change(NamedTuple):
    """An entry that differs between a commit and the older one that is read next."""

    path: Parts
    newer: TreeEntry
    older: TreeEntry


class Objects:
    def __init__(self, git_dir: Path) -> None:
        self._git_dir = git_dir
        self._process: subprocess.Popen[bytes] | None = None
        self._trees: dict[str, dict[str, TreeEntry]] = {}
        self._cached_entries = 0
        # One manifest after another may name the same prompt files.
        self.read = lru_cache(maxsize=4)(self._read)

    def tree(self, tree_id: str) -> dict[str, TreeEntry]:
        if tree_id not in self._trees:
            # Neighbouring commits share most of their trees, and distant ones are not read again.
            if self._cached_entries > _MOST_CACHED_ENTRIES:
                self._trees.clear()
                self._cached_entries = 0
            self._trees[tree_id] = _entries(self.read(tree_id) or b"", id_bytes=len(tree_id) // 2)
            self._cached_entries += len(self._trees[tree_id])
        return self._trees[tree_id]

    def rewind(self, newer_id: str, older_id: str, changes: Sequence[_Change]) -> None:
        """Turn a cached tree into its older version, which spares parsing that and keeping both."""
        entries = self._trees.pop(newer_id, None)
        if entries is None:
            return
        # Removals go first, since a file that becomes a folder is a removal and an addition of one name.
        for change in sorted(changes, key=lambda each: each.older.mode != _ABSENT):
            if change.older.mode == _ABSENT:
                entries.pop(change.path[-1], None)
            else:
                entries[change.path[-1]] = change.older
        if any(change.newer.mode == _ABSENT for change in changes):
            # Git's order decides under which name a file is listed when a link leads to it too.
            entries = dict(sorted(entries.items(), key=lambda each: each[0] + "/" * (each[1].mode == FOLDER)))
        self._trees[older_id] = entries

    def root_of(self, commit: str) -> TreeEntry:
        return TreeEntry(FOLDER, (self.read(commit) or b"").split(maxsplit=2)[1].decode())

    def _read(self, object_id: str, *, most_bytes: int | None = None) -> bytes | None:
        """Return an object's content, or None if it is larger than `most_bytes`."""
        if not self._process:
            self._process = start_git(self._git_dir, THIS_REPOSITORY, "cat-file", "--batch", stdin=subprocess.PIPE)
        process = self._process
        with suppress(OSError, ValueError):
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
        self.close()
        raise SourceError(f"git cannot read the object {object_id}; the repository is damaged or incomplete")

    def close(self) -> None:
        self.read.cache_clear()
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


def _parts(path: str) -> Parts:
    return tuple(name for name in path.split("/") if name not in ("", "."))


def _pathspec(folder: Parts) -> list[str]:
    return ["--", f":(top,literal){'/'.join(folder)}"] if folder else ["--"]


def _is_manifest(name: str) -> bool:
    return not name.startswith(".") and name.lower().endswith(MANIFEST_SUFFIXES)


@dataclass(eq=False, repr=False)
class _Listing:
    """A commit's manifests, and how they were reached."""

    entries: dict[str, TreeEntry] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    files: dict[Parts, str] = field(default_factory=dict)  # the listed path, by the real one
    folders: dict[Parts, str] = field(default_factory=dict)
    links: set[str] = field(default_factory=lambda: {MANIFEST_FOLDER})

    def after(self, changes: Sequence[_Change], passing: dict[Parts, set[str]]) -> "_Listing | None":
        """Return the older commit's listing, or None if more than plain files changed, so that it must be made anew."""
        listing = replace(self, entries=self.entries.copy(), files=self.files.copy())
        for real, newer, older in changes:
            modes = {newer.mode, older.mode}
            if modes & {FOLDER, LINK, SUBMODULE} or (_ABSENT in modes and self.links & passing.get(real, set())):
                return None
            if real[:-1] in self.folders and misnamed_manifest(real[-1]):
                return None
            if real[:-1] in self.folders and _is_manifest(real[-1]):
                listing.files.setdefault(real, f"{self.folders[real[:-1]]}/{real[-1]}")
            if real in listing.files and older.mode == _ABSENT:
                del listing.entries[listing.files.pop(real)]
            elif real in listing.files:
                listing.entries[listing.files[real]] = older
        return listing


class Commit:
    def __init__(self, objects: Objects, commit_id: str, project_path: str = "") -> None:
        self.id = commit_id
        self._objects = objects
        self._listing: _Listing | None = None
        # For each real path, the paths that were looked up by way of it.
        self._passing: dict[Parts, set[str]] = defaultdict(set)
        self._changed: dict[str, set[str]] = {}  # by the id of the commit that it was compared with
        self._root: TreeEntry | None = objects.root_of(commit_id)
        for name in _parts(project_path):
            self._root = self._child(self._root, name)

    def authorship(self) -> Authorship:
        """Return who wrote the commit, its subject, and when it was committed."""
        header, _, message = (self._objects.read(self.id) or b"").decode(errors="replace").partition("\n\n")
        fields = dict(line.partition(" ")[::2] for line in header.split("\n"))
        date = datetime.fromtimestamp(int(fields["committer"].split()[-2]), UTC)
        return Authorship(self.id, date, fields["author"].partition("<")[0].strip(), message.strip().partition("\n")[0])

    def follow(self, newer: "Commit", changes: Sequence[_Change]) -> None:
        """Take over what was read of the newer commit, so that only the changes cost anything."""
        if not (self._root and newer._root and newer._listing and self._root.mode == newer._root.mode == FOLDER):
            return
        by_folder = defaultdict(list)
        for change in changes:
            by_folder[change.path[:-1]].append(change)
        for path, before, after in (_Change((), newer._root, self._root), *changes):
            if before.mode == after.mode == FOLDER:
                self._objects.rewind(before.id, after.id, by_folder[path])
        changes = [each for each in changes if not each.newer.mode == each.older.mode == FOLDER]
        self._passing = newer._passing
        self._listing = newer._listing.after(changes, self._passing) or self._list()
        changed = {path for path, _ in self._listing.entries.items() ^ newer._listing.entries.items()}
        self._changed[newer.id] = changed.union(*(self._passing.get(each.path, ()) for each in changes))

    def changed_since(self, commit_id: str) -> set[str] | None:
        return self._changed.get(commit_id)

    def manifest_paths(self) -> tuple[list[str], list[Problem]]:
        self._listing = self._listing or self._list()
        return sorted(self._listing.entries), list(self._listing.problems)

    def _list(self) -> _Listing:
        try:
            top = self._resolve(MANIFEST_FOLDER)
            if top and top[1].mode == SUBMODULE:
                refuse(Location(MANIFEST_FOLDER), *_SUBMODULE_NOT_READ)
            if top is None or top[1].mode != FOLDER:
                refuse(Location(MANIFEST_FOLDER), NO_FOLDER, "commit it, or name the folder that holds it with --path")
        except InvalidInput as error:
            return _Listing(problems=list(error.problems))
        listing = _Listing(folders={top[0]: MANIFEST_FOLDER})
        folders = [(MANIFEST_FOLDER, *top)]
        while folders:
            folder, real_folder, tree = folders.pop()
            for name, entry in self._objects.tree(tree.id).items():
                if name.startswith("."):
                    continue
                path, real = f"{folder}/{name}", (*real_folder, name)
                if entry.mode == LINK:
                    listing.links.add(path)
                    try:
                        real, entry = self._resolve(path) or (real, entry)
                    except InvalidInput as error:
                        listing.problems += error.problems
                        continue
                if entry.mode == SUBMODULE:
                    listing.problems.append(Problem(Location(path), *_SUBMODULE_NOT_READ))
                elif entry.mode == FOLDER:
                    if real not in listing.folders:
                        folders.append((path, real, entry))
                        listing.folders[real] = path
                elif real not in listing.files and _is_manifest(name):
                    listing.entries[path] = entry
                    listing.files[real] = path
                elif problem := misnamed_manifest(path):
                    listing.problems.append(problem)
        return listing

    def read(self, path: str) -> bytes | None:
        entry = self._listing.entries.get(path) if self._listing else None
        if entry is None and (found := self._resolve(path)):
            entry = found[1]
        if entry is None:
            return None
        if entry.mode in (FOLDER, SUBMODULE):
            refuse(Location(path), *NOT_A_FILE)
        content = self._objects.read(entry.id, most_bytes=size_limit(path))
        if content is None:
            raise TooLarge(too_large(path), lambda: self._objects.read(entry.id, most_bytes=MAX_SPEC_BYTES) or b"")
        return unless_pointer(path, content, "take it out of LFS with `git lfs untrack`, and commit it again")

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
                    refuse(Location(path), *LEAVES_PROJECT)
                trail.pop()
            elif name not in ("", "."):
                folder = trail[-1][1] if trail else self._root
                if folder and folder.mode == SUBMODULE:
                    refuse(Location(path), *_SUBMODULE_NOT_READ)
                self._passing[(*(each for each, _ in trail), name)].add(path)
                entry = self._child(folder, name)
                if entry is None and not links:
                    return None
                if entry is None or links > _MOST_LINKS:
                    refuse(Location(path), *BROKEN_LINK)
                if entry.mode != LINK:
                    trail.append((name, entry))
                    continue
                links += 1
                target = (self._objects.read(entry.id, most_bytes=4096) or b"/").decode(errors="backslashreplace")
                if target.startswith("/"):
                    refuse(Location(path), *LEAVES_PROJECT)
                ahead += target.split("/")[::-1]
        parts = tuple(name for name, _ in trail)
        if is_private(parts):
            refuse(Location(path), *LEAVES_PROJECT)
        entry = trail[-1][1] if trail else self._root
        return (parts, entry) if entry else None


@frozen()
class Lineage:
    git_dir: Path
    tip: str
    project_path: str = ""
    shallow: bool = False
    folder: Path | None = None  # where the project is checked out, if it is read from there and not from the tip

    def under_review(self) -> Iterator[tuple[Commit, set[str]]]:
        """Yield each commit that a reviewer would compare the project with, and the files that have changed since.

        Those are the tip, its parent, and where it left the main branch, if that was lately.
        """
        place = (self.folder, "-c", "core.fsmonitor=") if self.folder else (self.git_dir, THIS_REPOSITORY)
        bases = [self.tip, f"{self.tip}^"] if self.folder else [f"{self.tip}^"]
        trunk = (
            git(*place, "rev-list", "--no-walk=unsorted", "--ignore-missing", *_MAIN_BRANCHES, "--").decode().split()
        )
        if trunk and trunk[0] != self.tip:
            ahead = git(*place, "rev-list", "--first-parent", "--since=30.days", f"{trunk[0]}..{self.tip}", "--")
            if len(commits := ahead.decode().split()) > 1:
                bases.append(f"{commits[-1]}^")
        folder = _parts(self.project_path)
        command = ("diff", "--name-only", "-z", "--no-renames", f"--relative={''.join(f'{n}/' for n in folder)}")
        with closing(Objects(self.git_dir)) as objects:
            for base in bases:
                # The first commit has no parent.
                with suppress(SourceError):
                    sides = [base] if self.folder else [base, self.tip]
                    if changed := os.fsdecode(git(*place, *command, *sides, *_pathspec(folder))):
                        yield Commit(objects, base, self.project_path), set(changed.split("\0"))

    def commits(self) -> Iterator[tuple[Commit, datetime]]:
        """Yield the project's commits, newest first, each with its time.

        A commit is readable until the next is taken.
        """
        folder = _parts(self.project_path)
        command = ("rev-list", "--first-parent", "--timestamp", self.tip, *_pathspec(folder))
        listing = git(self.git_dir, THIS_REPOSITORY, *command)
        times = {commit_id: int(seconds) for seconds, commit_id in map(str.split, listing.decode().splitlines())}
        newer: Commit | None = None
        with closing(Objects(self.git_dir)) as objects, closing(_changes(self.git_dir, list(times), folder)) as steps:
            for commit_id, seconds in times.items():
                commit = Commit(objects, commit_id, self.project_path)
                if newer and (changes := next(steps, None)) is not None:
                    commit.follow(newer, changes)
                yield commit, datetime.fromtimestamp(seconds, UTC)
                newer = commit

    def commits_since(self, commit_id: str) -> int | None:
        """Return how many of the project's commits came after this one, or None if it does not lead to the tip."""
        later = ("--first-parent", "--count", f"{commit_id}..{self.tip}", *_pathspec(_parts(self.project_path)))
        try:
            git(self.git_dir, THIS_REPOSITORY, "merge-base", "--is-ancestor", commit_id, self.tip)
            return int(git(self.git_dir, THIS_REPOSITORY, "rev-list", *later))
        except SourceError:
            return None


def _changes(git_dir: Path, commits: Sequence[str], prefix: Parts) -> Generator[list[_Change], None, None]:
    """Yield what differs under `prefix` between each commit and the next. It ends early if git cannot tell."""
    # Unlike `git log`, diff-tree prints the same whatever the user has configured.
    command = ["diff-tree", "--stdin", "--always", "-r", "-t", "-z", "--ignore-submodules=none"]
    with tempfile.TemporaryFile() as pairs:
        pairs.writelines(f"{older} {newer}\n".encode() for newer, older in pairwise(commits))
        pairs.seek(0)
        process = start_git(git_dir, THIS_REPOSITORY, *command, *_pathspec(prefix), stdin=pairs)
    with process:
        try:
            fields = _fields(process)
            next(fields, None)  # a commit's id comes before its changes
            changes: list[_Change] = []
            for text in fields:
                if not text.startswith(":"):
                    yield changes
                    changes = []
                    continue
                newer_mode, older_mode, newer_id, older_id, _ = text[1:].split()
                path = tuple(next(fields, "").split("/"))
                if len(path) > len(prefix) and path[: len(prefix)] == prefix:
                    newer = TreeEntry(newer_mode.lstrip("0"), newer_id)
                    changes.append(_Change(path[len(prefix) :], newer, TreeEntry(older_mode.lstrip("0"), older_id)))
            if process.wait() == 0:
                yield changes
        finally:
            process.kill()


def _fields(process: subprocess.Popen[bytes]) -> Iterator[str]:
    assert process.stdout
    rest = b""
    while chunk := process.stdout.read(16_384):
        *fields, rest = (rest + chunk).split(b"\0")
        yield from (each.decode(errors="backslashreplace") for each in fields)


def lineage_of(directory: Path) -> Lineage | None:
    """Return the directory's Git history, or None outside a repository, before its first commit, or without git."""
    if not any(map(is_repository, searched_from(Path(os.path.realpath(directory))))):
        return None
    try:
        answer = git(directory, "rev-parse", "--is-shallow-repository", "--absolute-git-dir", "--show-prefix", "HEAD")
    except SourceError:
        return None
    shallow, git_dir, prefix, tip = os.fsdecode(answer).split("\n")[:4]
    return Lineage(Path(git_dir), tip, prefix, shallow == "true", directory)
