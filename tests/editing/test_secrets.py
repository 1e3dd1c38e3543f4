import json
import re

import pytest

from tests.editing.test_pull import MARK, files, manifest, pull, pull_to_empty_plan
from tests.support.world import api_tool, client_tool, secret, webhook_config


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


@pytest.mark.parametrize(
    "body", [{"a": {"name": "token", "value": MARK}}, {"auth": {"x": [MARK]}}, {"pin": f'{MARK}"é'}]
)
def test_a_body_written_as_text_gains_no_credential(world, body):
    world.declare(api_tool("a", method="POST", requestBody='{"b": 1}'))
    world.console.add_tool(api_tool("a", method="POST", requestBody=json.dumps(body)))
    assert MARK not in world.run("pull", "--secrets-as-vars").text + text(world)
