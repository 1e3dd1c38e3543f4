"""Draws the parts of a history, by the odds that a platform's adapter gives."""

from dataclasses import dataclass

from controller.sandbox.gateway import Fault
from tests.simulation.repository import NAMES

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

    def account(self, random):
        readings = {name: random.choice(values) for name, values in self.readings.items()}
        prune = random.choice([("orders_*",), (), ("*",)])
        return readings, prune, random.choice([100, 100, None]), random.choice([0, 0, 1, 4, 4])

    def mishaps(self, random):
        count = random.choice([0, 0, 2, 4, 8])
        loose = [(*random.choice(self.moments), random.choice(self.troubles)) for _ in range(count)]
        return loose + random.choice([[], random.choice(self.ambushes)])

    def commit(self, random):
        return [random.choice(self.main_changes), *random.choices(self.changes, k=random.randrange(3))]

    def prompt_commits(self, random):
        """One commit has prompts name a tool, and the next takes that name away."""
        name, other = random.sample(NAMES, 2)
        places = random.sample(self.prompt_places, random.randint(1, len(self.prompt_places)))
        naming = [change for place in places for change in (("attach", *place, name), ("word", *place))]
        taking = random.choice([("rename", name, other)] * 3 + [("remove", name), ("detach", *places[0])])
        return [("remove", other), *naming], [taking, *random.choices(self.changes, k=random.randrange(2))]

    def race(self, random):
        schedule = random.choices([1, 1, 2, 3, 5, 11], k=6)
        return random.choice([0, 1, 1, 2]), schedule, self.mishaps(random), self.mishaps(random)
