"""The Python API, as docs/guides/python.md describes it."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from controller import InvalidInput, Plan, PlanChanged, Project, ToolsyncError
from controller.sources.directory import Directory
from tests.support.world import api_tool, client_tool

PAGE = Path(__file__).parents[1] / "docs/guides/python.md"


def test_the_example_of_the_page_plans_and_applies(world, monkeypatch, capsys):
    world.declare(client_tool("a"))
    monkeypatch.chdir(world.root)
    (example,) = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    exec(example, {})
    assert capsys.readouterr().out == "create tool a\na done\n"
    assert world.tool_names() == ["a"]


def test_a_plan_only_reads(world):
    world.declare(client_tool("a"))
    plan = Project.load(world.root).plan()
    assert isinstance(plan, Plan)
    assert plan.statuses() == {"pending": 1}
    assert world.writes() == []


def test_a_plan_and_its_result_hold_no_credential(world):
    world.console.add_tool(api_tool("a", headers={"X-Api-Key": "hunter2-before"}))
    world.declare(api_tool("a", headers={"X-Api-Key": "hunter2-after"}))
    project = Project.load(world.root)
    plan = project.plan()
    result = project.apply(plan)
    assert [change.after for change in plan.actions[0].changes] == ["(masked)"]
    assert result.statuses() == {"done": 1}
    assert "hunter2" not in repr(plan)
    assert "hunter2" not in repr(result)


@pytest.mark.parametrize("changed", ["files", "platform"])
def test_a_stale_plan_writes_nothing(world, changed):
    world.declare(client_tool("a"), client_tool("b"))
    project = Project.load(world.root)
    plan = project.plan()
    if changed == "files":
        world.declare(client_tool("b"))
    else:
        world.console.add_tool(client_tool("a"))
    with pytest.raises(PlanChanged) as raised:
        project.apply(plan)
    assert [action.name for action in raised.value.plan.actions] == ["b"]
    assert world.writes() == []


def test_a_review_that_raises_cancels_the_apply(world):
    def refuse(plan):
        raise LookupError(plan.actions[0].name)

    world.declare(client_tool("unwanted"))
    with pytest.raises(LookupError, match="unwanted"):
        Project.load(world.root).apply(None, review=refuse)
    assert world.writes() == []


def test_load_raises_every_problem_at_once(world):
    world.declare(api_tool("a", method="FETCH"), path="tools.d/a.yaml")
    world.declare(client_tool("b", colour="red"), path="tools.d/b.yaml")
    with pytest.raises(InvalidInput) as raised:
        Project.load(world.root)
    assert [problem.location.path for problem in raised.value.problems] == ["tools.d/a.yaml", "tools.d/b.yaml"]
    assert world.requests() == []


def test_any_thread_can_apply_and_nothing_is_printed(world, capsys):
    world.declare(client_tool("${name}"))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: Project.load(str(world.root), variables={"name": "a"}).apply(None)).result()
    assert world.tool_names() == ["a"]
    assert "".join(capsys.readouterr()) == ""


def test_an_unknown_environment_is_refused_with_the_likely_name(world):
    world.declare(client_tool("a"))
    with pytest.raises(ToolsyncError, match=r"'prodution'.*production"):
        Project.load(world.root, "prodution")


def test_the_first_call_sees_an_edit_that_was_made_after_the_load(world):
    world.declare(client_tool("a"))
    project = Project.load(world.root)
    world.declare(client_tool("b"))
    assert [action.name for action in project.plan().actions] == ["b"]


def test_an_idle_command_reads_each_file_once(world, monkeypatch):
    world.declare(client_tool("a"), path="tools.d/a.yaml")
    world.apply()
    paths, read = [], Directory.read
    monkeypatch.setattr(Directory, "read", lambda self, path: paths.append(path) or read(self, path))
    assert world.apply().status == 0
    assert (paths.count("toolsync.yaml"), paths.count("tools.d/a.yaml")) == (1, 1)
