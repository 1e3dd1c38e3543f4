import pytest

from controller.manifests import templates
from tests.support.world import code_tool

BASE = """kind: Template
name: base
type: api_call
description: Calls the shop.
method: GET
url: https://shop.example.com/orders
timeout: 8000
headers: {Accept: text/plain, Accept-Language: en}
auth: {type: basic, username: shop, password: PASSWORD}
"""
TWO_TOOLS = "- {extends: base, name: a}\n- {extends: base, name: b}\n"


def template(name, **fields):
    return {"kind": "Template", "name": name, **fields}


@pytest.fixture(autouse=True)
def base(project):
    project.write(
        "toolsync.yaml", "version: 1\ndefaultEnvironment: live\nenvironments: {live: {}, staging: {sandbox: true}}"
    )
    project.write("tools.d/shared/base.yaml", BASE)


@pytest.mark.parametrize(
    ("own", "field", "expected"),
    [
        ("", "timeout", 8000),
        ("timeout: 2000", "timeout", 2000),
        ("timeout: 2000\noverrides: {live: {timeout: 3000}}", "timeout", 3000),
        ("overrides: {staging: {timeout: '${unset}'}}", "timeout", 8000),
        ("auth: null", "auth", None),
        ("auth: {type: bearer, token: T}", "auth", {"type": "bearer", "token": "T"}),
        ("headers: {accept: a/b}", "headers", {"accept": "a/b", "Accept-Language": "en"}),
        ("headers: {ACCEPT: null, Other: null}", "headers", {"Accept-Language": "en"}),
        ("headers: null\noverrides: {live: {headers: {A: b}}}", "headers", {"A": "b"}),
        ("requestBody: {a: 1, b: null}\noverrides: {live: {requestBody: {a: null}}}", "requestBody", '{"b":null}'),
    ],
)
def test_a_later_layer_wins(load, own, field, expected):
    value = load(f"extends: base\nname: a\n{own}").tools[0].definition.get(field)
    assert ("".join(value.split()) if field == "requestBody" else value) == expected


def test_a_null_in_a_later_template_removes_what_an_earlier_one_gives(project, load):
    project.declare(
        template("open", auth=None, headers=None),
        template("slow", extends="open", headers={"A": "b"}, overrides={"live": {"timeout": 9000}}),
        {"extends": ["base", "slow"], "name": "a"},
    )
    definition = load().tools[0].definition
    assert [definition.get(key) for key in ("auth", "headers", "timeout")] == [None, {"A": "b"}, 9000]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("name: a\nextends: bas", "a.yaml:2: there is no template 'bas'"),
        ("name: a\nextends: [base, base]", "a.yaml:2: the template 'base' is listed twice"),
        ("name: a\nextends: {a: b}", "a.yaml:2: 'extends' must name a template"),
        ("name: a\nextend: base", "a.yaml:2: unknown key 'extend'"),
        ("kind: template", "a.yaml:1: a template needs a name"),
        (BASE, "shared/base.yaml:2: the template 'base' is declared twice, first at tools.d/a.yaml:2"),
        (
            "- {kind: Template, name: x, extends: y}\n- {kind: Template, name: y, extends: x}\n- {name: a, extends: y}",
            "a.yaml:2: templates extend each other in a cycle: 'y' -> 'x' -> 'y'",
        ),
        ("kind: Template\nname: x\noverrides:\n  stagin: {}", "a.yaml:4: there is no environment 'stagin'"),
        ("name: a\nextends: base\noverrides: [live]", "a.yaml:3: 'overrides' must be a mapping"),
        ("name: a\nextends: base\noverrides: {live: 3}", "a.yaml:3: the override for 'live' must be a mapping"),
        ("name: a\nextends: base\noverrides: {live: {extends: x}}", "a.yaml:3: 'extends' cannot be set"),
        ("name: a\nextends: base\noverrides:\n  live:\n    timeout: soon", "a.yaml:5: 'timeout' must be"),
    ],
)
def test_bad_input_is_one_error_that_names_it(errors, text, error):
    assert [each[: len(error)] for each in errors(text)] == [error]


@pytest.mark.parametrize("line", ["timeout: soon", "timeout: ${unset}", "timeot: 8000", "ignore: [nothing]"])
def test_a_fault_in_a_template_is_reported_once_where_it_is_written(project, errors, line):
    project.write("tools.d/shared/base.yaml", BASE.replace("timeout: 8000", line))
    assert [each.partition(": ")[0] for each in errors(TWO_TOOLS)] == ["shared/base.yaml:7"]


def test_so_is_a_warning(project, load):
    project.write("tools.d/shared/base.yaml", BASE.replace("https://", ""))
    assert [str(each.location) for each in load(TWO_TOOLS).warnings] == ["tools.d/shared/base.yaml:6"]


def test_a_file_is_relative_to_the_layer_that_names_it(project, load):
    project.write("tools.d/shared/run.py", "return 1")
    project.write("tools.d/shared/say.md", "Be brief.")
    code = template("code", type="code_tool", description="Runs.", language="python", codeFile="run.py")
    project.declare(code, template("brief", promptFile="say.md"), path="tools.d/shared/more.yaml")
    desired = load("- {extends: code, name: a}\n- {kind: Agent, extends: brief, name: A}")
    assert [tool.definition["code"] for tool in desired.every_tool] == ["return 1"]
    assert [prompt.text for prompt in desired.agents[0].prompts.values()] == ["Be brief."]


def test_inherited_cases_run_in_an_inherited_environment(project):
    fields = code_tool("code", language="python", code="return 1", tests=[{"name": "one", "expect": 1}])
    project.declare({**fields, "kind": "Template", "environments": ["staging"]}, {"extends": "code", "name": "a"})
    assert "1 case passed" in project.run("test").out


def test_templates_that_double_at_each_step_are_merged_once_each(project, load):
    pairs = [
        template(f"{side}{n}", extends=[f"l{n - 1}", f"r{n - 1}"] if n else "base") for n in range(50) for side in "lr"
    ]
    project.declare(*pairs, {"extends": "l49", "name": "a"})
    assert load().tools[0].definition["timeout"] == 8000


@pytest.mark.parametrize("order", [1, -1])
def test_a_long_chain_is_refused(project, errors, order):
    project.declare(*[template(f"t{n}", extends=f"t{n - 1}" if n else "base") for n in range(200)][::order])
    assert "a chain of more than 64 templates" in errors()[0]


def test_what_manifests_inherit_is_limited(errors, monkeypatch):
    monkeypatch.setattr(templates, "MAX_NODES", 20)
    assert errors(TWO_TOOLS)[0].startswith("a.yaml:2: manifests inherit more than 20 nodes")
