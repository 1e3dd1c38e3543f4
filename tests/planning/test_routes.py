"""The comparison of routes, as data in and a plan out."""

from dataclasses import replace

import pytest

from controller.model.desired import MAIN_LIST, Prompt
from controller.model.observed import Scope, UsedVariables
from controller.model.plan import Publish
from tests.planning.building import agent, live, planned, remote, steps, tool


def takes(*names, **values):
    plain = [{"name": name, "type": "text", "description": "It."} for name in names]
    enums = [{"name": name, "type": "enum", "values": each, "description": "It."} for name, each in values.items()]
    return {"llmParameters": [*plain, *enums]}


def sets(name):
    return {"responseVariables": [{"variableName": name, "jsonPath": "$.x"}]}


def saying(prompt, *references, name="Support", **head):
    found = live(*references, name=name)
    return replace(found, head=replace(found.head, prompts={"prompt": prompt}, **head))


def prompted(prompt, *tools, **fields):
    return agent(*tools, prompts={"prompt": Prompt(prompt)}, **fields)


def blocks(result):
    return {action.name: action.blocked_by for action in result.actions if action.status == "blocked"}


@pytest.mark.parametrize(
    ("name", "prompt", "blocked"),
    [
        ("order_id", "Ask for the order_id.", True),
        ("order_id", r"Ask for the order\_id.", True),
        ("orderId", "Ask for the orderId.", True),
        ("line2", "Ask for line2.", True),
        ("date", "Ask for the `date`.", True),
        ("date", "Ask for the {date}.", True),
        ("date", "Call get_order with the date.", True),
        ("date", "Call get_order. Say today's date.", False),
        ("date", "Call get_order\nSay today's date", False),
        ("date", "Call get_order with the\ndate that they gave.", True),
        ("date", "get_order: finds one\nbook_slot: takes a date", False),
        ("order_id", "Ask for the order id.", False),
    ],
)
def test_a_removed_parameter_blocks_only_if_instructions_name_it(name, prompt, blocked):
    result = planned([tool("get_order")], [remote("get_order", **takes(name)), saying(prompt, "id_get_order")])
    assert blocks(result) == ({"get_order": ("parameter-removed",)} if blocked else {})
    assert [each.code for each in result.warnings] == ["parameter-removed"]


@pytest.mark.parametrize(
    ("value", "prompt", "blocked"),
    [
        ("next_day", "Offer next_day.", True),
        ("USD", "Charge in USD.", True),
        ("NO", "If they say no, stop.", False),
        ("2", "Step 2: greet them.", False),
        ("fast", "Be fast.", False),
        ("fast", "Call ship with fast.", True),
    ],
)
def test_a_removed_value_blocks_only_if_instructions_name_it(value, prompt, blocked):
    found = [remote("ship", **takes(speed=["slow", value])), saying(prompt, "id_ship")]
    assert bool(blocks(planned([tool("ship", **takes(speed=["slow"]))], found))) == blocked


@pytest.mark.parametrize(("prompt", "blocked"), [("Offer next_day.", True), ("Offer the next day.", False)])
def test_a_removed_parameter_takes_its_values_with_it(prompt, blocked):
    found = [remote("ship", **takes(speed=["slow", "next_day"])), saying(prompt, "id_ship")]
    assert blocks(planned([tool("ship")], found)) == ({"ship": ("parameter-removed",)} if blocked else {})


@pytest.mark.parametrize(
    ("name", "held", "prompt", "blocked"),
    [
        ("get_order", False, "Call get_order.", True),
        ("search", False, "Call `search`.", True),
        ("search", False, "Search your memory.", False),
        ("search", True, "Search your memory.", True),
    ],
)
def test_a_plain_word_is_a_tool_only_where_the_route_could_call_it(name, held, prompt, blocked):
    result = planned([tool(name), prompted(prompt)], [remote(name), saying("Hello.", *[f"id_{name}"] * held)])
    assert blocks(result) == ({"Support": ("prompt-names-removed-tool",)} if blocked else {})
    assert [each.code for each in result.warnings] == ["prompt-names-removed-tool"]


@pytest.mark.parametrize("fail_on", [frozenset(), frozenset(["prompt-names-removed-tool"])])
def test_switching_a_tool_off_only_warns(fail_on):
    result = planned([tool("a_b", enabled=False)], [remote("a_b"), saying("Call a_b.", "id_a_b")], fail_on=fail_on)
    assert (steps(result), [each.code for each in result.warnings]) == (
        ["update id_a_b"],
        ["prompt-names-removed-tool"],
    )


