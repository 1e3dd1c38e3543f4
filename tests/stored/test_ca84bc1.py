"""What the release ca84bc1 wrote must open in every later one. Never edit these files.

`project` was applied to each environment, which left `sandbox`. Then `change` was copied over it, `plans` were saved,
and applying them left `backups`.
"""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.world import Project

STORED = Path(__file__).with_name("ca84bc1")
# The tool loses a parameter that the live prompt names, so it goes last.
UPDATES = [("update", "Support line", "done"), ("update", "get_order_status", "done")]


@pytest.fixture
def stored(tmp_path):
    shutil.copytree(STORED / "project", tmp_path / "project")
    shutil.copytree(STORED / "sandbox", tmp_path / "project/.toolsync/sandbox")
    return Project(tmp_path / "project")


def change(project):
    shutil.copytree(STORED / "change", project.root, dirs_exist_ok=True)


def prompt_in(root):
    return (root / "tools.d/support.md").read_text(encoding="utf-8").strip()


@pytest.mark.parametrize("environment", ["elevenlabs", "fail-on-true"])
def test_sandbox_data_still_equals_the_manifests_that_made_it(stored, environment):
    result = stored.plan("--env", environment)
    assert (result.status, result.actions) == (0, [])


@pytest.mark.parametrize(
    "environment", ["fail-on-true", "fail-on-list", "fail-on-false", "fail-on-unset", "elevenlabs"]
)
def test_a_saved_plan_with_a_prompt_and_an_accepted_warning_still_applies(stored, environment):
    change(stored)
    saved = STORED / f"plans/{environment}.json"
    result = stored.run("apply", "--plan", saved, "--format", "json")
    assert (result.status, result.actions) == (0, UPDATES), result.err
    assert result.json["digest"] == json.loads(saved.read_text())["digest"]
    assert result.action("Support line")["changes"][0]["after"] == prompt_in(STORED / "change")


@pytest.mark.parametrize("environment", ["elevenlabs", "fail-on-true"])
def test_the_backups_of_a_prompt_and_its_tool_still_restore(stored, environment):
    change(stored)
    assert stored.apply("--env", environment).actions == UPDATES
    shutil.rmtree(stored.root / ".toolsync/backups")
    shutil.copytree(STORED / "backups", stored.root / ".toolsync/backups")

    for name in ["Support line", "get_order_status"]:
        result = stored.run("restore", name, "--env", environment)
        assert result.status == 0, result.text
    assert prompt_in(stored.root) == prompt_in(STORED / "project")
    result = stored.apply("--env", environment)
    assert (result.status, result.actions) == (0, UPDATES[::-1])

    shutil.copytree(STORED / "project", stored.root, dirs_exist_ok=True)
    assert stored.plan("--env", environment).actions == []
