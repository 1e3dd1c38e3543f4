"""A test is an item of the library, whose ids are given by name."""

import pytest

from controller.sandbox.faults import Fault
from tests.conformance.test_gate import CREDENTIAL, a_test, support
from tests.platforms.elevenlabs.test_settings import deploy, live
from tests.support.world import agent, webhook_config


def calls(tool):
    referenced = {"id": {"tool": tool}, "type": "webhook"}
    return a_test("calls", {"type": "tool", "tool_call_parameters": {"referenced_tool": referenced}})


def mocks(tool):
    body = {"type": "simulation", "simulation_scenario": "A refund.", "success_conditions": ["It ends well."]}
    body["tool_mock_config"] = {"mocking_strategy": "selected", "mocked_tool_ids": [{"tool": tool}]}
    return a_test("mocks", body | {"tool_mock_overrides": {tool: [{"mock_result": "ok"}]}})


@pytest.fixture
def world(elevenlabs):
    elevenlabs.configure(prune=True)
    elevenlabs.console.add_agent("Support")
    return elevenlabs


def test_an_update_keeps_what_only_the_console_has_and_no_test_is_pruned(world):
    examples = [{"response": "Which order?", "type": "success"}]
    world.console.add_test({"name": "asks", "success_condition": "Old.", "success_examples": examples})
    world.console.add_test({"name": "theirs", "success_condition": "Theirs."})
    result = deploy(world, a_test())
    assert [(each["kind"], each["action"]) for each in result.json["actions"]] == [("test", "update")]
    assert world.console.test("asks").body["success_examples"] == examples
    world.plan()
    assert sum("/agent-testing/" in each for each in world.requests()) == 1
    assert len(world.console.tests()) == 2


@pytest.mark.parametrize("prompt", ["Help.", "Call {}."])
def test_a_test_follows_a_rename_mocks_included(world, prompt):
    def manifests(name, **fields):
        return (
            webhook_config(name, **fields),
            calls(name),
            mocks(name),
            agent("Support", name, prompt=prompt.format(name)),
        )

    world.configure(prune=True, onDrift="hold")
    world.declare(*manifests("old_one"))
    world.commit()
    deploy(world, *manifests("old_one"))
    world.declare(*manifests("new_one", renamedFrom=["old_one"]))
    world.commit()
    deploy(world, *manifests("new_one", renamedFrom=["old_one"]))
    tool_id, body = world.tool_id("new_one"), world.console.test("mocks").body
    assert world.tool_names() == ["new_one"]
    assert world.console.test("calls").body["tool_call_parameters"]["referenced_tool"]["id"] == tool_id
    assert (body["tool_mock_config"]["mocked_tool_ids"], [*body["tool_mock_overrides"]]) == ([tool_id], [tool_id])


def test_a_plan_shows_names_and_tells_a_commit_from_a_console_edit(world):
    tools = webhook_config("a"), webhook_config("b")
    world.declare(*tools, mocks("a"))
    world.commit()
    deploy(world, *tools, mocks("a"))
    world.declare(*tools, mocks("b"))
    world.commit()
    result = world.plan()
    assert result.action("mocks")["origin"] == "git"
    assert world.tool_id("a") not in result.out
    assert "tool_mock_overrides.b" in result.out
    world.console.edit_test("mocks", simulation_scenario="Typed in the console.")
    assert world.plan().action("mocks")["origin"] == "console"


def test_a_test_that_names_no_tool_is_blocked_with_its_line(world):
    world.declare(mocks("absent"))
    assert "tools.d/all.yaml:" in world.apply().action("mocks")["reason"]


def test_test_refs_own_the_attachments_but_keep_nodes_and_folders(world):
    agent_id = world.console.agent_id("Support")
    deploy(world, a_test(), a_test("other"), a_test("gone"))
    folder = world.console.add_test({"type": "folder", "name": "Smoke"})
    for test, node in ((world.console.test("asks").id, "start_node"), (world.console.test("gone").id, None)):
        world.console.attach_test(agent_id, test, node)
    world.console.attach_test(agent_id, folder)
    (change,) = deploy(world, a_test(), a_test("other"), support(None, "other", "asks")).action("Support")["changes"]
    assert (change["path"], change["before"], change["after"]) == ("testRefs", ["asks", "gone"], ["asks", "other"])
    attached = live(world, "Support", "platform_settings", "testing", "attached_tests")
    kept = [(folder, None), (world.console.test("other").id, None), (world.console.test("asks").id, "start_node")]
    assert [(each["test_id"], each["workflow_node_id"]) for each in attached] == kept
    assert deploy(world, a_test(), a_test("other"), support(None, "asks", "other")).actions == []


@pytest.mark.parametrize("route", [("POST", "/agent-testing/create"), ("GET", "/agent-testing/")])
def test_a_lost_answer_makes_no_second_test(world, route):
    world.sandbox.inject(Fault(*route, status=500, lands=True, times=1 if route[0] == "POST" else 5))
    deploy(world, a_test())
    assert len(world.console.tests()) == 1


def test_a_commit_that_declares_the_rest_of_a_list_or_a_text_does_not_declare_a_credential_in_it(world):
    def checks(*names):
        rows = [{"path": name, "eval": {"type": "exact", "expected_value": "hunter2"}} for name in names]
        return {"type": "tool", "tool_call_parameters": {"parameters": rows}}

    world.console.add_test({"name": "asks", **checks("body.order", "body.password")})
    world.console.add_tool(webhook_config("a", {"url": "https://api.example.com/a?api_key=hunter2"}))
    world.declare(a_test(body=checks("body.order")), webhook_config("a"))
    world.commit()
    assert [each["blockedBy"] for each in world.plan().json["actions"]] == [["credential-lost"]] * 2


def test_a_tests_credential_reaches_no_output(world, monkeypatch):
    monkeypatch.setenv("TOOLSYNC_VAR_key", CREDENTIAL)
    result = deploy(world, a_test(body={"success_condition": "Fine.", "dynamic_variables": {"token": "${key}"}}))
    assert world.console.test("asks").body["dynamic_variables"] == {"token": CREDENTIAL}
    assert CREDENTIAL[8:] not in result.text
    assert "Fine." in result.text
