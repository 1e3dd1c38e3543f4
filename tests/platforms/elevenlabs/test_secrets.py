"""ElevenLabs has no rule for a secret's name, and may hold two secrets of one name."""

import pytest
import yaml

from tests.support.world import api_tool, secret, webhook_config


def signed(name, token):
    return api_tool(name, auth={"type": "bearer", "token": token})


def use(world, tool, stored):
    headers = {"X-Key": {"secret_id": world.console.add_secret(stored)}}
    world.console.add_tool(webhook_config(tool, {"request_headers": headers}))


def secret_of(world, tool):
    (header,) = world.definition(tool)["api_schema"]["request_headers"].values()
    return world.platform.secrets[header["secret_id"]], world.platform.secret_values[header["secret_id"]]


@pytest.mark.parametrize(
    ("name", "variable"), [("cal-api-key", "cal_api_key"), ("Bearer token (cal.com)", "Bearer_token__cal_com_")]
)
def test_any_name_is_pulled_and_rotated(elevenlabs, monkeypatch, name, variable):
    use(elevenlabs, "book", name)
    assert f"  TOOLSYNC_SECRET_{variable}\n" in elevenlabs.run("pull").text
    assert elevenlabs.plan().actions == []
    (file,) = (elevenlabs.root / "tools.d").glob("secret-*")
    assert yaml.safe_load(file.read_text()) == secret(name)

    file.write_text(yaml.safe_dump(secret(name, version=2)))
    assert f"set TOOLSYNC_SECRET_{variable}_V2 " in elevenlabs.apply().action(f"{name}_V2")["reason"]
    monkeypatch.setenv(f"TOOLSYNC_SECRET_{variable}_V2", "new")
    assert elevenlabs.apply().status == 0
    assert secret_of(elevenlabs, "book") == (f"{name}_V2", "new")

    elevenlabs.commit()
    elevenlabs.run("init", "--ci", "github")
    (workflow,) = (elevenlabs.root / ".github/workflows").iterdir()
    assert f"secrets.TOOLSYNC_SECRET_{variable}_V2 " in workflow.read_text()


@pytest.mark.parametrize("other", ["cal_key", "cal.key", "CAL_KEY"])
def test_two_secrets_cannot_share_a_variable(elevenlabs, other):
    elevenlabs.declare(secret("cal-key"), secret(other))
    assert "all.yaml:3: the secret at tools.d/all.yaml:1 takes its value from" in elevenlabs.run("validate").text
    elevenlabs.declare(secret("cal-key"), secret(other, version=1))
    assert elevenlabs.run("validate").status == 0


def test_pull_says_which_secret_it_cannot_declare(elevenlabs):
    use(elevenlabs, "a", "cal-key")
    use(elevenlabs, "b", "cal_key")
    result = elevenlabs.run("pull")
    assert (result.status, "would share TOOLSYNC_SECRET_cal_key" in result.out) == (0, True)
    assert elevenlabs.plan().actions == []


@pytest.mark.parametrize("manifest", [secret("cal-key"), signed("a", "cal-key")])
def test_atoms_keeps_its_rule(world, manifest):
    world.declare(manifest)
    result = world.run("validate")
    assert (result.status, "not the name of a vault secret" in result.text) == (1, True)


def test_pull_keeps_such_a_secret_from_atoms(elevenlabs):
    elevenlabs.add_sandbox("atoms")
    use(elevenlabs, "a", "cal-key")
    assert elevenlabs.run("pull").status == 0
    assert elevenlabs.run("validate").status == 0


@pytest.mark.parametrize("token", ["Bearer abc", "{{token}}", "$TOKEN", "sk-proj-4fJ8s0Qm2LxV9aB7cD1eK3nP"])
def test_a_pasted_token_is_still_no_name(elevenlabs, token):
    elevenlabs.declare(signed("a", token))
    result = elevenlabs.run("validate")
    assert (result.status, token in result.text) == (1, False)


def test_a_new_version_ends_the_block_that_two_racing_runs_leave(elevenlabs, monkeypatch):
    elevenlabs.read_as(repeated_secret="allowed")
    monkeypatch.setenv("TOOLSYNC_SECRET_KEY", "ours")
    monkeypatch.setenv("TOOLSYNC_SECRET_KEY_V2", "ours")
    elevenlabs.declare(secret("KEY"), signed("a", "KEY"))
    assert elevenlabs.apply().status == 0
    elevenlabs.console.add_secret("KEY__BEARER", "theirs")
    assert "raise the 'version'" in elevenlabs.apply().action("a")["reason"]
    elevenlabs.declare(secret("KEY", version=2), signed("a", "KEY"))
    assert elevenlabs.apply().status == 0
    assert secret_of(elevenlabs, "a") == ("KEY_V2__BEARER", "Bearer ours")
