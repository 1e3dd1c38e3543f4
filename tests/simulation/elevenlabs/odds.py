"""What can happen in a history on ElevenLabs, and how often."""

from itertools import permutations, product

from controller.sandbox.elevenlabs.readings import READINGS
from tests.simulation.choices import COMMON_FAULTS, Odds, setting_changes, table
from tests.simulation.elevenlabs.account import AGENTS, VARIANTS
from tests.simulation.prompts import USABLE
from tests.simulation.repository import EXTERNAL, FOREIGN_NAMES, MAIN, NAMES, NEEDS, THIS
from tests.simulation.settings import EDITS, GREETING, NODES, VALUES, VOICE

_EDITS = ("prompt", "prompt", "prompt", "greeting", "crm_note", "crm_find", "orders_get", "orders_list")
_HOLDS = ("draft", "draft_procedure", "split")
_TRAITS = (*USABLE, NEEDS)
_SETTINGS = (*VALUES, NODES)


def _editing(agent):
    drafts = product(["draft_setting"], [agent], [GREETING, VOICE, "team"])
    return [*product(["ship"] * 2, [agent], EDITS), *drafts, *product(["add_node"], [agent], NAMES[:2])]


def _agent_acts(agents):
    return [
        (2, (act for agent in agents for act in _editing(agent))),
        (3, product(["ship"], agents, _EDITS)),
        (2, product(_HOLDS, agents)),
        (1.5, product(["settle", "settle", "switch"], agents)),
        (0.5, product(["add_node"], agents, NAMES)),
    ]


def _tool_acts(names):
    return [
        (3, product(["edit_tool", "take_over_tool", "delete_tool", "force_delete_tool"], names)),
        (1, product(["hold_tool"], names, ["archived", "hidden", "workflow", "branch", "split"])),
    ]


def _relying(name):
    on_agents = (
        act for agent in AGENTS for act in [("ship", agent, "prompt"), ("add_node", agent, name), ("split", agent)]
    )
    return [("hold_tool", name, "split"), ("hold_tool", name, "workflow"), *on_agents]


_PLACES = tuple((agent, MAIN) for agent in AGENTS)
_REWIRING = table(
    (3, (("attach", *place, name) for place in _PLACES for name in NAMES)),
    (0.3, (("attach", *place, EXTERNAL) for place in _PLACES)),
    (1, (("detach", *place) for place in _PLACES)),
    (1, (("word", *place) for place in _PLACES)),
)

_CHANGES = table(
    (4, product(["declare"], NAMES, VARIANTS)),
    (2, (("rename", *pair) for pair in permutations(NAMES, 2))),
    (3, product(["remove"], NAMES)),
    (1, product(["keep", "release"], AGENTS)),
    (1, [("rotate",)]),
    (2, product(["reshape"], NAMES, _TRAITS)),
    (1, product(["fit"], NAMES)),
    (0.5, (("unword", *place) for place in _PLACES)),
    (2, (change for agent in AGENTS for change in setting_changes(agent, _SETTINGS))),
    (4, _REWIRING[::3]),
)

_ACTS = table(
    *_agent_acts(AGENTS), *_tool_acts(NAMES), (2, product(["add_tool"], NAMES + FOREIGN_NAMES, ["plain", "slow"]))
)

_WAITS = [(write, fault) for write in ("update", "delete") for fault in ("429", "423")]
_AGENT_MEDDLING = [*product(_HOLDS, [THIS]), *product(["ship"], [THIS], _EDITS[2:6]), ("switch", THIS)]

ODDS = Odds(
    readings=READINGS,
    main_changes=_REWIRING,
    changes=_CHANGES,
    acts=_ACTS,
    moments=table(
        (4, [("write agent", 0)]),
        (3, product(["create", "update", "delete", "secret", "dependents"], [0])),
        (3, product(["list", "branches", "agent", "procedures", "write agent"], range(3))),
        (2, product(["any write"], range(4))),
        (2, product(["any"], range(32))),
    ),
    troubles=table((7, COMMON_FAULTS), (1.5, ["crash"]), *_agent_acts([THIS]), *_tool_acts([THIS]), (1, _ACTS[::7])),
    ambushes=table(
        (3, ([(write, 0, what)] for write in ("create", "write agent") for what in ("lost answer", "crash"))),
        (3, ([("write agent", 0, "429"), ("write agent", 0, act)] for act in _AGENT_MEDDLING)),
        (1, ([("write agent", 0, act)] for act in [*_AGENT_MEDDLING, ("delete_tool", THIS)])),
        (1, ([("any write", 0, ("ship", agent, "prompt"))] for agent in AGENTS)),
        (2, ([(write, 0, fault), (write, 0, ("edit_tool", THIS))] for write, fault in _WAITS)),
        (1, ([("delete", 0, ("hold_tool", THIS, where))] for where in ("workflow", "branch", "hidden"))),
    ),
    weather=[("list_lag", 1), ("list_lag", 3)],
    prompt_places=_PLACES,
    traits=_TRAITS,
    relying=_relying,
    settings=_SETTINGS,
    editing=_editing,
)
