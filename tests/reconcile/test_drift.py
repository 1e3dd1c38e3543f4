"""Telling a commit from a console edit, with nothing but a clone."""

import pytest

from tests.support.world import Project, agent, api_tool, client_tool, secret


def deploy(world, *manifests):
    world.declare(*manifests)
    world.commit()
    assert world.apply().status == 0


def origins(result, name):
    return {change["path"]: change["origin"] for change in result.action(name)["changes"]}


def clone(world, tmp_path, *options):
    world.git("clone", *options, world.root.as_uri(), tmp_path / "clone")
    return Project(tmp_path / "clone")


@pytest.fixture
def held(world):
    world.configure(onDrift="hold", prune=True)
    world.console.add_agent("Support")
    deploy(world, api_tool("a"), client_tool("b"), agent("Support", "a"))
    return world


def test_without_history_the_origin_is_unknown(world):
    world.console.add_tool(api_tool("a"))
    world.declare(api_tool("a", timeout=2000))
    assert origins(world.plan(), "a") == {"timeout": "unknown"}


def test_each_field_has_its_origin_in_every_format_from_a_fresh_clone(world, tmp_path):
    deploy(world, api_tool("a"))
    world.declare(api_tool("a", timeout=2000))
    world.commit()
    assert origins(world.plan(), "a") == {"timeout": "git"}
    world.console.edit_tool(world.tool_id("a"), description="By hand.")
    fresh = clone(world, tmp_path)
    assert origins(fresh.plan(), "a") == {"description": "console", "timeout": "git"}
    assert "Does a.  (edited in the console)" in fresh.run("plan").out
    assert "# description was edited in the console" in fresh.run("plan", "--format", "markdown").out
    assert (fresh.apply().status, world.definition("a")["description"]) == (0, "Does a.")


def test_a_rollback_in_the_console_is_a_console_edit(world):
    deploy(world, api_tool("a"))
    deploy(world, api_tool("a", timeout=2000))
    world.console.edit_tool(world.tool_id("a"), timeout=5000)
    assert origins(world.plan(), "a") == {"timeout": "console"}


def test_a_version_that_only_a_side_branch_had_was_never_deployed(world):
    deploy(world, api_tool("a"))
    world.console.edit_tool(world.tool_id("a"), timeout=3000)
    world.git("switch", "-c", "side")
    for timeout in (3000, 2000):
        world.declare(api_tool("a", timeout=timeout))
        world.commit()
    world.git("switch", "main")
    world.git("merge", "--no-ff", "side", "-m", "Merge")
    assert origins(world.plan(), "a") == {"timeout": "console"}


def test_history_follows_variables_secret_versions_renames_and_moves(world, monkeypatch):
    for version in (1, 2):
        monkeypatch.setenv(f"TOOLSYNC_SECRET_KEY_V{version}", "value")
    tool = api_tool("${prefix}a", url="${host}/a", auth={"type": "bearer", "token": "KEY"})
    world.configure(onDrift="hold", vars={"host": "https://one.example.com", "prefix": "x_"})
    deploy(world, tool, secret("KEY", version=1))
    world.write("tools.d/all.yaml", "broken: [")
    world.commit()
    (world.root / "tools.d/all.yaml").unlink()
    world.configure(onDrift="hold", vars={"host": "https://two.example.com", "prefix": "x_"})
    world.declare({**tool, "name": "b", "renamedFrom": ["x_a"]}, secret("KEY", version=2), path="tools.d/moved/b.yaml")
    world.commit()
    result = world.apply("--accept", "secret-to-new-host")
    assert (result.status, origins(result, "b")) == (0, {"name": "git", "url": "git", "auth.token": "git"})


def test_a_project_in_a_subfolder(world, tmp_path):
    outer = Project(tmp_path)
    outer.git("init")
    world.declare(api_tool("a"))
    world.apply()
    outer.git("add", "project")
    outer.git("commit", "-m", "Start")
    world.declare(api_tool("a", timeout=2000))
    assert origins(world.plan(), "a") == {"timeout": "git"}


def test_hold_lets_commits_through(held):
    deploy(held, api_tool("a", timeout=2000), client_tool("c"), agent("Support", "c"))
    assert held.tool_names() == ["a", "c"]


def test_hold_blocks_what_would_undo_the_console_but_never_a_create(held):
    support = held.console.agent_id("Support")
    held.console.edit_tool(held.tool_id("a"), timeout=9000)
    held.console.delete_tool(held.tool_id("b"))
    held.console.edit_draft(support, tool_refs=[held.tool_id("a"), held.console.add_tool(client_tool("hotfix"))])
    held.console.publish(support)
    result = held.apply()
    assert result.status == 3
    assert [status for *_, status in result.actions] == ["blocked", "done", "blocked", "blocked"]
    assert "`toolsync pull --env production a`" in result.action("a")["reason"]
    assert (held.definition("a")["timeout"], held.attached(support)) == (9000, ["a", "hotfix"])

    result = held.apply("--overwrite", "hotfix")
    assert result.actions == [("update", "a", "blocked"), ("update", "Support", "done"), ("delete", "hotfix", "done")]
    assert held.run("pull", "a").status == 0
    assert (held.apply().actions, held.definition("a")["timeout"]) == ([], 9000)


def test_hold_keeps_a_console_edit_to_a_tool_that_a_commit_removes(held):
    held.console.edit_tool(held.tool_id("b"), timeoutMs=9000)
    held.declare(api_tool("a"), agent("Support", "a"))
    held.commit()
    assert held.apply().actions == [("delete", "b", "blocked")]


def test_hold_needs_full_history(held, tmp_path):
    held.declare(api_tool("a", timeout=2000), client_tool("b"), agent("Support", "a"))
    held.commit()
    result = clone(held, tmp_path, "--depth", "1").apply()
    assert (result.status, origins(result, "a")) == (3, {"timeout": "unknown"})
    assert "git fetch --unshallow" in result.action("a")["reason"]


def test_the_job_of_an_older_commit_is_skipped(world, tmp_path):
    world.declare(client_tool("old"))
    world.commit()
    job = clone(world, tmp_path, "--depth", "1")
    world.declare(client_tool("new"))
    world.commit()
    result = job.run("apply", "--yes", "--if-tip", "main")
    assert (result.status, world.requests()) == (0, [])
    assert "superseded" in result.out
    assert job.apply("--if-tip", "main").json["superseded"] is True
    assert (job.apply("--if-tip", "mian").status, world.requests()) == (1, [])
    job.git("pull", "--ff-only")
    assert job.apply("--if-tip", "main").actions == [("create", "new", "done")]


@pytest.mark.parametrize("lead", [600, -600, 86400])
def test_origins_hold_when_the_platforms_clock_is_off(world, lead):
    world.platform.clock = lambda: world.clock.now() + lead
    deploy(world, api_tool("a", timeout=2000))
    world.declare(api_tool("a", timeout=3000))
    world.commit()
    assert origins(world.plan(), "a") == {"timeout": "git"}
    assert world.apply().status == 0
    world.console.edit_tool(world.tool_id("a"), timeout=2000)
    assert origins(world.plan(), "a") == {"timeout": "console"}
