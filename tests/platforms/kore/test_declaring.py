import re

import pytest

from tests.support.world import agent, api_tool, code_tool


def nested(levels):
    return {"type": "object", "properties": {"x": nested(levels - 1)}} if levels else {"type": "string"}


def having(**parameter):
    return {"parameters": [{"name": "p", "type": "string", **parameter}]}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"name": "SQL Query"}, "only letters, digits and underscores"),
        ({"parameters": [{"name": f"p{n}", "type": "string"} for n in range(21)]}, "more than 20"),
        (having(type="object", schema=nested(6)), "at most 5 levels"),
        (having(type="array"), "must be 'string', 'number'"),
        (having(type="enum"), "has no 'values'"),
        (having(type="object", schema={"type": "object"}), "needs 'properties'"),
        (having(type="object", schema={**nested(1), "required": ["y"]}), "that 'properties' lacks"),
        (having(default=5), "'p' must be text"),
        (having(type="number", default=True), "'p' must be a number"),
        (having(type="enum", values=["low"], default="high"), "must be one of low"),
        (having(type="object", schema={**nested(1), "required": ["x"]}, default={}), "'p.x' is required"),
        (having(name="class"), "cannot be a Python variable"),
        ({"outputs": [{"name": "S", "type": "string", "path": "status"}]}, "not a path into the result"),
        ({"timeout": 180_001}, "at most 180000"),
        ({"code": None}, "either 'code' or 'codeFile'"),
        ({"codeFile": "../../x.py"}, "leaves the project"),
        ({"codeFile": "/etc/hostname"}, "leaves the project"),
        ({"codeFile": "../.venv/x.py"}, "is hidden"),
        ({"codeFile": "../credentials.json"}, "ends in .py"),
        ({"codeFile": "absent.py"}, "there is no file tools.d/absent.py"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_vendors_rules(project, fields, cause):
    project.declare(code_tool(**{"name": "a", **fields}))
    result = project.run("validate")
    assert result.status == 1
    assert cause in result.err


def test_everything_in_the_vendors_form_can_be_said(project):
    employee = {
        "type": "object",
        "properties": {"id": {"type": "string", "required": True}, "role": {"type": "enum", "values": ["a"]}},
        "required": ["id"],
    }
    declared = [
        {"name": "priority", "type": "List of values", "values": ["low"], "default": "low", "isMandatory": False},
        {"name": "employee", "type": "object", "schema": employee},
        {"name": "deep", "type": "object", "schema": nested(5)},
        {"name": "urgent", "type": "boolean", "default": False},
    ]
    outputs = [{"name": "Status", "type": "string", "path": "tool.output.items[0].message", "routing": "both"}]
    project.configure(target="kore", sandbox=True)
    project.declare(code_tool("a", parameters=declared, outputs=outputs), code_tool("b", includeInArtifacts=True))
    assert project.run("validate", "--strict").status == 0


def test_a_syntax_error_is_reported_at_its_own_line_and_nothing_runs(project, tmp_path):
    project.write("tools.d/a.py", f"open({str(tmp_path / 'ran')!r}, 'w')\nreturn 1\n")
    project.write("tools.d/b.py", "x = 1\n\nbreak\n")
    project.declare(code_tool("a", codeFile="a.py"), code_tool("b", codeFile="b.py"))
    project.write(
        "tools.d/c.yaml", "type: code_tool\nname: c\ndescription: C.\nlanguage: python\ncode: |\n  1\n  if x\n"
    )
    assert re.findall(r"(\S+): not valid Python", project.run("validate").err) == ["tools.d/b.py:3", "tools.d/c.yaml:7"]
    assert not (tmp_path / "ran").exists()


def test_warnings(project):
    project.configure(target="kore", sandbox=True)
    project.declare(code_tool("Loud", code="token = 'abcd1234'", **having(type="number", default=1.5)))
    codes = re.findall(r"\[([a-z-]+)\]", project.run("validate").err)
    assert sorted(codes) == ["capitals-in-name", "literal-credential"]


def test_an_atoms_agent_cannot_reference_a_code_tool(project):
    project.declare(code_tool("a"), agent("Support", "a"))
    assert "is a code_tool, which Smallest.ai Atoms cannot hold" in project.run("validate").err


def test_code_is_shipped_as_written_from_any_kind_of_file(project):
    code = "const key = lookup();\nreturn `${key}`;\n"
    project.configure(target="kore", sandbox=True)
    project.declare(code_tool("a", language="javascript", code=code))
    inline = project.plan().json["actions"]
    assert inline[0]["changes"][-1]["after"] == code.rstrip()
    project.write("tools.d/lib/a.js", "\ufeff" + code.replace("\n", "\r\n"))
    project.declare(code_tool("a", language="javascript", codeFile="lib\\a.js"))
    assert project.plan().json["actions"] == inline


def test_export(project, tmp_path):
    outputs = [{"name": "S", "type": "string", "path": "tool.output", "routing": "both"}]
    secretive = having(name="api_key", default="MARK-default")
    tool = code_tool("a", code="# ```\nreturn 1\n", outputs=outputs, **secretive)
    project.declare(tool, api_tool("b", headers={"X-Id": "MARK-header"}), agent("Support", "b"))
    assert project.run("export", "--format", "kore", "--out", tmp_path / "out").status == 0
    assert [path.name for path in (tmp_path / "out/tools").iterdir()] == ["a.tools.abl"]
    assert project.run("export", "--format", "markdown", "--out", tmp_path / "out").status == 0
    page = (tmp_path / "out/tools.md").read_text()
    assert re.findall("^### (.*)", page, re.M) == [
        "Tool Metadata",
        "Input Parameters",
        "Output Parameters",
        "Tool Definition",
    ]
    assert "````python\n# ```\nreturn 1\n````" in page
    assert ("routed to Agent and Artifacts" in page, "**Used by** `Support`" in page, "MARK" in page) == (
        True,
        True,
        False,
    )


def test_export_to_an_unusable_directory_is_an_error(project):
    project.declare(code_tool("a"))
    result = project.run("export", "--format", "kore", "--out", project.root / ("x" * 300))
    assert result.status == 1
    assert "cannot write" in result.err
