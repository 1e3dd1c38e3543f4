"""Reads what earlier commits declared for the things that a plan changes, going back no further than needed."""

import threading
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Protocol

from controller.manifests.loading import PastReader
from controller.model.desired import Agent, Desired, Tool
from controller.model.environment import Environment
from controller.model.errors import Interrupted, Rejected, SourceError
from controller.model.observed import Head, RemoteAgent
from controller.model.plan import Action, Deploy, History, PastTool, Plan, Publish, Send
from controller.model.regex import regex
from controller.planning.credentials import new_hosts, sends
from controller.planning.library import Library
from controller.planning.origin import Live, console_edits, overwritten, strange_draft_prompts
from controller.planning.settings import added_sends, moved_secrets
from controller.platforms.client import Agents
from controller.sources.commit import Lineage

# Where origins only inform, a long history is not worth the wait.
_MOST_COMMITS_WITHOUT_HOLD = 1000
_LABEL = regex(r"toolsync ([0-9a-f]{40}|[0-9a-f]{64})")


def label_of(commit: str | None) -> str:
    """Return what toolsync calls the revisions that it makes."""
    return f"toolsync {commit}" if commit else "toolsync"


def last_deploy(agents: Agents, agent: RemoteAgent, lineage: Lineage) -> tuple[Head, int] | None:
    """Return the last revision that toolsync made, and how many commits came after its own.

    It is None if there is none, or if its label names no commit of this history. A create has no label, so an agent
    that is still empty counts as deployed in its first revision, once someone has made another.
    """
    try:
        labels = agents.labels(agent)
        ours = ((key, label) for key, label in labels.items() if label.startswith(label_of(None)))
        revision_id, label = next(ours, ("", ""))
        if not label and len(labels) > 1 and agent.head and agent.head.is_bare:
            first = agents.revision(agent, [*labels][-1])
            return (first, 0) if first.is_bare else None
        named = _LABEL.fullmatch(label)
        if not (named and agent.head) or (newer := lineage.commits_since(named[1])) is None:
            return None
        return agent.head if revision_id == agent.head.revision_id else agents.revision(agent, revision_id), newer
    except Rejected:
        return None


def read_history(
    lineage: Lineage,
    plan: Plan,
    environment: Environment,
    variables: Mapping[str, str],
    stop: threading.Event,
    deploys: Mapping[str, tuple[Head, int]],
) -> History | None:
    """`deploys` has what `last_deploy` gave, by the key of each agent's write. None if no commit has a project."""
    search, suffixes = _Versions(plan, deploys), environment.platform.secret_forms
    history = search_history(lineage, search, environment, variables, plan.observed.clock_lead, stop)
    if history and new_hosts(plan, suffixes):
        hosts = _HostSearch(suffixes)
        if every := search_history(lineage, hosts, environment, variables, plan.observed.clock_lead, stop):
            history = replace(every, sends=hosts.sends(every.oldest))
    return history and replace(history, tools=search.tools, agents=search.agents, deploys=search.deploys)


class Search(Protocol):
    """Looks through commits for what they declared."""

    @property
    def wanted(self) -> Collection[str] | None:
        """The names and ids of the tools and agents to read, or None for all."""

    @property
    def unexplained(self) -> Collection[object]:
        """What still needs an older commit."""

    def consider(self, declared: Desired, replaced_at: datetime | None) -> None:
        """Take note of one commit. `replaced_at` is the time of the next one, and None for HEAD."""


def search_history(
    lineage: Lineage,
    search: Search,
    environment: Environment,
    variables: Mapping[str, str],
    clock_lead: timedelta,
    stop: threading.Event,
) -> History | None:
    """Show `search` the commits, newest first. The result says only how far they reach; None if none has a project."""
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
            # On the platform's clock, since it is compared with the times of the platform's writes.
            replaced_at = committed_at + clock_lead
            if found and not search.unexplained:
                break
    except SourceError:
        complete, damaged = False, True
    return History(complete=complete, damaged=damaged, oldest=replaced_at) if found or damaged else None


