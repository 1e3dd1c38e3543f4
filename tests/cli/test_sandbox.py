import json
import shutil
import signal
from pathlib import Path

import pytest

from controller.cli.main import run
from controller.sandbox.atoms.platform import AtomsPlatform
from controller.sandbox.storage import StoredSandbox
from tests.support.world import agent, client_tool, finish

REPOSITORY = Path(__file__).parents[2]


def test_the_repositorys_own_project_applies_and_is_then_in_sync(project):
    shutil.copytree(REPOSITORY / "tools.d", project.root / "tools.d", dirs_exist_ok=True)
    shutil.copy(REPOSITORY / "toolsync.yaml", project.root)
    assert project.run("validate", "--strict").status == 0
    planned = project.plan()
    assert not (project.root / ".toolsync").exists()
    first = project.apply()
    assert (first.status, first.json["digest"], first.warning_codes) == (0, planned.json["digest"], [])
    assert "is in sync: 5 tools, 2 agents, 1 secret." in project.run("apply", "--yes").out


def test_the_embedded_sandbox_provides_what_manifests_pin(project):
    project.configure(sandbox=True)
    project.declare(client_tool("a", id="tool_pinned"), agent("One", "a", id="64b000000000000000000001"))
    assert project.apply().actions == [("update", "One", "done")]
    assert project.apply().actions == []


def test_damaged_sandbox_data_is_named_and_kept(project):
    project.configure(sandbox=True)
    data = project.write(".toolsync/sandbox/production.json", "{")
    result = project.apply()
    assert (result.status, data.read_text()) == (1, "{")
    assert "damaged" in result.err


def test_the_sandbox_command_serves_until_it_is_stopped(project, monkeypatch):
    server = project.spawn("sandbox", "--port", 0, "--agent", "Support", "--reading", "patch=merge")
    try:
        for assignment in server.stdout.readline().split()[1:]:
            monkeypatch.setenv(*assignment.split("="))
        project.configure()
        project.declare(client_tool("a"), agent("Support", "a"))
        assert project.apply().actions == [("create", "a", "done"), ("update", "Support", "done")]
    finally:
        server.send_signal(signal.SIGTERM)
        stopped = finish(server)
    assert stopped.status == 0


def test_a_killed_sandbox_keeps_its_state_and_is_seeded_once(project, monkeypatch):
    tools = [{"type": "end_call", "name": "end_call"}]
    export = {"agent": {"name": "Desk", "slmModel": "x"}, "workflow": {"prompt": "Greet.", "tools": tools}}
    seed, state = project.write("desk.json", json.dumps(export)), project.root / "state.json"
    project.configure(organizationId="acme")
    project.declare(client_tool("a"), agent("Desk", "a"))
    counts = []
    for first_only in (["--organization", "acme"], []):
        server = project.spawn("sandbox", "--port", 0, "--agent", seed, "--agent", "B", "--state", state, *first_only)
        try:
            for assignment in server.stdout.readline().split()[1:]:
                monkeypatch.setenv(*assignment.split("="))
            counts.append(len(project.apply().actions))
            assert (
                not first_only
                or "another sandbox" in finish(project.spawn("sandbox", "--port", 0, "--state", state)).err
            )
        finally:
            server.kill()
            finish(server)
    assert counts == [2, 0]
    console = StoredSandbox(state, AtomsPlatform()).platform.console
    assert console.agent_names() == ["Desk", "B"]
    assert console.live(console.agent_id("Desk")).prompt == "Greet."
    assert console.live(console.agent_id("Desk")).inline_tools == tools


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "cannot read"),
        ("", "expected an agent"),
        ("name: [", "seed.yaml:"),
        ("prompt: Hello", "needs a name"),
        ("name: A\nname: B", "seed.yaml:2"),
        ("{name: A, promt: x}", "no field 'promt'"),
        ("{name: A, tools: [x]}", "tools.0: must be an object"),
        ("{name: A, playbooks: {playbooks: [{prompt: x}]}}", "needs an id"),
    ],
)
def test_a_bad_agent_file_is_named_and_nothing_is_saved(project, capsys, text, cause):
    seed = project.root / "seed.yaml" if text is None else project.write("seed.yaml", text)
    assert run(["sandbox", "--port=0", "--agent=A", f"--agent={seed}", f"--state={project.root / 's.json'}"]) == 1
    assert cause in capsys.readouterr().err
    assert not (project.root / "s.json").exists()


@pytest.mark.parametrize(
    "fields", [{"prompt": "Greet."}, {"playbooks": {"fraud": {"prompt": "Greet."}, "limits": {"prompt": "Ask."}}}]
)
def test_the_embedded_sandbox_holds_prompts_between_runs(project, fields):
    project.configure(sandbox=True)
    project.declare(agent("Cards", **fields))
    assert project.apply().actions == [("update", "Cards", "done")]
    assert project.apply().actions == []
    assert "Greet." in (project.root / ".toolsync/sandbox/production.json").read_text()


@pytest.mark.parametrize(
    ("target", "block"),
    [
        ("atoms", {"globalKnowledgeBaseId": {"document": "Facts"}}),
        ("elevenlabs", {"conversation_config": {"agent": {"prompt": {"mcp_server_ids": [{"mcpServer": "crm"}]}}}}),
    ],
)
def test_the_embedded_sandbox_lets_agents_be_created_and_has_what_they_link_to(project, clock, target, block):
    project.configure(target=target, sandbox=True, createAgents=True)
    project.declare({"kind": "Agent", "name": "Support", target: block})
    assert project.apply().actions == [("create", "Support", "done")]
    assert project.plan().actions == []
