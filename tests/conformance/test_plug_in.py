"""The commands work on a platform and a tool type that nothing in toolsync names."""

import json
import signal

import httpx
import pytest

from controller.cli.main import run
from tests.support.world import agent, finish, secret

pytestmark = pytest.mark.parametrize("account", ["toy"], indirect=True)


def test_its_own_setting_pins_the_account(account):
    account.configure(shelfId="shelf-2")
    account.declare(account.tool("a"))
    assert "belongs to shelf shelf-1" in account.apply().err
    assert account.writes() == []
    account.configure(shelfId="shelf-1")
    assert account.apply().status == 0


def test_the_editor_schemas_have_its_type_and_its_setting(account, capsys):
    assert run(["schema"]) == 0
    assert "tune" in json.loads(capsys.readouterr().out)["$defs"]["BellManifest"]["properties"]
    assert run(["schema", "--config"]) == 0
    assert "shelfId" in capsys.readouterr().out


def test_pull_leaves_a_field_without_a_rule_on_the_platform(account):
    account.declare(account.tool("a", tune="MARK"), agent("Support", "a"))
    account.add_agent("Support")
    account.add_foreign("built_in")
    account.apply()
    (account.root / "tools.d/all.yaml").unlink()
    pulled = account.run("pull")
    assert pulled.status == 0
    assert "MARK" not in pulled.text + "".join(path.read_text() for path in account.root.glob("tools.d/**/*.yaml"))
    plan = account.plan()
    assert plan.actions == []
    assert plan.json["unmanaged"] == 1


def test_a_case_does_not_pass_for_a_type_that_cannot_be_run(account):
    account.declare(account.tool("a", tests=[{"name": "rings", "expect": {}}]))
    result = account.run("test")
    assert result.status == 1
    assert "cannot be run locally" in result.text


def test_the_catalogue_masks_a_field_without_a_rule(account, tmp_path):
    account.declare(account.tool("a", tune="MARK"))
    assert account.run("export", "--format", "markdown", "--out", tmp_path).status == 0
    page = (tmp_path / "tools.md").read_text()
    assert "tune" in page
    assert "MARK" not in page


def test_the_embedded_sandbox_keeps_its_state(account):
    account.configure(sandbox=True)
    account.declare(secret("KEY", version=2), account.tool_with_secret("a", "KEY"), agent("Support", "a"))
    assert [name for _, name, status in account.apply().actions if status == "done"] == ["KEY_V2", "a", "Support"]
    assert account.plan().actions == []
    assert account.requests() == []


def test_the_embedded_sandbox_provides_an_external_tool(account):
    account.configure(sandbox=True)
    account.declare({"name": "crm", "external": True}, agent("Support", "crm"))
    assert account.apply().actions == [("update", "Support", "done")]
    assert account.plan().actions == []


def test_the_sandbox_command_serves_its_stand_in(account):
    process = account.spawn("sandbox", "--target", "toy", "--port", 0, "--agent", "Support")
    try:
        variables = dict(each.split("=") for each in process.stdout.readline().split()[1:])
        listed = httpx.get(variables["TOY_BASE_URL"] + "/agents", trust_env=False, verify=False).json()
    finally:
        process.send_signal(signal.SIGINT)
        result = finish(process)
    assert [each["name"] for each in listed["items"]] == ["Support"]
    assert result.status == 0
