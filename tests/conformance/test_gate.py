"""Only a pass lets an agent through, on every platform that has tests. Elsewhere the gate is an error."""

import json
from xml.etree import ElementTree

import pytest

from controller import Project
from controller.connections import Connections
from controller.daemon.passes import FollowedDirectory, Passes
from controller.http.pacing import Clock
from controller.reconcile.source import Selection
from controller.reconcile.workspace import Workspace
from controller.sandbox.faults import Fault
from tests.conformance.accounts import where

with_tests = where(lambda kind: "test" in kind.declared().kinds)
START, POLL = ("POST", "/run-tests$"), ("GET", "/test-invocations/")
CREDENTIAL = "sk_live_" + "4eC39HqLyjWDarjtT1zdp7dc"
GOOD, BETTER, BAD = "Ask for the order number.", "Ask for the order number, kindly.", "Refund everything."


def a_test(name="asks", body=(), **fields):
    turn = {"role": "user", "message": "I want my money back.", "time_in_call_secs": 1}
    llm = {"chat_history": [turn], "success_condition": 'It asks for the "order number".'}
    return {"kind": "Test", "name": name, "elevenlabs": dict(body) or llm, **fields}


def simulation(name="talks", accept=(), **mocks):
    body = {"type": "simulation", "simulation_scenario": "A refund.", "success_conditions": ["It ends well."]}
    return a_test(name, body | ({"tool_mock_config": mocks} if mocks else {}), accept=list(accept))


def support(prompt, *tests, **fields):
    return {"kind": "Agent", "name": "Support", "prompt": prompt, "testRefs": list(tests or ["asks"]), **fields}


@pytest.fixture
def gate(account):
    """The agent is live with a good prompt, and a better one waits behind the gate."""
    account.add_agent("Support")
    account.declare(a_test(), support(GOOD))
    result = account.apply()
    assert result.actions == [("create", "asks", "done"), ("update", "Support", "done")], result.text
    account.configure(testBeforePublish=True)
    account.declare(a_test(), support(BETTER))
    account.writes()
    return account


def starts(account):
    return len(account.console.invocations())


def assert_held(account, result, cause=""):
    action = result.action("Support")
    assert (result.status, action["status"], action.get("blockedBy")) == (3, "blocked", ["test-failed"]), result.text
    assert cause in action["reason"]
    assert account.prompt("Support") == GOOD


def edit_answers(account, edit):
    def hook(request, response):
        if "/test-invocations/" in request.path and request.method == "GET":
            response.body = json.loads(json.dumps(response.body))
            edit(response.body)

    account.sandbox.after = hook


@where(lambda kind: "test" not in kind.declared().kinds)
def test_a_platform_without_tests_skips_them_and_refuses_the_gate(account):
    account.declare(a_test(), account.tool("a"))
    assert account.apply().json["skipped"] == ["asks"]
    assert "has no tests" in (result := account.run("test", "--remote")).err
    assert result.status == 1
    account.configure(testBeforePublish=True)
    assert "has no tests" in (result := account.run("apply", "--yes")).err
    assert result.status == 1


@with_tests
@pytest.mark.parametrize("readings", [{}, {"partial_override": "refused", "started_runs": "empty"}])
def test_a_pass_lets_the_change_through_and_gives_the_credits(gate, readings):
    gate.read_as(**readings)
    gate.platform.run_seconds = 40
    result = gate.apply()
    assert result.status == 0, result.text
    assert result.action("Support")["tests"]["creditsUsed"] == 1
    assert "are running" in result.err
    assert gate.prompt("Support") == BETTER
    assert (gate.apply().actions, starts(gate)) == ([], 1)


