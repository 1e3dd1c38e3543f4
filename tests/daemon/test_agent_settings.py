"""The daemon and the Python API with agents' settings, and with agents that they create."""

import shlex

import pytest

from controller import Project
from controller.daemon.cards import card_of
from controller.daemon.page import cards_of

GREETING = "elevenlabs.conversation_config.agent.first_message"


@pytest.fixture
def world(elevenlabs):
    elevenlabs.configure(createAgents=True)
    return elevenlabs


def block(greeting):
    return {"conversation_config": {"agent": {"first_message": greeting}}}


def declare(world, greeting, **more):
    world.declare({"kind": "Agent", "name": "Support", "prompt": "Be kind.", "elevenlabs": block(greeting) | more})
    world.commit()


def greeting(world):
    return world.console.settings(world.console.agent_id("Support"))["conversation_config"]["agent"]["first_message"]


def edit(world, text):
    world.console.edit_agent(world.console.agent_id("Support"), block(text))


def card(daemon):
    (action,) = daemon.record.plan.actions
    return card_of(action, 4000, uncommitted=False)


def test_passes_create_deploy_revert_and_hold(world, start, slack):
    declare(world, "Hi.")
    daemon = start(git=True, notify=slack.url)
    assert (daemon.tick(), greeting(world), daemon.tick()) == ("applied", "Hi.", "in_sync")
    declare(world, "Hello.", tags=["shop"])
    assert (daemon.tick(), greeting(world)) == ("applied", "Hello.")
    assert f"updated agent Support: elevenlabs.tags (shared by all branches), {GREETING}" in slack.messages[-1]
    assert card(daemon).fields[1].remarks == ("shared by all branches",)
    edit(world, "Typed.")
    assert (daemon.tick(), greeting(world)) == ("applied", "Hello.")
    assert f"(edited in the console): {GREETING}" in slack.messages[-1]
    world.configure(onDrift="hold")
    declare(world, "Hello.")
    edit(world, "Typed again.")
    assert (daemon.tick(), greeting(world)) == ("blocked", "Typed again.")
    assert [warning.code for warning in daemon.record.plan.warnings] == ["setting-no-longer-declared"]


def test_the_commands_on_a_card_create_discard_and_keep(world, start):
    def run(step, *flags):
        assert daemon.tick() == "drifted"
        assert (result := world.run(*shlex.split(cards_of(daemon.record)[0].steps[step][1])[1:], *flags)).status == 0, (
            result.text
        )
        assert daemon.tick() == "in_sync"

    declare(world, "Hi.")
    daemon = start(writes=False)
    run(0, "--yes")
    edit(world, "Typed.")
    run(1, "--yes")
    assert greeting(world) == "Hi."
    edit(world, "Kept.")
    run(0)
    assert greeting(world) == "Kept."


def test_the_python_api_creates_an_agent_and_changes_a_setting(world):
    for text, verb in (("Hi.", "create"), ("Hello.", "update")):
        declare(world, text)
        project = Project.load(world.root)
        (action,) = project.apply(project.plan()).actions
        assert (action.action, action.status, greeting(world)) == (verb, "done", text)
        assert {change.path: change.after for change in action.changes}[GREETING] == text
