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
    sent = [each.body["definition"] for each in world.sandbox.log if each.method in ("POST", "PATCH")]
    assert {(each["enabled"], each["url"]) for each in sent} == {(False, "https://toolsync-doctor.invalid/")}
    assert all(" /tool" in request and "MARKED" not in request for request in world.writes())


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
