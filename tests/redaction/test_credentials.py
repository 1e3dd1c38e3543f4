"""A marked credential, in each position, reaches no output."""

import pytest

from controller.sandbox.faults import Fault
from tests.support.world import api_tool

POSITIONS = {
    "header": lambda mark: {"headers": {"X-Custom": mark}},
    "header list": lambda mark: {"headersArray": [{"key": "Authorization", "value": f"Bearer {mark}"}]},
    "url password": lambda mark: {"url": f"https://user:{mark}@api.example.com/"},
    "url query": lambda mark: {"url": f"https://api.example.com/?api_key={mark}"},
    "query": lambda mark: {"queryParams": [{"key": "token", "value": mark}]},
    "body": lambda mark: {"requestBody": f'{{"login": {{"password": "{mark}"}}}}'},
    "body with placeholders": lambda mark: {"requestBody": f'{{"n": {{{{n}}}}, "secret": "{mark}"}}'},
    "auth": lambda mark: {"auth": {"type": "bearer", "token": mark}},
}
OLD, NEW = "zq7MARKold81x", "zq7MARKnew42y"


def everything_shown(world, tmp_path):
    shown = [world.run("validate").text]
    for form in ("text", "json", "markdown"):
        shown.append(world.run("plan", "--format", form, "--out", tmp_path / "plan.json").text)
        shown.append(world.run("apply", "--yes", "--format", form).text)
    return "".join(shown) + "".join(path.read_text() for path in tmp_path.glob("plan.json"))


@pytest.mark.parametrize("position", POSITIONS)
def test_in_old_and_new_values_and_echoed(world, tmp_path, position):
    def echo(request, response):
        if request.method != "GET":
            response.body = {"status": False, "errors": [f"bad: {request.body.decode()}", repr(request.json)]}

    world.configure(prune=True)
    place = POSITIONS[position]
    for name in ("changed", "cleared", "deleted"):
        world.console.add_tool(api_tool(name, **place(OLD)))
    world.declare(api_tool("changed", **place(NEW)), api_tool("cleared"), api_tool("created", **place(NEW)))
    for method in ("POST", "PATCH", "DELETE"):
        world.sandbox.inject(Fault(method, status=422, times=None))
    world.sandbox.after = echo
    shown = everything_shown(world, tmp_path)
    assert "answered 422" in shown
    assert "MARK" not in shown


@pytest.mark.parametrize(
    "text", ['headers: {Authorization: "Bearer %s}', "headers:\n\tX: %s", "url: [%s", "timeout: %s"]
)
def test_beside_a_syntax_error(world, tmp_path, text):
    world.write("tools.d/a.yaml", f"type: api_call\nname: a\ndescription: A.\n{text % NEW}\n")
    shown = everything_shown(world, tmp_path)
    assert "tools.d/a.yaml:" in shown
    assert "MARK" not in shown
