"""What one output hides, every output hides, on every platform; and an ordinary value is hidden by none."""

import json
import random
import re
import shlex
import string
from contextlib import ExitStack
from dataclasses import dataclass, field

import httpx
import pytest
import yaml

from controller.cli import main
from controller.daemon.page import Page
from tests.daemon.conftest import Daemon
from tests.support.seeds import seeds
from tests.support.world import Project, agent, api_tool, code_tool, webhook_config

PLAIN_ID = "1BxiMVs0XRA5nFMdKvBdBZjgmUUqptlbs74OgvE2upms"
ORDINARY = ["spring-sale-2024-all-regions", "2024-08-13", "getOrderStatusByCustomerId", PLAIN_ID]


def parameter(**fields):
    return {"name": "q", "type": "text", "description": "What to seek.", **fields}


def posting(body):
    return {"method": "POST", "requestBody": body}


def constant(value="VALUE"):
    return {"type": "string", "constant_value": value}


def sending(**properties):
    return {"api_schema": {"method": "POST", "request_body_schema": {"type": "object", "properties": properties}}}


# Any value is a credential in these places.
NAMED = [
    {"headers": {"X-Tenant": "VALUE"}},
    {"url": "https://a.test/?api_key=VALUE"},
    {"queryParams": [{"key": "token", "value": "VALUE"}]},
    {"queryParams": [{"key": "name", "value": "api_key"}, {"key": "value", "value": "VALUE"}]},
    posting({"login": {"password": "VALUE"}}),
    posting({"name": "api_key", "value": "VALUE"}),
    posting({"field": {"Name": "password", "Value": {"text": "VALUE"}}}),
    posting({"request": {"headers": {"X-Tenant": "VALUE"}}}),
    posting('{"n": {{n}}, "field": {"value": "VALUE", "name": "secret"}}'),
    posting("a=1&client_secret=VALUE"),
    posting("name=api_key&value=VALUE"),
]
# Here only its look can say so.
UNNAMED = [
    {"description": "Looks up an order with VALUE today."},
    {"url": "https://a.test/{{q}}", "llmParameters": [parameter(description="Such as VALUE.", required=True)]},
    {"url": "https://a.test/?q={{q}}", "llmParameters": [parameter(type="enum", values=["all", "VALUE"])]},
    {"url": "https://a.test/hooks/VALUE/run"},
    {"url": "https://a.test/?ref=VALUE"},
    {"queryParams": [{"key": "sort_key", "value": "VALUE"}]},
    {"headers": {"cal_api_version": "VALUE"}},
    posting({"a": {"note": "line\nVALUE"}}),
    posting("ref=VALUE"),
]
NAMED_IN_CONSTANTS = [
    {"api_schema": {"request_headers": {"X-Tenant": "VALUE"}}},
    {"api_schema": {"query_params_schema": {"properties": {"token": constant()}}}},
    {"api_schema": {"url": "https://a.test/{key}", "path_params_schema": {"key": constant()}}},
    sending(login={"type": "object", "properties": {"password": constant()}}),
    sending(name=constant("api_key"), value=constant()),
    sending(tokens={"type": "array", "items": constant()}),
    sending(link=constant("https://user:VALUE@a.test/")),
    {"dynamic_variables": {"dynamic_variable_placeholders": {"secret__crm": "VALUE"}}},
]
UNNAMED_IN_CONSTANTS = [
    {"description": "Looks up an order with VALUE today."},
    {"api_schema": {"url": "https://a.test/hooks/VALUE/run"}},
    {"api_schema": {"query_params_schema": {"properties": {"sort_key": constant()}}}},
    sending(note=constant()),
    sending(note={"type": "string", "description": "Such as VALUE."}),
    {"dynamic_variables": {"dynamic_variable_placeholders": {"sheet": "VALUE"}}},
]
NAMED_IN_CODE = [{"code": 'password = "VALUE"\nreturn 1\n'}, {"code": 'return get("https://a.test/?key=VALUE")\n'}]
UNNAMED_IN_CODE = [
    {"description": "Looks up an order with VALUE today."},
    {"code": 'sheet = "VALUE"\nraise ValueError(sheet)\n'},
    {"code": "# It was VALUE\nreturn 1\n"},
    {"parameters": [parameter(type="string", description="Such as VALUE.")]},
    {"parameters": [parameter(type="string", default="VALUE")]},
]


