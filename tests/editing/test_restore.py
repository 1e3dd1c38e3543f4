"""After `restore` exits 0, the next apply makes the backup live. Otherwise it says what to do."""

import json
import random
import re
from pathlib import Path

import pytest

from controller.platforms import platform_named
from tests.editing.test_pull import MARK, files, manifest
from tests.editing.test_secrets import text
from tests.support.seeds import seeds
from tests.support.world import agent, api_tool, code_tool, secret, webhook_config


def deploy(world, *manifests):
    world.declare(*manifests)
    result = world.apply()
    assert result.status == 0, result.text


def restore(world, *arguments, status=0):
    result = world.run("restore", *arguments)
    assert result.status == status, result.text
    assert MARK not in result.text + text(world)
    return result.out


def restore_and_apply(world, *arguments):
    restore(world, *arguments)
    result = world.apply()
    assert result.status == 0, result.text
    assert world.plan().actions == []


def headers(world):
    definition = world.definition("a")
    return definition.get("headers") or definition["api_schema"]["request_headers"]


@pytest.fixture(params=["world", "elevenlabs"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("platform", ["world", "elevenlabs", "kore"])
def test_restore_takes_the_newest_backup_and_keeps_comments(request, platform):
    world = request.getfixturevalue(platform)
    for word in ("One", "Two", "Three"):
        world.declare((code_tool if platform == "kore" else api_tool)("a", description=word))
        world.write("tools.d/all.yaml", f"# Ours\n{text(world)}")
        world.apply()
    expected = text(world).replace("Three", "Two")
    world.requests()
    assert world.run("restore", "a").status == 0
    assert text(world) == expected
    assert world.requests() == []


def test_a_deleted_webhook_returns_with_unknown_fields(elevenlabs):
    elevenlabs.configure(prune=True)
    elevenlabs.declare(api_tool("b"))
    elevenlabs.console.add_tool(webhook_config("a", {"novel": 1}))
    elevenlabs.apply()
    elevenlabs.run("restore", "a")
    assert manifest(elevenlabs, "a")["api_schema"]["novel"] == 1


def test_an_agents_name_restores_its_prompt(world):
    world.console.add_agent("Support")
    world.declare(agent("Support", promptFile="p.md"))
    for prompt in ("Be kind.\n", "Be brief.\n"):
        world.write("tools.d/p.md", prompt)
        world.apply()
    world.run("restore", "Support")
    assert files(world)["p.md"] == b"Be kind.\n"


def test_a_first_release_backup_restores(world):
    (backup,) = (Path(__file__).parents[1] / "stored/v1").rglob("*backup*.yaml")
    world.run("restore", "start_return", "--backup", backup)
    assert manifest(world, "start_return")["extra"] == {"schemaVersion": 1}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read the backup"),
        ("a: b", "is not a backup"),
        ("# A backup by toolsync\ntype: api_call\nname: b", "is a backup of 'b'"),
        ("# A backup by toolsync\ntype: webhook\nname: a", "does not manage"),
    ],
)
def test_a_missing_or_foreign_backup_is_an_error(world, content, message):
    if content:
        world.write("x.yaml", content)
    assert message in world.run("restore", "a", "--backup", world.root / "x.yaml").err


def test_a_masked_value_is_left_until_it_may_become_a_variable(either, monkeypatch):
    deploy(either, api_tool("a", headers={"X-Tenant": "good"}))
    deploy(either, api_tool("a", description="New.", headers={"X-Tenant": "bad"}))
    assert "X-Tenant, restore again with --secrets-as-vars" in restore(either, "a", status=3)
    assert manifest(either, "all") == [api_tool("a", headers={"X-Tenant": "bad"})]
    (variable,) = re.findall(r"TOOLSYNC_VAR_\w+", restore(either, "a", "--secrets-as-vars"))
    monkeypatch.setenv(variable, "good")
    assert either.apply().status == 0
    assert headers(either) == {"X-Tenant": "good"}


def test_a_value_from_a_variable_is_left_until_that_is_set_back(either, monkeypatch):
    for value in (MARK, "other"):
        monkeypatch.setenv("TOOLSYNC_VAR_key", value)
        deploy(either, api_tool("a", headers={"X-Key": "${key}"}))
    assert "in the variable that gives it" in restore(either, "a", status=3)
    monkeypatch.setenv("TOOLSYNC_VAR_key", MARK)
    restore_and_apply(either, "a")
    assert headers(either) == {"X-Key": MARK}


