"""Finds what earlier commits declared for the tools and agents that differ from the project."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import field, replace
from datetime import datetime
from itertools import chain, islice
from pathlib import Path

from controller.editing.declared import Declared
from controller.editing.pull.merging import PastAgent
from controller.manifests.blocks import item_kinds
from controller.model.desired import Agent, Desired, Tool
from controller.model.errors import Rejected, SourceError
from controller.model.frozen import frozen
from controller.model.intended import in_sync
from controller.model.observed import Observed, RemoteAgent, RemoteTool
from controller.model.plan import PastTool, action_key
from controller.model.settings import SettingsShape
from controller.model.values import Definition
from controller.planning.agents import AgentPlanner, Roster
from controller.planning.links import directory_of, with_bodies
from controller.planning.matching import Match, Matching, match_tools
from controller.planning.origin import Live
from controller.platforms import platform_of
from controller.platforms.client import Agents
from controller.reconcile.history import label_of, last_deploy, search_history
from controller.sources.commit import lineage_of
from controller.sources.git import git

_MOST_REVISIONS = 20


@frozen()
class Past:
    """By remote id, the committed versions of what differs. Whatever has no entry is taken from the platform."""

    tools: Mapping[str, Sequence[PastTool]] = field(default_factory=dict)  # newest first
    agents: Mapping[str, PastAgent] = field(default_factory=dict)
    uncommitted: frozenset[str] = frozenset()  # the tools, and items by `action_key`, that HEAD and the platform lack
    complete: bool = True


def read_past(
    root: Path, declared: Declared, observed: Observed, reader: Agents | None, stop: threading.Event, *, adopts: bool
) -> Past:
    """Read the project's history as far back as the differences need. Outside a repository there is none.

    A pull that `adopts` gives a manifest to the items of the further kinds too.
    """
    lineage = lineage_of(root)
    if lineage is None and not _is_in_repository(root):
        return Past()
    search, history = _Search(declared, observed, adopts), None
    if lineage and reader and declared.environment.on_drift == "hold":
        for agent_id in search.differing_agents:
            if deploy := last_deploy(reader, observed.agents[agent_id], lineage):
                search.deployed[agent_id] = deploy[1]
    if lineage and search.wanted:
        history = search_history(lineage, search, declared.environment, declared.variables, observed.clock_lead, stop)
    agents = {key: PastAgent(search.heads.get(key), versions) for key, versions in search.agents.items()}
    for key, block in search.blocks.items():
        if reader and (shape := declared.environment.platform.agent_settings):
            agents[key] = _with_revisions(agents[key], block, shape, reader, observed.agents[key])
    complete = history is None or history.complete or not search.unexplained
    return Past(search.tools, agents, frozenset(search.uncommitted), complete)


def _with_revisions(
    past: PastAgent, block: Definition, shape: SettingsShape, reader: Agents, agent: RemoteAgent
) -> PastAgent:
    """Add the agent's revisions, if a commit lacks a setting that differs. It may be adopted, or never deployed."""
    assert agent.head
    places = shape.differing_places(block, agent.head.settings)
    new = [each for each in places if not past.always_owned(shape, each)]
    revisions: list[Definition] = []
    with suppress(Rejected):
        for key, label in islice(reader.labels(agent).items() if new else (), _MOST_REVISIONS):
            revisions.append((agent.head if key == agent.head.revision_id else reader.revision(agent, key)).settings)
            if label.startswith(label_of(None)):
                return replace(past, revisions=revisions, deployed=revisions[-1])
            if not (new := [each for each in new if not shape.agrees(block, revisions[-1], each)]):
                break
    return replace(past, revisions=revisions)


def _is_in_repository(root: Path) -> bool:
    try:
        return git(root, "rev-parse", "--is-inside-work-tree").strip() == b"true"
    except SourceError:
        return False