@dataclass
class Planted:
    """A tool for each place, in an old and a new version, with values that no other tool has."""

    rng: random.Random
    old: list = field(default_factory=list)
    new: list = field(default_factory=list)
    hidden: list = field(default_factory=list)

    def credential(self, *, is_named=False):
        letters = self.rng.choice([string.ascii_letters + string.digits, "0123456789abcdef"])
        start, length = ("", 9) if is_named else self.rng.choice([("", 32), ("", 40), ("sk_" + "live_", 16)])
        self.hidden.append("".join(self.rng.choices(letters, k=length)) + "7")
        return start + self.hidden[-1]

    def add(self, make, fields, old, new):
        name = f"tool_{len(self.new)}"
        for tools, value in (self.old, old), (self.new, new):
            tools.append(make(name, **json.loads(json.dumps(fields).replace("VALUE", value))))

    def found_in(self, text):
        return [value for value in self.hidden if value in text]


def planted_in(make, named, unnamed, seed):
    planted = Planted(random.Random(seed))
    for fields in named + unnamed:
        planted.add(make, fields, *(planted.credential(is_named=fields in named) for _ in "ab"))
    for fields, value in zip(planted.rng.sample(unnamed, len(ORDINARY)), ORDINARY, strict=True):
        planted.add(make, fields, "before", value)
    return planted


def files_of(project):
    return "".join(path.read_text() for path in sorted(project.root.glob("tools.d/**/*")) if path.is_file())


def configure(project, environments, **settings):
    project.write(
        "toolsync.yaml", yaml.safe_dump({"plainValues": [PLAIN_ID], "environments": environments, **settings})
    )


@pytest.mark.parametrize(
    ("platform", "make", "named", "unnamed"),
    [
        pytest.param("world", api_tool, NAMED, UNNAMED, id="atoms"),
        pytest.param("elevenlabs", api_tool, NAMED, UNNAMED, id="translated"),
        pytest.param("elevenlabs", webhook_config, NAMED_IN_CONSTANTS, UNNAMED_IN_CONSTANTS, id="vendor's form"),
        pytest.param("kore", code_tool, NAMED_IN_CODE, UNNAMED_IN_CODE, id="kore"),
    ],
)
def test_no_output_shows_a_credential_or_hides_an_ordinary_value(request, tmp_path, platform, make, named, unnamed):
    world = request.getfixturevalue(platform)
    planted = planted_in(make, named, unnamed, seed=platform)
    production = yaml.safe_load((world.root / "toolsync.yaml").read_text())["environments"]["production"]
    before = {"sandbox": True, "target": production.get("target", "atoms")}
    configure(world, {"production": production, "before": before}, defaultEnvironment="production")

    def run(*arguments, project=world):
        result = project.run(*arguments)
        assert result.status == 0 or arguments[0] == "test", result.text
        return result.text

    world.declare(*planted.old)
    world.commit()
    outputs = {"create": run("apply", "--yes")}
    pairs = zip(planted.old, planted.new, strict=True)
    world.declare(*({**new, "overrides": {"before": _changed(old, new)}} for old, new in pairs))
    world.commit()
    whole = {form: run("plan", "--format", form) for form in ("text", "markdown")}
    whole["json"] = run("plan", "--format", "json", "--out", tmp_path / "saved.json")
    whole["saved"] = (tmp_path / "saved.json").read_text()
    whole["diff"] = run("diff", "before", "production")
    outputs |= {command: run(command) for command in ("validate", "list")}
    run("export", "--format", "markdown", "--out", tmp_path / "out")
    outputs["catalogue"] = (tmp_path / "out" / "tools.md").read_text()
    sample = [each["name"] for each in planted.rng.sample(planted.new, 3)]
    outputs["log"] = "".join(run("log", name) for name in sample)
    whole["show"] = "".join(run("show", each["name"]) for each in planted.new)
    names = ["tool_3"] if platform == "kore" else [each["name"] for each in planted.new]
    outputs["test"] = "".join(run("test", name, "--input", _input(planted, name)) for name in names)
    with ExitStack() as stack:
        daemon = Daemon(world, tmp_path / "state", stack, writes=False)
        daemon.tick()
        whole["page"] = re.sub("<.*?>", "", Page(daemon.board).render("nonce", None))
        outputs["status"] = httpx.get(f"{daemon.listen()}/status").raise_for_status().text
    outputs["update"] = run("apply", "--yes")
    fresh = Project(tmp_path / "fresh")
    configure(fresh, {"production": production})
    whole["pull"] = run("pull", project=fresh) + files_of(fresh)

    assert {name: found for name, text in (outputs | whole).items() if (found := planted.found_in(text))} == {}
    assert all("(masked)" in outputs[name] for name in ("create", "update", "catalogue", "test"))
    lacking = {name: [each for each in ORDINARY if each not in text.replace("\\", "")] for name, text in whole.items()}
    assert lacking == {name: [] for name in whole}
    assert "plainValues" in whole["pull"]
    assert fresh.plan().actions == []


