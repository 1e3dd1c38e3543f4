import pytest

from tests.editing.test_pull import files, manifest, pull_to_empty_plan
from tests.support.world import agent, api_tool, client_tool, webhook_config

TEMPLATE = (
    "kind: Template\nname: base\ntype: api_call\nmethod: GET\ntimeout: 8000\nheaders: {Accept: a/b, User-Agent: x}\n"
)
OWN = "extends: base # ours\nname: a\ndescription: Does a.\nurl: https://api.example.com/a\n"
HEADERS = {"Accept": "a/b", "User-Agent": "x"}


@pytest.mark.parametrize(
    ("given", "remote", "expected"),
    [
        ("", {"timeout": 9000}, "timeout: 9000\n"),
        ("", {"headers": {"Accept": "c/d"}}, "headers:\n  Accept: c/d\n  User-Agent: null\n"),
        ("overrides: {production: {timeout: 2000}}\n", {"timeout": 3000}, "overrides: {production: {timeout: 3000}}\n"),
        (
            "overrides: {production: {timeout: 2000, headers: {Accept: e/f}}}\n",
            {"headers": {"User-Agent": "x"}},
            "overrides: {production: {timeout: 8000, headers: {Accept: null}}}\n",
        ),
    ],
)
def test_an_edit_goes_to_the_manifest_or_its_override(world, given, remote, expected):
    world.write("tools.d/base.yaml", TEMPLATE)
    world.write("tools.d/a.yaml", OWN + given)
    world.console.add_tool(api_tool("a", **{"timeout": 8000, "headers": HEADERS, **remote}))
    pull_to_empty_plan(world)
    assert files(world) == {"base.yaml": TEMPLATE.encode(), "a.yaml": (OWN + expected).encode()}


def test_a_portable_manifest_gets_its_own_key(elevenlabs):
    elevenlabs.write("tools.d/base.yaml", TEMPLATE)
    elevenlabs.write("tools.d/a.yaml", OWN)
    request = {"method": "GET", "request_headers": HEADERS}
    elevenlabs.console.add_tool(webhook_config("a", request, response_timeout_secs=9))
    pull_to_empty_plan(elevenlabs)
    assert files(elevenlabs)["a.yaml"].decode() == f"{OWN}timeout: 9000\n"


def test_an_inherited_variable_is_not_replaced_by_its_value(world):
    world.declare({"kind": "Template", **api_tool("base", url="https://${host}/a")}, {"extends": "base", "name": "a"})
    world.console.add_tool(api_tool("a"))
    assert "url: it holds a variable" in world.run("pull", "--var", "host=x.example").out


def test_other_teams_tools_are_left_alone(world):
    world.configure(owns=["our_*"])
    world.declare({"name": "crm", "external": True})
    world.console.add_agent("S", tool_refs=[world.console.add_tool(client_tool(n)) for n in ("our_a", "crm", "theirs")])
    pull_to_empty_plan(world)
    assert set(files(world)) == {"all.yaml", "our_a.yaml", "agent-s.yaml"}
    assert manifest(world, "agent-s") == agent("S", "our_a", "crm", keep=["theirs"])
    assert "outside what" in world.run("pull", "theirs").err


def test_plain_headers_are_written_and_suggested(world):
    world.write("toolsync.yaml", (world.root / "toolsync.yaml").read_text() + "plainHeaders: [X-Client]\n")
    world.console.add_tool(api_tool("a", headers={"X-Client": "web", "X-Region": "eu", "X-Api-Key": "k"}))
    assert "look harmless: X-Region. " in pull_to_empty_plan(world).out
    assert manifest(world, "a")["headers"] == {"X-Client": "web"}
