import json

import httpx
import pytest

from controller.sandbox.elevenlabs.platform import ElevenLabsPlatform
from controller.sandbox.elevenlabs.readings import Readings
from controller.sandbox.elevenlabs.workspace import KEY_USER
from controller.sandbox.gateway import Sandbox
from controller.sandbox.protocol import AgentSeed, SeedError
from controller.sandbox.storage import SandboxDataError
from controller.sandbox.transport import SandboxTransport
from tests.support.stored import open_sandbox
from tests.support.world import client_config, webhook_config

TEXT = {"type": "string", "description": "Some text."}
USES = ["tool_node", "additional_tools", "node_config", "procedure", "voicemail"]


class Api(httpx.Client):
    def __init__(self, **readings):
        self.now = 0
        self.platform = ElevenLabsPlatform(Readings(**readings), clock=lambda: self.now)
        self.console = self.platform.console
        transport = SandboxTransport(Sandbox(self.platform))
        super().__init__(base_url="http://sandbox/v1/convai", headers={"xi-api-key": "key"}, transport=transport)

    def create(self, config):
        return self.post("/tools", json={"tool_config": config})

    def stored(self, config):
        return self.create(config).json()["tool_config"]

    def names(self, path, key):
        return [each.get("tool_config", each)["name"] for each in self.get(path).json()[key]]

    def write_agent(self, agent_id, query="", **settings):
        return self.patch(f"/agents/{agent_id}{query}", json={"conversation_config": {"agent": {"prompt": settings}}})


def taking(**properties):
    return client_config("a", parameters={"type": "object", "properties": properties, "required": list(properties)})


def test_another_key_is_refused():
    api = Api()
    api.platform.api_key = "other"
    assert api.get("/tools").status_code == 401


@pytest.mark.parametrize(
    ("config", "where"),
    [
        (None, "tool_config"),
        (client_config("a", type="system"), "type"),
        (client_config("a b"), "name"),
        (client_config("a", description=None), "description"),
        (client_config("a", response_timeout_secs=121), "response_timeout_secs"),
        (client_config("a", response_timeout_secs=1.5), "response_timeout_secs"),
        (client_config("a", execution_mode="async", expects_response=True), "expects_response"),
        (client_config("a", assignments=[{"dynamic_variable": "x"}]), "value_path"),
        (client_config("a", parameters=[1]), "parameters"),
        (webhook_config("a", response_timeout_secs=4), "response_timeout_secs"),
        (webhook_config("a", {"url": "https://example.com/{{x}}"}), "url"),
        (webhook_config("a", {"url": "https://example.com/{x}"}), "path_params_schema"),
        (webhook_config("a", {"method": "get"}), "method"),
        (webhook_config("a", {"query_params_schema": {"properties": {}}}), "properties"),
        (webhook_config("a", {"request_headers": {"X": {"secret": "NAME"}}}), "X"),
        (taking(p={"type": "string"}), "p"),
        (taking(p={**TEXT, "constant_value": 0}), "p"),
        (taking(p={**TEXT, "type": "text"}), "type"),
    ],
)
def test_a_bad_config_gets_a_422_that_says_where(config, where):
    assert Api().create(config).json()["detail"][0]["loc"][-1] == where


@pytest.mark.parametrize(
    ("reading", "config"),
    [
        ("body_schema", webhook_config("a", {"method": "POST"})),
        ("body_schema", webhook_config("a", {"request_body_schema": {"type": "object"}})),
        ("array_constant", taking(p={"type": "array", "items": TEXT, "constant_value": ["x"]})),
    ],
)
def test_a_doubtful_config_can_be_accepted_or_refused(reading, config):
    assert Api().create(config).status_code == 200
    assert Api(**{reading: "refused"}).create(config).status_code == 422


def test_defaults_are_shown_as_the_reading_says():
    def literal(reading):
        return Api(defaults=reading).stored(taking(p=TEXT))["parameters"]["properties"]["p"]

    assert literal("present")["constant_value"] == ""
    assert literal("null")["constant_value"] is None
    assert literal("absent") == TEXT
    assert "future_setting" in literal("more")


def test_properties_can_come_back_reordered():
    assert Api(order="reordered").stored(taking(a=TEXT, b=TEXT))["parameters"]["required"] == ["b", "a"]


def test_twins_can_follow_each_other():
    assert Api().stored(client_config("a", force_pre_tool_speech=True))["pre_tool_speech"] == "auto"
    assert Api(twins="follow").stored(client_config("a", force_pre_tool_speech=True))["pre_tool_speech"] == "force"
    assert Api(twins="follow").stored(client_config("a", pre_tool_speech="force"))["force_pre_tool_speech"] is True


