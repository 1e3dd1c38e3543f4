"""The Kore.ai API of one project."""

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

    def handle(self, request: Request) -> Response:
        with self.lock:
            self.finish_due_operations()
            try:
                return dispatch(self, request)
            except RefusedError as refusal:
                return refusal.response

    def failure(self, status: int, message: str) -> Response:
        return RefusedError(status, message).response

    def throttled(self, retry_after: float) -> Response:
        return self.failure(429, "Rate limit exceeded")

    def dump(self) -> JsonObject:
        with self.lock:
            return snapshot.dump(self)

    def load(self, stored: JsonObject) -> None:
        with self.lock:
            snapshot.load(self, stored)
