"""The ElevenLabs API of one workspace: its entry point, authentication, seeding and stored state."""

import json
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self
from uuid import uuid4

from pydantic import BaseModel

from controller.sandbox.elevenlabs.agents import accepted
from controller.sandbox.elevenlabs.console import Console
from controller.sandbox.elevenlabs.contract import TOOL_TYPES, InvalidError, RefusedError, accept
from controller.sandbox.elevenlabs.readings import READINGS, Readings
from controller.sandbox.elevenlabs.routes import answer
from controller.sandbox.elevenlabs.settings import PARTS, mapping_at
from controller.sandbox.elevenlabs.testing import accept_test
from controller.sandbox.elevenlabs.workspace import (
    Agent,
    AgentTest,
    Invocation,
    Tool,
    Version,
    Workspace,
    blank_settings,
)
from controller.sandbox.protocol import AgentSeed, JsonObject, Request, Response, SeedError, check_seed, typed

_LIKELIEST = Readings()


class ElevenLabsPlatform(Workspace):
    name = "elevenlabs"
    path_prefix = ""
    known_readings = READINGS
    exports = "export ELEVENLABS_BASE_URL={base_url} ELEVENLABS_API_KEY=anything"

    def __init__(self, readings: Readings = _LIKELIEST, *, clock: Callable[[], float] = time.time) -> None:
        super().__init__(readings, clock)
        self.console = Console(self)

    @classmethod
    def create(cls, readings: Mapping[str, Any], seconds: float) -> Self:
        platform = cls(Readings(**readings))
        platform.run_seconds = seconds
        return platform

    def add_agent(self, name: str) -> None:
        if not self._has_agent(name):
            self.console.add_agent(name)

    def import_agent(self, document: JsonObject) -> None:
        check_seed(document, {"prompt": str, "tools": list, "settings": dict})
        configs = document.get("tools", [])
        for number, config in enumerate(configs, 1):
            try:
                accept(config, self.readings)
            except InvalidError as error:
                raise SeedError(f"tool {number}: {str(error).removeprefix('body.')}") from None
        settings = document.get("settings", {})
        check_seed({**settings, "name": document["name"]}, {**dict.fromkeys(PARTS, dict), "tags": list})
        try:
            accepted(self, blank_settings(""), settings)
        except RefusedError as error:
            raise SeedError(f"settings: {str(error).removeprefix('body.')}") from None
        if not self._has_agent(document["name"]):
            tool_ids = [self._shared_tool(config) for config in configs]
            self.console.add_agent(
                document["name"], tool_ids=tool_ids, prompt=document.get("prompt", ""), settings=settings
            )

    def _has_agent(self, name: str) -> bool:
        return any(agent.name == name for agent in self.agents.values())

    def _shared_tool(self, config: JsonObject) -> str:
        """Return the id of a tool with this config, so that two agents that list the same tool share it."""
        stored = {"large_result_handling": {"enabled": True}, **accept(config, self.readings)}
        return next((each.id for each in self.tools.values() if each.config == stored), "") or self.console.add_tool(
            config
        )

    def set_account_id(self, account_id: str) -> None:
        self.workspace_id = account_id
        self.change_count += 1

    def provide_external(self, tools: Mapping[str, str | None]) -> None:
        names = {tool.config.get("name") for tool in self.tools.values()}
        for name, tool_id in tools.items():
            if not (tool_id in self.tools if tool_id else name in names):
                placeholder = {"type": "client", "name": name, "description": "Stands for another team's tool."}
                self.console.add_tool(placeholder, tool_id=tool_id)

    def provide_named(self, kind: str, names: Iterable[str]) -> None:
        for name in names:
            if kind == "document" and name not in self.documents.values():
                self.console.add_document(name)
            elif kind == "mcpServer" and name not in self.mcp_servers.values():
                self.console.add_mcp_server(name)

    def provide(self, agents: Sequence[AgentSeed], pinned_tools: Mapping[str, JsonObject]) -> None:
        for seed in agents:
            if not (seed.id in self.agents if seed.id else self._has_agent(seed.name)):
                self.console.add_agent(seed.name, agent_id=seed.id)
        for tool_id, definition in pinned_tools.items():
            if tool_id not in self.tools:
                # Only the type and name: the definition can name secrets that the first apply has yet to create.
                bare = {"type": definition["type"], "name": definition["name"], "description": ""}
                endpoint = {"api_schema": {"url": "https://example.com"}} if bare["type"] == "webhook" else {}
                self.console.add_tool(bare | endpoint, tool_id=tool_id)

    def handle(self, request: Request) -> Response:
        try:
            if not self.takes_key(request.headers.get("xi-api-key", "")):
                raise RefusedError(401, "invalid_api_key", "The API key is missing or not valid")
            if (permission := _permission_for(request)) in self.missing_permissions:
                raise RefusedError(401, "missing_permissions", f"The API key is missing the permission {permission}")
            return Response(200, answer(self, request))
        except RecursionError:
            return InvalidError(("body",), "The body is nested too deeply").response
        except RefusedError as refusal:
            if self.echo_requests and isinstance(refusal, InvalidError):
                refusal.response.body["detail"][0]["input"] = request.json
            return self._worded(refusal)

    def _worded(self, refusal: RefusedError) -> Response:
        detail = refusal.response.body["detail"]
        if isinstance(detail, dict) and self.readings.error_form == "status":
            refusal.response.body["detail"] = {"status": detail["code"], "message": detail["message"]}
        elif isinstance(detail, dict):
            detail["request_id"] = uuid4().hex
        return refusal.response

    def failure(self, status: int, message: str) -> Response:
        refusal = InvalidError(("body",), message) if status == 422 else RefusedError(status, "error", message)
        return self._worded(refusal)

    def throttled(self, retry_after: float) -> Response:
        return self._worded(RefusedError(429, "concurrent_limit_exceeded", "Too many requests"))

    def dump(self) -> JsonObject:
        held = vars(self) | {key: list(getattr(self, key).values()) for key in ("tools", "agents", "tests")}
        return _Stored.model_construct(None, **held).model_dump(warnings=False)

    def load(self, stored: JsonObject) -> None:
        agents = [{**each, "branches": list(map(_with_versions, each["branches"]))} for each in stored["agents"]]
        state = _Stored.model_validate({**stored, "agents": agents})
        for tool in state.tools:
            _check_tool(tool)
        for agent in state.agents:
            if not agent.branches:
                raise ValueError("an agent has no branch")
            for branch in agent.branches:
                for body in (branch.body, *(json.loads(each.body_json) for each in branch.versions)):
                    _check_body(body)
        self.tests, self.invocations = {each.id: _checked_test(each) for each in state.tests}, state.invocations
        self.workspace_id, self.ids_issued = state.workspace_id, state.ids_issued
        self.tools, self.agents = {each.id: each for each in state.tools}, {each.id: each for each in state.agents}
        self.secrets, self.secret_values = state.secrets, {}
        self.documents, self.mcp_servers = state.documents, state.mcp_servers
        self.change_count += 1