@pytest.mark.parametrize(("reading", "mocks"), [("kept", [{"mock_result": "ok"}]), ("cleared", None)])
def test_an_update_replaces_the_config_but_for_large_result_handling(reading, mocks):
    api = Api(response_mocks=reading)
    old = client_config("a", expects_response=True, large_result_handling={"enabled": False})
    tool_id = api.console.add_tool(old, response_mocks=[{"mock_result": "ok"}])
    tool = api.patch(f"/tools/{tool_id}", json={"tool_config": client_config("b")}).json()
    assert tool["tool_config"]["expects_response"] is False
    assert tool["tool_config"]["large_result_handling"] == {"enabled": False}
    assert tool["response_mocks"] == mocks


def test_the_list_comes_in_pages():
    api = Api()
    for number in range(31):
        api.console.add_tool(client_config(f"t{number}"))
    cursor = api.get("/tools?sort_direction=asc").json()["next_cursor"]
    assert api.names(f"/tools?sort_direction=asc&cursor={cursor}", "tools") == ["t30"]
    assert api.get("/tools?page_size=101").status_code == 422


def test_the_list_can_lag():
    api = Api(tool_list="lagging")
    api.create(client_config("a"))
    assert api.names("/tools", "tools") == []
    api.now = 2
    assert api.names("/tools", "tools") == ["a"]


def test_the_list_can_lack_a_tool_that_exists():
    api = Api(tool_list="shared")
    tool_id = api.console.add_tool(client_config("a"), shared=False)
    assert api.names("/tools", "tools") == []
    assert api.get(f"/tools/{tool_id}").status_code == 200


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize(("dependents", "listed", "status"), [("all", ["Support"], 409), ("some", [], 400)])
def test_any_use_refuses_a_delete_and_force_strips_it(use, dependents, listed, status):
    api = Api(dependents=dependents, delete_in_use=status)
    tool_id, agent_id = api.console.add_tool(client_config("a")), api.console.add_agent("Support")
    api.console.use_tool(agent_id, tool_id, use)
    assert api.names(f"/tools/{tool_id}/dependent-agents", "agents") == listed
    assert api.delete(f"/tools/{tool_id}").status_code == status
    assert api.delete(f"/tools/{tool_id}?force=true").status_code == 200
    assert f'"{tool_id}"' not in api.get(f"/agents/{agent_id}").text


@pytest.mark.parametrize("status", [404, 400])
def test_a_missing_id(status):
    assert Api(missing_id=status).delete("/tools/none").status_code == status


@pytest.mark.parametrize(("reading", "status"), [("refused", 409), ("allowed", 200)])
def test_a_repeated_secret(reading, status):
    api = Api(repeated_secret=reading)
    api.console.add_secret("KEY")
    assert api.post("/secrets", json={"type": "new", "name": "KEY", "value": "v"}).status_code == status


def test_secrets_can_come_in_pages_unasked():
    api = Api(secret_list="paged")
    for name in "ABC":
        api.console.add_secret(name)
    assert api.names(f"/secrets?cursor={api.get('/secrets').json()['next_cursor']}", "secrets") == ["C"]


@pytest.mark.parametrize(("reading", "listed"), [("only", ["Old"]), ("included", ["Old", "Support"])])
def test_archived_agents_must_be_asked_for(reading, listed):
    api = Api(archived_list=reading)
    api.console.add_agent("Support")
    api.console.add_agent("Old", archived=True)
    assert api.names("/agents", "agents") == ["Support"]
    assert api.names("/agents?archived=true", "agents") == listed


def test_a_write_merges_into_one_branch_and_publishes_only_the_users_own_procedure_drafts():
    api = Api()
    tool_id, agent_id = api.console.add_tool(client_config("a")), api.console.add_agent("Support", prompt="Help.")
    branch_id = api.console.add_branch(agent_id, "Trial")
    api.console.save_procedure_draft(agent_id, "mine", user=KEY_USER, branch="Trial")
    api.console.save_procedure_draft(agent_id, "theirs", branch="Trial")
    agent = api.write_agent(agent_id, f"?branch_id={branch_id}", tool_ids=[tool_id]).json()
    assert list(agent["procedures"]) == ["mine"]
    assert api.console.branch(agent_id, "Trial").prompt == "Help."
    assert api.console.branch(agent_id, "Trial").tool_ids == [tool_id]
    assert api.console.branch(agent_id).tool_ids == []


def test_a_refused_write_changes_nothing():
    api = Api()
    agent_id = api.console.add_agent("Support")
    before = api.console.live(agent_id)
    assert api.write_agent(agent_id, tool_ids=["none"]).status_code == 404
    assert api.write_agent(agent_id, tool_ids=[], tools=[client_config("a")]).status_code == 400
    assert api.write_agent(agent_id, prompt=1).status_code == 422
    assert api.console.live(agent_id) == before
    api.console.protect(agent_id)
    assert api.write_agent(agent_id, prompt="Hello.").status_code == 403


