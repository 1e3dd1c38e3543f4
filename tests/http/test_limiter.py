from itertools import pairwise

import pytest

from controller.http.pacing import Clock, Limiter
from controller.model.errors import LongPause, RateLimited


class StillClock:
    time = 0.0

    def now(self):
        return self.time

    def sleep(self, seconds):
        self.time += seconds


def gaps(limiter, clock, requests):
    moments = []
    for _ in range(requests):
        limiter.accepted(limiter.wait())
        moments.append(clock.time)
    return [later - earlier for earlier, later in pairwise(moments)]


def test_requests_are_spaced_evenly_just_under_the_limit_and_idleness_buys_no_burst():
    clock = StillClock()
    limiter = Limiter(100, clock)
    assert gaps(limiter, clock, 5) == pytest.approx([1 / 96] * 4)
    clock.sleep(60)
    assert gaps(limiter, clock, 5) == pytest.approx([1 / 96] * 4)


def test_requests_that_arrive_late_do_not_overfill_a_later_second():
    clock = StillClock()
    limiter = Limiter(100, clock)
    limiter.accepted(limiter.wait())
    held_up = [limiter.wait() for _ in range(15)]
    arrivals = [clock.time] * len(held_up)
    for departure in held_up:
        limiter.accepted(departure)
    for _ in range(200):
        limiter.accepted(limiter.wait())
        arrivals.append(clock.time)
    assert min(later - earlier for earlier, later in zip(arrivals, arrivals[100:], strict=False)) == pytest.approx(1)


def test_a_burst_of_429s_slows_the_pace_once_to_what_got_through_and_it_recovers():
    clock = StillClock()
    limiter = Limiter(100, clock)
    gaps(limiter, clock, 10)
    refused_at = clock.time
    for _ in range(6):
        limiter.refused(1)
    limiter.wait()
    assert clock.time == pytest.approx(refused_at + 1)
    assert gaps(limiter, clock, 3) == pytest.approx([1 / 9.6] * 2)
    clock.sleep(600)
    assert gaps(limiter, clock, 4)[-1] == pytest.approx(1 / 96)


@pytest.mark.parametrize(("asked", "kept"), [(7200, 7200), (float("inf"), 3600)])
def test_a_long_pause_refuses_every_request_until_it_has_passed(clock, asked, kept):
    limiter = Limiter(100, Clock())
    with pytest.raises(LongPause):
        limiter.refused(asked)
    clock.skip(kept - 60)
    with pytest.raises(LongPause):
        limiter.wait()
    clock.skip(60)
    assert limiter.wait()


def test_a_checked_write_gives_up_during_a_pause_without_using_a_turn(clock):
    limiter = Limiter(1, Clock())
    limiter.refused(60)
    began = clock.now()
    with pytest.raises(RateLimited):
        limiter.wait(checked=True)
    assert limiter.paused()
    assert limiter.wait().left_at == pytest.approx(began + 60, abs=1)
