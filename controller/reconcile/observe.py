"""Reads what a plan needs and no more: from the platform, and from the project's Git history."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Protocol

from controller.http.pacing import Clock, scan_polls
from controller.manifests.loading import PastReader
from controller.model.desired import Agent, Desired, Environment, Tool
from controller.model.errors import Interrupted, SetupError, SourceError
from controller.model.observed import AgentRow, Observed, Reference, RemoteAgent, RemoteTool
from controller.model.patterns import selects
from controller.model.plan import Action, History, PastTool, Plan, Send
from controller.planning.agents import AgentPlanner, candidate_rows, is_being_published
from controller.planning.credentials import new_hosts, sends
from controller.planning.library import Library, all_references
from controller.planning.origin import undeclared_detaches, undeclared_draft_prompts, undeclared_prompts, was_deployed
from controller.planning.tools import Matching, match_tools
from controller.reconcile.account import Account
from controller.reconcile.execute import Workers
from controller.reconcile.workspace import Workspace
from controller.sources.commit import Lineage

# Long enough for a listing that trails a write to catch up.
_SECOND_LISTING_AFTER = 3.0

# Where origins only inform, a long history is not worth the wait.
_MOST_COMMITS_WITHOUT_HOLD = 1000


@dataclass
class AgentMemory:
    """Agents that were read before, by id. Each is taken for unchanged while it is listed as it was then."""

    agents: dict[str, RemoteAgent] = field(default_factory=dict)
    with_every_branch: set[str] = field(default_factory=set)
    was_used: bool = False

    def recall(self, row: AgentRow, *, every_branch: bool) -> RemoteAgent | None:
        agent = self.agents.get(row.id)
        if not agent or agent.row != row or (every_branch and row.id not in self.with_every_branch):
            return None
        self.was_used = True
        return agent


class Observer:
    """Reads one account. It takes what it can from `known`, and notes each agent in `seen` for a later observer."""

    def __init__(
        self,
        account: Account,
        environment: Environment,
        clock: Clock,
        workers: Workers,
        known: AgentMemory | None = None,
    ) -> None:
        self._account, self._client = account, account.client
        self._environment = environment
        self._clock = clock
        self._workers = workers
        self._known = known or AgentMemory()
        self.seen = AgentMemory()

    def observe(self, desired: Desired, cache_in: Workspace | None = None) -> tuple[Matching, Observed]:
        """Wait out a declared agent's publish, since a plan against the head that it replaces would be stale."""
        matching, observed = self._read(desired, cache_in=cache_in)
        scanning = _being_published(desired, observed)
        for _ in scan_polls(self._clock) if scanning else ():
            agents = self._workers.map("Waiting for scans", partial(self._agent, every_branch=False), scanning)
            if not (scanning := [agent.row for agent in agents if _is_unsettled(agent, observed.agents[agent.row.id])]):
                matching, observed = self._read(desired)
                if not (scanning := _being_published(desired, observed)):
                    break
        # A draft that was discarded leaves nothing to wait for, but that shows only once the time is up.
        return self._read(desired) if scanning else (matching, observed)

    def survey(self, desired: Desired) -> tuple[Matching, Observed]:
        """Read what a plan needs and every agent besides, as they are now."""
        return self._read(desired, everyone=True)

    def everything(self) -> Observed:
        tools = self._tools()
        rows, agents = self._agents((), everyone=True)
        return Observed(tools, self._secrets(), rows, agents, self._client.tools.cannot_delete, self._account.skew.lead)

    def _read(
        self, desired: Desired, *, everyone: bool = False, cache_in: Workspace | None = None
    ) -> tuple[Matching, Observed]:
        matching = match_tools(desired, self._tools(), self._environment)
        if self._account.library.look_for(_unlisted_pins(matching)):
            matching = match_tools(desired, self._tools(), self._environment)
        secrets = self._secrets() if desired.secrets or any(map(_may_name_secret, desired.tools)) else frozenset()
        everyone = everyone or matching.concerns_other_agents
        if cache_in and everyone and _only_edits(matching):
            rows, agents = self._outlined_agents(matching, secrets, cache_in)
        else:
            rows, agents = self._agents(desired.agents, everyone=everyone)
        if dangling := set(_dangling_references(matching, rows, agents)):
            self._account.library.look_for(sorted(dangling))
            self._clock.sleep(_SECOND_LISTING_AFTER)
            matching = match_tools(desired, self._tools(), self._environment)
            # The new listing may call for more of an agent than its outline.
            if any(map(_is_outline, agents.values())) or (not everyone and matching.concerns_other_agents):
                rows, agents = self._agents(desired.agents, everyone=True)
        tools = tuple(matching.library.tools)
        repeated = self._client.secrets.repeated() if self._client.secrets else frozenset()
        agents = self._with_dependents(agents, matching)
        return matching, Observed(
            tools, secrets, rows, agents, self._client.tools.cannot_delete, self._account.skew.lead, repeated
        )

    def _with_dependents(self, agents: dict[str, RemoteAgent], matching: Matching) -> dict[str, RemoteAgent]:
        """Add each use of a tool that may be deleted which the platform knows of, and the agents do not show."""
        doomed = [action.remote for action in matching.deletes(matching.matches) if action.remote]
        doomed += [tool for match in matching.matches if match.others for tool in match.candidates]
        doomed += [tool for match in matching.matches for tool in match.former]
        tools = list({tool.id: tool for tool in doomed}.values())
        if not (tools and self._client.tools.lists_dependents):
            return agents
        found = self._workers.map("Reading uses", self._client.tools.dependents, tools)
        shown = {(key, each.target) for key, agent in agents.items() for each in all_references(agent)}
        result = dict(agents)
        for tool, dependents in zip(tools, found, strict=True):
            for each in dependents:
                agent = result.get(each.agent_id) or RemoteAgent(AgentRow(each.agent_id, each.agent_name))
                reference = Reference(tool.id, each.place)
                explained = (each.agent_id, tool.id) in shown and each.branch_id in ("", agent.branch_id)
                if not explained and reference not in agent.elsewhere:
                    result[each.agent_id] = replace(agent, elsewhere=(*agent.elsewhere, reference))
        return result

    def _tools(self) -> tuple[RemoteTool, ...]:
        """List the tools, and refuse a key of another account. A tool may name its own, which saves a request."""
        environment, tools = self._environment, self._account.library.read().tools
        if environment.account_id and not environment.sandbox:
            found = next((tool.account_id for tool in tools if tool.account_id), None) or self._client.account_id()
            if found != environment.account_id:
                noun = environment.platform.account_setting.removesuffix("Id")
                raise SetupError(
                    f"the key in {environment.api_key_variable} belongs to {noun} {found}, but environment "
                    f"'{environment.name}' is for {environment.account_id}; use that {noun}'s key"
                )
        return self._shown(tools)

    def _shown(self, tools: Sequence[RemoteTool]) -> tuple[RemoteTool, ...]:
        """Return the tools with types that know the project's plain headers and values."""
        plain = self._environment.harmless
        return tuple(replace(tool, tool_type=tool.tool_type.showing(plain)) if any(plain) else tool for tool in tools)

    def _secrets(self) -> frozenset[str]:
        return self._client.secrets.list() if self._client.secrets else frozenset()

    def _agents(
        self, declared: Sequence[Agent], *, everyone: bool
    ) -> tuple[tuple[AgentRow, ...], dict[str, RemoteAgent]]:
        if not (self._client.agents and (everyone or declared)):
            return (), {}
        rows = self._client.agents.list(archived_too=everyone)
        wanted = rows if everyone else _declared_rows(declared, rows)
        own = {row.id for row in _declared_rows(declared, rows)}

        def recall_or_read(row: AgentRow) -> RemoteAgent:
            # Without a revision in the listing no change would show, which only an undeclared agent can afford.
            may_recall = row.active_revision_id or (row.id not in own and self._account.platform.writes_agents)
            known = self._known.recall(row, every_branch=everyone) if may_recall else None
            self.seen.agents[row.id] = agent = known or self._agent(row, every_branch=everyone)
            if everyone:
                self.seen.with_every_branch.add(row.id)
            else:
                self.seen.with_every_branch.discard(row.id)
            return agent

        agents = self._workers.map("Reading agents", recall_or_read, wanted)
        return tuple(rows), {agent.row.id: agent for agent in agents}

    def _outlined_agents(
        self, matching: Matching, secrets: frozenset[str], workspace: Workspace
    ) -> tuple[tuple[AgentRow, ...], dict[str, RemoteAgent]]:
        """Read every agent, with cached revisions for those that the plan leaves alone."""
        # Imported here, so that an idle run does not pay for it.
        from controller.reconcile.revisions import RevisionCache

        reader, desired = self._client.agents, matching.desired
        if not reader:
            return (), {}
        rows = tuple(reader.list(archived_too=True))
        prompts = (prompt.text for agent in desired.agents for prompt in agent.prompts.values())
        cache = RevisionCache(workspace, self._account.seal, [*secrets, *prompts])
        prompted = {row.id for row in _declared_rows([agent for agent in desired.agents if agent.prompts], rows)}
        moving = {row.id for row in _declared_rows([agent for agent in desired.agents if agent.replace_inline], rows)}

        def read(row: AgentRow) -> RemoteAgent:
            agent = reader.read_recalling(row, partial(cache.head, needs_prompts=row.id in prompted))
            if row.id in moving and agent.head and agent.head.is_outline and agent.head.inline_tools:
                return self._agent(row, every_branch=True)
            return self._shown_agent(agent)

        agents = {agent.row.id: agent for agent in self._workers.map("Reading agents", read, rows)}
        cache.save()
        actions = AgentPlanner(matching.matches, matching.library, agents, desired.externals).actions(
            desired.agents, rows
        )
        changing = [action.agent.row for action in actions if action.agent and _is_outline(action.agent)]
        whole = self._workers.map("Reading agents", partial(self._agent, every_branch=True), changing)
        return rows, agents | {agent.row.id: agent for agent in whole}

    def _agent(self, row: AgentRow, *, every_branch: bool) -> RemoteAgent:
        assert self._client.agents
        return self._shown_agent(self._client.agents.read(row, every_branch=every_branch))

    def _shown_agent(self, agent: RemoteAgent) -> RemoteAgent:
        if not (agent.head and any(self._environment.harmless)):
            return agent
        replaceable = {name: self._shown(tools) for name, tools in agent.head.replaceable.items()}
        head = replace(agent.head, inline_tools=self._shown(agent.head.inline_tools), replaceable=replaceable)
        return replace(agent, head=head)


