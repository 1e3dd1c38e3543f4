"""What only Atoms' settings have: a draft that holds them, built-in tools, and the call before a conversation."""

import pytest

from controller.model.values import map_leaves
from controller.platforms.atoms.settings import SETTINGS
from controller.sandbox.atoms.settings import DEFAULTS
from controller.sandbox.faults import Fault
from tests.support.world import client_tool

TRANSFER = {"type": "transfer_call", "name": "human", "description": "Old.", "transferNumber": "+471"}


def declare(world, **block):
    world.declare({"kind": "Agent", "name": "Support", "atoms": block})


@pytest.mark.parametrize(("beside", "status"), [({}, 0), ({"transferNumber": "+472"}, 3)])
def test_a_draft_is_ours_only_if_a_list_holds_nothing_but_what_is_declared(world, beside, status):
    support = world.console.add_agent("Support", prompt="Be kind.", inline_tools=[TRANSFER])
    world.console.edit_draft(support, editor=None, inline_tools=[TRANSFER | {"description": "New.", **beside}])
    declare(world, tools=[{"type": "transfer_call", "name": "human", "description": "New."}])
    assert world.apply().status == status


def test_a_requests_body_is_owned_at_every_depth(world):
    support = world.console.add_agent("Support", prompt="Be kind.")
    for caller in ({"city": "Oslo", "debug": 1}, {"city": "Oslo", "debug": True}, {"agent": "Bob"}, {}):
        declare(world, preCallAPI={"url": "https://example.com", "body": {"caller": caller}})
        result = world.apply()
        assert result.status == 0, result.text
        assert repr(world.console.settings(support)["preCallAPI"]["body"]) == repr({"caller": caller})


@pytest.mark.parametrize("sections", ["likely", "other"])
def test_every_setting_can_be_changed(world, sections):
    def changed(_, value):
        return not value if isinstance(value, bool) else value

    world.read_as(sections=sections)
    world.console.add_agent("Support", prompt="Be kind.")
    block = SETTINGS.writable(map_leaves(DEFAULTS, changed))
    block["language"] |= {"default": "hi", "supported": ["en", "hi"]}
    declare(world, **block)
    result = world.apply()
    assert result.status == 0, result.text
    assert world.plan().actions == []


@pytest.mark.parametrize("undocumented", ["flat", "sections"])
def test_a_list_can_shrink_where_a_diff_goes_by_index(world, undocumented):
    world.read_as(list_diff="per_index", undocumented_settings=undocumented)
    world.console.add_agent("Support", prompt="Be kind.")
    tools = [TRANSFER, {"type": "end_call", "name": "bye", "description": "End."}]
    words = [{"word": word, "pronunciation": word} for word in "ab"]
    for start in (0, 1):
        declare(world, tools=tools[start:], pronunciationDicts=words[start:])
        result = world.apply()
        assert result.status == 0, result.text


@pytest.mark.parametrize("clear_variable", ["omitted", "empty", "null"])
def test_a_variable_is_removed_where_every_write_needs_the_prompt(world, clear_variable):
    world.read_as(draft_without_prompt="refused", clear_variable=clear_variable)
    support = world.console.add_agent("Support", prompt="Be kind.", settings={"defaultVariables": {"team": "a"}})
    declare(world, defaultVariables={})
    assert world.apply().status == 0
    assert world.console.settings(support)["defaultVariables"] == {}


@pytest.mark.parametrize("draft_without_prompt", ["accepted", "refused"])
@pytest.mark.parametrize(
    ("first", "later", "status"),
    [("Hi.", {"tool_refs": []}, 0), ("Typed by hand.", {"settings": {"firstMessage": "Hi."}}, 3)],
)
def test_a_leftover_of_two_edits_is_taken_up_unless_one_covers_a_setting(
    world, draft_without_prompt, first, later, status
):
    world.read_as(draft_without_prompt=draft_without_prompt)
    held = [world.console.add_tool(client_tool("a"))]
    support = world.console.add_agent("Support", prompt="Be kind.", tool_refs=held)
    world.console.edit_draft(support, editor=None, settings={"firstMessage": first})
    world.console.edit_draft(support, editor=None, **later)
    declare(world, firstMessage="Hi.")
    assert world.apply().status == status
    assert world.console.live(support).tool_refs == held


def is_shared(world):
    return world.platform.agents[world.console.agent_id("Support")].details.get("visibleToEveryone", False)


@pytest.mark.parametrize(
    ("fault", "status"),
    [({"drop": True}, 0), ({"status": 400, "lands": True}, 0), ({"status": 400}, 1), ({"status": 503, "times": 5}, 1)],
)
def test_a_new_agent_is_filled_only_once_everyone_sees_it(world, fault, status):
    world.configure(createAgents=True)
    world.declare({"kind": "Agent", "name": "Support", "prompt": "Be kind."})
    world.sandbox.inject(Fault("PATCH", "^/agent/", **fault))
    assert (world.apply().status, is_shared(world)) == (status, not status)
    assert (world.apply().status, is_shared(world)) == (0, True)


@pytest.mark.parametrize(("creates", "prompt", "shared"), [(True, "", True), (True, "Old.", False), (False, "", False)])
def test_only_an_agent_that_a_run_may_have_left_empty_is_made_visible(world, creates, prompt, shared):
    world.configure(createAgents=creates)
    world.console.add_agent("Support", prompt=prompt)
    world.declare({"kind": "Agent", "name": "Support", "prompt": "Be kind."})
    assert (world.apply().status, is_shared(world)) == (0, shared)
