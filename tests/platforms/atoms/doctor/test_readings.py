import pytest

from controller.sandbox.atoms.readings import READINGS
from controller.sandbox.faults import Fault

NEVER_DETERMINED = {"console_save", "head", "repeated_secret"}
UNWORKABLE = {("tool_list", "paged"), ("references", "hidden")}


# The first value of each reading is its default, so one run tries all of those.
@pytest.mark.parametrize(
    "chosen",
    [
        {name: values[0] for name, values in READINGS.items()},
        *({name: value} for name, values in READINGS.items() for value in values[1:]),
    ],
    ids=lambda chosen: str(chosen) if len(chosen) == 1 else "defaults",
)
def test_each_reading_is_told_apart_or_left_open(world, doctor, busy_agent, chosen):
    world.read_as(**chosen)
    world.platform.list_lag = 4.5
    for number in range(chosen.get("agent_page_cap", 0)):
        world.console.add_agent(f"Graph {number}", workflow_type="workflow_graph")

    result = doctor("--write")

    assert result.readings.keys() == READINGS.keys()
    for name, value in chosen.items():
        assert result.readings[name] == (None if name in NEVER_DETERMINED else value), name
    assert all(found in (None, getattr(world.platform.readings, other)) for other, found in result.readings.items())
    assert result.status == bool(chosen.items() & UNWORKABLE)
    assert len(world.tool_names()) == 3


def test_nothing_is_reported_without_evidence(world, doctor):
    world.read_as(active_version="lags", references="hidden", tool_list="lagging")
    world.console.add_agent("New")
    result = doctor()
    assert set(result.readings.values()) == {None}
    assert (result.status, result.checks["references"]) == (0, "warning")


def test_edits_that_cancel_out_do_not_pass_for_hidden_references(world, doctor, busy_agent):
    world.console.edit_draft(busy_agent, tool_refs=world.console.live(busy_agent).tool_refs)
    assert doctor().readings["references"] is None


def test_a_publish_during_the_run_does_not_pass_for_lag(world, doctor, busy_agent):
    world.on_request("GET", "/branches", lambda: world.console.publish(busy_agent))
    assert doctor().readings["active_version"] is None


def test_a_refusal_of_every_update_settles_nothing(world, doctor):
    world.sandbox.inject(Fault(method="PATCH", status=400, times=None))
    result = doctor("--write")
    assert [result.readings[name] for name in ("patch", "empty_body", "basic_username")] == [None] * 3
    assert (result.checks["update"], result.checks["clean-up"]) == ("failed", "ok")


@pytest.mark.parametrize(("reading", "status"), [("resolved", "ok"), ("flat_only", "warning")])
def test_prompts_are_read_back_without_a_write(world, doctor, busy_agent, reading, status):
    world.read_as(prompt_read_back=reading)
    result = doctor()
    assert result.checks["prompts"] == status
    assert result.readings["prompt_read_back"] == reading
