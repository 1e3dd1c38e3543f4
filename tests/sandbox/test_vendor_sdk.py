"""The vendor's own SDK is the one client here that was written against the real service."""

import httpx
import pytest

from controller.sandbox.server import serve


@pytest.fixture
def base_url(atoms, monkeypatch):
    # The SDK is imported only after this, inside the tests, so that it never reports its use.
    monkeypatch.setenv("SMALLESTAI_TELEMETRY", "0")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serve(atoms.sandbox) as origin:
        yield origin + "/atoms/v1"


@pytest.fixture
def sdk(base_url):
    from smallestai import SmallestAI
    from smallestai.environment import SmallestAIEnvironment

    environment = SmallestAIEnvironment(atoms=base_url, waves=base_url, waves_ws=base_url, payment=base_url)
    with httpx.Client(trust_env=False) as http:
        yield SmallestAI(api_key="key", environment=environment, httpx_client=http)


def test_the_sdk_manages_a_tool(atoms, base_url):
    from smallestai.atoms.helpers import Tools

    tools = Tools(base_url=base_url, api_key="key")
    tool_id = tools.create(atoms.definition())["data"]["toolId"]
    tools.update(tool_id, atoms.definition(description="Changed."))
    assert [tool["definition"]["description"] for tool in tools.list()["data"]] == ["Changed."]
    tools.delete(tool_id)
    assert atoms.console.tools() == []


def test_the_sdk_publishes_inline_tools(atoms, base_url):
    from smallestai.atoms.helpers import AgentTools

    agent = atoms.console.add_agent("Support", prompt="Help.", tool_refs=["one"])
    tools = AgentTools(base_url=base_url, api_key="key")
    tools.add_transfer_call(agent, number="+15550100")
    assert [tool.name for tool in tools.get_tools(agent)] == ["transfer_call"]
    assert (atoms.console.live(agent).prompt, atoms.console.live(agent).tool_refs) == ("Help.", ["one"])


def test_the_sdk_creates_an_agent_and_reads_its_settings(atoms, sdk):
    document_id = atoms.console.add_document("FAQ")
    [document] = sdk.atoms.knowledge_base.list().data
    agent_id = sdk.atoms.agents.create_agent(name="New", global_knowledge_base_id=document.id, slm_model="gpt-4o").data
    assert atoms.console.settings(agent_id)["globalKnowledgeBaseId"] == document_id
    assert sdk.atoms.agents.get_agent(agent_id).data.slm_model == "gpt-4o"


def test_the_sdk_lists_agents_and_waits_for_a_scan(atoms, sdk):
    from smallestai.atoms.helpers.versioning import Versioning

    def pass_a_second(request):
        atoms.now += 1

    atoms.console.add_agent("Support")
    atoms.platform.scan_seconds = 4
    atoms.sandbox.before = pass_a_second
    [agent] = sdk.atoms.agents.list_agents().data.agents
    branch_id = atoms.live_branch(agent.id)["_id"]
    revision = Versioning(sdk).edit_and_publish(agent.id, branch_id, global_prompt="Be brief.", poll_interval=0)
    assert revision.status == "published"
    assert atoms.console.live(agent.id).global_prompt == "Be brief."
    # The reason why the sandbox lets this one null through.
    assert [entry.body for entry in atoms.sandbox.log if entry.path.endswith("/publish")] == [{"label": None}]
