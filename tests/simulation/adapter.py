"""What the simulation must be told about a platform. All else in this folder is the same for every platform."""

from collections import namedtuple
from typing import ClassVar

from tests.simulation import verdicts
from tests.simulation.ledger import Ledger
from tests.simulation.safety import Conduct

# A tool as the oracle sees it. `essence` is what histories vary, `record` is replaced by every write to the tool, and
# `offer` is its `routes.Offer`, on a platform that has routes.
Stored = namedtuple("Stored", "id name essence record offer", defaults=[None])

SETTING_LANDMARKS = (
    "reached: a setting written",
    "reached: a console edit of a setting undone",
    "writes: create agent",
    "mishap in mid-create: crash",
)


class Adapter:
    """A furnished stand-in for one history. A subclass gives these attributes, and the methods with no body:

    - `name`, as in toolsync.yaml, and `first_commit`, which makes the `Commit` that the stand-in holds at the start.
    - `kinds`, a name for each kind of request with the pattern of "METHOD path", and `writes`, those that write.
    - `odds`, the `choices.Odds` of its histories, and `landmarks`, the counts that even a few of them must reach.
    - `platform`, the stand-in, and `people`, whose `act(verb, *arguments)` plays one act, both set by `__init__`.
    """

    # The longest that the limiter holds a write back after its check.
    queue_seconds = 1.0
    # What is counted when `is_invisible` excuses a gap.
    invisible_window = verdicts.HIDDEN_REFERENCES
    # What is counted when a route breaks on an agent for which `shows_use` is false.
    unseen_use_window = verdicts.HIDDEN_REFERENCES
    # Whether a call fails for want of a variable.
    needs_its_variables = False
    # The number of histories that the test suite plays at least.
    short_form = 30
    # The `settings.Layout` of a platform that has agents' settings.
    layout = None
    ledger_type = Ledger
    conduct_type = Conduct
    # By the words of a reason, the check that the stand-in bears it out. They add to those in convergence.py.
    causes: ClassVar = {}

    def __init__(self, simulation):
        self.simulation = simulation

    def tools(self):
        """Return each `Stored` tool by its id."""
        raise NotImplementedError

    def essence(self, definition):
        """Return the essence of a declared tool."""
        raise NotImplementedError

    def holders(self, tool_id):
        """Return the names of the agents that use the tool."""
        raise NotImplementedError

    def targets(self, kind, request):
        """Return the ids of the tools that the request is to overwrite or delete."""
        raise NotImplementedError

    def answer(self, run, kind, request):
        """Have the sandbox answer. Tell the run's conduct of each listing, and `simulation.landed` of each write."""
        raise NotImplementedError

    def routes(self):
        """Return a list of each `routes.Route`."""
        return []

    def agents(self):
        """Return the name of each active agent by its id."""
        return {}

    def settings(self):
        """Return an agent's name and what `layout` reads, for each branch that has traffic."""
        return []

    def offer(self, definition):
        """Return the `routes.Offer` of a declared tool. Only a platform with routes is asked."""
        raise NotImplementedError

    def was_published_during(self, agent, run):
        """Tell whether another has published the agent since the run began."""
        return False

    def shows_use(self, agent):
        """Tell whether the readings of this history let a run see which tools the agent uses."""
        return True

    def shows_prompts(self):
        """Tell whether the readings of this history let a run find a prompt, as it must to replace one."""
        return True

    def calm(self):
        """Undo all bad weather."""

    def catch_up(self):
        """Finish the background work that is due."""

    def point_people_at(self, kind, request):
        """Say which tool or agent `THIS` means at this request."""

    def list_lag(self, actor):
        """Return the seconds for which the list of tools trails a write by this actor."""
        return 0

    def gaps(self, run):
        """Yield each `sync.Gap` from the run's commit, besides those in tools, prompts and settings."""
        return ()

    def is_invisible(self, commit, gap):
        return False

    def cannot_be_read(self, error):
        """Tell whether the readings of this history bear out a run's failure to plan."""
        return False

    def named(self, *names):
        return [tool for tool in self.tools().values() if tool.name in names]
