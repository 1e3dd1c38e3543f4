from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from controller.editing.pull.merging import merge_tool
from controller.model.desired import Tool
from controller.model.observed import RemoteTool
from controller.model.plan import PastTool
from controller.model.values import dotted
from controller.platforms import platform_named
from controller.tool_types.api_call import API_CALL
from controller.tool_types.code_tool import CODE_TOOL
from tests.editing.test_pull import files, manifest, pull
from tests.support.world import agent, api_tool, client_tool, code_tool, webhook_config

WEBHOOK = platform_named("elevenlabs").tool_types["webhook"]


def day(number):
    return datetime(2026, 1, number, tzinfo=UTC)


def merged(ours, live, *commits, tool_type=API_CALL, written=None):
    """`commits` are made on the days 2, 4, 6 and so on. Gives the merged form, and the kept and conflicting paths."""

    def tool(definition):
        return Tool(tool_type, definition, ignore=tuple(definition.get("ignore", ())))

    ends = [*(day(4 + 2 * index) for index in range(len(commits) - 1)), None]
    versions = [PastTool(tool(each), end) for each, end in zip(commits, ends, strict=False)][::-1]
    merge = merge_tool(tool(ours), RemoteTool(tool_type, "id", live, updated_at=written and day(written)), versions)
    paths = ([dotted(change.path) for change in changes] for changes in (merge.kept, merge.conflicts))
    return tool_type.canonical(merge.target.definition), *paths


def call(**fields):
    return api_tool("a", **fields)


def parameter(name, **fields):
    return {"name": name, "type": "text", "description": "It.", **fields}


def choice(*values):
    return call(llmParameters=[parameter("p", type="enum", values=list(values))])


@pytest.mark.parametrize(
    ("head", "ours", "live", "result", "kept", "conflicts"),
    [
        (call(), call(timeout=1), call(method="PUT"), call(timeout=1, method="PUT"), ["timeout"], []),
        (call(), call(timeout=1), call(timeout=2), call(timeout=1), [], ["timeout"]),
        (call(), call(timeout=1), call(timeout=1), call(timeout=1), [], []),
        (
            call(headers={"A": "1"}),
            call(),
            call(headers={"A": "1", "B": "2"}),
            call(headers={"B": "2"}),
            ["headers.A"],
            [],
        ),
        (
            call(requestBody='{"a": {"x": 1, "y": 1}}'),
            call(requestBody='{"a": {"x": 2, "y": 1}}'),
            call(requestBody='{"a": {"x": 1}}'),
            call(requestBody='{"a": {"x": 2}}'),
            ["requestBody.a.x"],
            [],
        ),
        (
            choice("a", "b"),
            choice("a", "c"),
            choice("b", "a", "d"),
            choice("a", "d", "c"),
            ["llmParameters.p.values"],
            [],
        ),
        (
            call(llmParameters=[parameter("p")]),
            call(),
            call(llmParameters=[parameter("p", required=True), parameter("q")]),
            call(llmParameters=[parameter("q")]),
            [],
            ["llmParameters.p"],
        ),
        (
            call(auth={"type": "bearer", "token": "A"}),
            call(auth={"type": "bearer", "token": "B"}),
            call(auth={"type": "api_key", "name": "K", "value": "A"}),
            call(auth={"type": "bearer", "token": "B"}),
            [],
            ["auth.location", "auth.name", "auth.token", "auth.type", "auth.value"],
        ),
        # Without its `ignore` entry, a value is to be pulled, unless the manifest now gives one.
        (call(ignore=["headers.A"]), call(), call(headers={"A": "1"}), call(headers={"A": "1"}), [], []),
        (
            call(ignore=["headers.A"]),
            call(headers={"A": "2"}),
            call(headers={"A": "1"}),
            call(headers={"A": "2"}),
            ["headers.A"],
            [],
        ),
    ],
)
def test_values_merge_one_by_one(head, ours, live, result, kept, conflicts):
    assert merged(ours, live, head) == (API_CALL.canonical(result), kept, conflicts)


@pytest.mark.parametrize(
    ("live", "written", "result"),
    [
        (call(timeout=1), 3, call(timeout=2, method="PUT")),  # two deploys were missed
        (call(timeout=1), 7, call(timeout=1)),  # rolled back in the console
        (call(timeout=1), 5, call(timeout=1, method="PUT")),  # the same, before the last commit
        (call(timeout=2, enabled=False), 7, call(timeout=2, method="PUT", enabled=False)),
        (call(timeout=3), 7, call(timeout=3, method="PUT")),
        (call(timeout=1), None, call(timeout=2, method="PUT")),
    ],
)
def test_dates_tell_a_missed_deploy_from_a_rollback(live, written, result):
    commits = (call(timeout=1), call(timeout=2), call(timeout=2, method="PUT"))
    assert merged(commits[-1], live, *commits, written=written)[0] == API_CALL.canonical(result)


def test_required_arguments_merge_in_the_vendors_form():
    def hook(*names):
        properties = {name: {"type": "string", "description": "It."} for name in names}
        return webhook_config("a", {"query_params_schema": {"properties": properties, "required": list(names)}})

    form, _, conflicts = merged(hook("a", "b"), hook("a", "c"), hook("a"), tool_type=WEBHOOK)
    assert (form, conflicts) == (WEBHOOK.canonical(hook("a", "c", "b")), [])


