"""Draws the parts of a history, by the odds that a platform's adapter gives."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from controller.sandbox.gateway import Fault
from tests.simulation.prompts import USABLE, VARIABLE
from tests.simulation.repository import MAIN, NAMES, NEEDS, THIS
from tests.simulation.routes import CODES
from tests.simulation.settings import EDITS_OF, NEW_AGENT, NODES, VALUES

# Each with the number of requests in a row that it spoils.
COMMON_FAULTS = {
    "lost answer": (Fault(drop=True, lands=True), 1),
    "lost request": (Fault(drop=True), 1),
    "429": (Fault(status=429), 1),
    "423": (Fault(status=423), 2),
    "500 after landing": (Fault(status=500, lands=True), 1),
    "503": (Fault(status=503), 1),
    "outage": (Fault(status=502), 20),
}
FAULTS = COMMON_FAULTS | {"400": (Fault(status=400), 1), "409": (Fault(status=409), 1)}
_CONFIGURATION = [
    ("failOn", True),
    ("failOn", False),
    ("failOn", ["parameter-removed"]),
    *[("owns", ["*", "!crm_*"])] * 2,
]


def table(*groups):
    """Each group is a weight and its entries. Whatever its size, a group is drawn about as often as it weighs."""
    entries = []
    for weight, group in groups:
        group = list(group)
        entries += group * max(1, round(weight * 48 / len(group)))
    return entries


def setting_changes(agent, settings):
    """Return the ways in which a commit declares, changes, clears or stops declaring these settings of an agent."""
    values = [("set", agent, each, choice) for each in settings for choice in range(len(VALUES.get(each, ())))]
    links = [("link", agent), *(("link", agent, name) for name in NAMES)] if NODES in settings else []
    return [*values, *links, *(("unset", agent, each) for each in settings)]


@dataclass(frozen=True)
class Odds:
    """Each field is a list to draw from. Each method makes one choice with the given `random.Random`."""

    readings: dict
    # Every commit has one of these, and up to two of `changes`.
    main_changes: list
    changes: list
    acts: list
    # A moment is a kind of request, and which one of that kind. A trouble is a fault, "crash" or an act.
    moments: list
    troubles: list
    # Coincidences that would be too rare if their parts were drawn apart.
    ambushes: list
    # Switches of the stand-in, with their values.
    weather: list
    # Each agent and list that can have a declared prompt.
    prompt_places: tuple = ()
    # The traits that its tools can have.
    traits: tuple = ()
    # Given the name of a tool, it returns the acts by which a person makes a route rely on that tool.
    relying: Callable | None = None
    # The settings that commits can declare.
    settings: tuple = ()
    # Given the name of an agent, it returns the acts by which a person edits that agent's settings.
    editing: Callable | None = None

    def account(self, random):
        # Each reading has a generator of its own, so that a new one changes no other draw.
        seed = random.random()
        readings = {name: Random(f"{seed} {name}").choice(values) for name, values in self.readings.items()}
        prune = random.choice([("orders_*",), (), ("*",)])
        return readings, prune, random.choice([100, 100, None]), random.choice([0, 0, 1, 4, 4])

    def configuration(self, random):
        hold = [("onDrift", "hold")] if self.settings and random.random() < 0.05 else []
        return random.sample(_CONFIGURATION, random.choice([0, 0, 0, 1, 1, 2])) + hold

    def flags(self, random, changes):
        """Most runs have none. `--only` names something that the changes mention."""
        agents = {NEW_AGENT, *(agent for agent, _ in self.prompt_places)}
        names = [each for change in changes for each in change[1:] if each in NAMES or each in agents] or NAMES
        only = {"only": [random.choice(names)]}
        return random.choice([{}] * 7 + [only, only, {"accept": [random.choice(CODES)]}])

    def mishaps(self, random):
        count = random.choice([0, 0, 2, 4, 8])
        loose = [(*random.choice(self.moments), random.choice(self.troubles)) for _ in range(count)]
        return loose + random.choice([[], random.choice(self.ambushes)])

    def commit(self, random):
        return [random.choice(self.main_changes), *random.choices(self.changes, k=random.randrange(3))]

    def route_story(self, random):
        """Return a commit that has routes rely on a tool, an act, and a commit that changes what the tool offers."""
        name, other, helper = random.sample(NAMES, 3)
        places = random.sample(self.prompt_places, random.randint(1, len(self.prompt_places)))
        agent, tools = places[0][0], [name, helper][: random.choice([1, 1, 2])]
        spare, *traits = random.sample(USABLE, random.randint(2, 4))
        first = [
            ("remove", other),
            *(("attach", *place, tool) for place in places for tool in tools),
            *(("word", *place) for place in places),
            *(("reshape", name, trait) for trait in traits),
            *random.choice([[("fit", name)]] * 4 + [[]]),
        ]
        if tools[1:] and VARIABLE in traits:
            first += random.choice([[], [("reshape", helper, NEEDS)]])
        taking, giving = ("reshape", name, traits[0]), ("reshape", name, spare)
        reshapes = [("reshape", random.choice(tools), random.choice(self.traits)) for _ in range(2)]
        handover = [("reshape", name, VARIABLE), ("reshape", helper, random.choice([VARIABLE, NEEDS]))]
        fitting = [("fit", tool) for tool in tools]
        second = random.choice(
            [
                *[[("rename", name, other)]] * 3,
                [("rename", name, other), taking, ("fit", other)],
                [("remove", name)],
                [("detach", *places[0])],
                *[[taking]] * 2,
                [taking, *fitting],
                [giving, *fitting],
                [taking, giving, *fitting],
                [reshapes[0], *fitting],
                [*reshapes, *fitting],
                *[[*handover, *fitting]] * 4 * (len(tools) - 1),
            ]
        )
        asides = [
            *random.choices(self.changes, k=3),
            ("unword", *places[0]),
            ("release", agent),
            ("accept", random.choice([name, agent]), random.choice(CODES)),
        ]
        act = random.choice(self.relying(name))
        if "inline" in act[0]:
            asides = [("replace_inline", act[1])] * 3 + asides[:1]
        return first, act, second + random.sample(asides, random.randrange(2))

    def settings_story(self, random):
        """Return a commit that declares an agent's settings, a person's edit of them, and a commit that alters them."""
        agent, _ = random.choice(self.prompt_places)
        setting = random.choice(self.settings)
        ours, again = random.sample(setting_changes(agent, [setting]), 2)
        first = [*random.choices(setting_changes(agent, self.settings), k=2), ours]
        seconds = [[], [again], [again]]
        if ours[0] == "link" and ours[2:]:
            seconds += [[("rename", ours[2], random.choice(NAMES))], [("remove", ours[2])]]
        acts = self.editing(agent)
        near = [act for act in acts if act[2].startswith(EDITS_OF.get(setting, NAMES))]
        second = random.choice(seconds) + random.choice([[], [], self.commit(random)])
        return first, random.choice(random.choice([near, near, acts])), second

    def new_agent(self, random):
        """Return a commit that declares an agent which the account lacks, and the mishaps of its create."""
        parts = [("attach", NEW_AGENT, MAIN, random.choice(NAMES)), ("word", NEW_AGENT, MAIN)]
        changes = random.sample(parts, random.choice([0, 1, 2, 2]))
        changes += random.choices(setting_changes(NEW_AGENT, self.settings), k=3)
        by_hand, edit = ("create agent", 0, ("add_agent", NEW_AGENT)), random.choice(self.editing(THIS))
        mishaps = [
            *[[("create agent", 0, what)] for what in ("crash", "lost answer") * 3],
            [("create agent", 0, random.choice(list(COMMON_FAULTS)))],
            [("create agent", 0, "lost answer"), ("agents", random.randrange(2, 5), "outage")],
            [("create agent", 0, "lost request"), by_hand],
            [("any write", random.randrange(2), by_hand[2])],
            [("any write", random.randrange(1, 5), random.choice(["crash", "outage", "400"]))],
            [("branches", nth, edit) for nth in random.sample(range(8), 3)],
            self.mishaps(random),
        ]
        return changes, random.choice(mishaps)

    def race(self, random):
        schedule = random.choices([1, 1, 2, 3, 5, 11], k=6)
        return random.choice([0, 1, 1, 2]), schedule, self.mishaps(random), self.mishaps(random)
