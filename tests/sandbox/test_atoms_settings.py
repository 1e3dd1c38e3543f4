import pytest

from controller.sandbox.atoms.platform import AtomsPlatform
from controller.sandbox.protocol import SeedError


@pytest.fixture
def agent(atoms):
    return atoms.console.add_agent("Support")


@pytest.fixture
def write(atoms, agent):
    return lambda **body: atoms.http.put(atoms.branch_path(agent) + "/draft", json=body)


def test_a_new_agent_serves_at_once_without_a_prompt_or_a_background_sound(atoms):
    body = {"name": "New", "slmModel": "gpt-4o", "backgroundSound": "cafe", "singlePromptConfig": {"prompt": "Help."}}
    answer = atoms.http.post("/agent", json=body)
    agent = answer.json()["data"]
    assert (answer.status_code, atoms.live_branch(agent)["name"]) == (201, "Main")
    flat = atoms.get(f"/agent/{agent}")["_resolvedConfig"]
    assert (flat["modelName"], flat["backgroundSound"], flat["prompt"]) == ("gpt-4o", "", "")
    assert atoms.http.post("/agent", json=body).status_code == 201
    atoms.read_as(repeated_agent="refused")
    assert atoms.http.post("/agent", json=body).status_code == 400


def test_a_patch_takes_only_what_is_in_no_revision(atoms, agent):
    assert atoms.http.patch(f"/agent/{agent}", json={"name": "Desk", "firstMessage": "Hello."}).status_code == 400
    assert atoms.http.patch(f"/agent/{agent}", json={"visibleToEveryone": True}).json()["data"] == agent
    shown = atoms.get(f"/agent/{agent}")
    assert (shown["name"], shown["visibleToEveryone"], len(atoms.console.revisions(agent))) == ("Support", True, 1)


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"firstMessage": "x" * 501}, "firstMessage"),
        ({"firstMessage": None}, "firstMessage"),
        ({"timezone": "UTC"}, "timezone"),
        ({"synthesizer": {"speed": "1"}}, "synthesizer.speed"),
        ({"language": {"default": "hi"}}, "language.default"),
        ({"language": {"supported": ["en", "ta"]}}, "language.supported"),
        ({"preCallAPI": {"timeout": 5000}}, "preCallAPI.timeout"),
        ({"backgroundSound": "rain"}, "backgroundSound"),
        ({"slmModel": "electron", "llm": {}}, "llm"),
        ({"globalKnowledgeBaseId": "none"}, "Knowledge base not found"),
        ({"singlePromptConfig": {"tools": [{"knowledgeBaseId": "none"}]}}, "Knowledge base not found"),
    ],
)
def test_a_bad_setting_is_refused_by_name(atoms, agent, write, body, named):
    assert write(**body).json()["errors"][0].startswith(named + ":")
    assert atoms.console.draft(agent) is None


@pytest.mark.parametrize(("reading", "status"), [("dropped", 200), ("refused", 400)])
def test_an_unknown_field(atoms, write, reading, status):
    atoms.read_as(unknown_field=reading)
    assert write(firstMesage="Hello.").status_code == 400
    assert write(firstMesage="Hello.", slmModel="gpt-4o").status_code == status


@pytest.mark.parametrize(
    ("reading", "paths"),
    [
        ("likely", {"llm": ["slmModel"], "call_handling": ["firstMessage"]}),
        ("other", {"llm": ["firstMessage", "modelName"]}),
    ],
)
def test_settings_show_by_section(atoms, agent, write, reading, paths):
    atoms.read_as(sections=reading)
    write(firstMessage="Hello.", slmModel="gpt-4o")
    assert {
        each["section"]: [change["path"] for change in each["changes"]] for each in atoms.draft_diff(agent)
    } == paths
    assert atoms.get(atoms.branch_path(agent) + "/draft")["editHistory"][0]["changedSections"] == list(paths)


@pytest.mark.parametrize(
    ("reading", "in_agent", "in_revision"), [("flat", True, True), ("sections", False, True), ("nowhere", False, False)]
)
def test_where_an_undocumented_setting_shows(atoms, agent, write, reading, in_agent, in_revision):
    atoms.read_as(undocumented_settings=reading)
    write(synthesizer={"voiceConfig": {"voiceId": "daniel"}})
    assert bool(atoms.draft_diff(agent)) is in_revision
    head = atoms.publish(agent).json()["data"]["revision"]["_id"]
    assert ("daniel" in str(atoms.get(f"/agent/{agent}"))) is in_agent
    assert ("daniel" in str(atoms.get(f"{atoms.branch_path(agent)}/revisions/{head}"))) is in_revision
    assert atoms.console.settings(agent)["synthesizer"]["voiceConfig"]["voiceId"] == "daniel"


