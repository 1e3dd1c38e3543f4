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
    for caller in ({"city": "Oslo", "debug": 1}, {"city": "Oslo", "debug": True}, {"agent": "Bob"}, {}, "Bob", {}):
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


@pytest.mark.parametrize(
    ("editor", "undocumented", "edit"),
    [
        ("Teammate", "nowhere", {"synthesizer": {"speed": 2}}),
        (None, "nowhere", {"synthesizer": {"speed": 2}}),
        (None, "flat", {"firstMessage": "Hi.", "customLLMWebSocketUrl": "wss://example.com"}),
    ],
)
def test_a_drafted_setting_that_no_block_could_show_is_not_published(world, editor, undocumented, edit):
    world.read_as(undocumented_settings=undocumented)
    support = world.console.add_agent("Support", prompt="Be kind.")
    world.console.edit_draft(support, editor=editor, settings=edit)
    declare(world, firstMessage="Hi.")
    assert (world.apply().status, world.console.live(support).settings) == (3, {})


def test_a_refused_publish_leaves_no_draft_to_block_the_correction(world):
    world.console.add_agent("Support", prompt="Be kind.")
    world.sandbox.inject(Fault("POST", "/publish", status=400))
    for message, status in (("Refused.", 1), ("Corrected.", 0)):
        declare(world, firstMessage=message)
        assert world.apply().status == status


def test_an_empty_text_clears_a_document_where_only_null_does(world):
    world.read_as(clear_document="null")
    settings = {"globalKnowledgeBaseId": world.console.add_document("FAQ")}
    support = world.console.add_agent("Support", prompt="Be kind.", settings=settings)
    declare(world, globalKnowledgeBaseId="")
    assert (world.apply().status, world.console.live(support).settings) == (0, {})


def test_a_variables_name_may_hold_a_dot_where_only_a_diff_shows_it(world):
    world.read_as(undocumented_settings="sections")
    support = world.console.add_agent("Support", prompt="Be kind.")
    declare(world, defaultVariables={"shop.city": "Oslo"})
    assert (world.apply().status, world.console.settings(support)["defaultVariables"]) == (0, {"shop.city": "Oslo"})


def test_a_plan_shows_both_numbers_of_a_transfer(world):
    world.console.add_agent("Support", prompt="Be kind.", inline_tools=[TRANSFER | {"transferNumber": "+4712345678"}])
    declare(world, tools=[TRANSFER | {"transferNumber": "+4787654321"}])
    assert "transferNumber: +4712345678 → +4787654321" in world.run("plan").out


@pytest.fixture
def signed(world):
    """An agent whose call before a conversation has a credential that only the console has."""
    call = {"url": "https://crm.example.com", "headers": {"Authorization": "Bearer hunter2hunter2"}}
    return world.console.add_agent("Support", prompt="Be kind.", settings={"preCallAPI": call})


def test_neither_a_bare_scheme_nor_a_secrets_name_replaces_a_credential(world, signed):
    world.console.add_secret("CRM")
    declare(world, preCallAPI={"headers": {"Authorization": "Bearer "}})
    action = world.plan().action("Support")
    assert (action["blockedBy"], "vault" in action["reason"]) == (["credential-lost"], False)
    declare(world, preCallAPI={"headers": {"Authorization": {"secret": "CRM"}}})
    assert "cannot take a vault secret" in world.run("plan").text


def test_the_first_commit_to_declare_a_url_does_not_move_its_credential(world, signed):
    def committed(**block):
        declare(world, **block)
        world.commit()
        return world.apply()

    assert committed(firstMessage="Hi.").status == 0
    assert committed(preCallAPI={"url": "https://example.net"}).action("Support")["blockedBy"] == ["secret-to-new-host"]
    assert committed(preCallAPI={"url": "https://crm.example.com"}).actions == []
    world.console.publish_settings(signed, {"preCallAPI": {"url": "https://example.org"}})
    assert world.apply().actions == [("update", "Support", "done")]
