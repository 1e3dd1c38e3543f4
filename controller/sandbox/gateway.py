"""The thread-safe front of a platform: latency, rate limit, faults, hooks, request ids and the request log."""

import itertools
import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from email.utils import formatdate
from typing import Any

from controller.sandbox.faults import Fault
from controller.sandbox.protocol import Request, Response, StandIn

NO_ANSWER = 0


@dataclass(frozen=True)
class Exchange:
    method: str
    path: str
    status: int
    """0 if the connection was dropped."""
    body: Any
    """The request's JSON, or None."""
    query: dict[str, str]
    at: float


@dataclass(eq=False)
class Sandbox:
    platform: StandIn
    latency: float = 0
    rate_limit: float | None = None
    retry_after: float = 1
    keep_log: bool = True

    def __post_init__(self) -> None:
        self.log: list[Exchange] = []
        # Hooks run under the lock, so that what one sees or does falls exactly between two requests.
        self.before: Callable[[Request], None] | None = None
        self.after: Callable[[Request, Response], None] | None = None
        self._faults: list[Fault] = []  # each with what is left of its `skip` and `times`
        self._admitted: deque[float] = deque()  # the times of the last second's requests
        self._request_numbers = itertools.count(1)

    def inject(self, fault: Fault) -> None:
        with self.platform.lock:
            self._faults.append(fault)

    def clear_faults(self) -> None:
        with self.platform.lock:
            self._faults.clear()

    def handle(self, request: Request) -> Response:
        request = request.without_prefix(self.platform.path_prefix)
        if self.latency:
            time.sleep(self.latency)
        with self.platform.lock:
            if self.before:
                self.before(request)
            now = self.platform.clock()
            response = self._stamped(self._answer(request, now))
            if self.keep_log:
                self.log.append(
                    Exchange(request.method, request.path, response.status, request.json, request.query, now)
                )
            if self.after:
                self.after(request, response)
            return response

    def failure(self, status: int, message: str) -> Response:
        """Return the vendor's error response for a request that could not be read."""
        return self._stamped(self.platform.failure(status, message))

    def _stamped(self, response: Response) -> Response:
        response.headers.setdefault("x-request-id", f"sandbox-{next(self._request_numbers)}")
        response.headers.setdefault("date", formatdate(self.platform.clock(), usegmt=True))
        return response

    def _throttled(self) -> Response:
        response = self.platform.throttled(self.retry_after)
        # HTTP allows only whole seconds here, but a test that asks for a fraction wants a short wait.
        seconds = self.retry_after if self.retry_after < 1 else math.ceil(self.retry_after)
        response.headers["retry-after"] = f"{seconds:g}"
        return response

    def _answer(self, request: Request, now: float) -> Response:
        if self.rate_limit:
            while self._admitted and self._admitted[0] <= now - 1:
                self._admitted.popleft()
            # A refused request is not counted, so a slower client recovers.
            if len(self._admitted) >= self.rate_limit:
                return self._throttled()
            self._admitted.append(now)
        fault = self._due_fault(request)
        return self._apply_fault(request, fault) if fault else self.platform.handle(request)

    def _due_fault(self, request: Request) -> Fault | None:
        """Return the oldest fault that is due for this request, if any. Later faults then do not count the request."""
        for at, fault in enumerate(self._faults):
            if fault.times != 0 and fault.matches(request):
                if not fault.skip:
                    self._faults[at] = replace(fault, times=fault.times and fault.times - 1)
                    return fault
                self._faults[at] = replace(fault, skip=fault.skip - 1)
        return None

    def _apply_fault(self, request: Request, fault: Fault) -> Response:
        if fault.lands and (fault.drop or fault.status is not None):
            self.platform.handle(request)
        if fault.drop:
            return Response(NO_ANSWER, drop=True)
        if fault.status is None:
            response = self.platform.handle(request)
        elif fault.status == 429:
            response = self._throttled()
        else:
            response = self.platform.failure(fault.status, "Injected fault")
        if fault.body is not None:
            response.body = fault.body
        if fault.headers is not None:
            response.headers = {name.lower(): value for name, value in fault.headers.items()}
        response.trickle = fault.trickle
        return response
