"""Atoms: tools with ids, agents that are published through drafts, and a vault."""

from typing import ClassVar

from controller.sandbox.atoms.platform import AtomsPlatform
from controller.sandbox.atoms.readings import Readings
from controller.sandbox.atoms.versioning import finish_due_scans
from controller.tool_types.api_call import API_CALL
from tests.simulation.adapter import SETTING_LANDMARKS, Adapter, Stored
from tests.simulation.atoms.account import (
    LAYOUT,
    agent_named,
    definition,
    differ,
    essence,
    holders,
    lists_of,
    name_of,
    offer,
    prompts_of,
    reworded,
    settings_of,
)
from tests.simulation.atoms.odds import ODDS
from tests.simulation.atoms.people import People, furnish
from tests.simulation.atoms.publishes import DraftLedger, PublishConduct
from tests.simulation.ledger import PERSON
from tests.simulation.repository import MAIN, Commit
from tests.simulation.routes import INLINE, Held, Route
from tests.simulation.settings import changed, unmet
from tests.simulation.sync import Gap, wrong_references

_HIDES = "inline-tool-hides-library-tool"


def _a_draft(simulation, run, action):
    branch = agent_named(simulation.platform, action.name).live_branch
    # A write of ours that crossed a teammate's publish holds the old head's content, and passes for a person's.
    old, new = branch.head.config, branch.working_config
    crossed = differ(old, new, [commit.prompts_of(action.name) for commit in run.commits])
    # To clear away a prompt that Git no longer declares would be to write it.
    released = reworded(old, new).keys() - run.commit.prompts_of(action.name).keys()
    unreadable = MAIN in reworded(old, new) and _hidden_prompts(simulation, run, action)
    # A leftover with settings is taken up only if it holds just those that are declared now.
    declared, drafted = run.commit.settings.get(action.name, {}), changed(settings_of(old), settings_of(new))
    outdated = drafted and (unmet(declared, settings_of(new)) or any(key.setting not in declared for key in drafted))
    theirs = any(edit.actor is PERSON for edit in simulation.ledger.edits_in(branch))
    return crossed or released or unreadable or outdated or theirs


def _an_unseen_user_of_the_tool(simulation, run, action):
    platform = simulation.platform
    return any(
        agent.hidden
        or platform.readings.references == "hidden"
        or (platform.readings.references == "hidden_in_draft" and agent.live_branch.draft)
        for agent in holders(platform, action.id)
    )


def _a_missing_secret(simulation, run, action):
    return "auth" in run.commit.definition(action.name) and not simulation.platform.secret_names


def _an_inline_tool(simulation, run, action):
    agents = simulation.platform.agents.values()
    return any(
        each["name"] in run.commit.tools for agent in agents for each in agent.live_branch.head.config.inline_tools
    )


def _hidden_references(simulation, run, action):
    return simulation.platform.readings.references == "hidden"


def _hidden_prompts(simulation, run, action):
    return not simulation.adapter.shows_prompts()


def _a_field_that_cannot_be_cleared(simulation, run, action):
    readings, stored = simulation.platform.readings, simulation.platform.tools[action.id]["definition"]
    wanted = run.commit.definition(action.name)
    header = readings.patch == "deep" and stored.get("headers") and "headers" not in wanted
    body = readings.empty_body == "refused" and stored.get("requestBody") and "requestBody" not in wanted
    return header or (body and readings.patch != "replace")


