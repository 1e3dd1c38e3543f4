"""An agent is created once, whole, and only where that is asked for."""

import pytest

from controller.sandbox.faults import Fault
from tests.conformance.accounts import where, writes_settings

everywhere = where(writes_settings)


@pytest.fixture(autouse=True)
def declared(account):
    account.configure(createAgents=True)
    support = {"kind": "Agent", "name": "Support", "toolRefs": ["a"], "prompt": "Greet {{first_name}}."}
    account.declare(account.tool("a"), support | {account.target: account.block("Hi.")})


def assert_whole(account):
    assert account.agent_names().count("Support") == 1
    assert (account.prompt("Support"), account.attached("Support")) == ("Greet {{first_name}}.", ["a"])
    assert account.setting("Support")[0] == "Hi."
    assert account.plan().actions == []


@everywhere
def test_an_empty_account_is_filled_only_with_create_agents(account):
    account.configure()
    assert "createAgents" in account.plan().action("Support")["reason"]
    account.configure(createAgents=True)
    assert account.apply().actions == [("create", "a", "done"), ("create", "Support", "done")]
    assert_whole(account)


@everywhere
def test_a_saved_plan_creates_an_agent(account, tmp_path):
    assert account.plan("--out", tmp_path / "plan.json").status == 0
    assert account.apply("--plan", tmp_path / "plan.json").status == 0
    assert_whole(account)


@everywhere
def test_only_an_agent_brings_its_tools(account):
    assert account.apply("--only", "Support").status == 0
    assert_whole(account)


@everywhere
@pytest.mark.parametrize("fault", [{"status": 500}, {"drop": True}])
@pytest.mark.parametrize("applied", [True, False])
def test_a_lost_answer_makes_no_second_agent(account, fault, applied):
    account.sandbox.inject(Fault(*account.agent_create, lands=applied, **fault))
    assert account.apply().status == (0 if applied else 1)
    assert account.apply().status == 0
    assert_whole(account)


@everywhere
@pytest.mark.parametrize("on_drift", ["revert", "hold"])
def test_the_next_run_fills_an_agent_that_was_left_empty(account, on_drift):
    account.configure(createAgents=True, onDrift=on_drift)
    account.commit()
    account.spoil("agent", status=400, times=10)
    assert account.apply().status == 1
    account.sandbox.clear_faults()
    account.clock.skip(60)
    result = account.apply()
    assert result.actions == [("update", "Support", "done")], result.text
    assert_whole(account)


@everywhere
def test_an_agent_that_someone_makes_after_the_plan_is_not_made_again(account, answer_yes_after):
    answer_yes_after(lambda: account.add_agent("Support"))
    assert account.run("apply").status == 3
    assert account.agent_names() == ["Support"]
    assert account.prompt("Support") == "Be kind."


@everywhere
@pytest.mark.parametrize("fate", ["archived", "renamed"])
def test_an_agent_that_may_exist_is_not_created(account, fate):
    if fate == "archived":
        account.add_agent("Support")
        account.archive("Support")
    else:
        account.add_agent("Help desk", prompt="Greet {{first_name}}.")
    assert account.apply().action("Support")["blockedBy"] == ["agent-may-exist"]
    assert account.apply("--accept", "agent-may-exist").actions == [("create", "Support", "done")]


@everywhere
def test_an_agent_whose_tool_is_refused_is_not_created(account):
    account.spoil("create", status=400)
    assert account.apply().status == 1
    assert account.agent_names() == []


@everywhere
def test_an_agent_that_someone_makes_in_place_of_a_lost_create_is_not_written(account, monkeypatch):
    handle, (method, path) = account.sandbox.handle, account.agent_create
    account.sandbox.inject(Fault(method, path, drop=True))

    def meanwhile(request):
        if request.method == method and "Support" in request.body.decode() and not account.agent_names():
            account.add_agent("Support")
        return handle(request)

    monkeypatch.setattr(account.sandbox, "handle", meanwhile)
    assert account.apply().status == 3
    assert account.prompt("Support") == "Be kind."
