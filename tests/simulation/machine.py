"""The state machine that draws histories."""

import json
from collections import Counter
from hashlib import blake2b
from random import Random

from hypothesis import HealthCheck, Phase, Verbosity, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from tests.simulation.settings import NEW_AGENT
from tests.simulation.simulation import ADAPTERS, Simulation

# One seed serves a whole step. A draw for each choice would cost more than the run, and lean to a table's start.
# Hypothesis mixes the constants of loaded modules into large integers, so a seed is made of small ones.
_RANDOM = st.tuples(*[st.integers(0, 99)] * 4).map(lambda digits: Random(bytes(digits)))
_ON_DRIFT = ("revert", "revert", "hold")


class Deployments(RuleBasedStateMachine):
    """The oracle is no `@invariant`, as those run between rules. It judges every single write, inside the rules."""

    def __init__(self, platform, counts, seen, only):
        super().__init__()
        self._platform, self._odds = platform, ADAPTERS[platform].odds
        self._simulation = Simulation(counts)
        self._seen = seen
        self._only = only
        self._broken = False

    @initialize(random=_RANDOM)
    def begin(self, random):
        self._play("begin", self._platform, *self._odds.account(random))
        for key, value in self._odds.configuration(random):
            self._play("configure", key, value)

    @rule(random=_RANDOM)
    def deploy(self, random):
        changes = self._odds.commit(random)
        self._play("commit", changes)
        self._play("apply", self._odds.mishaps(random), self._odds.flags(random, changes))

    @rule(random=_RANDOM)
    def deploy_with_threads(self, random):
        """The commit is a large one, so that several workers have something to do."""
        self._play("commit", [change for _ in range(3) for change in self._odds.commit(random)])
        # What catches a sabotage is recorded, so it must play the same every time.
        self._play("apply" if self._only else "apply_in_threads", self._odds.mishaps(random))

    @rule(random=_RANDOM)
    def race(self, random):
        self._play("commit", self._odds.commit(random))
        self._play("race", *self._odds.race(random))

    @rule(random=_RANDOM)
    def deploy_and_revert(self, random):
        self.deploy(random)
        self._play("revert")
        self._play("apply", [])

    @precondition(lambda self: self._odds.prompt_places)
    @rule(random=_RANDOM)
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

    @precondition(lambda self: self._odds.prompt_places)
    @rule(random=_RANDOM)
    def change_routes_undisturbed(self, random):
        first, _, second = self._odds.route_story(random)
        for changes in (first, second):
            self._play("commit", changes)
            self._play("apply", [])
        if random.random() < 0.5:
            self._play("revert")
            self._play("apply", [])

    @precondition(lambda self: self._odds.settings)
    @rule(random=_RANDOM)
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

    @precondition(lambda self: self._odds.settings and NEW_AGENT not in self._simulation.ledger.agent_creates)
    @rule(random=_RANDOM)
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

    @rule(random=_RANDOM)
    def repair_drift(self, random):
        self._play("console", random.choice(self._odds.acts))
        self._play("apply", self._odds.mishaps(random))

    @rule(random=_RANDOM)
    def use_the_console(self, random):
        self._play("console", random.choice(self._odds.acts))
        self._play("wait", random.choice([0, 10]))

    @rule(random=_RANDOM)
    def change_the_weather(self, random):
        self._play("weather", *random.choice(self._odds.weather))

    def teardown(self):
        if self._simulation.history and not self._broken:
            self._play("calm")
            self._seen.add(blake2b(json.dumps(self._simulation.history).encode(), digest_size=8).digest())

    def _play(self, *step):
        if self._broken:
            return
        try:
            self._simulation.play(*step)
        except Exception as error:
            self._broken = True
            if self._only and getattr(error, "promise", None) != self._only:
                return
            error.history = self._simulation.history
            error.add_note(f"For tests.simulation.simulation.replay, as JSON:\n{json.dumps(error.history)}")
            raise


def explore(platform, histories, from_seed, *, only=None):
    """Raises the first violation, unshrunk and with its `history`. Otherwise gives counts and fingerprints.

    With `only`, a history that goes wrong in any way but by breaking that promise is passed over.
    """
    counts, seen = Counter(), set()
    chosen = settings(
        max_examples=histories,
        stateful_step_count=4,
        phases=[Phase.generate],
        derandomize=False,
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        verbosity=Verbosity.quiet,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(from_seed)(lambda: Deployments(platform, counts, seen, only)), settings=chosen)
    return counts, seen
