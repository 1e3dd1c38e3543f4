"""List and delete tools, as the vendor's web application does."""

import re

from controller.sandbox.kore.agent_files import tools_named
from controller.sandbox.kore.answers import RefusedError
from controller.sandbox.kore.bodies import invalid
from controller.sandbox.kore.project import Project
from controller.sandbox.wire import Request, Response


def list_tools(project: Project, request: Request) -> Response:
    page = _positive(request, "page", 1)
    limit = min(_positive(request, "limit", project.page_cap), project.page_cap)
    names = sorted(project.tools)
    data = [{"id": project.tools[name].id, "name": name} for name in names[(page - 1) * limit : page * limit]]
    pagination = {"page": page, "limit": limit, "total": len(names), "hasMore": page * limit < len(names)}
    return Response(200, {"success": True, "data": data, "pagination": pagination})


def delete_tool(project: Project, request: Request, tool_id: str) -> Response:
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
