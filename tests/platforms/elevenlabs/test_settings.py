"""What only ElevenLabs' settings have: workflows, transfers, a custom model, and what branches share."""

import pytest

from controller.model.values import dig, without_nulls
from tests.support.world import agent, api_tool, secret, webhook_config


def in_prompt(**settings):
    return {"conversation_config": {"agent": {"prompt": settings}}}


def whole(name, block, **fields):
    return {"kind": "Agent", "name": name, "elevenlabs": block, **fields}


def transfers_to(name):
    params = {"system_tool_type": "transfer_to_agent", "transfers": [{"agent_id": {"agent": name}, "condition": "If."}]}
    tool = {"type": "system", "name": "transfer_to_agent", "params": params}
    return in_prompt(built_in_tools={"transfer_to_agent": tool})


def workflow(tool, **nodes):
    look_up = {"type": "tool", "tools": [{"tool_id": {"tool": tool}}]}
    edges = {"go": {"source": "start_node", "target": "look_up", "forward_condition": {"type": "unconditional"}}}
    return {"workflow": {"nodes": {"start_node": {"type": "start"}, "look_up": look_up, **nodes}, "edges": edges}}


def custom_model(url="https://llm.example.com/v1"):
    return in_prompt(llm="custom-llm", custom_llm={"url": url, "api_key": {"secret": "LLM_KEY"}})


def live(world, name, *path):
    return dig(world.console.settings(world.console.agent_id(name)), *path)


def live_prompt(world, name, *path):
    return live(world, name, "conversation_config", "agent", "prompt", *path)


def deploy(world, *manifests):
    world.declare(*manifests)
    result = world.apply()
    assert result.status == 0, result.text
    assert world.plan().actions == []
    world.requests()
    return result


@pytest.fixture
def world(elevenlabs, monkeypatch):
    elevenlabs.configure(createAgents=True, prune=True)
    monkeypatch.setenv("TOOLSYNC_SECRET_LLM_KEY", "first")
    monkeypatch.setenv("TOOLSYNC_SECRET_LLM_KEY_V2", "second")
    return elevenlabs


def test_new_agents_may_transfer_to_each_other_and_demand_authentication(world):
    open_to_all = {"platform_settings": {"auth": {"enable_auth": False}}}
    deploy(world, whole("A", transfers_to("B")), whole("B", transfers_to("A") | open_to_all))
    for name, other in ("AB", "BA"):
        (transfer,) = live_prompt(world, name, "built_in_tools", "transfer_to_agent", "params", "transfers")
        assert transfer["agent_id"] == world.console.agent_id(other)
    assert [live(world, name, "platform_settings", "auth", "enable_auth") for name in "AB"] == [True, False]


def test_no_caller_is_handed_to_a_new_agent_that_is_still_empty(world):
    world.console.add_agent("A", prompt="Be kind.")
    world.declare(whole("A", transfers_to("B")), whole("B", {"conversation_config": {"tts": {"speed": "fast"}}}))
    for _ in ("creates B", "finds B empty"):
        assert [status for _, _, status in world.apply().actions if status == "done"] == []
        assert live_prompt(world, "A", "built_in_tools", "transfer_to_agent") is None


def test_only_a_link_gets_a_new_agents_id(world):
    deploy(world, whole("A", transfers_to("A") | {"tags": ["agent name A"]}))
    assert live(world, "A", "tags") == ["agent name A"]
    assert world.console.agent_id("A") in str(live_prompt(world, "A", "built_in_tools"))


def test_true_is_not_one(world):
    for value in (1, True, 0, False):
        variables = {"dynamic_variables": {"dynamic_variable_placeholders": {"vip": value}}}
        deploy(world, whole("A", {"conversation_config": {"agent": variables}}))
        assert (
            live(world, "A", "conversation_config", "agent", *variables, "dynamic_variable_placeholders", "vip")
            is value
        )


def test_a_transfer_to_another_number_does_not_inherit_the_old_ones_digits(world):
    def dials(number, **more):
        transfer = {"phone_number": number, "condition": f"For {number}.", **more}
        tool = {"name": "transfer_to_number", "params": {"transfers": [transfer]}}
        return whole("A", in_prompt(built_in_tools={"transfer_to_number": tool}))

    deploy(world, dials("+471", post_dial_digits={"type": "static", "value": "w12"}))
    world.commit()
    deploy(world, dials("+472"))
    assert "w12" not in str(live_prompt(world, "A", "built_in_tools"))


