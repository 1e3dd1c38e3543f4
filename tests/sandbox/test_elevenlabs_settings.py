import pytest

from controller.sandbox.elevenlabs.workspace import KEY_USER
from controller.sandbox.protocol import SeedError
from tests.sandbox.test_elevenlabs import Api
from tests.support.world import client_config

PROMPT = "conversation_config.agent.prompt"
PLACEHOLDERS = "conversation_config.agent.dynamic_variables.dynamic_variable_placeholders"


def whole_agent(tool_id, document_id, server_id, agent_id, secret_id):
    """A body for a create, with an entry in each collection."""
    document = {"type": "text", "name": "FAQ", "id": document_id}
    params = {"system_tool_type": "transfer_to_agent", "transfers": [{"agent_id": agent_id, "condition": "A bill."}]}
    prompt = {
        "knowledge_base": [document],
        "mcp_server_ids": [server_id],
        "custom_llm": {"url": "https://llm.example.com", "api_key": {"secret_id": secret_id}},
        "built_in_tools": {"transfer_to_agent": {"name": "transfer_to_agent", "params": params}},
    }
    nodes = {
        "start": {"type": "start", "edge_order": ["always"]},
        "look": {"type": "tool", "tools": [{"tool_id": tool_id}]},
        "help": {"type": "override_agent", "label": "Help", "additional_knowledge_base": [document]},
        "say": {"type": "say", "label": "Say", "message": {"type": "literal", "text": "Hello."}},
        "pass": {"type": "standalone_agent", "agent_id": agent_id},
        "dial": {"type": "phone_number", "transfer_destination": {"type": "phone", "phone_number": "+15550100"}},
        "end": {"type": "end"},
    }
    edges = {"always": {"source": "start", "target": "look", "forward_condition": {"type": "unconditional"}}}
    return {
        "name": "Whole",
        "conversation_config": {"agent": {"prompt": prompt}, "language_presets": {"de": {"overrides": {}}}},
        "platform_settings": {
            "data_collection": {"mood": {"type": "string"}},
            "evaluation": {"criteria": [{"id": "kind", "name": "Kind", "conversation_goal_prompt": "Was it kind?"}]},
        },
        "workflow": {"nodes": nodes, "edges": edges},
    }


def nested(path, value):
    for key in reversed(path.split(".")):
        value = {key: value}
    return value


class Agent(Api):
    """A workspace with one agent."""

    def __init__(self, **readings):
        super().__init__(**readings)
        self.id = self.console.add_agent("Support")

    def write(self, path, value, **query):
        return self.patch(f"/agents/{self.id}", params=query, json=nested(path, value))

    def read(self, path, **query):
        value = self.get(f"/agents/{self.id}", params=query).json()
        for key in path.split("."):
            value = value[key]
        return value

    def ids(self):
        return {
            "tool_id": self.console.add_tool(client_config("a")),
            "document_id": self.console.add_document("FAQ"),
            "server_id": self.console.add_mcp_server("crm"),
            "agent_id": self.id,
            "secret_id": self.console.add_secret("KEY"),
        }


def test_a_create_fills_in_defaults_at_every_depth_and_drops_procedures():
    api = Agent()
    api.id = api.post("/agents/create", json=whole_agent(**api.ids()) | {"procedures": {"p": {}}}).json()["agent_id"]
    assert api.read("procedures") == {}
    assert api.read("platform_settings.auth.enable_auth") is False
    assert api.read("workflow.nodes.end.position") == {"x": 0, "y": 0}
    assert api.read(f"{PROMPT}.knowledge_base")[0]["usage_mode"] == "auto"
    assert api.read(f"{PROMPT}.built_in_tools.transfer_to_agent.params.transfers")[0]["delay_ms"] == 0
    assert api.post("/agents/create", json={"name": "Bare"}).status_code == 422


@pytest.mark.parametrize("missing", ["tool_id", "document_id", "server_id", "agent_id", "secret_id"])
def test_an_id_must_exist(missing):
    api = Agent()
    body, before = whole_agent(**api.ids() | {missing: "none"}), api.platform.dump()
    assert api.post("/agents/create", json=body).status_code == 404
    assert api.patch(f"/agents/{api.id}", json=body).status_code == 404
    assert api.platform.dump() == before


