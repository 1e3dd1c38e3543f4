"""Following a real repository through what goes wrong with one."""

import itertools
import os
import shutil
from types import SimpleNamespace

import pytest

from controller.sources.commit import Lineage
from tests.support.world import agent, client_tool


@pytest.fixture
def daemon(world, start):
    world.configure(prune=True, maxDeletes=10)
    world.declare(client_tool("a"))
    world.declare(client_tool("b"), path="tools.d/b.yaml")
    world.commit()
    daemon = start(git=True)
    assert daemon.tick() == "applied"
    return daemon


def push(world, name):
    world.declare(client_tool(name))
    return world.commit()


def test_a_push_and_a_force_push_go_live_and_an_uncommitted_edit_does_not(world, daemon):
    world.declare(client_tool("draft"))
    assert daemon.tick() == "in_sync"
    commit = push(world, "c")
    assert daemon.tick() == "applied"
    assert daemon.record.commit == commit
    assert world.tool_names() == ["b", "c"]
    world.git("reset", "--hard", "HEAD~1")
    push(world, "d")
    assert daemon.tick() == "applied"
    assert world.tool_names() == ["b", "d"]


def test_an_invalid_tip_changes_nothing_not_even_drift_until_its_fix(world, daemon):
    world.write("tools.d/all.yaml", "type: client_tool\nname: a\n")
    world.commit()
    world.console.edit_tool(world.tool_id("b"), timeoutMs=9000)
    world.requests()
    assert daemon.tick() == "failed"
    assert daemon.tick() == "failed"
    assert world.requests() == []
    assert "tools.d/all.yaml:1: 'description' is missing" in daemon.record.error
    push(world, "a")
    assert daemon.tick() == "applied"
    assert daemon.record.plan.actions[0].origin == "console"


@pytest.mark.parametrize("name", ["tools.d/b.yaml", "toolsync.yaml"])
def test_a_file_saved_as_text_prunes_nothing(world, daemon, name):
    world.git("mv", name, f"{name}.txt")
    world.commit()
    assert daemon.tick() == "failed"
    assert f"{name}.txt:1: this file is not read" in daemon.record.error
    assert world.tool_names() == ["a", "b"]


def test_a_deleted_branch_prunes_nothing(world, daemon):
    world.git("branch", "-m", "main", "trunk")
    assert daemon.tick() == "failed"
    assert daemon.record.error == "the remote has no branch 'main'; push it, or name another"
    world.git("branch", "-m", "trunk", "main")
    assert daemon.tick() == "in_sync"
    assert world.tool_names() == ["a", "b"]


@pytest.mark.parametrize("damage", ["stale lock", "lost objects", "bad HEAD", "gone"])
def test_a_damaged_cache_is_replaced(world, daemon, damage):
    if damage == "stale lock":
        (daemon.cache / "refs/toolsync/tip.lock").touch()
    elif damage == "bad HEAD":
        (daemon.cache / "HEAD").write_text("nonsense")
    else:
        shutil.rmtree(daemon.cache / "objects" if damage == "lost objects" else daemon.cache.parent)
    push(world, "c")
    assert daemon.tick() == "applied"
    assert world.tool_names() == ["b", "c"]


def test_a_hung_fetch_is_ended_with_its_children(world, start, tmp_path, monkeypatch):
    push(world, "a")
    pipe, hanging = tmp_path / "held-by-the-hook", tmp_path / "the-hook-hangs"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    hook = f"exec 3>{pipe}; echo started >&3; touch {hanging}; sleep 120; echo survived >&3; :"
    (tmp_path / "gitconfig").write_text(f'[uploadpack]\npackObjectsHook = "{hook}"\n')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))

    # Git's deadline stands still until the hook says that it hangs. From then on, an hour passes at each look.
    hours = itertools.count(3600, 3600)
    frozen = SimpleNamespace(monotonic=lambda: next(hours) if hanging.exists() else 0)
    monkeypatch.setattr("controller.sources.git.time", frozen)

    daemon = start(git=True, git_timeout=60)
    assert daemon.tick() == "failed"
    assert daemon.record.error == "git fetch did not end within 60 s"
    os.set_blocking(reader, True)
    with os.fdopen(reader) as said:
        assert said.read() == "started\n"  # the pipe ends only when the hook has died

    hanging.unlink()
    (tmp_path / "gitconfig").write_text("")
    assert daemon.tick() == "applied"


