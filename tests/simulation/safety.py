"""Judges each write of a run to a tool, by what it did to the sandbox and by when the run last looked."""

from dataclasses import dataclass, field, replace

from tests.simulation import verdicts
from tests.simulation.agents import AgentConduct
from tests.simulation.ledger import PERSON
from tests.simulation.routes import RouteConduct
from tests.simulation.verdicts import Violation

# Seconds that a run may let pass between a listing and a write that relies on it. A slow one lasts as long as it took.
_FRESH_LISTING, _FRESH_SLOW_LISTING = 2.0, 10.0


@dataclass(frozen=True)
class Listing:
    """The look at the tools that a write relies on."""

    tick: int = 0
    at: float = 0.0
    slept: float = 0.0
    took: float = 0.0
    fresh: bool = True
    # By tool, when a write to it was last turned away. What happened before then, the next try must have seen.
    refusals: dict = field(default_factory=dict)

    def window(self, write):
        """The window in which another's write to a tool escaped this listing, if any."""
        if write.tick > self.tick:
            excused = self.fresh and write.tick > self.refusals.get(write.tool_id, 0)
            return verdicts.BEFORE_TOOL_WRITE if excused else None
        return verdicts.LAGGING_LIST if write.listed_at > self.at else None


class Conduct:
    """The oracle's notes on one run."""

    def __init__(self, simulation, run):
        self._adapter, self._ledger, self._counts = simulation.adapter, simulation.ledger, simulation.counts
        self._platform, self._environment = simulation.platform, simulation.environment
        self._run = run
        self.began_tick, self.began_at = self._ledger.tick, simulation.now
        self.listing = Listing()
        self.routes = RouteConduct(simulation, run)
        self.agents = AgentConduct(simulation, run)
        self._planned_tick = None
        self.troubled = self._pushed_back = False

    def note_trouble(self):
        self.troubled = self._pushed_back = True

    def note_listing(self, tick, took=0.0):
        # Workers share listings, and nothing shows which one a write relies on. It is at least as new as the first.
        if not (self._run.threaded and self.listing.at):
            self.listing = replace(
                self.listing, tick=tick, at=self._platform.clock(), slept=self._run.clock.slept, took=took
            )
        self._pushed_back = False

    def note_refusal(self, tool_ids):
        self.listing = replace(
            self.listing, refusals=self.listing.refusals | dict.fromkeys(tool_ids, self._ledger.tick)
        )

    def note_planned(self, tick):
        if self._planned_tick is None:
            self._planned_tick = tick
            self.routes.note_planned()

    def basis(self):
        """The listing that a write sent now relies on."""
        allowed = min(max(_FRESH_LISTING, self.listing.took), _FRESH_SLOW_LISTING) + self._adapter.queue_seconds
        waited = self._run.clock.slept - self.listing.slept
        return replace(self.listing, fresh=self._run.threaded or self._pushed_back or waited <= allowed)

    def judge_reports(self):
        """Judge what the run said when it ended."""

    def judge_tool_write(self, write, basis):
        commit, name = self._run.commit, (write.before or write.after).name
        history = self._ledger.writes_to(write.tool_id)[:-1]
        window = next(filter(None, (basis.window(each) for each in history if each.actor is not self._run)), None)
        if write.before is None:
            self._judge_create(write, window)
        elif not (commit.claims(name) or (write.after is None and commit.prunes(self._environment, name))):
            self._excuse(window, window, verdicts.ONLY_DECLARED, f"{name} was written")
        elif self._loses_an_edit(write, history):
            self._excuse(window, window, verdicts.NO_LOST_EDIT, f"an edit to {name} since the plan is gone")

    def _loses_an_edit(self, write, history):
        """An edit from before the plan is drift: the plan shows it, and the backup holds it."""
        changes = [each for each in history if each.tick > self._planned_tick and _changes(each)]
        if not (changes and changes[-1].actor is PERSON and _changes(write)):
            return False
        return _essence(changes[0].before) != write.before.essence

    def _judge_create(self, write, window):
        name = write.after.name
        if name not in self._run.commit.tools:
            # Where a write to a missing tool creates it, one that was just deleted comes back.
            self._excuse(
                window, window and self._run.commit.claims(name), verdicts.ONLY_DECLARED, f"{name} was created"
            )
        for twin in self._adapter.named(name):
            if twin.id != write.tool_id:
                writes = self._ledger.writes_to(twin.id)
                ours = any(each.actor is self._run for each in writes)
                late = any(each.tick > self.began_tick or each.listed_at > self.began_at for each in writes)
                self._excuse(verdicts.BEFORE_CREATE, late and not ours, verdicts.NO_DUPLICATE, f"a second {name}")

    def _excuse(self, window, applies, promise, detail):
        if not applies:
            raise Violation(promise, detail)
        self._counts[window] += 1


def _essence(tool):
    return tool and tool.essence


def _changes(write):
    return _essence(write.before) != _essence(write.after)