def _only_edits(matching: Matching) -> bool:
    """Tell whether no tool is deleted, renamed or told from a twin, each of which is judged by agents' prompts too."""
    return not any(matching.deletes(matching.matches)) and not any(
        match.others or match.former or match.replaces or (match.winner and match.winner.name != match.tool.name)
        for match in matching.matches
    )


def _is_outline(agent: RemoteAgent) -> bool:
    return bool(agent.head and agent.head.is_outline)


def _declared_rows(agents: Sequence[Agent], rows: Sequence[AgentRow]) -> list[AgentRow]:
    return list(dict.fromkeys(found[0] for found in candidate_rows(agents, rows) if len(found) == 1))


def _being_published(desired: Desired, observed: Observed) -> list[AgentRow]:
    rows = _declared_rows(desired.agents, observed.agent_rows)
    return [row for row in rows if is_being_published(observed.agents[row.id])]


def _is_unsettled(now: RemoteAgent, before: RemoteAgent) -> bool:
    """Tell whether a publish may still land. Its draft can close some seconds before the head moves."""
    return is_being_published(now) or (now.draft is None and now.head == before.head)


def _may_name_secret(tool: Tool) -> bool:
    pairs = ((f"{name}.", f"{entry}.") for name in tool.tool_type.secret_fields for entry in tool.ignore)
    ignores_one = any(name.startswith(entry) or entry.startswith(name) for name, entry in pairs)
    return ignores_one or bool(tool.tool_type.secrets(tool.definition))


