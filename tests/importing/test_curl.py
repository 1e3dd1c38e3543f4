import pytest

from controller.importing.curl import candidate

URL = "https://api.shop.com/orders"
SECRET = "s3cr3tValue99"
FORM = "application/x-www-form-urlencoded"


@pytest.mark.parametrize(
    ("command", "key", "value"),
    [
        (f"curl {URL}", "method", "GET"),
        (f"curl {URL} --data-raw a=1", "method", "POST"),
        (f"$ curl -sSLXPUT \\\r\n  --url {URL} \\ \r\n  --compressed\r\n", "method", "PUT"),
        (f"# It's a list\ncurl {URL} | jq '.'", "url", URL),
        (f"curl -G '{URL}?a=1' -d b=2 --data-urlencode 'q=x y'", "url", f"{URL}?a=1&b=2&q=x%20y"),
        (f"curl {URL} -d a=1 --data-urlencode 'b={{{{b}}}}&'", "requestBody", "a=1&b={{b}}%26"),
        (f"curl {URL} -d '${{x}} $Y \\\n'", "requestBody", "${x} $Y \\\n"),
        (f'curl {URL} -d "\\$5"', "requestBody", "$5"),
        (f"curl {URL} -d 'cost=5$'", "requestBody", "cost=5$"),
        (f"curl {URL} -d -1", "requestBody", "-1"),
        (f"curl {URL} --data-raw @me", "requestBody", "@me"),
        (f"curl {URL} -d a=1 -b c=1 -H 'cookie: d=2'", "headers", {"Content-Type": FORM}),
        (f"curl {URL} --json {{}}", "headers", {"Content-Type": "application/json", "Accept": "application/json"}),
        (
            f"curl {URL}/{{{{id}}}}/{{{{call_id}}}}",
            "llmParameters",
            [{"name": "id", "description": "id", "type": "text", "required": True}],
        ),
    ],
)
def test_a_command_gives_the_request_that_curl_would_send(command, key, value):
    assert candidate(command).fields[key] == value


@pytest.mark.parametrize(
    ("words", "secrets"),
    [
        (f"{URL} -H 'authorization: Bearer {SECRET}'", ["TOKEN"]),
        (f"{URL} -u me:{SECRET}", ["USERNAME", "PASSWORD"]),
        (f"https://me:{SECRET}@api.shop.com", ["USERNAME", "PASSWORD"]),
        (f"{URL} -H 'X-API-Key: {SECRET}'", ["KEY"]),
        (f"'{URL}?api_key={SECRET}&a=1'", ["KEY"]),
    ],
)
def test_a_credential_becomes_auth(words, secrets):
    found = candidate(f"curl {words}")
    assert found.secrets == [f"API_SHOP_COM_{each}" for each in secrets]
    assert SECRET not in repr(found)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (f"-F key={SECRET}", "-F"),
        (f"-d @{SECRET}", "@file"),
        (f"--data-urlencode a@{SECRET}", "@file"),
        (f"-d $'{SECRET}'", "$'"),
        (f"--proxy-user={SECRET}", "--proxy-user"),
        (f"-H 'Bearer {SECRET}'", "Name: value"),
        (f"-H Authorization: {SECRET}", "quotes"),
        (f"-d '{SECRET}", "never closed"),
        (f"-X {SECRET}", "method"),
        ("-I", "HEAD"),
        ("-H", "no value"),
    ],
)
def test_a_refusal_names_its_cause_and_no_credential(words, cause):
    reason = candidate(f"curl {URL} {words}").reason
    assert cause in reason
    assert SECRET not in reason


def test_a_tool_is_named_by_method_and_path():
    assert candidate(f"curl '{URL}/{{{{id}}}}?a=1'").name == "get_orders_id"


def test_the_command_writes_literal_data_and_no_credential(project):
    data = f'{{"note": "${{x}}", "password": "{SECRET}2"}}'
    file = project.write("order.sh", f"$ curl {URL} \\\r\n -u me:{SECRET} \\\r\n --json '{data}'\r\n")
    result = project.run("import", file, "order")
    written = (project.root / "tools.d/order.yaml").read_text()
    assert "$${x}" in written
    assert SECRET not in written + result.text
    assert "API_SHOP_COM_PASSWORD" in result.text
