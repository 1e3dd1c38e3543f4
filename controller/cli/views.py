"""The commands that answer questions and change nothing: toolsync list, show, log and diff."""

import sys
from typing import Annotated

import typer

from controller.cli import options, output
from controller.cli.options import ReportFormat, assigned
from controller.cli.output import ProgressBar, report_for, say, stopping_gently, tell, warn_of_idle_flags
from controller.documents.writing import to_yaml
from controller.manifests.loading import load, load_one
from controller.model.desired import Desired, Tool
from controller.model.environment import Environment
from controller.model.errors import SetupError, did_you_mean, some
from controller.planning.comparing import disparities, masked_definition, secret_names
from controller.project import Checkout, Project
from controller.reconcile.log import tool_log
from controller.reports import views
from controller.reports.json_plan import to_json
from controller.sources.commit import lineage_of

Name = Annotated[str, typer.Argument(metavar="NAME", help="A tool's name, or its pinned id.")]


def list_tools(
    directory: options.Directory = options.HERE,
    env: options.Env = None,
    var: options.Variables = None,
    form: options.Report = ReportFormat.TEXT,
) -> None:
    """List the declared and remote tools, and the agents that use each. Only reads."""
    project = Project(Checkout.open(directory, assigned(var)), env, ProgressBar(), deploys=False)
    warn_of_idle_flags(var, project.variables_used)
    with stopping_gently(project.clock):
        tools = project.tools()
    if form is ReportFormat.JSON:
        output.show(to_json(views.listing_document(project.environment, tools)))
    else:
        output.show(views.listing_text(project.environment, tools, report_for(sys.stdout)))


def show(
    name: Name,
    directory: options.Directory = options.HERE,
    env: options.Env = None,
    var: options.Variables = None,
    form: options.Report = ReportFormat.TEXT,
) -> None:
    """Print a tool as it is resolved for an environment, masked. Offline."""
    checkout = Checkout.open(directory, assigned(var))
    environment = checkout.environment(env)
    desired = load_one(checkout.tree, checkout.config, environment, checkout.variables)
    warn_of_idle_flags(var, desired.variables_used)
    tool = _declared(name, desired, environment)
    definition = masked_definition(tool, secret_names(desired))
    if form is ReportFormat.JSON:
        output.show(to_json({"definition": definition}))
    else:
        say(f"# {tool.location}, resolved for {environment.name}", "dim")
        for line in to_yaml(definition).rstrip("\n").split("\n"):
            say(line)
    if tool.ignore:
        tell(f"left to the platform by 'ignore': {', '.join(tool.ignore)}", "note")
    if tool not in desired.tools:
        tell(f"this tool is skipped, as {environment.platform.title} cannot hold it", "note")


def _declared(name: str, desired: Desired, environment: Environment) -> Tool:
    found = [tool for tool in desired.every_tool if name in (tool.name, tool.id)]
    if len(found) == 1:
        return found[0]
    if found:
        raise SetupError(f"several tools are named '{name}'; give an id: {some([str(tool.id) for tool in found])}")
    if any(name in (each.name, each.id) for each in desired.externals):
        raise SetupError(f"'{name}' is external, so no manifest here defines it; `toolsync list` shows who uses it")
    successor = next((tool.name for tool in desired.every_tool if name in tool.renamed_from), None)
    names = [*(tool.name for tool in desired.every_tool), *(each.name for each in desired.externals)]
    remedy = f"it is now '{successor}'" if successor else did_you_mean(name, names, "check the name and --env")
    raise SetupError(f"environment '{environment.name}' declares no tool '{name}'; {remedy}")


def log(
    name: Name,
    directory: options.Directory = options.HERE,
    env: options.Env = None,
    var: options.Variables = None,
    form: options.Report = ReportFormat.TEXT,
) -> None:
    """List the commits that changed a resolved tool, newest first. Offline."""
    checkout = Checkout.open(directory, assigned(var))
    environment = checkout.environment(env)
    lineage = lineage_of(checkout.tree.root)
    if lineage is None:
        raise SetupError("the project is not in a Git repository with a commit, so it has no history; commit it first")
    entries = tool_log(lineage, name, environment, checkout.variables)
    if lineage.shallow:
        tell("this clone is shallow, so older commits are missing; run `git fetch --unshallow`", "warning")
    if not entries:
        # Today's manifests matter only now, so that a mistake in them does not hide the history.
        _declared(name, load_one(checkout.tree, checkout.config, environment, checkout.variables), environment)
    if form is ReportFormat.JSON:
        output.show(to_json(views.log_document(environment.name, name, entries, complete=not lineage.shallow)))
    elif entries:
        output.show(views.log_text(entries, report_for(sys.stdout)))
    else:
        say(f"No commit declares {name} for {environment.name} yet.")


def diff(
    first: Annotated[str, typer.Argument(metavar="FROM", help="An environment in toolsync.yaml.")],
    second: Annotated[str, typer.Argument(metavar="TO", help="The environment to compare it with.")],
    directory: options.Directory = options.HERE,
    var: options.Variables = None,
    form: options.Report = ReportFormat.TEXT,
) -> None:
    """Show how two environments' resolved manifests differ, masked. Offline."""
    checkout = Checkout.open(directory, assigned(var))
    left, right = checkout.environment(first), checkout.environment(second)
    loaded = load(checkout.tree, checkout.config, [left, right], checkout.variables)
    warn_of_idle_flags(var, {name for desired in loaded.values() for name in desired.variables_used})
    names, across = (left.name, right.name), left.platform.name != right.platform.name
    found = list(disparities(names, loaded[left.name], loaded[right.name], left.harmless, as_written=across))
    if form is ReportFormat.JSON:
        output.show(to_json(views.diff_document(names, found)))
    else:
        output.show(views.diff_text(names, found, report_for(sys.stdout)))
    if across:
        tell("the platforms differ, so tools are compared as written, without a platform's own block", "note")
