"""Finds a followed directory's uncommitted files, so that what they wrote is not taken for a console edit."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from controller.model.desired import MANIFEST_FOLDER, MANIFEST_SUFFIXES
from controller.model.errors import SourceError
from controller.model.plan import Action, History, PastTool, Plan
from controller.model.public import PublicAction, PublicPlan
from controller.sources.git import git

_STATUS = ("-c", "core.fsmonitor=", "status", "--porcelain", "-z", "--no-renames", "-uall", "--ignored=matching")


def uncommitted_files(root: Path, prefix: str, depends_on: Callable[[Path], bool]) -> tuple[str, ...]:
    """Return the project's files that differ from its commit. `prefix` is the project's folder in the repository."""
    real = Path(os.path.realpath(root))

    def matters(path: Path) -> bool:
        # A manifest that was removed is no longer read, so only its name tells that it counted.
        is_manifest = path.parts[:1] == (MANIFEST_FOLDER,) and path.name.lower().endswith(MANIFEST_SUFFIXES)
        is_hidden = any(part.startswith(".") for part in path.parts)
        return not path.parts or depends_on(real / path) or (is_manifest and not is_hidden)

    try:
        entries = os.fsdecode(git(root, *_STATUS, "--", ".")).split("\0")[:-1]
    except SourceError:
        # The files can still be deployed, but none of them is known to be committed.
        return (".",)
    paths = (Path(entry[3:].removeprefix(prefix) if entry[3:].startswith(prefix) else ".") for entry in entries)
    return tuple(sorted({path.as_posix() for path in paths if matters(path)}))


class UncommittedWrites:
    """The last write to each tool and agent, where no commit records it."""

    def __init__(self) -> None:
        self._writes: dict[tuple[str, str], Action] = {}

    def learn(self, plan: Plan, *, uncommitted: bool) -> None:
        for action in plan.actions:
            if action.status == "done" and not action.duplicate:
                earlier = self._writes.pop((action.kind, action.name), None)
                if uncommitted and action.verb != "delete":
                    # An agent's write holds only what changed, so what earlier ones gave it still counts.
                    edits = dict(earlier.edits) if earlier else {}
                    for name, edit in action.edits.items():
                        given = edits[name].attach if name in edits else ()
                        edits[name] = replace(edit, attach=tuple({*given, *edit.attach}))
                    prompts = {**(earlier.prompts if earlier else {}), **action.prompts}
                    self._writes[action.kind, action.name] = replace(action, edits=edits, prompts=prompts)

    def added_to(self, history: History | None, plan: Plan) -> History | None:
        if history is None or not self._writes:
            return history
        tools, references, prompts = dict(history.tools), dict(history.references), dict(history.prompts)
        for action in plan.actions:
            key = action.key
            write = self._writes.get((action.kind, action.remote.name if action.remote else action.name))
            if write and write.declared:
                tools[key] = [PastTool(write.declared, None), *tools.get(key, ())]
            elif write:
                attached = {each.name for edit in write.edits.values() for each in edit.attach}
                references[key] = references.get(key, frozenset()) | attached
                prompts[key] = prompts.get(key, frozenset()) | set(write.prompts.items())
        return replace(history, tools=tools, references=references, prompts=prompts)


def without_blame(plan: PublicPlan) -> PublicPlan:
    """Make console origins unknown, since a value that no commit declared may have come from the uncommitted files."""

    def doubted(action: PublicAction) -> PublicAction:
        changes = (replace(each, origin="unknown") if each.origin == "console" else each for each in action.changes)
        return replace(action, origin="unknown", changes=tuple(changes))

    return replace(plan, actions=tuple(doubted(each) if each.origin == "console" else each for each in plan.actions))
