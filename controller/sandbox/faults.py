"""Failures that a test schedules."""

import re
from dataclasses import dataclass
from typing import Any

from controller.sandbox.wire import Request


@dataclass(frozen=True)
class Fault:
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
class _Armed:
    fault: Fault
    path: re.Pattern[str]
    matched: int = 0


class FaultSchedule:
    def __init__(self) -> None:
        self._armed: list[_Armed] = []

    def add(self, fault: Fault) -> None:
        if fault.times != 0:
            self._armed.append(_Armed(fault, re.compile(fault.path)))

    def clear(self) -> None:
        self._armed.clear()

    def take(self, request: Request) -> Fault | None:
        """The oldest fault that is due for this request. Later faults do not count a request that it takes."""
        for position, armed in enumerate(self._armed):
            fault = armed.fault
            if (fault.method and fault.method.upper() != request.method) or not armed.path.search(request.path):
                continue
            armed.matched += 1
            if armed.matched <= fault.skip:
                continue
            if fault.times is not None and armed.matched >= fault.skip + fault.times:
                del self._armed[position]
            return fault
        return None
