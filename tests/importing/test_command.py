"""toolsync import, as a user runs it."""

import json

import pytest

from tests.support.world import api_tool, client_tool, webhook_config

TOKEN = "sk_live_9fK2mQ7xLp4Zr8Tw"
OPTIONAL = {"name": "a\nurl: ${x}", "in": "query", "schema": {"type": "string"}}
SPEC = {
    "openapi": "3.0.3",
    "servers": [{"url": "https://api.shop.com"}],
    "paths": {
        "/a": {"get": {"operationId": "getA", "summary": "Costs ${x}.", "parameters": [OPTIONAL]}, "head": {}},
        "/b": {"get": {"operationId": "get_a"}},
    },
}


@pytest.fixture
def spec(project):
    return project.write("specs/shop.json", json.dumps(SPEC))


def written(project):
    return {each.name: each.read_text() for each in (project.root / "tools.d").iterdir()}


@pytest.mark.parametrize("options", [(), ("--copy",)])
def test_what_is_imported_from_a_spec_loads(project, spec, options):
    assert project.run("import", spec, *options).status == 0
    assert sorted(written(project)) == ["get_a.yaml", "get_a_2.yaml"]
    assert ("from:" in written(project)["get_a.yaml"]) == (not options)
    assert project.run("validate").status == 0


def test_a_list_writes_nothing(project, spec):
    rows = project.run("import", spec, "--list", "--format", "json").json["operations"]
    assert [row["importable"] for row in rows] == [True, False, True]
    assert not written(project)


@pytest.mark.parametrize("name", ["head_a", "absent"])
def test_a_name_that_is_not_importable_fails(project, spec, name):
    assert project.run("import", spec, name).status == 1


def test_a_declared_name_and_an_existing_file_are_skipped(project, spec):
    project.declare(client_tool("get_a"), path="tools.d/get_a_2.yaml")
    before = written(project)
    assert project.run("import", spec).status == 0
    assert written(project) == before


def test_a_server_may_be_a_variable_without_a_value(project, spec):
    project.run("import", spec, "getA", "--server", "${shop}")
    assert "server: ${shop}" in written(project)["get_a.yaml"]


HEADERS = {"Authorization": f"Bearer {TOKEN}", "X-Signing-Secret": f"{TOKEN}2"}


@pytest.mark.parametrize(
    "text",
    [
        f"curl https://a.example/x -H 'Authorization: Bearer {TOKEN}' -d '{{\"password\": \"{TOKEN}2\"}}'",
        json.dumps({"workflowType": "x", "nodes": [{"tools": [api_tool("a", headers=HEADERS)]}]}),
        json.dumps({"tools": [{"tool_config": webhook_config("a", {"request_headers": HEADERS})}]}),
    ],
    ids=["curl", "atoms", "elevenlabs"],
)
def test_no_credential_is_written_or_shown(project, text):
    result = project.run("import", project.write("source.txt", text))
    (manifest,) = written(project).values()
    assert TOKEN not in manifest + result.text
    assert "type: bearer" in manifest
    assert "TOOLSYNC_VAR_" in result.out


@pytest.mark.parametrize(("token", "is_shown"), [(TOKEN, False), ("SHOP_TOKEN", True)])
def test_only_a_name_is_listed_as_a_secret_to_create(project, token, is_shown):
    export = {"nodes": [api_tool("a", auth={"type": "bearer", "token": token})]}
    result = project.run("import", project.write("agent.json", json.dumps(export)))
    assert (token in result.text) == is_shown


@pytest.mark.parametrize("options", [(), ("--copy",)])
def test_the_model_is_not_asked_for_a_key_that_a_spec_lists_as_an_input(project, options):
    key = {"name": "X-API-Key", "in": "header", "required": True}
    spec = project.write("shop.json", json.dumps(SPEC | {"paths": {"/a": {"get": {"parameters": [key]}}}}))
    result = project.run("import", spec, *options)
    assert "X-API-Key: ${api_shop_com_x_api_key}" in written(project)["get_a.yaml"]
    assert "TOOLSYNC_VAR_api_shop_com_x_api_key" in result.out
    assert "it has no description" in result.out


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("tools.js", "const tools = [\n  {name: 'a', description: 'b: c'},\n];\nmodule.exports = tools;\n"),
        ("tools.mjs", "export default []"),
        ("tools.json", "// Ours.\nexport const tools: Tool[] = [{a: 1}];"),
        ("tools.py", "TOOLS = [{'name': 'a'}]"),
    ],
)
def test_source_code_is_told_that_it_is_no_json(project, name, text):
    file = project.write(name, text)
    project.declare({"name": "a", "from": {"openapi": f"../{name}", "operation": "a"}})
    for result in (project.run("import", file), project.run("validate")):
        assert (result.status, "source code, not JSON" in result.err) == (1, True)


@pytest.mark.parametrize("value", ["*/*", "*", "@me", "%20", "`a`", "> 5", "&"])
def test_a_value_that_starts_with_a_sign_is_told_to_use_quotes(project, value):
    head = "type: api_call\nname: a\ndescription: A.\nmethod: GET\nurl: https://a.example\nheaders:\n  Accept: "
    project.write("tools.d/a.yaml", f"{head}{value}\ntimeout: 5000\n")
    assert f"put quotes around a value that starts with '{value[0]}'" in project.run("validate").err
    project.write("tools.d/a.yaml", f'{head}"{value}"\n')
    assert project.run("validate").status == 0
