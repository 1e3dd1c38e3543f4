import pytest

from tests.support.world import agent, api_tool

ORDER = [{"name": "order", "type": "text", "description": "The order."}]
REMOVED = "prompt-names-removed-tool"


@pytest.fixture
def narrowed(world):
    """A tool loses a parameter, an agent is to get that tool, and another tool is new."""
    world.console.add_agent("Line", prompt="Call look.")
    world.declare(api_tool("look", llmParameters=ORDER))
    assert world.apply().status == 0
    world.configure(failOn=True)
    world.declare(api_tool("look"), api_tool("other"), agent("Line", "look"))
    return world


def serving(world, prompt, **settings):
    world.console.add_agent("Line", prompt=prompt)
    world.declare(api_tool("look"), api_tool("stay"), agent("Line", "look"))
    assert world.apply().status == 0
    world.configure(failOn=True, **settings)


def test_a_listed_warning_blocks_its_action_and_what_needs_it(narrowed):
    result = narrowed.apply()
    assert result.status == 3
    assert result.actions == [("update", "look", "blocked"), ("create", "other", "done"), ("update", "Line", "blocked")]
    assert "--accept parameter-removed" in result.action("look")["reason"]


def test_the_flag_lifts_the_block_of_a_saved_plan(narrowed):
    narrowed.plan("--out", narrowed.root / "plan.json")
    result = narrowed.apply("--plan", narrowed.root / "plan.json", "--accept", "parameter-removed")
    assert result.status == 0
    assert [each.get("accepted") for each in result.json["warnings"]] == [True]


@pytest.mark.parametrize("lift", ["failOn", "accept"])
def test_lifting_the_block_in_a_file_makes_a_saved_plan_stale(narrowed, lift):
    narrowed.plan("--out", narrowed.root / "plan.json")
    if lift == "failOn":
        narrowed.configure()
    else:
        narrowed.declare(api_tool("look", accept=["parameter-removed"]), api_tool("other"), agent("Line", "look"))
    assert narrowed.plan().status == 0
    assert narrowed.apply("--plan", narrowed.root / "plan.json").status == 3


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_accepted_warnings_are_only_counted(narrowed, form):
    out = narrowed.run("plan", "--format", form, "--accept", "parameter-removed").out
    assert "loses the parameter" not in out
    assert "Accepted, and not shown: 1 warning" in out


def test_a_misspelt_code_is_refused(narrowed):
    result = narrowed.plan("--accept", "parameter-remove")
    assert result.status == 1
    assert "parameter-removed" in result.text


def test_a_tool_that_a_prompt_names_is_neither_detached_nor_deleted(world):
    serving(world, "Call look.", prune=True)
    world.declare(api_tool("stay"), agent("Line"))
    assert world.apply().actions == [("update", "Line", "blocked"), ("delete", "look", "blocked")]


def test_a_rename_that_a_prompt_has_not_followed_is_blocked_until_the_agent_accepts(world):
    serving(world, "Call look.")
    renamed = api_tool("find", renamedFrom=["look"])
    world.declare(renamed, agent("Line", "find"))
    assert world.plan().actions == [("update", "find", "blocked")]
    world.declare(renamed, agent("Line", "find", accept=[REMOVED]))
    assert world.plan().status == 0


def test_a_rename_that_mends_the_prompt_has_no_warning(world):
    serving(world, "Call look.")
    world.declare(api_tool("find", renamedFrom=["look"]), agent("Line", "find", prompt="Call find."))
    assert world.plan().warning_codes == []


def test_what_validate_says_of_a_prompt_is_said_once_and_blocks(world):
    serving(world, "Call look.")
    world.declare(api_tool("look"), api_tool("stay"), agent("Line", "stay", prompt="Call look, please."))
    result = world.plan()
    assert sorted(result.warning_codes) == [REMOVED, "prompt-never-names-tool"]
    assert result.actions == [("update", "Line", "blocked")]


def test_a_new_prompt_that_names_a_tool_which_is_not_attached_is_blocked(world):
    serving(world, "Call look.")
    world.write("tools.d/line.md", "Call look, and then `stay`.")
    world.declare(api_tool("look"), api_tool("stay"), agent("Line", "look", promptFile="line.md"))
    assert world.plan().actions == [("update", "Line", "blocked")]


def test_an_inline_tool_that_is_replaced_is_shown_as_removed_and_hides_nothing(world):
    world.console.add_agent("Line", prompt="Call look.", inline_tools=[{"name": "look", "type": "api_call"}])
    world.declare(api_tool("look"), agent("Line", "look", replaceInline=True))
    assert world.plan().warning_codes == []
    assert "inlineTools:\n      - look\n" in world.run("plan").out


@pytest.mark.parametrize(
    "instructions",
    [{"conversationGuide": "Call look."}, {"verifications": [{"id": "v", "instructions": "Call look."}]}],
)
def test_a_multi_agents_other_instructions_are_read(world, instructions):
    playbooks = {"playbooks": [{"id": "help", "name": "help", "prompt": "Help."}], **instructions}
    world.console.add_agent("Line", workflow_type="multi_agents", playbooks=playbooks)
    world.declare(api_tool("look"), agent("Line", "look"))
    assert world.apply().warning_codes == []
    world.declare(api_tool("look"), agent("Line"))
    assert world.plan().warning_codes == [REMOVED]
