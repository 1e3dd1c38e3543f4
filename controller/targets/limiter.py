"""One pace for all workers. Requests are spaced evenly, because a bucket's bursts draw 429s."""

import math
import threading
from collections import deque
from contextlib import nullcontext
from dataclasses import dataclass

from controller.targets.clock import Clock

_HEADROOM = 0.96
_SLOWEST_RATE = 0.2
_SHORTEST_CALM = 5.0
_LONGEST_HOLD_UP = 0.25
_FASTEST_WATCHED = 2000


@dataclass(slots=True)
class Departure:
    left_at: float
    counted_at: float  # the latest moment at which the platform may have counted it


class Limiter:
    def __init__(self, rate: float, clock: Clock) -> None:
        self._clock = clock
        self._ceiling = self._rate = rate
        self._next_slot = self._paused_until = self._calm_at = float("-inf")
        self._calm_needed = _SHORTEST_CALM
        self._accepted: deque[float] = deque()
        self._departures: deque[Departure] = deque()
        self._quickest = math.inf
        self._queue = threading.Lock()
        self._turn = threading.Lock()
        self._state = threading.Lock()

    def wait(self, *, urgent: bool = False) -> Departure:
        """An urgent request passes the queue, to keep the gap between a check and the write that relies on it short."""
        with nullcontext() if urgent else self._queue, self._turn:
            slot = self._clock.now()
            while (due := max(self._next_slot, self._paused_until, self._window_opens())) > (now := self._clock.now()):
                self._clock.sleep(due - now)
                slot = due
            interval = 1 / (self._rate * _HEADROOM)
            # Counted from the slot, so that oversleeping a little does not add up.
            self._next_slot = max(slot, now - interval / 2) + interval
            departure = Departure(left_at=now, counted_at=now)
            while self._departures and self._departures[0].counted_at < now - 1:
                self._departures.popleft()
            if self._ceiling < _FASTEST_WATCHED:
                self._departures.append(departure)
            return departure

    def _window_opens(self) -> float:
        """When the platform's last second holds fewer requests than its limit, even if some reached it late."""
        if len(self._departures) < self._ceiling:
            return float("-inf")
        return sorted(each.counted_at for each in self._departures)[-math.ceil(self._ceiling)] + 1

    def paused(self) -> bool:
        return self._paused_until > self._clock.now()

    def accepted(self, departure: Departure) -> None:
        with self._state:
            now = self._clock.now()
            # A slow answer may mean that the request was held up, here or on the way, and arrived among later ones.
            self._quickest = min(self._quickest, now - departure.left_at)
            departure.counted_at = min(now - self._quickest, departure.left_at + _LONGEST_HOLD_UP)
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
