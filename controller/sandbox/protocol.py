"""What the command line, the gateway and the storage need from a platform's stand-in."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

from controller.sandbox.wire import JsonObject, Request, Response


@dataclass(frozen=True)
class AgentSeed:
    """An agent that the manifests expect to find on the platform."""

    name: str
    id: str | None = None
    playbooks: tuple[str, ...] = ()
    """The ids of its playbooks."""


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
        """Add an agent that has no tools."""

    def provide(self, agents: Sequence[AgentSeed], pinned_tools: Mapping[str, JsonObject]) -> None:
        """Add the missing agents and tools (definitions by id) that someone makes by hand on a real account."""

    @property
    def lock(self) -> AbstractContextManager[object]:
        """Re-entrant; held for every read and write of the state."""

    @property
    def change_count(self) -> int:
        """Rises whenever something that `dump` returns has changed."""

    def handle(self, request: Request) -> Response:
        """The path comes without `path_prefix`."""

    def failure(self, status: int, message: str) -> Response:
        """An error in the vendor's envelope."""

    def throttled(self, retry_after: float) -> Response:
        """The vendor's 429. The gateway adds the Retry-After header."""

    def dump(self) -> JsonObject:
        """The state as JSON, without the values of secrets."""

    def load(self, stored: JsonObject) -> None:
        """Replace the state, or raise KeyError, TypeError or ValueError and keep it."""
