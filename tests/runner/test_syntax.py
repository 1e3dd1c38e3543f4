import pytest

from tests.support.world import code_tool


def script(name, code, **fields):
    return code_tool(name, language="javascript", code=code, **fields)


def test_code_without_cases_is_parsed_in_every_environment_and_not_run(project):
    project.write("toolsync.yaml", "environments:\n  a: {}\n  b: {target: kore, projectId: p}\n")
    project.write("tools.d/bad.js", "const a = 1;\nreturn a +* 2;\n")
    project.declare(
        script("good", f"await 1; require('fs').writeFileSync('{project.root}/ran', ''); return 1"),
        code_tool("bad", language="javascript", codeFile="bad.js", environments=["b"], description="${unset}"),
        script("escapes", "}); (function () {"),
    )
    result = project.run("test", "--format", "json")
    assert (result.status, [case["tool"] for case in result.json["cases"]]) == (1, ["bad", "escapes"])
    assert result.json["cases"][0]["error"].startswith("tools.d/bad.js:2: SyntaxError")
    assert not (project.root / "ran").exists()


def test_without_node_it_says_so_and_fails(project, monkeypatch):
    project.declare(script("a", "return 1"))
    monkeypatch.setattr("shutil.which", lambda _: None)
    result = project.run("test")
    assert (result.status, "needs `node` on PATH" in result.out) == (1, True)


@pytest.mark.parametrize("code", ["return size + $size", "const size = $size; return size + $class"])
def test_javascript_sees_both_spellings(project, code):
    parameters = [{"name": name, "type": "number", "default": 2} for name in ("size", "class")]
    project.declare(script("a", code, parameters=parameters))
    assert project.run("test", "a", "--format", "json").json["output"] == 4
