"""What the page's commands must know beyond the plan: the daemon's variables, console renames, and hidden blocks."""

import os
import threading
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime

from controller.model.changes import describe
from controller.model.desired import Desired
from controller.model.environment import Policy
from controller.model.frozen import frozen
from controller.model.intended import intended
from controller.model.plan import Plan, Publish, Write, among
from controller.model.public import PublicAction, PublicChange
from controller.model.regex import regex
from controller.planning.comparing import Viewer
from controller.planning.public import masked_change, redact
from controller.planning.renames import console_renames
from controller.reconcile.history import search_history
from controller.reconcile.reconciler import Judge
from controller.reconcile.source import Snapshot
from controller.redaction.credentials import credentials_in
from controller.redaction.names import is_sensitive_name
from controller.redaction.prose import credentials_in_prose

# No field escapes these characters, so such a value can be found again in a credential.
_PLAIN = regex(r"[\w .:/-]{1,200}")


@frozen()
class ConsoleRename:
    old: str
    new: str
    certain: bool  # nothing but its name differs
    changes: tuple[PublicChange, ...]


@frozen()
class Clues:
    variables: tuple[tuple[str, str | None], ...] = ()  # with None for a value that may be secret
    renames: tuple[ConsoleRename, ...] = ()
    behind_holds: tuple[PublicAction, ...] = ()  # what another guard would block, once no console edit were held


def clues_of(snapshot: Snapshot, plan: Plan, judge: Judge, stop: threading.Event) -> Clues:
    behind: tuple[PublicAction, ...] = ()
    if snapshot.environment.on_drift == "hold" and any(each.status == "blocked" for each in plan.actions):
        unheld = judge(Policy(snapshot.environment, overwrite=frozenset(each.name for each in plan.actions)))
        behind = tuple(replace(each, changes=()) for each in redact(unheld).actions if each.status == "blocked")
    used = (each for each in snapshot.variables.items() if each[0] in snapshot.desired.variables_used)
    viewer = Viewer(snapshot.environment, snapshot.desired)
    variables = ((name, value if _may_show(name, value, snapshot, viewer) else None) for name, value in sorted(used))
    return Clues(tuple(variables), tuple(_renames(snapshot, plan, stop)), behind)


def _may_show(name: str, value: str, snapshot: Snapshot, viewer: Viewer) -> bool:
    if not value:
        return True
    # The process's environment is the way by which secrets are passed.
    if os.environ.get(f"TOOLSYNC_VAR_{name}") == value or is_sensitive_name(name) or not _PLAIN.fullmatch(value):
        return False
    prompts = (each.text for agent in snapshot.desired.agents for each in agent.prompts.values() if value in each.text)
    hidden = [*credentials_in((name,), value), *viewer.credentials, *credentials_in_prose("\n".join([value, *prompts]))]
    return not any(value.lower() in each.lower() or each in value for each in hidden if each)


@dataclass
class _NameSearch:
    """Finds which of some tools' names a commit has declared."""

    wanted: Collection[str]
    unexplained: set[str] = field(default_factory=set)

    def consider(self, declared: Desired, replaced_at: datetime | None) -> None:
        self.unexplained -= {each.name for each in declared.tools} | {each.name for each in declared.externals}


def _renames(snapshot: Snapshot, plan: Plan, stop: threading.Event) -> Iterator[ConsoleRename]:
    desired, observed = snapshot.desired, plan.observed
    creates = (each for each in among(plan.actions, Write) if each.kind == "tool" and each.status != "done")
    missing = {each.name: each.declared for each in creates if not (each.previous or each.replaces)}
    claimed = {name for each in desired.tools for name in (each.name, each.id, *each.renamed_from)}
    claimed.update(name for each in desired.externals for name in (each.name, each.id))
    undeclared = [each for each in observed.tools if each.kind == "tool" and claimed.isdisjoint((each.name, each.id))]
    found = console_renames(list(missing.values()), undeclared, list(plan.manifests.values()), observed)
    pairs = {old: each.candidates[0] for old, each in found.items() if len(each.candidates) == 1}
    names = {name for old, remote in pairs.items() for name in (old, remote.name)}
    search, lineage = _NameSearch(names, set(names)), snapshot.lineage() if pairs else None
    past = lineage and search_history(
        lineage, search, snapshot.environment, snapshot.variables, observed.clock_lead, stop
    )
    lists = [each for publish in among(plan.actions, Publish) for each in publish.changes if each.form == "names"]
    for old, remote in pairs.items():
        # A commit may have renamed it, or a new manifest may only look like it.
        if past and (old in search.unexplained or remote.name not in search.unexplained):
            continue
        swapped = (remote.name in {*each.before} - {*each.after} and old in each.after for each in lists)
        if found[old].certain or any(swapped):
            tool = missing[old]
            sides = (tool.canonical(each) for each in (remote.definition, intended(tool, remote)))
            changes = (
                masked_change(tool.tool_type, each, plan.secret_names) for each in describe(tool.tool_type, *sides)
            )
            yield ConsoleRename(old, remote.name, found[old].certain, tuple(changes))
