"""Reads from the platform what a plan needs, and no more."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from controller.http.pacing import Clock, scan_polls
from controller.model.desired import TEST_REFS, Desired, StoredName, Tool
from controller.model.environment import Environment
from controller.model.errors import Rejected, SetupError
from controller.model.links import links_in
from controller.model.observed import AgentRow, Observed, Reference, RemoteAgent, RemoteTool
from controller.model.patterns import selects
from controller.model.plan import Write
from controller.planning.agents import Roster
from controller.planning.library import all_references
from controller.planning.matching import Matching, match_tools
from controller.planning.routes import could_break
from controller.planning.testing import tests_of
from controller.reconcile.account import Account
from controller.reconcile.workers import Workers

# Long enough for a listing that trails a write to catch up.
_SECOND_LISTING_AFTER = 3.0
_FEW_AGENTS = 20
# The listed agents, which of them are declared, and those that were read, by id.
_Agents = tuple[tuple[AgentRow, ...], Roster, dict[str, RemoteAgent]]


@dataclass(eq=False, repr=False)
class AgentMemory:
    """Agents that were read before, by id. Each is taken for unchanged while it is listed as it was then."""

    agents: dict[str, RemoteAgent] = field(default_factory=dict)
    with_every_branch: set[str] = field(default_factory=set)
    was_used: bool = False

    def recall(self, row: AgentRow, *, every_branch: bool, if_marked: bool) -> RemoteAgent | None:
        agent = self.agents.get(row.id)
        if not agent or agent.row != row or (every_branch and row.id not in self.with_every_branch):
            return None
        if if_marked and not (row.change_mark and agent.follows_mark):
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

    def observe(self, desired: Desired) -> tuple[Matching, Observed]:
        """Wait out a declared agent's publish, since a plan against the head that it replaces would be stale."""
        matching, observed, scanning = self._read(desired)
        if not scanning:
            return matching, observed
        for _ in scan_polls(self._clock):
            agents = self._workers.map("Waiting for scans", partial(self._agent, every_branch=False), scanning)
            if not (scanning := [agent.row for agent in agents if _is_unsettled(agent, observed.agents[agent.row.id])]):
                matching, observed, scanning = self._read(desired)
                if not scanning:
                    return matching, observed
        # A draft that was discarded leaves nothing to wait for, but that shows only once the time is up.
        return self._read(desired)[:2]

    def survey(self, desired: Desired) -> tuple[Matching, Observed]:
        """Read what a plan needs and every agent besides, as they are now."""
        return self._read(desired, everyone=True)[:2]

    def everything(self, *, settings: bool = False) -> Observed:
        """With `settings`, it also reads every agent's settings, and every kind that those can link to."""
        tools = self._tools()
        rows, _, agents = self._agents(Desired(), everyone=True, settings=settings)
        return self._observed(
            tools, self._other_kinds(self._account.listings if settings else ["secret"]), rows, agents
        )

    def _read(self, desired: Desired, *, everyone: bool = False) -> tuple[Matching, Observed, list[AgentRow]]:
        """The rows are those of the declared agents that are being published."""
        listing = self._account.listings["tool"]
        matching = match_tools(desired, self._tools(), self._environment)
        if listing.look_for(_unlisted_pins(matching)):
            matching = match_tools(desired, self._tools(), self._environment)
        others = self._other_kinds(_kinds_needed(desired), _items_needed(desired))
        vault = others.get("secret", ())
        rows, roster, agents = self._concerned_agents(matching, vault, everyone=everyone)
        if dangling := set(_dangling_references(matching, roster, agents)):
            listing.look_for(sorted(dangling))
            self._clock.sleep(_SECOND_LISTING_AFTER)
            first, matching = matching, match_tools(desired, self._tools(), self._environment)
            if (first.updates, first.takes_a_tool_away) != (matching.updates, matching.takes_a_tool_away):
                rows, roster, agents = self._concerned_agents(matching, vault, everyone=everyone)
        observed = self._observed(matching.library.tools, others, rows, self._with_dependents(agents, matching))
        return matching, observed, [row for row in roster.rows if agents[row.id].is_publishing]

    def _concerned_agents(self, matching: Matching, vault: Sequence[RemoteTool], *, everyone: bool) -> _Agents:
        """Read the declared agents, and the others that the plan reaches.

        A platform's own list of a tool's users may be incomplete, so it serves only where no route can break.
        """
        desired, updates = matching.desired, matching.updates
        is_listed = self._client.stores["tool"].lists_dependents
        everyone = everyone or matching.takes_a_tool_away or any(not is_listed or could_break(each) for each in updates)
        rows, roster, agents = self._agents(desired, everyone=everyone, users_of=updates)
        if not everyone and self._needs_every_agent(desired, roster, vault, len(rows) - len(agents)):
            return self._agents(desired, everyone=True)
        return rows, roster, agents

    def _users(self, updates: Sequence[Write], rows: Sequence[AgentRow]) -> Sequence[AgentRow]:
        """Return those of the agents that may use one of the tools."""
        if len(rows) <= max(_FEW_AGENTS, len(updates)):
            return rows
        tools = [each.remote for each in updates if each.remote]
        try:
            found = self._workers.map("Reading uses", self._client.stores["tool"].dependents, tools)
        except Rejected:
            return rows
        ids = {each.agent_id for dependents in found for each in dependents}
        return [row for row in rows if row.id in ids]

    def _needs_every_agent(self, desired: Desired, roster: Roster, vault: Sequence[RemoteTool], unread: int) -> bool:
        """Tell whether an agent is to be created, which may exist already, or any may still use an old secret."""
        environment = self._environment
        if roster.missing and environment.create_agents:
            return True
        stored = {secret.name for secret in vault}
        current = {name for secret in desired.secrets for name in secret.stored_names.values()}
        families = {secret.name: secret for secret in desired.secrets if secret.version}
        old = {StoredName.parse(name, environment.platform.secret_forms).name for name in stored - current}
        rotated = [families[name] for name in old & families.keys()]
        is_rotating = any(each.stored_name + suffix not in stored for each in rotated for suffix in each.needed)
        # An old version is never deleted, so in a large account it must not cost every later plan.
        is_worth_it = is_rotating or 0 < unread <= _FEW_AGENTS
        return bool(rotated and is_worth_it and environment.platform.kinds["secret"].id_key)

    def _other_kinds(
        self, kinds: Collection[str], needed: Collection[str] | None = None
    ) -> dict[str, tuple[RemoteTool, ...]]:
        """Where a list is brief, only the items that are `needed` by name or id are read whole, or else all."""
        found = {}
        for kind, listing in self._account.listings.items():
            if kind in kinds and kind != "tool":
                items = {item.id: item for item in listing.read().tools}
                brief = [each for each in items.values() if each.is_brief]
                brief = [each for each in brief if needed is None or each.id in needed or each.name in needed]
                wholes = self._workers.map(f"Reading {kind}s", listing.whole, brief)
                read = items | {each.id: whole for each, whole in zip(brief, wholes, strict=True)}
                found[kind] = self._shown(list(filter(None, read.values())))
        return found

    def _observed(
        self,
        tools: Sequence[RemoteTool],
        others: dict[str, tuple[RemoteTool, ...]],
        rows: tuple[AgentRow, ...],
        agents: dict[str, RemoteAgent],
    ) -> Observed:
        cannot_delete, lead = self._client.stores["tool"].cannot_delete, self._account.connection.skew.lead
        return Observed({"tool": tuple(tools), **others}, rows, agents, cannot_delete, lead)

    def _with_dependents(self, agents: dict[str, RemoteAgent], matching: Matching) -> dict[str, RemoteAgent]:
        """Add each use of a tool that may be deleted which the platform knows of, and the agents do not show."""
        doomed = [action.remote for action in matching.deletes(matching.matches)]
        doomed += [tool for match in matching.matches if match.others for tool in match.candidates]
        doomed += [tool for match in matching.matches for tool in match.former]
        tools = list({tool.id: tool for tool in doomed}.values())
        if not (tools and self._client.stores["tool"].lists_dependents):
            return agents
        found = self._workers.map("Reading uses", self._client.stores["tool"].dependents, tools)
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
        environment, tools = self._environment, self._account.listings["tool"].read().tools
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

    def _agents(
        self, desired: Desired, *, everyone: bool, settings: bool = False, users_of: Sequence[Write] = ()
    ) -> _Agents:
        reader, is_needed = self._client.agents, everyone or desired.agents or desired.items or users_of
        rows = tuple(reader.list(archived_too=everyone)) if reader and is_needed else ()
        roster = Roster(desired.agents, rows)
        wanted = list(rows) if everyone else roster.rows
        if users_of and not everyone:
            wanted += self._users(users_of, [row for row in rows if row.id not in roster.manifests])
        with_block = {agent_id for agent_id, manifest in roster.manifests.items() if manifest.settings}

        def recall_or_read(row: AgentRow) -> RemoteAgent:
            # Only an undeclared agent can afford a change that does not show in the listing.
            is_undeclared = row.id not in roster.manifests and self._account.platform.writes_agents
            known = self._known.recall(row, every_branch=everyone, if_marked=not is_undeclared)
            self.seen.agents[row.id] = agent = known or self._agent(
                row, every_branch=everyone, settings=settings or row.id in with_block
            )
            if everyone:
                self.seen.with_every_branch.add(row.id)
            else:
                self.seen.with_every_branch.discard(row.id)
            return agent

        agents = self._workers.map("Reading agents", recall_or_read, wanted)
        return rows, roster, {agent.row.id: agent for agent in agents}

    def _agent(self, row: AgentRow, *, every_branch: bool, settings: bool = False) -> RemoteAgent:
        assert self._client.agents
        agent = self._client.agents.read(row, every_branch=every_branch, settings=settings)
        if not (agent.head and any(self._environment.harmless)):
            return agent
        replaceable = {name: self._shown(tools) for name, tools in agent.head.replaceable.items()}
        return replace(
            agent, head=replace(agent.head, built_in=self._shown(agent.head.built_in), replaceable=replaceable)
        )


