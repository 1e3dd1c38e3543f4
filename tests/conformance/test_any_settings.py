"""For generated settings: an apply leaves nothing to plan, and changes nothing that the manifest lacks."""

import random

import pytest

from controller.model.values import dig, leaves
from tests.conformance.accounts import where, writes_settings
from tests.support.seeds import seeds

TEXTS = ["Hello.", "yes", "1.10", "null", "a: b # c", "Grüß dich", "two\nlines", "{x}", "$5"]


def entries(pick, make):
    return {name: make(name) for name in pick.sample(["de", "fr", "es", "it"], pick.randrange(4))}


def some(pick, **fields):
    return {key: value for key, value in fields.items() if pick.random() < 0.6}


def elevenlabs_block(pick):
    def text():
        return pick.choice([*TEXTS, "", None])

    def system_tool(name):
        return {"type": "system", "name": name, "params": {"system_tool_type": name}, **some(pick, description=name)}

    built_in = {name: system_tool(name) for name in pick.sample(["end_call", "skip_turn"], pick.randrange(3))}
    criteria = [
        {"id": name, "name": name, "conversation_goal_prompt": pick.choice(TEXTS)} for name in entries(pick, str)
    ]
    nodes = entries(pick, lambda name: {"type": "override_agent", "label": name, **some(pick, additional_prompt=name)})
    return {
        "conversation_config": {
            "turn": {"turn_timeout": pick.choice([3, 7.5])},
            "agent": {
                "prompt": {"temperature": pick.choice([0, 0.25]), **some(pick, built_in_tools=built_in)},
                "dynamic_variables": {"dynamic_variable_placeholders": entries(pick, lambda _: pick.choice(TEXTS))},
                **some(pick, first_message=text()),
            },
            **some(
                pick,
                asr={"keywords": pick.sample(TEXTS, pick.randrange(4))},
                language_presets=entries(pick, lambda _: {"overrides": {"agent": {"first_message": text()}}}),
            ),
        },
        **some(
            pick,
            tags=pick.sample(["a", "b", "c"], pick.randrange(3)),
            workflow={"nodes": {"start_node": {"type": "start"}, **nodes}},
            platform_settings={
                "data_collection": entries(pick, lambda _: {"type": "string", "description": pick.choice(TEXTS)}),
                **some(pick, evaluation={"criteria": criteria}),
            },
        ),
    }


def atoms_block(pick):
    words = [{"word": word, "pronunciation": pick.choice(TEXTS)} for word in entries(pick, str)]
    tools = [{"type": "end_call", "name": name, "description": pick.choice(TEXTS)} for name in entries(pick, str)]
    return {"allowInterruptions": pick.random() < 0.5} | some(
        pick,
        firstMessage=pick.choice([*TEXTS, "", None]),
        slmModel=pick.choice(["electron", "gpt-4o"]),
        synthesizer={"speed": pick.choice([1, 1.25]), **some(pick, consistency=0.25)},
        defaultVariables=entries(pick, lambda _: pick.choice(TEXTS)),
        pronunciationDicts=words,
        sessionTimeoutConfig={"timeoutTimeInSecs": pick.choice([600, 900])},
        tools=tools,
    )


BLOCKS = {"atoms": atoms_block, "elevenlabs": elevenlabs_block}
COLLECTIONS = {
    *("built_in_tools", "dynamic_variable_placeholders", "language_presets", "data_collection", "nodes"),
    "defaultVariables",
}


def is_written(block, path):
    """Tell whether a block writes this path, or a list or a collection around it."""
    for step in path:
        if step not in block:
            return False
        if step in COLLECTIONS or not isinstance(block := block[step], dict):
            return True
    return True


def assert_holds(live, declared):
    if declared in (None, "", [], {}):
        assert not any(leaf not in (None, "", [], {}) for _, leaf in leaves(live))
    elif isinstance(declared, dict):
        for key, value in declared.items():
            assert_holds(dig(live, key), value)
    elif isinstance(declared, list):
        for pair in zip(live, declared, strict=True):
            assert_holds(*pair)
    else:
        assert live == declared


@where(writes_settings)
@pytest.mark.parametrize("seed", seeds(3))
def test_an_apply_converges_and_changes_only_what_is_written(account, seed):
    pick = random.Random(seed)
    account.add_agent("Support")
    agent_id = account.console.agent_id("Support")
    for _ in range(6):
        block, before = BLOCKS[account.target](pick), dict(leaves(account.console.settings(agent_id)))
        account.declare({"kind": "Agent", "name": "Support", account.target: block})
        result = account.apply()
        assert result.status == 0, result.text
        assert account.plan().actions == []
        live = account.console.settings(agent_id)
        assert_holds({"tools": account.console.live(agent_id).inline_tools} | live if "tools" in block else live, block)
        after = dict(leaves(live))
        changed = [path for path in {*before, *after} if before.get(path) != after.get(path)]
        # A platform may repeat the built-in tools in a list of all tools.
        assert [path for path in changed if not is_written(block, path) and path[2:4] != ("prompt", "tools")] == []
