"""Portable manifests on ElevenLabs: what they become, what is refused or lost, their secrets, and `toolsync test`."""

import json

import pytest
import yaml

from controller.documents.files import MemoryTree
from controller.manifests.loading import load_one
from controller.manifests.schemas import manifest_schema
from controller.model.environment import Config, Environment
from controller.model.errors import InvalidInput
from controller.platforms import platform_named
from tests.support.world import api_tool, client_config, client_tool, secret, webhook_config

BEARER = {"type": "bearer", "token": "KEY"}


def parameter(name, kind="text", **fields):
    return {"name": name, "type": kind, "description": f"The {name}.", "required": True, **fields}


def post(body, **fields):
    return api_tool("t", method="POST", requestBody=body, **fields)


def loaded(manifest, target="elevenlabs"):
    environment = Environment(platform_named(target))
    tree = MemoryTree({"tools.d/t.yaml": yaml.safe_dump(manifest, sort_keys=False).encode()})
    return load_one(tree, Config({"default": environment}), environment, {})


def config(manifest):
    return loaded(manifest).tools[0].definition


def key_at(manifest, problem):
    return yaml.safe_dump(manifest, sort_keys=False).split("\n")[problem.location.line - 1].strip("- ").split(":")[0]


def test_each_slot_of_a_request_gets_its_one_source():
    manifest = post(
        '{"n": {{n}}, "inner": {"m": "{{m}}", "zero": 0, "no": false, "digits": "7"}}',
        url="https://api.example.com/{{ id }}?v=a%20b",
        queryParams=[{"key": "call", "value": "{{call_id}}"}],
        headers={"X-User": "{{user}}", "authorization": "replaced"},
        auth=BEARER,
        llmParameters=[parameter("id"), parameter("n", "number", required=False), parameter("m", "number")],
    )
    inner = {
        "m": {"type": "string", "description": "The m."},
        "zero": {"type": "integer", "constant_value": 0},
        "no": {"type": "boolean", "constant_value": False},
        "digits": {"type": "string", "constant_value": "7"},
    }
    assert config(manifest)["api_schema"] == {
        "url": "https://api.example.com/{id}",
        "method": "POST",
        "path_params_schema": {"id": {"type": "string", "description": "The id."}},
        "request_headers": {"X-User": {"variable_name": "user"}, "Authorization": {"secret": "KEY__BEARER"}},
        "query_params_schema": {
            "properties": {
                "v": {"type": "string", "constant_value": "a b"},
                "call": {"type": "string", "dynamic_variable": "system__conversation_id"},
            },
            "required": ["v", "call"],
        },
        "request_body_schema": {
            "type": "object",
            "properties": {
                "n": {"type": "number", "description": "The n."},
                "inner": {"type": "object", "properties": inner, "required": list(inner)},
            },
            "required": ["inner"],
        },
    }


def test_a_client_tool_spells_out_the_portable_defaults():
    assert config(client_tool("t")) == client_config("t", response_timeout_secs=1, expects_response=True)


def test_a_form_sets_the_content_type():
    assert config(post("a=1&b={{b}}"))["api_schema"]["content_type"] == "application/x-www-form-urlencoded"


@pytest.mark.parametrize("path", ["$.a[0].b", "a.0.b", "$['a'][0][\"b\"]"])
def test_a_response_path_becomes_dotted(path):
    manifest = api_tool("t", responseVariables=[{"variableName": "v", "jsonPath": path}])
    assert config(manifest)["assignments"] == [{"dynamic_variable": "v", "value_path": "a.0.b"}]


