"""A prompt goes live with its agent's references, and nobody's own prompt or inline tool is lost on the way."""

import pytest

from tests.conformance.accounts import where, writes_prompts
from tests.support.world import agent

everywhere = where(writes_prompts)
with_drafts = where(lambda kind: "publish" in kind.routes)

OURS, THEIRS = "Call a.", "Say hello first."
TOKEN = "sk_live_9f8e7d6c5b4a39281706f5e4"
AUTHORS = pytest.mark.parametrize("editor", ["Ada", None])


def stage(account, prompt=OURS):
    account.add("a")
    account.add_agent("Support")
    declare(account, prompt)


def declare(account, prompt):
    account.declare(account.tool("a"), agent("Support", "a", prompt=prompt))


def saved(account):
    files = (account.root / ".toolsync/backups").rglob("*")
    return "".join(file.read_text() for file in files if file.suffix in (".md", ".yaml"))


def support(account):
    return account.console.agent_id("Support")


@everywhere
def test_a_prompt_and_its_references_are_one_write_with_a_backup(account):
    stage(account)
    assert account.apply().status == 0
    assert (account.prompt("Support"), account.attached("Support")) == (OURS, ["a"])
    going_live = account.routes.get("publish", account.routes["agent"])[0]
    assert sum(write.startswith(going_live) for write in account.writes()) == 1
    assert saved(account) == "Be kind."
    assert account.plan().actions == []


@everywhere
def test_a_prompt_published_since_the_plan_stays(account):
    stage(account)
    account.declare(account.tool("a"), account.tool("b"), agent("Support", "a", prompt=OURS))
    account.after("create", lambda: account.set_prompt("Support", THEIRS))
    assert "changed its prompt since the plan" in account.apply().action("Support")["reason"]
    assert account.prompt("Support") == THEIRS


@everywhere
def test_no_tool_is_detached_under_a_prompt_published_since_the_plan(account):
    account.add("a")
    account.add_agent("Support", "a")
    account.declare(account.tool("a"), account.tool("b"), agent("Support", "b", prompt="Be kind."))
    account.after("create", lambda: account.set_prompt("Support", "Call a."))
    assert "still names 'a', which it loses" in account.apply().action("Support")["reason"]
    assert account.attached("Support") == ["a"]


@everywhere
def test_the_digest_covers_both_prompts(account):
    stage(account)
    digests = {account.plan().json["digest"]}
    declare(account, "Call a twice.")
    digests.add(account.plan().json["digest"])
    account.set_prompt("Support", THEIRS)
    assert len(digests | {account.plan().json["digest"]}) == 3


@everywhere
def test_hold_keeps_a_console_prompt_and_lets_a_commit_through(account):
    account.configure(onDrift="hold")
    stage(account, "Be kind.")
    account.commit()
    declare(account, OURS)
    account.commit()
    assert account.apply().action("Support")["origin"] == "git"
    account.set_prompt("Support", THEIRS)
    held = account.apply("--overwrite", "a")
    assert (held.status, held.action("Support")["origin"]) == (3, "console")
    assert account.apply("--overwrite", "Support").status == 0
    assert account.prompt("Support") == OURS
    assert THEIRS in saved(account)


@everywhere
@pytest.mark.parametrize("lead", ["Send Authorization: Bearer", "Our key is"])
def test_a_credential_in_a_prompt_reaches_no_output(account, lead):
    escaped = TOKEN.replace("_", "\\_")
    stage(account, f"Password: ask for it.\n{lead} {TOKEN}\nOr {escaped}")
    account.spoil("agent", status=422, body=account.error_body(f"cannot take {TOKEN}"))
    result = account.apply()
    assert result.action("Support")["status"] == "failed"
    assert "Password: ask for it." in result.text
    assert TOKEN[8:] not in result.text


@with_drafts
@AUTHORS
def test_an_unpublished_prompt_blocks_the_agent(account, editor):
    stage(account)
    account.console.edit_draft(support(account), prompt=THEIRS, editor=editor)
    assert account.apply().status == 3
    assert account.writes() == []


@with_drafts
@AUTHORS
@pytest.mark.parametrize("zero", ["refused", "guards"])
def test_a_prompt_begun_at_the_first_write_stays_in_the_draft(account, editor, zero):
    account.read_as(expected_revision_zero=zero)
    stage(account)
    account.on_request(
        "PUT", "/draft", lambda: account.console.edit_draft(support(account), prompt=THEIRS, editor=editor)
    )
    assert "nothing was published" in account.apply().action("Support")["reason"]
    assert account.apply().status == 3
    assert (account.prompt("Support"), account.console.draft(support(account)).prompt) == ("Be kind.", THEIRS)


def playbooks(prompt, **more):
    return {"playbooks": [{"id": "fraud", "name": "Fraud", "prompt": prompt, **more}, {"id": "x", "prompt": "Hi.\n"}]}


