"""A pull loses nothing that was changed only here, on any platform."""

import re
import shlex
from copy import deepcopy

import yaml

from tests.conformance.accounts import where, writes_agents, writes_prompts
from tests.support.world import agent

OTHER_FIELD = {
    "atoms": {"timeout": 9000},
    "kore": {"timeout": 9000},
    "elevenlabs": {"response_timeout_secs": 9},
    "toy": {"extra": {"novelty": "new"}},
}


def deploy(account, *manifests):
    account.declare(*manifests)
    account.commit()
    assert account.apply().status == 0


def declared(account):
    return yaml.safe_load((account.root / "tools.d/all.yaml").read_text())


def pull(account, *arguments, status=0):
    result = account.run("pull", *arguments)
    assert result.status == status, result.text
    return result.out


def test_each_side_keeps_its_own_changes(account):
    tool, ours = account.tool, OTHER_FIELD[account.target]
    deploy(account, tool("a"), tool("b"), tool("c"), tool("gone"))
    account.declare(tool("a", **ours), tool("b"), tool("c"))
    account.commit()
    account.declare(tool("a", **ours), tool("b", **deepcopy(ours)), tool("c", description="Mine."), tool("added"))
    for name in "abc":
        account.edit(name, "By hand.")
    account.add("fetched")

    out = pull(account, status=3)
    merged = [tool(name, description="By hand.", **ours) for name in "ab"]
    assert declared(account) == [*merged, tool("c", description="Mine."), tool("added")]
    assert sorted(path.stem for path in (account.root / "tools.d").iterdir()) == ["all", "fetched"]
    assert re.findall(r"^kept +tool (\w+)", out, re.M) == ["a", "b", "gone"]
    assert 'change description from "Mine." to "By hand."' in out

    account.commit()
    pull(account, "a", "b", "gone", "--overwrite", "b")
    assert [name for _, name, _ in account.plan().actions] == ["a", "added", "c"]
    assert (account.root / "tools.d/gone.yaml").exists()


@where(lambda kind: kind.target != "toy")
def test_the_command_that_a_hold_prints_keeps_the_edit(account):
    account.configure(onDrift="hold")
    deploy(account, account.tool("a"))
    deploy(account, account.tool("a", description="Second."))
    account.declare(account.tool("a", description="Second.", **OTHER_FIELD[account.target]))
    account.commit()
    account.clock.skip(10)
    account.edit("a", "By hand.")
    _, _, *arguments = shlex.split(re.search(r"`(toolsync pull.*?)`", account.apply().action("a")["reason"])[1])
    pull(account, *arguments)
    assert account.apply().actions == [("update", "a", "done")]
    assert account.description("a") == "By hand."


@where(lambda kind: kind.target in ("atoms", "elevenlabs"))
def test_a_held_rollback_can_be_kept(account):
    account.configure(onDrift="hold")
    deploy(account, account.tool("a", description="First."))
    deploy(
        account,
        account.tool("a", description="Second.", extra={"novelty": 1})
        if account.target == "atoms"
        else account.tool("a", description="Second.", response_timeout_secs=9),
    )
    account.edit("a", "First.")
    _, _, *arguments = shlex.split(re.search(r"`(toolsync pull.*?)`", account.apply().action("a")["reason"])[1])
    pull(account, *arguments)
    assert (account.plan().actions, declared(account)[0]["description"]) == ([], "First.")


@where(writes_agents)
def test_references_merge_one_by_one(account):
    tools = [account.tool(name) for name in ("stays", "detached", "attached", "theirs")]
    account.add_agent("Support")
    account.add_agent("Sales")
    deploy(account, *tools, agent("Support", "stays", "detached"), agent("Sales"))
    account.declare(*tools, agent("Support", "stays", "attached"))
    account.attach("Support", "theirs")
    out = pull(account)
    assert declared(account)[4:] == [agent("Support", "stays", "attached", "theirs")]
    assert "toolRefs with attached, toolRefs without detached" in out
    assert "kept    agent Sales" in out
    pull(account, "--overwrite", "Support", "--overwrite", "Sales")
    assert account.plan().actions == []
    assert (account.root / "tools.d/agent-sales.yaml").exists()


@where(writes_prompts)
def test_a_prompt_is_kept_taken_or_left(account):
    account.add_agent("Support")
    file = account.write("tools.d/support.md", "First.\n")
    deploy(account, agent("Support", promptFile="support.md"))
    file.write_text("Rewritten.\n")
    assert "kept    agent Support" in pull(account)
    account.set_prompt("Support", "By hand.")
    assert "prompt: changed both here and on the platform" in pull(account, status=3)
    assert file.read_text() == "Rewritten.\n"

    out = pull(account, "--overwrite", "Support")
    (copy,) = account.root.glob(".toolsync/backups/*/files-*/tools.d/support.md")
    assert (file.read_text(), copy.read_text()) == ("By hand.\n", "Rewritten.\n")
    assert str(copy.parents[1]) in out

    account.commit()
    account.set_prompt("Support", "Again.")
    assert "Copies" not in pull(account)
    assert file.read_text() == "Again.\n"


def test_without_a_repository_the_platform_wins_and_a_copy_stays(account):
    account.add("a")
    account.declare(account.tool("a", description="Mine."))
    before = (account.root / "tools.d/all.yaml").read_text()
    pull(account)
    (copy,) = account.root.glob(".toolsync/backups/*/files-*/tools.d/all.yaml")
    assert (declared(account), copy.read_text()) == ([account.tool("a")], before)


@where(lambda kind: kind.target != "toy")
def test_a_rename_that_is_not_deployed_stays(account):
    deploy(account, account.tool("old"), account.tool("bare"))
    ours = [account.tool("old") | {"name": "new", "renamedFrom": ["old"]}, account.tool("bare") | {"name": "plain"}]
    account.declare(*ours)
    pull(account)
    assert (declared(account), len(list((account.root / "tools.d").iterdir()))) == (ours, 1)
