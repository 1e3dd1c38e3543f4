"""Whole agents on ElevenLabs: adopted, copied to a second workspace, followed and restored."""

import json
import os

import pytest
import yaml

from controller.model.values import dig
from controller.sandbox.elevenlabs.platform import ElevenLabsPlatform
from controller.sandbox.gateway import Sandbox
from controller.sandbox.server import serve
from tests.conformance.test_gate import a_test
from tests.platforms.elevenlabs.test_settings import custom_model, deploy, in_prompt, live, whole, workflow
from tests.support.world import KEY, agent, secret, webhook_config

FILE = "tools.d/agent-support.yaml"


def run(world, *arguments, status=0):
    result = world.run(*arguments)
    assert result.status == status, result.text
    return result


def manifest(world, path=FILE):
    return yaml.safe_load((world.root / path).read_text())


def transfer(agent_id):
    params = {"system_tool_type": "transfer_to_agent", "transfers": [{"agent_id": agent_id, "condition": "If."}]}
    return {"transfer_to_agent": {"type": "system", "name": "transfer_to_agent", "params": params}}


def furnish(console):
    """Give a workspace two agents that use one of everything."""
    tool, key = console.add_tool(webhook_config("get_order")), console.add_secret("LLM_KEY")
    nodes = workflow("")
    nodes["workflow"]["nodes"]["look_up"]["tools"] = [{"tool_id": tool}]
    uses = in_prompt(
        llm="custom-llm",
        custom_llm={"url": "https://llm.example.com/v1", "api_key": {"secret_id": key}},
        knowledge_base=[{"type": "text", "name": "Facts", "id": console.add_document("Facts")}],
        mcp_server_ids=[console.add_mcp_server("crm")],
    )
    support = console.add_agent("Support", tool_ids=[tool], prompt="Call get_order.", settings=uses | nodes)
    billing = console.add_agent(
        "Billing", prompt="Explain bills.", settings=in_prompt(built_in_tools=transfer(support))
    )
    console.edit_agent(support, in_prompt(built_in_tools=transfer(billing)))
    return support


def contents(workspace):
    """Both agents, with each id replaced by a name."""
    console = workspace.console
    ids = {console.agent_id(name): name for name in ("Support", "Billing")}
    text = json.dumps([console.settings(each) for each in ids])
    ids |= {console.tool("get_order").id: "get_order", console.secret_id("LLM_KEY"): "LLM_KEY"}
    for each, name in (ids | workspace.documents | workspace.mcp_servers).items():
        text = text.replace(each, name)
    agents = json.loads(text)
    for each in agents:
        del each["platform_settings"]["auth"]["shareable_token"]
    return agents


def add_staging(world, **settings):
    config = manifest(world, "toolsync.yaml")
    config["environments"]["staging"] = {
        "target": "elevenlabs",
        "rateLimit": 1000,
        "apiKeyEnv": "ELEVENLABS_STAGING_KEY",
        **settings,
    }
    config["environments"]["staging"]["organizationId"] = "second"
    config["environments"]["production"]["organizationId"] = world.platform.workspace_id
    world.write("toolsync.yaml", yaml.safe_dump(config | {"defaultEnvironment": "production"}))


def test_a_workspace_is_adopted_copied_changed_and_reverted(elevenlabs, monkeypatch, clock):
    world, second = elevenlabs, ElevenLabsPlatform(clock=clock.now)
    furnish(world.console)
    original = contents(world.platform)
    run(world, "pull", "--settings")
    assert world.plan().actions == []
    assert manifest(world, "tools.d/secret-llm_key.yaml") == secret("LLM_KEY")

    second.api_key, second.workspace_id = KEY, "second"
    # So that its ids are not the first workspace's.
    for name in ("Other", "Another", "Facts"):
        second.console.add_document(name)
    second.console.add_mcp_server("crm")
    monkeypatch.setenv("ELEVENLABS_STAGING_KEY", KEY)
    monkeypatch.setenv("TOOLSYNC_SECRET_LLM_KEY", "value")

    first = os.environ["ELEVENLABS_BASE_URL"]

    def deploy_both():
        for name, address in (("staging", origin), ("production", first)):
            monkeypatch.setenv("ELEVENLABS_BASE_URL", address)
            run(world, "apply", "--yes", "--env", name)
        return [contents(each) for each in (world.platform, second)]

    with serve(Sandbox(second)) as origin:
        add_staging(world, createAgents=True)
        world.commit("Adopt")
        assert deploy_both() == [original, original]

        changed = manifest(world)
        changed["elevenlabs"]["conversation_config"]["tts"]["voice_id"] = "deeper"
        world.write(FILE, yaml.safe_dump(changed))
        world.write("tools.d/agent-support.md", "Call get_order, briefly.\n")
        world.commit("Change the voice and the prompt")
        for support, billing in deploy_both():
            assert dig(support, "conversation_config", "tts", "voice_id") == "deeper"
            assert dig(support, "conversation_config", "agent", "prompt", "prompt") == "Call get_order, briefly."
            assert billing == original[1]

        world.git("revert", "--no-edit", "HEAD")
        assert deploy_both() == [original, original]


