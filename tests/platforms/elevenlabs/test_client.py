"""The ElevenLabs client, under each reading of the contract."""

import pytest

from controller.sandbox.elevenlabs.workspace import KEY_USER
from controller.sandbox.protocol import Response
from tests.support.world import agent, client_config, client_tool, webhook_config

pytestmark = pytest.mark.wire

TOOLS = "GET /v1/convai/tools"


def test_an_idle_run_asks_only_for_the_pages_of_the_list(elevenlabs):
    for number in range(101):
        elevenlabs.console.add_tool(client_config(f"other_{number}"))
    elevenlabs.declare(client_tool("a"))
    elevenlabs.apply()
    elevenlabs.requests()
    assert elevenlabs.apply().actions == []
    assert elevenlabs.requests() == [TOOLS, TOOLS]


def test_secrets_are_listed_once(elevenlabs):
    for name in "ab":
        headers = {"X-Key": {"secret_id": elevenlabs.console.add_secret(name)}}
        elevenlabs.console.add_tool(webhook_config(name, {"request_headers": headers}))
    elevenlabs.declare(client_tool("c"))
    elevenlabs.plan()
    assert elevenlabs.requests() == [TOOLS, "GET /v1/convai/secrets"]


@pytest.mark.parametrize("tool_list", ["whole", "lagging"])
@pytest.mark.parametrize("mocks", ["kept", "cleared"])
def test_an_update_keeps_response_mocks(elevenlabs, mocks, tool_list):
    elevenlabs.console.add_tool(client_config("a", description="Old."), response_mocks=[{"mock_result": "ok"}])
    elevenlabs.clock.skip(60)
    elevenlabs.read_as(response_mocks=mocks, tool_list=tool_list)
    elevenlabs.declare(client_tool("a"))
    assert elevenlabs.apply().actions == [("update", "a", "done")]
    assert [each["mock_result"] for each in elevenlabs.console.tool("a").response_mocks] == ["ok"]


def test_a_tool_that_the_list_lacks_is_not_made_again(elevenlabs):
    elevenlabs.read_as(tool_list="shared")
    tool_id = elevenlabs.console.add_tool(client_config("a"), shared=False)
    elevenlabs.console.add_agent("Support", tool_ids=[tool_id])
    elevenlabs.declare(client_tool("a"), agent("Support", "a"))
    elevenlabs.apply()
    assert elevenlabs.tool_names() == ["a"]


@pytest.mark.parametrize("dependents", ["all", "some"])
@pytest.mark.parametrize("use", ["tool_node", "additional_tools", "node_config", "procedure", "voicemail", "branch"])
def test_every_use_blocks_a_delete_in_the_plan(elevenlabs, use, dependents):
    console = elevenlabs.console
    elevenlabs.read_as(dependents=dependents)
    elevenlabs.configure(prune=True, maxDeletes=1)
    tool_id, agent_id = console.add_tool(client_config("old")), console.add_agent("Support")
    if use == "branch":
        console.attach(agent_id, tool_id, branch=console.add_branch(agent_id, "Trial"))
    else:
        console.use_tool(agent_id, tool_id, use)
    elevenlabs.declare(client_tool("a"))
    assert elevenlabs.plan().action("old")["status"] == "blocked"


def test_a_hidden_agent_blocks_a_delete_in_the_plan(elevenlabs):
    elevenlabs.configure(prune=True, maxDeletes=1)
    elevenlabs.console.add_agent("Other", tool_ids=[elevenlabs.console.add_tool(client_config("old"))], hidden=True)
    elevenlabs.declare(client_tool("a"))
    assert "this key cannot see" in elevenlabs.plan().action("old")["reason"]


@pytest.mark.parametrize("readings", [{}, {"main_traffic": 0, "missing_id": 400, "tool_list": "lagging"}])
def test_one_run_swaps_an_agents_tool_and_deletes_the_old_one(elevenlabs, readings):
    elevenlabs.configure(prune=True, maxDeletes=1)
    agent_id = elevenlabs.console.add_agent("Support", tool_ids=[elevenlabs.console.add_tool(client_config("old"))])
    elevenlabs.clock.skip(60)
    elevenlabs.read_as(**readings)
    elevenlabs.declare(client_tool("a"), agent("Support", "a", prompt="Help."))
    assert [status for _, _, status in elevenlabs.apply().actions] == ["done"] * 3
    assert elevenlabs.attached(agent_id) == ["a"]


OBSTACLES = {
    "unpublished": lambda console, agent_id: console.save_procedure_draft(agent_id, "refund", user=KEY_USER),
    "draft": lambda console, agent_id: console.save_draft(agent_id, prompt="Mine."),
    "split": lambda console, agent_id: console.split(agent_id, {"Main": 70, console.add_branch(agent_id, "B"): 30}),
    "protected": lambda console, agent_id: console.protect(agent_id),
}


@pytest.mark.parametrize("word", OBSTACLES)
def test_an_obstacle_that_comes_after_the_plan_blocks_the_agent(elevenlabs, word):
    agent_id = elevenlabs.console.add_agent("Support")
    elevenlabs.declare(client_tool("a"), agent("Support", "a"))
    elevenlabs.on_request("POST", "/tools", lambda: OBSTACLES[word](elevenlabs.console, agent_id))
    assert word in elevenlabs.apply().action("Support")["reason"]
    assert elevenlabs.attached(agent_id) == []


