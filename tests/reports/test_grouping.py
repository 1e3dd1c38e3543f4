"""The same change to many tools is shown once, and a changed URL is shown whole."""

import pytest

from controller.reports.diffs import prompt_changes
from tests.support.world import api_tool

NAMES = ("one", "two", "three")
forms = pytest.mark.parametrize("form", ["text", "markdown"])


@forms
def test_a_shared_change_is_shown_once_and_a_tools_own_beside_it(world, form):
    ids = [world.console.add_tool(api_tool(name, timeout=4000)) for name in NAMES]
    world.console.add_agent("Support", tool_refs=ids[2:])
    world.declare(
        api_tool("one", timeout=8765, description="Its own."), *(api_tool(n, timeout=8765) for n in NAMES[1:])
    )
    shown = world.run("plan", "--format", form).out.replace("`", "")
    assert shown.count("8765") == 1
    assert "one, three, two" in shown
    assert "Support" in shown
    assert "Its own." in shown
    assert len(world.plan().actions) == 3


@pytest.mark.parametrize(("tokens", "grouped"), [("aaa", True), ("abc", False)])
def test_masked_values_are_grouped_only_if_they_are_equal(world, tokens, grouped):
    for name in NAMES:
        world.console.add_tool(api_tool(name, headers={"Authorization": "Bearer before"}))
    world.declare(*(api_tool(n, headers={"Authorization": "Bearer ${" + n + "}"}) for n in NAMES))
    shown = world.run("plan", *(f"--var={n}={t * 20}" for n, t in zip(NAMES, tokens, strict=True))).out
    assert "3 to update" in shown
    assert ("3 tools alike" in shown) is grouped


@forms
@pytest.mark.parametrize("tail", ["", "/orders" * 70])
def test_a_changed_url_is_two_whole_lines(world, form, tail):
    old, new = (f"https://api.example.com/{version}{tail}" for version in ("v1", "v2"))
    world.console.add_tool(api_tool("one", url=old))
    world.declare(api_tool("one", url=new))
    lines = [line.strip().replace("url: ", "") for line in world.run("plan", "--format", form).out.split("\n")]
    assert lines[lines.index(f"- {old}") + 1] == f"+ {new}"


def test_a_url_in_a_prompt_is_marked_whole():
    old, new = (f"Send the caller to this page for help: https://example.com/{each}/help" for each in "ab")
    assert prompt_changes(old, new)[1][1].endswith("{+https://example.com/b/help+}")
