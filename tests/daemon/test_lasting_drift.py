import pytest

from tests.support.world import agent, api_tool


@pytest.fixture
def other(world):
    """A committed tool that is edited in the console, and an undeclared agent that uses it."""
    world.configure(onDrift="hold")
    world.declare(api_tool("a"), agent("Support", "a"))
    tool_id = world.console.add_tool(api_tool("a"))
    world.console.add_agent("Support", tool_refs=[tool_id])
    world.commit()
    world.console.edit_tool(tool_id, timeout=9000)
    return world.console.add_agent("Other", tool_refs=[tool_id])


@pytest.mark.parametrize(("writes", "result"), [(False, "drifted"), (True, "blocked")])
def test_agents_are_read_once_in_ten_passes(world, start, other, writes, result):
    world.configure(**({"onDrift": "hold"} if writes else {}))
    daemon = start(writes=writes)
    daemon.tick()
    world.requests()
    assert {daemon.tick() for _ in range(10)} == {result}
    assert sum("/branches" in request for request in world.requests()) == 2


@pytest.mark.parametrize(("reading", "passes"), [("follows", 1), ("lags", 10)])
def test_a_publish_is_still_noticed(world, start, other, reading, passes):
    daemon = start(writes=False)
    daemon.tick()
    world.read_as(active_version=reading)
    world.console.edit_draft(other, tool_refs=[])
    world.console.publish(other)
    for _ in range(passes):
        daemon.tick()
    assert [list(action.agents) for action in daemon.record.plan.actions] == [["Support"]]


def test_nothing_is_deleted_on_remembered_agents(world, start, other):
    world.configure(prune=True)
    daemon = start()
    assert daemon.tick() == "applied"
    # A listing does not show a draft.
    world.console.edit_draft(other, tool_refs=[world.console.add_tool(api_tool("old"))])
    world.requests()
    daemon.tick()
    assert world.writes() == []
    assert any("open draft" in (action.reason or "") for action in daemon.record.plan.actions)
