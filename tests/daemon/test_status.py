import re
from dataclasses import replace
from datetime import UTC, datetime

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
    assert [each["result"] for each in daemon.board.document()["history"]] == ["drifted", "drifted"]


def test_the_history_outlasts_failures_and_a_restart_and_tells_a_revert_from_a_deploy(world, start):
    world.declare(client_tool("a"))
    commit = world.commit("Add a")
    daemon = start(git=True)
    assert [daemon.tick(), daemon.tick()] == ["applied", "in_sync"]
    world.console.edit_tool(world.tool_id("a"), description="Typed.")
    assert daemon.tick() == "applied"
    world.console.delete_tool(world.tool_id("a"))
    assert daemon.tick() == "applied"
    for number in range(30):
        daemon.board(replace(daemon.record, started_at=datetime.now(UTC), plan=None, error=str(number)))
    assert [each["result"] for each in daemon.board.document()["history"]] == ["failed"] * 20 + ["applied"] * 3

    world.write("tools.d/all.yaml", "{")
    broken, daemon = world.commit(), start(git=True)
    daemon.tick()
    since = daemon.record.started_at.isoformat()
    daemon.tick()
    status = daemon.board.document()
    assert (status["commit"], status["liveCommit"], status["since"]) == (broken, commit, since)
    assert [(each["reverted"], each["actions"][0]["state"]) for each in status["history"][1:]] == [
        (True, "created"),
        (True, "overwritten"),
        (False, "created"),
    ]
    assert (status["history"][-1]["subject"], status["history"][-1]["author"]) == ("Add a", "Test")


def test_only_what_was_deployed_before_is_reverted(world, start):
    tool = world.console.add_tool(client_tool("a", description="Made in the console."))
    world.console.add_agent("Support", prompt="Typed.")
    daemon = start()
    for manifests in ([], [agent("Support", "a")], [agent("Support", "a", prompt="Declared.")], None):
        if manifests is None:
            world.console.edit_tool(tool, description="Typed.")
        else:
            world.declare(client_tool("a"), *manifests)
        world.commit()
        assert daemon.tick() == "applied"
    events = daemon.board.history(daemon.board.record())[0]
    assert [each.label for each in reversed(events)] == ["overwrote", "applied", "overwrote", "reverted"]
    page = Page(daemon.board).render("nonce", None)
    assert (page.count("Replaced what was made in the console"), page.count("Undid a console edit")) == (2, 1)


def test_a_verdict_that_the_daemon_starts_with_may_be_older(world, start):
    def since_after_a_pass(daemon):
        daemon.tick()
        return re.search('id="since"><dt>(.*?)<', Page(daemon.board).render("nonce", None))[1]

    world.declare(client_tool("a"))
    first, restarted = start(), start()
    said = [since_after_a_pass(each) for each in (first, first, restarted, restarted)]
    assert said == ["In sync since"] * 2 + ["In sync at least since"] * 2
    assert restarted.board.document()["maybeLonger"]
    world.write("tools.d/all.yaml", "{")
    assert since_after_a_pass(restarted) == "Failing since"


def test_the_platforms_note_outlasts_the_pass_that_wrote(kore, tmp_path):
    kore.declare(code_tool("a"))
    daemon = Daemon(kore, tmp_path / "state", None)
    daemon.tick()
    assert daemon.tick() == "in_sync"
    assert "The last write was" in Page(daemon.board).render("nonce", None)
