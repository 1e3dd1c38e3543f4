import re

import pytest
import yaml

from tests.support.world import Project, client_tool


def files_of(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_a_new_project_validates_and_applies_at_once(tmp_path):
    project = Project(tmp_path / "new")
    (project.root / "tools.d").rmdir()
    project.root.rmdir()
    assert project.run("init").status == 0
    assert project.run("validate", "--strict").status == 0
    assert project.apply().actions == [("create", "example_order_status", "done"), ("create", "Example agent", "done")]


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
    assert after.pop(project.root / ".gitignore")
    assert after == before


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (None, b"/plan.json\n"),
        (b"", b"/plan.json\n"),
        (b"caf\xe9/", b"caf\xe9/\n/plan.json\n"),
        (b".env\r\n# plan.json\r\n", b".env\r\n# plan.json\r\n/plan.json\r\n"),
    ],
)
def test_git_ignores_a_saved_plan_but_no_manifest_of_that_name(project, before, after):
    if before is not None:
        project.write(".gitignore", before)
    project.git("init")
    assert [project.run("init").status for _ in range(2)] == [0, 0]
    assert (project.root / ".gitignore").read_bytes() == after
    assert project.git("check-ignore", "plan.json", "tools.d/plan.json") == "plan.json"


@pytest.mark.parametrize("rules", [b"plan.json", b"!/plan.json\n", ".env\n".encode("utf-16")])
def test_a_gitignore_that_has_its_own_rule_or_is_no_plain_text_stays(project, rules):
    file = project.write(".gitignore", rules)
    assert (project.run("init").status, file.read_bytes()) == (0, rules)


@pytest.mark.parametrize("name", ["loop", "x" * 300], ids=["loop", "long"])
@pytest.mark.parametrize("flags", [(), ("--ci", "github")])
def test_an_unusable_directory_is_an_error(project, name, flags):
    (project.root / "loop").symlink_to("loop")
    project.root /= name
    result = project.run("init", *flags)
    assert result.status == 1
    assert "cannot create" in result.err


@pytest.mark.parametrize("target", ["elevenlabs", "kore"])
def test_the_example_applies_on_each_platform(project, target):
    project.run("init", "--target", target)
    assert project.run("validate", "--strict").status == 0
    assert ("create", "example_order_status", "done") in project.apply().actions
    assert project.plan().actions == []
    environments = yaml.safe_load((project.root / "toolsync.yaml").read_text())["environments"]
    assert {name: each["target"] for name, each in environments.items()} == {"sandbox": target, "production": target}


@pytest.mark.parametrize("host", ["github", "gitlab"])
@pytest.mark.parametrize(("target", "key"), [("elevenlabs", "ELEVENLABS_API_KEY"), ("kore", "KORE_API_KEY")])
def test_a_pipeline_passes_the_key_of_its_platform(project, host, target, key):
    project.run("init", "--target", target, "--ci", host)
    (pipeline,) = project.root.rglob("toolsync-production.yml")
    assert set(re.findall(r"\w+_API_KEY", pipeline.read_text())) == {key}


@pytest.mark.parametrize(("target", "cause"), [("eleven", "no platform 'eleven'"), ("kore", "'target: kore'")])
def test_a_target_that_cannot_be_honoured_writes_nothing(project, target, cause):
    project.configure(sandbox=True)
    before = files_of(project.root)
    assert cause in project.run("init", "--target", target).err
    assert files_of(project.root) == before