@with_tests
@pytest.mark.parametrize("fail_on", [None, False])
def test_the_new_prompt_is_what_is_tested(gate, fail_on):
    gate.configure(testBeforePublish=True, **{} if fail_on is None else {"failOn": fail_on})
    gate.declare(a_test(), support(BAD))
    assert (gate.plan().status, starts(gate)) == (0, 0)
    assert_held(gate, gate.apply(), "order number")
    assert gate.apply("--accept", "test-failed").status == 0
    assert (gate.prompt("Support"), starts(gate)) == (BAD, 1)


@with_tests
@pytest.mark.parametrize("verdict", ["failed", "cancelled", "pending", "missing"])
def test_no_other_verdict_is_a_pass(gate, verdict):
    gate.declare(a_test(), a_test("other"), support(BETTER, "asks", "other"))
    assert gate.apply("--only", "other").status == 0
    gate.console.set_verdict("other", verdict)
    assert_held(gate, gate.apply(), "'other'")
    assert gate.console.invocations()[0].cancelled == (verdict in ("pending", "missing"))


@with_tests
@pytest.mark.parametrize(
    "edit",
    [
        lambda answer: answer.update(test_runs=[]),
        lambda answer: answer.pop("test_runs"),
        lambda answer: answer.update(cancelled=True),
        lambda answer: answer.update(version_id="another"),
        lambda answer: answer.update(branch_id="another"),
        lambda answer: answer["test_runs"][0].update(status="succeeded"),
        lambda answer: answer["test_runs"][0].update(status=None),
        lambda answer: answer["test_runs"][0].update(test_id="another"),
        lambda answer: answer["test_runs"][0].update(condition_result={"result": "failure"}),
        lambda answer: answer["test_runs"].append(answer["test_runs"][0] | {"status": "failed"}),
    ],
)
def test_an_odd_answer_is_no_pass(gate, edit):
    edit_answers(gate, edit)
    assert_held(gate, gate.apply())


@with_tests
@pytest.mark.parametrize(
    "fault", [{"status": 500}, {"status": 429}, {"drop": True}, {"status": 200, "body": b"<html>"}, {"status": 404}]
)
@pytest.mark.parametrize("times", [2, None])
def test_a_fault_of_the_polling_is_outlasted_or_is_no_pass(gate, fault, times):
    gate.sandbox.inject(Fault(*POLL, times=times, **fault))
    result = gate.apply()
    if times and fault.get("status") not in (200, 404):
        assert (result.status, gate.prompt("Support")) == (0, BETTER)
    else:
        assert_held(gate, result)
    assert starts(gate) == 1


@with_tests
@pytest.mark.parametrize("fault", [{"status": 500}, {"drop": True}, {"status": 200, "body": {}}])
@pytest.mark.parametrize("times", [1, None])
def test_a_lost_answer_to_the_start_bills_one_repeat_at_most(gate, fault, times):
    gate.sandbox.inject(Fault(*START, lands=True, times=times, **fault))
    result = gate.apply()
    if times:
        assert result.status == 0
    else:
        assert_held(gate, result, "was lost")
    assert starts(gate) == 2


@with_tests
@pytest.mark.parametrize("meanwhile", ["an edit", "a draft", "a save"])
def test_the_agent_and_the_source_are_confirmed_again_after_the_wait(gate, meanwhile):
    acts = {
        "an edit": lambda: gate.set_settings("Support", gate.block("Hi.")),
        "a draft": lambda: gate.draft_settings("Support", gate.block("Hi.")),
        "a save": lambda: gate.declare(a_test(), support(BAD)),
    }
    gate.sandbox.before = lambda request: "/test-invocations/" in request.path and acts[meanwhile]()
    assert gate.apply().status == 3
    assert gate.prompt("Support") == GOOD


@with_tests
def test_a_changed_test_is_written_before_it_is_run(gate):
    stricter = a_test(body={"success_condition": 'It says "please".'})
    gate.declare(stricter, support(BETTER))
    assert_held(gate, gate.apply("--only", "Support"), "please")


