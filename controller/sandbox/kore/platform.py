"""The Kore.ai API of one project."""

import itertools
import math
import time
from collections.abc import Callable

from controller.sandbox.kore import snapshot
from controller.sandbox.kore.answers import RefusedError
from controller.sandbox.kore.console import Console
from controller.sandbox.kore.project import PATH_PREFIX, Project
from controller.sandbox.kore.readings import Readings
from controller.sandbox.kore.routes import dispatch
from controller.sandbox.wire import JsonObject, Request, Response

_LIKELIEST = Readings()


class KorePlatform(Project):
    name = "kore"
    path_prefix = PATH_PREFIX

    def __init__(self, readings: Readings = _LIKELIEST, *, clock: Callable[[], float] = time.time) -> None:
        super().__init__(readings, clock)
        self.console = Console(self)
        self._request_numbers = itertools.count(1)

    def handle(self, request: Request) -> Response:
        with self.lock:
            self.finish_due_operations()
            try:
                response = dispatch(self, request.without_prefix(self.path_prefix))
            except RefusedError as refusal:
                response = refusal.response
            return self._numbered(response)

    def failure(self, status: int, message: str) -> Response:
        return self._numbered(RefusedError(status, message).response)

    def throttled(self, retry_after: float) -> Response:
        response = self.failure(429, "Rate limit exceeded")
        # HTTP allows only whole seconds here, but a test that asks for a fraction wants a short wait.
        response.headers["retry-after"] = f"{retry_after if retry_after < 1 else math.ceil(retry_after):g}"
        return response

    def dump(self) -> JsonObject:
        with self.lock:
            return snapshot.dump(self)

    def load(self, stored: JsonObject) -> None:
        with self.lock:
            snapshot.load(self, stored)

    def _numbered(self, response: Response) -> Response:
        response.headers["x-request-id"] = f"sandbox-{next(self._request_numbers)}"
        return response
