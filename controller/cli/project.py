"""A project as the flags and the process's variables describe it."""

import os
import re
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from controller.manifests.config import choose_environment, load_config
from controller.manifests.loading import load_one
from controller.manifests.variables import VARIABLE_NAME
from controller.model.config import Config, Environment
from controller.model.desired import Desired
from controller.model.errors import SetupError
from controller.model.history import History
from controller.model.plan import Plan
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

    @classmethod
    def open(cls, directory: Path, assignments: Sequence[str] | None = None) -> "Project":
        if not directory.is_dir():
            raise SetupError(f"{directory} is not a directory")
        tree = Directory(directory)
        return cls(tree, load_config(tree), variables_from(assignments))

    @property
    def workspace(self) -> Workspace:
        return workspace_in(self.tree.root)

    def environment(self, name: str | None) -> Environment:
        return choose_environment(self.config, name)

    def load(self, environment: Environment) -> Desired:
        return load_one(self.tree, self.config, environment, self.variables)

    @cached_property
    def lineage(self) -> Lineage | None:
        return lineage_of(self.tree.root)

    def past(self, plan: Plan, stop: threading.Event) -> History | None:
        return read_history(self.lineage, plan, self.environment(plan.environment), self.variables, stop)


def workspace_in(root: Path) -> Workspace:
    elsewhere = os.environ.get("TOOLSYNC_STATE_DIR")
    return Workspace(Path(elsewhere).resolve() if elsewhere else root / ".toolsync")


def variables_from(assignments: Sequence[str] | None) -> dict[str, str]:
    inherited = os.environ.items()
    variables = {
        key.removeprefix(_VARIABLE_PREFIX): text for key, text in inherited if key.startswith(_VARIABLE_PREFIX)
    }
    for assignment in assignments or ():
        name, equals, value = assignment.partition("=")
        if not equals or not re.fullmatch(VARIABLE_NAME, name):
            raise SetupError("--var takes name=value, with a name of letters, digits and underscores")
        variables[name] = value
    return variables
