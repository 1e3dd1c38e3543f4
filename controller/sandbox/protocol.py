"""What every stand-in shares: requests and responses without an HTTP library, and the Platform protocol."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, ClassVar, NoReturn, Protocol, Self, TypeVar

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
    """Return the value, or raise TypeError if it is not of this type."""
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}")
    return value


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


@dataclass(frozen=True)
class AgentSeed:
    """An agent that the manifests expect to find on the platform."""

    name: str
    id: str | None = None
    playbooks: tuple[str, ...] = ()
    """The ids of its playbooks."""


class SeedError(Exception):
    """A file does not describe an agent."""


def check_seed(document: JsonObject, fields: Mapping[str, type]) -> None:
    """Raise SeedError unless the document has a name, and otherwise only these fields, each of its type."""
    words: dict[type, str] = {str: "text", list: "a list", dict: "a mapping"}
    fields = {"name": str, **fields}
    for key, value in document.items():
        if key not in fields:
            raise SeedError(f"an agent has no field {key!r}; choose from {', '.join(fields)}")
        if not isinstance(value, fields[key]):
            raise SeedError(f"{key} must be {words[fields[key]]}")
    if not document.get("name", "").strip():
        raise SeedError("the agent needs a name")


class Platform(Protocol):
    known_readings: ClassVar[Mapping[str, tuple[Any, ...]]]
    """The values of each reading, with the default first."""
    exports: ClassVar[str]
    """The shell line that points toolsync at this stand-in, with a `{base_url}` to fill in."""
    name: str
    path_prefix: str
    clock: Callable[[], float]

    @classmethod
    def create(cls, readings: Mapping[str, Any], seconds: float) -> Self:
        """Return an empty stand-in with these readings, whose background work takes this many seconds."""

    def add_agent(self, name: str) -> None:
        """Add an agent that has no tools, unless there is one of that name."""

    def import_agent(self, document: JsonObject) -> None:
        """Add the agent that a user's file describes, unless there is one of its name. Raises SeedError."""

    def set_account_id(self, account_id: str) -> None:
        """Belong to this organization or project from now on. It is part of the state."""

    def provide(self, agents: Sequence[AgentSeed], pinned_tools: Mapping[str, JsonObject]) -> None:
        """Add the missing agents and tools (definitions by id) that someone makes by hand on a real account."""

    def provide_external(self, tools: Mapping[str, str | None]) -> None:
        """Add a placeholder for each of other teams' tools that is missing. They come by name, with any pinned id."""

    def provide_named(self, kind: str, names: Iterable[str]) -> None:
        """Add each missing `document` or `mcpServer` of these names. A kind that the platform lacks is passed over."""

    @property
    def lock(self) -> AbstractContextManager[object]:
        """Re-entrant; held for every read and write of the state."""

    @property
    def change_count(self) -> int:
        """Rises whenever something that `dump` returns has changed."""

    def handle(self, request: Request) -> Response:
        """Return the response to a request whose path no longer has `path_prefix`."""

    def failure(self, status: int, message: str) -> Response:
        """Return an error response in the vendor's format."""

    def throttled(self, retry_after: float) -> Response:
        """Return the vendor's 429 response. The gateway adds the Retry-After header."""

    def dump(self) -> JsonObject:
        """Return the state as JSON, without the values of secrets."""

    def load(self, stored: JsonObject) -> None:
        """Replace the state, or raise KeyError, TypeError or ValueError and keep it."""
