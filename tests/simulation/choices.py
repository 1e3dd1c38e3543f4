"""What can happen in a history, and how often."""

from itertools import permutations, product
from random import Random

from hypothesis import strategies as st

from controller.sandbox.atoms.readings import READINGS
from tests.simulation.people import THIS
from tests.simulation.repository import FOREIGN_NAMES, LISTS, NAMES, VARIANTS
from tests.simulation.simulation import FAULTS

_AGENTS = ("Support", "Sales", "Bank")
_EDITS = ("prompt", "prompt_as_key_user", "inline", "inline", "crm_note", "crm_find", "orders_get", "orders_list")


def _table(*groups):
    """Each group is a weight and its entries. Whatever its size, a group is drawn about as often as it weighs."""
    entries = []
    for weight, group in groups:
        group = list(group)
        entries += group * max(1, round(weight * 48 / len(group)))
    return entries


def _agent_acts(agents):
    return [
        (3, product(["draft"], agents, _EDITS)),
        (3, product(["ship", "submit", "start_afresh"], agents, _EDITS)),
        (1, product(["publish", "discard"], agents)),
    ]


def _tool_acts(names):
    return [
        (3, product(["edit_tool", "take_over_tool", "delete_tool", "force_delete_tool"], names)),
        (0.5, product(["hold_tool"], names, ["archived", "hidden"])),
    ]


_REWIRING = _table(
    (3, (("attach", *place, name) for place in LISTS for name in NAMES)),
    (1, (("detach", *place) for place in LISTS)),
)
_CHANGES = _table(
    (4, product(["declare"], NAMES, VARIANTS)),
    (2, (("rename", *pair) for pair in permutations(NAMES, 2))),
    (3, product(["remove"], NAMES)),
    (1, product(["keep", "release"], _AGENTS)),
    (1, [("rotate",)]),
    (4, _REWIRING[::3]),
)
_ACTS = _table(
    *_agent_acts(_AGENTS),
    *_tool_acts(NAMES),
    (2, product(["add_tool"], NAMES + FOREIGN_NAMES, ["plain", "slow"])),
)
_MOMENTS = _table(
    (6, product(["write draft", "diff", "publish"], [0])),
    (2, product(["create", "update", "delete", "discard", "secret"], [0])),
    (2, product(["list", "branches", "branch", "revision", "read draft", "write draft", "publish"], range(3))),
    (2, product(["list", "branch", "read draft"], range(2))),
    (2, product(["any write"], range(4))),
    (2, product(["any"], range(48))),
)
_TROUBLES = _table((7, FAULTS), (1.5, ["crash"]), *_agent_acts([THIS]), *_tool_acts([THIS]), (1, _ACTS[::7]))
# Coincidences that would be too rare if their parts were drawn apart.
_AMBUSHES = _table(
    (3, ([(write, 0, what)] for write in ("create", "write draft", "publish") for what in ("lost answer", "crash"))),
    (2, ([(write, 0, ("draft", THIS, what))] for write in ("write draft", "publish") for what in _EDITS)),
    (1, ([("write draft", 0, ("ship", THIS, "prompt")), ("branch", 0, ("draft", THIS, what))] for what in _EDITS)),
    (1, ([("write draft", 0, ("delete_tool", THIS))],)),
    (1, ([("publish", 0, (verb, THIS))] for verb in ("edit_tool", "take_over_tool"))),
    (1, ([(read, 0, ("start_afresh", THIS, what))] for read in ("branch", "diff") for what in _EDITS)),
)
_WEATHER = [("scan_failure", "unsafe"), ("scan_failure", "unsafe"), ("scan_failure", None), ("scan_seconds", 200)]
_WEATHER += [("freeze", True), ("freeze", False)]
# A paged list and hidden references stop most work by name, so they get few histories.
_READINGS = READINGS | {
    "tool_list": ("whole", "lagging") * 8 + ("paged",),
    "references": ("resolved", "resolved", "hidden_in_draft") * 4 + ("hidden",),
    "agent_page_cap": (50, 20) * 3 + (1,),
}


def _drawn(choose):
    """One draw seeds a whole choice. Many small draws would cost more than the run, and lean to a table's start."""
    return st.integers(0, 2**32).map(lambda number: choose(Random(number)))


def _account(random):
    readings = {name: random.choice(values) for name, values in _READINGS.items()}
    prune = random.choice([("orders_*",), (), ("*",)])
    return readings, prune, random.choice([100, 100, None]), random.choice([0, 0, 1, 4, 4])


def _mishaps(random):
    """Each is a kind of request, which one of that kind, and what happens at it."""
    loose = [(*random.choice(_MOMENTS), random.choice(_TROUBLES)) for _ in range(random.choice([0, 0, 2, 4, 8]))]
    return loose + random.choice([[], random.choice(_AMBUSHES)])


def _commit(random):
    return [random.choice(_REWIRING), *random.choices(_CHANGES, k=random.randrange(3))]


def _race(random):
    schedule = random.choices([1, 1, 2, 3, 5, 11], k=6)
    return random.choice([0, 1, 1, 2]), schedule, _mishaps(random), _mishaps(random)


accounts = _drawn(_account)
commits = _drawn(_commit)
mishaps = _drawn(_mishaps)
races = _drawn(_race)
acts = _drawn(lambda random: random.choice(_ACTS))
weathers = st.sampled_from(_WEATHER)
