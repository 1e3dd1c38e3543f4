"""How an operation becomes the fields of an api_call."""

import json

import pytest

from controller.importing.operations import derive, tool_name
from controller.importing.spec import Refused, Spec
from controller.tool_types.api_schema import ApiCallManifest

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def record(optional=None, **required):
    return {"type": "object", "properties": required | (optional or {}), "required": list(required)}


def operation(body=None, *, path="/a", media="application/json", schemas=None, schemes=None, **node):
    if body is not None:
        node["requestBody"] = {"content": {media: {"schema": body}}}
    root = {
        "openapi": "3.1.0",
        "servers": [{"url": "https://{host}/v1/", "variables": {"host": {"default": "api.shop.com"}}}],
        "paths": {path: {"post": node}},
        "components": {"schemas": schemas or {}, "securitySchemes": schemes or {}},
    }
    return Spec("s.json", lambda _: json.dumps(root).encode()).operations()[0]


def fields(found, **options):
    derived = derive(found, **options).fields
    ApiCallManifest.model_validate({"name": "tool", **derived})
    return derived


@pytest.mark.parametrize(
    ("body", "options", "sent"),
    [
        (TEXT, {}, '"{{body}}"'),
        (record(a=record(b=NUMBER)), {}, '{"a": {"b": {{a_b}}}}'),
        (record(call_id=TEXT), {}, '{"call_id": "{{body_call_id}}"}'),
        (record(a={"const": 2}, b={"readOnly": True}), {}, '{"a": 2}'),
        (record(a={"anyOf": [{"type": "null"}, {"type": "array"}, NUMBER]}), {}, '{"a": {{a}}}'),
        ({"allOf": [record(a=TEXT), record(b=TEXT)]}, {}, '{"a": "{{a}}", "b": "{{b}}"}'),
        ({"oneOf": [record(a=TEXT), record(b=TEXT)]}, {"inputs": ["b"]}, '{"b": "{{b}}"}'),
        (record(a={"items": record(b=NUMBER)}), {"inputs": ["a"]}, '{"a": [{"b": {{a_b}}}]}'),
        (record(a=NUMBER, b=TEXT), {"fixed": {"a": "{{n}}", "b": 7}}, '{"a": {{n}}, "b": "7"}'),
        (record(a=record(b=NUMBER)), {"fixed": {"a": {"b": "{{n}}"}}}, '{"a": {"b": {{n}}}}'),
        (record(a={"anyOf": [TEXT, NUMBER]}), {"fixed": {"a": 7}}, '{"a": 7}'),
        ({"type": "object"}, {"fixed": {"body": {"a": [1]}}}, '{"a": [1]}'),
        ({"type": "object"}, {"fixed": {"a.b": None}}, '{"a": {"b": null}}'),
    ],
)
def test_a_json_body(body, options, sent):
    assert fields(operation(body), **options)["requestBody"] == sent


@pytest.mark.parametrize(
    ("body", "options", "cause"),
    [
        ({"type": "array"}, {}, "the body is an array"),
        ({}, {}, "without 'properties'"),
        (record(a={"type": "string", "format": "binary"}), {}, "'a' is a file"),
        (record(a={"const": "{{x}}"}), {}, "read as a placeholder"),
        (record(a=ref("Gone")), {}, "'a' cannot be read"),
        (record(**{f"a{n}": TEXT for n in range(101)}), {}, "over 100 parameters"),
        (record({"reason": TEXT}), {"inputs": ["reson"]}, "did you mean 'reason'"),
        (record(a=NUMBER), {"fixed": {"a": "many"}}, "not a number"),
        (ref("Loop"), {}, "'next' is a cycle"),
    ],
)
def test_a_body_that_cannot_be_expressed(body, options, cause):
    with pytest.raises(Refused, match=cause):
        derive(operation(body, schemas={"Loop": record(next=ref("Loop"))}), **options)


def test_an_optional_cycle_is_followed_as_far_as_it_is_named():
    found = operation(ref("Node"), schemas={"Node": record({"up": ref("Node")}, id=TEXT)})
    assert fields(found, inputs=["up"])["requestBody"] == '{"id": "{{id}}", "up": {"id": "{{up_id}}"}}'


def test_enums_of_a_union_join():
    found = operation(record(a={"oneOf": [{"const": "x"}, {"enum": ["y", None]}]}))
    assert fields(found)["llmParameters"][0]["values"] == ["x", "y"]


def test_a_form_encodes_its_constants():
    found = operation(record(To=TEXT, Say=TEXT), media="application/x-www-form-urlencoded")
    assert fields(found, fixed={"Say": "a&b {{who}}"})["requestBody"] == "To={{To}}&Say=a%26b%20{{who}}"


def test_a_name_in_two_places_needs_its_place():
    with pytest.raises(Refused, match=r"'path\.id' or 'body\.id'"):
        derive(operation(record(id=TEXT), path="/a/{id}"), fixed={"id": "1"})


def test_a_fixed_path_input_is_encoded():
    found = operation(record(id=TEXT), path="/a/{id}")
    assert fields(found, fixed={"path.id": "x/y"})["url"] == "https://api.shop.com/v1/a/x%2Fy"


def test_both_warnings():
    warnings = derive(operation(record({"a": TEXT}), deprecated=True)).warnings
    assert [each.code for each in warnings] == ["deprecated-operation", "empty-body"]


def test_the_first_security_that_fits_is_taken():
    schemes = {"c": {"type": "apiKey", "in": "cookie", "name": "s"}, "b": {"type": "http", "scheme": "Bearer"}}
    auth = derive(operation(security=[{"c": []}, {"b": []}], schemes=schemes)).fields["auth"]
    assert auth == {"type": "bearer", "token": "API_SHOP_COM_TOKEN"}


def fan_out(leaf):
    levels = {f"S{n}": {"oneOf": [{"allOf": [ref(f"S{n + 1}")]}] * 2} for n in range(30)}
    query = [{"name": "q", "in": "query"}]
    return operation(ref("S0"), schemas={**levels, "S30": leaf}, parameters=query)


def test_a_billion_branches_cost_nothing_if_the_first_fits():
    assert fields(fan_out(record(a=TEXT)), inputs=["q"])["requestBody"] == '{"a": "{{a}}"}'


def test_a_billion_branches_that_all_fail_are_refused():
    with pytest.raises(Refused, match="too many parts"):
        derive(fan_out({"type": "array"}))


@pytest.mark.parametrize(
    ("given", "name"), [("repos/getByID", "repos_get_by_id"), ("listIDs", "list_ids"), ("", "post_a")]
)
def test_a_tools_name(given, name):
    assert tool_name(operation(operationId=given)) == name
