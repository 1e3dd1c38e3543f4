"""A value is judged by its look as well as its name."""

import random
import string
import uuid

import pytest

from controller.model.public import MASK
from controller.model.shapes import Harmless
from controller.platforms.elevenlabs.tool_types import WEBHOOK
from controller.redaction.credentials import in_code, in_data, masked
from controller.redaction.names import is_sensitive_header, is_sensitive_name
from controller.redaction.prose import credentials_in_prose, in_prose, masked_prose
from controller.redaction.scrubbing import quoted, scrub_echo
from controller.tool_types.api_call import API_CALL

ID = "1BxiMVs0XRA5nFMdKvBdBZjgmUUqptlbs74OgvE2upms"
UUID = "550e8400-e29b-41d4-a716-446655440000"
KEY = "sk_" + "live_" + "4eC39HqLyjWDarjt"
ALPHABETS = [
    string.ascii_letters + string.digits,
    string.ascii_letters + string.digits + "-_",
    string.ascii_lowercase + string.digits,
    string.ascii_uppercase + "234567",
    "0123456789abcdef",
]


def shown_url(url):
    return in_data(("url",), url, masked)


@pytest.mark.parametrize("alphabet", ALPHABETS)
def test_a_random_value_is_masked(alphabet):
    rng = random.Random(alphabet)
    values = ["".join(rng.choices(alphabet, k=rng.randrange(32, 65))).lstrip("-") for _ in range(100)]
    for value in [*values, str(uuid.UUID(int=rng.getrandbits(128)))]:
        assert (
            shown_url(f"https://a.test/v1/{value}/go?ref={value}&n=1") == f"https://a.test/v1/{MASK}/go?ref={MASK}&n=1"
        )


@pytest.mark.parametrize(
    "value",
    [
        KEY,
        "sk_" + "test_" + "abcdefghijklmnop",
        "AKIA" + "IOSFODNN7EXAMPLE",
        "ghp_" + "abcdefghijklmnopqrstuvwxyzABCDEFGHIJ",
        "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl",
        "wJalrXUtnFEMI/K7MDENG/bPxRfiCYz8X4mPL3kq",
        f"the-quarterly-report-for-every-region-{ID[:22]}",
    ],
)
@pytest.mark.parametrize("rule", [in_prose, in_data])
def test_it_is_masked_whole_in_a_sentence(rule, value):
    assert rule((), f"Send {value}, then wait.", masked) == f"Send {MASK}, then wait."


@pytest.mark.parametrize("before", ["\\n", "%20"])
def test_an_escape_before_a_value_hides_nothing(before):
    assert in_data(("a",), f"a{before}{KEY} b{before}{ID}", masked) == f"a{before}{MASK} b{before}{MASK}"


def test_a_private_key_is_masked():
    pem = "-----BEGIN PRIVATE KEY-----\n%s\n-----END PRIVATE KEY-----"
    assert in_prose((), pem % "MIIBVQIBADANBgkqhkiG\nAAAA/a==", masked) == pem % MASK


@pytest.mark.parametrize(
    "value",
    [
        "how-to-reset-your-device-in-5-steps-2024",
        "sk_ordered_by_customer_name",
        "sk_live_xxxxxxxxxxxxxxxxxxxxxxxx",
        "getOrderStatusByCustomerIdV2",
        "XMLHttpRequestEventTarget",
        "INTERNATIONAL_EXPRESS_SHIPPING_24H",
        "Donaudampfschifffahrtsgesellschaft",
        "szczegoly-zamowienia-przesylki",
        "2024-01-15T10-30-00Z_20240115T103000Z",
        "claude-3-5-sonnet-20241022",
        "Meta-Llama-3-70B-Instruct-Turbo",
        "v1.12.0-rc1-x86_64-unknown-linux-gnu",
        "i18n-l10n-a11y-k8s-e2e-b2b",
        "ORD20240115000123456789",
        "12345678901234567890123456789012",
        "services/data/v58/sobjects/Account/Describe",
        "00000000-0000-0000-0000-000000000000",
        "68a1f3c29b7e4d05a6c8e1f2",
        "agent_7101k5zvyjhmfg983brhmhkd98n6",
        "conv_01jxyz8k3me7vq2w9rt5b4n6hd",
        "{{customer_4f9a8b7c6d5e4f3a2b1c0d9e}}",
    ],
)
def test_an_ordinary_value_and_a_platforms_id_are_shown(value):
    url = f"https://q7x2k9z4w1v8b5n3m6j0h.example.com/{value}?a={value}"
    assert shown_url(url) == url
    assert credentials_in_prose(f"Use {value} here.") == []


@pytest.mark.parametrize(
    "text",
    [
        f"The order's id, such as {UUID}.",
        "The access token: (optional) ask for it.",
        'Sort key: "price" or "date". PIN: 4 digits.',
        "The order key: ABC-12345. Session: order_id_v2",
        f"Reads https://a.test/v1/orders/{UUID} for you.",
        "The card's key: ****1234abcd",
    ],
)
def test_an_ordinary_description_is_shown(text):
    assert in_prose((), text, masked) == text