def test_an_ignored_value_is_managed_only_if_it_is_no_longer_live(either, monkeypatch):
    monkeypatch.setenv("TOOLSYNC_VAR_key", MARK)
    deploy(either, api_tool("a", headers={"X-Key": "${key}"}))
    deploy(either, api_tool("a", description="New.", timeout=9000, ignore=["headers.X-Key"]))
    either.declare(api_tool("a", ignore=["description", "headers.X-Key"]))
    restore_and_apply(either, "a")
    assert manifest(either, "all") == [api_tool("a", ignore=["headers.X-Key"])]
    assert (either.definition("a")["description"], headers(either)) == ("Does a.", {"X-Key": MARK})


def test_without_a_key_an_ignored_value_cannot_be_vouched_for(world, monkeypatch):
    world.console.add_tool(api_tool("a", headers={"X-Key": MARK}))
    deploy(world, api_tool("a", description="New.", ignore=["headers.X-Key"]))
    monkeypatch.delenv("SMALLEST_API_KEY")
    assert "SMALLEST_API_KEY is not set" in restore(world, "a", status=3)
    assert manifest(world, "all") == [api_tool("a", ignore=["headers.X-Key"])]


def test_a_deleted_tool_returns_whole_or_not_at_all(world, monkeypatch):
    world.configure(prune=True)
    world.console.add_tool(api_tool("a", filler="Wait ${x}", headers={"X-Key": MARK}))
    before = world.definition("a")
    deploy(world, api_tool("b"))
    assert "--secrets-as-vars" in restore(world, "a", status=3)
    assert set(files(world)) == {"all.yaml"}
    restore(world, "a", "--secrets-as-vars")
    monkeypatch.setenv("TOOLSYNC_VAR_a_x_key", MARK)
    assert world.apply().status == 0
    assert (world.definition("a")["filler"], headers(world)) == (before["filler"], {"X-Key": MARK})


def test_a_manifest_that_came_back_gains_the_unknown_fields_of_its_deleted_tool(world):
    world.configure(prune=True)
    world.console.add_tool(api_tool("a", filler="Wait"))
    deploy(world, api_tool("b"))
    world.declare(api_tool("a"), api_tool("b"))
    restore_and_apply(world, "a")
    assert world.definition("a")["filler"] == "Wait"


def test_an_unknown_field_that_the_apply_added_is_left_each_time(world):
    deploy(world, api_tool("a"))
    deploy(world, api_tool("a", extra={"filler": "Wait"}))
    for _ in range(2):
        assert "for filler, remove it in the console" in restore(world, "a", status=3)


def test_the_mocks_of_a_deleted_tool_are_left(elevenlabs):
    elevenlabs.configure(prune=True)
    elevenlabs.console.add_tool(webhook_config("a"), response_mocks=[{"mock_result": "ok"}])
    deploy(elevenlabs, api_tool("b"))
    assert "set that in the console" in restore(elevenlabs, "a", status=3)


def test_a_rename_and_a_rotation_are_left_with_the_way_back(world, monkeypatch):
    auth = {"type": "bearer", "token": "KEY"}
    for version in (1, 2):
        monkeypatch.setenv(f"TOOLSYNC_SECRET_KEY_V{version}", "value")
    deploy(world, api_tool("a", auth=auth), secret("KEY", version=1))
    deploy(world, api_tool("a", auth=auth) | {"name": "b", "renamedFrom": ["a"]}, secret("KEY", version=2))
    said = restore(world, "b", status=3)
    assert "'renamedFrom: [b]'" in said
    assert "'version' back to that of KEY_V1" in said
    world.declare(api_tool("a", auth=auth, renamedFrom=["b"]), secret("KEY", version=1))
    restore_and_apply(world, "a")
    assert (world.tool_names(), world.definition("a")["auth"]["token"]) == (["a"], "KEY_V1")


def test_a_restore_that_the_next_apply_would_refuse_is_left(world):
    world.configure(failOn=True)
    deploy(world, api_tool("a"))
    deploy(world, api_tool("a", llmParameters=[{"name": "id", "type": "text", "description": "The id."}]))
    assert "--accept parameter-removed" in restore(world, "a", status=3)


