"""Groups a pass's actions into the decisions that a person has to make, and gives the commands for each."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from controller.daemon.clues import Clues, ConsoleRename
from controller.daemon.passes import PassRecord, by_urgency
from controller.model.desired import shell_name
from controller.model.frozen import frozen
from controller.model.public import PublicAction
from controller.model.regex import regex
from controller.planning.origin import HOLD_ADVICE
from controller.reports.diffs import reference_moves

_LIFTING_FLAG = regex(r"--overwrite|--accept|--allow-deletes")


@frozen()
class Decision:
    action: PublicAction  # for a console rename, one that stands for all its parts
    parts: tuple[PublicAction, ...]
    rename: ConsoleRename | None = None


def decisions(record: PassRecord) -> list[Decision]:
    """Return what is not done, most urgent first."""
    left = [each for each in by_urgency(record.plan.actions if record.plan else ()) if each.status != "done"]
    behind = {(each.kind, each.name, each.id): each for each in record.clues.behind_holds}
    left = [_with_next_block(each, behind.get((each.kind, each.name, each.id))) for each in left]
    found = []
    for rename in record.clues.renames:
        parts = tuple(each for each in left if _follows_from(each, rename, record.clues.renames))
        # An agent that holds several renamed tools is a part of each rename.
        agents = {name for each in parts for name in ((each.name,) if each.kind == "agent" else each.agents)}
        whole = replace(parts[0], kind="tool", name=rename.old, action="update", id=None, origin="console")
        found.append(Decision(replace(whole, changes=rename.changes, agents=tuple(sorted(agents))), parts, rename))
    taken = {id(part) for each in found for part in each.parts}
    return [*found, *(Decision(each, (each,)) for each in left if id(each) not in taken)]


def _with_next_block(action: PublicAction, unheld: PublicAction | None) -> PublicAction:
    """Say what else stands in the way of a held action, since the command that discards the edit must lift that too."""
    edit, is_held, _ = (action.reason or "").partition(HOLD_ADVICE)
    if not (is_held and unheld):
        return action
    return replace(action, reason=f"{edit}, and undoing that is blocked: {unheld.reason}", blocked_by=unheld.blocked_by)


def _follows_from(action: PublicAction, rename: ConsoleRename, every: Sequence[ConsoleRename]) -> bool:
    if action.kind != "agent":
        return action.kind == "tool" and action.name in (rename.old, rename.new)
    moved = _moved(action)
    is_explained = moved <= {name for each in every for name in (each.old, each.new)}
    return rename.new in moved and is_explained and all(change.form == "names" for change in action.changes)


def _moved(action: PublicAction) -> set[str]:
    lists = (change for change in action.changes if change.form == "names")
    return {name for change in lists for side in reference_moves(change) for name in side}


def steps(decision: Decision, record: PassRecord) -> Iterator[tuple[str, str]]:
    """Yield each thing that can be done about a decision, with its command."""
    action, parts = decision.action, decision.parts
    if record.plan is None or action.status not in ("pending", "blocked"):
        return
    env = ["--env", record.plan.environment]
    renames = [decision.rename] if decision.rename else []
    renames = renames or [each for each in record.clues.renames if each.new in _moved(action)]
    is_edit = action.origin != "git" and not action.duplicate and action.action != "create"
    is_edit = is_edit and (bool(action.changes) or action.action == "delete")
    names = list(dict.fromkeys([action.name, *(name for each in renames for name in (each.old, each.new))]))
    if is_edit:
        # A plain pull leaves a doubtful rename alone, and takes a value of unknown origin for a missed deploy.
        taken = [each.old for each in renames if not each.certain]
        if action.origin == "unknown" and record.commit and not record.uncommitted:
            taken.append(action.name)
        flags = [*env, *_repeated("--overwrite", taken), *["--"] * any(name.startswith("-") for name in names)]
        yield "To keep what is live, run this and commit", _command("pull", [*flags, *names], record.clues)
    # Where no flag lifts a block, its reason says what does.
    reasons = [each.reason or "" for each in parts if each.status != "pending"]
    if record.suspended or (reasons and not any(map(_LIFTING_FLAG.search, reasons))):
        return
    selected = [each.name for each in parts]
    flags = [*env, *_repeated("--overwrite", selected if is_edit else []), *_repeated("--only", selected)]
    flags += _repeated("--accept", [code for each in parts for code in each.blocked_by])
    flags += _repeated("--allow-deletes", re.findall(r"--allow-deletes (\d+)", " ".join(reasons)))
    purpose = "To discard it" if is_edit else "To apply it anyway" if reasons else "To apply this alone"
    yield purpose, _command("apply", flags, record.clues)


def _repeated(flag: str, values: Sequence[str]) -> list[str]:
    return [word for value in dict.fromkeys(values) for word in (flag, value)]


def _command(verb: str, arguments: Sequence[str], clues: Clues) -> str:
    return with_variables(f"toolsync {verb} {shlex.join(arguments)}", clues)


def with_variables(command: str, clues: Clues) -> str:
    """Give a command the daemon's variables. A shell refuses to run it while one that may be secret is not set."""
    flags = "".join(
        f' --var {name}="${{{shell_name(name)}:?}}"' if value is None else f" --var {shlex.quote(f'{name}={value}')}"
        for name, value in clues.variables
    )
    return re.sub(r"^toolsync (apply|plan|pull|restore|test|validate)\b", lambda match: match[0] + flags, command)
