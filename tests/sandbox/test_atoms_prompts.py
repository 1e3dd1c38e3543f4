import json

import pytest

from controller.sandbox.atoms.platform import AtomsPlatform
from controller.sandbox.atoms.readings import Readings
from controller.sandbox.atoms.state import KEY_USER
from controller.sandbox.protocol import Request


def send(platform, agent_id, method, path, body):
    branch = f"/agent/{agent_id}/branches/{platform.agents[agent_id].live_branch_id}"
    return platform.handle(Request(method, branch + path, {}, {"authorization": "Bearer k"}, json.dumps(body).encode()))


@pytest.mark.parametrize(
    ("playbooks", "status"),
    [
        ({"playbooks": [{"prompt": "x" * 30_000}]}, 200),
        ({"playbooks": [{"prompt": "x" * 30_001}]}, 400),
        ({"playbooks": [{"prompt": " "}]}, 400),
        ({"playbooks": [{"prompt": "x"}] * 129}, 400),
        ({"playbooks": [{"prompt": "x", "authLevel": "weak"}], "auth": {"weakTools": []}}, 400),
        ({"playbooks": [{"prompt": "x", "authLevel": "weak"}], "auth": {"weakTools": [{"name": "pin"}]}}, 200),
    ],
)
def test_playbooks_are_checked_only_at_publish(playbooks, status):
    platform = AtomsPlatform()
    agent_id = platform.console.add_agent("Cards", workflow_type="multi_agents")
    assert send(platform, agent_id, "PUT", "/draft", {"playbooks": playbooks}).status == 200
    assert send(platform, agent_id, "POST", "/draft/publish", {}).status == status


def test_the_global_prompt_is_not_the_prompt():
    platform = AtomsPlatform()
    agent_id = platform.console.add_agent("Desk", prompt="Greet.")
    send(platform, agent_id, "PUT", "/draft", {"globalPrompt": "Other."})
    assert platform.console.draft(agent_id).prompt == "Greet."
    assert send(platform, agent_id, "PUT", "/draft", {"globalPrompt": "x" * 4001}).status == 400


@pytest.mark.parametrize(("reading", "saved"), [("as_typed", "a[0] \nb"), ("escapes", "a\\[0]&#x20;\nb\n")])
def test_the_keys_own_user_publishes_a_playbooks_prompt(reading, saved):
    console = AtomsPlatform(Readings(console_save=reading)).console
    playbooks = {"playbooks": [{"id": "fraud", "prompt": "x"}, {"id": "limits", "prompt": "[y]"}]}
    agent_id = console.add_agent("Cards", workflow_type="multi_agents", playbooks=playbooks)
    console.publish_prompt(agent_id, "a[0] \nb", playbook="fraud", editor=None)
    assert [each["prompt"] for each in console.live(agent_id).each_playbook()] == [saved, "[y]"]
    assert console.revisions(agent_id)[-1].author == KEY_USER
