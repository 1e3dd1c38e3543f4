"""Imports and exports, which run in the background as far as a client can tell."""

import hashlib
import json
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field

from controller.sandbox.kore.answers import RefusedError
from controller.sandbox.wire import JsonObject, Request

MOST_OPERATIONS = 64
LONGEST_IDEMPOTENCY_KEY = 128
_STAGES = {
    "import": ("queued", "validating", "staging", "activating"),
    "export": ("queued", "processing", "packaging"),
}


@dataclass(frozen=True)
class Outcome:
    errors: list[JsonObject] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    applied: JsonObject | None = None
    archive: bytes | None = None


@dataclass
class Operation:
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
        """The status and the percentage."""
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
        """A new operation, or the one that the request's idempotency key already started."""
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
