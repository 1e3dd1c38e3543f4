import pytest

from controller.model.desired import Secret
from controller.model.observed import Draft, Reference
from tests.planning.building import agent, live, planned, remote, steps, tool

BEARER = {"type": "bearer", "token": "TOKEN"}


@pytest.mark.parametrize(
    ("holder", "place"),
    [
        (live("id_b"), "its live toolRefs"),
        (live("id_b", archived=True), "archived agent"),
        (live(draft=Draft({"toolRefs": ("id_b",)}, True, True)), "an open draft"),
        (live(elsewhere=(Reference("id_b", "branch next"),)), "branch next"),
        (live(lists={"playbooks.p": ("record_id_b",)}), "playbooks.p"),
        (live(fixed=(Reference("b", "a verification"),)), "a verification"),
    ],
)
def test_any_remaining_reference_blocks_a_delete(holder, place):
    (action,) = planned([tool()], [remote(), remote("b"), holder], prune=("*",)).actions
    assert action.status == "blocked"
    assert place in action.reason


def test_a_connection_that_cannot_delete_says_why():
    assert planned([tool()], [remote(), remote("b")], prune=("*",), cannot_delete="no").actions[0].reason == "no"


def test_a_reference_by_name_blocks_a_rename():
    found = [remote(), live(fixed=(Reference("a", "a verification"),))]
    assert steps(planned([tool("b", renamed_from=("a",))], found)) == ["blocked update id_a"]


def test_a_missing_secret_blocks_its_dependents_and_nothing_else():
    declared, found = [tool(auth=BEARER), tool("c"), agent("a")], [remote("b"), live("id_b")]
    blocked = ["blocked create a", "create c", "blocked update id_Support", "blocked delete id_b"]
    assert steps(planned(declared, found, prune=("*",))) == blocked
    free = [step.removeprefix("blocked ") for step in blocked]
    assert steps(planned(declared, found, prune=("*",), vault=["TOKEN"])) == free
    assert steps(planned([*declared, Secret("TOKEN")], found, prune=("*",))) == ["create TOKEN", *free]


@pytest.mark.parametrize(
    ("ignore", "held"), [("headers.X-Key", {"headers": {"X-Key": "s3cret"}}), ("auth", {"auth": BEARER})]
)
@pytest.mark.parametrize(
    ("url", "status"),
    [
        ("https://api.example.com/y", "pending"),
        ("https://other.example.com/x", "blocked"),
        ("http://api.example.com/x", "blocked"),
        ("https://api.example.com@other.example.com/x", "blocked"),
    ],
)
def test_an_ignored_credential_stays_with_its_host(ignore, held, url, status):
    assert planned([tool(url=url, ignore=(ignore,))], [remote(**held)], vault=["TOKEN"]).actions[0].status == status


@pytest.mark.parametrize("body", ["token=&n={{n}}", '{"n": 1}'])
def test_an_ignored_part_of_a_body_is_never_overwritten(body):
    theirs = remote(requestBody="token=s3cret&n={{n}}")
    assert steps(planned([tool(requestBody=body, ignore=("requestBody.token",))], [theirs])) == ["blocked update id_a"]


@pytest.mark.parametrize(
    ("settings", "status"),
    [
        ({}, "blocked"),
        ({"allow_deletes": 2}, "blocked"),
        ({"allow_deletes": 4}, "blocked"),
        ({"allow_deletes": 3}, "pending"),
        ({"max_deletes": 2}, "blocked"),
        ({"max_deletes": 3}, "pending"),
    ],
)
def test_foreign_tools_do_not_raise_the_delete_limit(settings, status):
    found = [*(remote(f"ours_{n}") for n in range(3)), *(remote(f"theirs_{n}") for n in range(50)), live("id_ours_0")]
    result = planned([tool(), agent()], found, prune=("ours_*",), **settings)
    assert [action.status for action in result.actions] == ["pending", *[status] * 4]


def test_nothing_is_deleted_when_nothing_is_declared():
    (action,) = planned([], [remote()], prune=("*",)).actions
    assert action.status == "blocked"
    assert "--allow-deletes 1" in action.reason


def test_a_suspended_environment_blocks_everything():
    assert steps(planned([tool(), Secret("S")], suspend=True)) == ["blocked create S", "blocked create a"]


def test_old_secret_versions_are_listed_and_never_deleted():
    found = [remote(auth=BEARER | {"token": "TOKEN_V1"})]
    result = planned([Secret("TOKEN", 3)], found, vault=["TOKEN_V1", "TOKEN_V2", "TOKEN_V3", "OTHER"])
    (warning,) = result.warnings
    assert "TOKEN_V2" in warning.message
    assert steps(result) == []


@pytest.mark.parametrize("body", ['{"shop": "****", "n": {{n}}}', "<a> <shop>****</shop> </a>", "shop=%2A%2A%2A%2A"])
def test_a_mask_in_an_ignored_body_is_never_written_back(body):
    ours = tool(timeout=8000, ignore=("requestBody",))
    assert steps(planned([ours], [remote(requestBody=body)])) == ["blocked update id_a"]
