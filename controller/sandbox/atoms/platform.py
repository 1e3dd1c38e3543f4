"""The Atoms API of one organization: its entry point, authentication and routes."""

import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

from controller.sandbox.atoms import agents, seeding, snapshot, tools
from controller.sandbox.atoms.console import Console
from controller.sandbox.atoms.contract import RefusedError, success
from controller.sandbox.atoms.readings import ALL_READINGS, Readings
from controller.sandbox.atoms.state import KEY_USER, Organization
from controller.sandbox.atoms.versioning import finish_due_scans
from controller.sandbox.protocol import AgentSeed, JsonObject, Request, Response

ORGANIZATION_ID = "6a00000000000000000000aa"
_LIKELIEST = Readings()


class AtomsPlatform(Organization):
    name = "atoms"
    path_prefix = "/atoms/v1"
    known_readings = ALL_READINGS
    exports = "export SMALLEST_BASE_URL={base_url} SMALLEST_API_KEY=any"

    def __init__(
        self,
        readings: Readings = _LIKELIEST,
        *,
        organization_id: str = ORGANIZATION_ID,
        clock: Callable[[], float] = time.time,
    ) -> None:
        super().__init__(readings, organization_id, clock)
        self.console = Console(self)

    @classmethod
    def create(cls, readings: Mapping[str, Any], seconds: float) -> Self:
        platform = cls(Readings(**readings))
        platform.scan_seconds = seconds
        return platform

    def add_agent(self, name: str) -> None:
        if name not in self.console.agent_names():
            self.console.add_agent(name)

    def import_agent(self, document: JsonObject) -> None:
        seeding.import_agent(self.console, document)

    def set_account_id(self, account_id: str) -> None:
        self.organization_id = account_id
        self.tools = {tool_id: tool | {"organizationId": account_id} for tool_id, tool in self.tools.items()}
        self.mark_changed()

    def provide_external(self, tools: Mapping[str, str | None]) -> None:
        names = {tool["definition"].get("name") for tool in self.tools.values()}
        for name, tool_id in tools.items():
            if not (tool_id in self.tools if tool_id else name in names):
                placeholder = {
                    "type": "client_tool",
                    "name": name,
                    "description": "Stands for another team's tool.",
                }
                self.console.add_tool(placeholder, tool_id=tool_id)

    def provide_named(self, kind: str, names: Iterable[str]) -> None:
        for name in names:
            if kind == "document" and name not in self.documents.values():
                self.console.add_document(name)

    def provide(self, agents: Sequence[AgentSeed], pinned_tools: Mapping[str, JsonObject]) -> None:
        for tool_id, definition in pinned_tools.items():
            if tool_id not in self.tools:
                self.console.add_tool(definition, tool_id=tool_id)
        ids = {agent.name: agent.id for agent in self.agents.values()}
        known_ids = set(self.agents)
        for agent in agents:
            agent_id = agent.id or ids.get(agent.name)
            playbooks = [{"id": playbook_id, "name": playbook_id} for playbook_id in agent.playbooks]
            if agent_id is None or agent_id not in known_ids:
                self.console.add_agent(
                    agent.name,
                    agent_id=agent.id,
                    workflow_type="multi_agents" if playbooks else "single_prompt",
                    playbooks={"playbooks": playbooks} if playbooks else None,
                )
            elif held := self.console.live(agent_id).playbooks:
                held.setdefault("playbooks", [])
                present = {playbook["id"] for playbook in held["playbooks"]}
                if added := [playbook for playbook in playbooks if playbook["id"] not in present]:
                    self.console.edit_draft(agent_id, playbooks={**held, "playbooks": held["playbooks"] + added})
                    self.console.publish(agent_id)

    def handle(self, request: Request) -> Response:
        finish_due_scans(self)
        try:
            self._admit(request)
            response = _dispatch(self, request)
        except RefusedError as refusal:
            response = refusal.response
            if self.echo_requests and response.status == 400:
                response.body["errors"].append(f"Received: {request.body.decode(errors='replace')}")
        return response

    def failure(self, status: int, message: str) -> Response:
        return RefusedError(status, message).response

    def throttled(self, retry_after: float) -> Response:
        body = {"error": "Rate limit exceeded", "code": "RATE_LIMIT_EXCEEDED", "retry_after": retry_after}
        return Response(429, body)

    def dump(self) -> JsonObject:
        chosen = {} if self.organization_id == ORGANIZATION_ID else {"organizationId": self.organization_id}
        return snapshot.dump(self) | chosen

    def load(self, stored: JsonObject) -> None:
        snapshot.load(self, stored)

    def _admit(self, request: Request) -> None:
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not self.takes_key(key):
            raise RefusedError(401, "The API key is missing or not valid")
        if self.freeze and request.method != "GET" and request.path.startswith("/agent"):
            raise RefusedError(423, "Agents cannot be changed during maintenance", error_type="config_freeze_active")