def _is_unsettled(now: RemoteAgent, before: RemoteAgent) -> bool:
    """Tell whether a publish may still land. Its draft can close some seconds before the head moves."""
    return now.is_publishing or (now.draft is None and _revision(now) == _revision(before))


def _revision(agent: RemoteAgent) -> str | None:
    return agent.head.revision_id if agent.head else None


def _kinds_needed(desired: Desired) -> set[str]:
    """Return the kinds that the manifests declare or link to."""
    kinds = {item.kind for item in desired.items}
    bodies = [*(item.definition for item in desired.items), *(agent.settings for agent in desired.agents)]
    kinds |= {link.kind for link in links_in(bodies)}
    kinds |= {"test" for agent in desired.agents if TEST_REFS in agent.settings}
    return kinds | {"secret"} if desired.secrets or any(map(_may_name_secret, desired.tools)) else kinds


def _items_needed(desired: Desired) -> set[str]:
    """Return the names and ids of the items that are declared, or that an agent lists as its tests."""
    declared = {each for item in desired.items for each in (item.name, item.id, *item.renamed_from) if each}
    return declared.union(*map(tests_of, desired.agents))


def _may_name_secret(tool: Tool) -> bool:
    pairs = ((f"{name}.", f"{entry}.") for name in tool.tool_type.secret_fields for entry in tool.ignore)
    ignores_one = any(name.startswith(entry) or entry.startswith(name) for name, entry in pairs)
    return ignores_one or bool(tool.tool_type.secrets(tool.definition))


def _unlisted_pins(matching: Matching) -> list[str]:
    pins = [*(tool.id for tool in matching.desired.tools), *(each.id for each in matching.desired.externals)]
    return [pin for pin in pins if pin and not matching.library.with_id(pin)]


def _dangling_references(matching: Matching, roster: Roster, agents: dict[str, RemoteAgent]) -> Iterator[str]:
    for agent_id, manifest in roster.manifests.items():
        if head := agents[agent_id].head:
            for reference in (each for name in manifest.tool_refs for each in head.tool_refs.get(name, ())):
                if not (matching.library.resolve(reference) or selects(manifest.keep, exact=reference)):
                    yield reference
