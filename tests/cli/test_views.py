"""list, show, log and diff."""

import pytest
import yaml

from tests.support.world import agent, api_tool, client_tool, code_tool, secret, webhook_config

TOKEN = "Bearer 9f8e7d6c5b4a39281706"


def environments(project, **each):
    project.write("toolsync.yaml", yaml.safe_dump({"version": 1, "environments": each}))


def states(result):
    return [(tool["name"], tool["state"]) for tool in result.json["tools"]]


def changes(entry):
    return [(change["path"], change["before"], change["after"]) for change in entry["changes"]]


def events(project, name):
    return [(each["subject"], each["action"]) for each in project.run("log", name, "--format", "json").json["commits"]]


def test_list_tells_the_states_apart_and_only_reads(world):
    world.configure(prune=["old_*"])
    for tool in (api_tool("same"), api_tool("same"), api_tool("edited"), api_tool("old_one"), api_tool("theirs")):
        world.console.add_tool(tool)
    world.declare(api_tool("same"), api_tool("edited", timeout=9000), api_tool("new"), code_tool("script"))
    assert states(world.run("list", "--format", "json")) == [
        ("edited", "update"),
        ("new", "create"),
        ("old_one", "delete"),
        ("same", "in-sync"),
        ("same", "duplicate"),
        ("script", "skipped"),
        ("theirs", "unmanaged"),
    ]
    assert world.writes() == []


def test_list_names_undeclared_agents_though_all_is_in_sync(world):
    world.console.add_agent("Sales\x1b[2J", tool_refs=[world.console.add_tool(api_tool("same"))])
    world.declare(api_tool("same"))
    assert world.run("list").out.splitlines()[1] == r"same  in-sync  api_call  Sales\x1b[2J"


def test_list_on_elevenlabs(elevenlabs):
    elevenlabs.console.add_agent("Sales", tool_ids=[elevenlabs.console.add_tool(webhook_config("theirs"))])
    elevenlabs.declare(api_tool("new"))
    tools = elevenlabs.run("list", "--format", "json").json["tools"]
    assert [(each["state"], each["agents"]) for each in tools] == [("create", []), ("unmanaged", ["Sales"])]


def test_list_on_kore(kore):
    kore.declare(code_tool("script"), api_tool("call"))
    kore.add_sandbox("atoms")
    kore.apply()
    assert states(kore.run("list", "--format", "json")) == [("call", "skipped"), ("script", "in-sync")]


def test_show_resolves_and_masks(project):
    environments(project, live={"vars": {"key": TOKEN}})
    project.declare(api_tool("find", headers={"Authorization": "${key}"}, overrides={"live": {"timeout": 9000}}))
    definition = project.run("show", "find", "--format", "json").json["definition"]
    assert definition["timeout"] == 9000
    assert definition["headers"] == {"Authorization": "(masked)"}
    assert yaml.safe_load(project.run("show", "find").out) == definition


def test_show_gives_the_form_that_elevenlabs_is_sent(project):
    project.configure(target="elevenlabs")
    project.declare(api_tool("find"))
    assert project.run("show", "find", "--format", "json").json["definition"]["type"] == "webhook"


@pytest.mark.parametrize("command", ["show", "log"])
def test_an_unknown_name_gets_a_suggestion(world, command):
    world.declare(api_tool("find_order"))
    world.commit()
    assert "did you mean 'find_order'?" in world.run(command, "find_ordr").err


def test_log_sees_a_change_whichever_file_it_came_through(world):
    template = {"kind": "Template", "name": "base", "timeout": 6000}
    world.configure(vars={"host": "a.example.com"})
    world.declare(template, path="tools.d/base.yaml")
    world.declare(api_tool("find", extends="base", url="https://${host}/"))
    world.commit("add")
    world.declare({**template, "timeout": 7000}, path="tools.d/base.yaml")
    world.commit("template")
    world.declare(api_tool("other"), path="tools.d/other.yaml")
    world.commit("unrelated")
    world.configure(vars={"host": "b.example.com"})
    world.commit("variable")
    commits = world.run("log", "find", "--format", "json").json["commits"]
    assert [each["subject"] for each in commits] == ["variable", "template", "add"]
    assert changes(commits[1]) == [("timeout", 6000, 7000)]


def test_log_sees_a_code_file(world):
    world.declare(code_tool("script", codeFile="script.py"))
    for number in "12":
        world.write("tools.d/script.py", f"return {number}\n")
        world.commit(number)
    assert events(world, "script") == [("2", "update"), ("1", "create")]


