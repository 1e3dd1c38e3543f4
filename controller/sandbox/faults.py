"""Ways to make a request fail: faults that a test schedules, and the rate limit."""

import re
from collections import deque
from dataclasses import dataclass
from typing import Any

from controller.sandbox.protocol import Request


@dataclass(frozen=True)
class Fault:
    """Which requests fail, and how."""

    method: str | None = None
    path: str = ""
    """A regular expression, searched for in the path without the platform's prefix."""
    status: int | None = None
    body: Any = None
    headers: dict[str, str] | None = None
    lands: bool = False
    """The request takes effect before it gets the status or the dropped connection."""
    drop: bool = False
    trickle: bool = False
    times: int | None = 1
    """None means forever."""
    skip: int = 0
    """How many matching requests pass before the first one fails."""


@dataclass
class _Pending:
    fault: Fault
    path: re.Pattern[str]
    matched: int = 0


class FaultSchedule:
    def __init__(self) -> None:
        self._pending: list[_Pending] = []

    def add(self, fault: Fault) -> None:
        if fault.times != 0:
            self._pending.append(_Pending(fault, re.compile(fault.path)))

    def clear(self) -> None:
        self._pending.clear()

    def take(self, request: Request) -> Fault | None:
        """Return the oldest fault that is due for this request, if any. Later faults then do not count the request."""
        for position, pending in enumerate(self._pending):
            fault = pending.fault
            if (fault.method and fault.method.upper() != request.method) or not pending.path.search(request.path):
                continue
            pending.matched += 1
            if pending.matched <= fault.skip:
                continue
            if fault.times is not None and pending.matched >= fault.skip + fault.times:
                del self._pending[position]
            return fault
        return None


class SlidingWindow:
    """Counts the requests of the last second."""

    def __init__(self) -> None:
        self._admitted: deque[float] = deque()

    def admit(self, now: float, limit: float) -> bool:
        """Return whether a request is within the limit. A refused one is not counted, so a slower client recovers."""
        while self._admitted and self._admitted[0] <= now - 1:
            self._admitted.popleft()
        if len(self._admitted) >= limit:
            return False
        self._admitted.append(now)
        return True
