"""What can happen in a history on Atoms, and how often."""

from itertools import permutations, product

from controller.sandbox.atoms.readings import ALL_READINGS
from tests.simulation.atoms.account import FRAUD, VARIANTS
from tests.simulation.choices import COMMON_FAULTS, Odds, setting_changes, table
from tests.simulation.prompts import USABLE
from tests.simulation.repository import EXTERNAL, FOREIGN_NAMES, MAIN, NAMES, NEEDS, OFF, THIS
from tests.simulation.settings import EDITS, VALUES

_AGENTS = ("Support", "Sales", "Bank")

_EDITS = (
    "prompt",
    "prompt_as_key_user",
    "prompt_as_key_user",
    "inline",
    "inline",
    "crm_note",
    "crm_find",
    "orders_get",
    "orders_list",
)
_TRAITS = (*USABLE, NEEDS, OFF)
_SETTINGS = tuple(VALUES)
_SETTING_EDITS = (*EDITS, "greeting_as_key_user", "voice_as_key_user", "new_variable_as_key_user")


def _editing(agent):
    return list(product(["ship", "ship", "ship", "submit", "draft", "draft"], [agent], _SETTING_EDITS))


def _agent_acts(agents):
    return [
        (2, (act for agent in agents for act in _editing(agent)[::2])),
        (3, product(["draft"], agents, _EDITS)),
        (3, product(["ship", "submit", "start_afresh"], agents, _EDITS)),
        (1, product(["publish", "discard"], agents)),
        (0.5, product(["add_inline"], agents, NAMES)),
    ]


def _tool_acts(names):
    return [
        (3, product(["edit_tool", "take_over_tool", "delete_tool", "force_delete_tool"], names)),
        (0.5, product(["hold_tool"], names, ["archived", "hidden", "live"])),
    ]


def _relying(name):
    inline = product(["add_inline"], _AGENTS[:2], [name])
    return [("hold_tool", name, "live"), *product(["ship"], _AGENTS, ["prompt"]), *inline]


_LISTS = (("Support", MAIN), ("Sales", MAIN), ("Bank", MAIN), ("Bank", FRAUD))
_PROMPTED = (("Support", MAIN), ("Sales", MAIN), ("Bank", FRAUD))
_REWIRING = table(
    (3, (("attach", *place, name) for place in _LISTS for name in NAMES)),
    (0.3, (("attach", *place, EXTERNAL) for place in _LISTS)),
    (1, (("detach", *place) for place in _LISTS)),
    (1, (("word", *place) for place in _PROMPTED)),
)

_CHANGES = table(
    (4, product(["declare"], NAMES, VARIANTS)),
    (2, (("rename", *pair) for pair in permutations(NAMES, 2))),
    (3, product(["remove"], NAMES)),
    (1, product(["keep", "release"], _AGENTS)),
    (0.5, product(["replace_inline"], _AGENTS[:2])),
    (1, [("rotate",)]),
    (2, product(["reshape"], NAMES, _TRAITS)),
    (1, product(["fit"], NAMES)),
    (0.5, (("unword", *place) for place in _PROMPTED)),
    (2, (change for agent in _AGENTS for change in setting_changes(agent, _SETTINGS))),
    (4, _REWIRING[::3]),
)

_ACTS = table(
    *_agent_acts(_AGENTS),
    *_tool_acts(NAMES),
    (2, product(["add_tool"], NAMES + FOREIGN_NAMES, ["plain", "slow"])),
)

_MOMENTS = table(
    (6, product(["write draft", "diff", "publish"], [0])),
    (2, product(["create", "update", "delete", "discard", "secret"], [0])),
    (2, product(["list", "branches", "branch", "revision", "read draft", "write draft", "publish"], range(3))),
    (2, product(["list", "branch", "read draft"], range(2))),
    (2, product(["any write"], range(4))),
    (2, product(["any"], range(48))),
)

_TROUBLES = table((7, COMMON_FAULTS), (1.5, ["crash"]), *_agent_acts([THIS]), *_tool_acts([THIS]), (1, _ACTS[::7]))

_AMBUSHES = table(
    (3, ([(write, 0, what)] for write in ("create", "write draft", "publish") for what in ("lost answer", "crash"))),
    (2, ([(write, 0, ("draft", THIS, what))] for write in ("write draft", "publish") for what in _EDITS)),
    (1, ([("write draft", 0, ("ship", THIS, "prompt")), ("branch", 0, ("draft", THIS, what))] for what in _EDITS)),
    (1, ([("any write", 0, ("ship", agent, "prompt_as_key_user"))] for agent in _AGENTS)),
    (1, ([(write, 0, ("draft", THIS, what))] for write in ("write draft", "publish") for what in _SETTING_EDITS)),
    (1, ([("write draft", 0, ("delete_tool", THIS))],)),
    (3, ([(write, 0, "423"), (write, 0, ("edit_tool", THIS))] for write in ("update", "delete"))),
    (1, ([("publish", 0, (verb, THIS))] for verb in ("edit_tool", "take_over_tool"))),
    (1, ([(read, 0, ("start_afresh", THIS, what))] for read in ("branch", "diff") for what in _EDITS)),
)

# A paged list, hidden references and hidden prompts stop most work by name, so they get few histories.
_READINGS = ALL_READINGS | {
    "tool_list": ("whole", "lagging") * 8 + ("paged",),
    "references": ("resolved", "resolved", "hidden_in_draft") * 4 + ("hidden",),
    "prompt_read_back": ("resolved",) * 7 + ("flat_only",),
    "agent_page_cap": (50, 20) * 3 + (1,),
    # No client can manage a setting that the platform shows nowhere.
    "undocumented_settings": ("flat", "sections"),
}

_WEATHER = [("scan_failure", "unsafe"), ("scan_failure", "unsafe"), ("scan_failure", None), ("scan_seconds", 200)]
_WEATHER += [("freeze", True), ("freeze", False)]

ODDS = Odds(
    readings=_READINGS,
    main_changes=_REWIRING,
    changes=_CHANGES,
    acts=_ACTS,
    moments=_MOMENTS,
    troubles=_TROUBLES,
    ambushes=_AMBUSHES,
    weather=_WEATHER,
    prompt_places=_PROMPTED,
    traits=_TRAITS,
    relying=_relying,
    settings=_SETTINGS,
    editing=_editing,
)
