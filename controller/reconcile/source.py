"""Where a run gets its manifests, a directory or a Git branch, and how it confirms that they are still current."""

import hashlib
import os
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import field, replace
from functools import cache, partial
from pathlib import Path
from typing import Protocol

from controller.manifests.config import choose_environment, load_config
from controller.manifests.loading import load_one
from controller.model.desired import MANIFEST_FOLDER, MANIFEST_SUFFIXES, Desired, SourceTree
from controller.model.environment import Environment
from controller.model.errors import InvalidInput, Problem, SetupError, SourceChanged, SourceError, Superseded
from controller.model.frozen import frozen
from controller.sources.commit import Commit, Lineage, Objects, lineage_of
from controller.sources.git import RemoteBranch, git, remote_tip
from controller.sources.worktree import WorkingTree

# Called once toolsync.yaml has been read, and before the manifests are.
OnEnvironment = Callable[[Environment], None]

_STATUS = ("-c", "core.fsmonitor=", "status", "--porcelain", "-z", "--no-renames", "-uall", "--ignored=matching")


@frozen()
class Snapshot:
    """What a source declared for one environment at one moment."""

    environment: Environment
    desired: Desired
    variables: Mapping[str, str]
    version: str  # changes whenever what is declared does
    lineage: Callable[[], Lineage | None]  # asked for only when it is needed, since that runs git


class Source(Protocol):
    @property
    def commit(self) -> str | None:
        """The commit that was read last, valid or not."""

    def read(self) -> Snapshot: ...

    def confirm(self, snapshot: Snapshot) -> None:
        """Raise SourceChanged if the snapshot is no longer current."""

    def start_afresh(self) -> None:
        """Drop whatever was kept of the source."""

    def uncommitted(self) -> tuple[str, ...]:
        """Return the project's files that differ from the commit."""


@frozen()
class Selection:
    """The environment and the variables that a run was started with."""

    environment: str | None
    variables: Mapping[str, str]
    deploys: bool = field(default=True, kw_only=True)  # false for a run that only looks at the project

    def load(self, tree: SourceTree, on_environment: OnEnvironment | None = None) -> tuple[Environment, Desired]:
        config = load_config(tree)
        environment = choose_environment(config, self.environment)
        if on_environment:
            on_environment(environment)
        return environment, load_one(tree, config, environment, self.variables, check_targets=self.deploys)


class GitSource:
    def __init__(self, branch: RemoteBranch, project_path: str, selection: Selection) -> None:
        self.commit: str | None = None
        self._branch = branch
        self._project_path = project_path
        self._selection = selection
        self._loaded: Snapshot | InvalidInput | SetupError | None = None

    def read(self) -> Snapshot:
        if self._branch.tip() != self.commit or self._loaded is None or not self._branch.cache.exists():
            self._loaded = None
            self.commit = self._branch.fetch()
            self._loaded = self._load(self.commit)
        if isinstance(self._loaded, Snapshot):
            return self._loaded
        raise self._loaded.with_traceback(None)

    def confirm(self, snapshot: Snapshot) -> None:
        if (tip := self._branch.tip()) != snapshot.version:
            raise Superseded(f"the branch is at {tip[:10]}, not {snapshot.version[:10]}")

    def start_afresh(self) -> None:
        self._branch.discard()

    def uncommitted(self) -> tuple[str, ...]:
        return ()

    def _load(self, commit: str) -> Snapshot | InvalidInput | SetupError:
        try:
            with closing(Objects(self._branch.cache)) as objects:
                environment, desired = self._selection.load(Commit(objects, commit, self._project_path))
        except (InvalidInput, SetupError) as error:
            return error
        except SourceError:
            self.start_afresh()
            raise
        lineage = Lineage(self._branch.cache, commit, self._project_path)
        return Snapshot(environment, desired, self._selection.variables, commit, lambda: lineage)


