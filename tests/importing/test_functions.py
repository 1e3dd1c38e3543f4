import copy
import json

import pytest

from controller.importing.functions import candidates

SCHEMA = {
    "type": "object",
    "properties": {"size": {"$ref": "#/$defs/Size"}, "count": {"type": "integer"}, "tags": {"type": "array"}},
    "required": ["size"],
    "$defs": {"Size": {"type": "string", "enum": ["S", "L"]}},
}
FUNCTION = {"name": "orderPizza", "description": "Orders.", "parameters": SCHEMA}
SERVED = {"type": "function", "function": FUNCTION, "server": {"url": "https://api.shop.com/hook"}}
REQUEST = {
    "type": "apiRequest",
    "name": "cancel",
    "method": "POST",
    "url": "https://api.shop.com/orders/{{id}}",
    "headers": {"properties": {"Authorization": {"type": "string", "value": "Bearer s3cr3tValue99"}}},
    "body": {"type": "object", "properties": {"id": {"type": "integer"}, "note": {"type": "string"}}},
    "parameters": [{"key": "phone", "value": "{{ customer.number }}"}, {"key": "notify", "value": True}],
}


@pytest.mark.parametrize(
    "data",
    [
        FUNCTION,
        [{"type": "function", "function": FUNCTION}],
        {"tools": [{"type": "function", **FUNCTION}]},
        {"name": "orderPizza", "input_schema": SCHEMA},
        {"result": {"tools": [{"name": "orderPizza", "inputSchema": SCHEMA}]}},
    ],
)
def test_a_function_becomes_a_client_tool(data):
    (found,) = candidates(data)
    parameters = [(each["name"], each["type"], each.get("required", False)) for each in found.fields["llmParameters"]]
    assert found.name == "orderPizza"
    assert parameters == [("size", "enum", True), ("count", "number", False)]
    assert "tags" in found.lost[0]


def test_a_required_array_refuses_the_tool():
    (found,) = candidates({**FUNCTION, "parameters": {**SCHEMA, "required": ["tags"]}})
    assert "tags" in found.reason


def test_a_served_function_posts_its_arguments():
    (found,) = candidates(SERVED)
    assert json.loads(found.fields["requestBody"]) == {"size": "{{size}}"}
    assert "envelope" in found.lost[-1]


def test_an_api_request_keeps_its_static_parameters():
    (found,) = candidates(REQUEST)
    assert found.fields["requestBody"] == '{"id": {{id}}, "phone": "{{user_number}}", "notify": true}'
    assert found.fields["auth"] == {"type": "bearer", "token": "API_SHOP_COM_TOKEN"}
    assert found.lost == ["the optional input 'note'"]


def test_a_get_takes_its_placeholders_from_the_arguments():
    (found,) = candidates({**REQUEST, "method": "GET", "parameters": []})
    assert [each["name"] for each in found.fields["llmParameters"]] == ["id"]


def damaged(node):
    yield from (None, 7, "x", [[]], {"a": 1})
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        for value in damaged(node[key]):
            changed = copy.copy(node)
            changed[key] = value
            yield changed


@pytest.mark.parametrize("definition", [FUNCTION, SERVED, REQUEST])
def test_any_shape_gives_a_tool_or_a_reason(definition):
    for data in damaged(definition):
        for found in candidates(data):
            assert bool(found.fields) != bool(found.reason)


@pytest.mark.parametrize("definition", [FUNCTION, SERVED, REQUEST])
def test_the_command_writes_a_valid_manifest_and_lists_what_is_lost(project, definition):
    result = project.run("import", project.write("tools.json", json.dumps(definition)))
    assert result.status == 0
    assert "  lost: the optional" in result.text
    assert project.run("validate").status == 0


def test_a_missing_description_is_said():
    (found,) = candidates({"name": "order", "description": " ", "parameters": SCHEMA})
    assert "it has no description" in found.warnings[0]
    assert "'size', 'count'" in found.warnings[1]


@pytest.mark.parametrize(("header", "kind"), [("Authorization", "bearer"), ("X-Api-Key", "api_key")])
def test_a_required_credential_without_a_value_becomes_auth(header, kind):
    (found,) = candidates({**REQUEST, "headers": {"properties": {header: {"type": "string"}}, "required": [header]}})
    assert (found.fields["auth"]["type"], list(found.fields["headers"])) == (kind, ["Content-Type"])
