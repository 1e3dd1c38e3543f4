"""`pull` on ElevenLabs, and moving tools between it and Atoms."""

import json
import random

import pytest
import yaml

from controller.sandbox.elevenlabs.readings import READINGS, Readings
from tests.support.world import api_tool, client_tool, secret

TOKEN = "sk_live_9f8e7d6c5b4a39281706f5e4d3c2b1a0"
URL = "https://api.example.com/orders"


def webhook(name="orders", api=None, **settings):
    schema = {"url": URL, **(api or {})}
    return {"type": "webhook", "name": name, "description": f"Does {name}.", "api_schema": schema, **settings}


def asked(kind="string", **more):
    return {"type": kind, "description": "Ask for it.", **more}


def query(**properties):
    return {"query_params_schema": {"properties": properties, "required": list(properties)}}


def pulled(project, name="orders"):
    return yaml.safe_load((project.root / f"tools.d/{name}.yaml").read_text())


def pull(project, *arguments, status=0):
    result = project.run("pull", *arguments)
    assert result.status == status, result.text
    return result


def generated(rng, name, secret_id):
    def literal():
        usual = [asked(), asked("number"), asked("boolean"), asked(enum=["a", "b"])]
        fixed = [{"type": "string", "constant_value": value} for value in ("v1", "${x}", "007")]
        odd = [
            asked("integer"),
            {"type": "string", "dynamic_variable": "caller"},
            {"type": "number", "constant_value": 2},
        ]
        return rng.choice(usual * 3 + fixed + odd)

    def members(nested):
        properties = {key: literal() for key in rng.sample(["id", "city", "api_key", "a.b", "n"], rng.randint(1, 3))}
        if "api_key" in properties and rng.random() < 0.7:
            properties["api_key"] = {"type": "string", "constant_value": TOKEN}
        if nested and rng.random() < 0.4:
            inner = [{"type": "object", **members(False)}, {"type": "array", "items": asked()}]
            properties["inner"] = rng.choice(inner)
        return {"properties": properties, "required": [key for key in properties if rng.random() < 0.8]}

    def some(**choices):
        return {key: value for key, value in choices.items() if rng.random() < 0.35}

    settings = some(
        response_timeout_secs=rng.choice([5, 30, 61, 120]),
        tool_call_sound="typing",
        pre_tool_speech="force",
        assignments=[{"dynamic_variable": "total", "value_path": "items.0.total", **some(sanitize=True)}],
    )
    if rng.random() < 0.25:
        settings |= some(expects_response=True, parameters={"type": "object", **members(True)})
        return {"type": "client", "name": name, "description": "Shows it.", **settings}
    headers = some(Accept="text/plain", Authorization={"secret_id": secret_id}, Key=TOKEN, Who={"variable_name": "who"})
    api = {"request_headers": headers, **some(query_params_schema=members(False))}
    if rng.random() < 0.3:
        api |= {"url": URL + "/{id}", "path_params_schema": {"id": asked()}}
    if rng.random() < 0.5:
        api |= {"method": "POST", "request_body_schema": {"type": "object", **members(True)}}
        api |= some(content_type="application/x-www-form-urlencoded")
    return webhook(name, api, **settings)


@pytest.mark.parametrize("defaults", READINGS["defaults"])
def test_the_plan_is_empty_after_a_pull(elevenlabs, defaults):
    rng = random.Random(defaults)
    elevenlabs.platform.readings = Readings(defaults=defaults, order=rng.choice(READINGS["order"]))
    secrets = [elevenlabs.console.add_secret(name) for name in ("CRM__BEARER", "PLAIN")]
    for number in range(20):
        elevenlabs.console.add_tool(generated(rng, f"tool_{number}", rng.choice(secrets)))
    pull(elevenlabs)
    texts = [path.read_text() for path in (elevenlabs.root / "tools.d").iterdir()]
    assert len(texts) == 20 + len(secrets)
    # Only the vendor's form has room for an unknown setting inside a request.
    assert ("api_call" in {yaml.safe_load(text).get("type") for text in texts}) == (defaults != "more")
    assert TOKEN not in "".join(texts)
    assert "null" not in "".join(texts)
    assert elevenlabs.plan().actions == []


