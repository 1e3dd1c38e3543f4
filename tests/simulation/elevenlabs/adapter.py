"""ElevenLabs: tools with ids, agents whose every write goes live at once, and a store of secrets."""

from copy import deepcopy
from typing import ClassVar

from controller.platforms.elevenlabs.tool_types import WEBHOOK
from controller.sandbox.elevenlabs.platform import ElevenLabsPlatform
from controller.sandbox.elevenlabs.readings import Readings
from controller.sandbox.elevenlabs.workspace import KEY_USER
from tests.simulation import verdicts
from tests.simulation.adapter import SETTING_LANDMARKS, Adapter, Stored
from tests.simulation.elevenlabs.account import (
    AGENTS,
    LAYOUT,
    agent_named,
    definition,
    essence,
    live_branches,
    offer,
    shows_draft,
)
from tests.simulation.elevenlabs.odds import ODDS
from tests.simulation.elevenlabs.people import People, furnish
from tests.simulation.elevenlabs.versions import VersionConduct, VersionLedger
from tests.simulation.ledger import PERSON
from tests.simulation.repository import MAIN, Commit
from tests.simulation.routes import Held, Route
from tests.simulation.settings import NEW_AGENT, VARIABLES, unmet
from tests.simulation.sync import Gap, wrong_references
from tests.simulation.verdicts import Violation

_TOOLS, _AGENT = "/v1/convai/tools", "/v1/convai/agents/[^/]+"


def _a_draft(simulation, run, action):
    platform = simulation.platform
    live = live_branches(agent_named(platform, action.name))
    return any(shows_draft(platform, branch, KEY_USER) or branch.procedure_drafts for branch in live)


def _a_split(simulation, run, action):
    return len(live_branches(agent_named(simulation.platform, action.name))) > 1


def _an_unseen_user_of_the_tool(simulation, run, action):
    return bool(simulation.platform.uses(action.id))


def _copies_of_its_secret(simulation, run, action):
    header = run.commit.definition(action.name)["api_schema"]["request_headers"]["X-Key"]
    return list(simulation.platform.secrets.values()).count(header["secret"])


def _a_missing_secret(simulation, run, action):
    return _copies_of_its_secret(simulation, run, action) == 0


def _a_repeated_secret(simulation, run, action):
    return _copies_of_its_secret(simulation, run, action) > 1


def _an_entry_that_cannot_be_removed(simulation, run, action):
    readings, declared = simulation.platform.readings, run.commit.settings[action.name]
    spare = unmet({VARIABLES: declared[VARIABLES]}, dict(simulation.adapter.settings())[action.name])
    return spare and (readings.user_maps, readings.null_entry) == ("merged", "refused")