@pytest.mark.parametrize(("reading", "shown"), [("anyone", True), ("own", False)])
def test_a_teammates_draft_may_not_show_and_undoes_a_write(reading, shown):
    api = Api(draft_exists=reading)
    agent_id = api.console.add_agent("Support")
    api.console.save_draft(agent_id, temperature=1)
    assert api.get(f"/agents/{agent_id}/branches").json()["results"][0]["draft_exists"] is shown
    api.write_agent(agent_id, prompt="Ours.")
    api.console.publish_draft(agent_id)
    assert api.console.live(agent_id).prompt == ""


@pytest.mark.parametrize("alone", [100, 0])
def test_branches_show_their_traffic(alone):
    def traffic():
        return [each["current_live_percentage"] for each in api.get(f"/agents/{agent_id}/branches").json()["results"]]

    api = Api(main_traffic=alone)
    agent_id = api.console.add_agent("Support")
    api.console.add_branch(agent_id, "Trial")
    assert traffic() == [alone, 0]
    api.console.split(agent_id, {"Main": 70, "Trial": 30})
    assert traffic() == [70, 30]


@pytest.mark.parametrize(
    ("readings", "numbers"),
    [
        ({}, range(30, 10, -1)),
        ({"version_order": "oldest_first"}, range(11, 31)),
        ({"version_list": "few"}, [30, 29, 28]),
        ({"version_list": "few", "version_order": "oldest_first"}, [28, 29, 30]),
    ],
)
def test_a_branch_lists_its_recent_versions_and_each_gives_its_config(readings, numbers):
    api = Api(**readings)
    agent_id = api.console.add_agent("Support")
    first = api.console.live(agent_id)
    for api.now in range(2, 30):
        api.console.set_prompt(agent_id, f"Prompt {api.now}")
    api.now = 30
    change = {"conversation_config": {"agent": {"prompt": {"prompt": "Prompt 30"}}}, "version_description": "Ours"}
    api.patch(f"/agents/{agent_id}", json=change)
    versions = api.get(f"/agents/{agent_id}/branches/{first.id}").json()["most_recent_versions"]
    for number, version in zip(numbers, versions, strict=True):
        assert version["seq_no_in_branch"] == version["time_committed_secs"] == number
        assert version["version_description"] == ("Ours" if number == 30 else "Edited in the console")
        config = api.get(f"/agents/{agent_id}?version_id={version['id']}").json()
        assert config["version_id"] == version["id"]
        assert config["conversation_config"]["agent"]["prompt"]["prompt"] == f"Prompt {number}"
    assert api.get(f"/agents/{agent_id}?version_id={first.version_id}").status_code == 404


@pytest.mark.parametrize("descriptions", [[], ["Edited in the console", "Ours"]])
def test_stored_versions_that_are_only_descriptions_keep_their_count_and_the_newest(descriptions):
    api = Api()
    agent_id = api.console.add_agent("Support", prompt="Help.")
    stored = api.platform.dump()
    branch = stored["agents"][0]["branches"][0]
    branch["versions"] = descriptions
    api.platform.load(stored)
    (version,) = api.get(f"/agents/{agent_id}/branches/{branch['id']}").json()["most_recent_versions"]
    assert version["seq_no_in_branch"] == len(descriptions) + 1
    assert version["version_description"] == ("Ours" if descriptions else "")
    assert api.get(f"/agents/{agent_id}?version_id={version['id']}").json() == api.get(f"/agents/{agent_id}").json()


def test_seeded_agents_share_a_tool_and_are_added_once():
    platform = ElevenLabsPlatform()
    for name in ("A", "B", "A"):
        platform.import_agent({"name": name, "tools": [client_config("a")]})
    platform.provide([AgentSeed("B")], {})
    assert [agent.branches[0].tool_ids for agent in platform.agents.values()] == [list(platform.tools)] * 2
    with pytest.raises(SeedError, match=r"tool 1: tool_config\.name"):
        platform.import_agent({"name": "C", "tools": [client_config("a b")]})


def test_the_state_is_kept_without_the_values_of_secrets(tmp_path):
    path, first, second = tmp_path / "state.json", ElevenLabsPlatform(), ElevenLabsPlatform()
    with open_sandbox(path, first):
        first.set_account_id("ours")
        first.import_agent({"name": "Support", "tools": [webhook_config("a")]})
        first.console.add_secret("KEY", "hunter2")
    with open_sandbox(path, second):
        assert second.dump() == first.dump()
    assert "hunter2" not in path.read_text()

    document = json.loads(path.read_text())
    document["state"]["agents"][0]["branches"][0]["body"] = {}
    path.write_text(json.dumps(document))
    with pytest.raises(SandboxDataError, match="damaged"), open_sandbox(path, second):
        pass
