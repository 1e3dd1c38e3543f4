"""Every rule of safety, through the real command, on every platform."""

import io
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from controller.sandbox.gateway import Sandbox
from controller.sandbox.server import serve
from tests.conformance.accounts import ACCOUNTS, writes_agents, writes_secrets
from tests.support.world import agent, secret

HERE = Path(__file__).parent


@pytest.fixture(scope="module", autouse=True)
def toy_installed():
    """Puts the toy's entry point where this process and those that it starts find it, for these tests alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", [*sys.path, str(HERE / "toy/site")])
        patch.setenv("PYTHONPATH", f"{HERE / 'toy/site'}{os.pathsep}{HERE.parents[1]}", prepend=os.pathsep)
        yield


@pytest.fixture(scope="module")
def server():
    """One listener for many tests. Each puts its own sandbox behind it."""
    front = SimpleNamespace()
    with serve(front) as front.origin:
        yield front


@pytest.fixture(params=ACCOUNTS)
def account(request, server, tmp_path, monkeypatch, clock, listening):
    kind = ACCOUNTS[request.param]
    sandbox = Sandbox(kind.stand_in(clock.now))
    server.handle, server.failure = sandbox.handle, sandbox.failure
    listening[server.origin] = sandbox
    account = kind(tmp_path / "project", sandbox, clock)
    for name, value in account.variables(server.origin).items():
        monkeypatch.setenv(name, value)
    return account


@pytest.fixture
def answer_yes_after(monkeypatch, clock):
    """Gives the command a terminal, on which the user says yes after a minute in which `act` has happened."""

    def install(act):
        class Terminal(io.StringIO):
            def isatty(self):
                return True

            def readline(self):
                act()
                clock.skip(60)
                return "y\n"

        monkeypatch.setattr(sys, "stdin", Terminal())

    return install


@pytest.fixture
def every_write(account, monkeypatch):
    """Makes the next apply need one write of each kind that the platform has. Gives a check that all have landed."""
    account.configure(prune=True)
    account.add("changed")
    account.add("old")
    manifests = [account.tool("changed", description="Changed."), account.tool("new")]
    if writes_secrets(account):
        monkeypatch.setenv("TOOLSYNC_SECRET_KEY", "value")
        manifests[1:] = [account.tool_with_secret("new", "KEY"), secret("KEY")]
    if writes_agents(account):
        account.add_agent("Support", "old")
        manifests.append(agent("Support", "new"))
    account.declare(*manifests)

    def assert_landed():
        assert account.tools() == [("changed", "Changed."), ("new", "Does new.")]
        if writes_secrets(account):
            assert account.secrets() == {"KEY": "value"}
        if writes_agents(account):
            assert account.attached("Support") == ["new"]

    return assert_landed