def test_a_variable_or_a_switch_is_no_id():
    api = Agent()
    assert api.write(PLACEHOLDERS, {"agent_id": "anything"}).status_code == 200
    switches = {"tool_ids": True, "knowledge_base": True}
    assert api.write("platform_settings.overrides.conversation_config_override.agent.prompt", switches).is_success


def test_mappings_merge_null_clears_and_lists_and_the_workflow_are_replaced():
    api = Agent()
    api.write("conversation_config.asr", {"provider": "elevenlabs", "keywords": ["a"], "quality": "high"})
    api.write("conversation_config.asr", {"keywords": ["b"], "quality": None})
    assert api.read("conversation_config.asr") == {"provider": "elevenlabs", "keywords": ["b"], "quality": None}
    for name in ("old", "new"):
        api.write("workflow.nodes", {name: {"type": "end"}})
    assert list(api.read("workflow.nodes")) == ["new"]


@pytest.mark.parametrize(
    ("path", "value", "where"),
    [
        ("conversation_config.tts.speed", "fast", "speed"),
        ("conversation_config.tts", [], "tts"),
        (f"{PROMPT}.knowledge_base", [{"id": "a"}], "type"),
        (f"{PROMPT}.knowledge_base", [None], 0),
        ("workflow.nodes", {"a": None}, "a"),
        ("workflow.nodes", [], "nodes"),
        ("tags", [1], "tags"),
    ],
)
def test_a_bad_setting_gets_a_422_that_says_where(path, value, where):
    assert Agent().write(path, value).json()["detail"][0]["loc"][-1] == where


@pytest.mark.parametrize(("reading", "shown"), [("kept", True), ("dropped", False)])
def test_an_unknown_key_is_kept_or_dropped_and_a_read_only_one_ignored(reading, shown):
    api = Agent(unknown_keys=reading)
    api.write("conversation_config.tts.voise_id", "a")
    api.write("platform_settings", {"auth": {"shareable_token": "mine"}, "safety": {"is_blocked_ivc": True}})
    assert ("voise_id" in api.read("conversation_config.tts")) is shown
    assert "mine" not in str(api.platform.dump())
    assert api.read("platform_settings.safety.is_blocked_ivc") is False


@pytest.mark.parametrize(
    ("readings", "sent", "left"),
    [
        ({}, {"a": 1}, "ab"),
        ({}, {"b": None}, "a"),
        ({"user_maps": "replaced"}, {"a": 1}, "a"),
        ({"user_maps": "replaced"}, {"a": 1, "b": None}, "a"),
        ({"null_entry": "refused"}, {"b": None}, "ab"),
    ],
)
def test_removing_a_key_of_a_users_map(readings, sent, left):
    api = Agent(**readings)
    api.write(PLACEHOLDERS, {"a": 1, "b": 2})
    assert api.write(PLACEHOLDERS, sent).status_code == (422 if "null_entry" in readings else 200)
    assert "".join(api.read(PLACEHOLDERS)) == left


@pytest.mark.parametrize(("reading", "left"), [("kept", 1), ("lost", 0)])
def test_generated_nodes_can_be_hidden_and_may_be_lost(reading, left):
    api = Agent(generated_nodes=reading)
    api.console.use_tool(api.id, api.ids()["tool_id"], "structured_procedure")
    api.write("workflow", api.read("workflow"))
    assert len(api.read("workflow.nodes")) == 1
    assert api.read("workflow.nodes", include_procedure_generated_workflow_elements=False) == {}
    api.write("workflow.nodes", {})
    assert len(api.read("workflow.nodes")) == left


