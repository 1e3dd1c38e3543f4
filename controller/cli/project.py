"""A project as the flags and the process's variables describe it."""

import os
import re
import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from controller.cli.output import tell
from controller.manifests.config import choose_environment, load_config
from controller.manifests.loading import load_one
from controller.manifests.variables import VARIABLE_NAME
from controller.model.config import Config, Environment
from controller.model.desired import Desired
from controller.model.errors import SetupError
from controller.model.history import History
from controller.model.plan import Plan
from controller.model.source import CONFIG_FILE, MANIFEST_FOLDER
from controller.model.wording import did_you_mean
from controller.reconcile.history import read_history
from controller.reconcile.workspace import Workspace
from controller.sources.directory import Directory
from controller.sources.history import Lineage, lineage_of

_VARIABLE_PREFIX = "TOOLSYNC_VAR_"


@dataclass(frozen=True)
class Project:
    tree: Directory
    config: Config
    variables: Mapping[str, str]
    flagged: tuple[str, ...]  # the variables that --var gave

    @classmethod
    def open(cls, directory: Path, assignments: Sequence[str] | None = None) -> "Project":
        if not directory.is_dir():
            raise SetupError(f"{directory} is not a directory")
        tree = Directory(directory)
        if root := _enclosing_project(tree.root):
            raise SetupError(f"this folder is inside the project at {root}; run toolsync there, or point at it with -C")
        return cls(tree, load_config(tree), variables_from(assignments), tuple(_assigned(assignments)))

    @property
    def workspace(self) -> Workspace:
        return workspace_in(self.tree.root)

    def environment(self, name: str | None) -> Environment:
        return choose_environment(self.config, name)

    def load(self, environment: Environment, *, again: bool = False) -> Desired:
        desired = load_one(self.tree, self.config, environment, self.variables)
        if not again:
            self.warn_of_idle_flags(desired.variables_used)
        return desired

    def warn_of_idle_flags(self, used: Collection[str]) -> None:
        for name in self.flagged:
            if name not in used:
                remedy = did_you_mean(name, used, "check its name")
                tell(f"no manifest uses --var {name}; {remedy}", "warning", "yellow")

    @cached_property
    def lineage(self) -> Lineage | None:
        return lineage_of(self.tree.root)

    def past(self, plan: Plan, stop: threading.Event) -> History | None:
        return read_history(self.lineage, plan, self.environment(plan.environment), self.variables, stop)


def _enclosing_project(folder: Path) -> Path | None:
    """Taken for a project of its own, such a folder would have no toolsync.yaml, and so aim at a real account."""

    def is_project(path: Path) -> bool:
        return any(os.path.lexists(path / name) for name in (CONFIG_FILE, MANIFEST_FOLDER))

    return None if is_project(folder) else next(filter(is_project, folder.parents), None)


def workspace_in(root: Path) -> Workspace:
    elsewhere = os.environ.get("TOOLSYNC_STATE_DIR")
    return Workspace(Path(elsewhere).resolve() if elsewhere else root / ".toolsync")


def secret_value(stored_name: str) -> str | None:
    return os.environ.get(f"TOOLSYNC_SECRET_{stored_name}")


def variables_from(assignments: Sequence[str] | None) -> dict[str, str]:
    inherited = os.environ.items()
    variables = {
        key.removeprefix(_VARIABLE_PREFIX): text for key, text in inherited if key.startswith(_VARIABLE_PREFIX)
    }
    variables |= _assigned(assignments)
    for name, value in variables.items():
        # Python stands these in for bytes that it could not decode.
        if re.search(r"[\ud800-\udfff]", value):
            raise SetupError(f"the value of the variable {name} is not valid text; give it in UTF-8")
    return variables


def _assigned(assignments: Sequence[str] | None) -> dict[str, str]:
    variables = {}
    for assignment in assignments or ():
        name, equals, value = assignment.partition("=")
        if not equals or not re.fullmatch(VARIABLE_NAME, name):
            raise SetupError("--var takes name=value, with a name of letters, digits, '_' and '-'")
        variables[name] = value
    return variables
