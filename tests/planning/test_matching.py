import pytest

from tests.planning.building import agent, changes, live, planned, remote, steps, tool

OLD, NEW = remote("a", "old"), remote("a", "new", year=2021)
OLD_DRIFTED, NEW_DRIFTED = remote("a", "old", timeout=2000), remote("a", "new", year=2021, timeout=3000)

CASES = {
    "the pin wins": ([tool(id="new")], [OLD, NEW, live()], ["delete old"]),
    "a pin that is gone blocks": ([tool(id="gone")], [OLD], ["blocked update gone"]),
    "the only one in use wins": ([tool()], [OLD_DRIFTED, NEW_DRIFTED, live("new")], ["update new"]),
    "the one that equals the manifest wins": ([tool()], [OLD_DRIFTED, NEW], []),
    "the oldest of equals wins": ([tool(timeout=9000)], [NEW, OLD], ["update old", "delete new"]),
    "different twins block": ([tool()], [OLD_DRIFTED, NEW_DRIFTED], ["blocked update a"]),
    "a twin of the updated winner is a copy": ([tool()], [OLD, NEW_DRIFTED, live("new")], ["update new", "delete old"]),
    "pins may share a name": ([tool(id="old"), tool(id="new"), agent("a")], [OLD, NEW, live("new")], []),
    "a rename keeps the id": ([tool("b", renamed_from=("a",)), agent("b")], [OLD, live("old")], ["update old"]),
    "the new name outranks the old": ([tool("b", renamed_from=("a",))], [OLD, remote("b")], []),
    "a rename of nothing creates": ([tool("b", renamed_from=("a",))], [], ["create b"]),
    "a type cannot change": ([tool(type="client_tool")], [OLD], ["blocked update old"]),
    "the twin that stays in use wins": (
        [tool(), agent()],
        [OLD, NEW_DRIFTED, live("old"), live("new", name="Other")],
        ["update new", "update id_Support", "delete old"],
    ),
}


@pytest.mark.parametrize(("declared", "found", "expected"), CASES.values(), ids=CASES)
def test_matching(declared, found, expected):
    assert steps(planned(declared, found, max_deletes=0)) == expected


def test_an_ambiguous_name_lists_the_ids_and_nothing_is_pruned_or_detached():
    (action,) = planned([tool(), agent("a")], [OLD_DRIFTED, NEW_DRIFTED, live("old", "new")], prune=("*",)).actions
    assert "old, new" in action.reason


def test_a_declared_agent_moves_to_the_winner_before_the_copy_goes():
    result = planned([tool(id="old"), agent("a")], [OLD, NEW, live("new")])
    rewrite, delete = result.actions
    assert changes(result) == [("toolRefs", ["a (new)"], ["a"])]
    assert delete.needs == (rewrite.key,)


def test_a_twin_is_no_copy_while_the_winners_update_is_blocked():
    auth = {"type": "bearer", "token": "MISSING"}
    result = planned([tool(id="new", auth=auth)], [remote("a", "old", auth=auth), NEW])
    assert steps(result) == ["blocked update new", "blocked delete old"]


def test_a_different_twin_goes_only_under_prune():
    assert [each.code for each in planned([tool()], [OLD_DRIFTED, NEW]).warnings] == ["duplicate-name"]
    assert steps(planned([tool()], [OLD_DRIFTED, NEW], prune=("*",))) == ["delete old"]


def test_prune_takes_only_matching_names_of_known_types():
    found = [remote(), remote("x_1"), remote("X_2"), remote("x_3", type="end_call"), remote("x_4")]
    result = planned([tool()], found, prune=("x_*",), skipped=(tool("x_4", type="code_tool"),))
    assert (steps(result), result.unmanaged) == (["delete id_x_1"], 3)
