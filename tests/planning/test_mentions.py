"""Whether a prompt names a tool."""

import pytest

from controller.model.mentions import names_tool


@pytest.mark.parametrize(
    "text",
    [
        "Call get_order.",
        "Call `GET_Order()`",
        r"Call get\_order",
        r"Call get\\_order",
        "Call&#x20;get_order&#x20;",
        "get&#95;order",
        "Call _get_order_ or else",
        r"**get\_order**",
        "请调用get_order查询",
    ],
)
def test_a_name_is_found_however_it_is_set(text):
    assert names_tool(text, "get_order")


@pytest.mark.parametrize("text", ["", "get_orders", "forget_order", r"get\_order\_status", "get order", "get_orderé"])
def test_a_part_of_a_word_is_no_name(text):
    assert not names_tool(text, "get_order")


@pytest.mark.parametrize(("text", "named"), [(r"Use Get\-Order.", True), ("order, get-orders, get", False)])
def test_a_name_with_a_hyphen_is_found_only_whole(text, named):
    assert names_tool(text, "get-order") is named
