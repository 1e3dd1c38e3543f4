"""One pace for all workers. Requests are spaced evenly, because a bucket's bursts draw 429s."""

import threading
from collections import deque
from contextlib import nullcontext

from controller.targets.clock import Clock

_HEADROOM = 0.96
_SLOWEST_RATE = 0.2
_SHORTEST_CALM = 5.0


class Limiter:
    def __init__(self, rate: float, clock: Clock) -> None:
        self._clock = clock
        self._ceiling = self._rate = rate
        self._next_slot = self._paused_until = self._calm_at = float("-inf")
        self._calm_needed = _SHORTEST_CALM
        self._accepted: deque[float] = deque()
        self._queue = threading.Lock()
        self._turn = threading.Lock()
        self._state = threading.Lock()

    def wait(self, *, urgent: bool = False) -> None:
        """An urgent request passes the queue, to keep the gap between a check and the write that relies on it short."""
        with nullcontext() if urgent else self._queue, self._turn:
            slot = self._clock.now()
            while (due := max(self._next_slot, self._paused_until)) > (now := self._clock.now()):
                self._clock.sleep(due - now)
                slot = due
            interval = 1 / (self._rate * _HEADROOM)
            # Counted from the slot, so that oversleeping a little does not add up.
            self._next_slot = max(slot, now - interval / 2) + interval

    def paused(self) -> bool:
        return self._paused_until > self._clock.now()

    def accepted(self) -> None:
        with self._state:
            now = self._clock.now()
            self._accepted.append(now)
            while self._accepted[0] < now - 1:
                self._accepted.popleft()
            if self._rate < self._ceiling and now >= self._calm_at:
                steps = min(1 + (now - self._calm_at) // self._calm_needed, 50)
                self._rate = min(self._ceiling, self._rate * 1.25**steps)
                self._calm_at = now + self._calm_needed

    def refused(self, seconds: float) -> None:
        """Pause everyone. Requests that were already in flight slow the pace only once."""
        with self._state:
            now = self._clock.now()
            if now >= self._paused_until:
                # What got through in the last second is the best guess at the real limit.
                got_through = sum(moment >= now - 1 for moment in self._accepted) or self._rate / 2
                slower = min(max(got_through, self._rate / 12), self._rate * 0.8)
                self._rate = max(slower, min(_SLOWEST_RATE, self._ceiling))
            self._paused_until = max(self._paused_until, now + seconds)
            self._calm_needed = max(_SHORTEST_CALM, 5 * seconds)
            self._calm_at = self._paused_until + self._calm_needed