class _Stored(BaseModel, extra="forbid"):
    workspace_id: str
    ids_issued: int
    tools: list[Tool]
    secrets: dict[str, str]
    documents: dict[str, str] = {}
    mcp_servers: dict[str, str] = {}
    agents: list[Agent]
    tests: list[AgentTest] = []
    invocations: list[Invocation] = []


def _permission_for(request: Request) -> str:
    return ("user" if request.path.startswith("/v1/user") else "convai") + (
        "_read" if request.method == "GET" else "_write"
    )


def _with_versions(branch: JsonObject) -> JsonObject:
    versions = typed(branch, dict).get("versions", [])
    if not all(isinstance(each, str) for each in versions):
        return branch
    # Older files hold a description for each version after the first, so only the newest can be rebuilt.
    description = versions[-1] if versions else ""
    newest = Version(branch["version_id"], len(versions) + 1, description, 0, json.dumps(branch["body"]))
    return {**branch, "versions": [newest]}


def _check_tool(tool: Tool) -> None:
    typed(tool.config["name"], str)
    if tool.config["type"] in TOOL_TYPES:
        try:
            tool.config = accept(tool.config, _LIKELIEST)
        except InvalidError as error:
            raise ValueError(str(error)) from error


def _checked_test(test: AgentTest) -> AgentTest:
    typed(test.body["name"], str)
    try:
        return test if test.body["type"] == "folder" else replace(test, body=accept_test(test.body))
    except InvalidError as error:
        raise ValueError(str(error)) from error


def _check_body(body: JsonObject) -> None:
    settings = body["conversation_config"]["agent"]["prompt"]
    typed(body["procedures"], dict)
    typed(settings["tool_ids"], list)
    typed(settings["prompt"], str)
    for node in mapping_at(body, "workflow.nodes").values():
        typed(node, dict)
