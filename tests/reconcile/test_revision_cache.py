import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from controller.http.pacing import Clock
from controller.model.observed import Head
from controller.reconcile.account import connect
from controller.reconcile.revisions import RevisionCache
from controller.reconcile.source import DirectorySource, Selection
from controller.reconcile.workspace import Workspace
from tests.support.world import KEY, agent, api_tool, secret

PASSWORD = "plain-looking-password"


@pytest.fixture
def edited(world):
    """An edit of a tool that three agents use, planned once. Gives that plan."""
    tool_id = world.console.add_tool(api_tool("lookup"))
    world.console.add_secret("KEY_V1")
    world.console.add_secret("KEY")
    inline = [
        api_tool("lookup", headers={"X-Other": PASSWORD}, auth={"type": "bearer", "token": PASSWORD}),
        api_tool("old", auth={"type": "bearer", "token": "KEY_V1"}),
    ]
    world.console.add_agent("Theirs", prompt=f"Call lookup with {PASSWORD}.", tool_refs=[tool_id], inline_tools=inline)
    world.console.add_agent("Ours", prompt="Call lookup.", tool_refs=[tool_id])
    world.console.add_agent("Plain", prompt="Call lookup.", tool_refs=[tool_id])
    declare(world)
    first = world.plan().json
    world.requests()
    return first


def declare(world, *more, prompt="Call lookup."):
    world.declare(api_tool("lookup", timeout=2000), secret("KEY"), agent("Ours", "lookup", prompt=prompt), *more)


def cache(world):
    (file,) = (world.root / ".toolsync/revisions").iterdir()
    return file


def revisions_read(world):
    return sum("/revisions/" in request for request in world.requests())


def test_a_second_plan_is_the_same_and_reads_no_revision(world, edited):
    assert "inline-tool-hides-library-tool" in str(edited["warnings"])
    assert world.plan().json == edited
    assert revisions_read(world) == 0


@pytest.mark.parametrize(
    "spoil",
    [lambda data: b"", lambda data: data[:-9], lambda data: b"\xff" * 99, lambda data: data.replace(b"lookup", b"x")],
)
def test_a_spoilt_cache_changes_nothing_and_is_mended(world, edited, spoil):
    cache(world).write_bytes(spoil(cache(world).read_bytes()))
    assert (world.plan().json, revisions_read(world)) == (edited, 3)
    assert (world.plan().json, revisions_read(world)) == (edited, 0)


def test_a_state_folder_that_cannot_be_written_is_no_error(world, edited, monkeypatch):
    monkeypatch.setenv("TOOLSYNC_STATE_DIR", str(world.write("a-file", "") / "state"))
    assert world.plan().json == edited


def test_the_cache_is_private_and_holds_no_credential(world, edited):
    assert stat.S_IMODE(cache(world).stat().st_mode) == 0o600
    assert (world.root / ".toolsync/.gitignore").read_text() == "*\n"
    assert [each for each in (PASSWORD, KEY, "Call lookup") if each in cache(world).read_text()] == []


def test_few_files_are_kept(world, edited):
    for number in range(9):
        world.write(f".toolsync/revisions/{number}", "")
    next(each for each in (world.root / ".toolsync/revisions").iterdir() if each.stat().st_size).unlink()
    assert (world.plan().json, revisions_read(world)) == (edited, 3)
    assert len(list((world.root / ".toolsync/revisions").iterdir())) == 8


def test_another_key_or_address_has_another_seal(world):
    declare(world)
    environment = DirectorySource(world.root, Selection(None, {})).read().environment
    places = [(KEY, "http://127.0.0.1:1"), (KEY + "2", "http://127.0.0.1:1"), (KEY, "http://127.0.0.1:2")]
    variables = [{"SMALLEST_API_KEY": key, "SMALLEST_BASE_URL": address} for key, address in places]
    assert len({connect(environment, each, Clock()).seal for each in variables}) == 3


def test_runs_at_once_leave_one_whole_file(tmp_path):
    def run(revision):
        cache = RevisionCache(Workspace(tmp_path), b"seal", ())
        cache.head(revision, lambda: Head(revision, {}), True, needs_prompts=False)
        cache.save()

    revisions = list("abcdef")
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(run, revisions))
    cache = RevisionCache(Workspace(tmp_path), b"seal", ())
    assert sum(cache.head(each, lambda: Head("", {}), True, needs_prompts=False).is_outline for each in revisions) == 1


def test_a_new_revision_is_read(world, edited):
    plain = world.console.agent_id("Plain")
    world.console.edit_draft(plain, tool_refs=[])
    world.console.publish(plain)
    world.clock.skip(60)
    assert world.plan().action("lookup")["agents"] == ["Ours", "Theirs"]


@pytest.mark.parametrize(
    ("more", "prompt"),
    [([agent("Plain")], "Call lookup."), ([], "Say hello."), ([agent("Theirs", "lookup", replaceInline=True)], "Hi.")],
)
def test_an_agent_that_changes_is_planned_as_without_the_cache(world, edited, more, prompt):
    declare(world, *more, prompt=prompt)
    cached = world.plan().json
    cache(world).unlink()
    assert cached == world.plan().json


@pytest.mark.parametrize("work", ["delete", "rename", "apply"])
def test_a_delete_a_rename_and_a_write_read_afresh(world, edited, work):
    if work == "delete":
        world.configure(prune=True)
        world.console.add_tool(api_tool("stray"))
    if work == "rename":
        world.declare(api_tool("find", renamedFrom=["lookup"]))
    world.apply() if work == "apply" else world.plan()
    assert revisions_read(world) == 3
