import copy

import pytest

from controller.sandbox.atoms.readings import READINGS
from tests.support.world import agent, client_tool


@pytest.fixture
def bank(world):
    ids = {name: world.console.add_tool(client_tool(name)) for name in ("balance", "freeze", "verify")}
    playbooks = {
        "router": {"fallbackPlaybookId": "general"},
        "globalToolRefs": [ids["balance"]],
        "playbooks": [
            {"id": "card.fraud", "prompt": "Call freeze.", "toolRefs": ["balance"], "tools": [client_tool("own")]},
            {"id": "general", "prompt": "Help.", "toolRefs": ["verify"]},
        ],
        "verifications": [{"id": "pin", "toolRefs": [ids["verify"]]}],
    }
    return world.console.add_agent("Bank", workflow_type="multi_agents", playbooks=playbooks)


@pytest.mark.parametrize("list_diff", READINGS["list_diff"])
def test_only_the_named_lists_change(world, bank, list_diff):
    world.read_as(list_diff=list_diff)
    expected = copy.deepcopy(world.console.live(bank).playbooks)
    world.declare(client_tool("freeze"), client_tool("new"), agent("Bank", "new", playbooks={"card.fraud": ["freeze"]}))
    result = world.apply()
    assert result.status == 0, result.text
    assert [change["path"] for change in result.action("Bank")["changes"]] == ["toolRefs", "playbooks.card.fraud"]
    expected["globalToolRefs"] = [world.tool_id("new")]
    expected["playbooks"][0]["toolRefs"] = [world.tool_id("freeze")]
    assert world.console.live(bank).playbooks == expected
    assert world.apply().actions == []


@pytest.mark.parametrize("list_diff", READINGS["list_diff"])
def test_an_edit_to_a_playbooks_prompt_blocks_the_agent(world, bank, list_diff):
    world.read_as(list_diff=list_diff)
    edited = world.console.live(bank).playbooks
    edited["playbooks"][1]["prompt"] = "Unfinished"
    world.console.edit_draft(bank, editor=None, playbooks=edited)
    world.declare(agent("Bank"))
    assert (world.apply().status, world.writes()) == (3, [])


def test_an_unknown_playbook_is_blocked_with_the_known_ones(world, bank):
    world.declare(agent("Bank", playbooks={"fraud": []}))
    assert "its playbooks are card.fraud, general" in world.plan().action("Bank")["reason"]


def test_the_embedded_sandbox_provides_playbooks(project):
    project.configure(sandbox=True)
    for playbooks in ({"one": ["a"]}, {"one": ["a"], "two": ["a"]}):
        project.declare(client_tool("a"), agent("Bank", playbooks=playbooks))
        assert project.apply().action("Bank")["status"] == "done"
