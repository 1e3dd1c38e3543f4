from dataclasses import replace

import pytest

from controller.daemon.page import Page
from tests.daemon.conftest import Daemon
from tests.support.world import agent, client_tool, code_tool


@pytest.mark.parametrize("on_drift", ["revert", "hold"])
def test_uncommitted_edits_and_their_undoing_are_not_blamed_on_the_console(world, start, on_drift):
    world.configure(onDrift=on_drift)
    world.console.add_agent("Support")
    daemon = start()
    for text in ("Committed.", "First.", "Second.", "Committed."):
        tools = [] if text == "Committed." else ["a"]
        world.declare(client_tool("a", description=text), agent("Support", *tools, prompt=text))
        if not daemon.board.status.passes:
            world.commit()
            world.apply("--overwrite", "Support")
        assert daemon.tick() in ("applied", "in_sync")
        assert {action.origin for action in daemon.record.plan.actions} <= {"git"}
        assert daemon.board.status.document()["uncommitted"] == (["tools.d/all.yaml"] if tools else [])


def test_new_removed_and_ignored_manifests_are_uncommitted(world, start):
    world.declare(client_tool("a"), path="tools.d/removed.yaml")
    world.write(".gitignore", "ignored.yaml\n")
    world.commit()
    (world.root / "tools.d/removed.yaml").unlink()
    world.declare(client_tool("b"), path="tools.d/ignored.yaml")
    world.declare(client_tool("c"), path="tools.d/sub/new.yaml")
    daemon = start(writes=False)
    daemon.tick()
    assert daemon.record.uncommitted == ("tools.d/ignored.yaml", "tools.d/removed.yaml", "tools.d/sub/new.yaml")


def test_unlike_drift_is_not_merged(world, start):
    tool = world.console.add_tool(client_tool("a"))
    world.declare(client_tool("a"))
    daemon = start(writes=False)
    for text in ("One.", "Two.", "Two."):
        world.console.edit_tool(tool, description=text)
        daemon.tick()
    assert [each.times for each in daemon.board.status.recent] == [2, 1]
    assert len(daemon.board.status.history) == 2


def test_the_history_is_bounded_and_failures_push_out_no_write(world, start):
    world.declare(client_tool("a"))
    daemon = start()
    daemon.tick()
    for _ in range(60):
        daemon.board(daemon.record)
    for number in range(60):
        daemon.board(replace(daemon.record, plan=None, error=str(number)))
    assert [event.wrote for event in daemon.board.status.history] == [False] * 20 + [True] * 50


def test_the_platforms_note_outlasts_the_pass_that_wrote(kore, tmp_path):
    kore.declare(code_tool("a"))
    daemon = Daemon(kore, tmp_path / "state", None)
    daemon.tick()
    assert daemon.tick() == "in_sync"
    assert "The last write was" in Page(daemon.board).render("nonce", None)