def test_hosts_literal_ids_and_detaches_stay_in_their_environment(elevenlabs):
    world, support = elevenlabs, furnish(elevenlabs.console)
    add_staging(world)
    world.console.edit_agent(support, in_prompt(native_mcp_server_ids=["mcp_unknown"]))
    run(world, "pull", "--settings")
    assert manifest(world)["overrides"] == {
        "production": {"elevenlabs": in_prompt(native_mcp_server_ids=["mcp_unknown"])}
    }
    shared = manifest(world)["elevenlabs"]
    local = {"custom_llm": {"url": "https://other.example.com/v1"}, "built_in_tools": {"transfer_to_agent": None}}
    world.console.edit_agent(support, in_prompt(temperature=0.75, **local))
    run(world, "pull")
    assert manifest(world)["overrides"]["production"]["elevenlabs"] == in_prompt(
        native_mcp_server_ids=["mcp_unknown"], **local
    )
    shared["conversation_config"]["agent"]["prompt"]["temperature"] = 0.75
    assert manifest(world)["elevenlabs"] == shared
    assert world.plan().actions == []


def test_a_link_follows_a_tool_that_was_renamed_in_the_console(elevenlabs):
    world = elevenlabs
    furnish(world.console)
    run(world, "pull", "--settings")
    world.commit()
    world.console.edit_tool(world.tool_id("get_order"), name="find_order")
    run(world, "pull")
    assert manifest(world)["elevenlabs"]["workflow"]["nodes"]["look_up"]["tools"][0]["tool_id"] == {
        "tool": "find_order"
    }
    assert world.plan().actions == []


def test_a_list_keeps_only_the_keys_that_it_wrote(elevenlabs):
    world = elevenlabs
    agent_id = world.console.add_agent("A")
    criterion = {"id": "kind", "name": "kind", "conversation_goal_prompt": "Was it kind?"}
    deploy(world, whole("A", {"platform_settings": {"evaluation": {"criteria": [criterion]}}}))
    edited = criterion | {"conversation_goal_prompt": "Was it brief?"}
    world.console.edit_agent(
        agent_id, {"platform_settings": {"evaluation": {"criteria": [edited | {"type": "prompt"}]}}}
    )
    run(world, "pull")
    assert manifest(world, "tools.d/all.yaml") == [
        whole("A", {"platform_settings": {"evaluation": {"criteria": [edited]}}})
    ]


def test_a_restore_brings_back_a_node_with_its_pruned_tool(elevenlabs):
    world = elevenlabs
    world.configure(createAgents=True, prune=True)
    deploy(world, webhook_config("a"), webhook_config("b"), whole("A", workflow("a", bye={"type": "end"})))
    deploy(world, webhook_config("b"), whole("A", workflow("b")))
    run(world, "restore", "A")
    run(world, "apply", "--yes")
    nodes = live(world, "A", "workflow", "nodes")
    assert (nodes["look_up"]["tools"][0]["tool_id"], nodes["bye"]["type"]) == (world.tool_id("a"), "end")


def test_a_restore_writes_a_key_that_the_manifest_has_stopped_writing(elevenlabs):
    def node(**keys):
        return whole("A", {"workflow": {"nodes": {"help": {"type": "override_agent", "label": "Help", **keys}}}})

    world = elevenlabs
    world.console.add_agent("A")
    deploy(world, node(additional_prompt="Old."))
    deploy(world, node(additional_prompt="New."))
    deploy(world, node())
    run(world, "restore", "A")
    assert manifest(world, "tools.d/all.yaml") == [node(additional_prompt="Old.")]


@pytest.mark.parametrize("version", [None, 2])
def test_a_restore_removes_a_new_model_and_leaves_a_rotated_secret(elevenlabs, monkeypatch, version):
    world = elevenlabs
    for name in ("LLM_KEY", "LLM_KEY_V2"):
        monkeypatch.setenv(f"TOOLSYNC_SECRET_{name}", name)
    world.console.add_agent("A")
    before = live(world, "A")
    deploy(world, secret("LLM_KEY"), whole("A", custom_model()))
    if version:
        deploy(world, secret("LLM_KEY", version=version), whole("A", custom_model()))
        assert "earlier version of the secret" in run(world, "restore", "A", status=3).out
    else:
        run(world, "restore", "A")
        run(world, "apply", "--yes")
        assert live(world, "A") == before


def test_declared_tests_of_an_agent_are_followed_and_restored(elevenlabs):
    world, tests = elevenlabs, [a_test("one"), a_test("two")]
    agent_id = world.console.add_agent("A")
    deploy(world, *tests, agent("A", testRefs=["one"]))
    world.console.attach_test(agent_id, world.console.test("two").id)
    run(world, "pull")
    assert manifest(world, "tools.d/all.yaml")[-1] == agent("A", testRefs=["one", "two"])
    deploy(world, *tests, agent("A", testRefs=[]))
    run(world, "restore", "A")
    assert manifest(world, "tools.d/all.yaml")[-1] == agent("A", testRefs=["one", "two"])


def test_a_platform_without_settings_refuses_the_flag(kore):
    assert "leave out --settings" in run(kore, "pull", "--settings", status=1).err
