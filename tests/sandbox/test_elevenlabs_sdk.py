"""The vendor's SDK was written against the real service, so it judges both the stand-in and what toolsync sends.

This is one test, so that a parallel run imports the SDK once. The SDK reports nothing about its use.
"""

import os
import random
import shutil
from operator import attrgetter

import httpx
import pytest

from controller.sandbox.elevenlabs.settings import KNOWN_KEYS
from tests.conformance.test_any_settings import elevenlabs_block
from tests.conformance.test_gate import BETTER, GOOD, a_test, support
from tests.importing.test_console import CLIENT, WEBHOOK
from tests.importing.test_failures import bring, posting
from tests.importing.test_nested import FUNCTION
from tests.importing.test_nested import ORDER as ORDER_BODY
from tests.platforms.elevenlabs.test_agent_tests import calls, mocks
from tests.platforms.elevenlabs.test_settings import custom_model, transfers_to, whole, workflow
from tests.sandbox.test_elevenlabs_settings import whole_agent
from tests.support.elevenlabs_sdk import problems, request_problems
from tests.support.elevenlabs_tools import round_trip
from tests.support.world import KEY, agent, api_tool, client_config, client_tool, secret, webhook_config

TEXT = {"type": "string", "description": "Some text."}
ORDER = webhook_config(
    "order",
    {
        "url": "https://api.example.com/{id}",
        "method": "POST",
        "path_params_schema": {"id": TEXT},
        "query_params_schema": {"properties": {"q": TEXT}},
        "request_body_schema": {"type": "object", "properties": {"tags": {"type": "array", "items": TEXT}}},
    },
    assignments=[{"dynamic_variable": "status", "value_path": "a.0"}],
)


def test_the_sdk_agrees_with_the_stand_in_and_with_toolsync(elevenlabs, monkeypatch, subtests):
    from elevenlabs import ElevenLabs

    empty = elevenlabs.platform.dump()
    with subtests.test("the check finds what the SDK lets through"):
        check_that_mistakes_are_found()
    with subtests.test("the SDK works against the stand-in"), httpx.Client(trust_env=False) as http:
        sdk = ElevenLabs(api_key=KEY, base_url=os.environ["ELEVENLABS_BASE_URL"], httpx_client=http)
        drive_the_stand_in(elevenlabs, sdk)
    with subtests.test("every body that toolsync sends fits the SDK's types"):
        elevenlabs.platform.load(empty)
        check_what_toolsync_sends(elevenlabs, monkeypatch)
    with subtests.test("any tool of the SDK's types is pulled whole"):
        elevenlabs.platform.load(empty)
        assert round_trip(elevenlabs, monkeypatch, seed=0, count=16) == []
    with subtests.test("what is imported in the vendor's form fits the SDK's types"):
        elevenlabs.platform.load(empty)
        check_what_is_imported(elevenlabs)


def check_what_is_imported(world):
    shutil.rmtree(world.root / "tools.d")
    world.write("tools.d/none.yaml", "")
    for document in (
        posting(ORDER_BODY),
        FUNCTION | {"name": "function"},
        CLIENT | {"name": "saved"},
        WEBHOOK | {"name": "hook"},
    ):
        assert bring(world, document, path=f"{document.get('name', 'shop')}.json").status == 0
    assert world.apply().status == 0
    assert len(world.tool_names()) == 4
    for name in world.tool_names():
        assert request_problems("POST", "/v1/convai/tools", {"tool_config": world.definition(name)}) == []


def check_that_mistakes_are_found():
    def found(config):
        return request_problems("POST", "/v1/convai/tools", {"tool_config": config})

    assert found(ORDER) == []
    assert found(client_config("a", timeout=1)) == ["body.tool_config.timeout: unknown key"]
    assert "'later' is not one of" in found(client_config("a", execution_mode="later"))[0]
    assert "'5' is not int" in found(client_config("a", response_timeout_secs="5"))[0]
    assert found({"type": "client", "name": "a"}) == ["body.tool_config.description: missing"]
    assert found(client_config("a", parameters={"type": "object", "properties": {"p": {**TEXT, "title": "P"}}}))
    assert found(webhook_config("a", {"request_headers": {"X": {"secret": "NAME"}}}))
    assert request_problems("POST", "/v1/convai/secrets", {"name": "a", "value": "b"}) == ["body.type: missing"]
    assert request_problems("PATCH", "/v1/convai/agents/a", {"conversation_config": {"agent": {"tool_ids": []}}})


