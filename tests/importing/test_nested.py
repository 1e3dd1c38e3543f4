"""On ElevenLabs alone, what the portable form refuses for an array, an object or a union takes the vendor's form."""

import json
import re

import pytest
import yaml

from controller.model.values import dig
from tests.importing.test_failures import (
    TEXT,
    body,
    bring,
    choose,
    operation,
    parameter,
    posting,
    record,
    request,
    spec,
)
from tests.importing.test_unions import MAIL, SMS
from tests.support.world import api_tool

TAGS = {"type": "array", "items": TEXT}
LINE = record("sku", "count", sku={**TEXT, "description": "The item."}, count={"type": "integer"}, note=TEXT)
FIELDS = {"type": "object", "additionalProperties": TEXT, "description": "The contact's fields."}
ORDER = record("name", "lines", "fields", name=TEXT, lines={"type": "array", "items": LINE}, fields=FIELDS, tags=TAGS)
ARGUMENTS = {"name": "Ann", "lines": [{"sku": "a", "count": 1}, {"sku": "b", "count": 2}], "fields": {"city": "Oslo"}}
SIGNED = {"security": [{"b": []}], "components": {"securitySchemes": {"b": {"type": "http", "scheme": "bearer"}}}}


def asked(name, **rest):
    return {"type": "string", "description": name, **rest}


HELD = {
    "type": "object",
    "properties": {
        "name": asked("name"),
        "lines": {
            "type": "array",
            "description": "lines",
            "items": {
                "type": "object",
                "properties": {"sku": asked("The item."), "count": asked("count", type="integer")},
                "required": ["sku", "count"],
            },
        },
        "fields": {"type": "object", "description": "The contact's fields.", "additional_properties": asked("fields")},
    },
    "required": ["name", "lines", "fields"],
}


@pytest.fixture
def world(elevenlabs):
    return elevenlabs


def set_only(value):
    if isinstance(value, dict):
        return {key: set_only(each) for key, each in value.items() if each and key != "property_kind"}
    return list(map(set_only, value)) if isinstance(value, list) else value


def deployed(world, *path, name="call"):
    result = world.apply()
    assert result.status == 0, result.text
    assert world.plan().actions == []
    return set_only(dig(world.definition(name), *path))


def live_body(world):
    return deployed(world, "api_schema", "request_body_schema")


@pytest.mark.parametrize("options", [(), ("--copy",)])
def test_an_operation_goes_live_with_its_arrays_and_maps(world, monkeypatch, options):
    monkeypatch.setenv("TOOLSYNC_SECRET_API_SHOP_EXAMPLE_TOKEN", "s3cr3tValue99")
    monkeypatch.setenv("TOOLSYNC_VAR_shop", "https://api.shop.example")
    result = bring(world, posting(ORDER, **SIGNED), "--server", "${shop}", *options)
    assert re.findall(r"^  (\w+)$", result.out, re.MULTILINE) == ["API_SHOP_EXAMPLE_TOKEN", "TOOLSYNC_VAR_shop"]
    world.declare({"kind": "Secret", "name": "API_SHOP_EXAMPLE_TOKEN"})
    assert live_body(world) == HELD
    assert dig(world.definition("call"), "api_schema", "url") == "https://api.shop.example/a"
    assert body(world, **ARGUMENTS) == ARGUMENTS


