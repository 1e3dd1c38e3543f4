"""The record of deploys, and `toolsync history`."""

import json

import pytest

from controller import Project
from controller.reconcile import record
from controller.sandbox.faults import Fault
from tests.support.world import agent, api_tool, client_tool

TOKEN = "sk_live_" + "4eC39HqLyjWDarjtT1zdp7dc"


def deploys(world, *arguments):
    return world.run("history", "--format", "json", *arguments).json["deploys"]


def states(world):
    return [[(each["name"], each["status"]) for each in deploy["actions"]] for deploy in deploys(world)]


def files(world):
    return sorted((world.root / ".toolsync/history/production").iterdir())


def test_each_apply_that_wrote_is_recorded_masked(world):
    world.configure(prune=True)
    world.console.add_agent("Support")
    world.console.add_tool(api_tool("gone", headers={"Authorization": f"Bearer {TOKEN}"}))
    world.write(
        "tools.d/a.yaml",
        "{type: api_call, name: a, description: A., method: POST, url: 'https://x.test', requestBody: {v: 1.10}}",
    )
    world.declare(agent("Support", "a", prompt="Use a."))
    commit = world.commit(f"Add \x1b[2J ::error::a {TOKEN}")
    applied = world.apply("--overwrite", "Support").json["actions"]
    assert world.apply().actions == []
    world.console.edit_tool(world.tool_id("a"), description="Typed.")
    world.declare(agent("Support", "a", prompt="Use a, please."))
    Project.load(world.root).apply(None)

    second, first = deploys(world)
    assert (first["commit"], first["author"], first["environment"]) == (commit, "Test", "production")
    assert (first["subject"], first["finished"]) == ("Add \x1b[2J ::error::a (masked)", True)
    assert (first["uncommitted"], second["uncommitted"]) == (False, True)
    assert first["actions"][:2] == applied[:2]
    lost = {change["path"]: change["before"] for change in first["actions"][2]["changes"]}
    assert (lost["url"], list(lost["headers"])) == ("https://api.example.com/gone", ["Authorization"])
    reverted = {"path": "description", "before": "Typed.", "after": "A.", "origin": "console"}
    assert deploys(world, "a")[0]["actions"][0]["changes"] == [reverted]
    assert [len(deploy["actions"]) for deploy in deploys(world, "gone", "--env", "production")] == [1]
    text = world.run("history").out
    assert "description: Typed. → A.  (edited in the console)" in text
    assert "- deleted tool gone" in text
    assert "1.10" in text
    assert "\x1b" not in text
    assert "::error::" not in text
    assert not any(TOKEN in file.read_text() for file in files(world))
    assert world.run("history", "--env", "prod").status == 1
    assert world.run("history", "b").out == "No deploy of b is recorded here.\n"


def test_failed_and_interrupted_applies(world, monkeypatch):
    world.declare(client_tool("a"))
    world.sandbox.inject(Fault("POST", status=400))
    assert (world.apply().status, deploys(world)) == (1, [])
    world.sandbox.inject(Fault("POST", status=500, times=10))
    assert [world.apply().status, world.apply().status] == [1, 1]
    assert states(world) == [[("a", "failed")]]

    world.console.add_agent("Support")
    world.declare(client_tool("a"), agent("Support", "a"))
    world.on_request("POST", "", lambda: during.extend(each.read_text() for each in files(world)[1:]))
    during = []

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("controller.reconcile.publishing.AgentWriter.write", interrupt)
    assert world.apply().status == 1
    assert states(world)[0] == [("a", "done"), ("Support", "pending")]
    assert "cut off" in world.run("history").out
    # This is what a kill would have left.
    assert [each["status"] for each in json.loads(during[0])["actions"]] == ["pending", "pending"]


@pytest.mark.parametrize("old", ['"version": 1', '"form": "value"', '"actions": [', "}]"])
def test_a_torn_or_foreign_entry_spoils_no_other(world, old):
    for name in "ab":
        world.declare(client_tool(name))
        world.apply()
    file = files(world)[1]
    new = {'"version": 1': '"version": 2', '"form": "value"': '"form": "names"', "}]": ""}.get(old, f"{old}7, ")
    file.write_text(file.read_text().replace(old, new))
    assert file.name in world.run("history").err
    assert states(world) == [[("a", "done")]]


def test_the_record_is_bounded_and_keeps_what_git_lacks(world, monkeypatch):
    monkeypatch.setattr(record, "_MOST_ENTRIES", 2)
    for name in "abc":
        world.declare(client_tool(name))
        world.apply()
    assert states(world) == [[("c", "done")], [("b", "done")]]
    monkeypatch.setattr(record, "_MOST_BYTES", 1500)
    monkeypatch.setattr(record, "_MOST_BYTES_OF_VALUES", 400)
    world.declare(client_tool("a2"), client_tool("c"))
    world.commit()
    world.console.edit_tool(world.tool_id("c"), description="Typed.")
    world.apply()
    (deploy,) = deploys(world)
    assert (deploy["cut"], [len(each["changes"]) for each in deploy["actions"]]) == (True, [0, 1])


def test_a_record_that_cannot_be_written_is_said_and_stops_nothing(world):
    world.write(".toolsync/history", "In the way.")
    world.declare(client_tool("a"))
    result = world.run("apply", "--yes")
    assert (result.status, world.tool_names()) == (0, ["a"])
    assert "[record-not-written]" in result.out
    assert deploys(world) == []
