"""Who may read the routes that show prompts."""

import base64

import httpx
import pytest
from starlette.exceptions import HTTPException
from starlette.requests import Request

from controller.daemon.access import authorize
from controller.daemon.web import build_app
from tests.support.world import agent, api_tool

TOKEN = "MARK:tökén"
PROXIED = {"X-Forwarded-For": "192.0.2.1"}


def basic(text):
    return "Basic " + base64.b64encode(text.encode()).decode()


def status_of(*, token=TOKEN, listener="127.0.0.1", peer="127.0.0.1", host="127.0.0.1:8080", headers=()):
    given = {"Host": host, **dict(headers)}
    raw = [(name.lower().encode(), value.encode()) for name, value in given.items() if value is not None]
    try:
        authorize(Request({"type": "http", "client": peer and (peer, 50000), "headers": raw}), token, listener=listener)
    except HTTPException as refusal:
        return refusal.status_code
    return 200


@pytest.mark.parametrize(
    "case",
    [
        {},
        {"host": "LocalHost"},
        {"listener": "::1", "peer": "::1", "host": "[::1]:8080"},
        {"listener": "127.0.0.2", "host": "127.0.0.2:80"},
        {"headers": {"Accept-Encoding": "gzip", "Sec-Fetch-Site": "none", "Authorization": "Bearer stale"}},
    ],
)
def test_a_direct_local_request_needs_no_token(case):
    assert (status_of(**case), status_of(**case, token="")) == (200, 200)


@pytest.mark.parametrize(
    "case",
    [
        *({"listener": each} for each in ["0.0.0.0", "::", "192.0.2.1"]),
        *({"peer": each} for each in ["192.0.2.1", None]),
        *({"host": each} for each in ["example.com", "127.0.0.1.example.com", "localhost.example.com:8080", "0.0.0.0"]),
        *({"host": each} for each in ["localhost:80@example.com", "example.com@localhost", "[::1", "", None]),
        *(
            {"headers": {each: ""}}
            for each in ["Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"]
        ),
        *({"headers": {each: "127.0.0.1"}} for each in ["Via", "X-Real-IP", "CF-Connecting-IP", "True-Client-IP"]),
    ],
    ids=str,
)
def test_any_other_request_needs_it(case):
    with_token = case | {"headers": case.get("headers", {}) | {"Authorization": f"Bearer {TOKEN}"}}
    assert (status_of(**case), status_of(**with_token), status_of(**with_token, token="")) == (401, 200, 403)


@pytest.mark.parametrize(
    ("authorization", "status"),
    [
        (f"bearer  {TOKEN}", 200),
        (basic(f"anyone:{TOKEN}"), 200),
        (basic(f":{TOKEN}"), 200),
        (basic(TOKEN), 401),
        (f"Bearer {TOKEN[:-1]}", 401),
        (f"Bearer {TOKEN}x", 401),
        (f"Token {TOKEN}", 401),
        (TOKEN, 401),
        ("Bearer", 401),
        ("Basic é=a", 401),
    ],
)
def test_the_token_is_a_bearer_token_or_a_password(authorization, status):
    assert status_of(headers=PROXIED | {"Authorization": authorization}) == status


@pytest.mark.parametrize("authorization", ["Bearer ", basic(":"), ""])
def test_an_empty_token_matches_nothing(authorization):
    assert status_of(token="", headers=PROXIED | {"Authorization": authorization}) == 403


@pytest.mark.parametrize(("token", "refusal"), [(TOKEN, 401), ("", 403)])
def test_only_probes_and_metrics_stay_open_and_they_show_no_content(world, start, token, refusal):
    world.console.add_agent("MARK agent")
    world.declare(api_tool("MARK_tool"), agent("MARK agent", "MARK_tool", prompt="MARK prompt"), agent("MARK missing"))
    daemon = start()
    assert daemon.tick() == "blocked"
    url = daemon.listen(token=token)
    routes = build_app(daemon.board, daemon.metrics, webhook_secret="", hurry=lambda: None).routes
    with httpx.Client(trust_env=False, verify=False, base_url=url) as http:
        answers = {route.path: http.get(route.path, headers=PROXIED) for route in routes if "GET" in route.methods}
        assert {path for path, each in answers.items() if each.is_success} == {"/healthz", "/readyz", "/metrics"}
        assert "MARK" not in "".join(f"{each.headers.raw} {each.text}" for each in answers.values())
        for path in ["/", "/status"]:
            assert (answers[path].status_code, "TOOLSYNC_STATUS_TOKEN" in answers[path].text) == (refusal, True)
            assert answers[path].headers.get("WWW-Authenticate", "").startswith("Basic ") == bool(token)
            shown = http.get(path, headers=PROXIED, auth=("", token)) if token else http.get(path)
            assert ("MARK agent" in shown.text, "MARK:" in shown.text) == (True, False)
