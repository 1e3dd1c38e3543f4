"""Tools as the JSON editor of ElevenLabs' console shows them."""

import json

import pytest

from controller.platforms.elevenlabs.console import from_console
from tests.importing.test_nested import asked, deployed
from tests.support.world import api_tool, client_config, webhook_config


def row(name, value_type="llm_prompt", **rest):
    blank = {"dynamic_variable": "", "constant_value": "", "enum": None, "is_system_provided": False}
    return {
        "id": name,
        "type": "string",
        "value_type": value_type,
        "description": name,
        **blank,
        "required": True,
        **rest,
    }


SEATS = row("seats", type="array", items=row("seats_item", type="object", properties=[row("no", required=False)]))
CLIENT = client_config("call", parameters=[row("seat_no"), SEATS], force_pre_tool_speech="force", response_mocks=[])
REQUEST = {
    "url": "https://a.example/{flight}",
    "method": "POST",
    "path_params_schema": [row("flight", required=False)],
    "query_params_schema": [row("who", "dynamic_variable", dynamic_variable="user"), row("q", required=False)],
    "request_body_schema": row(
        "body", type="object", properties=[row("n", "constant", type="integer", constant_value="32")]
    ),
    "request_headers": [
        {"type": "value", "name": "Accept", "value": "*/*"},
        {"type": "dynamic_variable", "name": "X-User", "variable_name": "user"},
    ],
    "auth_connection": None,
}
WEBHOOK = webhook_config("call", REQUEST, force_pre_tool_speech="auto")


def bring(world, tool):
    return world.run("import", world.write("saved.json", json.dumps(tool)))


def test_a_client_tool_is_converted_whole(elevenlabs):
    bring(elevenlabs, CLIENT)
    tool = deployed(elevenlabs)
    items = {"type": "object", "description": "seats_item", "properties": {"no": asked("no")}}
    properties = {"seat_no": asked("seat_no"), "seats": asked("seats", type="array", items=items)}
    assert tool["parameters"] == {"type": "object", "properties": properties, "required": ["seat_no", "seats"]}
    assert tool["pre_tool_speech"] == "force"


def test_the_remedy_for_a_webhook_in_tools_d_converts_it_whole(elevenlabs):
    file = elevenlabs.write("tools.d/saved.json", json.dumps(WEBHOOK))
    error, _ = elevenlabs.run("validate").err.splitlines()
    assert "ElevenLabs' console, not a manifest; move it out of tools.d, and run `toolsync import`" in error
    assert elevenlabs.run("import", file.rename(elevenlabs.root / file.name)).status == 0
    request = deployed(elevenlabs, "api_schema")
    assert (request["url"], request["path_params_schema"]) == (REQUEST["url"], {"flight": asked("flight")})
    who = {"type": "string", "dynamic_variable": "user"}
    assert request["query_params_schema"] == {"properties": {"who": who, "q": asked("q")}, "required": ["who"]}
    assert request["request_body_schema"]["properties"] == {"n": {"type": "integer", "constant_value": 32}}
    assert request["request_headers"] == {"Accept": "*/*", "X-User": {"variable_name": "user"}}


@pytest.mark.parametrize(
    ("given", "key", "value"),
    [
        ({"query_params_schema": []}, "query_params_schema", None),
        ({"path_params_schema": {"properties": [row("a")]}}, "path_params_schema", {"a": asked("a")}),
        ({"path_params_schema": {"id": row("id")}}, "path_params_schema", {"id": asked("id")}),
        (
            {"request_headers": [{"type": "secret", "name": "K", "secret_id": "s"}]},
            "request_headers",
            {"K": {"secret_id": "s"}},
        ),
    ],
)
def test_each_spelling_of_a_request(given, key, value):
    assert from_console(webhook_config("a", given))["api_schema"][key] == value


AGAIN = "; correct that in the console's editor, and save the tool again"


@pytest.mark.parametrize(
    ("tool", "reason"),
    [
        (client_config("a", parameters=[row("x"), row("x")]), f"'x' is given to two parameters{AGAIN}"),
        (client_config("a", parameters=[row("x"), "y"]), f"a parameter has no 'id'{AGAIN}"),
        (client_config("a", parameters=[row("x", "from_the_future")]), "'x' has a 'value_type' that"),
        (client_config("a", parameters=[row("x", "constant")]), f"'x' has no 'constant_value'{AGAIN}"),
        (client_config("a", parameters=[row("x", enum="y")]), "x.enum' must be a list; correct the file"),
        (client_config("a", parameters="x"), "must be a mapping; correct the file"),
        (client_config("a", assignments={"x": "y"}), "'assignments'"),
        (client_config("a", response_timeout_secs=9999), "120 seconds"),
        (webhook_config("a", {"request_headers": [{"type": "vault", "name": "K"}]}), "'K' has no text, secret or"),
        (webhook_config("a", {"url": "https://a.example/{{id}}"}), "refuses {{name}} in a URL"),
        ({"workflowType": "x", "tools": [api_tool("a", llmParameters=[{"name": "x", "type": "date"}])]}, "llmPara"),
        ({"workflowType": "x", "tools": [api_tool("a", method="FETCH")]}, "'method'"),
    ],
)
def test_what_cannot_be_read_is_refused_and_never_ignored(elevenlabs, tool, reason):
    result = bring(elevenlabs, tool)
    assert "skipped a: " in result.out
    assert reason in result.out
    assert (result.status, list((elevenlabs.root / "tools.d").iterdir())) == (1, [])


def test_a_secrets_id_is_said_to_stay_literal(elevenlabs):
    result = bring(
        elevenlabs, webhook_config("a", {"request_headers": [{"type": "secret", "name": "K", "secret_id": "s1"}]})
    )
    assert "the id s1 stays literal, at api_schema.request_headers.K.secret_id" in result.out
