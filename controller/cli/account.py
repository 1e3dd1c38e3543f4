"""The commands that look at an account without deploying to it: toolsync pull, restore and doctor."""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from controller.cli import options
from controller.cli.options import ReportFormat, assigned
from controller.cli.output import ExitStatus, ProgressBar, from_here, report_for, say, show, stopping_gently, tell
from controller.connections import Connections
from controller.editing.editor import Editor
from controller.editing.pull.history import read_past
from controller.editing.pull.run import pin_account, pull_into, reads_settings, unpinned_account
from controller.editing.pull.state import Extent
from controller.editing.restore.run import restored
from controller.http.pacing import Clock
from controller.manifests.blocks import item_kinds
from controller.model.desired import Agent, Desired, Tool
from controller.model.environment import Environment
from controller.model.errors import InvalidInput, PlatformError, SetupError, count
from controller.model.observed import RemoteTool
from controller.model.values import Definition
from controller.planning.agents import Roster
from controller.planning.links import directory_of
from controller.planning.matching import match_tools
from controller.planning.planner import final_matches
from controller.platforms import platform_of
from controller.project import Checkout, Project
from controller.reconcile.account import Account
from controller.reconcile.observe import Observer
from controller.reconcile.workers import Workers
from controller.reports.diagnosis import diagnosis_document, diagnosis_text
from controller.reports.diffs import prompt_changes
from controller.reports.json_plan import to_json

_STYLES = {
    "created": "green",
    "limited": "yellow",
    "updated": "yellow",
    "pinned": "yellow",
    "kept": "yellow",
    "skipped": "dim",
    "left": "red",
}
SecretsAsVars = Annotated[
    bool, typer.Option("--secrets-as-vars", help="Write a credential as a ${variable}, instead of ignoring its field.")
]


@contextmanager
def _reading(checkout: Checkout, environment: Environment, desired: Desired) -> Iterator[tuple[Account, Clock]]:
    """Open an account with no lock, until the user interrupts."""
    clock = Clock()
    with (
        Connections(checkout.workspace, clock).open(environment, desired, writes=False) as account,
        stopping_gently(clock),
    ):
        yield account, clock


def pull(
    names: Annotated[list[str] | None, typer.Argument(metavar="PATTERN", hidden=True)] = None,
    directory: options.Directory = options.HERE,
    env: options.Env = None,
    var: options.Variables = None,
    prompts: Annotated[bool, typer.Option("--prompts", help="Also write the agents' prompts to files.")] = False,
    settings: Annotated[
        bool, typer.Option("--settings", help="Also write agents' settings and prompts, and tests.")
    ] = False,
    inline: Annotated[
        bool, typer.Option("--inline", help="Also write manifests that move the agents' inline tools to the library.")
    ] = False,
    secrets_as_vars: SecretsAsVars = False,
    overwrite: Annotated[
        list[str] | None,
        typer.Option("--overwrite", metavar="NAME", help="Discard your own changes to this name. Can be repeated."),
    ] = None,
) -> None:
    """Merge what the platform holds into the manifests. Changes nothing there.

    Each PATTERN names tools, agents or tests, such as 'orders_*' or '!orders_old'. Without one, it takes them all.
    """
    checkout = Checkout.open(directory, assigned(var))
    environment = checkout.environment(env)
    platform = platform_of(environment)
    if settings and not (platform.agent_settings or item_kinds(platform)):
        raise SetupError(f"toolsync cannot write agents' settings on {platform.title}; leave out --settings")
    if prompts and not platform.writes_prompts:
        raise SetupError(f"toolsync cannot write prompts on {platform.title}; leave out --prompts")
    if inline and not platform.writes_agents:
        raise SetupError(f"toolsync cannot write agents on {platform.title}; leave out --inline")
    editor = Editor(checkout.tree, checkout.config, environment, checkout.variables)
    prompts = prompts or (settings and platform.writes_prompts)
    extent = Extent(names or (), prompts, settings, inline, secrets_as_vars, overwrite or ())
    with _reading(checkout, environment, editor.declared.desired) as (account, clock):
        observer = Observer(account, environment, clock, Workers(ProgressBar()))
        observed = observer.everything(settings=reads_settings(editor.declared, extent))
        account_id = unpinned_account(environment, observed, account.client)
        for warning in account.client.take_warnings():
            tell(f"{warning.message} [{warning.code}]", "warning")
        past = read_past(
            checkout.tree.root, editor.declared, observed, account.client.agents, clock.stop, adopts=settings
        )
    pull_into(editor, observed, past, extent)
    if not past.complete and any(note.verb == "updated" for note in editor.notes):
        tell(
            "only a part of Git's history could be read, so a commit that is not deployed yet may have been taken for "
            "a console edit; read `git diff` before you commit",
            "warning",
        )
    if account_id:
        pin_account(editor, account_id)
    _report(editor, editor.save(checkout.workspace), f"Pulled from {environment.name}")


