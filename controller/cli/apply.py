"""toolsync apply"""

import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from controller.cli import options
from controller.cli.options import PlanFormat
from controller.cli.output import ExitStatus, exit_status, report_for, say, show, tell
from controller.cli.plan_output import show_plan
from controller.cli.project import Project
from controller.cli.saved_plan import read_saved_plan
from controller.cli.session import open_reconciler, stopping_gently
from controller.model.config import Policy
from controller.model.errors import SetupError
from controller.model.plan import Plan
from controller.model.public import PublicPlan
from controller.planning.redaction import redact
from controller.reconcile.backups import Backups
from controller.reports.json_plan import superseded_document, to_json
from controller.sources.remote import remote_tip


def apply(
    directory: options.Directory = options.HERE,
    env: options.Env = None,
    var: options.Variables = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    plan_file: Annotated[
        Path | None, typer.Option("--plan", metavar="FILE", help="Apply only if the plan is still this saved one.")
    ] = None,
    allow_deletes: options.AllowDeletes = None,
    overwrite: options.Overwrite = None,
    if_tip: Annotated[
        str | None, typer.Option(metavar="BRANCH", help="Write nothing unless HEAD is this branch's tip on origin.")
    ] = None,
    plan_format: options.Format = PlanFormat.TEXT,
) -> None:
    """Show the plan, ask, and make the platform match the manifests."""
    saved = read_saved_plan(plan_file) if plan_file else None
    project = Project.open(directory, var)
    environment = project.environment(env or (saved.environment if saved else None))
    policy = Policy(environment, allow_deletes, frozenset(overwrite or ()))
    if if_tip:
        _stop_if_superseded(project, if_tip, environment.name, plan_format)
    desired = project.load(environment)
    asks = not (yes or saved)
    if asks and not (sys.stdin and sys.stdin.isatty()):
        raise SetupError("there is no terminal to ask on; pass --yes, or --plan with a saved plan")
    with open_reconciler(project.workspace, policy, desired, writes=True) as reconciler:
        with stopping_gently(reconciler.clock):
            planned = reconciler.plan(desired, project.past)
        public = redact(planned)
        if saved and saved.digest != planned.digest:
            show_plan(redact(_refused(planned, "this plan is not the saved one")), plan_format)
            if saved.environment != environment.name:
                _stop(f"{plan_file} is a plan for {saved.environment}, not {environment.name}")
            _stop(f"the manifests, variables or platform no longer give the plan in {plan_file}")
        if not public.statuses()["pending"]:
            show_plan(public, plan_format)
            raise typer.Exit(exit_status(public))
        if plan_format is PlanFormat.TEXT or asks:
            stream = sys.stdout if plan_format is PlanFormat.TEXT else sys.stderr
            show(f"{report_for(stream).plan(public)}\n", stream)
        if asks:
            _ask(public)
        backups = Backups(project.workspace, environment.name)
        with stopping_gently(reconciler.clock):
            if asks:
                planned = reconciler.plan(project.load(environment, again=True), project.past)
                if planned.digest != public.digest:
                    _stop("the plan changed while the question was open")
            commit = project.lineage.tip if project.lineage else None
            result = redact(reconciler.execute(planned, commit=commit, back_up=backups.save))
    if plan_format is PlanFormat.TEXT:
        show(report_for(sys.stdout).outcome(result))
    else:
        show_plan(result, plan_format)
    if backups.folder:
        tell(f"The earlier definitions are saved in {_from_here(backups.folder)}")
    raise typer.Exit(exit_status(result))


def _stop_if_superseded(project: Project, branch: str, environment: str, plan_format: PlanFormat) -> None:
    if project.lineage is None:
        raise SetupError("--if-tip needs a Git checkout with a commit")
    tip = remote_tip(project.tree.root, "origin", branch)
    if tip != project.lineage.tip:
        message = (
            f"This run is superseded: {branch} is at {tip[:10]}, not {project.lineage.tip[:10]}. Nothing was written."
        )
        if plan_format is PlanFormat.JSON:
            tell(message)
            show(to_json(superseded_document(environment)))
        else:
            say(message)
        raise typer.Exit(ExitStatus.DONE)


def _from_here(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _refused(planned: Plan, reason: str) -> Plan:
    return replace(planned, actions=tuple(action.block(reason) for action in planned.actions))


def _stop(cause: str) -> NoReturn:
    tell(f"{cause}, so nothing was written; plan and review again", "blocked", "magenta")
    raise typer.Exit(ExitStatus.BLOCKED)


def _ask(plan: PublicPlan) -> None:
    sys.stderr.write(f"Apply this to {plan.environment}? [y/N] ")
    sys.stderr.flush()
    answer = ""
    with suppress(KeyboardInterrupt):
        answer = sys.stdin.readline()
    if not answer.endswith("\n"):
        tell("")
    if answer.strip().lower() not in ("y", "yes"):
        raise SetupError("cancelled; nothing was written")