def test_a_blocked_agent_does_not_keep_a_tool_from_being_switched_off():
    stuck = replace(saying("Call a_b.", "id_a_b"), obstacle="its traffic is split")
    result = planned([tool("a_b", enabled=False), prompted("Hello.", "a_b")], [remote("a_b"), stuck])
    assert steps(result) == ["update id_a_b", "blocked update id_Support"]


def test_a_break_that_is_live_already_blocks_nothing_and_is_told_only_with_its_agent():
    declared = [tool("a_b"), prompted("Call a_b, please."), prompted("Call a_b.", name="Other")]
    found = [remote("a_b"), saying("Call a_b."), saying("Call a_b.", name="Other")]
    result = planned(declared, found, fail_on=frozenset(["prompt-names-removed-tool"]))
    assert (steps(result), [each.agent_id for each in result.warnings]) == (["update id_Support"], ["id_Support"])


@pytest.mark.parametrize(
    ("before", "after", "order"),
    [
        ((), ("order_id",), ["update id_a", "update id_Support"]),
        (("order_id",), (), ["update id_Support", "update id_a"]),
        (("order_id",), ("order_no",), ["update id_a", "update id_Support"]),
    ],
    ids=["gives", "takes away", "does both"],
)
def test_a_tool_goes_first_unless_it_only_takes_away(before, after, order):
    found = [remote("a", **takes(*before)), saying(f"Call a {' '.join(before)}.", "id_a")]
    result = planned(
        [tool("a", description="New.", **takes(*after)), prompted(f"Call a {' '.join(after)}.", "a")], found
    )
    assert steps(result) == order
    assert result.actions[1].needs == (result.actions[0].key,)


def test_blocks_spread_until_every_route_is_whole():
    """One agent is stuck, which holds the tool that it names, which holds the other agent's half of the commit."""
    declared = [
        tool("a"),
        tool("b", description="New."),
        prompted("Hello.", "a", "b"),
        prompted("Hi.", "a", name="Two"),
    ]
    declared.append(prompted("New.", "b", name="Three"))
    stuck = replace(saying("Ask for order_id.", "id_a", "id_b"), obstacle="its traffic is split")
    found = [remote("a", **takes("order_id")), remote("b"), stuck, saying("Old.", "id_a", name="Two")]
    result = planned(declared, [*found, saying("Old.", "id_b", name="Three")])
    assert blocks(result) == {"a": ("parameter-removed",), "Support": (), "Two": ()}


def test_only_the_cause_of_a_break_is_blocked():
    result = planned([tool("a_b", description="New."), agent()], [remote("a_b"), saying("Call a_b.", "id_a_b")])
    assert steps(result) == ["update id_a_b", "blocked update id_Support"]


@pytest.mark.parametrize(
    ("declared", "blocked"),
    [
        ([tool("a")], {"a"}),
        ([tool("a"), tool("b", url="https://x.test/{{total}}", **sets("total"))], set()),
        ([tool("a", **sets("total")), tool("b", url="https://x.test/{{total}}"), agent("b")], {"Support"}),
        ([tool("a"), tool("b")], set()),
    ],
    ids=["no longer set", "set by another", "its tool is detached", "no longer used"],
)
def test_a_variable_that_another_tool_uses(declared, blocked):
    found = [remote("a", **sets("total")), remote("b", url="https://x.test/{{total}}"), saying("Hi.", "id_a", "id_b")]
    assert blocks(planned(declared, found)) == dict.fromkeys(blocked, ("response-variable-removed",))


USES = {"url": "https://x.test/{{total}}"}


@pytest.mark.parametrize(
    ("before", "after"),
    [(({}, {}), (USES, sets("total"))), ((sets("total"), USES), ({}, {})), ((sets("total"), {}), ({}, sets("total")))],
    ids=["set before it is used", "unused before it is unset", "set by one before the other stops"],
)
def test_tools_that_share_a_variable_are_written_in_turn(before, after):
    found = [remote("a", **before[0]), remote("b", **before[1]), saying("Hi.", "id_a", "id_b")]
    a, b = planned([tool("a", **after[0]), tool("b", **after[1])], found).actions
    assert (a.needs, b.needs) == ((b.key,), ())


def test_two_tools_that_each_set_the_others_variable_do_not_wait_for_ever():
    declared = [tool("a", **USES, **sets("sum")), tool("b", url="https://x.test/{{sum}}", **sets("total"))]
    a, b = planned(declared, [remote("a"), remote("b"), saying("Hi.", "id_a", "id_b")]).actions
    assert len(a.needs + b.needs) == 1


