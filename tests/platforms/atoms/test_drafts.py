"""An agent's draft is shared, and publishing ships all of it."""

import pytest

from controller.sandbox.faults import Fault
from controller.sandbox.protocol import Request
from tests.support.world import KEY, agent, client_tool

END_CALL = {"type": "end_call", "name": "hang_up", "description": "End the call."}


@pytest.fixture
def support(world):
    world.console.add_tool(client_tool("a"))
    world.console.add_tool(client_tool("b"))
    world.declare(client_tool("a"), client_tool("b"), agent("Support", "a"))
    return world.console.add_agent("Support", prompt="Live prompt", inline_tools=[END_CALL])


@pytest.mark.parametrize(("editor", "tool"), [(None, "a"), (None, "b"), ("Teammate", "a")])
def test_a_leftover_draft_is_taken_up(world, support, editor, tool):
    world.console.edit_draft(support, editor=editor, tool_refs=[world.tool_id(tool)])
    assert (world.apply().status, world.attached(support), world.console.draft(support)) == (0, ["a"], None)


@pytest.mark.parametrize(
    ("editor", "edit"),
    [
        ("Teammate", {"tool_refs": ["tool_x"]}),
        ("Teammate", {"inline_tools": []}),
        (None, {"prompt": "Mine, unfinished"}),
    ],
)
def test_any_other_draft_blocks_the_agent_and_stays(world, support, editor, edit):
    world.console.edit_draft(support, editor=editor, **edit)
    draft = world.console.draft(support)
    assert (world.plan().status, world.apply().status, world.writes()) == (3, 3, [])
    assert world.console.draft(support) == draft


def test_a_draft_does_not_matter_to_an_agent_in_sync(world, support):
    world.apply()
    world.console.edit_draft(support, prompt="Unfinished")
    assert world.apply().status == 0


@pytest.mark.parametrize("moment", [("GET", "/branches"), ("PUT", "/draft"), ("GET", "/diff")])
def test_an_edit_that_arrives_meanwhile_is_neither_published_nor_lost(world, support, moment):
    world.on_request(*moment, lambda: world.console.edit_draft(support, prompt="Typing"))
    assert world.apply().status == 3
    assert (world.console.live(support).prompt, world.console.draft(support).prompt) == ("Live prompt", "Typing")


def test_an_edit_in_the_last_instant_is_reported_with_the_revision_to_restore(world, support):
    before = world.console.revisions(support)[-1].id
    world.on_request("POST", "/publish", lambda: world.console.edit_draft(support, prompt="Typing"))
    result = world.apply()
    assert result.status == 1
    assert f"restore revision {before}" in result.action("Support")["reason"]


def test_a_publish_that_arrives_meanwhile_is_not_undone(world, support):
    def teammate_publishes():
        world.console.edit_draft(support, inline_tools=[{**END_CALL, "name": "goodbye"}])
        world.console.publish(support)

    world.on_request("PUT", "/draft", teammate_publishes)
    assert (world.apply().status, world.attached(support)) == (0, ["a"])
    assert world.console.live(support).inline_tools[0]["name"] == "goodbye"


def test_a_tool_deleted_meanwhile_is_not_published(world, support):
    world.on_request("PUT", "/draft", lambda: world.console.delete_tool(world.tool_id("a")))
    assert (world.apply().status, world.attached(support), world.console.draft(support)) == (1, [], None)


def test_a_failed_scan_gives_the_reason_and_discards_our_draft(world, support):
    world.platform.scan_seconds, world.platform.scan_failure = 2, "prompt injection suspected"
    result = world.apply()
    assert (result.status, world.attached(support), world.console.draft(support)) == (1, [], None)
    assert "prompt injection suspected" in result.action("Support")["reason"]


def test_a_failed_scan_leaves_a_teammates_draft(world, support):
    world.platform.scan_seconds, world.platform.scan_failure = 2, "no"
    world.console.edit_draft(support, tool_refs=[world.tool_id("a")])
    assert world.apply().status == 1
    assert world.console.draft(support).tool_refs == [world.tool_id("a")]


def test_a_draft_discarded_during_its_scan_is_no_success(world, support):
    world.platform.scan_seconds = 30
    world.sandbox.after = lambda request, _: request.path.endswith("/publish") and world.console.discard_draft(support)
    assert (world.apply().status, world.attached(support)) == (1, [])


def test_a_scan_that_outlasts_a_run_is_waited_out_by_the_next(world, support):
    world.platform.scan_seconds = 250
    assert "has not ended" in world.apply().action("Support")["reason"]
    world.requests()
    assert (world.apply().status, world.writes(), world.attached(support)) == (0, [], ["a"])


def test_a_publish_refused_for_the_rate_is_checked_again_before_it_is_resent(world, support):
    world.sandbox.inject(Fault("POST", "/publish$", status=429))
    world.sandbox.after = lambda _, answer: answer.status == 429 and world.console.edit_draft(support, prompt="Typing")
    assert (world.apply().status, world.console.live(support).prompt) == (3, "Live prompt")


def test_a_freeze_fails_agents_at_once_and_lets_tools_through(world, support):
    world.platform.freeze = True
    world.declare(client_tool("c"), agent("Support", "c"))
    result = world.apply()
    assert result.actions == [("create", "c", "done"), ("update", "Support", "failed")]
    assert len(world.writes()) == 2


def test_only_the_live_branch_is_written(world, support):
    main = world.console.revisions(support)
    world.console.make_live(support, world.console.add_branch(support, "next"))
    assert (world.apply().status, world.attached(support)) == (0, ["a"])
    assert world.console.revisions(support)[0].id != main[0].id


def test_an_agent_costs_at_most_twelve_requests(world, support):
    world.platform.scan_seconds = 1
    assert world.apply().status == 0
    assert len([request for request in world.requests() if support in request]) <= 12


def test_the_sandbox_restores_a_revision_as_a_new_head(world, support):
    assert world.apply().status == 0
    first = world.console.revisions(support)[0]
    path = f"/agent/{support}/branches/{world.platform.agents[support].live_branch_id}/revisions/{first.id}/restore"
    answer = world.sandbox.handle(Request("POST", path, headers={"authorization": f"Bearer {KEY}"}))
    assert answer.body["data"]["revision"]["revisionNumber"] == 3
    assert world.console.live(support) == first.config
