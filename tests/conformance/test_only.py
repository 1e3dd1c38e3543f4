"""`--only` ships some names and what they need, and weakens no guard."""

import pytest

from controller import Project
from tests.conformance import test_prompt_order as renames
from tests.conformance.accounts import where, writes_agents, writes_secrets
from tests.support.world import agent, secret


def declare(account, *names):
    account.declare(*map(account.tool, names))


def test_the_rest_is_left_out_and_every_format_says_so(account):
    declare(account, "fix", "later")
    result = account.apply("--only", "f*")
    assert account.tool_names() == ["fix"]
    assert result.json["leftOut"] == 1
    for form in ("text", "markdown"):
        shown = account.run("plan", "--only", "fix", "--format", form).out
        assert "1 change left out" in shown
        assert "in sync" not in shown


@pytest.mark.parametrize("patterns", [("fix", "fxi"), ("*", "!fxi"), ("!fix",)])
def test_a_pattern_that_selects_nothing_is_named_before_any_write(account, patterns):
    declare(account, "fix")
    result = account.apply(*(f"--only={each}" for each in patterns))
    assert result.status == 1
    assert f"'{patterns[-1]}'" in result.err
    assert account.writes() == []


@where(lambda kind: writes_agents(kind) and writes_secrets(kind))
def test_a_delete_brings_the_publish_its_tools_and_their_secrets(account, monkeypatch):
    monkeypatch.setenv("TOOLSYNC_SECRET_KEY", "value")
    account.configure(prune=True)
    account.add("old")
    account.add_agent("Support", "old")
    account.declare(account.tool_with_secret("new", "KEY"), secret("KEY"), agent("Support", "new"), account.tool("x"))
    assert account.apply("--only", "old").status == 0
    assert account.tool_names() == ["new"]
    assert account.attached("Support") == ["new"]


@renames.both
@pytest.mark.parametrize("name", [renames.OLD, renames.NEW, "Sales"])
def test_any_part_of_a_staged_rename_brings_all_of_it(account, name):
    renames.deploy(account)
    renames.declare_rename(account, account.tool("later"))
    assert renames.apply(account, "--only", name).status == 0
    assert account.tool_names() == [renames.NEW]


def test_a_rename_leaves_only_the_new_name(account):
    account.add("old")
    account.declare(account.tool("new", renamedFrom=["old"]), account.tool("later"))
    account.apply("--only", "new")
    assert account.tool_names() == ["new"]


def test_the_delete_limit_counts_what_is_left_out(account):
    account.configure(prune=True, maxDeletes=1)
    declare(account, "kept")
    account.add("a")
    saved = account.root / "plan.json"
    account.plan("--only", "a", "--out", saved)
    account.add("b")
    assert account.apply("--only", "a").actions == [("delete", "a", "blocked")]
    assert "no longer give the plan" in account.apply("--plan", saved).err
    account.plan("--only", "a", "--out", saved)
    assert account.apply("--plan", saved, "--allow-deletes", 2).status == 0
    assert account.tool_names() == ["b"]


def test_hold_stays(account):
    account.configure(onDrift="hold")
    account.add("fix", "Written in the console.")
    declare(account, "fix", "later")
    account.commit()
    assert account.apply("--only", "fix").actions == [("update", "fix", "blocked")]


@renames.both
def test_fail_on_stays_though_its_cause_is_left_out(account):
    account.configure(prune=True, failOn=["likely-rename"])
    account.add("old", "Same.")
    account.declare(account.tool("new", description="Same."))
    assert account.apply("--only", "new").actions == [("create", "new", "blocked")]


def test_a_saved_plan_keeps_its_selection_whatever_happens_to_the_rest(account):
    declare(account, "fix", "later")
    saved = account.root / "plan.json"
    account.plan("--only", "fix", "--out", saved)
    declare(account, "fix", "other", "more")
    assert "was planned with --only fix" in account.apply("--plan", saved, "--only", "fi*").err
    assert account.writes() == []
    assert account.apply("--plan", saved).actions == [("create", "fix", "done")]


def test_the_python_api_applies_the_selection_of_its_plan(account):
    declare(account, "fix", "later")
    project = Project.load(account.root)
    assert project.apply(project.plan(only="fix")).left_out == 1
    assert account.tool_names() == ["fix"]