@with_drafts
@pytest.mark.parametrize("zero", ["refused", "guards"])
def test_a_playbook_prompt_begun_at_the_first_write_stays_in_the_history(account, zero):
    account.read_as(expected_revision_zero=zero)
    account.console.add_agent("Support", workflow_type="multi_agents", playbooks=playbooks("Old."))
    account.declare({"kind": "Agent", "name": "Support", "playbooks": {"fraud": {"prompt": OURS}}})
    account.on_request(
        "PUT", "/draft", lambda: account.console.edit_draft(support(account), playbooks=playbooks(THEIRS), editor=None)
    )
    assert [account.apply().status, account.apply().status] == [3, 3]
    assert account.console.live(support(account)).playbooks == playbooks("Old.")
    assert account.console.draft(support(account))


@with_drafts
def test_a_prompt_published_at_the_first_write_stays_though_the_head_trails(account):
    account.read_as(head="trails")
    account.console.add_agent("Support", workflow_type="multi_agents", playbooks=playbooks("Old."))
    account.declare({"kind": "Agent", "name": "Support", "playbooks": {"fraud": {"prompt": OURS}}})

    def publish():
        account.console.publish_prompt(support(account), THEIRS, playbook="fraud")
        # The console's own publish shows at once, unlike one that comes out of a scan.
        account.platform.agents[support(account)].live_branch.head_shows_at = account.platform.clock() + 10

    account.on_request("PUT", "/draft", publish)
    assert "since the plan" in account.apply().action("Support")["reason"]
    assert account.console.live(support(account)).playbooks == playbooks(THEIRS)


@with_drafts
def test_a_refused_write_is_not_resent_over_a_head_that_trails(account):
    account.read_as(head="trails", draft_without_prompt="refused")
    stage(account)

    def publish():
        account.console.publish_prompt(support(account), THEIRS)
        account.platform.agents[support(account)].live_branch.head_shows_at = account.platform.clock() + 10

    account.on_request("PUT", "/draft", publish)
    assert account.apply().status == 3
    assert len([write for write in account.writes() if write.startswith("PUT")]) == 1


@with_drafts
@pytest.mark.parametrize("typed", [False, True])
def test_a_failed_scan_discards_only_a_draft_that_is_all_ours(account, typed):
    stage(account)
    account.platform.scan_failure = "unsafe"
    if typed:
        account.after("publish", lambda: account.console.edit_draft(support(account), prompt=THEIRS, editor=None))
    assert account.apply().status == 1
    assert getattr(account.console.draft(support(account)), "prompt", None) == (THEIRS if typed else None)


@with_drafts
@pytest.mark.parametrize(("editor", "status"), [(None, 0), ("Ada", 3)])
@pytest.mark.parametrize("now", ["Be kind.", "Call a twice."])
def test_a_draft_with_an_earlier_commits_prompt_is_a_leftover_only_from_the_keys_user(account, editor, status, now):
    stage(account, "First.")
    account.commit()
    account.console.edit_draft(support(account), prompt="First.", editor=editor)
    declare(account, OURS)
    account.commit()
    account.console.edit_draft(support(account), prompt=OURS, editor=editor)
    declare(account, now)
    account.commit()
    assert account.apply().status == status
    assert account.prompt("Support") == ("Be kind." if status else now)


@with_drafts
@pytest.mark.parametrize(
    "readings",
    [{}, {"stored_prompt": "trimmed", "expected_revision_zero": "guards"}, {"draft_without_prompt": "refused"}],
)
@pytest.mark.parametrize("multi", [False, True])
def test_a_prompt_costs_at_most_one_more_request(account, readings, multi):
    account.read_as(**readings)
    account.add("a")
    counts = []
    for name, prompt in (("Plain", {}), ("Support", {"prompt": "  Call a.  "})):
        kind = {"workflow_type": "multi_agents", "playbooks": playbooks("Old.")} if multi else {"prompt": "Old."}
        account.console.add_agent(name, **kind)
        fields = {"playbooks": {"fraud": {"toolRefs": ["a"], **prompt}}} if multi else prompt
        account.declare(account.tool("a"), agent(name, "a", **fields))
        account.requests()
        assert account.apply().status == 0
        counts.append(len(account.requests()))
    assert counts[1] - counts[0] <= 1
    assert account.plan().actions == []


@with_drafts
def test_a_prompt_that_does_not_read_back_is_never_published(account):
    account.read_as(prompt_read_back="flat_only")
    stage(account)
    assert "prompt" in account.apply().action("Support")["reason"]
    assert (account.prompt("Support"), account.console.draft(support(account))) == ("Be kind.", None)
    account.console.edit_draft(support(account), prompt=THEIRS, editor=None)
    assert account.apply().status == 3


