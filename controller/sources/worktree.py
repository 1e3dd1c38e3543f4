"""Reads a project from a Git working tree, and refuses one that holds less than its commit does.

A manifest that Git never wrote looks just like one that was removed, and its tools would be deleted.
"""

import os
import re
import shlex
import shutil
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

from controller.model.desired import MANIFEST_SUFFIXES
from controller.model.errors import InvalidInput, Location, Problem, SourceError
from controller.model.frozen import frozen
from controller.sources.commit import LINK, SUBMODULE
from controller.sources.directory import Directory
from controller.sources.git import git, git_environment, is_repository, searched_from

# What Git keeps in its folder while a command waits to be continued. The first that exists names the command.
_UNFINISHED = {
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "rebase-merge": "rebase",
    "MERGE_HEAD": "merge",
    "REVERT_HEAD": "revert",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "sequencer": "cherry-pick",
}
_Fault = tuple[str, str]  # a cause and its remedy


class WorkingTree(Directory):
    """A directory that is checked against Git's index. Outside Git, or without the program, it is a plain one."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self._repositories: dict[Path, list[_Repository]] = {}

    def manifest_paths(self) -> tuple[list[str], list[Problem]]:
        paths, problems = super().manifest_paths()
        for folder in self.folders:
            for repository in self._repositories_over(folder):
                for path in repository.suspects_under(folder):
                    problems += self._problems_at(repository, path)
        for real in self._listed.values():
            problems += self._problems_on_the_way_to(real)
        return paths, list(dict.fromkeys(problems))

    def _resolve(self, path: str) -> Path | None:
        real = self._real(path)
        if real.is_relative_to(self.root) and (problems := self._problems_on_the_way_to(real)):
            raise InvalidInput(problems)
        return super()._resolve(path)

    def _problems_on_the_way_to(self, real: Path) -> list[Problem]:
        for repository in self._repositories_over(real.parent):
            if not repository.suspects:
                continue
            paths = [*reversed(real.parents), real]
            if not os.path.lexists(real):
                # A folder that is not there at all is explained by what it should hold.
                paths += repository.suspects_under(real)
            for path in paths:
                if problems := self._problems_at(repository, path):
                    return problems
        return []

    def _problems_at(self, repository: "_Repository", path: Path) -> list[Problem]:
        fault = repository.fault_at(path)
        return [Problem(Location(Path(os.path.relpath(path, self.root)).as_posix()), *fault)] if fault else []

    def _repositories_over(self, folder: Path) -> list["_Repository"]:
        """Return the project's own repository, and then each that is nested in it on the way to the folder."""
        if folder not in self._repositories:
            if not folder.is_relative_to(self.root):
                return self._repositories_over(self.root)
            above = [] if folder == self.root else self._repositories_over(folder.parent)
            top = next(filter(is_repository, searched_from(folder) if folder == self.root else [folder]), None)
            own = [_Repository(top, folder, self.root)] if top and shutil.which("git") else []
            self._repositories[folder] = above + own
        return self._repositories[folder]


def _git_dir(top: Path) -> Path:
    with suppress(OSError):
        return top / os.fsdecode((top / ".git").read_bytes()).removeprefix("gitdir:").strip()
    return top / ".git"


@frozen(slots=True)
class _Tracked:
    name: str
    tag: str  # as `git ls-files -v` gives it: S for skip-worktree, M for unmerged, lower case for assume-unchanged
    mode: str
    id: str


