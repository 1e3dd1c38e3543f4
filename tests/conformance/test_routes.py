"""What callers meet, through the real command."""

import re
import shlex

import pytest

from controller.model.plan import Action, Change, Plan
from controller.planning import planner
from controller.planning.public import redact
from tests.conformance.accounts import where, writes_prompts
from tests.support.world import agent, api_tool, client_tool

vendors = where(lambda kind: kind.target in ("atoms", "elevenlabs"))
on_atoms = where(lambda kind: kind.target == "atoms")
on_elevenlabs = where(lambda kind: kind.target == "elevenlabs")
on_toy = where(lambda kind: kind.target == "toy")

ORDER_ID = [{"name": "order_id", "type": "text", "description": "The order."}]
PLAIN = client_tool("get_order"), agent("Support", "get_order", prompt="Call get_order.")
WITH_ID = (
    client_tool("get_order", llmParameters=ORDER_ID),
    agent("Support", "get_order", prompt="Call get_order with order_id."),
)


def deploy(account, *manifests):
    account.declare(*manifests)
    account.commit()
    result = account.apply()
    assert result.status == 0, result.text


@pytest.fixture
def support(account):
    account.add_agent("Support", prompt="")
    return account.console.agent_id("Support") if account.target == "atoms" else None


def agent_id(account, name="Support"):
    return next(each.id for each in account.platform.agents.values() if each.name == name)


@vendors
@pytest.mark.parametrize("only", [(), ("--only", "Support"), ("--only", "get_order")])
def test_a_parameter_and_its_prompt_line_are_reverted_together(account, support, only):
    deploy(account, *PLAIN)
    deploy(account, *WITH_ID)
    account.git("revert", "--no-edit", "HEAD")
    result = account.apply(*only)
    assert (result.status, result.actions) == (0, [("update", "Support", "done"), ("update", "get_order", "done")])


@vendors
def test_a_prompt_does_not_go_without_its_blocked_tool(account, support):
    deploy(account, *PLAIN)
    account.configure(failOn=["parameter-newly-required"])
    account.declare(client_tool("get_order", llmParameters=[ORDER_ID[0] | {"required": True}]), WITH_ID[1])
    account.writes()
    assert (account.apply().status, account.writes()) == (3, [])


@vendors
def test_a_prompt_does_not_go_if_its_tool_fails(account, support):
    deploy(account, *PLAIN)
    account.declare(*WITH_ID)
    account.spoil("update", status=400)
    assert account.apply().actions == [("update", "get_order", "failed"), ("update", "Support", "skipped")]


@vendors
def test_an_agent_that_fails_after_a_change_that_gives_and_takes_says_so(account, support):
    deploy(account, *WITH_ID)
    renamed = client_tool("get_order", llmParameters=[ORDER_ID[0] | {"name": "order_no"}])
    account.declare(renamed, agent("Support", "get_order", prompt="Call get_order with order_no."))
    account.spoil("agent", status=400)
    assert "get_order has changed already" in account.apply().action("Support")["reason"]


@where(writes_prompts)
def test_a_tool_stays_for_an_undeclared_prompt_that_comes_to_name_it_in_mid_apply(account):
    account.add("old_tool")
    account.add_agent("Support", "old_tool")
    account.configure(prune=True)
    account.declare(account.tool("new_tool"), agent("Support", "new_tool"))
    account.after("create", lambda: account.set_prompt("Support", "Call old_tool."))
    assert [status for _, _, status in account.apply().actions] == ["done", "blocked", "blocked"]
    assert account.attached("Support") == ["old_tool"]


@on_elevenlabs
@pytest.mark.parametrize(("traffic", "status"), [(40, 3), (0, 0)])
def test_a_rename_is_judged_on_every_branch_that_takes_calls(account, traffic, status):
    account.add("get_order")
    account.add_agent("Support", "get_order")
    branch = account.console.add_branch(agent_id(account), "trial")
    account.console.set_prompt(agent_id(account), "Call get_order.", branch=branch)
    main = account.console.branch(agent_id(account)).id
    account.console.split(agent_id(account), {main: 100 - traffic, branch: traffic})
    account.declare(account.tool("find_order", description="Does get_order.", renamedFrom=["get_order"]))
    assert account.apply().status == status


@vendors
def test_no_change_is_written_to_a_branch_that_the_plan_did_not_see(account):
    account.add_agent("Support")
    target = account.console.agent_id("Support") if account.target == "atoms" else agent_id(account)
    branch = account.console.add_branch(target, "other")
    move = (
        account.console.make_live
        if account.target == "atoms"
        else lambda *_: account.console.split(target, {branch: 100})
    )
    account.declare(account.tool("a"), agent("Support", "a"))
    account.after("create", lambda: move(target, branch))
    result = account.apply()
    assert (result.status, account.attached("Support")) == (3, [])
    assert "another branch" in result.action("Support")["reason"]


