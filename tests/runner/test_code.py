import json

import pytest

TEXT = {"name": "text", "type": "string"}
HOSTILE = "\"'`${1}\\\n); throw 1 # é"


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "import os\nprint('{\"output\": 1}')\nreturn [text, size, note is None, 'OUTER' in os.environ]"),
        (
            "javascript",
            "console.log('{\"output\": 1}');\nreturn [$text, $size, $note === undefined, 'OUTER' in process.env]",
        ),
    ],
)
def test_arguments_arrive_as_data_and_the_environment_does_not(once, code_tool, monkeypatch, language, code):
    monkeypatch.setenv("OUTER", "1")
    parameters = [TEXT, {"name": "size", "type": "number", "default": 3}, {"name": "note", "type": "string"}]
    record = once(code_tool(language, code, parameters=parameters), text=HOSTILE)
    assert record["output"] == record["agent"] == [HOSTILE, 3, True, False]
    assert (record["logs"], record["artifacts"]) == (['{"output": 1}'], None)


def test_every_misfit_of_the_input_is_named(once, code_tool):
    parameters = [{**TEXT, "required": True}, {"name": "size", "type": "number"}]
    tool = code_tool("python", "return size", parameters=parameters, includeInArtifacts=True)
    error = once(tool, txet="a", size=True)["error"]
    assert all(part in error for part in ("did you mean 'text'", "'text' is required", "'size' must be a number"))
    record = once(tool, text="a", size=1.5)
    assert record["artifacts"] == 1.5
    assert record["warnings"] == []


def test_a_fetched_json_string_is_parsed_and_routed(once, code_tool, echo):
    code = f"""const fetch = require('node-fetch');
    async function ask(text) {{
        const response = await fetch('{echo.url}/ask', {{method: 'POST', body: text}});
        return JSON.stringify(await response.json());
    }}
    const text = $text;
    return ask(text);"""
    outputs = [
        {"name": "Body", "type": "string", "path": "tool.output.body", "routing": "both"},
        {"name": "Path", "type": "string", "path": "tool.output.path", "routing": "artifacts"},
    ]
    record = once(code_tool("javascript", code, parameters=[TEXT], outputs=outputs), text="hi")
    assert (record["agent"], record["artifacts"]) == ({"Body": "hi"}, {"Body": "hi", "Path": "/ask"})
    assert json.loads(record["output"])["body"] == "hi"


def test_a_missing_path_and_a_wrong_type_are_reported(once, code_tool):
    outputs = [{"name": f"N{index}", "type": "number", "path": f"tool.output.items[{index}]"} for index in range(3)]
    record = once(code_tool("python", "return {'items': [1, True]}", outputs=outputs))
    assert record["agent"] == {"N0": 1}
    assert "has the type boolean, not number" in record["error"]
    assert "nothing is at tool.output.items[2] (tool.output.items has 2 items)" in record["error"]


@pytest.mark.parametrize(("language", "wait"), [("python", ""), ("javascript", "await ")])
def test_env_and_memory_come_from_the_case(once, code_tool, language, wait):
    calls = ["set_content('cart', {'b': env.CITY})", "delete_content('old')"]
    code = "".join(f"{wait}memory.{call}\n" for call in calls) + "return memory.get_content('cart')"
    case = {"name": "c", "env": {"CITY": "Pune"}, "memory": {"cart": {"a": 1}, "old": {"x": 1}}}
    record = once(code_tool(language, code, tests=[case]), "--case", "c")
    assert record["memory"] == {"cart": record["output"]} == {"cart": {"a": 1, "b": "Pune"}}


@pytest.mark.parametrize(
    ("language", "code", "start"),
    [
        ("python", "import json\njson.loads('x')", "tools.d/body.py:2: JSONDecodeError"),
        ("python", "import sys\nsys.exit(0)", "tools.d/body.py:2: the code called exit(0)"),
        ("python", "import os\nos._exit(0)", "the code's process ended without a result (exit status 0)"),
        ("python", "return float('nan')", "the result is not JSON"),
        ("javascript", "await 1;\nnull.x;", "tools.d/body.js:2: TypeError"),
        ("javascript", "let a;\nlet = = 1;\nreturn a;", "tools.d/body.js:2: SyntaxError"),
        ("javascript", "\nprocess.exit(0);", "tools.d/body.js:2: the code called process.exit(0)"),
        ("javascript", "if (1) {\nreturn 1;\n", "tools.d/body.js:2: SyntaxError: Unexpected end of input"),
        ("javascript", "return 1n;", "the result is not JSON"),
        ("javascript", "return new Promise(() => {});", "the code waits for a promise that never settles"),
    ],
)
def test_errors_point_at_the_users_code(once, code_tool, language, code, start):
    assert once(code_tool(language, code))["error"].startswith(start)


def test_inline_code_is_placed_in_its_manifest(project):
    head = "type: code_tool\nname: t\ndescription: D.\nlanguage: python\ncode: |\n"
    project.write("tools.d/t.yaml", f"{head}  def f():\n      return 1 / 0\n  return f()\n")
    out = project.run("test", "t").out
    assert "tools.d/t.yaml:7: ZeroDivisionError" in out
    assert "from tools.d/t.yaml:8: return f()" in out
    assert "runner" not in out


def test_only_javascript_needs_node(once, code_tool, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert once(code_tool("python", "return 1"))["output"] == 1
    tool = {"type": "code_tool", "name": "t", "description": "D.", "language": "javascript", "code": "return 1"}
    assert "needs `node` on PATH" in once(tool)["error"]