@with_drafts
@pytest.mark.parametrize("leftover", [False, True])
def test_a_prompt_leaves_alone_the_references_that_the_platform_hides(account, leftover):
    account.read_as(references="hidden")
    account.add("a")
    account.add_agent("Support", "a")
    if leftover:
        account.console.edit_draft(support(account), tool_refs=[], editor=None)
    account.declare(agent("Support", prompt=OURS, keep=["a"]))
    assert account.apply().status == 0
    assert (account.prompt("Support"), account.attached("Support")) == (OURS, ["a"])


@with_drafts
@pytest.mark.parametrize("typed", [None, OURS])
def test_a_prompt_is_not_written_over_a_teammates_hidden_references(account, typed):
    account.read_as(references="hidden_in_draft")
    account.add("a")
    account.add_agent("Support", "a")
    declare(account, OURS)
    account.console.edit_draft(support(account), tool_refs=[], prompt=typed)
    assert account.apply().status == 3
    assert account.writes() == []


@with_drafts
def test_a_multi_agent_has_no_main_prompt(account):
    account.console.add_agent("Support", workflow_type="multi_agents", playbooks=playbooks("Old."))
    account.declare(agent("Support", prompt=OURS))
    assert "under 'playbooks'" in account.apply().action("Support")["reason"]


END_CALL = {"type": "end_call", "name": "end", "description": "Built in."}
IGNORE = {"ignore": ["headers.Authorization"]}


def stage_inline(account, inline, **fields):
    account.console.add_agent("Support", prompt=OURS, inline_tools=[inline, END_CALL])
    account.declare(account.tool("a", **fields), agent("Support", "a", replaceInline=True))


@with_drafts
def test_an_inline_tool_moves_to_the_library_with_its_credential(account):
    stage_inline(account, account.tool_with_credential("a", TOKEN), **IGNORE)
    result = account.apply()
    assert result.status == 0
    assert TOKEN not in result.text
    assert TOKEN in account.stored("a")
    assert TOKEN in saved(account)
    revisions = [each.config for each in account.console.revisions(support(account))]
    assert [(len(each.inline_tools), len(each.tool_refs)) for each in revisions] == [(2, 0), (1, 1)]
    assert account.plan().actions == []


@with_drafts
def test_a_playbooks_inline_tool_goes_and_one_that_authenticates_stays(account):
    auth = {"auth": {"weakTools": [account.tool("a")]}}
    held = playbooks("Old.", tools=[account.tool("a"), END_CALL]) | auth
    account.console.add_agent("Support", workflow_type="multi_agents", playbooks=held)
    account.declare(account.tool("a"), agent("Support", playbooks={"fraud": ["a"]}, replaceInline=True))
    assert account.apply().status == 0
    expected = playbooks("Old.", tools=[END_CALL], toolRefs=[account.tool_id("a")]) | auth
    assert account.console.live(support(account)).playbooks == expected


@with_drafts
@pytest.mark.parametrize(
    ("inline", "fields", "blocked", "reason"),
    [
        ({}, {}, "Support", "a credential in headers"),
        ({"novelty": "x"}, IGNORE, "Support", "the field novelty"),
        ({}, {**IGNORE, "url": "https://other.example.com/"}, "a", "new host"),
    ],
)
def test_a_move_that_would_lose_or_leak_something_is_blocked(account, inline, fields, blocked, reason):
    stage_inline(account, account.tool_with_credential("a", TOKEN) | inline, **fields)
    assert reason in account.apply().action(blocked)["reason"]
    assert len(account.console.live(support(account)).inline_tools) == 2


@with_drafts
def test_inline_tools_with_different_credentials_do_not_become_one(account):
    for name in ("One", "Two"):
        account.console.add_agent(name, inline_tools=[account.tool_with_credential("a", TOKEN + name)])
    account.declare(account.tool("a", **IGNORE), *(agent(name, "a", replaceInline=True) for name in ("One", "Two")))
    assert "differ in headers.Authorization" in account.apply().action("a")["reason"]
    assert account.writes() == []


@with_drafts
def test_an_inline_tool_edited_since_the_plan_stays(account):
    stage_inline(account, account.tool("a"))

    def edit():
        account.console.edit_draft(support(account), inline_tools=[account.tool("a", description=THEIRS)])
        account.console.publish(support(account))

    account.after("create", edit)
    assert "changed its inline tool a" in account.apply().action("Support")["reason"]


@with_drafts
def test_playbooks_whose_ids_give_one_file_name_each_have_a_backup(account):
    held = {"playbooks": [{"id": "A", "prompt": "First."}, {"id": "a", "prompt": "Second."}]}
    account.console.add_agent("Support", workflow_type="multi_agents", playbooks=held)
    account.declare(agent("Support", playbooks={"A": {"prompt": OURS}, "a": {"prompt": OURS}}))
    assert account.apply().status == 0
    assert saved(account) in ("First.Second.", "Second.First.")