def drive_the_stand_in(world, sdk):
    from elevenlabs.core.api_error import ApiError

    answers, misfits = [], []
    world.sandbox.after = lambda request, response: answers.append(response.body)

    def typed(result):
        """The SDK builds its results without validating them."""
        misfits.extend(problems(answers[-1], type(result)))
        return result

    tools, agents, secrets = sdk.conversational_ai.tools, sdk.conversational_ai.agents, sdk.conversational_ai.secrets
    assert sdk.user.get().workspace_id == "sandbox-workspace"
    secret = typed(secrets.create(name="KEY", value="value"))
    assert [each.secret_id for each in typed(secrets.list()).secrets] == [secret.secret_id]

    order = typed(tools.create(request={"tool_config": ORDER}))
    assert order.tool_config.response_timeout_secs == 20
    bell = typed(tools.create(request={"tool_config": client_config("bell")}))
    assert typed(tools.update(bell.id, request={"tool_config": client_config("ring")})).tool_config.name == "ring"
    first = typed(tools.list(page_size=1, sort_by="created_at", sort_direction="asc"))
    second = tools.list(cursor=first.next_cursor, sort_by="created_at", sort_direction="asc")
    assert [each.id for each in first.tools + second.tools] == [order.id, bell.id]

    agent_id = world.console.add_agent("Support", prompt="Help.")
    world.console.add_agent("Private", tool_ids=[order.id], hidden=True)
    for use in ("tool_node", "additional_tools", "node_config", "procedure", "structured_procedure", "voicemail"):
        world.console.use_tool(agent_id, order.id, use)
    assert [each.name for each in typed(agents.list()).agents] == ["Support"]
    (main,) = typed(agents.branches.list(agent_id)).results
    change = {"agent": {"prompt": {"tool_ids": [order.id]}}}
    agents.update(agent_id, branch_id=main.id, conversation_config=change)
    assert typed(agents.get(agent_id)).conversation_config.agent.prompt.tool_ids == [order.id]
    versions = typed(agents.branches.get(agent_id, main.id)).most_recent_versions
    assert typed(agents.get(agent_id, version_id=versions[1].id)).conversation_config.agent.prompt.tool_ids == []
    assert [each.has_draft for each in typed(agents.procedures.list(agent_id, main.id)).procedures] == [False] * 2
    assert [each.type for each in typed(tools.get_dependent_agents(order.id)).agents] == ["available", "unknown"]

    document_id, server_id = world.console.add_document("FAQ"), world.console.add_mcp_server("crm")
    assert [each.id for each in typed(sdk.conversational_ai.knowledge_base.list()).documents] == [document_id]
    assert [each.config.name for each in typed(sdk.conversational_ai.mcp_servers.list()).mcp_servers] == ["crm"]
    whole = whole_agent(order.id, document_id, server_id, agent_id, secret.secret_id)
    created = typed(agents.create(**whole)).agent_id
    assert typed(agents.get(created)).platform_settings.auth.enable_auth is False
    assert typed(agents.update(created, tags=["new"])).tags == ["new"]
    for place, known in KNOWN_KEYS.items():
        assert known == set(type(attrgetter(place)(agents.get(created))).model_fields) - {"safety"}, place

    tests, history = sdk.conversational_ai.tests, [{"role": "user", "message": "Hello.", "time_in_call_secs": 1}]
    call = {
        "referenced_tool": {"id": bell.id, "type": "client"},
        "parameters": [{"path": "a", "eval": {"type": "anything"}}],
    }
    bodies = [
        {"type": "llm", "success_examples": [{"type": "success", "response": "Hello."}]},
        {"type": "tool", "tool_call_parameters": call},
        {"type": "simulation", "tool_mock_overrides": {order.id: [{"mock_result": "ok"}]}},
    ]
    wanted = []
    for body in bodies:
        test_id = typed(tests.create(request={**body, "name": "old"})).id
        typed(tests.update(test_id, request={**body, "name": "new", "chat_history": history}))
        assert typed(tests.get(test_id)).name == "new"
        wanted.append({"test_id": test_id})
    world.console.attach_test(agent_id, world.console.add_test({"type": "folder", "name": "All"}))
    assert len(typed(agents.get(agent_id)).platform_settings.testing.attached_tests) == 1
    assert [each.type for each in typed(tests.list()).tests] == ["folder", "simulation", "tool", "llm"]
    started = typed(agents.run_tests(agent_id, tests=wanted, agent_config_override={"conversation_config": change})).id
    assert [each.status for each in typed(tests.invocations.get(started)).test_runs] == ["passed", "failed", "passed"]
    tests.invocations.cancel(started)
    assert [each.credits_used for each in typed(tests.invocations.list(agent_id=agent_id)).results] == [3]
    tests.delete(test_id)

    with pytest.raises(ApiError) as refusal:
        tools.delete(order.id, request_options={"max_retries": 0})
    assert refusal.value.status_code == 409
    tools.delete(order.id, force=True)
    tools.delete(bell.id)
    assert world.tool_names() == []
    assert not misfits, "\n".join(misfits)


