"""The branch moves on, or the manifests change on disk, while an apply is under way. It writes nothing more."""

import pytest

from tests.conformance.accounts import for_each
from tests.support.world import Project, agent


@pytest.fixture
def job(account, every_write, tmp_path):
    """A pipeline's shallow clone of a commit that needs every kind of write."""
    account.commit()
    account.git("clone", "--depth", "1", account.root.as_uri(), tmp_path / "job")
    return Project(tmp_path / "job")


def stop_at(account, route, act):
    """Run `act` during a slow answer to the first such request. Give the list of the writes that follow it."""
    later = []

    def slowly():
        act()
        account.clock.skip(60)
        account.sandbox.before = lambda request: account.is_write(request) and later.append(request)

    account.after(route, slowly)
    return later


def test_the_job_of_the_tip_applies(job, every_write):
    result = job.apply("--if-tip", "main")
    assert result.status == 0
    assert not result.json.get("superseded")
    every_write()


def test_a_job_overtaken_while_it_reads_writes_nothing(account, job):
    account.after("read", account.commit)
    result = job.apply("--if-tip", "main")
    assert account.writes() == []
    assert result.status == 0
    assert result.json["superseded"] is True
    assert "superseded" in result.err


def test_a_job_overtaken_while_it_reads_says_so_in_text(account, job):
    account.after("read", account.commit)
    result = job.run("apply", "--yes", "--if-tip", "main")
    assert result.status == 0
    assert "superseded" in result.out
    assert "Nothing was written" in result.out


@pytest.mark.parametrize("account", ["atoms"], indirect=True)
def test_a_job_overtaken_after_it_wrote_a_draft_says_so(account, tmp_path):
    account.add("a")
    account.add_agent("Support")
    account.declare(account.tool("a"), agent("Support", "a"))
    account.commit()
    account.git("clone", account.root.as_uri(), tmp_path / "job")
    stop_at(account, "agent", account.commit)
    result = Project(tmp_path / "job").run("apply", "--yes", "--if-tip", "main")
    assert "Nothing went live, though an agent's draft may have been written" in result.out
    assert account.attached("Support") == []


def test_a_job_that_reads_what_a_later_commit_made_does_not_undo_it(account, job):
    def later_commit_is_applied(request):
        account.sandbox.before = None
        account.commit()
        account.edit("changed", "From the later commit.")
        account.add("later")

    account.sandbox.before = later_commit_is_applied
    result = job.apply("--if-tip", "main", "--allow-deletes", 5)
    assert account.writes() == []
    assert result.json["superseded"] is True


def test_a_job_overtaken_between_phases_stops_and_reports_what_it_wrote(account, job):
    later = stop_at(account, "create", account.commit)
    result = job.apply("--if-tip", "main")
    assert [each.path for each in later if not account.is_route("update", each)] == []
    assert result.status == 0
    assert result.json["superseded"] is True
    assert result.action("new")["status"] == "done"
    assert result.action("old")["status"] != "done"


def one_write(account, write):
    account.configure(prune=True)
    account.add("kept")
    if write != "create":
        account.add("a", "Before.")
    account.declare(account.tool("kept"), *[account.tool("a")] * (write != "delete"))
    return account.tools()


def waits(kind):
    return [f"{status} {write}" for write in ("create", "update", "delete") for status in kind.waits(write)]


@for_each("case", waits)
def test_a_job_overtaken_while_a_write_waits_does_not_send_it_again(account, case):
    status, write = case.split()
    before = one_write(account, write)
    account.commit()
    account.git("remote", "add", "origin", account.root.as_uri())
    account.git("switch", "--detach")
    later = account.git("commit-tree", "HEAD^{tree}", "-p", "HEAD", "-m", "Later")
    account.during_wait(write, int(status), lambda: account.git("branch", "--force", "main", later))
    result = account.apply("--if-tip", "main")
    assert account.tools() == before
    assert result.status == 0
    assert result.json["superseded"] is True


def test_a_job_that_can_no_longer_ask_for_the_tip_writes_nothing(account, job):
    account.after("read", lambda: account.git("branch", "-m", "main", "trunk"))
    assert job.apply("--if-tip", "main").status == 1
    assert account.writes() == []


EDITS = {
    "a manifest is edited": lambda account: account.declare(account.tool("changed")),
    "a manifest is added": lambda account: account.declare(account.tool("old"), path="tools.d/old.yaml"),
    "a manifest is removed": lambda account: (account.root / "tools.d/all.yaml").unlink(),
    "a manifest is broken": lambda account: account.write("tools.d/all.yaml", "broken: ["),
    "the settings are edited": lambda account: account.configure(prune=True, suspend=True),
}


@pytest.mark.parametrize("edit", EDITS)
def test_files_that_change_while_the_platform_is_read_are_not_applied(account, every_write, edit):
    account.after("read", lambda: EDITS[edit](account))
    result = account.apply()
    assert account.writes() == []
    assert result.status == 3


def test_files_that_change_between_phases_stop_the_apply(account, every_write):
    later = stop_at(account, "create", lambda: EDITS["a manifest is added"](account))
    result = account.apply()
    assert [each.path for each in later if not account.is_route("update", each)] == []
    assert result.status == 3


@pytest.mark.parametrize("write", ["create", "update", "delete"])
def test_files_that_change_while_a_write_waits_stop_it(account, write):
    before = one_write(account, write)
    account.during_wait(write, 429, lambda: account.declare(account.tool("b"), path="tools.d/b.yaml"))
    result = account.apply()
    assert account.tools() == before
    assert result.status == 3


def test_a_file_that_is_no_manifest_may_change(account, every_write):
    account.after("read", lambda: account.write("README.md", "Edited."))
    assert account.apply().status == 0
    every_write()