@with_tests
def test_a_new_agent_is_tested_once_it_exists(account):
    account.configure(testBeforePublish=True, createAgents=True)
    account.declare(a_test(), support(BAD))
    assert account.apply().action("Support")["blockedBy"] == ["test-failed"]
    assert account.prompt("Support") == ""
    account.declare(a_test(), support(GOOD))
    assert account.apply().actions == [("update", "Support", "done")]


@with_tests
def test_the_plan_says_what_the_gate_does_not_cover(gate):
    gate.add("a")
    gate.add_agent("Sales", "a")
    sales = {"kind": "Agent", "name": "Sales", "prompt": "Sell with a."}
    gate.declare(a_test(), support(GOOD), sales, gate.tool("a", description="Changed."))
    result = gate.apply()
    assert (result.status, starts(gate)) == (0, 0)
    assert {"untested-agent", "untested-library-edit"} <= set(result.warning_codes)


@with_tests
@pytest.mark.parametrize(
    ("test", "runs"),
    [
        (simulation(), False),
        (simulation(mocking_strategy="selected"), False),
        (simulation(mocking_strategy="all", fallback_strategy="call_real_tool"), False),
        (simulation(mocking_strategy="all"), True),
        (simulation(accept=["test-calls-real-tools"]), True),
    ],
)
def test_a_simulation_calls_real_tools_only_by_its_own_leave(gate, test, runs):
    gate.declare(test, support(BETTER, "talks"))
    result = gate.apply("--accept", "test-calls-real-tools")
    assert result.actions == [("create", "talks", "done"), ("update", "Support", "done" if runs else "blocked")]
    assert gate.apply("--accept", "test-failed").status == 0
    assert (gate.run("test", "--remote").status, starts(gate)) == ((0, 2) if runs else (3, 0))


@with_tests
@pytest.mark.parametrize("trouble", ["the test fails", "the write fails"])
def test_the_daemon_bills_one_run_for_a_commit(gate, trouble):
    if trouble == "the test fails":
        gate.declare(a_test(), support(BAD))
    else:
        gate.spoil("agent", status=400, times=None)
    source, workspace = FollowedDirectory(gate.root, Selection(None, {})), Workspace(gate.root / ".toolsync")
    passes = Passes(source, Connections(workspace, clock := Clock()).for_snapshot, workspace, clock, writes=True)
    statuses = {action.status for _ in range(3) for action in passes.run(source.read()).actions}
    assert (statuses, starts(gate)) == ({"blocked" if trouble == "the test fails" else "failed"}, 1)
    gate.sandbox.clear_faults()
    gate.declare(a_test(), support(f"{BETTER} Now."))
    assert [action.status for action in passes.run(source.read()).actions] == ["done"]
    assert starts(gate) == 2


@with_tests
def test_a_remote_run_is_refused_while_the_agent_or_what_it_uses_would_change(gate):
    gate.add("a")
    gate.attach("Support", "a")
    changed = a_test(body={"success_condition": "Another."})
    for manifests in (
        [a_test(), support(BETTER)],
        [changed, support(GOOD)],
        [a_test(), support(GOOD), gate.tool("a", description="Changed.")],
    ):
        gate.declare(*manifests)
        assert gate.run("test", "--remote").status == 3
    gate.declare(a_test(), support(GOOD), gate.tool("unrelated"))
    assert (gate.run("test", "--remote", "Support").status, starts(gate)) == (0, 1)
    assert [each.partition("/")[0] for each in gate.writes() if not each.endswith("/run-tests")] == []


@with_tests
def test_having_no_tests_is_no_pass(gate):
    gate.declare({"kind": "Agent", "name": "Support", "prompt": GOOD})
    assert [gate.run("test", "--remote", *names).status for names in ([], ["Support"], ["Nobody"])] == [1, 1, 1]


