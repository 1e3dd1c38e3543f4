import pytest
import yaml

from controller.sandbox.faults import Fault
from tests.editing.test_pull import manifest, pull
from tests.support.world import agent, api_tool, client_tool, webhook_config

STAGING = "https://staging.example/a"


def beside_production(world, **production):
    """The world's account becomes staging."""
    world.run("pull")
    staging = yaml.safe_load((world.root / "toolsync.yaml").read_text())["environments"]["production"]
    environments = {"staging": staging, "production": staging | {"organizationId": "other"} | production}
    world.write("toolsync.yaml", yaml.safe_dump({"defaultEnvironment": "staging", "environments": environments}))


def pull_from_staging(world):
    out = pull(world).out
    assert world.plan().actions == []
    return out


@pytest.mark.parametrize(
    ("edit", "shared", "override"),
    [
        ({"url": STAGING}, {}, {"url": STAGING}),
        ({"url": "http://api.example.com/a"}, {}, {"url": "http://api.example.com/a"}),
        ({"url": "https://api.example.com/v2"}, {"url": "https://api.example.com/v2"}, {}),
        ({"enabled": False, "timeout": 9000}, {"timeout": 9000}, {"enabled": False}),
    ],
)
def test_a_host_and_a_switch_stay_in_their_environment(world, edit, shared, override):
    beside_production(world)
    world.declare(api_tool("a"))
    world.console.add_tool(api_tool("a", **edit))
    out = pull_from_staging(world)
    assert manifest(world, "all") == [
        api_tool("a", **shared) | ({"overrides": {"staging": override}} if override else {})
    ]
    assert ("also changes environment production, through" in out) == bool(shared)
    assert "production" in out


def test_a_sandbox_needs_no_override(world):
    beside_production(world, sandbox=True)
    world.declare(api_tool("a"))
    world.console.add_tool(api_tool("a", url=STAGING))
    assert "environment production" not in pull_from_staging(world)
    assert manifest(world, "all") == [api_tool("a", url=STAGING)]


def test_only_the_host_of_a_tool_in_the_vendors_form_is_overridden(elevenlabs):
    beside_production(elevenlabs)
    elevenlabs.declare(webhook_config("a"))
    elevenlabs.console.add_tool(webhook_config("a", {"url": STAGING, "method": "DELETE"}))
    pull_from_staging(elevenlabs)
    overrides = {"staging": {"api_schema": {"url": STAGING}}}
    assert manifest(elevenlabs, "all") == [webhook_config("a", {"method": "DELETE"}, overrides=overrides)]


def test_only_what_went_under_overrides_is_said_to(elevenlabs):
    beside_production(elevenlabs)
    elevenlabs.declare(api_tool("a"))
    elevenlabs.console.add_tool(webhook_config("a", {"url": STAGING}, response_timeout_secs=9))
    assert "(url under overrides.staging, timeout)" in pull_from_staging(elevenlabs)


def test_a_detach_stays_in_its_environment_and_a_rename_reaches_every_list(world):
    beside_production(world)
    a, b = (world.console.add_tool(client_tool(name)) for name in "ab")
    playbooks = {"globalToolRefs": [a], "playbooks": [{"id": "x", "toolRefs": []}, {"id": "y", "toolRefs": [a]}]}
    world.console.add_agent("Bank", workflow_type="multi_agents", playbooks=playbooks)
    world.declare(client_tool("a"), client_tool("b"), agent("Bank", "a", "b", playbooks={"x": ["b"], "y": []}))
    pull_from_staging(world)

    def expected(a, b):
        overrides = {"staging": {"toolRefs": [a], "playbooks": {"x": []}}}
        return agent("Bank", a, b, playbooks={"x": [b], "y": [a]}, overrides=overrides)

    assert manifest(world, "all")[2] == expected("a", "b")
    for tool_id, names in ((b, ("a", "b2")), (a, ("a2", "b2"))):
        world.console.edit_tool(tool_id, name=names[tool_id == b])
        pull_from_staging(world)
        assert manifest(world, "all")[2] == expected(*names)


@pytest.mark.parametrize(
    ("before", "name"),
    [
        (None, "default"),
        ("version: 1\n", "default"),
        ("environments:\n  live:\n", "live"),
        ("environments: {live: {}}  # ours\n", "live"),
        ("environments:\r\n  live:  # ours\r\n    organizationId:\r\n  trial: {sandbox: true}\r\n", "live"),
    ],
)
def test_another_accounts_key_is_refused_after_a_pull(world, before, name):
    config = world.root / "toolsync.yaml"
    config.unlink()
    if before:
        world.write("toolsync.yaml", before)
    world.console.add_tool(api_tool("a"))
    assert f"pinned  environment {name}" in pull(world, "--env", name).out
    assert config.read_text().count("# ours") == (before or "").count("# ours")
    assert "pinned" not in pull(world, "--env", name).out
    world.console.delete_tool(world.tool_id("a"))
    world.platform.organization_id = "someone-else"
    assert (world.apply("--env", name).status, world.writes()) == (1, [])


def test_the_account_is_pinned_only_if_the_key_may_read_it(elevenlabs):
    elevenlabs.sandbox.inject(Fault("GET", "/user$", status=401))
    assert "pinned" not in pull(elevenlabs).out
    assert "every key now needs the permission user_read" in pull(elevenlabs).out
