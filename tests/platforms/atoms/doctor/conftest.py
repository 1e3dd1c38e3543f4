import pytest

from tests.support.world import api_tool


@pytest.fixture
def doctor(world):
    """Runs the command. The result also has its checks' statuses and its readings, by name."""

    world.configure(rateLimit=10_000)

    def run(*arguments):
        result = world.run("doctor", "--format", "json", *arguments)
        result.checks = {check["name"]: check["status"] for check in result.json["checks"]}
        result.readings = {reading["name"]: reading["value"] for reading in result.json["readings"]}
        return result

    return run


@pytest.fixture
def busy_agent(world):
    """Published twice, with an open draft that attaches a tool. Every text of the account is marked."""
    console = world.console
    tools = [
        console.add_tool(api_tool(f"MARKED_{number}", headers={"X-Key": "MARKED"}), tool_id=f"tool_MARKED{number}")
        for number in range(3)
    ]
    console.add_secret("MARKED_SECRET")
    agent_id = console.add_agent("MARKED agent", prompt="MARKED", agent_id="MARKED_ID")
    console.edit_draft(agent_id, tool_refs=tools[:1])
    console.publish(agent_id)
    console.edit_draft(agent_id, tool_refs=tools[:2], editor="MARKED editor")
    return agent_id