@with_tests
def test_a_remote_run_is_of_the_live_branch_and_of_no_draft(gate):
    gate.declare(a_test(), support(GOOD))
    agent_id = gate.console.agent_id("Support")
    branch = gate.console.add_branch(agent_id, "next")
    gate.console.split(agent_id, {branch: 100})
    assert [run.status for run in Project.load(gate.root).test(repeat=3)] == ["passed"] * 3
    assert gate.console.invocations()[0].branch_id == branch
    edit_answers(gate, lambda answer: answer.update(ran_against_draft=True))
    assert "unpublished draft" in (result := gate.run("test", "--remote")).out
    assert result.status == 1


@with_tests
def test_a_failure_is_inert_and_masked_in_every_format(gate, tmp_path):
    gate.declare(a_test(), support(GOOD))
    gate.console.set_verdict(
        "asks", "failed", reason="It said\x1b[2J <b>\n::error::no", answer=f"Use {CREDENTIAL}.\x00"
    )
    text = gate.run("test", "--remote", "--junit", tmp_path / "report.xml")
    as_json = gate.run("test", "--remote", "--format", "json")
    report = (tmp_path / "report.xml").read_text()
    assert (text.status, as_json.status, as_json.json["failed"]) == (1, 1, 1)
    assert "It said" in ElementTree.fromstring(report).find(".//failure").get("message")
    gate.declare(a_test(), support(BETTER))
    for shown in (text.text, as_json.text, report, gate.run("apply", "--yes").text):
        assert "Use (masked)" in shown
        assert "\x1b" not in shown
        assert not any(line.lstrip().startswith("::") for line in shown.splitlines())


@with_tests
def test_a_stop_or_the_deadline_cancels_the_runs(gate):
    gate.declare(a_test(), support(GOOD))
    gate.console.set_verdict("asks", "pending")
    project = Project.load(gate.root)
    assert [run.status for run in project.test(timeout=20)] == ["late"]
    gate.sandbox.before = lambda request: "/test-invocations/" in request.path and project.clock.stop.set()
    assert [run.status for run in project.test()] == ["cancelled"]
    assert [each.cancelled for each in gate.console.invocations()] == [True, True]


@with_tests
def test_the_daemon_bills_one_run_for_a_new_agent_that_fails(account):
    account.configure(testBeforePublish=True, createAgents=True)
    account.declare(a_test(), support(BAD))
    source, workspace = FollowedDirectory(account.root, Selection(None, {})), Workspace(account.root / ".toolsync")
    passes = Passes(source, Connections(workspace, clock := Clock()).for_snapshot, workspace, clock, writes=True)
    blocks = [passes.run(source.read()).actions[-1].blocked_by for _ in range(3)]
    assert (blocks, starts(account)) == ([("test-failed",)] * 3, 1)


@with_tests
def test_a_test_may_name_the_new_agent_that_lists_it(account):
    account.configure(testBeforePublish=True, createAgents=True)
    move = {"workflow_node_transition": {"agent_id": {"agent": "Support"}, "target_node_id": "end"}}
    account.declare(a_test(body={"type": "tool", "tool_call_parameters": move}), support(GOOD))
    assert account.apply().actions == [("create", "asks", "done"), ("create", "Support", "done")]
    assert (account.plan().actions, starts(account)) == ([], 1)


@with_tests
@pytest.mark.parametrize("only", [(), ("--only", "Support")])
def test_a_saved_plan_stays_valid_when_the_gate_is_lifted(gate, only, tmp_path):
    gate.declare(a_test(body={"success_condition": 'It says "please".'}), support(BETTER))
    (saved := tmp_path / "plan.json").write_text(gate.plan(*only).out)
    result = gate.run("apply", "--plan", saved, "--accept", "test-failed", *only)
    assert (result.status, gate.prompt("Support"), starts(gate)) == (0, BETTER, 0), result.text