@pytest.mark.parametrize("word", OBSTACLES)
def test_an_agent_that_needs_no_write_is_not_blocked(elevenlabs, word):
    OBSTACLES[word](elevenlabs.console, elevenlabs.console.add_agent("Support"))
    elevenlabs.declare(agent("Support"))
    assert elevenlabs.plan().actions == []


def test_playbooks_are_refused(elevenlabs):
    elevenlabs.declare(client_tool("a"), agent("Support", playbooks={"refunds": ["a"]}))
    assert "have no playbooks" in elevenlabs.run("validate").text


@pytest.mark.parametrize("commits", [1, 2])
def test_hold_lets_any_number_of_waiting_commits_through(elevenlabs, commits):
    elevenlabs.configure(onDrift="hold")
    for version in range(commits + 1):
        elevenlabs.declare(client_tool("a", description=f"Version {version}."))
        elevenlabs.commit()
        if version == 0:
            elevenlabs.apply()
    assert elevenlabs.plan().actions == [("update", "a", "pending")]


@pytest.mark.parametrize(("mocks", "said"), [("kept", "keeps them"), ("cleared", "clears them")])
def test_doctor_settles_a_reading_and_leaves_nothing(elevenlabs, mocks, said):
    elevenlabs.read_as(response_mocks=mocks)
    assert said in elevenlabs.run("doctor", "--write").text
    assert elevenlabs.tool_names() == []


@pytest.mark.parametrize("mocked", [(0,), (1,), (0, 1)])
def test_twins_are_copies_only_with_the_same_response_mocks(elevenlabs, mocked):
    for number in range(2):
        mocks = [{"mock_result": "ok"}] if number in mocked else []
        elevenlabs.console.add_tool(client_config("a"), response_mocks=mocks)
    elevenlabs.declare(client_config("a"))
    result = elevenlabs.apply()
    expected = ([("delete", "a", "done")], []) if len(mocked) == 2 else ([], ["duplicate-name"])
    assert (result.actions, result.warning_codes) == expected


@pytest.mark.parametrize("mocked", [0, 1])
def test_mocks_that_are_added_after_the_plan_stop_the_delete_of_a_copy(elevenlabs, mocked):
    ids = [elevenlabs.console.add_tool(client_config("a")) for _ in range(2)]
    elevenlabs.declare(client_config("a"), client_config("b"))

    def mock(request, _):
        if request.method == "POST":
            elevenlabs.platform.tools[ids[mocked]].response_mocks = [{"mock_result": "ok"}]

    elevenlabs.sandbox.after = mock
    assert elevenlabs.apply().actions == [("create", "b", "done"), ("delete", "a", "blocked")]


def test_the_live_branch_is_found_on_a_later_page(elevenlabs):
    agent_id = elevenlabs.console.add_agent("Support")
    last = [elevenlabs.console.add_branch(agent_id, f"Trial {number}") for number in range(100)][-1]
    elevenlabs.console.split(agent_id, {last: 100})
    elevenlabs.declare(agent("Support", prompt="Help."))
    assert elevenlabs.apply().actions == [("update", "Support", "done")]
    assert [each.id for each in elevenlabs.platform.agents[agent_id].branches if each.prompt == "Help."] == [last]


@pytest.mark.parametrize("error_form", ["code", "status"])
def test_a_missing_permission_fails_only_what_needs_it(elevenlabs, error_form):
    elevenlabs.read_as(error_form=error_form)
    elevenlabs.platform.missing_permissions = {"user_read"}
    elevenlabs.declare(client_tool("a"))
    assert elevenlabs.apply().actions == [("create", "a", "done")]
    doctor = elevenlabs.run("doctor", "--write")
    assert (doctor.status, "lacks the permission user_read" in doctor.text) == (0, True)

    elevenlabs.platform.missing_permissions = {"convai_write"}
    elevenlabs.declare(*(client_tool(name) for name in "bcdefghijklm"))
    reasons = [action["reason"] for action in elevenlabs.apply().json["actions"]]
    assert [each.endswith("ELEVENLABS_API_KEY the permission convai_write") for each in reasons] == [True] * 12

    elevenlabs.platform.missing_permissions = {"user_read"}
    elevenlabs.configure(organizationId="sandbox-workspace")
    result = elevenlabs.run("plan")
    assert (result.status, "the permission user_read" in result.text, "revoked" in result.text) == (1, True, False)


@pytest.mark.parametrize(
    ("detail", "shown"),
    [
        (
            {
                "code": "invalid_api_key",
                "message": "The API key is missing",
                "param": "api_key",
                "request_id": "9f" * 16,
            },
            f"The API key is missing (invalid_api_key, api_key) (request_id {'9f' * 16})",
        ),
        (
            {"status": "invalid_api_key", "message": "The API key is missing"},
            "The API key is missing (invalid_api_key)",
        ),
        ([{"loc": ["header", "xi-api-key"], "msg": "Field required"}], "Field required (header.xi-api-key)"),
    ],
)
def test_an_error_is_shown_whole(elevenlabs, monkeypatch, detail, shown):
    monkeypatch.setattr(elevenlabs.platform, "handle", lambda _: Response(400, {"detail": detail}))
    elevenlabs.declare(client_tool("a"))
    assert f"answered 400: {shown}" in elevenlabs.run("plan").err