def test_settings_that_are_not_portable_go_into_the_block(elevenlabs):
    elevenlabs.console.add_tool(webhook(response_timeout_secs=90, tool_call_sound="typing"))
    pull(elevenlabs)
    block = {"response_timeout_secs": 90, "tool_call_sound": "typing"}
    assert pulled(elevenlabs) == api_tool("orders", timeout=30000, elevenlabs=block)


@pytest.mark.parametrize(
    ("name", "auth"),
    [
        ("CRM__BEARER", {"type": "bearer", "token": "CRM"}),
        ("CRM", {"type": "api_key", "name": "Authorization", "location": "header", "value": "CRM"}),
    ],
)
def test_a_secret_header_becomes_auth(elevenlabs, name, auth):
    headers = {"Authorization": {"secret_id": elevenlabs.console.add_secret(name)}}
    elevenlabs.console.add_tool(webhook(api={"request_headers": headers}))
    pull(elevenlabs)
    assert pulled(elevenlabs)["auth"] == auth


def test_the_vendors_form_has_no_defaults_and_no_credentials(elevenlabs):
    headers = {"X-Key": {"secret_id": elevenlabs.console.add_secret("KEY")}, "Authorization": f"Bearer {TOKEN}"}
    elevenlabs.console.add_tool(webhook(api={"request_headers": headers, **query(n=asked("integer"))}))
    pull(elevenlabs)
    api = {"method": "GET", "request_headers": {"X-Key": {"secret": "KEY"}}, **query(n=asked("integer"))}
    assert pulled(elevenlabs) == webhook(api=api, ignore=["api_schema.request_headers.Authorization"])


PORTABLE = """\
type: api_call  # ours
name: orders
description: Does orders.
method: GET
url: https://api.example.com/orders
queryParams:
  - {key: q, value: "{{search}}"}  # their name
llmParameters:
  - name: search  # our name
    description: Ask for it.
    type: text
    required: true
elevenlabs:
  tool_call_sound: typing  # so callers wait
"""


@pytest.fixture
def applied(elevenlabs):
    file = elevenlabs.write("tools.d/orders.yaml", PORTABLE)
    assert elevenlabs.apply().status == 0
    return file


@pytest.mark.parametrize(
    ("edit", "old", "new"),
    [
        ({"description": "Finds."}, "Does orders.", "Finds."),
        ({"tool_call_sound": "elevator1"}, "typing", "elevator1"),
        ({"response_timeout_secs": 90}, "wait\n", "wait\n  response_timeout_secs: 90\n"),
        ({"response_timeout_secs": 9}, "wait\n", "wait\ntimeout: 9000\n"),
        ({"api_schema": {"url": URL, **query(q=asked(description="Words."))}}, "Ask for it.", "Words."),
    ],
)
def test_a_console_edit_changes_only_its_own_line(elevenlabs, applied, edit, old, new):
    elevenlabs.console.edit_tool("orders", **edit)
    pull(elevenlabs)
    assert applied.read_text() == PORTABLE.replace(old, new)
    assert elevenlabs.plan().actions == []


def test_a_new_parameter_and_a_new_credential_are_taken_in(elevenlabs, applied):
    api = {"url": URL, "request_headers": {"X-Key": TOKEN}, **query(q=asked(), page=asked("number"))}
    elevenlabs.console.edit_tool("orders", api_schema=api)
    pull(elevenlabs)
    assert [each["name"] for each in pulled(elevenlabs)["llmParameters"]] == ["search", "page"]
    assert pulled(elevenlabs)["ignore"] == ["headers.X-Key"]
    assert elevenlabs.plan().actions == []


def test_a_changed_credential_from_a_variable_is_not_called_unportable(elevenlabs):
    elevenlabs.declare(api_tool("orders", queryParams=[{"key": "api_key", "value": "${key}"}]))
    elevenlabs.apply("--var", f"key={TOKEN}")
    result = pull(elevenlabs, "--var", "key=another", status=3)
    assert "a credential differs" in result.text
    assert TOKEN not in result.text


