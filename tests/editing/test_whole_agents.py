import codecs

import pytest
import yaml

from controller.redaction.prose import credentials_in_prose
from tests.editing.test_pull import MARK, files, manifest, pull, pull_to_empty_plan
from tests.support.world import agent, api_tool, client_tool

END = {"type": "end_call", "name": "end_call", "description": "Hang up."}
HEADERS = {"Authorization": f"Bearer {MARK}", "Accept": "application/json"}
FIND = api_tool("find", headers=HEADERS, queryParams=[], llmParameters=[], responseVariables=[])


def bank(world, **fraud):
    playbooks = [
        {"id": "fraud", "name": "Fraud", "prompt": "Stop fraud.", **fraud},
        {"id": "loans", "name": "Loans", "prompt": "Lend."},
    ]
    given = {"playbooks": playbooks, "auth": {"weakTools": [api_tool("who", headers=HEADERS)]}}
    return world.console.add_agent("Bank", workflow_type="multi_agents", playbooks=given, inline_tools=[END])


def left(world, *arguments):
    result = world.run("pull", *arguments)
    assert result.status == 3, result.text
    assert MARK not in result.text + str(files(world))
    return result.out


def test_from_inline_tools_to_a_library_in_git(world):
    console = world.console
    ids = [
        console.add_agent("Sales", prompt="Use find.", inline_tools=[FIND, END]),
        console.add_agent("Support", prompt="Use find and show.", inline_tools=[client_tool("show"), FIND]),
        bank(world, prompt="Use find.", tools=[FIND, END]),
    ]
    assert "Not pulled: 4 inline tools. To move inline tools to the library, pull with --inline." in pull(world).out
    pull(world, "--inline", "--prompts")
    written = files(world)
    assert MARK not in str(written)
    assert manifest(world, "find")["ignore"] == ["headers.Authorization"]
    assert manifest(world, "agent-bank")["playbooks"]["fraud"] == {
        "toolRefs": ["find"],
        "promptFile": "agent-bank-fraud.md",
    }
    assert "inline" not in pull(world).out
    pull(world, "--inline", "--prompts")
    assert files(world) == written
    world.commit()

    def has_find(agent_id):
        live = console.live(agent_id)
        holder = live.playbooks["playbooks"][0] if live.playbooks else {}
        tools = [*live.inline_tools, *holder.get("tools", ())]
        references = {*live.tool_refs, *holder.get("toolRefs", ())}
        tools += [tool["definition"] for tool in console.tools() if references & {tool["toolId"], tool["_id"]}]
        return any(tool["name"] == "find" and tool["headers"] == HEADERS for tool in tools)

    moments = []
    world.sandbox.before = lambda _: moments.append(all(map(has_find, ids)))
    result = world.apply()
    assert result.status == 0, result.text
    assert set(moments) == {True}
    assert all(map(has_find, ids))
    assert [len(console.revisions(each)) for each in ids] == [2, 2, 2]
    assert world.tool_names() == ["find", "show"]
    assert [console.live(each).inline_tools for each in ids] == [[END], [], [END]]
    assert console.live(ids[2]).playbooks["playbooks"][0]["tools"] == [END]
    assert console.live(ids[2]).playbooks["auth"]["weakTools"] == [api_tool("who", headers=HEADERS)]
    assert world.plan().actions == []


def test_unknown_fields_move_too_and_their_credentials_stay_out_of_git(world):
    parameter = {"name": "id", "type": "text", "description": "Which.", "hint": "digits"}
    tool = api_tool("find", filler="One moment.", signing={"secret": MARK}, llmParameters=[parameter])
    world.console.add_agent("Sales", prompt="Use find.", inline_tools=[tool])
    pull(world, "--inline")
    assert MARK not in str(files(world))
    assert manifest(world, "find")["extra"]["filler"] == "One moment."
    assert manifest(world, "find")["llmParameters"][0]["extra"] == {"hint": "digits"}
    assert world.apply().status == 0
    assert world.definition("find")["signing"] == {"secret": MARK}