@pytest.mark.parametrize(("commits", "status"), [(False, 3), (True, 0)])
def test_the_way_back_to_a_secrets_host_is_judged_as_the_apply_will(either, monkeypatch, commits, status):
    monkeypatch.setenv("TOOLSYNC_SECRET_KEY", "value")
    for host in ("one", "two"):
        tool = api_tool("a", url=f"https://{host}.example/", auth={"type": "bearer", "token": "KEY"})
        either.declare(secret("KEY"), tool)
        if commits:
            either.commit()
        either.apply("--accept", "secret-to-new-host")
    assert ("secret-to-new-host" in restore(either, "a", status=status)) == bool(status)
    assert either.apply().status == status


def test_a_console_edit_that_is_held_is_left(world, monkeypatch):
    world.configure(onDrift="hold")
    for timeout in (2000, 3000):
        world.declare(api_tool("a", timeout=timeout))
        world.commit()
        world.apply()
    world.console.edit_tool(world.tool_id("a"), method="PUT")
    assert "--overwrite a" in restore(world, "a", status=3)
    monkeypatch.delenv("SMALLEST_API_KEY")
    assert "none could be made" in world.run("restore", "a").err


def test_a_variable_that_the_backup_lacks_is_to_be_removed(world, monkeypatch):
    monkeypatch.setenv("TOOLSYNC_VAR_key", MARK)
    deploy(world, api_tool("a"))
    deploy(world, api_tool("a", headers={"X-Key": "${key}"}))
    assert "remove it from the manifest" in restore(world, "a", status=3)


def _versions(platform, chance):
    """Return a tool's manifest with random values, after the template that it may extend."""
    if platform == "kore":
        tool = code_tool("a")
        options = {"timeout": [2000, 3000], "code": ["return 2\n", 'api_key = "${key}"\nreturn 3\n']}
    else:
        tool = api_tool("a", method="POST")
        options = {
            "timeout": [2000, 3000],
            "url": ["https://api.example.com/v2", "https://api.example.com/${word}", "https://b.example.com/"],
            "headers": [{"X-Tenant": "one"}, {"X-Tenant": "two", "Accept": "text/plain"}, {"X-Key": "${key}"}],
            "requestBody": [{"a": 1}, {"a": 2, "token": "${key}"}],
        }
    options["description"] = ["One.", "Two.", "It is ${word}."]
    template, override = {"kind": "Template", "name": "base"}, {}
    for key, values in options.items():
        if chance.random() < 0.7:
            layer = tool if key == "code" else chance.choice([tool, tool, template, override])
            tool.pop(key, None) if layer is template else None
            layer[key] = chance.choice(values)
    return [template, tool | {"extends": "base"} | ({"overrides": {"production": override}} if override else {})]


@pytest.mark.parametrize("seed", seeds(4))
@pytest.mark.parametrize("platform", ["world", "elevenlabs", "kore"])
def test_after_exit_0_the_next_apply_gives_the_backup(request, platform, seed, monkeypatch):
    world, chance = request.getfixturevalue(platform), random.Random(seed)
    world.configure(failOn=False)

    def live():
        if platform == "kore":
            return world.console.tool_text("a")
        definition = world.definition("a")
        return platform_named("atoms" if platform == "world" else platform).type_of(definition).canonical(definition)

    states = []
    for number in range(2):
        monkeypatch.setenv("TOOLSYNC_VAR_word", chance.choice(["red", "blue"]))
        monkeypatch.setenv("TOOLSYNC_VAR_key", chance.choice([f"{MARK}1", f"{MARK}2"]))
        template, tool = _versions(platform, chance)
        tool["memoryMb" if platform == "kore" else "queryParams"] = (
            128 * (number + 1) if platform == "kore" else [{"key": "page", "value": str(number)}]
        )
        deploy(world, template, tool)
        states.append(live())
    ignore = chance.sample(
        ["timeout", "description", *([] if platform == "kore" else ["headers"])], chance.randrange(3)
    )
    world.declare(template, tool | {"ignore": ignore})

    result = world.run("restore", "a", *chance.choice([(), ("--secrets-as-vars",)]))
    assert MARK not in result.text + text(world)
    assert set(manifest(world, "all")[1].get("ignore", ())) <= set(ignore)
    for name in re.findall(r"TOOLSYNC_VAR_\w+", result.out):
        monkeypatch.setenv(name, _value_in(states[0], name))
    applied = world.apply()
    assert result.status == (0 if applied.status == 0 and live() == states[0] else 3), result.text + applied.text


def _value_in(backup, variable):
    """Do as a user does, who finds in the backup the value that a new variable stands for."""
    return re.search(r'"X-Tenant": "(\w+)' if "tenant" in variable else rf"({MARK}\d)", json.dumps(backup))[1]