@on_elevenlabs
def test_a_draft_that_begins_at_the_last_moment_is_not_discarded(account):
    account.add_agent("Support")
    account.add("a")
    account.declare(account.tool("a"), agent("Support", "a"))
    listings = []

    def begin_a_draft(request, _):
        # The second listing is the write path's look for the tool, after it has read the agent.
        listings.extend([request] if account.is_route("read", request) else [])
        if len(listings) == 2:
            account.console.save_draft(agent_id(account), prompt="Unfinished.")

    account.sandbox.after = begin_a_draft
    assert "unpublished edits" in account.apply().action("Support")["reason"]
    assert account.writes() == []


@on_elevenlabs
@pytest.mark.parametrize(
    ("body", "fields", "codes"),
    [
        ("{{order_id}}", {}, ["variable-newly-required"]),
        ("{{order_id}}", {"llmParameters": ORDER_ID}, None),
        ("{{call_id}}", {}, None),
        ("{{order_id}}", {"responseVariables": [{"variableName": "order_id", "jsonPath": "$.id"}]}, None),
    ],
)
def test_a_variable_that_callers_do_not_send_yet(account, support, body, fields, codes):
    deploy(account, api_tool("a", method="POST"), agent("Support", "a"))
    account.declare(api_tool("a", method="POST", requestBody={"id": body}, **fields), agent("Support", "a"))
    assert account.plan().action("a").get("blockedBy") == codes


def built_in(**fields):
    tool = {"type": "system", "name": "own", **fields}
    return {"conversation_config": {"agent": {"prompt": {"built_in_tools": {"own": tool}}}}}


@on_elevenlabs
@pytest.mark.parametrize(
    ("settings", "prompt", "status"),
    [
        ({"workflow": {"edges": {"e": {"expression": {"type": "dynamic_variable", "name": "total"}}}}}, "Hi.", 3),
        (built_in(params={"transfers": [{"type": "phone_dynamic_variable", "phone_number": "total"}]}), "Hi.", 3),
        (built_in(params={"updates": [{"type": "dynamic_variable", "variable_name": "total"}]}), "Say {{total}}.", 0),
        (built_in(assignments=[{"dynamic_variable": "total", "value_path": "t"}]), "Say {{total}}.", 0),
    ],
)
def test_a_setting_reads_or_sets_a_variable_without_braces(account, support, settings, prompt, status):
    declared = agent("Support", "a", prompt=prompt)
    account.declare(api_tool("a", responseVariables=[{"variableName": "total", "jsonPath": "$.t"}]), declared)
    assert account.apply().status == 0
    account.console.edit_agent(agent_id(account), settings)
    account.declare(api_tool("a"), declared)
    assert account.plan().status == status


@on_atoms
def test_a_saved_selection_that_was_blocked_applies_once_that_is_accepted(account, support, tmp_path):
    deploy(account, *WITH_ID)
    account.add_agent("Other", "get_order", prompt="Ask for the order_id.")
    account.declare(*PLAIN)
    assert account.plan("--only", "get_order", "--out", tmp_path / "plan.json").status == 3
    result = account.apply("--plan", tmp_path / "plan.json", "--accept", "parameter-removed")
    assert result.actions == [("update", "Support", "done"), ("update", "get_order", "done")]


@vendors
def test_a_prompt_that_comes_to_need_a_variable_is_blocked_only_where_calls_would_fail(account, support):
    account.declare(agent("Support", prompt="Greet {{first_name}}."))
    assert account.plan().status == (3 if account.target == "elevenlabs" else 0)


@vendors
def test_a_staged_rename_is_followed_in_a_list_that_is_left_to_the_console(account):
    account.add("get_order")
    account.add("other")
    account.add_agent("Support", "get_order", "other", prompt="Call get_order.")
    manifest = {"kind": "Agent", "name": "Support", "prompt": "Call find_order."}
    account.declare(account.tool("find_order", renamedFrom=["get_order"]), manifest)
    assert account.apply().status == 0
    assert (account.attached("Support"), account.tool_names()) == (["find_order", "other"],) * 2


@on_elevenlabs
def test_a_rename_stays_blocked_while_a_workflow_node_holds_the_old_tool(account):
    account.add("get_order")
    account.add_agent("Support", "get_order", prompt="Call get_order.")
    workflow = {"nodes": {"look": {"type": "tool", "tools": [{"tool_id": account.tool_id("get_order")}]}}}
    account.console.edit_agent(agent_id(account), {"workflow": workflow})
    moved = account.tool("find_order", {"url": "https://api.example.com/v2"}, renamedFrom=["get_order"])
    account.declare(moved, agent("Support", "find_order", prompt="Call find_order."))
    assert account.apply().status == 3
    assert account.apply().actions == [("delete", "get_order", "blocked")]


