"""A real process, killed the moment that each write has landed and before it sees the answer."""

import signal
import threading

import pytest

from tests.support.forking import exit_status, fork


@pytest.mark.parametrize("number", range(1, 7), ids=["secret", "tool", "other tool", "draft", "publish", "delete"])
def test_the_next_run_converges(world, monkeypatch, number):
    support = world.stage_every_kind_of_write(monkeypatch)
    world.platform.scan_seconds = 30 if number == 5 else 0
    spawned, writes = threading.Event(), []

    def kill_at_that_write(request, _):
        writes.extend([request] * (request.method != "GET"))
        if len(writes) == number:
            world.sandbox.after = None
            spawned.wait()
            process.kill()

    world.sandbox.after = kill_at_that_write
    process = fork(world.root, "apply", "--yes")
    spawned.set()
    assert exit_status(process) == -signal.SIGKILL

    result = world.apply()
    assert result.status == 0, result.text
    assert (world.tool_names(), world.attached(support)) == (["changed", "new"], ["new"])
    assert (world.console.draft(support), len(world.console.revisions(support))) == (None, 2)
    assert (world.console.secrets(), world.plan().actions) == ({"KEY": "value"}, [])
