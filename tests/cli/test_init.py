import pytest

from tests.support.world import Project, client_tool


def files_of(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_a_new_project_validates_and_applies_at_once(tmp_path):
    project = Project(tmp_path / "new")
    (project.root / "tools.d").rmdir()
    project.root.rmdir()
    assert project.run("init").status == 0
    assert project.run("validate", "--strict").status == 0
    assert project.apply().actions == [("create", "example_order_status", "done"), ("update", "Example agent", "done")]


def test_the_example_never_reaches_a_real_account(world):
    (world.root / "toolsync.yaml").unlink()
    world.run("init")
    assert world.plan("--env", "production").actions == []


def test_it_overwrites_nothing_and_adds_no_example_to_a_project(project):
    project.configure(sandbox=True)
    project.declare(client_tool("a"))
    project.write(".vscode/settings.json", "{}")
    before = files_of(project.root)
    assert project.run("init").status == 0
    after = files_of(project.root)
    assert after.pop(project.root / "toolsync.schema.json")
    assert after == before


@pytest.mark.parametrize("name", ["loop", "x" * 300], ids=["loop", "long"])
@pytest.mark.parametrize("flags", [(), ("--ci", "github")])
def test_an_unusable_directory_is_an_error(project, name, flags):
    (project.root / "loop").symlink_to("loop")
    project.root /= name
    result = project.run("init", *flags)
    assert result.status == 1
    assert "cannot create" in result.err
