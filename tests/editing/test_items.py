"""Tests on ElevenLabs: adopted, copied to a second workspace, followed and restored."""

import pytest

from controller.sandbox.elevenlabs.platform import ElevenLabsPlatform
from controller.sandbox.gateway import Sandbox
from controller.sandbox.server import serve
from tests.conformance.test_gate import CREDENTIAL, a_test
from tests.editing.test_settings import add_staging, manifest, run
from tests.platforms.elevenlabs.test_agent_tests import mocks
from tests.platforms.elevenlabs.test_settings import deploy
from tests.support.world import KEY, webhook_config

ASKS, MOCKS = "tools.d/test-asks.yaml", "tools.d/test-mocks.yaml"


def mocking(tool_id, name="mocks"):
    config = {"mocking_strategy": "selected", "mocked_tool_ids": [tool_id]}
    overrides = {tool_id: [{"mock_result": ""}]}
    return {"name": name, "type": "simulation", "tool_mock_config": config, "tool_mock_overrides": overrides}


@pytest.fixture
def world(elevenlabs):
    """An agent with two tests, adopted and committed."""
    console = elevenlabs.console
    tool = console.add_tool(webhook_config("get_order"))
    support = console.add_agent("Support", tool_ids=[tool], prompt="Call get_order.")
    for body in ({"name": "asks", **a_test()["elevenlabs"]}, mocking(tool)):
        console.attach_test(support, console.add_test(body))
    run(elevenlabs, "pull", "--settings")
    elevenlabs.commit()
    return elevenlabs


def edit(world, path, old, new):
    text = (world.root / path).read_text()
    assert old in text
    world.write(path, text.replace(old, new))


def test_tests_are_adopted_and_copied_to_an_empty_workspace(world, monkeypatch, clock):
    assert world.plan().actions == []
    assert manifest(world)["testRefs"] == ["asks", "mocks"]
    assert [*manifest(world, ASKS)["elevenlabs"]] == ["type", "chat_history", "success_condition"]
    second = ElevenLabsPlatform(clock=clock.now)
    second.api_key, second.workspace_id = KEY, "second"
    # So that its ids are not the first workspace's.
    second.console.add_document("Other")
    monkeypatch.setenv("ELEVENLABS_STAGING_KEY", KEY)
    with serve(Sandbox(second)) as origin:
        add_staging(world, createAgents=True)
        monkeypatch.setenv("ELEVENLABS_BASE_URL", origin)
        run(world, "apply", "--yes", "--env", "staging")
    console = second.console
    tool, body = console.tool("get_order").id, console.test("mocks").body
    assert tool != world.tool_id("get_order")
    assert (body["tool_mock_config"]["mocked_tool_ids"], [*body["tool_mock_overrides"]]) == ([tool], [tool])
    assert console.test("asks").body == world.console.test("asks").body
    attached = console.settings(console.agent_id("Support"))["platform_settings"]["testing"]["attached_tests"]
    assert [each["test_id"] for each in attached] == [console.test(name).id for name in ("asks", "mocks")]


def test_twins_credentials_and_dead_ids_block_no_plan(elevenlabs):
    world, console = elevenlabs, elevenlabs.console
    support = console.add_agent("Support", prompt="Help.")
    twins = [console.add_test({"name": "twin", "success_condition": text}) for text in ("One.", "Two.")]
    console.add_test({"name": "asks", "success_condition": "Fine.", "dynamic_variables": {"token": CREDENTIAL}})
    console.add_test(mocking("tool_gone"))
    for each in (twins[1], "test_gone"):
        console.attach_test(support, each)
    result = run(world, "pull", "--settings", status=3)
    assert "dynamic_variables: left out" in result.out
    assert "tool_mock_overrides: left out" in result.out
    assert manifest(world)["testRefs"] == [twins[1]]
    assert world.plan().actions == [("update", "Support", "pending")]
    run(world, "pull", "--settings", "--secrets-as-vars", "asks")
    assert manifest(world, ASKS)["elevenlabs"]["dynamic_variables"] == {"token": "${asks_token}"}
    assert CREDENTIAL not in result.text + "".join(each.read_text() for each in world.root.glob("tools.d/*"))


