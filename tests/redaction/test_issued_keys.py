"""A key whose issuer gives it a known prefix is masked under any name."""

import pytest

from tests.support.world import api_tool

KEY = "sk_" + "live_" + "MARK4eC39HqLyjWDarjt"


@pytest.mark.parametrize(
    "fields",
    [
        {"url": f"https://a.test/?city={KEY}"},
        {"queryParams": [{"key": "city", "value": KEY}]},
        {"requestBody": {"a": KEY}},
    ],
)
def test_it_is_masked(world, fields):
    world.declare(api_tool("a", **fields))
    assert "MARK" not in world.plan().text


def test_a_name_with_such_a_prefix_is_shown(world):
    world.declare(api_tool("a", requestBody={"sort": "sk_ordered_by_customer_name"}))
    assert "sk_ordered_by_customer_name" in world.plan().text
