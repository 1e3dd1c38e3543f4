"""In a project of many files, the platform lists its tools while the manifests load."""

import threading

import pytest

from controller.manifests.loading import load_one
from controller.model.errors import SetupError
from controller.reconcile.workspace import Workspace
from tests.conformance.accounts import where

NAMES = [f"tool_{number}" for number in range(51)]
lists_early = where(lambda kind: kind.declared().lists_without_effect)


@pytest.fixture
def many(account):
    """One tool, among more files than a small project has."""
    account.declare(account.tool("a"))
    for name in NAMES:
        account.declare({"kind": "Template", "name": name}, path=f"tools.d/templates/{name}.yaml")
    return account


def lock(account):
    return Workspace(account.root / ".toolsync").lock("production")


def is_locked(account):
    try:
        with lock(account):
            return False
    except SetupError:
        return True


@pytest.mark.parametrize("command", ["plan", "apply"])
@lists_early
def test_the_listing_begins_before_the_manifests_load_and_after_an_apply_has_its_lock(many, monkeypatch, command):
    asked, locked = threading.Event(), []
    many.after("read", lambda: (locked.append(is_locked(many)), asked.set()))

    def load_once_asked(*arguments, **options):
        assert asked.wait(30)
        return load_one(*arguments, **options)

    monkeypatch.setattr("controller.reconcile.source.load_one", load_once_asked)
    result = getattr(many, command)()
    assert result.actions == [("create", "a", "done" if command == "apply" else "pending")]
    assert (locked, is_locked(many)) == ([command == "apply"], False)


def test_it_costs_no_request(many):
    assert many.apply().status == 0
    many.requests()
    assert many.apply().actions == []
    large = many.requests()
    for name in NAMES:
        (many.root / f"tools.d/templates/{name}.yaml").unlink()
    assert many.apply().actions == []
    assert len(many.requests()) == len(large)


@lists_early
def test_a_plan_that_was_confirmed_is_made_again_from_a_new_listing(many, answer_yes_after):
    answer_yes_after(lambda: many.add("a", "Someone else's."))
    assert many.run("apply").status == 3
    assert (many.writes(), many.description("a")) == ([], "Someone else's.")


@lists_early
def test_a_listing_that_grew_old_during_the_load_is_made_again(many, monkeypatch):
    many.add("a")
    before = set(threading.enumerate())

    def load_slowly(*arguments, **options):
        for thread in set(threading.enumerate()) - before:
            thread.join(30)
        many.remove("a")
        many.clock.skip(11)
        return load_one(*arguments, **options)

    monkeypatch.setattr("controller.reconcile.source.load_one", load_slowly)
    assert (many.apply().status, many.tool_names()) == (0, ["a"])


def test_a_folder_that_cannot_be_counted_gets_the_usual_error(world):
    (world.root / "tools.d").rmdir()
    (world.root / "tools.d").symlink_to("x" * 300)
    assert world.plan().err.startswith("tools.d:1: this link leads nowhere")


@lists_early
def test_a_listing_that_failed_is_not_an_empty_one(many):
    many.spoil("read", status=400)
    result = many.apply()
    assert (result.status, many.writes()) == (1, [])
    assert "400" in result.err


@pytest.mark.wire
def test_an_invalid_manifest_is_refused_without_waiting_for_the_platform(many):
    many.write("tools.d/z.yaml", "type: nonsense\n")
    # While this is held, the stand-in answers nobody.
    with many.platform.lock:
        result = many.run_process("apply", "--yes", env={"TOOLSYNC_HTTP_TIMEOUT": "600"})
    assert (result.status, many.writes(), is_locked(many)) == (1, [], False)
    assert [line.partition(":")[0] for line in result.err.splitlines()] == [
        "tools.d/z.yaml",
        "1 error; nothing was written.",
    ]


def test_where_listing_starts_a_job_an_invalid_manifest_starts_none(kore):
    for name in NAMES:
        kore.write(f"tools.d/{name}.yaml", "type: nonsense\n")
    assert (kore.apply().status, kore.requests()) == (1, [])


@lists_early
def test_a_held_lock_or_a_missing_key_is_reported_after_the_manifests_errors(many, monkeypatch):
    variable = f"{many.declared().variable_prefix}API_KEY"
    broken = many.write("tools.d/z.yaml", "type: nonsense\n")
    with lock(many):
        assert "z.yaml" in many.apply().err
        broken.unlink()
        assert "another apply" in many.apply().err
    monkeypatch.delenv(variable)
    assert variable in many.apply().err
    many.write("tools.d/z.yaml", "type: nonsense\n")
    assert "z.yaml" in many.apply().err
    assert many.requests() == []
