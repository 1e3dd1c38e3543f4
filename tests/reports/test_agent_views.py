"""How agents and their settings read in a plan, in `show`, `log` and `diff`, and when one is no longer declared."""

import pytest
import yaml

from tests.support.world import api_tool

forms = pytest.mark.parametrize("form", ["text", "markdown"])
TOKEN = "hunter2-x9Qw"
DROPPED = "setting-no-longer-declared"
VOICE = "elevenlabs.conversation_config.tts.voice_id"


def whole(name="Support", *, voice=None, greeting=None, block=(), **fields):
    settings = {"tts": voice and {"voice_id": voice}, "agent": greeting and {"first_message": greeting}}
    conversation = {"conversation_config": {key: value for key, value in settings.items() if value}}
    block = {**(conversation if voice or greeting else {}), **dict(block)}
    return {"kind": "Agent", "name": name, "toolRefs": [], **fields, **({"elevenlabs": block} if block else {})}


def transfer(token):
    headers = [{"type": "static", "key": "X-Api-Key", "value": token}]
    number = {"type": "phone", "phone_number": "+15550100"}
    node = {"type": "phone_number", "transfer_destination": number, "custom_sip_headers": headers}
    edge = {"source": "start_node", "target": "hand_over", "forward_condition": {"type": "unconditional"}}
    return {"workflow": {"nodes": {"start_node": {"type": "start"}, "hand_over": node}, "edges": {"go": edge}}}


def deploy(world, *manifests):
    world.configure(createAgents=True, failOn=True)
    world.declare(*manifests)
    assert (result := world.apply()).status == 0, result.text


def lines(world, form):
    return [" ".join(line.split()) for line in world.run("plan", "--format", form).out.split("\n")]


def changes(entry):
    return {change["path"]: (change["before"], change["after"]) for change in entry["changes"]}


@forms
def test_a_setting_is_a_line_a_text_is_a_diff_and_a_node_is_spelt_out(elevenlabs, form):
    greeting = "Welcome to the shop, where we sell all that you could want. " * 9 + "We open at {}."
    deploy(elevenlabs, whole(voice="anna", greeting=greeting.format("nine")))
    block = transfer(TOKEN) | {"tags": ["a\x1b[2J\n```"]}
    elevenlabs.declare(whole(voice="bert", greeting=greeting.format("ten"), block=block))
    shown = lines(elevenlabs, form)
    assert [line.lstrip("! ") for line in shown if VOICE in line] == [f"{VOICE}: anna → bert"]
    assert any(line.endswith("We open at {+ten+}.") and len(line) < 200 for line in shown)
    assert shown[shown.index("elevenlabs.workflow.nodes.hand_over:") + 1] == "+ type: phone_number"
    assert "+ target: hand_over" in shown
    assert any("elevenlabs.tags" in line and "shared by all branches" in line for line in shown)
    assert not any(TOKEN in line or "\x1b" in line for line in shown)


def test_a_credential_is_masked_by_the_label_beside_it_and_wherever_it_is_quoted(elevenlabs):
    tool = api_tool("find", headers={"Authorization": "Bearer t00l-s3cret"})
    for token in (TOKEN, TOKEN + "2"):
        elevenlabs.configure(createAgents=True)
        quoting = f"Say {token} or t00l-s3cret now."
        elevenlabs.declare(tool, whole(greeting=quoting, prompt=quoting, block=transfer(token)))
        elevenlabs.commit()
        views = [elevenlabs.run(command, "Support") for command in ("show", "log")]
        for result in (*views, elevenlabs.apply()):
            assert result.status == 0, result.text
            assert "Say (masked) or (masked) now." in result.out
            assert "hunter2" not in result.text


@forms
def test_new_agents_read_as_one_manifest(elevenlabs, form):
    elevenlabs.configure(createAgents=True)
    placeholders = {f"v.{number}": number for number in range(300)}
    block = {"conversation_config": {"agent": {"dynamic_variables": {"dynamic_variable_placeholders": placeholders}}}}
    elevenlabs.declare(*(whole(name, prompt=f"You are {name}.", block=block) for name in "ABC"))
    shown = lines(elevenlabs, form)
    assert shown.count("+ v.299: 299") == shown.count("+ dynamic_variables:") == shown.count("+ You are B.") == 1


@forms
@pytest.mark.parametrize(("tokens", "times"), [("aaa", 1), ("abc", 3)])
def test_the_same_lines_in_three_prompts_are_shown_once(elevenlabs, form, tokens, times):
    deploy(elevenlabs, *(whole(name, voice="anna", prompt=f"You are {name}.\nBe kind.") for name in "ABC"))
    prompts = [
        f"You are {name}.\nUse sk_live_4eC39HqLyjWDarjtT1zdp7d{each}" for name, each in zip("ABC", tokens, strict=True)
    ]
    elevenlabs.declare(*(whole(name, voice="bert", prompt=text) for name, text in zip("ABC", prompts, strict=True)))
    shown = "\n".join(lines(elevenlabs, form))
    assert (shown.count("3 agents alike"), shown.count(VOICE), shown.count("Be kind.")) == (1, 1, times)
    assert [len(action["changes"]) for action in elevenlabs.plan().json["actions"]] == [2, 2, 2]


