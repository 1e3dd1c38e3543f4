"""Short histories about settings and creates, each with what the oracle must count."""

from dataclasses import replace
from random import Random

import pytest

from tests.simulation import verdicts
from tests.simulation.simulation import ADAPTERS
from tests.simulation.test_routes import APPLY, GET, IN_SYNC, commit, counts_of

CREATING, HOLDING = ["configure", "createAgents", True], ["configure", "onDrift", "hold"]
NEW = commit(["word", "Returns", "toolRefs"], ["set", "Returns", "greeting", 0], ["set", "Returns", "voice", 0])
GREETS = [commit(["set", "Support", "greeting", 0]), APPLY]
KILLED = ["apply", [["create agent", 0, "crash"]]]
HELD = "ends: blocked by a held edit"


def edit(agent, what):
    return ["console", ["ship", agent, what]]


EVERYWHERE = {
    "an edit under hold": ([HOLDING, *GREETS, edit("Support", "greeting")], HELD),
    "a setting that a commit takes over under hold": (
        [HOLDING, edit("Support", "voice"), *GREETS, commit(["set", "Support", "voice", 0])],
        "reached: a console edit of a setting undone",
    ),
    "a kill in mid-create under hold": ([CREATING, HOLDING, NEW, KILLED], IN_SYNC),
    "an edit of an agent that was left empty": ([CREATING, HOLDING, NEW, KILLED, edit("Returns", "greeting")], HELD),
    "a person's agent in place of a lost create": (
        [
            *(CREATING, HOLDING, NEW),
            ["apply", [["create agent", 0, "lost request"], ["create agent", 0, ["add_agent", "Returns"]]]],
        ],
        HELD,
    ),
    "a lost answer to a create": (
        [CREATING, NEW, ["apply", [["create agent", 0, "lost answer"]]]],
        "writes: create agent",
    ),
    "a cleared setting": ([*GREETS, commit(["set", "Support", "greeting", 2])], "reached: a setting cleared"),
    "an entry that a person added": (
        [edit("Sales", "new_variable"), commit(["set", "Sales", "variables", 0])],
        "reached: a setting cleared",
    ),
    "two machines that race": ([CREATING, NEW, ["race", 0, [1], [], []]], verdicts.BEFORE_AGENT_CREATE),
}


@pytest.mark.parametrize("platform", ["atoms", "elevenlabs"])
@pytest.mark.parametrize("name", EVERYWHERE)
def test_on_each_platform_with_settings(name, platform):
    steps, counted = EVERYWHERE[name]
    assert counts_of(platform, steps)[counted] == 1


@pytest.mark.parametrize("platform", ["atoms", "elevenlabs"])
def test_an_edit_of_an_agent_that_has_just_been_created_is_backed_up(platform):
    edits = [["branches", nth, ["ship", "Returns", "greeting"]] for nth in range(4)]
    steps = [commit(["release", "Support"]), CREATING, NEW, ["apply", edits]]
    assert counts_of(platform, steps)["reached: a console edit of a setting undone"] == 1


def test_an_empty_agent_is_known_as_such_where_its_prompt_has_an_unknown_key():
    steps = [CREATING, HOLDING, commit(["set", "Returns", "voice", 0]), KILLED]
    assert counts_of("atoms", steps, prompt_read_back="flat_only")[IN_SYNC] == 1


def test_a_node_follows_the_rename_of_its_tool():
    steps = [commit(["link", "Sales", GET]), APPLY, commit(["rename", GET, "greet"], ["link", "Support"])]
    assert counts_of("elevenlabs", steps)[IN_SYNC] == 1


def test_a_run_fails_where_no_write_removes_an_entry():
    steps = [edit("Sales", "team"), commit(["set", "Sales", "variables", 2])]
    counts = counts_of("elevenlabs", steps, user_maps="merged", null_entry="refused")
    assert counts["ends: blocked by an entry that cannot be removed"] == 1


def test_a_draft_of_a_setting_blocks_its_agent():
    steps = [["console", ["draft_setting", "Support", "voice"]], *GREETS]
    assert counts_of("elevenlabs", steps)["ends: blocked by a draft"] == 1


def test_a_new_reading_changes_no_other_draw():
    odds = ADAPTERS["elevenlabs"].odds
    readings, *rest = replace(odds, readings={"new": (1, 2), **odds.readings}).account(Random(0))
    del readings["new"]
    assert (readings, *rest) == odds.account(Random(0))
