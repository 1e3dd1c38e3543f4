"""toolsync doctor"""

import sys
from platform import python_version
from typing import Annotated

import typer

from controller import __version__
from controller.cli import options
from controller.cli.options import ReportFormat
from controller.cli.output import ExitStatus, report_for, show, tell
from controller.cli.project import Project
from controller.cli.session import open_reconciler, stopping_gently
from controller.model.config import Policy
from controller.model.desired import Desired
from controller.reports.diagnosis import Setting, diagnosis_document, diagnosis_text
from controller.reports.json_plan import to_json


def doctor(
    directory: options.Directory = options.HERE,
    env: options.Env = None,
    write: Annotated[
        bool, typer.Option("--write", help="Also try writes on one disabled throwaway tool, and remove it.")
    ] = False,
    report_format: Annotated[
        ReportFormat, typer.Option("--format", case_sensitive=False, help="The form of the report.")
    ] = ReportFormat.TEXT,
) -> None:
    """Check that toolsync can work with an account. The report holds nothing private."""
    project = Project.open(directory)
    environment = project.environment(env)
    if write and environment.suspend:
        tell("the environment is suspended; leave out --write, or remove 'suspend' from toolsync.yaml", "blocked")
        raise typer.Exit(ExitStatus.BLOCKED)
    if sys.stderr.isatty():
        tell("Checking the account...")
    # As in a plan, the embedded sandbox stands in for any organization.
    account_id = None if environment.sandbox else environment.account_id
    # The throwaway tool is gone by the end, so there is nothing to lock or to save.
    with (
        open_reconciler(project.workspace, Policy(environment), Desired(), writes=False) as reconciler,
        stopping_gently(reconciler.clock),
    ):
        diagnosis = reconciler.target.diagnose(account_id=account_id, write=write)
    setting = Setting(__version__, python_version(), environment.platform, environment.sandbox, write)
    if report_format is ReportFormat.JSON:
        show(to_json(diagnosis_document(diagnosis, setting)))
    else:
        show(diagnosis_text(diagnosis, setting, report_for(sys.stdout)))
    if environment.sandbox:
        tell("this checked the embedded sandbox, not an account; name a real environment with --env", "note", "yellow")
    if diagnosis.leftover_tool:
        tell(f"the tool {diagnosis.leftover_tool} may still exist; delete it in the console", "error")
    raise typer.Exit(ExitStatus.DONE if diagnosis.healthy else ExitStatus.ERROR)
