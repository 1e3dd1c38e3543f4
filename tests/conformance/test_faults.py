"""The platform fails, throttles, lies or loses its answers, or the process dies. No run succeeds falsely."""

import signal
import threading

import pytest

from tests.conformance.accounts import for_each
from tests.support.forking import exit_status, fork
from tests.support.world import KEY

each_write = for_each("write", lambda kind: kind.write_routes())
MISHAPS = {
    "lands, then 502": {"status": 502, "lands": True},
    "lands, then silence": {"drop": True, "lands": True},
    "lands, then a proxy's page": {"status": 200, "lands": True, "body": b"<html>"},
    "lost on the way": {"drop": True},
    "write lock": {"status": 423, "times": 2},
    "rate limit": {"status": 429, "times": 2},
}
FAILED_READS = {
    "401": {"status": 401},
    "403": {"status": 403},
    "500": {"status": 500},
    "redirect": {"status": 302, "headers": {"location": "/elsewhere"}},
    "empty object": {"status": 200, "body": {}},
    "a proxy's page": {"status": 200, "body": b"<html>"},
    "silence": {"drop": True},
}


@pytest.mark.wire
@pytest.mark.parametrize("answer", FAILED_READS)
def test_a_failed_read_is_never_an_empty_list(account, answer):
    account.declare(account.tool("a"))
    account.spoil("read", times=None, **FAILED_READS[answer])
    result = account.apply()
    assert result.status == 1
    assert result.out == ""
    assert account.writes() == []


def test_a_tool_is_not_deleted_while_the_agents_cannot_be_read(account, every_write):
    account.spoil("read agents", status=500, times=None)
    assert account.apply().status == 1
    assert account.writes() == []


def test_a_read_outlasts_a_short_outage(account):
    account.declare(account.tool("a"))
    account.spoil("read", status=503, times=3)
    assert account.apply().status == 0


def test_a_refused_key_ends_the_run_at_once_and_is_named(account):
    account.platform.api_key = "another"
    account.declare(account.tool("a"))
    result = account.apply()
    assert result.status == 1
    assert len(account.requests()) == 1
    assert "_API_KEY" in result.err


@pytest.mark.wire
def test_a_429_pauses_for_as_long_as_it_asks(account):
    account.declare(account.tool("a"))
    account.spoil("read", status=429, headers={"retry-after": "60"})
    assert account.apply().status == 0
    first, second = account.sandbox.log[:2]
    assert second.at - first.at >= 60


@pytest.mark.parametrize("status", [401, 503])
def test_a_lasting_failure_is_not_tried_for_every_tool(account, status):
    account.declare(*(account.tool(f"tool_{number}") for number in range(100)))
    account.spoil("create", status=status, times=None)
    assert account.apply().status == 1
    assert len({str(each.body) for each in account.sandbox.log if account.is_write(each)}) < 50


@pytest.mark.parametrize(
    "mishap", [pytest.param(name, marks=[pytest.mark.wire] if "drop" in MISHAPS[name] else []) for name in MISHAPS]
)
@each_write
def test_a_mishap_at_a_write_is_settled_within_the_run(account, every_write, write, mishap):
    account.spoil(write, **MISHAPS[mishap])
    result = account.apply()
    assert result.status == 0, result.text
    every_write()


@each_write
def test_a_write_that_is_answered_200_and_does_nothing_has_failed(account, every_write, write):
    account.spoil(write, status=200, body={}, times=None)
    result = account.apply()
    assert result.status == 1
    assert "failed" in [status for *_, status in result.actions]


@pytest.mark.parametrize("body", [{}, {"status": True, "success": True}], ids=["empty", "success"])
def test_a_delete_that_leaves_the_tool_has_failed(account, every_write, body):
    account.spoil("delete", status=200, body=body, times=None)
    result = account.apply()
    assert result.action("old")["status"] == "failed"
    assert result.status == 1