def test_an_edit_that_is_not_portable_is_named_and_left(elevenlabs, applied):
    elevenlabs.console.edit_tool("orders", description="Finds.", api_schema={"url": URL, **query(q=asked("integer"))})
    result = elevenlabs.run("pull")
    assert "the portable form cannot say this" in result.text
    assert "integer" in result.text
    assert applied.read_text() == PORTABLE.replace("Does orders.", "Finds.")


@pytest.mark.parametrize("suffix", ["json", "yaml"])
def test_a_console_edit_is_taken_into_the_vendors_form(elevenlabs, suffix):
    elevenlabs.console.add_tool(webhook(api=query(n=asked("integer"))))
    config = elevenlabs.definition("orders")
    text = json.dumps(config, indent=4) if suffix == "json" else yaml.safe_dump(config).replace(URL, f"{URL}  # live")
    file = elevenlabs.write(f"tools.d/orders.{suffix}", text)
    api = {"url": f"{URL}/v2", **query(n=asked("integer", description="How many."))}
    elevenlabs.console.edit_tool("orders", api_schema=api)
    pull(elevenlabs)
    assert file.read_text() == text.replace(URL, f"{URL}/v2").replace("Ask for it.", "How many.")


def test_an_unknown_switch_that_is_off_is_adopted_and_goes_with_its_parameter(elevenlabs):
    api = {"novel": False, **query(q=asked(novel=False), r=asked(novel=False))}
    in_a_list = [{"dynamic_variable": "a", "value_path": "b", "novel": False}]
    elevenlabs.console.add_tool(webhook(api=api))
    elevenlabs.console.add_tool(webhook("listed", assignments=in_a_list))
    pull(elevenlabs)
    assert (pulled(elevenlabs)["type"], pulled(elevenlabs, "listed")["assignments"]) == ("api_call", in_a_list)
    elevenlabs.console.delete_tool(elevenlabs.tool_id("orders"))
    assert elevenlabs.apply().status == 0
    request = elevenlabs.definition("orders")["api_schema"]
    assert (request["novel"], request["query_params_schema"]["properties"]["q"]["novel"]) == (False, False)
    for api in ({"query_params_schema": None}, query(r=asked(novel=False))):
        elevenlabs.console.edit_tool("orders", api_schema=api)
    pull(elevenlabs)
    kept = {"novel": False, "query_params_schema": {"properties": {"r": {"novel": False}}}}
    assert (pulled(elevenlabs)["elevenlabs"], elevenlabs.plan().actions) == ({"api_schema": kept}, [])


def test_a_declared_field_that_toolsync_does_not_know_follows_the_console(elevenlabs):
    elevenlabs.declare(webhook(api={"novel": "a"}, large_result_handling={"enabled": True}))
    elevenlabs.apply()
    changed = webhook(api={"novel": "b", "url": f"{URL}/v2"}, large_result_handling={"enabled": False})
    elevenlabs.console.edit_tool("orders", **changed)
    pull(elevenlabs)
    assert pulled(elevenlabs, "all") == [changed]


@pytest.mark.parametrize("is_portable", [True, False])
def test_a_pull_does_not_undo_a_rotation(elevenlabs, is_portable):
    held = {"X-Key": {"secret_id": elevenlabs.console.add_secret("KEY")}}
    elevenlabs.console.add_tool(webhook(api={"request_headers": held}, response_timeout_secs=5))
    ours = webhook(api={"request_headers": {"X-Key": {"secret": "KEY"}}}, response_timeout_secs=5)
    if is_portable:
        ours = api_tool("orders", auth={"type": "api_key", "name": "X-Key", "value": "KEY"})
    elevenlabs.declare(ours, secret("KEY", version=2))
    assert "earlier version of the secret" in elevenlabs.run("pull").text
    assert pulled(elevenlabs, "all")[0] == ours


