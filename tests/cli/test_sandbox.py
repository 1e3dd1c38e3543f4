import shutil
import signal
from pathlib import Path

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
