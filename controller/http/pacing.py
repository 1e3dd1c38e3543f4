"""Time for requests: the clock, the rate limiter that all workers share, and polling."""

import logging
import math
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TypeVar

from controller.model.errors import Busy, Deferred, Interrupted, LongPause, PlatformError, RateLimited, Unavailable

_ATTEMPTS = 5
_RATE_LIMITED_ATTEMPTS = 10
_BUSY_PATIENCE = 600.0
_LONGEST_PAUSE = 300.0
# A pause past this is taken for a mistake, which must not silence a daemon for good.
_LONGEST_CREDIBLE_PAUSE = 24 * 3600.0
_PAUSE_IF_INCREDIBLE = 3600.0
# A waiting worker looks this often whether another has been told to stay away.
_LONGEST_NAP = 1.0
_HEADROOM = 0.96
_SLOWEST_RATE = 0.2
_SHORTEST_CALM = 5.0
_LONGEST_HOLD_UP = 0.25
_FASTEST_WATCHED = 2000

T = TypeVar("T")

# A listing may trail a write by a few seconds.
PATIENT = (0.0, 0.5, 1.0, 1.5, 2.0)
SCAN_PATIENCE = 180.0


def announce(message: str) -> None:
    """Say why a run waits, while it does. A command prints this on stderr, and the daemon logs it."""
    logging.getLogger("toolsync").warning("%s", message, extra={"fields": {"event": "waiting"}})


class Clock:
    """Time and the request to stop, in one object that a simulation can replace."""

    def __init__(self) -> None:
        self.stop = threading.Event()

    def now(self) -> float:
        return time.monotonic()

    def wall(self) -> float:
        """Return this machine's time of day, in seconds since 1970."""
        return time.time()

    def sleep(self, seconds: float) -> None:
        if self.stop.wait(seconds):
            raise Interrupted("interrupted")


class Skew:
    """How far the platform's clock is ahead of this machine's, as the dates of its answers show."""

    def __init__(self) -> None:
        self._bounds = (-math.inf, math.inf)

    def note(self, dated: float, sent: float, answered: float) -> None:
        """An answer is dated to the second, at some moment of the exchange, so each one narrows a range."""
        least, most = dated - answered, dated + 1 - sent
        known = self._bounds
        narrowed = max(least, known[0]), min(most, known[1])
        # Ranges that do not meet mean that one of the clocks was set.
        self._bounds = narrowed if narrowed[0] <= narrowed[1] else (least, most)

    @property
    def lead(self) -> timedelta:
        """None if the clocks may agree. Else the most that it can be, so that no write seems later than it was."""
        least, most = self._bounds
        return timedelta(seconds=0 if least <= 0 <= most else most)


@dataclass(slots=True, eq=False, repr=False)
class Departure:
    left_at: float
    counted_at: float  # the latest moment at which the platform may have counted it


