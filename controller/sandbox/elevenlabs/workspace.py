"""The state of one ElevenLabs workspace, and the changes that both the API and the console make to it."""

import json
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from controller.sandbox.elevenlabs.contract import RefusedError
from controller.sandbox.elevenlabs.readings import Readings
from controller.sandbox.elevenlabs.settings import SHARED, mapping_at, rewrite
from controller.sandbox.protocol import JsonObject, StandIn

KEY_USER = "user_key"
TEAMMATE = "user_teammate"
MOST_VERSIONS = 20
_LISTS_OF_IDS = ("tool_ids", "additional_tool_ids", "referenced_tool_ids")
_SINGLE_IDS = ("tool_id", "follow_up_tool_id")


@dataclass
class Tool:
    id: str
    config: JsonObject
    response_mocks: list[Any] = field(default_factory=list)
    shared: bool = True
    """Whether it is shared with the key's user."""


@dataclass(frozen=True)
class Version:
    id: str
    number: int
    """Its place in the branch, counted from 1."""
    description: str
    committed_at: int
    body_json: str
    """The branch's body as text, so that no later change reaches it and a copy costs nothing."""


@dataclass
class Branch:
    id: str
    name: str
    version_id: str
    body: JsonObject
    """What is committed: `conversation_config`, `workflow`, `procedures` and `platform_settings`, without defaults.

    The nodes and edges that structured procedures generate are apart from the workflow, under `generated`.
    """
    traffic: float = 0
    protected: bool = False
    archived: bool = False
    drafts: dict[str, JsonObject] = field(default_factory=dict)
    """Each user's unpublished copy of the body."""
    procedure_drafts: dict[str, JsonObject] = field(default_factory=dict)
    """Each user's unpublished procedures, by id."""
    versions: list[Version] = field(default_factory=list)
    """The most recent versions, oldest first."""

    @property
    def prompt_settings(self) -> JsonObject:
        settings: JsonObject = self.body["conversation_config"]["agent"]["prompt"]
        return settings

    @property
    def tool_ids(self) -> list[str]:
        return list(self.prompt_settings["tool_ids"])

    @property
    def prompt(self) -> str:
        return str(self.prompt_settings["prompt"])


@dataclass
class Agent:
    id: str
    name: str
    branches: list[Branch]
    """Main is the first."""
    archived: bool = False
    hidden: bool = False
    """The key cannot see it, though it still uses its tools."""
    tags: list[str] = field(default_factory=list)
    shared: JsonObject = field(default_factory=dict)
    """The part of `platform_settings` that belongs to no branch."""
    created_at: int = 0
    changed_at: int = 0
    """When something that belongs to no branch was last changed."""

    @property
    def updated_at(self) -> int:
        return max(self.changed_at, self.branches[0].versions[-1].committed_at)

    def settings(self, branch: Branch) -> JsonObject:
        """Return a copy of the branch's body, with what belongs to no branch."""
        own = {"name": self.name, "tags": self.tags, "platform_settings": {**self.shared, "archived": self.archived}}
        return merged(branch.body, own)


Status = Literal["passed", "failed", "cancelled", "pending", "missing"]


@dataclass(frozen=True)
class Verdict:
    status: Status
    """A run that is `pending` stays so until it is cancelled. One that is `missing` is absent from its invocation."""
    reason: str = ""
    answer: str = ""


@dataclass(frozen=True)
class AgentTest:
    id: str
    body: JsonObject
    """With every default. A folder has only `name` and the `type` `folder`."""
    created_at: int
    updated_at: int
    verdict: Verdict | None = None
    """What its runs give in place of the rule's verdict."""


@dataclass
class Invocation:
    id: str
    name: str | None
    agent_id: str
    branch_id: str
    version_id: str
    ran_against_draft: bool
    override: JsonObject | None
    test_ids: list[str]
    test_names: list[str]
    verdicts: list[Verdict]
    """One for each test, which its repeats share."""
    repeat_count: int
    created_at: int
    ends_at: float
    cancelled: bool = False

    def __post_init__(self) -> None:
        if not len(self.test_ids) == len(self.test_names) == len(self.verdicts):
            raise ValueError("an invocation needs one name and one verdict for each test")

    @property
    def title(self) -> str:
        return self.name or ", ".join(self.test_names)


