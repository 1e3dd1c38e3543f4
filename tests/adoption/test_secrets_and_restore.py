import json
import re
from pathlib import Path

import pytest

from tests.adoption.test_pull import MARK, files, manifest, pull, pull_to_empty_plan
from tests.support.world import agent, api_tool, client_tool, code_tool, secret, webhook_config


def text(world):
    return b"".join(files(world).values()).decode()


def test_patterns_select_and_exclude(world):
    for name in ("orders_a", "orders_old", "other", "!odd*"):
        world.console.add_tool(client_tool(name))
    world.console.add_tool({"type": "end_call", "name": "orders_end"})
    pull(world, "orders_*", "!*_old", "!odd*")
    assert set(files(world)) == {"orders_a.yaml", "odd.yaml"}


@pytest.mark.parametrize("patterns", [["a", "b*"], ["!a"]])
def test_a_pattern_that_selects_nothing_is_an_error(world, patterns):
    world.console.add_tool(client_tool("a"))
    result = world.run("pull", *patterns)
    assert result.status == 1
    assert patterns[-1] in result.err


def test_credentials_become_variables(world, monkeypatch):
    shared = {"Authorization": f"Bearer {MARK}1"}
    query = [{"key": "api_key", "value": f"{MARK}2"}]
    world.console.add_tool(api_tool("a", headers={**shared, "X-Key": "sk-****abcd"}, queryParams=query))
    url = f"https://example.com/?token={MARK}3"
    world.console.add_tool(api_tool("b", headers=shared, url=url, method="POST", requestBody='{"pin": 987654}'))
    result = world.run("pull", "--secrets-as-vars")
    assert not re.search(f"{MARK}|987654", result.text + text(world))
    values = {"a_api_key": f"{MARK}2", "authorization": f"{MARK}1", "b_pin": "987654", "b_token": f"{MARK}3"}
    assert re.findall(r"TOOLSYNC_VAR_(\w+)", result.out) == list(values)
    assert manifest(world, "a")["ignore"] == ["headers.X-Key"]
    for name, value in values.items():
        monkeypatch.setenv(f"TOOLSYNC_VAR_{name}", value)
    assert world.plan().actions == []


def test_a_declared_tool_gains_a_variable(world):
    world.declare(api_tool("a"))
    world.console.add_tool(api_tool("a", headers={"X-Key": MARK}))
    world.run("pull", "--secrets-as-vars")
    assert manifest(world, "all")[0]["headers"] == {"X-Key": "${a_x_key}"}


def test_variables_and_secrets_on_elevenlabs(elevenlabs, monkeypatch):
    headers = {"Authorization": {"secret_id": elevenlabs.console.add_secret("T_V2__BEARER")}, "X-Key": MARK}
    elevenlabs.console.add_tool(webhook_config("a", {"request_headers": headers}))
    elevenlabs.run("pull", "--secrets-as-vars")
    assert manifest(elevenlabs, "secret-t") == secret("T", version=2)
    assert "${a_x_key}" in text(elevenlabs)
    assert elevenlabs.plan("--var", f"a_x_key={MARK}").actions == []


def test_two_versions_in_use_stay_two_secrets(world):
    for name in ("KEY_V1", "KEY_V2"):
        world.console.add_secret(name)
        world.console.add_tool(api_tool(name.lower(), auth={"type": "bearer", "token": name}))
    world.console.add_secret("UNUSED")
    pull_to_empty_plan(world)
    assert {name for name in files(world) if "secret" in name} == {"secret-key_v1.yaml", "secret-key_v2.yaml"}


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


def test_a_deleted_tool_returns_with_unknown_fields_and_no_credential(world):
    world.configure(prune=True)
    world.declare(api_tool("b", description="Does a."))
    world.console.add_tool(api_tool("a", filler="Wait ${x}", headers={"X-Key": MARK}))
    world.apply()
    world.run("restore", "a")
    extra = {"filler": "Wait $${x}", "schemaVersion": 1}
    assert manifest(world, "a") == api_tool("a", extra=extra, ignore=["headers.X-Key"])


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


@pytest.mark.parametrize(
    "body", [{"a": {"name": "token", "value": MARK}}, {"auth": {"x": [MARK]}}, {"pin": f'{MARK}"é'}]
)
def test_a_body_written_as_text_gains_no_credential(world, body):
    world.declare(api_tool("a", method="POST", requestBody='{"b": 1}'))
    world.console.add_tool(api_tool("a", method="POST", requestBody=json.dumps(body)))
    assert MARK not in world.run("pull", "--secrets-as-vars").text + text(world)
