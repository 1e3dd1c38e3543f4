"""Someone else acts between two requests of a run. These are histories of the simulation, written out."""

import pytest

from controller.sandbox.faults import Fault
from tests.support.world import agent, client_tool

END_CALL = {"type": "end_call", "name": "hang_up", "description": "End the call."}


@pytest.fixture
def support(world):
    world.console.add_tool(client_tool("a"))
    world.declare(client_tool("a"), agent("Support", "a"))
    return world.console.add_agent("Support", prompt="Live prompt")


@pytest.fixture
def reverted(world, support):
    """A publish that attaches the tool is still being scanned, and Git no longer wants it."""
    world.platform.scan_seconds = 250
    assert world.apply().status == 1
    world.platform.scan_seconds = 0
    world.declare(client_tool("a"), agent("Support"))
    return support


@pytest.mark.parametrize("answer_is_lost", [False, True])
def test_a_draft_that_covers_a_teammates_edit_is_never_taken_up(world, support, answer_is_lost):
    world.on_request("PUT", "/draft", lambda: world.console.edit_draft(support, inline_tools=[END_CALL]))
    world.sandbox.inject(Fault("PUT", drop=True, lands=True, times=int(answer_is_lost)))
    assert (world.apply().status, world.apply().status, world.attached(support)) == (3, 3, [])


def test_a_draft_that_covers_a_prompt_by_the_keys_own_user_is_never_taken_up(world, support):
    def edit_before_the_second_write(request, answer):
        if answer.status == 400:
            world.on_request("PUT", "/draft", lambda: world.console.edit_draft(support, editor=None, prompt="Mine"))

    world.read_as(draft_without_prompt="refused")
    world.sandbox.after = edit_before_the_second_write
    assert (world.apply().status, world.apply().status, world.attached(support)) == (3, 3, [])


@pytest.mark.parametrize("references", ["resolved", "hidden_in_draft"])
def test_a_revert_outlasts_the_publish_that_it_reverts(world, reverted, references):
    world.read_as(references=references)
    assert world.apply().status == 0
    world.clock.skip(300)
    assert world.attached(reverted) == []


@pytest.mark.parametrize("ending", ["/draft", "/diff"])
def test_a_publish_that_lands_while_the_agent_is_read_is_planned_against(world, reverted, ending):
    world.on_request("GET", ending, lambda: world.clock.skip(300))
    assert (world.apply().status, world.attached(reverted)) == (0, [])


def test_a_scan_that_never_ends_blocks_its_agent(world, support):
    world.platform.scan_seconds = 10_000
    world.apply()
    result = world.apply()
    assert (result.status, "still in its security scan" in result.action("Support")["reason"]) == (3, True)


def test_a_new_draft_with_our_revision_number_is_not_discarded(world, support):
    def start_afresh():
        world.console.discard_draft(support)
        world.console.edit_draft(support, editor=None, prompt="Mine, unfinished")

    world.on_request("GET", "/diff", start_afresh)
    assert (world.apply().status, world.console.draft(support).prompt) == (3, "Mine, unfinished")


def test_a_new_draft_with_our_revision_number_is_not_published(world, support):
    def start_afresh():
        world.console.discard_draft(support)
        world.console.edit_draft(support, tool_refs=["tool_theirs"])

    world.read_as(references="hidden_in_draft")
    world.on_request("GET", "/diff", start_afresh)
    assert (world.apply().status, world.attached(support)) == (3, [])


def test_a_teammates_draft_that_looks_like_ours_against_the_old_head_is_not_published(world, support):
    def publish_and_start_to_undo():
        world.console.edit_draft(support, prompt="Published")
        world.console.publish(support)
        world.console.edit_draft(support, prompt="Live prompt")

    world.on_request("GET", "/diff", publish_and_start_to_undo)
    assert (world.apply().status, world.console.live(support).prompt) == (0, "Published")
    assert world.console.draft(support).prompt == "Live prompt"


def test_a_tool_taken_over_during_a_scan_is_not_deleted(world, support):
    old = world.console.add_tool(client_tool("orders_old"))
    world.configure(prune=["orders_*"])
    world.platform.scan_seconds = 30
    world.on_request("POST", "/publish", lambda: world.console.edit_tool(old, name="crm_find"))
    assert (world.apply().status, world.tool_names()) == (3, ["a", "crm_find"])


@pytest.mark.parametrize(("description", "status"), [("Theirs.", 3), ("Ours.", 0)])
def test_a_tool_edited_since_the_plan_is_not_overwritten(world, support, description, status):
    def edit():
        world.console.edit_tool(world.tool_id("a"), description=description)
        world.clock.skip(10)

    world.declare(client_tool("a", description="Ours."), agent("Support"))
    world.on_request("GET", "/branches", edit)
    assert (world.apply().status, world.definition("a")["description"], world.writes()) == (status, description, [])


@pytest.mark.parametrize("answer_is_lost", [False, True])
@pytest.mark.parametrize("scan_seconds", [0, 5])
def test_a_head_that_trails_its_draft_is_waited_for(world, support, scan_seconds, answer_is_lost):
    world.read_as(head="trails")
    world.platform.scan_seconds, world.platform.head_lag = scan_seconds, 60
    world.sandbox.inject(Fault("POST", "/publish$", drop=True, lands=True, times=int(answer_is_lost)))
    assert world.apply().status == 0
    assert len(world.console.revisions(support)) == 2


@pytest.mark.parametrize("wait", [0, 75], ids=["still scanning", "draft closed"])
def test_the_next_run_waits_for_a_head_that_trails(world, reverted, wait):
    world.read_as(head="trails")
    world.platform.head_lag = 60
    world.clock.skip(wait)
    assert world.apply().status == 0
    assert world.attached(reverted) == []
