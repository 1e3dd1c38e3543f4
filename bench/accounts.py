"""How many requests an account with many agents costs. They are counted, so the server has no latency or limit."""

from contextlib import closing, contextmanager, nullcontext

from bench.daemon import commit
from bench.stage import stage, tool
from controller.daemon.passes import FollowedDirectory, Passes
from controller.http.pacing import Clock
from controller.reconcile.account import connect
from controller.reconcile.source import Selection
from controller.reconcile.workspace import Workspace

AGENTS = 1000


@contextmanager
def drifted_account():
    """One committed tool, which every agent uses, and which has been edited in the console."""
    with stage(latency=0, rate_limit=None, scan_seconds=0) as place:
        place.configure(rateLimit=10_000)
        place.populate(1)
        place.git("init")
        commit(place)
        tool_id = place.console.add_tool({**tool(0), "timeout": 9000})
        for number in range(AGENTS):
            place.console.add_agent(f"Agent {number}", prompt="Call tool_00000.", tool_refs=[tool_id])
        yield place


def lasting_drift():
    with drifted_account() as place:
        source, clock = FollowedDirectory(place.root, Selection(None, {})), Clock()
        account = connect(source.read().environment, place.env, clock)
        with closing(account.client):
            for how, status in (("detected", "pending"), ("held", "blocked")):
                if how == "held":
                    place.configure(rateLimit=10_000, onDrift="hold")
                    commit(place)
                workspace = Workspace(place.root / ".toolsync")
                passes = Passes(source, lambda *_: nullcontext(account), workspace, clock, writes=how == "held")
                passes.run(source.read())
                place.sandbox.log.clear()
                statuses = [action.status for _ in range(10) for action in passes.run(source.read()).actions]
                mean = len(place.sandbox.log) / 10
                figures = f"{mean:.0f} requests a pass: {mean / AGENTS:.2f} an agent"
                reached = statuses == [status] * 10 and mean <= 0.2 * AGENTS
                yield f"The daemon with {how} drift, {AGENTS:,} agents", figures, reached