class Limiter:
    """One pace for all workers. Requests are spaced evenly, because a token bucket's bursts draw 429s."""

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
        self._admission = threading.Condition()
        self._admitted = 0
        self._shut_out = (-math.inf, "")  # until when, and the words for it
        self._pauses = 0

    @contextmanager
    def admitted(self) -> Iterator[None]:
        """Wait out any pause, and admit about a second's worth of writers, so that no checked write queues for long."""
        with self._admission:
            self._admission.wait_for(lambda: self._admitted < self._rate)
            self._admitted += 1
        try:
            self.wait_out_pause()
            yield
        finally:
            with self._admission:
                self._admitted -= 1
                self._admission.notify()

    def wait(self, *, urgent: bool = False, checked: bool = False) -> Departure:
        """Wait for a request's turn. An urgent one passes the queue, to keep a check close to its write.

        A `checked` one relies on a check that a pause would outdate, so it raises RateLimited and takes no turn.
        """
        pauses = self._pauses - self.paused()
        with nullcontext() if urgent else self._queue, self._turn:
            self._raise_if_shut_out()
            slot = self._clock.now()
            while (due := max(self._next_slot, self._paused_until, self._window_opens())) > (now := self._clock.now()):
                if checked and self._pauses != pauses:
                    break
                self._nap(due - now)
                slot = due
            if checked and self._pauses != pauses:
                raise RateLimited("the platform asked for a pause")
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
        """Return when the platform's last second holds fewer requests than its limit, even if some reached it late."""
        if len(self._departures) < self._ceiling:
            return float("-inf")
        return sorted(each.counted_at for each in self._departures)[-math.ceil(self._ceiling)] + 1

    def wait_out_pause(self) -> None:
        self._raise_if_shut_out()
        while (left := self._paused_until - self._clock.now()) > 0:
            self._nap(left)

    def _nap(self, seconds: float) -> None:
        self._clock.sleep(min(seconds, _LONGEST_NAP))
        self._raise_if_shut_out()

    def _raise_if_shut_out(self) -> None:
        until, message = self._shut_out
        if self._clock.now() < until:
            raise LongPause(message, public=message)

    def _stay_away(self, seconds: float) -> None:
        credible = seconds <= _LONGEST_CREDIBLE_PAUSE
        asked = f"{seconds:.0f} s" if credible else "more than a day, which is taken for an hour"
        seconds = seconds if credible else _PAUSE_IF_INCREDIBLE
        end = datetime.fromtimestamp(math.ceil(self._clock.wall() + seconds), UTC)
        message = f"the platform asked for a pause of {asked}; try again after {end:%Y-%m-%d %H:%M:%S} UTC"
        with self._state:
            self._shut_out = max(self._shut_out, (self._clock.now() + seconds, message))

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
        """Pause everyone. Requests that were already in flight slow the pace only once.

        A pause too long to wait out raises LongPause, here and for every request until it has passed.
        """
        if seconds > _LONGEST_PAUSE:
            self._stay_away(seconds)
        self._raise_if_shut_out()
        with self._state:
            now = self._clock.now()
            if now >= self._paused_until:
                # What got through in the last second is the best guess at the real limit.
                got_through = sum(moment >= now - 1 for moment in self._accepted) or self._rate / 2
                slower = min(max(got_through, self._rate / 12), self._rate * 0.8)
                self._rate = max(slower, min(_SLOWEST_RATE, self._ceiling))
            self._pauses += 1
            self._paused_until = max(self._paused_until, now + seconds)
            self._calm_needed = max(_SHORTEST_CALM, 5 * seconds)
            self._calm_at = self._paused_until + self._calm_needed


@contextmanager
def write_under_way() -> Iterator[None]:
    """Report a stop as a failure, so that a write which was sent does not pass for one that was never tried."""
    try:
        yield
    except Interrupted:
        raise PlatformError("interrupted after it was sent; it may have landed, so run again") from None
    except LongPause as pause:
        raise LongPause(f"it was sent and may have landed, but {pause.public}", public=pause.public) from None


def watch(look: Callable[[], T | None], clock: Clock, pauses: Sequence[float] = PATIENT) -> T | None:
    """Look after each pause, and return the first result that is not None."""
    for pause in pauses:
        if pause:
            clock.sleep(pause)
        if (found := look()) is not None:
            return found
    return None


def scan_polls(clock: Clock) -> Iterator[None]:
    """Sleep before each look at a security scan, for up to SCAN_PATIENCE seconds in all."""
    deadline, pause = clock.now() + SCAN_PATIENCE, 1.0
    while clock.now() < deadline:
        clock.sleep(pause)
        pause = min(4.0, pause * 1.5)
        yield


def back_off(attempt: int) -> float:
    return min(30.0, 0.5 * 2.0 ** min(attempt, 10)) * random.uniform(0.75, 1.0)


class Retries:
    """Decides whether a failed request is tried again, and waits before the next try."""

    def __init__(self, clock: Clock, attempts: int = _ATTEMPTS) -> None:
        self._clock = clock
        self._attempts = attempts
        self._deadline = clock.now() + _BUSY_PATIENCE
        self.refusals = self._failures = self._waits = 0

    def wait(self, error: Unavailable) -> None:
        """Sleep until the next try is due, or raise the error if it has had its tries."""
        self.refusals += isinstance(error, RateLimited)
        self._failures += not isinstance(error, RateLimited | Busy)
        too_long = isinstance(error, Busy) and self._clock.now() > self._deadline
        if error.retried or too_long or self._failures >= self._attempts or self.refusals >= _RATE_LIMITED_ATTEMPTS:
            error.retried = True
            raise error
        if isinstance(error, Busy):
            announce(f"{error}; trying again for up to {max(1, self._deadline - self._clock.now()):.0f} s")
        if not isinstance(error, RateLimited):
            self._clock.sleep(back_off(self._waits))
            self._waits += 1


def retried(send: Callable[[], T], clock: Clock, after: type[Unavailable] = Deferred) -> T:
    """Repeat a request `after` such a failure, by default one that certainly had no effect.

    It is only for a request that relies on no earlier check.
    """
    retries = Retries(clock)
    while True:
        try:
            return send()
        except after as error:
            retries.wait(error)
