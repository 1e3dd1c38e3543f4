"""What an apply may write and delete when nothing goes wrong and nobody else is at work."""

import pytest

from controller.platforms import platform_names
from tests.conformance.accounts import ACCOUNTS, where
from tests.support.forking import exit_status, fork


def test_every_registered_platform_has_an_account():
    assert sorted(ACCOUNTS) == sorted(platform_names())


def test_a_plan_only_reads(account, every_write):
    assert account.plan("--detailed-exitcode").status == 2
    assert account.writes() == []


def test_an_apply_converges_and_the_next_writes_nothing(account, every_write):
    assert account.apply().status == 0
    every_write()
    account.writes()
    assert account.apply().actions == []
    assert account.writes() == []


def test_a_suspended_environment_is_not_written(account, every_write):
    account.configure(prune=True, suspend=True)
    assert account.apply().status == 3
    assert account.writes() == []


def test_moving_a_file_writes_nothing(account):
    account.add("a")
    account.declare(account.tool("a"), path="tools.d/moved/Elsewhere.YML")
    assert account.apply().actions == []


def test_drift_is_reverted_and_the_plan_names_the_agents_that_it_reaches(account):
    account.add("a", "By hand.")
    account.add_agent("Support", "a")
    account.declare(account.tool("a"))
    assert account.apply().action("a")["agents"] == ["Support"]
    assert account.description("a") == "Does a."


def test_an_ignored_field_keeps_the_platforms_value(account):
    account.add("a", "By hand.")
    account.declare(account.tool_with_credential("a", "value") | {"ignore": ["description"]})
    assert account.apply().actions == [("update", "a", "done")]
    assert account.description("a") == "By hand."


def test_held_drift_stays_until_it_is_pulled(account):
    account.configure(onDrift="hold")
    for description in ("First.", "Second."):
        account.declare(account.tool("a", description=description))
        account.commit()
        assert account.apply().status == 0
    account.edit("a", "By hand.")
    account.add("b")
    assert account.apply().actions == [("update", "a", "blocked")]
    assert account.run("pull").status == 0
    plan = account.plan()
    assert plan.actions == []
    assert plan.json["unmanaged"] == 0


def test_nothing_is_deleted_without_prune(account):
    account.add("theirs")
    account.declare(account.tool("a"))
    assert account.apply().status == 0
    assert account.tool_names() == ["a", "theirs"]


def test_pruning_spares_what_is_unmatched_foreign_or_in_use(account):
    account.configure(prune=["my_*"], maxDeletes=5)
    for name in ("my_old", "my_used", "theirs"):
        account.add(name)
    account.add_foreign("my_builtin")
    account.add_agent("Support", "my_used")
    account.declare(account.tool("my_new"))
    result = account.apply()
    assert result.status == 3
    assert account.tool_names() == ["my_builtin", "my_new", "my_used", "theirs"]
    assert "agent 'Support'" in result.action("my_used")["reason"]


def test_too_many_deletes_wait_to_be_allowed(account):
    account.configure(prune=True)
    for name in "ab":
        account.add(name)
    assert account.apply().status == 3
    assert account.writes() == []
    assert account.apply("--allow-deletes", 2).status == 0
    assert account.tool_names() == []


@pytest.mark.parametrize("damage", ["missing folder", "unreadable file"])
def test_a_damaged_checkout_deletes_nothing(account, damage):
    account.configure(prune=True, maxDeletes=5)
    for name in "ab":
        account.add(name)
    if damage == "missing folder":
        (account.root / "tools.d").rmdir()
    else:
        account.declare(account.tool("a"))
        account.write("tools.d/b.yaml", b"\xff\x00\xfe\x01\x80")
    assert account.apply().status == 1
    assert account.writes() == []


def test_a_name_that_a_tool_of_another_type_holds_is_blocked(account):
    account.add_foreign("a")
    account.declare(account.tool("a"))
    assert account.apply().status == 3
    assert account.writes() == []


@where(lambda kind: kind.names_can_repeat)
def test_an_exact_copy_goes_without_prune(account):
    account.add("a")
    account.add("a")
    account.declare(account.tool("a"))
    assert account.apply().status == 0
    assert account.tool_names() == ["a"]


@where(lambda kind: kind.names_can_repeat)
def test_twins_that_cannot_be_told_apart_are_both_left(account):
    account.add("a", "One.")
    account.add("a", "Another.")
    account.declare(account.tool("a"))
    assert account.apply().status == 3
    assert account.writes() == []


@pytest.mark.parametrize("write", ["update", "delete"])
def test_a_tool_that_cannot_be_backed_up_is_not_touched(account, write):
    account.configure(prune=True, maxDeletes=1)
    account.add("a", "By hand.")
    account.add("kept")
    account.declare(account.tool("kept"), *[account.tool("a")] * (write == "update"))
    account.write(".toolsync/backups", "a file in the way")
    assert account.apply().status == 1
    assert account.writes() == []


def test_a_backup_undoes_an_update(account):
    account.add("a", "By hand.")
    account.declare(account.tool("a"))
    account.apply()
    (backup,) = account.backups()
    account.write("tools.d/all.yaml", backup.read_bytes())
    assert account.apply().status == 0
    assert account.description("a") == "By hand."


def test_the_doctor_leaves_nothing_behind(account):
    assert account.run("doctor", "--write", "--format", "json").status == 0
    assert account.writes() != []
    assert account.tool_names() == []


def test_the_daemon_converges(account):
    account.declare(account.tool("a"))
    assert exit_status(fork(account.root, "run", "--once")) == 0
    assert account.tool_names() == ["a"]