@on_atoms
@pytest.mark.parametrize(
    ("inline", "code", "path"),
    [
        ({"auth": {"type": "bearer", "token": "KEY"}}, "credential-lost", "auth"),
        (
            {"responseVariables": [{"variableName": "total", "jsonPath": "$.t"}]},
            "response-variable-removed",
            "responseVariables.total",
        ),
    ],
)
def test_a_library_tool_that_is_less_than_the_inline_one_does_not_replace_it(account, inline, code, path):
    account.add_secret("KEY", "value")
    account.console.add_agent("Support", prompt="Call a, and say {{total}}.", inline_tools=[api_tool("a", **inline)])
    account.declare(api_tool("a"), agent("Support", "a", replaceInline=True))
    action = account.plan().action("Support")
    assert action["blockedBy"] == [code]
    assert f"inlineTools.a.{path}" in [change["path"] for change in action["changes"]]


@on_atoms
def test_an_equal_external_tool_replaces_an_inline_one(account):
    held = account.tool_with_credential("a", "abcdef123456")
    account.console.add_tool(held)
    account.console.add_agent("Support", inline_tools=[held])
    account.declare({"name": "a", "external": True}, agent("Support", "a", replaceInline=True))
    assert account.apply().status == 0


@on_atoms
def test_a_declared_tool_that_an_inline_one_hides_blocks_every_run(account):
    account.add("a")
    account.console.add_agent("Support", tool_refs=[account.tool_id("a")], inline_tools=[api_tool("a")])
    account.declare(account.tool("a"), agent("Support", "a"))
    assert account.apply().actions == account.apply().actions == [("update", "Support", "blocked")]
    assert account.apply("--accept", "inline-tool-hides-library-tool").actions == []


@vendors
@pytest.mark.parametrize("edit", ["detach", "old prompt"])
@pytest.mark.parametrize("verb", ["pull", "apply"])
def test_an_emergency_edit_in_the_console_is_held_until_it_is_kept_or_discarded(account, support, edit, verb):
    account.configure(onDrift="hold")
    deploy(account, account.tool("a"), agent("Support", prompt="First."))
    deploy(account, account.tool("a"), agent("Support", "a", prompt="Second."))
    account.detach("Support", "a") if edit == "detach" else account.set_prompt("Support", "First.")
    edited = account.attached("Support"), account.prompt("Support")
    account.commit("Something else")
    held = account.apply().action("Support")
    assert (held["status"], held["origin"]) == ("blocked", "console")
    _, *command = shlex.split(re.search(rf"`(toolsync {verb}.*?)`", held["reason"])[1])
    assert account.run(*command, *["--yes"] * (verb == "apply")).status == 0
    account.commit()
    assert account.plan().actions == []
    assert ((account.attached("Support"), account.prompt("Support")) == edited) == (verb == "pull")
    if verb == "pull":
        account.git("revert", "--no-edit", "HEAD")
        assert account.apply().actions == [("update", "Support", "done")]


@vendors
def test_commits_that_wait_are_not_held_for_an_edit_of_something_undeclared(account, support):
    account.configure(onDrift="hold")
    deploy(account, account.tool("a"), account.tool("b"), agent("Support", "a"))
    account.set_prompt("Support", "Theirs.")
    deploy(account, account.tool("a"), account.tool("b"), agent("Support", "a", "b"))


@on_atoms
def test_a_detach_of_a_kept_tool_does_not_hold_a_rename(account):
    account.configure(onDrift="hold")
    account.add("kept")
    account.add_agent("Support", "kept", prompt="")
    deploy(account, account.tool("a_1"), agent("Support", "a_1", prompt="Call a_1.", keep=["kept"]))
    account.detach("Support", "kept")
    deploy(
        account, account.tool("a_2", renamedFrom=["a_1"]), agent("Support", "a_2", prompt="Call a_2.", keep=["kept"])
    )


@on_elevenlabs
def test_an_agent_that_waits_for_its_tool_is_not_blamed_for_what_that_would_give(account, support):
    deploy(account, api_tool("a"), agent("Support", "a", prompt="Hi."))
    account.configure(failOn=["unused-parameter"])
    changed = api_tool("a", llmParameters=ORDER_ID, responseVariables=[{"variableName": "total", "jsonPath": "$.t"}])
    account.declare(changed, agent("Support", "a", prompt="Say {{total}}."))
    assert account.plan().action("Support")["reason"] == "it waits for tool 'a', which is blocked"