def test_the_flat_config_says_where_it_comes_from(atoms, agent, write):
    def read(**query):
        shown = atoms.get(f"/agent/{agent}", **query)
        return shown["_configSource"], shown.get("_configRevision"), shown["_resolvedConfig"]["defaultLanguage"]

    first = atoms.live_branch(agent)["headRevisionId"]
    atoms.console.publish_settings(agent, {"language": {"default": "es", "supported": ["es"]}})
    draft = write(language={"default": "hi", "supported": ["hi"]}).json()["data"]["draftId"]
    assert read() == ("active", None, "es")
    assert read(versionId=first) == ("version", None, "en")
    assert read(draftId=draft) == ("draft", 1, "hi")
    assert atoms.http.get(f"/agent/{agent}?versionId=none").status_code == 404
    atoms.read_as(unknown_config_id="active")
    assert read(versionId="none") == read(draftId="none") == read()


@pytest.mark.parametrize(("reading", "shown"), [("follow", "gpt-4o"), ("stale", "electron")])
def test_top_level_settings_may_be_stale(atoms, agent, reading, shown):
    atoms.read_as(top_level_settings=reading)
    atoms.console.publish_settings(agent, {"slmModel": "gpt-4o"})
    assert atoms.get(f"/agent/{agent}")["slmModel"] == shown


@pytest.mark.parametrize(("reading", "speed"), [("replaced", 1.2), ("merged", 1)])
def test_a_nested_object_is_replaced_or_merged(atoms, agent, write, reading, speed):
    atoms.read_as(nested_object=reading)
    atoms.console.publish_settings(agent, {"synthesizer": {"speed": 1}})
    write(synthesizer={"similarity": 1})
    atoms.publish(agent)
    assert atoms.console.settings(agent)["synthesizer"]["speed"] == speed


@pytest.mark.parametrize("reading", ["omitted", "empty", "null"])
def test_one_way_removes_a_variable(atoms, agent, write, reading):
    atoms.read_as(clear_variable=reading)
    for way, sent in {"omitted": {}, "empty": {"a": ""}, "null": {"a": None}}.items():
        write(defaultVariables={"a": "1"})
        write(defaultVariables=sent)
        assert (atoms.console.draft(agent).settings["defaultVariables"] == {}) is (way == reading)


@pytest.mark.parametrize(("reading", "clears", "refused"), [("empty", "", None), ("null", None, "")])
def test_one_way_clears_the_knowledge_base(atoms, agent, write, reading, clears, refused):
    atoms.read_as(clear_document=reading)
    assert write(globalKnowledgeBaseId=atoms.console.add_document("FAQ")).status_code == 200
    assert write(globalKnowledgeBaseId=refused).status_code == 400
    write(globalKnowledgeBaseId=clears)
    assert not atoms.console.draft(agent).settings.get("globalKnowledgeBaseId")


def test_a_setting_that_a_teammate_changed_meanwhile_conflicts(atoms, agent, write):
    write(slmModel="gpt-4o")
    atoms.console.edit_draft(agent, settings={"firstMessage": "Theirs."})
    assert write(firstMessage="Ours.", expectedRevision=1).status_code == 409
    assert write(slmModel="gpt-4.1", expectedRevision=1).status_code == 200


@pytest.mark.parametrize("workflow_type", ["single_prompt", "multi_agents"])
def test_a_written_built_in_tool_gets_its_defaults(atoms, workflow_type):
    old = {"type": "end_call", "name": "end_call"}
    agent = atoms.console.add_agent("Desk", workflow_type=workflow_type, inline_tools=[old])
    atoms.write_draft(agent, tools=[old, {"type": "transfer_call", "name": "pass_on"}])
    kept, new = atoms.console.draft(agent).inline_tools
    assert (kept, new["enabled"], new["detectionTimeout"]) == (old, True, 30)


def test_seeded_settings_and_made_up_knowledge_bases_are_stored(atoms):
    first = AtomsPlatform()
    first.import_agent({"name": "Desk", "settings": {"slmModel": "gpt-4o"}})
    for kind in ("document", "document", "mcpServer"):
        first.provide_named(kind, [kind])
    atoms.platform.load(first.dump())
    assert [each["name"] for each in atoms.get("/knowledgebase")] == ["document"]
    assert atoms.console.settings(atoms.console.agent_id("Desk"))["slmModel"] == "gpt-4o"
    for settings, message in [({"model": "a"}, "no field 'model'"), ({"timezone": "UTC"}, "timezone: must be")]:
        with pytest.raises(SeedError, match=message):
            first.import_agent({"name": "Other", "settings": settings})


def test_the_first_message_of_an_older_file_is_a_setting(atoms, agent):
    stored = atoms.platform.dump()
    config = stored["agents"][0]["branches"][0]["revisions"][0]["config"]
    config["firstMessage"] = "Hello."
    atoms.platform.load(stored)
    assert atoms.console.settings(agent)["firstMessage"] == "Hello."
    assert atoms.platform.dump() == stored
