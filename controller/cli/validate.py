"""toolsync validate"""

from dataclasses import replace
from typing import Annotated

import typer

from controller.cli import options
from controller.cli.output import say, tell_problems
from controller.cli.project import Project
from controller.manifests.loading import load
from controller.model.errors import InvalidInput
from controller.model.wording import count


def validate(
    directory: options.Directory = options.HERE,
    env: options.Env = None,
    var: options.Variables = None,
    strict: Annotated[bool, typer.Option("--strict", help="Treat warnings as errors.")] = False,
) -> None:
    """Check the manifests for every environment. Offline, and without a key."""
    project = Project.open(directory, var)
    environments = [project.environment(env)] if env else list(project.config.environments.values())
    loaded = load(project.tree, project.config, environments, project.variables)
    warnings = sorted({warning for desired in loaded.values() for warning in desired.warnings})
    if strict and warnings:
        raise InvalidInput(
            [replace(each, remedy=f"{each.remedy} [{each.warning_code}]", warning_code="") for each in warnings]
        )
    tell_problems(warnings)
    project.warn_of_idle_flags({name for desired in loaded.values() for name in desired.variables_used})
    for name, desired in loaded.items():
        held = {"tool": desired.tools, "agent": desired.agents, "secret": desired.secrets}
        counts = ", ".join(count(len(items), kind) for kind, items in held.items() if items or kind == "tool")
        say(f"{name} is valid: {counts}" + (f"; {len(desired.skipped):,} skipped." if desired.skipped else "."))
