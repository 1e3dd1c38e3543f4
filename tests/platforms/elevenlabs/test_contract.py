"""The loader and the stand-in agree on which tools the vendor takes, and `pull` loses nothing of those."""

import json
from copy import deepcopy

import pytest
import yaml

from controller.model.errors import InvalidInput
from controller.platforms.elevenlabs.tool_types import CLIENT
from controller.sandbox.elevenlabs.contract import InvalidError, accept
from controller.sandbox.elevenlabs.readings import Readings
from tests.support.world import client_config, webhook_config
from tests.test_elevenlabs_form import load, tool_of

TEXT = {"type": "string", "description": "Some text."}
VARIABLE = {"type": "string", "dynamic_variable": "who"}
LIMIT = {"allowed_values": {"dynamic_variable": "allowed"}}


def taking(schema, required=()):
    return client_config("a", parameters={"type": "object", "properties": {"p": schema}, "required": list(required)})


def branch(tag, key):
    return {"type": "object", "properties": {"via": {**TEXT, "enum": [tag]}, key: TEXT}, "required": ["via", key]}


def asking(schema):
    return webhook_config("a", {"query_params_schema": {"properties": {"q": schema}}})


UNION = {"any_of": [branch("mail", "address"), branch("text", "number")], "discriminator": "via"}


@pytest.mark.parametrize(
    ("wrong", "line", "mended"),
    [
        (
            client_config("a", response_timeout_secs=-1),
            "response_timeout_secs:",
            client_config("a", response_timeout_secs=-1, expects_response=True),
        ),
        (
            webhook_config("a", follow_redirects=True),
            "follow_redirects:",
            webhook_config("a", follow_redirects=True, follow_redirects_allowed_domains=["a.test"]),
        ),
        (
            taking({"type": "string", "is_omitted": True}, "p"),
            "is_omitted:",
            taking({"type": "string", "is_omitted": True}),
        ),
        (taking(VARIABLE | LIMIT), "allowed_values:", taking(TEXT | LIMIT)),
        (
            taking({**TEXT, "type": "array", "constant_value": []}),
            "p:",
            taking({"type": "array", "constant_value": []}),
        ),
        (taking({"any_of": UNION["any_of"]}), "p:", taking(UNION)),
        (taking({**UNION, "discriminator": "address"}), "- type: object", taking(UNION)),
        (
            asking({"type": "array", "items": {"type": "object"}}),
            "type: object",
            asking({"type": "array", "items": TEXT}),
        ),
        (
            webhook_config("a", {"url": "https://a.test/{key}"}),
            "api_schema:",
            webhook_config("a", {"url": "https://a.test/{key}", "auth_resolved_params": ["key"]}),
        ),
    ],
)
def test_both_refuse_what_the_sdk_rules_out(wrong, line, mended):
    text = yaml.safe_dump(json.loads(json.dumps(wrong)), sort_keys=False)
    with pytest.raises(InvalidInput) as caught:
        load({"a.yaml": text})
    assert text.splitlines()[caught.value.problems[0].location.line - 1].strip().startswith(line)
    with pytest.raises(InvalidError):
        accept(wrong, Readings())
    tool = tool_of(mended)
    assert tool.tool_type.agree(tool.canonical(tool.definition), tool.canonical(accept(tool.definition, Readings())))


def test_a_union_and_a_map_are_sent_as_they_are_written():
    union = deepcopy(UNION)
    union["any_of"][0]["required_constraints"] = None
    for schema in (union, {"type": "object", "additional_properties": {**TEXT, "enum": None}}):
        assert tool_of(taking(schema)).definition == taking(schema)


def test_the_model_fills_in_the_properties_of_every_branch():
    found = [(each["name"], each["required"], each.get("values")) for each in CLIENT.parameters(taking(UNION))]
    assert found[1:] == [("p.via", True, ["mail", "text"]), ("p.address", False, None), ("p.number", False, None)]


def test_a_tool_that_no_manifest_can_describe_is_left_and_the_rest_are_pulled(elevenlabs):
    odd = elevenlabs.console.add_tool(webhook_config("odd"))
    elevenlabs.platform.tools[odd].config["follow_redirects"] = True
    elevenlabs.console.add_agent("Support", tool_ids=[odd, elevenlabs.console.add_tool(client_config("plain"))])
    result = elevenlabs.run("pull")
    assert (result.status, "left tool odd" in " ".join(result.out.split()), "listed domains" in result.out) == (
        3,
        True,
        True,
    )
    assert (elevenlabs.root / "tools.d/plain.yaml").exists()
    assert elevenlabs.plan().actions == []


def test_a_credential_in_an_unknown_field_is_ignored_alone(elevenlabs):
    elevenlabs.console.add_tool(webhook_config("a", {"proxy": {"password": "hunter2", "port": 80}}))
    assert elevenlabs.run("pull").status == 0
    manifest = yaml.safe_load((elevenlabs.root / "tools.d/a.yaml").read_text())
    assert (manifest["api_schema"]["proxy"], manifest["ignore"]) == ({"port": 80}, ["api_schema.proxy.password"])
    assert elevenlabs.plan().actions == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (TEXT, UNION),
        (UNION, {**UNION, "any_of": [branch("mail", "to"), {**branch("text", "number"), "novel": 1}]}),
        (
            {**UNION, "any_of": [{**branch("mail", "to"), "novel": 1}]},
            {**UNION, "any_of": [{**branch("mail", "cc"), "novel": 1}]},
        ),
        ({"type": "array"}, {"type": "array", "items": TEXT}),
        ({"type": "array", "items": TEXT}, {"type": "array"}),
    ],
)
def test_a_console_edit_is_pulled_into_the_manifest(elevenlabs, before, after):
    elevenlabs.declare(json.loads(json.dumps(taking(before))))
    assert elevenlabs.apply().actions == [("create", "a", "done")]
    elevenlabs.platform.tools[elevenlabs.tool_id("a")].config = accept(taking(after), Readings())
    result = elevenlabs.run("pull")
    assert (result.status, elevenlabs.plan().actions) == (0, []), result.text
    text = (elevenlabs.root / "tools.d/all.yaml").read_text()
    assert ("ignore" in text, "novel" in text) == (False, "novel" in str(before))


def test_a_trial_sends_the_chosen_branch_and_repeats_the_key_of_an_array(elevenlabs):
    body = {"type": "object", "properties": {"to": UNION}}
    tool = webhook_config(
        "a", {**asking({"type": "array"})["api_schema"], "method": "POST", "request_body_schema": body}
    )
    elevenlabs.declare(json.loads(json.dumps(tool)))
    given = {"q": ["x", "y"], "to": {"via": "text", "number": "555"}}
    text = elevenlabs.run("test", "a", "--input", json.dumps(given)).text
    assert ("/a?q=x&q=y" in text, '{"to": {"via": "text", "number": "555"}}' in text) == (True, True), text
