"""Each command that the page offers is run, and must make its card go away."""

import os
import shlex
import subprocess

import pytest

from controller.daemon.page import Page, cards_of
from tests.support.world import agent, api_tool, client_tool

KEEP, DISCARD = 0, 1
ORDER_ID = {"name": "order_id", "type": "text", "description": "The order."}


def words(command, **variables):
    """What a shell makes of the command, or None if it refuses."""
    script = "toolsync() { printf '%s\\0' \"$@\"; }; " + command
    done = subprocess.run(["sh", "-c", script], env={"PATH": os.defpath, **variables}, capture_output=True, text=True)
    return None if done.returncode else done.stdout.split("\0")[:-1]


def settle(world, daemon, step, arguments=None):
    (card,) = cards_of(daemon.record)
    arguments = arguments or shlex.split(card.steps[step][1])[1:]
    result = world.run(*arguments, *["--yes"] * (arguments[0] == "apply"))
    assert result.status == 0, result.text
    world.commit()
    assert daemon.tick() == "in_sync"


def deploy(world, *manifests):
    world.declare(*manifests)
    world.commit()
    assert world.apply("--overwrite", "Support").status == 0
    world.clock.skip(5)


def test_commands_carry_the_daemons_variables_but_no_secret(world, start, monkeypatch):
    world.configure(vars={"host": "default.example.com", "x-id": "none", "team": "none"})
    world.declare(api_tool("a", url="https://${host}/${team}", headers={"X-Caller": "${x-id}"}))
    world.commit()
    monkeypatch.setenv("TOOLSYNC_VAR_team", "blue")
    given = {"host": "real.example.com", "x-id": "opensesame", "unused": "1"}
    assert start(var=given).tick() == "applied"
    world.console.edit_tool(world.tool_id("a"), description="Typed.")
    daemon = start(writes=False, var=given)
    daemon.tick()
    monkeypatch.delenv("TOOLSYNC_VAR_team")
    page = Page(daemon.board).render("nonce", None)
    assert "opensesame" not in page
    assert "First set TOOLSYNC_VAR_team, TOOLSYNC_VAR_x_id to" in page
    assert page.count("--var host=real.example.com") == 3
    command = cards_of(daemon.record)[0].steps[DISCARD][1]
    assert words(command, TOOLSYNC_VAR_team="blue") is None
    settle(world, daemon, DISCARD, words(command, TOOLSYNC_VAR_team="blue", TOOLSYNC_VAR_x_id="opensesame"))
    assert world.definition("a")["url"] == "https://real.example.com/blue"


@pytest.mark.parametrize("step", [KEEP, DISCARD])
@pytest.mark.parametrize("on_drift", ["revert", "hold"])
def test_a_blocked_console_edit(world, start, step, on_drift):
    world.configure(onDrift=on_drift)
    deploy(world, client_tool("a_b"))
    world.console.add_agent("Other", prompt="Give a_b the order_id.", tool_refs=[world.tool_id("a_b")])
    world.console.edit_tool(world.tool_id("a_b"), llmParameters=[ORDER_ID])
    daemon = start()
    assert daemon.tick() == "blocked"
    settle(world, daemon, step)
    assert bool(world.definition("a_b")["llmParameters"]) == (step == KEEP)


@pytest.mark.parametrize("step", [KEEP, DISCARD])
def test_a_console_tool_whose_delete_is_over_the_limit(world, start, step):
    world.configure(prune=True, maxDeletes=0)
    deploy(world, client_tool("a"))
    world.console.add_tool(client_tool("typed"))
    daemon = start()
    assert daemon.tick() == "blocked"
    settle(world, daemon, step)
    assert ("typed" in world.tool_names()) == (step == KEEP)


@pytest.mark.parametrize("step", [KEEP, DISCARD])
@pytest.mark.parametrize(
    ("settings", "edits"),
    [({}, {}), ({"onDrift": "hold"}, {}), ({"prune": True, "onDrift": "hold"}, {}), ({}, {"description": "Typed."})],
)
def test_a_console_rename_is_one_card(world, start, step, settings, edits):
    world.configure(**settings)
    support = world.console.add_agent("Support")
    deploy(world, api_tool("old"), agent("Support", "old"))
    world.console.edit_tool(world.tool_id("old"), name="new", **edits)
    daemon = start(writes="onDrift" in settings)
    daemon.tick()
    (card,) = cards_of(daemon.record)
    assert (card.action.name, card.action.agents) == ("old", ("Support",))
    assert card.remarks[0].endswith("renamed to new in the console")
    settle(world, daemon, step)
    assert world.attached(support) == ["new" if step == KEEP else "old"]


def test_a_commits_rename_is_not_blamed_on_the_console(world, start):
    deploy(world, api_tool("old"))
    world.declare(api_tool("old") | {"name": "new"})
    world.commit()
    daemon = start(writes=False)
    daemon.tick()
    assert [card.state for card in cards_of(daemon.record)] == ["to create"]
    settle(world, daemon, 0)
