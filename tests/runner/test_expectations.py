import re
from pathlib import Path

import pytest

from tests.support.world import api_tool, client_config, client_tool, code_tool, secret, webhook_config

TOKEN, OTHER = "tok_9f8e7d6c5b4a39281706", "tok_00112233445566778899"
RATES = "https://rates.invalid/latest"
CALL = api_tool(
    "call",
    method="POST",
    url="https://api.example.com/orders/{{id}}",
    llmParameters=[{"name": "id", "type": "text", "description": "D.", "required": True}],
    queryParams=[{"key": "page", "value": "2"}, {"key": "q", "value": "{{id}}"}],
    headers={"X-Api-Key": TOKEN},
    auth={"type": "bearer", "token": "KEY"},
    requestBody='{"order": {"id": "{{id}}", "rush": true}, "password": "' + TOKEN + '", "rows": [{"a": 1, "b": 2}]}',
)


def run(project, tool, *cases):
    project.declare(secret("KEY"), {**tool, "tests": [{"name": f"c{n}", **case} for n, case in enumerate(cases)]})
    result = project.run("test", "--format", "json")
    assert result.out, result.err
    return result


def subjects(result):
    return [[each["subject"] for each in case["differences"]] for case in result.json["cases"]]


def test_a_request_is_compared_on_real_values_and_shown_masked(project):
    parts = [
        (
            {
                "method": "post",
                "url": "https://api.example.com/orders/A%201",
                "query": {"page": 2, "q": "A 1", "x": None},
            },
            [],
        ),
        ({"url": "https://api.example.com/orders/A%201?q=A+1&page=2"}, []),
        ({"headers": {"x-api-KEY": TOKEN, "authorization": "Bearer (masked)"}}, []),
        ({"body": {"order": {"rush": True}, "password": TOKEN, "rows": [{"a": 1}]}}, []),
        ({"method": "GET", "url": "https://api.example.com/orders/A%201?page=2"}, ["request.method", "request.url"]),
        ({"query": {"page": None, "token": OTHER}}, ["request.query.page", "request.query.token"]),
        ({"headers": {"X-Api-Key": OTHER}}, ["request.headers.x-api-key"]),
        ({"headers": {"X-Api-Key": "(masked)"}}, ["request.headers.x-api-key"]),
        ({"body": {"order": {"rush": 1}, "password": OTHER}}, ["request.body.order.rush", "request.body.password"]),
        ({"body": {}}, ["request.body"]),
        ({"body": f'{{"password": "{OTHER}"}}'}, ["request.body"]),
    ]
    result = run(project, CALL, *({"input": {"id": "A 1"}, "expectRequest": part} for part, _ in parts))
    assert subjects(result) == [differing for _, differing in parts]
    assert "tok_" not in result.text + project.run("test").text


def test_a_form_in_the_vendors_own_shape(project):
    body = {"type": "object", "properties": {"size": {"type": "number", "description": "D."}}}
    api = {"method": "POST", "content_type": "application/x-www-form-urlencoded", "request_body_schema": body}
    project.configure(target="elevenlabs")
    cases = [{"input": {"size": 2}, "expectRequest": {"body": each}} for each in ({"size": 2}, "size=2", {"size": 3})]
    assert subjects(run(project, webhook_config("hook", api), *cases)) == [[], [], ["request.body.size"]]


def test_an_error_must_come_and_hold_the_text(project):
    tool = code_tool("t", code="return 1 / n", parameters=[{"name": "n", "type": "number", "description": "D."}])
    cases = [(0, "ZeroDivision"), ("x", "does not fit"), (0, "KeyError"), (1, "ZeroDivision")]
    result = run(project, tool, *({"input": {"n": n}, "expectError": text} for n, text in cases))
    assert [case["passed"] for case in result.json["cases"]] == [True, True, False, False]
    assert subjects(result) == [[], [], ["error"], ["error"]]
    assert project.run("test", "t", "--case", "c0", "--input", '{"n": 1}').status == 0


def test_a_time_out_can_be_expected(project):
    assert run(project, code_tool("t", code="while True: pass", timeout=1000), {"expectError": "timed out"}).status == 0