def test_a_variable_that_the_agent_sets_itself_is_not_lost():
    held = saying("Say {{total}}.", "id_a", variables=UsedVariables(assigned=frozenset(["total"])))
    assert blocks(planned([tool("a")], [remote("a", **sets("total")), held])) == {}


def test_each_route_is_judged_by_its_own_tools():
    scopes = tuple(Scope(name, text=text, lists=(MAIN_LIST, name)) for name, text in (("p", "Call a_b."), ("q", "Hi.")))
    held = saying("", tool_refs={MAIN_LIST: (), "p": ("id_a_b",), "q": ()}, scopes=scopes)
    moved = planned([tool("a_b"), agent(lists={"p": (), "q": ("a_b",)})], [remote("a_b"), held])
    shared = planned([tool("a_b"), agent(lists={"p": (), MAIN_LIST: ("a_b",)})], [remote("a_b"), held])
    assert (blocks(moved), blocks(shared)) == ({"Support": ("prompt-names-removed-tool",)}, {})


def test_a_move_to_a_twin_that_lacks_a_named_parameter_is_blocked():
    declared = [tool("book", id="one", **takes("seat_no")), tool("book", id="two"), agent("two")]
    found = [remote("book", "one", **takes("seat_no")), remote("book", "two"), saying("Ask for seat_no.", "one")]
    (action,) = planned(declared, found).actions
    assert isinstance(action, Publish)
    assert action.blocked_by == ("parameter-removed",)


def test_a_warning_about_two_tools_is_accepted_only_if_both_accept_it():
    def accepting(*names):
        declared = [
            replace(tool(each), accept=frozenset(["response-variable-removed"] * (each in names))) for each in "ab"
        ]
        found = [remote("a", **sets("total")), remote("b", **sets("total")), saying("Say {{total}}.", "id_a", "id_b")]
        return blocks(planned(declared, found))

    assert (accepting("a").keys(), accepting("a", "b")) == ({"b"}, {})


@pytest.mark.parametrize(("fields", "held"), [({"enabled": False}, ["id_get_order"]), ({}, [])], ids=["on", "attached"])
def test_a_tool_that_a_route_gains_may_not_lose_a_named_parameter(fields, held):
    found = [remote("get_order", **takes("order_id"), **fields), saying("Ask for the order_id.", *held)]
    assert blocks(planned([tool("get_order"), agent("get_order")], found))["get_order"] == ("parameter-removed",)


def test_the_swap_that_ends_a_staged_rename_may_not_lose_a_named_parameter():
    declared = [tool("find_order", renamed_from=("get_order",)), prompted("Call find_order, order_id.", "find_order")]
    found = [remote("get_order", **takes("order_id")), remote("find_order", year=2021)]
    result = planned(declared, [*found, saying("Call get_order, order_id.", "id_get_order")])
    assert blocks(result)["Support"] == ("parameter-removed",)


@pytest.mark.parametrize(
    ("prompt", "blocked"), [("Call get-order-v2.", False), ("Call get-order-v2, get-order.", True)]
)
def test_a_name_inside_another_tools_name_does_not_count(prompt, blocked):
    found = [remote("get-order"), saying("Call get-order.", "id_get-order")]
    declared = prompted(prompt, "get-order-v2")
    assert bool(blocks(planned([tool("get-order"), tool("get-order-v2"), declared], found))) == blocked
    assert bool(blocks(planned([tool("get-order-v2", renamed_from=("get-order",)), declared], found))) == blocked


def test_a_rename_that_an_ordinary_word_holds_back_says_how_to_go_on():
    renamed, prompt = tool("book_table", renamed_from=("book",)), "Call book_table to book one."
    found = [remote("book"), saying("Call book.", "id_book")]
    code = "prompt-names-removed-tool"
    assert f"accept: [{code}]" in planned([renamed, prompted(prompt, "book_table")], found).actions[-1].reason
    assert blocks(planned([renamed, prompted(prompt, "book_table", accept=frozenset([code]))], found)) == {}


def test_a_built_in_tool_that_the_library_lists_too_may_be_named():
    assert blocks(planned([prompted("Use end_call.")], [remote("end_call", type="end_call"), saying("Hi.")])) == {}


@pytest.mark.parametrize("sandbox", [False, True])
@pytest.mark.parametrize(("fields", "is_left"), [({"tool_refs": {}}, True), ({"keep": ("get_*",)}, True), ({}, False)])
def test_the_embedded_sandbox_is_not_blamed_for_references_that_are_left_to_the_console(sandbox, fields, is_left):
    declared = [tool("get_order"), replace(prompted("Call get_order."), **fields)]
    assert bool(blocks(planned(declared, [saying("")], sandbox=sandbox))) != (sandbox and is_left)
