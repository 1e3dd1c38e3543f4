"""The Kore.ai API of one project."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

from controller.sandbox.kore import snapshot
from controller.sandbox.kore.answers import RefusedError
from controller.sandbox.kore.console import Console
from controller.sandbox.kore.project import PATH_PREFIX, Project
from controller.sandbox.kore.readings import READINGS, Readings
from controller.sandbox.kore.routes import dispatch
from controller.sandbox.protocol import AgentSeed
from controller.sandbox.wire import JsonObject, Request, Response

_LIKELIEST = Readings()


class KorePlatform(Project):
    name = "kore"
    path_prefix = PATH_PREFIX
    known_readings: ClassVar[Mapping[str, tuple[Any, ...]]] = READINGS
    exports: ClassVar[str] = "export KORE_BASE_URL={base_url} KORE_API_KEY=any KORE_API_TOKEN=any"

    def __init__(self, readings: Readings = _LIKELIEST, *, clock: Callable[[], float] = time.time) -> None:
        super().__init__(readings, clock)
        self.console = Console(self)

    @classmethod
    def create(cls, readings: Mapping[str, Any], seconds: float) -> Self:
        platform = cls(Readings(**readings))
        platform.operation_seconds = seconds
        return platform

    def add_agent(self, name: str) -> None:
        self.console.put_agent(name)

    def provide(self, agents: Sequence[AgentSeed], pinned_tools: Mapping[str, JsonObject]) -> None:
        """Add nothing: manifests for Kore.ai neither write agents nor pin ids."""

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
