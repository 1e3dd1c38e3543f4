"""One project's tools, agents and background operations, the switches that tests set, and its console."""

import hashlib
import json
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http import HTTPStatus

from controller.sandbox.kore.abl import write_agent
from controller.sandbox.kore.readings import Readings
from controller.sandbox.protocol import JsonObject, Request, Response, StandIn

_CODES = {status.value: status.name for status in HTTPStatus}
MOST_OPERATIONS = 64
LONGEST_IDEMPOTENCY_KEY = 128
_STAGES = {
    "import": ("queued", "validating", "staging", "activating"),
    "export": ("queued", "processing", "packaging"),
}
PATH_PREFIX = "/api/public"


class RefusedError(Exception):
    """Ends a request with an error response in the vendor's format."""

    def __init__(self, status: int, message: str, code: str | None = None) -> None:
        super().__init__(message)
        error = {"code": code or _CODES.get(status, "ERROR"), "message": message}
        self.response = Response(status, {"success": False, "error": error})


def invalid(message: str) -> RefusedError:
    return RefusedError(400, message, "VALIDATION_ERROR")


@dataclass(frozen=True)
class Outcome:
    errors: list[JsonObject] = field(default_factory=list)
    warnings: list[JsonObject] = field(default_factory=list)
    applied: JsonObject | None = None
    archive: bytes | None = None


@dataclass
class Operation:
    """An import or an export, which a client starts and then polls."""

    kind: str
    started: float
    seconds: float
    work: Callable[[], Outcome] | None
    """None once it has run, which frees the request's files."""
    key: str | None
    digest: str
    outcome: Outcome | None = None
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    signature: str = field(default_factory=lambda: uuid.uuid4().hex)

    def progress(self, now: float) -> tuple[str, int]:
        """Return the status and the percentage done."""
        if self.outcome:
            return ("failed" if self.outcome.errors else "completed"), 100
        percent = min(99, max(0, int(100 * (now - self.started) / self.seconds))) if self.seconds else 0
        stages = _STAGES[self.kind]
        return stages[percent * len(stages) // 100], percent


class Operations:
    def __init__(self) -> None:
        self._by_id: dict[str, Operation] = {}

    def __len__(self) -> int:
        return len(self._by_id)

    def start(self, kind: str, request: Request, work: Callable[[], Outcome], now: float, seconds: float) -> Operation:
        """Return a new operation, or the one that the request's idempotency key already started."""
        key = request.headers.get("idempotency-key")
        if key is not None and not 0 < len(key) <= LONGEST_IDEMPOTENCY_KEY:
            raise RefusedError(400, f"Idempotency-Key must have 1 to {LONGEST_IDEMPOTENCY_KEY} characters")
        digest = hashlib.sha256(json.dumps([kind, request.json], sort_keys=True).encode()).hexdigest()
        for earlier in self._by_id.values():
            if key is not None and earlier.key == key:
                if earlier.digest != digest:
                    raise RefusedError(409, "The Idempotency-Key was used for another request", "IDEMPOTENCY_CONFLICT")
                return earlier
        if kind == "import" and any(_is_running_import(other) for other in self._by_id.values()):
            raise RefusedError(409, "Another import is running", "IMPORT_IN_PROGRESS")
        if len(self._by_id) >= MOST_OPERATIONS:
            del self._by_id[next(old.id for old in self._by_id.values() if not _is_running_import(old))]
        operation = Operation(kind, now, seconds, work, key, digest)
        self._by_id[operation.id] = operation
        return operation

    def find(self, kind: str, operation_id: str) -> Operation:
        operation = self._by_id.get(operation_id)
        if operation is None or operation.kind != kind:
            raise RefusedError(404, f"There is no such {kind}")
        return operation

    def finish_due(self, now: float) -> None:
        running = [operation for operation in self._by_id.values() if operation.work]
        for operation in sorted(running, key=lambda operation: operation.started + operation.seconds):
            if operation.work and operation.started + operation.seconds <= now:
                operation.outcome, operation.work = operation.work(), None


def _is_running_import(operation: Operation) -> bool:
    return operation.kind == "import" and operation.outcome is None


@dataclass(frozen=True)
class Tool:
    id: str
    text: str


class Project(StandIn):
    def __init__(self, readings: Readings, clock: Callable[[], float]) -> None:
        super().__init__(clock)
        self.readings = readings
        self.api_token: str | None = None
        self.project_id: str | None = None
        self.operation_seconds: float = 0
        self.import_failure: str | None = None
        self.warnings: dict[str, list[JsonObject]] = {"import": [], "export": []}
        self.export_conflict: str | None = None
        self.most_files = 500
        self.most_file_bytes = 1_000_000
        self.most_request_bytes: int | None = None
        self.page_cap = 200
        self.archive_override: bytes | None = None
        self.download_origin: str | None = None
        self.keys_seen_elsewhere: list[str] = []

        self.tools: dict[str, Tool] = {}
        self.agents: dict[str, str] = {}
        self.tools_created = 0
        self.operations = Operations()

    def finish_due_operations(self) -> None:
        self.operations.finish_due(self.clock())

    def put_tool(self, name: str, text: str) -> None:
        if name not in self.tools:
            self.tools_created += 1
        tool_id = self.tools[name].id if name in self.tools else f"tool-{self.tools_created:06d}"
        self.tools[name] = Tool(tool_id, text)
        self.change_count += 1

    def delete_tool(self, name: str) -> None:
        del self.tools[name]
        self.change_count += 1

    def put_agent(self, name: str, text: str) -> None:
        self.agents[name] = text
        self.change_count += 1

    def delete_agent(self, name: str) -> None:
        del self.agents[name]
        self.change_count += 1


class Console:
    """What a person does and sees in the vendor's web application."""

    def __init__(self, project: Project) -> None:
        self._project = project

    def put_tool(self, name: str, text: str) -> None:
        """Store the text unchecked, so that a test can add a file that no import would accept."""
        with self._current() as project:
            project.put_tool(name, text)

    def tool_text(self, name: str) -> str:
        with self._current() as project:
            return project.tools[name].text

    def tool_names(self) -> list[str]:
        with self._current() as project:
            return sorted(project.tools)

    def delete_tool(self, name: str) -> None:
        with self._current() as project:
            project.delete_tool(name)

    def put_agent(self, name: str, signatures: Iterable[str] = (), *, text: str | None = None) -> None:
        with self._current() as project:
            project.put_agent(name, write_agent(name, signatures) if text is None else text)

    def agent_text(self, name: str) -> str:
        with self._current() as project:
            return project.agents[name]

    def agent_names(self) -> list[str]:
        with self._current() as project:
            return sorted(project.agents)

    @contextmanager
    def _current(self) -> Iterator[Project]:
        with self._project.lock:
            self._project.finish_due_operations()
            yield self._project
