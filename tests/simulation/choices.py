"""Draws the parts of a history, by the odds that a platform's adapter gives."""

from collections.abc import Callable
from dataclasses import dataclass

from controller.sandbox.gateway import Fault
from tests.simulation.prompts import USABLE, VARIABLE
from tests.simulation.repository import NAMES, NEEDS
from tests.simulation.routes import CODES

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
_SETTINGS = [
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

    def account(self, random):
        readings = {name: random.choice(values) for name, values in self.readings.items()}
        prune = random.choice([("orders_*",), (), ("*",)])
        return readings, prune, random.choice([100, 100, None]), random.choice([0, 0, 1, 4, 4])

    def settings(self, random):
        return random.sample(_SETTINGS, random.choice([0, 0, 0, 1, 1, 2]))

    def flags(self, random, changes):
        """Most runs have none. `--only` names something that the changes mention."""
        agents = {agent for agent, _ in self.prompt_places}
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

    def race(self, random):
        schedule = random.choices([1, 1, 2, 3, 5, 11], k=6)
        return random.choice([0, 1, 1, 2]), schedule, self.mishaps(random), self.mishaps(random)
