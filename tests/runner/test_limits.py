import os
import select
import signal

import pytest

from tests.support.world import finish


@pytest.mark.parametrize(
    ("language", "code", "fields", "named"),
    [
        ("python", "while True: pass", {"timeout": 50}, "timed out"),
        ("javascript", "for (;;);", {"timeout": 50}, "timed out"),
        ("python", "while True: print('x' * 999)", {}, "too much output"),
        ("javascript", "for (;;) console.log('x'.repeat(999));", {}, "too much output"),
        ("python", "return 'x' * 5_000_000", {}, "too much output"),
        ("python", "held = b'x' * 64_000_000\nreturn 1", {"memoryMb": 16}, "out of memory"),
        ("javascript", "const a = []; for (;;) a.push({a});", {"memoryMb": 16}, "out of memory"),
        ("javascript", "globalThis.a = Buffer.alloc(64e6, 1);", {"memoryMb": 16}, "out of memory"),
    ],
)
def test_a_runaway_is_stopped_and_named(once, code_tool, language, code, fields, named):
    assert once(code_tool(language, code, **fields))["error"].startswith(named)


@pytest.fixture
def lifeline(tmp_path):
    """A named pipe that the tool and its child hold open. It ends when both have."""
    os.mkfifo(path := tmp_path / "lifeline")
    reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)

    def read():
        assert select.select([reader], [], [], 60)[0]
        return os.read(reader, 10)

    def code(*, own_session):
        child = f"subprocess.Popen(['sleep', '100'], stdout=pipe, start_new_session={own_session})"
        return f"import subprocess, time\npipe = open({str(path)!r}, 'wb', 0)\n{child}\npipe.write(b'up')\n"

    yield code, read
    os.close(reader)


def test_children_end_with_the_run(once, code_tool, lifeline):
    code, read = lifeline
    assert once(code_tool("python", code(own_session=True) + "return 1"))["output"] == 1
    assert (read(), read()) == (b"up", b"")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_children_end_with_toolsync(project, code_tool, lifeline, tmp_path, number):
    code, read = lifeline
    project.declare(code_tool("python", code(own_session=False) + "time.sleep(100)", timeout=180_000))
    process = project.spawn("test", "tool", env={"TMPDIR": str(tmp_path)})
    assert read() == b"up"
    process.send_signal(number)
    assert finish(process).status != 0
    assert read() == b""


def test_the_cut_of_a_flood_leaves_no_start_of_a_credential(project, code_tool):
    case = {"name": "flood", "env": {"TOKEN": "MARKED-credential"}}
    project.declare(code_tool("python", "while True: print('x' * 990 + env.TOKEN)", tests=[case]))
    result = project.run("test", "--format", "json")
    assert ("too much output" in result.out, "MARKED" in result.text) == (True, False)