def test_code_that_stays_keeps_its_language():
    live = code_tool("a", language="javascript", code="return 3;")
    form, _, conflicts = merged(code_tool("a", code="return 2"), live, code_tool("a"), tool_type=CODE_TOOL)
    assert (form["language"], conflicts) == ("python", ["language", "code"])


HEADERS = st.dictionaries(st.sampled_from("ABC"), st.sampled_from("123"))


@given(HEADERS, HEADERS, HEADERS)
def test_no_change_of_either_side_is_lost_unreported(head, ours, live):
    form, _, conflicts = merged(*(call(headers=each) for each in (ours, live, head)))
    for name in "ABC":
        base, here, there = (each.get(name) for each in (head, ours, live))
        assert form.get("headers", {}).get(name) == (there if here == base else here)
        assert (f"headers.{name}" in conflicts) == (len({base, here, there}) == 3)


def test_changes_made_in_templates_variables_and_code_files_stay(world, kore):
    template = {"kind": "Template", **api_tool("base", url="https://${host}/a", timeout=2000)}
    world.configure(vars={"host": "old.example"})
    world.declare(template, {"extends": "base", "name": "a"})
    world.commit()
    world.apply()
    world.configure(vars={"host": "new.example"})
    world.declare(template | {"timeout": 3000}, {"extends": "base", "name": "a"})
    world.console.edit_tool(world.tool_id("a"), method="PUT")
    world.requests()
    assert "(url, timeout: changed here" in pull(world).out
    assert manifest(world, "all")[1] == {"extends": "base", "name": "a", "method": "PUT"}

    kore.configure()
    kore.declare(code_tool("b", codeFile="b.py"))
    file = kore.write("tools.d/b.py", "return 1\n")
    kore.commit()
    kore.apply()
    file.write_text("return 2\n")
    kore.console.put_tool("b", kore.console.tool_text("b").replace("Does b.", "By hand."))
    assert kore.run("pull").status == 0
    assert (file.read_text(), manifest(kore, "all")[0]["description"]) == ("return 2\n", "By hand.")


def test_a_portable_manifest_merges(elevenlabs):
    ours = api_tool("a", url="https://api.example.com/v2", llmParameters=[parameter("q")])
    ours["queryParams"] = [{"key": "search", "value": "{{q}}"}]
    elevenlabs.declare(api_tool("a"))
    elevenlabs.commit()
    elevenlabs.apply()
    elevenlabs.declare(ours)
    elevenlabs.commit()
    elevenlabs.console.edit_tool("a", response_timeout_secs=9)
    for _ in range(2):
        assert elevenlabs.run("pull").status == 0
        assert manifest(elevenlabs, "all") == [ours | {"timeout": 9000}]
        elevenlabs.commit()


def test_a_merge_that_is_committed_is_not_held_again(world):
    world.configure(onDrift="hold")
    for timeout in (2000, 3000):
        world.declare(api_tool("a", timeout=timeout))
        world.commit()
        if timeout == 2000:
            world.apply()
    world.console.edit_tool(world.tool_id("a"), method="PUT")
    assert world.run("pull", "a").status == 0
    world.commit()
    assert world.apply().actions == [("update", "a", "done")]
    assert (world.definition("a")["timeout"], world.definition("a")["method"]) == (3000, "PUT")


@pytest.mark.parametrize(("prune", "commits", "status"), [(True, True, 3), (False, False, 3), (False, True, 0)])
def test_a_removed_manifest_whose_tool_was_edited(world, prune, commits, status):
    world.configure(prune=prune)
    world.declare(client_tool("a"), client_tool("b"))
    world.commit()
    world.apply()
    world.declare(client_tool("a"))
    if commits:
        world.commit()
    world.console.edit_tool(world.tool_id("b"), description="By hand.")
    assert (world.run("pull").status, "b.yaml" in files(world)) == (status, status == 0)


def test_a_manifest_that_no_commit_has_is_not_overwritten(world):
    world.git("init")
    world.console.add_tool(api_tool("a"))
    world.declare(api_tool("a", description="Mine."))
    assert (world.run("pull").status, manifest(world, "all")) == (3, [api_tool("a", description="Mine.")])
    assert "no tool or agent 'aa'" in world.run("pull", "--overwrite", "aa").err


def test_a_playbook_that_only_the_working_tree_has_stays(world):
    world.console.add_agent("Bank", workflow_type="multi_agents", playbooks={"playbooks": [{"id": "fraud"}]})
    world.declare(agent("Bank", playbooks={"fraud": [], "gone": []}))
    world.commit()
    world.declare(agent("Bank", playbooks={"fraud": [], "gone": [], "new": {"prompt": "Mine."}}))
    assert world.run("pull").status == 3
    assert manifest(world, "all")[0]["playbooks"] == {"fraud": [], "new": {"prompt": "Mine."}}


@pytest.mark.parametrize(("arguments", "status"), [((), 0), (("--prompts",), 3), (("attach",), 3)])
def test_an_agent_whose_branches_differ_is_left(elevenlabs, arguments, status):
    console = elevenlabs.console
    agent_id = console.add_agent("Support", prompt="One.")
    console.add_branch(agent_id, "trial")
    console.split(agent_id, {"Main": 90, "trial": 10})
    console.set_prompt(agent_id, "Two.", branch="trial")
    if arguments == ("attach",):
        console.attach(agent_id, console.add_tool(webhook_config("a")), branch="trial")
        arguments = ()
    result = elevenlabs.run("pull", *arguments)
    assert (result.status, "traffic is split" in result.out) == (status, status == 3)
    assert elevenlabs.plan().actions == []