def test_show_gives_an_agent_as_a_manifest_and_a_tool_of_its_name_first(elevenlabs):
    linked = {"workflow": {"nodes": {"ask": {"type": "tool", "tools": [{"tool_id": {"tool": "find"}}]}}}}
    manifest = whole("find", prompt="Be\nbrief.", block=linked, toolRefs=["find"])
    elevenlabs.declare(api_tool("find"), manifest)
    elevenlabs.commit()
    assert yaml.safe_load(elevenlabs.run("show", "find", "--kind", "agent").out) == manifest
    for command in ("show", "log"):
        result = elevenlabs.run(command, "find")
        assert ("brief" in result.out, "add --kind agent" in result.err) == (False, True)
        assert "brief" in elevenlabs.run(command, "find", "--kind", "Agent", "--format", "json").out
        assert "declares no robot 'find'" in elevenlabs.run(command, "find", "--kind", "robot").err


def test_show_gives_playbooks(project):
    manifest = {"kind": "Agent", "name": "Desk", "playbooks": {"a.b": {"toolRefs": [], "prompt": "Hi."}}}
    project.declare(manifest)
    assert project.run("show", "Desk", "--format", "json").json["definition"] == manifest


def test_log_follows_an_agent_through_a_rename(elevenlabs):
    for manifest in (
        whole(id="a1", voice="anna", greeting="Hi.", prompt="Be kind."),
        whole("Desk", id="a1", voice="bert", prompt="Be brief.", block={"tags": None}),
        api_tool("other"),
    ):
        elevenlabs.declare(manifest)
        elevenlabs.commit()
    commits = elevenlabs.run("log", "Desk", "--format", "json").json["commits"]
    assert [(each["kind"], each["action"]) for each in commits] == [
        ("agent", v) for v in ("delete", "update", "create")
    ]
    assert changes(commits[1]) == {
        "name": ("Support", "Desk"),
        "prompt": ("Be kind.", "Be brief."),
        VOICE: ("anna", "bert"),
        "elevenlabs.conversation_config.agent.first_message": ("Hi.", None),
        "elevenlabs.tags": (None, "(cleared)"),
    }
    assert f"{VOICE}: anna → bert" in elevenlabs.run("log", "Desk").out


def test_diff_compares_settings_on_one_platform(project):
    each = {name: {"target": "elevenlabs", "sandbox": True, "vars": {"v": name}} for name in "ab"}
    project.write("toolsync.yaml", yaml.safe_dump({"version": 1, "environments": each | {"c": {"sandbox": True}}}))
    project.declare(whole(voice="${v}", block=transfer(TOKEN + "${v}")))
    (found,) = project.run("diff", "a", "b", "--format", "json").json["differences"]
    assert list(changes(found)) == [VOICE, "elevenlabs.workflow.nodes.hand_over.custom_sip_headers"]
    assert "masked value changes" in (out := project.run("diff", "a", "b").out)
    assert TOKEN not in out
    assert "do not differ" in project.run("diff", "a", "c").out


def dropped(world, *arguments):
    return [each["message"] for each in world.plan(*arguments).json["warnings"] if each["code"] == DROPPED]


def test_a_setting_that_is_no_longer_declared_is_said_until_the_next_commit(elevenlabs):
    deploy(elevenlabs, whole(voice="anna", greeting="Hi."))
    elevenlabs.configure(failOn=[DROPPED])
    elevenlabs.commit()
    assert dropped(elevenlabs) == []
    elevenlabs.declare(whole(greeting="Hello."))
    (message,) = dropped(elevenlabs)
    assert f"agent 'Support' no longer declares {VOICE}, so" in message
    elevenlabs.commit()
    assert dropped(elevenlabs) == [message]
    digest = elevenlabs.plan().json["digest"]
    elevenlabs.commit()
    assert (dropped(elevenlabs), elevenlabs.plan().json["digest"]) == ([], digest)
    elevenlabs.declare(whole(voice="bert"))
    assert ((result := elevenlabs.apply()).status, DROPPED in result.warning_codes) == (0, True)


def test_it_is_said_of_a_whole_branch_a_template_and_a_key_of_an_entry(elevenlabs):
    def template(**node):
        block = {"workflow": {"nodes": {"ask": {"type": "override_agent", "label": "Ask", **node}}}}
        elevenlabs.declare({"kind": "Template", "name": "base", "elevenlabs": block}, path="tools.d/base.yaml")

    template(additional_prompt="Ask.")
    deploy(elevenlabs, whole(extends="base"))
    # The project is in a folder of the repository.
    elevenlabs.git("init", "..")
    elevenlabs.git("add", ".")
    elevenlabs.git("commit", "-m", "Begin")
    elevenlabs.git("switch", "-c", "topic")
    template()
    for subject in ("Drop", "Go on"):
        elevenlabs.git("commit", "--all", "--allow-empty", "-m", subject)
    (message,) = dropped(elevenlabs)
    assert "declares elevenlabs.workflow.nodes.ask.additional_prompt, so" in message