class ElevenLabsAdapter(Adapter):
    name = "elevenlabs"
    odds = ODDS
    layout = LAYOUT
    landmarks = ("writes: create", "writes: write agent", "reached: a prompt published", *SETTING_LANDMARKS)
    invisible_window = verdicts.UNSHARED_TOOL
    unseen_use_window = verdicts.HIDDEN_AGENT
    needs_its_variables = True
    ledger_type = VersionLedger
    conduct_type = VersionConduct
    kinds: ClassVar = {
        "list": f"GET {_TOOLS}",
        "dependents": "GET .*/dependent-agents",
        "create": f"POST {_TOOLS}",
        "update": f"PATCH {_TOOLS}/.*",
        "delete": f"DELETE {_TOOLS}/.*",
        "secret": "POST .*/secrets",
        "agents": "GET /v1/convai/agents",
        "create agent": "POST /v1/convai/agents/create",
        "agent": f"GET {_AGENT}",
        "branches": f"GET {_AGENT}/branches",
        "procedures": "GET .*/procedures",
        "write agent": f"PATCH {_AGENT}",
    }
    writes = ("create", "update", "delete", "secret", "create agent", "write agent")
    causes: ClassVar = {
        "unpublished": _a_draft,
        "split": _a_split,
        "may still use it": _an_unseen_user_of_the_tool,
        "neither declared nor in": _a_missing_secret,
        "secrets are named": _a_repeated_secret,
        "should not be null": _an_entry_that_cannot_be_removed,
    }
    offer = staticmethod(offer)

    def __init__(self, simulation, readings, background_seconds):
        super().__init__(simulation)
        self.platform = ElevenLabsPlatform(Readings(**readings), clock=lambda: simulation.now)
        furnish(self.platform.console)
        simulation.now += self.platform.list_lag
        self.people = People(self.platform, lambda: simulation.ledger.record(PERSON))

    def first_commit(self):
        return Commit(WEBHOOK, definition, LAYOUT, agents={"Support": {MAIN: ["orders_get"]}}, keepers={"Support"})

    def tools(self):
        return {
            tool.id: Stored(tool.id, tool.config["name"], self.essence(tool.config), tool, offer(tool.config))
            for tool in self.platform.tools.values()
        }

    def essence(self, definition):
        return essence(definition, self.platform.secrets)

    def holders(self, tool_id):
        return [agent.id if agent.hidden else agent.name for agent, _ in self.platform.uses(tool_id)]

    def targets(self, kind, request):
        return [request.path.rpartition("/")[2]] if kind in ("update", "delete") else []

    def answer(self, run, kind, request):
        simulation, conduct, agent = self.simulation, run.conduct, self._agent_in(request)
        if request.method == "GET":
            response = simulation.sandbox.handle(request)
            if response.status == 200:
                conduct.note_read(kind, agent)
            return response
        branch = agent and next(each for each in agent.branches if request.query.get("branch_id") in (None, each.id))
        old, changes = deepcopy(branch), self.platform.change_count
        users = self.holders(*self.targets(kind, request)) if kind == "delete" else []
        response = simulation.sandbox.handle(request)
        if self.platform.change_count != changes:
            if users:
                raise Violation(verdicts.ONLY_DECLARED, f"a delete took a tool away from {users}")
            if agent and agent.id in self.agents():
                conduct.judge_agent_write(agent, old, branch)
            slipped_in = agent and conduct.slipped_in(agent, "version", "agent")
            simulation.landed(run, kind, conduct.basis(), slipped_in=slipped_in)
        conduct.note_write()
        return response

    def point_people_at(self, kind, request):
        agent = self._agent_in(request)
        if agent and agent.name in (*AGENTS, NEW_AGENT):
            self.people.this_agent = agent.name
        if kind in ("update", "delete"):
            (self.people.this_tool,) = self.targets(kind, request)
        elif kind == "write agent":
            held = live_branches(agent)[0].tool_ids
            moved = (each for each in self.platform.tools if (each.encode() in request.body) != (each in held))
            self.people.this_tool = next(moved, None)

    def list_lag(self, actor):
        return self.platform.list_lag if self.platform.readings.tool_list == "lagging" else 0

    def gaps(self, run):
        commit = run.commit
        if commit.secret and commit.secret not in self.platform.secrets.values():
            yield Gap("secret", commit.secret)
        for agent in self.platform.agents.values():
            wanted = commit.agents.get(agent.name, {}).get(MAIN)
            if wanted is None:
                continue
            for branch in live_branches(agent):
                if wrong := wrong_references(self, commit, agent.name, branch.tool_ids, wanted):
                    yield Gap("agent", agent.name, frozenset(wrong))

    def routes(self):
        agents = [agent for agent in self.platform.agents.values() if not agent.archived]
        return [route for agent in agents for branch in live_branches(agent) for route in self._routes(agent, branch)]

    def agents(self):
        return {agent.id: agent.name for agent in self.platform.agents.values() if not agent.archived}

    def settings(self):
        agents = self.platform.agents.values()
        return [(agent.name, LAYOUT.read(branch.body)) for agent in agents for branch in live_branches(agent)]

    def _routes(self, agent, branch):
        tools = self.platform.tools

        def held(where, tool_ids):
            return [Held(where, each, offer(tools[each].config)) for each in tool_ids if each in tools]

        own = held(MAIN, branch.tool_ids)
        yield Route((agent.name, MAIN), branch.id, branch.id, branch.prompt, own)
        for key, node in branch.body["workflow"]["nodes"].items():
            place = agent.name, key
            if node["type"] == "tool":
                yield Route(place, branch.id, branch.id, "", held(key, [each["tool_id"] for each in node["tools"]]))
            else:
                added = held(key, node["additional_tool_ids"])
                yield Route(place, branch.id, branch.id, node["additional_prompt"], own + added, branch.prompt)

    def shows_use(self, agent):
        return not agent_named(self.platform, agent).hidden

    def was_published_during(self, agent, run):
        versions = self.simulation.ledger.changes.get((agent, "version"), ())
        return any(tick > run.conduct.began_tick and actor is not run for tick, actor in versions)

    def is_invisible(self, commit, gap):
        unshared = gap.kind == "tool" and all(not tool.record.shared for tool in self.named(gap.name))
        return unshared and gap.name not in commit.tools and self.platform.readings.tool_list == "shared"

    def _agent_in(self, request):
        return self.platform.agents.get(request.path.split("/")[4]) if "/agents/" in request.path else None
