import pytest

from controller import Project
from controller.platforms.kore import Kore
from controller.platforms.kore.tool_file import write_tool
from controller.sandbox.faults import Fault
from tests.support.world import KEY, code_tool

pytestmark = pytest.mark.wire

NOT_DEPLOYED = "An import is not a deploy"
OBJECT = {"type": "object", "properties": {"on": {"type": "date"}, "tags": {"type": "string[]"}}}
DESCRIBED = """\
TOOLS:
  order(customer: object, items: object[], limit: number) -> object
    description: "Old."
    type: sandbox
    runtime: "python"
    parameters:
      customer:
        name: string
        description: string
        required: boolean
        email: string
      items:
        items:
          properties:
            sku:
              type: string
      limit:
        required: true
        source: system
        value: "session.limit"
        hidden: false
        visibility:
          model: false
    code: |
      return 1"""


def test_the_default_address_ends_in_the_public_prefix():
    assert Kore.base_url == "https://agents.kore.ai/api/public"


def test_a_project_with_a_workflow_tool_can_be_exported(kore):
    kore.console.put_tool("flow", "TOOLS:\n  flow() -> object\n    type: workflow")
    kore.declare(code_tool("a"))
    assert kore.apply().status == 0


@pytest.mark.parametrize("form", ["text", "markdown", "json"])
def test_every_form_says_that_an_import_is_not_a_deploy(kore, form):
    kore.declare(code_tool("a"))
    assert NOT_DEPLOYED in kore.run("plan", "--format", form).out
    assert NOT_DEPLOYED in kore.run("apply", "--yes", "--format", form).out.rpartition("created tool")[2]
    assert NOT_DEPLOYED not in kore.run("plan", "--format", form).out


def test_the_python_api_and_the_daemon_say_so_too(kore):
    kore.declare(code_tool("a"))
    assert NOT_DEPLOYED in Project.load(kore.root).plan().note
    assert NOT_DEPLOYED in kore.run("run", "--once").err


@pytest.mark.parametrize("command", [["apply", "--yes"], ["apply", "--yes", "--format", "json"], ["run", "--once"]])
def test_an_imports_warning_is_shown_scrubbed(kore, command):
    warning = {"code": "W1", "path": "tools/a.tools.abl", "line": 9, "message": f"Odd MARK-literal, {KEY}"}
    kore.platform.warnings["import"] = [warning]
    kore.declare(code_tool("a", code='api_key = "MARK-literal"\nreturn 1'))
    text = kore.run(*command).text
    assert text.count("the import warns: Odd (masked), (masked) (W1, tools/a.tools.abl:9)") == 1


@pytest.mark.parametrize("command", ["plan", "pull"])
def test_an_exports_warning_does_not_show_another_tools_token(kore, command):
    kore.console.put_tool("crm", 'TOOLS:\n  crm() -> object\n    type: http\n    headers:\n      X-A: "MARK-token"')
    kore.platform.warnings["export"] = [{"code": "W2", "message": "Found MARK-token"}]
    assert "Found (masked) (W2)" in kore.run(command).text


@pytest.mark.parametrize("command", [["plan"], ["run", "--once"]])
def test_a_refused_export_is_said_and_bounded(kore, command):
    kore.platform.export_conflict = "The project is archived"
    began = kore.clock.now()
    result = kore.run(*command)
    assert result.status == 1
    assert result.err.count("trying again for up to 60 s") == 1
    assert "the export was refused for 60 s" in result.err
    assert kore.clock.now() - began < 120


def test_a_trickling_download_is_bounded(kore, monkeypatch):
    def trickle(request):
        if "/downloads/" in request.path:
            kore.clock.skip(30)

    monkeypatch.setenv("TOOLSYNC_HTTP_TIMEOUT", "0.5")
    kore.sandbox.before = trickle
    kore.sandbox.inject(Fault(path="downloads", trickle=True, times=None))
    assert "no answer within 0.5 s; on a slow line, raise TOOLSYNC_HTTP_TIMEOUT" in kore.plan().err


def test_the_further_types_are_written_and_pulled_back(kore):
    parameters = [
        {"name": "day", "type": "date", "default": "2026-03-01"},
        {"name": "ids", "type": "string[]", "default": ["a", "b"]},
        {"name": "rate", "type": "number", "default": 0.5},
        {"name": "rows", "type": "object[]", "schema": OBJECT},
    ]
    kore.declare(code_tool("a", parameters=parameters))
    assert kore.apply().status == 0
    signature = 'a(day: date = "2026-03-01", ids: string[] = ["a", "b"], rate: number = 0.5, rows?: object[])'
    assert signature in kore.console.tool_text("a")
    (kore.root / "tools.d/all.yaml").unlink()
    assert kore.run("pull").status == 0
    assert not any("ignore" in file.read_text() for file in kore.root.glob("tools.d/**/*.yaml"))
    assert (kore.plan().actions, kore.plan().json["unmanaged"]) == ([], 0)


@pytest.mark.parametrize(
    ("parameter", "fault"),
    [
        ({"type": "date", "default": "2026-02-30"}, "'p' must be a date"),
        ({"type": "number[]", "default": [1, "2"]}, "'p[1]' must be a number"),
        ({"type": "object[]", "schema": OBJECT, "default": [{"tags": "a"}]}, "'p[0].tags' must be a list"),
    ],
)
def test_a_value_must_fit_the_further_types(project, parameter, fault):
    project.declare(code_tool("a", parameters=[{"name": "p", **parameter}]))
    assert fault in project.run("validate").err


def test_a_parameters_other_keys_survive_a_pull_and_an_update(kore):
    kore.console.put_tool("order", DESCRIBED)
    assert kore.run("pull").status == 0
    (file,) = kore.root.glob("tools.d/**/*.yaml")
    assert "ignore" not in file.read_text()
    file.write_text(file.read_text().replace("Old.", "New."))
    assert kore.apply().actions == [("update", "order", "done")]
    assert set(DESCRIBED.replace("Old.", "New.").split("\n")) <= set(kore.console.tool_text("order").split("\n"))


def test_a_list_of_objects_gets_the_schema_of_a_list():
    text = write_tool(code_tool("a", parameters=[{"name": "p", "type": "object[]", "schema": OBJECT}]))
    assert r"\"type\": \"array\"" in text


@pytest.mark.parametrize(
    ("language", "code", "way"),
    [
        ("javascript", "return `${$city}`", "bare name"),
        ("javascript", "const get = require('node-fetch')", "no network"),
        ("javascript", "return await fetch('https://example.com')", "no network"),
        ("javascript", "return env.HOST", "offer env"),
        ("javascript", "return memory.get_content('a')", "offer memory"),
        ("python", "import json, requests", "no network"),
        ("python", "from urllib import request", "no network"),
        ("python", "return f'{env.HOST}'", "offer env"),
        ("javascript", "// env.X, $city\nreturn {env: 'fetch(x)', a: `${city}`, b: city.memory}", None),
        ("python", "import urllib.parse\nenv = {}\nreturn env.get('memory')  # import requests", None),
    ],
)
def test_the_plan_warns_of_the_ways_of_v1(kore, language, code, way):
    kore.declare(code_tool("a", language=language, code=code, parameters=[{"name": "city", "type": "string"}]))
    assert [way in each["message"] for each in kore.plan().json["warnings"]] == ([True] if way else [])
