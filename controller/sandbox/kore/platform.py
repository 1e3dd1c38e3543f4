"""The Kore.ai API of one project: its entry point, authentication and routes."""

import re
import time
from collections.abc import Callable, Mapping
from typing import Any, Self

from controller.sandbox.kore.abl import tools_named, write_agent
from controller.sandbox.kore.project import (
    PATH_PREFIX,
    Console,
    Operation,
    Operations,
    Project,
    RefusedError,
    Tool,
    invalid,
)
from controller.sandbox.kore.readings import READINGS, Readings
from controller.sandbox.kore.transfers import prepare_export, prepare_import
from controller.sandbox.protocol import JsonObject, Request, Response, SeedError, check_seed, typed

_LIKELIEST = Readings()
_OTHER_LOOPBACK = {"127.0.0.1": "localhost", "localhost": "127.0.0.1"}


class KorePlatform(Project):
    name = "kore"
    path_prefix = PATH_PREFIX
    known_readings = READINGS
    exports = "export KORE_BASE_URL={base_url} KORE_API_KEY=any KORE_API_TOKEN=any"

    def __init__(self, readings: Readings = _LIKELIEST, *, clock: Callable[[], float] = time.time) -> None:
        super().__init__(readings, clock)
        self.console = Console(self)

    @classmethod
    def create(cls, readings: Mapping[str, Any], seconds: float) -> Self:
        platform = cls(Readings(**readings))
        platform.operation_seconds = seconds
        return platform

    def add_agent(self, name: str) -> None:
        if name not in self.console.agent_names():
            self.console.put_agent(name)

    def import_agent(self, document: JsonObject) -> None:
        check_seed(document, {"prompt": str, "tools": list})
        name, signatures = document["name"], document.get("tools", [])
        if not all(isinstance(each, str) and re.fullmatch(r"\w+\(.*", each) for each in signatures):
            raise SeedError("tools must be signatures, such as 'get_invoice(id: string) -> object'")
        if name not in self.console.agent_names():
            self.console.put_agent(name, text=write_agent(name, signatures, document.get("prompt")))

    def set_account_id(self, account_id: str) -> None:
        self.project_id = account_id
        self.change_count += 1

    def handle(self, request: Request) -> Response:
        self.finish_due_operations()
        try:
            return _dispatch(self, request)
        except RefusedError as refusal:
            return refusal.response

    def failure(self, status: int, message: str) -> Response:
        return RefusedError(status, message).response

    def throttled(self, retry_after: float) -> Response:
        return self.failure(429, "Rate limit exceeded")

    def dump(self) -> JsonObject:
        tools = {name: {"id": tool.id, "text": tool.text} for name, tool in self.tools.items()}
        chosen = {} if self.project_id is None else {"project_id": self.project_id}
        return {"tools": tools, "agents": dict(self.agents), "tools_created": self.tools_created, **chosen}

    def load(self, stored: JsonObject) -> None:
        tools = {
            name: Tool(typed(tool["id"], str), typed(tool["text"], str)) for name, tool in dict(stored["tools"]).items()
        }
        agents = {name: typed(text, str) for name, text in dict(stored["agents"]).items()}
        tools_created = typed(stored["tools_created"], int)
        if "project_id" in stored:
            self.project_id = typed(stored["project_id"], str)
        self.tools, self.agents, self.tools_created = tools, agents, tools_created
        self.operations = Operations()
        self.change_count += 1


def _dispatch(project: Project, request: Request) -> Response:
    match request.method, request.path.split("/")[1:]:
        case "POST", ["v1", "projects", project_id, "import" | "export" as kind]:
            _require_key(project, request)
            _require_project(project, project_id)
            return _start(project, request, kind)
        case "GET", ["v1", "projects", project_id, "import" | "export" as kind, operation_id]:
            _require_key(project, request)
            _require_project(project, project_id)
            return _report(project, request, project.operations.find(kind, operation_id))
        case "GET", ["api", "projects", project_id, "tools"]:
            _require_user(project, request)
            _require_project(project, project_id)
            return _list_tools(project, request)
        case "DELETE", ["api", "projects", project_id, "tools", tool_id]:
            _require_user(project, request)
            _require_project(project, project_id)
            return _delete_tool(project, request, tool_id)
        case "GET", ["downloads", file_name]:
            return _download_with_key(project, request, file_name.removesuffix(".zip"))
        case "GET", ["signed", file_name]:
            return _download_with_signature(project, request, file_name.removesuffix(".zip"))
    raise RefusedError(404, "There is no such route")


