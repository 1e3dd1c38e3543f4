import os
import pty
import signal
import stat
import threading

import pytest

from controller.reconcile.workspace import Workspace
from tests.support.world import api_tool, client_tool, finish


def test_exit_statuses(world):
    world.declare(client_tool("a"))
    assert (world.plan().status, world.plan("--detailed-exitcode").status) == (0, 2)
    world.configure(suspend=True)
    assert (world.plan("--detailed-exitcode").status, world.apply().status, world.writes()) == (3, 3, [])
    world.configure()
    assert (world.apply().status, world.plan("--detailed-exitcode").status) == (0, 0)
    world.configure(suspend=True)
    assert world.apply().status == 0


@pytest.mark.parametrize("arguments", [["--bogus"], ["--format", "xml"], ["--env", "prod"], ["--var", "x"], ["extra"]])
def test_a_usage_error_is_1(world, arguments):
    result = world.run("plan", *arguments)
    assert (result.status, result.out) == (1, "")
    assert result.err.startswith("error: ")


def test_without_a_terminal_it_needs_yes(world):
    world.declare(client_tool("a"))
    result = world.run_process("apply")
    assert (result.status, world.requests()) == (1, [])
    assert "--yes" in result.err


@pytest.mark.parametrize(("answer", "edit", "status"), [("y", False, 0), ("", False, 1), ("y", True, 3)])
def test_the_question(world, answer, edit, status):
    tool_id = world.console.add_tool(api_tool("a"))
    world.declare(api_tool("a", timeout=2000))
    ours, theirs = pty.openpty()
    process = world.spawn("apply", stdin=theirs)
    question = "Apply this to production? [y/N] "
    assert process.stderr.read(len(question)) == question
    if edit:
        world.console.edit_tool(tool_id, description="Edited meanwhile.")
    os.write(ours, f"{answer}\n".encode())
    result = finish(process)
    os.close(ours)
    os.close(theirs)
    assert "timeout: 5000 → 2000" in result.out
    assert (result.status, len(world.writes())) == (status, 0 if status else 1)


def test_one_apply_at_a_time(world):
    world.declare(client_tool("a"))
    with Workspace(world.root / ".toolsync").lock("production"):
        refused = world.run("apply", "--yes")
        assert world.plan().status == 0
    assert (refused.status, world.writes()) == (1, [])
    assert "another apply" in refused.err
    assert world.apply().status == 0


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_finishes_the_calls_under_way_and_reports_what_landed(world, stop):
    world.configure(rateLimit=5)
    world.declare(*(client_tool(f"tool_{number}") for number in range(100)))
    started = threading.Event()
    world.on_request("POST", "/tool", lambda: started.wait() and process.send_signal(stop))
    process = world.spawn("apply", "--yes", "--format", "json")
    started.set()
    result = finish(process)
    assert result.status == 1
    assert {status for *_, status in result.actions} == {"done", "skipped"}
    assert sorted(name for _, name, status in result.actions if status == "done") == world.tool_names()


def test_a_backup_is_private_ignored_by_git_and_restores_the_tool(world):
    world.configure(prune=True)
    original = api_tool("../old", description="Costs ${5}\nor 1.10", headers={"X-Id": "010"}, retries=3)
    world.console.add_tool(original)
    world.declare(client_tool("a"))
    world.commit()
    assert ".toolsync/backups/production/" in world.apply().err
    (backup,) = (world.root / ".toolsync/backups").rglob("*.yaml")
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    assert world.git("status", "--porcelain") == ""
    world.write("tools.d/restored.yaml", backup.read_bytes())
    assert world.apply().status == 0
    assert original.items() <= world.definition("../old").items()


def test_without_its_backup_a_tool_is_not_overwritten(world):
    world.console.add_tool(api_tool("a"))
    world.declare(api_tool("a", timeout=2000))
    world.write(".toolsync/backups", "a file in the way")
    assert (world.apply().status, world.writes()) == (1, [])
