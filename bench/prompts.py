"""What a small change to a long prompt costs, when many agents share it."""

import json

from bench.commands import PLAN, measure, medians
from bench.daemon import commit
from bench.stage import TOOLSYNC, stage, tool
from tests.support.world import agent

AGENTS, TOOLS, CHARACTERS = 30, 20, 200_000


def shared_prompt():
    names = [tool(number)["name"] for number in range(TOOLS)]
    rules = (f"If the caller asks for record {at}, call {names[at % TOOLS]}: it gives the state." for at in range(3000))
    prompt = "\n".join(rules)[:CHARACTERS].rpartition("\n")[0]
    with stage(latency=0, rate_limit=None) as idle, stage(latency=0, rate_limit=None) as changed:
        for place in (idle, changed):
            place.configure(rateLimit=10_000)
            place.populate(TOOLS)
            ids = [place.console.add_tool(tool(number)) for number in range(TOOLS)]
            for number in range(AGENTS):
                place.console.add_agent(f"Agent {number}", prompt=prompt, tool_refs=ids)
                manifest = agent(f"Agent {number}", *names, promptFile="shared.md")
                place.declare(manifest, path=f"tools.d/agent_{number:03}.yaml")
            place.write("tools.d/shared.md", prompt)
            place.git("init")
            commit(place)
        changed.write("tools.d/shared.md", f"{prompt}\nAlways say goodbye.")
        commit(changed)
        for place, actions in ((changed, AGENTS), (idle, 0)):
            measure(place, PLAN)
            assert len(json.loads((place.root / "plan.json").read_text())["actions"]) == actions
        pairs = [[measure(place, [TOOLSYNC, "plan"]) for place in (changed, idle)] for _ in range(5)]
    ours, theirs = medians(pairs, "cpu_seconds")
    work = f"Plan, one line added to a {CHARACTERS // 1000} KB prompt that {AGENTS} agents share"
    figures = f"{ours:.2f} s of CPU against {theirs:.2f} s when idle: {ours / theirs:.2f} times"
    yield work, figures, "At most 1.5 times", ours <= 1.5 * theirs
