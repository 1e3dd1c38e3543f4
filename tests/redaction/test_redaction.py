import json
from dataclasses import replace
from urllib.parse import quote, quote_plus

import pytest

from controller.model.public import MASK
from controller.planning.public import redact
from controller.redaction.scrubbing import scrub_echo
from tests.planning.building import planned, remote, tool

POSITIONS = [
    {"headers": {"X-Anything": "HIDE"}},
    {"headers": {"key": "HIDE", "value": "x"}},
    {"headersArray": [{"key": "Authorization", "value": "Bearer HIDE"}]},
    {"url": "https://user:HIDE@api.example.com/x"},
    {"url": "https://user:p@#HIDE@api.example.com/x"},
    {"url": "https://HIDE@api.example.com/x"},
    {"url": "https://api.example.com/x?a=1&api_key=HIDE"},
    {"url": "https://hooks.slack.com/services/T01/B02/HIDE"},
    {"url": "https://hooks.slack.com/workflows/T01/A02/03/HIDE"},
    {"url": "https://discord.com/api/v10/webhooks/12/a-HIDE?wait=true"},
    {"url": "https://api.telegram.org/bot12:a_HIDE/sendMessage"},
    {"url": "https://api.telegram.org/file/bot12:a_HIDE/photo.jpg"},
    {"url": "https://hooks.zapier.com/hooks/standard/12/HIDE/"},
    {"url": "https://hooks.zapier.com/hooks/catch/12/HIDE/"},
    {"requestBody": '{"callback": "https://hook.eu1.make.com/HIDE"}'},
    {"queryParams": [{"key": "token", "value": "HIDE"}]},
    {"requestBody": '{"a": {"b": [{"password": "HIDE"}]}}'},
    {"requestBody": '{"credentials": {"a": ["HIDE"]}}'},
    {"requestBody": '{"userPin": "HIDE"}'},
    {"requestBody": '{"key": "HIDE", "value": 1}'},
    {"requestBody": '{"fields": [{"name": "api_key", "value": "HIDE"}]}'},
    {"requestBody": '{"field": {"key": "password", "value": "HIDE"}}'},
    {"requestBody": '{"n": {{n}}, "secret": "a \\" HIDE"}'},
    {"requestBody": '{"n": {{n}}, "secret": {"a": {"b": "}"}, "c": "HIDE"}}'},
    {"requestBody": '{"token": "HIDE'},
    {"requestBody": "a=1&client_secret=HIDE"},
    {"requestBody": "<password>two HIDE</password>"},
    {"auth": {"type": "bearer", "token": "sk_live_HIDE"}},
    {"auth": {"type": "basic", "username": "sk_live_0123456789_HIDE", "password": "EMPTY"}},
    {"vendor": {"signingSecret": "HIDE"}},
    {"vendor": [{"key": "token", "value": "HIDE"}]},
    {"vendor": {"key": "a", "value": "b", "secret": "HIDE"}},
]


def filled(fields, value):
    return json.loads(json.dumps(fields).replace("HIDE", value))


def declared(fields):
    return tool(extra={"vendor": fields.pop("vendor", {})}, **fields)


@pytest.mark.parametrize("fields", POSITIONS, ids=json.dumps)
def test_a_credential_is_masked_and_its_change_still_shows(fields):
    ours, theirs = declared(filled(fields, "hunter2new")), remote(**filled(fields, "hunter2old"))
    for sides in ([ours], []), ([ours], [theirs]), ([ours], [remote()]), ([declared({})], [theirs]):
        public = redact(planned(*sides))
        assert "hunter2" not in repr(public)
        assert MASK in repr(public.actions[0].changes)


@pytest.mark.parametrize(
    ("fields", "readable"),
    [
        ({"headers": {"Content-Type": "application/json"}}, "application/json"),
        ({"headers": {"Authorization": "Bearer {{token}}"}}, "Bearer {{token}}"),
        ({"url": "https://other.example.com?to=a@example.com"}, "https://other.example.com?to=a@example.com"),
        ({"url": "https://other.example.com#@api.example.com"}, "other.example.com"),
        ({"url": "https://hooks.slack.com/services/T01/B02/abcd"}, "hooks.slack.com/services/T01/B02/"),
        ({"url": "https://hooks.slack.com/services/T01/B02/{{hook}}"}, "T01/B02/{{hook}}"),
        ({"url": "https://hook.eu1.make.com.example.com/orders"}, "make.com.example.com/orders"),
        ({"queryParams": [{"key": "shipping", "value": "fast"}]}, "fast"),
        ({"requestBody": '{"author": "Ada", "token": "{{token}}"}'}, "'Ada', 'token': '{{token}}'"),
        ({"description": "The key: an order id."}, "The key: an order id."),
        ({"auth": {"type": "basic", "username": "ada", "password": "ORDERS_V2"}}, "'ada', 'password': 'ORDERS_V2'"),
        ({"auth": {"type": "bearer", "token": "inVault"}}, "inVault"),
    ],
)
def test_harmless_values_stay_readable(fields, readable):
    assert readable in repr(redact(planned([tool(**fields)], vault=["inVault"])))


def test_a_delete_shows_the_name_alone():
    public = redact(planned([], [remote(description="hunter2")], prune=("*",)))
    assert (public.actions[0].name, public.actions[0].changes) == ("a", ())
    assert "hunter2" not in repr(public)


def test_a_failure_is_scrubbed_of_old_and_new_values():
    result = planned([tool(headers={"A": "Bearer hunter2new"})], [remote(headers={"A": "hunter2old"})])
    failed = replace(result.actions[0], status="failed", reason="got hunter2new, had hunter2old")
    assert redact(replace(result, actions=(failed,))).actions[0].reason == f"got {MASK}, had {MASK}"


@pytest.mark.parametrize("value", ['p"ä ss/word', "".join(map(str, range(70)))])
@pytest.mark.parametrize(
    "spell", [str, quote_plus, lambda text: quote(text, safe=""), lambda text: json.dumps(text)[1:-1]]
)
def test_an_echo_is_scrubbed_however_it_is_spelt(value, spell):
    assert scrub_echo(f"refused {spell(value)} today", [value, "ed"]) == f"refused {MASK} today"


@pytest.mark.parametrize(
    "echo", ['{\\"token\\": \\"hunter2\\"}', '{"token": "hunter2', "Authorization: Bearer hunter2"]
)
def test_an_echo_loses_credentials_that_were_never_sent(echo):
    assert scrub_echo(echo, []) == echo.replace("Bearer ", "").replace("hunter2", MASK)


def test_an_echo_in_xml_is_scrubbed():
    assert scrub_echo("refused <a>hun&amp;ter&lt;2</a>", ["hun&ter<2"]) == f"refused <a>{MASK}</a>"
