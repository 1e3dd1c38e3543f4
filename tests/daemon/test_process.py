"""`toolsync run` as a process. The interval is an hour, so only an event can start a second pass."""

import json
import signal
from contextlib import contextmanager

import httpx
import pytest

from tests.support.world import client_tool, finish


@contextmanager
def running(world, *arguments, interval=3600, env=None):
    process = world.spawn("run", "--interval", interval, "--log-format", "json", *arguments, env=env)
    # A daemon that never logs what is awaited must fail the test, not hang it.
    signal.signal(signal.SIGALRM, lambda *_: process.kill())
    signal.alarm(60)

    def logged(**fields):
        return next(entry for entry in map(json.loads, process.stderr) if fields.items() <= entry.items())

    try:
        yield logged
    finally:
        process.terminate()
        stopped = finish(process)
        signal.alarm(0)
    assert (stopped.status, stopped.out) == (0, "")


def test_a_signed_push_goes_live(world):
    world.commit()
    arguments = ("--git", world.root, "--listen", "127.0.0.1:0")
    with running(world, *arguments, env={"TOOLSYNC_WEBHOOK_SECRET": "shh"}) as logged:
        url = logged(event="listening")["url"]
        assert "no such folder" in logged(event="pass")["message"]
        world.declare(client_tool("a"))
        commit = world.commit()
        httpx.post(f"{url}/webhook", headers={"X-Gitlab-Token": "shh"}, trust_env=False).raise_for_status()
        assert logged(event="pass", result="applied")["commit"] == commit
    assert world.tool_names() == ["a"]


@pytest.mark.parametrize(("token", "statuses"), [("MARK-token\n", [401, 200]), (" ", [403, 403])], ids=["set", "empty"])
def test_a_listener_on_every_address_trusts_no_local_request(world, token, statuses):
    world.declare(client_tool("a"))
    with running(world, "--listen", "0.0.0.0:0", env={"TOOLSYNC_STATUS_TOKEN": token}) as logged:
        url = logged(event="listening")["url"].replace("0.0.0.0", "127.0.0.1")
        assert ("TOOLSYNC_STATUS_TOKEN is not set" in logged()["message"]) == (403 in statuses)
        with httpx.Client(trust_env=False, verify=False) as http:
            answers = [http.get(f"{url}/status", auth=("", password)) for password in ("", "MARK-token")]
    assert [answer.status_code for answer in answers] == statuses


def test_saves_by_rename_and_a_configmap_swap_are_seen(world):
    folder = world.root / "tools.d"
    world.declare(client_tool("a"), path="tools.d/..2026_01/map.yaml")
    (folder / "..data").symlink_to("..2026_01")
    (folder / "map.yaml").symlink_to("..data/map.yaml")
    with running(world) as logged:
        logged(name="a", status="done")
        world.declare(client_tool("a"), client_tool("b"), path="tools.d/..2026_02/map.yaml")
        (folder / "..data_tmp").symlink_to("..2026_02")
        (folder / "..data_tmp").replace(folder / "..data")
        logged(name="b", status="done")
        world.declare(client_tool("c"), path="tools.d/.c.yaml.swp")
        (folder / ".c.yaml.swp").replace(folder / "c.yaml")
        logged(name="c", status="done")
    assert world.writes() == ["POST /tool"] * 3


def test_the_timer_alone_reverts_drift(world):
    tool_id = world.console.add_tool(client_tool("a"))
    world.declare(client_tool("a"))
    with running(world, interval=0.05) as logged:
        logged(result="in_sync")
        world.console.edit_tool(tool_id, description="By hand.")
        logged(result="applied")
    assert world.definition("a")["description"] == "Does a."


def test_one_pass_logs_for_a_person_and_exits_as_apply_would(world):
    world.declare(client_tool("a"), {"kind": "Agent", "name": "Missing", "toolRefs": []})
    result = world.run_process("run", "--once")
    assert result.status == 3
    assert [line[20:].partition(": no active")[0] for line in result.err.splitlines()] == [
        "created tool a",
        "blocked: update agent Missing",
        "Unfinished in production: 1 created, 1 blocked.",
    ]


def test_a_token_in_the_url_is_never_logged(world):
    result = world.run_process("run", "--once", "--git", "http://user:MARK-token@127.0.0.1:1/repository.git")
    assert result.status == 1
    assert "git ls-remote failed" in result.err
    assert "MARK" not in result.text
