"""Each way to stop a tool that docs/guides/drift.md gives, under each `onDrift`."""

import pytest

from tests.support.world import agent, api_tool, code_tool

PROMPT = "Call issue_refund when a caller wants their money back."
TOOL = api_tool("issue_refund")
SETS_A_VARIABLE = api_tool("issue_refund", responseVariables=[{"variableName": "amount", "jsonPath": "$.amount"}])

pytestmark = pytest.mark.parametrize("on_drift", ["revert", "hold"])


def deployed(account, on_drift, *manifests):
    account.configure(onDrift=on_drift)
    account.declare(*manifests)
    account.commit()
    assert account.apply().status == 0
    account.clock.skip(60)


def stop_in_the_console(account, on_drift, stop, name, *, suspend=False):
    """The guide's steps, with an apply after each, as a daemon would make."""
    account.configure(onDrift=on_drift, suspend=suspend or on_drift == "revert")
    account.commit()
    stop()
    account.requests()
    assert account.apply().status == 3
    pulled = account.run("pull", "--overwrite", name, name)
    assert pulled.status == 0, pulled.text
    account.configure(onDrift=on_drift)
    account.commit()
    result = account.apply()
    assert (result.status, result.actions, account.writes()) == (0, [], [])


def test_atoms_switches_a_tool_off_in_git(world, on_drift):
    world.console.add_agent("Support")
    support = agent("Support", "issue_refund", prompt=PROMPT + " Then say {{amount}}.")
    deployed(world, on_drift, SETS_A_VARIABLE, support)
    world.declare({**SETS_A_VARIABLE, "enabled": False}, support)
    world.commit()
    assert world.apply("--only", "issue_refund").status == 0
    assert world.definition("issue_refund")["enabled"] is False
    assert world.apply().actions == []
    world.git("revert", "--no-commit", "HEAD")
    world.commit()
    assert world.apply().status == 0
    assert world.definition("issue_refund")["enabled"] is True


def test_atoms_switches_a_tool_off_in_the_console(world, on_drift):
    world.console.add_agent("Support")
    deployed(world, on_drift, TOOL, agent("Support", "issue_refund", prompt=PROMPT))
    tool_id = world.tool_id("issue_refund")
    stop_in_the_console(world, on_drift, lambda: world.console.edit_tool(tool_id, enabled=False), "issue_refund")
    assert world.definition("issue_refund")["enabled"] is False


def test_elevenlabs_detaches_a_tool_in_git(elevenlabs, on_drift):
    agent_id = elevenlabs.console.add_agent("Support")
    deployed(elevenlabs, on_drift, TOOL, agent("Support", "issue_refund", prompt=PROMPT))
    elevenlabs.declare(TOOL, agent("Support", prompt=PROMPT))
    assert elevenlabs.plan().action("Support")["blockedBy"] == ["prompt-names-removed-tool"]
    elevenlabs.declare(TOOL, agent("Support", prompt=PROMPT, accept=["prompt-names-removed-tool"]))
    elevenlabs.commit()
    assert elevenlabs.apply("--only", "Support").status == 0
    assert elevenlabs.attached(agent_id) == []
    assert elevenlabs.apply().actions == []
    elevenlabs.git("revert", "--no-commit", "HEAD")
    elevenlabs.commit()
    assert elevenlabs.apply().status == 0
    assert elevenlabs.attached(agent_id) == ["issue_refund"]


def test_elevenlabs_detaches_a_tool_in_the_console(elevenlabs, on_drift):
    agent_id = elevenlabs.console.add_agent("Support")
    deployed(elevenlabs, on_drift, TOOL, agent("Support", "issue_refund", prompt=PROMPT))
    stop_in_the_console(elevenlabs, on_drift, lambda: elevenlabs.console.set_tools(agent_id, []), "Support")
    assert elevenlabs.attached(agent_id) == []


def test_suspend_keeps_a_detach_from_an_agent_that_toolsync_never_wrote(elevenlabs, on_drift):
    elevenlabs.declare(TOOL)
    elevenlabs.apply()
    agent_id = elevenlabs.console.add_agent("Support", prompt=PROMPT, tool_ids=[elevenlabs.tool_id("issue_refund")])
    deployed(elevenlabs, on_drift, TOOL, agent("Support", "issue_refund", prompt=PROMPT))

    def detach():
        elevenlabs.console.set_tools(agent_id, [])

    stop_in_the_console(elevenlabs, on_drift, detach, "Support", suspend=True)
    assert elevenlabs.attached(agent_id) == []


def test_a_gate_on_tests_does_not_keep_a_tool_on_an_agent(elevenlabs, on_drift):
    agent_id = elevenlabs.console.add_agent("Support")
    test = {"kind": "Test", "name": "refunds", "elevenlabs": {"type": "llm", "success_condition": 'Says "sorry".'}}
    deployed(elevenlabs, on_drift, TOOL, test, agent("Support", "issue_refund", testRefs=["refunds"]))
    elevenlabs.configure(onDrift=on_drift, testBeforePublish=True)
    elevenlabs.declare(TOOL, test, agent("Support", testRefs=["refunds"]))
    elevenlabs.commit()
    assert elevenlabs.apply("--only", "Support").action("Support")["blockedBy"] == ["test-failed"]
    assert elevenlabs.apply("--only", "Support", "--accept", "test-failed").status == 0
    assert elevenlabs.attached(agent_id) == []


def test_kore_stops_a_tool_in_git(kore, on_drift):
    kore.console.put_agent("Support", ["issue_refund() -> object"])
    deployed(kore, on_drift, code_tool("issue_refund"))
    kore.declare(code_tool("issue_refund", code='return {"error": "Refunds are paused."}\n'))
    kore.commit()
    assert kore.apply("--only", "issue_refund").status == 0
    assert "Refunds are paused." in kore.console.tool_text("issue_refund")
    assert kore.apply().actions == []


def test_kore_leaves_a_tool_off_an_agent(kore, on_drift):
    kore.console.put_agent("Support", ["issue_refund() -> object"])
    deployed(kore, on_drift, code_tool("issue_refund"))
    kore.console.put_agent("Support")
    result = kore.apply()
    assert (result.status, result.actions) == (0, [])
    assert "issue_refund" not in kore.console.agent_text("Support")