@pytest.mark.parametrize(
    ("manifest", "key"),
    [
        (api_tool("t", enabled=False), "enabled"),
        (api_tool("t", url="https://{{host}}/a", elevenlabs={"api_schema": {"url": "https://a.example"}}), "url"),
        (api_tool("t", url="https://a.example/{id}"), "url"),
        (api_tool("t", url="https://a.example/{{p}}?p={{p}}", llmParameters=[parameter("p")]), "url"),
        (api_tool("t", url="https://a.example/?a=1", queryParams=[{"key": "a", "value": "2"}]), "key"),
        (api_tool("t", url="https://a.example/{{user_number}}"), "url"),
        (api_tool("t", requestBody={"a": 1}), "requestBody"),
        (api_tool("t", headers={"X": "a {{b}}"}), "X"),
        (api_tool("t", headers={"X": "{{p}}"}, llmParameters=[parameter("p")]), "X"),
        (api_tool("t", auth={"type": "basic", "username": "u", "password": "KEY"}), "auth"),
        (api_tool("t", auth={"type": "api_key", "name": "k", "location": "query", "value": "KEY"}), "location"),
        *(
            (api_tool("t", responseVariables=[{"variableName": "v", "jsonPath": path}]), "jsonPath")
            for path in ("$.a[*]", "$..a", "$.a[?(@.b)]", "$['a.b']", "$.a[-1]", "$")
        ),
        *((post({"a": {"b": value}}), "b") for value in ([1], None, "", "x{{y}}")),
        *((post(body), "requestBody") for body in ("<a/>", "[1]", "{{all}}", '{"a": 1, "a": 2}')),
    ],
)
def test_what_does_not_translate_is_an_error_at_its_line(manifest, key):
    with pytest.raises(InvalidInput, match="vendor's form") as error:
        loaded(manifest)
    assert [key_at(manifest, problem) for problem in error.value.problems] == [key]


@pytest.mark.parametrize(
    ("manifest", "key"),
    [
        (api_tool("t", timeout=2000), "timeout"),
        (client_tool("t", timeoutMs=1500), "timeoutMs"),
        (client_tool("t", fillerPhrases=["One moment."]), "fillerPhrases"),
        (api_tool("t", extra={"retries": 2}), "retries"),
        (api_tool("t", llmParameters=[parameter("p")]), "name"),
        (api_tool("t", url="https://a.example/{{p}}", llmParameters=[parameter("p", required=False)]), "url"),
        (post({"q": "{{p}}"}, llmParameters=[parameter("p")]), "q"),
    ],
)
def test_what_is_lost_is_a_warning_that_can_be_accepted(manifest, key):
    def lost(given):
        return [key_at(given, each) for each in loaded(given).warnings if each.warning_code == "not-carried-over"]

    assert lost(manifest) == [key]
    assert lost({**manifest, "accept": ["not-carried-over"]}) == []


@pytest.mark.parametrize(
    ("key", "shown"),
    [
        ("page[size]", "'page[size]'"),
        ("ids[]", "'ids[]'"),
        ("@type", "'@type'"),
        ("a/b", "its key"),
        ("k[a1b2c3d4e5]", "its key"),
    ],
)
def test_a_parameter_under_another_key_is_warned_of_in_a_whole_sentence(key, shown):
    (warning,) = loaded(post({key: "{{p}}"}, llmParameters=[parameter("p")])).warnings
    assert f"the model sees the parameter 'p' as {shown};" in str(warning)


def test_the_block_is_merged_over_the_translation():
    block = {"response_timeout_secs": 90, "api_schema": {"request_headers": {"B": "2"}}}
    definition = config(api_tool("t", headers={"A": "1"}, elevenlabs=block))
    assert definition["response_timeout_secs"] == 90
    assert definition["api_schema"]["request_headers"] == {"A": "1", "B": "2"}


@pytest.mark.parametrize("block", [{"name": "other"}, {"response_timeout_secs": 1}, ["a"]])
def test_a_bad_block_is_refused(block):
    with pytest.raises(InvalidInput):
        loaded(api_tool("t", elevenlabs=block))


def test_a_tool_in_the_vendors_form_takes_no_block():
    with pytest.raises(InvalidInput, match="portable"):
        loaded(webhook_config("t", elevenlabs={"pre_tool_speech": "force"}))


