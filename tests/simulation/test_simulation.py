"""The short form, and the proof that it can fail. `python -m tests.simulation.soak` is the long form."""

import json

import pytest

from tests.simulation.machine import explore
from tests.simulation.sabotage import SABOTAGES
from tests.simulation.shrinking import broken_promise
from tests.simulation.simulation import replay
from tests.simulation.soak import RECORDED

CAUGHT = json.loads(RECORDED.read_text())


def test_histories_keep_every_promise():
    counts, _ = explore(50, from_seed=0)
    common = ["writes: create", "writes: publish", "runs: killed", "reached: a race", "ends: in sync"]
    assert [name for name in common if not counts[name]] == []


@pytest.mark.parametrize("name", SABOTAGES)
def test_a_broken_rule_is_caught_by_its_promise(name):
    assert broken_promise(CAUGHT[name]) is None
    with SABOTAGES[name].applied():
        assert broken_promise(CAUGHT[name]) == SABOTAGES[name].promise


def test_a_history_plays_the_same_every_time():
    history = [
        ["begin", {"tool_list": "lagging"}, ["*"], None, 4],
        ["commit", [["attach", "Bank", "toolRefs", "greet"], ["remove", "orders_get"]]],
        ["race", 0, [1, 3], [["create", 0, "lost answer"], ["diff", 0, "423"]], [["publish", 0, "crash"]]],
        ["calm"],
    ]
    first, second = replay(history), replay(history)
    assert (first.now, first.counts, first.platform.dump()) == (second.now, second.counts, second.platform.dump())
