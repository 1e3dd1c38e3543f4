"""Who may call what."""

from controller.sandbox.kore.answers import RefusedError
from controller.sandbox.kore.project import Project
from controller.sandbox.wire import Request


def require_key(project: Project, request: Request) -> None:
    key = request.headers.get("x-api-key", "")
    if not key.strip() or project.api_key not in (None, key):
        raise RefusedError(401, "The API key is missing or not valid")


def require_user(project: Project, request: Request) -> None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip() or project.api_token not in (None, token):
        raise RefusedError(401, "The user token is missing or not valid")
    scheme, _, host = request.headers.get("origin", "").partition("://")
    if scheme not in ("http", "https") or host != request.headers.get("host", host):
        raise RefusedError(403, "The Origin header must name the platform's origin")


def require_project(project: Project, project_id: str) -> None:
    if project.project_id not in (None, project_id):
        raise RefusedError(404, "There is no such project")
