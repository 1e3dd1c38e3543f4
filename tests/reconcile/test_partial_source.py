"""A working tree that holds less than its commit is refused, and a real removal is still a delete."""

import os
import shutil
import subprocess

import pytest

import controller
from controller.reconcile.workspace import Workspace
from tests.support.world import Project, client_tool, code_tool

LOCAL = ("-c", "protocol.file.allow=always")
B = "tools.d/team/b.yaml"
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"


@pytest.fixture
def live(world):
    world.configure(prune=True)
    world.declare(client_tool("a"))
    world.declare(client_tool("b"), path=B)
    for name in "ab":
        world.console.add_tool(client_tool(name))
    world.commit()
    return world


def add_submodule(world, path):
    shared = Project(world.root.parent / "shared")
    shared.declare(client_tool("s"), path="s.yaml")
    shared.git("init")
    shared.git("add", "-A")
    shared.git("commit", "-m", "Share")
    world.git(*LOCAL, "submodule", "add", shared.root, path)
    world.commit()


def unfetched(world, path="tools.d/shared"):
    add_submodule(world, path)
    world.git("submodule", "deinit", "--all")


def unfetched_as_the_whole_folder(world):
    world.git("rm", "-r", "tools.d")
    unfetched(world, "tools.d")


def unfetched_behind_a_link(world):
    (world.root / "tools.d/shared").symlink_to("../vendor")
    unfetched(world, "vendor")


def unfetched_code(world):
    world.declare(code_tool("c", codeFile="../vendor/c.py"), path="tools.d/c.yaml")
    unfetched(world, "vendor")


def out_of_step(world):
    add_submodule(world, "tools.d/shared")
    world.git("-C", "tools.d/shared", "commit", "--allow-empty", "-m", "Move")


def sparse_submodule(world):
    add_submodule(world, "tools.d/shared")
    world.git("-C", "tools.d/shared", "sparse-checkout", "set", "--no-cone", "/nothing")


def removed_after(*command):
    def act(world):
        world.git(*command)
        (world.root / B).unlink()

    return act


def removed_beside(marker):
    def act(world):
        world.write(f".git/{marker}", "")
        (world.root / B).unlink()

    return act


def never_checked_out(world):
    (world.root / ".git/index").unlink()
    (world.root / B).unlink()


def stopped_rebase(world):
    world.declare(client_tool("c"), path="tools.d/c.yaml")
    world.commit()
    world.git("rebase", "-i", "HEAD~", GIT_SEQUENCE_EDITOR="echo break >")


def link_as_text(world):
    world.declare(client_tool("c"), path="common/c.yaml")
    (world.root / "tools.d/common").symlink_to("../common")
    world.commit()
    (world.root / "tools.d/common").unlink()
    world.git("-c", "core.symlinks=false", "restore", ".")


def case_collision(world):
    os.link(world.root / B, world.root / "tools.d/team/B.yaml")
    world.commit()


def pointer(world):
    world.declare(code_tool("c", codeFile="c.py"), path="tools.d/c.yaml")
    world.write("tools.d/c.py", POINTER)


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (unfetched, "submodule update --init"),
        (unfetched_as_the_whole_folder, "tools.d:1: this submodule was not fetched"),
        (unfetched_behind_a_link, "vendor:1: this submodule was not fetched"),
        (unfetched_code, "this submodule was not fetched"),
        (out_of_step, "but the repository records"),
        (sparse_submodule, "tools.d/shared/s.yaml:1: a sparse"),
        (lambda world: world.git("sparse-checkout", "set", "--sparse-index", "tools.d/x"), f"{B}:1: a sparse"),
        (lambda world: world.git("sparse-checkout", "set", "docs"), "a sparse checkout"),
        (lambda world: world.git("sparse-checkout", "set", "--no-cone", "/tools.d"), "toolsync.yaml:1: a sparse"),
        (removed_after("update-index", "--skip-worktree", B), "--no-skip-worktree"),
        (removed_after("update-index", "--assume-unchanged", B), "--no-assume-unchanged"),
        (removed_after("read-tree", "HEAD"), "no checkout has written it"),
        (removed_beside("index.lock"), "index.lock"),
        (removed_beside("MERGE_HEAD"), "git merge --abort"),
        (never_checked_out, "never checked out"),
        (removed_after("read-tree", "--empty"), "never checked out"),
        (stopped_rebase, "git rebase --continue"),
        (link_as_text, "core.symlinks true"),
        (case_collision, "only in case"),
        (pointer, "git lfs pull"),
        (lambda world: world.write(".git/index", "damaged"), "Git refuses to read"),
    ],
)
def test_a_partial_tree_is_refused_with_its_cause(live, damage, said):
    damage(live)
    result = live.run("apply", "--yes")
    assert result.status == 1
    assert said in result.err
    assert live.writes() == []


def test_every_reader_refuses(live):
    live.git("sparse-checkout", "set", "tools.d/x")
    for command in ("plan", "validate", "pull", "test", "export --format markdown --out out"):
        assert "a sparse checkout" in live.run(*command.split()).err, command
    with pytest.raises(controller.InvalidInput, match="a sparse checkout"):
        controller.Project.load(live.root)


def test_a_repository_of_another_owner_is_named(live, monkeypatch):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    assert "safe.directory" in live.run("plan").err


@pytest.mark.parametrize("remove", [removed_after("status"), lambda world: world.git("rm", B)])
def test_a_real_removal_is_a_delete(live, remove):
    remove(live)
    assert live.apply().actions == [("delete", "b", "done")]


def test_what_the_project_does_not_read_may_be_missing(live):
    live.write("tools.d/notes.md", "")
    unfetched(live, "vendor")
    live.git("sparse-checkout", "set", "--no-cone", "*.yaml")
    assert live.apply().status == 0


def test_a_fetched_submodule_is_read(live):
    add_submodule(live, "tools.d/shared")
    assert live.apply().actions == [("create", "s", "done")]


def test_without_git_the_files_are_taken_as_they_are(live, monkeypatch):
    live.git("sparse-checkout", "set", "tools.d/x")
    monkeypatch.setattr(shutil, "which", lambda _: None)
    assert live.run("validate").status == 0


def test_a_tree_that_turns_partial_during_an_apply_stops_it(live):
    (live.root / B).unlink()
    live.on_request("GET", "/tool", lambda: live.write(".git/MERGE_HEAD", ""))
    assert live.run("apply", "--yes").status == 3
    assert live.writes() == []


def test_an_idle_apply_calls_git_once(live, monkeypatch):
    calls, real = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda command, **rest: calls.append(command) or real(command, **rest))
    assert live.apply().status == 0
    assert len(calls) == 1


@pytest.mark.parametrize("rules", [b"", b"\0\0", b"# *", b"locks/", b"*\n!backups\n!*.yaml\n", b" *\n"])
def test_a_gitignore_that_lets_backups_through_is_repaired(live, rules):
    live.write(".toolsync/.gitignore", rules)
    (Workspace(live.root / ".toolsync").folder("backups") / "a.yaml").touch()
    assert live.git("status", "--porcelain") == ""