def _unlisted_pins(matching: Matching) -> list[str]:
    pins = [*(tool.id for tool in matching.desired.tools), *(each.id for each in matching.desired.externals)]
    return [pin for pin in pins if pin and not matching.library.with_id(pin)]


def _dangling_references(matching: Matching, rows: Sequence[AgentRow], agents: dict[str, RemoteAgent]) -> Iterator[str]:
    declared = matching.desired.agents
    for agent, found in zip(declared, candidate_rows(declared, rows), strict=True):
        head = agents[found[0].id].head if len(found) == 1 else None
        references = (each for name in agent.lists for each in head.lists.get(name, ())) if head else ()
        yield from (
            each for each in references if not (matching.library.resolve(each) or selects(agent.keep, exact=each))
        )


def read_history(
    lineage: Lineage | None, plan: Plan, environment: Environment, variables: Mapping[str, str], stop: threading.Event
) -> History | None:
    """Return the past versions of what differs, going back no further than needed. None if no commit has any."""
    if lineage is None:
        return None
    search = _Search(plan)
    history = search_history(lineage, search, environment, variables, plan.observed.clock_lead, stop)
    references = {key: frozenset(names) for key, names in search.references.items()}
    prompts = {key: frozenset(texts) for key, texts in search.prompts.items()}
    if history and new_hosts(plan, environment.platform.secret_forms):
        hosts = _HostSearch(environment.platform.secret_forms)
        if every := search_history(lineage, hosts, environment, variables, plan.observed.clock_lead, stop):
            history = replace(every, sends=hosts.sends(every.oldest))
    return history and replace(history, tools=search.tools, references=references, prompts=prompts)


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


