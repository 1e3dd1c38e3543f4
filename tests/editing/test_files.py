"""The one way in which pull, restore and import write files."""

import pytest

from controller.editing.files import FileEditor
from controller.model.errors import SetupError
from controller.sources.directory import Directory
from tests.editing.test_pull import files
from tests.support.world import code_tool


def test_a_new_path_differs_from_every_file_in_more_than_its_case(project):
    project.write("tools.d/A.yaml", "")
    editor = FileEditor(Directory(project.root))
    assert [editor.new_path("tools.d/a", ".yaml") for _ in range(2)] == ["tools.d/a-2.yaml", "tools.d/a-3.yaml"]


@pytest.mark.parametrize("meanwhile", ["old.yaml", "new.yaml"])
def test_no_file_is_written_if_one_changed_meanwhile(project, meanwhile):
    project.write("tools.d/old.yaml", "before")
    editor = FileEditor(Directory(project.root))
    editor.files["tools.d/old.yaml"] = editor.original("tools.d/old.yaml") + b" and after"
    editor.files[editor.new_path("tools.d/new", ".yaml")] = b"new"
    project.write(f"tools.d/{meanwhile}", "someone's")
    expected = files(project)
    with pytest.raises(SetupError, match=f"{meanwhile} changed"):
        editor.write()
    assert files(project) == expected


def test_a_code_file_that_two_tools_share_is_left_until_both_agree(kore):
    kore.declare(*(code_tool(name, codeFile="shared.py") for name in "ab"))
    file = kore.write("tools.d/shared.py", "return 1\n")
    kore.apply()
    for name, status, text in (("a", 3, "return 1\n"), ("b", 0, "return 2\n")):
        kore.console.put_tool(name, kore.console.tool_text(name).replace("return 1", "return 2"))
        assert (kore.run("pull").status, file.read_text()) == (status, text)
    assert kore.plan().actions == []
