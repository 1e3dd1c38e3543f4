"""What ends a command as it starts, and what the daemon outlives."""

import subprocess
import sys

import pytest

from controller.cli import run
from controller.daemon.loop import Loop
from tests.support.world import client_tool

INTERRUPTED_IMPORT = """
import runpy, signal, sys
sys.addaudithook(lambda event, about: event == "import" and about[0] == "typer" and signal.raise_signal(signal.SIGINT))
signal.signal(signal.SIGINT, signal.default_int_handler)
runpy.run_module("controller", run_name="__main__")
"""


@pytest.fixture
def rests(monkeypatch, caplog):
    """The daemon stops at its first rest, and the list tells whether it got that far."""
    seen = []
    monkeypatch.setattr(run, "start_logging", lambda **_: None)
    monkeypatch.setattr(Loop, "_rest", lambda loop: (seen.append(loop), loop._clock.stop.set()))
    return seen


@pytest.mark.parametrize("git", [False, True])
@pytest.mark.parametrize("fault", ["no environment 'prod'", "is not set"])
def test_a_wrong_environment_or_no_key_ends_the_daemon(world, rests, caplog, git, fault):
    world.configure(apiKeyEnv="SMALLEST_UNSET_KEY")
    world.write("tools.d/broken.yaml", "[")
    world.commit()
    name = "production" if fault == "is not set" else "prod"
    assert world.run("run", "--env", name, *(["--git", world.root] if git else [])).status == 1
    assert fault in caplog.text
    assert not rests


@pytest.mark.parametrize("broken", ["tools.d/all.yaml", "toolsync.yaml"])
def test_a_broken_file_is_outlived(world, rests, broken):
    world.write(broken, "[")
    assert world.run("run").status == 0
    assert rests


def test_an_environment_that_goes_missing_later_is_outlived(world, rests):
    world.declare(client_tool("a"))
    world.run("run", "--env", "production")
    world.write("toolsync.yaml", "environments: {other: {}}")
    assert "no environment" in rests[0].step().error
    assert not rests[0].gave_up


def test_an_interrupt_during_the_imports_is_a_clean_exit():
    done = subprocess.run([sys.executable, "-c", INTERRUPTED_IMPORT, "plan"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "error: interrupted\n")