def test_log_follows_renames_past_a_broken_commit_to_a_removal(world):
    world.declare(api_tool("first"))
    world.commit("add")
    world.declare(api_tool("second", renamedFrom=["first"]))
    world.commit("rename")
    world.declare(api_tool("second", timeout="soon"))
    world.commit("break")
    world.declare(api_tool("second", timeout=9000))
    world.commit("mend")
    world.declare(api_tool("other"))
    world.commit("remove")
    earlier = [("rename", "update"), ("add", "create")]
    assert events(world, "second") == [("remove", "delete"), ("mend", "update"), ("break", "invalid"), *earlier]
    assert events(world, "first") == earlier


def test_log_masks_across_a_change_of_type_and_escapes_subjects(world):
    world.declare(api_tool("find", headers={"Authorization": TOKEN}))
    world.commit("add \x1b[2J")
    world.declare(client_tool("find"))
    world.commit()
    out = world.run("log", "find").out
    assert "api_call → client_tool" in out
    assert TOKEN.split()[1] not in out
    assert "\x1b" not in out


def test_log_says_when_history_is_missing(world):
    world.declare(api_tool("find"))
    assert "not in a Git repository" in world.run("log", "find").err
    world.commit()
    world.write(".git/shallow", world.commit("tip") + "\n")
    assert "shallow" in world.run("log", "find").err
    assert events(world, "find") == [("tip", "present")]


def test_diff_covers_tools_agents_prompts_and_secrets(project):
    environments(project, a={"sandbox": True, "vars": {"key": TOKEN}}, b={"vars": {"key": TOKEN + "0"}})
    project.declare(
        api_tool("find", headers={"Authorization": "${key}"}),
        api_tool("probe", environments=["a"]),
        agent("Support", "find", prompt="Be brief.", overrides={"a": {"toolRefs": ["probe"], "prompt": "Be kind."}}),
        secret("KEY", version=1, overrides={"b": {"version": 2}}),
    )
    found = project.run("diff", "a", "b", "--format", "json").json["differences"]
    assert [(each["name"], each["onlyIn"], changes(each)) for each in found] == [
        ("find", None, [("headers.Authorization", "(masked)", "(masked)")]),
        ("probe", "a", []),
        ("Support", None, [("toolRefs", ["probe"], ["find"]), ("prompt", "Be kind.", "Be brief.")]),
        ("KEY", None, [("version", 1, 2)]),
    ]
    assert "(masked, changed)" in project.run("diff", "a", "b").out


def test_diff_across_platforms_compares_what_was_written(project):
    environments(project, a={}, b={"target": "elevenlabs"})
    project.declare(api_tool("same"), api_tool("slow", timeout=6000, overrides={"b": {"timeout": 9000}}))
    found = project.run("diff", "a", "b", "--format", "json").json["differences"]
    assert list(map(changes, found)) == [[("timeout", 6000, 9000)]]


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_diff_across_platforms_ignores_how_one_of_them_normalizes(project, order):
    environments(project, a={}, b={"target": "kore", "sandbox": True})
    optional = {"name": "state", "type": "enum", "values": ["new", "used"], "default": "new", "description": "State."}
    project.declare(code_tool("same", parameters=[optional]), code_tool("slow", overrides={"b": {"timeout": 9000}}))
    found = project.run("diff", *order, "--format", "json").json["differences"]
    assert [(each["name"], change[0]) for each in found for change in changes(each)] == [("slow", "timeout")]


def test_external_tools_in_every_view(world):
    world.console.add_tool(api_tool("crm"))
    world.declare(api_tool("crm"))
    world.commit("add")
    world.declare({"name": "crm", "external": True}, {"name": "gone", "external": True})
    world.commit("hand over")
    tools = world.run("list", "--format", "json").json["tools"]
    assert [(each["state"], each["detail"]) for each in tools] == [
        ("external", None),
        ("external", "missing from the platform"),
    ]
    assert "is external" in world.run("show", "crm").err
    assert events(world, "crm") == [("hand over", "update"), ("add", "create")]


def test_log_masks_a_header_that_is_no_longer_plain(world):
    world.write("toolsync.yaml", "version: 1\nplainHeaders: [X-Shop]\nenvironments: {production: {}}\n")
    world.declare(api_tool("find", headers={"X-Shop": "north"}))
    world.commit()
    assert "north" in world.run("log", "find").out
    world.configure()
    assert "north" not in world.run("log", "find").out
