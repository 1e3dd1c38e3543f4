"""A shape that declares nothing describes an opaque JSON object, and masks all of it."""

import pytest

from controller.model.changes import describe
from controller.model.public import MASK
from controller.model.shapes import Shape
from controller.redaction.credentials import masked
from controller.tool_types.api_call import API_CALL
from controller.tool_types.pulling import Pullable

OPAQUE = Shape("test")
BODY = {"name": "refund", "turns": [{"name": "Ann", "at": 1}], "judge": {"rule": "Asks.", "strict": True}}


def changes(shape, before, after):
    return [(change.path, change.before, change.after) for change in describe(shape, before, after)]


def test_empty_fields_and_the_spelling_of_a_number_are_no_difference():
    live = {**BODY, "turns": [{"name": "Ann", "at": 1.0}], "tags": [], "folder": None}
    assert OPAQUE.agree(OPAQUE.canonical(BODY), OPAQUE.canonical(live))


def test_a_change_names_its_key_and_shows_a_list_whole():
    after = {**BODY, "turns": [], "judge": {"rule": "Asks.", "strict": 1, "model": "a"}}
    assert changes(OPAQUE, BODY, after) == [
        (("turns",), BODY["turns"], []),
        (("judge", "model"), None, "a"),
        (("judge", "strict"), True, 1),
    ]


def test_a_new_object_is_shown_field_by_field():
    assert changes(OPAQUE, {}, BODY) == [(("turns",), None, BODY["turns"]), (("judge",), None, BODY["judge"])]


def test_all_but_the_name_is_masked():
    shown = {"name": "refund", "turns": [{"name": MASK, "at": MASK}], "judge": {"rule": MASK, "strict": True}}
    assert OPAQUE.replace_credentials((), BODY, masked) == shown
    assert OPAQUE.credentials(BODY["judge"], ("judge",)) == ["Asks."]


@pytest.mark.parametrize(
    ("body", "parts"),
    [
        ({"a": {"token": "x", "b": 1}, "c": [{"pin": 1}]}, [("a", "token"), ("c",)]),
        ({"a": {"token": "x", "my.token": "y"}}, [("a",)]),
    ],
)
def test_pull_ignores_the_narrowest_parts_that_it_can_name(body, parts):
    assert Pullable.of(API_CALL).credential_parts("requestBody", body) == parts