CLIENTS = {
    "fetch": (
        "javascript",
        "try { const r = await require('node-fetch')(env.URL, {method: 'POST'});"
        " return [r.status, r.headers.get('X-Left'), await r.json()] } catch { return 0 }",
    ),
    "urllib": (
        "python",
        "import json, urllib.request as u\ntry: r = u.urlopen(env.URL, b'')\n"
        "except u.HTTPError as e: r = e\nexcept BaseException: return 0\n"
        "return [r.status, r.headers['X-Left'], json.load(r)]",
    ),
    "requests": (
        "python",
        "import requests\ntry: r = requests.post(env.URL)\nexcept BaseException: return 0\n"
        "return [r.status_code, r.headers['X-Left'], r.json()]",
    ),
}


@pytest.mark.parametrize("client", CLIENTS)
def test_canned_answers_stand_in_for_the_network(project, code_tool, echo, client):
    http = {
        f"{RATES}?a=1&b=x y": [{"method": "PUT"}, {"method": "post", "status": 303, "headers": {"Location": "/next"}}],
        "https://rates.invalid/next": {"method": "GET", "status": 429, "headers": {"x-left": "0"}, "body": {"é": 1}},
    }
    answered = {"env": {"URL": f"{RATES}?b=x+y&a=1"}, "http": http, "expect": [429, "0", {"é": 1}]}
    stray = {"env": {"URL": f"{echo.url}/?token={TOKEN}"}, "http": http, "expectError": "no answer"}
    first, second = run(project, code_tool(*CLIENTS[client]), answered, stray).json["cases"]
    assert first["passed"], first
    assert not second["passed"]
    assert f"called POST {echo.url}/?token=(masked)" in second["error"]
    assert echo.seen == []


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "import http.client\nhttp.client.HTTPConnection('127.0.0.1', int(env.PORT)).request('POST', '/')"),
        (
            "javascript",
            "await new Promise((r) => require('http')"
            ".request({host: '127.0.0.1', port: env.PORT, method: 'POST'}, r).end())",
        ),
    ],
)
def test_another_library_cannot_connect(project, code_tool, echo, language, code):
    result = run(project, code_tool(language, code), {"env": {"PORT": str(echo.server_port)}, "http": {}})
    assert "tried to connect to 127.0.0.1" in result.json["cases"][0]["error"]
    assert echo.seen == []


@pytest.mark.parametrize(
    ("tool", "case", "cause"),
    [
        (api_tool("t"), {"http": {}}, "only to a code tool"),
        (code_tool("t"), {"expectRequest": {"method": "GET"}}, "'expectRequest' applies only"),
        (client_tool("t"), {"expectRequest": {"method": "GET"}}, "'expectRequest' applies only"),
        (client_config("t"), {"expectRequest": {"method": "GET"}}, "'expectRequest' applies only"),
        (api_tool("t"), {"expectRequest": {"headers": {}}}, "expects nothing"),
        (api_tool("t"), {"expectRequest": {"header": {"a": "b"}}}, "did you mean 'headers'"),
        (code_tool("t"), {"expect": 1, "expectError": "x"}, "keep 'expect' or 'expectError'"),
        (code_tool("t"), {"http": {"/latest": {}}}, "whole URL"),
        (code_tool("t"), {"http": {RATES: [{}, {"method": "GET"}]}}, "never be given"),
        (code_tool("t"), {"http": {RATES: {"EUR": 1}}}, "unknown key 'EUR'"),
    ],
)
def test_validate_refuses_a_check_that_cannot_work(project, tool, case, cause):
    project.configure(target="elevenlabs")
    project.declare({**tool, "tests": [{"name": "c", **case}]})
    result = project.run("validate")
    assert result.status == 1
    assert cause in result.text


def test_the_documented_cases_pass(project, program):
    program("node")
    docs = Path(__file__).parents[2] / "docs"
    page = (docs / "guides/testing.md").read_text() + (docs / "reference/test-cases.md").read_text()
    project.write("tools.d/all.yaml", "---\n".join(re.findall(r"^```yaml\n(.*?)^```", page, re.M | re.S)))
    assert "3 cases passed" in project.run("test").text
