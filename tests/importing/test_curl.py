import pytest
import yaml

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


@pytest.mark.parametrize(
    ("command", "key", "value"),
    [
        (f'curl "{URL}?state=open^&n=2"', "url", f"{URL}?state=open&n=2"),
        (f"curl {URL}?a=1^&b=^%^20", "url", f"{URL}?a=1&b=%20"),
        (f'curl.exe ^"{URL}?a=1^&b=2^" ^\r\n  -H ^"accept: */*^" | more', "headers", {"accept": "*/*"}),
        (
            f'curl ^"{URL}^" --data-raw ^"^{{^\\^"a^\\^":^\\^"it\'s ^^ Ann\'s^\\^"^}}^"',
            "requestBody",
            '{"a":"it\'s ^ Ann\'s"}',
        ),
        (f'curl "{URL}" --data-raw "^{{^\\^"a^\\^":1^}}"', "requestBody", '{"a":1}'),
        (f'curl "{URL}?a^&b" -d "{{""a"":""""}}"', "requestBody", '{"a":""}'),
        (f'curl ^"{URL}^" -d ^"a^\n\nb C:^\\x^"', "requestBody", "a\nb C:\\x"),
        (f'curl {URL} ^\n -d "{{\\"a\\":1}}"', "requestBody", '{"a":1}'),
        (f"curl.exe {URL} `\n -d '{{\"a\":1}}'", "requestBody", '{"a":1}'),
        (f"curl {URL} -d 'a=^&b=`c`'", "requestBody", "a=^&b=`c`"),
        (f"curl '{URL}' -d \"re=^[a-z]\"", "requestBody", "re=^[a-z]"),
        (f"curl {URL} -d 'it'\\''s'", "requestBody", "it's"),
    ],
)
def test_a_windows_escape_is_undone_and_no_other_text(command, key, value):
    assert candidate(command).fields[key] == value


@pytest.mark.parametrize(
    "words",
    [
        '-d "{`"a`":1}"',
        '-d "a`nb"',
        "-d a=1`&b=2",
        '-d "{""a"":1}"',
        "-d 'it''s'",
        "-d '{\\\"a\\\":1}'",
        "`\n -d 'a=\\\"b\\\"'",
        '--% -d "a"',
        '-d "^[1^]"',
        "-d a^|b",
        '^\n -d "C:\\\\x"',
        "^\n -d C:\\x",
    ],
)
def test_an_escape_that_depends_on_the_shell_is_refused(words):
    assert "Windows" in candidate(f"curl {URL} {words}").reason


@pytest.mark.parametrize(
    ("words", "auth"),
    [
        ("-H 'Authorization: Bearer {{token}}'", {"type": "bearer"}),
        ("--oauth2-bearer {{t}}", {"type": "bearer"}),
        ("-H 'Authorization: Basic {{x}}'", {"type": "basic"}),
        ("-u {{user}}:{{password}}", {"type": "basic"}),
        ("-H 'Authorization: {{x}}'", {"type": "api_key", "name": "Authorization"}),
        ("-H 'X-API-Key: {{x}}'", {"type": "api_key", "name": "X-API-Key"}),
        ("-H 'X-Shop: {{apiKey}}'", {"type": "api_key", "name": "X-Shop"}),
        ("--url-query 'appid={{ api_key }}'", {"type": "api_key", "name": "appid", "location": "query"}),
    ],
)
def test_a_placeholder_for_a_credential_becomes_auth(words, auth):
    fields = candidate(f"curl {URL} {words}").fields
    assert fields["auth"].items() >= auth.items()
    assert (fields["url"], fields.keys() & {"llmParameters", "headers"}) == (URL, set())


def test_one_that_auth_cannot_send_becomes_a_variable(project):
    data = '{"client_secret": "{{s}}", "pin": "{{pin}}", "page_token": "{{page_token}}"}'
    command = f"curl {URL}/bot{{{{token}}}}/x -H 'Authorization: Token {{{{t}}}}' --json '{data}'"
    result = project.run("import", project.write("a.sh", command), "a")
    manifest = yaml.safe_load((project.root / "tools.d/a.yaml").read_text())
    assert [each["name"] for each in manifest["llmParameters"]] == ["pin", "page_token"]
    assert manifest["url"] == URL + "/bot${api_shop_com_token}/x"
    assert manifest["headers"]["Authorization"] == "Token ${api_shop_com_t}"
    assert '"client_secret": "${api_shop_com_s}"' in manifest["requestBody"]
    assert result.out.count("TOOLSYNC_VAR_") == 3
