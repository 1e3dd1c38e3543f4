"""Requests and answers, free of any HTTP library."""

import json
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeVar

JsonObject = dict[str, Any]
T = TypeVar("T")


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: dict[str, str] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    """Keys are in lower case."""
    body: bytes = b""

    @property
    def json(self) -> Any:
        """The body, parsed afresh so that no two callers share it; None if it is empty or not JSON."""
        if not self.body:
            return None
        try:
            return json.loads(self.body, parse_constant=_refuse_constant)
        except (ValueError, RecursionError):
            return None

    def without_prefix(self, prefix: str) -> "Request":
        if not self.path.startswith(prefix + "/"):
            return self
        return Request(self.method, self.path.removeprefix(prefix), self.query, self.headers, self.body)


@dataclass
class Response:
    status: int
    body: Any = None
    """A JSON value, or bytes that are sent as they are. It may share parts with the platform's state: only read it."""
    headers: dict[str, str] = field(default_factory=dict)
    drop: bool = False
    """Close the connection instead of answering."""
    trickle: bool = False

    @property
    def content(self) -> bytes:
        if isinstance(self.body, bytes):
            return self.body
        return b"" if self.body is None else json.dumps(self.body, separators=(",", ":")).encode()

    @property
    def wire_headers(self) -> dict[str, str]:
        return {"content-type": "application/json", **self.headers}


def typed(value: Any, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}")
    return value


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")
