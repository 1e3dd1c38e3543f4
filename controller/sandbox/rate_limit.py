"""A sliding one-second window."""

from collections import deque


class SlidingWindow:
    def __init__(self) -> None:
        self._admitted: deque[float] = deque()

    def admit(self, now: float, limit: float) -> bool:
        """Count a request if it fits. A refused one is not counted, so a client that slows down recovers."""
        while self._admitted and self._admitted[0] <= now - 1:
            self._admitted.popleft()
        if len(self._admitted) >= limit:
            return False
        self._admitted.append(now)
        return True
