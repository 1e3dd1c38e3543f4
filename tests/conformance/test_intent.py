"""Exclusions, ignored fields, masks, orders and console renames: what is written is what was meant."""

import pytest
import yaml

from tests.conformance.accounts import where, writes_agents, writes_secrets
from tests.support.world import Project, agent, api_tool, client_tool, code_tool, secret

on_atoms = where(lambda kind: kind.target == "atoms")


def manifests(account):
    return yaml.safe_load((account.root / "tools.d/all.yaml").read_text())


def test_the_last_pattern_that_matches_decides_what_is_pruned(account):
    account.configure(prune=["*", "!growth_*", "growth_old"], maxDeletes=9)
    for name in ("growth_x", "growth_old", "other"):
        account.add(name)
    account.declare(account.tool("a"))
    account.apply()
    assert account.tool_names() == ["a", "growth_x"]


@on_atoms
@pytest.mark.parametrize(
    "patterns", ['["*", !g_*]', '["*", !g_*, a]', '["*", ! g_*]', '["*", "! g_*"]', "\n    - !g_*"]
)
def test_an_exclusion_that_would_be_misread_is_refused(account, patterns):
    account.write("toolsync.yaml", f"version: 1\nenvironments:\n  production:\n    prune: {patterns}\n")
    account.declare(account.tool("a"))
    result = account.run("validate")
    assert result.status == 1
    assert "'!'" in result.text


@where(writes_agents)
def test_keep_excludes_too(account):
    account.configure()
    account.add("crm_a")
    account.add("crm_b")
    account.add_agent("Support", "crm_a", "crm_b")
    account.declare(agent("Support", keep=["crm_*", "!crm_b"]))
    account.apply()
    assert account.attached("Support") == ["crm_a"]


def test_a_placeholder_is_not_created_unless_that_is_waived(account):
    account.configure()
    tool = account.tool("a", description="(set on the platform)", ignore=["description"])
    account.declare(tool)
    assert "without description" in account.apply().action("a")["reason"]
    account.declare(tool | {"createWithout": ["description"]})
    assert account.apply().status == 0


@on_atoms
def test_a_create_names_the_ignored_fields_that_have_no_value(account):
    ignore = ["timeout", "url", "headers.a", "headers.X-Key", "queryParams.k", "requestBody.a.b", "auth"]
    account.declare(account.tool("a", headers={"A": "1"}, ignore=ignore))
    account.configure()
    reason = account.plan().action("a")["reason"]
    assert [entry for entry in ignore if entry in reason] == ignore[3:]


def test_the_embedded_sandbox_takes_a_tool_without_its_ignored_fields(tmp_path):
    project = Project(tmp_path)
    project.configure(sandbox=True)
    project.declare(api_tool("a", ignore=["headers.X-Key"]))
    assert project.apply().status == 0


def test_a_masked_unknown_field_is_not_written_back(account):
    account.configure()
    account.add_unknown("a", "tool", "********")
    account.declare(account.tool_with_nesting("a", description="Changed."))
    assert "novelty is masked" in account.apply().action("a")["reason"]
    assert account.writes() == []


@on_atoms
@pytest.mark.parametrize("mask", ["Bearer ••••", "sk-****abcd", "[REDACTED]", "sk-...abcd", "a=1; b=2; s=***"])
def test_a_masked_ignored_header_is_not_written_back(account, mask):
    account.configure()
    account.console.add_tool(account.tool("a", headers={"X-Key": mask}))
    account.declare(account.tool("a", description="Changed.", ignore=["headers.x-key"]))
    assert account.apply().actions == [("update", "a", "blocked")]


@on_atoms
def test_stars_that_are_meant_are_written(account):
    account.configure()
    account.declare(account.tool("a", description="Reads the card as ****1234.", requestBody={"fill": "****"}))
    assert account.apply().status == 0


@on_atoms
def test_neither_a_pull_nor_a_backup_brings_a_mask_back(account):
    account.configure(prune=True, maxDeletes=1)
    account.console.add_tool(account.tool("a", requestBody='{"shop": "****", "page": 1}'))
    account.run("pull")
    pulled = account.root / "tools.d/a.yaml"
    assert "****" not in pulled.read_text()
    pulled.unlink()
    account.declare(account.tool("b"))
    account.apply()
    pulled.write_text(account.backups()[0].read_text())
    assert "requestBody.shop is masked" in account.apply().action("a")["reason"]


@where(lambda kind: kind.target != "toy")
def test_another_order_is_no_difference(account):
    account.configure()
    make, field = (code_tool, "parameters") if account.target == "kore" else (client_tool, "llmParameters")

    def declare(names):
        rows = [{"name": name, "type": "enum", "description": "One.", "values": list(names)} for name in names]
        account.declare(make("a", **{field: rows}))

    declare("bca")
    account.apply()
    declare("cab")
    assert account.plan().actions == []
    assert "1 unchanged" in account.run("pull").out


@where(writes_agents)
def test_pull_takes_a_tool_that_an_agent_already_lists(account):
    account.configure()
    account.add("find_orders")
    account.add_agent("Support")
    account.declare(account.tool("find_order"), agent("Support", "find_orders"))
    assert "toolsync pull --env production find_orders`, or move it to 'keep'" in account.run("plan").err
    if account.target == "atoms":
        assert account.run("pull", "find_orders").status == 0
        account.apply()
        assert account.attached("Support") == ["find_orders"]


@on_atoms
@pytest.mark.parametrize("names", [(), ("new",), ("old",)])
def test_pull_follows_a_rename_in_the_console(account, names):
    account.configure()
    account.add("new", "Does old.")
    account.add_agent("Support", "new")
    account.declare(account.tool("old"), agent("Support", "old"))
    assert account.run("pull", *names).status == 0
    assert manifests(account) == [account.tool("new", description="Does old."), agent("Support", "new")]


@on_atoms
def test_pull_leaves_a_rename_that_it_cannot_be_sure_of(account):
    account.configure()
    account.console.add_tool(account.tool("new", url="https://elsewhere.example/"))
    account.add_agent("Support", "new")
    account.declare(account.tool("old"), agent("Support", "old"))
    result = account.run("pull")
    assert result.status == 3
    assert "tool old in tools.d/all.yaml (it is not on the platform, and may have been renamed to new" in result.out
    assert manifests(account)[1] == agent("Support", "old")


@where(writes_secrets)
@pytest.mark.parametrize("value", ["value\n", " value", "\ufeffvalue"])
def test_a_secret_with_whitespace_around_it_is_not_stored(account, monkeypatch, value):
    account.configure()
    monkeypatch.setenv("TOOLSYNC_SECRET_KEY", value)
    account.declare(secret("KEY"))
    assert "TOOLSYNC_SECRET_KEY starts or ends with" in account.apply().action("KEY")["reason"]
    assert account.secrets() == {}
