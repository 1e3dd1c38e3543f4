"""toolsync plan"""

from pathlib import Path
from typing import Annotated

import typer

from controller.cli import options
from controller.cli.output import exit_status
from controller.cli.plan_output import show_plan
from controller.cli.project import Project
from controller.cli.saved_plan import save_plan
from controller.cli.session import open_reconciler, stopping_gently
from controller.model.config import Policy
from controller.planning.redaction import redact


def plan(
    directory: options.Directory = options.HERE,
    env: options.Env = None,
    var: options.Variables = None,
    plan_format: options.Format = options.PlanFormat.TEXT,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also save the JSON plan, for `apply --plan`.")
    ] = None,
    detailed_exitcode: Annotated[
        bool, typer.Option("--detailed-exitcode", help="Exit with 2 when changes are pending.")
    ] = False,
    allow_deletes: options.AllowDeletes = None,
    overwrite: options.Overwrite = None,
) -> None:
    """Show what an apply would change. Only reads."""
    project = Project.open(directory, var)
    policy = Policy(project.environment(env), allow_deletes, frozenset(overwrite or ()))
    desired = project.load(policy.environment)
    with (
        open_reconciler(project.workspace, policy, desired, writes=False) as reconciler,
        stopping_gently(reconciler.clock),
    ):
        public = redact(reconciler.plan(desired, project.past))
    if out:
        save_plan(out, public)
    show_plan(public, plan_format)
    raise typer.Exit(exit_status(public, detailed=detailed_exitcode))
