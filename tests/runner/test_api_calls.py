import json

import pytest

from tests.support.world import api_tool, secret

ODD = 'a/b &"c"'


def call(**fields):
    kinds = {"text": "text", "size": "number"}
    parameters = [{"name": name, "type": kind, "description": "D."} for name, kind in kinds.items()]
    return api_tool("call", method="POST", llmParameters=parameters, **fields)


def test_each_placeholder_is_encoded_for_its_place(once):
    tool = call(
        url="{{base}}/items/{{text}}?a={{size}}",
        queryParams=[{"key": "q", "value": "is {{text}}"}],
        headers={"X-Note": "{{text}}"},
        requestBody='{"quoted": "<{{text}}>", "bare": {{text}}, "size": {{size}}, "call": "{{call_id}}"}',
        tests=[{"name": "c", "variables": {"base": "https://example.com/v1"}}],
    )
    record = once(tool, "--case", "c", text=ODD, size=2)
    request, encoded = record["request"], "a%2Fb%20%26%22c%22"
    assert request["url"] == f"https://example.com/v1/items/{encoded}?a=2&q=is%20{encoded}"
    assert request["headers"] == {"X-Note": ODD, "Content-Type": "application/json"}
    assert json.loads(request["body"]) == {"quoted": f"<{ODD}>", "bare": ODD, "size": 2, "call": "{{call_id}}"}
    assert "{{call_id}} has no value" in record["warnings"][0]
    assert "line break" in once(tool, text="a\r\nX-Other: 1")["error"]


def test_a_form_body(once):
    tool = call(headers={"content-type": "application/x-www-form-urlencoded"}, requestBody="a={{text}}&b={{size}}")
    assert once(tool, text=ODD)["request"]["body"] == "a=a%2Fb+%26%22c%22&b="


def test_response_variables_are_tried_on_the_sample_without_a_call(once, echo):
    paths = {"a": "$.rows[0].id", "b": "rows.1.id", "c": "rows[*].id", "d": "$.absent", "e": "$.["}
    variables = [{"variableName": name, "jsonPath": path} for name, path in paths.items()]
    case = {"name": "c", "response": {"rows": [{"id": 1}, {"id": 2}]}}
    record = once(call(url=echo.url, responseVariables=variables, tests=[case]), "--case", "c")
    assert record["agent"] == {"a": 1, "b": 2, "c": [1, 2]}
    assert "nothing is at $.absent" in record["error"]
    assert "not a valid JSONPath" in record["error"]
    assert echo.seen == []


@pytest.mark.parametrize(
    ("auth", "sent"),
    [
        ({"type": "bearer", "token": "SHOP"}, "Bearer s3cr/et+value"),
        ({"type": "api_key", "name": "k", "location": "query", "value": "SHOP"}, "k=s3cr%2Fet%2Bvalue"),
        ({"type": "basic", "username": "me", "password": "SHOP"}, "bWU6czNjci9ldCt2YWx1ZQ=="),
    ],
)
def test_send_signs_the_request_and_shows_no_credential(project, echo, monkeypatch, auth, sent):
    tool = call(url=echo.url, auth=auth, headers={"X-Own": "literal-{{size}}"}, requestBody={"password": "hunter22"})
    project.declare(secret("SHOP", version=2), tool)
    command = ("test", "call", "--send", "--input", '{"size": 1}')
    assert "set TOOLSYNC_SECRET_SHOP_V2" in project.run(*command).out
    monkeypatch.setenv("TOOLSYNC_SECRET_SHOP_V2", "s3cr/et+value")
    result = project.run(*command)
    assert result.status == 0
    (seen,) = echo.seen
    for credential in (sent, "literal-1", "hunter22"):
        assert credential in str(seen)
        assert credential not in result.text


def test_send_follows_no_redirect_and_sends_no_unfilled_placeholder(once, echo):
    assert "redirects are not followed" in once(call(url=f"{echo.url}/moved"), "--send")["error"]
    assert "nothing was sent" in once(call(url=echo.url + "/{{call_id}}"), "--send")["error"]
    assert len(echo.seen) == 1


@pytest.mark.parametrize(("media_type", "body"), [("text/xml", "<a>{{token}}</a>"), ("text/json", '["{{token}}"]')])
def test_a_credential_is_masked_as_the_body_spells_it(once, echo, media_type, body):
    parameters = [{"name": "token", "type": "text", "description": "D."}]
    fields = {"headers": {"Content-Type": media_type}, "requestBody": body, "llmParameters": parameters}
    record = once(api_tool("call", method="POST", url=echo.url, **fields), "--send", token='Zé"Z&Z<"éZ')
    assert "Z" in echo.seen[0]["body"]
    assert "Z" not in str(record)


@pytest.mark.parametrize("header", [{"Content-Length": "1"}, {"content-length": "99"}, {"Transfer-Encoding": "gzip"}])
def test_send_frames_the_body_itself(once, echo, header):
    assert once(call(url=echo.url, headers=header, requestBody="a={{text}}"), "--send", text="b")["error"] is None
    assert echo.seen[0]["body"] == "a=b"


@pytest.mark.parametrize("path", ["$.rows[?@ in $.by_id]", "$.rows[?@.id == 1e400]"])
def test_a_path_that_cannot_be_evaluated_fails_its_case(once, path):
    case = {"name": "c", "response": {"rows": [{"id": 1}], "by_id": {"1": 1}}}
    tool = call(responseVariables=[{"variableName": "a", "jsonPath": path}], tests=[case])
    assert "not a valid JSONPath" in once(tool, "--case", "c")["error"]
