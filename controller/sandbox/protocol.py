"""What the gateway and the storage need from a platform's stand-in."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol

from controller.sandbox.wire import JsonObject, Request, Response


class Platform(Protocol):
    name: str
    path_prefix: str
    clock: Callable[[], float]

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
