"""A write with an unknown outcome is settled by reading. It is sent again only once reading shows no trace of it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from controller.model.errors import Interrupted, PlatformError, UnknownOutcome
from controller.targets.clock import Clock

T = TypeVar("T")

# A listing may trail a write by a few seconds.
PATIENT = (0.0, 0.5, 1.0, 1.5, 2.0)
SCAN_PATIENCE = 180.0
_WRITES = 3


@contextmanager
def write_under_way() -> Iterator[None]:
    """A stop that comes after a write was sent must not pass for a write that was never tried."""
    try:
        yield
    except Interrupted:
        raise PlatformError("interrupted after it was sent; it may have landed, so run again") from None


def watch(look: Callable[[], T | None], clock: Clock, pauses: Sequence[float] = PATIENT) -> T | None:
    for pause in pauses:
        if pause:
            clock.sleep(pause)
        if (found := look()) is not None:
            return found
    return None


def scan_polls(clock: Clock) -> Iterator[None]:
    """Sleeps before each look at a security scan, and ends when patience does."""
    deadline, pause = clock.now() + SCAN_PATIENCE, 1.0
    while clock.now() < deadline:
        clock.sleep(pause)
        pause = min(4.0, pause * 1.5)
        yield


def settle(write: Callable[[], T], look: Callable[[], T | None], clock: Clock) -> T:
    attempts = 0
    while True:
        try:
            return write()
        except UnknownOutcome:
            attempts += 1
            with write_under_way():
                if (found := watch(look, clock)) is not None:
                    return found
            if attempts == _WRITES:
                raise
