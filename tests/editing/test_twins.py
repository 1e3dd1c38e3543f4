"""Two agents that each have their own tool of one name."""

import pytest

from tests.editing.test_environments import beside_production
from tests.editing.test_pull import manifest, pull, pull_to_empty_plan
from tests.editing.test_restore import deploy, restore_and_apply
from tests.support.world import agent, client_config, client_tool


def twins(world):
    """Gives the ids of the two tools, and that of the agent Hotel, which has the first."""
    tool, key = (client_tool, "tool_refs") if hasattr(world.console, "edit_draft") else (client_config, "tool_ids")
    room, table = (world.console.add_tool(tool("book", description=word)) for word in ("A room.", "A table."))
    world.console.add_agent("Diner", **{key: [table]})
    return room, table, world.console.add_agent("Hotel", **{key: [room]})


def pinned(room, table):
    return client_tool("book", description="A room.", id=room), client_tool("book", description="A table.", id=table)


@pytest.mark.parametrize("platform", ["world", "elevenlabs"])
def test_an_ambiguous_name_is_pulled_as_an_id(request, platform):
    world = request.getfixturevalue(platform)
    room, table, _ = twins(world)
    for _ in range(2):
        pull_to_empty_plan(world)
        assert [manifest(world, f"agent-{name}")["toolRefs"] for name in ("hotel", "diner")] == [[room], [table]]


@pytest.mark.parametrize("changed", ["platform", "here"])
def test_the_other_twin_is_taken_or_kept_like_any_reference(world, changed):
    room, table, hotel = twins(world)
    world.declare(*pinned(room, table), agent("Hotel", room))
    world.commit()
    if changed == "here":
        world.declare(*pinned(room, table), agent("Hotel", table))
    else:
        world.console.edit_draft(hotel, tool_refs=[table])
        world.console.publish(hotel)
    pull(world)
    assert manifest(world, "all")[2] == agent("Hotel", table)


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_listed_name_becomes_an_id_unless_another_account_gets_the_list(world, is_shared):
    if is_shared:
        beside_production(world)
    room, table, _ = twins(world)
    world.declare(*pinned(room, table), agent("Hotel", "book"))
    world.commit()
    pull(world, "Hotel")
    assert manifest(world, "all")[2] == agent("Hotel", "book" if is_shared else room)


def test_a_twin_is_restored_by_its_id(world):
    room, table, hotel = twins(world)
    deploy(world, *pinned(room, table), agent("Hotel", table))
    restore_and_apply(world, "Hotel")
    assert list(world.console.live(hotel).tool_refs) == [room]