def test_agents_are_pulled_with_their_prompts(elevenlabs):
    agent_id = elevenlabs.console.add_agent("Support", tool_ids=[elevenlabs.console.add_tool(webhook())])
    elevenlabs.console.set_prompt(agent_id, "Be brief.")
    pull(elevenlabs, "--prompts")
    assert pulled(elevenlabs, "agent-support")["toolRefs"] == ["orders"]
    assert (elevenlabs.root / "tools.d/agent-support.md").read_text() == "Be brief.\n"
    assert elevenlabs.plan().actions == []


@pytest.fixture
def both(world, elevenlabs):
    environments = {"old": {"rateLimit": 1000}, "new": {"target": "elevenlabs", "rateLimit": 1000}}
    world.write("toolsync.yaml", yaml.safe_dump({"version": 1, "environments": environments}, sort_keys=False))


@pytest.mark.usefixtures("both")
class TestMovingHouse:
    def test_from_atoms(self, world, elevenlabs):
        tools = [api_tool("orders"), client_tool("show", fillerPhrases=["One moment."])]
        world.console.add_agent("Support", tool_refs=[world.console.add_tool(each) for each in tools])
        agent_id = elevenlabs.console.add_agent("Support")
        pull(world, "--env", "old")
        assert "no filler phrases" in world.run("validate").text
        assert world.apply("--env", "new").status == 0
        assert elevenlabs.attached(agent_id) == ["orders", "show"]

    def test_to_atoms(self, world, elevenlabs):
        elevenlabs.console.add_tool(webhook(api=query(q=asked()), tool_call_sound="typing"))
        odd = elevenlabs.console.add_tool(webhook("odd", query(n=asked("integer"))))
        elevenlabs.console.add_agent("Support", tool_ids=[odd])
        assert "it lists odd" in pull(world, "--env", "new").text
        assert world.apply("--env", "old").status == 0
        assert world.tool_names() == ["orders"]
        assert world.definition("orders")["queryParams"] == [{"key": "q", "value": "{{q}}"}]

    def test_no_tool_arrives_without_a_header_that_was_left_out(self, world, elevenlabs):
        world.console.add_tool(api_tool("there", headers={"X-Key": TOKEN}))
        elevenlabs.console.add_tool(webhook("back", {"request_headers": {"X-Key": TOKEN}}))
        pull(world, "--env", "old")
        pull(world, "--env", "new")
        assert world.apply("--env", "new").actions == [("create", "there", "blocked")]
        assert world.apply("--env", "old").actions == [("create", "back", "blocked")]

    def test_a_new_tool_that_does_not_translate_is_limited(self, world):
        world.console.add_agent("Support", tool_refs=[world.console.add_tool(api_tool("orders", enabled=False))])
        assert "new cannot hold it" in pull(world, "--env", "old").text
        assert pulled(world)["environments"] == ["old"]
        assert pulled(world, "agent-support")["environments"] == ["old"]
        assert world.run("validate").status == 0

    @pytest.mark.parametrize("edit", [{"enabled": False}, {"timeout": 1000}, {"url": "https://{{tenant}}.example/"}])
    def test_an_edit_that_does_not_translate_stays_here(self, world, elevenlabs, edit):
        elevenlabs.console.add_agent("Support")
        world.console.add_agent("Support", tool_refs=[world.console.add_tool(api_tool("orders"))])
        pull(world, "--env", "old")
        world.apply("--env", "new")
        world.console.edit_tool(world.tool_id("orders"), description="Finds.", **edit)
        assert "also changes environment new" in pull(world, "--env", "old").text
        assert pulled(world) == api_tool("orders", description="Finds.", overrides={"old": edit})
        assert world.plan("--env", "old").actions == []
        assert world.plan("--env", "new").actions == [("update", "orders", "pending")]

    def test_a_name_that_does_not_translate_is_left(self, world):
        world.console.add_tool(api_tool("orders"))
        pull(world, "--env", "old")
        world.console.edit_tool(world.tool_id("orders"), name="o" * 70)
        assert "new cannot hold that name" in pull(world, "--env", "old", status=3).text
        assert pulled(world) == api_tool("orders")
