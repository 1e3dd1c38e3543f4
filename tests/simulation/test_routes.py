"""Short histories about routes, each with what the oracle must count. They reach what a few drawn ones may not."""

import pytest

from tests.simulation import verdicts
from tests.simulation.simulation import replay

GET, LIST = "orders_get", "orders_list"
APPLY, FIT = ["apply", []], ["fit", GET]
BLOCKED, IN_SYNC = "ends: blocked by a route that would break", "ends: in sync"


def commit(*changes):
    return ["commit", list(changes)]


def toggle(trait, tool=GET):
    return ["reshape", tool, trait]


def prompt_uses(*traits):
    return [commit(["word", "Support", "toolRefs"], *map(toggle, traits), FIT), APPLY]


def offered(trait):
    return [commit(toggle(trait)), APPLY]


def counts_of(platform, steps, **readings):
    return replay([["begin", platform, readings, [], 100, 0], *steps, ["calm"]]).counts


EVERYWHERE = {
    "a parameter with its line, reverted": ([*prompt_uses(), commit(toggle("date"), FIT), APPLY, ["revert"]], IN_SYNC),
    "an enum with its line, reverted": ([*prompt_uses(), commit(toggle("express"), FIT), APPLY, ["revert"]], IN_SYNC),
    "a parameter without its line": ([*prompt_uses("date"), commit(toggle("date"))], BLOCKED),
    "a variable without its line": ([*prompt_uses("status"), commit(toggle("status"))], BLOCKED),
    "--accept": (
        [*prompt_uses("express"), commit(toggle("express")), ["apply", [], {"accept": ["enum-value-removed"]}]],
        verdicts.ACCEPTED,
    ),
    "failOn: false": (
        [*prompt_uses("date"), ["configure", "failOn", False], commit(toggle("date"))],
        verdicts.ACCEPTED,
    ),
    "one parameter for another, by --only": (
        [*prompt_uses("date"), commit(toggle("date"), toggle("city"), FIT), ["apply", [], {"only": ["Support"]}]],
        verdicts.GIVES_AND_TAKES,
    ),
    "an external tool": ([commit(["attach", "Sales", "toolRefs", "crm_find"], ["word", "Sales", "toolRefs"])], IN_SYNC),
}


@pytest.mark.parametrize("platform", ["atoms", "elevenlabs"])
@pytest.mark.parametrize("name", EVERYWHERE)
def test_on_each_platform_with_prompts(name, platform):
    steps, counted = EVERYWHERE[name]
    assert counts_of(platform, steps)[counted] == 1


INLINE = ["console", ["add_inline", "Support", GET]]
REPLACE = ["replace_inline", "Support"]
ON_ONE = {
    "a rename in stages": (
        "atoms",
        [*prompt_uses(), commit(["rename", GET, "greet"])],
        "reached: a tool replaced under a prompt",
    ),
    "switched off": ("atoms", [*prompt_uses(), commit(toggle("off"))], verdicts.SWITCHED_OFF),
    "switched on, with a parameter less": (
        "atoms",
        [*prompt_uses("date"), *offered("off"), commit(toggle("off"), toggle("date"), FIT)],
        verdicts.GIVES_AND_TAKES,
    ),
    "an inline tool that offers more": ("atoms", [INLINE, commit(REPLACE)], BLOCKED),
    "an inline tool with its prompt": (
        "atoms",
        [INLINE, commit(REPLACE, ["word", "Support", "toolRefs"])],
        "reached: an inline tool replaced",
    ),
    "a rename behind an inline tool": ("atoms", [INLINE, commit(["rename", GET, "greet"])], IN_SYNC),
    "a branch with part of the traffic": (
        "elevenlabs",
        [["console", ["hold_tool", LIST, "split"]], commit(["rename", LIST, "greet"])],
        BLOCKED,
    ),
    "a node": ("elevenlabs", [*offered("date"), ["console", ["add_node", "Sales", GET]], ["revert"]], BLOCKED),
    "a variable that nothing sets": ("elevenlabs", [commit(toggle("needs"))], BLOCKED),
    "a variable that another tool starts to set": (
        "elevenlabs",
        [commit(["attach", "Support", "toolRefs", LIST]), APPLY, commit(toggle("needs"), toggle("status", LIST))],
        IN_SYNC,
    ),
}


@pytest.mark.parametrize("name", ON_ONE)
def test_on_one_platform(name):
    platform, steps, counted = ON_ONE[name]
    assert counts_of(platform, steps)[counted] == 1


def test_a_prompt_under_an_unknown_key_still_keeps_what_it_names():
    steps = [*offered("date"), ["console", ["hold_tool", GET, "live"]], ["revert"]]
    assert counts_of("atoms", steps, prompt_read_back="flat_only")[BLOCKED] == 1