def _get_user(organization: Organization, request: Request) -> Response:
    first_name, last_name = KEY_USER.name.split()
    return success(
        {
            "_id": KEY_USER.id,
            "firstName": first_name,
            "lastName": last_name,
            "userEmail": "sandbox@example.com",
            "isEmailVerified": True,
            "organizationId": organization.organization_id,
        }
    )


def _list_documents(organization: Organization, request: Request) -> Response:
    rest = {"description": "", "processingStatus": "completed", "organization": organization.organization_id}
    return success([{"_id": key, "name": name, **rest} for key, name in organization.documents.items()])


_BRANCH = "/agent/{}/branches/{}"
_TABLE: list[tuple[str, str, Callable[..., Response]]] = [
    ("GET", "/user", _get_user),
    ("GET", "/tool", tools.list_tools),
    ("POST", "/tool", tools.create_tool),
    ("PATCH", "/tool/{}", tools.update_tool),
    ("DELETE", "/tool/{}", tools.delete_tool),
    ("POST", "/tool/{}/duplicate", tools.duplicate_tool),
    ("GET", "/secret", tools.list_secrets),
    ("POST", "/secret", tools.create_secret),
    ("DELETE", "/secret/{}", tools.delete_secret),
    ("GET", "/knowledgebase", _list_documents),
    ("GET", "/agent", agents.list_agents),
    ("POST", "/agent", agents.create_agent),
    ("PATCH", "/agent/{}", agents.update_agent),
    ("DELETE", "/agent/{}/archive", agents.archive_agent),
    ("GET", "/agent/{}", agents.get_agent),
    ("GET", "/agent/{}/diff", agents.diff),
    ("GET", "/agent/{}/branches", agents.list_branches),
    ("GET", _BRANCH, agents.get_branch),
    ("POST", _BRANCH + "/live", agents.make_live),
    ("GET", _BRANCH + "/revisions", agents.list_revisions),
    ("GET", _BRANCH + "/revisions/{}", agents.get_revision),
    ("POST", _BRANCH + "/revisions/{}/restore", agents.restore),
    ("GET", _BRANCH + "/draft", agents.get_draft),
    ("PUT", _BRANCH + "/draft", agents.write_draft),
    ("DELETE", _BRANCH + "/draft", agents.discard_draft),
    ("POST", _BRANCH + "/draft/publish", agents.publish),
    ("POST", _BRANCH + "/draft/publish/cancel", agents.cancel_publish),
]
_ROUTES = [(method, re.compile(path.replace("{}", "([^/]+)")), answer) for method, path, answer in _TABLE]
_OLD_VERSIONING = re.compile(r"/agent/[^/]+/(drafts|versions)(/.*)?")


def _dispatch(organization: Organization, request: Request) -> Response:
    for method, path, answer in _ROUTES:
        if method == request.method and (match := path.fullmatch(request.path)):
            return answer(organization, request, *match.groups())
    if request.method != "GET" and _OLD_VERSIONING.fullmatch(request.path):
        raise RefusedError(409, "Use the agent's branches instead", error_type="versioning_v2_migration_required")
    raise RefusedError(404, f"The sandbox does not serve {request.method} {request.path}")