def test_tools_that_differ_only_in_a_credential_are_left_even_when_pulled_one_by_one(world):
    world.console.add_agent("Sales", inline_tools=[FIND])
    world.console.add_agent("Support", inline_tools=[FIND | {"headers": HEADERS | {"Authorization": "other"}}])
    assert "inline tool find of Sales, Support (they differ" in left(world, "--inline")
    assert "find.yaml" not in files(world)
    pull(world, "--inline", "Sales")
    assert "they differ" in left(world, "--inline", "Support")
    assert manifest(world, "agent-support") == agent("Support")


def test_an_equal_library_tool_is_reused(world):
    world.console.add_tool(FIND)
    world.console.add_agent("Sales", inline_tools=[FIND])
    pull(world, "--inline")
    assert sorted(files(world)) == ["agent-sales.yaml", "find.yaml"]
    assert manifest(world, "agent-sales") == agent("Sales", "find", replaceInline=True)


def test_an_inline_tool_that_hides_a_different_library_tool_is_not_replaced_along_with_the_rest(world):
    other = world.console.add_tool(api_tool("find"))
    world.console.add_agent("Sales", tool_refs=[other], inline_tools=[FIND, client_tool("show")])
    assert "a different library tool has that name" in left(world, "--inline")
    assert manifest(world, "agent-sales") == agent("Sales", keep=["find"])
    assert "show.yaml" not in files(world)


@pytest.mark.parametrize(
    ("tool", "reason"),
    [
        (api_tool("taken", headers=HEADERS), "gives that name to a different tool"),
        (api_tool("find", headers={"Authorization": "sk-****abcd"}), "the platform masks headers.Authorization"),
        (api_tool("two words"), "no manifest can have this name"),
    ],
)
def test_an_inline_tool_that_cannot_move_is_listed(world, tool, reason):
    world.declare(api_tool("taken"))
    world.console.add_agent("Sales", inline_tools=[tool])
    assert reason in left(world, "--inline")
    assert manifest(world, "agent-sales") == agent("Sales")


def test_an_agent_that_declares_only_a_prompt_keeps_its_references_when_it_gets_a_list(world):
    world.console.add_agent(
        "Sales", prompt="Sell.", tool_refs=[world.console.add_tool(api_tool("old"))], inline_tools=[FIND]
    )
    world.declare({"kind": "Agent", "name": "Sales", "prompt": "Sell."})
    pull_to_empty_plan(world)
    pull(world, "--inline")
    assert manifest(world, "all") == [agent("Sales", "old", "find", prompt="Sell.", replaceInline=True)]


@pytest.mark.parametrize(("mark", "encoding"), [(b"", "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le")])
def test_a_console_edit_goes_into_the_file_as_it_is_saved(world, mark, encoding):
    world.console.add_agent("Sales", prompt="Née ${x}\nTwo\n\n")
    world.declare(agent("Sales", promptFile="p.md"))
    file = world.write("tools.d/p.md", mark + "Old\r\n".encode(encoding))
    assert pull_to_empty_plan(world).out.endswith("0 manifests created, 1 updated.\n")
    assert file.read_bytes() == mark + "Née ${x}\r\nTwo\r\n".encode(encoding)


@pytest.mark.parametrize("text", ["One ${x}", "One ${x}\n  two: $${y}\n", " indented\nspace \n\ttab"])
def test_a_console_edit_goes_into_an_inline_prompt(world, text):
    world.console.add_agent("Sales", prompt=text)
    bank(world, prompt=text)
    sales = "kind: Agent\nname: Sales\nprompt: | # ours\n  Old ${a}\n"
    world.write(
        "tools.d/a.yaml",
        f"{sales}---\nkind: Agent\nname: Bank\nplaybooks:\n  fraud:\n    prompt: |\n      Old ${{a}}\n",
    )
    pull_to_empty_plan(world)
    assert b"# ours" in files(world)["a.yaml"]


