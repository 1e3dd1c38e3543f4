"""The real command, under each reading of what the vendor's contract leaves open."""

import pytest

from controller.sandbox.atoms.readings import READINGS
from controller.sandbox.faults import Fault
from tests.support.world import agent, api_tool, client_tool, secret

# Under these, toolsync cannot do the job and must say so; each has a test of its own below.
UNWORKABLE = [("references", "hidden"), ("tool_list", "paged")]
WORKABLE = {name: [each for each in values if (name, each) not in UNWORKABLE] for name, values in READINGS.items()}
END_CALL = {"type": "end_call", "name": "hang_up", "description": "End the call."}
ORDER_ID = {"name": "order_id", "type": "text", "description": "The order.", "required": True}


def applied(world):
    world.clock.skip(5)
    result = world.apply()
    assert result.status == 0, result.text
    world.clock.skip(5)
    world.requests()
    assert world.apply().actions == []
    assert world.writes() == []
    return result


def mixed_readings():
    """Each value that is not a default, along with some of the others."""
    others = [(name, value) for name, values in WORKABLE.items() for value in values[1:]]
    # A draft that needs a prompt cannot be written if no prompt reads back, so those two must not share a run.
    return [dict(others[start::6]) for start in range(6)]


@pytest.mark.parametrize("readings", [pytest.param({}, marks=pytest.mark.wire), *mixed_readings()], ids=str)
def test_a_tool_through_its_whole_life(world, monkeypatch, readings):
    world.read_as(**readings)
    world.platform.scan_seconds = 1
    world.configure(prune=True)
    monkeypatch.setenv("TOOLSYNC_SECRET_TOKEN", "vault-value")
    support = world.console.add_agent("Support", prompt="Be kind.", inline_tools=[END_CALL])
    sales = world.console.add_agent("Sales", prompt="Sell.")
    lookup = api_tool(
        "lookup",
        url="https://api.example.com/{{order_id}}",
        headers={"X-Api-Key": "{{key}}", "order_id": "{{order_id}}"},
        llmParameters=[ORDER_ID],
        auth={"type": "basic", "username": "USER", "password": "TOKEN"},
    )
    rest = [client_tool("show"), secret("TOKEN"), agent("Sales", "show")]

    world.declare(lookup, agent("Support", "lookup", "show"), *rest)
    applied(world)
    assert world.console.secrets() == {"TOKEN": "vault-value"}
    assert world.definition("lookup")["headers"] == lookup["headers"]
    assert world.attached(support) == ["lookup", "show"]
    tool_id = world.tool_id("lookup")

    world.console.edit_tool(tool_id, timeout=9000, description="Edited by hand.")
    assert applied(world).actions == [("update", "lookup", "done")]
    assert (world.definition("lookup")["timeout"], world.definition("lookup")["description"]) == (5000, "Does lookup.")

    bare = api_tool("lookup", headers=lookup["headers"])
    world.declare(bare, agent("Support", "lookup", "show"), *rest)
    applied(world)
    assert (world.definition("lookup")["llmParameters"], world.definition("lookup")["auth"]["type"]) == ([], "none")

    world.declare({**bare, "name": "find", "renamedFrom": ["lookup"]}, agent("Support", "find", "show"), *rest)
    assert applied(world).actions == [("update", "find", "done")]
    assert world.tool_id("find") == tool_id

    world.declare(agent("Support", "show"), *rest)
    assert applied(world).actions == [("update", "Support", "done"), ("delete", "find", "done")]
    live = world.console.live(support)
    assert (world.attached(support), live.prompt, live.inline_tools) == (["show"], "Be kind.", [END_CALL])

    world.console.edit_draft(support, prompt="Half a thought")
    world.declare(client_tool("show"), client_tool("wave"), agent("Support", "wave"), agent("Sales", "wave"))
    result = world.apply()
    assert result.status == 3
    assert "unpublished edits by Teammate" in result.action("Support")["reason"]
    assert (world.console.live(support).prompt, world.console.draft(support).prompt) == ("Be kind.", "Half a thought")
    assert (world.attached(support), world.attached(sales)) == (["show"], ["wave"])


@pytest.mark.parametrize("headers", READINGS["headers"])
@pytest.mark.parametrize("patch", READINGS["patch"])
def test_a_removed_header_is_gone_or_named(world, patch, headers):
    world.read_as(patch=patch, headers=headers)
    world.declare(api_tool("a", headers={"X-Old": "1", "X-Kept": "2"}))
    applied(world)
    world.declare(api_tool("a", headers={"X-Kept": "2"}))
    result = world.apply()
    if patch == "deep":
        assert result.status == 1
        assert "headers.X-Old" in result.action("a")["reason"]
    else:
        assert result.status == 0
        assert "X-Old" not in str(world.definition("a"))


