"""A vendor's field that toolsync does not know is never lost, never taken for nothing, and never shown if secret."""

import pytest

from tests.conformance.accounts import for_each

each_place = for_each("place", lambda kind: kind.unknown_places)


@each_place
def test_it_is_no_drift(account, place):
    account.add_unknown("a", place, "kept")
    account.declare(account.tool_with_nesting("a"))
    assert account.plan().actions == []


@each_place
def test_it_survives_an_update(account, place):
    account.add_unknown("a", place, "kept")
    account.declare(account.tool_with_nesting("a", description="Changed."))
    assert account.apply().actions == [("update", "a", "done")]
    assert account.unknown("a", place) == "kept"


@pytest.mark.parametrize("write", ["update", "delete"])
@each_place
def test_a_backup_restores_it_into_an_empty_account(account, place, write):
    account.configure(prune=True)
    account.add_unknown("a", place, "costs ${5}")
    account.declare(*[account.tool("a", description="Changed.")] * (write == "update"))
    assert account.apply("--allow-deletes", 1).actions == [(write, "a", "done")]
    if write == "update":
        account.remove("a")
    (backup,) = account.backups()
    account.write("tools.d/all.yaml", backup.read_bytes())
    assert account.apply().actions == [("create", "a", "done")]
    assert account.unknown("a", place) == "costs ${5}"
    assert account.plan().actions == []


@for_each("place", lambda kind: kind.unknown_places if kind.names_can_repeat else ())
def test_twins_that_differ_only_in_it_are_no_copies(account, place):
    account.add_unknown("a", place, "one")
    account.add_unknown("a", place, "another")
    account.declare(account.tool_with_nesting("a"))
    account.apply()
    assert account.writes() == []


# Each is a field of some tool type, and means nothing to the others.
NAMESAKES = ["parameters", "code", "outputs", "headers", "auth", "llmParameters", "queryParams", "url"]
SHAPES = [
    7,
    "plain",
    ["plain", 7, []],
    {"token": "zq7MARK81x"},
    {"deep": [{"password": "zq7MARK81x"}]},
    [{"api_key": "zq7MARK81x"}, {"name": 7}],
    [{"name": "a", "secret": "zq7MARK81x"}],
    [{"key": "Authorization", "value": "Bearer zq7MARK81x"}],
]


@pytest.mark.parametrize("key", NAMESAKES)
def test_extra_is_opaque_and_masked_whatever_its_keys_are_called(account, key):
    names = [f"tool_{number}" for number in range(len(SHAPES))]

    def declare(shapes):
        pairs = zip(names, shapes, strict=True)
        account.declare(*(account.tool(name, extra={key: shape}, accept=["credential-lost"]) for name, shape in pairs))

    declare(SHAPES)
    checked = account.run("validate")
    assert "MARK" not in checked.text
    if checked.status:
        # A type may refuse the name of a field of its own there.
        assert "tools.d/all.yaml:" in checked.err
        assert key in checked.text
        return
    for shapes in (SHAPES, SHAPES[1:] + SHAPES[:1]):
        declare(shapes)
        for form in ("text", "markdown"):
            planned = account.run("plan", "--format", form)
            assert planned.status == 0, planned.text
            assert "MARK" not in planned.text
        applied = account.apply()
        assert len(applied.actions) == len(SHAPES)
        assert "MARK" not in applied.text