def test_a_key_of_another_form_replaces_the_old_one(world):
    deploy(world, secret("LLM_KEY"), whole("A", custom_model()))
    deploy(world, whole("A", in_prompt(custom_llm={"api_key": {"env_var_label": "llm"}})))
    assert without_nulls(live_prompt(world, "A", "custom_llm", "api_key")) == {"env_var_label": "llm"}


@pytest.mark.parametrize("url", ["https://api.example.com/old", "https://api.example.com/moved"])
def test_a_rename_finishes_in_one_apply_with_a_declared_workflow(world, url):
    deploy(world, webhook_config("old"), whole("A", workflow("old")))
    deploy(world, webhook_config("new", {"url": url}, renamedFrom=["old"]), whole("A", workflow("new")))
    assert world.tool_names() == ["new"]
    assert live(world, "A", "workflow", "nodes", "look_up", "tools")[0]["tool_id"] == world.tool_id("new")


def test_a_tool_is_pruned_only_after_its_node_has_gone(world):
    deploy(world, webhook_config("a"), webhook_config("b"), whole("A", workflow("a")))
    world.declare(webhook_config("b"), whole("A", workflow("b")))
    assert world.apply().actions == [("update", "A", "done"), ("delete", "a", "done")]


def test_null_clears_a_workflow(world):
    deploy(world, webhook_config("old"), whole("A", workflow("old")))
    deploy(world, webhook_config("old"), whole("A", {"workflow": None}))
    assert live(world, "A", "workflow", "nodes") == {}


def test_a_link_holds_back_a_delete(world):
    deploy(world, webhook_config("a"), webhook_config("b"), whole("A", workflow("a")))
    world.declare(webhook_config("b"), whole("A", workflow("a")))
    assert world.run("apply", "--yes").status in (1, 3)
    assert world.tool_names() == ["a", "b"]


def test_a_node_whose_prompt_names_a_tool_that_it_loses_is_blocked(world):
    def node(*tools):
        links = [{"tool": each} for each in tools]
        help_ = {"type": "override_agent", "label": "Help", "additional_prompt": "Call get_order."}
        return workflow("b", help=help_ | {"additional_tool_ids": links})

    tools = webhook_config("get_order"), webhook_config("b")
    deploy(world, *tools, whole("A", node("get_order")))
    world.declare(*tools, whole("A", node()))
    assert world.apply().action("A")["blockedBy"] == ["prompt-names-removed-tool"]


def test_a_workflows_change_names_its_nodes_and_edges(world):
    deploy(world, webhook_config("a"), whole("A", workflow("a", bye={"type": "end"})))
    changed = workflow("a", stop={"type": "end"})
    changed["workflow"]["edges"]["go"]["forward_condition"] = {"type": "llm", "condition": "Asked."}
    world.declare(webhook_config("a"), whole("A", changed))
    paths = [each["path"].removeprefix("elevenlabs.workflow.") for each in world.plan().action("A")["changes"]]
    assert paths == ["nodes.bye", "nodes.stop", "edges.go.forward_condition"]
    deploy(world, webhook_config("a"), whole("A", changed))


@pytest.mark.parametrize("reading", ["kept", "lost"])
def test_the_nodes_that_procedures_generate_outlive_a_write(world, reading):
    world.read_as(generated_nodes=reading)
    tools = webhook_config("a"), webhook_config("b")
    deploy(world, *tools, whole("A", workflow("a")))
    agent_id = world.console.agent_id("A")
    world.console.use_tool(agent_id, world.tool_id("b"), "structured_procedure")
    generated = world.console.live(agent_id).body["generated"]
    assert world.plan().actions == []
    deploy(world, *tools, whole("A", workflow("a", bye={"type": "end"})))
    assert world.console.live(agent_id).body["generated"]["nodes"].keys() == generated["nodes"].keys()


def test_raising_a_secrets_version_moves_a_custom_model(world):
    deploy(world, secret("LLM_KEY"), whole("A", custom_model()))
    (change,) = deploy(world, secret("LLM_KEY", version=2), whole("A", custom_model())).action("A")["changes"]
    assert (change["before"], change["after"]) == ({"secret": "LLM_KEY"}, {"secret": "LLM_KEY_V2"})
    assert live_prompt(world, "A", "custom_llm", "api_key") == {"secret_id": world.console.secret_id("LLM_KEY_V2")}


def test_an_old_version_that_an_undeclared_setting_uses_is_not_to_be_deleted(world):
    deploy(world, secret("LLM_KEY"), whole("A", custom_model()))
    key = {"secret_id": world.console.secret_id("LLM_KEY")}
    world.console.add_agent("Other", settings=in_prompt(custom_llm={"url": "https://x.example.com", "api_key": key}))
    deploy(world, secret("LLM_KEY", version=2), whole("A", custom_model()))
    (message,) = [each["message"] for each in world.plan().json["warnings"] if each["code"] == "unused-secret"]
    assert "'Other'" in message
    assert "custom_llm.api_key" in message
    assert "delete it" not in message


