"""A platform that fails, stalls, throttles, or loses its answers."""

import pytest

from controller.http.pacing import Clock
from controller.sandbox.faults import Fault
from tests.support.world import KEY, agent, api_tool, client_tool, secret

WRITES = [
    ("POST", "^/secret$"),
    ("POST", "^/tool$"),
    ("PATCH", "^/tool/"),
    ("PUT", "/draft$"),
    ("POST", "/publish$"),
    ("DELETE", "^/tool/"),
]
MISHAPS = {
    "lands, then 502": {"status": 502, "lands": True},
    "lands, then silence": {"drop": True, "lands": True},
    "lands, then a proxy's page": {"status": 200, "lands": True, "body": b"<html>"},
    "lost on the way": {"drop": True},
    "write lock": {"status": 423, "times": 2},
    "rate limit": {"status": 429, "times": 2},
}


@pytest.mark.parametrize("mishap", MISHAPS)
@pytest.mark.parametrize("write", WRITES, ids=" ".join)
def test_a_mishap_at_each_write_is_settled_within_the_run(world, monkeypatch, write, mishap):
    support = world.stage_every_kind_of_write(monkeypatch)
    world.platform.scan_seconds = 1
    world.sandbox.inject(Fault(*write, **MISHAPS[mishap]))
    result = world.apply()
    assert result.status == 0, result.text
    assert (world.tool_names(), world.attached(support)) == (["changed", "new"], ["new"])
    assert (world.definition("changed")["timeout"], len(world.console.revisions(support))) == (2000, 2)
    if MISHAPS[mishap].get("lands"):
        assert len(world.writes()) == len(WRITES)


@pytest.mark.parametrize("write", [each for each in WRITES if each[0] != "PUT"], ids=" ".join)
def test_a_stop_while_a_lost_answer_is_settled_does_not_deny_the_write(world, monkeypatch, write):
    world.stage_every_kind_of_write(monkeypatch)
    world.configure(prune=True, rateLimit=100_000)
    clock = Clock()
    monkeypatch.setattr(Clock, "__init__", lambda self: setattr(self, "stop", clock.stop))
    world.sandbox.inject(Fault(*write, drop=True))
    world.on_request(write[0], write[1].strip("^$").removesuffix("/tool/"), clock.stop.set)
    result = world.apply()
    assert (result.status, "may have landed" in result.out) == (1, True)


@pytest.mark.wire
def test_a_lost_create_is_adopted_from_a_list_that_lags(world):
    world.read_as(tool_list="lagging")
    world.declare(client_tool("a"))
    world.sandbox.inject(Fault("POST", "^/tool$", status=502, lands=True))
    assert (world.apply().status, world.tool_names()) == (0, ["a"])


@pytest.mark.parametrize(
    "answer",
    [
        {"status": 500},
        {"status": 403},
        {"status": 302, "headers": {"location": "/elsewhere"}},
        {"status": 200, "body": {"status": False, "errors": ["no"]}},
        {"status": 200, "body": {"status": True}},
        {"status": 200, "body": {"status": True, "data": [{"toolId": "tool_x"}]}},
        {"status": 200, "body": {"status": True, "data": [], "total": 3}},
        {"status": 200, "body": b"<html>"},
        {"drop": True},
    ],
    ids=str,
)
@pytest.mark.wire
def test_a_failed_read_is_never_an_empty_list(world, answer):
    world.declare(client_tool("a"))
    world.sandbox.inject(Fault("GET", "^/tool$", times=None, **answer))
    result = world.apply()
    assert (result.status, result.out, set(world.requests())) == (1, "", {"GET /tool"})


def test_a_read_outlasts_a_short_outage(world):
    world.declare(client_tool("a"))
    world.sandbox.inject(Fault("GET", status=503, times=3))
    assert world.apply().status == 0


def test_a_refused_key_ends_the_run_at_once(world):
    world.platform.api_key = "another"
    world.declare(client_tool("a"))
    result = world.apply()
    assert (result.status, world.requests()) == (1, ["GET /tool"])
    assert "SMALLEST_API_KEY" in result.err


def test_a_lasting_failure_skips_the_other_tools(world):
    world.declare(*(client_tool(f"tool_{number}") for number in range(100)))
    world.sandbox.inject(Fault("POST", status=401, times=None))
    result = world.apply()
    assert result.status == 1
    assert [status for *_, status in result.actions].count("skipped") > 50


def test_an_error_carries_the_vendors_message_and_request_id(world):
    world.declare(client_tool("a"), client_tool("b"))
    body = {"status": False, "errors": ["Tool quota reached"]}
    world.sandbox.inject(Fault("POST", status=400, body=body, headers={"x-request-id": "req-7"}))
    result = world.apply()
    reasons = [action["reason"] for action in result.json["actions"] if action["status"] == "failed"]
    assert (result.status, reasons) == (1, ["POST /tool answered 400: Tool quota reached (x-request-id req-7)"])
    assert len(world.tool_names()) == 1


@pytest.mark.parametrize("headers", [{"retry-after": "60"}, {}])
def test_a_429_pauses_for_as_long_as_it_asks(world, headers):
    world.declare(client_tool("a"))
    world.sandbox.inject(Fault("GET", status=429, headers=headers, body={"error": "slow down", "retry_after": 60}))
    assert world.apply().status == 0
    first, second = world.sandbox.log[:2]
    assert second.at - first.at >= 60


@pytest.mark.wire
def test_a_trickling_answer_stops_at_the_deadline(world, monkeypatch):
    monkeypatch.setenv("TOOLSYNC_HTTP_TIMEOUT", "0.2")
    world.console.add_tool(api_tool("a"))
    world.sandbox.inject(Fault("GET", trickle=True, times=None))
    assert "no answer within 0.2 s" in world.plan().err


@pytest.mark.parametrize("level", ["weakTools", "strongTools"])
def test_an_echo_of_the_tools_that_authenticate_a_caller_leaks_nothing(world, level):
    inline = api_tool("verify", headers={"X-Tenant": "MARK-inline"})
    world.console.add_agent(
        "Support", workflow_type="multi_agents", playbooks={"auth": {level: [inline]}, "playbooks": []}
    )
    world.declare(client_tool("b"), agent("Support", "b"))

    def echo(request, response):
        if request.method == "PUT":
            response.body = {"status": False, "errors": ["cannot use MARK-inline"]}

    world.sandbox.inject(Fault("PUT", status=400, times=None))
    world.sandbox.after = echo
    shown = world.run("apply", "--yes").text
    assert "cannot use (masked)" in shown
    assert "MARK" not in shown


def test_an_echoed_request_leaks_nothing(world, monkeypatch):
    monkeypatch.setenv("TOOLSYNC_SECRET_S", 'vault"MARK1')
    inline = api_tool("inline", headers={"X-Tenant": "MARK2-inline"})
    world.console.add_agent("Support", inline_tools=[inline])
    world.console.add_tool(client_tool("b"))
    tool = api_tool("a", headers={"X-Tenant": "MARK3-header"}, requestBody={"password": 'body"MARK4'})
    world.declare(tool, client_tool("b"), secret("S"), agent("Support", "b"))

    def echo(request, response):
        if request.method != "GET":
            response.body = {"status": False, "errors": [f"{request.headers['authorization']} {request.body!r}"]}

    world.sandbox.inject(Fault("POST", status=400, times=None))
    world.sandbox.inject(Fault("PUT", status=400, times=None))
    world.sandbox.after = echo
    result = world.apply()
    assert [status for *_, status in result.actions] == ["failed"] * 3
    assert "MARK" not in result.text
    assert KEY not in result.text