@vendors
def test_an_agent_does_not_wait_for_a_held_console_edit_of_its_tool(account, support):
    account.configure(onDrift="hold")
    deploy(account, account.tool("a"), agent("Support", prompt="First."))
    account.edit("a", "Theirs.")
    account.declare(account.tool("a"), agent("Support", "a", prompt="Call a."))
    account.commit()
    assert account.apply().actions == [("update", "a", "blocked"), ("update", "Support", "done")]


@on_elevenlabs
def test_a_tool_that_a_shifting_list_misses_is_still_deleted(account):
    for name in ("kept", "old"):
        account.add(name)
    account.configure(prune=True)
    account.declare(account.tool("kept"))
    old, answer = account.tool_id("old"), account.platform.handle

    def missing_from_the_list(request):
        response = answer(request)
        if account.is_route("read", request):
            response.body["tools"] = [each for each in response.body["tools"] if each["id"] != old]
        return response

    account.after("read", lambda: setattr(account.platform, "handle", missing_from_the_list))
    assert (account.apply().status, account.tool_names()) == (0, ["kept"])


def test_an_action_that_nothing_carries_out_fails_and_shows_no_value(account, monkeypatch):
    strange = Action("gadget", "x", "update", changes=(Change(("note",), "old words", "new words"),))
    monkeypatch.setattr(planner, "with_dependents_blocked", lambda actions: (*actions, strange))
    result = account.apply()
    assert (result.status, result.actions) == (1, [("update", "x", "failed")])
    assert "words" not in result.text + repr(redact(Plan("", "", (strange,))))


def peal(name, **body):
    return {"kind": "Peal", "name": name, "toy": body}


def peals(account):
    return {row["definition"]["name"]: row["definition"] for row in account.platform.peals.values()}


@on_toy
def test_a_platforms_own_kind_is_ordered_masked_and_backed_up(account):
    account.configure(prune=True)
    account.declare(
        peal("a_last", then={"peal": "b_first"}),
        peal("b_first", bells=[{"tool": "ding"}], words="zq7MARK"),
        account.tool("ding"),
    )
    result = account.apply()
    assert (result.status, "MARK" in result.text) == (0, False)
    assert peals(account)["b_first"] == {"name": "b_first", "bells": [account.tool_id("ding")], "words": "zq7MARK"}
    assert account.platform.peals[peals(account)["a_last"]["then"]]["definition"]["name"] == "b_first"
    assert account.plan().actions == []

    account.declare(peal("b_first", bells=[{"tool": "dong"}], words="New."), account.tool("dong"))
    account.writes()
    assert "MARK" not in account.apply().text
    assert [each.rsplit("/", each.count("/") - 1)[0] for each in account.writes()] == [
        "POST /tools",
        "PUT /peals",
        "DELETE /tools",
    ]
    (backup,) = [each for each in account.backups() if each.parent.name == "peals"]
    assert "words: zq7MARK" in backup.read_text()
    assert "a_last" in peals(account)


@on_toy
def test_a_platforms_own_kind_is_pulled_and_restored(account):
    account.declare(peal("one", bells=[{"tool": "ding"}]), account.tool("ding"), account.tool("dong"))
    account.apply()
    ding, dong, file = account.tool_id("ding"), account.tool_id("dong"), account.root / "tools.d/peal-two.yaml"
    peals(account)["one"]["bells"] = [dong]
    account.platform.peals["peal_x"] = {"id": "peal_x", "definition": {"name": "two", "bells": [ding], "words": "MARK"}}
    assert account.run("pull", "--settings").status == 3
    assert file.read_text() == "kind: Peal\nname: two\ntoy:\n  bells:\n    - tool: ding\n"
    assert account.plan().actions == []
    file.write_text(file.read_text().replace("ding", "dong"))
    account.apply()
    assert (account.run("restore", "two").status, account.apply().status) == (0, 0)
    assert peals(account)["two"] == {"name": "two", "bells": [ding], "words": "MARK"}


@on_toy
def test_a_link_holds_back_a_delete_and_blocks_if_it_leads_nowhere(account):
    account.add("ding")
    account.configure(prune=True)
    account.declare(peal("one", bells=[{"tool": "ding"}]), peal("two", bells=[{"tool": "dink"}]), account.tool("other"))
    result = account.apply()
    assert "peal 'one'" in result.action("ding")["reason"]
    assert "no tool is named 'dink'" in result.action("two")["reason"]


@on_atoms
def test_another_platforms_kind_is_skipped(account):
    account.declare(peal("one", words="${only_set_for_toy}"))
    assert account.plan().json["skipped"] == ["one"]
