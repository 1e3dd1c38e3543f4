import pytest

from tests.planning.building import agent, live, planned, remote, tool
from tests.support.world import client_tool


def test_the_digest_covers_the_environment_and_masked_values():
    def digest(new="one", old="two", **settings):
        return planned([tool(headers={"A": new})], [remote(headers={"A": old})], **settings).digest

    assert len({digest(), digest(new="x"), digest(old="x"), digest(name="other"), digest(account_id="x")}) == 5


def test_the_digest_covers_an_agents_references():
    assert planned([agent()], [live("x")]).digest != planned([agent()], [live("y")]).digest


def test_order_foreign_tools_and_waivers_leave_the_digest_alone():
    declared, found = [tool("a"), tool("b")], [remote("x_1"), remote("x_2")]
    other = planned(declared[::-1], [remote("foreign"), *found[::-1]], prune=("x_*",), allow_deletes=2)
    assert planned(declared, found, prune=("x_*",)).digest == other.digest


@pytest.mark.parametrize(
    ("setting", "strict", "lenient"), [("suspend", True, False), ("maxDeletes", 1, 2), ("onDrift", "hold", "revert")]
)
def test_a_plan_that_was_reviewed_as_blocked_is_stale_once_the_setting_is_eased(
    world, tmp_path, setting, strict, lenient
):
    settings = {"prune": True, "maxDeletes": 2}
    world.configure(**settings | {setting: strict})
    world.declare(client_tool("edited"))
    world.commit()
    world.console.add_tool(client_tool("edited", description="By hand."))
    world.console.add_tool(client_tool("old"))
    world.console.add_tool(client_tool("older"))
    assert world.run("plan", "--out", tmp_path / "plan.json").status == 3

    world.configure(**settings | {setting: lenient})
    assert world.plan().status == 0
    result = world.run("apply", "--plan", tmp_path / "plan.json")
    assert world.writes() == []
    assert result.status == 3
