"""What came of running a tool locally."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from controller.model.problems import Location


@dataclass(frozen=True)
class Request:
    method: str
    url: str
    headers: Mapping[str, str]
    body: str | None


@dataclass(frozen=True)
class Frame:
    """A line of the user's code."""

    location: Location
    text: str


@dataclass(frozen=True)
class Difference:
    subject: str
    expected: Any
    got: Any


@dataclass(frozen=True)
class Trial:
    tool: str
    location: Location
    case: str | None = None
    output: Any = None
    agent: Any = None
    artifacts: Any = None
    logs: tuple[str, ...] = ()
    flooded: bool = False  # the code was stopped for the size of its logs
    error: str | None = None
    frames: tuple[Frame, ...] = ()  # where the error arose, innermost first
    warnings: tuple[str, ...] = ()
    differences: tuple[Difference, ...] = ()
    memory: Mapping[str, Any] = field(default_factory=dict)
    request: Request | None = None
    status: int | None = None  # of a request that was sent

    @property
    def passed(self) -> bool:
        return self.error is None and not self.differences