class AtomsAdapter(Adapter):
    name = "atoms"
    odds = ODDS
    layout = LAYOUT
    landmarks = (
        "writes: create",
        "writes: publish",
        "reached: a prompt published",
        *SETTING_LANDMARKS,
    )
    ledger_type = DraftLedger
    conduct_type = PublishConduct
    kinds: ClassVar = {
        "list": "GET /tool",
        "create": "POST /tool",
        "update": "PATCH /tool/.*",
        "delete": "DELETE /tool/.*",
        "secret": "POST /secret",
        "agents": "GET /agent",
        "create agent": "POST /agent",
        "share agent": "PATCH /agent/[^/]+",
        "branches": "GET .*/branches",
        "branch": "GET .*/branches/[^/]+",
        "revision": "GET .*/revisions/.*",
        "read draft": "GET .*/draft",
        "diff": "GET .*/diff",
        "write draft": "PUT .*/draft",
        "discard": "DELETE .*/draft",
        "publish": "POST .*/publish",
    }
    writes = (
        "create",
        "update",
        "delete",
        "secret",
        "create agent",
        "share agent",
        "write draft",
        "discard",
        "publish",
    )
    causes: ClassVar = {
        "unpublished edits": _a_draft,
        "this key cannot see": _an_unseen_user_of_the_tool,
        "neither declared nor in the vault": _a_missing_secret,
        "inline tool": _an_inline_tool,
        "does not show the toolRefs": _hidden_references,
        "not as intended in workflow_prompt": _hidden_prompts,
        "not as intended in prompt": _hidden_prompts,
        "400: singlePromptConfig.prompt": _hidden_prompts,
        "does not hold what was sent": _a_field_that_cannot_be_cleared,
    }
    essence = staticmethod(essence)
    offer = staticmethod(offer)

    def __init__(self, simulation, readings, background_seconds):
        super().__init__(simulation)
        self.platform = AtomsPlatform(Readings(**readings), clock=lambda: simulation.now)
        self.platform.scan_seconds, self.platform.tool_page_size = background_seconds, 5
        furnish(self.platform.console)
        self.people = People(self.platform, lambda: simulation.ledger.record(PERSON))

    def first_commit(self):
        return Commit(API_CALL, definition, LAYOUT, agents={"Support": {MAIN: ["orders_get"]}}, keepers={"Support"})

    def tools(self):
        tools = self.platform.tools.items()
        return {
            key: Stored(key, name_of(tool), essence(tool["definition"]), tool, offer(tool["definition"]))
            for key, tool in tools
        }

    def holders(self, tool_id):
        return [agent.name for agent in holders(self.platform, tool_id)]

    def targets(self, kind, request):
        return [request.path.rpartition("/")[2]] if kind in ("update", "delete") else []

    def answer(self, run, kind, request):
        simulation, conduct, agent = self.simulation, run.conduct, self._agent_in(request)
        if request.method == "GET":
            response = simulation.sandbox.handle(request)
            if response.status in (200, 404):
                conduct.note_read(kind, agent)
            return response
        branch, ledger = agent and agent.live_branch, simulation.ledger
        head, draft, edits = (branch.head, branch.draft, ledger.edits_in(branch)) if branch else (None, None, [])
        changes = self.platform.change_count
        response = simulation.sandbox.handle(request)
        if self.platform.change_count != changes:
            slipped_in = kind == "publish" and conduct.slipped_in(agent, edits)
            simulation.landed(run, kind, conduct.basis(), slipped_in=slipped_in)
            if kind == "write draft":
                conduct.judge_draft_write(agent, edits, ledger.edits_in(branch)[-1])
            elif kind == "discard":
                conduct.judge_discard(agent, edits)
            elif kind == "publish":
                conduct.judge_publish(agent, head, draft, edits)
        conduct.note_write()
        return response

    def calm(self):
        self.platform.scan_failure, self.platform.freeze = None, False
        self.platform.scan_seconds = min(self.platform.scan_seconds, 1)

    def catch_up(self):
        finish_due_scans(self.platform)

    def point_people_at(self, kind, request):
        agent = self._agent_in(request)
        if agent and not agent.archived:
            self.people.this_agent = agent.name
        if kind in ("update", "delete"):
            (self.people.this_tool,) = self.targets(kind, request)
        elif kind == "write draft":
            held = agent.live_branch.head.config.references()
            moved = (each for each in self.platform.tools if (each.encode() in request.body) != (each in held))
            self.people.this_tool = next(moved, None)

    def list_lag(self, actor):
        return self.platform.list_lag if self.platform.readings.tool_list == "lagging" and actor is not PERSON else 0

    def gaps(self, run):
        platform, commit = self.platform, run.commit
        if commit.secret and commit.secret not in platform.secret_names:
            yield Gap("secret", commit.secret)
        for agent, lists in commit.agents.items():
            if not (found := agent_named(platform, agent)):
                continue
            config = _soon_live(found.live_branch)
            for list_name, wanted in lists.items():
                if wrong := wrong_references(self, commit, agent, lists_of(config)[list_name], wanted):
                    yield Gap("agent", agent, frozenset(wrong))
            for name in {each["name"] for each in config.inline_tools}.intersection(lists.get(MAIN, ())):
                if agent in commit.replacers or not run.waives(_HIDES, agent, name):
                    yield Gap("inline tool", agent, frozenset({name}))

    def routes(self):
        routes = []
        for agent in self.platform.agents.values():
            if not agent.archived:
                head, soon = agent.live_branch.head.config, _soon_live(agent.live_branch)
                routes += self._routes(agent, "head", head)
                routes += [] if soon is head else self._routes(agent, "soon", soon)
        return routes

    def agents(self):
        return {agent.id: agent.name for agent in self.platform.agents.values() if not agent.archived}

    def settings(self):
        agents = self.platform.agents.values()
        return [(agent.name, settings_of(_soon_live(agent.live_branch))) for agent in agents]

    def _routes(self, agent, revision, config):
        tools, lists = self.platform.tools, lists_of(config)
        inline = [Held(INLINE, None, offer(each)) for each in config.inline_tools]
        for name, text in prompts_of(config).items():
            if name != MAIN or config.playbooks is None:
                pairs = [(where, each) for where in {name, MAIN} for each in lists[where] if each in tools]
                held = [Held(where, each, offer(tools[each]["definition"])) for where, each in pairs]
                yield Route((agent.name, name), agent.id, (agent.id, revision), text, inline + held)

    def was_published_during(self, agent, run):
        publishes = self.simulation.ledger.publishes.get(agent, ())
        return any(tick > run.conduct.began_tick and actor is not run for tick, actor in publishes)

    def shows_use(self, agent):
        references, found = self.platform.readings.references, agent_named(self.platform, agent)
        shown = references == "resolved" or (references != "hidden" and not found.live_branch.draft)
        return shown and not found.hidden

    def shows_prompts(self):
        return self.platform.readings.prompt_read_back == "resolved"

    def is_invisible(self, commit, gap):
        """An agent that is to hold nothing looks just like one whose references are not shown."""
        hidden = self.platform.readings.references == "hidden" and gap.kind == "agent"
        single = hidden and agent_named(self.platform, gap.name).workflow_type == "single_prompt"
        return single and not any(commit.agents[gap.name].values())

    def cannot_be_read(self, error):
        return "only part of the tool list" in error and self.platform.readings.tool_list == "paged"

    def _agent_in(self, request):
        return self.platform.agents[request.path.split("/")[2]] if request.path.startswith("/agent/") else None


def _soon_live(branch):
    """A publish that is being scanned will land with nobody's help, so it is as good as live."""
    landing = branch.draft and branch.draft.scan_state == "running" and not branch.draft.latest.scan.failure
    return branch.working_config if landing else branch.head.config