class DirectorySource:
    """With `if_tip`, the directory is current only while its commit is the tip of that branch on origin."""

    def __init__(self, root: Path, selection: Selection) -> None:
        self.if_tip: str | None = None
        self._root = root
        self._selection = selection
        self._lineage: Callable[[], Lineage | None] = cache(partial(lineage_of, root))
        self._tree = _RecordedDirectory(root)  # of the last reading, valid or not
        self._last: Snapshot | None = None

    def depends_on(self, path: Path) -> bool:
        """Tell whether the last reading, valid or not, looked for this file or for one in this folder."""
        return self._tree.was_sought(path)

    @property
    def commit(self) -> str | None:
        lineage = self._lineage()
        return lineage.tip if lineage else None

    def read(self, on_environment: OnEnvironment | None = None) -> Snapshot:
        self._lineage = cache(partial(lineage_of, self._root))
        if self._last is None or self._tree.has_changed():
            self._last = None
            self._tree = tree = _RecordedDirectory(self._root)
            environment, desired = self._selection.load(tree, on_environment)
            self._last = Snapshot(environment, desired, self._selection.variables, tree.version, self._lineage)
        return replace(self._last, lineage=self._lineage)

    def confirm(self, snapshot: Snapshot) -> None:
        if self.if_tip:
            confirm_tip(self._root, self.if_tip, self.commit)
        if self._last is None or self._last.version != snapshot.version or self._tree.has_changed():
            raise SourceChanged("the project's files changed after the plan was made; plan again")

    def start_afresh(self) -> None:
        self._last = None

    def uncommitted(self) -> tuple[str, ...]:
        lineage = self._lineage()
        return _uncommitted_files(self._root, lineage.project_path, self.depends_on) if lineage else ()


def confirm_tip(root: Path, branch: str, commit: str | None) -> None:
    """Raise Superseded unless the commit is the tip of the branch on origin."""
    if commit is None:
        raise SetupError("--if-tip needs a Git checkout with a commit")
    if (tip := remote_tip(root, "origin", branch)) != commit:
        raise Superseded(f"{branch} is at {tip[:10]}, not {commit[:10]}")


def _uncommitted_files(root: Path, prefix: str, depends_on: Callable[[Path], bool]) -> tuple[str, ...]:
    """Return the project's files that differ from its commit. `prefix` is the project's folder in the repository."""
    real = Path(os.path.realpath(root))

    def matters(path: Path) -> bool:
        # A manifest that was removed is no longer read, so only its name tells that it counted.
        is_manifest = path.parts[:1] == (MANIFEST_FOLDER,) and path.name.lower().endswith(MANIFEST_SUFFIXES)
        is_hidden = any(part.startswith(".") for part in path.parts)
        return not path.parts or depends_on(real / path) or (is_manifest and not is_hidden)

    try:
        entries = os.fsdecode(git(root, *_STATUS, "--", ".")).split("\0")[:-1]
    except SourceError:
        # The files can still be deployed, but none of them is known to be committed.
        return (".",)
    paths = (Path(entry[3:].removeprefix(prefix) if entry[3:].startswith(prefix) else ".") for entry in entries)
    return tuple(sorted({path.as_posix() for path in paths if matters(path)}))


class _RecordedDirectory(WorkingTree):
    """A directory that remembers what was read from it, so that a change is found without loading it again."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self._asked: list[tuple[str, Path]] = []  # each file that was asked for, and where it led
        self._sought: tuple[int, set[Path]] = (0, set())  # the paths on the way to that many of those
        self._given_root = root
        self._paths: list[str] = []
        self._hashes: dict[str, bytes | None] = {}

    @property
    def version(self) -> str:
        return hashlib.sha256(repr(self._hashes).encode(errors="replace")).hexdigest()

    def manifest_paths(self) -> tuple[list[str], list[Problem]]:
        self._paths, problems = super().manifest_paths()
        return self._paths, problems

    def read(self, path: str) -> bytes | None:
        self._asked.append((path, self._listed.get(path) or self._real(path)))
        content = super().read(path)
        # A file with templates is read twice, and an edit in between must count as a change.
        self._hashes.setdefault(path, _hash(content))
        return content

    def was_sought(self, path: Path) -> bool:
        """Tell whether this is a file that was asked for, where its link leads, or a folder above either."""
        if self._sought[0] != len(self._asked):
            asked = self._asked.copy()  # The daemon's watcher asks from another thread.
            files = {file for name, real in asked for file in (self.root / name, real)}
            folders = {above for folder in {file.parent for file in files} for above in (folder, *folder.parents)}
            self._sought = len(asked), files | (folders - {self.root})
        return path in self._sought[1]

    def has_changed(self) -> bool:
        now = WorkingTree(self._given_root)
        try:
            return now.manifest_paths() != (self._paths, []) or any(
                _hash(now.read(path)) != known for path, known in self._hashes.items()
            )
        except (InvalidInput, SourceError):
            return True


def _hash(content: bytes | None) -> bytes | None:
    return None if content is None else hashlib.sha256(content).digest()
