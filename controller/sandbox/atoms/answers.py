"""The vendor's envelope."""

from datetime import UTC, datetime
from typing import Any

from controller.sandbox.wire import JsonObject, Request, Response


class RefusedError(Exception):
    """Ends a request with an error answer."""

    def __init__(self, status: int, *errors: str, **details: Any) -> None:
        super().__init__(*errors)
        self.response = Response(status, {"status": False, "errors": list(errors), **details})


def success(data: Any, status: int = 200, **details: Any) -> Response:
    return Response(status, {"status": True, "data": data, **details})


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def object_body(request: Request) -> JsonObject:
    body = request.json if request.body else {}
    if not isinstance(body, dict):
        raise RefusedError(400, "The body must be a JSON object")
    return body


def integer_parameter(request: Request, name: str, *, default: int, minimum: int) -> int:
    try:
        value = int(request.query.get(name, default))
    except ValueError:
        raise RefusedError(400, f"{name}: must be a whole number") from None
    if value < minimum:
        raise RefusedError(400, f"{name}: must be at least {minimum}")
    return value
