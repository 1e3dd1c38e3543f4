"""toolsync pull"""

import json
from collections import Counter
from typing import Annotated, Any

import typer

from controller.adoption.declared import Declared
from controller.adoption.files import ManifestFolder
from controller.adoption.outcome import Note, Outcome
from controller.adoption.pulling import work_out
from controller.cli import options
from controller.cli.output import ExitStatus, say
from controller.cli.project import Project
from controller.cli.session import open_reconciler, stopping_gently
from controller.model.config import Policy
from controller.model.wording import count
from controller.reconcile.observe import observe_everything

_STYLES = {"created": ("green",), "updated": ("yellow",), "skipped": ("dim",), "left": ("red",)}


def pull(
    names: Annotated[list[str] | None, typer.Argument(metavar="NAME", hidden=True)] = None,
    directory: options.Directory = options.HERE,
    env: options.Env = None,
    var: options.Variables = None,
) -> None:
    """Write what the platform holds as manifests. Changes nothing there.

    Each NAME is a tool or an agent. Without one, it takes them all.
    """
    project = Project.open(directory, var)
    environment = project.environment(env)
    folder = ManifestFolder(project.tree)
    declared = Declared(folder.snapshot, project.config, environment, project.variables)
    with (
        open_reconciler(project.workspace, Policy(environment), declared.desired, writes=False) as reconciler,
        stopping_gently(reconciler.clock),
    ):
        observed = observe_everything(reconciler.target, environment, reconciler.workers)
    outcome = work_out(folder, declared, observed, names or ())
    folder.write(outcome.files)
    for note in sorted(outcome.notes, key=lambda note: list(_STYLES).index(note.verb)):
        _show(note)
    say(_summary(outcome, environment.name), "bold")
    raise typer.Exit(ExitStatus.BLOCKED if any(note.verb == "left" for note in outcome.notes) else ExitStatus.DONE)


def _show(note: Note) -> None:
    place = f" in {note.place}" if note.place else ""
    detail = f" ({note.detail})" if note.detail else ""
    say(f"{note.verb:7} {note.subject}{place}{detail}", *_STYLES[note.verb])
    for change in note.changes:
        say(f"        change {change.path} from {_value(change.before)} to {_value(change.after)}")


def _value(value: Any) -> str:
    return "nothing" if value is None else json.dumps(value, ensure_ascii=False)


def _summary(outcome: Outcome, environment: str) -> str:
    verbs = Counter(note.verb for note in outcome.notes)
    parts = [f"{count(verbs['created'], 'manifest')} created", f"{verbs['updated']:,} updated"]
    rest = {"unchanged": outcome.unchanged, "skipped": verbs["skipped"], "left for you": verbs["left"]}
    parts += [f"{number:,} {words}" for words, number in rest.items() if number]
    return f"Pulled from {environment}: {', '.join(parts)}."
