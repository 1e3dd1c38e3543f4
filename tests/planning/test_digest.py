from tests.planning.building import agent, live, planned, remote, tool


def test_the_digest_covers_the_environment_and_masked_values():
    def digest(new="one", old="two", **settings):
        return planned([tool(headers={"A": new})], [remote(headers={"A": old})], **settings).digest

    assert len({digest(), digest(new="x"), digest(old="x"), digest(name="other"), digest(account_id="x")}) == 5


def test_the_digest_covers_an_agents_references():
    assert planned([agent()], [live("x")]).digest != planned([agent()], [live("y")]).digest


def test_order_foreign_tools_and_waivers_leave_the_digest_alone():
    declared, found = [tool("a"), tool("b")], [remote("x_1"), remote("x_2")]
    other = planned(declared[::-1], [remote("foreign"), *found[::-1]], prune=("x_*",), allow_deletes=2)
    assert planned(declared, found, prune=("x_*",)).digest == other.digest
