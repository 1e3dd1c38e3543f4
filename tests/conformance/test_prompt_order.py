"""No call meets a prompt that names a tool which toolsync took away. The rule is checked after every request."""

import shutil

import pytest

from controller.model.mentions import names_tool
from controller.sandbox.faults import Fault
from tests.conformance.accounts import AtomsAccount, ElevenLabsAccount, where
from tests.support.world import agent

both = where(lambda kind: kind in (AtomsAccount, ElevenLabsAccount))
on_atoms = where(lambda kind: kind is AtomsAccount)

OLD, NEW = "get_order", "find_order"
AGENTS = ("Sales", "Support")


def broken_agents(account):
    return [
        (name, tool)
        for name in account.agent_names()
        for tool in (OLD, NEW)
        if names_tool(account.prompt(name), tool) and tool not in account.usable(name)
    ]


def apply(account, *arguments, dies_after=None):
    """Apply, and fail if an agent was broken at any moment. The platform hears nothing after write `dies_after`."""
    broken, writes = [], []

    def watch(request, _):
        broken.extend(broken_agents(account))
        writes.extend([request] if account.is_write(request) else [])
        if account.is_write(request) and len(writes) == dies_after:
            account.sandbox.inject(Fault(drop=True, times=None))

    account.sandbox.after = watch
    result = account.apply(*arguments)
    account.sandbox.after = None
    account.sandbox.clear_faults()
    shutil.rmtree(account.root / ".toolsync", ignore_errors=True)
    account.clock.skip(60)
    assert broken + broken_agents(account) == []
    return result


def deploy(account, *others, **fields):
    """Two agents and any others are live with the old tool, and name it as the console would."""
    tool_id = account.console.add_tool(account.tool(OLD, **fields))
    for name in (*AGENTS, *others):
        account.add_agent(name, OLD, prompt=r"Call get\_order.")
    account.clock.skip(60)
    return tool_id


def declare(account, name, *others, **fields):
    tool = account.tool(name, **{"description": f"Does {OLD}.", **fields})
    account.declare(tool, *(agent(each, name, prompt=f"Call {name}.") for each in AGENTS), *others)


def declare_rename(account, *others, **fields):
    declare(account, NEW, *others, renamedFrom=[OLD], **fields)


@both
def test_a_rename_that_prompts_follow_is_a_create_the_publishes_and_a_delete(account):
    deploy(account)
    declare_rename(account)
    account.configure(maxDeletes=0, failOn=True)
    assert f"renamed from {OLD}, in stages" in account.run("plan").out
    result = apply(account)
    assert result.actions == [
        ("create", NEW, "done"),
        ("update", "Sales", "done"),
        ("update", "Support", "done"),
        ("delete", OLD, "done"),
    ]
    assert result.action(NEW)["renamedFrom"] == OLD
    assert result.warning_codes == []
    assert account.plan().actions == []


@both
def test_a_rename_is_in_place_where_no_live_prompt_names_the_tool(account):
    account.add(OLD)
    for name in AGENTS:
        account.add_agent(name, OLD)
    tool_id = account.tool_id(OLD)
    declare_rename(account)
    assert apply(account).status == 0
    assert account.tool_id(NEW) == tool_id


@on_atoms
def test_the_old_tool_stays_for_a_prompt_that_the_platform_does_not_show(account):
    account.read_as(prompt_read_back="flat_only")
    tool_id = deploy(account)
    declare_rename(account)
    assert apply(account).action("Sales")["status"] == "failed"
    assert account.tool_id(OLD) == tool_id


@both
def test_a_prompt_waits_for_the_rename_in_place_that_it_names(account):
    account.add(OLD)
    for name in AGENTS:
        account.add_agent(name, OLD)
    declare_rename(account)
    account.spoil("update", status=400)
    assert apply(account).action("Sales")["status"] == "skipped"


