import hashlib
import hmac
import socket

import httpx
import pytest
from playwright.sync_api import sync_playwright
from prometheus_client.parser import text_string_to_metric_families

from controller.sandbox.faults import Fault
from tests.support.world import agent, api_tool, client_tool

BODY = b'{"ref": "refs/heads/main"}'
SIGNATURE = "sha256=" + hmac.new(b"shh", BODY, hashlib.sha256).hexdigest()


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


def test_an_oversized_webhook_is_refused_unread(start):
    daemon = start()
    with socket.create_connection(("127.0.0.1", httpx.URL(daemon.listen("shh")).port)) as connection:
        connection.sendall(
            b"POST /webhook HTTP/1.1\r\nHost: x\r\nX-Gitlab-Token: shh\r\nContent-Length: 2000000\r\n\r\n"
        )
        assert (connection.recv(12)[-3:], daemon.hurried) == (b"413", 0)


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


def test_the_page_with_2000_tools_in_a_browser(world, start, program):
    hostile = "<img/src=x/onerror=document.title='run'>"
    tools = [client_tool(f"tool_{number:04}") for number in range(1999)]
    ids = [world.console.add_tool(tool) for tool in tools]
    world.console.edit_tool(ids[1500], description=f"</pre>{hostile}")
    world.console.add_agent("Support", tool_refs=[ids[7]])
    world.declare(*tools, client_tool(hostile), agent("Support", "tool_0007"))
    commit = world.commit()
    daemon = start(writes=False)
    daemon.tick()
    url = daemon.listen()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-quic"])
        page, requests, complaints = browser.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(url)

        def shown():
            return page.eval_on_selector_all("#tools tbody:not([hidden]) code", "all => all.map(e => e.textContent)")

        assert (len(shown()), shown()[:2]) == (2000, [hostile, "tool_1500"])
        assert page.text_content("#commit") == commit[:12]
        assert f"- description: </pre>{hostile}" in page.locator("#tools pre").nth(1).inner_text()
        page.fill("#filter", "support")
        assert shown() == ["tool_0007"]
        page.fill("#filter", "")
        page.check("#differing")
        assert shown() == [hostile, "tool_1500"]
        assert (page.title(), page.locator("img, form").count()) == ("toolsync · production", 0)
        assert (requests, complaints) == ([f"{url}/"], [])
        browser.close()
