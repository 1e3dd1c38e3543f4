from controller.sandbox.faults import Fault
from tests.support.world import client_tool


def events(slack):
    seen = [text.split("\n")[0].removeprefix("toolsync ").partition(" in ")[0] for text in slack.messages]
    slack.messages.clear()
    return seen


def ticks(daemon, number=3):
    for _ in range(number):
        daemon.tick()


def test_applied_failed_and_recovered_are_told_once_each(world, start, slack):
    world.declare(client_tool("<!channel>@here"))
    daemon = start(notify=slack.url)
    ticks(daemon)
    assert slack.messages == ["toolsync applied changes in production\ncreated tool &lt;!channel&gt;@\u200bhere"]
    world.sandbox.inject(Fault(status=500, times=None))
    ticks(daemon)
    world.sandbox.clear_faults()
    ticks(daemon)
    assert events(slack) == ["applied changes", "failed", "recovered"]


def test_drift_is_told_once_and_again_when_it_is_another(world, start, slack):
    tool_id = world.console.add_tool(client_tool("a"))
    world.declare(client_tool("a"))
    daemon = start(notify=slack.url, writes=False)
    for timeout in (2000, 3000, 1000):
        world.console.edit_tool(tool_id, timeoutMs=timeout)
        ticks(daemon)
    assert events(slack) == ["found drift", "found drift", "recovered"]


def test_a_fight_is_told_once_in_place_of_every_revert(world, start, slack):
    tool_id = world.console.add_tool(client_tool("a"))
    world.declare(client_tool("a"))
    daemon = start(notify=slack.url)
    daemon.tick()
    for _ in range(8):
        world.console.edit_tool(tool_id, timeoutMs=2000)
        assert daemon.tick() == "applied"
    assert events(slack) == ["applied changes"] * 3 + ["is fighting another writer"]


def test_a_run_of_commits_is_no_fight(world, start, slack):
    daemon = start(notify=slack.url)
    for timeout in range(2000, 7000, 1000):
        world.declare(client_tool("a", timeoutMs=timeout))
        daemon.tick()
    assert events(slack) == ["applied changes"] * 5


def test_a_refused_notice_is_sent_later_and_its_url_is_never_logged(world, start, slack, caplog):
    world.declare(client_tool("a"))
    daemon = start(notify=slack.url)
    slack.status = 503
    assert daemon.tick() == "applied"
    slack.status = 200
    ticks(daemon)
    assert events(slack) == ["applied changes"]
    assert caplog.messages == ["The 'applied' notice was answered with 503."]


def test_a_lasting_failure_does_not_hide_one_of_another_kind(world, start, slack):
    world.declare(client_tool("a"))
    world.sandbox.inject(Fault("POST", status=400, times=None))
    daemon = start(notify=slack.url)
    daemon.tick()
    for _ in range(2):
        world.sandbox.inject(Fault("GET", status=401))
        ticks(daemon, 8)
    assert events(slack) == ["failed", "failed"]


def test_a_notice_that_may_have_arrived_is_not_repeated(world, start, slack):
    world.declare(client_tool("a"))
    daemon = start(notify=slack.url)
    slack.status = 504
    daemon.tick()
    slack.status = 200
    ticks(daemon)
    assert events(slack) == []
