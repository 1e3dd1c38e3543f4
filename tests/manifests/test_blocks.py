"""An agent's block as people write it: slips in links and keys, and layers that meet in one value."""

import pytest

from controller.model.values import dig

AGENT = "kind: Agent\nname: A\n"


def in_prompt(settings):
    return f"elevenlabs: {{conversation_config: {{agent: {{prompt: {{{settings}}}}}}}}}\n"


@pytest.fixture(autouse=True)
def _on_elevenlabs(project):
    project.configure(target="elevenlabs")


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        *(
            (in_prompt(f"mcp_server_ids: [{link}]"), "write it as {mcpServer: NAME}")
            for link in ("{mcpserver: crm}", "{agent: A}", "{mcpServer: }", "{mcpServer: [a]}", "{mcpServer: a, b: c}")
        ),
        (in_prompt("knowledge_base: [{document: FAQ}]"), "'id: {document: NAME}'"),
        (in_prompt("custom_llm: {api_key: {secret_id: {secret: K}}}"), "in place of the mapping"),
        ("elevenlabs: {conversation_config.tts.speed: 1}", "nest its parts"),
        ("elevenlabs: {conversation_config: {tts.speed: 1}}", "nest its parts"),
        ("elevenlabs: {tags: [a, null]}", "an item of this list is empty or null"),
        ("elevenlabs: {tags: a}", "'tags' must be a list"),
        ("elevenlabs: {conversation_config: {tts: [a]}}", "'conversation_config.tts' must be a mapping"),
        ("elevenlab: {tags: [a]}", "did you mean 'elevenlabs'?"),
        ("Atoms: {firstMessage: Hi}", "did you mean 'atoms'?"),
        ("conversation_config: {tts: {speed: 1}}", "move it under 'atoms' or 'elevenlabs'"),
        ("playbook: {a: [b]}", "did you mean 'playbooks'?"),
        ("promptFile: []", "fill it in"),
    ],
)
def test_a_slip_is_one_error_that_says_what_to_write(errors, text, remedy):
    (error,) = errors(AGENT + text)
    assert error.startswith("a.yaml:3: ")
    assert remedy in error


def test_an_empty_item_of_a_tests_list_is_an_error_on_its_line(errors):
    (error,) = errors("kind: Test\nname: t\nelevenlabs:\n  success_conditions:\n    - Fine.\n    -\n")
    assert error.startswith("a.yaml:6: an item of this list is empty")


def test_the_keys_of_a_collection_are_the_users(load):
    entries = "{a.b: {type: string}, agent_id: {type: string}, tool: {type: string}}"
    (agent,) = load(f"{AGENT}elevenlabs: {{platform_settings: {{data_collection: {entries}}}}}").agents
    assert [*agent.settings["platform_settings"]["data_collection"]] == ["a.b", "agent_id", "tool"]


def test_a_later_layer_replaces_a_value_whose_keys_are_alternatives(load):
    inherited = "custom_llm: {url: a, api_key: {env_var_label: K}, request_headers: {X-A: {variable_name: b}}}"
    own = "custom_llm: {api_key: {secret: K}, request_headers: {X-A: {secret: K}}}"
    (agent,) = load(f"kind: Template\nname: t\n{in_prompt(inherited)}---\n{AGENT}extends: t\n{in_prompt(own)}").agents
    assert dig(agent.settings, "conversation_config", "agent", "prompt", "custom_llm") == {
        "url": "a",
        "api_key": {"secret": "K"},
        "request_headers": {"X-A": {"secret": "K"}},
    }


def test_the_embedded_sandbox_provides_the_multi_agent_that_no_apply_can_create(project):
    project.configure(sandbox=True, createAgents=True)
    project.write("tools.d/a.yaml", AGENT + "playbooks: {loans: {prompt: Quote a loan.}}")
    assert project.apply().actions == [("update", "A", "done")]


def test_a_setting_that_a_comment_cuts_short_is_blocked(elevenlabs):
    elevenlabs.console.add_agent("A")
    block = "elevenlabs:\n  conversation_config:\n    agent:\n      first_message: Say your order # please\n"
    elevenlabs.write("tools.d/a.yaml", AGENT + block)
    assert elevenlabs.apply().action("A")["blockedBy"] == ["cut-by-comment"]
