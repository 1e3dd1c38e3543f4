"""What every stand-in shares: requests and responses without an HTTP library, and the base class."""

import json
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, NoReturn, Self, TypeVar, get_args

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


def check_seed(document: JsonObject, known: Mapping[str, type]) -> None:
    """Raise SeedError unless the document has a name, and otherwise only these fields, each of its type."""
    words: dict[type, str] = {str: "text", list: "a list", dict: "a mapping"}
    known = {"name": str, **known}
    for key, value in document.items():
        if key not in known:
            raise SeedError(f"an agent has no field {key!r}; choose from {', '.join(known)}")
        if not isinstance(value, known[key]):
            raise SeedError(f"{key} must be {words[known[key]]}")
    if not document.get("name", "").strip():
        raise SeedError("the agent needs a name")


def choices(readings: Any) -> dict[str, tuple[Any, ...]]:
    """Return the values that each field of a dataclass of readings can have, with the default first."""
    return {each.name: get_args(each.type) for each in fields(readings)}


class StandIn(ABC):
    """One account of a platform. Whoever calls a method while requests are served must hold `lock`.

    The `provide` methods add nothing unless a platform has such things.
    """

    known_readings: ClassVar[Mapping[str, tuple[Any, ...]]]
    """The values of each reading, with the default first."""
    exports: ClassVar[str]
    """The shell line that points toolsync at this stand-in, with a `{base_url}` to fill in."""
    name: str
    path_prefix: str

    def __init__(self, clock: Callable[[], float]) -> None:
        self.clock = clock
        self.lock = threading.RLock()
        self.change_count = 0  # rises whenever something that `dump` returns has changed
        self.api_key: str | None = None  # None takes any key

    def takes_key(self, key: str) -> bool:
        return bool(key.strip()) and self.api_key in (None, key)

    @classmethod
    @abstractmethod
    def create(cls, readings: Mapping[str, Any], seconds: float) -> Self:
        """Return an empty stand-in with these readings, whose background work takes this many seconds."""

    @abstractmethod
    def add_agent(self, name: str) -> None:
        """Add an agent that has no tools, unless there is one of that name."""

    @abstractmethod
    def import_agent(self, document: JsonObject) -> None:
        """Add the agent that a user's file describes, unless there is one of its name. Raises SeedError."""

    @abstractmethod
    def set_account_id(self, account_id: str) -> None:
        """Belong to this organization or project from now on. It is part of the state."""

    def provide(self, agents: Sequence[AgentSeed], pinned_tools: Mapping[str, JsonObject]) -> None:  # noqa: B027
        """Add the missing agents and tools (definitions by id) that someone makes by hand on a real account."""

    def provide_external(self, tools: Mapping[str, str | None]) -> None:  # noqa: B027
        """Add a placeholder for each of other teams' tools that is missing. They come by name, with any pinned id."""

    def provide_named(self, kind: str, names: Iterable[str]) -> None:  # noqa: B027
        """Add each missing `document` or `mcpServer` of these names. A kind that the platform lacks is passed over."""

    @abstractmethod
    def handle(self, request: Request) -> Response:
        """Return the response to a request whose path no longer has `path_prefix`."""

    @abstractmethod
    def failure(self, status: int, message: str) -> Response:
        """Return an error response in the vendor's format."""

    @abstractmethod
    def throttled(self, retry_after: float) -> Response:
        """Return the vendor's 429 response. The gateway adds the Retry-After header."""

    @abstractmethod
    def dump(self) -> JsonObject:
        """Return the state as JSON, without the values of secrets."""

    @abstractmethod
    def load(self, stored: JsonObject) -> None:
        """Replace the state, or raise KeyError, TypeError or ValueError and keep it."""
