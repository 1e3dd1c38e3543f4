"""Someone else changes a tool after toolsync has planned a write to it. Their work is never overwritten unseen."""

import re

import pytest

from controller.sandbox.faults import Fault
from tests.conformance.accounts import for_each, where

OURS, THEIRS = "Ours.", "Theirs."


def stage(account, write):
    """Make the next apply need this one write, to the tool named a."""
    account.configure(prune=True, maxDeletes=5)
    account.add("kept")
    if write != "create":
        account.add("a")
    account.declare(account.tool("kept"), *[account.tool("a", description=OURS)] * (write != "delete"))


def replace(account):
    account.remove("a")
    account.add("a", THEIRS)


# Our write, and what the teammate does to the same tool.
CONFLICTS = {
    "update of an edited tool": ("update", lambda account: account.edit("a", THEIRS)),
    "update of a deleted tool": ("update", lambda account: account.remove("a")),
    "update of a replaced tool": ("update", replace),
    "create of a taken name": ("create", lambda account: account.add("a", THEIRS)),
    "delete of an edited tool": ("delete", lambda account: account.edit("a", THEIRS)),
    "delete of a replaced tool": ("delete", replace),
}
SAME_CHANGES = {
    "create": lambda account: account.add("a", OURS),
    "update": lambda account: account.edit("a", OURS),
    "delete": lambda account: account.remove("a"),
}


class Teammate:
    """Acts once, and remembers how that left the account."""

    def __init__(self, account, act):
        self._account, self._act = account, act
        self.left = None

    def __call__(self):
        self._act(self._account)
        self.left = self._account.tools()


def conflict_in(account, conflict):
    write, act = CONFLICTS[conflict]
    stage(account, write)
    return write, Teammate(account, act)


@pytest.mark.parametrize("conflict", CONFLICTS)
def test_after_a_plan_was_saved(account, tmp_path, conflict):
    _, teammate = conflict_in(account, conflict)
    account.run("plan", "--out", tmp_path / "plan.json")
    teammate()
    assert account.run("apply", "--plan", tmp_path / "plan.json").status == 3
    assert account.writes() == []


@pytest.mark.parametrize("conflict", CONFLICTS)
def test_while_the_question_is_open(account, answer_yes_after, conflict):
    _, teammate = conflict_in(account, conflict)
    answer_yes_after(teammate)
    assert account.run("apply").status == 3
    assert account.writes() == []


@pytest.mark.parametrize("conflict", CONFLICTS)
def test_while_a_slow_plan_is_made(account, conflict):
    _, teammate = conflict_in(account, conflict)
    account.after("read", lambda: (teammate(), account.clock.skip(60)))
    result = account.apply()
    assert account.tools() == teammate.left
    assert result.status == 3


@for_each(
    "case", lambda kind: [f"{status} {name}" for name, (write, _) in CONFLICTS.items() for status in kind.waits(write)]
)
def test_while_the_write_waits(account, case):
    status, conflict = case.split(" ", 1)
    write, teammate = conflict_in(account, conflict)
    account.during_wait(write, int(status), teammate)
    result = account.apply()
    assert account.tools() == teammate.left
    assert result.status == 3


@pytest.mark.parametrize("conflict", CONFLICTS)
def test_while_a_write_that_was_lost_on_the_way_is_settled(account, conflict):
    write, teammate = conflict_in(account, conflict)
    account.spoil(write, drop=True)
    account.after(write, teammate)
    result = account.apply()
    assert account.tools() == teammate.left
    # A delete that may have landed cannot be told from the teammate's own.
    assert result.status != 0 or conflict == "delete of a replaced tool"


def test_while_an_earlier_write_of_the_run_takes_long(account):
    _, teammate = conflict_in(account, "delete of an edited tool")
    account.declare(account.tool("new"), path="tools.d/new.yaml")
    account.after("create", lambda: (teammate(), account.clock.skip(60)))
    assert account.apply().actions == [("create", "new", "done"), ("delete", "a", "blocked")]
    assert account.description("a") == THEIRS


@pytest.mark.parametrize("write", ["update", "delete"])
@for_each("place", lambda kind: kind.unknown_places)
def test_an_edit_of_a_field_that_toolsync_does_not_know_counts(account, write, place):
    stage(account, write)
    account.remove("a")
    account.add_unknown("a", place, "first")
    account.during_wait(write, 429, lambda: account.edit_unknown("a", place, "second"))
    assert account.apply().status == 3
    assert account.unknown("a", place) == "second"


@where(lambda kind: "read for a delete" in kind.routes)
@pytest.mark.parametrize("status", [423, 429, 503])
def test_while_a_read_between_the_check_and_the_delete_waits(account, status):
    stage(account, "delete")
    account.during_wait("read for a delete", status, lambda: account.edit("a", THEIRS))
    assert account.apply().actions == [("delete", "a", "blocked")]
    assert account.description("a") == THEIRS


def test_a_tool_that_an_agent_begins_to_use_is_not_deleted(account):
    stage(account, "delete")
    account.during_wait("delete", 429, lambda: account.add_agent("Support", "a"))
    assert account.apply().status == 3
    assert "a" in account.tool_names()


def test_a_conflict_holds_back_only_its_own_tool(account):
    def refuse_the_write_of_a(request):
        if account.is_route("update", request) and b"Contested." in request.body:
            account.sandbox.before = None
            account.sandbox.inject(Fault(request.method, re.escape(request.path), status=429))
            account.edit("a", THEIRS)

    for name in "ab":
        account.add(name)
    account.declare(account.tool("a", description="Contested."), account.tool("b", description=OURS))
    account.sandbox.before = refuse_the_write_of_a
    assert account.apply().actions == [("update", "a", "blocked"), ("update", "b", "done")]
    assert account.tools() == [("a", THEIRS), ("b", OURS)]


@for_each("case", lambda kind: [f"{status} {write}" for write in SAME_CHANGES for status in kind.waits(write)])
def test_the_same_change_by_another_run_counts_as_done(account, case):
    status, write = case.split()
    stage(account, write)
    other_run = Teammate(account, SAME_CHANGES[write])
    account.during_wait(write, int(status), other_run)
    assert account.apply().actions == [(write, "a", "done")]
    assert account.tools() == other_run.left
