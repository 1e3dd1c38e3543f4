"""Runs independent calls side by side, and reports how far they are."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol, TypeVar

T = TypeVar("T")
R = TypeVar("R")

# Enough for 100 requests a second at 300 ms each.
CALL_WORKERS = 32


class Progress(Protocol):
    def begin(self, activity: str, total: int) -> None: ...

    def advance(self) -> None: ...

    def end(self) -> None: ...


class Workers:
    """Runs independent calls side by side."""

    def __init__(self, progress: Progress | None = None, *, parallel: bool = True) -> None:
        self._progress = progress
        self._parallel = parallel

    def map(self, activity: str, work: Callable[[T], R], items: Sequence[T], most: int = CALL_WORKERS) -> list[R]:
        """Return the results in order. The first error cancels what has not begun, and is raised at the end."""

        def step(item: T) -> R:
            result = work(item)
            if self._progress:
                self._progress.advance()
            return result

        if self._progress and items:
            self._progress.begin(activity, len(items))
        try:
            if min(most, len(items)) < 2 or not self._parallel:
                return list(map(step, items))
            with ThreadPoolExecutor(min(most, len(items))) as pool:
                return list(pool.map(step, items))
        finally:
            if self._progress:
                self._progress.end()
