import pytest

from tests.support.world import api_tool


def test_failures_show_what_was_expected(project, code_tool):
    outputs = [{"name": name, "type": "number", "path": f"tool.output.{name}"} for name in "ab"]
    cases = [{"name": "right", "expect": {"a": 1.0}}, {"name": "wrong", "expect": {"a": True}}]
    code = "print('\\x1b[2J::error::x')\nreturn {'a': 1, 'b': 2}"
    project.declare(code_tool("python", code, outputs=outputs, tests=cases))
    result = project.run("test")
    lines = [" ".join(line.split()) for line in result.out.splitlines()]
    assert result.status == 1
    assert lines[0] == "pass tool: right"
    assert lines[-5:] == ["a differs", "expected true", "got 1", "", "1 case failed, 1 passed."]
    assert "\x1b" not in result.out
    assert "::error::" not in result.out


def test_no_cases_is_no_failure(project):
    project.declare(api_tool("plain"))
    result = project.run("test")
    assert (result.status, result.out.startswith("No manifest has cases")) == (0, True)


def test_each_manifest_runs_once_in_the_first_environment_that_has_it(project):
    config = (
        "environments:\n  a: {vars: {x: a}}\n  b: {vars: {x: b}, target: kore, projectId: p}\n  c: {sandbox: true}\n"
    )
    project.write("toolsync.yaml", config)
    fields = {"url": "https://example.com/${x}", "tests": [{"name": "c"}]}
    project.declare(api_tool("everywhere", **fields), api_tool("limited", environments=["c", "b"], **fields))

    def urls(*flags):
        result = project.run("test", "--format", "json", *flags)
        assert result.status == 0, result.text
        return [case["request"]["url"][-1] for case in result.json["cases"]]

    assert (urls(), urls("--env", "a"), urls("--env", "b"), urls("limited")) == (["a", "b"], ["a"], ["b", "b"], ["b"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["plian"], "did you mean 'plain'"),
        (["--input", "{}"], "exactly one tool"),
        (["plain", "--input", '{"a": NaN}'], "is not JSON"),
        (["plain", "--input", "[]"], "takes a JSON object"),
        (["plain", "--case", "c"], "has no case 'c'"),
    ],
)
def test_misuse_is_explained(project, arguments, message):
    project.declare(api_tool("plain"))
    result = project.run("test", *arguments)
    assert (result.status, message in result.err) == (1, True)