class _Search:
    def __init__(self, plan: Plan) -> None:
        self._library = Library(plan.observed.tools)
        self.tools: dict[str, list[PastTool]] = defaultdict(list)
        self.references: dict[str, set[str]] = defaultdict(set)
        self.prompts: dict[str, set[tuple[str, str]]] = defaultdict(set)
        self.unexplained = {
            action.key: action
            for action in plan.actions
            if (action.remote and not action.duplicate) or (action.agent and not self._explains_agent(action))
        }
        self.wanted = {identity for action in self.unexplained.values() for identity in _identities(action)}
        self._newer: dict[str, list[Tool]] = {}

    def consider(self, declared: Desired, replaced_at: datetime | None) -> None:
        tools = defaultdict(list)
        agents = defaultdict(list)
        for tool in declared.tools:
            tools[tool.id or tool.name].append(tool)
        for agent in declared.agents:
            agents[agent.id or agent.label].append(agent)
        for key, action in list(self.unexplained.items()):
            if action.remote:
                versions = [tool for identity in _identities(action) for tool in tools.get(identity, ())]
                fresh = [PastTool(tool, replaced_at) for tool in versions if tool not in self._newer.get(key, ())]
                self._newer[key] = versions
                self.tools[key] += fresh
                explained = any(was_deployed(action, past) for past in fresh)
            else:
                for agent in (each for identity in _identities(action) for each in agents[identity]):
                    self.references[key].update(*agent.lists.values())
                    self.prompts[key].update((path, prompt.text) for path, prompt in agent.prompts.items())
                explained = self._explains_agent(action)
            if explained:
                del self.unexplained[key]

    def _explains_agent(self, action: Action) -> bool:
        prompts = self.prompts[action.key]
        return not (
            undeclared_detaches(action, self.references[action.key], self._library)
            or undeclared_prompts(action, prompts)
            or undeclared_draft_prompts(action, prompts)
        )


def _identities(action: Action) -> set[str]:
    if action.remote:
        return {action.remote.name, action.remote.id, action.remote.record_id} - {""}
    return {action.name, action.remote_id or action.name}
