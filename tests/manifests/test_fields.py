from pathlib import Path

import pytest

API = "type: api_call\nname: a\ndescription: d\n"
CLIENT = "type: client_tool\nname: a\ndescription: d\n"


@pytest.mark.parametrize(
    ("head", "field", "written", "value"),
    [
        (API, "enabled", "false", False),
        (API, "enabled", "", True),
        (API, "method", "get", "GET"),
        (API, "url", "'{{host}}/a'", "{{host}}/a"),
        (API, "timeout", "'8000'", 8000),
        (API, "headers", "{X-Api-Key: NO, order_id: 0123}", {"X-Api-Key": "NO", "order_id": "0123"}),
        (API, "queryParams", "[{key: v, value: 1.10}]", [{"key": "v", "value": "1.10"}]),
        (API, "requestBody", "{a: 10, b: no, c: true, d: ~}", '{"a": 10, "b": "no", "c": true, "d": null}'),
        (API, "requestBody", "'{\"a\": {{a}}}'", '{"a": {{a}}}'),
        (API, "responseVariables", "[{variableName: v, jsonPath: $.a}]", [{"variableName": "v", "jsonPath": "$.a"}]),
        (API, "auth", "{type: Bearer, token: T}", {"type": "bearer", "token": "T"}),
        (
            API,
            "auth",
            "{type: api_key, name: k, value: V}",
            {"type": "api_key", "name": "k", "location": "header", "value": "V"},
        ),
        (API, "auth", "{type: basic, username: u, password: P}", {"type": "basic", "username": "u", "password": "P"}),
        (CLIENT, "timeoutMs", "60000", 60000),
        (CLIENT, "expectsResponse", "False", False),
        (CLIENT, "fillerPhrases", "[+15550100, true]", ["+15550100", "true"]),
        (
            CLIENT,
            "llmParameters",
            "[{name: p, description: d, type: ENUM, values: [yes, no, 010]}]",
            [{"name": "p", "description": "d", "type": "enum", "values": ["yes", "no", "010"], "required": False}],
        ),
    ],
)
def test_field(load, head, field, written, value):
    assert load(f"{head}{field}: {written}\n").tools[0].definition[field] == value


def test_own_keys_stay_out_of_the_definition(load):
    own = "kind: tool\n$schema: s\nid: i\nrenamedFrom: [b]\nignore: [name, headers.A]\nextra: {n: 1}\n"
    (tool,) = load(API + own).tools
    assert (tool.id, tool.renamed_from, tool.ignore, tool.extra) == ("i", ("b",), ("name", "headers.A"), {("n",): 1})
    assert tool.definition == load(API).tools[0].definition


def test_agent(load):
    (agent,) = load(API + "---\n{kind: AGENT, id: i, toolRefs: [a, a], playbooks: {p: []}, keep: [c*]}").agents
    assert (agent.id, agent.tool_refs, agent.keep) == ("i", {"toolRefs": ("a",), "playbooks.p": ()}, ("c*",))


def test_auth_follows_a_secrets_version(load):
    desired = load(API + "auth: {type: bearer, token: T}\n---\n{kind: Secret, name: T, version: 2}")
    assert desired.tools[0].definition["auth"]["token"] == desired.secrets[0].stored_name == "T_V2"


def test_tools_share_a_name_when_each_is_pinned(load):
    assert [tool.id for tool in load(f"{API}id: x\n---\n{API}id: y").tools] == ["x", "y"]


def test_vendors_request_pastes(load):
    request = '{ "definition": {"type": "api_call", "name": "get_order_status", "description": "Look up."} }'
    assert load(request, name="a.json").tools[0].name == "get_order_status"


@pytest.mark.parametrize("name", ["a.json", "a.yaml"])
def test_vendors_answer_pastes(load, name):
    (tool,) = load(Path(__file__).with_name("vendor-answer.json").read_bytes(), name=name).tools
    assert tool.definition["headers"] == {"Authorization": "Bearer TOKEN", "Content-Type": "application/json"}
    assert (tool.id, tool.definition["auth"], "timeoutMs" in tool.definition) == (None, {"type": "none"}, False)


def test_header_names_reach_the_platform_as_written(world):
    world.write("tools.d/a.yaml", API + "method: GET\nurl: https://a.test\nheaders: {X-Api-Key: a, order_id: b}")
    assert world.apply().status == 0
    assert world.definition("a")["headers"] == {"X-Api-Key": "a", "order_id": "b"}