def _start(project: Project, request: Request, kind: str) -> Response:
    work = prepare_import(project, request) if kind == "import" else prepare_export(project, request)
    now = project.clock()
    operation = project.operations.start(kind, request, work, now, project.operation_seconds)
    status, _ = operation.progress(now)
    # An operation that takes no time shows in the state at once, though its answer says queued.
    project.operations.finish_due(now)
    status_url = f"{PATH_PREFIX}{request.path}/{operation.id}"
    return Response(202, {"success": True, "operationId": operation.id, "status": status, "statusUrl": status_url})


def _report(project: Project, request: Request, operation: Operation) -> Response:
    status, percent = operation.progress(project.clock())
    data: JsonObject = {"status": status, "progressPercent": percent, "warnings": [], "errors": []}
    if outcome := operation.outcome:
        data |= {"warnings": [*outcome.warnings, *project.warnings[operation.kind]], "errors": outcome.errors}
        if outcome.applied is not None:
            data["applied"] = outcome.applied
        if outcome.archive is not None:
            data["downloadUrl"] = _download_url(project, request, operation)
    return Response(200, {"success": True, "data": data})


def _require_key(project: Project, request: Request) -> None:
    if not project.takes_key(request.headers.get("x-api-key", "")):
        raise RefusedError(401, "The API key is missing or not valid")


def _require_user(project: Project, request: Request) -> None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip() or project.api_token not in (None, token):
        raise RefusedError(401, "The user token is missing or not valid")
    scheme, _, host = request.headers.get("origin", "").partition("://")
    if scheme not in ("http", "https") or host != request.headers.get("host", host):
        raise RefusedError(403, "The Origin header must name the platform's origin")


def _require_project(project: Project, project_id: str) -> None:
    if project.project_id not in (None, project_id):
        raise RefusedError(404, "There is no such project")


def _list_tools(project: Project, request: Request) -> Response:
    page = _positive(request, "page", 1)
    limit = min(_positive(request, "limit", project.page_cap), project.page_cap)
    names = sorted(project.tools)
    data = [{"id": project.tools[name].id, "name": name} for name in names[(page - 1) * limit : page * limit]]
    pagination = {"page": page, "limit": limit, "total": len(names), "hasMore": page * limit < len(names)}
    return Response(200, {"success": True, "data": data, "pagination": pagination})


def _delete_tool(project: Project, request: Request, tool_id: str) -> Response:
    if request.query:
        raise invalid("The sandbox takes no parameters here, not even force")
    name = next((name for name, tool in project.tools.items() if tool.id == tool_id), None)
    if name is None:
        raise RefusedError(404, "There is no such tool")
    if users := sorted(agent for agent, text in project.agents.items() if name in tools_named(text)):
        raise RefusedError(409, f"The tool {name} is used by {', '.join(users)}", "TOOL_IN_USE")
    project.delete_tool(name)
    return Response(200, {"success": True})


def _positive(request: Request, name: str, default: int) -> int:
    text = request.query.get(name, str(default))
    if not re.fullmatch(r"[1-9][0-9]{0,8}", text):
        raise invalid(f"{name} must be a positive whole number")
    return int(text)


def _download_url(project: Project, request: Request, operation: Operation) -> str:
    host = request.headers.get("host", "localhost")
    name, colon, port = host.partition(":")
    if project.readings.download == "same_origin":
        # A request does not tell its scheme, which only on loopback is sure to be http.
        origin = f"http://{host}" if name in _OTHER_LOOPBACK else ""
        return f"{origin}/downloads/{operation.id}.zip"
    other = f"http://{_OTHER_LOOPBACK[name]}{colon}{port}" if name in _OTHER_LOOPBACK else "https://downloads.invalid"
    return f"{project.download_origin or other}/signed/{operation.id}.zip?signature={operation.signature}"


def _download_with_key(project: Project, request: Request, operation_id: str) -> Response:
    _require_key(project, request)
    return _served(project, project.operations.find("export", operation_id))


def _download_with_signature(project: Project, request: Request, operation_id: str) -> Response:
    sent = (request.headers.get("x-api-key"), request.headers.get("authorization", "").removeprefix("Bearer "))
    project.keys_seen_elsewhere.extend(filter(None, sent))
    operation = project.operations.find("export", operation_id)
    if request.query.get("signature") != operation.signature:
        raise RefusedError(403, "The signature is missing or not valid")
    return _served(project, operation)


def _served(project: Project, operation: Operation) -> Response:
    if operation.outcome is None:
        raise RefusedError(404, "The export is not ready")
    archive = operation.outcome.archive if project.archive_override is None else project.archive_override
    return Response(200, archive, {"content-type": "application/zip"})