def test_the_manifests_own_keys_are_merged_over_it_and_a_pull_follows_the_console(world):
    bring(world, posting(ORDER))
    own = [
        {"name": each, "type": "text", "description": "Mine.", "required": each == "name"} for each in HELD["required"]
    ]
    source = {"openapi": "../shop.yaml", "operation": "call", "fixed": {"lines.count": 1, "tags": "{{labels}}"}}
    manifest = {
        "name": "call",
        "from": source,
        "timeout": 9000,
        "llmParameters": own,
        "elevenlabs": {"tool_call_sound": "typing"},
    }
    world.declare(manifest, path="tools.d/call.yaml")
    tool = deployed(world)
    schema = dig(tool, "api_schema", "request_body_schema")
    assert (tool["response_timeout_secs"], tool["tool_call_sound"], schema["required"]) == (
        9,
        "typing",
        ["name", "tags"],
    )
    assert dig(schema, "properties", "lines", "description") == "Mine."
    assert dig(schema, "properties", "lines", "items", "properties", "count", "constant_value") == 1
    assert dig(schema, "properties", "tags", "dynamic_variable") == "labels"
    world.console.edit_tool(world.tool_id("call"), description="From the console.")
    assert world.run("pull").status == 0
    assert yaml.safe_load((world.root / "tools.d/call.yaml").read_text())[0] == manifest | {
        "description": "From the console."
    }


@pytest.mark.parametrize(
    ("choices", "arguments", "sent"),
    [
        ({"inputs": ["tags"]}, {"tags": ["a", "b"]}, {"tags": ["a", "b"]}),
        ({"fixed": {"tags": ["a", "b"]}}, {}, {"tags": ["a", "b"]}),
        ({"fixed": {"tags": []}}, {}, {"tags": []}),
        ({"inputs": ["fields.email"]}, {"fields": {"email": "a@b.example"}}, {"fields": {"email": "a@b.example"}}),
    ],
)
def test_inputs_and_fixed_take_an_array_or_a_maps_member(world, choices, arguments, sent):
    bring(world, posting(record(tags=TAGS, fields=FIELDS)))
    choose(world, **choices)
    assert list(live_body(world)["properties"]) == list(sent)
    assert body(world, **arguments) == sent


@pytest.mark.parametrize(("choices", "arguments"), [({}, {"ids": ["a", "b"]}), ({"fixed": {"ids": ["a", "b"]}}, {})])
def test_an_array_in_the_query_repeats_its_key(world, choices, arguments):
    bring(world, spec({"/a": {"get": operation(parameter("ids", "query") | {"schema": TAGS})}}))
    choose(world, **choices)
    assert deployed(world, "api_schema", "query_params_schema", "properties", "ids", "type") == "array"
    assert request(world, **arguments)["url"].endswith("/a?ids=a&ids=b")


def test_what_the_portable_form_can_say_stays_so(world):
    bring(world, spec({"/a": {"get": operation(parameter("ids", "query") | {"schema": TAGS})}}))
    choose(world, inputs=["ids"])
    assert deployed(world, "api_schema", "query_params_schema", "properties") == {"ids": asked("ids")}


TREE = record("name", name=TEXT, children={"type": "array", "items": {"$ref": "#/$defs/Tree"}})
FUNCTION = {
    "name": "call",
    "description": "Orders.",
    "parameters": {
        **record(
            "to", to={"oneOf": [MAIL, SMS]}, lines={"type": "array", "items": LINE}, tree={"$ref": "#/$defs/Tree"}
        ),
        "$defs": {"Tree": TREE},
    },
}


def test_a_function_keeps_its_unions_and_its_optional_parameters(world):
    result = bring(world, FUNCTION)
    assert re.search("lost: the optional parameter 'tree.children': .* cycle", result.out)
    schema = deployed(world, "parameters")
    union, line = schema["properties"]["to"], dig(schema, "properties", "lines", "items")
    assert (schema["required"], union["discriminator"]) == (["to"], "via")
    assert [(each["properties"]["via"]["enum"], each["required"]) for each in union["any_of"]] == [
        (["mail"], ["via", "address"]),
        (["sms"], ["via", "phone"]),
    ]
    assert (list(line["properties"]), line["required"]) == (["sku", "count", "note"], ["sku", "count"])


