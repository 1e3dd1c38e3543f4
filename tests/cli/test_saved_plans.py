import pytest

from tests.support.world import agent, api_tool, client_tool


@pytest.fixture
def saved(world, tmp_path):
    world.console.add_tool(api_tool("a", headers={"Authorization": "Bearer one"}))
    world.console.add_agent("Support")
    world.declare(api_tool("a", headers={"Authorization": "Bearer two"}), agent("Support", "a"))
    assert world.run("plan", "--out", tmp_path / "plan.json").status == 0
    return tmp_path / "plan.json"


def test_what_was_reviewed_is_applied_without_a_question(world, saved):
    assert saved.read_text() == world.plan().out
    assert world.run("apply", "--plan", saved).status == 0
    assert world.plan().actions == []


CHANGES = {
    "console edit": lambda world: world.console.edit_tool(world.tool_id("a"), timeout=9000),
    "masked remote value": lambda world: world.console.edit_tool(world.tool_id("a"), headers={"Authorization": "x"}),
    "masked new value": lambda world: world.declare(
        api_tool("a", headers={"Authorization": "3"}), agent("Support", "a")
    ),
    "another manifest": lambda world: world.declare(client_tool("b"), path="tools.d/b.yaml"),
    "a draft": lambda world: world.console.edit_draft(world.console.agent_id("Support"), prompt="New"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_stale_plan_writes_nothing(world, saved, change):
    CHANGES[change](world)
    result = world.run("apply", "--plan", saved, "--yes", "--format", "json")
    assert (result.status, world.writes()) == (3, [])
    assert {status for *_, status in result.actions} == {"blocked"}


def test_a_plan_names_its_environment_and_fits_no_other(project, tmp_path):
    project.write("toolsync.yaml", "environments: {one: {sandbox: true}, two: {sandbox: true}}")
    project.declare(client_tool("a"))
    project.run("plan", "--env", "two", "--out", tmp_path / "plan.json")
    assert project.run("apply", "--env", "one", "--plan", tmp_path / "plan.json").status == 3
    assert "Applied to two" in project.run("apply", "--plan", tmp_path / "plan.json").out


def test_the_delete_limit_can_be_lifted_for_a_reviewed_plan(world, tmp_path):
    world.configure(prune=True)
    world.console.add_tool(client_tool("old"))
    assert world.run("plan", "--out", tmp_path / "plan.json").status == 3
    assert world.run("apply", "--plan", tmp_path / "plan.json").status == 3
    assert world.run("apply", "--plan", tmp_path / "plan.json", "--allow-deletes", 1).status == 0


@pytest.mark.parametrize("content", ["", "[]", "### Plan", '{"version": 1}', '{"version": 2}', None])
def test_a_file_that_is_no_plan_is_an_error(world, tmp_path, content):
    if content is not None:
        (tmp_path / "plan.json").write_text(content)
    result = world.run("apply", "--plan", tmp_path / "plan.json")
    assert (result.status, world.requests()) == (1, [])
    assert "plan.json" in result.err