@pytest.mark.parametrize("empty_body", READINGS["empty_body"])
@pytest.mark.parametrize("patch", READINGS["patch"])
def test_a_removed_body_is_gone_or_named(world, patch, empty_body):
    world.read_as(patch=patch, empty_body=empty_body)
    world.declare(api_tool("a", requestBody={"x": 1}))
    applied(world)
    world.declare(api_tool("a"))
    result = world.apply()
    if empty_body == "refused" and patch != "replace":
        assert result.status == 1
        assert "requestBody" in result.action("a")["reason"]
    else:
        assert result.status == 0
        assert not world.definition("a").get("requestBody")


def test_references_that_show_nowhere_are_never_published_over(world):
    world.read_as(references="hidden")
    support = world.console.add_agent("Support", tool_refs=[world.console.add_tool(client_tool("crm_find"))])
    world.declare(client_tool("a"), agent("Support", "a", keep=["crm_*"]))
    result = world.apply()
    assert result.status == 1
    assert "does not show the toolRefs" in result.action("Support")["reason"]
    assert (world.attached(support), world.console.draft(support)) == (["crm_find"], None)


def test_a_partial_tool_list_stops_the_run(world):
    world.read_as(tool_list="paged")
    for name in "abc":
        world.console.add_tool(client_tool(name))
    world.declare(client_tool("c"))
    result = world.apply()
    assert (result.status, world.writes()) == (1, [])
    assert "only part of the tool list" in result.err


def test_an_idle_apply_of_200_tools_is_one_request(world):
    world.configure(organizationId=world.platform.organization_id, prune=True)
    tools = [api_tool(f"tool_{number}") for number in range(200)]
    for tool in tools:
        world.console.add_tool(tool)
    world.declare(*tools)
    result = world.run("apply", "--yes")
    assert (result.status, result.out) == (0, "Environment production is in sync: 200 tools.\n")
    assert world.requests() == ["GET /tool"]


def test_unknown_and_ignored_fields_survive_an_update(world):
    world.console.add_tool(api_tool("a", headers={"Authorization": "Bearer live"}, enabled=False, retries=3, memo=None))
    world.declare(api_tool("a", timeout=2000, ignore=["enabled", "headers.authorization"]))
    applied(world)
    stored = world.definition("a")
    assert (stored["timeout"], stored["retries"], stored["enabled"]) == (2000, 3, False)
    assert stored["headers"] == {"Authorization": "Bearer live"}


def test_moving_a_file_writes_nothing(world):
    world.declare(api_tool("a"))
    applied(world)
    (world.root / "tools.d/all.yaml").rename(world.root / "tools.d/Moved.YML")
    assert world.apply().actions == []


def test_writes_come_in_the_platforms_order(world, monkeypatch):
    world.configure(prune=True)
    monkeypatch.setenv("TOOLSYNC_SECRET_KEY_V2", "second")
    support = world.console.add_agent("Support", tool_refs=[world.console.add_tool(client_tool("old"))])
    world.declare(
        api_tool("new", auth={"type": "bearer", "token": "KEY"}), secret("KEY", version=2), agent("Support", "new")
    )
    commit = world.commit()
    assert world.apply().status == 0
    steps = [(request.split()[0], request.split("/")[1]) for request in world.writes()]
    assert steps == [("POST", "secret"), ("POST", "tool"), ("PUT", "agent"), ("POST", "agent"), ("DELETE", "tool")]
    assert world.definition("new")["auth"]["token"] == "KEY_V2"
    assert world.console.revisions(support)[-1].label == f"toolsync {commit}"


@pytest.mark.parametrize("value", [None, ""])
def test_a_secret_without_a_value_holds_back_only_what_needs_it(world, monkeypatch, value):
    if value is not None:
        monkeypatch.setenv("TOOLSYNC_SECRET_KEY", value)
    world.declare(api_tool("a", auth={"type": "bearer", "token": "KEY"}), api_tool("b"), secret("KEY"))
    result = world.apply()
    assert result.status == 1
    assert result.actions == [("create", "KEY", "failed"), ("create", "a", "skipped"), ("create", "b", "done")]
    assert "TOOLSYNC_SECRET_KEY" in result.action("KEY")["reason"]


def test_two_repositories_share_an_organization_and_an_agent(world):
    shared = world.console.add_agent("Shared")
    for turn, (mine, theirs) in enumerate([("crm", "orders"), ("orders", "crm")] * 2):
        world.configure(prune=[f"{mine}_*"])
        world.declare(client_tool(f"{mine}_find"), agent("Shared", f"{mine}_find", keep=[f"{theirs}_*"]))
        result = world.apply()
        assert (result.status, len(result.actions)) == (0, 2 if turn < 2 else 0)
    assert world.attached(shared) == ["crm_find", "orders_find"]


