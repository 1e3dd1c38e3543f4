"""What a run reads follows the change, and not the size of the workspace."""

import pytest

from controller.connections import Connections
from controller.daemon.passes import FollowedDirectory, Passes
from controller.http.pacing import Clock
from controller.reconcile.source import Selection
from controller.reconcile.workspace import Workspace
from controller.sandbox.faults import Fault
from tests.support.world import agent, webhook_config

QUERY = {"query_params_schema": {"properties": {"order_id": {"type": "string", "description": "The order."}}}}


@pytest.fixture
def crowded(elevenlabs):
    """Of 25 undeclared agents, one lists the tool, and one has it only in a node whose prompt names its parameter."""
    console = elevenlabs.console
    tool_id = console.add_tool(webhook_config("get_order", QUERY))
    console.add_agent("Lists", tool_ids=[tool_id])
    node = {"type": "override_agent", "label": "Help", "additional_tool_ids": [tool_id]}
    node["additional_prompt"] = "Call get_order with the order_id."
    console.add_agent("Node", settings={"workflow": {"nodes": {"help": node}}})
    for number in range(23):
        console.add_agent(f"Agent {number}")
    return elevenlabs


def agents_read(world):
    return sum(request.endswith("/branches") for request in world.requests())


def test_a_hotfix_reads_only_the_agents_that_use_its_tool(crowded):
    crowded.declare(webhook_config("get_order", QUERY | {"url": "https://api.example.com/moved"}))
    action = crowded.apply().action("get_order")
    assert (action["status"], action["agents"], agents_read(crowded)) == ("done", ["Lists", "Node"], 2)


def test_a_key_that_may_not_list_a_tools_users_reads_them_all(crowded):
    crowded.sandbox.inject(Fault("GET", "/dependent-agents", status=403))
    crowded.declare(webhook_config("get_order", QUERY, description="Changed."))
    assert crowded.plan().action("get_order")["agents"] == ["Lists", "Node"]


@pytest.mark.parametrize("reading", ["all", "some"])
@pytest.mark.parametrize(
    "manifests",
    [
        [webhook_config("get_order")],
        [webhook_config("find_order", QUERY, renamedFrom=["get_order"])],
        [webhook_config("get_order", QUERY | {"request_headers": {"X-Who": {"variable_name": "who"}}})],
        [webhook_config("other")],
    ],
)
def test_what_could_break_a_route_reads_every_agent(crowded, reading, manifests):
    crowded.read_as(dependents=reading)
    crowded.configure(prune=True)
    crowded.declare(*manifests)
    assert (crowded.plan().status, agents_read(crowded)) == (3, 25)


@pytest.fixture
def run_pass(elevenlabs):
    elevenlabs.console.add_agent("Support", prompt="Help.")
    elevenlabs.declare(agent("Support", prompt="Help."))
    source, clock = FollowedDirectory(elevenlabs.root, Selection(None, {})), Clock()
    workspace = Workspace(elevenlabs.root / ".toolsync")
    passes = Passes(source, Connections(workspace, clock).for_snapshot, workspace, clock, writes=False)
    return lambda: passes.run(source.read()).actions


def test_an_idle_daemon_reads_an_agent_once_in_ten_passes(elevenlabs, run_pass):
    elevenlabs.clock.skip(60)
    assert not any(run_pass() for _ in range(20))
    assert agents_read(elevenlabs) == 2


@pytest.mark.parametrize(("age", "branch"), [(60, None), (0, None), (60, "live")])
def test_a_console_edit_shows_on_the_next_pass(elevenlabs, run_pass, age, branch):
    agent_id = elevenlabs.console.agent_id("Support")
    if branch:
        elevenlabs.console.split(agent_id, {elevenlabs.console.add_branch(agent_id, branch): 100})
    elevenlabs.clock.skip(age)
    assert not run_pass()
    elevenlabs.console.set_prompt(agent_id, "Edited.", branch=branch)
    assert run_pass()


def test_a_move_of_the_traffic_shows_by_the_next_full_check(elevenlabs, run_pass):
    agent_id = elevenlabs.console.agent_id("Support")
    branch = elevenlabs.console.add_branch(agent_id, "next")
    elevenlabs.console.set_prompt(agent_id, "Edited.", branch=branch)
    elevenlabs.clock.skip(60)
    assert not run_pass()
    elevenlabs.console.split(agent_id, {branch: 100})
    assert any(run_pass() for _ in range(10))
