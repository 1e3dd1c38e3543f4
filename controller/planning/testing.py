"""Decides which tests must pass before an agent is written, and which may not be run at all."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from controller.model.desired import TEST_REFS, Agent, Desired
from controller.model.errors import some
from controller.model.observed import RemoteTool
from controller.model.plan import Action, Plan, Publish, Write, action_key, among
from controller.model.public import Advice
from controller.model.target import Target
from controller.planning.situation import Situation

TEST_FAILED, CALLS_REAL_TOOLS = "test-failed", "test-calls-real-tools"


def tests_of(agent: Agent) -> list[str]:
    """Return the names under `testRefs`, where the platform has tests."""
    return [link.name for link in agent.settings.get(TEST_REFS, ())]


def refusal_to_run(tests: Iterable[RemoteTool | Write], desired: Desired, platform: Target) -> str | None:
    """Return why these tests may not be run. Only a test's own manifest can allow it to call real tools."""
    allowed = {item.name for item in desired.items if item.kind == "test" and CALLS_REAL_TOOLS in item.accept}
    names = [test.name for test in tests if platform.calls_real_tools(test.definition) and test.name not in allowed]
    if not names:
        return None
    remedy = f"mock them with no fallback, or add 'accept: [{CALLS_REAL_TOOLS}]' to the test's manifest"
    return f"a run of {some([f'test {name!r}' for name in names])} would call real tools; {remedy}"


def gated(plan: Plan, situation: Situation) -> Iterator[Action | Advice]:
    """Under `testBeforePublish`, have each agent's write wait for its tests, and say what those cannot cover."""
    desired, environment = situation.matching.desired, situation.policy.environment
    writes = {write.remote_id or write.key: write for write in among(plan.actions, Write) if write.kind == "test"}
    for write in writes.values():
        if write.definition and (reason := refusal_to_run([write], desired, environment.platform)):
            yield Advice(
                CALLS_REAL_TOOLS, f"it is synced but not run, since {reason}", tools=(write.name,), only_warns=True
            )
    if not environment.test_before_publish:
        return
    later = {test.id: test for test in plan.observed.library.get("test", ())} | writes
    for publish in among(plan.actions, Publish):
        name, agent_id = publish.name, publish.agent.row.id
        ids = publish.settings.declared.get(TEST_REFS) if publish.settings else None
        if publish.status != "pending":
            continue
        if not ids:
            yield Advice(
                "untested-agent", f"agent '{name}' has no testRefs, so it is written untested", agent_id=agent_id
            )
        elif TEST_FAILED in {*situation.policy.accept, *publish.manifest.accept}:
            yield Advice(TEST_FAILED, f"agent '{name}' is written without a run of its tests", agent_id=agent_id)
        elif reason := refusal_to_run((later[each] for each in ids), desired, environment.platform):
            yield replace(publish.block(reason), blocked_by=(CALLS_REAL_TOOLS,))
        else:
            yield replace(publish, is_tested=True).after(writes[each].key for each in ids if each in writes)
    edits = [each for each in among(plan.actions, Write) if (each.kind, each.verb) == ("tool", "update")]
    if names := [each.name for each in edits if each.status == "pending" and each.agents]:
        message = f"the change of {some(names)} is live at once: testBeforePublish does not hold back a library edit"
        yield Advice("untested-library-edit", message, tools=tuple(names))


def unapplied(plan: Plan, agent_id: str) -> list[Action]:
    """Return the actions after which a result of this agent's tests would no longer hold."""
    agent = plan.observed.agents[agent_id]
    keys = {action_key("agent", "", agent_id), agent_id}
    for head in agent.heads:
        keys |= {action_key("tool", "", each) for each in head.targets}
        keys |= {action_key("test", "", each) for each in head.settings.get(TEST_REFS, ())}
    return [action for action in plan.actions if action.key in keys]