@pytest.mark.parametrize(
    ("reading", "traffic", "live"), [("live", 0, True), ("ignored", 0, False), ("ignored", 100, True)]
)
def test_branches_share_some_settings_and_only_those_and_main_move_the_time(reading, traffic, live):
    api = Agent(shared_on_idle_branch=reading)
    trial = api.console.add_branch(api.id, "Trial")
    api.console.split(api.id, {"Main": 100 - traffic, "Trial": traffic})
    api.now = 1
    api.write("platform_settings.auth.enable_auth", True, branch_id=trial)
    api.now = 2
    api.write("name", "Other", branch_id=trial)
    assert (api.read("name"), api.read("platform_settings.auth.enable_auth")) == ("Support", live)
    assert api.get("/agents").json()["agents"][0]["updated_at_unix_secs"] == (1 if live else 0)
    api.write("conversation_config.tts.speed", 1.1)
    assert api.read("metadata.updated_at_unix_secs") == 2
    assert api.read("conversation_config.tts.speed", branch_id=trial) == 1


def test_some_settings_are_rewritten_without_a_word():
    api = Agent()
    api.write("platform_settings.privacy.delete_audio", True)
    assert api.read("platform_settings.privacy.delete_audio") is False
    api.write("platform_settings.privacy", {"delete_audio": True, "retention_days": 30})
    assert api.read("platform_settings.privacy.delete_audio") is True
    api.write("conversation_config", {"turn": {"turn_model": "turn_v3"}, "asr": {"provider": "elevenlabs"}})
    assert api.read("conversation_config.asr.provider") == "scribe_realtime"
    edges = {
        kind: {"source": "a", "target": "a", "forward_condition": {"type": kind}} for kind in ("unconditional", "llm")
    }
    api.write("workflow", {"nodes": {"a": {"type": "start", "edge_order": list(edges)}}, "edges": edges})
    assert api.read("workflow.nodes.a.edge_order") == ["llm", "unconditional"]


@pytest.mark.parametrize(("reading", "status"), [("accepted", 200), ("refused", 400)])
def test_a_language_may_need_a_multilingual_model(reading, status):
    api = Agent(language_model=reading)
    assert api.write("conversation_config.agent.language", "de").status_code == status
    assert api.write("conversation_config", {"agent": {"language": "de"}, "tts": {"model_id": "eleven_v4"}}).is_success


def test_a_write_discards_the_users_own_draft_and_can_archive():
    api = Agent()
    api.console.save_draft(api.id, user=KEY_USER, temperature=1)
    api.write("platform_settings.archived", True)
    assert api.console.live(api.id).drafts == {}
    assert api.names("/agents?archived=true", "agents") == ["Support"]


def test_a_teammate_edits_and_removes_settings():
    api = Agent()
    api.console.edit_agent(api.id, {"tags": ["a"], "workflow": {"nodes": {"a": {"type": "end"}, "b": {"type": "end"}}}})
    api.console.edit_agent(api.id, nested("workflow.nodes.a", None))
    settings = api.console.settings(api.console.agent_id("Support"))
    assert (settings["tags"], list(settings["workflow"]["nodes"])) == (["a"], ["b"])


def test_what_manifests_name_is_made_up_once_and_stored():
    first, api = Api(), Api()
    for _ in range(2):
        first.platform.provide_named("document", ["FAQ", "Prices"])
        first.platform.provide_named("mcpServer", ["crm"])
    api.platform.load(first.platform.dump())
    assert api.names("/knowledge-base?page_size=1", "documents") == ["FAQ"]
    assert api.names("/knowledge-base?cursor=1", "documents") == ["Prices"]
    assert [each["config"]["name"] for each in api.get("/mcp-servers").json()["mcp_servers"]] == ["crm"]


def test_a_seed_gives_settings():
    api = Agent()
    api.platform.import_agent({"name": "B", "prompt": "Help.", "settings": nested(f"{PROMPT}.llm", "gpt-4.1")})
    api.id = api.console.agent_id("B")
    assert (api.read(f"{PROMPT}.prompt"), api.read(f"{PROMPT}.llm")) == ("Help.", "gpt-4.1")
    for settings, message in [({"tts": {}}, "'tts'"), (nested(f"{PROMPT}.llm", 1), "prompt.llm: Input should")]:
        with pytest.raises(SeedError, match=message):
            api.platform.import_agent({"name": "C", "settings": settings})
