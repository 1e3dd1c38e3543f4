"""A marker under a credential's name, in generated URLs, bodies and code, is masked, and what stands by it is not."""

import json
import random
from html import escape
from urllib.parse import quote

import pytest

from controller.redaction.credentials import evident_credentials, in_code, in_data, masked
from controller.redaction.names import is_sensitive_name
from tests.support.world import api_tool

NAMES = ["apiKey", "api_key", "accesstoken", "clientsecret", "PASSWORD", "userPin", "APIKey", "refresh_tokens"]
PART = '--b\r\nContent-Disposition: form-data; name="%s"\r\n\r\n%s\r\n'
URLS = [
    "https://a@b.example:a/VALUE@shown.example/",
    "https://shown.example/?a=1;NAME=VALUE",
    "https://shown.example/{{id}}#NAME=VALUE",
    "https://shown.example/a;NAME=VALUE/b",
    "https://shown.example/?NAME=a;VALUE&b={{b}}",
    "https://shown.example/?next=https://u:VALUE@b.example/",
    *(f"https://u:{start}{sign}VALUE@shown.example/?to=a@b.example" for sign in "/#?@" for start in ("", "12", "a@b")),
]
BODIES = [
    '{"shown": {{n}}, "NAME": {"a": ["VALUE"]}, {{more}} }',
    '{"shown": [{"value": "VALUE", "name": "NAME"}], "n": {{n}}}',
    "shown={{a}}&login[NAME]=two VALUE",
    '<?xml version="1.0"?><shown><x:NAME type="a">é VALUE</x:NAME></shown>',
    "<shown {{more}}><NAME><![CDATA[a]b<VALUE]]></NAME></shown>",
    "<shown a='>' NAME='VALUE'/>",
    '<shown><p name="NAME" value="VALUE"/><m><name>NAME</name><value>VALUE</value></m></shown>',
    PART % ("a", "shown") + PART % ("NAME", "a\r\nVALUE") + "--b--\r\n",
    "shown: 1\nNAME: two VALUE",
]
WRAPPERS = [
    lambda text: json.dumps({"inner": text}),
    lambda text: f"inner={quote(text, safe='')}",
    lambda text: f"<inner>{escape(text)}</inner>",
]
CODE = [
    'NAME: str = "VALUE"\nshown("shown")',
    "é = 'é'; NAME = rb'''a\nVALUE'''\nshown()",
    'NAME = ("a"  # shown\n  "VALUE")',
    'NAME = f"{shown}VALUE"',
    'def shown(a, NAME: str | None = "VALUE", b="b"): pass',
    'shown(NAME="a b VALUE")',
    'NAME, shown = "VALUE", 1',
    'shown = {"NAME": "Bearer " + "VALUE"}',
    'shown["NAME"] = os.environ.get("A", "VALUE")',
    'get("https://shown.example/?NAME=" + "VALUE")',
    'shown = f\'{{"a": {a}, "NAME": "VALUE"}}\'',
    '# NAME = "VALUE"\nshown()',
    'const NAME: string = "VALUE"; shown(/"/);',
    "const NAME = `${shown}\nVALUE`;",
    'const NAME = `Bearer ${shown || "VALUE"}`;',
    "const NAME = shown?.a ?? 'a'\n  + 'VALUE'",
    'const NAME = shown ? "VALUE" : "VALUE";',
    'const a = 1; shown.set("NAME", "VALUE");',
    'const shown = [{value: "VALUE", name: "NAME"}];',
    "const a = fetch(`https://shown.example/${id}?NAME=VALUE`);",
]


def planted(template, rng):
    return template.replace("NAME", rng.choice(NAMES)).replace("VALUE", f"{rng.randrange(99)}MARK{rng.randrange(99)}")


def generated_body(template, rng):
    text = planted(template, rng)
    for wrap in rng.choices(WRAPPERS, k=rng.randrange(4)):
        text = wrap(text)
    return text


@pytest.mark.parametrize("template", URLS + BODIES + CODE)
def test_the_marker_goes_and_its_neighbour_stays(template):
    rng = random.Random(template)
    for _ in range(12):
        if template in CODE:
            shown = in_code(("code",), planted(template, rng), masked)
        else:
            shown = in_data(("requestBody",), generated_body(template, rng), masked)
        assert "MARK" not in shown
        assert "shown" in shown


def test_no_marker_reaches_a_plan_or_a_pulled_file(world, tmp_path):
    rng = random.Random(1)
    fields = [{"url": planted(each, rng)} for each in URLS]
    fields += [{"method": "POST", "requestBody": generated_body(each, rng)} for each in BODIES]
    tools = [api_tool(f"tool_{index}", **each) for index, each in enumerate(fields)]
    for tool in tools:
        world.console.add_tool(tool)
    shown = world.run("pull").text
    shown += "".join(path.read_text() for path in tmp_path.rglob("*.yaml"))
    assert "tool_20" in shown
    world.declare(*({**tool, "name": f"new_{tool['name']}"} for tool in tools))
    shown += "".join(world.run("plan", "--format", form).text for form in ("text", "json", "markdown"))
    assert "shown.example" in shown
    assert "MARK" not in shown


@pytest.mark.parametrize(
    "body",
    ['{"a": "b",', "<a>b", '{"auth": {"a": "{{a}}"},', '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', PART % ("a", "b")],
)
def test_an_unparsable_body_is_masked_whole_without_a_warning(body):
    assert in_data(("requestBody",), body, masked) == "(masked)"
    assert evident_credentials(("requestBody",), body) == []


@pytest.mark.parametrize("code", ['a = "b', "f(`a", "a = [1; /* b"])
def test_unparsable_code_is_masked_whole(code):
    assert in_code(("code",), code, masked) == "(masked)"


@pytest.mark.parametrize("name", ["keyword", "max_tokens", "maxTokens", "author", "monkey", "secretary", "passenger"])
def test_a_part_of_a_word_is_no_name(name):
    assert not is_sensitive_name(name)


@pytest.mark.parametrize(
    "body",
    [
        '{"credentials": {"user": "{{user}}", "pin": {{pin}}}}',
        "<auth><password>{{password}}</password></auth>",
        "https://a.example:8080/users/a@b.example?token={{token}};page=2",
        '{"query": "query($token: String!) { me(token: $token) { id } }"}',
    ],
)
def test_a_body_without_a_credential_is_shown(body):
    assert in_data(("requestBody",), body, masked) == body


@pytest.mark.parametrize(
    "code",
    [
        'token = env["API_TOKEN"]\nif not token: return "Bad token: try again"',
        'token = post("https://a.example", json={"scope": "all"}).json().get("access_token")',
        'headers = {"Authorization": f"Bearer {token}", "Accept": "text/plain"}',
        'const token = "Bearer " + env.TOKEN\nconst kind = ok ? token : "none"',
        'const getToken = () => { return fetch(`https://a.example?key=${key}`, {method: "POST"}) }',
        "const a = `${JSON.stringify({b: 1})} and ${c}`;",
    ],
)
def test_code_without_a_credential_is_shown(code):
    assert in_code(("code",), code, masked) == code
