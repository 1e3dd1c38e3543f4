"""The Python API, on which the commands also stand: load a project, plan it, and apply the plan."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Protocol

from controller.connections import Connections
from controller.http.pacing import Clock
from controller.manifests.config import choose_environment, load_config
from controller.model.codes import CODES
from controller.model.desired import CONFIG_FILE, MANIFEST_FOLDER
from controller.model.environment import Config, Environment, Policy
from controller.model.errors import SetupError, did_you_mean
from controller.model.frozen import frozen
from controller.model.public import PublicPlan, RemoteRun
from controller.model.views import ListedTool
from controller.planning.listing import listed_tools
from controller.planning.public import redact
from controller.planning.selection import normalized
from controller.reconcile.reconciler import Reconciler, Reviewed
from controller.reconcile.source import DirectorySource, Selection, Snapshot
from controller.reconcile.testing import PATIENCE
from controller.reconcile.workers import Progress, Workers
from controller.reconcile.workspace import Workspace
from controller.sources.worktree import WorkingTree

_MOST_REPEATS = 50
# This many load in less time than a request takes.
_FEW_FILES = 50
_VARIABLE_PREFIX = "TOOLSYNC_VAR_"


class ReviewedPlan(Protocol):
    """A plan that was made earlier. An apply plans afresh, so it reads just these, `only` and `actions`."""

    @property
    def environment(self) -> str: ...

    @property
    def digest(self) -> str: ...


class Project:
    """One environment of a project on disk. Each call reads the files and the platform as they are then."""

    def __init__(
        self,
        checkout: "Checkout",
        environment: str | None,
        progress: Progress | None = None,
        *,
        deploys: bool = True,
        head_start: Callable[[Connections, Environment], None] | None = None,
    ) -> None:
        self.clock, workspace = Clock(), checkout.workspace
        connections = Connections(workspace, self.clock)
        self._source = DirectorySource(checkout.tree.root, Selection(environment, checkout.variables, deploys=deploys))
        self._snapshot = self._source.read(partial(head_start, connections) if head_start else None)
        self._is_fresh = True  # A command makes its call at once, so that call need not read the files again.
        self._reconciler = Reconciler(self._source, connections.for_snapshot, workspace, self.clock, Workers(progress))

    @classmethod
    def load(
        cls,
        directory: str | os.PathLike[str] = ".",
        environment: str | None = None,
        *,
        variables: Mapping[str, str] | None = None,
    ) -> "Project":
        """Read and check a project, offline. Raises InvalidInput with every problem in it."""
        project = cls(Checkout.open(Path(directory), variables or {}), environment)
        project._is_fresh = False
        return project

    @property
    def environment(self) -> str:
        return self._snapshot.environment.name

    @property
    def variables_used(self) -> tuple[str, ...]:
        return self._snapshot.desired.variables_used

    @property
    def backup_folder(self) -> Path | None:
        """Where the last apply saved the tools that it overwrote or deleted, if it did."""
        return self._reconciler.backup_folder

    def plan(
        self,
        *,
        allow_deletes: int | None = None,
        overwrite: Collection[str] = (),
        accept: Collection[str] = (),
        only: Collection[str] = (),
    ) -> PublicPlan:
        """Return what an apply would change, with every credential masked. It only reads.

        `only` has name patterns, which narrow the plan to those names and what they need.
        """
        policy = self._read(allow_deletes, overwrite, accept, only)
        return redact(self._reconciler.plan(self._snapshot, policy))

    def tools(self) -> list[ListedTool]:
        """Return the declared and the remote tools, each with its state and the agents that use it. It only reads."""
        snapshot = self._refresh()
        planned = self._reconciler.survey(snapshot, Policy(snapshot.environment))
        return listed_tools(snapshot.desired, snapshot.environment, planned)

    def test(self, agents: Sequence[str] = (), *, repeat: int = 1, timeout: float = PATIENCE) -> list[RemoteRun]:
        """Run the `testRefs` of these agents, or of all, on the platform, which bills each run.

        It raises Blocked, and runs nothing, if an agent is not as declared or a test may not be run.
        """
        if not (1 <= repeat <= _MOST_REPEATS and timeout > 0):
            raise SetupError(f"repeat must be from 1 to {_MOST_REPEATS}, and the timeout above 0")
        self._refresh()
        return self._reconciler.test(self._snapshot, [agents] if isinstance(agents, str) else agents, repeat, timeout)

    def apply(
        self,
        plan: ReviewedPlan | None,
        *,
        allow_deletes: int | None = None,
        overwrite: Collection[str] = (),
        accept: Collection[str] = (),
        only: Collection[str] = (),
        if_tip: str | None = None,
        review: Callable[[PublicPlan], bool] | None = None,
    ) -> PublicPlan:
        """Carry out this plan, and return it with what became of each action.

        If the files or the platform no longer give that plan, it raises PlanChanged and writes nothing. With None, it
        applies whatever it plans. `review` is shown the plan before the first write, and can raise to cancel. If it
        returns True, as after asking a person, the plan is made again and must still be the same. A plan that
        was made with `only` brings its patterns along, and other patterns give another plan.
        """
        policy = self._read(allow_deletes, overwrite, accept, only or getattr(plan, "only", ()))
        self._source.if_tip = if_tip
        result = self._reconciler.apply(
            self._snapshot,
            policy,
            reviewed=Reviewed.of(plan) if plan else None,
            review=(lambda planned: review(redact(planned))) if review else None,
        )
        return redact(result)

    def _refresh(self) -> Snapshot:
        if not self._is_fresh:
            self._snapshot = self._source.read()
        self._is_fresh = False
        return self._snapshot

    def _read(
        self, allow_deletes: int | None, overwrite: Collection[str], accept: Collection[str], only: Collection[str]
    ) -> Policy:
        self._refresh()
        names = [overwrite] if isinstance(overwrite, str) else overwrite
        codes = [accept] if isinstance(accept, str) else accept
        for code in codes:
            if code not in CODES:
                remedy = did_you_mean(code, CODES, "give the code that a plan shows with the warning")
                raise SetupError(f"'{code}' cannot be accepted, as no warning has this code; {remedy}")
        return Policy(self._snapshot.environment, allow_deletes, frozenset(names), frozenset(codes), normalized(only))


@contextmanager
def for_one_run(
    checkout: "Checkout", environment: str | None, progress: Progress, *, writes: bool
) -> Iterator[Project]:
    """Load a project for one plan or apply. If it has many files, the platform lists its tools while they load."""
    with ExitStack() as stack:

        def head_start(connections: Connections, environment: Environment) -> None:
            if _has_many_files(checkout.tree.root / MANIFEST_FOLDER):
                stack.enter_context(connections.head_start(environment, writes=writes))

        yield Project(checkout, environment, progress, head_start=head_start)


def _has_many_files(folder: Path) -> bool:
    # What cannot be read is for the loading to report.
    with suppress(OSError):
        return any(islice(folder.rglob("*"), _FEW_FILES, None))
    return False


@frozen()
class Checkout:
    """A project's directory and configuration, before an environment is chosen."""

    tree: WorkingTree
    variables: Mapping[str, str]

    @classmethod
    def open(cls, directory: Path, variables: Mapping[str, str]) -> "Checkout":
        if not directory.is_dir():
            raise SetupError(f"{directory} is not a directory")
        tree = WorkingTree(directory)
        # Taken for a project of its own, such a folder would have no toolsync.yaml, and so aim at a real account.
        if root := _enclosing_project(tree.root):
            raise SetupError(f"this folder is inside the project at {root}; run toolsync there, or point at it with -C")
        return cls(tree, with_process_variables(variables))

    @cached_property
    def config(self) -> Config:
        return load_config(self.tree)

    @property
    def workspace(self) -> Workspace:
        return workspace_in(self.tree.root)

    def environment(self, name: str | None) -> Environment:
        return choose_environment(self.config, name)


def _enclosing_project(folder: Path) -> Path | None:

    def is_project(path: Path) -> bool:
        return any(os.path.lexists(path / name) for name in (CONFIG_FILE, MANIFEST_FOLDER))

    return None if is_project(folder) else next(filter(is_project, folder.parents), None)


def workspace_in(root: Path) -> Workspace:
    elsewhere = os.environ.get("TOOLSYNC_STATE_DIR")
    return Workspace(Path(elsewhere).resolve() if elsewhere else root / ".toolsync")


def with_process_variables(given: Mapping[str, str]) -> dict[str, str]:
    """Return the values of TOOLSYNC_VAR_<name>, with the given ones over them."""
    # An empty one counts as unset, since that is how CI passes on a secret that is missing.
    inherited = ((key, text) for key, text in os.environ.items() if text and key.startswith(_VARIABLE_PREFIX))
    variables = {key.removeprefix(_VARIABLE_PREFIX): text for key, text in inherited} | dict(given)
    for name, value in variables.items():
        # Python stands these in for bytes that it could not decode.
        if not isinstance(value, str) or re.search(r"[\ud800-\udfff]", value):
            raise SetupError(f"the value of the variable {name} is not valid text; give it in UTF-8")
    return variables
