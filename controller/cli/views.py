"""The commands that answer questions and change nothing: toolsync list, show, log, history and diff."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated

import typer

from controller.cli import options, output
from controller.cli.options import ReportFormat, assigned
from controller.cli.output import ProgressBar, from_here, report_for, say, stopping_gently, tell, warn_of_idle_flags
from controller.documents.writing import to_yaml
from controller.manifests.loading import load, load_one
from controller.model.desired import Agent, Desired, Tool
from controller.model.environment import Environment
from controller.model.errors import SetupError, did_you_mean, some
from controller.model.views import Deployment
from controller.planning.comparing import Viewer, definitions, disparities, key_of
from controller.project import Checkout, Project, workspace_in
from controller.reconcile import record
from controller.reconcile.log import Log
from controller.reports import views
from controller.reports.json_plan import to_json
from controller.sources.commit import lineage_of

Name = Annotated[str, typer.Argument(metavar="NAME", help="The name or the pinned id of a tool or an agent.")]
Kind = Annotated[
    str | None, typer.Option("--kind", metavar="KIND", help="What NAME is, such as agent, if a tool has that name too.")
]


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
    kind: Kind = None,
    directory: options.Directory = options.HERE,
    env: options.Env = None,
    var: options.Variables = None,
    form: options.Report = ReportFormat.TEXT,
) -> None:
    """Print a tool or an agent as it is resolved for an environment, masked. Offline."""
    checkout = Checkout.open(directory, assigned(var))
    environment = checkout.environment(env)
    desired = load_one(checkout.tree, checkout.config, environment, checkout.variables)
    warn_of_idle_flags(var, desired.variables_used)
    item = _declared(name, kind, desired, environment)
    definition = Viewer(environment, desired).definition(item)
    if form is ReportFormat.JSON:
        output.show(to_json({"definition": definition}))
    else:
        say(f"# {item.location}, resolved for {environment.name}", "dim")
        for line in to_yaml(definition).rstrip("\n").split("\n"):
            say(line)
    if isinstance(item, Tool) and item.ignore:
        tell(f"left to the platform by 'ignore': {', '.join(item.ignore)}", "note")
    if item in desired.skipped:
        tell(f"this {key_of(item)[0]} is skipped, as {environment.platform.title} cannot hold it", "note")


def _declared(name: str, kind: str | None, desired: Desired, environment: Environment) -> Tool | Agent:
    items = [item for item in definitions(desired) if kind is None or key_of(item)[0] == kind.lower()]
    named = [item for item in items if name in (key_of(item)[1], item.id)]
    kinds = list(dict.fromkeys(key_of(item)[0] for item in named))
    found = [item for item in named if key_of(item)[0] == kinds[0]]
    if len(found) == 1:
        _tell_of_namesakes(kinds)
        return found[0]
    if found:
        raise SetupError(
            f"several {kinds[0]}s are named '{name}'; give an id: {some([str(each.id) for each in found])}"
        )
    if any(name in (each.name, each.id) for each in desired.externals):
        raise SetupError(f"'{name}' is external, so no manifest here defines it; `toolsync list` shows who uses it")
    successor = next((each.name for each in items if isinstance(each, Tool) and name in each.renamed_from), None)
    names = [*(key_of(item)[1] for item in items), *(each.name for each in desired.externals)]
    advice = "check the name, --kind and --env" if kind else "check the name and --env"
    remedy = f"it is now '{successor}'" if successor else did_you_mean(name, names, advice)
    raise SetupError(f"environment '{environment.name}' declares no {kind or 'tool or agent'} '{name}'; {remedy}")


def _tell_of_namesakes(kinds: Sequence[str]) -> None:
    for other in kinds[1:]:
        tell(f"this is the {kinds[0]} of that name; for the {other}, add --kind {other}", "note")


def log(
    name: Name,
    kind: Kind = None,
    directory: options.Directory = options.HERE,
    env: options.Env = None,
    var: options.Variables = None,
    form: options.Report = ReportFormat.TEXT,
) -> None:
    """List the commits that changed a resolved tool or agent, newest first. Offline."""
    checkout = Checkout.open(directory, assigned(var))
    environment = checkout.environment(env)
    lineage = lineage_of(checkout.tree.root)
    if lineage is None:
        raise SetupError("the project is not in a Git repository with a commit, so it has no history; commit it first")
    found = Log(lineage, name, kind and kind.lower(), environment, checkout.variables)
    entries = found.entries()
    if kind is None:
        _tell_of_namesakes(found.kinds)
    if lineage.shallow:
        tell("this clone is shallow, so older commits are missing; run `git fetch --unshallow`", "warning")
    if not entries:
        # Today's manifests matter only now, so that a mistake in them does not hide the history.
        _declared(name, kind, load_one(checkout.tree, checkout.config, environment, checkout.variables), environment)
    if form is ReportFormat.JSON:
        output.show(to_json(views.log_document(environment.name, name, entries, complete=not lineage.shallow)))
    elif entries:
        output.show(views.log_text(entries, report_for(sys.stdout)))
    else:
        say(f"No commit declares {name} for {environment.name} yet.")


def history(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Only this tool, agent, secret or test.")] = None,
    directory: options.Directory = options.HERE,
    env: Annotated[str | None, typer.Option("--env", "-e", metavar="NAME", help="Only this environment.")] = None,
    form: options.Report = ReportFormat.TEXT,
) -> None:
    """List what applies from here wrote, with the values before and after, newest first. Offline."""
    # The record must open while toolsync.yaml is broken, and on a daemon's machine, which may have no checkout.
    found = record.entries(workspace_in(directory.resolve()), env)
    if not found:
        checkout = Checkout.open(directory, {})
        if env:
            checkout.environment(env)
    deployments = _deployments(found, name)
    if form is ReportFormat.JSON:
        output.show(to_json(views.history_document(deployments)))
        return
    gap = ""
    for deployment in deployments:
        output.show(gap + views.deployment_text(deployment, report_for(sys.stdout)))
        gap = "\n"
    if not gap:
        say(f"No deploy{f' of {name}' if name else ''}{f' to {env}' if env else ''} is recorded here.")


def _deployments(found: Sequence[record.Entry], name: str | None) -> Iterator[Deployment]:
    for entry in found:
        if (deployment := entry.read()) is None:
            tell(f"{from_here(entry.path)} is damaged or from a newer toolsync, so it is left out", "warning")
        elif actions := tuple(each for each in deployment.actions if name is None or name in (*each.names, each.id)):
            yield replace(deployment, actions=actions)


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
    found = list(disparities((left, right), loaded[left.name], loaded[right.name]))
    if form is ReportFormat.JSON:
        output.show(to_json(views.diff_document(names, found)))
    else:
        output.show(views.diff_text(names, found, report_for(sys.stdout)))
    if across:
        tell("the platforms differ, so manifests are compared as written, without a platform's own block", "note")