def restore(
    name: Annotated[str, typer.Argument(metavar="NAME", hidden=True)],
    directory: options.Directory = options.HERE,
    env: options.Env = None,
    var: options.Variables = None,
    backup: Annotated[
        Path | None,
        typer.Option("--backup", metavar="FILE", help="A backup, or one run's folder. Default: the newest."),
    ] = None,
    secrets_as_vars: SecretsAsVars = False,
) -> None:
    """Put a backup back into tools.d/. Changes nothing on the platform.

    NAME is a tool, a test, or an agent with all that it declares. After exit 0, an apply makes the backup live.
    """
    checkout = Checkout.open(directory, assigned(var))
    environment = checkout.environment(env)
    unedited = Editor(checkout.tree, checkout.config, environment, checkout.variables)

    def look_up(tool: Tool) -> RemoteTool | None:
        with _reading(checkout, environment, unedited.declared.desired) as (account, clock):
            # With nothing to prune, no agent is read unless the tool needs it.
            observer = Observer(account, replace(environment, prune=()), clock, Workers())
            return final_matches(*observer.observe(Desired(tools=(tool,))), {})[0].winner

    def live_settings(owner: Agent | Tool) -> Definition:
        agents, items = ((owner,), ()) if isinstance(owner, Agent) else ((), (owner,))
        desired = replace(unedited.declared.desired, agents=agents, items=items)
        with _reading(checkout, environment, desired) as (account, clock):
            matching, observed = Observer(account, replace(environment, prune=()), clock, Workers()).observe(desired)
        named = directory_of(environment.platform.kinds, desired, observed, matching.matches).with_names
        if isinstance(owner, Tool):
            (match,) = match_tools(desired, observed.library[owner.kind], environment, owner.kind).matches
            return named(match.winner.definition) if match.winner else {}
        heads = [observed.agents[row.id].head for row in Roster(agents, observed.agent_rows).rows]
        return next((named(head.settings) for head in heads if head), {})

    runs = checkout.workspace.backup_runs(environment.name)
    editor, source, to_plan = restored(
        unedited, name, runs, backup, look_up, live_settings, secrets_as_vars=secrets_as_vars
    )
    copies = editor.save(checkout.workspace)
    # A suspension is the user's own doing, and would hide every other block.
    if to_plan and not (editor.has_left or environment.suspend):
        _note_blocks(editor, replace(checkout, variables=editor.declared.variables), to_plan)
    if editor.files:
        tell("the platform is unchanged until you plan and apply", "note")
    _report(editor, copies, f"Restored from {from_here(source)}")


def _note_blocks(editor: Editor, checkout: Checkout, name: str) -> None:
    """Plan against the platform, and leave to the user each block on this name."""
    try:
        project = Project(checkout, editor.declared.environment.name)
        with stopping_gently(project.clock):
            actions = project.plan().actions
    except (InvalidInput, SetupError, PlatformError) as error:
        tell(f"only a plan can tell if a guard blocks the apply, and none could be made: {error}", "warning")
        return
    for action in actions:
        if action.name == name and action.status == "blocked":
            editor.note("left", f"{action.kind} {name}", f"the next apply would be blocked: {action.reason}")


