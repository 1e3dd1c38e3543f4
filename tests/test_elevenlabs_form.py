"""Tools in ElevenLabs' own form: loading, comparing, merging, masking and backing up."""

import json
from copy import deepcopy

import pytest

from controller.documents.files import MemoryTree
from controller.documents.writing import manifest_text
from controller.manifests.loading import load_one
from controller.model.changes import describe
from controller.model.environment import Config, Environment
from controller.model.errors import InvalidInput
from controller.model.values import dotted
from controller.platforms import platform_named
from controller.platforms.elevenlabs.tool_types import WEBHOOK

TOOL = {
    "type": "webhook",
    "name": "order",
    "description": "Finds an order.",
    "api_schema": {
        "url": "https://shop.example/{id}",
        "method": "POST",
        "request_headers": {"Authorization": {"secret": "SHOP"}, "X-Key": "hunter2hunter2"},
        "path_params_schema": {"id": {"type": "string", "description": "The order."}},
        "request_body_schema": {
            "required": ["password", "token"],
            "properties": {
                "password": {"type": "string", "description": "Their password."},
                "token": {"type": "string", "constant_value": "s3cr3tvalue"},
            },
        },
    },
}


def load(files, target="elevenlabs"):
    environment = Environment(platform_named(target))
    texts = {name: each if isinstance(each, str) else json.dumps(each) for name, each in files.items()}
    tree = MemoryTree({f"tools.d/{name}": text.encode() for name, text in texts.items()})
    return load_one(tree, Config({"default": environment}), environment, {})


def tool_of(config):
    return load({"a.json": config}).tools[0]


def filled():
    remote = deepcopy(TOOL) | {"response_timeout_secs": 20, "tool_call_sound": None, "novel": {"a": 1, "b": 2}}
    remote["large_result_handling"] = {"enabled": True}
    remote["dynamic_variables"] = {"dynamic_variable_placeholders": {}, "scope": "call"}
    body = remote["api_schema"]["request_body_schema"]
    body.update(type="object", required=["token", "password"], constant_value=None)
    body["properties"]["password"].update(constant_value="", enum=None, hint="x")
    return remote


def test_the_vendors_wrappers_and_index_load():
    files = {"a.json": {"id": "t1", "tool_config": TOOL, "usage_stats": {}}, "tools.json": {"tools": [{"config": "a"}]}}
    assert [(tool.name, tool.id) for tool in load(files).tools] == [("order", None)]


def test_another_platform_skips_it():
    assert len(load({"a.json": TOOL}, "atoms").skipped) == 1


def test_defaults_are_no_drift():
    tool = tool_of(TOOL | {"novel": {"a": 1}})
    assert WEBHOOK.agree(tool.canonical(tool.definition), tool.canonical(filled()))


def test_a_deprecated_switch_is_its_successor():
    assert WEBHOOK.canonical({"force_pre_tool_speech": True}) == WEBHOOK.canonical({"pre_tool_speech": "force"})


def test_a_secret_given_by_id_is_compared_by_id():
    ours, theirs = deepcopy(TOOL), deepcopy(TOOL)
    ours["api_schema"]["request_headers"]["Authorization"] = {"secret_id": "s1"}
    theirs["api_schema"]["request_headers"]["Authorization"]["secret_id"] = "s1"
    tool = tool_of(ours)
    assert tool.canonical(tool.definition) == tool.canonical(theirs)


def test_unknown_fields_survive_an_update():
    assert WEBHOOK.unknown_fields(WEBHOOK.merged(TOOL, filled())) == WEBHOOK.unknown_fields(filled())


def test_a_backup_restores_unknown_fields():
    restored = load({"a.yaml": manifest_text(WEBHOOK.manifest(filled()))}).tools[0]
    assert restored.extra == WEBHOOK.unknown_fields(filled())


def test_an_ignored_header_is_carried_in_any_case():
    definition = deepcopy(TOOL)
    del definition["api_schema"]["request_headers"]["X-Key"]
    WEBHOOK.carry(definition, TOOL, "api_schema", ["request_headers.x-key"])
    assert definition == TOOL


def test_only_credentials_are_masked():
    assert WEBHOOK.credentials(TOOL) == ["hunter2hunter2", "s3cr3tvalue"]


def test_a_create_is_shown_field_by_field():
    paths = [dotted(change.path) for change in describe(WEBHOOK, {}, WEBHOOK.canonical(TOOL))]
    assert "api_schema.path_params_schema.id.description" in paths


def test_warnings():
    codes = sorted(each.warning_code for each in load({"a.json": TOOL | {"folow_redirects": True}}).warnings)
    assert codes == ["literal-credential", "literal-credential", "misspelt-key"]


@pytest.mark.parametrize(("kind", "text", "value"), [("string", "007", "007"), ("integer", "0", 0)])
def test_a_constant_has_its_propertys_type(kind, text, value):
    schema = f"{{properties: {{a: {{type: {kind}, constant_value: {text}}}}}}}"
    tool = load({"a.yaml": f"type: client\nname: a\ndescription: b\nparameters: {schema}"}).tools[0]
    assert tool.definition["parameters"]["properties"]["a"]["constant_value"] == value


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"order"', '"an order"', "refuses this name"),
        ("{id}", "{{id}}", "in a URL"),
        ("{id}", "{id}/{x}", "is not in 'path_params_schema'"),
        ('"name"', '"response_timeout_secs": 4, "name"', "5 to 300"),
        ('"The order."', '"The order.", "dynamic_variable": "x"', "several sources"),
    ],
)
def test_what_the_server_would_refuse_is_an_error(old, new, cause):
    with pytest.raises(InvalidInput) as caught:
        tool_of(json.dumps(TOOL).replace(old, new))
    assert cause in caught.value.problems[0].cause
