"""`renamedFrom` takes away the tool that was renamed, and no other. `prune` is off throughout."""

import shutil

import pytest

from controller.sandbox.faults import Fault
from tests.conformance.accounts import renames_in_place, where

creates_and_deletes = where(lambda kind: not renames_in_place(kind))


def declare_rename(account, description="Does old."):
    account.declare(account.tool("new", description=description, renamedFrom=["old"]))


def fresh_checkout(account):
    """Forget whatever the last run left on this machine."""
    shutil.rmtree(account.root / ".toolsync", ignore_errors=True)


def crash_in_mid_rename(account):
    """Run an apply of which the platform sees nothing after the create."""
    account.after("create", lambda: account.sandbox.inject(Fault(drop=True, times=None)))
    account.apply()
    account.sandbox.clear_faults()
    fresh_checkout(account)
    assert account.tool_names() == ["new", "old"]


def test_a_rename_leaves_only_the_new_name(account):
    account.add("old")
    declare_rename(account)
    assert account.apply().status == 0
    assert account.tool_names() == ["new"]
    assert account.plan().actions == []


@where(renames_in_place)
def test_a_rename_in_place_is_one_update_that_agents_follow(account):
    account.add("old")
    account.add_agent("Support", "old")
    declare_rename(account)
    assert account.apply().actions == [("update", "new", "done")]
    assert account.attached("Support") == ["new"]


@pytest.mark.parametrize("in_git", [False, True], ids=["no git", "git"])
@pytest.mark.parametrize("description", ["Does old.", "Theirs."], ids=["identical", "different"])
def test_a_new_tool_of_the_old_name_stays(account, description, in_git):
    for declare in (lambda: account.declare(account.tool("old")), lambda: declare_rename(account)):
        declare()
        if in_git:
            account.commit()
        assert account.apply().status == 0
    fresh_checkout(account)
    account.add("old", description)
    assert account.apply().status == 0
    assert account.tools() == [("new", "Does old."), ("old", description)]


def test_a_new_tool_of_the_old_name_stays_when_the_renamed_one_is_updated(account):
    account.add("old")
    declare_rename(account)
    account.apply()
    account.add("old")
    declare_rename(account, "Changed.")
    assert account.apply().actions == [("update", "new", "done")]
    assert account.apply().actions == []


def test_a_tool_of_the_old_name_stays_where_no_rename_ever_happened(account):
    declare_rename(account)
    account.apply()
    account.add("old")
    assert account.apply().status == 0
    assert account.tool_names() == ["new", "old"]


@creates_and_deletes
@pytest.mark.parametrize("description", ["Does old.", "Changed."], ids=["same content", "changed content"])
def test_the_run_after_a_crash_finishes_the_rename(account, description):
    account.add("old")
    declare_rename(account, description)
    crash_in_mid_rename(account)
    assert account.apply().status == 0
    assert account.tools() == [("new", description)]


@creates_and_deletes
def test_a_rename_is_finished_even_if_the_manifest_changed_after_the_crash(account):
    account.add("old")
    declare_rename(account)
    crash_in_mid_rename(account)
    declare_rename(account, "Changed.")
    assert account.apply().status == 0
    assert account.tools() == [("new", "Changed.")]


@creates_and_deletes
def test_a_tool_that_took_the_old_ones_place_after_a_crash_stays(account):
    account.add("old")
    declare_rename(account)
    crash_in_mid_rename(account)
    account.remove("old")
    account.add("old", "Theirs.")
    account.apply()
    assert account.tools() == [("new", "Does old."), ("old", "Theirs.")]


@creates_and_deletes
@pytest.mark.parametrize("answer", [{"status": 400}, {"status": 200, "body": {}}], ids=["refused", "no effect"])
def test_the_delete_waits_for_the_create(account, answer):
    account.add("old")
    declare_rename(account)
    account.spoil("create", times=None, **answer)
    assert account.apply().actions == [("create", "new", "failed"), ("delete", "old", "skipped")]
    assert account.tool_names() == ["old"]


@creates_and_deletes
def test_the_delete_waits_for_the_create_even_under_prune(account):
    account.configure(prune=True)
    account.add("old")
    declare_rename(account)
    account.spoil("create", status=400)
    assert account.apply().status == 1
    assert account.tool_names() == ["old"]


@creates_and_deletes
def test_the_old_tool_stays_for_as_long_as_an_agent_uses_it(account):
    account.add("old")
    account.add_agent("Support", "old")
    declare_rename(account)
    assert account.apply().actions == [("create", "new", "done"), ("delete", "old", "blocked")]
    assert account.apply().actions == [("delete", "old", "blocked")]