def test_every_page_of_agents_is_read_and_a_failed_page_stops_the_run(world):
    world.read_as(agent_page_cap=20)
    last = [world.console.add_agent(f"Agent {number}") for number in range(120)][-1]
    world.declare(client_tool("a"), agent("Agent 119", "a"))
    world.sandbox.inject(Fault("GET", "^/agent$", status=500, skip=3, times=None))
    assert (world.apply().status, world.writes()) == (1, [])
    world.sandbox.clear_faults()
    assert (world.apply().status, world.attached(last)) == (0, ["a"])


@pytest.mark.parametrize("has_tools", [True, False])
def test_a_key_of_another_organization_writes_nothing(world, has_tools):
    if has_tools:
        world.console.add_tool(client_tool("b"))
    world.configure(organizationId="64b000000000000000000000")
    world.declare(client_tool("a"))
    result = world.apply()
    assert (result.status, world.writes()) == (1, [])
    assert f"belongs to organization {world.platform.organization_id}" in result.err


@pytest.mark.parametrize("damage", ["missing", "empty", "unreadable"])
def test_a_damaged_checkout_deletes_and_detaches_nothing(world, damage):
    world.configure(prune=True)
    world.console.add_agent("Support", tool_refs=[world.console.add_tool(client_tool("a"))])
    world.console.add_tool(client_tool("b"))
    if damage == "missing":
        (world.root / "tools.d").rmdir()
    elif damage == "unreadable":
        world.declare(client_tool("a"))
        world.write("tools.d/b.yaml", b"\xff\x00\xfe\x01\x80")
    assert (world.apply().status, world.writes()) == (3 if damage == "empty" else 1, [])


def test_a_delete_refused_for_an_unseen_agent_is_blocked(world):
    world.configure(prune=True)
    world.console.add_agent("Private", hidden=True, tool_refs=[world.console.add_tool(client_tool("old"))])
    world.declare(client_tool("a"))
    result = world.apply()
    assert (result.status, result.actions) == (3, [("create", "a", "done"), ("delete", "old", "blocked")])


@pytest.mark.parametrize("holder", ["archived", "branch", "draft", "branch draft", "verification"])
def test_a_tool_in_use_anywhere_is_not_deleted(world, holder):
    world.configure(prune=True)
    old = world.console.add_tool(client_tool("old"))
    if holder == "archived":
        world.console.add_agent("Other", archived=True, tool_refs=[old])
    elif holder == "verification":
        playbooks = {"playbooks": [], "verifications": [{"triggerToolRefs": ["old"]}]}
        world.console.add_agent("Other", workflow_type="multi_agents", playbooks=playbooks)
    else:
        other = world.console.add_agent("Other")
        branch = world.console.add_branch(other, "trial", tool_refs=[old] if holder == "branch" else [])
        if "draft" in holder:
            world.console.edit_draft(other, branch_id=branch if "branch" in holder else None, tool_refs=[old])
    world.declare(client_tool("a"))
    result = world.apply()
    assert (result.status, world.writes()) == (3, ["POST /tool"])
    assert "agent 'Other'" in result.action("old")["reason"]


def test_a_reference_to_a_missing_tool_goes_after_a_second_listing(world):
    support = world.console.add_agent("Support", tool_refs=["tool_gone"])
    world.declare(agent("Support"))
    assert world.apply().status == 0
    assert (world.requests().count("GET /tool"), world.attached(support)) == (2, [])


def test_a_reference_to_a_tool_that_the_list_shows_late_stays(world):
    support = world.console.add_agent("Support", tool_refs=["tool_late"])
    world.declare(agent("Support", keep=["crm_*"]))
    world.on_request("GET", "/branches", lambda: world.console.add_tool(client_tool("crm_find"), tool_id="tool_late"))
    assert (world.apply().actions, world.attached(support)) == ([], ["crm_find"])


def test_inline_tools_and_kept_references_both_survive(world):
    held = [world.console.add_tool(client_tool(name)) for name in ("crm_find", "stray")]
    support = world.console.add_agent("Support", tool_refs=held, inline_tools=[END_CALL])
    world.declare(client_tool("a"), agent("Support", "a", keep=["crm_*"]))
    applied(world)
    assert (world.attached(support), world.console.live(support).inline_tools) == (["a", "crm_find"], [END_CALL])


def test_an_agent_that_names_no_declared_tool_is_an_error(world):
    world.console.add_agent("Support")
    world.declare(client_tool("a"), agent("Support", "nothing"))
    assert (world.apply().status, world.requests()) == (1, [])