def _changed(old, new):
    return {key: value for key, value in old.items() if value != new[key]}


def _input(planted, name):
    (found,) = [each for each in planted.new if each["name"] == name]
    return '{"q": "all"}' if "llmParameters" in found else "{}"


@pytest.mark.parametrize("seed", seeds(2))
def test_import_writes_nothing_that_a_plan_masks(tmp_path, seed):
    project, planted = Project(tmp_path), planted_in(api_tool, NAMED, UNNAMED[3:], seed)
    configure(project, {"dev": {"sandbox": True}})
    printed = ""
    for each in planted.new:
        words = ["curl", each["url"], *(f"-H{name}: {value}" for name, value in each.get("headers", {}).items())]
        words += [f"--url-query={row['key']}={row['value']}" for row in each.get("queryParams", ())]
        if body := each.get("requestBody"):
            words += ["-d", body if isinstance(body, str) else json.dumps(body)]
        result = project.run("import", project.write("call.sh", shlex.join(words)), each["name"])
        assert result.status == 0, result.text
        printed += result.text
    assert planted.found_in(printed + files_of(project)) == []
    assert all(value in files_of(project) for value in ORDINARY)
    assert "X-Tenant; if that holds no credential, list it under plainHeaders" in printed
    assert "plainValues" in printed


@pytest.mark.parametrize("platform", ["world", "elevenlabs"])
def test_a_prompt_hides_what_a_tool_hides(request, platform):
    world, planted = request.getfixturevalue(platform), Planted(random.Random(platform))
    world.write("toolsync.yaml", (world.root / "toolsync.yaml").read_text() + f"plainValues: [{PLAIN_ID}]\n")
    short = planted.credential(is_named=True)
    header = api_tool("a", headers={"X-Api-Key": short})
    world.declare(header)
    world.apply()
    agent_id = world.console.add_agent("Support", prompt=f"Say {planted.credential()}.")
    world.declare(header, agent("Support", prompt=f"Say {short}, {planted.credential()}, {PLAIN_ID} and {agent_id}."))
    for form in ("text", "json", "markdown"):
        text = world.run("plan", "--format", form).text
        assert planted.found_in(text) == []
        assert PLAIN_ID in text
        assert agent_id in text
    world.declare(header)
    pulled = world.run("pull", "--prompts").text
    assert planted.found_in(pulled + files_of(world).replace(short, "")) == []
    assert "seems to hold a credential" in pulled


@pytest.mark.parametrize("platform", ["world", "elevenlabs"])
def test_an_issued_key_is_masked_where_a_name_belongs(request, platform):
    world, key = request.getfixturevalue(platform), "sk_" + "live_" + "4eC39HqLyjWD"
    world.configure(prune=True, maxDeletes=1, failOn=False)
    world.console.add_agent("Support")
    shown = []
    for names in ([f"{key}a", f"{key}b"], [f"{key}a", f"{key}c"], []):
        given = dict.fromkeys(names, "x")
        variables = {"dynamic_variables": {"dynamic_variable_placeholders": given}}
        block = {"atoms": {"defaultVariables": given}, "elevenlabs": {"conversation_config": {"agent": variables}}}
        tools = [api_tool("a", headers=given, **posting({"to": given, "note": f"{{{{{key}}}}}"}))] if names else []
        world.declare(*tools, agent("Support", **block))
        world.commit()
        if len(shown) == 1:
            shown += [world.run(command, name) for command in ("show", "log") for name in ("a", "Support")]
            shown += [world.run("test", "a"), world.run("plan", "--format", "markdown"), world.plan()]
        shown.append(world.run("apply", "--yes"))
        assert shown[-1].status == 0, shown[-1].text
    record = "".join(path.read_text() for path in world.root.glob(".toolsync/history/*/*.json"))
    for text in (record, *(each.text for each in shown)):
        assert (key[-12:] in text, "masked" in text) == (False, True), text
    assert "(masked) 2" in record


def test_editors_know_plain_values(capsys):
    assert main.run(["schema", "--config"]) == 0
    assert "plainValues" in json.loads(capsys.readouterr().out)["properties"]


def test_a_key_cannot_be_plain(project):
    key = "sk_" + "live_" + "4eC39HqLyjWDarjt"
    project.write("toolsync.yaml", f"plainValues: [{key}]\nenvironments: {{dev: {{sandbox: true}}}}\n")
    result = project.run("validate")
    assert (result.status, key in result.text) == (1, False)
    assert "cannot be plain" in result.text
