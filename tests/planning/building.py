"""Short ways to write the planner's input, and to read its output."""

from datetime import UTC, datetime

from controller.model.desired import MAIN_LIST, Agent, Desired, Tool
from controller.model.environment import Environment, Policy
from controller.model.observed import AgentRow, Head, Observed, RemoteAgent, RemoteTool
from controller.model.values import dotted
from controller.planning.matching import match_tools
from controller.planning.planner import plan
from controller.platforms import platform_named
from controller.platforms.atoms import Atoms


def definition(name, **fields):
    request = {"method": "GET", "url": "https://api.example.com/x"}
    return {"type": "api_call", "name": name, "description": "Does it.", **request, **fields}


def tool(name="a", *, id=None, renamed_from=(), ignore=(), extra=None, **fields):
    given = definition(name, **fields)
    paths = {(key,): value for key, value in (extra or {}).items()}
    return Tool(Atoms.type_of(given), given, id, renamed_from, ignore, paths)


def remote(name="a", id=None, *, year=2020, **fields):
    id = id or f"id_{name}"
    given = definition(name, **fields)
    return RemoteTool(Atoms.type_of(given), id, given, f"record_{id}", created_at=datetime(year, 1, 1, tzinfo=UTC))


def agent(*tools, name="Support", lists=None, **fields):
    return Agent(name, lists or {MAIN_LIST: tools}, **fields)


def live(*references, name="Support", id=None, lists=None, fixed=(), draft=None, elsewhere=(), **row):
    head = Head("revision", {MAIN_LIST: references, **(lists or {})}, fixed)
    return RemoteAgent(AgentRow(id or f"id_{name}", name, **row), head, draft, elsewhere)


def planned(declared, found=(), *, vault=(), allow_deletes=None, cannot_delete=None, skipped=(), **settings):
    """Each side is one list, of any kinds."""
    desired = Desired(
        tuple(each for each in declared if isinstance(each, Tool)),
        tuple(each for each in declared if isinstance(each, Agent)),
        tuple(each for each in declared if not isinstance(each, Tool | Agent)),
        skipped,
    )
    agents = {each.row.id: each for each in found if isinstance(each, RemoteAgent)}
    tools = tuple(each for each in found if isinstance(each, RemoteTool))
    secrets = tuple(Atoms.item("secret", name, {"name": name}) for name in vault)
    observed = Observed(
        {"tool": tools, "secret": secrets}, tuple(each.row for each in agents.values()), agents, cannot_delete
    )
    environment = Environment(platform_named("atoms"), **settings)
    return plan(match_tools(desired, tools, environment), observed, Policy(environment, allow_deletes))


def steps(result):
    return [
        f"{'blocked ' if action.status == 'blocked' else ''}{action.verb} {action.remote_id or action.name}"
        for action in result.actions
    ]


def changes(result):
    return [(dotted(each.path), each.before, each.after) for action in result.actions for each in action.changes]
