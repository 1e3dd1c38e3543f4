"""Plays one history. A history is plain data: the same steps give the same requests, every time."""

import random
from collections import Counter
from itertools import cycle

from controller.model.desired import Environment
from controller.platforms import platform_named
from controller.sandbox.atoms.platform import AtomsPlatform
from controller.sandbox.atoms.readings import Readings
from controller.sandbox.atoms.versioning import finish_due_scans
from controller.sandbox.gateway import Fault, Sandbox
from tests.simulation.convergence import judge_convergence
from tests.simulation.ledger import PERSON, Ledger
from tests.simulation.people import People, furnish
from tests.simulation.repository import Commit
from tests.simulation.runs import Killed, Run, kind_of
from tests.simulation.safety import Conduct
from tests.simulation.sync import judge_success

# Each with the number of requests in a row that it spoils.
FAULTS = {
    "lost answer": (Fault(drop=True, lands=True), 1),
    "lost request": (Fault(drop=True), 1),
    "429": (Fault(status=429), 1),
    "423": (Fault(status=423), 2),
    "500 after landing": (Fault(status=500, lands=True), 1),
    "503": (Fault(status=503), 1),
    "outage": (Fault(status=502), 20),
}
_LONGER_THAN_ANY_SCAN = 600


class Simulation:
    def __init__(self, counts=None):
        self.counts = Counter() if counts is None else counts
        self.history = []
        self.now = 1000.0
        self._commits = [Commit()]
        self._conducts = {}

    def play(self, step, *arguments):
        self.history.append([step, *arguments])
        getattr(self, f"_{step}")(*arguments)

    def wait(self, seconds):
        self.now += seconds
        finish_due_scans(self.platform)

    def _begin(self, readings, prune, max_deletes, scan_seconds):
        # The client's back-off draws its jitter from here.
        random.seed(0)
        self.environment = Environment(platform_named("atoms"), prune=tuple(prune), max_deletes=max_deletes)
        self.platform = AtomsPlatform(Readings(**readings), clock=lambda: self.now)
        self.platform.scan_seconds, self.platform.tool_page_size = scan_seconds, 5
        self.sandbox = Sandbox(self.platform, keep_log=False)
        furnish(self.platform.console)
        self.ledger = Ledger(self.platform)
        self._people = People(self.platform, lambda: self.ledger.record(PERSON))
        self.counts.update(f"reading: {name}={value}" for name, value in readings.items())

    def _commit(self, changes):
        self._commits.append(self._commits[-1].after(changes))

    def _revert(self):
        self._commits.append(self._commits[-2:][0])

    def _console(self, act):
        self._people.act(*act)

    def _weather(self, switch, value):
        setattr(self.platform, switch, value)

    def _wait(self, seconds):
        self.wait(seconds)

    def _apply(self, mishaps):
        run = Run(self, self._commits[-1], mishaps)
        self._interleave([run], [1000])
        return run

    def _race(self, commits_behind, schedule, mishaps, rival_mishaps):
        older = self._commits[max(0, len(self._commits) - 1 - commits_behind)]
        self._interleave([Run(self, self._commits[-1], mishaps), Run(self, older, rival_mishaps)], schedule)
        self.counts["reached: a race"] += 1

    def _calm(self):
        self.platform.scan_failure, self.platform.freeze = None, False
        self.platform.scan_seconds = min(self.platform.scan_seconds, 1)
        for _ in range(2):
            self.wait(_LONGER_THAN_ANY_SCAN)
            changes = self.platform.change_count
            run = self._apply(())
            # After a run that changed nothing, the next would be the very same.
            if self.platform.change_count == changes:
                break
        judge_convergence(self, run)

    def _interleave(self, runs, schedule):
        """The runs take turns, and `schedule` gives the number of requests in each turn."""
        self._conducts = {run: Conduct(self, run) for run in runs}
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
        self.counts["reached: a failed scan"] += any("scan failed" in (each.reason or "") for each in _actions(run))
        self._conducts[run].judge_reports()
        if run.status == 0:
            judge_success(self, run, self._conducts[run])

    def serve(self, run, request):
        """Answer one request, with whatever mishaps are due at it."""
        request = request.without_prefix(self.platform.path_prefix)
        kind, steps = kind_of(request.method, request.path), request.path.split("/")
        agent = self.platform.agents[steps[2]] if request.path.startswith("/agent/") else None
        self._point_people_at(kind, agent, request)
        moments = (kind, "any", "any write") if request.method != "GET" else (kind, "any")
        due = [what for moment, nth, what in run.mishaps if moment in moments and run.requests[moment] == nth]
        run.requests.update(moments)
        self.counts["requests"] += 1
        if request.method != "GET":
            self._conducts[run].note_planned()
        for what in due:
            if not isinstance(what, str):
                self._people.act(*what)
            elif what in FAULTS:
                run.fault, run.faults_left = FAULTS[what]
            self.counts[f"mishap: {what if isinstance(what, str) else 'a person acts mid-run'}"] += 1
        if run.faults_left:
            run.faults_left -= 1
            self.sandbox.inject(run.fault)
            self._conducts[run].note_trouble()
        response = self._answer(run, kind, agent, request)
        if request.method != "GET":
            self._conducts[run].note_write()
        if "crash" in due:
            raise Killed
        return response

    def _answer(self, run, kind, agent, request):
        conduct, ledger = self._conducts[run], self.ledger
        finish_due_scans(self.platform)
        if request.method == "GET":
            response = self.sandbox.handle(request)
            if response.status in (200, 404):
                conduct.note_read(kind, agent)
            return response
        branch = agent and agent.live_branch
        head, draft, edits = (branch.head, branch.draft, ledger.edits_in(branch)) if branch else (None, None, [])
        changes = self.platform.change_count
        response = self.sandbox.handle(request)
        if self.platform.change_count == changes:
            return response
        ledger.record(run)
        self.counts[f"writes: {kind}"] += 1
        if kind in ("create", "update", "delete"):
            conduct.judge_tool_write(ledger.tool_writes[-1])
        elif kind == "write draft":
            conduct.judge_draft_write(agent, edits, ledger.edits_in(branch)[-1])
        elif kind == "discard":
            conduct.judge_discard(agent, edits)
        elif kind == "publish":
            conduct.judge_publish(agent, head, draft, edits)
        return response

    def _point_people_at(self, kind, agent, request):
        if agent and not agent.archived:
            self._people.this_agent = agent.name
        if kind in ("update", "delete"):
            self._people.this_tool = request.path.rpartition("/")[2]
        elif kind == "write draft":
            held = agent.live_branch.head.config.references()
            moved = (each for each in self.platform.tools if (each.encode() in request.body) != (each in held))
            self._people.this_tool = next(moved, None)


def _actions(run):
    return run.result.actions if run.result else ()


def replay(history):
    simulation = Simulation()
    for step in history:
        simulation.play(*step)
    return simulation
