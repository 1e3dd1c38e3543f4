"""A failure that a test schedules for the requests that it chooses."""

import re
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

    def matches(self, request: Request) -> bool:
        return (self.method or request.method).upper() == request.method and bool(re.search(self.path, request.path))
