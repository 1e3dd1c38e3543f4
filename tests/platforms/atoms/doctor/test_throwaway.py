import signal
from dataclasses import replace

import pytest

from controller.sandbox.faults import Fault


@pytest.mark.parametrize("fault", [Fault(status=401), Fault(drop=True, lands=True), Fault(status=502)])
def test_it_is_gone_after_a_fault_at_each_request(world, doctor, fault):
    world.read_as(tool_list="lagging" if fault.lands else "whole")
    doctor("--write")
    requests = [request for request in world.requests() if " /tool" in request]
    for position in range(requests.index("POST /tool"), len(requests)):
        world.sandbox.clear_faults()
        world.sandbox.inject(replace(fault, path="^/tool", skip=position))
        assert doctor("--write").json["leftoverTool"] is None
        assert world.tool_names() == [], requests[position]


def test_it_is_harmless_and_the_only_thing_written(world, doctor, busy_agent):
    doctor("--write")
    sent = [each.body["definition"] for each in world.sandbox.log if each.body and each.path.startswith("/tool")]
    assert {(each["enabled"], each["url"]) for each in sent} == {(False, "https://toolsync-doctor.invalid/")}
    assert all("MARKED" not in request for request in world.writes())


@pytest.mark.parametrize(
    ("number", "method"), [(signal.SIGINT, "POST"), (signal.SIGTERM, "PATCH"), (signal.SIGINT, "DELETE")]
)
def test_it_is_gone_after_a_signal(world, doctor, monkeypatch, number, method):
    # The handler is called directly, so that the signal falls on exactly this request.
    handlers = {}
    monkeypatch.setattr(signal, "signal", handlers.__setitem__)
    world.on_request(method, "", lambda: handlers[number](number, None))
    world.sandbox.inject(Fault(method="DELETE", status=502))
    result = doctor("--write")
    assert (result.status, result.json["interrupted"], world.tool_names()) == (1, True, [])


@pytest.mark.parametrize("status", [500, 200])
def test_it_is_named_if_it_stays(world, doctor, status):
    world.sandbox.inject(Fault(method="DELETE", status=status, body={"status": True}, times=None))
    result = doctor("--write")
    (name,) = world.tool_names()
    assert (result.status, result.json["leftoverTool"]) == (1, name)
    assert name in result.err


def test_a_suspended_environment_refuses_it(world):
    world.configure(suspend=True)
    assert (world.run("doctor", "--write").status, world.requests()) == (3, [])
    assert world.run("doctor").status == 0


def test_it_is_not_made_in_another_organization(world, doctor):
    world.configure(organizationId="another")
    result = doctor("--write")
    assert (result.status, result.checks["organization"], world.writes()) == (1, "failed", [])


def active_agents(world):
    return [agent.name for agent in world.platform.agents.values() if not agent.archived]


@pytest.mark.parametrize("fault", [Fault(status=401), Fault(drop=True, lands=True)])
def test_the_agent_is_archived_after_a_fault_at_each_write(world, doctor, fault):
    assert doctor("--write").checks["prompt write"] == "ok"
    for method, path in [("POST", "^/agent$"), ("PUT", "/draft$"), ("POST", "/publish$"), ("DELETE", "/archive$")]:
        world.sandbox.inject(replace(fault, method=method, path=path))
        result = doctor("--write")
        assert active_agents(world) == [], path
        assert result.json["leftoverAgent"] is None


@pytest.mark.parametrize(("method", "path"), [("POST", "/agent"), ("PUT", "/draft"), ("DELETE", "/archive")])
def test_the_agent_is_archived_after_a_signal(world, doctor, monkeypatch, method, path):
    handlers = {}
    monkeypatch.setattr(signal, "signal", handlers.__setitem__)
    world.on_request(method, path, lambda: handlers[signal.SIGINT](signal.SIGINT, None))
    assert doctor("--write").json["interrupted"]
    assert active_agents(world) == []


def test_the_agent_is_named_if_it_stays(world, doctor):
    world.sandbox.inject(Fault(path="/archive$", status=409, times=None))
    result = doctor("--write")
    assert result.status == 1
    assert active_agents(world) == [result.json["leftoverAgent"]]


def test_an_answer_that_names_a_users_agent_leads_to_no_write_on_it(world, doctor, busy_agent):
    answer = {"status": True, "data": busy_agent}
    world.sandbox.inject(Fault(method="POST", path="^/agent$", status=201, body=answer, lands=True))
    doctor("--write")
    assert not [request for request in world.writes() if busy_agent in request]
    assert active_agents(world) == ["MARKED agent"]


@pytest.mark.parametrize("status", [400, 403])
def test_an_account_that_allows_no_new_agent_is_healthy(world, doctor, status):
    world.sandbox.inject(Fault(method="POST", path="^/agent$", status=status))
    result = doctor("--write")
    assert result.status == 0
    assert result.checks["prompt write"] == "skipped"


@pytest.mark.parametrize(("failure", "status"), [(None, "ok"), ("unsafe", "warning")])
def test_the_prompt_write_waits_for_its_scan(world, doctor, failure, status):
    world.platform.scan_seconds, world.platform.scan_failure = 5, failure
    assert doctor("--write").checks["prompt write"] == status
