"""The state machine that draws histories."""

import json
from collections import Counter
from hashlib import blake2b

from hypothesis import HealthCheck, Phase, Verbosity, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from tests.simulation import choices
from tests.simulation.simulation import Simulation


class Deployments(RuleBasedStateMachine):
    """The oracle is no `@invariant`, as those run between rules. It judges every single write, inside the rules."""

    def __init__(self, counts, seen, only):
        super().__init__()
        self._simulation = Simulation(counts)
        self._seen = seen
        self._only = only
        self._broken = False

    @initialize(account=choices.accounts)
    def begin(self, account):
        self._play("begin", *account)

    @rule(changes=choices.commits, mishaps=choices.mishaps)
    def deploy(self, changes, mishaps):
        self._play("commit", changes)
        self._play("apply", mishaps)

    @rule(changes=choices.commits, race=choices.races)
    def race(self, changes, race):
        self._play("commit", changes)
        self._play("race", *race)

    @rule(changes=choices.commits, mishaps=choices.mishaps)
    def deploy_and_revert(self, changes, mishaps):
        self.deploy(changes, mishaps)
        self._play("revert")
        self._play("apply", [])

    @rule(act=choices.acts, mishaps=choices.mishaps)
    def repair_drift(self, act, mishaps):
        self._play("console", act)
        self._play("apply", mishaps)

    @rule(act=choices.acts, seconds=st.sampled_from([0, 10]))
    def use_the_console(self, act, seconds):
        self._play("console", act)
        self._play("wait", seconds)

    @rule(weather=choices.weathers)
    def change_the_weather(self, weather):
        self._play("weather", *weather)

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


def explore(histories, from_seed, *, only=None):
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
    run_state_machine_as_test(seed(from_seed)(lambda: Deployments(counts, seen, only)), settings=chosen)
    return counts, seen
