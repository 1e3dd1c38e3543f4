"""toolsync import of what ElevenLabs' CLI keeps. Its version 1.3.0 wrote the folder elevenlabs_cli, in `make peers`."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml

from controller.model.values import dig
from controller.platforms import platform_named
from tests.support.world import client_config, webhook_config

PULLED = Path(__file__).with_name("elevenlabs_cli")
PROMPT = ("conversation_config", "agent", "prompt")
TOKEN = "sk_live_9fK2mQ7xLp4Zr8Tw"


@pytest.fixture
def world(elevenlabs):
    elevenlabs.configure(createAgents=True)
    return elevenlabs


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(PULLED, tmp_path / "cli")


def agent_file(agent=(), top=(), **prompt):
    return {"name": "A", "conversation_config": {"agent": {**dict(agent), "prompt": prompt}}, **dict(top)}


def convert(world, data):
    return world.run("import", world.write("a.json", json.dumps(data)))


def written(world):
    return {each.name: each.read_text() for each in (world.root / "tools.d").iterdir()}


def deployed(world, name):
    result = world.apply()
    assert result.status == 0, result.text
    assert world.plan().actions == []
    return world.console.settings(world.console.agent_id(name))


def test_a_folder_fills_an_empty_workspace(world, folder):
    result = world.run("import", folder)
    assert "Imported 2 tools and 2 agents." in result.out
    billing, (listed, *_) = world.root / "tools.d/agent-billing.yaml", result.out.split("custom_llm.api_key.secret_id")
    literal = dig(yaml.safe_load(billing.read_text()), "elevenlabs", *PROMPT, "custom_llm", "api_key", "secret_id")
    assert f"the id {literal} stays literal" in listed
    billing.write_text(billing.read_text().replace(f"secret_id: {literal}", "env_var_label: key"))
    live = deployed(world, "Support line")
    assert world.attached(world.console.agent_id("Support line")) == ["get_order"]
    assert dig(live, "workflow", "nodes", "show", "tools")[0]["tool_id"] == world.tool_id("show_order")
    (transfer,) = dig(live, *PROMPT, "built_in_tools", "transfer_to_agent", "params", "transfers")
    assert transfer["agent_id"] == world.console.agent_id("Billing")
    assert dig(live, "conversation_config", "agent", "first_message") == "It costs ${price}."
    assert yaml.safe_load(written(world)["agent-support-line.yaml"])["elevenlabs"]["tags"] == ["007", "true", "1e3"]
    before = written(world)
    assert "Imported 0 tools; 4 skipped" in world.run("import", folder / "agents.json").out
    assert written(world) == before


def test_one_agent_brings_the_tools_that_the_indexes_beside_it_name(world, folder):
    assert world.run("import", folder / "agent_configs/Support-line.json").status == 0
    assert {*written(world)} == {
        "agent-support-line.yaml",
        "agent-support-line.md",
        "get_order.yaml",
        "show_order.yaml",
    }


def test_the_remedy_for_an_agent_file_in_tools_d_works(world):
    tools = shutil.copytree(PULLED, world.root / "tools.d", dirs_exist_ok=True)
    *errors, _ = world.run("validate").err.splitlines()
    assert len(errors) == 2
    for error in errors:
        assert "an agent file of the ElevenLabs CLI" in error
        assert "move it out of tools.d, and run `toolsync import` on it" in error
        file = world.root / error.partition(":")[0]
        assert world.run("import", file.rename(world.root / file.name)).status == 0
    assert world.run("validate").status == 0
    assert yaml.safe_load((tools / "agent-support-line.yaml").read_text())["toolRefs"] == ["get_order"]


@pytest.mark.parametrize("ids", [{}, {"tool_ids": []}, {"tool_ids": ["tool_1", "tool_2"]}])
def test_a_tool_that_only_the_agent_holds_becomes_a_manifest(world, ids):
    tools = [webhook_config("a"), client_config("b"), {"type": "system", "name": "end_call", "description": ""}]
    convert(world, agent_file(tools=tools, **ids))
    assert dig(deployed(world, "A"), *PROMPT, "built_in_tools", "end_call", "name") == "end_call"
    assert world.attached(world.console.agent_id("A")) == ["a", "b"]


def test_an_id_without_a_name_works_in_its_own_account(world):
    tool_id = world.console.add_tool(webhook_config("a"))
    world.console.add_agent("A", tool_ids=[tool_id])
    assert "no index names this tool" in convert(world, agent_file(tool_ids=[tool_id])).out
    plan = world.plan()
    assert (plan.status, plan.actions) == (0, [])


def test_what_is_dropped_is_listed_and_nothing_unset_is_cleared(world):
    settings = {"auth": {"shareable_token": TOKEN}, "ban": None}
    result = convert(world, agent_file(top={"agent_id": "x", "platform_settings": settings}, built_in_tools={}))
    lost = [line.split()[1] for line in result.out.splitlines() if "lost:" in line]
    assert lost == ["agent_id,", "platform_settings.auth.shareable_token,"]
    block = yaml.safe_load(written(world)["agent-a.yaml"])["elevenlabs"]
    assert block == {"conversation_config": {"agent": {"prompt": {"built_in_tools": {}}}}}


def test_each_credential_becomes_a_variable_of_the_same_type(world, monkeypatch):
    values = {"api_key": TOKEN, "pin": "48151623", "password": 16234815}
    prompt = f"Send {TOKEN} with ${{x}}."
    result = convert(world, agent_file({"dynamic_variables": {"dynamic_variable_placeholders": values}}, prompt=prompt))
    for name, value in values.items():
        assert str(value) not in result.text + str(written(world))
        assert f"TOOLSYNC_VAR_a_{name}" in result.out
        monkeypatch.setenv(f"TOOLSYNC_VAR_a_{name}", str(value))
    live = deployed(world, "A")
    assert dig(live, "conversation_config", "agent", "dynamic_variables", "dynamic_variable_placeholders") == values
    assert world.console.live(world.console.agent_id("A")).prompt == prompt


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        ({"name": "A", "conversationConfig": {}}, "camel case.*pull --settings"),
        (agent_file(toolIds=["t"]), "camel case.*pull --settings"),
        (agent_file(tool_ids=["t", "u"], tools=[{"type": "mcp", "name": "m"}]), "only some of its tools"),
        (agent_file(tools=[{"type": "mcp", "name": "m"}]), r"not imported \(m\)"),
        (agent_file(built_in_tools=["end_call"]), "built_in_tools' is not in the form"),
        (agent_file(top={"workflow": "x"}), "'workflow' must be a mapping"),
        (agent_file(top={"workflow": {"nodes": {"a": 3}}}), "'workflow.nodes.a' must be a mapping"),
        (agent_file(knowledge_base="x"), "knowledge_base' must be a list"),
        ({"name": "A", "chat_history": "x"}, "'chat_history' must be a list"),
        (agent_file(mcp_server_ids=[None]), "an item of this list is empty or null"),
        (agent_file(tool_ids=[{}]), "no id"),
        (agent_file(tools=["end_call"]), "no tool with a name"),
        (agent_file(temperature=float("nan")), "NaN"),
        (agent_file(rag=json.loads("[" * 400 + "]" * 400)), "too deeply"),
        (agent_file(top={"platform_settings": {"testing": {"attached_tests": ["t"]}}}), "no 'test_id'"),
        (agent_file(prompt="\ud800"), "half of a character"),
        (agent_file(top={"platform_settings": {"archived": True}}), "archived"),
    ],
)
def test_what_cannot_be_converted_is_refused_by_name(world, data, reason):
    result = convert(world, data)
    assert re.search(f"skipped A: .*{reason}", result.out)
    assert (result.status, written(world)) == (1, {})


def test_an_index_with_environments_is_refused(world, folder):
    (folder / "agents.json").write_text(json.dumps({"agents": [{"name": "A", "environments": {}}]}))
    result = world.run("import", folder)
    assert re.search("agents.json has 'environments'.*pull --settings", result.err)
    assert (result.status, written(world)) == (1, {})


def test_each_file_of_a_folder_that_is_left_out_is_named(world, folder):
    (folder.parent / "outside.json").write_text(json.dumps(agent_file()))
    (folder / "agent_configs/broken.json").write_text('{"name": ')
    paths = ["../outside.json", "agent_configs/gone.json", "agent_configs\\broken.json"]
    (folder / "agents.json").write_text(json.dumps({"agents": [{"config": each} for each in paths]}))
    rows = world.run("import", folder, "--format", "json").json["operations"]
    unlisted = ["agent_configs/Billing.json", "agent_configs/Support-line.json"]
    assert [row["name"] for row in rows if row["reason"]] == ["outside", "gone", "broken", *unlisted]


def test_no_file_is_overwritten(world):
    world.write("tools.d/agent-a.md", "Mine.")
    world.declare(client_config("b"), path="tools.d/agent-a.yaml")
    before = written(world)
    convert(world, agent_file(prompt="Theirs."))
    assert written(world).items() > before.items()


def test_an_agent_is_kept_to_the_environments_of_its_platform(world):
    world.add_sandbox("atoms")
    convert(world, agent_file(tools=[webhook_config("a")]))
    assert yaml.safe_load(written(world)["agent-a.yaml"])["environments"] == ["production"]


def with_tests(world, tool_id, agent_id, put):
    """Write a CLI's folder. `put` gives a test its id."""
    turn = {"role": "user", "message": "Hi.", "time_in_call_secs": 1, "agent_metadata": {"agent_id": agent_id}}
    mocks = {"mocking_strategy": "selected", "mocked_tool_ids": [tool_id]}
    tests = {
        "asks": {"type": "llm", "chat_history": [turn], "success_condition": "It asks.", "dynamic_variables": {}},
        "calls": {"type": "tool", "tool_call_parameters": {"referenced_tool": {"id": tool_id, "type": "webhook"}}},
        "mocks": {"type": "simulation", "simulation_scenario": "A refund.", "success_conditions": ["It ends."]},
    }
    tests["mocks"] |= {"tool_mock_config": mocks, "tool_mock_overrides": {tool_id: [{"mock_result": "ok"}]}}
    ids = {name: put({"name": name, **body}) for name, body in tests.items()}
    attached = [{"test_id": ids["asks"], "workflow_node_id": "start"}, {"test_id": ids["mocks"]}, {"test_id": "tfld_1"}]
    files = {
        "tests": {ids[name]: {"id": ids[name], "name": name, **body} for name, body in tests.items()},
        "tools": {tool_id: webhook_config("a")},
        "agents": {agent_id: agent_file(top={"platform_settings": {"testing": {"attached_tests": attached}}})},
    }
    for key, items in files.items():
        rows = [{"id": each, "config": f"{key[:-1]}_configs/{body['name']}.json"} for each, body in items.items()]
        world.write(f"cli/{key}.json", json.dumps({key: rows}))
        for row in rows:
            world.write(f"cli/{row['config']}", json.dumps(items[row["id"]]))
    return world.root / "cli", attached


