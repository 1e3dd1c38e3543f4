import codecs

import pytest

from controller.platforms.kore.tool_file import write_tool
from tests.support.tool_files import ADD_TAX, UNTIDY
from tests.support.world import code_tool

MANIFEST = """\
type: code_tool
name: a
description: Does a.  # for the agent
language: javascript
parameters:
  - {name: size, type: enum, values: [s, m], isMandatory: true}
outputs:
  - {name: Text, type: string, path: tool.output}
"""


def put(kore, tool):
    kore.console.put_tool(tool["name"], write_tool(tool))


def test_an_untidy_project_is_adopted_without_its_credentials(kore):
    kore.console.put_tool("add_tax", ADD_TAX)
    kore.console.put_tool("find", UNTIDY)
    put(kore, code_tool("leaky", code="headers = {'apikey': 'MARK-value'}\nreturn 1"))
    put(kore, code_tool("broken", code="return ("))
    put(kore, code_tool("template", language="javascript", code="return `${$a} $${b}`;"))
    result = kore.run("pull")
    assert result.status == 0, result.text
    assert (kore.plan().actions, kore.plan().json["unmanaged"]) == ([], 0)
    files = {path.stem: path.read_text() for path in (kore.root / "tools.d").iterdir()}
    assert "MARK" not in str(files)
    assert "ignore: [code]" in files["leaky"]
    assert files["template"].endswith("code: |\n  return `${$a} $${b}`;\n")


def test_inline_code_and_parameters_are_edited_in_place(kore):
    file = kore.write("tools.d/a.yaml", f"{MANIFEST}code: |\n  return `${{$size}}`;\n")
    size = {"name": "size", "type": "enum", "values": ["s", "m", "l"]}
    put(kore, code_tool("a", language="javascript", code="// New.\nreturn `${$size}!`;", parameters=[size]))
    assert kore.run("pull").status == 0
    expected = MANIFEST.replace("[s, m], isMandatory: true", "[s, m, l], isMandatory: false")
    assert file.read_text() == f"{expected}code: |\n  // New.\n  return `${{$size}}!`;\n"


@pytest.mark.parametrize(
    ("mark", "encoding"), [(b"", "utf-8"), (codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le")]
)
def test_a_code_file_is_rewritten_and_its_manifest_left(kore, mark, encoding):
    kore.declare(code_tool("a", codeFile="a.py"))
    manifest = (kore.root / "tools.d/all.yaml").read_text()
    file = kore.write("tools.d/a.py", mark + "return 1\r\n".encode(encoding))
    put(kore, code_tool("a", code="x = 2\nreturn x"))
    assert kore.run("pull", "a").status == 0
    assert file.read_bytes() == mark + "x = 2\r\nreturn x\r\n".encode(encoding)
    assert (kore.root / "tools.d/all.yaml").read_text() == manifest
    assert kore.plan().actions == []


@pytest.mark.parametrize("given", ["a.py", "../tools.d/a.py", "link.py"])
def test_a_code_file_that_another_environment_uses_is_left(kore, given):
    environments = "{live: {target: kore, projectId: project-1}, trial: {target: kore, sandbox: true}}"
    kore.write("toolsync.yaml", f"defaultEnvironment: live\nenvironments: {environments}")
    kore.declare(code_tool("a", codeFile="a.py"), code_tool("b", codeFile=given, environments=["trial"]))
    file = kore.write("tools.d/a.py", "return 1\n")
    (kore.root / "tools.d/link.py").symlink_to(file)
    put(kore, code_tool("a", code="return 2"))
    result = kore.run("pull")
    assert (result.status, file.read_text()) == (3, "return 1\n")
    assert "serves another tool too" in result.out


def test_a_code_file_is_left_when_the_language_changes(kore):
    kore.declare(code_tool("a", codeFile="a.py"))
    file = kore.write("tools.d/a.py", "return 1\n")
    put(kore, code_tool("a", language="javascript", code="return $a;"))
    put(kore, code_tool("b"))
    result = kore.run("pull")
    assert (result.status, file.read_text()) == (3, "return 1\n")
    assert 'change language from "python" to "javascript"' in result.out
    assert "created tool b" in result.out
