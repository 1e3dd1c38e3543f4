"""An environment without an account id stays with the account of its first write."""

import shutil

import pytest

from controller import Project
from controller.model.errors import SetupError
from controller.sandbox.faults import Fault
from tests.support.world import client_tool


@pytest.fixture(params=["world", "elevenlabs"])
def moved(request):
    """One apply went to the account "first". The key now belongs to "second", and there is a change to write."""
    world = request.getfixturevalue(request.param)
    world.platform.set_account_id("first")
    world.declare(client_tool("a"))
    assert world.apply().status == 0
    world.platform.set_account_id("second")
    world.declare(client_tool("a", description="New."))
    world.requests()
    return world


def test_another_accounts_key_is_refused_until_the_id_says_so(moved):
    result = moved.apply()
    assert (result.status, moved.writes()) == (1, [])
    assert '`organizationId: "second"`' in result.err
    moved.configure(organizationId="second")
    assert moved.apply().actions == [("update", "a", "done")]
    moved.configure()
    moved.declare(client_tool("a"))
    assert moved.apply().actions == [("update", "a", "done")]


def test_the_python_api_and_the_daemon_are_refused_too(moved):
    project = Project.load(moved.root)
    with pytest.raises(SetupError, match="was written to first before"):
        project.apply(project.plan())
    result = moved.run("run", "--once")
    assert (result.status, moved.writes()) == (1, [])
    assert "organizationId" in result.text


def test_a_plan_and_an_idle_apply_neither_ask_nor_depend_on_it(moved):
    planned = moved.plan().json
    moved.declare(client_tool("a"))
    assert moved.apply().status == 0
    assert not [each for each in moved.requests() if each.endswith("/user")]
    shutil.rmtree(moved.root / ".toolsync/accounts")
    moved.declare(client_tool("a", description="New."))
    assert moved.plan().json == planned


@pytest.mark.parametrize(("status", "written"), [(401, True), (403, True), (503, False)])
def test_only_a_key_that_may_not_read_its_account_goes_unchecked(elevenlabs, status, written):
    elevenlabs.declare(client_tool("a"))
    elevenlabs.apply()
    elevenlabs.sandbox.inject(Fault("GET", "/user$", status=status, times=None))
    elevenlabs.declare(client_tool("a"), client_tool("b"))
    assert elevenlabs.apply().status == (0 if written else 1)
    assert ("b" in elevenlabs.tool_names()) == written


def test_a_run_in_which_no_write_landed_is_not_the_first(world):
    world.declare(client_tool("a"))
    world.sandbox.inject(Fault("POST", "/tool$", status=403))
    assert world.apply().status == 1
    world.platform.set_account_id("second")
    assert world.apply().status == 0
