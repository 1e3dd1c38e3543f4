"""Reads what a plan needs, and no more."""

from collections.abc import Sequence

from controller.model.config import Environment
from controller.model.definitions import secret_of
from controller.model.desired import Desired
from controller.model.errors import SetupError
from controller.model.observed import AgentRow, Observed, RemoteAgent, RemoteTool
from controller.planning.agents import candidate_rows, is_being_published
from controller.planning.library import Library
from controller.planning.planner import concerns_other_agents
from controller.reconcile.workers import Workers
from controller.targets.clock import Clock
from controller.targets.protocol import Reader
from controller.targets.settling import scan_polls

# Long enough for a listing that trails a write to catch up.
_SECOND_LISTING_AFTER = 3.0


def observe(reader: Reader, desired: Desired, environment: Environment, clock: Clock, workers: Workers) -> Observed:
    """Waits out a declared agent's publish: a plan against the head that it replaces would be stale on arrival."""
    observed = _read(reader, desired, environment, clock, workers)
    if not (scanning := _being_published(desired, observed)):
        return observed
    for _ in scan_polls(clock):
        agents = workers.map("Waiting for scans", lambda row: reader.read_agent(row, every_branch=False), scanning)
        if not (scanning := [agent.row for agent in agents if is_being_published(agent)]):
            observed = _read(reader, desired, environment, clock, workers)
            if not (scanning := _being_published(desired, observed)):
                break
    return observed


def _being_published(desired: Desired, observed: Observed) -> list[AgentRow]:
    rows = (found[0] for found in candidate_rows(desired.agents, observed.agent_rows) if len(found) == 1)
    return [row for row in rows if is_being_published(observed.agents[row.id])]


def _read(reader: Reader, desired: Desired, environment: Environment, clock: Clock, workers: Workers) -> Observed:
    tools = read_tools(reader, environment)
    names_secret = desired.secrets or any(secret_of(tool.definition) or "auth" in tool.ignore for tool in desired.tools)
    secrets = reader.list_secrets() if names_secret else frozenset()

    library = Library(tools)
    everyone = concerns_other_agents(desired, library, environment)
    rows, agents = _read_agents(reader, desired, workers, everyone=everyone)
    if _has_dangling_reference(desired, rows, agents, library):
        clock.sleep(_SECOND_LISTING_AFTER)
        tools = read_tools(reader, environment)
        if not everyone and concerns_other_agents(desired, Library(tools), environment):
            rows, agents = _read_agents(reader, desired, workers, everyone=True)
    return Observed(tuple(tools), secrets, tuple(rows), agents, reader.cannot_delete())


def observe_everything(reader: Reader, environment: Environment, workers: Workers) -> Observed:
    tools = read_tools(reader, environment)
    rows, agents = _read_agents(reader, Desired(), workers, everyone=True)
    return Observed(tuple(tools), reader.list_secrets(), tuple(rows), agents, reader.cannot_delete())


def read_tools(reader: Reader, environment: Environment) -> Sequence[RemoteTool]:
    """Also refuses a key of another account. Each tool names its own, so that seldom costs a request."""
    tools = reader.list_tools()
    if environment.account_id and not environment.sandbox:
        found = next((tool.account_id for tool in tools if tool.account_id), None) or reader.account_id()
        if found != environment.account_id:
            raise SetupError(
                f"the key in {environment.api_key_variable} belongs to organization {found}, but environment "
                f"'{environment.name}' is for {environment.account_id}; use that organization's key"
            )
    return tools


def _read_agents(
    reader: Reader, desired: Desired, workers: Workers, *, everyone: bool
) -> tuple[Sequence[AgentRow], dict[str, RemoteAgent]]:
    rows = reader.list_agents(archived_too=everyone) if everyone or desired.agents else []
    declared = {found[0].id: found[0] for found in candidate_rows(desired.agents, rows) if len(found) == 1}
    wanted = rows if everyone else list(declared.values())
    agents = workers.map("Reading agents", lambda row: reader.read_agent(row, every_branch=everyone), wanted)
    return rows, {agent.row.id: agent for agent in agents}


def _has_dangling_reference(
    desired: Desired, rows: Sequence[AgentRow], agents: dict[str, RemoteAgent], library: Library
) -> bool:
    for agent, found in zip(desired.agents, candidate_rows(desired.agents, rows), strict=True):
        head = agents[found[0].id].head if len(found) == 1 else None
        references = (each for name in agent.lists for each in head.lists.get(name, ())) if head else ()
        if any(not library.resolve(reference) and reference not in agent.keep for reference in references):
            return True
    return False