def check_what_toolsync_sends(world, monkeypatch):
    monkeypatch.setenv("TOOLSYNC_SECRET_LLM_KEY", "value")
    monkeypatch.setenv("TOOLSYNC_SECRET_KEY", "value")
    world.configure(prune=True)
    world.console.add_tool(webhook_config("changed"), response_mocks=[{"mock_result": "ok"}])
    world.console.add_agent("Support", tool_ids=[world.console.add_tool(client_config("old"))])
    parameters = [
        {"name": "id", "type": "text", "description": "The id.", "required": True},
        {"name": "count", "type": "number", "description": "How many."},
        {"name": "size", "type": "enum", "description": "The size.", "values": ["S", "L"]},
    ]
    new = api_tool(
        "new",
        method="POST",
        url="https://api.example.com/{{id}}?size={{size}}&v=2",
        llmParameters=parameters,
        requestBody='{"item": {"count": {{count}}, "gift": true}, "caller": "{{caller}}"}',
        headers={"X-Caller": "{{caller}}", "Accept": "application/json"},
        auth={"type": "bearer", "token": "KEY"},
        responseVariables=[{"variableName": "status", "jsonPath": "$.a[0].b"}],
    )
    tools = [new, api_tool("changed", timeout=9000), client_tool("bell", llmParameters=parameters), ORDER]
    world.declare(secret("KEY"), *tools, agent("Support", "new", prompt="Use new.", accept=["variable-newly-required"]))
    world.requests()
    result = world.apply()
    assert result.status == 0, result.text
    world.configure(createAgents=True)
    world.read_as(user_maps="replaced")
    pick = random.Random(0)
    for block in (transfers_to("Support") | workflow("new"), custom_model(), *map(elevenlabs_block, [pick] * 6)):
        world.declare(secret("KEY"), secret("LLM_KEY"), *tools, whole("New", block, accept=["variable-newly-required"]))
        result = world.apply()
        assert result.status == 0, result.text
    world.configure(createAgents=True, testBeforePublish=True)
    for tool, prompt in (("new", GOOD), ("changed", BETTER)):
        tested = support(prompt, "asks", "mocks", elevenlabs=workflow(tool), accept=["variable-newly-required"])
        world.declare(secret("KEY"), *tools, a_test(), calls(tool), mocks(tool), tested)
        result = world.apply()
        assert result.status == 0, result.text
    writes = [each for each in world.sandbox.log if each.method != "GET"]
    kinds = {f"{each.method} {each.path.split('/')[3]}" for each in writes}
    assert kinds == {
        "POST secrets",
        "POST tools",
        "PATCH tools",
        "POST agents",
        "POST agent-testing",
        "PUT agent-testing",
        "PATCH agents",
        "DELETE tools",
    }
    assert [found for each in writes for found in request_problems(each.method, each.path, each.body)] == []
    assert [each.path for each in writes if "force" in each.query] == []