def _report(editor: Editor, copies: Path | None, title: str) -> None:
    for note in sorted(editor.notes, key=lambda note: list(_STYLES).index(note.verb)):
        place = f" in {note.path}" if note.path else ""
        detail = f" ({note.detail})" if note.detail else ""
        say(f"{note.verb:7} {note.subject}{place}{detail}", _STYLES[note.verb])
        for change in note.changes:
            if change.form == "prompt":
                for sign, line in prompt_changes(change.before, change.after):
                    say(f"        {sign} {line}")
            else:
                say(f"        change {change.path} from {_value(change.before)} to {_value(change.after)}")
    for hint in editor.hints:
        say(hint, "yellow")
    if copies:
        say(f"Git did not hold some of the files that changed. Copies of them are in {from_here(copies)}")
    say(f"{title}: {_summary(editor)}.", "bold")
    raise typer.Exit(ExitStatus.BLOCKED if editor.has_left else ExitStatus.DONE)


def _value(value: Any) -> str:
    return "nothing" if value is None else json.dumps(value, ensure_ascii=False)


def _summary(editor: Editor) -> str:
    verbs = Counter(note.verb for note in editor.notes)
    prompts = sum(note.verb == "created" and note.path.endswith(".md") for note in editor.notes)
    created = count(verbs["created"] - prompts, "manifest") + (
        f" and {count(prompts, 'prompt file')}" if prompts else ""
    )
    parts = [f"{created} created", f"{verbs['updated']:,} updated"]
    rest = {
        "unchanged": editor.unchanged,
        "kept": verbs["kept"],
        "skipped": verbs["skipped"],
        "left for you": verbs["left"],
    }
    parts += [f"{number:,} {words}" for words, number in rest.items() if number]
    return ", ".join(parts)


def doctor(
    directory: options.Directory = options.HERE,
    env: options.Env = None,
    write: Annotated[
        bool, typer.Option("--write", help="Also try writes on a throwaway tool and agent, and clean up.")
    ] = False,
    report_format: options.Report = ReportFormat.TEXT,
) -> None:
    """Check that toolsync can work with an account. The report holds nothing private."""
    checkout = Checkout.open(directory, {})
    environment = checkout.environment(env)
    if write and environment.suspend:
        tell("the environment is suspended; leave out --write, or remove 'suspend' from toolsync.yaml", "blocked")
        raise typer.Exit(ExitStatus.BLOCKED)
    if sys.stderr.isatty():
        tell("Checking the account...")
    # As in a plan, the embedded sandbox stands in for any organization.
    account_id = None if environment.sandbox else environment.account_id
    # The throwaway tool is gone by the end, so there is nothing to lock or to save.
    with _reading(checkout, environment, Desired()) as (account, _):
        diagnosis = account.diagnose(account_id=account_id, write=write)
    if report_format is ReportFormat.JSON:
        show(to_json(diagnosis_document(diagnosis, environment, write=write)))
    else:
        show(diagnosis_text(diagnosis, environment, report_for(sys.stdout), write=write))
    if environment.sandbox:
        tell("this checked the embedded sandbox, not an account; name a real environment with --env", "note")
    elif diagnosis.account_id and diagnosis.account_id != account_id:
        # On standard error, since the report itself is safe to share.
        line = f"{environment.platform.account_setting}: {json.dumps(diagnosis.account_id)}"
        where = f"under environment '{environment.name}' in toolsync.yaml"
        tell(f"not part of the report: if this key is the right one, put `{line}` {where}", "note")
    if diagnosis.leftover_tool:
        tell(f"the tool {diagnosis.leftover_tool} may still exist; delete it in the console", "error")
    if diagnosis.leftover_agent:
        tell(f"the agent {diagnosis.leftover_agent} may still be active; archive it in the console", "error")
    raise typer.Exit(ExitStatus.DONE if diagnosis.healthy else ExitStatus.ERROR)
