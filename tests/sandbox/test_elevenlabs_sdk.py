"""The vendor's SDK was written against the real service, so it judges both the stand-in and what toolsync sends.

This is one test, so that a parallel run imports the SDK once. The SDK reports nothing about its use.
"""

import os

import httpx
import pytest

from tests.support.elevenlabs_sdk import problems, request_problems
from tests.support.world import KEY, client_config, webhook_config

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

    with subtests.test("the check finds what the SDK lets through"):
        check_that_mistakes_are_found()
    with subtests.test("the SDK works against the stand-in"), httpx.Client(trust_env=False) as http:
        sdk = ElevenLabs(api_key=KEY, base_url=os.environ["ELEVENLABS_BASE_URL"], httpx_client=http)
        drive_the_stand_in(elevenlabs, sdk)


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
    for use in ("tool_node", "additional_tools", "node_config", "procedure", "voicemail"):
        world.console.use_tool(agent_id, order.id, use)
    assert [each.name for each in typed(agents.list()).agents] == ["Support"]
    (main,) = typed(agents.branches.list(agent_id)).results
    change = {"agent": {"prompt": {"tool_ids": [order.id]}}}
    agents.update(agent_id, branch_id=main.id, conversation_config=change)
    assert typed(agents.get(agent_id)).conversation_config.agent.prompt.tool_ids == [order.id]
    assert [each.has_draft for each in typed(agents.procedures.list(agent_id, main.id)).procedures] == [False]
    assert [each.type for each in typed(tools.get_dependent_agents(order.id)).agents] == ["available", "unknown"]

    with pytest.raises(ApiError) as refusal:
        tools.delete(order.id)
    assert refusal.value.status_code == 409
    tools.delete(order.id, force=True)
    tools.delete(bell.id)
    assert world.tool_names() == []
    assert misfits == []
    world.console.delete_agent(agent_id)
    world.console.delete_secret("KEY")