def test_a_file_that_another_agent_reads_is_left_until_both_agree(world):
    world.console.add_agent("Sales", prompt="New")
    support = world.console.add_agent("Support", prompt="Old")
    world.declare(agent("Sales", promptFile="p.md"), agent("Support", promptFile="./p.md"))
    file = world.write("tools.d/p.md", "Old\n")
    assert "serves another agent" in left(world, "--prompts")
    assert file.read_text() == "Old\n"
    world.console.edit_draft(support, prompt="New")
    world.console.publish(support)
    pull_to_empty_plan(world)


def test_a_file_that_another_environment_reads_is_taken_only_on_request(world):
    world.console.add_tool(api_tool("find"))
    production = {"rateLimit": 1000, "organizationId": world.console.tool("find")["organizationId"]}
    environments = {"production": production, "staging": {"apiKeyEnv": "SMALLEST_STAGING_KEY", "organizationId": "b"}}
    world.write("toolsync.yaml", yaml.safe_dump({"version": 1, "environments": environments}))
    world.console.add_agent("Sales", prompt="New")
    world.declare(agent("Sales", promptFile="p.md"))
    file = world.write("tools.d/p.md", "Old\n")
    assert "also serves staging" in left(world, "--env", "production")
    assert file.read_text() == "Old\n"
    assert world.run("pull", "--env", "production", "--prompts").status == 0
    assert file.read_text() == "New\n"


def test_new_prompt_files_stand_beside_their_manifest_and_overwrite_nothing(world):
    bank(world)
    world.write("tools.d/team/bank.yaml", "kind: Agent\nname: Bank\nplaybooks:\n  fraud: [] # none yet\n")
    notes = world.write("tools.d/team/agent-bank-fraud.md", "Notes")
    pull_to_empty_plan(world, "--prompts")
    assert notes.read_text() == "Notes"
    assert notes.with_name("agent-bank-fraud-2.md").read_text() == "Stop fraud.\n"
    assert notes.with_name("agent-bank-loans.md").read_text() == "Lend.\n"


def test_a_prompt_with_a_credential_is_left(world):
    world.console.add_agent("Sales", prompt=f"Sell.\nSend {MARK} along.", inline_tools=[FIND])
    assert "line 2 seems to hold a credential" in left(world, "--prompts")


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("**Password:** hunter22", True),
        ('password: "swordfish"', True),
        ("Use the API key 9f8e7d6c5b4a39281706 for this.", True),
        (r"Send sk\_live\_4eC39HqLyjWDarjt.", True),
        ("See https://x.example/a?token=abc123def", True),
        ("PIN: ask the caller. Password: required. PIN: 4-digit.", False),
        ("For the PIN, call verify_customer_pin_v2 with token={{token}}.", False),
        ("An order number looks like ORD-2024000012345678.", False),
    ],
)
def test_what_counts_as_a_credential_in_a_prompt(text, holds):
    assert bool(credentials_in_prose(text)) == holds


@pytest.mark.parametrize("declared", [(), (client_tool("a"), client_tool("b"), agent("Support", "a", "b"))])
@pytest.mark.parametrize("inline", [client_tool("a", description="Inline."), {"type": "end_call", "name": "a"}])
def test_a_reference_that_an_inline_tool_hides_is_kept_and_not_listed(world, declared, inline):
    support = world.console.add_agent("Support", tool_refs=[world.console.add_tool(client_tool(name)) for name in "ab"])
    world.console.edit_draft(support, inline_tools=[inline])
    world.console.publish(support)
    if declared:
        world.declare(*declared)
        world.commit()
    for _ in range(2):
        pull_to_empty_plan(world)
        written = manifest(world, "all")[2] if declared else manifest(world, "agent-support")
        assert written == agent("Support", "b", keep=["a"])


def test_an_inline_tool_hides_no_reference_of_another_playbook(world):
    a = world.console.add_tool(client_tool("a"))
    playbooks = [{"id": "x", "toolRefs": [a], "tools": [client_tool("a")]}, {"id": "y", "toolRefs": [a]}]
    world.console.add_agent("Bank", workflow_type="multi_agents", playbooks={"playbooks": playbooks})
    pull_to_empty_plan(world)
    assert manifest(world, "agent-bank") == agent("Bank", playbooks={"x": [], "y": ["a"]}, keep=["a"])
