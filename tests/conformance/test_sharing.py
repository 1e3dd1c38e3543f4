"""What `owns` and `external` keep a project from doing to another team's tools."""

import pytest

from tests.conformance.accounts import where, writes_agents
from tests.support.world import agent

CRM = {"name": "crm_lookup", "external": True}


@pytest.mark.parametrize(("name", "old"), [("theirs", []), ("my_b", []), ("my_a", ["theirs"])])
def test_a_name_outside_owns_cannot_be_declared_or_renamed_from(account, name, old):
    account.configure(owns=["my_*", "!my_b"])
    account.add("theirs", "By hand.")
    account.declare(account.tool(name) | {"renamedFrom": old})
    result = account.apply()
    assert result.status == 1
    assert "outside what environment 'production' owns" in result.text
    assert account.writes() == []


def test_pruning_spares_what_is_not_owned_and_what_is_external(account):
    account.configure(owns=["my_*", "crm_*"], prune=True)
    for name in ("my_old", "theirs", "crm_lookup"):
        account.add(name)
    account.declare(account.tool("my_new"), CRM)
    assert account.apply().status == 0
    assert account.tool_names() == ["crm_lookup", "my_new", "theirs"]


def test_an_external_tool_does_not_raise_the_delete_limit(account):
    account.configure(prune=True)
    account.add("old")
    account.declare(CRM)
    assert account.apply().actions == [("delete", "old", "blocked")]


@where(lambda kind: kind.target in ("atoms", "elevenlabs"))
@pytest.mark.parametrize("protection", ["owns", "external"])
def test_a_pinned_id_does_not_reach_another_teams_tool(account, protection):
    account.configure(owns=["my_*" if protection == "owns" else "*"])
    account.add("crm_lookup")
    account.declare(account.tool("my_a") | {"id": account.tool_id("crm_lookup")}, *[CRM] * (protection == "external"))
    assert account.apply().status == 3
    assert account.writes() == []


@where(writes_agents)
def test_an_agent_gets_an_external_tool(account):
    account.configure(owns=["my_*"])
    account.add("crm_lookup", "Theirs.")
    account.add_agent("Support")
    account.declare(CRM, agent("Support", "crm_lookup"))
    assert account.apply().actions == [("update", "Support", "done")]
    assert account.attached("Support") == ["crm_lookup"]
    assert account.apply().actions == []


@where(writes_agents)
def test_a_missing_external_tool_blocks_only_its_agents(account):
    account.add_agent("Support")
    account.declare(CRM, account.tool("a"), agent("Support", "a", "crm_lookup"))
    result = account.apply()
    assert result.actions == [("create", "a", "done"), ("update", "Support", "blocked")]
    assert "'crm_lookup' is not on the platform" in result.action("Support")["reason"]


@where(lambda kind: kind.names_can_repeat and kind.declared().writes_agents)
def test_copies_of_an_external_tool_stay_and_block_its_agents(account):
    account.configure(prune=True, maxDeletes=5)
    account.add("crm_lookup")
    account.add("crm_lookup")
    account.add_agent("Support")
    account.declare(CRM, agent("Support", "crm_lookup"))
    assert account.apply().actions == [("update", "Support", "blocked")]
    assert account.writes() == []


def test_an_external_tool_is_not_pulled(account):
    account.add("crm_lookup")
    account.add_agent("Support", "crm_lookup")
    account.declare(CRM)
    assert account.run("pull").status == 0
    assert list(account.root.glob("tools.d/**/crm_lookup*")) == []
    assert account.plan().actions == []


def test_a_rename_does_not_reach_an_external_tool_that_is_pinned_under_another_name(account):
    account.add("theirs")
    (listed,) = account.run("list", "--format", "json").json["tools"]
    account.declare(account.tool("ours", renamedFrom=["theirs"]), {"name": "crm", "external": True, "id": listed["id"]})
    assert account.apply().status == 3
    assert account.writes() == []
