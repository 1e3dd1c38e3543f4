import json
from pathlib import Path

import pytest

from controller.sandbox.atoms.platform import AtomsPlatform
from controller.sandbox.protocol import Request
from controller.sandbox.storage import SandboxDataError
from tests.support.stored import open_sandbox

# Written by the first release. It must keep opening: add a file for a new format, and leave this one alone.
FORMAT_1 = Path(__file__).with_name("atoms-format-1.json")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state.json"


def test_state_survives_but_secret_values_do_not(atoms, tmp_path):
    path = tmp_path / "new" / "state.json"
    with open_sandbox(path, atoms.platform):
        tool_id = atoms.new_tool()
        atoms.console.add_secret("TOKEN", "hunter2")
        agent = atoms.console.add_agent("Support")
        atoms.platform.scan_seconds = 5
        atoms.write_draft(agent, toolRefs=[tool_id])
        atoms.publish(agent)
    assert "hunter2" not in path.read_text()
    assert path.stat().st_mode & 0o777 == 0o600
    assert list(path.parent.iterdir()) == [path]

    later = AtomsPlatform(clock=lambda: atoms.now)
    with open_sandbox(path, later):
        assert later.agents == atoms.platform.agents
        assert later.console.tools() == atoms.console.tools()
        assert later.console.add_tool(atoms.definition()) != tool_id
        atoms.now += 5
        assert later.console.live(agent).tool_refs == [tool_id]


def test_format_1_opens_and_reading_writes_nothing(path):
    path.write_bytes(FORMAT_1.read_bytes())
    platform = AtomsPlatform()
    with open_sandbox(path, platform) as sandbox:
        console = platform.console
        tool_id, agent = console.tool("lookup")["toolId"], console.agent_id("Support")
        assert (console.live(agent).tool_refs, console.draft(agent).prompt) == ([tool_id], "Unfinished")
        assert console.secrets() == {"TOKEN": ""}
        delete = Request("DELETE", f"/tool/{tool_id}", headers={"authorization": "Bearer key"})
        assert sandbox.handle(delete).status == 400
    assert path.read_bytes() == FORMAT_1.read_bytes()


def test_an_untouched_sandbox_leaves_no_file(path):
    with open_sandbox(path, AtomsPlatform()):
        pass
    assert not path.exists()


def test_state_is_saved_on_demand(atoms, path):
    with open_sandbox(path, atoms.platform) as sandbox:
        atoms.new_tool(name="first")
        sandbox.save()
        assert "first" in path.read_text()
        atoms.new_tool(name="second")
    assert "second" in path.read_text()


def test_format_1_is_written_as_it_was_read():
    state = json.loads(FORMAT_1.read_text())["state"]
    platform = AtomsPlatform()
    platform.load(state)
    assert platform.dump() == state


def test_half_a_character_survives(atoms, path):
    with open_sandbox(path, atoms.platform):
        agent = atoms.console.add_agent("Support", prompt="\ud83d")
    with open_sandbox(path, AtomsPlatform()) as later:
        assert later.platform.console.live(agent).prompt == "\ud83d"


def with_state(**state):
    document = json.loads(FORMAT_1.read_text())
    return json.dumps(document | {"state": document["state"] | state})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "damaged"),
        ("[]", "damaged"),
        ('{"version": 1}', "damaged"),
        pytest.param(with_state(tools=[{"toolId": "a"}]), "damaged", id="tool"),
        pytest.param(with_state(agents=[1]), "damaged", id="agent"),
        ('{"version": 2}', "newer toolsync"),
        ('{"version": 1, "platform": "kore"}', "is for kore"),
    ],
)
def test_a_file_that_cannot_be_used_is_left_alone(path, text, message):
    path.write_text(text)
    with pytest.raises(SandboxDataError, match=message), open_sandbox(path, AtomsPlatform()):
        pass
    assert path.read_text() == text