def test_another_platform_leaves_out_the_block_and_its_variables():
    with_block = loaded(api_tool("t", elevenlabs={"tool_call_sound": "${unset}"}), "atoms")
    assert with_block.tools == loaded(api_tool("t"), "atoms").tools


def test_editors_know_the_block():
    assert "pre_tool_speech" in manifest_schema()["$defs"]["ApiCallManifest"]["properties"]["elevenlabs"]["properties"]


@pytest.mark.parametrize("entry", ["headers.X-Key", "headers", "queryParams.key", "requestBody.a.key"])
def test_a_tool_is_not_created_without_what_it_ignores(elevenlabs, entry):
    elevenlabs.configure()
    manifest = post("", ignore=[entry], auth=BEARER)
    elevenlabs.declare(manifest, secret("KEY"))
    assert f"created without {entry}," in elevenlabs.plan().action("t")["reason"]
    elevenlabs.declare({**manifest, "createWithout": [entry]}, secret("KEY"))
    assert elevenlabs.plan().action("t")["status"] == "pending"


def test_an_update_keeps_ignored_parts(elevenlabs):
    elevenlabs.configure()
    ignore = ["headers.x-key", "queryParams.key", "requestBody.a.key"]
    first = {"headers": {"X-Key": "h"}, "queryParams": [{"key": "key", "value": "q"}]}
    elevenlabs.declare(post({"a": {"key": "b"}}, ignore=ignore, **first))
    elevenlabs.apply()
    before = elevenlabs.definition("t")
    elevenlabs.declare(post("", ignore=ignore, description="New."))
    elevenlabs.apply()
    assert elevenlabs.definition("t") == {**before, "description": "New."}


def test_bearer_auth_stores_only_the_prefixed_secret(elevenlabs, monkeypatch):
    elevenlabs.configure()
    elevenlabs.declare(api_tool("t", auth=BEARER), secret("KEY", version=2))
    assert "set TOOLSYNC_SECRET_KEY_V2 for" in elevenlabs.apply().action("KEY_V2__BEARER")["reason"]
    monkeypatch.setenv("TOOLSYNC_SECRET_KEY_V2", "s3cret")
    elevenlabs.apply()
    sent = [each.body for each in elevenlabs.sandbox.log if each.method == "POST" and each.path.endswith("/secrets")]
    assert sent == [{"type": "new", "name": "KEY_V2__BEARER", "value": "Bearer s3cret"}]
    assert elevenlabs.plan().warning_codes == []
    elevenlabs.declare(api_tool("t", auth=BEARER), secret("KEY", version=3))
    assert elevenlabs.plan().warning_codes == ["unused-secret"]


def test_an_undeclared_bearer_secret_is_named_as_the_user_would_declare_it(elevenlabs):
    elevenlabs.configure()
    elevenlabs.declare(api_tool("t", auth=BEARER))
    assert "manifest named KEY," in elevenlabs.plan().action("t")["reason"]


def rendered(world, manifest, arguments):
    world.configure()
    world.declare(manifest)
    return world.run("test", "t", "--input", json.dumps(arguments), "--format", "json").json


def test_both_forms_of_a_tool_render_the_same_request(elevenlabs):
    manifest = post(
        '{"a": {"n": {{n}}, "k": 1}}',
        url="https://api.example.com/{{id}}?v=1",
        auth=BEARER,
        llmParameters=[parameter("id"), parameter("n", "number")],
    )
    portable = rendered(elevenlabs, manifest, {"id": "a/b", "n": 2})["request"]
    assert portable["url"] == "https://api.example.com/a%2Fb?v=1"
    assert rendered(elevenlabs, config(manifest), {"id": "a/b", "a": {"n": 2}})["request"] == portable


def test_the_catalogue_shows_a_portable_tool_as_written(elevenlabs, tmp_path):
    elevenlabs.configure()
    elevenlabs.declare(api_tool("t"))
    elevenlabs.run("export", "--format", "markdown", "--out", tmp_path)
    assert "(`api_call`)" in (tmp_path / "tools.md").read_text()