class _Repository:
    """What one repository tracks within a folder, compared with what is on disk."""

    def __init__(self, top: Path, folder: Path, project: Path) -> None:
        self._top = top
        self._scope = f":(literal){folder.relative_to(top).as_posix()}" if folder != top else "."
        self._git_dir = _git_dir(top)
        self._where = "" if top == project else f" (in {top})"
        # Git sets this for a hook, which is then checking the very commit that ends a merge.
        self._committing = "GIT_INDEX_FILE" in os.environ
        try:
            entries = _index(top, self._scope, self._state())
            self._checked_out = bool(entries) or self._index_has_entries()
            entries = entries if self._checked_out else self._committed()
        except SourceError as error:
            raise SourceError(
                f"Git refuses to read the repository at {top}, so its files may be incomplete ({error}); if it belongs "
                "to another user whom you trust, run "
                f"`git config --global --add safe.directory {shlex.quote(str(top))}`, and otherwise clone it again"
            ) from None
        self._refuse_unfinished()
        self._spellings: dict[str, set[str]] = defaultdict(set)
        for entry in entries:
            self._spellings[_folded(entry.name)].add(entry.name)
        self.suspects = {top / entry.name: entry for entry in entries if self._is_suspect(entry)}
        self._faults: dict[Path, _Fault | None] = {}

    def suspects_under(self, folder: Path) -> Iterator[Path]:
        """Yield the suspect paths that a search of the folder for manifests would have read or entered."""
        prefix = f"{folder}{os.sep}"
        for path, entry in self.suspects.items():
            sought = entry.mode in (LINK, SUBMODULE) or entry.name.lower().endswith(MANIFEST_SUFFIXES)
            if sought and str(path).startswith(prefix) and f"{os.sep}." not in str(path)[len(prefix) - 1 :]:
                yield path

    def fault_at(self, path: Path) -> _Fault | None:
        if path in self.suspects and path not in self._faults:
            fault = self._fault(path, self.suspects[path])
            self._faults[path] = fault and (fault[0], fault[1] + self._where)
        return self._faults.get(path)

    def _state(self) -> object:
        """Return a value that changes whenever Git's answer about the index could."""
        stamps: list[object] = [*sorted(git_environment().items())]
        for name in ("index", "HEAD", "config"):
            with suppress(OSError):
                status = (self._git_dir / name).stat()
                stamps.append((name, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        with suppress(OSError):
            stamps.append(self._top.stat().st_uid)
        return tuple(stamps)

    def _index_has_entries(self) -> bool:
        """Tell by the count in the index's header, which covers the whole repository and not just the project."""
        with suppress(FileNotFoundError), (self._git_dir / "index").open("rb") as index:
            return any(index.read(12)[8:])
        return False

    def _committed(self) -> tuple[_Tracked, ...]:
        if not git(self._top, "rev-parse", "--revs-only", "HEAD").strip():
            return ()
        listing = git(self._top, "ls-tree", "-r", "-z", "HEAD", "--", self._scope)
        return tuple(_Tracked(name, "H", mode, object_id) for (mode, _, object_id), name in _records(listing))

    def _refuse_unfinished(self) -> None:
        for marker, verb in _UNFINISHED.items():
            if os.path.lexists(self._git_dir / marker) and not self._committing:
                raise SourceError(
                    f"a `git {verb}` is unfinished, so the files may be incomplete; "
                    f"finish it with `git {verb} --continue`, or undo it with `git {verb} --abort`{self._where}"
                )

    def _is_suspect(self, entry: _Tracked) -> bool:
        return (
            entry.mode in (LINK, SUBMODULE)
            or entry.tag.upper() == "M"
            or len(self._spellings[_folded(entry.name)]) > 1
            or not os.path.lexists(f"{self._top}/{entry.name}")
        )

    def _fault(self, path: Path, entry: _Tracked) -> _Fault | None:
        name = shlex.quote(entry.name)
        missing = not os.path.lexists(path)
        if entry.tag.upper() == "M":
            return "Git has an unresolved conflict here", f"resolve it, and run `git add {name}`"
        if missing and (fault := self._why_missing(entry)):
            return fault
        if entry.mode == SUBMODULE:
            return self._submodule_fault(path, entry)
        for other in sorted(self._spellings[_folded(entry.name)] - {entry.name}):
            if self._is_on("core.ignoreCase") if missing else _same_file(path, self._top / other):
                cause = f"this name differs from {other} only in case or accents, and this disk holds just one of them"
                return cause, "rename one with `git mv`, on a disk that tells them apart"
        if entry.mode == LINK and self._is_link_as_text(path, entry):
            remedy = f"run `git config core.symlinks true`, remove the file, and run `git restore {name}`"
            return "this symbolic link was checked out as a text file", remedy
        return None

    def _why_missing(self, entry: _Tracked) -> _Fault | None:
        """Return None for a file that Git wrote and still watches, since only the user can have removed that."""
        name = shlex.quote(entry.name)
        if not self._checked_out:
            return "this is in the commit, but the clone was never checked out", "run `git checkout HEAD -- .`"
        if entry.tag.upper() == "S" and self._is_on("core.sparseCheckout"):
            remedy = "run `git sparse-checkout disable`, or widen it with `git sparse-checkout add`"
            return "a sparse checkout leaves this out", remedy
        restore = f"`git restore {name}`, or `git rm {name}` if you mean to remove it"
        if entry.tag != "H":
            flag = "skip-worktree" if entry.tag.upper() == "S" else "assume-unchanged"
            return f"this is missing, and marked {flag}", f"run `git update-index --no-{flag} {name}`, then {restore}"
        if os.path.lexists(lock := self._git_dir / "index.lock") and not self._committing:
            remedy = f"wait for it; if it has died, remove {lock} and run {restore}"
            return "this is missing while a checkout or another Git command is unfinished", remedy
        if entry.mode != SUBMODULE and entry.name in self._never_written:
            return "this is in Git's index, but no checkout has written it", f"run {restore}"
        return None

    def _submodule_fault(self, path: Path, entry: _Tracked) -> _Fault | None:
        name = shlex.quote(entry.name)
        update = "run `git submodule update --init --recursive`"
        if not is_repository(path):
            return "this submodule was not fetched", f"{update}, or `git rm {name}` if you mean to remove it"
        # A submodule's HEAD is nearly always detached, which spares a call of git.
        with suppress(OSError):
            if (_git_dir(path) / "HEAD").read_bytes().strip() == entry.id.encode():
                return None
        head = git(path, "rev-parse", "--revs-only", "HEAD").decode().strip()
        if head == entry.id:
            return None
        cause = f"this submodule is at {head[:10] or 'no commit'}, but the repository records {entry.id[:10]}"
        return cause, f"{update}, or `git add {name}` if you mean to move it"

    def _is_link_as_text(self, path: Path, entry: _Tracked) -> bool:
        if path.is_symlink() or not path.is_file():
            return False
        target = git(self._top, "cat-file", "blob", entry.id)
        with suppress(OSError), path.open("rb") as file:
            # Any other content is a file that the user put in the link's place.
            return file.read(len(target) + 1) == target
        return False

    def _is_on(self, setting: str) -> bool:
        return _setting(self._top, setting, self._state())

    @cached_property
    def _never_written(self) -> set[str]:
        """The entries without a file's time, as a failed checkout, `read-tree` or a mixed reset leaves them."""
        listing = os.fsdecode(git(self._top, *_LS_FILES, "--debug", "--", self._scope))
        records = re.findall(r"([^\0]+)\0((?:  \w+: .*\n)+)", listing)
        return {name for name, details in records if "mtime: 0:0\n" in details}


# A file monitor is a program of the repository's choosing, and listing the index needs none.
_LS_FILES = ("-c", "core.fsmonitor=", "ls-files", "-z")


@lru_cache(maxsize=32)
def _index(top: Path, scope: str, state: object) -> tuple[_Tracked, ...]:
    """List the index. A run looks at its source several times, and `state` lets all of them share one call of git."""
    listing = git(top, *_LS_FILES, "--stage", "-v", "--", scope)
    return tuple(_Tracked(name, tag, mode, object_id) for (tag, mode, object_id, _), name in _records(listing))


@lru_cache(maxsize=32)
def _setting(top: Path, name: str, state: object) -> bool:
    return git(top, "config", "--type=bool", "--default=false", name).strip() == b"true"


def _records(listing: bytes) -> Iterator[tuple[list[str], str]]:
    for record in os.fsdecode(listing).split("\0")[:-1]:
        fields, _, name = record.partition("\t")
        yield fields.split(), name


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _same_file(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return os.path.samestat(one.lstat(), other.lstat())
    return False
