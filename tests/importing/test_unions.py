"""A union's tag is always sent, and a fixed one picks its branch."""

import pytest

from controller.importing.operations import derive
from controller.importing.spec import Refused
from tests.importing.test_operations import TEXT, fields, operation, record, ref

MAIL = record({"via": {"const": "mail", "default": "mail"}}, address=TEXT)
SMS = record({"via": {"enum": ["sms"], "readOnly": True}}, phone=TEXT)
PLAIN = {"mail": record({"via": TEXT}, address=TEXT), "sms": record(phone=TEXT)}
TAG = {"propertyName": "via"}
MAPPED = TAG | {"mapping": {"mail": "#/components/schemas/Letter", "sms": "Text"}}


def family(discriminator, first="mail", second="sms", **parent):
    return {
        "Base": {**record({"via": {"enum": ["sms", "mail"]}}), "discriminator": discriminator, **parent},
        first: {"allOf": [ref("Base"), record(address=TEXT)]},
        second: {"allOf": [ref("Base"), record(phone=TEXT)]},
    }


def own_values(schemas):
    return schemas | {
        name: schemas[name] | {"x-discriminator-value": tag} for name, tag in (("A", "mail"), ("B", "sms"))
    }


FORMS = {
    "constants": ({"oneOf": [MAIL, SMS]}, {}),
    "nullable and nested": ({"anyOf": [{"type": "null"}, MAIL, {"oneOf": [SMS]}]}, {}),
    "declared, with constants": ({"oneOf": [MAIL, SMS], "discriminator": TAG}, {}),
    "by name": ({"oneOf": [ref("mail"), ref("sms")], "discriminator": TAG}, PLAIN),
    "by mapping": (
        {"oneOf": [ref("Letter"), ref("Text")], "discriminator": MAPPED},
        {"Letter": PLAIN["mail"], "Text": PLAIN["sms"]},
    ),
    "a parent": (ref("Base"), family(TAG)),
    "a described parent": (ref("Base") | {"description": "How."}, family(TAG)),
    "a parent in Swagger": (ref("Base"), family("via")),
    "a parent with a mapping": (ref("Base"), family(MAPPED, "Letter", "Text")),
    "a parent with a union": (ref("Base"), family(TAG, oneOf=[ref("mail"), ref("sms")])),
    "a union of subtypes": ({"oneOf": [ref("mail"), ref("sms")]}, family(TAG)),
    "own values": (ref("Base"), own_values(family("via", "A", "B"))),
}


def sent(body, schemas, **options):
    text = fields(operation(body, schemas=schemas), **options)["requestBody"]
    return sorted(text.strip("{").removesuffix("}").split(", "))


@pytest.mark.parametrize("form", FORMS)
def test_the_tag_is_sent_and_picks_its_branch(form):
    by_sms = ['"phone": "{{phone}}"', '"via": "sms"']
    assert sent(*FORMS[form]) == ['"address": "{{address}}"', '"via": "mail"']
    assert sent(*FORMS[form], fixed={"via": "sms"}) == by_sms
    assert sent(*FORMS[form], inputs=["phone"]) == by_sms
    with pytest.raises(Refused, match="'via' under 'fixed' names no branch; give one of mail, sms"):
        sent(*FORMS[form], fixed={"via": "pigeon"})


def test_a_subtype_sends_its_own_tag():
    assert sent(ref("sms"), family(TAG)) == ['"phone": "{{phone}}"', '"via": "sms"']


def test_a_tag_picks_the_branch_of_a_member():
    found = fields(operation(record(to={"oneOf": [MAIL, SMS]})), fixed={"to.via": "sms"})
    assert found["requestBody"] == '{"to": {"phone": "{{to_phone}}", "via": "sms"}}'


def test_the_picked_branch_gives_its_own_reason():
    second = record({"via": {"const": "sms"}}, phones={"type": "array"})
    with pytest.raises(Refused, match="'phones' is an array"):
        derive(operation({"oneOf": [MAIL, second]}), fixed={"via": "sms"})


@pytest.mark.parametrize("body", [MAIL, {"anyOf": [MAIL, {"type": "null"}]}, {"oneOf": [MAIL, MAIL | {"title": "B"}]}])
def test_an_optional_constant_that_tells_nothing_apart_is_not_sent(body):
    assert sent(body, {}) == ['"address": "{{address}}"']
