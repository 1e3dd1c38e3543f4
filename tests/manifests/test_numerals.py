"""A number in a request's body goes out as it was typed."""

import json

import pytest

API = "type: api_call\nname: a\nmethod: POST\ndescription: d\nurl: https://a.test\n"
PATH = "tools.d/a.yaml"


def body(world):
    return world.definition("a")["requestBody"]


@pytest.mark.parametrize(
    "text",
    [
        API + "requestBody: {v: 1.10, w: [10.00, 2.0, 0.00001]}",
        API + """requestBody: '{"v": 1.10, "w": [10.00, 2.0, 0.00001]}'""",
    ],
)
def test_it_is_sent_as_typed_and_stays_in_sync(world, text):
    world.write(PATH, text)
    assert world.apply().status == 0
    assert body(world) == '{"v": 1.10, "w": [10.00, 2.0, 0.00001]}'
    assert world.plan().actions == []
    assert body(world) in world.run("test", "a", "--input", "{}").out


def test_a_json_manifest_keeps_it_too(load):
    text = '{"type": "api_call", "name": "a", "description": "d", "requestBody": {"v": 1.10}}'
    assert load(text, name="a.json").tools[0].definition["requestBody"] == '{"v": 1.10}'


@pytest.mark.parametrize(("old", "new"), [("1.1", "1.10"), ("1.10", "1.1"), ("1.10", "1.100"), ("1.10", '"1.10"')])
def test_another_spelling_is_a_change(world, old, new):
    world.write(PATH, API + f"requestBody: {{v: {old}}}")
    world.apply()
    world.write(PATH, API + f"requestBody: {{v: {new}}}")
    (line,) = [line for line in world.run("plan").out.splitlines() if "requestBody.v" in line]
    assert line.split()[-3::2] == [old, new]
    assert f'"after": {new}' in world.plan().out
    world.apply()
    assert body(world) == f'{{"v": {new}}}'


def test_an_ignored_part_changes_no_spelling(world):
    world.write(PATH, API + """requestBody: '{"kept": 2.50, "long": 1e3}'""")
    world.apply()
    world.write(PATH, API + "requestBody: {v: 1.10, w: 1.0}\nignore: [requestBody.kept, requestBody.long]")
    world.apply()
    assert body(world) == '{"v": 1.10, "w": 1.0, "kept": 2.50, "long": 1e3}'


@pytest.mark.parametrize(
    "written", ["{v: %s, w: 3.50}", "\n  v: %s\n  w: 3.50", """'{"v": %s, "w": 3.50}'"""], ids=["flow", "block", "text"]
)
def test_pull_takes_a_spelling(world, written):
    world.write(PATH, f"{API}requestBody: {written % '1.1'}\n")
    world.apply()
    world.console.edit_tool(world.tool_id("a"), requestBody='{"v":1.10,"w":3.50}')
    assert world.run("pull").status == 0
    assert (world.root / PATH).read_text() == f"{API}requestBody: {written % '1.10'}\n"
    (world.root / PATH).unlink()
    assert world.run("pull").status == 0
    assert "v: 1.10\n" in (world.root / PATH).read_text()
    assert world.plan().actions == []


def test_a_backup_keeps_it(world):
    world.write(PATH, API + "requestBody: {v: 1.10}")
    world.apply()
    world.write(PATH, API + "requestBody: {v: 1.1}")
    world.apply()
    assert world.run("restore", "a").status == 0
    world.apply()
    assert body(world) == '{"v": 1.10}'


def test_elevenlabs_stores_a_number_and_says_so(elevenlabs):
    text = API + "requestBody: {v: 1.10, w: '1.10', x: %s}\n"
    elevenlabs.write(PATH, text % "a")
    assert elevenlabs.run("validate").err.count("[zeros-dropped]") == 1
    assert elevenlabs.apply().status == 0
    config = elevenlabs.definition("a")
    properties = config["api_schema"]["request_body_schema"]["properties"]
    assert [properties[key]["constant_value"] for key in "vw"] == [1.1, "1.10"]
    assert elevenlabs.plan().actions == []
    elevenlabs.write(PATH, text % "b")
    elevenlabs.apply()
    elevenlabs.write(PATH, text % "a")
    assert elevenlabs.run("pull", "--overwrite", "a").status == 0
    assert (elevenlabs.root / PATH).read_text() == text % "b"


def test_a_fixed_input_keeps_it(project, load):
    schema = {"type": "object", "properties": {"n": {"type": "number"}, "s": {"type": "string"}}}
    operation = {
        "operationId": "a",
        "summary": "A.",
        "parameters": [{"name": "q", "in": "query", "schema": {"type": "string"}}],
        "requestBody": {"content": {"application/json": {"schema": schema}}},
    }
    spec = {"openapi": "3.0.3", "servers": [{"url": "https://a.test"}], "paths": {"/a": {"post": operation}}}
    project.write("spec.json", json.dumps(spec))
    (tool,) = load("name: a\nfrom: {openapi: ../spec.json, operation: a, fixed: {q: 1.10, n: 1.10, s: 1.10}}").tools
    assert tool.definition["queryParams"] == [{"key": "q", "value": "1.10"}]
    assert tool.definition["requestBody"] == '{"n": 1.10, "s": "1.10"}'
