"""What every target must do alike. A new platform adds an account class here."""

import pytest

from controller.sandbox.faults import Fault
from controller.targets.kore.tool_file import read_tools, write_tool
from tests.support.world import client_tool, code_tool


class AtomsAccount:
    tool = staticmethod(client_tool)
    first_read, write = ("GET", "^/tool$"), ("POST", "^/tool$")

    def __init__(self, world):
        self.world, self.console = world, world.console

    def put(self, tool):
        if tool["name"] in self.world.tool_names():
            self.console.edit_tool(self.world.tool_id(tool["name"]), **tool)
        else:
            self.console.add_tool(tool)

    def put_foreign(self, name):
        self.console.add_tool({"type": "end_call", "name": name, "description": "Built in."})

    def stored(self, name):
        return self.world.definition(name)

    def use(self, agent, name):
        self.console.add_agent(agent, tool_refs=[self.world.tool_id(name)])


class KoreAccount(AtomsAccount):
    tool = staticmethod(code_tool)
    first_read, write = ("POST", "/export$"), ("POST", "/import$")

    def put(self, tool):
        self.console.put_tool(tool["name"], write_tool(tool))

    def put_foreign(self, name):
        self.console.put_tool(name, f'TOOLS:\n  {name}() -> object\n    type: http\n    endpoint: "/x"')

    def stored(self, name):
        return read_tools(self.console.tool_text(name))[0]

    def use(self, agent, name):
        self.console.put_agent(agent, [f"{name}() -> object"])


@pytest.fixture(params=[("world", AtomsAccount), ("kore", KoreAccount)], ids=["atoms", "kore"])
def account(request):
    fixture, kind = request.param
    return kind(request.getfixturevalue(fixture))


def test_plan_only_reads_and_apply_converges(account):
    world = account.world
    world.declare(account.tool("a"), account.tool("b"))
    assert (world.plan("--detailed-exitcode").status, world.writes()) == (2, [])
    assert world.apply().actions == [("create", "a", "done"), ("create", "b", "done")]
    world.requests()
    assert (world.apply().actions, world.writes(), world.tool_names()) == ([], [], ["a", "b"])


def test_drift_is_reverted_with_its_reach_and_a_backup_that_restores_it(account):
    world = account.world
    account.put({**account.tool("a"), "description": "By hand.", "vendor_flag": True})
    account.use("Support", "a")
    world.declare(account.tool("a"))
    assert world.apply().action("a")["agents"] == ["Support"]
    assert (account.stored("a")["description"], account.stored("a")["vendor_flag"]) == ("Does a.", True)
    (backup,) = (world.root / ".toolsync/backups").rglob("*.yaml")
    world.write("tools.d/all.yaml", backup.read_bytes())
    assert (world.apply().status, account.stored("a")["description"]) == (0, "By hand.")


def test_pruning_spares_what_is_unmatched_foreign_or_in_use(account):
    world = account.world
    world.configure(prune=["my_*"], maxDeletes=5)
    for name in ("my_old", "my_used", "theirs"):
        account.put(account.tool(name))
    account.put_foreign("my_builtin")
    account.use("Support", "my_used")
    world.declare(account.tool("my_new"))
    result = world.apply()
    assert (result.status, world.tool_names()) == (3, ["my_builtin", "my_new", "my_used", "theirs"])
    assert "agent 'Support'" in result.action("my_used")["reason"]


def test_the_delete_limit(account):
    account.world.configure(prune=True)
    for name in "ab":
        account.put(account.tool(name))
    assert (account.world.apply().status, account.world.writes()) == (3, [])
    assert (account.world.apply("--allow-deletes", 2).status, account.world.tool_names()) == (0, [])


def test_a_name_that_another_type_holds_is_blocked(account):
    account.put_foreign("a")
    account.world.declare(account.tool("a"))
    assert (account.world.apply().status, account.world.writes()) == (3, [])


def test_a_rename_leaves_only_the_new_name(account):
    account.put(account.tool("old"))
    account.world.declare(account.tool("new", renamedFrom=["old"]))
    assert (account.world.apply().status, account.world.tool_names()) == (0, ["new"])


@pytest.mark.parametrize("status", [401, 500])
def test_a_failed_read_writes_nothing(account, status):
    account.world.declare(account.tool("a"))
    account.world.sandbox.inject(Fault(*account.first_read, status=status, times=None))
    assert (account.world.apply().status, account.world.writes()) == (1, [])


@pytest.mark.parametrize("lands", [True, False])
def test_a_lost_write_is_settled(account, lands):
    account.world.declare(account.tool("a"))
    account.world.sandbox.inject(Fault(*account.write, drop=True, lands=lands))
    assert (account.world.apply().status, account.world.tool_names()) == (0, ["a"])


def test_a_stale_saved_plan_writes_nothing(account, tmp_path):
    account.world.declare(account.tool("a"))
    account.world.run("plan", "--out", tmp_path / "plan.json")
    account.put({**account.tool("a"), "description": "By hand."})
    assert (account.world.run("apply", "--plan", tmp_path / "plan.json").status, account.world.writes()) == (3, [])


def test_hold_then_pull(account):
    world = account.world
    world.configure(onDrift="hold")
    world.declare(account.tool("a"))
    world.commit()
    world.apply()
    world.declare(account.tool("a", description="From Git."))
    world.commit()
    assert world.apply().status == 0
    account.put({**account.tool("a"), "description": "By hand."})
    account.put(account.tool("b"))
    assert world.apply().actions == [("update", "a", "blocked")]
    assert world.run("pull").status == 0
    assert (world.plan().actions, world.plan().json["unmanaged"]) == ([], 0)


def test_the_doctor_leaves_nothing_behind(account):
    result = account.world.run("doctor", "--write", "--format", "json")
    assert (result.status, account.world.tool_names()) == (0, [])
    assert account.world.writes()


def test_the_daemon(account):
    account.world.declare(account.tool("a"))
    assert (account.world.run_process("run", "--once").status, account.world.tool_names()) == (0, ["a"])
