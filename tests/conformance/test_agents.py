"""Agents and secrets, on the platforms where toolsync writes them. No agent is ever left without a tool it names."""

import pytest

from tests.conformance.accounts import for_each, where, writes_agents, writes_secrets
from tests.support.world import agent, secret

with_agents, with_secrets = where(writes_agents), where(writes_secrets)


@where(lambda kind: not writes_agents(kind))
def test_an_agent_is_skipped_where_none_can_be_written(account):
    account.declare(account.tool("a"), agent("Support"))
    result = account.apply()
    assert result.actions == [("create", "a", "done")]
    assert result.json["skipped"] == ["agent Support"]


@with_agents
def test_an_agent_has_a_tool_that_exists_at_every_moment(account, every_write):
    seen = set()
    account.sandbox.after = lambda *_: seen.add(tuple(account.attached("Support")))
    assert account.apply().status == 0
    assert seen == {("old",), ("new",)}


@with_agents
def test_only_the_references_of_declared_agents_are_written(account, every_write):
    account.add_agent("Sales", "changed")
    assert account.apply().status == 0
    assert account.prompt("Support") == "Be kind."
    assert account.attached("Sales") == ["changed"]


@with_agents
def test_an_agent_keeps_its_old_tool_if_the_new_one_fails(account, every_write):
    account.spoil("create", status=400)
    assert account.apply().status == 1
    assert account.attached("Support") == ["old"]


@with_agents
def test_a_tool_stays_if_it_could_not_be_detached(account, every_write):
    account.spoil("agent", status=403, times=None)
    assert account.apply().action("old")["status"] == "skipped"
    assert account.attached("Support") == ["old"]


@with_agents
def test_an_agent_that_names_no_declared_tool_is_an_error(account):
    account.add_agent("Support")
    account.declare(account.tool("a"), agent("Support", "nothing"))
    assert account.apply().status == 1
    assert account.requests() == []


@with_agents
@pytest.mark.parametrize("count", [0, 2], ids=["missing", "ambiguous"])
def test_an_agent_that_cannot_be_found_is_blocked_and_the_others_deploy(account, count):
    for name in ["Sales", *["Support"] * count]:
        account.add_agent(name)
    account.declare(account.tool("a"), agent("Sales", "a"), agent("Support", "a"))
    result = account.apply()
    assert result.action("Support")["status"] == "blocked"
    assert account.attached("Sales") == ["a"]


@with_agents
def test_two_repositories_share_an_account_and_an_agent(account):
    account.add_agent("Shared")
    for turn, (mine, theirs) in enumerate([("crm", "orders"), ("orders", "crm")] * 2):
        account.configure(prune=[f"{mine}_*"])
        account.declare(account.tool(f"{mine}_find"), agent("Shared", f"{mine}_find", keep=[f"{theirs}_*"]))
        assert len(account.apply().actions) == (2 if turn < 2 else 0)
    assert account.attached("Shared") == ["crm_find", "orders_find"]


@for_each("status", lambda kind: kind.waits("agent") if writes_agents(kind) else ())
def test_a_tool_that_a_teammate_attaches_while_the_write_waits_stays_attached(account, status):
    account.add("a")
    account.add("crm_find")
    account.add_agent("Support")
    account.declare(account.tool("a"), agent("Support", "a", keep=["crm_*"]))
    account.during_wait("agent", status, lambda: account.attach("Support", "crm_find"))
    result = account.apply()
    assert account.attached("Support") == {0: ["a", "crm_find"], 3: ["crm_find"]}[result.status]


@with_agents
def test_a_tool_that_is_deleted_while_the_write_waits_is_not_attached(account):
    account.add("a")
    account.add_agent("Support")
    account.declare(account.tool("a"), agent("Support", "a"))
    account.during_wait("agent", 429, lambda: account.remove("a"))
    assert account.apply().status != 0
    assert account.attached("Support") == []


@with_agents
def test_an_agent_is_not_written_once_the_manifests_have_changed(account):
    account.add("a")
    account.add_agent("Support")
    account.declare(account.tool("a"), agent("Support", "a"))
    account.during_wait("agent", 429, lambda: account.declare(account.tool("a"), agent("Support")))
    result = account.apply()
    assert account.attached("Support") == []
    assert result.status == 3


@with_agents
def test_a_reference_to_a_tool_that_is_gone_is_removed(account):
    account.add("gone")
    account.add_agent("Support", "gone")
    account.remove("gone")
    account.declare(agent("Support"))
    assert account.apply().status == 0
    assert account.attached("Support") == []


@with_secrets
def test_a_secret_exists_before_the_tool_that_names_it(account, every_write):
    secrets = []
    account.after("create", lambda: secrets.extend(account.secrets()))
    account.apply()
    assert secrets == ["KEY"]


@with_secrets
@pytest.mark.parametrize("value", [None, ""])
def test_a_secret_without_a_value_holds_back_only_what_needs_it(account, monkeypatch, value):
    if value is not None:
        monkeypatch.setenv("TOOLSYNC_SECRET_KEY", value)
    account.declare(account.tool_with_secret("a", "KEY"), account.tool("b"), secret("KEY"))
    result = account.apply()
    assert result.status == 1
    assert result.actions == [("create", "KEY", "failed"), ("create", "a", "skipped"), ("create", "b", "done")]
    assert "TOOLSYNC_SECRET_KEY" in result.action("KEY")["reason"]


@with_secrets
def test_a_tool_that_names_a_missing_secret_is_blocked(account):
    account.declare(account.tool_with_secret("a", "KEY"))
    assert account.apply().status == 3
    assert account.writes() == []


@with_secrets
def test_a_stored_secret_is_neither_overwritten_nor_pruned(account, every_write):
    account.add_secret("KEY", "theirs")
    account.add_secret("OTHER", "theirs")
    assert account.apply().status == 0
    assert account.secrets() == {"KEY": "theirs", "OTHER": "theirs"}


@with_secrets
def test_a_secret_that_someone_stores_while_the_write_waits_is_not_overwritten(account, every_write):
    account.during_wait("secret", 429, lambda: account.add_secret("KEY", "theirs"))
    assert account.apply().status == 0
    assert account.secrets() == {"KEY": "theirs"}


@with_secrets
def test_the_value_of_a_secret_is_not_shown_even_if_the_platform_echoes_it(account, monkeypatch):
    def echo(request, response):
        if account.is_route("secret", request):
            response.body = account.error_body(f"echo {request.body.decode()} {request.json!r}")

    monkeypatch.setenv("TOOLSYNC_SECRET_KEY", 'vault"MARK')
    account.declare(secret("KEY"))
    account.spoil("secret", status=400, times=None)
    account.sandbox.after = echo
    result = account.apply()
    assert "echo" in result.action("KEY")["reason"]
    assert "MARK" not in result.text
