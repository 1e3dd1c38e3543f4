"""What must hold for any manifests on any account, through the real client."""

from hypothesis import given
from hypothesis import strategies as st

from controller.http.pacing import Clock
from controller.planning.public import redact
from controller.reports.json_plan import plan_document, to_json
from controller.reports.text import TextReport
from controller.sandbox.atoms.platform import AtomsPlatform
from controller.sandbox.atoms.readings import Readings
from controller.sandbox.gateway import Sandbox
from controller.sandbox.transport import SandboxTransport
from tests.support.memory import InMemory
from tests.support.strategies import accounts, desired_states, environments

# Under the readings left out, some writes rightly fail by name.
READINGS = st.builds(
    Readings,
    patch=st.sampled_from(["replace", "merge"]),
    headers=st.sampled_from(["as_sent", "filled"]),
    draft_without_tools=st.sampled_from(["keeps", "empties"]),
    list_diff=st.sampled_from(["whole", "per_index"]),
    adds_defaults=st.booleans(),
)


@given(data=st.data(), desired=desired_states(), environment=environments(), readings=READINGS)
def test_an_apply_converges_and_touches_only_what_it_owns(clock, data, desired, environment, readings):
    platform = AtomsPlatform(readings, clock=clock.now)
    console, sandbox = platform.console, Sandbox(platform)
    data.draw(accounts(desired)).install(console)
    names = {name for tool in desired.tools for name in (tool.name, *tool.renamed_from)}
    foreign_tools = [
        tool
        for tool in console.tools()
        if tool["type"] == "end_call"
        or not (tool["definition"]["name"] in names or environment.prunes(tool["definition"]["name"]))
    ]
    declared = {console.agent_id(agent.name) for agent in desired.agents}
    foreign_agents = {each: console.revisions(each) for each in console.agent_ids() if each not in declared}
    known = {tool["toolId"] for tool in console.tools()}
    reconciler = InMemory(environment, Clock(), SandboxTransport(sandbox))

    planned = reconciler.planned(desired)
    assert {exchange.method for exchange in sandbox.log} == {"GET"}
    shown = TextReport(colour=False).plan(redact(planned)) + to_json(plan_document(redact(planned)))
    assert not any(credential in shown for credential in ("Bearer one", "Bearer two", "three"))

    applied = reconciler.applied(desired)
    expected = [(each.key, "done" if each.status == "pending" else "blocked") for each in planned.actions]
    assert [(each.key, each.status) for each in applied.actions] == expected, [each.reason for each in applied.actions]
    remaining = console.tools()
    assert all(tool in remaining for tool in foreign_tools)
    assert foreign_agents == {each: console.revisions(each) for each in foreign_agents}
    deleted = known - {tool["toolId"] for tool in remaining}
    assert not any(deleted & set(console.live(each).tool_refs) for each in console.agent_ids())
    if all(action.status == "done" for action in applied.actions):
        assert [(each.verb, each.name, each.reason) for each in reconciler.planned(desired).actions] == []
