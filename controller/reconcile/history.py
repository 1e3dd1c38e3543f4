"""Collects the past versions of only what differs, going back no further than it must."""

import threading
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime

from controller.manifests.past import PastReader
from controller.model.config import Environment
from controller.model.desired import Desired, Tool
from controller.model.errors import Interrupted, SourceError
from controller.model.history import History, PastTool
from controller.model.plan import Action, Plan
from controller.planning.library import Library
from controller.planning.origin import undeclared_detaches, was_deployed
from controller.sources.history import Lineage

# Where origins only inform, a long history is not worth the wait.
_MOST_COMMITS_WITHOUT_HOLD = 1000


def read_history(
    lineage: Lineage | None, plan: Plan, environment: Environment, variables: Mapping[str, str], stop: threading.Event
) -> History | None:
    """None if no commit has the project."""
    if lineage is None:
        return None
    search = _Search(plan)
    reader = PastReader(environment, variables, search.wanted)
    found = damaged = False
    complete = not lineage.shallow
    replaced_at: datetime | None = None
    try:
        for number, (commit, committed_at) in enumerate(lineage.commits()):
            if stop.is_set():
                raise Interrupted("interrupted")
            if number == _MOST_COMMITS_WITHOUT_HOLD and environment.on_drift != "hold":
                complete = False
                break
            declared = reader.read(commit)
            found = found or declared is not None
            search.consider(declared or Desired(), replaced_at)
            replaced_at = committed_at
            if found and not search.unexplained:
                break
    except SourceError:
        complete, damaged = False, True
    references = {key: frozenset(names) for key, names in search.references.items()}
    return History(search.tools, references, complete, damaged) if found or damaged else None


class _Search:
    def __init__(self, plan: Plan) -> None:
        self._library = Library(plan.observed.tools)
        self.tools: dict[str, list[PastTool]] = defaultdict(list)
        self.references: dict[str, set[str]] = defaultdict(set)
        self.unexplained = {
            action.key: action
            for action in plan.actions
            if (action.remote and not action.duplicate) or undeclared_detaches(action, (), self._library)
        }
        self.wanted = {identity for action in self.unexplained.values() for identity in _identities(action)}
        self._newer: dict[str, list[Tool]] = {}

    def consider(self, declared: Desired, replaced_at: datetime | None) -> None:
        tools = defaultdict(list)
        lists: dict[str, list[tuple[str, ...]]] = defaultdict(list)
        for tool in declared.tools:
            tools[tool.id or tool.name].append(tool)
        for agent in declared.agents:
            lists[agent.id or agent.label] += agent.lists.values()
        for key, action in list(self.unexplained.items()):
            if action.remote:
                versions = [tool for identity in _identities(action) for tool in tools.get(identity, ())]
                fresh = [PastTool(tool, replaced_at) for tool in versions if tool not in self._newer.get(key, ())]
                self._newer[key] = versions
                self.tools[key] += fresh
                explained = any(was_deployed(action, past) for past in fresh)
            else:
                self.references[key].update(*(each for identity in _identities(action) for each in lists[identity]))
                explained = not undeclared_detaches(action, self.references[key], self._library)
            if explained:
                del self.unexplained[key]


def _identities(action: Action) -> set[str]:
    if action.remote:
        return {action.remote.name, action.remote.id, action.remote.record_id} - {""}
    return {action.name, action.remote_id or action.name}
