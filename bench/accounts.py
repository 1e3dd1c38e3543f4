"""How many requests an account with many agents costs. They are counted, so the server has no latency or limit."""

import time
from contextlib import closing, contextmanager, nullcontext

from bench.commands import APPLY, measure
from bench.daemon import commit
from bench.elevenlabs import tool_config, workspace
from bench.stage import stage, tool
from controller.daemon.passes import FollowedDirectory, Passes
from controller.http.pacing import Clock
from controller.reconcile.account import connect
from controller.reconcile.source import Selection
from controller.reconcile.workspace import Workspace
from tests.support.world import agent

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


def later_passes(place, *, writes):
    """Return the actions of the daemon's ten passes after its first, and the requests of an average one."""
    source, clock = FollowedDirectory(place.root, Selection(None, {})), Clock()
    account = connect(source.read().environment, place.env, clock)
    with closing(account.client):
        state = Workspace(place.root / ".toolsync")
        passes = Passes(source, lambda *_: nullcontext(account), state, clock, writes=writes)
        passes.run(source.read())
        place.sandbox.log.clear()
        actions = [action for _ in range(10) for action in passes.run(source.read()).actions]
    return actions, len(place.sandbox.log) / 10


def hotfix():
    with workspace(1, latency=0, rate_limit=None) as place:
        place.configure(target="elevenlabs", rateLimit=10_000)
        console = place.sandbox.platform.console
        tool_id = console.add_tool({**tool_config(0), "description": "The text that the hotfix replaces."})
        for number in range(AGENTS):
            console.add_agent(f"Agent {number}", tool_ids=[tool_id] if number < 3 else [])
        requests = measure(place, APPLY).requests
        is_live = console.tool(tool_id).config["description"] == tool_config(0)["description"]
    pages = sum(each.path == "/v1/convai/agents" for each in requests)
    others = len(requests) - pages
    work = f"ElevenLabs: apply, one edited tool that 3 of {AGENTS:,} undeclared agents use"
    figures = f"{others} requests, and {pages} pages of the list of agents"
    yield work, figures, "At most 30 beside the pages", is_live and others <= 30


def idle_passes(agents=200):
    with workspace(1, latency=0, rate_limit=None) as place:
        place.configure(target="elevenlabs", rateLimit=10_000)
        console = place.sandbox.platform.console
        tool_id = console.add_tool(tool_config(0))
        for number in range(agents):
            console.add_agent(f"Agent {number}", tool_ids=[tool_id], prompt="Help.")
        place.declare(*(agent(f"Agent {number}", "tool_00000", prompt="Help.") for number in range(agents)))
        # The list's dates are to the second, so toolsync does not trust a very recent one.
        time.sleep(4)
        actions, mean = later_passes(place, writes=True)
    figures = f"{mean:.0f} requests a pass: {mean / agents:.2f} an agent"
    work = f"ElevenLabs: the idle daemon, {agents} declared agents"
    yield work, figures, "At most 0.4 an agent", not actions and mean <= 0.4 * agents


def lasting_drift():
    with drifted_account() as place:
        for how, status in (("detected", "pending"), ("held", "blocked")):
            if how == "held":
                place.configure(rateLimit=10_000, onDrift="hold")
                commit(place)
            actions, mean = later_passes(place, writes=how == "held")
            work = f"The daemon with {how} drift in a tool that {AGENTS:,} undeclared agents use"
            figures = f"{mean:.0f} requests a pass: {mean / AGENTS:.2f} an agent"
            reached = [action.status for action in actions] == [status] * 10 and mean <= 0.2 * AGENTS
            yield work, figures, "At most 0.2 an agent", reached