class _Search:
    def __init__(self, declared: Declared, observed: Observed, adopts: bool) -> None:
        desired, platform = declared.desired, platform_of(declared.environment)
        matching = match_tools(desired, observed.tools, declared.environment)
        matches = matching.told_apart(observed.agents.values())
        roster = Roster(desired.agents, observed.agent_rows)
        kinds = {kind: observed.library.get(kind, ()) for kind in item_kinds(platform)}
        items = [
            each for kind in kinds for each in match_tools(desired, kinds[kind], declared.environment, kind).matches
        ]
        directory = self._directory = directory_of(
            platform.kinds, desired, observed, [*matches, *items], roster.manifests
        )
        missing = [match.tool for match in items if not match.winner]
        self.uncommitted = {match.tool.name for match in matches if not (match.winner or match.candidates)}
        self.uncommitted |= {action_key(item.kind, item.name) for item in missing}
        # By remote id, the names and ids under which a commit may declare it, the likeliest first.
        self._tool_keys: dict[str, list[str]] = {}
        self._live: dict[str, Live] = {}
        self._add_tools(desired, observed.tools, matching, matches)
        # An item without a manifest matters only if it may get one, or may be a missing one under a new name.
        self._add_items(chain.from_iterable(kinds.values()), items, with_undeclared=adopts or bool(missing))
        self._agent_keys: dict[str, list[str]] = {}
        self.blocks: dict[str, Definition] = {}  # those of the agents that differ, with ids
        self._declared_agents = {row.id for rows in roster.candidates for row in rows}
        if platform.writes_agents:
            planner = AgentPlanner(matches, matching.library, desired.externals, platform.agent_settings, directory)
            self._add_agents(planner, roster.manifests, observed)
        self.differing_agents = self._agent_keys.keys() & roster.manifests.keys()
        # For an agent that was edited since its last deploy, how many commits are newer. No older one explains it.
        self.deployed: dict[str, int] = {}
        self._commits_read = 0
        self.unexplained = {*self._tool_keys, *self._agent_keys}
        self.wanted = self.uncommitted.union(*self._tool_keys.values(), *self._agent_keys.values()) - {""}
        self.wanted |= {item.name for item in missing}
        self.tools: dict[str, list[PastTool]] = {key: [] for key in self._tool_keys}
        self.agents: dict[str, list[Agent]] = {key: [] for key in self._agent_keys}
        self.heads: dict[str, Agent] = {}
        self._newer: dict[str, Tool | None] = {}

    def _add_tools(
        self, desired: Desired, remotes: Iterable[RemoteTool], matching: Matching, matches: Sequence[Match]
    ) -> None:
        manifests = {each.id: match.tool for match in matches if not match.winner for each in match.others}
        manifests |= {match.winner.id: match.tool for match in matches if match.winner}
        names = {tool.name for tool in desired.tools}
        for remote in remotes:
            tool = manifests.get(remote.id)
            if matching.is_theirs(remote) or (tool and (tool.type != remote.type or in_sync(tool, remote))):
                continue
            keys = [remote.id, remote.record_id]
            if tool:
                keys += [tool.name, *reversed(tool.renamed_from), remote.name]
            elif remote.name not in names:
                keys.append(remote.name)
            self._tool_keys[remote.id] = keys
            self._live[remote.id] = Live(remote, tool)

    def _add_items(self, remotes: Iterable[RemoteTool], matches: Sequence[Match], *, with_undeclared: bool) -> None:
        owners = {each.winner.id: with_bodies(each.tool, self._directory.with_ids) for each in matches if each.winner}
        for remote in remotes:
            item = owners.get(remote.id)
            is_wanted = not in_sync(item, remote) if item else with_undeclared
            if is_wanted:
                names = (item.name, *item.renamed_from) if item else ()
                self._tool_keys[remote.id] = [remote.id, *names, remote.name]
                self._live[remote.id] = Live(remote, item)

    def _add_agents(self, planner: AgentPlanner, manifests: Mapping[str, Agent], observed: Observed) -> None:
        differing = {action.remote_id for action in planner.actions(manifests, observed.agents)}
        for key, manifest in manifests.items():
            if key in differing and manifest.settings and observed.agents[key].head:
                self.blocks[key] = self._directory.with_ids(manifest.settings)
        for row in observed.agent_rows:
            if row.id in differing or not (row.archived or row.id in self._declared_agents):
                self._agent_keys[row.id] = [row.id, row.name]

    def consider(self, declared: Desired, replaced_at: datetime | None) -> None:
        items = [with_bodies(item, self._directory.with_ids) for item in declared.items]
        tools = {(tool.kind, tool.id or tool.name): tool for tool in (*declared.tools, *items)}
        agents = {agent.id or agent.label: agent for agent in declared.agents}
        if replaced_at is None:
            self.uncommitted -= {tool.name for tool in declared.tools}
            self.uncommitted -= {action_key(item.kind, item.name) for item in items}
        for key in self.unexplained & self._tool_keys.keys():
            live = self._live[key]
            tool = next(filter(None, (tools.get((live.remote.kind, each)) for each in self._tool_keys[key])), None)
            if tool and tool != self._newer.get(key) and tool.type == live.remote.type:
                self.tools[key].append(past := PastTool(tool, replaced_at))
                if live.was_deployed(past):
                    self.unexplained.remove(key)
            self._newer[key] = tool
        for key in self.unexplained & self._agent_keys.keys():
            agent = next((agents[each] for each in self._agent_keys[key] if each in agents), None)
            if agent and agent not in self.agents[key][-1:]:
                self.agents[key].append(agent)
                if replaced_at is None:
                    self.heads[key] = agent
                if key not in self._declared_agents:
                    self.unexplained.remove(key)
            if self.deployed.get(key) == self._commits_read:
                self.unexplained.discard(key)
        self._commits_read += 1
