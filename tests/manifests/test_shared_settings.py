"""Top-level `vars` and `plainHeaders`, and the manifests of external tools, through the real command."""

import json

import jsonschema
import pytest

from controller.manifests.schemas import manifest_schema
from tests.support.world import Project, agent, api_tool, webhook_config

CRM = {"name": "crm_lookup", "external": True}


@pytest.fixture
def box(tmp_path):
    return Project(tmp_path)


def exported(box):
    box.run("export", "--format", "markdown", "--out", box.root / "out")
    return "".join(path.read_text() for path in (box.root / "out").iterdir())


def configure(box, own=(), **shared):
    box.write("toolsync.yaml", json.dumps({**shared, "environments": {"dev": {"sandbox": True, **dict(own)}}}))


@pytest.mark.parametrize(
    ("own", "flags", "expected"),
    [
        ({}, [], "<top>"),
        ({"b": "own"}, [], "<own>"),
        ({"b": "$${a}"}, [], "<${a}>"),
        ({"b": "${nowhere}"}, [], "<${nowhere}>"),
        ({"b": "own"}, ["--var", "b=given"], "<given>"),
        ({}, ["--var", "b=${a}"], "<${a}>"),
    ],
)
def test_a_variable_uses_another(box, own, flags, expected):
    configure(box, {"vars": own}, vars={"a": "<${b}>", "b": "top"})
    box.declare(api_tool("t", description="${a}"))
    result = box.plan(*flags)
    assert f'"{expected}"' in result.text
    assert "--var" not in result.text


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"a": "${b}", "b": "${c}", "c": "${a}"}, "cycle: a -> b -> c -> a"),
        ({"a": "${a}"}, "cycle: a -> a"),
        ({"v0": "x" * 2**16, **{f"v{n + 1}": f"${{v{n}}}" * 2000 for n in range(9)}}, "past 64 MiB"),
        ({"a": "${nowhere}"}, "'nowhere' is not defined"),
    ],
)
def test_faulty_variables_are_named(box, variables, message):
    configure(box, vars=variables)
    box.declare(api_tool("t"))
    result = box.run("validate", "--strict")
    assert result.status == 1
    assert message in result.text


@pytest.mark.parametrize("name", ["Authorization", "x-api-key", "Cookie", "X-*"])
def test_a_credentials_header_cannot_be_plain(box, name):
    configure(box, plainHeaders=[name])
    assert box.run("validate").status == 1


HEADERS = {"x-client": "storefront", "X-Other": "unlisted-value", "X-Via": "Bearer hunter2hunter2"}
ROWS = [{"key": key, "value": value} for key, value in HEADERS.items()]


@pytest.mark.parametrize("command", [["plan"], ["export"], ["test", "t", "--input", "{}"]])
@pytest.mark.parametrize(
    ("target", "tool"),
    [
        ("atoms", api_tool("t", headers=HEADERS)),
        ("atoms", api_tool("t", headersArray=ROWS)),
        ("elevenlabs", api_tool("t", headers=HEADERS)),
        ("elevenlabs", webhook_config("t", {"request_headers": HEADERS})),
    ],
)
def test_only_a_plain_header_is_shown(box, target, tool, command):
    configure(box, {"target": target}, plainHeaders=["X-CLIENT", "X-Via"])
    box.declare(tool)
    text = exported(box) if command == ["export"] else box.run(*command).text
    assert [value for value in ("storefront", "unlisted-value", "hunter2") if value in text] == ["storefront"]


@pytest.mark.parametrize("target", ["atoms", "elevenlabs"])
def test_pull_writes_a_plain_header(box, target):
    configure(box, {"target": target}, plainHeaders=["X-Client", "X-Via"])
    box.declare(api_tool("t", headers=HEADERS))
    box.apply()
    box.declare()
    box.run("pull")
    text = "".join(path.read_text() for path in box.root.glob("tools.d/**/*.yaml"))
    assert [value for value in ("storefront", "unlisted-value", "hunter2") if value in text] == ["storefront"]


@pytest.mark.parametrize("target", ["atoms", "elevenlabs"])
def test_the_sandbox_provides_an_external_tool(box, target):
    configure(box, {"target": target})
    box.declare(CRM, agent("Support", "crm_lookup", prompt="Call crm_lookup."))
    assert box.apply().actions == [("update", "Support", "done")]
    assert box.apply().actions == []
    assert "crm_lookup" in exported(box)


@pytest.mark.parametrize(
    ("manifests", "message"),
    [
        ([CRM | {"url": "https://example.com"}], "cannot take the key 'url'"),
        ([CRM | {"external": "perhaps"}], "'external'"),
        ([CRM, api_tool("crm_lookup")], "also declared"),
        ([CRM, api_tool("mine", renamedFrom=["crm_lookup"])], "still declared"),
    ],
)
def test_an_external_tool_is_only_a_name(box, manifests, message):
    box.declare(*manifests)
    assert message in box.run("validate").text


def test_the_editor_schema_knows_external_tools():
    validator = jsonschema.Draft202012Validator(manifest_schema())
    assert validator.is_valid(CRM)
    assert not validator.is_valid(CRM | {"url": "https://example.com"})
