"""`pull` writes what holds no credential, and says how to get an id that only looks random."""

import pytest
import yaml

from tests.support.world import Project, api_tool

ID = "1BxiMVs0XRA5nFMdKvBdBZjgmUUqptlbs74OgvE2upms"
URL = f"https://sheets.example.com/v4/{ID}/values"


def pulled(project):
    return yaml.safe_load((project.root / "tools.d/a.yaml").read_text())


def beside(world, tmp_path, more=""):
    """Return an empty project on the same account."""
    project = Project(tmp_path / "beside")
    project.write("toolsync.yaml", (world.root / "toolsync.yaml").read_text() + more)
    return project


@pytest.fixture(params=["world", "elevenlabs"])
def account(request):
    return request.getfixturevalue(request.param)


def test_keys_and_versions_that_open_nothing_are_written(account, tmp_path):
    fields = {
        "method": "POST",
        "headers": {"cal_api_version": "2024-08-13", "Notion-Version": "2022-06-28"},
        "queryParams": [{"key": "sort_key", "value": "price"}, {"key": "page_token", "value": "first"}],
        "requestBody": {"partition_key": "eu", "idempotency_key": "order-1"},
    }
    account.declare(api_tool("a", **fields))
    account.apply()
    project = beside(account, tmp_path)
    project.run("pull")
    assert "ignore" not in pulled(project)
    assert {key: pulled(project)[key] for key in fields} == fields


def test_the_hint_leads_to_a_managed_id(account, tmp_path):
    account.declare(api_tool("a", url=URL))
    account.apply()
    project = beside(account, tmp_path)
    result = project.run("pull")
    assert "of a. If it is only an id, list it under plainValues" in result.text
    assert ID not in result.text + str(pulled(project))
    project = beside(account, tmp_path, f"plainValues: [{ID}]\n")
    (project.root / "tools.d/a.yaml").unlink()
    assert "plainValues" not in project.run("pull", "--overwrite", "a").text
    assert pulled(project)["url"] == URL
    assert project.plan().actions == []


def test_an_id_that_the_project_holds_stays_managed(world):
    world.declare(api_tool("a", url=URL), path="tools.d/a.yaml")
    world.apply()
    world.console.edit_tool(world.tool_id("a"), url=f"{URL}/A1")
    assert ID not in world.run("pull").text
    assert pulled(world) == [api_tool("a", url=f"{URL}/A1")]


def test_one_that_only_a_variable_holds_is_not_written(world):
    world.declare(api_tool("b", url="https://a.test/${sheet}"))
    world.console.add_tool(api_tool("a", url=URL))
    world.run("pull", "--var", f"sheet={ID}")
    assert pulled(world)["ignore"] == ["url"]
