"""Draws histories. Each follows from its seed and its number alone."""

import json
from collections import Counter
from random import Random

from tests.simulation.settings import NEW_AGENT
from tests.simulation.simulation import ADAPTERS, Simulation
from tests.simulation.verdicts import Violation

_ON_DRIFT = ("revert", "revert", "hold")


class History:
    """A few episodes, each of which is played as it is drawn. If `repeatable`, no run has worker threads."""

    def __init__(self, platform, simulation, *, repeatable):
        self._platform, self._odds = platform, ADAPTERS[platform].odds
        self._simulation, self._play = simulation, simulation.play
        self._repeatable = repeatable

    def play(self, random):
        self._play("begin", self._platform, *self._odds.account(random))
        for key, value in self._odds.configuration(random):
            self._play("configure", key, value)
        for _ in range(random.choice([1, 2, 3, 3, 4])):
            random.choice(self._episodes())(random)
        self._play("calm")

    def _episodes(self):
        episodes = [self.deploy, self.deploy_with_threads, self.race, self.deploy_and_revert]
        episodes += [self.repair_drift, self.use_the_console, self.change_the_weather]
        if self._odds.prompt_places:
            episodes += [self.change_what_routes_rely_on] * 2 + [self.change_routes_undisturbed]
        if self._odds.settings:
            episodes += [self.change_settings] * 2
            episodes += [self.add_an_agent] * (NEW_AGENT not in self._simulation.ledger.agent_creates)
        return episodes

    def deploy(self, random):
        changes = self._odds.commit(random)
        self._play("commit", changes)
        self._play("apply", self._odds.mishaps(random), self._odds.flags(random, changes))

    def deploy_with_threads(self, random):
        """The commit is a large one, so that several workers have something to do."""
        self._play("commit", [change for _ in range(3) for change in self._odds.commit(random)])
        self._play("apply" if self._repeatable else "apply_in_threads", self._odds.mishaps(random))

    def race(self, random):
        self._play("commit", self._odds.commit(random))
        self._play("race", *self._odds.race(random))

    def deploy_and_revert(self, random):
        self.deploy(random)
        self._play("revert")
        self._play("apply", [])

    def change_what_routes_rely_on(self, random):
        odds = self._odds
        first, act, second = odds.route_story(random)
        self._play("commit", first)
        self._play("apply", [])
        weather, any_act = ("weather", *random.choice(odds.weather)), ("console", random.choice(odds.acts))
        self._play(*random.choice([("wait", 0), weather, any_act, ("console", act), ("console", act)]))
        self._play("commit", second)
        # In one of these, the person acts between the plan and a write.
        mishaps = random.choice([odds.mishaps(random), odds.mishaps(random), [("any write", 0, act)]])
        alone = ("apply", mishaps, odds.flags(random, first + second))
        self._play(*random.choice([alone, alone, alone, ("race", *odds.race(random))]))
        if random.random() < 0.5:
            self._play("revert")
            self._play("apply", odds.mishaps(random))

    def change_routes_undisturbed(self, random):
        first, _, second = self._odds.route_story(random)
        for changes in (first, second):
            self._play("commit", changes)
            self._play("apply", [])
        if random.random() < 0.5:
            self._play("revert")
            self._play("apply", [])

    def change_settings(self, random):
        odds = self._odds
        first, act, second = odds.settings_story(random)
        self._play("commit", first)
        self._play("apply", random.choice([[], [], odds.mishaps(random)]))
        self._play("configure", "onDrift", random.choice(_ON_DRIFT))
        moment = random.choice([None, None, None, ("any write", 0), random.choice(odds.moments)])
        if moment is None:
            self._play("console", act)
        self._play("commit", second)
        mishaps = random.choice([[], odds.mishaps(random)]) + ([(*moment, act)] if moment else [])
        alone = ("apply", mishaps, odds.flags(random, first + second))
        self._play(*random.choice([alone, alone, alone, ("race", *odds.race(random))]))
        if random.random() < 0.3:
            self._play("revert")
            self._play("apply", odds.mishaps(random))

    def add_an_agent(self, random):
        odds = self._odds
        changes, mishaps = odds.new_agent(random)
        self._play("configure", "createAgents", random.random() < 0.9)
        self._play("configure", "onDrift", random.choice(_ON_DRIFT))
        self._play("commit", changes)
        alone, race = ("apply", mishaps, odds.flags(random, changes)), ("race", 0, odds.race(random)[1], mishaps, [])
        self._play(*random.choice([alone, alone, alone, race]))
        if random.random() < 0.4:
            self._play("console", random.choice(odds.editing(NEW_AGENT)))
        self._play("apply", random.choice([[], odds.mishaps(random)]))

    def repair_drift(self, random):
        self._play("console", random.choice(self._odds.acts))
        self._play("apply", self._odds.mishaps(random))

    def use_the_console(self, random):
        self._play("console", random.choice(self._odds.acts))
        self._play("wait", random.choice([0, 10]))

    def change_the_weather(self, random):
        self._play("weather", *random.choice(self._odds.weather))


def explore(platform, seed, numbers, *, only=None):
    """Play the histories with these numbers, and return their counts. Raise the first violation, with its `history`.

    With `only`, a history that goes wrong in any way but by breaking that promise is passed over.
    """
    counts = Counter()
    for number in numbers:
        simulation = Simulation(counts)
        try:
            # What catches a sabotage is recorded, so it must play the same every time.
            History(platform, simulation, repeatable=bool(only)).play(Random(f"{seed} {number}"))
        except Exception as error:
            if only is None or (isinstance(error, Violation) and error.promise == only):
                error.history = simulation.history
                error.add_note(f"For tests.simulation.simulation.replay, as JSON:\n{json.dumps(error.history)}")
                raise
    return counts