def test_a_served_function_keeps_no_credential_in_the_vendors_form(world):
    server = {"url": "https://a.example/x", "headers": {"X-Signing-Secret": "sk_live_9fK2mQ7xLp4Zr8Tw"}}
    result = bring(world, {"type": "function", "function": FUNCTION | {"parameters": ORDER}, "server": server})
    text = (world.root / "tools.d/call.yaml").read_text()
    assert "sk_live" not in text + result.text
    assert dig(yaml.safe_load(text), "api_schema", "request_body_schema", "properties", "lines", "type") == "array"


def add_environment(world, **settings):
    config = yaml.safe_load((world.root / "toolsync.yaml").read_text())
    config["environments"]["other"] = {"target": "atoms", **settings}
    world.write("toolsync.yaml", json.dumps(config | {"defaultEnvironment": "production"}))


def test_beside_another_platform_it_is_refused_with_remedies_that_work(world):
    add_environment(world)
    assert "a client tool takes text" in bring(world, FUNCTION).out
    result = bring(world, posting(record("tags", tags=TAGS)))
    assert (result.status, "'tags' is an array" in result.out) == (1, True)
    manifest = {"name": "call", **yaml.safe_load(re.search("`(from: .*)`", result.out)[1])}
    world.declare(manifest)
    assert re.search("under 'fixed', or keep the tool to ElevenLabs with 'environments'", world.plan().err)
    for mended in ({"from": manifest["from"] | {"fixed": {"tags": ["a"]}}}, {"environments": ["production"]}):
        world.declare(manifest | mended)
        assert world.run("validate").status == 0
        assert dig(live_body(world), "properties", "tags", "type") == "array"


def test_a_sandbox_of_another_platform_skips_it(world):
    add_environment(world, sandbox=True)
    bring(world, posting(ORDER))
    world.declare(api_tool("plain"))
    assert live_body(world) == HELD
    assert [each["name"] for each in world.apply("--env", "other").json["actions"]] == ["plain"]
    assert world.run("pull", "--env", "other").status == 0


@pytest.mark.parametrize("schema", [TEXT, TAGS])
def test_the_remedy_for_a_required_header_works(world, schema):
    result = bring(world, spec({"/a": {"get": operation(parameter("X-Tenant", "header") | {"schema": schema})}}))
    assert re.search("'X-Tenant' .*under 'fixed'", result.out)
    assert "move" not in result.out
    source = yaml.safe_load(re.search("`(from: .*)`", result.out)[1])["from"]
    world.declare({"name": "call", "from": source | {"fixed": {"X-Tenant": "acme"}}})
    assert deployed(world, "api_schema", "request_headers") == {"X-Tenant": "acme"}


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        (TAGS, "the body is an array, and the platform sends only an object"),
        (record("a", a={"type": "array", "items": {"type": "string", "format": "binary"}}), "'a' is a file"),
        (record("a", a={"items": {"$ref": "#/paths/~1a/post/requestBody/content/application~1json/schema"}}), "cycle"),
    ],
)
def test_what_the_vendor_cannot_hold_either_is_refused(world, schema, cause):
    result = bring(world, posting(schema))
    assert (result.status, cause in result.out) == (1, True)


def test_the_remedy_for_a_body_that_the_vendor_cannot_send_works(world):
    result = bring(world, spec({"/a": {"delete": operation(body=ORDER)}}))
    keys = [re.search(pattern, result.out)[1] for pattern in ("write '(requestBody: null)'", "`(from: .*)`")]
    world.write("tools.d/call.yaml", "\n".join(["name: call", *keys]))
    assert live_body(world) is None


def test_an_array_in_a_form_takes_one_item(world):
    form = operation(body=record("tags", tags=TAGS), media="application/x-www-form-urlencoded")
    world.write("shop.yaml", json.dumps(spec({"/a": {"post": form}})))
    choose(world, fixed={"tags": ["a", "b", "c"]})
    error, _ = world.run("validate").err.splitlines()
    assert "the array 'tags' is in a form body, where it can have only one item; give it one" in error
    choose(world, fixed={"tags": ["a"]})
    assert request(world)["body"] == "tags=a"