@pytest.mark.parametrize(
    ("text", "value"),
    [("The API key is %s.", UUID), ("See https://a.test/hook/%s", UUID), ("password: %s.", "hunter2x")],
)
def test_what_a_description_announces_is_masked(text, value):
    assert in_prose((), text % value, masked) == text % MASK


@pytest.mark.parametrize(
    "fields",
    [
        {"url": f"https://a.test/v1/orders/{UUID}/items?list_id={UUID}&tenantId={UUID}"},
        {"queryParams": [{"key": "id", "value": UUID}]},
        {"requestBody": {"list_id": UUID, "callback": f"https://a.test/users/{UUID}"}},
        {"requestBody": f'{{"n": {{{{n}}}}, "listId": "{UUID}"}}'},
    ],
)
def test_a_uuid_that_finds_a_record_is_shown(fields):
    assert API_CALL.credentials(fields) == []


@pytest.mark.parametrize(
    "url", ["a.test/%s", "a.test/webhook/%s", "hooks.a.test/run/%s", "a.test/keys/%s", "a.test/a?session_id=%s"]
)
def test_a_uuid_that_may_open_something_is_masked(url):
    assert shown_url(f"https://{url % UUID}") == f"https://{url % MASK}"


def test_a_token_may_start_with_dashes():
    assert ID not in shown_url(f"https://a.test/--{ID}?ref=--{ID}")


def test_code_keeps_its_alphabets_and_loses_its_tokens():
    code = f'letters = "{string.ascii_lowercase}{string.digits}"\nsheet = "%s"  # was %s\n'
    assert in_code(("code",), code % (ID, KEY), masked) == code % (MASK, MASK)


def test_a_multipart_boundary_is_shown():
    boundary = "----WebKitFormBoundary7MA4YWxkTrZu0gW"
    body = f'--{boundary}\r\nContent-Disposition: form-data; name="a"\r\n\r\nb\r\n--{boundary}--\r\n'
    definition = {"headers": {"Content-Type": f"multipart/form-data; boundary={boundary}"}, "requestBody": body}
    assert API_CALL.credentials(definition) == []


def test_what_a_vendor_calls_an_id_is_shown():
    definition = {"voiceId": ID, "routing": {"branch_ids": [ID], "ref": f"{ID}2", "key_id": "abc"}, "a_id": KEY}
    assert API_CALL.credentials(definition) == [f"{ID}2", "abc", KEY]
    request = {"request_headers": {"A": {"secret_id": ID}}, "auth_connection": {"auth_connection_id": ID}}
    assert WEBHOOK.credentials({"api_schema": request}) == []


def test_a_plain_value_lifts_only_a_suspicion():
    tool_type = API_CALL.showing(Harmless(values=frozenset({ID})))
    shown = {"url": f"https://a.test/Report-{ID}", "headers": {"X-Sheet": ID}, "description": f"Reads {ID}."}
    assert tool_type.credentials(shown) == []
    hidden = {"url": f"https://a.test/{ID}-{ID[::-1]}?api_key={ID}", "headers": {"X-A": f"Bearer {ID}"}}
    assert tool_type.credentials(hidden) == [f"{ID}-{ID[::-1]}", ID, f"Bearer {ID}"]


def test_a_message_keeps_ids_and_loses_keys():
    assert scrub_echo(f"operation {UUID} refused {KEY}", []) == f"operation {UUID} refused {MASK}"
    assert quoted("sk_" + "test_" + "abcdefghij") == "on this line"


def test_markdown_does_not_hide_a_value():
    text = "Use **" + KEY.replace("_", "\\_") + f"** and `{ID}`."
    assert masked_prose(text, credentials_in_prose(text)) == f"Use **{MASK}** and `{MASK}`."


@pytest.mark.parametrize(
    "name",
    [
        *("sort_key", "sortKey", "SORT_KEY", "partition_key", "PartitionKey", "Idempotency-Key", "primary_key"),
        *("page_token", "pagetoken", "nextPageToken", "continuation_token", "cal_api_version", "cal-api-version"),
        *("Notion-Version", "anthropic-version", "X-GitHub-Api-Version", "key_version"),
    ],
)
def test_a_name_about_data_is_no_credentials(name):
    assert not is_sensitive_name(name)
    assert not is_sensitive_header(name)
    assert API_CALL.credentials({"headers": {name: KEY}, "queryParams": [{"key": name, "value": ID}]}) == [KEY, ID]


@pytest.mark.parametrize("name", ["page_access_token", "secret_sort_key", "routing_key", "resort_key", "version_token"])
def test_a_credentials_name_near_those_stays_one(name):
    assert is_sensitive_name(name)
    assert is_sensitive_header(name)
