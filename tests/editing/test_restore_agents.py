"""An apply that detaches tools saves the agent's references, and `restore` puts them back."""

import pytest
import yaml

from tests.editing.test_pull import MARK, files, manifest
from tests.editing.test_restore import deploy, restore, restore_and_apply
from tests.support.world import agent, api_tool, client_tool, webhook_config


def add_agent(world, *ids):
    key = "tool_refs" if hasattr(world.console, "edit_draft") else "tool_ids"
    return world.console.add_agent("Support", **{key: list(ids)})


@pytest.mark.parametrize("prune", [False, True])
@pytest.mark.parametrize(("platform", "tool"), [("world", api_tool), ("elevenlabs", webhook_config)])
def test_detached_tools_come_back_whether_declared_undeclared_or_pruned(request, platform, tool, prune):
    world = request.getfixturevalue(platform)
    world.configure(prune=prune)
    support = add_agent(world, *(world.console.add_tool(tool(name)) for name in ("stays", "declared", "undeclared")))
    deploy(world, tool("stays"), tool("declared"), tool("new"), agent("Support", "stays", "new"))
    assert ("undeclared" in world.tool_names()) != prune
    restore_and_apply(world, "Support")
    assert world.attached(support) == ["declared", "stays", "undeclared"]
    assert manifest(world, "undeclared").get("external", False) != prune


def test_a_tool_that_a_later_run_pruned_comes_back_once_its_credential_can(world):
    support = add_agent(world, world.console.add_tool(api_tool("a", headers={"X-Key": MARK})))
    deploy(world, api_tool("b"), agent("Support"))
    world.configure(prune=True)
    world.apply()
    assert "--secrets-as-vars" in restore(world, "Support", status=3)
    restore(world, "Support", "--secrets-as-vars")
    assert world.apply("--var", f"a_x_key={MARK}").status == 0
    assert (world.attached(support), world.definition("a")["headers"]) == (["a"], {"X-Key": MARK})


def test_playbooks_get_their_references_and_prompts_back(world):
    world.configure(sandbox=True)
    tools = client_tool("a"), client_tool("b")
    first = agent("Support", "a", playbooks={"one": ["a", "b"], "two": {"toolRefs": ["b"], "prompt": "Use `b`."}})
    deploy(world, *tools, first)
    deploy(world, *tools, agent("Support", playbooks={"one": ["a"], "two": {"toolRefs": [], "prompt": "No."}}))
    restore_and_apply(world, "Support")
    assert manifest(world, "all")[2] == first


def test_kept_renamed_and_dangling_references_need_no_manifest(world):
    ids = [world.console.add_tool(client_tool(name)) for name in ("theirs", "old", "gone")]
    support = add_agent(world, *ids, "no_such_tool")
    tools = client_tool("new", renamedFrom=["old"]), client_tool("gone")
    deploy(world, *tools, agent("Support", "new", keep=["theirs"]))
    restore_and_apply(world, "Support")
    assert (world.attached(support), set(files(world))) == (["gone", "new", "theirs"], {"all.yaml"})


def test_a_twin_that_the_agent_had_is_left_until_it_is_pinned(world):
    ours, theirs = (world.console.add_tool(client_tool("a", description=word)) for word in ("Ours.", "Theirs."))
    support = add_agent(world, theirs)
    deploy(world, client_tool("a", description="Ours.", id=ours), agent("Support", "a"))
    assert f"`id: {theirs}`" in restore(world, "Support", status=3)
    world.declare(client_tool("a", description="Theirs.", id=theirs), agent("Support", "a"))
    restore_and_apply(world, "Support")
    assert list(world.console.live(support).tool_refs) == [theirs]


def with_another_account(world):
    environments = {"production": {"organizationId": world.platform.organization_id}, "other": {"organizationId": "x"}}
    config = {"version": 1, "defaultEnvironment": "production", "environments": environments}
    world.write("toolsync.yaml", yaml.safe_dump(config))


def test_a_tool_that_only_this_account_has_stays_out_of_the_others(world):
    with_another_account(world)
    support = add_agent(world, *(world.console.add_tool(client_tool(name)) for name in "ab"))
    deploy(world, client_tool("a"), agent("Support", "a"))
    restore_and_apply(world, "Support")
    assert world.attached(support) == ["a", "b"]
    assert manifest(world, "all")[1] == agent("Support", "a", overrides={"production": {"toolRefs": ["a", "b"]}})
    assert manifest(world, "b")["environments"] == ["production"]


def test_another_account_goes_on_ignoring_what_a_restore_manages_here(world):
    with_another_account(world)
    deploy(world, api_tool("a", timeout=2000))
    deploy(world, api_tool("a", timeout=3000))
    world.declare(api_tool("a", ignore=["timeout"]))
    restore_and_apply(world, "a")
    assert (world.definition("a")["timeout"], manifest(world, "all")[0]["ignore"]) == (2000, ["timeout"])


def test_an_inline_tool_that_was_replaced_keeps_its_library_tool(world):
    support = world.console.add_agent("Support", tool_refs=[world.console.add_tool(client_tool("a"))])
    world.console.edit_draft(support, inline_tools=[client_tool("inline")])
    world.console.publish(support)
    deploy(world, client_tool("a"), client_tool("inline"), agent("Support", "inline", replaceInline=True))
    restore_and_apply(world, "Support")
    assert world.attached(support) == ["a", "inline"]


def test_a_tool_that_keep_would_leave_attached_is_left(world):
    add_agent(world, world.console.add_tool(client_tool("a")))
    deploy(world, client_tool("a"), client_tool("new"), agent("Support", "new", keep=["n*"]))
    assert "'keep' would leave new attached" in restore(world, "Support", status=3)


def test_without_the_backup_nothing_is_detached(world):
    support = add_agent(world, world.console.add_tool(client_tool("a")))
    world.declare(agent("Support"))
    world.write(".toolsync/backups", "a file in the way")
    assert (world.apply().status, world.attached(support)) == (1, ["a"])


@pytest.mark.parametrize("content", ["", "[]", '{"lists": {"toolRefs": 1}}'])
def test_a_damaged_backup_is_an_error(world, content):
    world.declare(agent("Support"))
    result = world.run("restore", "Support", "--backup", world.write("references.json", content))
    assert (result.status, "is damaged" in result.err) == (1, True)


def test_only_the_playbook_that_gains_this_accounts_tool_is_overridden(world):
    with_another_account(world)
    a, b = (world.console.add_tool(client_tool(name)) for name in "ab")
    playbooks = [{"id": "x", "toolRefs": [a, b]}, {"id": "y", "toolRefs": [a]}]
    world.console.add_agent("Support", workflow_type="multi_agents", playbooks={"playbooks": playbooks})
    deploy(world, client_tool("a"), agent("Support", playbooks={"x": ["a"], "y": []}))
    restore_and_apply(world, "Support")
    overrides = {"production": {"playbooks": {"x": ["a", "b"]}}}
    assert manifest(world, "all")[1] == agent("Support", playbooks={"x": ["a"], "y": ["a"]}, overrides=overrides)
