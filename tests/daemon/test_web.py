import base64
import hashlib
import hmac
import socket
import time
import tracemalloc
from contextlib import ExitStack

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from controller.daemon import web
from controller.sandbox.faults import Fault
from tests.support.world import agent, api_tool

BODY = b'{"ref": "refs/heads/main"}'
SIGNATURE = "sha256=" + hmac.new(b"shh", BODY, hashlib.sha256).hexdigest()
SIGNING_KEY = bytes(range(224, 256))
TOKEN = "whsec_" + base64.b64encode(SIGNING_KEY).decode()
OTHER = "v1," + base64.b64encode(bytes(32)).decode()


@pytest.fixture
def http():
    with httpx.Client(trust_env=False, verify=False) as client:
        yield client


@pytest.mark.parametrize(
    ("secret", "headers", "body", "status"),
    [
        ("shh", {"X-Hub-Signature-256": SIGNATURE}, BODY, 202),
        ("shh", {"X-Gitlab-Token": "shh"}, BODY, 202),
        ("shh", {}, BODY, 401),
        ("shh", {"X-Hub-Signature-256": SIGNATURE}, BODY + b" ", 401),
        ("shh", {"X-Gitlab-Token": "shé".encode()}, BODY, 401),
        ("", {"X-Gitlab-Token": ""}, BODY, 403),
    ],
)
def test_the_webhook(start, http, secret, headers, body, status):
    daemon = start()
    answer = http.post(f"{daemon.listen(secret)}/webhook", headers=headers, content=body)
    assert (answer.status_code, daemon.hurried) == (status, int(status == 202))


@pytest.mark.parametrize(
    ("secret", "age", "lines", "body", "status"),
    [
        (TOKEN, 0, ["{}"], BODY, 202),
        (TOKEN.rstrip("="), 200, [f"v1a,x junk {OTHER} {{}}"], BODY, 202),
        (TOKEN, -200, [OTHER, "{}"], BODY, 202),
        (TOKEN, 0, ["{}"], BODY + b" ", 401),
        (TOKEN, 400, ["{}"], BODY, 401),
        (TOKEN, -400, ["{}"], BODY, 401),
        (TOKEN, -(10**400), ["{}"], BODY, 401),
        ("whsec_é", 0, ["{}"], BODY, 401),
    ],
    ids=["plain", "several", "two lines", "altered", "old", "early", "absurd time", "no signing token"],
)
def test_gitlabs_signed_webhook(start, http, secret, age, lines, body, status):
    daemon, sent_at = start(), int(time.time()) - age
    signature = base64.b64encode(hmac.digest(SIGNING_KEY, f"id-1.{sent_at}.".encode() + BODY, "sha256")).decode()
    headers = [("webhook-id", "id-1"), ("webhook-timestamp", str(sent_at))]
    headers += [("webhook-signature", line.format(f"v1,{signature}")) for line in lines]
    answer = http.post(f"{daemon.listen(secret)}/webhook", headers=headers, content=body)
    assert (answer.status_code, daemon.hurried) == (status, int(status == 202))


@pytest.mark.parametrize(("extra", "status"), [(b"", 202), (b"x", 413)])
def test_25_mib_are_verified_in_flat_memory(start, http, extra, status):
    chunks = [bytes(2**16)] * 400 + [extra]
    headers = {"X-Hub-Signature-256": "sha256=" + hmac.digest(b"shh", b"".join(chunks), "sha256").hex()}
    url = start().listen("shh")
    http.get(f"{url}/healthz")
    tracemalloc.start()
    try:
        answer = http.post(f"{url}/webhook", headers=headers, content=iter(chunks))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert answer.status_code == status
    assert peak < 4 * 2**20


def begin_upload(url, header, length=2_000_000):
    connection = socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=20)
    connection.sendall(f"POST /webhook HTTP/1.1\r\nHost: x\r\n{header}\r\nContent-Length: {length}\r\n\r\n{{".encode())
    return connection


@pytest.mark.parametrize(
    ("header", "length", "status"),
    [
        ("X-Gitlab-Token: shh", 25 * 2**20 + 1, b"413"),
        ("X-Gitlab-Token: no", 100, b"401"),
        ("Accept: */*", 100, b"401"),
    ],
)
def test_a_hopeless_webhook_is_refused_unread(start, header, length, status):
    daemon = start()
    with begin_upload(daemon.listen("shh"), header, length) as connection:
        assert (connection.recv(12)[-3:], daemon.hurried) == (status, 0)


def test_health_answers_during_150_slow_uploads(start, http, caplog):
    url = start().listen("shh")
    with ExitStack() as stack:
        uploads = [stack.enter_context(begin_upload(url, "X-Gitlab-Token: shh", 2)) for _ in range(150)]
        assert http.get(f"{url}/healthz").status_code == 200
        uploads[0].sendall(b"}")
        assert uploads[0].recv(12)[-3:] == b"202"
    assert http.get(f"{url}/healthz").status_code == 200
    assert [each.message for each in caplog.records if each.name.startswith("uvicorn")] == []


@pytest.mark.parametrize(("limit", "value"), [("MAX_CONNECTIONS", 1), ("IDLE_SECONDS", 0.05)])
def test_a_silent_connection_is_closed(start, monkeypatch, limit, value):
    monkeypatch.setattr(web, limit, value)
    address = ("127.0.0.1", httpx.URL(start().listen()).port)
    with socket.create_connection(address, timeout=20) as silent, socket.create_connection(address):
        assert silent.recv(1) == b""


def test_health_status_and_metrics(world, start, http):
    world.console.add_tool(api_tool("a", headers={"X-Id": "MARK-old"}))
    world.declare(api_tool("a", headers={"X-Id": "MARK-new"}), agent("Missing"))
    commit = world.commit()
    daemon = start()
    url = daemon.listen()
    assert [http.get(url + path).status_code for path in ("/healthz", "/readyz", "/", "/status")] == [
        200,
        503,
        200,
        200,
    ]
    world.sandbox.inject(Fault(status=429))
    daemon.tick()
    assert http.get(f"{url}/readyz").status_code == 200
    status = http.get(f"{url}/status").json()
    assert (status["commit"], status["result"], len(status["plan"]["actions"])) == (commit, "blocked", 2)
    families = text_string_to_metric_families(http.get(f"{url}/metrics").text)
    values = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
    assert values["toolsync_actions_total", "update", "tool", "done"] == 1
    assert values["toolsync_requests_total", "200"] == len(world.requests()) - 1
    for name in ("drifted", "blocked", "rate_limited_total", "pass_duration_seconds_count"):
        assert values[f"toolsync_{name}",] == 1
    assert values["toolsync_last_success_timestamp_seconds",] > 0
    assert "MARK" not in "".join(http.get(url + path).text for path in ("/", "/status", "/metrics"))