@pytest.mark.parametrize("write", ["create", "update"])
def test_a_tool_that_the_platform_stores_otherwise_has_failed_and_the_field_is_named(account, write):
    if write == "update":
        account.add("a", "Before.")
    account.declare(account.tool("a"))

    def store_otherwise(request, response):
        if account.is_route(write, request):
            account.edit("a", "Cut.")
            response.body = response.content.replace(b"Does a.", b"Cut.")

    account.sandbox.after = store_otherwise
    result = account.apply()
    assert result.status == 1
    assert "description" in result.action("a")["reason"]


@pytest.mark.wire
def test_a_refused_write_carries_the_vendors_message_and_request_id(account):
    account.declare(account.tool("a"))
    account.spoil("create", status=400, body=account.error_body("Quota reached"), headers={"x-request-id": "req-7"})
    result = account.apply()
    assert result.status == 1
    assert "Quota reached" in result.action("a")["reason"]
    assert "req-7" in result.action("a")["reason"]


@pytest.mark.parametrize("form", ["text", "json", "markdown"])
def test_no_credential_is_shown_even_if_the_platform_echoes_it(account, form):
    def echo(request, response):
        if account.is_write(request):
            response.body = account.error_body(f"echo {request.headers} {request.body.decode()} {request.json!r}")

    account.configure(prune=True)
    account.declare(*(account.tool_with_credential(name, "zq7MARKold81x") for name in ("changed", "deleted")))
    account.apply()
    account.declare(*(account.tool_with_credential(name, "zq7MARKnew42y") for name in ("changed", "created")))
    for write in ("create", "update", "delete"):
        account.spoil(write, status=422, times=None)
    account.sandbox.after = echo
    shown = account.run("apply", "--yes", "--format", form).text
    assert "echo" in shown
    assert "MARK" not in shown
    assert KEY not in shown


@each_write
def test_the_run_after_a_kill_converges(account, every_write, write):
    spawned = threading.Event()
    account.after(write, lambda: spawned.wait() and process.kill())
    process = fork(account.root, "apply", "--yes")
    spawned.set()
    assert exit_status(process) == -signal.SIGKILL
    result = account.apply()
    assert result.status == 0, result.text
    every_write()


LONG_PAUSES = {
    "an hour": {"status": 429, "headers": {"retry-after": "3600"}},
    "a far date": {"status": 429, "headers": {"retry-after": "Fri, 31 Dec 9999 23:59:59 GMT"}},
    "1e400": {"status": 429, "headers": {"retry-after": "1e400"}},
    "nan": {"status": 429, "headers": {"retry-after": "nan"}},
    "400 digits in the body": {"status": 429, "headers": {}, "body": {"retry_after": 10**400}},
    "an outage": {"status": 503, "headers": {"retry-after": "3600"}},
}


@pytest.mark.parametrize("answer", LONG_PAUSES)
def test_a_long_pause_ends_the_run_at_once_and_says_when_to_try_again(account, answer):
    account.declare(account.tool("a"))
    account.spoil("read", **LONG_PAUSES[answer])
    result = account.apply()
    assert result.status == 1
    assert "try again after 20" in result.err
    assert len(account.requests()) == 1


@pytest.mark.parametrize("answer", ["an hour", "an outage"])
@each_write
def test_a_long_pause_at_a_write_ends_the_run(account, every_write, write, answer):
    account.spoil(write, **LONG_PAUSES[answer])
    began = account.clock.now()
    result = account.apply()
    assert result.status == 1
    assert "try again after 20" in result.out
    assert account.clock.now() - began < 300


@pytest.mark.wire
def test_a_pause_until_a_date_is_measured_on_the_platforms_clock(account):
    account.declare(account.tool("a"))
    dates = {"date": "Fri, 01 Jan 2100 00:00:00 GMT", "retry-after": "Fri, 01 Jan 2100 00:01:00 GMT"}
    account.spoil("read", status=429, headers=dates)
    assert account.apply().status == 0
    first, second = account.sandbox.log[:2]
    assert second.at - first.at >= 60
