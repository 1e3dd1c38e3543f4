"""Where an export's archive is fetched from. To a client, the address is opaque."""

from controller.sandbox.kore.access import require_key
from controller.sandbox.kore.answers import RefusedError
from controller.sandbox.kore.operations import Operation
from controller.sandbox.kore.project import Project
from controller.sandbox.wire import Request, Response

_OTHER_LOOPBACK = {"127.0.0.1": "localhost", "localhost": "127.0.0.1"}


def download_url(project: Project, request: Request, operation: Operation) -> str:
    host = request.headers.get("host", "localhost")
    name, colon, port = host.partition(":")
    if project.readings.download == "same_origin":
        # A request does not tell its scheme, which only on loopback is sure to be http.
        origin = f"http://{host}" if name in _OTHER_LOOPBACK else ""
        return f"{origin}/downloads/{operation.id}.zip"
    other = f"http://{_OTHER_LOOPBACK[name]}{colon}{port}" if name in _OTHER_LOOPBACK else "https://downloads.invalid"
    return f"{project.download_origin or other}/signed/{operation.id}.zip?signature={operation.signature}"


def download_with_key(project: Project, request: Request, operation_id: str) -> Response:
    require_key(project, request)
    return _served(project, project.operations.find("export", operation_id))


def download_with_signature(project: Project, request: Request, operation_id: str) -> Response:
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