class _HostSearch:
    """Finds where all tools sent secrets, in every commit."""

    wanted = None
    unexplained = ("every commit",)

    def __init__(self, suffixes: Collection[str]) -> None:
        self._suffixes = suffixes
        self._found: list[frozenset[Send]] = []
        self._ends: list[datetime | None] = []

    def consider(self, declared: Desired, replaced_at: datetime | None) -> None:
        found = frozenset(
            each for tool in declared.tools for each in sends(tool.tool_type, tool.definition, self._suffixes)
        )
        if self._found[-1:] != [found]:
            self._found.append(found)
            self._ends.append(replaced_at)

    def sends(self, oldest: datetime | None) -> list[tuple[datetime, frozenset[Send]]]:
        """Return each state with the time at which it began, which is when the one before it ended."""
        return list(zip(filter(None, [*self._ends[1:], oldest]), self._found, strict=False))


class _Versions:
    """Collects the past versions of each action's subject, until they explain what is live."""

    def __init__(self, plan: Plan, deploys: Mapping[str, tuple[Head, int]]) -> None:
        self.tools: dict[str, list[PastTool]] = defaultdict(list)
        self.agents: dict[str, list[Agent]] = defaultdict(list)
        self.deploys: dict[str, Deploy] = {}
        self._awaited = dict(deploys)
        self._library = Library(plan.observed.tools)
        self._newer: dict[str, list[Tool]] = {}
        self._commits_read = 0
        self.unexplained = {
            action.key: action
            for action in plan.actions
            if overwritten(action) or (isinstance(action, Publish) and not self._explains(action))
        }
        self.wanted = {identity for action in self.unexplained.values() for identity in _identities(action)}

    def consider(self, declared: Desired, replaced_at: datetime | None) -> None:
        tools = defaultdict(list)
        for tool in (*declared.tools, *declared.items):
            tools[tool.kind, tool.id or tool.name].append(tool)
        agents = {agent.id or agent.label: agent for agent in declared.agents}
        for key, action in list(self.unexplained.items()):
            if isinstance(action, Publish):
                # A commit that lacks the agent declares nothing of it.
                version = next((agents[each] for each in _identities(action) if each in agents), Agent(None, {}))
                explained = self._note_agent(action, version)
            else:
                versions = [tool for identity in _identities(action) for tool in tools.get((action.kind, identity), ())]
                fresh = [PastTool(tool, replaced_at) for tool in versions if tool not in self._newer.get(key, ())]
                self._newer[key] = versions
                self.tools[key] += fresh
                remote = overwritten(action)
                explained = bool(remote and any(map(Live.of(action, remote).was_deployed, fresh)))
            if explained:
                del self.unexplained[key]
        self._commits_read += 1

    def _note_agent(self, publish: Publish, version: Agent) -> bool:
        versions, awaited = self.agents[publish.key], self._awaited.get(publish.key)
        is_new = versions[-1:] != [version]
        if is_new:
            versions.append(version)
        if awaited and awaited[1] == self._commits_read:
            self.deploys[publish.key] = Deploy(self._awaited.pop(publish.key)[0], tuple(versions))
        return bool(is_new or awaited) and self._explains(publish)

    def _explains(self, publish: Publish) -> bool:
        if publish.key in self._awaited:
            return False
        edits = console_edits(publish, History(agents=self.agents), self._library)
        versions = self.agents[publish.key]
        # Only the whole history can show that a host is new.
        return not (
            edits or strange_draft_prompts(publish, versions) or any(moved_secrets(publish, ())) or added_sends(publish)
        )


def _identities(action: Action) -> list[str]:
    if remote := overwritten(action):
        return list(dict.fromkeys(filter(None, (remote.id, remote.record_id, remote.name))))
    return [action.remote_id or action.name, action.name]