@pytest.mark.parametrize("target", ["/etc/hostname", "../../outside.yaml", "missing.yaml", "b.yaml", "../.env"])
def test_a_bad_link_in_the_tree_prunes_nothing(world, daemon, target):
    world.write(".env", "KEY: value")
    (world.root / "tools.d/b.yaml").unlink()
    (world.root / "tools.d/b.yaml").symlink_to(target)
    world.commit()
    assert daemon.tick() == "failed"
    assert world.tool_names() == ["a", "b"]
    assert "tools.d/b.yaml:1: this link lea" in daemon.record.error


def test_links_inside_the_project_are_followed_as_in_a_checkout(world, daemon):
    world.declare(client_tool("c"), path="shared/c.yaml")
    (world.root / "tools.d/more").symlink_to("../shared")
    (world.root / "tools.d/again.yaml").symlink_to("b.yaml")
    (world.root / "shared/loop").symlink_to("../tools.d")
    world.commit()
    assert daemon.tick() == "applied"
    assert world.tool_names() == ["a", "b", "c"]
    assert world.plan().actions == []


def test_a_submodule_is_not_taken_for_an_empty_folder(world, daemon):
    world.git("rm", "tools.d/b.yaml")
    world.git("update-index", "--add", "--cacheinfo", f"160000,{world.git('rev-parse', 'HEAD')},tools.d/shared")
    world.git("commit", "-m", "Move b to a submodule")
    assert daemon.tick() == "failed"
    assert world.tool_names() == ["a", "b"]


def test_only_the_present_tip_is_written(world, daemon):
    push(world, "overtaken")
    world.on_request("GET", "/tool", lambda: push(world, "latest"))
    world.requests()
    assert daemon.tick() is None
    assert world.writes() == []
    assert daemon.tick() == "applied"
    assert world.tool_names() == ["b", "latest"]


def test_a_project_in_a_folder_of_the_repository(world, start):
    world.declare(client_tool("inner"), path="ops/agents/tools.d/a.yaml")
    world.commit()
    assert start(git=True, path="ops/agents").tick() == "applied"
    assert world.tool_names() == ["inner"]


def test_a_cache_that_loses_its_history_between_commits_is_replaced(world, daemon):
    shutil.rmtree(daemon.cache / "objects")
    for _ in range(2):
        world.console.edit_tool(world.tool_id("b"), timeoutMs=9000)
        assert daemon.tick() == "applied"
    assert daemon.record.plan.actions[0].origin == "console"


def test_a_git_that_distrusts_bare_repositories(world, start, tmp_path, monkeypatch):
    world.console.add_tool(client_tool("a", timeoutMs=9000))
    push(world, "a")
    (tmp_path / "gitconfig").write_text("[safe]\nbareRepository = explicit\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    daemon = start(git=True, path="/")
    assert daemon.tick() == "applied"
    assert daemon.record.plan.actions[0].origin == "console"


def test_a_stop_ends_the_search_through_history(world, daemon, monkeypatch):
    world.console.edit_tool(world.tool_id("b"), timeoutMs=9000)
    commits = Lineage.commits
    monkeypatch.setattr(Lineage, "commits", lambda lineage: daemon.clock.stop.set() or commits(lineage))
    assert daemon.tick() is None


def test_a_commit_of_only_a_prompt_file_goes_live(world, daemon):
    agent_id = world.console.add_agent("Support")
    world.declare(agent("Support", "a", promptFile="../prompts/support.md"), path="tools.d/agent.yaml")
    for text in ("Call a.", "Always call a."):
        world.write("prompts/support.md", f"{text}\r\n")
        world.commit()
        assert daemon.tick() == "applied"
        assert world.console.live(agent_id).prompt == text