def test_a_pull_merges_and_ends_a_hold(world):
    world.configure(onDrift="hold")
    edit(world, ASKS, "money", "cash")
    world.commit()
    world.console.edit_test("asks", success_condition="Typed.")
    assert "toolsync pull --env production asks" in world.plan().action("asks")["reason"]
    assert "kept    test asks" in run(world, "pull", "--env", "production", "asks").out
    world.commit()
    run(world, "apply", "--yes")
    body = world.console.test("asks").body
    assert (body["success_condition"], body["chat_history"][0]["message"]) == ("Typed.", "I want my cash back.")

    edit(world, ASKS, "Typed.", "Mine.")
    world.console.edit_test("asks", success_condition="Theirs.")
    assert "changed both here and on the platform" in run(world, "pull", status=3).out
    run(world, "pull", "--overwrite", "asks")
    assert world.plan().actions == []


def test_a_pull_follows_renames_and_keeps_what_was_deleted_on_one_side(world):
    world.console.edit_tool("get_order", name="find_order")
    run(world, "pull", "find_order")
    assert [*manifest(world, MOCKS)["elevenlabs"]["tool_mock_overrides"]] == ["find_order"]
    world.console.edit_test("asks", name="inquires")
    run(world, "pull", "inquires")
    assert (manifest(world, ASKS)["name"], manifest(world)["testRefs"]) == ("inquires", ["inquires", "mocks"])
    assert world.plan().actions == []
    world.commit()
    world.console.delete_test("inquires")
    (world.root / MOCKS).unlink()
    result = run(world, "pull", "--settings")
    assert "kept    test mocks" in result.out
    assert "an apply would create it" in result.out
    assert sorted(manifest(world)["testRefs"]) == ["inquires", "mocks"]


def test_a_mocked_tool_that_was_deleted_in_the_console_is_no_conflict(world):
    world.console.delete_tool("get_order", force=True)
    world.console.edit_test("mocks", simulation_max_turns=7)
    run(world, "pull")
    body = manifest(world, MOCKS)["elevenlabs"]
    assert (body["simulation_max_turns"], [*body["tool_mock_overrides"]]) == (7, ["get_order"])
    assert body["tool_mock_config"]["mocked_tool_ids"] == [{"tool": "get_order"}]


def test_a_change_of_the_attachments_stays_in_its_environment(world):
    add_staging(world)
    world.commit()
    world.console.attach_test(world.console.agent_id("Support"), world.console.add_test({"name": "new"}))
    run(world, "pull")
    assert manifest(world)["testRefs"] == ["asks", "mocks"]
    assert manifest(world)["overrides"] == {"production": {"testRefs": ["asks", "mocks", "new"]}}


@pytest.mark.parametrize("has_key", [True, False])
def test_a_restore_makes_the_backup_live(elevenlabs, monkeypatch, has_key):
    world, tools = elevenlabs, (webhook_config("a"), webhook_config("b"))
    deploy(world, *tools, mocks("a"))
    world.console.edit_test("mocks", simulation_max_turns=7)
    saved, changed = world.console.test("mocks").body, mocks("b")
    changed["elevenlabs"] |= {"simulation_max_turns": 9, "environment": "qa"}
    deploy(world, *tools, changed)
    world.declare(*tools, mocks("b"))
    with monkeypatch.context() as patch:
        if not has_key:
            patch.delenv("ELEVENLABS_API_KEY")
        run(world, "restore", "mocks")
    assert world.tool_id("a") not in (world.root / "tools.d/all.yaml").read_text()
    run(world, "apply", "--yes")
    assert world.console.test("mocks").body == saved


def test_a_restore_leaves_a_credential(elevenlabs):
    elevenlabs.console.add_test({"name": "asks", "dynamic_variables": {"token": CREDENTIAL}})
    deploy(elevenlabs, a_test(body={"dynamic_variables": {}}, accept=["credential-lost"]))
    result = run(elevenlabs, "restore", "asks", status=3)
    assert "--secrets-as-vars" in result.out
    assert CREDENTIAL not in result.text + (elevenlabs.root / "tools.d/all.yaml").read_text()