def test_tests_fill_an_empty_workspace_with_the_ids_of_its_tools(world):
    folder, _ = with_tests(world, "tool_old", "agent_old", lambda body: f"test_{body['name']}")
    result = world.run("import", folder)
    assert "Imported 1 tool, 3 tests and 1 agent." in result.out
    for loss in ("the workflow node start", "the folder of tests tfld_1", "which conversation"):
        assert re.search(f"lost: .*{loss}", result.out)
    assert "_old" not in str(written(world))
    assert yaml.safe_load(written(world)["agent-a.yaml"])["testRefs"] == ["asks", "mocks"]
    attached = dig(deployed(world, "A"), "platform_settings", "testing", "attached_tests")
    assert [world.console.test(each["test_id"]).body["name"] for each in attached] == ["asks", "mocks"]
    tool_id, mocks = world.tool_id("a"), world.console.test("mocks").body
    assert world.console.test("calls").body["tool_call_parameters"]["referenced_tool"]["id"] == tool_id
    assert (mocks["tool_mock_config"]["mocked_tool_ids"], [*mocks["tool_mock_overrides"]]) == ([tool_id], [tool_id])


@pytest.mark.parametrize("has_index", [True, False])
def test_in_its_own_workspace_an_agent_with_tests_plans_nothing(world, has_index):
    agent_id = world.console.add_agent("A")
    folder, attached = with_tests(world, world.console.add_tool(webhook_config("a")), agent_id, world.console.add_test)
    world.console.edit_agent(agent_id, {"platform_settings": {"testing": {"attached_tests": attached}}})
    if not has_index:
        (folder / "tests.json").unlink()
    result = world.run("import", folder / "agent_configs/A.json")
    assert ("Imported 1 tool, 2 tests and 1 agent." if has_index else "stays literal, at testRefs") in result.out
    plan = world.plan()
    assert (plan.status, plan.actions) == (0, [])


def test_one_test_file_lists_each_id_that_no_index_names(world):
    folder, _ = with_tests(world, "tool_old", "agent_old", lambda body: f"test_{body['name']}")
    (folder / "tools.json").unlink()
    result = world.run("import", folder / "test_configs/mocks.json")
    assert result.out.count("the id tool_old stays literal") == 2
    assert list(written(world)) == ["test-mocks.yaml"]


def test_a_simulation_without_a_scenario_is_a_test():
    body = {"type": "simulation", "success_conditions": ["It ends."]}
    assert platform_named("elevenlabs").exported("test", {"name": "ends", **body}).body == body
