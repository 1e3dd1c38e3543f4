"""What a small change to a long prompt costs, when many agents share it."""

import json

from bench.commands import PLAN, measure, medians
from bench.daemon import commit
from bench.stage import stage, tool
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
            place.declare(*(agent(f"Agent {number}", *names, promptFile="shared.md") for number in range(AGENTS)))
            place.write("tools.d/shared.md", prompt)
            place.git("init")
            commit(place)
        changed.write("tools.d/shared.md", f"{prompt}\nAlways say goodbye.")
        commit(changed)
        ours, theirs = medians([(measure(changed, PLAN), measure(idle, PLAN)) for _ in range(5)], "cpu_seconds")
        counts = [len(json.loads((place.root / "plan.json").read_text())["actions"]) for place in (changed, idle)]
    work = f"Plan, one line added to a {CHARACTERS // 1000} KB prompt that {AGENTS} agents share"
    figures = f"{ours:.2f} s of CPU against {theirs:.2f} s when idle: {ours / theirs:.2f} times"
    yield work, figures, "At most 1.5 times", counts == [AGENTS, 0] and ours <= 1.5 * theirs
