"""Find the answer to a request."""

from controller.sandbox.kore.access import require_key, require_project, require_user
from controller.sandbox.kore.answers import RefusedError
from controller.sandbox.kore.downloads import download_url, download_with_key, download_with_signature
from controller.sandbox.kore.exports import prepare_export
from controller.sandbox.kore.imports import prepare_import
from controller.sandbox.kore.operations import Operation
from controller.sandbox.kore.project import PATH_PREFIX, Project
from controller.sandbox.kore.tools import delete_tool, list_tools
from controller.sandbox.wire import JsonObject, Request, Response


def dispatch(project: Project, request: Request) -> Response:
    match request.method, request.path.split("/")[1:]:
        case "POST", ["v1", "projects", project_id, "import" | "export" as kind]:
            require_key(project, request)
            require_project(project, project_id)
            return _start(project, request, kind)
        case "GET", ["v1", "projects", project_id, "import" | "export" as kind, operation_id]:
            require_key(project, request)
            require_project(project, project_id)
            return _report(project, request, project.operations.find(kind, operation_id))
        case "GET", ["api", "projects", project_id, "tools"]:
            require_user(project, request)
            require_project(project, project_id)
            return list_tools(project, request)
        case "DELETE", ["api", "projects", project_id, "tools", tool_id]:
            require_user(project, request)
            require_project(project, project_id)
            return delete_tool(project, request, tool_id)
        case "GET", ["downloads", file_name]:
            return download_with_key(project, request, file_name.removesuffix(".zip"))
        case "GET", ["signed", file_name]:
            return download_with_signature(project, request, file_name.removesuffix(".zip"))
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
        data |= {"warnings": outcome.warnings, "errors": outcome.errors}
        if outcome.applied is not None:
            data["applied"] = outcome.applied
        if outcome.archive is not None:
            data["downloadUrl"] = download_url(project, request, operation)
    return Response(200, {"success": True, "data": data})
