"""The short form, and the proof that it can fail. `python -m tests.simulation.soak` is the long form."""

import json
from random import Random

import pytest

from tests.simulation.histories import explore
from tests.simulation.sabotage import SABOTAGES
from tests.simulation.shrinking import broken_promise
from tests.simulation.simulation import ADAPTERS, replay
from tests.simulation.soak import RECORDED

CAUGHT = json.loads(RECORDED.read_text())


@pytest.mark.parametrize("platform", ADAPTERS)
def test_histories_keep_every_promise(platform):
    counts = explore(platform, 0, range(ADAPTERS[platform].short_form))
    common = [
        "writes: delete",
        "runs: killed",
        "reached: a race",
        "reached: a run with worker threads",
        "ends: in sync",
    ]
    landmarks = {*common, *ADAPTERS[platform].landmarks}
    # Any change to the odds draws other histories, which may take a few more to reach each landmark.
    for number in range(ADAPTERS[platform].short_form, 300):
        if not all(counts[name] for name in landmarks):
            counts += explore(platform, 0, [number])
    assert [name for name in landmarks if not counts[name]] == []


def test_a_run_with_worker_threads_sends_its_writes_from_them():
    changes = [["attach", "Sales", "toolRefs", "greet"], ["attach", "Bank", "toolRefs", "orders_cancel"]]
    counts = replay([["begin", "atoms", {}, [], None, 4], ["commit", changes], ["apply_in_threads", []]]).counts
    assert counts["writes: publish"] == 2
    assert counts["requests from worker threads"] > 0


@pytest.mark.parametrize("name", SABOTAGES)
def test_a_broken_rule_is_caught_by_its_promise(name):
    assert broken_promise(CAUGHT[name]) is None
    with SABOTAGES[name].applied():
        assert broken_promise(CAUGHT[name]) == SABOTAGES[name].promise


@pytest.mark.parametrize("platform", ADAPTERS)
def test_a_history_without_threads_plays_the_same_every_time(platform):
    odds, random = ADAPTERS[platform].odds, Random(1)
    history = [
        ["begin", platform, {}, ["*"], 100, 4],
        ["commit", odds.commit(random)],
        ["race", *odds.race(random)],
        ["calm"],
    ]
    first, second = replay(history), replay(history)
    assert first.now == second.now
    assert first.counts == second.counts
    assert first.platform.dump() == second.platform.dump()


def test_an_agent_is_not_in_sync_while_a_branch_with_a_little_traffic_differs():
    history = [
        ["begin", "elevenlabs", {}, [], 100, 0],
        ["commit", [["attach", "Sales", "toolRefs", "orders_get"]]],
        ["apply", [["write agent", 0, ["split", "this"]]]],
        ["calm"],
    ]
    assert replay(history).counts["ends: blocked by a split"] == 1


RARE = {
    "a last-instant edit that a later publish takes back": [
        ["begin", "atoms", {"head": "trails"}, ["*"], 100, 1],
        ["apply", [["branches", 0, ["start_afresh", "Sales", "orders_list"]]]],
        ["race", 2, [3, 2, 2, 1, 11, 1], [], [["diff", 0, ["submit", "this", "prompt"]]]],
        ["commit", [["word", "Sales", "toolRefs"]]],
        [
            "apply",
            [
                ["any write", 2, ["draft", "this", "orders_get"]],
                ["any", 36, ["submit", "this", "orders_get"]],
                ["branch", 2, ["submit", "this", "inline"]],
            ],
        ],
    ],
    "a rename under a prompt on a branch with part of the traffic": [
        ["begin", "elevenlabs", {}, [], 100, 0],
        [
            "commit",
            [["remove", "orders_get"], ["attach", "Sales", "toolRefs", "orders_cancel"], ["word", "Sales", "toolRefs"]],
        ],
        ["apply", []],
        ["commit", [["rename", "orders_cancel", "orders_get"]]],
        ["apply", [["write agent", 0, ["split", "this"]]]],
        ["apply", [["dependents", 0, ["force_delete_tool", "this"]]]],
        ["calm"],
    ],
    "a second publish behind a trailing head": [
        ["begin", "atoms", {"head": "trails"}, ["orders_*"], 100, 0],
        ["commit", [["attach", "Bank", "playbooks.fraud", "greet"]]],
        ["apply", [["any write", 2, ["publish", "this"]], ["any write", 2, ["draft", "this", "crm_find"]]]],
    ],
    "a tool detached just before the prompt that names it": [
        ["begin", "atoms", {}, [], 100, 0],
        ["commit", [["word", "Support", "toolRefs"]]],
        ["apply", [["write draft", 0, ["ship", "this", "orders_get"]]]],
    ],
}


@pytest.mark.parametrize("name", RARE)
def test_a_rare_history_keeps_every_promise(name):
    assert broken_promise(RARE[name]) is None
