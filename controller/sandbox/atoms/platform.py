"""The Atoms API of one organization."""

import time
from collections.abc import Callable

from controller.sandbox.atoms import snapshot
from controller.sandbox.atoms.answers import RefusedError
from controller.sandbox.atoms.console import Console
from controller.sandbox.atoms.organization import Organization
from controller.sandbox.atoms.readings import Readings
from controller.sandbox.atoms.routes import dispatch
from controller.sandbox.atoms.versioning import finish_due_scans
from controller.sandbox.wire import JsonObject, Request, Response

ORGANIZATION_ID = "6a00000000000000000000aa"
_LIKELIEST = Readings()


class AtomsPlatform(Organization):
    name = "atoms"
    path_prefix = "/atoms/v1"

    def __init__(
        self,
        readings: Readings = _LIKELIEST,
        *,
        organization_id: str = ORGANIZATION_ID,
        clock: Callable[[], float] = time.time,
    ) -> None:
        super().__init__(readings, organization_id, clock)
        self.console = Console(self)

    def handle(self, request: Request) -> Response:
        with self.lock:
            finish_due_scans(self)
            try:
                self._admit(request)
                response = dispatch(self, request)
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
        with self.lock:
            return snapshot.dump(self)

    def load(self, stored: JsonObject) -> None:
        with self.lock:
            snapshot.load(self, stored)

    def _admit(self, request: Request) -> None:
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not key.strip() or self.api_key not in (None, key):
            raise RefusedError(401, "The API key is missing or not valid")
        if self.freeze and request.method != "GET" and request.path.startswith("/agent/"):
            raise RefusedError(423, "Agents cannot be changed during maintenance", error_type="config_freeze_active")
