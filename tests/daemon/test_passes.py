import pytest

from controller.daemon.status import StatusBoard
from controller.platforms.atoms.client import AtomsTools
from controller.sandbox.faults import Fault
from tests.support.world import agent, api_tool, client_tool


@pytest.fixture
def support(world):
    world.declare(client_tool("a"), agent("Support", "a"))
    return world.console.add_agent("Support")


def test_an_idle_pass_costs_the_lists_and_every_tenth_checks_branches(world, start, support):
    daemon = start()
    daemon.tick()
    daemon.tick()
    world.requests()
    costs = [(daemon.tick(), len(world.requests())) for _ in range(10)]
    assert sorted(costs) == [("in_sync", 2)] * 9 + [("in_sync", 3)]


@pytest.mark.parametrize(("reading", "passes"), [("follows", 1), ("lags", 10)])
def test_a_console_publish_is_noticed(world, start, support, reading, passes):
    daemon = start()
    daemon.tick()
    world.read_as(active_version=reading)
    daemon.tick()
    world.console.edit_draft(support, tool_refs=[])
    world.console.publish(support)
    assert "applied" in [daemon.tick() for _ in range(passes)]
    assert world.attached(support) == ["a"]


def test_a_console_prompt_is_noticed(world, start, support):
    world.declare(client_tool("a"), agent("Support", "a", prompt="Call a."))
    daemon = start()
    assert [daemon.tick(), daemon.tick()] == ["applied", "in_sync"]
    world.console.edit_draft(support, prompt="Say hello.")
    world.console.publish(support)
    assert (daemon.tick(), world.console.live(support).prompt) == ("applied", "Call a.")


def test_detect_and_suspend_never_write(world, start, support):
    assert start(writes=False).tick() == "drifted"
    world.configure(suspend=True)
    daemon = start()
    assert (daemon.tick(), world.writes()) == ("blocked", [])
    world.configure()
    assert daemon.tick() == "applied"


@pytest.mark.parametrize("status", [401, 429, 503])
def test_an_outage_is_backed_off_from_and_outlived(world, start, support, status):
    daemon = start()
    world.sandbox.inject(Fault(status=status, times=None))
    results = [daemon.tick() for _ in range(60)]
    assert set(results) == {"failed", None}
    assert results.count("failed") < 12
    assert len(world.requests()) <= 10 * results.count("failed")
    world.sandbox.clear_faults()
    assert "applied" in [daemon.tick() for _ in range(17)]


def test_a_new_commit_clears_the_back_off(world, start, support):
    daemon = start()
    world.sandbox.inject(Fault(status=403, times=None))
    assert [daemon.tick() for _ in range(12)][-1] is None
    world.sandbox.clear_faults()
    world.declare(client_tool("b"))
    assert daemon.tick() == "applied"


@pytest.mark.parametrize("change", ["commit", "head"])
def test_a_failed_scan_is_not_repeated_until_something_changes(world, start, support, change):
    world.platform.scan_seconds, world.platform.scan_failure = 1, "unsafe prompt"
    daemon = start()
    assert daemon.tick() == "failed"
    world.platform.scan_failure = None
    world.requests()
    assert ([daemon.tick() for _ in range(12)], world.writes()) == (["failed"] * 12, [])
    assert "unsafe prompt" in daemon.record.plan.actions[0].reason
    if change == "commit":
        world.declare(client_tool("b"), path="tools.d/b.yaml")
    else:
        world.console.edit_draft(support, prompt="Safer")
        world.console.publish(support)
    assert (daemon.tick(), world.attached(support)) == ("applied", ["a"])


@pytest.mark.parametrize("half", [[client_tool("a")], [client_tool("a"), api_tool("b")]], ids=["tool", "field"])
def test_nothing_is_removed_for_a_directory_read_in_mid_save(world, start, half):
    whole = [client_tool("a"), api_tool("b", headers={"Accept": "*/*"})]
    world.configure(prune=True)
    world.declare(*whole)
    daemon = start()
    daemon.tick()
    world.declare(*half)
    world.on_request("GET", "/tool", lambda: world.declare(*whole))
    world.requests()
    assert (daemon.tick(), daemon.tick(), world.writes()) == (None, "in_sync", [])
    world.declare(*half)
    saved_at = world.clock.now()
    assert daemon.loop.step().result == "applied"
    assert world.sandbox.log[-1].at >= saved_at + 2


def test_a_pass_right_after_another_makes_no_duplicate_though_the_list_lags(world, start):
    world.read_as(tool_list="lagging")
    world.declare(client_tool("a"))
    daemon = start()
    assert (daemon.tick(), daemon.loop.step().result, world.tool_names()) == ("applied", "in_sync", ["a"])


def test_a_pass_that_is_stopped_halfway_is_no_success(world, start):
    world.declare(client_tool("a"), agent("Support", "a"))
    world.console.add_agent("Support")
    daemon = start()
    world.on_request("POST", "/tool", daemon.clock.stop.set)
    assert (daemon.tick(), world.tool_names()) == ("failed", ["a"])


def test_an_unforeseen_error_is_outlived_and_its_message_withheld(start, support, monkeypatch):
    daemon = start()
    with monkeypatch.context() as patch:
        patch.setattr(AtomsTools, "list", lambda _: {}["MARK"])
        assert daemon.tick() == "failed"
    assert daemon.record.error.startswith("unexpected KeyError")
    assert "MARK" not in daemon.record.error
    assert daemon.tick() == "applied"


def test_a_failing_observer_stops_neither_the_daemon_nor_the_others(start, support, monkeypatch, caplog):
    daemon = start()
    monkeypatch.setattr(StatusBoard, "__call__", lambda *_: {}["MARK"])
    assert daemon.tick() == "applied"
    assert b'toolsync_passes_total{result="applied"} 1.0' in daemon.metrics.text()
    assert "unexpected KeyError" in caplog.text
    assert "MARK" not in caplog.text


def test_a_pass_that_was_stopped_before_its_writes_is_no_success(world, start):
    world.declare(client_tool("a"))
    daemon = start()
    world.on_request("GET", "/tool", daemon.clock.stop.set)
    assert (daemon.tick(), daemon.board.status.last_success, world.writes()) == (None, None, [])


def test_a_config_read_in_mid_save_lifts_no_suspension(world, start):
    world.configure(suspend=True)
    world.declare(client_tool("a"))
    daemon = start()
    daemon.tick()
    (world.root / "toolsync.yaml").unlink()
    world.on_request("GET", "/tool", lambda: world.configure(suspend=True))
    assert (daemon.tick(), daemon.tick(), world.writes()) == (None, "blocked", [])


def test_a_long_pause_is_outlived_and_kept_through_a_change_of_settings(world, start, support):
    daemon = start()
    world.sandbox.inject(Fault("GET", status=429, headers={"retry-after": "3600"}))
    assert daemon.tick() == "failed"
    world.requests()
    world.configure(prune=True)
    world.clock.skip(3000)
    assert daemon.tick() == "failed"
    assert world.requests() == []
    world.clock.skip(600)
    assert daemon.tick() == "applied"