def test_a_secret_does_not_follow_a_custom_model_to_a_new_host(world):
    deploy(world, secret("LLM_KEY"), whole("A", custom_model()))
    world.declare(secret("LLM_KEY"), whole("A", custom_model("https://elsewhere.example.net/v1")))
    assert world.apply().action("A")["blockedBy"] == ["secret-to-new-host"]


@pytest.mark.parametrize(
    "auth", [{"type": "bearer", "token": "LLM_KEY"}, {"type": "api_key", "name": "X", "value": "LLM_KEY"}]
)
@pytest.mark.parametrize(
    ("host", "blocks"), [("elsewhere.example.net", ["secret-to-new-host"]), ("llm.example.com", [])]
)
def test_a_tool_does_not_take_an_agents_secret_to_a_new_host(world, auth, host, blocks):
    first = [secret("LLM_KEY"), whole("A", custom_model())]
    deploy(world, *first)
    world.declare(*first, api_tool("a", url=f"https://{host}/a", auth=auth))
    world.commit()
    assert world.apply().action("a").get("blockedBy", []) == blocks
    assert world.tool_names() == ([] if blocks else ["a"])


def test_a_new_setting_takes_a_secret_to_a_new_host_only_if_a_commit_did_before(world):
    first = [secret("LLM_KEY"), whole("A", custom_model())]
    elsewhere = whole("B", custom_model("https://elsewhere.example.net/v1"))
    deploy(world, *first)
    world.declare(*first, elsewhere, whole("C", custom_model()))
    world.commit()
    result = world.apply()
    assert (result.action("B")["blockedBy"], result.action("C")["status"]) == (["secret-to-new-host"], "done")
    assert world.apply("--accept", "secret-to-new-host").status == 0
    for manifest in (whole("B", in_prompt(llm="gpt-4.1", custom_llm=None)), elsewhere):
        world.declare(*first, manifest)
        world.commit()
        assert world.apply().status == 0


def test_a_shared_setting_says_so(world):
    deploy(world, agent("A"))
    limits = {"platform_settings": {"call_limits": {"daily_limit": 5}}, **in_prompt(temperature=0.3)}
    world.declare(whole("A", limits))
    assert [each.get("sharedBy") for each in world.plan().action("A")["changes"]] == ["all branches", None]


def test_split_traffic_blocks_a_setting_that_one_branch_lacks(world):
    deploy(world, whole("A", in_prompt(temperature=0.3)))
    agent_id = world.console.agent_id("A")
    main, trial = world.console.branch(agent_id).id, world.console.add_branch(agent_id, "trial")
    world.console.split(agent_id, {main: 60, trial: 40})
    assert world.plan().actions == []
    world.console.edit_agent(agent_id, in_prompt(temperature=0.9), branch=trial)
    assert "traffic is split" in world.apply().action("A")["reason"]


def test_a_silent_rewrite_is_a_failure(world):
    world.declare(whole("A", {"platform_settings": {"privacy": {"delete_audio": True}}}))
    result = world.apply()
    assert result.status == 1
    assert "elevenlabs.platform_settings.privacy.delete_audio" in result.action("A")["reason"]


def test_switches_under_overrides_are_ordinary_settings(world):
    switches = {"agent": {"prompt": {"prompt": True, "tool_ids": True, "knowledge_base": True}}}
    deploy(world, whole("A", {"platform_settings": {"overrides": {"conversation_config_override": switches}}}))
    assert live(world, "A", "platform_settings", "overrides", "conversation_config_override", "agent", "prompt")[
        "tool_ids"
    ]


def test_an_unquoted_variable_is_typed(world):
    world.configure(createAgents=True, vars={"speed": "1.1", "voice": "123"})
    block = "elevenlabs:\n  conversation_config:\n    tts:\n      speed: ${speed}\n      voice_id: '${voice}'\n"
    world.write("tools.d/all.yaml", f"kind: Agent\nname: A\n{block}")
    assert world.apply().status == 0
    tts = live(world, "A", "conversation_config", "tts")
    assert (tts["speed"], tts["voice_id"]) == (1.1, "123")


def test_declaring_settings_costs_an_idle_run_no_request(world):
    deploy(world, agent("A", prompt="Hi."))
    world.apply()
    plain = world.requests()
    deploy(world, whole("A", in_prompt(temperature=0.3), prompt="Hi.", toolRefs=[]))
    world.apply()
    assert len(world.requests()) == len(plain)