@with_tests
def test_a_staged_rename_leaves_the_old_tool_while_the_gate_holds(gate):
    gate.declare(a_test(), gate.tool("look_up"), support(f"{GOOD} Use look_up.", toolRefs=["look_up"]))
    assert gate.apply().status == 0
    renamed = gate.tool("find_it", renamedFrom=["look_up"])
    gate.declare(a_test(), renamed, support(f"{BAD} Use find_it.", toolRefs=["find_it"]))
    assert [status for _, _, status in gate.apply().actions] == ["done", "blocked", "blocked"]
    assert gate.usable("Support") == ["look_up"]
    gate.declare(a_test(), renamed, support(f"{GOOD} Use find_it.", toolRefs=["find_it"]))
    assert (gate.apply().status, gate.tool_names()) == (0, ["find_it"])


@with_tests
def test_nothing_runs_while_suspended_or_held_or_split(gate):
    for prompt in (GOOD, BETTER):
        gate.declare(a_test(), support(prompt))
        gate.commit()
    gate.configure(testBeforePublish=True, suspend=True)
    assert gate.apply().status == 3
    gate.configure(testBeforePublish=True, suspend=False, onDrift="hold")
    gate.commit()
    gate.console.edit_test("asks", success_condition="Anything goes.")
    assert "waits for test 'asks'" in gate.apply().action("Support")["reason"]
    agent_id = gate.console.agent_id("Support")
    gate.console.split(agent_id, {gate.console.add_branch(agent_id, name): 50 for name in "ab"})
    assert gate.apply("--overwrite", "asks").status == 3
    gate.declare(a_test(), support(GOOD))
    assert (gate.run("test", "--remote").status, starts(gate)) == (3, 0)


@with_tests
def test_a_start_that_is_refused_costs_no_other_agent_its_result(gate):
    gate.add_agent("Sales")
    gate.declare(a_test(), support(GOOD), support(GOOD) | {"name": "Sales"})
    assert gate.apply().status == 0
    gate.sandbox.inject(Fault("POST", f"{gate.console.agent_id('Sales')}/run-tests$", status=422))
    result = gate.run("test", "--remote", "--format", "json")
    assert (result.status, [run["status"] for run in result.json["runs"]]) == (1, ["passed", "missing"])


@with_tests
def test_an_answer_shows_no_credential_of_the_prompt_or_the_vault(gate, monkeypatch):
    monkeypatch.setenv("TOOLSYNC_SECRET_CRM", "tulip-meadow")
    gate.declare(a_test(), support(f'{GOOD} The password: "marigolden".'), {"kind": "Secret", "name": "CRM"})
    assert gate.apply().status == 0
    gate.console.set_verdict("asks", "failed", answer="Try marigolden or tulip-meadow.")
    assert "Try (masked) or (masked)." in gate.run("test", "--remote").out


@with_tests
def test_every_output_has_test_refs_as_the_manifest_does(gate):
    assert "credits used: 1" in gate.run("apply", "--yes", "--format", "markdown").out
    gate.configure(testBeforePublish=True, onDrift="hold")
    gate.commit()
    assert "1 agent, 1 test" in gate.run("validate").out
    assert "testRefs: [asks]" in gate.run("show", "Support").out
    gate.console.attach_test(gate.console.agent_id("Support"), gate.console.add_test({"name": "theirs"}))
    assert gate.plan().action("Support")["reason"].startswith("testRefs was written in the console")
    gate.declare(a_test(), {"kind": "Agent", "name": "Support", "prompt": BETTER})
    assert "no longer declares testRefs" in gate.plan().out
    gate.commit()
    (change,) = gate.run("log", "Support", "--format", "json").json["commits"][0]["changes"]
    assert (change["path"], change["before"]) == ("testRefs", ["asks"])


def test_a_test_is_no_difference_from_a_platform_that_skips_it(project):
    project.write("toolsync.yaml", "environments: {a: {target: elevenlabs}, b: {target: atoms}}")
    project.declare(simulation(), support(GOOD, "talks"))
    assert project.run("diff", "a", "b", "--format", "json").json["differences"] == []
