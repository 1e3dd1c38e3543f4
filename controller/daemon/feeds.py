"""Where each pass gets its manifests: a Git branch or a directory."""

import hashlib
import math
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from controller.manifests.config import choose_environment, load_config
from controller.manifests.loading import load_one
from controller.model.config import Environment
from controller.model.desired import Desired
from controller.model.errors import InvalidInput, SetupError, SourceError
from controller.model.plan import Plan
from controller.model.source import SourceTree
from controller.sources.commit import Commit
from controller.sources.directory import Directory
from controller.sources.history import Lineage, lineage_of
from controller.sources.objects import Objects
from controller.sources.remote import RemoteBranch
from controller.targets.clock import Clock

_SETTLING_SECONDS = 2.0


@dataclass(frozen=True)
class Snapshot:
    environment: Environment
    desired: Desired
    version: str  # changes whenever what is declared does
    lineage: Lineage | None


class Feed(Protocol):
    commit: str | None  # the last one seen, valid or not

    def read(self) -> Snapshot: ...

    def still_holds(self, snapshot: Snapshot, plan: Plan) -> bool:
        """Asked just before the plan is carried out."""

    def start_afresh(self) -> None:
        """Drop whatever was kept of the source."""


@dataclass(frozen=True)
class Selection:
    environment: str | None
    variables: Mapping[str, str]

    def load(self, tree: SourceTree) -> tuple[Environment, Desired]:
        config = load_config(tree)
        environment = choose_environment(config, self.environment)
        return environment, load_one(tree, config, environment, self.variables)


class GitFeed:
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

    def still_holds(self, snapshot: Snapshot, plan: Plan) -> bool:
        return self._branch.tip() == snapshot.version

    def start_afresh(self) -> None:
        self._branch.discard()

    def _load(self, commit: str) -> Snapshot | InvalidInput | SetupError:
        try:
            with closing(Objects(self._branch.cache)) as objects:
                environment, desired = self._selection.load(Commit(objects, commit, self._project_path))
        except (InvalidInput, SetupError) as error:
            return error
        except SourceError:
            self.start_afresh()
            raise
        return Snapshot(environment, desired, commit, Lineage(self._branch.cache, commit, self._project_path))


class DirectoryFeed:
    def __init__(self, root: Path, selection: Selection, clock: Clock) -> None:
        self.commit: str | None = None
        self._root = root
        self._selection = selection
        self._clock = clock
        self._read_at = 0.0
        self._environment: Environment | None = None
        self._reconfigured_at = -math.inf

    def read(self) -> Snapshot:
        lineage = lineage_of(self._root)
        self.commit = lineage.tip if lineage else None
        environment, desired = self._selection.load(Directory(self._root))
        self._read_at = self._clock.now()
        if self._environment not in (None, environment):
            self._reconfigured_at = self._read_at
        self._environment = environment
        version = hashlib.sha256(repr((environment, desired)).encode(errors="replace")).hexdigest()
        return Snapshot(environment, desired, version, lineage)

    def still_holds(self, snapshot: Snapshot, plan: Plan) -> bool:
        """A checkout or a save in progress looks like files, fields and settings that were removed on purpose."""
        doubted_at = self._read_at if _removes_something(plan) else self._reconfigured_at
        self._clock.sleep(max(0.0, doubted_at + _SETTLING_SECONDS - self._clock.now()))
        return self.read().version == snapshot.version

    def start_afresh(self) -> None:
        """A directory is read whole on every pass."""


def _removes_something(plan: Plan) -> bool:
    return any(
        action.verb == "delete"
        or any(edit.detach for edit in action.edits.values())
        or any(change.after is None for change in action.changes)
        for action in plan.actions
        if action.status == "pending"
    )
