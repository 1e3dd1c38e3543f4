"""What users have stored must open in every later release. Never edit these files: add a folder for a new format."""

import shutil
from pathlib import Path

import pytest

from tests.support.world import Project

V1 = Path(__file__).with_name("v1")


@pytest.fixture
def stored(tmp_path):
    shutil.copytree(V1 / "project", tmp_path / "project")
    shutil.copytree(V1 / "sandbox", tmp_path / "project/.toolsync/sandbox")
    return Project(tmp_path / "project")


def test_manifests_and_config(stored):
    assert stored.run("validate", "--strict").status == 0
    assert stored.run("test", "refund_amount").status == 0


@pytest.mark.parametrize("environment", ["sandbox", "kore-sandbox"])
def test_sandbox_data_still_equals_the_manifests_that_made_it(stored, environment):
    assert stored.apply("--env", environment).actions == []


def test_a_saved_plan_still_applies_a_backup(stored):
    shutil.copy(V1 / "backup.yaml", stored.root / "tools.d/orders/start_return.yaml")
    result = stored.run("apply", "--plan", V1 / "plan.json", "--format", "json")
    assert (result.status, result.actions) == (0, [("update", "start_return", "done")])
    assert result.action("start_return")["changes"][0]["after"] == 9000


def test_the_record_of_deploys(stored):
    shutil.copytree(V1.with_name("history-v1"), stored.root / ".toolsync/history")
    result = stored.run("history", "--format", "json")
    second, first = result.json["deploys"]
    assert (result.err, first["subject"], second["uncommitted"]) == ("", "Look up orders", True)
    assert [(each["action"], each["name"]) for each in first["actions"]] == [
        ("create", "orders"),
        ("update", "Support"),
        ("delete", "gone"),
    ]
    text = stored.run("history").out
    assert "Typed. → Does orders.  (edited in the console)" in text
    assert "+ Use orders." in text