class Workspace(StandIn):
    def __init__(self, readings: Readings, clock: Callable[[], float]) -> None:
        super().__init__(clock)
        self.readings = readings
        self.workspace_id = "sandbox-workspace"
        self.tools: dict[str, Tool] = {}
        self.secrets: dict[str, str] = {}
        """Names by id."""
        self.secret_values: dict[str, str] = {}
        self.documents: dict[str, str] = {}
        self.mcp_servers: dict[str, str] = {}
        """Names by id, as for documents."""
        self.agents: dict[str, Agent] = {}
        self.tests: dict[str, AgentTest] = {}
        self.invocations: list[Invocation] = []
        """The most recent, oldest first."""
        self.run_seconds = 0.0
        """How long the runs of tests are pending."""
        self.ids_issued = 0
        self.missing_permissions: set[str] = set()
        self.echo_requests = False
        self.page_cap = 100
        self.list_lag = 2.0
        self._past_lists: list[tuple[float, list[Tool]]] = []

    def new_id(self, prefix: str) -> str:
        self.ids_issued += 1
        return f"{prefix}_{self.ids_issued:028d}"

    def missing(self, kind: str, wanted: str) -> RefusedError:
        return RefusedError(self.readings.missing_id, f"{kind}_not_found", f"There is no {kind} with the id {wanted}")

    def put_tool(self, tool: Tool) -> None:
        self._before_tools_change()
        self.tools[tool.id] = tool

    def remove_tool(self, tool_id: str, *, strip: bool) -> None:
        self._before_tools_change()
        del self.tools[tool_id]
        if strip:
            for _, branch in self.uses(tool_id):
                _strip([branch.body, branch.drafts, branch.procedure_drafts], tool_id)

    def listed_tools(self) -> list[Tool]:
        """Return what the tool list shows, oldest first."""
        self._past_lists = [each for each in self._past_lists if each[0] > self.clock()]
        tools = self._past_lists[0][1] if self._past_lists else self.tools.values()
        return [tool for tool in tools if tool.shared or self.readings.tool_list != "shared"]

    def _before_tools_change(self) -> None:
        self.change_count += 1
        if self.readings.tool_list == "lagging":
            self._past_lists.append((self.clock() + self.list_lag, list(self.tools.values())))

    def uses(self, tool_id: str) -> list[tuple[Agent, Branch]]:
        """Return every branch that names the tool anywhere, drafts included."""
        return [
            (agent, branch)
            for agent in self.agents.values()
            for branch in agent.branches
            if tool_id in tool_ids_in([branch.body, branch.drafts, branch.procedure_drafts])
        ]

    def add_secret(self, name: str, value: str) -> str:
        secret_id = self.new_id("secret")
        self.secrets[secret_id], self.secret_values[secret_id] = name, value
        self.change_count += 1
        return secret_id

    def put_test(self, body: JsonObject, old: AgentTest | None = None) -> AgentTest:
        now, prefix = int(self.clock()), "tfld" if body["type"] == "folder" else "test"
        test = replace(old, body=body, updated_at=now) if old else AgentTest(self.new_id(prefix), body, now, now)
        self.tests[test.id] = test
        self.change_count += 1
        return test

    def new_agent(self, settings: JsonObject, agent_id: str | None = None) -> Agent:
        """Add an agent, from settings in the form of `Agent.settings`."""
        main = Branch(self.new_id("agtbrch"), "Main", "", {}, traffic=100)
        agent = Agent("", "", [main], created_at=int(self.clock()))
        self.write(agent, main, settings, "")
        agent.id = agent_id or self.new_id("agent")
        self.agents[agent.id] = agent
        return agent

    def write(self, agent: Agent, branch: Branch, settings: JsonObject, description: str) -> None:
        """Commit settings in the form of `Agent.settings`, and give the agent those that belong to no branch."""
        body = deepcopy(settings)
        rewrite(body)
        before = (agent.name, agent.tags, agent.shared, agent.archived)
        name, tags, platform = body.pop("name"), body.pop("tags"), mapping_at(body, "platform_settings")
        shared = {key: platform.pop(key) for key in SHARED if key in platform}
        agent.archived = bool(platform.pop("archived", False))
        is_main = branch is agent.branches[0]
        if is_main:
            agent.name, agent.tags = name, tags
        if is_main or branch.traffic or self.readings.shared_on_idle_branch == "live":
            agent.shared = shared
        if before != (agent.name, agent.tags, agent.shared, agent.archived):
            agent.changed_at = int(self.clock())
        self.commit(branch, body, description)

    def new_branch(self, name: str, body: JsonObject, *, archived: bool = False) -> Branch:
        branch = Branch(self.new_id("agtbrch"), name, "", body, archived=archived)
        self.commit(branch, body, "")
        return branch

    def commit(self, branch: Branch, body: JsonObject, description: str) -> None:
        number = branch.versions[-1].number + 1 if branch.versions else 1
        version = Version(self.new_id("agtvrsn"), number, description, int(self.clock()), json.dumps(body))
        branch.body, branch.version_id = body, version.id
        branch.versions = [*branch.versions, version][-MOST_VERSIONS:]
        self.change_count += 1


def blank_settings(name: str) -> JsonObject:
    """Return the settings of a new agent, in the form of `Agent.settings`."""
    return {
        "name": name,
        "tags": [],
        "conversation_config": {"agent": {"prompt": {"prompt": "", "tool_ids": []}}},
        "platform_settings": {},
        "workflow": {"nodes": {}, "edges": {}},
        "procedures": {},
    }


def merged(base: JsonObject, change: JsonObject) -> JsonObject:
    """Return a copy with the change: mappings merge, and everything else is replaced."""
    result = {key: None if key in change else deepcopy(value) for key, value in base.items()}
    for key, value in change.items():
        both_mappings = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both_mappings else deepcopy(value)
    return result


def tool_ids_in(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for member in value:
            yield from tool_ids_in(member)
    elif isinstance(value, dict):
        for key, member in value.items():
            if key in _LISTS_OF_IDS and isinstance(member, list):
                yield from member
            elif key in _SINGLE_IDS and isinstance(member, str):
                yield member
            else:
                yield from tool_ids_in(member)


def _strip(value: Any, tool_id: str) -> None:
    if isinstance(value, list):
        value[:] = [each for each in value if each != tool_id and each != {"tool_id": tool_id}]
        for member in value:
            _strip(member, tool_id)
    elif isinstance(value, dict):
        for key, member in value.items():
            if key in _SINGLE_IDS and member == tool_id:
                value[key] = None
            _strip(member, tool_id)