@on_atoms
def test_the_new_tool_takes_over_ignored_and_unknown_fields(account):
    deploy(account, headers={"Authorization": "Bearer abcdef123456"}, novelty="kept")
    declare_rename(account, ignore=["headers.Authorization"])
    assert "abcdef123456" not in apply(account).text
    assert account.definition(NEW)["headers"] == {"Authorization": "Bearer abcdef123456"}
    assert account.definition(NEW)["novelty"] == "kept"


@on_atoms
@pytest.mark.parametrize(
    ("token", "fields", "cause"),
    [("abcdef123456", {"url": "https://other.example.com/"}, "new host"), ("********", {}, "is masked")],
)
def test_a_credential_is_taken_over_under_the_guards_of_an_update(account, token, fields, cause):
    deploy(account, headers={"Authorization": token})
    declare_rename(account, ignore=["headers.Authorization"], **fields)
    assert cause in apply(account).action(NEW)["reason"]
    assert account.writes() == []


@both
def test_a_pinned_id_blocks_the_rename_and_its_prompts(account):
    declare_rename(account, id=deploy(account))
    assert "its id is pinned" in apply(account).action(NEW)["reason"]
    assert account.writes() == []


@both
@pytest.mark.parametrize("writes", range(1, 6))
def test_the_run_after_a_kill_finishes_the_rename(account, writes):
    deploy(account)
    changes = {"description": "Changed.", "url": "https://api.example.com/v2"} if account.target == "atoms" else {}
    declare_rename(account, **changes)
    apply(account, dies_after=writes)
    assert apply(account).status == 0
    assert account.tool_names() == [NEW]
    assert account.plan().actions == []


@where(lambda kind: kind is ElevenLabsAccount)
@pytest.mark.parametrize(("writes", "left"), [(1, [NEW]), (2, [NEW]), (3, [NEW, OLD])])
def test_without_dates_an_old_tool_that_differs_stays_once_no_prompt_names_it(account, writes, left):
    deploy(account)
    declare_rename(account, description="Changed.")
    apply(account, dies_after=writes)
    assert apply(account).warning_codes == ["old-name-reused"] * (OLD in left)
    assert account.tool_names() == left


@both
def test_a_rename_that_is_under_way_can_be_renamed_again(account):
    deploy(account)
    declare_rename(account)
    account.commit()
    apply(account, dies_after=3)
    declare(account, "third", renamedFrom=[OLD, NEW])
    assert apply(account).status == 0
    assert account.tool_names() == ["third"]


@both
@pytest.mark.parametrize("older", [False, True], ids=["made later", "renamed later"])
def test_a_tool_that_gets_the_old_name_later_stays(account, older):
    account.add("other")
    deploy(account)
    declare_rename(account)
    apply(account)
    if older:
        account.rename("other", OLD)
    else:
        account.add(OLD)
    result = apply(account)
    assert result.actions == []
    assert result.warning_codes == ["old-name-reused"]


@on_atoms
def test_the_old_tool_stays_while_scans_fail(account):
    deploy(account)
    declare_rename(account)
    account.platform.scan_failure = "refused"
    assert apply(account).action(OLD)["status"] == "skipped"
    account.platform.scan_failure = None
    assert apply(account).status == 0
    assert account.tool_names() == [NEW]


@on_atoms
def test_the_old_tool_stays_for_a_blocked_agent(account):
    deploy(account)
    account.console.edit_draft(account.console.agent_id("Sales"), prompt="Unfinished.")
    declare_rename(account)
    assert apply(account).action(OLD)["status"] == "blocked"
    assert account.attached("Support") == [NEW]


