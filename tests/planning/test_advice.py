import pytest

from tests.support.world import agent, api_tool, client_tool, secret


def parameter(**fields):
    return {"llmParameters": [{"name": "size", "type": "enum", "values": ["s", "m"], "description": "Size.", **fields}]}


def test_a_change_lists_the_live_agents_that_it_reaches(world):
    tool_id = world.console.add_tool(client_tool("a"))
    world.console.add_agent("Undeclared", tool_refs=[tool_id])
    world.console.add_agent("Archived", tool_refs=[tool_id], archived=True)
    playbooks = {"playbooks": [{"id": "p", "toolRefs": ["a"]}]}
    world.console.add_agent("Multi", workflow_type="multi_agents", playbooks=playbooks)
    world.console.add_branch(world.console.add_agent("Only on a branch"), "trial", tool_refs=[tool_id])
    world.console.add_agent("Gains it", prompt="Use a and b.")
    world.declare(client_tool("a", timeoutMs=2000), client_tool("b"), agent("Gains it", "a", "b"))
    result = world.plan()
    assert result.action("a")["agents"] == ["Gains it", "Multi", "Undeclared"]
    assert (result.action("b")["agents"], result.warning_codes) == (["Gains it"], [])
    assert "reaches: Gains it, Multi, Undeclared" in world.run("plan").out


@pytest.mark.parametrize(
    ("before", "after", "codes"),
    [
        (parameter(), {}, ["parameter-removed"]),
        (parameter(), parameter(type="text", values=None), ["parameter-retyped"]),
        (parameter(), parameter(required=True), ["parameter-newly-required"]),
        ({}, parameter(required=True), ["parameter-newly-required"]),
        (parameter(), parameter(values=["s"]), ["enum-value-removed"]),
        ({"responseVariables": [{"variableName": "v", "jsonPath": "$.v"}]}, {}, ["response-variable-removed"]),
        ({}, parameter(), []),
        (parameter(required=True), parameter(values=["s", "m", "l"]), []),
    ],
)
def test_what_breaks_callers(world, before, after, codes):
    url = "https://api.example.com/{{size}}"
    world.console.add_tool(api_tool("a", url=url, **before))
    world.declare(api_tool("a", url=url, **after))
    assert world.plan().warning_codes == codes


@pytest.mark.parametrize(
    ("name", "url", "version", "warned"),
    [
        ("a", "https://other.example.com/a", None, True),
        ("new", "https://other.example.com/a", None, True),
        ("a", "https://api.example.com@other.example.com/a", None, True),
        ("a", "http://api.example.com/a", None, True),
        ("a", "https://other.example.com/a", 2, True),
        ("a", "https://api.example.com/a", 2, False),
        ("new", "https://API.example.com/elsewhere", None, False),
    ],
)
def test_a_secret_going_to_a_new_host(world, name, url, version, warned):
    auth = {"type": "bearer", "token": "KEY"}
    world.console.add_secret("KEY")
    world.console.add_tool(api_tool("a", auth=auth))
    world.declare(api_tool(name, url=url, auth=auth), secret("KEY", version=version))
    assert ("secret-to-new-host" in world.plan().warning_codes) == warned


def test_prompts_that_do_not_follow_their_tools(world):
    held = [world.console.add_tool(client_tool(name)) for name in ("dropped", "quiet", "old_name")]
    world.console.add_agent("Support", tool_refs=held, prompt="Call `dropped`, OLD_NAME or find_order_status.")
    world.declare(
        client_tool("find_order"),
        client_tool("new_name", renamedFrom=["old_name"]),
        agent("Support", "find_order", "new_name"),
    )
    assert [(each["code"], each["message"].partition("'Support' ")[2]) for each in world.plan().json["warnings"]] == [
        ("prompt-names-removed-tool", "still names 'dropped', which it loses"),
        ("prompt-names-removed-tool", "still names 'old_name', which becomes 'new_name'"),
        ("prompt-never-names-tool", "never names 'find_order', so it may not call it"),
    ]


@pytest.mark.parametrize("attached", [True, False])
def test_an_inline_tool_that_hides_a_library_tool(world, attached):
    tool_id = world.console.add_tool(client_tool("a"))
    world.console.add_agent("Support", prompt="a", inline_tools=[client_tool("a")], tool_refs=[tool_id] * attached)
    world.declare(client_tool("a", timeoutMs=2000 if attached else 1000), agent("Support", "a"))
    assert world.plan().warning_codes == ["inline-tool-hides-library-tool"]


@pytest.mark.parametrize(
    ("new", "codes"),
    [
        (api_tool("old") | {"name": "new"}, ["likely-rename"]),
        (api_tool("old") | {"name": "new", "description": "Reworded."}, ["likely-rename"]),
        (api_tool("new"), []),
    ],
)
def test_a_delete_and_a_create_that_look_like_a_rename(world, new, codes):
    world.configure(prune=True)
    world.console.add_tool(api_tool("old"))
    world.declare(new)
    assert world.plan().warning_codes == codes
