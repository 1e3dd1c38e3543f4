import json

import pytest

from tests.planning.building import changes, planned, remote, steps, tool

ID = {"name": "id", "type": "text", "description": "The id."}
SIZE = {"name": "size", "type": "enum", "description": "How big.", "values": ["s"]}


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {"enabled": True, "timeout": 5000, "auth": {"type": "none", "token": "X"}, "headers": {}}),
        ({}, {"requestBody": None, "queryParams": [{"key": "", "value": ""}], "llmParameters": []}),
        ({}, {"timeoutMs": 3000, "vendorField": 1, "method": "get", "description": "Does it.\n"}),
        ({"timeout": 8000}, {"timeout": 8000.0}),
        ({"headers": {"A": "1"}}, {"headersArray": [{"key": "A", "value": "1"}]}),
        ({"headers": {"A": "1"}}, {"headers": {"A": "1"}, "headersArray": [{"key": "A", "value": "1"}]}),
        ({"requestBody": '{"a": 1, "b": 2}'}, {"requestBody": '{"b":2.0,"a":1}'}),
        ({"llmParameters": [ID]}, {"llmParameters": [{**ID, "required": False, "values": [], "_id": "x"}]}),
        ({"llmParameters": [ID, SIZE]}, {"llmParameters": [SIZE, ID]}),
        ({"llmParameters": [SIZE | {"values": ["s", "m"]}]}, {"llmParameters": [SIZE | {"values": ["m", "s"]}]}),
        ({"extra": {"retries": 2}}, {"retries": 2}),
        ({"ignore": ("enabled",)}, {"enabled": False}),
        ({"ignore": ("headers.authorization",)}, {"headers": {"Authorization": "x"}}),
        ({"ignore": ("queryParams.key",)}, {"queryParams": [{"key": "key", "value": "x"}]}),
        ({"ignore": ("requestBody.a.b",)}, {"requestBody": '{"a": {"b": 1}}'}),
    ],
)
def test_equal_in_canonical_form(ours, theirs):
    assert steps(planned([tool(**ours)], [remote(**theirs)])) == []


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        ({"timeout": 8000}, {}, ("timeout", 5000, 8000)),
        ({}, {"enabled": False}, ("enabled", False, True)),
        ({}, {"headers": {"A": "1"}}, ("headers.A", "1", None)),
        ({"extra": {"retries": 2}}, {"retries": 3}, ("retries", 3, 2)),
        ({"llmParameters": [ID, SIZE], "timeout": 8000}, {"llmParameters": [SIZE, ID]}, ("timeout", 5000, 8000)),
        (
            {"llmParameters": [ID | {"required": True}]},
            {"llmParameters": [ID]},
            ("llmParameters.id.required", False, True),
        ),
        (
            {"llmParameters": [SIZE | {"values": ["s", "m"]}]},
            {"llmParameters": [SIZE]},
            ("llmParameters.size.values", ["s"], ["s", "m"]),
        ),
        (
            {"headers": {"A": "1"}},
            {"headers": {"A": "1"}, "headersArray": [{"key": "A", "value": "2"}]},
            ("headers.A", ["1", "2"], "1"),
        ),
    ],
)
def test_a_change_names_its_field(ours, theirs, expected):
    assert changes(planned([tool(**ours)], [remote(**theirs)])) == [expected]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('{"__tenant": "a"}', '{"__tenant": "b"}', ("requestBody.__tenant", "a", "b")),
        ('{"a": 1}', '{"a": true}', ("requestBody.a", 1, True)),
        ('{"a": [1]}', '{"a": [true]}', ("requestBody.a", [1], [True])),
        ('{"a": {"b": 1, "c": 2}}', '{"a": {"c": 2}}', ("requestBody.a.b", 1, None)),
        ('{"it\'s": "x\\ny"}', '{"it\'s": "x\\nz"}', ("requestBody.it's", "x\ny", "x\nz")),
        ('{"a": {{x}}}', '{"a":{{x}}}', ("requestBody", '{"a": {{x}}}', '{"a":{{x}}}')),
    ],
)
def test_bodies_compare_as_json_where_they_can(old, new, expected):
    assert json.dumps(changes(planned([tool(requestBody=new)], [remote(requestBody=old)]))) == json.dumps([expected])


def test_an_update_carries_ignored_and_unknown_fields():
    ours = tool(timeout=8000, headers={"A": "1", "B": "ours"}, llmParameters=[ID], ignore=("headers.B", "enabled"))
    theirs = remote(headers={"B": "theirs"}, enabled=False, vendorField=1, llmParameters=[ID | {"hint": "x"}])
    carried = {"headers": {"A": "1", "B": "theirs"}, "enabled": False, "vendorField": 1}
    (action,) = planned([ours], [theirs]).actions
    assert action.definition == ours.definition | carried | {"llmParameters": [ID | {"hint": "x"}]}


def test_a_create_sends_ignored_and_extra_fields_as_declared():
    (action,) = planned([tool(enabled=False, ignore=("enabled",), extra={"retries": 2})]).actions
    assert (action.definition["enabled"], action.definition["retries"]) == (False, 2)


def test_an_extra_field_that_json_cannot_hold_is_only_a_change():
    assert steps(planned([tool(extra={"limit": 1})], [remote(limit=float("inf"))])) == ["update id_a"]
