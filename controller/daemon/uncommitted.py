"""Finds a followed directory's uncommitted files, so that what they wrote is not taken for a console edit."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from controller.model.desired import MANIFEST_FOLDER, MANIFEST_SUFFIXES, Agent, Tool
from controller.model.errors import SourceError
from controller.model.plan import History, PastTool, Plan, Publish, Write
from controller.model.public import PublicAction, PublicPlan
from controller.planning.origin import overwritten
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
    """The manifest that each tool and agent was last written from, where no commit records it."""

    def __init__(self) -> None:
        self._tools: dict[tuple[str, str], Tool] = {}
        self._agents: dict[str, Agent] = {}

    def learn(self, plan: Plan, *, uncommitted: bool) -> None:
        for action in (each for each in plan.actions if each.status == "done"):
            if isinstance(action, Write):
                self._tools.pop((action.kind, action.name), None)
            self._agents.pop(action.key, None)
            if uncommitted and isinstance(action, Write):
                self._tools[action.kind, action.name] = action.declared
            elif uncommitted and isinstance(action, Publish):
                self._agents[action.key] = action.manifest

    def added_to(self, history: History | None, plan: Plan) -> History | None:
        if history is None:
            return None
        tools, agents = dict(history.tools), dict(history.agents)
        for action in plan.actions:
            if (remote := overwritten(action)) and (tool := self._tools.get((action.kind, remote.name))):
                tools[action.key] = [PastTool(tool, None), *tools.get(action.key, ())]
            elif manifest := self._agents.get(action.key):
                agents[action.key] = [manifest, *agents.get(action.key, ())]
        return replace(history, tools=tools, agents=agents)


def without_blame(plan: PublicPlan) -> PublicPlan:
    """Make console origins unknown, since a value that no commit declared may have come from the uncommitted files."""

    def doubted(action: PublicAction) -> PublicAction:
        changes = (replace(each, origin="unknown") if each.origin == "console" else each for each in action.changes)
        return replace(action, origin="unknown", changes=tuple(changes))

    return replace(plan, actions=tuple(doubted(each) if each.origin == "console" else each for each in plan.actions))
