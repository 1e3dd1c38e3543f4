"""Plays one history. It is plain data, and without worker threads the same steps give the same requests every time."""

import random
from collections import Counter
from dataclasses import replace
from itertools import cycle

from controller.model.codes import BREAKING_CODES
from controller.model.environment import Environment
from controller.platforms import platform_named
from controller.sandbox.gateway import Sandbox
from tests.simulation.atoms.adapter import AtomsAdapter
from tests.simulation.choices import FAULTS
from tests.simulation.convergence import judge_convergence
from tests.simulation.elevenlabs.adapter import ElevenLabsAdapter
from tests.simulation.kore import KoreAdapter
from tests.simulation.runs import Killed, Run, ThreadedRun, kind_of, reading_commits
from tests.simulation.sync import judge_success

ADAPTERS = {adapter.name: adapter for adapter in (AtomsAdapter, KoreAdapter, ElevenLabsAdapter)}
_LONGER_THAN_ANY_BACKGROUND_WORK = 600


class Simulation:
    def __init__(self, counts=None):
        self.counts = Counter() if counts is None else counts
        self.history = []
        self.now = 1000.0
        self.has_raced = False

    def play(self, step, *arguments):
        self.history.append([step, *arguments])
        getattr(self, f"_{step}")(*arguments)

    def wait(self, seconds):
        self.now += seconds
        self.adapter.catch_up()

    def landed(self, run, kind, basis, *, slipped_in=False):
        """Judge what a write of the run has just done. With `slipped_in`, it published an edit unseen."""
        self.counts[f"writes: {kind}"] += 1
        agents = self.ledger.agents
        writes = self.ledger.record(run)
        run.conduct.agents.judge_roster(agents)
        for write in writes:
            run.conduct.judge_tool_write(write, basis)
        run.conduct.routes.judge_write(writes, slipped_in=slipped_in)

    def _begin(self, platform, readings, prune, max_deletes, background_seconds):
        # The client's back-off draws its jitter from here.
        random.seed(0)
        self.environment = Environment(platform_named(platform), prune=tuple(prune), max_deletes=max_deletes)
        self.adapter = ADAPTERS[platform](self, readings, background_seconds)
        self.platform = self.adapter.platform
        self.sandbox = Sandbox(self.platform, keep_log=False)
        self.ledger = self.adapter.ledger_type(self.adapter)
        self.commits = [self.adapter.first_commit()]
        self.counts.update(f"reading: {name}={value}" for name, value in readings.items())

    def _configure(self, key, value):
        """Set a key of toolsync.yaml."""
        if key == "owns":
            self.environment = replace(self.environment, owned=tuple(value))
        elif key == "onDrift":
            self.environment = replace(self.environment, on_drift=value)
        elif key == "createAgents":
            self.environment = replace(self.environment, create_agents=value)
        else:
            fail_on = BREAKING_CODES if value is True else frozenset(value or ())
            self.environment = replace(self.environment, fail_on=fail_on, blocks_harm=value is not False)
        self.counts[f"configured: {key}={value}"] += 1

    def _commit(self, changes):
        self.commits.append(replace(self.commits[-1].after(changes), made_at=self.now))

    def _revert(self):
        self.commits.append(replace(self.commits[-2:][0], made_at=self.now))

    def _console(self, act):
        self.adapter.people.act(*act)

    def _weather(self, switch, value):
        setattr(self.platform, switch, value)

    def _wait(self, seconds):
        self.wait(seconds)

    def _apply(self, mishaps, flags=None):
        run = Run(self, self.commits[:], mishaps, **flags or {})
        self._interleave([run], [1000])
        return run

    def _apply_in_threads(self, mishaps):
        self._interleave([ThreadedRun(self, self.commits[:], mishaps)], [1])
        self.counts["reached: a run with worker threads"] += 1

    def _race(self, commits_behind, schedule, mishaps, rival_mishaps):
        older = self.commits[: max(1, len(self.commits) - commits_behind)]
        self._interleave([Run(self, self.commits[:], mishaps), Run(self, older, rival_mishaps)], schedule)
        self.has_raced = True
        self.counts["reached: a race"] += 1

    def _calm(self):
        self.adapter.calm()
        for _ in range(2):
            self.wait(_LONGER_THAN_ANY_BACKGROUND_WORK)
            changes = self.platform.change_count
            run = self._apply(())
            # After a run that changed nothing, the next would be the very same.
            if self.platform.change_count == changes:
                break
        judge_convergence(self, run)

    def _interleave(self, runs, schedule):
        """The runs take turns, and `schedule` gives the number of requests in each turn."""
        with reading_commits():
            for run, requests in zip(cycle(runs), cycle(schedule)):
                for _ in range(requests):
                    if run.ended:
                        break
                    run.advance()
                    if run.ended:
                        self._judge_end(run)
                if all(each.ended for each in runs):
                    return

    def _judge_end(self, run):
        self.counts["runs: killed" if run.status is None else f"runs: exit {run.status:d}"] += 1
        run.conduct.judge_reports()
        run.conduct.routes.judge_end()
        if run.status == 0:
            judge_success(self, run)

    def serve(self, run, request):
        """Answer one request, with whatever mishaps are due at it."""
        if run.killed:
            raise Killed
        adapter, request = self.adapter, request.without_prefix(self.platform.path_prefix)
        kind = kind_of(type(adapter), request.method, request.path)
        adapter.point_people_at(kind, request)
        targets = adapter.targets(kind, request)
        moments = (kind, "any", "any write") if kind in adapter.writes else (kind, "any")
        due = [what for moment, nth, what in run.mishaps if moment in moments and run.requests[moment] == nth]
        run.requests.update(moments)
        self.counts["requests"] += 1
        run.conduct.agents.note_request(kind)
        if kind in adapter.writes:
            run.conduct.note_planned(self.ledger.tick)
        for what in due:
            if not isinstance(what, str):
                adapter.people.act(*what)
            elif what in FAULTS:
                run.fault, run.faults_left = FAULTS[what]
            mishap = what if isinstance(what, str) else "a person acts mid-run"
            self.counts[f"mishap: {mishap}"] += 1
            if kind == "create agent" and mishap in ("crash", "lost answer"):
                self.counts[f"mishap in mid-create: {mishap}"] += 1
        if run.faults_left:
            run.faults_left -= 1
            self.sandbox.inject(run.fault)
            run.conduct.note_trouble()
        adapter.catch_up()
        for tool_id in targets if kind == "delete" else ():
            run.conduct.routes.judge_delete(tool_id)
        response = adapter.answer(run, kind, request)
        if not 200 <= response.status < 300:
            run.conduct.note_refusal(targets)
        if "crash" in due:
            run.killed = True
            raise Killed
        return response


def replay(history):
    simulation = Simulation()
    for step in history:
        simulation.play(*step)
    return simulation