@on_atoms
@pytest.mark.parametrize("declared", [[], [agent("Billing", NEW)]], ids=["undeclared", "without a prompt"])
def test_the_old_tool_stays_for_a_prompt_that_is_not_in_git(account, declared):
    deploy(account, "Billing")
    declare_rename(account, *declared)
    assert "prompt of Billing" in apply(account).action(OLD)["reason"]
    assert apply(account).actions == [("delete", OLD, "blocked")]
    billing = account.console.agent_id("Billing")
    account.console.edit_draft(billing, prompt=f"Call {NEW}.", tool_refs=[account.tool_id(NEW)])
    account.console.publish(billing)
    assert apply(account).actions == [("delete", OLD, "done")]


@both
def test_a_tool_that_is_kept_by_a_pattern_follows_the_rename(account):
    deploy(account)
    account.add_agent("Billing", OLD)
    declare_rename(account, agent("Billing", keep=["*_order"]))
    assert apply(account).status == 0
    assert account.attached("Billing") == [NEW]


@both
def test_the_create_is_not_sent_if_the_old_tool_changed_since_the_plan(account):
    deploy(account)
    declare_rename(account)
    account.after("read agents", lambda: account.edit(OLD, "Theirs."))
    assert account.apply().action(NEW)["status"] == "blocked"
    assert account.writes() == []


@both
def test_the_old_tool_stays_if_the_new_one_is_gone(account):
    account.add(OLD)
    account.add_agent("Sales", OLD, prompt=f"Call {OLD}.")
    account.declare(account.tool(NEW, renamedFrom=[OLD]), agent("Sales", prompt="Be kind."))
    account.after("publish" if "publish" in account.routes else "agent", lambda: account.rename(NEW, "x"))
    assert account.apply().action(OLD)["status"] == "blocked"


@both
def test_hold_keeps_a_console_edit_of_the_old_tool_live(account):
    deploy(account)
    account.configure(onDrift="hold")
    declare(account, OLD)
    account.commit()
    apply(account, *(word for name in AGENTS for word in ("--overwrite", name)))
    account.edit(OLD, "Theirs.")
    declare_rename(account)
    account.commit()
    assert {status for _, _, status in apply(account).actions} == {"blocked"}
    assert apply(account, "--overwrite", NEW).status == 0


@on_atoms
@pytest.mark.parametrize(("failure", "status"), [(None, "done"), ("refused", "skipped")])
def test_a_tool_is_switched_off_only_after_the_prompts_that_named_it(account, failure, status):
    deploy(account)
    account.declare(account.tool(OLD, enabled=False), *(agent(name, OLD, prompt="Be kind.") for name in AGENTS))
    account.platform.scan_failure = failure
    assert apply(account).actions[-1] == ("update", OLD, status)


@both
@pytest.mark.parametrize(("prune", "left"), [(True, [OLD]), (False, [NEW, OLD])])
def test_every_agent_works_after_a_rename_is_reverted(account, prune, left):
    deploy(account)
    account.configure(prune=prune)
    for change in (lambda: declare(account, OLD), lambda: declare_rename(account)):
        change()
        account.commit()
        assert apply(account).status == 0
    account.git("revert", "--no-edit", "HEAD")
    assert apply(account).status == 0
    assert [account.prompt(name) for name in AGENTS] == [f"Call {OLD}."] * 2
    assert [account.attached(name) for name in AGENTS] == [[OLD]] * 2
    assert account.tool_names() == left
    assert account.plan().actions == []


@on_atoms
def test_fail_on_sees_what_the_new_tool_lacks(account):
    deploy(account, llmParameters=[{"name": "id", "type": "text", "description": "The id."}])
    account.configure(failOn=True)
    declare_rename(account)
    assert "loses the parameter 'id'" in apply(account).action(NEW)["reason"]
    assert account.writes() == []


@both
def test_pull_does_not_adopt_the_old_tool_of_a_rename_under_way(account):
    deploy(account, "Billing")
    declare_rename(account, agent("Billing", NEW))
    apply(account)
    declared = {path: path.read_text() for path in (account.root / "tools.d").iterdir()}
    assert account.run("pull").status == 0
    assert {path: path.read_text() for path in (account.root / "tools.d").iterdir()} == declared
