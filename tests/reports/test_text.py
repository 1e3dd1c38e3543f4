import re
from dataclasses import replace

import pytest

from controller.planning.public import redact
from controller.reports.escaping import safe_line
from controller.reports.text import TextReport
from tests.planning.building import agent, live, planned, remote, tool

PLAIN = TextReport(colour=False)
SENTENCE = "Find an order by its {} and say where it is now."
ID = {"name": "id", "type": "text", "description": "The order number.", "required": True}
MIXED = redact(
    planned(
        [
            tool("cancel", llmParameters=[ID]),
            tool("find", description=SENTENCE.format("number"), timeout=8000, headers={"X-Key": "new"}),
            agent("cancel", "find"),
            agent(name="Sales"),
        ],
        [
            remote("find", description=SENTENCE.format("id"), headers={"X-Key": "old"}),
            remote("legacy"),
            remote("foreign"),
            live("id_find", "id_legacy"),
        ],
        prune=("legacy",),
        name="production",
    )
)
MIXED_TEXT = """\
+ create tool cancel
    type: api_call
    description: Does it.
    method: GET
    url: https://api.example.com/x
    llmParameters.id: text, required · The order number.
    reaches: Support

~ update tool find
    description: Find an order by its [-id-]{+number+} and say where it is now.
    timeout: 5000 → 8000
    headers.X-Key: (masked) → (masked, changed)
    reaches: Support

! update agent Sales
    blocked: no active agent has this name; create or unarchive it in the console, or set 'createAgents: true'

~ update agent Support
    toolRefs:
      - legacy
      + cancel

- delete tool legacy
    reaches: Support

warning: 'cancel' looks like 'legacy' under a new name; add 'renamedFrom: [legacy]' to keep its id [likely-rename]
warning: the prompt of agent 'Support' never names 'cancel', so it may not call it [prompt-never-names-tool]

Not declared, and left alone: 1 tool.
Plan for production: 1 to create, 2 to update, 1 to delete, 1 blocked."""


def test_a_mixed_plan():
    assert PLAIN.plan(MIXED) == MIXED_TEXT


def test_colour_adds_nothing_but_colour():
    coloured = TextReport(colour=True).plan(MIXED)
    assert "\x1b[31m- delete tool\x1b[0m" in coloured
    assert re.sub(r"\x1b\[[\d;]+m", "", coloured) == MIXED_TEXT


def test_in_sync():
    assert PLAIN.plan(redact(planned([tool()], [remote()]))) == "Environment default is in sync: 1 tool."


@pytest.mark.parametrize(
    ("status", "reason", "expected"),
    [
        ("done", None, "created tool cancel\n\nApplied to production: 1 created."),
        ("failed", "no", "failed  tool cancel: no\n\nUnfinished in production: 1 failed."),
    ],
)
def test_an_outcome(status, reason, expected):
    assert (
        PLAIN.outcome(replace(MIXED, actions=(replace(MIXED.actions[0], status=status, reason=reason),)), MIXED)
        == expected
    )


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ('{"a": 1}', '{"a": "1"}', 'requestBody.a: 1 → "1"'),
        ('{"a": [1]}', '{"a": [true]}', "requestBody.a: [1] → [true]"),
        ("a=1&key=old", "a=1&key=new", "requestBody: a=1&key=(masked) (the masked value changes)"),
        ("a\nb\nc\nd\ne\nf", "a\nb\nc\nd\ne\ng", "      │ …\n      │ d\n      │ e\n      - f\n      + g"),
    ],
)
def test_every_change_can_be_seen(old, new, shown):
    assert shown in PLAIN.plan(redact(planned([tool(requestBody=new)], [remote(requestBody=old)])))


def test_foreign_text_is_inert_everywhere():
    hostile = "x\x1b[2J\r\n::error::boom ##[group]\u202e\U000e0041"
    declared = [tool(hostile, description=hostile, headers={hostile: "1"}), agent(name=hostile)]
    text = PLAIN.plan(redact(planned(declared, name=hostile)))
    assert "boom" in text
    assert not any(part in text for part in ("\x1b", "\r", "::error", "##[", "\u202e", "\U000e0041"))


@pytest.mark.parametrize("text", ["http://[::1]:80/#top", "नमस्\u200dते", "std::vector"])
def test_ordinary_text_is_untouched(text):
    assert safe_line(text) == text
